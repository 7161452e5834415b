/* What `logistic` and `huber` share: Newton fits of folds and of all rows, and their report. */
#ifndef MERCER_METHODS_LOSS_SMOOTH_LOSS_H
#define MERCER_METHODS_LOSS_SMOOTH_LOSS_H

#include "methods/method.h"
#include "solve/newton/newton.h"

/* It is the state of its learner, or the start of that. */
struct smooth_fit {
    struct fit *fit;
    struct newton_problem problem; /* need only say what the loss is, and lambda */
    double *loss_parameters; /* optional: one for each target, whose address is the loss's `user` */
};

/* The learner's `bind`. */
bool smooth_loss_bind(void *state, const struct dataset *rows);

/* Collective. Fits the targets that are not NaN, under a softmax of so many classes or else 0, and
 * gives the functions' values at all the fold's rows. `column` is the number of the target, and its
 * warm start is from that column on. */
bool smooth_loss_fit_fold(const struct smooth_fit *s, const struct learner_fold *fold,
                          const double *targets, int64_t class_count, int64_t column,
                          double *values);

/* Collective. The final fit, once the parameters are chosen. */
bool smooth_loss_fit(const struct smooth_fit *s);

/* For so many classes under a softmax, or else 0. */
void forecast_smooth_loss(struct forecast *f, int64_t class_count);

#endif
