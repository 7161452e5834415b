/* Trains a machine, and turns it into a model. */
#include "methods/svm/svm.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/centering.h"
#include "select/folds.h"
#include "solve/qp/start.h"

#include <math.h>

static bool train_one(const struct svm_task *task, const double *costs, const double *folds,
                      struct svm_machine *machine) {
    const struct dataset *rows = task->rows;
    int64_t count = rows->layout.count;
    struct pool pool = {.ctx = task->ctx};
    double *targets = NEW(&pool, count, double);
    double *lower = NEW(&pool, count, double);
    double *upper = NEW(&pool, count, double);
    double *start = task->nu > 0 ? NEW(&pool, count, double) : NULL;
    struct qp_settings settings = task->settings;
    double point_bytes = qp_point_bytes(task->kernel, &rows->points);
    bool ok =
        agree(task->ctx) && svm_budget(task->ctx, qp_bytes(rows->layout.total, count, point_bytes),
                                       &settings.cache_bytes);
    for (int64_t i = 0; ok && i < count; i++) {
        double y = task->nu > 0 ? 0 : rows->targets[i];
        targets[i] = y = task->class_count ? 2 * y - 1 : y;
        lower[i] = costs[i] * (task->class_count ? fmin(y, 0) : task->below);
        upper[i] = costs[i] * (task->class_count ? fmax(y, 0) : task->above);
    }
    struct qp_problem problem = {task->kernel,
                                 &rows->layout,
                                 &rows->points,
                                 targets,
                                 lower,
                                 upper,
                                 task->epsilon,
                                 .start = start ? start : task->guess,
                                 .rescales = task->guess != NULL};
    if (ok && start)
        problem.sum = qp_start_filled(task->ctx, count, upper, task->nu, start);
    struct qp_solution solution = {.coefficients = machine->coefficients,
                                   .fitted = machine->fitted};
    ok = ok &&
         svm_solve(task->ctx, &problem, &settings, (struct calibration_rows){folds, rows->weights},
                   &solution, machine->sigmoids);
    machine->figures[0] = solution.figures;
    pool_release(&pool);
    return ok;
}

/* Balanced weights count the rows that are fitted, and the classes among them. Collective. */
static void weigh_classes(const struct svm_task *task, const bool *held_out, double *weights) {
    const struct dataset *rows = task->rows;
    double total = 0;
    double present = 0;
    if (task->balanced) {
        for (int64_t i = 0; i < rows->layout.count; i++)
            weights[(int64_t)rows->targets[i]] += !(held_out && held_out[i]);
        sum_across(task->ctx, weights, task->class_count);
    }
    for (int64_t c = 0; c < task->class_count; c++) {
        total += weights[c];
        present += weights[c] > 0;
    }
    for (int64_t c = 0; c < task->class_count; c++)
        weights[c] = weights[c] > 0        ? total / (present * weights[c])
                     : task->class_weights ? task->class_weights[c]
                                           : 1;
}

/* Deals the groups of --fold-column into the folds whole. A class that would then lie in one fold,
 * and so be absent from a refit, keeps the folds that it has. Collective. */
static bool keep_groups_whole(struct pool *pool, const struct svm_task *task, const bool *held_out,
                              double *numbers) {
    const struct dataset *rows = task->rows;
    struct folds groups;
    double *sizes = NEW(pool, task->class_count * CALIBRATION_FOLDS, double);
    if (!agree(task->ctx) ||
        !folds_create(pool, &(struct selection){.fold_column = ""}, rows, 0, 0, &groups))
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++)
        sizes[(int64_t)rows->targets[i] * CALIBRATION_FOLDS +
              groups.of_row[i] % CALIBRATION_FOLDS] += !(held_out && held_out[i]);
    sum_across(task->ctx, sizes, task->class_count * CALIBRATION_FOLDS);
    for (int64_t i = 0; i < rows->layout.count; i++) {
        int spread = 0;
        for (int fold = 0; fold < CALIBRATION_FOLDS; fold++)
            spread += sizes[(int64_t)rows->targets[i] * CALIBRATION_FOLDS + fold] > 0;
        if (spread > 1)
            numbers[i] = (double)(groups.of_row[i] % CALIBRATION_FOLDS);
    }
    return true;
}

bool svm_check_calibration_rows(const struct svm_task *task) {
    if (task->rows->layout.total < 2)
        return fail(task->ctx, MERCER_ERROR_INPUT,
                    "--probability holds rows out, but there is only one to fit; give more rows");
    return true;
}

/* Seeded folds that spread each class evenly, unless the rows come in groups. Collective. */
static bool deal_calibration(struct pool *pool, const struct svm_task *task, const bool *held_out,
                             double **numbers) {
    struct dataset rows = *task->rows;
    struct folds folds;
    rows.folds = NULL;
    if (!svm_check_calibration_rows(task))
        return false;
    *numbers = NEW(pool, rows.layout.count, double);
    if (!folds_create(pool, &(struct selection){0}, &rows, task->class_count,
                      min64(CALIBRATION_FOLDS, rows.layout.total), &folds))
        return false;
    for (int64_t i = 0; i < rows.layout.count; i++)
        (*numbers)[i] = (double)folds.of_row[i];
    return !task->rows->folds || keep_groups_whole(pool, task, held_out, *numbers);
}

