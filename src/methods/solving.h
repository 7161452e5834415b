/* The options and the report of the methods that solve linear systems. */
#ifndef MERCER_METHODS_SOLVING_H
#define MERCER_METHODS_SOLVING_H

#include "methods/method.h"

extern const struct option linear_options[];

#define TOLERANCE_OPTION                                                                           \
    {                                                                                              \
        "tolerance", OPTION_FRACTION, "V", "1e-8", GROUP_RUNNING,                                  \
            .help =                                                                                \
                "the true relative residual to reach; left out, a direct solver may leave 1e-4"    \
    }

/* For a list of solvers, as the argument of --solver. */
#define SOLVER_CHOICE(name) "|" #name

/* The residual that a direct solve may leave: a written --tolerance, or else the usual limit. */
double rounding_limit_from(const options *opts);

struct linear_settings linear_settings_from(const options *opts);

/* For `check`. Refuses --preconditioner where nothing would use it. */
bool check_preconditioner(const options *opts);

/* The same, and --max-iterations with a direct solver, where the fit is one linear solve. */
bool check_linear_options(const options *opts);

/* For `known_shift`, where that is --lambda, or else the pilot's. */
bool shift_is_lambda(struct fit *fit, double *shift);

/* Sets the report's `solver`, `iterations` and `gflops`. */
void linear_report(context *ctx, const struct linear_effort *effort);

#endif
