#include "data/schema.h"

#include "core/text/text.h"
#include "data/columns.h"

#include <math.h>
#include <string.h>

static bool features_by_number(const struct schema *schema, struct pool *pool, const char *cols,
                               struct picks *picks) {
    struct header indices = {.file = schema->columns->files[FILE_DATA].file,
                             .count = schema->feature_count};
    struct catalogue catalogue = {0};
    return catalogue_add(pool, &catalogue, &indices, 0) &&
           catalogue_pick(pool, &catalogue, "--kernel", cols, picks);
}

static bool features_by_column(const struct schema *schema, struct pool *pool, const char *cols,
                               struct picks *features) {
    struct catalogue catalogue;
    struct picks picks;
    features->columns = NEW(pool, schema->feature_count, int64_t);
    if (!features->columns || !columns_catalogue(pool, schema, &catalogue))
        return false;
    catalogue.names_win = true; /* a fit has checked its lists, and a saved model must open */
    if (!catalogue_pick(pool, &catalogue, "--kernel", cols, &picks))
        return false;
    for (int64_t i = 0; i < picks.count; i++) {
        const struct column *column = &schema->columns->items[picks.columns[i]];
        if (!column_makes_features(column))
            return fail(
                pool->ctx, MERCER_ERROR_USAGE,
                "--kernel: %s is not a feature, since it serves as --%s; list features only",
                columns_show(schema->columns, picks.columns[i]).text,
                column->id_position >= 0 ? "id" : role_names[column->role]);
        for (int64_t j = 0; j < column_feature_width(column); j++)
            features->columns[features->count++] = column->position + j;
    }
    return true;
}

/* A table that is only a size has no names, so as many of its first features stand in. */
static bool imagined_features(const struct schema *schema, struct pool *pool, const char *cols,
                              struct picks *features) {
    for (const char *comma = cols; comma; comma = strchr(comma + 1, ',')) {
        const char *item = comma + (*comma == ',');
        const char *end = NULL;
        double first = read_number(item, &end);
        double last = first;
        if (end > item && *end == '-')
            last = read_number(end + 1, NULL);
        features->count++;
        if (last > first)
            features->count += (int64_t)fmin(last - first, INT32_MAX);
    }
    if (features->count > schema->feature_count)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: [%s] lists more columns than the %lld of --plan-size; raise that",
                    cols, (long long)schema->feature_count);
    features->columns = NEW(pool, features->count, int64_t);
    if (!features->columns)
        return false;
    for (int64_t k = 0; k < features->count; k++)
        features->columns[k] = k;
    return true;
}

bool schema_features_out_of_order(const struct schema *schema) {
    return schema->columns->out_of_order;
}

struct column_text schema_show_feature(const struct schema *schema, int64_t feature) {
    return columns_show(schema->columns, schema->columns->feature_columns[feature]);
}

bool schema_is_indicator(const struct schema *schema, int64_t feature) {
    return feature_column(schema, feature)->categorical;
}

static bool has_kept_features(const struct schema *schema) {
    if (!schema->columns)
        return false;
    for (int64_t i = 0; i < schema->columns->count; i++)
        if (schema->columns->items[i].kept)
            return true;
    return false;
}

static bool default_features(const struct schema *schema, struct pool *pool, int64_t *count,
                             int64_t **features) {
    *count = schema->feature_count;
    *features = NULL;
    if (!has_kept_features(schema) && schema->lookup_count == 0)
        return true;
    *count = 0;
    *features = NEW(pool, schema->feature_count, int64_t);
    if (!*features)
        return false;
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (column_is_default_feature(feature_column(schema, k)))
            (*features)[(*count)++] = k;
    if (*count == 0)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: --trend, --id and same() leave no feature for a "
                    "term without cols=; name its columns too");
    return true;
}

void schema_set_used(struct schema *schema, const bool *used) {
    for (int64_t i = 0; i < schema->columns->count; i++) {
        struct column *column = &schema->columns->items[i];
        column->unused = column_makes_features(column) && !column->kept && !column->grouping &&
                         !used[column->position];
    }
}

int64_t schema_trend_feature(const struct schema *schema, int64_t trend) {
    for (int64_t i = 0; i < schema->columns->count; i++) {
        const struct column *column = &schema->columns->items[i];
        int64_t place = trend - column->first_trend;
        if (column->kept && place >= 0 && place < column_trend_width(column))
            return column->position + place + column->categorical;
    }
    return -1;
}

static bool pick_features(const struct schema *schema, struct pool *pool, const char *cols,
                          struct picks *picks) {
    if (!schema->columns)
        return imagined_features(schema, pool, cols, picks);
    if (schema->kind->coordinates)
        return features_by_column(schema, pool, cols, picks);
    return features_by_number(schema, pool, cols, picks);
}

