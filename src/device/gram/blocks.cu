/* One term of a kernel on a block of points, in double precision. Coordinate k of point i is at
 * x[i + k * x_stride], and a term that needs its points' squared norms has them after the last. */
#define REAL double
#include "device/gram/scalars.cu"

#define PROFILE integer shape, double scale, double offset, double power, const matern_table *table
#define POINTS const double *x, integer x_stride, const double *z, integer z_stride

/* The metric between row i and a group of columns. The last column stands in for those past it. */
template <int METRIC>
INLINE void measure_group(integer i, integer first, integer columns, integer width,
                          const double *weights, POINTS, double sums[COLUMN_GROUP]) {
    UNROLL for (int c = 0; c < COLUMN_GROUP; c++) {
        sums[c] = metric_start(METRIC);
    }
    for (integer k = 0; k < width; k++) {
        double own = x[i + k * x_stride];
        double weight = weights[k];
        UNROLL for (int c = 0; c < COLUMN_GROUP; c++) {
            integer j = first + c < columns ? first + c : columns - 1;
            sums[c] = metric_step(METRIC, sums[c], own, z[j + k * z_stride], weight);
        }
    }
}

/* |x|^2 + |z|^2 - 2 x.z, unless that has cancelled. The coordinates carry the weights. */
INLINE double expand(double product, integer width, double cancellation, POINTS) {
    double norms = x[width * x_stride] + z[width * z_stride];
    double distance = norms - 2 * product;
    if (distance > cancellation * norms)
        return distance;
    distance = 0;
    for (integer k = 0; k < width; k++)
        distance = accumulate(METRIC_SQUARED, distance, x[k * x_stride], z[k * z_stride], 1);
    return distance;
}

#define MEASURE_CASE(constant)                                                                     \
    if (metric == constant)                                                                        \
        measure_group<constant>(i, first, columns, width, weights, x, x_stride, z, z_stride, sums);

/* With `has_products`, `out` holds the points' dot products. */
KERNEL(BLOCK_THREADS)
evaluate_term(integer rows, integer columns, integer metric, integer has_products, integer jaccard,
              integer width, const double *weights, double cancellation, POINTS, PROFILE,
              double amplitude, double *out, integer stride) {
    integer i = own_row();
    if (i >= rows)
        return;
    EACH_COLUMN_GROUP(first, columns) {
        double sums[COLUMN_GROUP] = {0};
        if (!has_products) {
            METRICS(MEASURE_CASE)
        }
        for (integer j = first; j < first + COLUMN_GROUP && j < columns; j++) {
            double s = has_products ? out[i + j * stride] : sums[j - first];
            if (has_products && metric == METRIC_SQUARED)
                s = expand(s, width, cancellation, x + i, x_stride, z + j, z_stride);
            if (jaccard)
                s = to_jaccard(s, x[i + width * x_stride] + z[j + width * z_stride]);
            out[i + j * stride] = amplitude * shape_value(shape, s * scale + offset, power, table);
        }
    }
}

/* At a metric of s, between the points x and z, whose first coordinate is the one that matters. */
INLINE double derivative(integer by, double s, POINTS, PROFILE) {
    double t = s * scale + offset;
    double value = shape_value(shape, t, power, table);
    if (by == BY_AMPLITUDE)
        return value;
    if (by == BY_NU)
        return value * matern_lookup(table, MATERN_BY_NU, t);
    double slope = shape_slope(shape, t, value, power, table);
    if (by == BY_OFFSET)
        return slope * offset;
    slope *= scale;
    if (by == BY_SCALE)
        return slope * s;
    if (by == BY_POWER) /* of (1 + t)^-power, where t goes as 1 / power */
        return (value > 0 ? value * log(value) : 0) - slope * s;
    double gap = x[0] - z[0];
    if (by == BY_SQUARE)
        return slope * gap * gap;
    if (by == BY_GAP)
        return slope * fabs(gap);
    return slope * gap * (x[x_stride] - z[z_stride]);
}

/* A block of threads for each column, which adds its sum of the adjoint times a derivative. */
KERNEL(BLOCK_THREADS)
sum_derivative(integer rows, integer by, double factor, const double *metric, integer metric_stride,
               const double *adjoint, integer adjoint_stride, POINTS, PROFILE, double *sums) {
    integer j = blockIdx.x;
    double sum = 0;
    for (integer i = threadIdx.x; i < rows; i += BLOCK_THREADS)
        sum += adjoint[i + j * adjoint_stride] * derivative(by, metric[i + j * metric_stride],
                                                            x + i, x_stride, z + j, z_stride, shape,
                                                            scale, offset, power, table);
    sum = over_block(sum, false);
    if (threadIdx.x == 0)
        sums[j] += factor * sum;
}
