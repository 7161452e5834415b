/* A factorisation S K S + D = L L^T, exact or approximate. Everything that takes a factor is
 * collective, and arrays are over the system's layout. */
#ifndef MERCER_SOLVE_LINEAR_FACTOR_H
#define MERCER_SOLVE_LINEAR_FACTOR_H

#include "core/memory/estimate.h"
#include "solve/linear/system.h"

struct factor_type {
    struct estimate (*estimate)(struct placement place, int64_t n);

    /* An approximate one may make `attempts`, and leave `definite` false. An exact one fails with
     * MERCER_ERROR_NUMERICAL instead, naming the rows. */
    bool (*build)(struct factor *factor, const struct linear_system *system,
                  const struct system_diagonal *diagonal, int attempts);

    /* Overwrites the values with L^-1 times them for `ops` "N", L^-T for "T", and both for "NT". */
    bool (*solve)(const struct factor *factor, const char *ops, int64_t columns, double *values);
    bool (*log_determinant)(const struct factor *factor, double *value);

    /* The diagonal of (L L^T)^-1. It may overwrite the factor, which then solves no more. */
    bool (*inverse_diagonal)(const struct factor *factor, double *diagonal);
};

struct factor {
    const struct factor_type *type;
    struct pool pool;
    const struct layout *layout;
    bool definite;
    struct matrix *lower; /* of a dense one: L, and L^-1 after inverse_diagonal() */
};

/* ScaLAPACK's Cholesky factor. The second is of a multiple of the matrix in single precision, with
 * as little added to the diagonal as works, and offers solves alone. */
extern const struct factor_type dense_factor, single_factor;

/* Within the memory budget. It does not borrow the operator. Release it even after a failure; a
 * zeroed one is harmless. `diagonal` may be NULL. */
bool factor_create(const struct factor_type *type, const struct linear_system *system,
                   const struct system_diagonal *diagonal, int attempts, struct factor *factor);
void factor_release(struct factor *factor);

/* (L L^T)^-1 as an operator. */
struct linear_operator *factor_inverse(struct pool *pool, struct factor *factor);

/* For an exact factor that no checked solve has vouched for: fails unless it solves a seeded
 * system in a recomputed K. */
bool factor_verify(const struct factor *factor, const struct linear_system *system);

#endif
