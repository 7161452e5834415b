/* What a preconditioner provides: an approximate inverse of S K S + D, and what that takes. Each is
 * a row of PRECONDITIONERS in preconditioner.h. Costs are in the units of solver.h. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_TYPE_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_TYPE_H

#include "linalg/cost.h"
#include "solve/linear/preconditioner/pivoted_cholesky.h"
#include "solve/linear/solver.h"

/* Bytes on a rank. */
struct footprint {
    double peak;  /* while it is built, the growing of L included */
    double kept;  /* afterwards */
    double extra; /* to ask of the budget before build(), beyond what was planned with L */
};

struct preconditioner_cost {
    double build;       /* once L is there */
    double entries;     /* of the precision's size, which each application reads twice */
    double other_bytes; /* that an application reads besides */
};

/* What is known of the spectrum once L has some rank. */
struct spectrum_hint {
    double gain;  /* what one more column would take from the trace */
    double floor; /* that the eigenvalues are taken to stay above */
};

struct preconditioner_request {
    const struct linear_system *system;
    const struct linear_problem *problem;
    struct preconditioner_size size;
    struct pivoted_cholesky *factor; /* of that rank; build() may use it up */
};

struct preconditioner_type {
    /* It is built on L, the low-rank factor that is grown while the choice is made. */
    bool has_low_rank;

    /* One that conditions on neighbours needs a kernel that falls with distance. It lists the
     * counts to choose from, up to a 0, and says what has so many. NULL for any other. */
    const int64_t *neighbor_counts;
    const char *neighbors_of;

    /* None of these is collective. Plans call the first two, without the problem's diagonal. The
     * iterations only steer the choice: a solve that falls behind them is given up. */
    struct footprint (*footprint)(const struct linear_problem *problem,
                                  const struct preconditioner_size *size);
    struct preconditioner_cost (*cost)(const struct linear_problem *problem,
                                       const struct preconditioner_size *size);
    double (*iterations)(const struct linear_problem *problem,
                         const struct preconditioner_size *size, struct spectrum_hint hint);

    /* Collective. Returns the state for apply(), which lasts as long as the pool; or NULL. */
    void *(*build)(struct pool *pool, const struct preconditioner_request *request);

    /* Collective. Multiplies by the inverse, or by any constant positive multiple of it. */
    operator_product *apply;
};

/* The time of flops on L, and of reading it, over those times on the CPU. */
struct low_rank_shares {
    double flops, bytes;
};

static inline struct low_rank_shares low_rank_shares(const struct linear_problem *problem,
                                                     enum precision precision) {
    const struct device_rates *rates = problem->place.device;
    if (!rates)
        return (struct low_rank_shares){.flops = 1, .bytes = 1};
    return (struct low_rank_shares){.flops = device_time_share(rates, precision),
                                    .bytes = device_memory_cost(rates, 1) / READ_COST};
}

/* The share of the floor that K itself provides: near 1 for a rough kernel with little noise. */
static inline double roughness(const struct linear_problem *problem, double floor) {
    return floor > 0 ? 1 - problem->diagonal->smallest_shift / floor : 0;
}

/* The iterations where a diagonal stands for all that L leaves. The condition number is then
 * 1 + |what is left of K| / D, and that norm is a small multiple of the gain. */
static inline double iterations_with_diagonal(const struct linear_problem *problem, double gain,
                                              double floor) {
    floor = fmax(floor, DBL_EPSILON * problem->diagonal->trace);
    return 0.5 * problem_digits(problem) * sqrt(0.1 + 1.5 * gain / floor);
}

/* The iterations for this tolerance, over those for 1e-8. */
static inline double relative_digits(const struct linear_problem *problem) {
    return problem_digits(problem) / log(1e8);
}

#endif
