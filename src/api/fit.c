/* The public calls that fit a table. */
#include "commands/fit.h"

#include "api/environment.h"
#include "api/model.h"
#include "api/run.h"
#include "commands/summary.h"
#include "device/device.h"
#include "io/table.h"
#include "methods/registry.h"

#include <math.h>
#include <string.h>

static bool is_precomputed(const context *ctx, const char *expression) {
    context quiet = context_alone(ctx);
    struct kernel kernel;
    bool precomputed = kernel_parse(&quiet, expression, &kernel) && kernel_is_precomputed(&kernel);
    kernel_release(&kernel);
    return precomputed;
}

static bool check_own_table(const options *opts, const struct method *method,
                            const mercer_table *table, const char *function) {
    context *ctx = opts->pool.ctx;
    if (!table)
        return fail(ctx, MERCER_ERROR_USAGE, "%s needs a table on every rank, if only an empty one",
                    function);
    const struct option *stray = option_flagged(opts, OPTION_RUN_ONLY);
    if (stray)
        return fail(ctx, MERCER_ERROR_USAGE, "%s does not use the option '%s'; use mercer_run",
                    function, stray->name);
    bool has_target_file = option_given(opts, "target-file");
    if (table_has_companion(table) && has_target_file)
        return fail(
            ctx, MERCER_ERROR_USAGE,
            "the table's named columns take the place of --target-file; give only one of them");
    if (table->features.count == 0)
        return true;
    if (table->columns == 0 && !has_target_file && method_targets(method, opts) != TARGET_NONE)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%s needs a target beside the table's features; add it with mercer_table_add",
                    opts->command);
    const char *kernel = option_text(opts, "kernel");
    bool has_deviations = option_find(opts, "mean-only") && !option_given(opts, "mean-only");
    if (has_deviations && kernel && is_precomputed(ctx, kernel))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "deviations need a precomputed matrix that outlasts the fit; give it as a "
                    "file, or say --mean-only");
    return true;
}

static bool check_table(const options *opts, const struct method *method, const mercer_table *table,
                        const char *function) {
    check_own_table(opts, method, table, function);
    return agree(opts->pool.ctx);
}

static bool check_method(const options *opts, const struct method *method, bool transductive) {
    context *ctx = opts->pool.ctx;
    if (!method)
        return fail(ctx, MERCER_ERROR_USAGE, "%s makes no model; use mercer_run", opts->command);
    if (transductive && !method->transductive)
        return fail(ctx, MERCER_ERROR_USAGE, "%s makes a model; use mercer_model_fit",
                    opts->command);
    if (!transductive && method->transductive)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%s makes no model; use mercer_run_table or mercer_run", opts->command);
    return true;
}

/* Where a GPU that `auto` took has failed, the CPU starts again. */
static bool fit_anywhere(const struct method *method, const options *opts,
                         const mercer_table *table, struct fit *fit) {
    if (fit_table(method, opts, table, fit))
        return true;
    if (!device_give_up(opts->pool.ctx))
        return false;
    fit_release(fit);
    summary_begin(opts);
    return fit_table(method, opts, table, fit);
}

mercer_status mercer_model_fit(const mercer_options *opts, const mercer_table *table,
                               mercer_model **fitted) {
    if (!opts || !fitted || !environment_admits_thread(opts->pool.ctx))
        return MERCER_ERROR_USAGE;
    const struct method *method = method_named(opts->command);
    struct host_threads host;
    bool ok = environment_enter(opts, &host) && check_method(opts, method, false) &&
              check_table(opts, method, table, "mercer_model_fit");
    summary_begin(opts);
    struct fit fit = {0};
    *fitted = NULL;
    if (ok && fit_anywhere(method, opts, table, &fit)) {
        fit.model->kernel.matrix = NULL; /* it goes with the fit */
        *fitted = model_hand_over(fit.model, opts);
        fit.model = NULL;
    }
    fit_release(&fit);
    if (*fitted && !summary_finish(opts)) {
        mercer_model_destroy(*fitted);
        *fitted = NULL;
    }
    return environment_leave(opts->pool.ctx, host);
}

/* Sends the fitted rows' outputs back to the ranks that gave the rows. A last column counts the
 * arrivals, as a row that was left out has none. */
static bool return_outputs(struct fit *fit, int64_t count, double *outputs, int64_t row_stride,
                           int64_t column_stride) {
    int64_t width = fit->model->output_count;
    int64_t fitted = fit->rows->layout.count;
    double *sent = NEW(&fit->pool, (width + 1) * fitted, double);
    double *own = NEW(&fit->pool, (width + 1) * count, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t k = 0; k < width * fitted; k++)
        sent[k] = fit->fitted[k];
    for (int64_t i = 0; i < fitted; i++)
        sent[i + width * fitted] = 1;
    struct layout layout;
    struct route route;
    if (!layout_from_count(&fit->pool, count, &layout) ||
        !route_create(&fit->pool, &layout, fitted, fit->rows->origin, &route) ||
        !route_add_back(&route, width + 1, sent, own))
        return false;
    if (!outputs)
        return true;
    for (int64_t i = 0; i < count; i++) {
        bool arrived = own[i + width * count] > 0;
        for (int64_t j = 0; j < width; j++)
            outputs[i * row_stride + j * column_stride] = arrived ? own[i + j * count] : NAN;
    }
    return true;
}

mercer_status mercer_run_table(const mercer_options *opts, const mercer_table *table,
                               double *outputs, int64_t row_stride, int64_t column_stride) {
    if (!opts || !environment_admits_thread(opts->pool.ctx))
        return MERCER_ERROR_USAGE;
    const struct method *method = method_named(opts->command);
    struct host_threads host;
    bool ok = environment_enter(opts, &host) && check_method(opts, method, true) &&
              check_table(opts, method, table, "mercer_run_table");
    summary_begin(opts);
    struct fit fit = {0};
    ok = ok && fit_anywhere(method, opts, table, &fit) &&
         return_outputs(&fit, table->rows, outputs, row_stride, column_stride);
    fit_release(&fit);
    if (ok)
        run_finish(opts);
    return environment_leave(opts->pool.ctx, host);
}
