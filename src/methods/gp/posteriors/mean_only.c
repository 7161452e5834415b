/* The exact mean alone, by any linear solver. */
#include "core/memory/memory.h"
#include "methods/gp/algebra/factors.h"
#include "methods/gp/posteriors/posterior.h"
#include "solve/linear/solver.h"

/* Up to here a factor costs little, and gives the likelihood too. */
enum { FACTOR_ANYWAY_ROWS = 2500 };

static bool serves(const struct gp_problem *problem) {
    return problem->settings->mean_only;
}

/* The one decision, on ranks with so much room. */
static enum gp_factoring choose_factoring(const struct gp_settings *settings,
                                          struct placement place, double room, int64_t n) {
    bool factors = false;
    if (settings->linear.solver)
        factors = settings->linear.solver->exact;
    else if (n <= FACTOR_ANYWAY_ROWS)
        factors = dense_factor.estimate(grid_first(place), n).bytes <= room;
    return factors ? GP_DISCARD_FACTORS : GP_ANY_SOLVER;
}

static bool condition(struct gp_fit *f) {
    struct placement place = f->fit->grid.place;
    int64_t n = f->fit->rows->layout.total;
    double room = memory_room_for(f->fit->ctx, dense_factor.estimate(place, n).bytes);
    return gp_solve(f, choose_factoring(&f->settings, place, room, n));
}

static void forecast(struct forecast *f, const struct gp_problem *problem) {
    gp_forecast_solve(f, problem,
                      choose_factoring(problem->settings, f->place, f->room, problem->rows));
    gp_forecast_expansion(f, problem);
}

const struct gp_posterior gp_mean_only_posterior = {
    .serves = serves,
    .forecast = forecast,
    .condition = condition,
    .without_joint = "a model fitted with --mean-only lacks it; leave them out",
    .setting = "mean_only"};
