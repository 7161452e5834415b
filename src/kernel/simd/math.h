/* Vectors of LANES doubles, and the elementary functions that kernels need on them. These are
 * inlined into the tile loops, and know their arguments' signs; each is good to a few ulp. */
#ifndef MERCER_KERNEL_SIMD_MATH_H
#define MERCER_KERNEL_SIMD_MATH_H

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef double scalar;
typedef double vector __attribute__((vector_size(sizeof(double) * LANES)));
typedef uint64_t vector_bits __attribute__((vector_size(sizeof(double) * LANES)));

#define SIGN_BIT 0x8000000000000000U
#define blend(mask, yes, no)                                                                       \
    ((vector)(((vector_bits)(mask) & (vector_bits)(yes)) |                                         \
              (~(vector_bits)(mask) & (vector_bits)(no))))

INLINE int64_t least_of(int64_t a, int64_t b) {
    return a < b ? a : b;
}

INLINE vector splat(double value) {
    return value - (vector){0};
}

INLINE vector load(const double *address) {
    vector value;
    memcpy(&value, address, sizeof value);
    return value;
}

INLINE void store(double *address, vector value) {
    memcpy(address, &value, sizeof value);
}

INLINE vector absolute(vector value) {
    return (vector)((vector_bits)value & ~SIGN_BIT);
}

INLINE double lane_sum(vector value) {
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL for (int lane = 0; lane < half; lane++) {
            value[lane] += value[lane + half];
        }
    }
    return value[0];
}

INLINE vector polynomial(vector x, const double *coefficients, int degree) {
    vector sum = splat(coefficients[degree]);
    UNROLL for (int i = degree - 1; i >= 0; i--) {
        sum = sum * x + coefficients[i];
    }
    return sum;
}

/* ln 2 in two parts, the first short enough to be multiplied exactly. */
static const double ln2_high = 0x1.62e42feep-1;
static const double ln2_low = 0x1.a39ef35793c76p-33;

/* exp(-t) for t >= 0, as 2^n exp(r) with a small r. It is 0 where it would be subnormal. */
INLINE vector decay(vector t) {
    const double limit = 708;
    /* Adding this rounds n to sixteenths or to a whole number, which lands in the lowest bits. */
    const double shifter = LANES == 8 ? 0x1.8p48 : 0x1.8p52;
    vector shifted = shifter - t * 0x1.71547652b82fep0;
    vector n = shifted - shifter;
    vector r = (n * -ln2_high - t) - n * ln2_low;
#if LANES == 8
    static const double taylor[] = {1.0,      1.0,       1.0 / 2,   1.0 / 6,
                                    1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040};
    static const double sixteenth_roots[] = {
        0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
        0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
        0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
        0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
    vector root =
        _mm512_permutex2var_pd(load(sixteenth_roots), (__m512i)shifted, load(sixteenth_roots + 8));
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(t, splat(limit), _CMP_NGT_UQ),
                                  root * polynomial(r, taylor, 7), n);
#else
    /* (exp r - 1 - r) / r^2, economised by Chebyshev's polynomials. Estrin's scheme sums it, as
     * Horner's would leave the multipliers waiting. */
    static const double c[] = {0x1.0000000000001p-1,  0x1.5555555555557p-3,  0x1.5555555553d55p-5,
                               0x1.11111111100d2p-7,  0x1.6c16c17891214p-10, 0x1.a01a01abecf31p-13,
                               0x1.a019b8f8c56ffp-16, 0x1.71de0221ee58cp-19, 0x1.28919d85e600cp-22,
                               0x1.af4e09f575337p-26};
    vector square = r * r;
    vector fourth = square * square;
    vector low = polynomial(r, c, 1) + square * polynomial(r, c + 2, 1);
    vector high = polynomial(r, c + 4, 1) + square * polynomial(r, c + 6, 1) +
                  fourth * polynomial(r, c + 8, 1);
    vector power = (vector)(((vector_bits)shifted + 1023) << 52);
    return blend(t > limit, splat(0), (1 + (r + square * (low + fourth * high))) * power);
#endif
}

/* log(1 + t) for finite t >= 0, from 1 + t = 2^n m and log m = 2 atanh((m - 1) / (m + 1)). */
INLINE vector log_one_plus(vector t) {
    static const double series[] = {2.0,      2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9, 2.0 / 11,
                                    2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
    const uint64_t root_half = 0x3fe6a09e667f3bcdU;
    vector u = 1 + t;
    vector_bits exponent = ((vector_bits)u - root_half) >> 52;
    vector m = (vector)((vector_bits)u - (exponent << 52));
    vector n = (vector)(exponent | (vector_bits)splat(0x1p52)) - 0x1p52;
    /* Where n is 0, t itself has the digits that 1 + t lost. */
    vector s = blend(n == 0, t, m - 1) / (m + 1);
    return n * ln2_high + (s * polynomial(s * s, series, 10) + n * ln2_low);
}

INLINE vector hyperbolic_tangent(vector t) {
    static const double series[] = {1.0,         -1.0 / 3,         2.0 / 15,         -17.0 / 315,
                                    62.0 / 2835, -1382.0 / 155925, 21844.0 / 6081075};
    vector size = absolute(t);
    vector e = decay(2 * size);
    vector value = blend(size < 0.0625, size * polynomial(t * t, series, 6), (1 - e) / (1 + e));
    return (vector)((vector_bits)value | ((vector_bits)t & SIGN_BIT));
}

#endif
