/* Turns any approximate inverse of S K S + D into checked solutions of the whole system, basis
 * included. Everything here is collective. */
#ifndef MERCER_SOLVE_LINEAR_SADDLE_POINT_H
#define MERCER_SOLVE_LINEAR_SADDLE_POINT_H

#include "solve/linear/cg.h"
#include "solve/linear/system.h"

struct saddle_point_method {
    struct linear_operator *inverse; /* NULL, with `exact`, checks the solution's present x */
    bool exact;                      /* one application is the answer */

    /* Otherwise it preconditions conjugate gradients, on each block of columns. */
    enum accuracy accuracy;      /* of the products between checks */
    struct cg_stopping stopping; /* its `check_factor` may be 0 where those are exact */
};

/* Fills the solution's arrays, and its effort's `iterations` and `residual`. */
bool saddle_point_solve(const struct linear_system *system,
                        const struct saddle_point_method *method, int64_t columns, const double *y,
                        struct linear_solution *solution, enum cg_end *end);

/* Not collective. */
double saddle_point_bytes(struct placement place, int64_t n, int64_t columns);

#endif
