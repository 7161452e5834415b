#include "solve/linear/conditional.h"

#include <math.h>
#include <omp.h>
#include <string.h>

static int64_t sides_for(int64_t count) {
    return ceil_div(count + 2, SIDES) * SIDES;
}

struct conditional *conditionals_create(struct pool *pool, const struct kernel *kernel,
                                        const struct points *like, int64_t most, int64_t count,
                                        double *const *parameters) {
    struct conditional *all = NEW(pool, omp_get_max_threads(), struct conditional);
    int64_t places = padded(most);
    int64_t sides = sides_for(count);
    for (int t = 0; all && t < omp_get_max_threads(); t++) {
        all[t] = (struct conditional){.members = NEW(pool, places, int64_t),
                                      .row = NEW(pool, places, double),
                                      .scales = NEW(pool, places, double),
                                      .sides = sides,
                                      .changes = NEW(pool, places * sides, double),
                                      .information = NEW(pool, (count + 1) * sides, double),
                                      .growth = NEW(pool, sides, double),
                                      .image = NEW(pool, places, double)};
        if (!block_create(pool, kernel, like, most, count, parameters, &all[t].block))
            return NULL;
    }
    return all;
}

double conditionals_bytes(const struct kernel *kernel, int64_t width, int64_t most, int64_t count) {
    double values = (double)(padded(most) + count + 2) * (double)(sides_for(count) + 4);
    return omp_get_max_threads() *
           (block_bytes(kernel, &(struct points){.width = width}, most, count) +
            values * sizeof(double));
}

/* Such small loops run at about a third of a GEMM's rate. */
struct work conditional_work(int64_t size, int64_t count) {
    double square = (double)padded(size) * (double)size;
    double solves = count > 0 ? (double)(2 * sides_for(count) + 8 * count) : 2;
    return (struct work){.flops = 3 * square * ((double)size / 3 + solves),
                         .entries = square * (count > 0 ? 2 : 1)};
}

void conditional_assemble(struct conditional *c, const struct packed *points, int64_t size,
                          const double *noise) {
    struct block *block = &c->block;
    block_set_points(block, size, points, c->members);
    if (block->count > 0)
        block_evaluate(block, size);
    else
        block_evaluate_lower(block, size);
    for (int64_t i = 0; noise && i < size; i++)
        block_values(block)[i * (block->stride + 1)] += noise[c->members[i]];
}

void conditional_solve(struct conditional *c, double least) {
    const struct block *block = &c->block;
    const struct simd *simd = block->points.kernel->simd;
    double *a = block_values(block);
    c->prior = a[(block->size - 1) * (block->stride + 1)];
    c->variance = simd->cholesky(block->size, a, block->stride, least, c->scales);
    simd->last_inverse_row(block->size, a, block->stride, c->scales, c->row);
    c->dropped = -1;
    for (int64_t i = block->size - 1; i >= 0; i--)
        c->dropped = c->scales[i] > 0 ? c->dropped : i;
}

/* With A = L L^T and w = L^-1 dA g (Guinness 2021), log v changes by the last entry of w. Where w'
 * is w with that entry halved, dg = -L^-T w', and the information of two parameters is the product
 * of the one's w with the other's w'. */
void conditional_differentiate(struct conditional *c, double noise, const double *shares) {
    const struct block *block = &c->block;
    const struct simd *simd = block->points.kernel->simd;
    int64_t size = block->size;
    int64_t count = block->count;
    int64_t sides = c->sides;
    double *x = c->changes;
    double *last = x + (size - 1) * sides;
    double scale = -c->scales[size - 1];
    memset(x, 0, (size_t)(size * sides) * sizeof *x);
    for (int64_t p = 0; p < count; p++) {
        memset(c->image, 0, (size_t)block->stride * sizeof *x);
        simd->product(block->stride, size, block_derivative(block, p), false, c->row, c->image,
                      NULL, NULL);
        for (int64_t i = 0; i < size; i++)
            x[i * sides + p] = scale * c->image[i];
    }
    for (int64_t i = 0; i < size; i++)
        x[i * sides + count] = scale * noise * shares[c->members[i]] * c->row[i];
    simd->solve(false, size, block_values(block), block->stride, c->scales, x, sides);
    for (int64_t p = 0; p < sides; p++) {
        c->growth[p] = -last[p];
        last[p] *= M_SQRT1_2;
    }
    simd->gathered_product(size, NULL, x, sides, count + 1, x, sides, c->information);
    for (int64_t p = 0; p < sides; p++)
        last[p] = -c->growth[p] / 2;
    last[count + 1] = 1;
    simd->solve(true, size, block_values(block), block->stride, c->scales, x, sides);
}
