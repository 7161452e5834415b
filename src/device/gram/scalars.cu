/* The metrics and the shapes of kernel/simd/, on a "vector" that is one number of the type REAL. */
#ifndef MERCER_DEVICE_GRAM_SCALARS_CU
#define MERCER_DEVICE_GRAM_SCALARS_CU

#include "device/common.cu"

#define LANES 1
#define _Alignas alignas

typedef REAL scalar;
typedef REAL vector;
typedef long long int64_t;

#include "kernel/simd/matern_series.h"

#define splat(value) ((vector)(value))
#define blend(mask, yes, no) ((mask) ? (yes) : (no))
#define VECTOR_SQRT sqrt

/* As on the CPU, a NaN in the second comes through. */
INLINE vector VECTOR_MIN(vector a, vector b) {
    return a < b ? a : b;
}

INLINE vector absolute(vector value) {
    return fabs(value);
}

INLINE vector decay(vector t) {
    return sizeof t == sizeof(float) ? __expf(-(float)t) : exp(-t);
}

INLINE vector log_one_plus(vector t) {
    return log1p(t);
}

INLINE vector hyperbolic_tangent(vector t) {
    return tanh(t);
}

/* The leading bits of t pick a piece of the table, and the rest are its variable. */
INLINE double matern_lookup(const matern_table *table, matern_part part, double t) {
    const int shift = 52 - MATERN_PIECE_BITS;
    const integer first = (integer)(1023 + MATERN_FIRST_OCTAVE) << 52;
    const integer last = first + ((integer)MATERN_OCTAVES << 52) - 1;
    if (!(t >= __longlong_as_double(first)))
        return t > 0 ? matern_near_zero(table, part, t) : 0 * t;
    integer bits = __double_as_longlong(fmin(t, __longlong_as_double(last)));
    const double *c = table->pieces[part][(bits - first) >> shift];
    double x = (double)(bits & (((integer)1 << shift) - 1)) / (double)((integer)1 << shift) - 0.5;
    double sum = 0;
    UNROLL for (int k = MATERN_TERMS - 1; k >= 0; k--) {
        sum = sum * x + c[k];
    }
    return sum;
}

#include "kernel/simd/metrics.h"
#include "kernel/simd/shapes.h"

INLINE vector metric_start(integer metric) {
    return metric == METRIC_MINIMUM ? 1 : 0;
}

/* The one lookup that gets here is a group. Its coordinate is a code, which is only compared. */
INLINE vector metric_step(integer metric, vector sum, vector x, vector z, scalar weight) {
    if (metric == METRIC_LOOKUP)
        return __double_as_longlong(x) == __double_as_longlong(z);
    return accumulate((enum metric)metric, sum, x, z, weight);
}

INLINE vector to_jaccard(vector product, vector norms) {
    return norms == product ? 1 : product / (norms - product);
}

#define VALUE_CASE(constant, name)                                                                 \
    if (shape == constant)                                                                         \
        return name##_value(t, power, table);

INLINE vector shape_value(integer shape, vector t, CONSTANTS) {
    SHAPES(VALUE_CASE)
    return 0;
}

#define SLOPE_CASE(constant, name)                                                                 \
    if (shape == constant)                                                                         \
        return name##_slope(t, value, power, table);

INLINE vector shape_slope(integer shape, vector t, vector value, CONSTANTS) {
    SHAPES(SLOPE_CASE)
    return 0;
}

#endif
