#include "operator/gram.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "kernel/cross.h"
#include "operator/product.h"
#include "operator/sweep.h"

#include <math.h>

struct operator_traits gram_traits(const struct kernel *kernel, enum points_kind kind, int64_t n) {
    return (struct operator_traits){n,
                                    kernel_entry_cost(kernel, kind),
                                    single_entry_cost(kernel, kind),
                                    kernel_space(kernel, kind).width,
                                    kernel_may_be_indefinite(kernel),
                                    kernel_is_taken_on_trust(kernel)};
}

/* Points of `each` bytes are cached if they leave most of the memory to the solver, which gives 0
 * here, and else come in chunks. */
static int64_t choose_chunk(struct placement place, int64_t n, double each, double room) {
    double points = room / 3 / each;
    return grid_sides(place, n) > fmax(points, 2 * TILE)
               ? TILE * max64(1, (int64_t)(points / 4) / TILE)
               : 0;
}

double gram_bytes(struct placement place, int64_t n, double point_bytes, double packed_bytes,
                  double room) {
    double indices = 4 * sizeof(int64_t) * grid_sides(place, n);
    double each = point_bytes + packed_bytes;
    if (grid_ranks(place) == 1)
        return indices + (double)n * packed_bytes;
    int64_t chunk = choose_chunk(place, n, each, room);
    return indices + each * (chunk ? 2 * (double)chunk : grid_sides(place, n));
}

struct estimate gram_estimate(struct placement place, int64_t n, enum precision storage,
                              double room, double products, int64_t columns) {
    double triangle = (double)n * (double)n / 2;
    double ragged = (double)n * (double)min64(n, TILE * (int64_t)place.rows) /
                    2; /* whole tiles cover the diagonal */
    double all = (triangle + ragged) * (double)storage / grid_ranks(place);
    double share = fmin(1, fmax(room, 0) / all);
    struct work storing = {.entries = share * triangle,
                           .filled = share * triangle * (double)storage};
    struct work product = {.flops = 4 * triangle * (double)columns,
                           .entries = (1 - share) * triangle,
                           .read = storing.filled,
                           .sent = 2 * sizeof(double) * (double)columns * grid_sides(place, n)};
    return (struct estimate){
        .bytes = share * all, .work = work_plus(storing, products, product), .cramped = share < 1};
}

static bool pack_own(struct gram *gram) {
    if (gram->own.kernel)
        return true;
    if (!memory_require_for(gram->op.ctx, kernel_pack_bytes(gram->op.kernel, gram->op.points),
                            BECAUSE(REASON_MEMORY_POINTS)))
        return false;
    kernel_pack(&gram->pool, gram->op.kernel, gram->op.points, gram->op.points->kind, &gram->own);
    return agree(gram->op.ctx);
}

static bool cache_points(struct gram *gram) {
    context *ctx = gram->op.ctx;
    int64_t n = gram->op.traits.order;
    if (ctx->ranks == 1) {
        bool ok = pack_own(gram);
        gram->rows = gram->columns = gram->own;
        return ok;
    }
    double own =
        points_bytes(gram->op.points) + kernel_pack_bytes(gram->op.kernel, gram->op.points);
    double each = total_across(ctx, own) / (double)max64(n, 1);
    gram->chunk = choose_chunk(gram->tiling.grid->place, n, each, memory_available(ctx));
    return gram->chunk ||
           (gram_fetch(gram, &gram->pool, &gram->tiling.rows, 0, n, &gram->rows) &&
            gram_fetch(gram, &gram->pool, &gram->tiling.columns, 0, n, &gram->columns));
}

static bool find_diagonal(void *state, double *diagonal) {
    struct gram *gram = state;
    if (pack_own(gram))
        cross_diagonal(gram->op.ctx, &gram->own, diagonal);
    return agree(gram->op.ctx);
}

/* K(left, listed rows), or K among those rows without `left`. */
static bool fill_listed(struct gram *gram, const struct packed *left, int64_t count,
                        const int64_t *rows, double *out) {
    struct pool pool = {.ctx = gram->op.ctx};
    struct points chosen;
    struct packed packed;
    if (points_gather(&pool, gram->op.layout, gram->op.points, count, rows, &chosen) &&
        kernel_pack(&pool, gram->op.kernel, &chosen, chosen.kind, &packed))
        cross_fill(pool.ctx, left ? left : &packed, &packed, out,
                   left ? left->points.count : count);
    pool_release(&pool);
    return agree(gram->op.ctx);
}

static bool find_columns(void *state, int64_t count, const int64_t *columns, double *out) {
    struct gram *gram = state;
    return pack_own(gram) && fill_listed(gram, &gram->own, count, columns, out);
}

static bool find_block(void *state, int64_t count, const int64_t *rows, double *out) {
    return fill_listed(state, NULL, count, rows, out);
}

struct tile_client {
    tile_visitor *visit;
    void *state;
    const struct contraction *contraction;
};

static bool evaluate_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct tile_client *client = state;
    kernel_tile(points->a, points->b, points->span, tile->values);
    return client->visit(tile, client->state);
}

static bool sweep(void *state, const char *what, tile_visitor *visit, void *visitor) {
    return gram_sweep(state, what, evaluate_tile, &(struct tile_client){visit, visitor, NULL});
}

static bool contract_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct tile_client *client = state;
    struct tile weights = *tile;
    weights.values = contraction_weights(client->contraction);
    client->visit(&weights, client->state);
    tile_halve(&weights, DOUBLE, weights.values);
    return contraction_add(client->contraction, points);
}

static bool contract(void *state, tile_visitor *weigh, void *weigher,
                     const struct contraction *contraction) {
    return gram_sweep(state, NULL, contract_tile,
                      &(struct tile_client){weigh, weigher, contraction});
}

struct linear_operator *gram_create(const struct grid *grid, const struct kernel *kernel,
                                    const struct layout *layout, const struct points *points) {
    static const struct operator_type type = {gram_apply, find_diagonal, find_columns, find_block,
                                              sweep,      contract,      gram_store,   gram_forget};
    struct pool pool = {.ctx = grid->ctx};
    struct gram *gram = NEW(&pool, 1, struct gram);
    if (!agree(grid->ctx)) {
        pool_release(&pool);
        return NULL;
    }
    *gram =
        (struct gram){.op = {&type, gram, grid->ctx, layout, kernel, points, &gram->tiling,
                             gram_traits(kernel, points->kind, layout->total), .source = &gram->op},
                      .pool = pool,
                      .store_pool = {.ctx = grid->ctx}};
    struct linear_operator *op = &gram->op;
    if (!tiling_create(&gram->pool, grid, layout, &gram->tiling) || !cache_points(gram))
        gram_release(&op);
    return op;
}

void gram_release(struct linear_operator **op) {
    if (*op) {
        gram_forget((*op)->state);
        pool_release(&((struct gram *)(*op)->state)->pool);
    }
    *op = NULL;
}
