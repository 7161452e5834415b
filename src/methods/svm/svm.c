/* Trains a machine, and turns it into a model. */
#include "methods/svm/svm.h"

#include "core/memory.h"
#include "core/progress.h"
#include "core/report.h"

#include <math.h>

static bool train_one(const struct svm_task *task, const double *costs,
                      struct svm_machine *machine) {
    const struct dataset *rows = task->rows;
    int64_t count = rows->layout.count;
    struct pool pool = {.ctx = task->ctx};
    double *targets = NEW(&pool, count, double);
    double *lower = NEW(&pool, count, double);
    double *upper = NEW(&pool, count, double);
    struct qp_settings settings = task->settings;
    double point_bytes = qp_point_bytes(task->kernel, &rows->points);
    bool ok =
        agree(task->ctx) && svm_budget(task->ctx, qp_bytes(rows->layout.total, count, point_bytes),
                                       &settings.cache_bytes);
    for (int64_t i = 0; ok && i < count; i++) {
        double y = targets[i] = task->class_count ? 2 * rows->targets[i] - 1 : rows->targets[i];
        lower[i] = costs[i] * (task->class_count ? fmin(y, 0) : task->below);
        upper[i] = costs[i] * (task->class_count ? fmax(y, 0) : task->above);
    }
    struct qp_problem problem = {task->kernel, &rows->layout, &rows->points, targets,
                                 lower,        upper,         task->epsilon};
    struct qp_solution solution = {.coefficients = machine->coefficients,
                                   .fitted = machine->fitted};
    ok = ok && qp_solve(task->ctx, &problem, &settings, &solution);
    machine->figures[0] = solution.figures;
    pool_release(&pool);
    return ok;
}

static void fill_costs(const struct svm_task *task, const bool *held_out, double *costs) {
    const struct dataset *rows = task->rows;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        costs[i] = task->cost * (rows->weights ? rows->weights[i] : 1) *
                   (task->class_weights ? task->class_weights[(int64_t)rows->targets[i]] : 1);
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
    double *costs = NEW(pool, rows, double);
    *machine = (struct svm_machine){.width = classes - 1,
                                    .count = count,
                                    .coefficients = NEW(pool, (classes - 1) * rows, double),
                                    .fitted = count == 1 ? NEW(pool, rows, double) : NULL,
                                    .figures = NEW(pool, count, struct qp_figures),
                                    .offsets = NEW(pool, count, double)};
    if (costs)
        fill_costs(task, held_out, costs);
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = agree(ctx) && (count == 1 ? train_one : svm_train_pairs)(task, costs, machine);
    phase_leave(ctx, outer);
    for (int64_t p = 0; ok && p < count; p++)
        machine->offsets[p] = machine->figures[p].offset;
    pool_free(pool, costs);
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
    if (!model_set_expansion(m, &rows->layout, &rows->points, keep, machine->width,
                             machine->coefficients, machine->count > 1, rows->targets))
        return false;
    if (machine->count == 1)
        m->offsets[0] = machine->offsets[0];
    for (int64_t p = 0; p < machine->count; p++)
        norms[p] = sqrt(fmax(machine->figures[p].squared_norm, 0));
    report_integer(fit->ctx, "support_vectors", m->layout.total);
    note(fit->ctx, "support vectors: %lld", (long long)m->layout.total);
    note(fit->ctx, "intercept: %s",
         model_record(fit->model, "intercept", machine->offsets, machine->count));
    note(fit->ctx, "RKHS norm: %s", model_record(fit->model, "rkhs_norm", norms, machine->count));
    report_effort(fit, machine);
    if (kernel_may_be_indefinite(task->kernel) && !kernel_is_precomputed(task->kernel))
        warning(fit->ctx, "this kernel may not be a Mercer kernel, and then the optimum found is "
                          "only a local one; 'mercer psd' tells");
    return true;
}

bool svm_describe_regression(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->width == 1 && m->schema.target_count == 1 &&
                                m->schema.class_count == 0) &&
           model_add_target_outputs(m);
}
