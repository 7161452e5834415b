/* The posterior of --neighbors. Each new row is kriged from the residuals of the rows near it, so
 * the model has those in place of coefficients. */
#include "methods/gp/algebra/kriging.h"
#include "methods/gp/algebra/neighbors.h"
#include "methods/gp/posteriors/posterior.h"

static bool serves(const struct gp_problem *problem) {
    return gp_approximates(problem->settings, problem->rows);
}

static void forecast(struct forecast *f, const struct gp_problem *problem) {
    gp_forecast_conditioning(f, problem);
    gp_forecast_local_held_out(f, problem);
    gp_forecast_kriging(f, problem, forecast_prediction(f, 0));
}

static bool condition(struct gp_fit *f) {
    model *m = f->fit->model;
    model_hold_residuals(m);
    return gp_neighbors_condition(f, m->residuals);
}

static bool load(model *m, const json_t *value) {
    model_hold_residuals(m);
    return gp_kriging_load(m, value);
}

const struct gp_posterior gp_local_posterior = {.serves = serves,
                                                .forecast = forecast,
                                                .is_local = true,
                                                .check = gp_neighbors_check,
                                                .condition = condition,
                                                .hold_out = gp_neighbors_hold_out,
                                                .predict = gp_krige,
                                                .without_joint = GP_KRIGING_WITHOUT_JOINT,
                                                .setting = "neighbors",
                                                .save = gp_kriging_save,
                                                .load = load,
                                                .release = gp_kriging_release};
