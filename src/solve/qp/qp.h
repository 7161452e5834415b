/* The quadratic programme behind the support vector machines, with one coefficient per row:
 *
 *     min 1/2 a^T K a - y^T a + epsilon |a|_1,    lower <= a <= upper,    sum a given.
 *
 * For a sum of zero it is the dual of fitting f = K a + offset. The loss is then zero where
 * |y - f| <= epsilon, and has the slopes `upper` and `lower` on either side. */
#ifndef MERCER_SOLVE_QP_QP_H
#define MERCER_SOLVE_QP_QP_H

#include "core/memory/estimate.h"
#include "kernel/kernel.h"
#include "linalg/grid.h"

/* Arrays cover the points. lower <= 0 <= upper; a row with both zero is only predicted. */
struct qp_problem {
    const struct kernel *kernel;
    const struct layout *layout;
    const struct points *points;
    const double *targets, *lower, *upper;
    double epsilon;
    double sum;
    const double *start; /* within the bounds, and with that sum; NULL for zeros */
    bool rescales; /* start from its best multiple within the bounds; only for a sum of zero */
    struct qp_store *store; /* optional: the source of all kernel values; see store.h */
};

/* A row's bound on the side of this value. */
static inline double qp_bound_beyond(const struct qp_problem *problem, int64_t row, double value) {
    return value > 0 ? problem->upper[row] : problem->lower[row];
}

struct qp_settings {
    double tolerance;       /* on the largest violation of optimality by any two rows */
    int64_t max_iterations; /* steps on two rows; 0 for a limit that grows with the rows */
    double cache_bytes;     /* for columns of K, on this rank */
};

struct qp_figures {
    double offset;
    double objective; /* as above */
    double gap;       /* between the primal and the dual: the objective's error is no larger */
    double squared_norm;
    double violation, iterations;
};

/* The caller gives the arrays. */
struct qp_solution {
    double *coefficients;
    double *fitted; /* f at each row; may be NULL */
    struct qp_figures figures;
};

/* Collective; any thread may run it in a context_alone(). Fails with MERCER_ERROR_NUMERICAL if it
 * cannot reach the tolerance. Under a checkpoint it is a stage. */
bool qp_solve(context *ctx, const struct qp_problem *problem, const struct qp_settings *settings,
              struct qp_solution *solution);

/* Not collective. What a rank needs beside the points and the cache, for its `rows` of `total`,
 * where one point takes `point_bytes`. */
double qp_bytes(int64_t total, int64_t rows, double point_bytes);

/* Not collective. What a rank may give to the cache, where it has `room` beside the above. */
double qp_cache_bytes(double room);

/* Not collective. The whole solve on a rank with so much room. */
struct estimate qp_estimate(const struct kernel *kernel, const struct point_kind *kind,
                            struct placement place, int64_t total, double point_bytes, double room);

/* Not collective. The `point_bytes` of these points under this kernel, as stored and as packed. */
double qp_point_bytes(const struct kernel *kernel, const struct points *points);

#endif
