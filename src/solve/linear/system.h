/* Linear systems in a kernel operator:
 *
 *     (S K S + D) x + H b = y,    H^T x = 0,
 *
 * where the optional basis H holds what is fitted without a penalty, such as an intercept. */
#ifndef MERCER_SOLVE_LINEAR_SYSTEM_H
#define MERCER_SOLVE_LINEAR_SYSTEM_H

#include "operator/operator.h"

struct factor;
struct linear_solver;
struct preconditioner_type;

/* Arrays are over the operator's layout. */
struct linear_system {
    struct linear_operator *kernel;
    const double *scale, *shift; /* NULL is S = I, or D = 0 */
    int64_t basis_count;
    const double *basis;
    struct factor *factor; /* an exact one, if the caller has it already */
    const int64_t *lines;  /* of the rows, for messages; optional */
};

struct linear_settings {
    const struct linear_solver *solver; /* NULL leaves the choice to linear_choose() */
    const struct preconditioner_type *preconditioner; /* NULL leaves it to the solver */
    double tolerance;                                 /* for an iteration to reach */
    double rounding_limit;  /* a direct solve may leave this residual, or the tolerance if larger */
    int64_t max_iterations; /* 0 leaves it to the solver */
    bool chosen_shift; /* by held-out error, which vouches for the fit; the user did not write it */
    bool quiet;        /* one of many inner solves, so no notes; the caller judges a direct one */
};

struct linear_effort {
    const struct linear_solver *solver; /* the one that gave the answer */
    int64_t iterations;
    double residual; /* the largest */
    double flops;    /* of the factorisations that gave the answer */
};

/* The arrays are the caller's; all but `x` are optional. */
struct linear_solution {
    double *x;
    double *b;         /* basis_count x columns */
    double *residuals; /* per column: |y - A x - H b| over |y| without its part along H */
    double *energies;  /* per column: x^T S K S x */
    struct linear_effort effort;
};

/* Collective. A solution with all its arrays. */
bool linear_solution_create(struct pool *pool, int64_t rows, int64_t basis_count, int64_t columns,
                            struct linear_solution *solution);

/* Counts one more solve in a total. */
void linear_effort_add(struct linear_effort *total, struct linear_effort effort);

/* The diagonal of S K S, and the sizes that follow from it and from D. */
struct system_diagonal {
    double *values;
    double trace, largest; /* of their magnitudes */
    double smallest_shift; /* of D */
    double largest_total;  /* on the diagonal of S K S + D; 1 if that is all zeros */
};

/* Collective. */
bool system_diagonal_create(struct pool *pool, const struct linear_system *system,
                            struct system_diagonal *diagonal);

/* About the 2-norm of the error that rounding to single precision leaves in the matrix. */
double single_precision_noise(const struct system_diagonal *diagonal);

/* The points whose Gram matrix the kernel is. */
static inline const struct points *system_points(const struct linear_operator *kernel) {
    const struct kernel *unused = NULL;
    return operator_points(kernel, &unused);
}

static inline double system_shift(const struct linear_system *system, int64_t row) {
    return system->shift ? system->shift[row] : 0;
}

#endif
