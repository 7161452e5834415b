/* A Gaussian process as a model. Its expansion is the posterior mean without the trend's slopes.
 * Its extras are each group's noise and then the trend, from which the factors are made again. */
#ifndef MERCER_METHODS_GP_MODEL_H
#define MERCER_METHODS_GP_MODEL_H

#include "model/model.h"
#include "solve/gp/likelihood.h"

/* The model's cache. */
struct gp {
    /* From the settings. */
    double noise;
    int64_t basis_count, group_count;
    int64_t *group_of; /* per target */
    double *slopes;    /* a column per target */

    /* From the options. */
    bool deviations;
    int64_t samples;
    const char *covariance; /* where the next batch's goes, or NULL */

    /* Made on first use, unless the fit leaves them. */
    struct grid grid;
    struct process *processes; /* per group */
    struct matrix_file *matrix;

    bool drawing; /* a plot needs no samples */
    bool warned;
};

/* For struct model_kind. */
bool gp_describe(model *m, const options *opts);
bool gp_predict(model *m, const struct dataset *batch, double *outputs);
void gp_release(model *m);

/* Collective. Gives a new model its cache, which takes over the grid, as the factors on it outlive
 * the fit. NULL on failure. */
struct gp *gp_create(model *m, struct grid *grid, const struct observations *observations);

/* Collective. Frees the other groups' factors where one more would not fit beside them. */
bool gp_make_room(model *m);

/* Collective. A group's factored process; NULL on failure. */
const struct process *gp_process(model *m, int64_t group);

/* Collective. Notes in the settings where a precomputed kernel's matrix is, and its fingerprint. */
bool gp_remember_matrix(model *m, const options *opts, const char *path, struct gram *gram);

#endif
