#include "linalg/device/residence.h"

#include "device/device.h"

/* A triangle moves in strips. What they touch above the diagonal is less than a page a column. */
enum { STRIP_COLUMNS = 128 };

/* Bytes a second between the host and the GPU, and the seconds that any visit there takes. */
static const double copy_rate = 9e9, latency = 1e-4;

/* A step of fewer flops, or on a smaller matrix, is not worth a line of the summary. */
static const double notable_flops = 1e7, notable_bytes = 8e6;

struct residence {
    struct matrix *owner;
    enum storage storage;
    void *host;
    int64_t bytes;           /* at the size that it was created with */
    struct pool device_pool; /* holds its place on the GPU, while it is there */
};

static void close_residence(void *residence) {
    pool_release(&((struct residence *)residence)->device_pool);
}

struct residence *residence_create(struct pool *pool, struct matrix *owner,
                                   const struct matrix *described, enum storage storage) {
    struct residence *residence = pool_allocate_closing(pool, sizeof *residence, close_residence);
    if (residence)
        *residence = (struct residence){.owner = owner,
                                        .storage = storage,
                                        .host = described->data,
                                        .bytes = described->stride * described->local_columns *
                                                 (int64_t)described->precision,
                                        .device_pool = {.ctx = pool->ctx}};
    return residence;
}

void residence_free(struct pool *pool, struct residence *residence) {
    pool_free(pool, residence->host);
    pool_free(pool, residence);
}

static void copy_columns(const struct matrix *a, int64_t first, int64_t end, bool up) {
    const struct residence *residence = a->residence;
    int64_t step = residence->storage == STORE_LOWER ? STRIP_COLUMNS : end - first;
    for (int64_t j = first; j < end; j += step) {
        int64_t top = residence->storage == STORE_LOWER ? j : 0;
        struct device_array strip =
            device_part(matrix_array(a), top, j, a->rows - top, min64(step, end - j));
        char *host = (char *)residence->host + (top + j * a->stride) * (int64_t)a->precision;
        if (up)
            device_upload(a->grid->ctx, host, a->stride, strip);
        else
            device_download(a->grid->ctx, strip, host, a->stride);
    }
}

struct matrix matrix_host_columns(const struct matrix *a, int64_t first, int64_t end) {
    struct matrix on_host = *a;
    if (a->on_device) {
        copy_columns(a, first, end, false);
        on_host.data = a->residence->host;
        on_host.on_device = false;
    }
    return on_host;
}

void matrix_will_fill(const struct matrix *matrix) {
    if (!matrix->on_device)
        return;
    struct residence *residence = matrix->residence;
    pool_release(&residence->device_pool);
    residence->owner->data = residence->host;
    residence->owner->on_device = false;
}

void matrix_move_home(const struct matrix *matrix) {
    if (matrix->on_device)
        copy_columns(matrix, 0, matrix->columns, false);
    matrix_will_fill(matrix);
}

void matrix_to_host(const struct matrix *matrix) {
    if (matrix->on_device && (double)matrix->residence->bytes > notable_bytes)
        device_passes_on(matrix->grid->ctx, "some work on whole matrices",
                         "it is written only for the CPU");
    matrix_move_home(matrix);
}

static bool may_use_device(const struct matrix *matrix) {
    const context *ctx = matrix->grid->ctx;
    return ctx->ranks == 1 && device_in_use(ctx);
}

bool matrix_will_fill_on_device(const struct matrix *matrix, struct device_array *entries) {
    struct residence *residence = matrix->residence;
    void *data = matrix->data;
    if (!matrix->on_device)
        data =
            may_use_device(matrix) ? device_try(&residence->device_pool, residence->bytes) : NULL;
    if (!data)
        return false;
    device_clear(matrix->grid->ctx, data, residence->bytes);
    residence->owner->data = data;
    residence->owner->on_device = true;
    *entries = matrix_array(matrix);
    return true;
}

bool matrix_to_device(const struct matrix *matrix, struct device_array *entries) {
    if (!matrix->on_device && matrix_will_fill_on_device(matrix, entries))
        copy_columns(matrix, 0, matrix->columns, true);
    *entries = matrix_array(matrix);
    return matrix->on_device;
}

static double seconds_to_move(const struct matrix *a) {
    double share = a->residence->storage == STORE_LOWER ? 0.5 : 1;
    return share * (double)a->rows * (double)a->columns * (double)a->precision / copy_rate;
}

static bool is_quicker_on_device(double flops, const struct matrix *const operands[3]) {
    const struct device_rates *rates = device_in_use(operands[0]->grid->ctx);
    enum precision precision = operands[0]->precision;
    double on_host = flops * (double)precision / DOUBLE / rates->host_flops;
    double on_device = device_matrix_cost(rates, precision, flops) / rates->host_flops + latency;
    for (int k = 0; k < 3 && operands[k]; k++) {
        if (operands[k]->on_device && rates->insisted)
            return true;
        if (operands[k]->on_device)
            on_host += seconds_to_move(operands[k]);
        else
            on_device += seconds_to_move(operands[k]);
    }
    return on_device < on_host;
}

static bool all_fit(const struct matrix *const operands[3]) {
    int64_t bytes = 0;
    for (int k = 0; k < 3 && operands[k]; k++)
        if (!operands[k]->on_device && (k == 0 || operands[k] != operands[k - 1]))
            bytes += operands[k]->residence->bytes;
    return device_would_try(operands[0]->grid->ctx, bytes);
}

bool matrices_gather(double flops, const struct matrix *a, const struct matrix *b,
                     const struct matrix *c) {
    const struct matrix *const operands[] = {a, b, c};
    for (int k = 0; k < 3 && operands[k]; k++)
        if (!operands[k]->residence) /* a view: its caller has gathered them all */
            return operands[k]->on_device;
    bool on_device =
        may_use_device(a) && all_fit(operands) && is_quicker_on_device(flops, operands);
    struct device_array unused;
    for (int k = 0; on_device && k < 3 && operands[k]; k++)
        on_device = matrix_to_device(operands[k], &unused);
    for (int k = 0; !on_device && k < 3 && operands[k]; k++)
        matrix_move_home(operands[k]);
    return on_device;
}

bool matrix_place_for(double flops, const struct matrix *a, const char *step) {
    context *ctx = a->grid->ctx;
    bool on_device = matrices_gather(flops, a, NULL, NULL);
    if (on_device || flops < notable_flops || !device_in_use(ctx))
        return on_device;
    if (ctx->ranks > 1)
        device_passes_on(ctx, step, "a GPU takes it only in a job of one rank");
    else if ((double)a->residence->bytes > device_room(ctx))
        device_passes_on(ctx, step, "its matrix does not fit the GPU");
    return false;
}

bool matrix_finish(const struct matrix *a) {
    return !a->on_device || device_wait(a->grid->ctx);
}
