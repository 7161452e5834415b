/* A wrapper changes entry (i, j) by a formula in a few factors of row i and of row j. So it gives
 * that formula and its product, and all other ways to the entries are written once. */
#include "operator/wrappers.h"

#include "device/arrays.h"
#include "device/dense.h"
#include "operator/wrapper.h"

#include <string.h>

static bool find_diagonal(void *state, double *diagonal) {
    const struct wrapper *w = state;
    bool ok = operator_diagonal(w->inner, diagonal);
    for (int64_t i = 0; ok && i < w->own.count; i++) {
        struct tile entry = {
            .row = i, .column = i, .rows = 1, .columns = 1, .stride = 1, .values = diagonal + i};
        w->adjust(&entry, w->width, w->own, w->own);
        if (w->shift)
            diagonal[i] += w->shift[i];
    }
    return ok;
}

/* Adjusts the entries between the listed rows and either the own rows or themselves. */
static bool adjust_listed(const struct wrapper *w, bool square, int64_t count, const int64_t *rows,
                          double *out) {
    const struct layout *layout = w->op.layout;
    struct pool pool = {.ctx = w->op.ctx};
    double *factors = NEW(&pool, w->width * count, double);
    double *shifts = NEW(&pool, count, double);
    struct row_factors listed = {.values = factors, .count = count};
    struct row_factors left = square ? listed : w->own;
    bool ok = wrapper_fetch_listed(&pool, w, count, rows, factors, shifts);
    struct tile entries = {
        .rows = left.count, .columns = count, .stride = left.count, .values = out};
    if (ok)
        w->adjust(&entries, w->width, left, listed);
    for (int64_t j = 0; ok && j < count; j++) {
        double *column = out + j * left.count;
        if (square)
            column[j] += shifts[j];
        else if (layout_owns(layout, rows[j]))
            column[rows[j] - layout->first] += shifts[j];
    }
    pool_release(&pool);
    return ok;
}

static bool find_columns(void *state, int64_t count, const int64_t *columns, double *out) {
    const struct wrapper *w = state;
    return operator_columns(w->inner, count, columns, out) &&
           adjust_listed(w, false, count, columns, out);
}

static bool find_block(void *state, int64_t count, const int64_t *rows, double *out) {
    const struct wrapper *w = state;
    return operator_block(w->inner, count, rows, out) && adjust_listed(w, true, count, rows, out);
}

/* Stands between the inner operator's tiles and the client's visitor. */
struct relay {
    const struct wrapper *w;
    tile_visitor *visit;
    void *state;
    struct row_factors rows, columns;
    double *shifts; /* over the columns */
};

static bool relay_create(struct pool *pool, struct relay *relay) {
    const struct wrapper *w = relay->w;
    const struct tiling *tiling = w->op.tiling;
    double *rows = NEW(pool, w->width * tiling->rows.count, double);
    double *columns = NEW(pool, w->width * tiling->columns.count, double);
    relay->rows = (struct row_factors){.values = rows, .count = tiling->rows.count};
    relay->columns = (struct row_factors){.values = columns, .count = tiling->columns.count};
    relay->shifts = NEW(pool, tiling->columns.count, double);
    if (!agree(pool->ctx))
        return false;
    side_broadcast(&tiling->rows, w->width, w->own.values, rows);
    side_broadcast(&tiling->columns, w->width, w->own.values, columns);
    if (w->shift)
        side_broadcast(&tiling->columns, 1, w->shift, relay->shifts);
    return true;
}

static bool relay_entries(const struct tile *tile, void *state) {
    const struct relay *relay = state;
    relay->w->adjust(tile, relay->w->width, relay->rows, relay->columns);
    for (int64_t j = 0; j < tile->columns; j++)
        if (tile_meets_diagonal(tile, j))
            tile->values[tile_top(tile, j) + j * tile->stride] += relay->shifts[tile->column + j];
    return relay->visit(tile, relay->state);
}