static void fill_costs(const struct svm_task *task, const bool *held_out,
                       const double *class_weights, double *costs) {
    const struct dataset *rows = task->rows;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        costs[i] = task->cost * weight_at(rows->weights, i) *
                   (task->class_count ? class_weights[(int64_t)rows->targets[i]] : 1);
        if (!(costs[i] > 0 && isfinite(costs[i])))
            fail(task->ctx, MERCER_ERROR_NUMERICAL,
                 "a row's weight and the regularisation give it a cost of %g; bring both nearer "
                 "to 1",
                 costs[i]);
        if (held_out && held_out[i])
            costs[i] = 0;
    }
}

bool svm_train(struct pool *pool, const struct svm_task *task, const bool *held_out,
               struct svm_machine *machine) {
    context *ctx = task->ctx;
    int64_t rows = task->rows->layout.count;
    int64_t classes = max64(2, task->class_count);
    int64_t count = pair_count(classes);
    /* The coefficients are copied into the model, and the figures into the report. */
    double bytes = 2 * (double)rows * (double)classes * sizeof(double) +
                   4 * (double)count * sizeof(struct qp_figures);
    if (!memory_require(ctx, bytes, "a coefficient for each row and class",
                        "check that the target holds classes, or use more nodes"))
        return false;
    struct pool scratch = {.ctx = ctx};
    double *costs = NEW(&scratch, rows, double);
    double *folds = NULL;
    *machine = (struct svm_machine){.width = classes - 1,
                                    .count = count,
                                    .coefficients = NEW(pool, (classes - 1) * rows, double),
                                    .fitted = count == 1 ? NEW(pool, rows, double) : NULL,
                                    .figures = NEW(pool, count, struct qp_figures),
                                    .offsets = NEW(pool, count, double),
                                    .class_weights = NEW(pool, classes, double),
                                    .sigmoids =
                                        task->calibrates ? NEW(pool, count, struct sigmoid) : NULL};
    bool ok =
        agree(ctx) && (!task->calibrates || deal_calibration(&scratch, task, held_out, &folds));
    if (ok) {
        weigh_classes(task, held_out, machine->class_weights);
        fill_costs(task, held_out, machine->class_weights, costs);
    }
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    ok =
        ok && agree(ctx) && (count == 1 ? train_one : svm_train_pairs)(task, costs, folds, machine);
    phase_leave(ctx, outer);
    for (int64_t p = 0; ok && p < count; p++)
        machine->offsets[p] = machine->figures[p].offset;
    pool_release(&scratch);
    return ok;
}

static void report_effort(struct fit *fit, const struct svm_machine *machine) {
    double iterations = 0;
    double violation = 0;
    for (int64_t p = 0; p < machine->count; p++) {
        iterations += machine->figures[p].iterations;
        violation = fmax(violation, machine->figures[p].violation);
    }
    report_text(fit->ctx, "solver", "smo");
    report_integer(fit->ctx, "iterations", (int64_t)iterations);
    report_number(fit->ctx, "violation", violation);
    note(fit->ctx, "violation of optimality: %.2g, after %.0f steps", violation, iterations);
}

bool svm_keep(struct fit *fit, const struct svm_task *task, const struct svm_machine *machine) {
    const struct dataset *rows = task->rows;
    model *m = fit->model;
    int64_t count = rows->layout.count;
    bool *keep = NEW(&fit->pool, count, bool);
    double *norms = NEW(&fit->pool, machine->count, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t j = 0; j < machine->width; j++)
        for (int64_t i = 0; i < count; i++)
            keep[i] = keep[i] || machine->coefficients[i + j * count] != 0;
    if (!model_set_expansion(m, rows, keep, machine->width, machine->coefficients,
                             machine->count > 1, rows->targets))
        return false;
    if (machine->count == 1)
        m->offsets[0] = machine->offsets[0];
    for (int64_t p = 0; p < machine->count; p++)
        norms[p] = sqrt(fmax(machine->figures[p].squared_norm, 0));
    report_integer(fit->ctx, "support_vectors", m->layout.total);
    note(fit->ctx, "support vectors: %lld", (long long)m->layout.total);
    record_intercept(fit, machine->offsets, machine->count);
    if (machine->count > 1) /* the vote reads this setting, and sees centred features */
        json_object_set_new(m->settings, "intercept",
                            json_from_numbers(machine->offsets, machine->count));
    fit_record(fit, "rkhs_norm", "RKHS norm", norms, machine->count);
    report_effort(fit, machine);
    if (any_across(fit->ctx, kernel_is_doubtful_on(task->kernel, &fit->rows->points)))
        warning(fit->ctx, "this kernel may not be a Mercer kernel, and then the optimum found is "
                          "only a local one; 'mercer psd' tells");
    return true;
}

bool svm_report_objectives(struct fit *fit, const struct svm_machine *machine) {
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
    return true;
}

bool svm_describe_regression(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->width == 1 && m->schema.target_count == 1 &&
                                m->schema.class_count == 0) &&
           model_add_target_outputs(m);
}
