#include "commands/fit.h"

#include "commands/restart.h"
#include "commands/summary.h"
#include "commands/test_rows.h"
#include "commands/workload.h"
#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/advice.h"
#include "methods/prepare/centering.h"
#include "methods/prepare/defaults.h"
#include "methods/prepare/input_checks.h"
#include "methods/rounds.h"
#include "methods/summary/chosen.h"
#include "methods/summary/useless_fit.h"
#include "model/output.h"
#include "operator/gram.h"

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

static bool load_rows(const struct method *method, const char *path, const mercer_table *table,
                      struct fit *fit) {
    model *m = fit->model;
    if (!path && !table)
        return method->synthesize(fit);
    struct training_request request = {
        .path = path,
        .table = table,
        .targets = method_targets(method, fit->opts),
        .precomputed = kernel_is_precomputed(&m->kernel),
        .matrix_demand = method->matrix_demand,
        .takes_edges = method->matrix_demand == MATRIX_AFFINITY &&
                       m->kernel.root->kind == NODE_TERM && !option_given(fit->opts, "checkpoint"),
        .holds_rows_out = defaults_hold_rows_out(method, fit->opts, &m->kernel),
        .may_standardize = defaults_may_standardize(method, fit->opts, &m->kernel),
        .unscaled = kernel_sphere_columns(&m->kernel, &fit->pool),
        .named = kernel_named_columns(&m->kernel, &fit->pool),
        .named_only = !kernel_sees_features(&m->kernel, true),
        .lookup_count = m->kernel.lookup_count,
        .lookups = m->kernel.lookups};
    return training_load(fit->opts, &request, &m->schema, &fit->training);
}

static void note_rows(const struct fit *fit) {
    long long fitted = fit->rows->layout.total;
    long long total = training_observations(&fit->training)->layout.total;
    if (fitted < total)
        note(fit->ctx, "rows: %lld of %lld", fitted, total);
    else
        note(fit->ctx, "rows: %lld", total);
}

bool fit_read(const struct method *method, const char *path, const mercer_table *table,
              struct fit *fit) {
    model *m = fit->model;
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool ok = load_rows(method, path, table, fit);
    phase_leave(fit->ctx, outer);
    fit->rows = fit->training.rows;
    m->kernel.matrix = fit->training.matrix;
    if (!ok)
        return false;
    advise_for_data(fit);
    defaults_tame_features(fit);
    if (!model_bind_kernel(m, &fit->rows->layout, &fit->rows->points))
        return false;
    note_rows(fit);
    schema_describe(&m->schema, note);
    return check_input(fit) && center_features(method, fit) && grid_create(fit->ctx, &fit->grid);
}

static void note_kernel(const struct fit *fit) {
    const char *kernel = json_string_value(report_get(fit->ctx, "kernel"));
    if (!kernel || !option_text(fit->opts, "kernel"))
        return;
    if (strlen(kernel) > SHOWN_KERNEL)
        note(fit->ctx, "kernel: %.*s... (--report has it whole)", SHOWN_KERNEL, kernel);
    else
        note(fit->ctx, "kernel: %s", kernel);
}

static bool compute(const struct method *method, struct fit *fit, int64_t test_rows) {
    model *m = fit->model;
    bool ok = workload_foresee(method, fit, test_rows) && restart_begin(method, fit) &&
              rounds_run(method, fit) && defaults_settle(method, fit) && method->fit(fit);
    gram_release(&fit->gram);
    if (!ok)
        return false;
    if (!report_get(fit->ctx, "converged"))
        report_set(fit->ctx, "converged", json_true());
    restart_correct_report(fit->ctx);
    summary_describe(m, fit->grid.place, fit->rows->layout.total);
    if (fit->ignores_kernel)
        report_text(fit->ctx, "kernel", "");
    else
        note_kernel(fit);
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

/* --out is for the test rows, if there are any, and otherwise for those of DATA. */
static bool predict(const struct method *method, struct fit *fit, struct stream *test) {
    const char *out = option_text(fit->opts, "out");
    if (option_given(fit->opts, "test"))
        return output_stream(fit->model, test, out, NULL, &fit->score);
    return !out || output_training_rows(fit->model, &fit->training, fit->fitted,
                                        !method->transductive, out);
}

static bool deliver(const struct method *method, struct fit *fit, struct stream *test) {
    model *m = fit->model;
    const char *saved = option_text(fit->opts, "model");
    const char *cv_out = option_text(fit->opts, "cv-out");
    const char *plot = option_text(fit->opts, "plot");
    if (saved && !model_save(m, saved))
        return false;
    if (cv_out &&
        !output_cross_validated(m, &fit->training, fit->cross_validated, fit->cv_outputs, cv_out))
        return false;
    if (!score_held_out(fit) || !predict(method, fit, test) || !warn_of_useless_fit(method, fit))
        return false;
    return !plot || method->plot(fit, plot);
}

static bool check_source(const struct invocation *call) {
    const options *opts = call->opts;
    bool has_data = call->count > 0;
    for (int64_t i = 0; i < opts->count; i++) {
        const struct option *option = opts->values[i].option;
        if (option->flags & OPTION_REPLACES_DATA && has_data == opts->values[i].given)
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE, "%s takes either DATA or --%s %s",
                        opts->command, option->name, option->argument);
    }
    return true;
}

bool fit_check_outputs(const options *opts) {
    const struct option *adding = option_flagged(opts, OPTION_ADDS_COLUMNS);
    if (adding && !option_given(opts, "out") && !option_given(opts, "holdout-out"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--%s adds columns to the output, which goes nowhere; add --out FILE",
                    adding->name);
    return true;
}

bool run_fit(const struct invocation *call) {
    const struct method *method = call->command->method;
    if (!check_source(call) || !fit_check_outputs(call->opts))
        return false;
    struct fit fit;
    struct stream test = {0};
    int64_t test_rows = 0;
    bool ok = fit_begin(method, call->opts, &fit) &&
              fit_read(method, fit_data_path(call), NULL, &fit) &&
              test_rows_check(&fit, &test_rows) && test_rows_open(&fit, &test) &&
              compute(method, &fit, test_rows) && deliver(method, &fit, &test);
    stream_close(&test);
    restart_end(fit.ctx, ok);
    fit_release(&fit);
    return ok;
}
