/* The GPU as a form of K. It offers products. Entries that the host wants come from the tiles, as
 * fetching one would take longer than evaluating it. */
#include "device/device.h"
#include "device/gram/blocks.h"
#include "device/gram/product.h"
#include "kernel/tiles/rectangle.h"
#include "linalg/finite.h"
#include "operator/device/square.h"
#include "operator/forms.h"

/* Of the GPU's budget, for the points. */
static const double share_for_points = 0.4;

/* The seconds that a product's launches and copies take, however small it is. */
static const double latency = 1e-4;

static bool offered(const context *ctx) {
    return device_in_use(ctx) != NULL;
}

/* It takes all of a kernel or none, as the rest would keep the CPU as busy as the whole. */
static bool serves(const struct kernel *kernel, const struct summand *summand,
                   const struct point_kind *kind) {
    (void)summand;
    const char *lacking = device_lacks(kernel, kind);
    if (lacking)
        device_passes_on(kernel->pool.ctx, "the kernel's values", lacking);
    return !lacking;
}

static struct form_cost cost(const struct kernel *kernel, const struct matrix_shape *shape) {
    const struct device_rates *rates = device_in_use(kernel->pool.ctx);
    double entries = (double)shape->rows * (double)shape->columns / (shape->symmetric ? 2 : 1);
    double points = (double)(shape->rows + (shape->symmetric ? 0 : shape->columns));
    if (!rates)
        return (struct form_cost){.product = INFINITY};
    if (points * (double)device_width(kernel) * sizeof(double) > share_for_points * rates->bytes) {
        device_passes_on(kernel->pool.ctx, "the kernel's values", "the rows do not fit the GPU");
        return (struct form_cost){.product = INFINITY};
    }
    double fixed = latency * rates->host_flops;
    double exact = device_entry_cost(rates, kernel, DOUBLE);
    struct form_cost found = {.product = fixed + entries * exact,
                              .further = entries * exact / 4,
                              .in_single =
                                  fixed + entries * device_entry_cost(rates, kernel, SINGLE),
                              .entry = exact,
                              .insisted = rates->insisted};
    if (!device_fuses(kernel)) {
        found.further = entries * device_matrix_cost(rates, DOUBLE, 4);
        if (shape->symmetric && entries * sizeof(double) < rates->bytes / 3)
            found.in_single = fixed + entries * device_memory_cost(rates, 2 * sizeof(double));
    }
    return found;
}

static void *prepare(struct pool *pool, const struct kernel *kernel, const struct points *points,
                     const struct point_kind *partner) {
    (void)partner;
    struct device_points *sent = NEW(pool, 1, struct device_points);
    if (!sent || !device_points_create(pool, kernel, points->count, sent) ||
        !device_points_put(pool->ctx, sent, 0, points))
        return NULL;
    return pool->ctx->status == MERCER_OK ? sent : NULL;
}

/* The two sides in floats; with no values where they cannot be. */
static void *prepare_single(struct pool *pool, const struct kernel *kernel, const struct points *a,
                            const struct points *b) {
    struct device_points *pair = NEW(pool, 2, struct device_points);
    if (!pair || !device_fuses(kernel) || !device_allows_single(kernel))
        return pair;
    struct pool doubles = {.ctx = pool->ctx};
    const struct device_points *left = prepare(pool, kernel, a, b->kind);
    const struct device_points *right = prepare(&doubles, kernel, b, a->kind);
    if (left && right && device_points_narrow(pool, left, right, pair))
        pair[1].kernel = left->kernel;
    else
        pair[0].values.data = NULL;
    pool_release(&doubles);
    return pool->ctx->status == MERCER_OK ? pair : NULL;
}

static void add_rectangle(context *ctx, const struct device_points *a,
                          const struct device_points *b, int64_t columns, const double *in,
                          int64_t in_stride, double *out, int64_t out_stride) {
    struct device_product product = {.a = *a, .b = *b, .parts = 1};
    device_product_add(ctx, &product, columns, in, in_stride, out, out_stride);
}

static bool multiply(const struct operands *k, int64_t columns, const double *in, double *out) {
    const struct device_points *a = k->a;
    const struct device_points *b = k->b;
    add_rectangle(k->ctx, a, b, columns, in, b->values.rows, out, a->values.rows);
    return k->ctx->status == MERCER_OK;
}

/* K is evaluated twice, as a strip of it would not stay in any cache of the GPU's. */
static bool normal(const struct operands *k, const struct normal_product *p) {
    const struct device_points *pair = k->single;
    bool single = p->precision == SINGLE && pair && pair[0].values.data;
    const struct device_points *a = single ? &pair[0] : k->a;
    const struct device_points *b = single ? &pair[1] : k->b;
    int64_t count = b->values.rows;
    int64_t batch = min64(p->columns, FEW_VECTORS);
    struct pool pool = {.ctx = k->ctx};
    double *middle = NEW(&pool, count * batch, double);
    for (int64_t first = 0; middle && first < p->columns; first += batch) {
        int64_t width = min64(batch, p->columns - first);
        for (int64_t at = 0; at < count * width; at++)
            middle[at] = p->added ? p->added[at + first * count] : 0;
        if (p->in)
            add_rectangle(k->ctx, b, a, width, p->in + first * p->stride, p->stride, middle, count);
        for (int64_t c = 0; c < width; c++)
            for (int64_t j = 0; j < count; j++)
                middle[j + c * count] *= p->weights[j];
        add_rectangle(k->ctx, a, b, width, middle, count, p->out + first * p->stride, p->stride);
    }
    pool_release(&pool);
    if (!all_finite(p->stride * p->columns, p->out))
        refuse_overflow(k->ctx, a->kernel->kernel);
    return k->ctx->status == MERCER_OK;
}

static bool fill_on_device(const struct operands *k, struct device_array out) {
    const struct device_points *a = k->a;
    const struct device_points *b = k->b;
    struct block_walk walk = {
        .rows = out.rows, .columns = out.columns, .edge = block_edge(k->ctx, a->kernel->kernel)};
    while (block_next(&walk))
        device_block(k->ctx, device_points_run(*a, walk.row, walk.height),
                     device_points_run(*b, walk.column, walk.width),
                     device_part(out, walk.row, walk.column, walk.height, walk.width));
    return k->ctx->status == MERCER_OK;
}

const struct form device_form = {.offered = offered,
                                 .serves = serves,
                                 .cost = cost,
                                 .square = device_square_create,
                                 .prepare = prepare,
                                 .multiply = multiply,
                                 .prepare_single = prepare_single,
                                 .normal = normal,
                                 .fill_on_device = fill_on_device};
