/* The posterior of --neighbors with --exact-mean. The mean is an expansion, by any linear solver.
 * The likelihood, the variances and the held-out errors are those of the neighbours. */
#include "methods/gp/algebra/factors.h"
#include "methods/gp/algebra/kriging.h"
#include "methods/gp/algebra/neighbors.h"
#include "methods/gp/posteriors/posterior.h"

static bool serves(const struct gp_problem *problem) {
    return problem->settings->exact_mean && gp_approximates(problem->settings, problem->rows);
}

static void forecast(struct forecast *f, const struct gp_problem *problem) {
    gp_forecast_conditioning(f, problem);
    forecast_gram(f);
    gp_forecast_solve(f, problem, GP_ANY_SOLVER);
    gp_forecast_local_held_out(f, problem);
    struct estimate *predicting = gp_forecast_expansion(f, problem);
    if (!problem->settings->mean_only)
        gp_forecast_kriging(f, problem, predicting);
}

static bool condition(struct gp_fit *f) {
    const model *m = f->fit->model;
    double *residuals = NEW(&f->fit->pool, m->layout.count * m->width, double);
    return agree(m->ctx) && gp_neighbors_condition(f, residuals) && gp_solve(f, GP_ANY_SOLVER);
}

static bool find_variances(model *m, const struct dataset *batch, double *variances) {
    return gp_krige(m, batch, NULL, variances);
}

const struct gp_posterior gp_exact_mean_posterior = {.serves = serves,
                                                     .forecast = forecast,
                                                     .is_local = true,
                                                     .check = gp_neighbors_check,
                                                     .condition = condition,
                                                     .hold_out = gp_neighbors_hold_out,
                                                     .variances = find_variances,
                                                     .without_joint = GP_KRIGING_WITHOUT_JOINT,
                                                     .setting = "deviation_neighbors",
                                                     .save = gp_kriging_save,
                                                     .load = gp_kriging_load,
                                                     .release = gp_kriging_release};