bool schema_features(const struct schema *schema, struct pool *pool, const char *cols,
                     int64_t *count, int64_t **features) {
    if (!cols)
        return default_features(schema, pool, count, features);
    if (schema->kind->matrix_rows)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: a precomputed matrix has no features to choose from");
    struct pool scratch = {.ctx = pool->ctx};
    struct picks picks = {0};
    *features = NULL;
    if (pick_features(schema, &scratch, cols, &picks))
        *features = NEW(pool, picks.count, int64_t);
    *count = picks.count;
    if (*features && picks.columns)
        memcpy(*features, picks.columns, (size_t)picks.count * sizeof **features);
    pool_release(&scratch);
    return *features != NULL;
}

int64_t schema_class(const struct schema *schema, const char *label) {
    for (int64_t i = schema->columns->count - 1; i >= 0; i--)
        if (schema->columns->items[i].role == ROLE_TARGET)
            return levels_find(&schema->columns->items[i].levels, label, true);
    return -1;
}

double schema_feature_unit(const struct schema *schema, int64_t feature) {
    double deviation = feature_column(schema, feature)->deviation;
    return isnan(deviation) ? 1 : deviation;
}

double schema_original_value(const struct schema *schema, int64_t feature, double value) {
    if (!schema->kind->named_columns)
        return value;
    const struct column *column = feature_column(schema, feature);
    if (isnan(column->deviation))
        return value;
    return value * column->deviation + column->mean;
}

static bool same_meaning(const struct schema *a, const struct schema *b, int64_t feature) {
    const struct column *left = feature_column(a, feature);
    const struct column *right = feature_column(b, feature);
    const char *left_name = columns_name(a->columns, a->columns->feature_columns[feature]);
    const char *right_name = columns_name(b->columns, b->columns->feature_columns[feature]);
    if ((left_name && right_name && strcasecmp(left_name, right_name) != 0) ||
        left->categorical != right->categorical ||
        column_is_default_feature(left) != column_is_default_feature(right))
        return false;
    return !left->categorical ||
           levels_find(&right->levels, left->levels.labels[feature - left->position], true) ==
               feature - right->position;
}

static bool same_scale(const struct column *a, const struct column *b) {
    if (isnan(a->deviation) || isnan(b->deviation))
        return isnan(a->deviation) && isnan(b->deviation);
    return a->mean == b->mean && a->deviation == b->deviation;
}

/* A failed allocation must not read as "no difference". */
static const char *or_generic(const char *text) {
    return text ? text : "their features differ";
}

const char *schema_difference(struct pool *pool, const struct schema *a, const struct schema *b) {
    const struct point_kind *kind = a->kind;
    if (a->kind != b->kind)
        return or_generic(pool_format(pool, "one has %s and the other %s", kind->description,
                                      b->kind->description));
    for (int64_t k = 0; k < min64(a->lookup_count, b->lookup_count); k++)
        if (a->lookups[k].checksum != b->lookups[k].checksum)
            return "they have different matrices";
    if (a->columns->libsvm && b->columns->libsvm &&
        a->columns->first_index != b->columns->first_index)
        return "one counts LIBSVM indices from 0 and the other from 1";
    if (!kind->sparse && a->feature_count != b->feature_count)
        return or_generic(pool_format(pool, "one has %lld features and the other %lld",
                                      (long long)a->feature_count, (long long)b->feature_count));
    if (!kind->coordinates)
        return NULL;
    for (int64_t i = 0; i < a->feature_count; i++) {
        if (!same_meaning(a, b, i))
            return or_generic(pool_format(pool, "feature %lld is '%s' in one and '%s' in the other",
                                          (long long)i + 1, a->feature_names[i],
                                          b->feature_names[i]));
        if (!same_scale(feature_column(a, i), feature_column(b, i)))
            return or_generic(
                pool_format(pool, "they standardize '%s' differently", a->feature_names[i]));
    }
    return NULL;
}

bool schema_single_feature(context *ctx, const char *name, struct schema *schema) {
    struct header header = {.file = "the training points", .count = 1, .names = &name};
    if (!schema_create(ctx, &dense_points, &header, NULL, schema))
        return false;
    schema->columns->nameless = true;
    return schema_complete(schema);
}

void schema_release(struct schema *schema) {
    for (int64_t k = 0; k < schema->lookup_count; k++)
        matrix_file_close(schema->lookups[k].matrix);
    pool_release(&schema->pool);
    *schema = (struct schema){.pool = schema->pool};
}
