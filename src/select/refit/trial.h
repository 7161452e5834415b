/* A learner on some rows and their folds. Everything here is collective. */
#ifndef MERCER_SELECT_REFIT_TRIAL_H
#define MERCER_SELECT_REFIT_TRIAL_H

#include "model/model.h"
#include "select/folds.h"
#include "select/nesting.h"
#include "select/refit/method.h"

/* The folds where none are asked for; and the most that each keep a warm start. */
enum { TRIAL_FOLDS = 5, TRIAL_WARM_FOLDS = 20 };

struct refit_trial {
    struct pool *pool;
    const struct learner *learner;
    const struct dataset *rows;
    const struct kernel *kernel;
    int64_t class_count;
    struct folds folds;
    double *outputs; /* of the last measurement */
    double *warm;
};

/* Means over the held-out rows, by weight. The arrays are per target, and from the trial's pool. */
struct trial_errors {
    double *rmse, *mae, *loss;
    double wrong;

    /* What decides: the share of mistakes, or else the mean logarithm of the targets' losses. And
     * what a search follows, which adds some of the margins to a count of mistakes. */
    double error, surrogate;
};

bool trial_create(struct pool *pool, const struct selection *selection,
                  const struct learner *learner, const struct dataset *rows, const model *m,
                  struct refit_trial *trial);

/* Holds out each fold in turn, at the parameters as they stand. */
bool trial_measure(const struct refit_trial *trial, bool searching, struct trial_errors *errors);

/* The same for the folds of a round of nesting alone, with no score. */
bool trial_predict_round(const struct refit_trial *trial, const struct nesting *nesting);

/* Of the outputs as they stand. */
bool trial_score(const struct refit_trial *trial, struct trial_errors *errors);

/* Not collective. Frees the warm starts. */
void trial_forget(struct refit_trial *trial);

#endif
