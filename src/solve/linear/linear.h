/* Linear systems in the Gram operator:
 *
 *     (S K S + D) x + H b = y,    H^T x = 0,
 *
 * where the optional basis H holds what is fitted without a penalty, such as an intercept. Every
 * answer is checked against K in double precision. Everything here is collective. */
#ifndef MERCER_SOLVE_LINEAR_LINEAR_H
#define MERCER_SOLVE_LINEAR_LINEAR_H

#include "core/options.h"
#include "operator/gram.h"

enum solver { SOLVER_AUTO, SOLVER_CHOLESKY, SOLVER_MIXED, SOLVER_CG };
extern const char *const solver_names[];

/* Up to this order, `auto` factors without a look at the spectrum. */
enum { SMALL_ORDER = 2500 };

/* The solver that is tried first; the rest is for conjugate gradients. */
struct linear_choice {
    enum solver solver;
    enum precision storage, factor_precision;
    int64_t rank;      /* of the preconditioner */
    double iterations; /* expected */
};

struct linear_settings {
    enum solver solver;
    double tolerance;
    int64_t max_iterations;          /* 0 leaves it to the solver */
    bool quiet;                      /* no notes or warnings: for inner solves */
    struct linear_choice *foresight; /* if set, the choice goes here and nothing is solved */
};

/* Not collective. From --solver, --tolerance and --max-iterations. */
struct linear_settings linear_settings_from(const options *opts);

struct linear_system {
    struct gram *gram;
    struct gram_form form;
    int64_t basis_count;
    const double *basis;
    const struct matrix *factor; /* from linear_factor(), if the caller has it already */
    const int64_t *lines;        /* of the rows, for messages; optional */
    const char *shift_option;    /* the option that raises D, such as "--lambda" */
};

/* The arrays are the caller's; all but `x` are optional. */
struct linear_solution {
    double *x;
    double *b;         /* basis_count x columns */
    double *residuals; /* per column: |y - A x - H b| over |y| without its part along H */
    double *energies;  /* per column: x^T S K S x */

    enum solver solver; /* the one that gave the answer */
    int64_t iterations;
    double residual; /* the largest */
    double flops;    /* of the factorisation that gave the answer */
};

bool linear_solve(const struct linear_system *system, const struct linear_settings *settings,
                  int64_t columns, const double *y, struct linear_solution *solution);

/* Assembles S K S + D and factors it in double precision, within the memory budget. A matrix that
 * is not positive definite fails with MERCER_ERROR_NUMERICAL, naming the rows and a cure. */
bool linear_factor(struct pool *pool, const struct linear_system *system, struct matrix *factor);

/* Not collective. For a direct solve, which returns whatever residual it reached. */
void linear_warn_of_residual(context *ctx, const struct linear_settings *settings, double residual,
                             const char *shift_option);

/* Not collective. Sets the report's `solver`, `iterations` and `gflops`. */
void linear_report(context *ctx, const struct linear_solution *solution);

#endif
