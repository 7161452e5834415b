/* Vecchia's likelihood: the rows in a seeded order, each given its nearest earlier ones. It is that
 * of process.h with G^T G for A^-1, where G is the factor of solve/linear/vecchia.h. G is made row
 * by row and not kept. Rows at one point are pooled first, as in ordered_repeats.h. Everything that
 * returns bool is collective. */
#ifndef MERCER_SOLVE_GP_ORDERED_H
#define MERCER_SOLVE_GP_ORDERED_H

#include "kernel/neighbors/conditioning.h"
#include "kernel/neighbors/repeats.h"
#include "solve/gp/information.h"

/* One group of targets on its conditioning sets. Start from zeros. */
struct ordered {
    struct pool set_pool, pool;
    struct conditioning_sets sets;
    uint64_t fingerprint; /* of what the sets were found from */

    const struct dataset *data;
    const struct target_group *group;
    struct process process; /* without a kernel */
    double terms;           /* the rows whose density counts, but for repeats */
    int64_t repeated;       /* the rows at the point of an earlier one */
    struct repeats repeats; /* listed only if there are any */

    /* Least squares comes first, so that the sums over the rows cancel little: H = Q R. */
    double *whitener, log_determinant; /* R^-1, and log det R^T R */
    double *along;                     /* Q^T y */
    double spread;                     /* the weighted squares of what is left of y */
    double usual_noise;                /* the observations' */

    /* Over the sets' reach. */
    struct points points;
    double *columns;            /* row-major: Q, and then what is left of y */
    double *shares, *own_noise; /* a row's noise is its share of the common one, plus its own */
    double *emphases;           /* how often its density counts */
};

/* Finds the sets in the kernel's metric as it stands, unless it has just those. With a `share`
 * below 1, the likelihood is estimated from about that share of the rows, each still with its
 * neighbours among all. The observations are borrowed. */
bool ordered_prepare(struct ordered *o, const struct kernel *kernel,
                     const struct observations *observations, int64_t group, int64_t neighbors,
                     double share);

void ordered_release(struct ordered *o);

/* The estimated mean. The arrays are the caller's. */
struct ordered_mean {
    double *likelihoods;  /* per target */
    double *coefficients; /* of H, a column per target */
    double *whitener;     /* R^-1 of process.h */
};

/* At the parameters as they stand, on the sets as they were found. It has one `ordered` for each of
 * the observations' groups. */
bool ordered_likelihood(const struct ordered *groups, const struct likelihood_problem *problem,
                        struct likelihood *likelihood);

/* The same without derivatives, for one group. */
bool ordered_fit(const struct ordered *o, const struct kernel *kernel, double noise,
                 struct ordered_mean *mean);

/* What a rank holds for so many rows of its own, with so many columns of H and y in all. */
double ordered_bytes(const struct kernel *kernel, int64_t width, int64_t rows, int64_t neighbors,
                     int64_t columns);

#endif
