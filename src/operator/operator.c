/* The calls on any operator, and what follows from the few that each kind provides. */
#include "operator/operator.h"

#include "core/collective.h"
#include "core/progress.h"
#include "kernel/derivative/parameters.h"
#include "kernel/tiles/rectangle.h"
#include "linalg/entries.h"
#include "linalg/finite.h"
#include "operator/device/entries.h"
#include "operator/implementation.h"

#include <math.h>

struct operator_traits operator_traits(const struct linear_operator *op) {
    return op->traits;
}

context *operator_context(const struct linear_operator *op) {
    return op->ctx;
}

const struct layout *operator_layout(const struct linear_operator *op) {
    return op->layout;
}

const struct tiling *operator_tiling(const struct linear_operator *op) {
    return op->tiling;
}

struct placement operator_placement(const struct linear_operator *op) {
    return op->tiling->grid->place;
}

const struct points *operator_points(const struct linear_operator *op,
                                     const struct kernel **kernel) {
    *kernel = op->kernel;
    return op->points;
}

double operator_cancelled(const struct linear_operator *op) {
    return op->cancelled;
}

bool operator_apply(struct linear_operator *op, enum accuracy accuracy, int64_t columns,
                    const double *in, double *out) {
    bool ok = op->type->apply(op->state, accuracy, columns, in, out);
    if (!ok || !op->kernel)
        return ok;
    if (!all_finite(op->layout->count * columns, out))
        refuse_overflow(op->ctx, op->kernel);
    return agree(op->ctx);
}

struct linear_operator *operator_implement(const struct linear_operator *frame,
                                           const struct operator_type *type, void *state) {
    struct linear_operator *op = NEW(frame->pool, 1, struct linear_operator);
    if (!agree(frame->ctx))
        return NULL;
    *op = *frame;
    op->type = type;
    op->state = state;
    op->fallback = NULL;
    op->keeper = op;
    return op;
}

struct linear_operator *operator_from_product(struct pool *pool, const struct layout *layout,
                                              operator_product *product, void *state) {
    struct linear_operator frame = {.ctx = pool->ctx, .pool = pool, .layout = layout};
    struct operator_type *type = NEW(pool, 1, struct operator_type);
    if (type)
        type->apply = product;
    return operator_implement(&frame, type, state);
}

bool operator_refuse_entries(const struct linear_operator *op) {
    return fail(op->ctx, MERCER_ERROR_USAGE,
                "an operator was asked for entries that it does not offer; please report this");
}

static bool can_fall_back(const struct linear_operator *op) {
    return op->fallback || operator_refuse_entries(op);
}

bool operator_diagonal(struct linear_operator *op, double *diagonal) {
    if (op->type->diagonal)
        return op->type->diagonal(op->state, diagonal);
    return can_fall_back(op) && operator_diagonal(op->fallback, diagonal);
}

bool operator_columns(struct linear_operator *op, int64_t count, const int64_t *columns,
                      double *out) {
    if (op->type->columns)
        return op->type->columns(op->state, count, columns, out);
    return can_fall_back(op) && operator_columns(op->fallback, count, columns, out);
}

bool operator_block(struct linear_operator *op, int64_t count, const int64_t *rows, double *out) {
    if (op->type->block)
        return op->type->block(op->state, count, rows, out);
    return can_fall_back(op) && operator_block(op->fallback, count, rows, out);
}

bool operator_sweep(struct linear_operator *op, const char *what, tile_visitor *visit,
                    void *state) {
    if (op->type->sweep)
        return op->type->sweep(op->state, what, visit, state);
    return can_fall_back(op) && operator_sweep(op->fallback, what, visit, state);
}

bool operator_contract_tiles(struct linear_operator *op, tile_visitor *weigh, void *weigher,
                             const struct contraction *contraction) {
    if (op->type->contract)
        return op->type->contract(op->state, weigh, weigher, contraction);
    return can_fall_back(op) && operator_contract_tiles(op->fallback, weigh, weigher, contraction);
}

struct matrix *operator_matrix(struct pool *pool, const struct linear_operator *op,
                               enum precision precision, enum storage storage) {
    int64_t n = op->traits.order;
    if (!op->tiling) {
        operator_refuse_entries(op);
        return NULL;
    }
    return matrix_create(pool, op->tiling->grid, n, n, op->tiling->block, precision, storage);
}

struct assembly {
    const struct matrix *matrix;
    double factor;
};

