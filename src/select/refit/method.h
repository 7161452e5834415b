/* A method as tuning and cross-validation see it: something that fits some rows and predicts the
 * others, with a loss and parameters of its own. */
#ifndef MERCER_SELECT_REFIT_METHOD_H
#define MERCER_SELECT_REFIT_METHOD_H

#include "data/dataset.h"
#include "select/objective.h"

struct learner_fold {
    const struct dataset *rows;
    const bool *held_out;
    bool searching; /* the outputs only steer a search, so a few digits will do */

    /* For a warm start: `warm_columns` times one more than the rows, kept from this fold's last fit
     * on these rows for the method to read and overwrite. Zeros at first; NULL with many folds. */
    double *warm;
};

/* The classes that a fold leaves to fit, numbered afresh: a rare one may be held out whole. */
struct fold_classes {
    int64_t count;
    int64_t *original; /* each one's number among all classes */
    double *targets;   /* over the rows; NaN where held out */
};

/* Collective. */
bool fold_classes_create(struct pool *pool, const struct learner_fold *fold, int64_t class_count,
                         struct fold_classes *classes);

/* The mean of this over held-out rows, by weight, is what a choice minimises. */
struct learner_loss {
    double (*of_row)(void *state, const struct dataset *rows, const double *outputs, int64_t row,
                     int64_t target);
    const char *name, *key; /* as in "log loss" and "cv_log_loss" */
    bool may_be_negative;
};

enum { LEARNER_PARAMETERS = 3 };

struct learner {
    /* Collective. Fits the rows that are not held out, and writes the outputs of those that are. */
    bool (*predict)(void *state, const struct learner_fold *fold, double *outputs);
    void *state;

    /* Collective, and optional. Comes before each round of the folds, as the rows or the kernel's
     * parameters may have changed. */
    bool (*bind)(void *state, const struct dataset *rows);

    /* The outputs start with the model's. Without a loss, a regression is judged by its squared
     * error and a classifier by its mistakes; the last output is then the decision for two classes,
     * and past that the margin in favour of the row's own class. */
    int64_t width;
    struct learner_loss loss;
    int64_t warm_columns;

    /* For a regression: a size that scales with the target as the loss does, or else as the RMSE.
     * Losses are compared in this unit, so that the target's own unit does not change a search. */
    double loss_unit;
    bool lambda_has_unit; /* it changes with the target's, so no power of ten is special */

    bool piloted; /* a pilot search on the same rows chose some parameters; see fit_select() */

    /* Filled by learner_add() and learner_add_lambda(). */
    int64_t count;
    struct learner_parameter {
        struct tunable tunable;
        bool fixed;
        bool suggested; /* by the pilot search, as the user wrote no value */
        bool late;      /* moves alone, once the others have settled */
    } parameters[LEARNER_PARAMETERS];

    /* --lambda, where the first parameter is to be chosen from its list or by 'auto'; or NULL. */
    const struct option_value *lambdas;
};

#endif
