#include "data/schema.h"

#include "core/text/text.h"
#include "data/columns.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool sparse_features(const struct schema *schema, struct pool *pool, const char *cols,
                            struct picks *picks) {
    struct header indices = {schema->columns->files[FILE_DATA].file, schema->feature_count, NULL,
                             false};
    struct catalogue catalogue = {0};
    return catalogue_add(pool, &catalogue, &indices, 0) &&
           catalogue_pick(pool, &catalogue, "--kernel", cols, picks);
}

static bool dense_features(const struct schema *schema, struct pool *pool, const char *cols,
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
        for (int64_t j = 0; j < (column->categorical ? column->levels.count : 1); j++)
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
        double last = end > item && *end == '-' ? read_number(end + 1, NULL) : first;
        features->count += last > first ? (int64_t)fmin(last - first, INT32_MAX) + 1 : 1;
    }
    if (features->count > schema->feature_count)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: [%s] lists more columns than the %lld of --plan-size; raise that",
                    cols, (long long)schema->feature_count);
    features->columns = NEW(pool, features->count, int64_t);
    for (int64_t k = 0; features->columns && k < features->count; k++)
        features->columns[k] = k;
    return features->columns != NULL;
}

static const struct column *feature_column(const struct schema *schema, int64_t feature) {
    return &schema->columns->items[schema->columns->feature_columns[feature]];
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
    for (int64_t i = 0; schema->columns && i < schema->columns->count; i++)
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
    for (int64_t k = 0; *features && k < schema->feature_count; k++)
        if (column_is_default_feature(feature_column(schema, k)))
            (*features)[(*count)++] = k;
    return *features &&
           (*count > 0 || fail(pool->ctx, MERCER_ERROR_USAGE,
                               "--kernel: --trend, --id and same() leave no feature for a "
                               "term without cols=; name its columns too"));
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

bool schema_features(const struct schema *schema, struct pool *pool, const char *cols,
                     int64_t *count, int64_t **features) {
    if (!cols)
        return default_features(schema, pool, count, features);
    if (schema->kind == POINTS_INDEX)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: a precomputed matrix has no features to choose from");
    struct pool scratch = {.ctx = pool->ctx};
    struct picks picks = {0};
    bool ok = !schema->columns                ? imagined_features(schema, &scratch, cols, &picks)
              : schema->kind == POINTS_SPARSE ? sparse_features(schema, &scratch, cols, &picks)
                                              : dense_features(schema, &scratch, cols, &picks);
    *count = picks.count;
    *features = ok ? NEW(pool, picks.count, int64_t) : NULL;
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
    if (schema->kind != POINTS_DENSE)
        return value;
    const struct column *column = feature_column(schema, feature);
    return isnan(column->deviation) ? value : value * column->deviation + column->mean;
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
    static const char *const kinds[] = {"dense points", "sparse points", "a precomputed matrix"};
    if (a->kind != b->kind)
        return or_generic(
            pool_format(pool, "one has %s and the other %s", kinds[a->kind], kinds[b->kind]));
    for (int64_t k = 0; k < min64(a->lookup_count, b->lookup_count); k++)
        if (a->lookups[k].checksum != b->lookups[k].checksum)
            return "they have different matrices";
    if (a->columns->libsvm && b->columns->libsvm &&
        a->columns->first_index != b->columns->first_index)
        return "one counts LIBSVM indices from 0 and the other from 1";
    if (a->kind != POINTS_SPARSE && a->feature_count != b->feature_count)
        return or_generic(pool_format(pool, "one has %lld features and the other %lld",
                                      (long long)a->feature_count, (long long)b->feature_count));
    for (int64_t i = 0; a->kind == POINTS_DENSE && i < a->feature_count; i++) {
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

enum { NAMES_SHOWN = 12, NAME_BYTES = 48 };

/* A list of names with its middle left out. */
struct name_list {
    int64_t count;
    char text[NAMES_SHOWN * (NAME_BYTES + 8) + 8];
    size_t kept; /* the length of all but the last name */
};

static void list_add(struct name_list *list, const char *name) {
    if (list->count < NAMES_SHOWN)
        list->kept = strlen(list->text);
    const char *gap = list->count < NAMES_SHOWN ? ", " : ", ..., ";
    size_t length = strnlen(name, NAME_BYTES);
    while (length > 0 && ((unsigned char)name[length] & 0xC0U) == 0x80U)
        length--; /* cut between UTF-8 characters */
    snprintf(list->text + list->kept, sizeof list->text - list->kept, "%s%.*s",
             list->count++ ? gap : "", (int)length, name);
}

static struct name_list list_of(int64_t count, const char *const *names) {
    struct name_list list = {0};
    for (int64_t i = 0; i < count; i++)
        list_add(&list, names[i]);
    return list;
}

static void list_add_column(struct name_list *list, const struct schema_columns *columns,
                            int64_t item) {
    const char *name = columns_name(columns, item);
    list_add(list, name && *name ? name : columns_show(columns, item).text);
}

static struct name_list list_role(const struct schema_columns *columns, enum role role) {
    struct name_list list = {0};
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        bool has_role = role == ROLE_TREND ? column_is_in_trend(column) : column->role == role;
        if (role == ROLE_DROP)
            has_role = (has_role || column->unused) && column->id_position < 0 && !column->grouping;
        if (has_role)
            list_add_column(&list, columns, i);
    }
    return list;
}

static void describe_features(const struct schema *schema,
                              void (*say)(context *, const char *, ...)) {
    context *ctx = schema->pool.ctx;
    const struct schema_columns *columns = schema->columns;
    struct name_list used = {0};
    int64_t scaled = 0;
    bool divided = false;
    for (int64_t k = 0; schema->kind == POINTS_DENSE && k < schema->feature_count; k++) {
        if (feature_column(schema, k)->unused)
            continue;
        list_add(&used, schema->feature_names[k]);
        scaled += !isnan(feature_column(schema, k)->deviation);
        divided = divided || schema_feature_unit(schema, k) != 1;
    }
    long long count = schema->kind == POINTS_DENSE ? used.count : schema->feature_count;
    if (schema->kind == POINTS_INDEX)
        say(ctx, "features: none; a precomputed %lld x %lld kernel matrix", count, count);
    else if (count == 0)
        say(ctx, "features: none");
    else if (columns->libsvm)
        say(ctx, "features (%lld): LIBSVM indices from %lld%s", count,
            (long long)columns->first_index, schema->kind == POINTS_SPARSE ? ", kept sparse" : "");
    else
        say(ctx, "features (%lld): %s%s", count, columns->files[FILE_DATA].names ? "" : "columns ",
            used.text);
    if (scaled > 0)
        say(ctx, "%s: %lld of %lld features", divided ? "standardized" : "centred",
            (long long)scaled, count);
}

static void describe_lookup(const struct schema *schema, const struct lookup *lookup,
                            void (*say)(context *, const char *, ...)) {
    struct name_list list = {0};
    for (int64_t j = 0; j < lookup->columns.count; j++)
        list_add_column(&list, schema->columns, lookup->columns.columns[j]);
    if (lookup->path && !lookup->by_id)
        say(schema->pool.ctx, "matrix: %s, of %lld rows, matched by position", lookup->name,
            (long long)lookup->size);
    else if (lookup->path)
        say(schema->pool.ctx, "matrix: %s, of %lld rows, matched by id in %s", lookup->name,
            (long long)lookup->size,
            lookup->id_column == ID_IN_LABELS
                ? "the row labels"
                : columns_show(schema->columns, lookup->id_column).text);
    else
        say(schema->pool.ctx, "groups: %s", list.text);
}

void schema_describe(const struct schema *schema, void (*say)(context *, const char *, ...)) {
    static const char *const titles[ROLE_COUNT] = {
        [ROLE_ONE_HOT] = "one-hot",      [ROLE_WEIGHT] = "weights",
        [ROLE_NOISE] = "noise variance", [ROLE_NOISE_STD] = "noise error",
        [ROLE_FOLD] = "folds",           [ROLE_TREND] = "trend",
        [ROLE_DROP] = "ignored"};
    context *ctx = schema->pool.ctx;
    const struct schema_columns *columns = schema->columns;
    if (schema->target_count > 0)
        say(ctx, "target%s: %s", schema->target_count > 1 ? "s" : "",
            list_role(columns, ROLE_TARGET).text);
    if (schema->class_count > 0)
        say(ctx, "classes (%lld): %s", (long long)schema->class_count,
            list_of(schema->class_count, schema->class_labels).text);
    describe_features(schema, say);
    for (int64_t k = 0; k < schema->lookup_count; k++)
        describe_lookup(schema, &schema->lookups[k], say);
    for (int role = 0; role < ROLE_COUNT; role++) {
        struct name_list list =
            titles[role] ? list_role(columns, (enum role)role) : (struct name_list){0};
        if (list.count > 0)
            say(ctx, "%s: %s", titles[role], list.text);
    }
    if (schema->id_count > 0)
        say(ctx, "id: %s", list_of(schema->id_count, schema->id_names).text);
    for (int64_t file = 0, first = 0; file < 2; first += columns->files[file++].count)
        if (columns->files[file].row_labels && columns->items[first].id_position >= 0)
            say(ctx, "the unnamed row labels of %s are an id, not a feature",
                columns->files[file].file);
    if (columns->codes.count > 0)
        say(ctx, "codes for a missing value: %s", missing_codes_show(columns->codes).text);
    if (columns->missing != MISSING_REFUSE)
        say(ctx, "missing values: %s",
            columns->missing == MISSING_DROP ? "their rows are left out"
                                             : "features take the training mean");
}

bool schema_single_feature(context *ctx, const char *name, struct schema *schema) {
    struct header header = {"the training points", 1, &name, false};
    if (!schema_create(ctx, POINTS_DENSE, &header, NULL, schema))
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
