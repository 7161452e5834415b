/* The public calls that apply a model to a table. */
#include "api/environment.h"
#include "api/model.h"
#include "core/progress.h"
#include "data/columns.h"
#include "data/read/plain_table.h"
#include "data/stream.h"
#include "device/device.h"
#include "io/table.h"
#include "methods/advice.h"
#include "methods/registry.h"

#include <math.h>

struct prediction {
    const char *function; /* the public one, for messages */
    bool (*compute)(model *m, const struct dataset *batch, double *values);
    bool (*compute_by_rows)(model *m, const struct dataset *batch, double *rows, int64_t stride);
    int64_t width; /* 0 for a column per row, which takes all rows in one batch */
    double *values;
    int64_t row_stride, column_stride;
};

/* Writes the next rows of the caller's array. */
static void deliver(struct prediction *p, const struct dataset *batch, int64_t width,
                    const double *values) {
    int64_t count = batch->layout.count;
    enum { PATCH = 32, SHARED_VALUES = 1 << 17 };
#pragma omp parallel for if (count * width > SHARED_VALUES)
    for (int64_t top = 0; top < count; top += PATCH)
        for (int64_t j = 0; j < width; j++)
            for (int64_t i = top; i < min64(top + PATCH, count); i++)
                p->values[i * p->row_stride + j * p->column_stride] =
                    batch->usable[i] ? values[i + j * count] : NAN;
    p->values += count * p->row_stride;
}

/* Where the outputs are many, going through a buffer would take most of the time. */
static bool can_write_in_place(const model *m, const struct dataset *batch,
                               const struct prediction *p) {
    if (!p->compute_by_rows || !p->values || m->ctx->ranks > 1 || p->column_stride != 1 ||
        p->row_stride < p->width)
        return false;
    for (int64_t i = 0; i < batch->layout.count; i++)
        if (!batch->usable[i])
            return false;
    return true;
}

static bool predict_batch(model *m, const struct dataset *batch, struct prediction *p) {
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    int64_t width = p->width;
    if (can_write_in_place(m, batch, p)) {
        double *rows = p->values;
        p->values += count * p->row_stride;
        return p->compute_by_rows(m, batch, rows, p->row_stride);
    }
    if (width == 0)
        width = batch->layout.total;
    double *values = NEW(&pool, count * width, double);
    if (count > 0 && !p->values)
        fail(m->ctx, MERCER_ERROR_USAGE, "%s needs an array for the outputs", p->function);
    bool ok = agree(m->ctx) && p->compute(m, batch, values);
    if (ok && p->values)
        deliver(p, batch, width, values);
    pool_release(&pool);
    return ok;
}

/* Without a stream, the table is plain. */
static void predict_batches(model *m, const mercer_table *table, struct stream *stream,
                            struct prediction *p) {
    int64_t batch_rows = p->width > 0 ? model_batch_rows(m) : table->rows + 1;
    bool more = true;
    for (int64_t first = 0; more; first += batch_rows) {
        struct dataset batch = {0};
        if (stream)
            more = stream_next(stream, batch_rows, &batch);
        else
            more = plain_table_batch(&m->schema, table, first, batch_rows, &batch);
        double done =
            (double)min64(first + batch_rows, table->rows) / (double)max64(table->rows, 1);
        more = more && batch.layout.total > 0 && predict_batch(m, &batch, p) &&
               progress_step(m->ctx, "predicting", done);
        dataset_release(&batch);
    }
}

/* The table with its features read in a form that the model takes. */
static mercer_table in_form_of(const struct schema *schema, mercer_table table) {
    struct table_features *f = &table.features;
    f->read_sparse = schema->kind->sparse || (f->starts && schema->columns->libsvm);
    f->first_index = schema->columns->first_index;
    return table;
}

static void predict_table(model *m, const mercer_table *table, struct prediction p) {
    struct stream stream = {0};
    mercer_table rows = in_form_of(&m->schema, *table);
    const options *opts = m->handle->opts;
    if (table_is_plain(opts, &m->schema, table))
        predict_batches(m, table, NULL, &p);
    else if (stream_open(opts, &m->schema, &(struct stream_request){.table = &rows}, &stream))
        predict_batches(m, table, &stream, &p);
    stream_close(&stream);
    if (!agree(m->ctx) && m->ctx->reason == MERCER_REASON_DEVICE && m->kind->forget)
        m->kind->forget(m);
}

static mercer_status predict(model *m, const mercer_table *table, struct prediction p) {
    context *ctx = m->ctx;
    if (!environment_admits_thread(ctx))
        return MERCER_ERROR_USAGE;
    const options *opts = m->handle->opts;
    advise_for(ctx, method_named(m->kind->name));
    struct host_threads host;
    if (environment_enter(opts, &host) && !table)
        fail(ctx, MERCER_ERROR_USAGE, "%s needs a table on every rank, if only an empty one",
             p.function);
    if (!p.compute)
        fail(ctx, MERCER_ERROR_USAGE, "%s is not for a model of %s", p.function, m->kind->name);
    if (agree(ctx) && table && p.compute) {
        predict_table(m, table, p);
        if (device_give_up(ctx))
            predict_table(m, table, p);
    }
    return environment_leave(ctx, host);
}

mercer_status mercer_model_predict(mercer_model *m, const mercer_table *table, double *outputs,
                                   int64_t row_stride, int64_t column_stride) {
    if (!m)
        return MERCER_ERROR_USAGE;
    struct prediction p = {.function = __func__,
                           .compute = model_predict,
                           .compute_by_rows = m->kind->predict_by_rows,
                           .width = m->output_count,
                           .values = outputs,
                           .row_stride = row_stride,
                           .column_stride = column_stride};
    return predict(m, table, p);
}

mercer_status mercer_model_decisions(mercer_model *m, const mercer_table *table, double *decisions,
                                     int64_t row_stride, int64_t column_stride) {
    if (!m)
        return MERCER_ERROR_USAGE;
    struct prediction p = {.function = __func__,
                           .compute = model_evaluate,
                           .width = mercer_model_size(m, MERCER_SIZE_DECISIONS),
                           .values = decisions,
                           .row_stride = row_stride,
                           .column_stride = column_stride};
    if (m->kind->decide)
        p.compute = m->kind->decide;
    if (p.width == 0)
        p.compute = NULL;
    return predict(m, table, p);
}

mercer_status mercer_model_covariance(mercer_model *m, const mercer_table *table,
                                      double *covariance, int64_t row_stride,
                                      int64_t column_stride) {
    if (!m)
        return MERCER_ERROR_USAGE;
    struct prediction p = {.function = __func__,
                           .compute = m->kind->covariance,
                           .values = covariance,
                           .row_stride = row_stride,
                           .column_stride = column_stride};
    return predict(m, table, p);
}
