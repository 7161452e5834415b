#include "data/read/roles/check.h"

#include "data/columns.h"

bool roles_check_options(const options *opts, const struct schema *schema) {
    context *ctx = schema->pool.ctx;
    if (option_given(opts, "noise-column") && option_given(opts, "noise-std-column"))
        return fail(ctx, MERCER_ERROR_USAGE, "give --noise-column or --noise-std-column, not both");
    const struct point_kind *kind = schema->kind;
    const char *file = schema->columns->files[FILE_DATA].file;
    const char *option = NULL;
    if (option_given(opts, "features") && !kind->coordinates)
        option = "features";
    else if (option_given(opts, "standardize"))
        option = "standardize";
    else if (option_given(opts, "one-hot") && !option_given(opts, "trend"))
        option = "one-hot";
    if (!option || kind->named_columns)
        return true;
    if (kind->matrix_rows)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s is about features, but a precomputed kernel has none; leave it out",
                    option);
    if (!kind->sparse)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s needs a table's columns, but %s is kept as %s; leave it out", option,
                    file, kind->description);
    return fail(ctx, MERCER_ERROR_USAGE,
                "--%s needs dense points, but %s has %lld features and few of them set, so it is "
                "kept sparse; prepare the file beforehand, or leave the option out (cols= in "
                "--kernel can choose features)",
                option, file, (long long)schema->feature_count);
}

bool roles_check_targets(const options *opts, enum target_kind kind, const struct schema *schema) {
    const struct schema_columns *columns = schema->columns;
    const char *file = columns->files[FILE_DATA].file;
    if (columns->files[FILE_TARGETS].count > 0)
        file = columns->files[FILE_TARGETS].file;
    long long count = 0;
    for (int64_t i = 0; i < columns->count; i++)
        count += columns->items[i].role == ROLE_TARGET;
    if (kind != TARGET_NONE && count == 0)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "other options name every column of %s, which leaves no target", file);
    if (count < 2 || kind == TARGET_NUMBERS)
        return true;
    return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                "%s takes one target here, not %lld; name one column of %s with --target",
                opts->command, count, file);
}

bool roles_check_features(const options *opts, const struct training_request *request,
                          const struct schema *schema) {
    context *ctx = schema->pool.ctx;
    const struct schema_columns *columns = schema->columns;
    const struct header *data = &columns->files[FILE_DATA];
    bool has_features = schema->kind->sparse || (schema->lookup_count > 0 && request->named_only);
    bool has_labels = false;
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        has_features = has_features || column_makes_features(column);
        has_labels = has_labels || column->categorical || column->grouping;
        if (column->role == ROLE_ONE_HOT && !schema->kind->named_columns)
            return fail(ctx, MERCER_ERROR_USAGE,
                        "--one-hot cannot add features to a precomputed kernel or to sparse "
                        "points; name %s in --trend too, or leave it out",
                        columns_show(columns, i).text);
        if (columns->libsvm && i < data->count - 1 &&
            (column->categorical || column->id_position >= 0))
            return fail(ctx, MERCER_ERROR_USAGE,
                        "--%s cannot take a feature of the LIBSVM file %s; put that column in a "
                        "--target-file",
                        column->categorical ? role_names[column->role] : "id", data->file);
    }
    if (!has_features && data->count == 1)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "no column of %s is left as a feature; it has only one, so check the file and "
                    "--delimiter",
                    data->file);
    if (!has_features)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "no column of %s is left as a feature; name fewer of them in options",
                    data->file);
    if (option_given(opts, "exact-labels") && !has_labels)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--exact-labels is for classes, levels and groups, and this run has none; "
                    "leave it out");
    return true;
}
