/* Tuning and cross-validation by refitting, for any method that can fit some rows and predict the
 * others. */
#ifndef MERCER_SELECT_LEARNER_H
#define MERCER_SELECT_LEARNER_H

#include "model/model.h"
#include "select/folds.h"

/* Its outputs are two columns. The first is the prediction. The second is unused in a regression;
 * for two classes it is the decision, and past that the margin in favour of the row's own class. */
struct learner {
    fit_and_predict *predict;
    void *state;
    const char *name;  /* of its own parameter, */
    double *parameter; /* which is NULL if it is fixed */
};

/* Collective. Does what the selection asks, and reports it. `*outputs` is NULL, or the held-out
 * ones at the final parameters, from the pool. */
bool learner_select(struct pool *pool, model *m, const struct selection *selection,
                    const struct dataset *rows, const struct learner *learner,
                    const double **outputs);

/* The fits that an evaluation of tuning takes, and those of the final cross-validation. */
int64_t learner_tuning_fits(const struct selection *selection);
int64_t learner_validation_fits(const struct selection *selection);

#endif
