/* The shapes that turn a metric into a kernel, as functions of t = scale * s + offset. Each is a
 * row of SHAPES and a pair of functions: its value, and its slope in t, given that value. The GPU
 * compiles them too, in floats as well, so a fraction is written with splat(). */
#ifndef MERCER_KERNEL_SIMD_SHAPES_H
#define MERCER_KERNEL_SIMD_SHAPES_H

#define SHAPES(ROW)                                                                                \
    ROW(SHAPE_IDENTITY, identity)                                                                  \
    ROW(SHAPE_EXP, exp)                                                                            \
    ROW(SHAPE_MATERN_1, matern_1)                                                                  \
    ROW(SHAPE_MATERN_3, matern_3)                                                                  \
    ROW(SHAPE_MATERN_5, matern_5)                                                                  \
    ROW(SHAPE_MATERN, matern)                                                                      \
    ROW(SHAPE_SPHERICAL, spherical)                                                                \
    ROW(SHAPE_RATIONAL, rational)                                                                  \
    ROW(SHAPE_POWER, power)                                                                        \
    ROW(SHAPE_TANH, tanh)

#define SHAPE_CONSTANT(constant, name) constant,
enum shape { SHAPES(SHAPE_CONSTANT) };

/* The rest is for the files that compile the loops for an instruction set, or for the GPU. */
#ifdef LANES
#if LANES > 1
#include "kernel/simd/matern_lookup.h"
#endif

#define UNUSED __attribute__((unused))
#define CONSTANTS UNUSED scalar power, UNUSED const struct matern_table *table
#define VALUE(name) INLINE vector name##_value(vector t, CONSTANTS)
#define SLOPE(name) INLINE vector name##_slope(UNUSED vector t, UNUSED vector value, CONSTANTS)

/* So that an overflowed distance gives 0. */
INLINE vector capped(vector t) {
    return VECTOR_MIN(splat(sizeof(scalar) == sizeof(float) ? 1e30 : 1e300), t);
}

INLINE vector root(vector t) {
    return VECTOR_SQRT(capped(t));
}

INLINE vector whole_power(vector t, int64_t power) {
    vector result = splat(1);
    for (; power > 0; power /= 2, t *= t)
        if (power % 2)
            result *= t;
    return result;
}

VALUE(identity) {
    return t;
}

SLOPE(identity) {
    return splat(1);
}

VALUE(exp) {
    return decay(t);
}

SLOPE(exp) {
    return -value;
}

VALUE(matern_1) {
    return decay(root(t));
}

/* Unbounded at 0, where the metric cannot change. */
SLOPE(matern_1) {
    return blend(t > 0, splat(-0.5) * value / root(t), splat(0));
}

VALUE(matern_3) {
    return (1 + root(t)) * decay(root(t));
}

SLOPE(matern_3) {
    return splat(-0.5) * decay(root(t));
}

VALUE(matern_5) {
    return (1 + root(t) + capped(t) * splat(1.0 / 3)) * decay(root(t));
}

SLOPE(matern_5) {
    return matern_3_value(t, power, table) * splat(-1.0 / 6);
}

/* Rounding may leave the exponent just below 0, but no value may pass the diagonal's. */
VALUE(matern) {
    return decay(absolute(matern_lookup(table, MATERN_EXPONENT, t)));
}

SLOPE(matern) {
    return value * matern_lookup(table, MATERN_RATE, t);
}

/* 1 - 1.5 r + 0.5 r^3, in factors that do not cancel near the range. */
VALUE(spherical) {
    vector r = VECTOR_SQRT(VECTOR_MIN(splat(1), t));
    return (1 - r) * (1 - r) * (1 + splat(0.5) * r);
}

SLOPE(spherical) {
    return blend((t > 0) & (t < 1), splat(0.75) * (t - 1) / root(t), splat(0));
}

/* (1 + t)^-power */
VALUE(rational) {
    return decay(power * log_one_plus(capped(t)));
}

SLOPE(rational) {
    return -power * value / (1 + t);
}

/* For a whole power. */
VALUE(power) {
    return whole_power(t, (int64_t)power);
}

SLOPE(power) {
    return power * whole_power(t, (int64_t)power - 1);
}

VALUE(tanh) {
    return hyperbolic_tangent(t);
}

SLOPE(tanh) {
    return 1 - value * value;
}

#endif

#endif
