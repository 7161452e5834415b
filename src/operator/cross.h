/* The rectangular K(a, b) between two sets of points on one rank, on all its threads. Callers see
 * neither the points' packing nor the form that evaluates it (operator/forms.h).
 *
 * Arrays are column-major, with a row per point. A kernel value that is not finite is an error.
 * Only prepare_shared() is collective. Whatever is made lasts as long as its pool, and is NULL on
 * failure; every call passes such a NULL on, so that calls may be nested. */
#ifndef MERCER_OPERATOR_CROSS_H
#define MERCER_OPERATOR_CROSS_H

#include "device/memory.h"
#include "kernel/kernel.h"
#include "kernel/tile_product.h"
#include "linalg/tiling.h"

/* Points under a kernel, both borrowed. They are packed when a cross first needs that, into their
 * own pool, and never again. They go stale when the kernel's parameters change. */
struct prepared_points;

struct prepared_points *prepare_points(struct pool *pool, const struct kernel *kernel,
                                       const struct points *points);

/* New points for the kernel of `known`, which may have been bound to points of another kind. */
struct prepared_points *prepare_like(struct pool *pool, const struct prepared_points *known,
                                     const struct points *points);

/* Collective. The same for rows [first, first + count) of distributed points, on every rank. */
struct prepared_points *prepare_shared(struct pool *pool, const struct prepared_points *known,
                                       const struct layout *layout, const struct points *owned,
                                       int64_t first, int64_t count);

/* What preparing takes: for these points, and for each dense point. */
double prepared_bytes(const struct kernel *kernel, const struct points *points);
double prepared_bytes_each(const struct kernel *kernel);

struct cross;

/* Refuses points outside the kernel's domain. Cheap, where both sides have met such a partner. */
struct cross *cross_create(struct pool *pool, struct prepared_points *a, struct prepared_points *b);

/* The same, for cross_normal() in single precision too. */
struct cross *cross_create_mixed(struct pool *pool, struct prepared_points *a,
                                 struct prepared_points *b);

/* K(a, a), of points that are needed only once. */
struct cross *cross_among(struct pool *pool, const struct kernel *kernel,
                          const struct points *points);

/* out += K in, without holding K. */
bool cross_multiply(const struct cross *cross, int64_t columns, const double *in, double *out);

/* The same for a part of the kernel's expression (kernel/summands.h). */
bool cross_multiply_part(const struct cross *cross, struct node *part, int64_t columns,
                         const double *in, double *out);

/* out += K W (K^T in + added). */
bool cross_normal(const struct cross *cross, const struct normal_product *product);

/* The matrix itself; and only the lower triangle of K(a, a), leaving the rest undefined. */
bool cross_fill(const struct cross *cross, double *out, int64_t stride);
bool cross_fill_lower(const struct cross *cross, double *out, int64_t stride);

/* The matrix in the GPU's memory, for a cross that is there. */
bool cross_is_on_device(const struct cross *cross);
bool cross_fill_on_device(const struct cross *cross, struct device_array out);

/* Offers each tile of the matrix, in no fixed order. */
bool cross_visit(const struct cross *cross, tile_visitor *visit, void *state);

/* Adds the derivatives of K in by the features of a's points. `out` has a column per feature for
 * each column of `in`. Neither side is sparse, and every term is smooth or a lookup, which features
 * do not move. A normalised term gives NaN at a zero vector. */
bool cross_gradient(const struct cross *cross, int64_t columns, const double *in, double *out);

/* For a kernel that is one term, exp(-s), and weights w >= 0 over a: the sum of w_i K_ij over i, as
 * exp(peaks[j]) sums[j], which does not underflow. With nothing to add, the peak is -INFINITY. */
bool cross_log_sums(const struct cross *cross, const double *weights, double *peaks, double *sums);

/* k(x, x) for each point. Rows of a precomputed K(test, train) do not hold theirs, which `given`
 * supplies; otherwise it may be NULL. */
bool cross_diagonal(struct prepared_points *a, const double *given, double *out);

/* K(a, a) where it lies whole in memory, as a precomputed matrix may, with the distance between its
 * columns; or else NULL. */
const double *cross_in_memory(const struct kernel *kernel, const struct points *points,
                              int64_t *stride);

/* Against a few points that are needed only once: the columns of K(a, b) for the listed points of
 * b; and out += K(a, b) steps, where a step of 0 costs nothing. */
bool cross_columns(struct prepared_points *a, const struct points *b, int64_t count,
                   const int64_t *listed, double *out, int64_t stride);
bool cross_update(struct prepared_points *a, const struct points *b, const double *steps,
                  double *out);

#endif
