#include "model/output.h"

#include "core/progress.h"
#include "core/text.h"
#include "model/score.h"

#include <math.h>

/* Only rank 0 gets a sink, and only if there is a file. */
static bool open_output(const model *m, const char *path, int64_t id_count,
                        const char *const *id_names, struct sink **sink) {
    struct sink_shape shape = {id_count, id_names, m->output_count, m->outputs};
    *sink = path && m->ctx->rank == 0 ? sink_open(m->ctx, path, &shape) : NULL;
    return agree(m->ctx);
}

static bool write_batch(struct sink *sink, int64_t ids, const struct dataset *batch,
                        const double *outputs) {
    struct pool pool = {.ctx = batch->pool.ctx};
    const char **texts = NEW(&pool, ids * batch->layout.count, const char *);
    for (int64_t i = 0; texts && ids > 0 && i < batch->layout.count; i++)
        texts_unpack(batch->ids + batch->id_starts[i], ids, texts + i * ids);
    if (texts && sink)
        sink_write(sink, batch->layout.count, texts, outputs);
    pool_release(&pool);
    return agree(pool.ctx);
}

static bool predict_batch(model *m, struct pool *pool, const struct dataset *batch,
                          double **outputs) {
    *outputs = NEW(pool, batch->layout.count * m->output_count, double);
    return agree(m->ctx) && model_predict(m, batch, *outputs);
}

bool output_stream(model *m, struct stream *stream, const char *path) {
    context *ctx = m->ctx;
    struct pool pool = {.ctx = ctx};
    struct sink *sink = NULL;
    struct score score;
    bool scored = stream->has_targets && m->schema.target_count > 0;
    enum phase outer = phase_enter(ctx, PHASE_PREDICT);
    bool ok = score_create(&pool, m, &score) &&
              open_output(m, path, stream->id_count, stream->id_names, &sink);
    for (bool more = ok; more;) {
        struct pool scratch = {.ctx = ctx};
        struct dataset batch = {0};
        double *outputs = NULL;
        ok = stream_next(stream, model_batch_rows(m), &batch);
        more = ok && batch.layout.total > 0;
        if (more)
            more = ok = predict_batch(m, &scratch, &batch, &outputs) &&
                        write_batch(sink, stream->id_count, &batch, outputs) &&
                        progress_step(ctx, "predicting", stream_fraction(stream));
        if (more && scored)
            score_add(&score, &batch, outputs);
        dataset_release(&batch);
        pool_release(&scratch);
    }
    sink_close(sink, ok);
    ok = agree(ctx) && (!scored || score_report(&score, &pool, "test"));
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}

bool output_score_held_out(model *m, const struct training *training) {
    struct pool pool = {.ctx = m->ctx};
    struct dataset held = {0};
    struct score score;
    double *outputs = NULL;
    enum phase outer = phase_enter(m->ctx, PHASE_PREDICT);
    bool ok = score_create(&pool, m, &score) &&
              dataset_select(&training->all, training->held_out, &held) &&
              predict_batch(m, &pool, &held, &outputs);
    if (ok)
        score_add(&score, &held, outputs);
    ok = ok && score_report(&score, &pool, "held out");
    phase_leave(m->ctx, outer);
    dataset_release(&held);
    pool_release(&pool);
    return ok;
}

struct training_output {
    model *m;
    const struct training *training;
    const double *known;
    bool predict_others;
    double *places; /* per input row, 1 + its row among those fitted, or 0 */
    struct sink *sink;
};

static bool find_places(struct pool *pool, struct training_output *job) {
    const struct dataset *rows = job->training->rows;
    double *places = NEW(pool, rows->layout.count, double);
    job->places = NEW(pool, job->training->all.layout.count, double);
    for (int64_t i = 0; places && i < rows->layout.count; i++)
        places[i] = (double)(1 + rows->layout.first + i);
    struct route route;
    return route_create(pool, &job->training->all.layout, rows->layout.count, rows->origin,
                        &route) &&
           route_add_back(&route, 1, places, job->places);
}

/* Overwrites the outputs of the batch's fitted rows. `rows` are its input rows. */
static bool overlay_known(const struct training_output *job, struct pool *pool, int64_t count,
                          int64_t *rows, double *outputs) {
    int64_t width = job->m->output_count;
    double *places = NEW(pool, count, double);
    double *known = NEW(pool, count * width, double);
    struct route route;
    if (!route_create(pool, &job->training->all.layout, count, rows, &route) ||
        !route_fetch_columns(&route, 1, job->places, places))
        return false;
    for (int64_t i = 0; i < count; i++)
        rows[i] = max64((int64_t)places[i] - 1, 0);
    if (!route_create(pool, &job->training->rows->layout, count, rows, &route) ||
        !route_fetch_columns(&route, width, job->known, known))
        return false;
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < count; i++)
            if (places[i] > 0 || !job->predict_others)
                outputs[i + j * count] = places[i] > 0 ? known[i + j * count] : NAN;
    return true;
}

static bool write_training_batch(struct training_output *job, int64_t first, int64_t count) {
    const struct training *training = job->training;
    model *m = job->m;
    struct pool pool = {.ctx = m->ctx};
    struct dataset batch = {0};
    count = m->ctx->rank == 0 ? count : 0;
    int64_t *rows = NEW(&pool, count, int64_t);
    double *outputs = NEW(&pool, count * m->output_count, double);
    for (int64_t i = 0; rows && i < count; i++)
        rows[i] = first + i;
    bool others = !job->known || training->rows->layout.total < training->all.layout.total;
    bool ok = agree(m->ctx) && dataset_gather(&training->all, count, rows, &batch) &&
              (!others || !job->predict_others || model_predict(m, &batch, outputs)) &&
              (!job->known || overlay_known(job, &pool, count, rows, outputs)) &&
              write_batch(job->sink, training->all.id_count, &batch, outputs);
    dataset_release(&batch);
    pool_release(&pool);
    return ok;
}

bool output_training_rows(model *m, const struct training *training, const double *known,
                          bool predict_others, const char *path) {
    struct pool pool = {.ctx = m->ctx};
    struct training_output job = {m, training, known, predict_others, .sink = NULL};
    int64_t total = training->all.layout.total;
    int64_t step = model_batch_rows(m);
    enum phase outer = phase_enter(m->ctx, PHASE_PREDICT);
    bool ok = (!known || find_places(&pool, &job)) &&
              open_output(m, path, training->all.id_count, m->schema.id_names, &job.sink);
    for (int64_t first = 0; ok && first < total; first += step)
        ok = progress_step(m->ctx, "predicting", (double)first / (double)total) &&
             write_training_batch(&job, first, min64(step, total - first));
    sink_close(job.sink, ok);
    ok = agree(m->ctx);
    phase_leave(m->ctx, outer);
    pool_release(&pool);
    return ok;
}
