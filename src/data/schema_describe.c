/* A schema in words: the notes of a fit, and what `mercer info` prints. */
#include "data/columns.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { NAMES_SHOWN = 12, NAME_BYTES = 48 };

/* A list of names with its middle left out. */
struct name_list {
    int64_t count;
    char text[NAMES_SHOWN * (NAME_BYTES + 8) + 8];
    size_t kept; /* the length of all but the last name */
};

/* Once the list is full, each name replaces the one before. */
static void list_add(struct name_list *list, const char *name) {
    const char *gap = ", ..., ";
    if (list->count < NAMES_SHOWN) {
        list->kept = strlen(list->text);
        gap = list->count > 0 ? ", " : "";
    }
    size_t length = strnlen(name, NAME_BYTES);
    while (length > 0 && ((unsigned char)name[length] & 0xC0U) == 0x80U)
        length--; /* cut between UTF-8 characters */
    char *end = mempcpy(stpcpy(list->text + list->kept, gap), name, length);
    *end = '\0';
    list->count++;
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
    if (name && *name)
        list_add(list, name);
    else
        list_add(list, columns_show(columns, item).text);
}

static bool serves_as(const struct column *column, enum role role) {
    if (role == ROLE_TREND)
        return column_is_in_trend(column);
    if (role == ROLE_DROP)
        return (column->role == ROLE_DROP || column->unused) && column->id_position < 0 &&
               !column->grouping;
    return column->role == role;
}

static struct name_list list_role(const struct schema_columns *columns, enum role role) {
    struct name_list list = {0};
    for (int64_t i = 0; i < columns->count; i++)
        if (serves_as(&columns->items[i], role))
            list_add_column(&list, columns, i);
    return list;
}

static void describe_features(const struct schema *schema,
                              void (*say)(context *, const char *, ...)) {
    context *ctx = schema->pool.ctx;
    const struct schema_columns *columns = schema->columns;
    const struct point_kind *kind = schema->kind;
    long long count = schema->feature_count;
    if (kind->matrix_rows) {
        say(ctx, "features: none; a precomputed %lld x %lld kernel matrix", count, count);
        return;
    }
    if (kind->sparse) {
        say(ctx, "features (%lld): LIBSVM indices from %lld, kept sparse", count,
            (long long)columns->first_index);
        return;
    }
    struct name_list used = {0};
    int64_t scaled = 0;
    bool divided = false;
    for (int64_t k = 0; k < schema->feature_count; k++) {
        if (feature_column(schema, k)->unused)
            continue;
        list_add(&used, schema->feature_names[k]);
        scaled += !isnan(feature_column(schema, k)->deviation);
        divided = divided || schema_feature_unit(schema, k) != 1;
    }
    count = used.count;
    if (count == 0)
        say(ctx, "features: none");
    else if (columns->libsvm)
        say(ctx, "features (%lld): LIBSVM indices from %lld", count,
            (long long)columns->first_index);
    else
        say(ctx, "features (%lld): %s%s", count, columns->files[FILE_DATA].names ? "" : "columns ",
            used.text);
    if (scaled > 0)
        say(ctx, "%s: %lld of %lld features", divided ? "standardized" : "centred",
            (long long)scaled, count);
}

static void describe_groups(const struct schema *schema, const struct lookup *lookup,
                            void (*say)(context *, const char *, ...)) {
    struct name_list list = {0};
    for (int64_t j = 0; j < lookup->columns.count; j++)
        list_add_column(&list, schema->columns, lookup->columns.columns[j]);
    say(schema->pool.ctx, "groups: %s", list.text);
}

static void describe_matrix(const struct schema *schema, const struct lookup *lookup,
                            void (*say)(context *, const char *, ...)) {
    context *ctx = schema->pool.ctx;
    long long size = lookup->size;
    if (!lookup->by_id)
        say(ctx, "matrix: %s, of %lld rows, matched by position", lookup->name, size);
    else if (lookup->id_column == ID_IN_LABELS)
        say(ctx, "matrix: %s, of %lld rows, matched by id in the row labels", lookup->name, size);
    else
        say(ctx, "matrix: %s, of %lld rows, matched by id in %s", lookup->name, size,
            columns_show(schema->columns, lookup->id_column).text);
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
        if (schema->lookups[k].path)
            describe_matrix(schema, &schema->lookups[k], say);
        else
            describe_groups(schema, &schema->lookups[k], say);
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (!titles[role])
            continue;
        struct name_list list = list_role(columns, (enum role)role);
        if (list.count > 0)
            say(ctx, "%s: %s", titles[role], list.text);
    }
    if (schema->id_count > 0)
        say(ctx, "id: %s", list_of(schema->id_count, schema->id_names).text);
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        if (columns->files[file].row_labels &&
            columns->items[columns_first_item(columns, file)].id_position >= 0)
            say(ctx, "the unnamed row labels of %s are an id, not a feature",
                columns->files[file].file);
    if (columns->codes.count > 0)
        say(ctx, "codes for a missing value: %s", missing_codes_show(columns->codes).text);
    if (columns->missing == MISSING_DROP)
        say(ctx, "missing values: their rows are left out");
    else if (columns->missing == MISSING_MEAN)
        say(ctx, "missing values: features take the training mean");
}
