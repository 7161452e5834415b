/* What a search of the likelihood moves, where it starts, and within what bounds. */
#ifndef MERCER_METHODS_GP_SEARCH_START_H
#define MERCER_METHODS_GP_SEARCH_START_H

#include "methods/gp/amplitudes.h"
#include "methods/gp/likelihoods/likelihood.h"
#include "select/tuning.h"

/* What the searches of all targets have in common. */
struct gp_searches {
    struct gp_problem problem;
    const struct dataset *searchable; /* the rows that a search may see, or take its sample from */
    struct gp_evaluator evaluators[GP_LIKELIHOOD_COUNT];
    double *priors; /* each summand's mean k(x, x) without its numbers, on first use */
    struct share_weights *share_weights; /* per pattern of missing values, likewise */
};

/* The search for one set of parameters. */
struct gp_tuning {
    struct tuning tuning; /* the noise comes last, if it moves */
    struct gp_fit *f;
    struct gp_searches *searches;
    struct remarks *remarks; /* under the name of a separate target */
    const struct gp_likelihood *likelihood;
    struct gp_evaluator *evaluator; /* the likelihood's */
    struct kernel *kernel;          /* the model's, or a separate target's copy of it */
    int64_t target;                 /* if they are separate; else 0 */
    struct observations observations;
    bool optimizes; /* by --optimize; else only the amplitudes and the noise move */
    bool scoring;   /* its steps are by the information, and not by L-BFGS */
    double noise;
    int64_t kernel_count;
    double **kernel_values;
    double pilot_prior; /* the mean k(x, x) of the kernel that the pilot search saw */
    double *written;    /* the parameters as written, if the start is far from that; or NULL */

    bool unconverged;    /* the search ended short of the maximum */
    bool collapsed;      /* to the mean, which a warning has said */
    double *information; /* of the tuning's parameters at the end, or NULL */
};

/* The dense information costs two products for each parameter that is no variance. */
enum { MOST_INFORMED = 32 };

/* The noise, in units of the targets' variance. */
#define NOISE_START 0.1
#define NOISE_LEAST 1e-10

static inline double gp_noise_unit(const struct gp_tuning *t) {
    return t->observations.variance * t->observations.mean_weight;
}

static inline bool gp_moves_noise(const struct gp_tuning *t) {
    return t->tuning.count > t->kernel_count;
}

static inline enum search_kind gp_search_kind(const struct gp_tuning *t) {
    return t->scoring ? SEARCH_SCORING : SEARCH_GRADIENT;
}

/* Has the kernel any, whether or not they move? */
bool gp_has_lengths(const struct gp_tuning *t);

/* Does the search start the kernel's open lengths from several scales? */
bool gp_tries_scales(const struct gp_tuning *t);

/* The parameters' values, in the tuning's pool, or NULL on failure; and the way back to them. */
double *gp_copy_values(struct gp_tuning *t);
void gp_move_to(struct gp_tuning *t, const double *values);

/* The rest is collective, unless it returns nothing. */

/* Leaves them at a start that suits any length. */
bool gp_list_parameters(struct gp_tuning *t);

/* Moves the variances to where the pilot search has them, unless there is a noise option. */
bool gp_start_from_pilot(struct gp_tuning *t);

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
