/* Trains a machine, and turns it into a model. */
#include "methods/svm/svm.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/prepare/centering.h"
#include "select/folds.h"
#include "solve/qp/start.h"

#include <math.h>

/* A class has the target +1 or -1, and coefficients of that sign. One class has targets of 0. */
static void fill_programme(const struct svm_task *task, const double *costs, double *targets,
                           double *lower, double *upper) {
    const struct dataset *rows = task->rows;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        if (task->class_count > 0) {
            targets[i] = 2 * rows->targets[i] - 1;
            lower[i] = costs[i] * fmin(targets[i], 0);
            upper[i] = costs[i] * fmax(targets[i], 0);
        } else {
            targets[i] = task->nu > 0 ? 0 : rows->targets[i];
            lower[i] = costs[i] * task->below;
            upper[i] = costs[i] * task->above;
        }
    }
}

static bool train_one(struct pool *pool, const struct svm_task *task, const double *costs,
                      const double *folds, struct svm_machine *machine) {
    context *ctx = task->ctx;
    const struct dataset *rows = task->rows;
    int64_t count = rows->layout.count;
    double *targets = NEW(pool, count, double);
    double *lower = NEW(pool, count, double);
    double *upper = NEW(pool, count, double);
    double *filled = task->nu > 0 ? NEW(pool, count, double) : NULL;
    struct qp_settings settings = task->settings;
    double bytes = qp_bytes(rows->layout.total, count, qp_point_bytes(task->kernel, &rows->points));
    if (!agree(ctx) || !svm_budget(ctx, bytes, &settings.cache_bytes))
        return false;
    fill_programme(task, costs, targets, lower, upper);
    struct qp_problem problem = {.kernel = task->kernel,
                                 .layout = &rows->layout,
                                 .points = &rows->points,
                                 .targets = targets,
                                 .lower = lower,
                                 .upper = upper,
                                 .epsilon = task->epsilon,
                                 .start = task->guess,
                                 .rescales = task->guess != NULL};
    if (filled) {
        problem.sum = qp_start_filled(ctx, count, upper, task->nu, filled);
        problem.start = filled;
    }
    struct calibration_rows calibration = {.folds = folds, .weights = rows->weights};
    struct qp_solution solution = {.coefficients = machine->coefficients,
                                   .fitted = machine->fitted};
    if (!svm_solve(ctx, &problem, &settings, calibration, &solution, machine->sigmoids))
        return false;
    machine->figures[0] = solution.figures;
    return true;
}

static bool is_fitted(const bool *held_out, int64_t row) {
    return !held_out || !held_out[row];
}

/* Collective. Gives each class that has fitted rows the same total weight. */
static bool balance_classes(struct pool *pool, const struct svm_task *task, const bool *held_out,
                            double *weights) {
    const struct dataset *rows = task->rows;
    double *sizes = NEW(pool, task->class_count, double);
    if (!agree(task->ctx))
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++)
        if (is_fitted(held_out, i))
            sizes[(int64_t)rows->targets[i]]++;
    sum_across(task->ctx, sizes, task->class_count);
    double total = 0;
    double present = 0;
    for (int64_t c = 0; c < task->class_count; c++) {
        total += sizes[c];
        present += sizes[c] > 0;
    }
    for (int64_t c = 0; c < task->class_count; c++)
        weights[c] = sizes[c] > 0 ? total / (present * sizes[c]) : 1;
    return true;
}

static bool weigh_classes(struct pool *pool, const struct svm_task *task, const bool *held_out,
                          double *weights) {
    if (task->balanced)
        return balance_classes(pool, task, held_out, weights);
    for (int64_t c = 0; c < task->class_count; c++)
        weights[c] = weight_at(task->class_weights, c);
    return true;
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
    for (int64_t i = 0; i < rows->layout.count; i++) {
        int64_t fold = groups.of_row[i] % CALIBRATION_FOLDS;
        if (is_fitted(held_out, i))
            sizes[(int64_t)rows->targets[i] * CALIBRATION_FOLDS + fold]++;
    }
    sum_across(task->ctx, sizes, task->class_count * CALIBRATION_FOLDS);
    for (int64_t i = 0; i < rows->layout.count; i++) {
        int occupied = 0;
        for (int fold = 0; fold < CALIBRATION_FOLDS; fold++)
            occupied += sizes[(int64_t)rows->targets[i] * CALIBRATION_FOLDS + fold] > 0;
        if (occupied > 1)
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

/* Collective. A row that is held out has no cost, and so no coefficient. */
static bool fill_costs(const struct svm_task *task, const bool *held_out,
                       const double *class_weights, double *costs) {
    const struct dataset *rows = task->rows;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        costs[i] = task->cost * weight_at(rows->weights, i);
        if (task->class_count > 0)
            costs[i] *= class_weights[(int64_t)rows->targets[i]];
        if (!(costs[i] > 0 && isfinite(costs[i])))
            fail(task->ctx, MERCER_ERROR_NUMERICAL,
                 "a row's weight and the regularisation give it a cost of %g; bring both nearer "
                 "to 1",
                 costs[i]);
        if (!is_fitted(held_out, i))
            costs[i] = 0;
    }
    return agree(task->ctx);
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
                                    .figures = NEW(pool, count, struct qp_figures),
                                    .offsets = NEW(pool, count, double),
                                    .class_weights = NEW(pool, classes, double)};
    if (count == 1)
        machine->fitted = NEW(pool, rows, double);
    if (task->calibrates)
        machine->sigmoids = NEW(pool, count, struct sigmoid);
    bool ok = agree(ctx);
    if (task->calibrates)
        ok = ok && deal_calibration(&scratch, task, held_out, &folds);
    ok = ok && weigh_classes(&scratch, task, held_out, machine->class_weights) &&
         fill_costs(task, held_out, machine->class_weights, costs);
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    if (count == 1)
        ok = ok && train_one(&scratch, task, costs, folds, machine);
    else
        ok = ok && svm_train_pairs(task, costs, folds, machine);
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
    int64_t extra_count = machine->count > 1 ? 1 : 0; /* the vote needs each centre's class */
    if (!model_set_expansion(m, rows, keep, machine->width, machine->coefficients, extra_count,
                             rows->targets))
        return false;
    if (machine->count == 1)
        m->offsets[0] = machine->offsets[0];
    for (int64_t p = 0; p < machine->count; p++)
        norms[p] = sqrt(fmax(machine->figures[p].squared_norm, 0));
    report_integer(fit->ctx, "support_vectors", m->layout.total);
    note(fit->ctx, "support vectors: %lld", (long long)m->layout.total);
    record_intercept(fit, machine->offsets, machine->count);
    /* The model has no other place for the pairs' offsets, and the vote sees centred features. */
    if (machine->count > 1)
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
        objectives[p] = machine->figures[p].objective;
        gaps[p] = machine->figures[p].gap;
        objective += objectives[p];
        gap += gaps[p];
    }
    report_per_target(fit->ctx, "objective", objectives, machine->count);
    report_per_target(fit->ctx, "gap", gaps, machine->count);
    note(fit->ctx, "dual objective%s: %.9g, with a gap of %.2g",
         machine->count > 1 ? ", summed over the pairs of classes" : "", objective, gap);
    return true;
}

bool svm_describe_regression(model *m, const options *opts) {
    return model_require(m, m->width == 1) && describe_regression(m, opts);
}
