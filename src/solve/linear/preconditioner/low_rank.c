/* The preconditioner L L^T + E with a diagonal E: D, plus the mean diagonal of what L L^T leaves of
 * S K S. It suits a smooth kernel, whose spectrum falls fast. */
#include "solve/linear/preconditioner/preconditioner.h"
#include "solve/linear/preconditioner/woodbury.h"

/* G = E^-1/2. */
struct diagonal_root {
    int64_t rows;
    double values[];
};

static void scale_rows(const struct diagonal_root *g, int64_t columns, const double *in,
                       int64_t in_stride, double *out, int64_t out_stride) {
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = 0; i < g->rows; i++)
            out[i + c * out_stride] = in[i + c * in_stride] * g->values[i];
}

static bool apply_root(const void *state, int64_t columns, const double *in, double *out,
                       int64_t stride) {
    const struct diagonal_root *g = state;
    scale_rows(g, columns, in, g->rows, out, stride);
    return true;
}

static bool apply_root_transposed(const void *state, int64_t columns, const double *in,
                                  int64_t stride, double *out) {
    const struct diagonal_root *g = state;
    scale_rows(g, columns, in, stride, out, g->rows);
    return true;
}

static void *build(struct pool *pool, const struct preconditioner_request *request) {
    const struct pivoted_cholesky *factor = request->factor;
    const struct system_diagonal *diagonal = request->problem->diagonal;
    enum precision precision = request->size.precision;
    int64_t rows = factor->layout->count;
    struct diagonal_root *g = pool_allocate(pool, 1, sizeof *g + (size_t)rows * sizeof(double));
    if (!agree(pool->ctx))
        return NULL;
    double mean_remaining = factor->trace / (double)factor->layout->total;
    /* E must outweigh the rounding in L^T L. */
    double least =
        fmax(4 * precision_epsilon(precision) * diagonal->trace, 1e-20 * diagonal->largest_total);
    g->rows = rows;
    for (int64_t i = 0; i < rows; i++) {
        double e = fmax(system_shift(request->system, i) + mean_remaining, least);
        g->values[i] = sqrt(diagonal->largest_total / e);
    }
    tall_scale_rows(factor->l, g->values);
    struct inverse_root root = {
        .state = g, .apply = apply_root, .apply_transposed = apply_root_transposed};
    return woodbury_create(pool, root, factor->l, precision);
}

/* Where the rounding in L^T L passes the floor, E has to be larger than it should. */
static double iterations(const struct linear_problem *problem,
                         const struct preconditioner_size *size, struct spectrum_hint hint) {
    double rounding = size->precision == SINGLE ? FLT_EPSILON * problem->diagonal->trace : 0;
    double gain = hint.gain;
    if (!(rounding < problem->likely_floor))
        gain += 3 * rounding;
    return iterations_with_diagonal(problem, gain, hint.floor);
}

/* Beside a GPU, which holds L, the host sees only a block of K's columns, and any sum of the ranks'
 * capacitance matrices. */
static struct footprint footprint(const struct linear_problem *problem,
                                  const struct preconditioner_size *size) {
    if (!problem->place.device)
        return woodbury_footprint(problem, size);
    int64_t rows = grid_share(problem->place, problem->traits.order);
    double values = (double)(problem->traits.product.has_tiles ? rows * PIVOT_BLOCK : rows);
    if (grid_ranks(problem->place) > 1)
        values += (double)size->rank * (double)size->rank;
    return (struct footprint){.peak = values * sizeof(double)};
}

const struct preconditioner_type low_rank_preconditioner = {.has_low_rank = true,
                                                            .footprint = footprint,
                                                            .cost = woodbury_cost,
                                                            .iterations = iterations,
                                                            .build = build,
                                                            .apply = woodbury_apply};
