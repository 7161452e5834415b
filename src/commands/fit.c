#include "commands/fit.h"

#include "commands/restart.h"
#include "commands/summary.h"
#include "commands/workload.h"
#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/advice.h"
#include "methods/centering.h"
#include "methods/chosen.h"
#include "methods/defaults.h"
#include "methods/input_checks.h"
#include "methods/rounds.h"
#include "methods/useless_fit.h"
#include "model/output.h"
#include "operator/gram.h"

#include <math.h>
#include <string.h>

enum { SHOWN_KERNEL = 2000 };

bool fit_begin(const struct method *method, const options *opts, struct fit *fit) {
    context *ctx = opts->pool.ctx;
    const char *kernel = option_text(opts, "kernel");
    *fit = (struct fit){.ctx = ctx, .opts = opts, .pool = {.ctx = ctx}};
    advise_for(ctx, method);
    if (options_check(opts) && method->check)
        method->check(opts);
    fit->model = model_create(ctx, &method->kind);
    if (fit->model)
        kernel_parse(ctx, kernel ? kernel : "rbf(l=1)", &fit->model->kernel);
    return agree(ctx);
}

static bool holds_rows_out(const struct method *method, const struct fit *fit) {
    const options *opts = fit->opts;
    struct selection selection = selection_from(opts);
    return defaults_run_pilot(method, opts, &fit->model->kernel, POINTS_DENSE) ||
           method_holds_rows_out(method, opts) || selection.has_folds || selection.writes ||
           option_given(opts, "holdout");
}

bool fit_read(const struct method *method, const char *path, const mercer_table *table,
              struct fit *fit) {
    model *m = fit->model;
    bool may_standardize = defaults_may_standardize(method, fit->opts, &m->kernel);
    struct training_request request = {.path = path,
                                       .table = table,
                                       .targets = method_targets(method, fit->opts),
                                       .precomputed = kernel_is_precomputed(&m->kernel),
                                       .matrix_demand = method->matrix_demand,
                                       .holds_rows_out = holds_rows_out(method, fit),
                                       .may_standardize = may_standardize,
                                       .unscaled = kernel_sphere_columns(&m->kernel, &fit->pool),
                                       .named = kernel_named_columns(&m->kernel, &fit->pool),
                                       .named_only = !kernel_sees_features(&m->kernel, true),
                                       .lookup_count = m->kernel.lookup_count,
                                       .lookups = m->kernel.lookups};
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool ok = path || table ? training_load(fit->opts, &request, &m->schema, &fit->training)
                            : method->synthesize(fit);
    phase_leave(fit->ctx, outer);
    fit->rows = fit->training.rows;
    m->kernel.matrix = fit->training.matrix;
    if (!ok)
        return false;
    advise_for_data(fit);
    defaults_tame_features(fit);
    if (!model_bind_kernel(m, &fit->rows->layout, &fit->rows->points))
        return false;
    int64_t total = training_observations(&fit->training)->layout.total;
    if (fit->rows->layout.total < total)
        note(fit->ctx, "rows: %lld of %lld", (long long)fit->rows->layout.total, (long long)total);
    else
        note(fit->ctx, "rows: %lld", (long long)total);
    schema_describe(&m->schema, note);
    return check_input(fit) && center_features(method, fit) && grid_create(fit->ctx, &fit->grid);
}

static bool compute(const struct method *method, struct fit *fit, int64_t test_rows) {
    model *m = fit->model;
    bool ok = workload_foresee_memory(method, fit, test_rows) && restart_begin(method, fit) &&
              rounds_run(method, fit) && defaults_settle(method, fit) && method->fit(fit);
    gram_release(&fit->gram);
    if (!ok)
        return false;
    if (!report_get(fit->ctx, "converged"))
        report_set(fit->ctx, "converged", json_true());
    restart_correct_report(fit->ctx);
    summary_describe(m, fit->grid.place, fit->rows->layout.total);
    const char *kernel = json_string_value(report_get(fit->ctx, "kernel"));
    if (kernel && option_text(fit->opts, "kernel"))
        note(fit->ctx, "kernel: %.*s%s", SHOWN_KERNEL, kernel,
             strlen(kernel) > SHOWN_KERNEL ? "... (--report has it whole)" : "");
    chosen_report(fit);
    m->kind->describe(m, fit->opts);
    return agree(fit->ctx);
}

static bool score_held_out(struct fit *fit) {
    return !fit->training.held_out ||
           output_held_out(fit->model, &fit->training, option_text(fit->opts, "holdout-out"),
                           &fit->score);
}

void fit_release(struct fit *fit) {
    score_release(&fit->score);
    model_destroy(fit->model);
    training_release(&fit->training);
    pool_release(&fit->pool);
    grid_destroy(&fit->grid);
}

bool fit_table(const struct method *method, const options *opts, const mercer_table *table,
               struct fit *fit) {
    bool ok = fit_begin(method, opts, fit) && fit_read(method, NULL, table, fit) &&
              compute(method, fit, 0) && score_held_out(fit) && warn_of_useless_fit(method, fit);
    restart_end(fit->ctx, ok);
    return ok;
}

