#include "model/model.h"

#include "core/collective.h"
#include "core/report.h"
#include "device/device.h"
#include "device/gram/points.h"
#include "linalg/dense.h"
#include "linalg/finite.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_ROWS = 8192, BATCH_VALUES = 1 << 20 };

model *model_create(context *ctx, const struct model_kind *kind) {
    struct pool pool = {.ctx = ctx};
    model *m = NEW(&pool, 1, model);
    if (!agree(ctx)) {
        pool_release(&pool);
        return NULL;
    }
    *m = (model){.pool = pool,
                 .preparation = {.ctx = ctx},
                 .ctx = ctx,
                 .kind = kind,
                 .name = "the model",
                 .centers = points_of_doubles(0, 0, NULL),
                 .settings = json_object()};
    return m;
}

void model_destroy(model *m) {
    if (!m)
        return;
    if (m->kind && m->kind->release)
        m->kind->release(m);
    json_decref(m->settings);
    kernel_release(&m->kernel);
    schema_release(&m->schema);
    pool_release(&m->preparation);
    pool_release(&m->pool);
}

static void forget_prepared(model *m) {
    pool_release(&m->preparation);
    m->prepared = NULL;
}

void model_hold_residuals(model *m) {
    m->form = MODEL_NEIGHBORS;
    if (m->coefficients)
        m->residuals = m->coefficients;
    m->coefficients = NULL;
}

const char *model_why_no_expansion(const model *m) {
    if (m->form == MODEL_KERNEL_PER_TARGET)
        return "has a kernel for each target; fit them apart, or with --shared";
    if (m->form == MODEL_NEIGHBORS)
        return "predicts each row from its neighbours; fit it with --exact-mean";
    return NULL;
}

void model_refresh_kernel(model *m) {
    kernel_refresh(&m->kernel);
    forget_prepared(m);
}

bool model_bind_kernel(model *m, const struct layout *layout, const struct points *points) {
    if (!kernel_bind(&m->kernel, &m->schema, layout, points))
        return false;
    if (!m->schema.kind->named_columns)
        return true;
    bool *used = NEW(&m->pool, m->schema.feature_count, bool);
    if (used) {
        for (int64_t t = 0; t < m->kernel.term_count; t++) {
            const struct term *term = &m->kernel.terms[t];
            for (int64_t k = 0; k < term->feature_count; k++)
                used[term_feature(term, k)] = true;
        }
        schema_set_used(&m->schema, used);
    }
    pool_free(&m->pool, used);
    return agree(m->ctx);
}

bool model_set_expansion(model *m, const struct dataset *rows, const bool *keep, int64_t width,
                         const double *coefficients, int64_t extra_count, const double *extras) {
    const struct layout *layout = &rows->layout;
    struct pool pool = {.ctx = m->ctx};
    int64_t count = 0;
    int64_t *wanted = NULL;
    struct route route;
    bool ok = route_spread_kept(&pool, layout, keep, &count, &wanted) &&
              layout_from_count(&m->pool, count, &m->layout);
    if (ok) {
        m->width = width;
        m->extra_count = extra_count;
        m->coefficients = NEW(&m->pool, width * m->layout.count, double);
        m->extras = NEW(&m->pool, extra_count * m->layout.count, double);
        m->offsets = NEW(&m->pool, width, double);
        m->origins = NULL;
        if (rows->origin)
            m->origins = NEW(&m->pool, m->layout.count, int64_t);
        forget_prepared(m);
        if (!all_finite(width * layout->count, coefficients))
            fail(m->ctx, MERCER_ERROR_NUMERICAL,
                 "the coefficients overflow; rescale the targets, or regularise more");
        ok = route_create(&pool, layout, m->layout.count, wanted, &route) &&
             points_fetch(&m->pool, &route, &rows->points, &m->centers) &&
             (!rows->origin || route_fetch(&route, sizeof *m->origins, rows->origin, m->origins)) &&
             route_fetch_columns(&route, width, coefficients, m->coefficients) &&
             route_fetch_columns(&route, extra_count, extras, m->extras);
    }
    pool_release(&pool);
    return ok;
}

