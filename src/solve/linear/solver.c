#include "solve/linear/solver.h"

bool linear_attempt(struct linear_run *run, struct saddle_point_method method, int64_t usual_limit,
                    double affordable) {
    int64_t limit = run->settings->max_iterations ? run->settings->max_iterations : usual_limit;
    int64_t planned = (int64_t)fmin((double)limit, fmax(affordable, 4));
    method.stopping.tolerance = run->settings->tolerance;
    method.stopping.give_up_early = isfinite(affordable);
    method.stopping.max_iterations = planned;
    method.stopping.extra_iterations = min64(planned, limit - planned);
    return saddle_point_solve(run->system, &method, run->problem.columns, run->y, run->solution,
                              &run->end);
}
