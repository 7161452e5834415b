/* Local kriging from a model's centres, and what the model keeps for that. It is the state of the
 * posteriors of --neighbors. */
#ifndef MERCER_METHODS_GP_ALGEBRA_KRIGING_H
#define MERCER_METHODS_GP_ALGEBRA_KRIGING_H

#include "methods/gp/fit.h"
#include "solve/vecchia/kriging.h"

/* One group's, made on first use. */
struct group_kriging {
    struct pool pool; /* holds a separate target's kernel */
    struct kriging kriging;
};

struct gp_kriging {
    int64_t neighbors;
    uint64_t seed;        /* of the fit */
    double *mean_factors; /* R^-1 of solve/gp/process.h, for each group */
    struct group_kriging *groups;
    bool warned;

    /* During a fit: the targets less the neighbours' own estimate of the mean. Holding a fold out
     * undoes its part in that estimate, and could not in an exact one. */
    double *residuals;
};

/* Completes "need the joint posterior, but". */
#define GP_KRIGING_WITHOUT_JOINT                                                                   \
    "a fit with --neighbors predicts each row on its own; leave them out, or fit the rows near "   \
    "the region without --neighbors"

/* Not collective. Makes it the cache's state; NULL on failure. */
struct gp_kriging *gp_kriging_create(model *m, int64_t neighbors, uint64_t seed);

/* Not collective. Describes a group's rows, with what that takes in the pool. Its targets are those
 * of these residuals, which have a column for each of the model's; or none, if they are NULL. */
bool gp_kriging_rows(struct pool *pool, const model *m, int64_t group, const double *residuals,
                     struct kriging_rows *rows);

/* As a posterior's predict(), save(), load() and release(). The means are those of the model's
 * residuals, and NULL if it has none. */
bool gp_krige(model *m, const struct dataset *batch, double *means, double *variances);
json_t *gp_kriging_save(const struct gp_fit *f);
bool gp_kriging_load(model *m, const json_t *value);
void gp_kriging_release(model *m);

/* Adds the kriging of a plan's rows to the step that predicts them. */
void gp_forecast_kriging(const struct forecast *f, const struct gp_problem *problem,
                         struct estimate *predicting);

#endif