void model_drop_output(model *m) {
    m->output_count--;
    pool_free(&m->pool, (void *)m->outputs[m->output_count].name);
}

void model_clear_outputs(model *m) {
    while (m->output_count > 0)
        model_drop_output(m);
    m->batch_rows = 0;
}

/* The name is in the model's pool, or NULL after a failure. */
static bool append_output(model *m, const char *name) {
    if ((m->output_count & (m->output_count - 1)) == 0) { /* full at each power of two */
        struct sink_column *larger = NEW(&m->pool, 2 * m->output_count + 1, struct sink_column);
        if (!larger)
            return false;
        for (int64_t i = 0; i < m->output_count; i++)
            larger[i] = m->outputs[i];
        pool_free(&m->pool, m->outputs);
        m->outputs = larger;
    }
    m->outputs[m->output_count++] = (struct sink_column){.name = name};
    return name != NULL;
}

bool model_add_output(model *m, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return fail(m->ctx, MERCER_ERROR_RESOURCE, "out of memory while naming the outputs");
    const char *name = pool_format(&m->pool, "%s", text);
    free(text);
    return append_output(m, name);
}

bool model_add_class_output(model *m) {
    if (!model_require(m, m->schema.class_count > 0) || !model_add_output(m, "prediction"))
        return false;
    m->outputs[m->output_count - 1].labels = m->schema.class_labels;
    m->outputs[m->output_count - 1].label_count = m->schema.class_count;
    return true;
}

bool model_add_target_outputs(model *m) {
    if (m->schema.target_count == 1)
        return model_add_output(m, "prediction");
    bool ok = model_require(m, m->schema.target_count > 0);
    for (int64_t t = 0; ok && t < m->schema.target_count; t++)
        ok = model_add_output(m, "prediction_%s", m->schema.target_names[t]);
    return ok;
}

bool model_add_numbered(model *m, const char *prefix, int64_t count) {
    bool ok = true;
    for (int64_t j = 1; ok && j <= count; j++)
        ok = append_output(m, pool_numbered(&m->pool, prefix, j));
    return ok;
}

int64_t model_find_output(const model *m, const char *prefix) {
    for (int64_t j = 0; j < m->output_count; j++)
        if (strncmp(m->outputs[j].name, prefix, strlen(prefix)) == 0)
            return j;
    return -1;
}

bool model_require(const model *m, bool holds) {
    return holds || fail(m->ctx, MERCER_ERROR_INPUT,
                         "%s is damaged: its parts do not fit together; restore it from a copy, or "
                         "fit it again",
                         m->name);
}

int64_t model_batch_rows(const model *m) {
    if (m->batch_rows)
        return m->batch_rows;
    int64_t features = schema_batch_width(&m->schema);
    return min64(BATCH_ROWS,
                 max64(PANEL, BATCH_VALUES / (1 + features + m->width + m->output_count)));
}

struct prepared_points *model_centers(model *m) {
    if (!m->prepared)
        m->prepared = prepare_points(&m->preparation, &m->kernel, &m->centers);
    return m->prepared;
}

static struct cross *cross_with(struct pool *pool, struct prepared_points *centers,
                                const struct dataset *batch, int64_t first, int64_t count) {
    struct prepared_points *rows =
        prepare_shared(pool, centers, &batch->layout, &batch->points, first, count);
    struct cross *cross = cross_create(pool, rows, centers);
    return agree(pool->ctx) ? cross : NULL;
}

struct cross *model_cross(model *m, struct pool *pool, const struct dataset *batch, int64_t first,
                          int64_t count) {
    return cross_with(pool, model_centers(m), batch, first, count);
}

