/* One pass over the rows gives Z = G [Q y], and sums of Z's products with its derivatives. */
#ifndef MERCER_SOLVE_GP_ORDERED_PASS_H
#define MERCER_SOLVE_GP_ORDERED_PASS_H

#include "solve/gp/ordered_repeats.h"
#include "solve/linear/conditional.h"

/* A thread's sums. Each has a row of the conditional's `sides` for each entry. */
enum sum {
    SUM_GROWTH,      /* d log v */
    SUM_OWN,         /* Z_y dZ_y, over the targets */
    SUM_INFORMATION, /* for each parameter */
    SUM_BASIS,       /* Z_Q dZ, for each column of Z and then of Q */
    SUM_TARGETS,     /* Z_y dZ_Q, for each target and then column of Q */
    SUM_END
};

struct likelihood_pass {
    context *ctx;
    struct pool pool;
    const struct ordered *o;
    int64_t rows, q, width;
    double noise;
    struct pooled_rows pooled;
    struct packed packed;
    struct conditional *conditionals;

    /* Over this rank's positions; 0 for a row that does not count. */
    double *whitened, *variances;
    double amplification; /* the most that a row's prior exceeds its variance */
    int64_t failed;       /* the least row whose set cannot be factored */

    bool sloped;
    int64_t order, sides, starts[SUM_END + 1];
    double *sums, *products; /* a part for each thread */
};

/* Collective. If it is `sloped`, the sums are about these parameters and then the noise. Release
 * the pass's pool even after a failure. */
bool ordered_pass(const struct ordered *o, const struct kernel *kernel, double noise, bool sloped,
                  int64_t count, double *const *parameters, struct likelihood_pass *p);

static inline void add_multiple(int64_t count, double multiple, const double *values, double *to) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] += multiple * values[i];
}

#endif
