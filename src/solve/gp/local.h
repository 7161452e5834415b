/* Kriging a point from the rows around it: its nearest, and then its nearest in ever smaller nested
 * samples. Those see across a wide gap, where the nearest rows all lie on one edge. The answer
 * depends on no other point that is asked for. Rows at one point are pooled, as in local_repeats.h.
 * Everything that returns bool is collective. */
#ifndef MERCER_SOLVE_GP_LOCAL_H
#define MERCER_SOLVE_GP_LOCAL_H

#include "core/memory/estimate.h"
#include "kernel/neighbors/repeats.h"
#include "solve/gp/held_out.h"

/* Rows to predict from. Arrays are over their layout. */
struct local_rows {
    const struct kernel *kernel;
    const struct layout *layout;
    const struct points *points;
    const double *noise;
    const struct process *process; /* described, for H */
    const double *whitener;        /* R^-1 of process.h */
    int64_t targets;
    const double *residuals; /* about the estimated mean; a column for each of the targets */

    int64_t neighbors;
    uint64_t seed;
};

/* The kernel must be as it was whenever this is used. */
struct local {
    struct pool pool;
    const struct kernel *kernel;
    struct neighbor_index index;
    int64_t neighbors;
    int64_t features, columns; /* H R^-1, and then the residuals */
    double *records;           /* by position: the features, the noise, and the columns */

    int64_t repeated;       /* the rows, on all ranks, at the point of an earlier one */
    struct repeats repeats; /* listed only if there are any */

    /* With labels: the rows of `repeats` by label, and their running averages from either end. */
    struct labelled_row *sorted;
    double *up_to, *from_on;
};

static inline int64_t local_record_size(const struct local *local) {
    return local->features + 1 + local->columns;
}

/* `labels` is optional; see kernel/neighbors/tree.h. `firsts` is optional too, and receives those
 * of repeats_find(). Release the pool even after a failure. */
bool local_create(const struct local_rows *rows, const int64_t *labels, int64_t *firsts,
                  struct local *local);

/* Rows are ordered by the key of their point, and then by number. This leaves out those with the
 * label, from that key and row on. */
struct left_out {
    int64_t label, key, row;
    bool splits_point; /* does the point with that key have an earlier row? */
};

/* This rank's points, and what is found for them. */
struct local_job {
    const struct points *points;
    const struct left_out *left_out; /* optional, and for a local with labels */
    double *predictions;             /* of each of the columns */
    double *variances, *priors;      /* of the function, were the mean known */
};

bool local_predict(const struct local *local, const struct local_job *job);

/* As held_out_exactly(), from the residuals in place of the job's alpha. If `wanted` is given, the
 * rest of the rows get NaN. */
bool local_hold_out(const struct local_rows *rows, const bool *wanted, const struct held_out *job);

/* The most rows that a prediction uses, of so many in all. */
int64_t local_size(int64_t neighbors, int64_t rows);

/* What a rank holds for so many rows of its own, while it predicts; and the work for one point. */
double local_bytes(const struct kernel *kernel, int64_t features, int64_t rows, int64_t size,
                   int64_t columns);
struct work local_work(int64_t size);

#endif
