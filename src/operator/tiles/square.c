/* The entries of K: its diagonal, listed rows and columns, and tiles. */
#include "operator/tiles/square.h"

#include "kernel/derivative/parameters.h"
#include "kernel/tiles/rectangle.h"

static bool find_diagonal(void *state, double *diagonal) {
    struct square *square = state;
    if (square_pack_own(square))
        tiles_diagonal(square->op->ctx, &square->own, diagonal);
    return agree(square->op->ctx);
}

/* K(left, listed rows), or K among those rows without `left`. */
static bool fill_listed(const struct linear_operator *op, const struct packed *left, int64_t count,
                        const int64_t *rows, double *out) {
    struct pool pool = {.ctx = op->ctx};
    struct points chosen;
    struct packed listed;
    if (points_gather(&pool, op->layout, op->points, count, rows, &chosen) &&
        kernel_pack(&pool, op->kernel, &chosen, chosen.kind, &listed)) {
        const struct packed *a = left ? left : &listed;
        tiles_fill(op->ctx, a, &listed, ALL_TILES, out, a->points.count);
    }
    pool_release(&pool);
    return agree(op->ctx);
}

static bool find_columns(void *state, int64_t count, const int64_t *columns, double *out) {
    struct square *square = state;
    return square_pack_own(square) && fill_listed(square->op, &square->own, count, columns, out);
}

static bool find_block(void *state, int64_t count, const int64_t *rows, double *out) {
    const struct square *square = state;
    return fill_listed(square->op, NULL, count, rows, out);
}

struct client {
    const struct square *square;
    tile_visitor *visit;
    void *state;
    const struct contraction *contraction;
};

static bool evaluate_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct client *client = state;
    if (!square_recall(client->square, tile))
        kernel_tile(points->a, points->b, points->span, tile->values);
    return client->visit(tile, client->state);
}

static bool sweep(void *state, const char *what, tile_visitor *visit, void *visitor) {
    struct client client = {.square = state, .visit = visit, .state = visitor};
    return square_sweep(state, what, evaluate_tile, &client);
}

static bool contract_tile(const struct tile *tile, const struct point_tile *points, void *state) {
    const struct client *client = state;
    struct tile weights = *tile;
    weights.values = contraction_weights(client->contraction);
    client->visit(&weights, client->state);
    tile_halve(&weights, DOUBLE, weights.values);
    return contraction_add(client->contraction, points);
}

static bool contract(void *state, tile_visitor *weigh, void *weigher,
                     const struct contraction *contraction) {
    struct client client = {.visit = weigh, .state = weigher, .contraction = contraction};
    return square_sweep(state, NULL, contract_tile, &client);
}

struct linear_operator *square_on_demand(const struct linear_operator *frame) {
    static const struct operator_type type = {.apply = square_apply,
                                              .diagonal = find_diagonal,
                                              .columns = find_columns,
                                              .block = find_block,
                                              .sweep = sweep,
                                              .contract = contract,
                                              .store = square_store,
                                              .forget = square_forget};
    struct square *square = NEW(frame->pool, 1, struct square);
    struct linear_operator *op = operator_implement(frame, &type, square);
    if (op)
        *square = (struct square){.op = op, .store_pool = {.ctx = op->ctx}};
    return op;
}

struct linear_operator *square_create(const struct linear_operator *frame) {
    struct linear_operator *op = square_on_demand(frame);
    return op && square_find_sides(op->state) ? op : NULL;
}
