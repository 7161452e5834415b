/* K v = T v + T^T v, where T is the lower triangle with its diagonal halved. So each tile of T,
 * stored or recomputed, is read once and serves both triangles. */
#include "core/progress.h"
#include "kernel/tile_product.h"
#include "operator/tiles/square.h"

#include <string.h>

enum { VECTOR_BATCH = 256, BATCH_ENTRIES = 1 << 21 };

/* A strip of tile columns is stored tile after tile, from the first that reaches the diagonal. */
static int64_t strip_top(const struct tiling *tiling, int64_t column) {
    return tiling->first_rows[column] / TILE * TILE;
}

static int64_t strip_entries(const struct tiling *tiling, int64_t column) {
    return (padded(tiling->rows.count) - strip_top(tiling, column)) *
           min64(TILE, tiling->columns.count - column);
}

static void *stored_tile(const struct square *square, const struct tile *tile) {
    if (tile->column / TILE >= square->stored_strips)
        return NULL;
    int64_t offset = square->strip_offsets[tile->column / TILE] +
                     (tile->row - strip_top(tile->tiling, tile->column)) * tile->columns;
    return (char *)square->store + offset * (int64_t)square->op->stored.precision;
}

/* A tile of T, into the thread's workspace. */
static void evaluate(const struct square *square, enum precision precision, const struct tile *tile,
                     const struct point_tile *points) {
    if (precision == SINGLE)
        single_tile(&square->single, points->span, (float *)tile->values);
    else
        kernel_tile(points->a, points->b, points->span, tile->values);
    tile_halve(tile, precision, tile->values);
}

/* Rounded from doubles, a tile has several times less error than one computed in floats. */
static bool store_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct square *square = state;
    void *target = stored_tile(square, tile);
    if (target) {
        evaluate(square, DOUBLE, tile, points);
        dense_narrow(square->op->stored.precision, tile->stride * tile->columns, tile->values,
                     target);
    }
    return true;
}

/* The diagonal is stored halved, and what lies above it as zeros. */
bool square_recall(const struct square *square, const struct tile *tile) {
    const double *stored = stored_tile(square, tile);
    if (!stored || square->op->stored.precision != DOUBLE)
        return false;
    memcpy(tile->values, stored, (size_t)(tile->stride * tile->columns) * sizeof *stored);
    for (int64_t j = 0; j < tile->columns; j++)
        if (tile_meets_diagonal(tile, j))
            tile->values[tile_top(tile, j) + j * tile->stride] *= 2;
    return true;
}

void square_forget(void *state) {
    struct square *square = state;
    pool_release(&square->store_pool);
    square->single = (struct single_pair){0};
    square->stored_strips = 0;
}

/* Places the leading strips that fit. */
static void allocate_store(struct square *square, enum precision precision, double bytes) {
    const struct tiling *tiling = square->op->tiling;
    square->strip_offsets =
        NEW(&square->store_pool, ceil_div(tiling->columns.count, TILE), int64_t);
    if (!square->strip_offsets)
        return;
    int64_t all = 0;
    int64_t kept = 0;
    for (int64_t j = 0; j < tiling->columns.count; j += TILE) {
        all += strip_entries(tiling, j);
        if ((double)all * (double)precision <= bytes) {
            square->strip_offsets[square->stored_strips++] = kept;
            kept = all;
        }
    }
    square->store = pool_allocate(&square->store_pool, kept, precision);
    square->op->stored.bytes = (double)kept * (double)precision;
    square->op->stored.share = all > 0 ? (double)kept / (double)all : 1;
}

bool square_store(void *state, enum precision precision, double bytes) {
    struct square *square = state;
    context *ctx = square->op->ctx;
    if (precision == SINGLE && square->chunk == 0)
        single_pair_create(&square->store_pool, square->op->kernel, &square->rows.points,
                           &square->columns.points, &square->single);
    allocate_store(square, precision, bytes);
    enum phase outer = phase_enter(ctx, PHASE_GRAM);
    bool ok = agree(ctx) && square_sweep(square, "computing the Gram matrix", store_tile, square);
    phase_leave(ctx, outer);
    return ok;
}

/* Vectors over the two sides. */
struct product {
    const struct square *square;
    int64_t vectors;
    bool use_store;
    double *row_in, *row_out, *column_in, *column_out;
};

static bool multiply_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct product *p = state;
    const struct square *square = p->square;
    const void *values = p->use_store ? stored_tile(square, tile) : NULL;
    enum precision precision = square->op->stored.precision;
    if (!values) {
        precision = p->use_store && square->single.a ? SINGLE : DOUBLE;
        evaluate(square, precision, tile, points);
        values = tile->values;
    }
    struct tile_product both_ways = {.vectors = p->vectors,
                                     .row_stride = tile->tiling->rows.count,
                                     .column_stride = tile->tiling->columns.count,
                                     .column_in = p->column_in + tile->column,
                                     .row_in = p->row_in + tile->row,
                                     .row_out = p->row_out + tile->row,
                                     .column_out = p->column_out + tile->column};
    tile_multiply(square->op->kernel->simd, tile->rows, tile->columns, values, precision,
                  &both_ways);
    return true;
}

static bool apply_batch(struct square *square, struct product *product, const double *in,
                        double *out) {
    const struct tiling *tiling = square->op->tiling;
    int64_t vectors = product->vectors;
    side_broadcast(&tiling->rows, vectors, in, product->row_in);
    side_broadcast(&tiling->columns, vectors, in, product->column_in);
    memset(product->row_out, 0, (size_t)(tiling->rows.count * vectors) * sizeof *out);
    memset(product->column_out, 0, (size_t)(tiling->columns.count * vectors) * sizeof *out);
    if (!square_sweep(square, NULL, multiply_tile, product))
        return false;
    memset(out, 0, (size_t)(square->op->layout->count * vectors) * sizeof *out);
    side_reduce(&tiling->rows, vectors, product->row_out, out);
    side_reduce(&tiling->columns, vectors, product->column_out, out);
    return true;
}

bool square_apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    struct square *square = state;
    const struct tiling *tiling = square->op->tiling;
    int64_t longest = max64(1, max64(tiling->rows.most, tiling->columns.most));
    int64_t batch = min64(columns, min64(VECTOR_BATCH, max64(32, BATCH_ENTRIES / longest)));
    struct pool pool = {.ctx = square->op->ctx};
    struct product product = {.square = square,
                              .use_store =
                                  accuracy == AS_STORED || square->op->stored.precision == DOUBLE,
                              .row_in = NEW(&pool, batch * tiling->rows.count, double),
                              .row_out = NEW(&pool, batch * tiling->rows.count, double),
                              .column_in = NEW(&pool, batch * tiling->columns.count, double),
                              .column_out = NEW(&pool, batch * tiling->columns.count, double)};
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < columns; first += batch) {
        int64_t offset = first * square->op->layout->count;
        product.vectors = min64(batch, columns - first);
        ok = apply_batch(square, &product, in + offset, out + offset);
    }
    pool_release(&pool);
    return ok;
}