static bool sweep(void *state, const char *what, tile_visitor *visit, void *visitor) {
    struct relay relay = {.w = state, .visit = visit, .state = visitor};
    struct pool pool = {.ctx = relay.w->op.ctx};
    bool ok =
        relay_create(&pool, &relay) && operator_sweep(relay.w->inner, what, relay_entries, &relay);
    pool_release(&pool);
    return ok;
}

static struct linear_operator *wrap(struct pool *pool, const struct operator_type *type,
                                    struct wrapper wrapper) {
    struct wrapper *w = NEW(pool, 1, struct wrapper);
    if (!agree(pool->ctx))
        return NULL;
    *w = wrapper;
    w->op = *w->inner;
    w->op.type = type;
    w->op.state = w;
    w->op.pool = pool;
    w->op.fallback = NULL;
    w->op.traits.dimensions = 0;
    w->own.count = w->op.layout->count;
    return &w->op;
}

/* out = A times a copy of `in` that `change` has been applied to. */
static bool apply_inner(const struct wrapper *w,
                        void (*change)(const struct wrapper *, int64_t, double *),
                        enum accuracy accuracy, int64_t columns, const double *in, double *out) {
    struct pool pool = {.ctx = w->op.ctx};
    double *changed = NEW(&pool, w->own.count * columns, double);
    bool ok = agree(pool.ctx);
    if (ok) {
        memcpy(changed, in, (size_t)(w->own.count * columns) * sizeof *in);
        change(w, columns, changed);
        ok = w->inner->type->apply(w->inner->state, accuracy, columns, changed, out);
    }
    if (ok)
        change(w, columns, out);
    pool_release(&pool);
    return ok;
}

static void scale_entries(const struct tile *tile, int64_t width, struct row_factors left,
                          struct row_factors right) {
    if (width == 0)
        return;
    for (int64_t j = 0; j < tile->columns; j++) {
        const double *scales = left.values + tile->row;
        double *values = tile->values + j * tile->stride;
        double scale = right.values[tile->column + j];
#pragma omp simd
        for (int64_t i = 0; i < tile->rows; i++)
            values[i] *= scale * scales[i];
    }
}

static void scale_on_device(context *ctx, struct device_array values, struct device_array left,
                            struct device_array right) {
    device_scale(ctx, left.data, right.data, values);
}

static void scale_vectors(const struct wrapper *w, int64_t columns, double *vectors) {
    if (w->width == 0)
        return;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < w->own.count; i++)
            vectors[i + j * w->own.count] *= w->own.values[i];
}

static bool apply_scaled(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                         double *out) {
    const struct wrapper *w = state;
    int64_t n = w->own.count;
    if (!apply_inner(w, scale_vectors, accuracy, columns, in, out))
        return false;
    if (w->shift)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = 0; i < n; i++)
                out[i + j * n] += w->shift[i] * in[i + j * n];
    return true;
}

/* W * (S dA S) = (S W S) * dA, entry by entry. */
static bool relay_weights(const struct tile *tile, void *state) {
    const struct relay *relay = state;
    relay->visit(tile, relay->state);
    scale_entries(tile, relay->w->width, relay->rows, relay->columns);
    return true;
}

static bool contract_scaled(void *state, tile_visitor *weigh, void *weigher,
                            const struct contraction *contraction) {
    struct relay relay = {.w = state, .visit = weigh, .state = weigher};
    struct linear_operator *inner = relay.w->inner;
    struct pool pool = {.ctx = inner->ctx};
    bool ok = relay_create(&pool, &relay) &&
              operator_contract_tiles(inner, relay_weights, &relay, contraction);
    pool_release(&pool);
    return ok;
}

