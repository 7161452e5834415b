/* The public calls that compute. */
#include "api/environment.h"
#include "commands/commands.h"
#include "commands/summary.h"
#include "core/report.h"
#include "core/text.h"
#include "data/stream.h"
#include "plan/plan.h"

#include <string.h>

static bool check_arguments(const struct invocation *call) {
    const struct command *command = call->command;
    int64_t most = 1 + (strchr(command->arguments, ' ') != NULL);
    int64_t least = most - (command->arguments[0] == '[' || plan_wanted(call->opts));
    context *ctx = call->opts->pool.ctx;
    if (call->count > most)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "unexpected argument '%s'; usage: mercer %s %s [OPTIONS]",
                    call->arguments[most], command->name, command->arguments);
    return call->count >= least ||
           fail(ctx, MERCER_ERROR_USAGE, "an argument is missing; usage: mercer %s %s [OPTIONS]",
                command->name, command->arguments);
}

/* `psd` has done its work, and written its report, when it answers no. */
static void finish(const options *opts) {
    context *ctx = opts->pool.ctx;
    if (summary_finish(opts) && json_is_false(report_get(ctx, "psd")))
        fail(ctx, MERCER_NOT_PSD, "the kernel is not positive semidefinite on these points");
}

/* In a plan for other nodes, --grid and --threads describe those and not this launch. */
static bool enter(const options *opts, int *threads) {
    struct pool pool = {.ctx = opts->pool.ctx};
    options here = *opts;
    struct option_value *values =
        plan_is_remote(opts) ? NEW(&pool, option_table_size, struct option_value) : NULL;
    for (int64_t i = 0; values && i < option_table_size; i++)
        if (!list_contains("grid threads", ' ', option_table[i].name))
            values[i] = opts->values[i];
    here.values = values ? values : opts->values;
    bool ok = environment_enter(&here, threads);
    pool_release(&pool);
    return ok;
}

mercer_status mercer_run(const mercer_options *opts, int64_t count, const char *const *arguments) {
    if (!opts || count < 0 || (count > 0 && !arguments))
        return MERCER_ERROR_USAGE;
    struct invocation call = {command_find(opts->command), opts, count, arguments};
    bool (*run)(const struct invocation *) = plan_wanted(opts) ? run_plan : call.command->run;
    int threads = 0;
    bool ok = enter(opts, &threads);
    summary_begin(opts);
    if (ok && check_arguments(&call) && check_files(&call) && run(&call))
        finish(opts);
    return environment_leave(opts->pool.ctx, threads);
}

static bool check_fit(const options *opts, const struct method *method, const mercer_table *table) {
    context *ctx = opts->pool.ctx;
    if (!table)
        fail(ctx, MERCER_ERROR_USAGE,
             "mercer_model_fit needs a table on every rank, if only an empty one");
    if (!method || method->transductive)
        fail(ctx, MERCER_ERROR_USAGE, "%s makes no model; use mercer_run", opts->command);
    for (int64_t i = 0; i < option_table_size; i++)
        if (opts->values[i].given && strcmp(option_table[i].name, "report") != 0 &&
            (strcmp(option_table[i].group, "Files") == 0 ||
             list_contains("cv-out dry-run sbatch plan-nodes plan-cores plan-size", ' ',
                           option_table[i].name)))
            fail(ctx, MERCER_ERROR_USAGE,
                 "mercer_model_fit does not use the option '%s'; use mercer_run",
                 option_table[i].name);
    return agree(ctx);
}

mercer_status mercer_model_fit(const mercer_options *opts, const mercer_table *table,
                               mercer_model **fitted) {
    if (!opts || !fitted)
        return MERCER_ERROR_USAGE;
    const struct method *method = command_find(opts->command)->method;
    int threads = 0;
    bool ok = environment_enter(opts, &threads) && check_fit(opts, method, table);
    summary_begin(opts);
    *fitted = ok ? fit_table(method, opts, table) : NULL;
    if (*fitted && !summary_finish(opts)) {
        mercer_model_destroy(*fitted);
        *fitted = NULL;
    }
    return environment_leave(opts->pool.ctx, threads);
}

/* Calls on a model run with the defaults of `predict`. NULL on failure. */
static options *default_options(context *ctx) {
    clear_error(ctx);
    options *opts = options_create(ctx, "predict");
    if (agree(ctx))
        return opts;
    mercer_options_destroy(opts);
    return NULL;
}

mercer_status mercer_model_load(mercer_context *ctx, const char *path, mercer_model **loaded) {
    if (!ctx || !path || !loaded)
        return MERCER_ERROR_USAGE;
    *loaded = NULL;
    options *opts = default_options(ctx);
    if (!opts)
        return ctx->status;
    int threads = 0;
    if (environment_enter(opts, &threads))
        *loaded = model_load(opts, path, command_find_kind);
    mercer_options_destroy(opts);
    return environment_leave(ctx, threads);
}

mercer_status mercer_model_save(const mercer_model *m, const char *path) {
    if (!m || !path)
        return MERCER_ERROR_USAGE;
    clear_error(m->ctx);
    model_save(m, path);
    return m->ctx->status;
}

struct destination {
    double *values;
    int64_t row_stride, column_stride;
};

static bool predict_table(model *m, struct stream *stream, struct destination to) {
    bool ok = true;
    for (bool more = true; more;) {
        struct dataset batch = {0};
        struct pool pool = {.ctx = m->ctx};
        ok = stream_next(stream, model_batch_rows(m), &batch);
        more = ok && batch.layout.total > 0;
        int64_t count = batch.layout.count;
        double *outputs = NEW(&pool, count * m->output_count, double);
        if (more && count > 0 && !to.values)
            fail(m->ctx, MERCER_ERROR_USAGE, "mercer_model_predict needs an array for the outputs");
        if (more)
            more = ok = agree(m->ctx) && model_predict(m, &batch, outputs);
        for (int64_t i = 0; more && to.values && i < count; i++, to.values += to.row_stride)
            for (int64_t j = 0; j < m->output_count; j++)
                to.values[j * to.column_stride] = outputs[i + j * count];
        pool_release(&pool);
        dataset_release(&batch);
    }
    return ok;
}

mercer_status mercer_model_predict(mercer_model *m, const mercer_table *table, double *outputs,
                                   int64_t row_stride, int64_t column_stride) {
    if (!m)
        return MERCER_ERROR_USAGE;
    context *ctx = m->ctx;
    options *opts = default_options(ctx);
    if (!opts)
        return ctx->status;
    struct stream stream = {0};
    int threads = 0;
    if (environment_enter(opts, &threads) && !table)
        fail(ctx, MERCER_ERROR_USAGE,
             "mercer_model_predict needs a table on every rank, if only an empty one");
    if (agree(ctx) &&
        stream_open(opts, &m->schema, &(struct stream_request){.table = table}, &stream))
        predict_table(m, &stream, (struct destination){outputs, row_stride, column_stride});
    stream_close(&stream);
    mercer_options_destroy(opts);
    return environment_leave(ctx, threads);
}
