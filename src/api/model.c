/* The public calls on a model. */
#include "api/environment.h"
#include "commands/fit.h"
#include "commands/summary.h"
#include "data/stream.h"
#include "methods/advice.h"
#include "methods/registry.h"

static bool check_fit(const options *opts, const struct method *method, const mercer_table *table) {
    context *ctx = opts->pool.ctx;
    if (!table)
        fail(ctx, MERCER_ERROR_USAGE,
             "mercer_model_fit needs a table on every rank, if only an empty one");
    if (!method || method->transductive)
        fail(ctx, MERCER_ERROR_USAGE, "%s makes no model; use mercer_run", opts->command);
    const struct option *stray = option_flagged(opts, OPTION_RUN_ONLY);
    if (stray)
        fail(ctx, MERCER_ERROR_USAGE,
             "mercer_model_fit does not use the option '%s'; use mercer_run", stray->name);
    return agree(ctx);
}

mercer_status mercer_model_fit(const mercer_options *opts, const mercer_table *table,
                               mercer_model **fitted) {
    if (!opts || !fitted)
        return MERCER_ERROR_USAGE;
    const struct method *method = method_named(opts->command);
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
    options *opts = options_create(ctx, "predict", command_option);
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
        *loaded = method_load_model(opts, path);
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
    advise_for(ctx, method_named(m->kind->name));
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

void mercer_model_destroy(mercer_model *m) {
    model_destroy(m);
}

int64_t mercer_model_output_count(const mercer_model *m) {
    return m ? m->output_count : 0;
}

const char *mercer_model_output_name(const mercer_model *m, int64_t column) {
    return m && column >= 0 && column < m->output_count ? m->outputs[column].name : NULL;
}

const char *mercer_model_class_label(const mercer_model *m, int64_t index) {
    return m && index >= 0 && index < m->schema.class_count ? m->schema.class_labels[index] : NULL;
}
