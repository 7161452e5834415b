/* A wrapper's entries on the GPU. A relay stands between the inner operator's blocks and the
 * client's visitor. */
#include "device/arrays.h"
#include "operator/wrapper.h"

struct device_relay {
    const struct wrapper *w;
    device_visitor *visit;
    void *state;
    struct device_array rows, columns; /* their factors */
    const int64_t *listed;             /* the columns; NULL for all */
    struct device_array shifts;        /* of the own rows, as one row */
};

static struct device_relay device_relay_create(struct pool *pool, const struct wrapper *w,
                                               device_visitor *visit, void *state) {
    struct device_relay relay = {.w = w, .visit = visit, .state = state};
    relay.rows = device_copy_of(pool, w->own.count, w->width, w->own.values);
    relay.columns = relay.rows;
    if (w->shift) {
        relay.shifts = device_copy_of(pool, w->own.count, 1, w->shift);
        relay.shifts.stride = 1;
    }
    return relay;
}

static void adjust_device_tile(const struct device_relay *relay, const struct device_tile *tile) {
    if (relay->w->width > 0)
        relay->w->adjust_on_device(relay->w->op.ctx, tile->values,
                                   device_rows(relay->rows, tile->row, tile->values.rows),
                                   device_rows(relay->columns, tile->column, tile->values.columns));
}

static void shift_device_tile(const struct device_relay *relay, const struct device_tile *tile) {
    const struct wrapper *w = relay->w;
    struct device_array values = tile->values;
    if (!relay->listed && tile->row == tile->column)
        device_add(w->op.ctx, device_part(relay->shifts, 0, tile->row, 1, values.columns),
                   device_diagonal(values));
    for (int64_t j = 0; relay->listed && j < values.columns; j++) {
        int64_t row = relay->listed[tile->column + j] - w->op.layout->first;
        if (row >= tile->row && row < tile->row + values.rows)
            device_add_number(w->op.ctx, w->shift[row],
                              device_part(values, row - tile->row, j, 1, 1));
    }
}

static void relay_device_entries(const struct device_tile *tile, void *state) {
    const struct device_relay *relay = state;
    adjust_device_tile(relay, tile);
    if (relay->w->shift)
        shift_device_tile(relay, tile);
    relay->visit(tile, relay->state);
}

bool wrapper_sweep_on_device(void *state, int64_t count, const int64_t *columns,
                             device_visitor *visit, void *visitor) {
    const struct wrapper *w = state;
    struct pool pool = {.ctx = w->op.ctx};
    struct device_relay relay = device_relay_create(&pool, w, visit, visitor);
    double *factors = NEW(&pool, w->width * count, double);
    double *shifts = NEW(&pool, count, double);
    bool ok = !columns || wrapper_fetch_listed(&pool, w, count, columns, factors, shifts);
    if (ok && columns) {
        relay.listed = columns;
        relay.columns = device_copy_of(&pool, count, w->width, factors);
    }
    ok = ok && operator_sweep_on_device(w->inner, count, columns, relay_device_entries, &relay);
    pool_release(&pool);
    return ok;
}

static void relay_device_weights(const struct device_tile *tile, void *state) {
    const struct device_relay *relay = state;
    relay->visit(tile, relay->state);
    adjust_device_tile(relay, tile);
}

bool wrapper_contract_on_device(void *state, device_visitor *weigh, void *weigher, int64_t count,
                                double *const *parameters, double *sums) {
    const struct wrapper *w = state;
    if (!w->inner->type->contract_on_device)
        return operator_refuse_entries(w->inner);
    struct pool pool = {.ctx = w->op.ctx};
    struct device_relay relay = device_relay_create(&pool, w, weigh, weigher);
    bool ok = w->inner->type->contract_on_device(w->inner->state, relay_device_weights, &relay,
                                                 count, parameters, sums);
    pool_release(&pool);
    return ok;
}
