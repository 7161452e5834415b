/* The public calls that read a model's parts. None is collective. */
#include "api/model.h"
#include "core/report.h"

#include <stdlib.h>
#include <string.h>

int64_t mercer_model_output_count(const mercer_model *m) {
    if (!m)
        return 0;
    return m->output_count;
}

const char *mercer_model_output_name(const mercer_model *m, int64_t column) {
    if (!m || column < 0 || column >= m->output_count)
        return NULL;
    return m->outputs[column].name;
}

const char *mercer_model_class_label(const mercer_model *m, int64_t index) {
    if (!m || index < 0 || index >= m->schema.class_count)
        return NULL;
    return m->schema.class_labels[index];
}

int64_t mercer_model_size(const mercer_model *m, mercer_size size) {
    if (!m)
        return 0;
    int64_t classes = m->schema.class_count;
    switch (size) {
    case MERCER_SIZE_FEATURES:
        return m->schema.feature_count;
    case MERCER_SIZE_FUNCTIONS:
        return m->width;
    case MERCER_SIZE_DECISIONS:
        if (m->classed)
            return classes * (classes - 1) / 2;
        return m->width;
    case MERCER_SIZE_CLASSES:
        return classes;
    case MERCER_SIZE_CENTERS:
        return m->layout.total;
    case MERCER_SIZE_OWN_CENTERS:
        return m->layout.count;
    case MERCER_SIZE_OWN_ENTRIES:
        if (m->centers.kind->sparse)
            return points_items(&m->centers);
        return -1;
    }
    return 0;
}

/* Starts a call that fills `count` places of an array. */
static bool can_fill(const model *m, const void *array, int64_t count, const char *function) {
    clear_error(m->ctx);
    return array || count == 0 ||
           fail(m->ctx, MERCER_ERROR_USAGE, "%s needs an array to fill", function);
}

static mercer_status refuse(const model *m, const char *why) {
    fail(m->ctx, MERCER_ERROR_USAGE, "%s", why);
    return m->ctx->status;
}

mercer_status mercer_model_coefficients(const mercer_model *m, double *coefficients,
                                        int64_t row_stride, int64_t column_stride) {
    if (!m || !can_fill(m, coefficients, m->layout.count * m->width, __func__))
        return MERCER_ERROR_USAGE;
    const double *stored = model_saved_values(m);
    for (int64_t j = 0; j < m->width; j++)
        for (int64_t i = 0; i < m->layout.count; i++)
            coefficients[i * row_stride + j * column_stride] = stored[i + j * m->layout.count];
    return MERCER_OK;
}

mercer_status mercer_model_offsets(const mercer_model *m, double *offsets) {
    int64_t count = mercer_model_size(m, MERCER_SIZE_DECISIONS);
    if (!m || !can_fill(m, offsets, count, __func__))
        return MERCER_ERROR_USAGE;
    /* They go with mercer_model_centers(), which undoes any centring of the features. */
    const json_t *uncentered = json_object_get(m->settings, "uncentered_offsets");
    if (uncentered && json_to_numbers(uncentered, offsets, count))
        return MERCER_OK;
    if (m->classed) {
        json_to_numbers(json_object_get(m->settings, "intercept"), offsets, count);
        return MERCER_OK;
    }
    for (int64_t j = 0; j < count; j++)
        offsets[j] = m->offsets[j];
    return MERCER_OK;
}

mercer_status mercer_model_centers(const mercer_model *m, double *centers, int64_t row_stride,
                                   int64_t column_stride) {
    if (!m || !can_fill(m, centers, m->layout.count, __func__))
        return MERCER_ERROR_USAGE;
    const struct points *points = &m->centers;
    if (points->kind->sparse)
        return refuse(m, "the model's centres are sparse; use mercer_model_sparse_centers");
    if (!points->kind->coordinates)
        return refuse(m, "the model's centres are rows of a precomputed matrix; use "
                         "mercer_model_center_rows");
    for (int64_t i = 0; i < m->layout.count; i++)
        for (int64_t k = 0; k < m->schema.feature_count; k++)
            centers[i * row_stride + k * column_stride] =
                schema_original_value(&m->schema, k, point_value(points, i, k));
    return MERCER_OK;
}

