#include "model/output.h"

#include "core/progress.h"
#include "core/text/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Only rank 0 gets a sink, and only if there is a file. */
static bool open_output(const model *m, int64_t columns, const char *path, int64_t id_count,
                        const char *const *id_names, struct sink **sink) {
    struct sink_shape shape = {.text_count = id_count,
                               .text_names = id_names,
                               .number_count = columns,
                               .numbers = m->outputs};
    *sink = NULL;
    if (path && m->ctx->rank == 0)
        *sink = sink_open(m->ctx, path, &shape);
    return agree(m->ctx);
}

static bool write_batch(struct sink *sink, int64_t ids, const struct dataset *batch,
                        const double *outputs) {
    struct pool pool = {.ctx = batch->pool.ctx};
    const char **texts = NEW(&pool, ids * batch->layout.count, const char *);
    if (texts && ids > 0)
        for (int64_t i = 0; i < batch->layout.count; i++)
            texts_unpack(batch->ids + batch->id_starts[i], ids, texts + i * ids);
    if (texts && sink)
        sink_write(sink, batch->layout.count, texts, outputs);
    pool_release(&pool);
    return agree(pool.ctx);
}

typedef bool predictor(model *m, const struct dataset *batch, double *outputs);

static bool predict_batch(predictor *predict, model *m, struct pool *pool,
                          const struct dataset *batch, double **outputs) {
    *outputs = NEW(pool, batch->layout.count * m->output_count, double);
    return agree(m->ctx) && predict(m, batch, *outputs);
}

/* `score` is NULL for none. Where several records share a row, each is scored, and the row is
 * written once. */
static bool output_batch(model *m, struct stream *stream, const struct dataset *batch,
                         struct sink *sink, struct score *score) {
    struct pool pool = {.ctx = m->ctx};
    const struct dataset *records = &stream->repeated;
    bool repeats = records->layout.total > 0;
    double *outputs = NULL;
    bool ok = true;
    if (score && repeats) {
        ok = predict_batch(model_predict_plainly, m, &pool, records, &outputs);
        if (ok)
            score_add(score, records, outputs);
    }
    ok = ok && predict_batch(model_predict_output, m, &pool, batch, &outputs) &&
         write_batch(sink, stream->id_count, batch, outputs) &&
         progress_step(m->ctx, "predicting", stream_fraction(stream));
    if (ok && score && !repeats)
        score_add(score, batch, outputs);
    pool_release(&pool);
    return ok;
}

static bool output_batches(model *m, struct stream *stream, struct sink *sink,
                           struct dataset *whole, struct score *score) {
    const int64_t all_rows = INT64_C(1) << 40;
    for (bool empty = true;; empty = false) {
        struct dataset batch = {0};
        bool ok = stream_next(stream, whole ? all_rows : model_batch_rows(m), &batch);
        bool ended = batch.layout.total == 0;
        if (ok && !ended)
            ok = output_batch(m, stream, &batch, sink, score);
        if (ok && !ended && whole)
            *whole = batch;
        else
            dataset_release(&batch);
        /* A file that goes with the output is due even without rows. */
        if (ok && ended && empty && m->kind->predict_jointly)
            return m->kind->predict_jointly(m, &(struct dataset){0}, true, NULL);
        if (!ok || ended)
            return ok;
    }
}

bool output_stream(model *m, struct stream *stream, const char *path, struct dataset *whole,
                   struct score *score) {
    context *ctx = m->ctx;
    struct sink *sink = NULL;
    bool scored = stream->has_targets && m->schema.target_count > 0;
    enum phase outer = phase_enter(ctx, PHASE_PREDICT);
    bool ok = score_create(m, "test", score) &&
              open_output(m, m->output_count, path, stream->id_count, stream->id_names, &sink) &&
              output_batches(m, stream, sink, whole, scored ? score : NULL);
    sink_close(sink, ok);
    ok = agree(ctx);
    if (ok && scored)
        ok = score_finish(score) && score_report(score);
    phase_leave(ctx, outer);
    return ok;
}

/* The held-out rows' file. Their numbers go ahead of any ids, and so are then text as well. */
struct held_out_file {
    struct sink *sink;
    int64_t ids;
};

