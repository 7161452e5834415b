/* What a model remembers of its training table: each column's role, and how cells become features.
 * Every rank holds the same schema. */
#ifndef MERCER_DATA_SCHEMA_H
#define MERCER_DATA_SCHEMA_H

#include "data/lookup/lookup.h"
#include "data/points.h"

#include <jansson.h>

struct schema {
    struct pool pool;
    const struct point_kind *kind; /* of the training points */
    int64_t feature_count; /* their width after preprocessing; the matrix's size if precomputed */
    const char **feature_names; /* NULL unless they are coordinates; "3" for an unnamed column 3 */
    int64_t target_count;
    const char **target_names;
    int64_t class_count;       /* 0 unless the target is a class */
    const char **class_labels; /* sorted, as first spelt */
    int64_t id_count;
    const char **id_names;
    int64_t trend_count;
    const char **trend_names;
    int64_t fold_count;   /* distinct values in --fold-column */
    int64_t lookup_count; /* each gives every point a code */
    struct lookup *lookups;
    struct schema_columns *columns; /* private to data/ */
};

/* The values in a training point, or in a model's centre. */
static inline int64_t schema_point_width(const struct schema *schema) {
    if (schema->kind->matrix_rows)
        return 1 + schema->lookup_count;
    return schema->feature_count + schema->lookup_count;
}

/* No points, of the kind and shape of the training points; see points_create(). */
static inline struct points schema_points(const struct schema *schema) {
    return (struct points){.kind = schema->kind,
                           .width = schema_point_width(schema),
                           .code_count = schema->lookup_count};
}

/* What a point counts for in a batch of values: its features, unless it is sparse. */
static inline int64_t schema_batch_width(const struct schema *schema) {
    return schema->kind->sparse ? 1 : schema->feature_count;
}

/* The features that are named columns, to standardise, centre or plot: all of them or none. */
static inline int64_t schema_named_features(const struct schema *schema) {
    return schema->kind->named_columns ? schema->feature_count : 0;
}

/* The features that come from the input columns COLS, in the order listed. Without COLS, those that
 * --trend and --id leave; `features` is then NULL if that is the whole point. */
bool schema_features(const struct schema *schema, struct pool *pool, const char *cols,
                     int64_t *count, int64_t **features);

/* Did --features list them in another order than the file's, which is the one that they have? */
bool schema_features_out_of_order(const struct schema *schema);

/* The column of a dense feature, as messages name it. */
struct column_text schema_show_feature(const struct schema *schema, int64_t feature);

/* Is a dense feature one of --one-hot's indicators? */
bool schema_is_indicator(const struct schema *schema, int64_t feature);

/* Lets test files lack the columns of the dense features that are not `used`. */
void schema_set_used(struct schema *schema, const bool *used);

/* The feature that has the same cells as a column of the trend, or -1. */
int64_t schema_trend_feature(const struct schema *schema, int64_t trend);

/* The index of the class that a label names (`+1` is `1` if all are numeric), or -1. */
int64_t schema_class(const struct schema *schema, const char *label);

/* A dense feature's value in the units of the input, before --standardize. */
double schema_original_value(const struct schema *schema, int64_t feature, double value);

/* What --standardize divides a dense feature by. */
double schema_feature_unit(const struct schema *schema, int64_t feature);

/* NULL if both make the same points from the same rows; otherwise the first difference. */
const char *schema_difference(struct pool *pool, const struct schema *a, const struct schema *b);

/* Notes which columns were targets, features and ids, and how they were treated. */
void schema_describe(const struct schema *schema, void (*say)(context *, const char *, ...));

/* One numeric feature `name`, for points that come from no file. */
bool schema_single_feature(context *ctx, const char *name, struct schema *schema);

/* Exact both ways. Reading checks everything, and fails with MERCER_ERROR_INPUT. */
json_t *schema_to_json(const struct schema *schema);
bool schema_from_json(context *ctx, const json_t *json, struct schema *schema);

/* Harmless on a zeroed schema. */
void schema_release(struct schema *schema);

#endif
