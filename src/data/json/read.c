/* Reading a schema from a model file, which may be damaged in any way. */
#include "core/report.h"
#include "data/json/parts.h"
#include "data/kinds/kinds.h"

#include <math.h>
#include <string.h>

/* A precomputed matrix's size is not backed by a list, so a damaged one needs a bound. */
enum { LARGEST_MATRIX = 1 << 23 };

static bool damaged(context *ctx, const char *key) {
    return fail(ctx, MERCER_ERROR_INPUT,
                "the model's description of its columns is damaged at '%s'; fit it again", key);
}

static int find_word(const json_t *json, const char *const *words, int64_t count) {
    if (!json_is_string(json))
        return -1;
    for (int i = 0; i < count; i++)
        if (strcmp(json_string_value(json), words[i]) == 0)
            return i;
    return -1;
}

static bool read_whole(const json_t *json, int64_t least, int64_t most, int64_t *value) {
    *value = json_integer_value(json);
    return json_is_integer(json) && *value >= least && *value <= most;
}

static double *read_numbers(struct pool *pool, const json_t *list, int64_t count) {
    if (!json_is_array(list) || (int64_t)json_array_size(list) != count)
        return NULL;
    double *values = NEW(pool, count, double);
    if (!values || !json_to_numbers(list, values, count))
        return NULL;
    return values;
}

static bool read_header(struct pool *pool, const json_t *json, int64_t most,
                        struct header *header) {
    const json_t *names = json_object_get(json, "names");
    header->row_labels = json_is_true(json_object_get(json, "row_labels"));
    if (!read_whole(json_object_get(json, "columns"), 1, most, &header->count))
        return false;
    header->names = texts_from_json(pool, names, header->count);
    return header->names || !names;
}

static bool read_files(struct pool *scratch, const json_t *json, struct schema *schema) {
    context *ctx = scratch->ctx;
    const char *name = json_string_value(json_object_get(json, "points"));
    const struct point_kind *kind = name ? kind_named(name) : NULL;
    if (!kind)
        return damaged(ctx, "points");
    int64_t most = (int64_t)json_array_size(json_object_get(json, "means"));
    if (kind->matrix_rows)
        most = LARGEST_MATRIX;
    struct header files[] = {{.file = "the training file"}, {.file = "the training targets"}};
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++) {
        const json_t *header = json_object_get(json, file_key(file));
        if ((header || file == FILE_DATA) && !read_header(scratch, header, most, &files[file]))
            return damaged(ctx, file_key(file));
    }
    return schema_create(ctx, kind, &files[FILE_DATA], &files[FILE_TARGETS], schema);
}

static bool read_codes(const json_t *list, struct schema *schema) {
    if (!list)
        return true;
    int64_t count = (int64_t)json_array_size(list);
    const double *values = read_numbers(&schema->pool, list, count);
    if (!values)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (isnan(values[i]))
            return false;
    schema->columns->codes = (struct missing_codes){.count = count, .values = values};
    return true;
}

/* Sparse points come only from LIBSVM's form, and a matrix is never read as that. */
static bool read_first_index(const json_t *first_index, struct schema *schema) {
    const struct point_kind *kind = schema->kind;
    schema->columns->libsvm = first_index != NULL;
    if (!first_index)
        return !kind->sparse;
    return !kind->matrix_rows && read_whole(first_index, 0, 1, &schema->columns->first_index);
}