static bool open_held_out(struct pool *pool, const model *m, int64_t ids, const char *path,
                          struct held_out_file *file) {
    const struct schema *schema = &m->schema;
    if (has_suffix(path, ".npy"))
        ids = 0;
    int64_t count = 1 + schema->target_count + m->output_count;
    const char **names = NEW(pool, 1 + ids, const char *);
    struct sink_column *columns = NEW(pool, count, struct sink_column);
    if (names && columns && m->ctx->rank == 0) {
        names[0] = "row";
        columns[0].name = "row";
        for (int64_t j = 0; j < ids; j++)
            names[1 + j] = schema->id_names[j];
        for (int64_t t = 0; t < schema->target_count; t++)
            columns[1 + t] =
                (struct sink_column){.name = schema->target_names[t],
                                     .labels = schema->class_count ? schema->class_labels : NULL,
                                     .label_count = schema->class_count};
        for (int64_t j = 0; j < m->output_count; j++)
            columns[1 + schema->target_count + j] = m->outputs[j];
        struct sink_shape shape = {.text_names = names, .number_count = count, .numbers = columns};
        if (ids > 0) {
            shape.text_count = 1 + ids;
            shape.number_count--;
            shape.numbers++;
        }
        *file = (struct held_out_file){.sink = sink_open(m->ctx, path, &shape), .ids = ids};
    }
    return agree(m->ctx);
}

static void write_held_out(struct pool *pool, const model *m, struct held_out_file file,
                           const struct dataset *batch, const double *outputs) {
    int64_t count = batch->layout.count;
    int64_t observed = count * m->schema.target_count;
    double *numbers = NEW(pool, count + observed + count * m->output_count, double);
    const char **texts = NEW(pool, count * (1 + file.ids), const char *);
    struct short_text *rows = NEW(pool, count, struct short_text);
    if (!numbers || !texts || !rows)
        return;
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = (double)(batch->origin[i] + 1);
        snprintf(rows[i].text, sizeof rows[i].text, "%.0f", numbers[i]);
        texts[i * (1 + file.ids)] = rows[i].text;
        if (file.ids > 0)
            texts_unpack(batch->ids + batch->id_starts[i], file.ids,
                         texts + i * (1 + file.ids) + 1);
    }
    memcpy(numbers + count, batch->targets, (size_t)observed * sizeof *numbers);
    memcpy(numbers + count + observed, outputs,
           (size_t)(count * m->output_count) * sizeof *numbers);
    if (file.ids > 0)
        numbers += count; /* the rows' numbers are among the texts */
    sink_write(file.sink, count, texts, numbers);
}

/* Brings rows [first, first + size) to rank 0. */
static bool gather_run(struct pool *pool, const struct dataset *from, int64_t first, int64_t size,
                       struct dataset *batch) {
    int64_t count = pool->ctx->rank == 0 ? size : 0;
    int64_t *rows = NEW(pool, count, int64_t);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        rows[i] = first + i;
    return dataset_gather(from, count, rows, batch);
}

static bool score_in_batches(predictor *predict, model *m, const struct dataset *rows,
                             struct held_out_file file, struct score *score) {
    int64_t total = rows->layout.total;
    int64_t step = model_batch_rows(m);
    bool ok = true;
    for (int64_t first = 0; ok && first < total; first += step) {
        struct pool pool = {.ctx = m->ctx};
        struct dataset batch = {0};
        double *outputs = NULL;
        ok = progress_step(m->ctx, "predicting", (double)first / (double)total) &&
             gather_run(&pool, rows, first, min64(step, total - first), &batch) &&
             predict_batch(predict, m, &pool, &batch, &outputs);
        if (ok)
            score_add(score, &batch, outputs);
        if (ok && file.sink)
            write_held_out(&pool, m, file, &batch, outputs);
        ok = agree(m->ctx);
        dataset_release(&batch);
        pool_release(&pool);
    }
    return ok && score_finish(score);
}

bool output_held_out(model *m, const struct training *training, const char *path,
                     struct score *score) {
    struct dataset held = {0};
    struct held_out_file file = {0};
    enum phase outer = phase_enter(m->ctx, PHASE_PREDICT);
    bool ok = score_create(m, "held out", score) && training_held_out(training, &held);
    if (ok && path)
        ok = open_held_out(&held.pool, m, held.id_count, path, &file);
    ok =
        ok && score_in_batches(path ? model_predict : model_predict_plainly, m, &held, file, score);
    sink_close(file.sink, ok);
    ok = agree(m->ctx) && score_report(score);
    phase_leave(m->ctx, outer);
    dataset_release(&held);
    return ok;
}

bool output_score_sample(model *m, const struct dataset *rows, int64_t most, struct score *score) {
    struct dataset sample = {0};
    enum phase outer = phase_enter(m->ctx, PHASE_PREDICT);
    bool ok = score_create(m, "training", score);
    if (rows->layout.total > most) {
        ok = ok && dataset_sample(rows, most, "plot", &sample);
        rows = &sample;
    }
    ok = ok && score_in_batches(model_predict_plainly, m, rows, (struct held_out_file){0}, score);
    phase_leave(m->ctx, outer);
    dataset_release(&sample);
    return ok;
}

