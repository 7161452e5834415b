/* The checksum by which a saved model knows a further matrix again. */
#include "checkpoint/store.h"
#include "data/matrix_check.h"

enum { SIDE = 512 };

/* Adds the values of the lower triangle in the tile at (top, left). `indices` counts from 0. */
static bool add_tile(const struct matrix_file *matrix, const int64_t *indices, int64_t top,
                     int64_t left, double *tile, uint64_t *sum) {
    int64_t size = matrix_file_size(matrix);
    int64_t rows = min64(SIDE, size - top);
    int64_t columns = min64(SIDE, size - left);
    if (!matrix_file_read(matrix, rows, indices + top, columns, indices + left, tile, rows))
        return false;
    for (int64_t j = 0; j < columns; j++) {
        int64_t first = top == left ? j : 0;
        *sum += checksum_values((left + j) * size + top + first, tile + first + j * rows,
                                rows - first, sizeof *tile);
    }
    return true;
}

bool matrix_checksum(context *ctx, const struct matrix_file *matrix, const char *name,
                     uint64_t *checksum) {
    struct pool pool = {.ctx = ctx};
    int64_t size = matrix_file_size(matrix);
    int64_t *indices = NEW(&pool, size, int64_t);
    double *tile = NEW(&pool, (int64_t)SIDE * SIDE, double);
    bool ok = indices && tile;
    for (int64_t i = 0; ok && i < size; i++)
        indices[i] = i;
    uint64_t sum = 0;
    int64_t turn = 0;
    for (int64_t top = 0; ok && top < size; top += SIDE)
        for (int64_t left = 0; ok && left <= top; left += SIDE) {
            if (turn % ctx->ranks == ctx->rank)
                ok = add_tile(matrix, indices, top, left, tile, &sum) ||
                     matrix_refuse_unreadable(ctx, name);
            turn++;
        }
    pool_release(&pool);
    *checksum = checksum_across(ctx, sum);
    return agree(ctx);
}
