/* Every rank holds all the points on its GPU, and takes an equal part of the pairs of a product. So
 * the ranks exchange nothing but that product's vectors. */
#include "operator/device/square.h"

#include "core/collective.h"
#include "device/arrays.h"
#include "device/device.h"
#include "device/gram/gradient.h"
#include "device/gram/product.h"

#include <string.h>

enum { SHARED_VALUES = 1 << 21, VECTOR_BATCH = 32 };

struct device_square {
    struct linear_operator *op;
    struct device_product exact;

    struct pool store_pool;
    struct device_product as_stored; /* in floats, or with stored blocks; or else the same */
    struct block_store store;
};

/* The columns are whole on every rank while they are multiplied. */
static bool apply_across(const struct device_square *square, const struct device_product *product,
                         int64_t columns, const double *in, double *out) {
    const struct layout *layout = square->op->layout;
    int64_t n = layout->total;
    int64_t batch = min64(columns, VECTOR_BATCH);
    size_t own_bytes = (size_t)layout->count * sizeof *in;
    struct pool pool = {.ctx = square->op->ctx};
    double *whole = NEW(&pool, 2 * n * batch, double);
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < columns; first += batch) {
        int64_t width = min64(batch, columns - first);
        double *sums = whole + n * width;
        memset(whole, 0, (size_t)(2 * n * width) * sizeof *whole);
        for (int64_t c = 0; c < width; c++)
            memcpy(whole + layout->first + c * n, in + (first + c) * layout->count, own_bytes);
        sum_across(pool.ctx, whole, n * width);
        device_product_add(pool.ctx, product, width, whole, n, sums, n);
        sum_across(pool.ctx, sums, n * width);
        for (int64_t c = 0; c < width; c++)
            memcpy(out + (first + c) * layout->count, sums + layout->first + c * n, own_bytes);
    }
    pool_release(&pool);
    return ok;
}

static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    const struct device_square *square = state;
    context *ctx = square->op->ctx;
    int64_t n = square->op->layout->total;
    const struct device_product *product = &square->exact;
    if (accuracy == AS_STORED || (accuracy == EXACT && square->as_stored.store))
        product = &square->as_stored;
    if (ctx->ranks > 1)
        return apply_across(square, product, columns, in, out) && agree(ctx);
    memset(out, 0, (size_t)(n * columns) * sizeof *out);
    device_product_add(ctx, product, columns, in, n, out, n);
    return agree(ctx);
}

static void forget(void *state) {
    struct device_square *square = state;
    pool_release(&square->store_pool);
    square->as_stored = square->exact;
}

/* `bytes` are the host's, of which it takes none. */
static bool store(void *state, enum precision precision, double bytes) {
    (void)bytes;
    struct device_square *square = state;
    const struct device_points *points = &square->exact.a;
    struct device_points floats[2];
    if (!device_fuses(points->kernel->kernel)) {
        square->op->stored.share =
            block_store_create(&square->store_pool, &square->exact, &square->store);
        square->as_stored.store = &square->store;
    } else if (precision == SINGLE) {
        bool narrowed = device_points_narrow(&square->store_pool, points, points, floats);
        if (any_across(square->op->ctx, !narrowed)) /* floats have tiles of another size */
            return agree(square->op->ctx);
        square->as_stored.a = floats[0];
        square->as_stored.b = floats[1];
    }
    return agree(square->op->ctx);
}

static bool sweep(void *state, int64_t count, const int64_t *columns, device_visitor *visit,
                  void *visitor) {
    const struct device_square *square = state;
    const struct layout *layout = square->op->layout;
    struct device_points all = square->exact.a;
    struct device_points listed = all;
    struct pool pool = {.ctx = square->op->ctx};
    if (columns) {
        listed.values = device_array_create(&pool, count, all.values.columns, DOUBLE);
        device_pick_rows(pool.ctx, all.values, columns, listed.values);
    }
    device_visit_blocks(pool.ctx, device_points_run(all, layout->first, layout->count), listed,
                        !columns, visit, visitor);
    pool_release(&pool);
    return agree(pool.ctx);
}

static bool contract(void *state, device_visitor *weigh, void *weigher, int64_t count,
                     double *const *parameters, double *sums) {
    const struct device_square *square = state;
    device_contract(square->op->ctx, square->exact.a, weigh, weigher, count, parameters, sums);
    return agree(square->op->ctx);
}

/* A run of rows at a time, so that no rank holds them all on the host. */
static bool send_points(const struct linear_operator *frame, const struct device_points *to) {
    int64_t n = frame->layout->total;
    if (frame->ctx->ranks == 1)
        return device_points_put(frame->ctx, to, 0, frame->points);
    int64_t step = max64(1, SHARED_VALUES / (1 + frame->points->width));
    bool ok = true;
    for (int64_t first = 0; ok && first < n; first += step) {
        struct pool pool = {.ctx = frame->ctx};
        struct points run;
        if (points_share_run(&pool, frame->layout, frame->points, first, min64(step, n - first),
                             &run))
            device_points_put(frame->ctx, to, first, &run);
        pool_release(&pool);
        ok = agree(frame->ctx);
    }
    return ok;
}

struct linear_operator *device_square_create(const struct linear_operator *frame) {
    static const struct operator_type type = {.apply = apply,
                                              .sweep_on_device = sweep,
                                              .contract_on_device = contract,
                                              .store = store,
                                              .forget = forget};
    context *ctx = frame->ctx;
    struct device_points points = {0};
    struct device_square *square = NEW(frame->pool, 1, struct device_square);
    device_points_create(frame->pool, frame->kernel, frame->layout->total, &points);
    struct linear_operator *op = operator_implement(frame, &type, square);
    if (!op || !send_points(frame, &points))
        return NULL;
    struct device_product product = {
        .a = points, .b = points, .symmetric = true, .part = ctx->rank, .parts = ctx->ranks};
    *square = (struct device_square){
        .op = op, .exact = product, .store_pool = {.ctx = ctx}, .as_stored = product};
    op->device_kernel = frame->kernel;
    return op;
}
