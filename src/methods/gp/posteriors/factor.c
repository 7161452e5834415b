/* The exact posterior of any kernel, from a Cholesky factor for each group of targets. */
#include "core/memory/memory.h"
#include "linalg/factor/cholesky.h"
#include "methods/gp/algebra/factors.h"
#include "methods/gp/algebra/held_out.h"
#include "methods/gp/algebra/spread.h"
#include "methods/gp/posteriors/posterior.h"

static bool serves(const struct gp_problem *problem) {
    (void)problem;
    return true;
}

static bool prepare(struct gp_fit *f) {
    const struct fit *fit = f->fit;
    const char *cure = "use more nodes, fewer rows (--train-rows), or --mean-only";
    if (gp_spread_option(&f->settings))
        cure = "use more nodes, or fewer rows (--train-rows)";
    double bytes = dense_factor.estimate(fit->grid.place, fit->rows->layout.total).bytes;
    return memory_require(fit->ctx, bytes, "the factorisation behind the deviations",
                          gp_memory_cure(f, cure));
}

static bool condition(struct gp_fit *f) {
    return gp_solve(f, GP_KEEP_FACTORS);
}

static bool find_variances(model *m, const struct dataset *batch, double *variances) {
    const struct gp *gp = m->cache;
    bool ok = true;
    for (int64_t g = 0; ok && g < gp->group_count; g++)
        ok = gp_variances_by_factor(m, g, batch, variances + g * batch->layout.count);
    return ok;
}

static void forecast(struct forecast *f, const struct gp_problem *problem) {
    double one = gp_factor_bytes(problem);
    struct estimate *solving = gp_forecast_solve(f, problem, GP_KEEP_FACTORS);
    double others = gp_kept_factor_bytes(f, problem, solving->bytes - one) - one;
    solving->bytes += others;
    if (gp_cross_validates(problem->settings))
        gp_forecast_held_out(f, problem)->bytes += others;
    struct estimate *predicting = gp_forecast_expansion(f, problem);
    if (f->workload->predicted == 0)
        return;
    struct estimate spread = gp_spread_estimate(f, problem, 0.9 * f->room - one);
    predicting->bytes += spread.bytes + cholesky_workspace_bytes(f->place, problem->rows, DOUBLE);
    predicting->bytes += gp_kept_factor_bytes(f, problem, predicting->bytes);
    predicting->spare = spread.spare;
    predicting->work = work_plus(predicting->work, (double)gp_group_count(problem), spread.work);
}

const struct gp_posterior gp_factor_posterior = {.serves = serves,
                                                 .forecast = forecast,
                                                 .prepare = prepare,
                                                 .condition = condition,
                                                 .hold_out = gp_hold_out_by_factors,
                                                 .variances = find_variances,
                                                 .joint = gp_joint_by_factor};
