#include "device/memory.h"

#include "device/card.h"

#include <string.h>

enum { LARGEST_SPARE = 256 << 20, PARALLEL_TOUCH = 8 << 20, PAGE = 4096, ALIGNED_ROWS = 32 };

/* The share of the budget that device_try() leaves for vectors and blocks of K. */
static const double working_share = 0.08;

struct holding {
    struct device *device;
    struct card_block block;
};

/* Even after a failure, so without card_begin(). */
static void free_block(struct device *device, struct card_block *block) {
    void *ours = NULL;
    if (block->data && device->cuda.cuCtxPushCurrent_v2(device->driver_context) == 0) {
        device->cuda.cuMemFree_v2(block->data);
        device->cuda.cuCtxPopCurrent_v2(&ours);
    }
    device->held -= (double)block->bytes;
    *block = (struct card_block){0};
}

void device_free_spares(context *ctx) {
    for (int k = 0; k < SPARE_BLOCKS; k++)
        free_block(ctx->device, &ctx->device->spares[k]);
}

/* All work is queued on one stream, so a block can be given out again at once. The oldest spare
 * makes way. */
static void release(void *data) {
    struct holding *holding = data;
    struct device *device = holding->device;
    if (!holding->block.data)
        return;
    if (!device->call.in_use || holding->block.bytes > LARGEST_SPARE) {
        free_block(device, &holding->block);
        return;
    }
    int k = 0;
    while (k < SPARE_BLOCKS - 1 && device->spares[k].data)
        k++;
    free_block(device, &device->spares[k]);
    memmove(device->spares + 1, device->spares, (size_t)k * sizeof *device->spares);
    device->spares[0] = holding->block;
}

static bool take_spare(struct device *device, size_t bytes, struct card_block *block) {
    for (int k = 0; k < SPARE_BLOCKS; k++) {
        struct card_block *spare = &device->spares[k];
        if (spare->data && spare->bytes >= bytes && spare->bytes <= bytes + bytes / 4) {
            *block = *spare;
            *spare = (struct card_block){0};
            return true;
        }
    }
    return false;
}

static bool take_fresh(struct device *device, size_t bytes, struct card_block *block) {
    if (device->held + (double)bytes > device->call.rates.bytes || !card_begin(device))
        return false;
    void *data = NULL;
    int status = device->cuda.cuMemAlloc_v2(&data, bytes);
    /* Another program may have taken what was free at the start. */
    bool full = status == ERROR_OUT_OF_MEMORY;
    if (!card_end(device, "cuMemAlloc", full ? 0 : status) || full)
        return false;
    *block = (struct card_block){.data = data, .bytes = bytes};
    device->held += (double)bytes;
    device->call.peak = fmax(device->call.peak, device->held);
    return true;
}

static void *obtain(struct pool *pool, int64_t bytes) {
    struct device *device = pool->ctx->device;
    size_t size = (size_t)max64(bytes, 1);
    if (device->broken || device->call.failed) /* nothing could be written to it */
        return NULL;
    struct holding *holding = pool_allocate_closing(pool, sizeof *holding, release);
    if (!holding)
        return NULL;
    holding->device = device;
    if (!take_spare(device, size, &holding->block) && !take_fresh(device, size, &holding->block)) {
        device_free_spares(pool->ctx);
        take_fresh(device, size, &holding->block);
    }
    return holding->block.data;
}

void *device_allocate(struct pool *pool, int64_t bytes) {
    void *data = obtain(pool, bytes);
    if (!data && card_is_sound(pool->ctx->device))
        card_fail_for_memory(pool->ctx->device, (double)bytes);
    return data;
}

double device_budget(const context *ctx) {
    return ctx->device->call.rates.bytes;
}

double device_room(const context *ctx) {
    const struct device *device = ctx->device;
    double room = (1 - working_share) * device->call.rates.bytes - device->held;
    for (int k = 0; k < SPARE_BLOCKS; k++)
        room += (double)device->spares[k].bytes;
    return room;
}

/* A small block counts among the vectors, so that it does not drive a large factor home. */
bool device_would_try(const context *ctx, int64_t bytes) {
    double room = device_room(ctx);
    double small = working_share / 4 * ctx->device->call.rates.bytes;
    return (double)bytes <= room || ((double)bytes <= small && (double)bytes <= room + small);
}

void *device_try(struct pool *pool, int64_t bytes) {
    return device_would_try(pool->ctx, bytes) ? obtain(pool, bytes) : NULL;
}

