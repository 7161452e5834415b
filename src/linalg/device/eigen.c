/* As on the CPU, -A / 2^exponent is decomposed, so that the leading pairs come first. */
#include "linalg/device/eigen.h"

#include "core/progress.h"
#include "device/arrays.h"
#include "device/dense.h"
#include "device/device.h"
#include "linalg/device/residence.h"

bool eigen_exponent(const struct matrix *a, double largest_entry, int *exponent) {
    if (!isfinite(largest_entry * (double)a->rows))
        return fail_for(a->grid->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_EIGEN_OVERFLOWS));
    *exponent = largest_entry > 0 ? (int)max64(ilogb(largest_entry), -1000) : 0;
    return true;
}

/* `room` has a value for each column. */
static double largest_entry(const struct matrix *a, double *room) {
    device_measure_columns(a->grid->ctx, REDUCE_LARGEST, LOWER_ONLY, matrix_array(a), room);
    double largest = 0;
    for (int64_t j = 0; j < a->columns; j++)
        largest = isnan(room[j]) ? INFINITY : fmax(largest, room[j]);
    return largest;
}

/* The vectors have taken the place of A, and its workspace has gone. */
static void keep_vectors(struct pool *pool, const struct matrix *a, int64_t count,
                         struct matrix **vectors) {
    struct device_array leading = device_columns(matrix_array(a), 0, count);
    struct device_array entries;
    *vectors = matrix_create(pool, a->grid, a->rows, count, a->row_cycle.block, DOUBLE, STORE_FULL);
    if (!*vectors)
        return;
    if (matrix_will_fill_on_device(*vectors, &entries))
        device_copy(pool->ctx, BOTH_TRIANGLES, 1, leading, entries);
    else
        device_download(pool->ctx, leading, (*vectors)->data, (*vectors)->stride);
}

static bool decompose(struct pool *pool, const struct matrix *a, int64_t count, double *values,
                      struct matrix **vectors) {
    context *ctx = pool->ctx;
    struct device_array entries = matrix_array(a);
    int exponent = 0;
    int info = 0;
    if (!eigen_exponent(a, largest_entry(a, values), &exponent) ||
        !progress_step(ctx, "decomposing", 0))
        return true;
    device_copy(ctx, LOWER_ONLY, -ldexp(1, -exponent), entries, entries);
    if (!device_eigen(ctx, entries, count > 0, values, &info)) {
        device_copy(ctx, LOWER_ONLY, -ldexp(1, exponent), entries, entries);
        device_passes_on(ctx, "the eigensolver", "its workspace does not fit the GPU");
        matrix_move_home(a);
        return ctx->status != MERCER_OK;
    }
    if (info != 0)
        fail_for(ctx, MERCER_ERROR_NUMERICAL,
                 BECAUSE(REASON_EIGEN_STAGE_FAILED, .solver = "cuSOLVER", .count = info));
    for (int64_t i = 0; i < a->rows; i++)
        values[i] = 0 - ldexp(values[i], exponent); /* a plain minus would make -0 */
    if (count > 0)
        keep_vectors(pool, a, count, vectors);
    return true;
}

bool eigen_on_device(struct pool *pool, const struct matrix *a, int64_t count, double *values,
                     struct matrix **vectors) {
    enum phase outer = phase_enter(pool->ctx, PHASE_FACTOR);
    bool done = matrix_place_for(4 * pow((double)a->rows, 3), a, "the eigensolver") &&
                decompose(pool, a, count, values, vectors);
    phase_leave(pool->ctx, outer);
    return done;
}
