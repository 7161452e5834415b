/* The sum of w_i exp(-s_ij) over i is exp(p_j) times that of exp(log w_i - s_ij - p_j). With p_j
 * the largest exponent so far, no term is above 1 and one is 1, so the sum cannot underflow. */
#include "kernel/tiles/rectangle.h"

#include <math.h>

enum { STRIP_COLUMNS = 2 * PANEL };

/* `column` holds s, and is overwritten. */
static void add_column(const struct simd *simd, int64_t rows, const double *log_weights,
                       double *column, double *peak, double *sum) {
    static const struct profile decay = {.shape = SHAPE_EXP, .scale = 1, .amplitude = 1};
    double least = INFINITY;
#pragma omp simd reduction(min : least)
    for (int64_t i = 0; i < rows; i++) {
        column[i] -= log_weights[i];
        least = column[i] < least ? column[i] : least;
    }
    if (least == INFINITY)
        return;
    if (-least > *peak) {
        *sum *= exp(*peak + least);
        *peak = -least;
    }
    for (int64_t i = 0; i < rows; i++)
        column[i] += *peak;
    for (int64_t i = rows; i < padded(rows); i++)
        column[i] = 0;
    simd->apply(&decay, padded(rows), column);
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < rows; i++)
        total += column[i];
    *sum += total;
}

bool tiles_log_sums(context *ctx, const struct packed *a, const struct packed *b,
                    const double *weights, double *peaks, double *sums) {
    const struct kernel *kernel = a->kernel;
    int64_t rows = a->points.count;
    int64_t columns = b->points.count;
    struct pool pool = {.ctx = ctx};
    double *log_weights = NEW(&pool, rows, double);
    struct tile_workspace workspace =
        kernel_workspace(&pool, kernel, rows, min64(columns, STRIP_COLUMNS));
    if (!log_weights || !workspace.values) {
        pool_release(&pool);
        return false;
    }
    for (int64_t i = 0; i < rows; i++)
        log_weights[i] = log(weights[i]);
    for (int64_t j = 0; j < columns; j++) {
        peaks[j] = -INFINITY;
        sums[j] = 0;
    }
    struct profile exponent = kernel->terms[0].profile;
    exponent.shape = SHAPE_IDENTITY;
#pragma omp parallel for schedule(dynamic)
    for (int64_t first = 0; first < columns; first += STRIP_COLUMNS) {
        double *tile = thread_workspace(workspace);
        int64_t end = min64(first + STRIP_COLUMNS, columns);
        for (int64_t i = 0; i < rows; i += TILE) {
            struct span span = span_at(i, rows, first, end);
            term_tile(a, b, 0, &exponent, span, tile);
            for (int64_t j = first; j < end; j++)
                add_column(kernel->simd, span.rows, log_weights + i,
                           tile + (j - first) * padded(span.rows), &peaks[j], &sums[j]);
        }
    }
    pool_release(&pool);
    return true;
}
