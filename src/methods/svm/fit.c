/* The fit of svc and svr: tuning and cross-validation, and then training on all rows. */
#include "core/report.h"
#include "core/text.h"
#include "methods/svm/svm.h"
#include "select/learner.h"
#include "select/tuning.h"

#include <stdio.h>

static bool vote_held_out(struct pool *pool, const struct svm_task *task,
                          const struct svm_machine *machine, const bool *held_out,
                          double *outputs) {
    const struct dataset *rows = task->rows;
    int64_t all = rows->layout.count;
    int64_t *chosen = NEW(pool, all, int64_t);
    double *truth = NEW(pool, all, double);
    double *winners = NEW(pool, all, double);
    double *margins = NEW(pool, all, double);
    if (!agree(task->ctx))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < all; i++)
        if (held_out[i]) {
            chosen[count] = i;
            truth[count++] = rows->targets[i];
        }

    struct svm_voters voters;
    struct points points;
    struct layout layout;
    if (points_pick(pool, &rows->points, count, chosen, &points))
        svm_voters_create(pool, task->kernel, &rows->points, rows->targets, task->class_count,
                          machine->coefficients, machine->offsets, &voters);
    if (!layout_from_count(pool, count, &layout) ||
        !svm_vote(&voters, &layout, &points, winners, truth, margins))
        return false;
    for (int64_t k = 0; k < count; k++) {
        outputs[chosen[k]] = winners[k];
        outputs[chosen[k] + all] = margins[k];
    }
    return true;
}

static bool predict_held_out(void *state, const struct dataset *rows, const bool *held_out,
                             double *outputs) {
    struct svm_task task = *(const struct svm_task *)state;
    struct pool pool = {.ctx = task.ctx};
    struct svm_machine machine;
    task.rows = rows;
    bool ok = svm_train(&pool, &task, held_out, &machine) &&
              (machine.count == 1 || vote_held_out(&pool, &task, &machine, held_out, outputs));
    for (int64_t i = 0; ok && machine.count == 1 && i < rows->layout.count; i++)
        if (held_out[i]) {
            double value = outputs[i + rows->layout.count] = machine.fitted[i];
            outputs[i] = task.class_count ? value > 0 : value;
        }
    pool_release(&pool);
    return ok;
}

static bool report_objectives(struct fit *fit, const struct svm_machine *machine) {
    double *objectives = NEW(&fit->pool, machine->count, double);
    double *gaps = NEW(&fit->pool, machine->count, double);
    if (!agree(fit->ctx))
        return false;
    double objective = 0;
    double gap = 0;
    for (int64_t p = 0; p < machine->count; p++) {
        objective += objectives[p] = machine->figures[p].objective;
        gap += gaps[p] = machine->figures[p].gap;
    }
    report_per_target(fit->ctx, "objective", objectives, machine->count);
    report_per_target(fit->ctx, "gap", gaps, machine->count);
    note(fit->ctx, "dual objective%s: %.9g, with a gap of %.2g",
         machine->count > 1 ? ", summed over the pairs of classes" : "", objective, gap);
    if (fit->model->layout.total == 0)
        warning(fit->ctx,
                "no row is a support vector, so the model is a constant; give a smaller %s",
                fit->model->schema.class_count ? "--tolerance" : "--epsilon and --tolerance");
    return true;
}

bool svm_fit(struct fit *fit, struct svm_task *task) {
    struct selection selection = selection_from(fit->opts);
    struct learner learner = {predict_held_out, task, "the cost",
                              option_value(fit->opts, "cost")->fixed ? NULL : &task->cost};
    struct svm_machine machine;
    if (!learner_select(&fit->pool, fit->model, &selection, fit->rows, &learner,
                        &fit->cross_validated) ||
        !svm_train(&fit->pool, task, NULL, &machine))
        return false;
    model_record(fit->model, "cost", &task->cost, 1);
    note(fit->ctx, "cost: %s", show_number(task->cost).text);
    return svm_keep(fit, task, &machine) && report_objectives(fit, &machine);
}

static struct estimate estimate_fits(const struct forecast *f, int64_t rows, int64_t fits) {
    const struct workload *w = f->workload;
    struct estimate estimate = w->columns > 2
                                   ? svm_pairs_estimate(f, rows)
                                   : qp_estimate(w->kernel, w->kind, f->place, rows,
                                                 w->point_bytes + w->packed_bytes, f->room);
    estimate.work = work_times((double)fits, estimate.work);
    return estimate;
}

void svm_forecast(struct forecast *f) {
    struct selection selection = selection_from(f->opts);
    int64_t n = f->workload->rows;
    if (selection.tunes)
        forecast_add(f, "tune",
                     tuning_estimate(&selection, estimate_fits(f, selection_rows(&selection, n),
                                                               learner_tuning_fits(&selection))));
    if (forecast_add(f, "solve", estimate_fits(f, n, 1 + learner_validation_fits(&selection)))
            ->bound)
        snprintf(f->remark, sizeof f->remark, "with a full cache of columns, which few fits reach");
    f->solver = "smo";
    forecast_prediction(f, n);
}
