/* Sequential minimal optimisation. Moving t from row j to row i keeps the sum, and lowers the
 * objective by t (gain_i - loss_j) - t^2 (K_ii + K_jj - 2 K_ij) / 2. Row i gains most, and row j
 * gives the largest decrease with it (Fan, Chen and Lin, 2005). */
#include "solve/qp/block.h"

#include "solve/qp/newton.h"

#include <float.h>
#include <math.h>

#define INLINE static inline __attribute__((always_inline))

/* Stands in for a curvature that is not positive, so that the step runs to a bound. */
static const double least_curvature = 1e-100;

bool qp_block_create(struct pool *pool, int64_t capacity, double epsilon, struct qp_block *block) {
    int64_t stride = ceil_div(capacity, PANEL) * PANEL;
    double *vectors = NEW(pool, 7 * stride, double);
    double *matrix = pool_reserve(pool, stride * capacity, sizeof *matrix);
    if (!vectors || !matrix)
        return false;
    *block = (struct qp_block){.stride = stride,
                               .epsilon = epsilon,
                               .matrix = matrix,
                               .values = vectors,
                               .residuals = vectors + stride,
                               .lower = vectors + 2 * stride,
                               .upper = vectors + 3 * stride,
                               .rise = vectors + 4 * stride,
                               .fall = vectors + 5 * stride,
                               .diagonal = vectors + 6 * stride};
    return true;
}

/* The loops run on into the padding, whose rows cannot move, so that they have no scalar tail. */
INLINE int64_t padded_count(const struct qp_block *block) {
    return (block->count + 7) & ~(int64_t)7;
}

INLINE double smaller(double a, double b) {
    return b < a ? b : a;
}

INLINE void set_shifts(struct qp_block *block, int64_t i) {
    block->rise[i] = rise_shift(block->values[i], block->upper[i], block->epsilon);
    block->fall[i] = fall_shift(block->values[i], block->lower[i], block->epsilon);
}

/* The rows that gain most by rising and lose least by falling. */
struct extremes {
    int64_t rising, falling;
};

/* Accounts for `step` having moved from row j to row i. */
INLINE struct extremes update(struct qp_block *block, int64_t i, int64_t j, double step) {
    const double *restrict first = block->matrix + i * block->stride;
    const double *restrict second = block->matrix + j * block->stride;
    const double *restrict rise = block->rise;
    const double *restrict fall = block->fall;
    double *restrict residuals = block->residuals;
    int64_t count = padded_count(block);
    int64_t high = INT64_MIN;
    int64_t low = INT64_MAX;
#pragma omp simd reduction(max : high) reduction(min : low)
    for (int64_t k = 0; k < count; k++) {
        double residual = residuals[k] - step * (first[k] - second[k]);
        residuals[k] = residual;
        high = max64(high, order_key(residual + rise[k], k));
        low = min64(low, order_key(residual + fall[k], k));
    }
    return (struct extremes){.rising = high & TIE_MASK, .falling = low & TIE_MASK};
}

INLINE int64_t best_partner(const struct qp_block *block, int64_t i, double gain) {
    const double *restrict column = block->matrix + i * block->stride;
    const double *restrict residuals = block->residuals;
    const double *restrict fall = block->fall;
    const double *restrict diagonal = block->diagonal;
    double own = diagonal[i];
    int64_t count = padded_count(block);
    int64_t best = INT64_MIN;
#pragma omp simd reduction(max : best)
    for (int64_t k = 0; k < count; k++) {
        double slope = gain - (residuals[k] + fall[k]);
        double curvature = own + diagonal[k] - 2 * column[k];
        /* Twice the curvature's positive part, without a branch. */
        double decrease = slope * fabs(slope) / (curvature + fabs(curvature) + least_curvature);
        best = max64(best, order_key(decrease, k));
    }
    return best & TIE_MASK;
}

/* Returns the step. */
INLINE double move(struct qp_block *block, int64_t i, int64_t j, double slope) {
    double *values = block->values;
    double top = rise_limit(values[i], block->upper[i], block->epsilon);
    double bottom = fall_limit(values[j], block->lower[j], block->epsilon);
    double curvature =
        block->diagonal[i] + block->diagonal[j] - 2 * block->matrix[j + i * block->stride];
    double step = smaller(top - values[i], values[j] - bottom);
    if (curvature > 0)
        step = smaller(step, slope / curvature);
    /* What is left of a coefficient by rounding alone would make its row a support vector. */
    double rounded_up = step * (1 + 64 * DBL_EPSILON);
    values[i] = rounded_up >= top - values[i] ? top : values[i] + step;
    values[j] = rounded_up >= values[j] - bottom ? bottom : values[j] - step;
    set_shifts(block, i);
    set_shifts(block, j);
    return step;
}

INLINE int64_t take_steps(struct qp_block *block, double tolerance, int64_t limit) {
    struct extremes extremes = update(block, 0, 0, 0);
    for (int64_t steps = 0; steps < limit; steps++) {
        int64_t i = extremes.rising;
        int64_t j = extremes.falling;
        double gain = block->residuals[i] + block->rise[i];
        if (!(gain - (block->residuals[j] + block->fall[j]) > tolerance))
            return steps;
        j = best_partner(block, i, gain);
        double slope = gain - (block->residuals[j] + block->fall[j]);
        if (!(slope > 0))
            return steps;
        extremes = update(block, i, j, move(block, i, j, slope));
    }
    return limit;
}

#ifdef MERCER_X86_SIMD
__attribute__((target("avx512f,avx512dq"))) static int64_t
steps_avx512(struct qp_block *block, double tolerance, int64_t limit) {
    return take_steps(block, tolerance, limit);
}

__attribute__((target("avx2"))) static int64_t steps_avx2(struct qp_block *block, double tolerance,
                                                          int64_t limit) {
    return take_steps(block, tolerance, limit);
}
#endif

static int64_t run_steps(const struct simd *simd, struct qp_block *block, double tolerance,
                         int64_t limit) {
    for (int64_t i = 0; i < padded_count(block); i++) {
        block->diagonal[i] = i < block->count ? block->matrix[i * (block->stride + 1)] : 0;
        set_shifts(block, i);
    }
#ifdef MERCER_X86_SIMD
    if (simd == &simd_avx512)
        return steps_avx512(block, tolerance, limit);
    if (simd == &simd_avx2)
        return steps_avx2(block, tolerance, limit);
#else
    (void)simd;
#endif
    return take_steps(block, tolerance, limit);
}

int64_t qp_block_solve(context *ctx, const struct simd *simd, struct qp_block *block,
                       double tolerance, int64_t limit) {
    /* These cost about one Newton step, which so at most doubles the time where it is no help. */
    int64_t between_newton_steps = 64 + 8 * block->count;
    int64_t steps = 0;
    for (;;) {
        int64_t taken =
            run_steps(simd, block, tolerance, min64(between_newton_steps, limit - steps));
        steps += taken;
        if (taken < between_newton_steps)
            return steps;
        if (!qp_block_newton(ctx, block))
            return -1;
    }
}
