/* Probabilities from the decisions of pairs of classes. */
#ifndef MERCER_METHODS_SVM_PROBABILITY_H
#define MERCER_METHODS_SVM_PROBABILITY_H

#include "solve/qp/qp.h"

enum { CALIBRATION_FOLDS = 5 };

/* The log odds of a pair's later class are slope * decision + offset (Platt, 2000). */
struct sigmoid {
    double slope, offset;
};

/* Over a programme's rows. */
struct calibration_rows {
    const double *folds;   /* from 0, below CALIBRATION_FOLDS; NULL not to calibrate */
    const double *weights; /* NULL for ones */
};

/* Collective; any thread may run it in a context_alone(). Solves the programme. If the rows have
 * folds, solves it again without each in turn, and fits the sigmoid to the held-out decisions. */
bool svm_solve(context *ctx, const struct qp_problem *problem, const struct qp_settings *settings,
               struct calibration_rows rows, struct qp_solution *solution, struct sigmoid *sigmoid);

/* Not collective. One row's outputs for two classes, `stride` apart: the class, the decision, and
 * both probabilities unless `sigmoid` is NULL. */
void svm_two_class_outputs(const struct sigmoid *sigmoid, double decision, double *outputs,
                           int64_t stride);

/* Not collective. Turns one row's decisions, `stride` apart, into a probability for each class,
 * `out_stride` apart. `space` has classes * (classes + 1) values. */
void svm_couple(int64_t classes, const struct sigmoid *sigmoids, const double *decisions,
                int64_t stride, double *space, double *probabilities, int64_t out_stride);

#endif
