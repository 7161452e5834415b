/* Assembling a matrix, and summing derivatives against one, where that matrix is on the GPU. */
#include "operator/device/entries.h"

#include "device/arrays.h"
#include "device/device.h"
#include "device/gram/gradient.h"
#include "kernel/tiles/rectangle.h"

bool operator_is_on_device(const struct linear_operator *op) {
    return op->device_kernel != NULL;
}

bool operator_sweep_on_device(struct linear_operator *op, int64_t count, const int64_t *columns,
                              device_visitor *visit, void *state) {
    return op->type->sweep_on_device(op->state, count, columns, visit, state);
}

struct device_assembly {
    context *ctx;
    struct device_array matrix;
    double factor;
    double *overflowed; /* a flag on the GPU */
};

static struct device_array part_under(struct device_array matrix, const struct device_tile *tile) {
    return device_part(matrix, tile->row, tile->column, tile->values.rows, tile->values.columns);
}

static void put_tile(const struct device_tile *tile, void *state) {
    const struct device_assembly *a = state;
    device_copy_checked(a->ctx, tile->row == tile->column ? LOWER_ONLY : BOTH_TRIANGLES, a->factor,
                        tile->values, part_under(a->matrix, tile), a->overflowed);
}

bool assemble_on_device(struct linear_operator *op, double factor, const struct matrix *matrix) {
    struct device_assembly assembly = {.ctx = op->ctx, .factor = factor};
    if (!operator_is_on_device(op) || !matrix_will_fill_on_device(matrix, &assembly.matrix))
        return false;
    struct pool pool = {.ctx = op->ctx};
    struct device_array flag = device_zeros(&pool, 1, 1, DOUBLE);
    double overflowed = 0;
    assembly.overflowed = flag.data;
    if (operator_sweep_on_device(op, 0, NULL, put_tile, &assembly))
        device_download(op->ctx, flag, &overflowed, 1);
    if (overflowed != 0)
        refuse_overflow(op->ctx, op->kernel);
    pool_release(&pool);
    return true;
}

static void get_weights(const struct device_tile *tile, void *state) {
    const struct device_assembly *a = state;
    device_copy(a->ctx, tile->row == tile->column ? LOWER_HALVED : BOTH_TRIANGLES, 1,
                part_under(a->matrix, tile), tile->values);
}

bool contract_on_device(struct linear_operator *op, const struct matrix *weights, int64_t count,
                        double *const *parameters, double *sums) {
    struct device_assembly source = {.ctx = op->ctx};
    if (op->device_kernel != op->kernel || !op->type->contract_on_device)
        return false;
    if (!device_differentiates(op->kernel, count, parameters)) {
        device_passes_on(op->ctx, "the kernel's gradient", "it is by a period");
        return false;
    }
    if (!matrix_to_device(weights, &source.matrix))
        return false;
    op->type->contract_on_device(op->state, get_weights, &source, count, parameters, sums);
    for (int64_t p = 0; p < count; p++)
        if (!isfinite(sums[p]))
            refuse_overflow(op->ctx, op->kernel);
    return true;
}
