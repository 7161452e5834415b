/* The fit of svc and svr: tuning and cross-validation, and then training on all rows. */
#include "core/report.h"
#include "core/text/text.h"
#include "methods/summary/chosen.h"
#include "methods/svm/svm.h"

#include <stdio.h>

static bool record_sigmoids(struct fit *fit, const struct svm_machine *machine) {
    double *slopes = NEW(&fit->pool, machine->count, double);
    double *offsets = NEW(&fit->pool, machine->count, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t p = 0; p < machine->count; p++) {
        slopes[p] = machine->sigmoids[p].slope;
        offsets[p] = machine->sigmoids[p].offset;
    }
    const char *slope = model_record(fit->model, "platt_slope", slopes, machine->count);
    note(fit->ctx, "log odds from decisions: slope %s, offset %s", slope,
         model_record(fit->model, "platt_offset", offsets, machine->count));
    return true;
}

void svm_add_cost(struct learner *learner, const options *opts, struct svm_task *task,
                  double suggested) {
    struct tunable *cost = &learner_add(learner, opts, "cost", &task->cost, suggested)->tunable;
    cost->at_lower = "the fit is almost a constant; try another kernel, or other features";
    cost->at_upper = "the rows are fitted almost exactly, as if they had no noise";
}

bool svm_fit(struct fit *fit, struct svm_task *task, const struct learner *learner) {
    struct svm_machine machine;
    if (!fit_select(fit, learner) || !svm_train(&fit->pool, task, NULL, &machine))
        return false;
    if (task->class_count == 0)
        fit->rough_fitted = machine.fitted;
    chosen_numbers(fit, "cost", &task->cost, 1);
    model_record(fit->model, "cost", &task->cost, 1);
    note(fit->ctx, "cost: %s", show_number(task->cost).text);
    if (task->balanced || task->class_weights)
        model_record(fit->model, "class_weights", machine.class_weights, task->class_count);
    if (!svm_keep(fit, task, &machine) || !svm_report_objectives(fit, &machine))
        return false;
    if (fit->model->layout.total == 0)
        warning(fit->ctx,
                "no row is a support vector, so the model is a constant; give a smaller %s",
                fit->model->schema.class_count ? "--tolerance" : "--epsilon and --tolerance");
    return !task->calibrates || record_sigmoids(fit, &machine);
}

static struct estimate estimate_fit(struct forecast *f, int64_t rows) {
    const struct workload *w = f->workload;
    if (w->columns > 2)
        return svm_pairs_estimate(f, rows);
    return qp_estimate(w->kernel, w->kind, f->place, rows, w->point_bytes + w->packed_bytes,
                       f->room);
}

void svm_forecast(struct forecast *f) {
    struct selection selection = selection_from(f->opts);
    int64_t n = f->workload->rows;
    int64_t columns = f->workload->columns;
    bool calibrates = option_given(f->opts, "probability");
    int64_t outputs = calibrates ? 3 + columns : 2;
    int64_t warm_columns = learner_searches(f->opts) ? max64(1, columns - 1) : 0;
    forecast_hold(f, learner_bytes(f->opts, grid_share(f->place, n), outputs, warm_columns));
    struct estimate *solve = forecast_learner(f, estimate_fit);
    if (calibrates) {
        int64_t calibrated_fits = 1;
        if (selection.writes)
            calibrated_fits += learner_validation_fits(&selection);
        solve->work = work_plus(solve->work, (double)(CALIBRATION_FOLDS * calibrated_fits),
                                estimate_fit(f, n).work);
    }
    if (solve->bound)
        snprintf(f->remark, sizeof f->remark, "with a full cache of columns, which few fits reach");
    f->solver = "smo";
    forecast_prediction(f, n);
}
