#include "commands/workload.h"

#include "core/collective.h"
#include "core/memory/ledger.h"
#include "core/memory/memory.h"
#include "methods/rounds.h"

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

bool workload_measure(struct fit *fit, int64_t test_rows, struct workload *workload) {
    const struct schema *schema = &fit->model->schema;
    const struct dataset *rows = fit->rows;
    workload->rows = rows->layout.total;
    workload->all_rows = fit->training.all.layout.total;
    workload->features = schema->feature_count;
    workload->columns = max64(1, max64(schema->class_count, schema->target_count));
    workload->trend_count = rows->trend_count;
    workload->fold_count = schema->fold_count;
    workload->kind = rows->points.kind;
    workload->point_bytes =
        total_across(fit->ctx, points_bytes(&rows->points)) / (double)workload->rows;
    workload->predicted =
        test_rows + llround(option_number(fit->opts, "holdout") * (double)workload->all_rows);
    return count_largest_pair(fit, &workload->pair_rows);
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

void workload_complete(const struct fit *fit, struct workload *workload) {
    assume_equal_folds(fit->opts, workload);
    workload->kernel = &fit->model->kernel;
    workload->packed_bytes = workload->kind == POINTS_SPARSE
                                 ? 3 * workload->point_bytes * (double)workload->kernel->term_count
                                 : kernel_packed_bytes(workload->kernel);
    if (option_text(fit->opts, "out") && !option_given(fit->opts, "test"))
        workload->predicted += workload->all_rows;
}

/* With no room, every step forecasts the least that it can work in. */
bool workload_foresee_memory(const struct method *method, struct fit *fit, int64_t test_rows) {
    context *ctx = fit->ctx;
    struct workload workload = {0};
    if (!workload_measure(fit, test_rows, &workload))
        return false;
    workload_complete(fit, &workload);
    struct forecast f = {fit->opts, &workload, fit->grid.place, ctx->threads, .solver = "none"};
    rounds_forecast(method, &f);
    double most = 0;
    for (int s = 0; s < f.step_count; s++)
        most = fmax(most, f.steps[s].estimate.bytes + f.steps[s].estimate.spare);
    ctx->whole_need = largest_across(ctx, memory_need(ctx, f.held + most));
    ctx->need_is_guessed = false;
    if (f.guarded || !any_across(ctx, ctx->whole_need > ctx->memory_budget))
        return true;
    for (int s = 0; s < f.step_count; s++) {
        const struct estimate *step = &f.steps[s].estimate;
        double bytes = f.held + step->bytes;
        double sure = step->bound ? 0 : bytes / sure_excess - memory_reserve(ctx->threads);
        if (!any_across(ctx, memory_need(ctx, sure) > ctx->memory_budget))
            continue;
        struct reason reason = step->refusal.code
                                   ? step->refusal
                                   : BECAUSE(REASON_MEMORY_JOB, .solver = f.steps[s].name);
        /* The first step is about to refuse in its own words. */
        return s == 0 || memory_require_for(ctx, bytes + step->spare, reason);
    }
    return true;
}
