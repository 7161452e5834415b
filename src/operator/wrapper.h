/* Private to operator/: what the wrappers of wrappers.h are made of. */
#ifndef MERCER_OPERATOR_WRAPPER_H
#define MERCER_OPERATOR_WRAPPER_H

#include "core/route.h"
#include "operator/basis.h"
#include "operator/implementation.h"

/* `width` columns of factors. */
struct row_factors {
    const double *values;
    int64_t count;
};

struct wrapper {
    struct linear_operator op;
    struct linear_operator *inner;
    void (*adjust)(const struct tile *tile, int64_t width, struct row_factors left,
                   struct row_factors right);
    void (*adjust_on_device)(context *ctx, struct device_array values, struct device_array left,
                             struct device_array right);
    int64_t width;
    struct row_factors own; /* over the layout */
    const double *shift;    /* added to the diagonal afterwards, or NULL */
    const struct basis *basis;
    double along_basis;
};

/* Collective. The factors and the shifts of the listed rows, which start as zeros. */
static inline bool wrapper_fetch_listed(struct pool *pool, const struct wrapper *w, int64_t count,
                                        const int64_t *rows, double *factors, double *shifts) {
    struct route route;
    return route_create(pool, w->op.layout, count, rows, &route) &&
           route_fetch_columns(&route, w->width, w->own.values, factors) &&
           (!w->shift || route_fetch_columns(&route, 1, w->shift, shifts));
}

/* Members of their `struct operator_type`. The second is for a formula that only multiplies. */
bool wrapper_sweep_on_device(void *state, int64_t count, const int64_t *columns,
                             device_visitor *visit, void *visitor);
bool wrapper_contract_on_device(void *state, device_visitor *weigh, void *weigher, int64_t count,
                                double *const *parameters, double *sums);

#endif
