/* What Vecchia's likelihood needs of one group of targets before any parameter is tried: the
 * conditioning sets, and the rows' points, columns and noises at their places. */
#ifndef MERCER_SOLVE_VECCHIA_PREPARED_H
#define MERCER_SOLVE_VECCHIA_PREPARED_H

#include "kernel/neighbors/repeats.h"
#include "solve/gp/observations.h"
#include "solve/gp/process.h"
#include "solve/vecchia/conditioning_sets.h"

/* Start from zeros. */
struct vecchia_group {
    struct pool set_pool, pool;
    struct conditioning_sets sets;
    uint64_t fingerprint; /* of what the sets were found from */

    const struct dataset *data;
    const struct target_group *targets;
    struct process process; /* without a kernel */
    int64_t q, width;       /* the columns of H, and those of H and y together */
    double conditioned;     /* the rows, on all ranks, that have a set */
    int64_t repeated;       /* the rows, on all ranks, at the point of an earlier one */
    struct repeats repeats; /* listed only if there are any */

    /* Least squares comes first, so that the sums over the rows cancel little: H = Q R. */
    double *inverse_r, log_determinant; /* R^-1, and log det R^T R */
    double *projections;                /* Q^T y */
    double residual_squares;            /* the weighted squares of y - Q Q^T y */
    double usual_noise;                 /* the observations' */

    /* By place, with the halo. */
    struct points points;
    double *columns;                  /* row-major: Q, and then y - Q Q^T y */
    double *noise_shares, *own_noise; /* a row has its share of the common noise, plus its own */
    double *sampling_weights;         /* how often its density counts */
};

/* Collective. Finds the sets in the kernel's metric as it stands, unless it has just those. With a
 * `share` below 1, the likelihood is estimated from about that share of the rows, each still with
 * its neighbours among all. The observations are borrowed. Release it even after a failure. */
bool vecchia_group_prepare(struct vecchia_group *v, const struct kernel *kernel,
                           const struct observations *observations, int64_t group,
                           int64_t neighbors, double share);

void vecchia_group_release(struct vecchia_group *v);

#endif
