#include "commands/workload.h"

#include "core/collective.h"
#include "core/memory/ledger.h"
#include "core/memory/memory.h"
#include "device/device.h"
#include "methods/rounds.h"
#include "operator/cross.h"
#include "solve/gp/missing.h"

#include <math.h>

/* A forecast is good to about a quarter. Short of this excess, the job gets its try. */
static const double sure_excess = 1.5;

static bool count_largest_pair(struct fit *fit, int64_t *pair_rows) {
    const struct dataset *rows = fit->rows;
    int64_t classes = fit->model->schema.class_count;
    *pair_rows = rows->layout.total;
    if (classes <= 2)
        return true;
    double *sizes = NEW(&fit->pool, classes, double);
    if (!agree(fit->ctx) || !sizes)
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++)
        if (!isnan(rows->targets[i]))
            sizes[(int64_t)rows->targets[i]]++;
    sum_across(fit->ctx, sizes, classes);
    double largest = 0;
    double pair = 0;
    for (int64_t c = 0; c < classes; c++) {
        pair = fmax(pair, largest + sizes[c]);
        largest = fmax(largest, sizes[c]);
    }
    *pair_rows = (int64_t)pair;
    return true;
}

static bool count_missing(struct fit *fit, struct workload *workload) {
    if (fit->rows->target_count < 2)
        return true;
    struct missing_cells missing;
    if (!missing_count(&fit->pool, fit->rows, &missing))
        return false;
    workload->patterns = missing.patterns;
    workload->missing = missing.of_target;
    return true;
}

bool workload_measure(struct fit *fit, int64_t test_rows, struct workload *workload) {
    const struct schema *schema = &fit->model->schema;
    const struct dataset *rows = fit->rows;
    int64_t all_rows = fit->training.all.layout.total;
    int64_t held_out = llround(option_number(fit->opts, "holdout") * (double)all_rows);
    double bytes = total_across(fit->ctx, points_bytes(&rows->points));
    *workload =
        (struct workload){.kind = rows->points.kind,
                          .rows = rows->layout.total,
                          .all_rows = all_rows,
                          .features = schema->feature_count,
                          .columns = max64(1, max64(schema->class_count, schema->target_count)),
                          .predicted = test_rows + held_out,
                          .trend_count = rows->trend_count,
                          .fold_count = schema->fold_count,
                          .point_bytes = bytes / (double)rows->layout.total};
    return count_largest_pair(fit, &workload->pair_rows) && count_missing(fit, workload);
}

/* Folds that have not been made are taken to be equal. */
static void assume_equal_folds(const options *opts, struct workload *workload) {
    enum { USUAL_FOLDS = 5 };
    struct selection selection = selection_from(opts);
    if (!selection.has_folds || workload->largest_fold > 0)
        return;
    if (selection.folds > 0)
        workload->fold_count = selection.folds;
    if (workload->fold_count == 0)
        workload->fold_count = USUAL_FOLDS;
    workload->largest_fold = ceil_div(workload->rows, workload->fold_count);
}

void workload_complete(const struct fit *fit, const struct points *points,
                       struct workload *workload) {
    assume_equal_folds(fit->opts, workload);
    workload->kernel = &fit->model->kernel;
    workload->batch_rows = model_batch_rows(fit->model);
    double packed = total_across(fit->ctx, prepared_bytes(workload->kernel, points));
    workload->packed_bytes = packed / (double)count_across(fit->ctx, points->count);
    if (option_text(fit->opts, "out") && !option_given(fit->opts, "test"))
        workload->predicted += workload->all_rows;
}

static bool exceeds_budget(context *ctx, double bytes) {
    return any_across(ctx, memory_need(ctx, bytes) > ctx->memory_budget);
}

/* Refuses at the first step that surely does not fit. */
static bool require_steps(context *ctx, const struct forecast *f) {
    for (int s = 0; s < f->step_count; s++) {
        const struct forecast_step *step = &f->steps[s];
        double sure = 0;
        if (!step->estimate.bound)
            sure = step_bytes(step) / sure_excess - memory_reserve(ctx->threads);
        if (!exceeds_budget(ctx, sure))
            continue;
        if (s == 0)
            return true; /* it is about to refuse in its own words */
        struct reason reason = step->estimate.refusal;
        if (!reason.code)
            reason = BECAUSE(REASON_MEMORY_JOB, .solver = step->name);
        return memory_require_for(ctx, step_bytes(step) + step->estimate.spare, reason);
    }
    return true;
}

struct job_size {
    const struct method *method;
    struct forecast empty;
};

/* At the fixed rates that solvers choose by. A forecast takes the dearest solver that may be
 * needed, and iterating is often ten times as quick. The GPU must not be taken for a job that then
 * is. */
static double estimate_seconds(void *state, const struct device_rates *rates) {
    const struct job_size *job = state;
    struct forecast f = job->empty;
    f.place.device = rates;
    rounds_forecast(job->method, &f);
    double entry = kernel_entry_cost(f.workload->kernel, f.workload->kind);
    double flops = 0;
    for (int s = 0; s < f.step_count; s++) {
        struct work work = f.steps[s].estimate.work;
        double cost =
            work.flops + entry * work.entries + FILL_COST * work.filled + READ_COST * work.read;
        flops += f.steps[s].estimate.bound ? cost / 10 : cost;
    }
    return flops / (CORE_FLOPS * f.threads * grid_ranks(f.place));
}

static void consider_device(const struct method *method, struct fit *fit, struct forecast empty) {
    struct job_size job = {.method = method, .empty = empty};
    if (!device_is_undecided(fit->ctx))
        return;
    job.empty.room = memory_available(fit->ctx);
    device_consider(fit->ctx, estimate_seconds, &job);
    fit->grid.place.device = device_in_use(fit->ctx);
}

/* With no room, every step forecasts the least that it can work in. */
bool workload_foresee(const struct method *method, struct fit *fit, int64_t test_rows) {
    context *ctx = fit->ctx;
    struct workload workload;
    if (!workload_measure(fit, test_rows, &workload))
        return false;
    workload_complete(fit, &fit->rows->points, &workload);
    struct forecast f = {.opts = fit->opts,
                         .workload = &workload,
                         .place = fit->grid.place,
                         .threads = ctx->threads,
                         .room = 0,
                         .solver = "none"};
    consider_device(method, fit, f);
    f.place = fit->grid.place;
    rounds_forecast(method, &f);
    double most = 0;
    for (int s = 0; s < f.step_count; s++)
        most = fmax(most, step_bytes(&f.steps[s]) + f.steps[s].estimate.spare);
    ctx->whole_need = largest_across(ctx, memory_need(ctx, most));
    ctx->need_is_guessed = false;
    if (f.guarded || !any_across(ctx, ctx->whole_need > ctx->memory_budget))
        return true;
    return require_steps(ctx, &f);
}
