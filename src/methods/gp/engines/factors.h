/* What a Gaussian process's model holds beside its expansion, and the factors behind its
 * deviations, which are made again on first use. */
#ifndef MERCER_METHODS_GP_ENGINES_FACTORS_H
#define MERCER_METHODS_GP_ENGINES_FACTORS_H

#include "model/model.h"
#include "solve/gp/observations.h"
#include "solve/gp/process.h"

/* The rows whose deviations a batch should have room for. */
enum { DEVIATION_ROWS = 1024 };

/* Stands for a group where the model's own kernel is meant. */
enum { GP_BASE = -1 };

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

/* The model's cache. */
struct gp {
    const struct gp_engine *engine;
    void *state; /* the engine's */

    /* From the settings. */
    int64_t basis_count, group_count, pattern_count;
    struct gp_group *groups;
    int64_t *group_of; /* per target */
    double *slopes;    /* a column per target */
    bool named;        /* each target has its own columns of deviations, whatever the groups */

    /* With a kernel for each group: where its values lie, and each group's and then the model's. */
    bool separate;
    bool own_kernels; /* they differ by more than a factor */
    int64_t value_count;
    double **addresses, *values;

    /* From the options. */
    bool deviations;
    int64_t term_count; /* 0 without --terms */
    struct summand *terms;
    int64_t samples;
    const char *covariance; /* the file for that of the new rows, or NULL */
    struct gp_columns columns;

    /* Made on first use, unless the fit leaves them. */
    struct grid grid;
    struct process *processes; /* per group */
    struct matrix_file *matrix;
};

/* Not collective. Gives the model its cache; NULL on failure. */
struct gp *gp_allocate(model *m, int64_t group_count, int64_t targets);

void gp_release(model *m);

static inline int64_t gp_deviation_columns(const model *m) {
    const struct gp *gp = m->cache;
    return gp->group_count > 1 || gp->named ? m->width : 1;
}

/* Collective. The same for a new model, with a grid of its own, as its factors outlive the fit. */
struct gp *gp_create(model *m, const struct observations *observations);

/* What a rank needs beside the factor of n rows, for the deviations of `rows` at once. They are
 * made in strips of this many columns. */
double gp_deviation_bytes(struct placement place, int64_t n, int64_t rows);
int64_t gp_strip_width(struct placement place, int64_t n);

/* Collective. Frees the other groups' factors where one more would not fit beside them. */
bool gp_make_room(model *m);

/* Collective. Selects a group's kernel, and gives its operator on the centres; NULL on failure. */
struct linear_operator *gp_gram(model *m, int64_t group);

/* Collective. Selects it too, and gives the group's factored process; NULL on failure. */
const struct process *gp_process(model *m, int64_t group);

/* Collective. Notes in the settings where a precomputed kernel's matrix is, and its fingerprint. */
bool gp_remember_matrix(model *m, const options *opts, const char *path,
                        struct linear_operator *kernel);

#endif