/* Each rank adds its own centres' share for all the rows, so the model never moves. */
static bool evaluate_rows(model *m, struct model_part part, const struct dataset *batch,
                          int64_t first, int64_t count, double *values) {
    const struct layout *layout = &batch->layout;
    struct pool pool = {.ctx = m->ctx};
    double *sums = NEW(&pool, count * part.width, double);
    const double *coefficients = part.coefficients ? part.coefficients : m->coefficients;
    coefficients += part.first * m->layout.count;
    struct prepared_points *centers = part.centers ? part.centers : model_centers(m);
    if (!device_lacks(&m->kernel, batch->points.kind))
        device_consider_step(m->ctx, (double)count * (double)m->layout.total *
                                         kernel_entry_cost(&m->kernel, batch->points.kind));
    struct cross *cross = cross_with(&pool, centers, batch, first, count);
    if (part.kernel)
        cross_multiply_part(cross, part.kernel, part.width, coefficients, sums);
    else
        cross_multiply(cross, part.width, coefficients, sums);
    bool ok = cross && agree(m->ctx);
    if (ok)
        sum_across(m->ctx, sums, count * part.width);
    int64_t start = max64(first, layout->first);
    int64_t end = min64(first + count, layout->first + layout->count);
    for (int64_t j = 0; ok && j < part.width; j++) {
        double offset = part.with_offsets ? m->offsets[part.first + j] : 0;
        for (int64_t row = start; row < end; row++) {
            int64_t i = row - layout->first;
            values[i + j * layout->count] =
                sums[row - first + j * count] + offset * point_constant(&batch->points, i);
        }
    }
    pool_release(&pool);
    return ok;
}

bool model_evaluate_part(model *m, struct model_part part, const struct dataset *batch,
                         double *values) {
    int64_t total = batch->layout.total;
    int64_t step = min64(BATCH_ROWS, model_batch_rows(m));
    bool ok = true;
    for (int64_t first = 0; ok && first < total; first += step)
        ok = evaluate_rows(m, part, batch, first, min64(step, total - first), values);
    return ok;
}

bool model_evaluate(model *m, const struct dataset *batch, double *values) {
    struct model_part whole = {.width = m->width, .with_offsets = true};
    return model_evaluate_part(m, whole, batch, values);
}

static void blank_unusable_rows(const struct dataset *batch, int64_t columns, double *outputs) {
    int64_t count = batch->layout.count;
    if (!batch->usable)
        return;
    for (int64_t i = 0; i < count; i++) {
        if (batch->usable[i])
            continue;
        for (int64_t j = 0; j < columns; j++)
            outputs[i + j * count] = NAN;
    }
}

bool model_predict_plainly(model *m, const struct dataset *batch, double *outputs) {
    bool ok;
    if (m->kind->predict)
        ok = m->kind->predict(m, batch, outputs);
    else
        ok = model_evaluate(m, batch, outputs);
    if (!ok)
        return false;
    blank_unusable_rows(batch, model_plain_output_count(m), outputs);
    return true;
}

static bool predict_everything(model *m, const struct dataset *batch, bool is_output,
                               double *outputs) {
    bool ok;
    if (m->kind->predict_jointly)
        ok = m->kind->predict_jointly(m, batch, is_output, outputs);
    else
        ok = model_predict_plainly(m, batch, outputs);
    if (!ok || (m->gradient_count > 0 && !m->differentiate(m, batch, outputs)))
        return false;
    blank_unusable_rows(batch, m->output_count, outputs);
    return true;
}

bool model_predict(model *m, const struct dataset *batch, double *outputs) {
    return predict_everything(m, batch, false, outputs);
}

bool model_predict_output(model *m, const struct dataset *batch, double *outputs) {
    return predict_everything(m, batch, true, outputs);
}

bool model_predict_largest(model *m, const struct dataset *batch, double *outputs) {
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    double *values = NEW(&pool, count * m->width, double);
    bool ok = agree(m->ctx) && model_evaluate(m, batch, values);
    for (int64_t i = 0; ok && i < count; i++)
        outputs[i] = (double)index_of_largest(m->width, values + i, count);
    pool_release(&pool);
    return ok;
}

const char *model_record(model *m, const char *key, const double *values, int64_t count) {
    report_per_target(m->ctx, key, values, count);
    json_object_set(m->settings, key, report_get(m->ctx, key));
    double least = INFINITY;
    double most = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        least = fmin(least, values[i]);
        most = fmax(most, values[i]);
    }
    const char *text;
    if (least == most)
        text = pool_format(&m->pool, "%.6g", least);
    else
        text = pool_format(&m->pool, "%.6g to %.6g", least, most);
    return text ? text : "";
}
