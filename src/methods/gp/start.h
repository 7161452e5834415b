/* What a search of the likelihood moves, where it starts, and within what bounds. */
#ifndef MERCER_METHODS_GP_START_H
#define MERCER_METHODS_GP_START_H

#include "methods/gp/amplitudes.h"
#include "methods/gp/engines/engine.h"
#include "select/tuning.h"

/* What the searches of all targets have in common. */
struct gp_start {
    double *priors; /* each summand's mean k(x, x) without its numbers, on first use */
    struct share_weights *share_weights; /* per pattern of missing values, likewise */
};

struct gp_tuning {
    struct tuning tuning; /* the noise comes last, if it moves */
    struct gp_fit *f;
    struct gp_start *start;
    struct kernel *kernel;
    int64_t target; /* with --separate; else 0 */
    struct observations observations;
    bool everything; /* else the amplitudes and the noise alone */
    bool scoring;
    double noise;
    int64_t kernel_count;
    double **kernel_values;

    bool unconverged;    /* the search ended short of the maximum */
    bool collapsed;      /* to the mean, which a warning has said */
    double *information; /* of the tuning's parameters at the end, or NULL */
};

/* The noise, in units of the targets' variance. */
#define NOISE_START 0.1
#define NOISE_LEAST 1e-10

static inline double gp_noise_unit(const struct gp_tuning *t) {
    return t->observations.variance * t->observations.mean_weight;
}

/* The rest is collective, unless it returns nothing. */

bool gp_list_parameters(struct gp_tuning *t);

/* The largest ratio of two features' ranges within a dot product. */
bool gp_feature_spread(struct gp_tuning *t, double *ratio);

/* Around where the parameters are now. */
void gp_set_bounds(struct gp_tuning *t);

/* Of the rows' own noise variances. */
double gp_mean_row_noise(const struct gp_tuning *t);

/* The mean of k(x, x); and giving the kernel the targets' variance, if it has the numbers. */
bool gp_mean_prior_variance(struct gp_tuning *t, double *mean);
bool gp_match_variance(struct gp_tuning *t);

#endif
