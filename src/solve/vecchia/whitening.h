/* One pass over the rows gives Z = G [Q y], where G is Vecchia's factor, and sums of Z's products
 * with its derivatives. G is made row by row, and is not kept. */
#ifndef MERCER_SOLVE_VECCHIA_WHITENING_H
#define MERCER_SOLVE_VECCHIA_WHITENING_H

#include "solve/vecchia/contrasts.h"
#include "solve/vecchia/row.h"

/* A thread's sums. Each entry of one is a row of `sides` values, as in row.h. */
enum whitening_sum {
    SUM_LOG_VARIANCE, /* d log v */
    SUM_OWN,          /* Z_y dZ_y, over the targets */
    SUM_INFORMATION,  /* an entry for each derivative */
    SUM_BASIS,        /* Z_Q dZ, for each column of Z and then of Q */
    SUM_TARGETS,      /* Z_y dZ_Q, for each target and then column of Q */
    SUM_END
};

/* The derivatives are by these parameters, and then by the noise. */
struct whitening_request {
    const struct kernel *kernel;
    double noise;
    bool with_derivatives;
    int64_t count; /* 0 without derivatives */
    double *const *parameters;
};

struct whitening {
    struct pool pool;
    const struct vecchia_group *group;
    struct whitening_request request;
    int64_t rows, q, width;
    struct pooled_rows pooled;
    const struct block_source *source;
    struct vecchia_row *thread_rows;

    /* By place, without the halo; 0 for a row that does not count. */
    double *whitened, *variances;
    double amplification; /* the largest ratio of a row's prior to its variance */
    int64_t failed;       /* the least row whose set cannot be factored, or INT64_MAX */

    int64_t derivatives, sides, starts[SUM_END + 1];
    double *sums, *products; /* a part for each thread */
};

/* Collective. Release its pool even after a failure. */
bool vecchia_whiten(const struct vecchia_group *group, struct whitening_request request,
                    struct whitening *w);

static inline void add_multiple(int64_t count, double multiple, const double *values, double *to) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] += multiple * values[i];
}

#endif
