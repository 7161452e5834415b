#include "device/gram/product.h"

#include "device/arrays.h"
#include "device/dense.h"
#include "device/gram/blocks.h"
#include "linalg/dense.h"

/* Past MANY_VECTORS, evaluating a block once beats evaluating it for every four. */
enum { MANY_VECTORS = 16, VECTOR_BATCH = 256, BATCH_VALUES = 1 << 25 };

/* An H100 evaluates 370 billion entries of ten coordinates a second in double precision, and 1,080
 * billion in single. That is about 1.5 and 1.1 times the flops that the CPU's model counts. */
double device_entry_cost(const struct device_rates *rates, const struct kernel *kernel,
                         enum precision precision) {
    double flops = kernel_entry_cost(kernel, &dense_points) + 8;
    if (!device_fuses(kernel)) {
        double bytes = sizeof(double) * (2 + 3 * (double)kernel->term_count);
        return device_arithmetic_cost(rates, DOUBLE, flops) + device_memory_cost(rates, bytes);
    }
    if (precision == SINGLE && device_allows_single(kernel))
        return device_arithmetic_cost(rates, SINGLE, 1.1 * flops);
    return device_arithmetic_cost(rates, DOUBLE, 1.5 * flops);
}

static int64_t edge_of(const context *ctx, const struct device_product *p) {
    return p->store ? p->store->edge : block_edge(ctx, p->a.kernel->kernel);
}

double block_store_create(struct pool *pool, const struct device_product *product,
                          struct block_store *store) {
    int64_t n = product->a.values.rows;
    int64_t edge = min64(n, block_edge(pool->ctx, product->a.kernel->kernel));
    int64_t across = ceil_div(n, edge);
    int64_t own = ceil_div(across * (across + 1) / 2 - product->part, product->parts);
    int64_t each = edge * edge * (int64_t)sizeof(double);
    int64_t capacity = min64(own, (int64_t)fmax(0, device_room(pool->ctx) / 2) / each);
    *store = (struct block_store){.values = device_try(pool, capacity * each), .edge = edge};
    if (store->values)
        store->capacity = capacity;
    return own > 0 ? (double)store->capacity / (double)own : 1;
}

/* The rank's block of that number, from the store, or else evaluated in `room`. */
static struct device_array block_at(context *ctx, const struct device_product *p,
                                    const struct block_walk *walk, int64_t number,
                                    struct device_array room) {
    struct block_store *store = p->store;
    struct device_array block = device_part(room, 0, 0, walk->height, walk->width);
    if (store && number < store->capacity) {
        block.data = store->values + number * store->edge * store->edge;
        block.stride = store->edge;
        if (number < store->filled)
            return block;
        store->filled++;
    }
    device_block(ctx, device_points_run(p->a, walk->row, walk->height),
                 device_points_run(p->b, walk->column, walk->width), block);
    return block;
}

static void add_by_blocks(context *ctx, const struct device_product *p, struct device_array in,
                          struct device_array out) {
    struct block_walk walk = {
        .rows = out.rows, .columns = in.rows, .edge = edge_of(ctx, p), .lower = p->symmetric};
    struct pool pool = {.ctx = ctx};
    struct device_array room = {0};
    while (block_next(&walk)) {
        if (walk.count == 1)
            room = device_array_create(&pool, walk.height, walk.width, DOUBLE);
        if ((walk.count - 1) % p->parts != p->part)
            continue;
        struct device_array block = block_at(ctx, p, &walk, (walk.count - 1) / p->parts, room);
        device_multiply(ctx, "NN", 1, block, device_rows(in, walk.column, walk.width), 1,
                        device_rows(out, walk.row, walk.height));
        if (p->symmetric && walk.row != walk.column)
            device_multiply(ctx, "TN", 1, block, device_rows(in, walk.row, walk.height), 1,
                            device_rows(out, walk.column, walk.width));
    }
    pool_release(&pool);
}

static double largest_of(int64_t rows, int64_t columns, const double *values, int64_t stride) {
    double largest = 0;
    for (int64_t j = 0; j < columns; j++)
        largest = fmax(largest, dense_largest(rows, values + j * stride));
    return largest;
}

void device_product_add(context *ctx, const struct device_product *product, int64_t columns,
                        const double *in, int64_t in_stride, double *out, int64_t out_stride) {
    int64_t rows = product->a.values.rows;
    int64_t count = product->b.values.rows;
    if (rows == 0 || count == 0)
        return;
    bool single = product->a.values.precision == SINGLE;
    /* The batch sets the tiles that the ranks share out, so it must be the same on all. */
    double values = fmin(BATCH_VALUES, device_budget(ctx) / 50 / sizeof(double));
    int64_t batch = min64(VECTOR_BATCH, max64(4, (int64_t)values / (rows + count)));
    for (int64_t first = 0; first < columns; first += batch) {
        struct pool pool = {.ctx = ctx};
        int64_t width = min64(batch, columns - first);
        const double *own_in = in + first * in_stride;
        struct device_array vectors = device_array_create(&pool, count, width, DOUBLE);
        struct device_array sums = device_array_create(&pool, rows, width, DOUBLE);
        device_upload(ctx, own_in, in_stride, vectors);
        device_upload(ctx, out + first * out_stride, out_stride, sums);
        if (single)
            fused_add(ctx, product, vectors, largest_of(count, width, own_in, in_stride), sums);
        else if (device_fuses(product->a.kernel->kernel) && min64(batch, columns) <= MANY_VECTORS)
            fused_add(ctx, product, vectors, 1, sums);
        else
            add_by_blocks(ctx, product, vectors, sums);
        device_download(ctx, sums, out + first * out_stride, out_stride);
        pool_release(&pool);
    }
}