struct device_array device_array_create(struct pool *pool, int64_t rows, int64_t columns,
                                        enum precision precision) {
    int64_t stride = max64(rows, 1);
    if (columns > 1) /* cuBLAS is quickest on columns that start on cache lines */
        stride = ceil_div(stride, ALIGNED_ROWS) * ALIGNED_ROWS;
    void *data = device_allocate(pool, stride * columns * (int64_t)precision);
    return (struct device_array){
        .data = data, .rows = rows, .columns = columns, .stride = stride, .precision = precision};
}

void device_clear(context *ctx, void *data, int64_t bytes) {
    if (bytes > 0)
        (void)CARD_CALL(ctx->device, cuMemsetD8_v2, data, 0, (size_t)bytes);
}

struct device_array device_zeros(struct pool *pool, int64_t rows, int64_t columns,
                                 enum precision precision) {
    struct device_array zeros = device_array_create(pool, rows, columns, precision);
    device_clear(pool->ctx, zeros.data, zeros.stride * columns * (int64_t)precision);
    return zeros;
}

struct device_array device_copy_of(struct pool *pool, int64_t rows, int64_t columns,
                                   const double *values) {
    struct device_array copy = device_array_create(pool, rows, columns, DOUBLE);
    device_upload(pool->ctx, values, rows, copy);
    return copy;
}

void device_send(context *ctx, const void *bytes, int64_t count, void *to) {
    if (count > 0)
        (void)CARD_CALL(ctx->device, cuMemcpyHtoD_v2, to, bytes, (size_t)count);
}

void *device_copy_bytes(struct pool *pool, const void *bytes, int64_t count) {
    void *copy = device_allocate(pool, count);
    device_send(pool->ctx, bytes, count, copy);
    return copy;
}

bool device_fetch(context *ctx, const void *from, int64_t count, void *bytes) {
    return count == 0 || CARD_CALL(ctx->device, cuMemcpyDtoH_v2, bytes, from, (size_t)count);
}

bool device_wait(context *ctx) {
    struct device *device = ctx->device;
    return card_begin(device) &&
           card_end(device, "cuCtxSynchronize", device->cuda.cuCtxSynchronize());
}

static bool is_contiguous(struct device_array a, int64_t stride) {
    return a.columns == 1 || (a.stride == a.rows && stride == a.rows);
}

static bool copy_rectangle(context *ctx, struct device_array a, const void *values, int64_t stride,
                           bool up) {
    struct copy_end host = {
        .memory_type = MEMORYTYPE_HOST, .host = values, .pitch = (size_t)stride * a.precision};
    struct copy_end card = {.memory_type = MEMORYTYPE_DEVICE,
                            .device = a.data,
                            .pitch = (size_t)a.stride * a.precision};
    struct copy_2d copy = {.from = up ? host : card,
                           .to = up ? card : host,
                           .width = (size_t)a.rows * a.precision,
                           .height = (size_t)a.columns};
    return CARD_CALL(ctx->device, cuMemcpy2DUnaligned_v2, &copy);
}

void device_upload(context *ctx, const void *values, int64_t stride, struct device_array to) {
    if (to.rows == 0 || to.columns == 0)
        return;
    if (is_contiguous(to, stride))
        device_send(ctx, values, to.rows * to.columns * (int64_t)to.precision, to.data);
    else
        copy_rectangle(ctx, to, values, stride, true);
}

/* The driver faults pages in one by one, at under 2 GB/s. */
static void touch_pages(struct device_array shape, char *values, int64_t stride) {
    int64_t size = shape.precision;
    if (shape.rows * shape.columns * size < PARALLEL_TOUCH)
        return;
#pragma omp parallel for collapse(2)
    for (int64_t j = 0; j < shape.columns; j++)
        for (int64_t at = 0; at < shape.rows * size; at += PAGE)
            values[j * stride * size + at] = 0;
}

void device_download(context *ctx, struct device_array from, void *values, int64_t stride) {
    if (from.rows == 0 || from.columns == 0)
        return;
    touch_pages(from, values, stride);
    int64_t bytes = from.rows * from.columns * (int64_t)from.precision;
    bool ok = false;
    if (is_contiguous(from, stride))
        ok = device_fetch(ctx, from.data, bytes, values);
    else
        ok = copy_rectangle(ctx, from, values, stride, false);
    for (int64_t j = 0; !ok && j < from.columns; j++)
        for (int64_t i = 0; i < from.rows; i++)
            precision_put(from.precision, values, i + j * stride, NAN);
}
