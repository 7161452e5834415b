/* Vecchia's approximation of A = S K S + D, or of what a low-rank factor leaves of it: a sparse G
 * with G^T G close to the inverse. A block's rows of G are the last rows of C^-1, where C is the
 * Cholesky factor of A on the members of its set. A set may have thousands of members, so this
 * works through LAPACK, in either precision; row.h is for small sets and their derivatives. G takes
 * arrays over the system's layout to arrays over the positions of the sets' index. Everything that
 * returns bool is collective. */
#ifndef MERCER_SOLVE_VECCHIA_FACTOR_H
#define MERCER_SOLVE_VECCHIA_FACTOR_H

#include "linalg/dense.h"
#include "solve/vecchia/conditioning_sets.h"

/* The matrix to approximate is unit (S K S + D) - L L^T. Arrays are over the sets' layout. */
struct vecchia_factor_request {
    const struct kernel *kernel;
    const struct points *points;
    const double *scale, *shift; /* NULL is S = I, or D = 0 */
    double unit;
    enum precision precision; /* of the work, of G, and of the two below */

    int64_t rank;
    const void *low_rank; /* L, row-major */
    void *whitened;       /* receives G L, column-major, */
    int64_t stride;       /* with this stride */
};

struct vecchia_factor {
    const struct conditioning_sets *sets; /* borrowed */
    enum precision precision;
    int64_t *offsets; /* of each block's rows of G, held as columns padded to whole panels */
    void *values;
    int64_t repaired; /* sets, on all ranks, that factored only with more on their diagonal */
};

bool vecchia_factor_create(struct pool *pool, const struct conditioning_sets *sets,
                           const struct vecchia_factor_request *request,
                           struct vecchia_factor *factor);

/* out = G in, and out = G^T in. `stride` is that of the array over the positions. */
bool vecchia_factor_apply(const struct vecchia_factor *factor, int64_t columns, const double *in,
                          double *out, int64_t stride);
bool vecchia_factor_apply_transposed(const struct vecchia_factor *factor, int64_t columns,
                                     const double *in, int64_t stride, double *out);

/* What G takes on a rank with so many rows; what making it takes besides; and its flops a row. */
double vecchia_factor_bytes(struct sparsity_pattern pattern, int64_t rows,
                            enum precision precision);
double vecchia_factor_workspace(struct sparsity_pattern pattern, int64_t rank,
                                enum precision precision);
double vecchia_factor_flops(struct sparsity_pattern pattern, int64_t rank);

#endif
