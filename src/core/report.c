#include "core/report.h"

#include "core/progress.h"
#include "core/text/encoding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void report_reset(context *ctx) {
    json_decref(ctx->report);
    json_decref(ctx->tuning_report);
    ctx->report = json_object();
    ctx->tuning_report = json_object();
    memset(ctx->seconds, 0, sizeof ctx->seconds);
    ctx->phase = PHASE_NONE;
    ctx->started = ctx->phase_started = wall_seconds();
}

/* The figures of the fits inside a search are not the run's. */
static json_t *report_in_use(const context *ctx) {
    return ctx->phase == PHASE_TUNE ? ctx->tuning_report : ctx->report;
}

void report_set(context *ctx, const char *key, json_t *stolen) {
    json_t *parent = report_in_use(ctx);
    const char *dot = strchr(key, '.');
    if (dot) {
        char *outer = strndup(key, (size_t)(dot - key));
        if (!json_object_get(parent, outer))
            json_object_set_new(parent, outer, json_object());
        parent = json_object_get(parent, outer);
        free(outer);
    }
    json_object_set_new(parent, dot ? dot + 1 : key, stolen);
}

json_t *report_get(const context *ctx, const char *key) {
    const char *dot = strchr(key, '.');
    if (!dot)
        return json_object_get(report_in_use(ctx), key);
    char *outer = strndup(key, (size_t)(dot - key));
    json_t *value = json_object_get(json_object_get(report_in_use(ctx), outer), dot + 1);
    free(outer);
    return value;
}

static json_t *json_from_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

void report_number(context *ctx, const char *key, double value) {
    report_set(ctx, key, json_from_number(value));
}

void report_integer(context *ctx, const char *key, int64_t value) {
    report_set(ctx, key, json_integer(value));
}

void report_text(context *ctx, const char *key, const char *text) {
    report_set(ctx, key, json_from_text(text));
}

void report_list(context *ctx, const char *key, const double *values, int64_t count) {
    report_set(ctx, key, json_from_numbers(values, count));
}

void report_per_target(context *ctx, const char *key, const double *values, int64_t count) {
    if (count == 1)
        report_number(ctx, key, values[0]);
    else
        report_list(ctx, key, values, count);
}

json_t *json_from_text(const char *text) {
    json_t *value = json_string(text);
    if (value || !text)
        return value;
    size_t length = strlen(text);
    char *recoded = calloc(length + 1, UTF8_GROWTH);
    if (recoded && convert_to_utf8(ENCODING_LATIN_1, text, &length, recoded))
        value = json_string(recoded);
    free(recoded);
    return value;
}

json_t *json_from_numbers(const double *values, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, json_from_number(values[i]));
    return list;
}

bool json_to_number(const json_t *item, double *value) {
    *value = json_is_number(item) ? json_number_value(item) : NAN;
    return json_is_number(item) || json_is_null(item);
}

bool json_to_numbers(const json_t *list, double *values, int64_t count) {
    bool ok = json_is_array(list) && (int64_t)json_array_size(list) == count;
    for (int64_t i = 0; ok && i < count; i++)
        ok = json_to_number(json_array_get(list, (size_t)i), &values[i]);
    return ok;
}

bool json_item_number(const json_t *item, int64_t index, double *value) {
    if (json_is_array(item) || index != 0)
        item = json_array_get(item, (size_t)index);
    if (json_is_boolean(item))
        *value = json_is_true(item);
    return json_is_boolean(item) || json_to_number(item, value);
}