static bool read_settings(const json_t *json, struct schema *schema) {
    context *ctx = schema->pool.ctx;
    struct schema_columns *columns = schema->columns;
    const json_t *folds = json_object_get(json, "folds");
    int missing = find_word(json_object_get(json, "missing"), missing_names, MISSING_COUNT);
    if (missing < 0)
        return damaged(ctx, "missing");
    columns->missing = (enum missing_policy)missing;
    if (!read_codes(json_object_get(json, "missing_codes"), schema))
        return damaged(ctx, "missing_codes");
    columns->codes.complete = json_is_true(json_object_get(json, "no_other_codes"));
    columns->exact_labels = json_is_true(json_object_get(json, "exact_labels"));
    columns->nameless = json_is_true(json_object_get(json, "any_name"));
    columns->matrix_labels = json_is_true(json_object_get(json, "matrix_labels"));
    if (!read_first_index(json_object_get(json, "libsvm_first_index"), schema))
        return damaged(ctx, "libsvm_first_index");
    if (folds && !read_whole(folds, 0, INT64_MAX, &schema->fold_count))
        return damaged(ctx, "folds");
    int64_t fewest_features = json_object_get(json, "lookups") ? 0 : 1;
    if (!read_whole(json_object_get(json, "features"), fewest_features, INT64_MAX / 2,
                    &schema->feature_count))
        return damaged(ctx, "features");
    return true;
}

static struct column *read_column(const struct schema_columns *columns, const json_t *json) {
    int64_t number = 0;
    if (!read_whole(json, 1, columns->count, &number))
        return NULL;
    return &columns->items[number - 1];
}

/* False if that contradicts what the column already is. ROLE_FEATURE, which has no list, stands for
 * the ids. */
static bool give_role(struct column *column, enum role role, int64_t position) {
    if (role == ROLE_FEATURE) {
        if (column->id_position >= 0)
            return false;
        column->id_position = position;
        return true;
    }
    if (role == ROLE_TREND) {
        if (column->trend_position >= 0)
            return false;
        column->trend_position = position;
        if (column->kept)
            return true;
    } else {
        column->position = position;
    }
    if (column->role != ROLE_FEATURE)
        return false;
    column->role = role;
    return true;
}

static bool read_role(struct schema_columns *columns, const json_t *list, enum role role) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct column *column = read_column(columns, json_array_get(list, i));
        if (!column || !give_role(column, role, (int64_t)i))
            return false;
    }
    return json_is_array(list);
}

/* `mark` is the offset of a bool in struct column. */
static bool read_marks(const json_t *json, const char *key, size_t mark, struct schema *schema) {
    const json_t *list = json_object_get(json, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct column *column = read_column(schema->columns, json_array_get(list, i));
        if (!column)
            return damaged(schema->pool.ctx, key);
        *(bool *)((char *)column + mark) = true;
    }
    return true;
}

static bool read_roles(const json_t *roles, struct schema *schema) {
    size_t known = 0;
    for (int role = 0; role < ROLE_DIAGONAL; role++) {
        const char *key = role == ROLE_FEATURE ? "id" : role_names[role];
        const json_t *list = json_object_get(roles, key);
        if (!list)
            continue;
        known++;
        if (!read_role(schema->columns, list, (enum role)role))
            return damaged(schema->pool.ctx, key);
    }
    if (!json_is_object(roles) || known != json_object_size(roles))
        return damaged(schema->pool.ctx, "roles");
    return true;
}

static bool read_shares(const json_t *list, struct pool *pool, struct column *column) {
    column->shares = read_numbers(pool, list, column->levels.count);
    if (!column->shares)
        return column->role == ROLE_TARGET;
    for (int64_t i = 0; i < column->levels.count; i++)
        if (!(column->shares[i] >= 0 && column->shares[i] <= 1))
            return false;
    return true;
}

static bool read_levels(const json_t *json, struct schema *schema) {
    struct pool *pool = &schema->pool;
    struct column *column = read_column(schema->columns, json_object_get(json, "column"));
    const json_t *labels = json_object_get(json, "labels");
    const json_t *values = json_object_get(json, "values");
    int64_t count = (int64_t)json_array_size(labels);
    if (!column || column->categorical || count == 0)
        return false;
    column->categorical = true;
    column->levels = (struct levels){.count = count,
                                     .labels = texts_from_json(pool, labels, count),
                                     .values = read_numbers(pool, values, count)};
    if (!column->levels.labels || (values && !column->levels.values) ||
        !levels_sorted(&column->levels) ||
        !read_shares(json_object_get(json, "shares"), pool, column))
        return false;
    if (column->role == ROLE_TARGET || column->role == ROLE_TREND)
        return count > 1;
    return column->role == ROLE_ONE_HOT;
}