static bool can_reread(context *ctx, const char *path) {
    return !any_across(ctx, path && ctx->rank == 0 && !source_can_reopen(ctx, path));
}

static struct stream_request test_request(const options *opts) {
    return (struct stream_request){.path = option_text(opts, "test"),
                                   .target_path = option_text(opts, "test-target-file")};
}

/* Counts rows to the end, or until there are `most`. */
static bool read_test_rows(const struct fit *fit, double most, int64_t *count) {
    struct stream_request request = test_request(fit->opts);
    struct stream stream = {0};
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool ok = stream_open(fit->opts, &fit->model->schema, &request, &stream);
    for (bool more = ok; more;) {
        struct dataset batch = {0};
        ok = stream_next(&stream, model_batch_rows(fit->model), &batch);
        *count += batch.layout.total;
        more = ok && batch.layout.total > 0 && (double)*count < most;
        progress(fit->ctx, "checking the test rows", stream_fraction(&stream));
        dataset_release(&batch);
    }
    stream_close(&stream);
    phase_leave(fit->ctx, outer);
    return ok;
}

bool fit_count_test_rows(const struct fit *fit, int64_t *count) {
    return read_test_rows(fit, INFINITY, count);
}

/* Reads the test rows through once, silently, so that a fault in them costs no fit. Rank 0 does
 * that alone, so it stops where it would take longer than a fit: at a cell for each entry of its K.
 */
static bool check_test_rows(const struct fit *fit, int64_t *count) {
    enum { ALWAYS_CHECKED_CELLS = 1 << 21 };
    double n = (double)fit->rows->layout.total;
    double cells = fmax(ALWAYS_CHECKED_CELLS, n * n / 2 / fit->ctx->ranks);
    const struct schema *schema = &fit->model->schema;
    int64_t width = schema->kind == POINTS_SPARSE ? 1 : schema->feature_count;
    mercer_log_fn log = fit->ctx->log;
    fit->ctx->log = NULL;
    bool ok = read_test_rows(fit, cells / (double)(1 + width), count);
    fit->ctx->log = log;
    return ok;
}

static bool open_test(const struct fit *fit, struct stream *stream, int64_t *count) {
    const options *opts = fit->opts;
    struct stream_request request = test_request(opts);
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool again = can_reread(fit->ctx, request.path) && can_reread(fit->ctx, request.target_path) &&
                 can_reread(fit->ctx, option_text(opts, "test-diagonal"));
    bool ok = (!again || check_test_rows(fit, count)) &&
              stream_open(opts, &fit->model->schema, &request, stream);
    phase_leave(fit->ctx, outer);
    if (ok && !stream->has_targets && !option_text(opts, "out") &&
        !option_flagged(opts, OPTION_PREDICTIONS))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "%s has no targets to score, and its output goes nowhere; add --out FILE",
                    request.path);
    return ok;
}

static bool deliver(const struct method *method, struct fit *fit, struct stream *test) {
    model *m = fit->model;
    const struct training *training = &fit->training;
    const char *saved = option_text(fit->opts, "model");
    const char *out = option_text(fit->opts, "out");
    const char *cv_out = option_text(fit->opts, "cv-out");
    const char *plot = option_text(fit->opts, "plot");
    return (!saved || model_save(m, saved)) &&
           (!cv_out ||
            output_cross_validated(m, training, fit->cross_validated, fit->cv_outputs, cv_out)) &&
           score_held_out(fit) &&
           (test ? output_stream(m, test, out, NULL, &fit->score)
                 : !out || output_training_rows(m, training, fit->fitted, !method->transductive,
                                                out)) &&
           warn_of_useless_fit(method, fit) && (!plot || method->plot(fit, plot));
}

bool run_fit(const struct invocation *call) {
    const struct method *method = call->command->method;
    const options *opts = call->opts;
    const struct option *adding = option_flagged(opts, OPTION_ADDS_COLUMNS);
    for (int64_t i = 0; i < opts->count; i++) {
        const struct option *option = opts->values[i].option;
        if (option->flags & OPTION_REPLACES_DATA && (call->count == 0) != opts->values[i].given)
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE, "%s takes either DATA or --%s %s",
                        opts->command, option->name, option->argument);
    }
    if (adding && !option_given(opts, "out") && !option_given(opts, "holdout-out"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--%s adds columns to the output, which goes nowhere; add --out FILE",
                    adding->name);
    struct fit fit;
    struct stream stream = {0};
    int64_t test_rows = 0;
    bool tested = option_given(opts, "test");
    bool ok = fit_begin(method, opts, &fit) &&
              fit_read(method, call->count ? call->arguments[0] : NULL, NULL, &fit) &&
              (!tested || open_test(&fit, &stream, &test_rows)) &&
              compute(method, &fit, test_rows) && deliver(method, &fit, tested ? &stream : NULL);
    stream_close(&stream);
    restart_end(fit.ctx, ok);
    fit_release(&fit);
    return ok;
}
