/* Reads a Matern table for a vector of arguments. Each lane loads its piece whole and the pieces
 * are transposed, which is several times faster than gathering each coefficient. */
#ifndef MERCER_KERNEL_SIMD_MATERN_LOOKUP_H
#define MERCER_KERNEL_SIMD_MATERN_LOOKUP_H

#include "kernel/simd/matern_series.h"
#include "kernel/simd/math.h"

/* Coefficients [first, first + 4) of each lane's piece. */
INLINE void load_coefficients(const double *const pieces[LANES], int first, vector out[4]) {
#if LANES == 8
    vector pairs[4];
    UNROLL for (int i = 0; i < 4; i++) {
        int lane = i + (i & 2);
        pairs[i] = _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd(pieces[lane] + first)),
                                      _mm256_loadu_pd(pieces[lane + 2] + first), 1);
    }
    vector even[] = {_mm512_unpacklo_pd(pairs[0], pairs[1]),
                     _mm512_unpacklo_pd(pairs[2], pairs[3])};
    vector odd[] = {_mm512_unpackhi_pd(pairs[0], pairs[1]), _mm512_unpackhi_pd(pairs[2], pairs[3])};
    out[0] = _mm512_shuffle_f64x2(even[0], even[1], 0x88);
    out[1] = _mm512_shuffle_f64x2(odd[0], odd[1], 0x88);
    out[2] = _mm512_shuffle_f64x2(even[0], even[1], 0xdd);
    out[3] = _mm512_shuffle_f64x2(odd[0], odd[1], 0xdd);
#elif LANES == 4
    UNROLL for (int k = 0; k < 4; k += 2) {
        vector even = _mm256_loadu2_m128d(pieces[2] + first + k, pieces[0] + first + k);
        vector odd = _mm256_loadu2_m128d(pieces[3] + first + k, pieces[1] + first + k);
        out[k] = _mm256_unpacklo_pd(even, odd);
        out[k + 1] = _mm256_unpackhi_pd(even, odd);
    }
#else
    UNROLL for (int k = 0; k < 4; k++) {
        out[k] = (vector){pieces[0][first + k], pieces[1][first + k]};
    }
#endif
}

INLINE int any_lane(vector_bits mask) {
#if LANES == 8
    return _mm512_movepi64_mask((__m512i)mask);
#elif LANES == 4
    return _mm256_movemask_pd((vector)mask);
#else
    return (mask[0] | mask[1]) != 0;
#endif
}

static __attribute__((noinline, cold)) vector mend_near_zero(const struct matern_table *table,
                                                             enum matern_part part, vector t,
                                                             vector_bits below, vector values) {
    for (int lane = 0; lane < LANES; lane++)
        if (below[lane] && t[lane] > 0)
            values[lane] = matern_near_zero(table, part, t[lane]);
        else if (below[lane])
            values[lane] = 0 * t[lane]; /* NaN stays NaN */
    return values;
}

/* Every part is 0 at t = 0. Any t is safe, as a tile's padding needs, and NaN stays NaN. */
INLINE vector matern_lookup(const struct matern_table *table, enum matern_part part, vector t) {
    enum { SHIFT = 52 - MATERN_PIECE_BITS };
    const uint64_t first = (uint64_t)(1023 + MATERN_FIRST_OCTAVE) << 52;
    const uint64_t last = first + ((uint64_t)MATERN_OCTAVES << 52) - 1;
    vector least = (vector)((vector_bits){0} + first);
    vector most = (vector)((vector_bits){0} + last);
    vector_bits below = ~(vector_bits)(t >= least);
    vector_bits bits = (vector_bits)blend(below, least, VECTOR_MIN(most, t));
    vector x = (vector)((bits << (64 - SHIFT) >> 12) | (vector_bits)splat(1)) - 1.5;
    vector_bits offsets = ((bits - first) >> SHIFT) * MATERN_TERMS;
    const double *pieces[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        pieces[lane] = (const double *)table->pieces[part] + offsets[lane];
    }
    vector c[MATERN_TERMS];
    load_coefficients(pieces, 0, c);
    load_coefficients(pieces, 4, c + 4);
    vector square = x * x;
    vector high = (c[7] * x + c[6]) * square + (c[5] * x + c[4]);
    vector values = (high * square + (c[3] * x + c[2])) * square + (c[1] * x + c[0]);
    if (__builtin_expect(any_lane(below & (vector_bits)(t != 0)), 0))
        return mend_near_zero(table, part, t, below, values);
    return blend(below, splat(0), values);
}

#endif