static bool assemble_tile(const struct tile *tile, void *state) {
    const struct assembly *assembly = state;
    matrix_put_tile(assembly->matrix, tile, assembly->factor);
    return all_finite(tile->stride * tile->columns, tile->values); /* pdpotrf accepts NaN */
}

bool operator_assemble(struct linear_operator *op, double factor, const struct matrix *matrix) {
    enum phase outer = phase_enter(op->ctx, PHASE_GRAM);
    bool ok = false;
    if (op->type->assemble) {
        matrix_will_fill(matrix);
        ok = op->type->assemble(op, factor, matrix);
    } else if (assemble_on_device(op, factor, matrix)) {
        ok = agree(op->ctx);
    } else {
        matrix_will_fill(matrix);
        ok = operator_sweep(op, "computing the Gram matrix", assemble_tile,
                            &(struct assembly){.matrix = matrix, .factor = factor});
    }
    phase_leave(op->ctx, outer);
    return ok;
}

bool operator_trace(struct linear_operator *op, double *trace) {
    struct pool pool = {.ctx = op->ctx};
    double *diagonal = NEW(&pool, op->layout->count, double);
    bool ok = agree(op->ctx) && operator_diagonal(op, diagonal);
    if (ok)
        *trace = accurate_total(op->ctx, op->layout->count, diagonal, NULL);
    pool_release(&pool);
    return ok;
}

struct squaring {
    double unit;
    double *sums; /* per local column */
};

static bool square_tile(const struct tile *tile, void *state) {
    const struct squaring *s = state;
    double scale = 1 / s->unit;
    for (int64_t j = 0; j < tile->columns; j++) {
        const double *values = tile->values + j * tile->stride;
        int64_t top = tile_top(tile, j);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = top; i < tile->rows; i++)
            sum += (scale * values[i]) * (scale * values[i]);
        double on_diagonal = 0;
        if (tile_meets_diagonal(tile, j))
            on_diagonal = pow(scale * values[top], 2);
        s->sums[tile->column + j] += 2 * sum - on_diagonal;
    }
    return true;
}

bool operator_squares(struct linear_operator *op, double unit, double *squares) {
    if (!op->tiling)
        return operator_refuse_entries(op);
    struct pool pool = {.ctx = op->ctx};
    struct squaring s = {.unit = unit, .sums = NEW(&pool, op->tiling->columns.count, double)};
    bool ok = agree(op->ctx) && operator_sweep(op, "measuring the Gram matrix", square_tile, &s);
    if (ok)
        *squares = accurate_total(op->ctx, op->tiling->columns.count, s.sums, NULL);
    pool_release(&pool);
    return ok;
}

static bool read_weights(const struct tile *tile, void *state) {
    matrix_get_tile(*(const struct matrix **)state, tile);
    return true;
}

static bool contract_on_host(struct linear_operator *op, const struct matrix *weights,
                             int64_t count, double *const *parameters, double *sums) {
    struct pool pool = {.ctx = op->ctx};
    struct contraction contraction;
    matrix_to_host(weights);
    bool ok = contraction_create(&pool, op->kernel, count, parameters, &contraction) &&
              operator_contract_tiles(op, read_weights, &weights, &contraction);
    if (ok) {
        contraction_total(&contraction, sums);
        sum_across(op->ctx, sums, count);
    }
    pool_release(&pool);
    return ok;
}

bool operator_contract(struct linear_operator *op, const struct matrix *weights, int64_t count,
                       double *const *parameters, double *sums) {
    if (!op->kernel)
        return operator_refuse_entries(op);
    bool ok = false;
    if (contract_on_device(op, weights, count, parameters, sums))
        ok = agree(op->ctx);
    else
        ok = contract_on_host(op, weights, count, parameters, sums);
    for (int64_t p = 0; ok && p < count; p++)
        sums[p] *= 2; /* for the upper triangle */
    return ok;
}

bool operator_store(struct linear_operator *op, enum precision precision, double bytes) {
    struct linear_operator *keeper = op->keeper;
    bool has_all = keeper->stored.precision == precision && keeper->stored.share == 1 &&
                   keeper->stored.bytes <= bytes;
    if (!any_across(op->ctx, !has_all))
        return true;
    operator_forget(op);
    keeper->stored.precision = precision;
    return !keeper->type->store || keeper->type->store(keeper->state, precision, bytes);
}

void operator_forget(struct linear_operator *op) {
    struct linear_operator *keeper = op->keeper;
    if (keeper->type->forget)
        keeper->type->forget(keeper->state);
    keeper->stored = (struct stored_tiles){0};
}

struct stored_tiles operator_stored(const struct linear_operator *op) {
    return op->keeper->stored;
}
