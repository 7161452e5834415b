/* Each tile of the lower triangle is read once and serves both triangles. */
#include "operator/product.h"

#include "core/progress.h"
#include "kernel/tile_product.h"
#include "operator/sweep.h"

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

static void *stored_tile(const struct gram *gram, const struct tile *tile) {
    if (tile->column / TILE >= gram->stored_strips)
        return NULL;
    int64_t offset = gram->strip_offsets[tile->column / TILE] +
                     (tile->row - strip_top(tile->tiling, tile->column)) * tile->columns;
    return (char *)gram->store + offset * (int64_t)gram->op.stored.precision;
}

/* Into the thread's workspace. Returns the precision that it came in. */
static enum precision evaluate(const struct gram *gram, bool single_will_do,
                               const struct tile *tile, const struct point_tile *points) {
    enum precision precision = single_will_do && gram->single.a ? SINGLE : DOUBLE;
    if (precision == SINGLE)
        single_tile(&gram->single, points->span, (float *)tile->values);
    else
        kernel_tile(points->a, points->b, points->span, tile->values);
    tile_halve(tile, precision, tile->values);
    return precision;
}

/* Rounded from double precision, a tile has several times less error than one computed in single.
 */
static bool store_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct gram *gram = state;
    void *target = stored_tile(gram, tile);
    int64_t count = tile->stride * tile->columns;
    if (target) {
        evaluate(gram, false, tile, points);
        dense_narrow(gram->op.stored.precision, count, tile->values, target);
    }
    return true;
}

void gram_forget(void *state) {
    struct gram *gram = state;
    pool_release(&gram->store_pool);
    gram->single = (struct single_pair){0};
    gram->stored_strips = 0;
    gram->op.stored = (struct stored_tiles){0};
}

bool gram_store(void *state, enum precision precision, double bytes) {
    struct gram *gram = state;
    const struct tiling *tiling = &gram->tiling;
    gram->strip_offsets = NEW(&gram->store_pool, ceil_div(tiling->columns.count, TILE), int64_t);
    if (precision == SINGLE && !gram->chunk)
        single_pair_create(&gram->store_pool, gram->op.kernel, &gram->rows.points,
                           &gram->columns.points, &gram->single);
    int64_t all = 0;
    int64_t kept = 0;
    for (int64_t j = 0; gram->strip_offsets && j < tiling->columns.count; j += TILE) {
        all += strip_entries(tiling, j);
        if ((double)all * (double)precision <= bytes) {
            gram->strip_offsets[gram->stored_strips++] = kept;
            kept = all;
        }
    }
    gram->store = pool_allocate(&gram->store_pool, kept, precision);
    gram->op.stored = (struct stored_tiles){precision, (double)kept * (double)precision,
                                            all > 0 ? (double)kept / (double)all : 1};
    enum phase outer = phase_enter(gram->op.ctx, PHASE_GRAM);
    bool ok =
        agree(gram->op.ctx) && gram_sweep(gram, "computing the Gram matrix", store_tile, gram);
    phase_leave(gram->op.ctx, outer);
    return ok;
}

/* Vectors over the two sides. */
struct product {
    const struct gram *gram;
    int64_t vectors;
    bool use_store;
    double *row_in, *row_out, *column_in, *column_out;
};

static bool multiply_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct product *p = state;
    const void *stored = p->use_store ? stored_tile(p->gram, tile) : NULL;
    enum precision precision =
        stored ? p->gram->op.stored.precision : evaluate(p->gram, p->use_store, tile, points);
    tile_multiply(p->gram->op.kernel->simd, tile->rows, tile->columns,
                  stored ? stored : tile->values, precision,
                  &(struct tile_product){p->vectors, tile->tiling->rows.count,
                                         tile->tiling->columns.count, p->column_in + tile->column,
                                         p->row_in + tile->row, p->row_out + tile->row,
                                         p->column_out + tile->column});
    return true;
}

static bool apply_batch(struct gram *gram, struct product *product, const double *in, double *out) {
    const struct tiling *tiling = &gram->tiling;
    int64_t vectors = product->vectors;
    side_broadcast(&tiling->rows, vectors, in, product->row_in);
    side_broadcast(&tiling->columns, vectors, in, product->column_in);
    memset(product->row_out, 0, (size_t)(tiling->rows.count * vectors) * sizeof *out);
    memset(product->column_out, 0, (size_t)(tiling->columns.count * vectors) * sizeof *out);
    if (!gram_sweep(gram, NULL, multiply_tile, product))
        return false;
    memset(out, 0, (size_t)(gram->op.layout->count * vectors) * sizeof *out);
    side_reduce(&tiling->rows, vectors, product->row_out, out);
    side_reduce(&tiling->columns, vectors, product->column_out, out);
    return true;
}

bool gram_apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                double *out) {
    struct gram *gram = state;
    const struct tiling *tiling = &gram->tiling;
    int64_t longest = max64(1, max64(tiling->rows.most, tiling->columns.most));
    int64_t batch = min64(columns, min64(VECTOR_BATCH, max64(32, BATCH_ENTRIES / longest)));
    struct pool pool = {.ctx = gram->op.ctx};
    struct product product = {.gram = gram,
                              .use_store =
                                  accuracy == AS_STORED ||
                                  (accuracy == EXACT && gram->op.stored.precision == DOUBLE),
                              .row_in = NEW(&pool, batch * tiling->rows.count, double),
                              .row_out = NEW(&pool, batch * tiling->rows.count, double),
                              .column_in = NEW(&pool, batch * tiling->columns.count, double),
                              .column_out = NEW(&pool, batch * tiling->columns.count, double)};
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < columns; first += batch) {
        int64_t offset = first * gram->op.layout->count;
        product.vectors = min64(batch, columns - first);
        ok = apply_batch(gram, &product, in + offset, out + offset);
    }
    pool_release(&pool);
    return ok;
}
