/* Vecchia's approximation of the whole matrix as a preconditioner: each row is conditioned on its
 * nearest earlier ones. It suits maps. */
#include "solve/linear/preconditioner/preconditioner.h"
#include "solve/linear/preconditioner/sparse_remainder.h"

static const int64_t neighbor_counts[] = {31, 0};

static struct footprint footprint(const struct linear_problem *problem,
                                  const struct preconditioner_size *size) {
    return sparse_remainder_footprint(problem, size, 1);
}

static struct preconditioner_cost cost(const struct linear_problem *problem,
                                       const struct preconditioner_size *size) {
    return sparse_remainder_cost(problem, size, 1);
}

/* The constants are fits to runs on maps. In more dimensions, so few neighbours gain nothing. */
static double iterations(const struct linear_problem *problem,
                         const struct preconditioner_size *size, struct spectrum_hint hint) {
    (void)size;
    double with_diagonal = iterations_with_diagonal(problem, problem->diagonal->trace, hint.floor);
    if (problem->traits.dimensions > MAP_DIMENSIONS)
        return with_diagonal;
    if (roughness(problem, hint.floor) > 0.5)
        return relative_digits(problem) * 12;
    return relative_digits(problem) * fmax(24, 0.5 * sqrt(with_diagonal));
}

static void *build(struct pool *pool, const struct preconditioner_request *request) {
    return sparse_remainder_build(pool, request, 1);
}

const struct preconditioner_type rows_preconditioner = {.neighbor_counts = neighbor_counts,
                                                        .neighbors_of = "row",
                                                        .footprint = footprint,
                                                        .cost = cost,
                                                        .iterations = iterations,
                                                        .build = build,
                                                        .apply = woodbury_apply};
