/* What a Gaussian process's model holds beside its centres and coefficients. Its extras are each
 * group's noise and then the trend, from which all that is large is made again on first use. */
#ifndef MERCER_METHODS_GP_CACHE_H
#define MERCER_METHODS_GP_CACHE_H

#include "model/model.h"
#include "solve/gp/process.h"

/* Targets with one kernel, one noise and the same rows. */
struct gp_group {
    double noise;
    double scale;    /* of its kernel over the model's, unless that has `own_kernels` */
    int64_t pattern; /* of missing values */
};

/* Where each kind of output starts. The predictions come first. */
struct gp_columns {
    int64_t std, std_noisy, samples, terms;
};

struct gp {
    const struct gp_posterior *posterior;    /* that fitted it */
    const struct gp_posterior *of_variances; /* see gp_posterior_for_variances() */
    void *state;                             /* the first one's */

    /* From the settings. */
    int64_t basis_count, group_count, pattern_count;
    struct gp_group *groups;
    int64_t *group_of; /* per target */
    double *slopes;    /* a column per target */
    bool named;        /* each target has its own columns of deviations, whatever the groups */

    /* See kernels.h. */
    bool separate;    /* each target is a group, with a kernel of its own */
    bool own_kernels; /* those differ by more than a factor */
    int64_t value_count;
    double *values; /* of each group's kernel */

    /* From the options. */
    bool deviations;
    int64_t term_count; /* 0 without --terms */
    int64_t samples;
    const char *covariance; /* the file for that of the new rows, or NULL */
    struct gp_columns columns;

    /* Made on first use, unless the fit leaves them. */
    struct grid grid;
    struct process *processes;  /* per group; see algebra/factors.h */
    struct gp_spectra *spectra; /* see algebra/spectra.h */
    struct matrix_file *matrix; /* see gram.h */
};

/* Not collective. Gives the model its cache; NULL on failure. */
struct gp *gp_allocate(model *m, int64_t group_count, int64_t targets);

/* Collective. The same for a new model, with a grid of its own, as its factors outlive the fit. */
struct gp *gp_create(model *m, const struct observations *observations);

/* Collective. Makes the grid, if the cache has none yet. */
bool gp_need_grid(model *m);

void gp_release_processes(struct gp *gp);

/* All that the cache itself holds outside the model's pool. */
void gp_release(struct gp *gp);

/* Of the centres: each one's noise in a group, and the estimated mean's columns. */
double *gp_row_noise(const model *m, int64_t group);
struct mean_columns gp_mean_columns(const model *m);

int64_t gp_count_targets(const model *m, int64_t group);

/* Of `std`, and again of `std_noisy`. */
int64_t gp_deviation_columns(const model *m);

/* Keeps a target's estimated mean, given its coefficients b for the process's H. */
void gp_set_mean(model *m, int64_t target, double average, const struct process *process,
                 const double *b);

#endif
