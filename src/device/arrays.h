/* Entry by entry, and row by row, on arrays on the GPU. Arithmetic is in double precision, whatever
 * an array's own. Sums go in a fixed order, so a run repeats. Nothing here is collective. */
#ifndef MERCER_DEVICE_ARRAYS_H
#define MERCER_DEVICE_ARRAYS_H

#include "device/memory.h"
#include "device/shared.h"

/* to = factor times `from`, which has its shape and may be the same array. */
void device_copy(context *ctx, enum triangle part, double factor, struct device_array from,
                 struct device_array to);

/* The same, and sets the GPU's `*flag` to 1 if an entry of `from` is not finite. */
void device_copy_checked(context *ctx, enum triangle part, double factor, struct device_array from,
                         struct device_array to, double *flag);

/* Every entry becomes the value. */
void device_fill(context *ctx, double value, struct device_array a);

/* a = diag(left) a diag(right), for doubles on the GPU. Either may be NULL. */
void device_scale(context *ctx, const double *left, const double *right, struct device_array a);

/* a += b, or a *= b, entry by entry. */
void device_add(context *ctx, struct device_array b, struct device_array a);
void device_multiply_entries(context *ctx, struct device_array b, struct device_array a);

/* The diagonal of a square array, as one row. */
static inline struct device_array device_diagonal(struct device_array a) {
    a.rows = 1;
    a.stride++;
    return a;
}

/* a += value, entry by entry. */
void device_add_number(context *ctx, double value, struct device_array a);

/* Row i of `to` becomes row rows[i] of `from`, or zeros for a negative one. `rows` is the host's.
 */
void device_pick_rows(context *ctx, struct device_array from, const int64_t *rows,
                      struct device_array to);

/* Adds a reduction of each column of `a`, or of each row, to a column of the doubles `out`. For
 * REDUCE_PRODUCTS, each column of the doubles `with` gives one column of `out`. Only columns take
 * REDUCE_LARGEST. */
void device_reduce_columns(context *ctx, enum reduction how, enum triangle part,
                           struct device_array a, struct device_array with,
                           struct device_array out);
void device_reduce_rows(context *ctx, enum reduction how, struct device_array a,
                        struct device_array with, struct device_array out);

/* The first of those into the host's array, for a reduction of `a` alone. */
void device_measure_columns(context *ctx, enum reduction how, enum triangle part,
                            struct device_array a, double *out);

#endif
