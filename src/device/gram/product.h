/* Products with K on the GPU. Nothing here is collective. */
#ifndef MERCER_DEVICE_GRAM_PRODUCT_H
#define MERCER_DEVICE_GRAM_PRODUCT_H

#include "device/gram/points.h"
#include "device/rates.h"

/* The first of a rank's blocks of a symmetric K, kept from one product to the next. */
struct block_store {
    double *values;           /* on the GPU */
    int64_t edge;             /* of its blocks */
    int64_t capacity, filled; /* in blocks */
};

struct device_product {
    struct device_points a, b; /* both in doubles, or both as device_points_narrow() makes them */

    /* For K(a, a): each pair of points is evaluated once, and each of `parts` ranks has a part of
     * the pairs. Otherwise there is one part. */
    bool symmetric;
    int part, parts;
    struct block_store *store; /* optional */
};

/* out += K(a, b) in, for the host's arrays. */
void device_product_add(context *ctx, const struct device_product *product, int64_t columns,
                        const double *in, int64_t in_stride, double *out, int64_t out_stride);

/* Does a product keep the points in registers, and store nothing? Otherwise it goes by blocks. */
bool device_fuses(const struct kernel *kernel);

/* For the product's part of a symmetric K that is not fused: room for as many blocks as fit in half
 * of what the GPU has left. Returns their share of all. */
double block_store_create(struct pool *pool, const struct device_product *product,
                          struct block_store *store);

/* In the units of rates.h: of one entry, and of multiplying by it. */
double device_entry_cost(const struct device_rates *rates, const struct kernel *kernel,
                         enum precision precision);

/* For product.c: the fused product, on the GPU's arrays. `largest` is the largest of |in|. */
void fused_add(context *ctx, const struct device_product *product, struct device_array in,
               double largest, struct device_array out);

#endif
