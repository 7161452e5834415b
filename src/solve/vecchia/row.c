#include "solve/vecchia/row.h"

#include <math.h>
#include <omp.h>
#include <string.h>

int64_t vecchia_row_sides(int64_t count) {
    return ceil_div(count + 2, SIDES) * SIDES;
}

struct vecchia_row *vecchia_rows_create(struct pool *pool, const struct kernel *kernel,
                                        const struct points *like, int64_t most, int64_t count,
                                        double *const *parameters) {
    struct vecchia_row *rows = NEW(pool, omp_get_max_threads(), struct vecchia_row);
    if (!rows)
        return NULL;
    int64_t room = padded(most);
    int64_t sides = vecchia_row_sides(count);
    for (int t = 0; t < omp_get_max_threads(); t++) {
        rows[t] = (struct vecchia_row){.simd = kernel->simd,
                                       .members = NEW(pool, room, int64_t),
                                       .weights = NEW(pool, room, double),
                                       .inverse_pivots = NEW(pool, room, double),
                                       .sides = sides,
                                       .derivatives = NEW(pool, room * sides, double),
                                       .information = NEW(pool, (count + 1) * sides, double),
                                       .log_variance_slopes = NEW(pool, sides, double),
                                       .product = NEW(pool, room, double)};
        if (!block_create(pool, kernel, like, most, count, parameters, &rows[t].block))
            return NULL;
    }
    return rows;
}

double vecchia_rows_bytes(const struct kernel *kernel, int64_t width, int64_t most, int64_t count) {
    double values = (double)(padded(most) + count + 2) * (double)(vecchia_row_sides(count) + 4);
    struct points like = points_of_doubles(0, width, NULL);
    return omp_get_max_threads() *
           (block_bytes(kernel, &like, most, count) + values * sizeof(double));
}

/* Such small loops run at about a third of a GEMM's rate. */
struct work vecchia_row_work(int64_t size, int64_t count) {
    double square = (double)padded(size) * (double)size;
    double solves = 2;
    double entries = square;
    if (count > 0) {
        solves = (double)(2 * vecchia_row_sides(count) + 8 * count);
        entries *= 2;
    }
    return (struct work){.flops = 3 * square * ((double)size / 3 + solves), .entries = entries};
}

void vecchia_row_assemble(struct vecchia_row *row, const struct block_source *points, int64_t size,
                          const double *noise) {
    struct block *block = &row->block;
    row->size = size;
    block_select(block, size, points, row->members);
    if (block->count > 0)
        block_evaluate(block, size);
    else
        block_evaluate_lower(block, size);
    if (!noise)
        return;
    for (int64_t i = 0; i < size; i++)
        block_values(block)[i * (block->stride + 1)] += noise[row->members[i]];
}

double vecchia_row_covariance(const struct vecchia_row *row, int64_t i, int64_t j) {
    return block_values(&row->block)[i + j * row->block.stride];
}

void vecchia_row_solve(struct vecchia_row *row, double least) {
    int64_t size = row->size;
    int64_t stride = row->block.stride;
    double *a = block_values(&row->block);
    row->prior = a[(size - 1) * (stride + 1)];
    row->variance = row->simd->cholesky(size, a, stride, least, row->inverse_pivots);
    row->simd->last_inverse_row(size, a, stride, row->inverse_pivots, row->weights);
    row->dropped = -1;
    for (int64_t i = size - 1; i >= 0; i--)
        if (!(row->inverse_pivots[i] > 0))
            row->dropped = i;
}

/* With A = L L^T and w = L^-1 dA g (Guinness 2021), log v changes by the last entry of w. Where w'
 * is w with that entry halved, dg = -L^-T w', and the information of two parameters is the product
 * of the one's w with the other's w'. */
void vecchia_row_differentiate(struct vecchia_row *row, double noise, const double *shares) {
    const struct block *block = &row->block;
    const struct simd *simd = row->simd;
    int64_t size = row->size;
    int64_t count = block->count;
    int64_t sides = row->sides;
    double *x = row->derivatives;
    double *last = x + (size - 1) * sides;
    double scale = -row->inverse_pivots[size - 1];
    memset(x, 0, (size_t)(size * sides) * sizeof *x);
    for (int64_t p = 0; p < count; p++) {
        memset(row->product, 0, (size_t)block->stride * sizeof *x);
        simd->product(block->stride, size, block_derivative(block, p), false, row->weights,
                      row->product, NULL, NULL);
        for (int64_t i = 0; i < size; i++)
            x[i * sides + p] = scale * row->product[i];
    }
    for (int64_t i = 0; i < size; i++)
        x[i * sides + count] = scale * noise * shares[row->members[i]] * row->weights[i];
    simd->solve(false, size, block_values(block), block->stride, row->inverse_pivots, x, sides);
    for (int64_t p = 0; p < sides; p++) {
        row->log_variance_slopes[p] = -last[p];
        last[p] *= M_SQRT1_2;
    }
    simd->gathered_product(size, NULL, x, sides, count + 1, x, sides, row->information);
    for (int64_t p = 0; p < sides; p++)
        last[p] = -row->log_variance_slopes[p] / 2;
    last[count + 1] = 1;
    simd->solve(true, size, block_values(block), block->stride, row->inverse_pivots, x, sides);
}