mercer_status mercer_model_sparse_centers(const mercer_model *m, int64_t *starts, int64_t *indices,
                                          double *values) {
    int64_t entries = mercer_model_size(m, MERCER_SIZE_OWN_ENTRIES);
    if (!m || !can_fill(m, starts, 1, __func__))
        return MERCER_ERROR_USAGE;
    if (entries < 0)
        return refuse(m, "the model's centres are not sparse; use mercer_model_centers");
    if (!can_fill(m, indices, entries, __func__) || !can_fill(m, values, entries, __func__))
        return MERCER_ERROR_USAGE;
    starts[0] = 0;
    for (int64_t i = 0; i < m->layout.count; i++) {
        int64_t count = point_entry_count(&m->centers, i);
        for (int64_t k = 0; k < count; k++) {
            struct sparse_entry entry = point_entry(&m->centers, i, k);
            indices[starts[i] + k] = entry.index;
            values[starts[i] + k] = entry.value;
        }
        starts[i + 1] = starts[i] + count;
    }
    return MERCER_OK;
}

mercer_status mercer_model_center_rows(const mercer_model *m, int64_t *rows) {
    if (!m || !can_fill(m, rows, m->layout.count, __func__))
        return MERCER_ERROR_USAGE;
    if (!m->origins && !m->centers.kind->matrix_rows)
        return refuse(m, "a model that was loaded has its centres, but not the numbers of their "
                         "rows; use mercer_model_centers");
    for (int64_t i = 0; i < m->layout.count; i++) {
        if (m->origins)
            rows[i] = m->origins[i];
        else
            rows[i] = point_matrix_row(&m->centers, i);
    }
    return MERCER_OK;
}

mercer_status mercer_model_center_classes(const mercer_model *m, int64_t *classes) {
    if (!m || !can_fill(m, classes, m->layout.count, __func__))
        return MERCER_ERROR_USAGE;
    if (strcmp(m->kind->name, "svc") != 0)
        return refuse(m, "only the centres of svc have classes");
    for (int64_t i = 0; i < m->layout.count; i++) {
        if (m->classed)
            classes[i] = (int64_t)m->extras[i];
        else /* of two classes, the later has the positive coefficients */
            classes[i] = m->coefficients[i] > 0;
    }
    return MERCER_OK;
}

mercer_status mercer_model_number(const mercer_model *m, const char *key, int64_t index,
                                  double *value) {
    if (!m || !key || !value)
        return MERCER_ERROR_USAGE;
    clear_error(m->ctx);
    if (!json_item_number(json_object_get(m->settings, key), index, value))
        fail(m->ctx, MERCER_ERROR_USAGE, "the model has no number '%s' at index %lld", key,
             (long long)index);
    return m->ctx->status;
}

const char *mercer_model_text(const mercer_model *m, const char *key) {
    if (!m || !key)
        return NULL;
    if (strcmp(key, "command") == 0)
        return m->kind->name;
    if (strcmp(key, "kernel") == 0)
        return m->handle->kernel;
    return json_string_value(json_object_get(m->settings, key));
}

const char *mercer_model_metadata(mercer_model *m) {
    if (!m)
        return NULL;
    if (m->handle->metadata)
        return m->handle->metadata;
    json_t *metadata = json_pack("{s:s, s:o, s:O, s:o}", "command", m->kind->name, "kernel",
                                 json_from_text(m->handle->kernel), "settings", m->settings,
                                 "schema", schema_to_json(&m->schema));
    char *text = json_dumps(metadata, JSON_COMPACT);
    if (text)
        m->handle->metadata = pool_format(&m->pool, "%s", text);
    free(text);
    json_decref(metadata);
    return m->handle->metadata;
}
