/* The kernels behind arrays.h. An array arrives as its address, its entries' size and its stride.
 */
#include "device/common.cu"

#define ARRAY(a) void *a, integer a##_size, integer a##_stride
#define GET(a, i, j) get(a, a##_size, (i) + (j)*a##_stride)
#define PUT(a, i, j, value) put(a, a##_size, (i) + (j)*a##_stride, value)

INLINE double get(const void *values, integer size, integer at) {
    return size == sizeof(float) ? ((const float *)values)[at] : ((const double *)values)[at];
}

INLINE void put(void *values, integer size, integer at, double value) {
    if (size == sizeof(float))
        ((float *)values)[at] = (float)value;
    else
        ((double *)values)[at] = value;
}

KERNEL(BLOCK_THREADS)
copy_entries(integer rows, integer columns, integer part, double factor, ARRAY(from), ARRAY(to),
             double *flag) {
    integer i = own_row();
    if (i >= rows)
        return;
    EACH_OWN_COLUMN(j, columns) {
        if (part == BOTH_TRIANGLES || i >= j) {
            double value = GET(from, i, j);
            if (flag && !isfinite(value))
                *flag = 1;
            if (part == LOWER_HALVED && i == j)
                value /= 2;
            PUT(to, i, j, factor * value);
        } else if (part != LOWER_ONLY) {
            PUT(to, i, j, 0);
        }
    }
}

KERNEL(BLOCK_THREADS)
put_number(integer rows, integer columns, integer adds, double value, ARRAY(a)) {
    integer i = own_row();
    if (i >= rows)
        return;
    EACH_OWN_COLUMN(j, columns) {
        PUT(a, i, j, adds ? GET(a, i, j) + value : value);
    }
}

KERNEL(BLOCK_THREADS)
scale_entries(integer rows, integer columns, const double *left, const double *right, ARRAY(a)) {
    integer i = own_row();
    if (i >= rows)
        return;
    double of_row = left ? left[i] : 1;
    EACH_OWN_COLUMN(j, columns) {
        double factor = right ? of_row * right[j] : of_row;
        PUT(a, i, j, GET(a, i, j) * factor);
    }
}

KERNEL(BLOCK_THREADS)
combine_entries(integer rows, integer columns, integer adds, ARRAY(b), ARRAY(a)) {
    integer i = own_row();
    if (i >= rows)
        return;
    EACH_OWN_COLUMN(j, columns) {
        double own = GET(a, i, j);
        double other = GET(b, i, j);
        PUT(a, i, j, adds ? own + other : own * other);
    }
}

KERNEL(BLOCK_THREADS)
pick_rows(integer rows, integer columns, const integer *listed, ARRAY(from), ARRAY(to)) {
    integer i = own_row();
    if (i >= rows)
        return;
    EACH_OWN_COLUMN(j, columns) {
        PUT(to, i, j, listed[i] < 0 ? 0 : GET(from, listed[i], j));
    }
}

INLINE double reduce(integer how, double so_far, double value, const double *with, integer at) {
    if (how == REDUCE_PRODUCTS)
        return so_far + value * with[at];
    if (how == REDUCE_SQUARES)
        return so_far + value * value;
    if (how == REDUCE_LARGEST)
        return larger(so_far, fabs(value));
    return so_far + value;
}

/* A block for each column of `a` and each of `out`. */
KERNEL(BLOCK_THREADS)
reduce_columns(integer rows, integer how, integer part, ARRAY(a), const double *with,
               integer with_stride, double *out, integer out_stride) {
    integer j = blockIdx.x;
    integer top = part == BOTH_TRIANGLES ? 0 : j;
    double result = 0;
#pragma unroll 4
    for (integer i = top + threadIdx.x; i < rows; i += BLOCK_THREADS)
        result = reduce(how, result, GET(a, i, j), with, i + blockIdx.y * with_stride);
    result = over_block(result, how == REDUCE_LARGEST);
    if (threadIdx.x == 0)
        out[j + blockIdx.y * out_stride] += result;
}

/* A thread for each row, and for each of the `slices` runs of columns that a row is cut into. Block
 * y across takes slice y mod `slices` for column y / `slices` of `with`, and adds to column y. */
KERNEL(BLOCK_THREADS)
reduce_rows(integer rows, integer columns, integer slices, integer how, ARRAY(a),
            const double *with, integer with_stride, double *out, integer out_stride) {
    integer i = own_row();
    if (i >= rows)
        return;
    integer slice = blockIdx.y % slices;
    integer end = columns * (slice + 1) / slices;
    integer offset = blockIdx.y / slices * with_stride;
    double result = 0;
#pragma unroll 8
    for (integer j = columns * slice / slices; j < end; j++)
        result = reduce(how, result, GET(a, i, j), with, j + offset);
    out[i + blockIdx.y * out_stride] += result;
}
