/* What svc, svr, quantile and oneclass share. A machine is one or more programmes of solve/qp/qp.h
 * over the same rows: one for a regression or two classes, and otherwise one for each pair of
 * classes. */
#ifndef MERCER_METHODS_SVM_SVM_H
#define MERCER_METHODS_SVM_SVM_H

#include "methods/class_pairs.h"
#include "methods/method.h"
#include "methods/svm/probability.h"

/* The cost of svc and svr. */
extern const struct option svm_options[];

/* LIBSVM's default, which suits a function whose values vary by about 1. */
#define SVM_TOLERANCE 1e-3

/* For a regression whose parameters are left out: the most, as a share of the pilot's error. */
#define SVM_TOLERANCE_OF_ERROR 0.01

struct svm_task {
    context *ctx;
    const struct kernel *kernel;
    const struct dataset *rows;
    int64_t class_count; /* 0 for a regression */
    const char *const *class_labels;
    const double *class_weights; /* NULL for ones */
    bool balanced;               /* in their place, weights that give each class the same total */
    bool calibrates, calibrates_folds; /* are probabilities wanted, and for held-out rows too? */
    double cost, epsilon;
    double below, above; /* a regression's box, as multiples of the cost */
    double nu; /* above 0 for one class: the share of the box that the coefficients fill */
    const double *guess; /* optional: the coefficients of the same rows under other parameters */
    struct qp_settings settings;
    double searching_tolerance; /* what will do for a fit that only steers a search */
};

/* Programmes and coefficients are ordered as in class_pairs.h. A pair's function is positive for
 * its later class. */
struct svm_machine {
    int64_t width;        /* coefficients for each row */
    int64_t count;        /* programmes */
    double *coefficients; /* over the task's rows */
    double *fitted;       /* f at those rows, where there is one programme */
    struct qp_figures *figures;
    double *offsets;
    double *class_weights;    /* as used */
    struct sigmoid *sigmoids; /* for each programme, if the task calibrates */
};

/* The options that all the commands have, and a regression with the box [-1, 1]. */
struct svm_task svm_task_from(const struct fit *fit);

/* Refuses too few rows to calibrate on. */
bool svm_check_calibration_rows(const struct svm_task *task);

/* Collective. Rows marked in `held_out`, which may be NULL, get no coefficients. */
bool svm_train(struct pool *pool, const struct svm_task *task, const bool *held_out,
               struct svm_machine *machine);

/* Collective. Its part for more than two classes. A row's cost may be zero, and there are `folds`
 * if the task calibrates. */
bool svm_train_pairs(const struct svm_task *task, const double *costs, const double *folds,
                     struct svm_machine *machine);

/* What that takes on so many of the rows. */
struct estimate svm_pairs_estimate(const struct forecast *f, int64_t rows);

/* Collective. Checks that `bytes` fit, and offers most of the rest as a cache. */
bool svm_budget(context *ctx, double bytes, double *cache_bytes);

/* Collective. Makes the support vectors the model's centres, and reports them and the solver. */
bool svm_keep(struct fit *fit, const struct svm_task *task, const struct svm_machine *machine);

/* Collective. Reports the dual objectives and their gaps. */
bool svm_report_objectives(struct fit *fit, const struct svm_machine *machine);

/* Fits folds of the task, which must outlive it. The caller adds the parameters. */
struct learner svm_learner(struct svm_task *task);

/* The cost that makes a regression's absolute error smooth as much as the pilot's ridge does. It is
 * 0 where no pilot search ran. */
double svm_regression_cost(const struct fit *fit);

/* Adds --cost, as learner_add() does. */
void svm_add_cost(struct learner *learner, const options *opts, struct svm_task *task,
                  double suggested);

/* Collective, for svc and svr. Tunes, cross-validates, trains and reports. */
bool svm_fit(struct fit *fit, struct svm_task *task, const struct learner *learner);

/* For all the commands. */
void svm_forecast(struct forecast *f);

/* For a model with one function and one target. */
bool svm_describe_regression(model *m, const options *opts);

#endif