struct training_output {
    model *m;
    const struct training *training;
    int64_t columns; /* the leading outputs that are written */
    const double *known;
    bool predict_others;
    double *places; /* per input row, 1 + its first row among those fitted, or 0 */
    struct sink *sink;
};

static bool find_places(struct pool *pool, struct training_output *job) {
    const struct dataset *rows = job->training->rows;
    double *places = NEW(pool, rows->layout.count, double);
    job->places = NEW(pool, job->training->all.layout.count, double);
    if (places)
        for (int64_t i = 0; i < rows->layout.count; i++)
            places[i] = (double)(1 + rows->layout.first + i);
    struct route route;
    if (!route_create(pool, &job->training->all.layout, rows->layout.count, rows->origin, &route))
        return false;
    double *arrived = NEW(pool, route.served, double);
    if (!agree(pool->ctx) || !route_send(&route, sizeof *places, places, arrived))
        return false;
    for (int64_t i = route.served - 1; i >= 0; i--)
        job->places[route.served_rows[i]] = arrived[i];
    return true;
}

/* Overwrites the outputs of the fitted rows among the `count` input rows from `first` on. */
static bool overlay_known(const struct training_output *job, struct pool *pool, int64_t first,
                          int64_t count, double *outputs) {
    int64_t *rows = NEW(pool, count, int64_t);
    int64_t width = job->columns;
    double *places = NEW(pool, count, double);
    double *known = NEW(pool, count * width, double);
    struct route route;
    if (!route_create_run(pool, &job->training->all.layout, first, count, &route) ||
        !route_fetch_columns(&route, 1, job->places, places))
        return false;
    for (int64_t i = 0; i < count; i++)
        rows[i] = max64((int64_t)places[i] - 1, 0);
    if (!route_create(pool, &job->training->rows->layout, count, rows, &route) ||
        !route_fetch_columns(&route, width, job->known, known))
        return false;
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < count; i++)
            if (places[i] > 0)
                outputs[i + j * count] = known[i + j * count];
            else if (!job->predict_others)
                outputs[i + j * count] = NAN;
    return true;
}

static bool write_training_batch(struct training_output *job, int64_t first, int64_t size) {
    const struct training *training = job->training;
    model *m = job->m;
    struct pool pool = {.ctx = m->ctx};
    struct dataset batch = {0};
    int64_t count = m->ctx->rank == 0 ? size : 0;
    double *outputs = NEW(&pool, count * job->columns, double);
    bool has_others = !job->known || training->rows != &training->all;
    bool ok = gather_run(&pool, &training->all, first, size, &batch);
    if (ok && has_others && job->predict_others)
        ok = model_predict(m, &batch, outputs);
    if (ok && job->known)
        ok = overlay_known(job, &pool, first, count, outputs);
    ok = ok && write_batch(job->sink, training->all.id_count, &batch, outputs);
    dataset_release(&batch);
    pool_release(&pool);
    return ok;
}

static bool write_training_rows(struct training_output *job, const char *path) {
    model *m = job->m;
    const struct dataset *all = &job->training->all;
    struct pool pool = {.ctx = m->ctx};
    int64_t total = all->layout.total;
    int64_t step = model_batch_rows(m);
    enum phase outer = phase_enter(m->ctx, PHASE_PREDICT);
    bool ok = (!job->known || find_places(&pool, job)) &&
              open_output(m, job->columns, path, all->id_count, m->schema.id_names, &job->sink);
    for (int64_t first = 0; ok && first < total; first += step)
        ok = progress_step(m->ctx, "predicting", (double)first / (double)total) &&
             write_training_batch(job, first, min64(step, total - first));
    sink_close(job->sink, ok);
    ok = agree(m->ctx);
    phase_leave(m->ctx, outer);
    pool_release(&pool);
    return ok;
}

bool output_training_rows(model *m, const struct training *training, const double *known,
                          bool predict_others, const char *path) {
    struct training_output job = {.m = m,
                                  .training = training,
                                  .columns = m->output_count,
                                  .known = known,
                                  .predict_others = predict_others};
    return write_training_rows(&job, path);
}

bool output_cross_validated(model *m, const struct training *training, const double *held_out,
                            int64_t columns, const char *path) {
    struct training_output job = {
        .m = m, .training = training, .columns = m->output_count, .known = held_out};
    if (columns > 0)
        job.columns = min64(columns, m->output_count);
    return write_training_rows(&job, path);
}
