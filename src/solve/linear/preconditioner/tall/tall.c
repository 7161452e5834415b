#include "solve/linear/preconditioner/tall/tall.h"

#include "kernel/simd/simd.h"
#include "solve/linear/preconditioner/tall/type.h"

#include <omp.h>

static struct tall *describe(struct pool *pool, const struct tall_type *type, int64_t rows,
                             int64_t columns, enum precision precision) {
    struct tall *l = NEW(pool, 1, struct tall);
    if (l)
        *l = (struct tall){.type = type,
                           .pool = pool,
                           .precision = precision,
                           .rows = rows,
                           .columns = columns,
                           .capacity = columns,
                           .stride = tall_stride(rows)};
    return l;
}

struct tall *tall_reserve(struct pool *pool, int64_t rows, int64_t capacity,
                          enum precision precision, bool on_device) {
    struct tall *l =
        describe(pool, on_device ? &device_tall : &host_tall, rows, capacity, precision);
    if (!l)
        return NULL;
    l->columns = 0;
    l->type->allocate(l, true);
    return l->values ? l : NULL;
}

struct tall *tall_create_like(struct pool *pool, const struct tall *other, int64_t columns) {
    struct tall *l = describe(pool, other->type, other->rows, columns, other->precision);
    if (!l)
        return NULL;
    l->type->allocate(l, false);
    return l->values ? l : NULL;
}

struct tall *tall_adopt(struct pool *pool, int64_t rows, int64_t columns, enum precision precision,
                        void *values) {
    struct tall *l = describe(pool, &host_tall, rows, columns, precision);
    if (!l || !values)
        return NULL;
    l->values = values;
    tall_move_to_device(l);
    return l;
}

void tall_free(struct tall *l) {
    l->type->free(l);
    l->values = NULL;
}

int64_t tall_rows(const struct tall *l) {
    return l->rows;
}

int64_t tall_columns(const struct tall *l) {
    return l->columns;
}

enum precision tall_precision(const struct tall *l) {
    return l->precision;
}

bool tall_assign_columns(struct tall *l, double factor, struct linear_operator *op,
                         const int64_t *columns) {
    return l->type->assign_columns(l, factor, op, columns);
}

void tall_scale_rows(struct tall *l, const double *scale) {
    l->type->scale_rows(l, scale);
}

void tall_subtract_product(struct tall *l, const struct tall *a, const double *b) {
    l->type->subtract_product(l, a, b);
}

void tall_will_append(struct tall *l, int64_t count) {
    l->type->will_append(l, count);
}

void tall_append_product(struct tall *l, const struct tall *a, int64_t count, const double *b) {
    l->type->append_product(l, a, count, b);
}

void tall_truncate(struct tall *l, int64_t columns) {
    l->columns = min64(l->columns, columns);
}

void tall_pick_rows(const struct tall *l, int64_t count, const int64_t *rows, double *out) {
    l->type->pick_rows(l, count, rows, out);
}

void tall_copy_by_rows(const struct tall *l, void *out, int64_t stride) {
    l->type->copy_by_rows(l, out, stride);
}

void tall_subtract_squares(const struct tall *l, int64_t first_column, double *sums) {
    l->type->subtract_squares(l, first_column, sums);
}

double tall_squared_norm(const struct tall *l) {
    return l->type->squared_norm(l);
}

bool tall_factor_capacitance(struct tall *l, enum precision precision) {
    return l->type->factor_capacitance(l, precision);
}

void tall_solve_capacitance(const struct tall *l, int64_t vectors, double *values) {
    l->type->solve_capacitance(l, vectors, values);
}

/* On the host, each thread has a vector of its own, or a tile. */
double *tall_workspace(struct pool *pool, const struct tall *l, int64_t vectors) {
    int64_t each = vectors == 1 ? l->stride : TILE_AREA;
    if (l->type != &host_tall)
        each = 0;
    return pool_reserve(pool, omp_get_max_threads() * each, sizeof(double));
}

void tall_multiply_transposed(const struct tall *l, int64_t vectors, const double *in, double *out,
                              double *workspace) {
    if (l->columns > 0)
        l->type->multiply_transposed(l, vectors, in, out, workspace);
}

void tall_multiply(const struct tall *l, int64_t vectors, const double *in, double *out,
                   double *workspace) {
    if (l->columns > 0)
        l->type->multiply(l, vectors, in, out, workspace);
}
