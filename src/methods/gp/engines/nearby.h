/* The engines of --neighbors: what their fit and their model share. Without --exact-mean, the
 * model's coefficients are the rows' residuals about the mean. */
#ifndef MERCER_METHODS_GP_ENGINES_NEARBY_H
#define MERCER_METHODS_GP_ENGINES_NEARBY_H

#include "methods/gp/engines/engine.h"
#include "solve/vecchia/kriging.h"
#include "solve/vecchia/prepared.h"

/* The cache's state. Arrays are per group. */
struct nearby {
    int64_t neighbors;
    uint64_t seed;        /* of the fit */
    double *mean_factors; /* R^-1 of solve/gp/process.h */

    struct vecchia_group *prepared; /* while fitting */
    struct kriging *krigings;       /* made on first use */
    bool warned;

    /* During a fit with an exact mean: the targets about the neighbours' own estimate of the mean.
     * Holding a fold out undoes its part in that estimate, and could not in the exact one. */
    double *residuals;
};

/* Not collective. Gives the cache its state; NULL on failure. */
struct nearby *nearby_create(model *m, int64_t neighbors, uint64_t seed);

/* Not collective. Selects the group's kernel and describes its rows. Its targets are those of these
 * residuals, which have a column for each of the model's; or none, if they are NULL. */
bool nearby_rows(struct pool *pool, model *m, int64_t group, const double *residuals,
                 struct kriging_rows *rows);

/* For the engines' tables. */
bool nearby_predict(model *m, const struct dataset *batch, double *means, double *variances);
bool nearby_variances(model *m, const struct dataset *batch, double *variances);
bool nearby_joint(model *m, int64_t group, const struct dataset *batch,
                  const struct gp_joint *joint, double *variances);
json_t *nearby_save(const struct gp_fit *f);
bool nearby_load(model *m, const json_t *value);
void nearby_release(model *m);

/* Not collective. Fails, as the joint posterior is not to be had. */
bool nearby_refuse_joint(context *ctx);

#endif
