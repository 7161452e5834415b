/* Points on the GPU, as the coordinates that a kernel's terms see. Nothing here is collective. */
#ifndef MERCER_DEVICE_GRAM_POINTS_H
#define MERCER_DEVICE_GRAM_POINTS_H

#include "device/memory.h"
#include "kernel/kernel.h"

/* A kernel with what the GPU needs of it. It goes stale when the parameters change. */
struct device_kernel {
    const struct kernel *kernel;
    int64_t *firsts;             /* each term's first coordinate, and then their number */
    struct device_array weights; /* of each coordinate */
    struct matern_table *tables; /* on the GPU: one for each term that has one */
};

/* A row for each point, and a column for each coordinate. */
struct device_points {
    const struct device_kernel *kernel;
    struct device_array values;
};

/* Why the GPU cannot evaluate the kernel on such points, for the summary; or NULL if it can. */
const char *device_lacks(const struct kernel *kernel, const struct point_kind *kind);

/* Is a term's metric a matrix product? Its coordinates are then centred, and carry the weights. */
bool term_by_product(const struct term *term);

/* The coordinates that a term's metric sees; and those of a point, with any squared norms. */
int64_t term_coordinates(const struct term *term);
int64_t device_width(const struct kernel *kernel);

/* The place of a term's table among the kernel's. */
int64_t table_index(const struct kernel *kernel, int64_t term);

/* With room for so many points, which are undefined. False on failure. */
bool device_points_create(struct pool *pool, const struct kernel *kernel, int64_t count,
                          struct device_points *points);

/* Fills the rows from `first` on. Refuses points outside a term's domain. */
bool device_points_put(context *ctx, const struct device_points *to, int64_t first,
                       const struct points *points);

static inline struct device_points device_points_run(struct device_points points, int64_t first,
                                                     int64_t count) {
    points.values = device_rows(points.values, first, count);
    return points;
}

/* Do floats suit the kernel? Its terms must fall with distance, and have a closed form. */
bool device_allows_single(const struct kernel *kernel);

/* Copies of two sets in floats, moved to the mean of `a` and scaled by the lengths, so that they
 * keep as many digits as they can. False, with no error, if the kernel or the points do not allow
 * it. */
bool device_points_narrow(struct pool *pool, const struct device_points *a,
                          const struct device_points *b, struct device_points narrowed[2]);

#endif
