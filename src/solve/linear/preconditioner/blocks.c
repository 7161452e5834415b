/* The preconditioner L L^T + E, where E conditions blocks of nearby rows on four times as many
 * neighbours. It suits a rough kernel in many dimensions. */
#include "solve/linear/preconditioner/preconditioner.h"
#include "solve/linear/preconditioner/sparse_remainder.h"

static const int64_t neighbor_counts[] = {128, 256, 384, 512, 768, 1024, 1536, 2048, 0};

static int64_t block_rows(const struct preconditioner_size *size) {
    return size->neighbors / 4;
}

static struct footprint footprint(const struct linear_problem *problem,
                                  const struct preconditioner_size *size) {
    return sparse_remainder_footprint(problem, size, block_rows(size));
}

static struct preconditioner_cost cost(const struct linear_problem *problem,
                                       const struct preconditioner_size *size) {
    return sparse_remainder_cost(problem, size, block_rows(size));
}

/* Neighbours explain what a rough kernel leaves, however much that is, and less of a smooth one.
 * The constants are fits to runs on maps, tables of 8 features and molecules. */
static double iterations(const struct linear_problem *problem,
                         const struct preconditioner_size *size, struct spectrum_hint hint) {
    double digits = relative_digits(problem);
    double with_diagonal = iterations_with_diagonal(problem, hint.gain, hint.floor) / digits;
    double count = 1.5 * pow(with_diagonal, 0.68);
    double rough = roughness(problem, hint.floor);
    if (rough > 0)
        count = fmin(count, 36 / sqrt(rough) * pow(256 / fmax((double)size->rank, 1), 0.2) *
                                pow((double)problem->traits.order / 20000, 0.4));
    if (problem->traits.dimensions <= MAP_DIMENSIONS)
        count = fmin(count, 2.5 * pow(with_diagonal, 0.3));
    return digits * fmax(6, count * pow(640 / (double)size->neighbors, 0.55));
}

static void *build(struct pool *pool, const struct preconditioner_request *request) {
    return sparse_remainder_build(pool, request, block_rows(&request->size));
}

const struct preconditioner_type blocks_preconditioner = {.has_low_rank = true,
                                                          .neighbor_counts = neighbor_counts,
                                                          .neighbors_of = "block",
                                                          .footprint = footprint,
                                                          .cost = cost,
                                                          .iterations = iterations,
                                                          .build = build,
                                                          .apply = woodbury_apply};
