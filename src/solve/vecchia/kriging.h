/* Local kriging: each point is predicted from the rows around it, which kriging_query.h chooses.
 * The answer depends on no other point that is asked for. An estimated mean adds the variance of
 * solve/gp/mean.h. Rows at one point are pooled, as in kriging_repeats.h. Everything that returns
 * bool is collective. */
#ifndef MERCER_SOLVE_VECCHIA_KRIGING_H
#define MERCER_SOLVE_VECCHIA_KRIGING_H

#include "kernel/neighbors/repeats.h"
#include "solve/gp/mean.h"

/* Rows to predict from. Arrays are over their layout. */
struct kriging_rows {
    const struct kernel *kernel;
    const struct layout *layout;
    const struct points *points;
    const double *noise; /* or NOISE_ABSENT */

    int64_t q;                 /* the columns of H */
    const double *trend;       /* q - 1 columns */
    const double *mean_factor; /* R^-1 */

    int64_t targets;
    const double *const *residuals; /* each target's column, less the estimated mean */

    int64_t neighbors;
    uint64_t seed;
};

/* The kernel and the mean's factor are borrowed, and must be as they were whenever this is used. */
struct kriging {
    struct pool pool;
    const struct kernel *kernel;
    struct neighbor_index index;
    int64_t neighbors;
    struct estimated_mean mean;

    /* A row's record is its decoded point, its noise, and the columns: H R^-1 and the residuals. */
    int64_t point_width, columns;
    double *records; /* by place */

    int64_t repeated;       /* the rows, on all ranks, at the point of an earlier one */
    struct repeats repeats; /* listed only if there are any */

    /* With labels: the rows of `repeats` by label, and their running averages from either end. */
    struct labelled_row *sorted;
    double *up_to, *from_on;
};

static inline int64_t kriging_record_size(const struct kriging *kriging) {
    return kriging->point_width + 1 + kriging->columns;
}

/* `labels` is optional; see kernel/neighbors/tree.h. `firsts` is optional too, and receives those
 * of repeats_find(). Release it even after a failure. */
bool kriging_create(const struct kriging_rows *rows, const int64_t *labels, int64_t *firsts,
                    struct kriging *kriging);

/* Leaves zeros. */
void kriging_release(struct kriging *kriging);

/* The caller's arrays, over the rows of a batch. */
struct kriging_results {
    double *const *residuals; /* a column for each target; NULL if they are not wanted */
    double *variances;        /* of the function, before any clamping; NULL likewise */
    double *priors;           /* with the variances: k(x, x) */
};

/* The batch's points may be of any kind, but have no feature past those of the rows. */
bool kriging_predict(const struct kriging *kriging, const struct dataset *batch,
                     const struct kriging_results *results);

/* Not collective. A target less its intercept and trend, and 0 where its weight is. */
void kriging_residuals(const struct dataset *data, int64_t target, const double *weights,
                       double intercept, const double *slopes, double *residuals);

#endif