struct linear_operator *operator_scaled(struct pool *pool, struct linear_operator *a,
                                        const double *scale, const double *shift) {
    static const struct operator_type type = {.apply = apply_scaled,
                                              .diagonal = find_diagonal,
                                              .columns = find_columns,
                                              .block = find_block,
                                              .sweep = sweep,
                                              .contract = contract_scaled,
                                              .sweep_on_device = wrapper_sweep_on_device,
                                              .contract_on_device = wrapper_contract_on_device};
    if (!a || (!scale && !shift))
        return a;
    return wrap(pool, &type,
                (struct wrapper){.inner = a,
                                 .adjust = scale_entries,
                                 .adjust_on_device = scale_on_device,
                                 .width = scale ? 1 : 0,
                                 .own.values = scale,
                                 .shift = shift});
}

/* The factors are Q and then V, with P A P + c Q Q^T = A - Q V^T - V Q^T. */
static void project_entries(const struct tile *tile, int64_t width, struct row_factors left,
                            struct row_factors right) {
    for (int64_t j = 0; j < tile->columns; j++)
        for (int64_t k = 0; k < width; k++) {
            const double *factors = left.values + tile->row + k * left.count;
            double *values = tile->values + j * tile->stride;
            double partner = right.values[tile->column + j + (k + width / 2) % width * right.count];
#pragma omp simd
            for (int64_t i = 0; i < tile->rows; i++)
                values[i] -= factors[i] * partner;
        }
}

static void project_on_device(context *ctx, struct device_array values, struct device_array left,
                              struct device_array right) {
    int64_t q = left.columns / 2;
    for (int64_t half = 0; half <= q; half += q)
        device_multiply(ctx, "NT", -1, device_columns(left, half, q),
                        device_columns(right, q - half, q), 1, values);
}

static void project_vectors(const struct wrapper *w, int64_t columns, double *vectors) {
    basis_project(w->basis, 2, columns, vectors, NULL);
}

static bool apply_projected(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                            double *out) {
    const struct wrapper *w = state;
    const struct basis *basis = w->basis;
    int64_t n = basis->rows;
    if (!apply_inner(w, project_vectors, accuracy, columns, in, out))
        return false;
    if (w->along_basis == 0)
        return true;
    for (int64_t j = 0; j < columns; j++) {
        inner_products(basis->ctx, n, basis->count, basis->vectors, 1, in + j * n, basis->scratch);
        dense_multiply("NN", n, 1, basis->count, w->along_basis, basis->vectors, n, basis->scratch,
                       basis->count, 1, out + j * n, n);
    }
    return true;
}

/* V = A Q - Q (Q^T A Q + c I) / 2. The sums in Q^T A Q are compensated, so that they round no worse
 * than the product does. */
struct linear_operator *operator_projected(struct pool *pool, struct linear_operator *a,
                                           const struct basis *basis, double c, double *images) {
    static const struct operator_type type = {.apply = apply_projected,
                                              .diagonal = find_diagonal,
                                              .columns = find_columns,
                                              .block = find_block,
                                              .sweep = sweep,
                                              .sweep_on_device = wrapper_sweep_on_device};
    int64_t n = basis->rows;
    int64_t q = basis->count;
    if (!a || q == 0)
        return a;
    double *factors = NEW(pool, 2 * n * q, double);
    struct linear_operator *op = wrap(pool, &type,
                                      (struct wrapper){.inner = a,
                                                       .adjust = project_entries,
                                                       .adjust_on_device = project_on_device,
                                                       .width = 2 * q,
                                                       .own.values = factors,
                                                       .basis = basis,
                                                       .along_basis = c});
    if (!op || !operator_apply(a, EXACT, q, basis->vectors, images))
        return NULL;
    double *v = factors + n * q;
    memcpy(factors, basis->vectors, (size_t)(n * q) * sizeof *factors);
    memcpy(v, images, (size_t)(n * q) * sizeof *factors);
    for (int64_t j = 0; j < q; j++)
        for (int64_t k = 0; k < q; k++) {
            double along = accurate_total(pool->ctx, n, factors + k * n, images + j * n);
            if (j == k)
                along += c;
            for (int64_t i = 0; i < n; i++)
                v[i + j * n] -= along / 2 * factors[i + k * n];
        }
    column_norms(pool->ctx, n * q, 1, images, &op->cancelled);
    return op;
}
