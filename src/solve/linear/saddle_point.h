/* Turns any approximate inverse of S K S + D into checked solutions of the whole system, basis
 * included. Everything here is collective. */
#ifndef MERCER_SOLVE_LINEAR_SADDLE_POINT_H
#define MERCER_SOLVE_LINEAR_SADDLE_POINT_H

#include "solve/linear/cg.h"
#include "solve/linear/system.h"

struct attempt {
    struct linear_operator *inverse; /* NULL, with `exact`, checks the solution's present x */
    bool exact;                      /* one application is the answer */
    enum accuracy accuracy;          /* of the products between checks */
    double trust;                    /* as in cg.h; 0 where those are exact */
    double tolerance;
    int64_t most, overtime; /* iterations for each block of columns, as in cg.h */
    bool give_up_early;
};

/* Fills the solution's arrays, and its effort's `iterations` and `residual`. */
bool saddle_point_solve(const struct linear_system *system, const struct attempt *attempt,
                        int64_t columns, const double *y, struct linear_solution *solution,
                        enum cg_end *end);

/* Not collective. */
double saddle_point_bytes(struct placement place, int64_t n, int64_t columns);

#endif