/* `member` is the offset of a double in struct column, which stays NaN without the key. */
static bool read_member(struct pool *scratch, const json_t *json, const char *key, size_t member,
                        struct schema_columns *columns) {
    const json_t *list = json_object_get(json, key);
    const double *values = read_numbers(scratch, list, columns->count);
    if (!values)
        return !list || damaged(scratch->ctx, key);
    for (int64_t i = 0; i < columns->count; i++)
        *(double *)((char *)&columns->items[i] + member) = values[i];
    return true;
}

static bool read_moments(struct pool *scratch, const json_t *json, struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    if (!read_member(scratch, json, "means", offsetof(struct column, mean), columns) ||
        !read_member(scratch, json, "deviations", offsetof(struct column, deviation), columns) ||
        !read_member(scratch, json, "lowest", offsetof(struct column, lowest), columns) ||
        !read_member(scratch, json, "highest", offsetof(struct column, highest), columns))
        return false;
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        if (!isnan(column->deviation) &&
            (column->deviation <= 0 || isnan(column->mean) || column->role != ROLE_FEATURE))
            return damaged(scratch->ctx, "deviations");
    }
    return true;
}

/* What the options cannot produce, and the readers of test files rely on. */
static bool is_possible(const struct schema *schema, int64_t item) {
    const struct schema_columns *columns = schema->columns;
    const struct column *column = &columns->items[item];
    int64_t data_count = columns->files[FILE_DATA].count;
    const struct point_kind *kind = schema->kind;
    if (column->role == ROLE_ONE_HOT && (!column->categorical || !kind->named_columns))
        return false;
    if (column->role == ROLE_FEATURE && item >= data_count)
        return false;
    if ((column->kept || column->listed) && !kind->coordinates)
        return false;
    if (column->kept && !column_makes_features(column))
        return false;
    if (!columns->libsvm || item >= data_count)
        return true;
    if (item == data_count - 1)
        return column->role == ROLE_TARGET || column->role == ROLE_DROP;
    return kind->coordinates && !column->categorical && column->id_position < 0;
}

static bool read_schema(struct pool *scratch, const json_t *json, struct schema *schema) {
    context *ctx = scratch->ctx;
    if (!read_files(scratch, json, schema) || !read_settings(json, schema) ||
        !read_marks(json, "kept_features", offsetof(struct column, kept), schema) ||
        !read_marks(json, "listed_features", offsetof(struct column, listed), schema) ||
        !read_marks(json, "dates", offsetof(struct column, dated), schema) ||
        !read_roles(json_object_get(json, "roles"), schema) || !read_moments(scratch, json, schema))
        return false;
    const json_t *levels = json_object_get(json, "levels");
    if (!json_is_array(levels))
        return damaged(ctx, "levels");
    for (size_t i = 0; i < json_array_size(levels); i++)
        if (!read_levels(json_array_get(levels, i), schema))
            return damaged(ctx, "levels");
    for (int64_t i = 0; i < schema->columns->count; i++)
        if (!is_possible(schema, i))
            return damaged(ctx, "roles");
    if (!lookups_from_json(json_object_get(json, "lookups"), schema))
        return damaged(ctx, "lookups");
    int64_t features = schema->feature_count;
    if (!schema_complete(schema))
        return false;
    if (schema->class_count > 0 && schema->target_count != 1)
        return damaged(ctx, "target");
    return schema->feature_count == features || damaged(ctx, "features");
}

bool schema_from_json(context *ctx, const json_t *json, struct schema *schema) {
    struct pool scratch = {.ctx = ctx};
    *schema = (struct schema){.pool = {.ctx = ctx}};
    bool ok = read_schema(&scratch, json, schema);
    pool_release(&scratch);
    return ok;
}
