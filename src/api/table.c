/* The public calls that describe a table in the caller's memory. */
#include "io/table.h"

#include "io/reader.h"

#include <stdio.h>
#include <stdlib.h>

mercer_status mercer_table_create(mercer_context *ctx, int64_t rows, mercer_table **table) {
    if (table)
        *table = NULL;
    if (!ctx)
        return MERCER_ERROR_USAGE;
    clear_error(ctx);
    if (!table || rows < 0) {
        fail(ctx, MERCER_ERROR_USAGE,
             "mercer_table_create needs 0 or more rows, not %lld, and a place for the table",
             (long long)rows);
        return ctx->status;
    }
    *table = malloc(sizeof **table);
    if (*table)
        **table = (mercer_table){.ctx = ctx, .rows = rows, .storage = {.ctx = ctx}};
    else
        fail(ctx, MERCER_ERROR_RESOURCE, "out of memory while creating a table");
    return ctx->status;
}

static void keep_columns(mercer_table *table, int64_t count) {
    for (int64_t j = count; j < table->columns; j++)
        free(table_columns(table)[j].name);
    table->columns = count;
    table->storage.size = (size_t)count * sizeof(struct table_column);
}

void mercer_table_destroy(mercer_table *table) {
    if (!table)
        return;
    keep_columns(table, 0);
    buffer_release(&table->storage);
    free(table);
}

/* A `number` of 0 adds none to the name. */
static bool add_column(mercer_table *table, const char *name, int64_t number, const double *values,
                       int64_t stride) {
    struct table_column *column = buffer_extend(&table->storage, sizeof *column);
    if (!column)
        return false;
    *column = (struct table_column){.values = values, .stride = stride};
    if (asprintf(&column->name, "%s%.0lld", name, (long long)number) < 0)
        return fail(table->ctx, MERCER_ERROR_RESOURCE, "out of memory while adding a column");
    table->columns++;
    return true;
}

static bool check_columns(const mercer_table *table, const char *name, int64_t count,
                          bool has_values) {
    context *ctx = table->ctx;
    clear_error(ctx);
    if (!name || !name[0])
        return fail(ctx, MERCER_ERROR_USAGE, "mercer_table_add needs a name for the columns");
    if (count < 1 || count > MOST_COLUMNS - table->columns)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "mercer_table_add was given %lld columns for '%s'; a table has 1 to %d",
                    (long long)count, name, MOST_COLUMNS);
    if (!has_values && table->rows > 0)
        return fail(ctx, MERCER_ERROR_USAGE, "mercer_table_add was given no values for '%s'", name);
    return true;
}

mercer_status mercer_table_add(mercer_table *table, const char *name, int64_t columns,
                               const double *values, int64_t row_stride, int64_t column_stride) {
    if (!table || !check_columns(table, name, columns, values != NULL))
        return MERCER_ERROR_USAGE;
    int64_t before = table->columns;
    for (int64_t j = 0; j < columns; j++) {
        int64_t number = columns > 1 ? j + 1 : 0;
        const double *first = NULL;
        if (values && table->rows > 0)
            first = values + j * column_stride;
        if (!add_column(table, name, number, first, row_stride)) {
            keep_columns(table, before);
            break;
        }
    }
    return table->ctx->status;
}

mercer_status mercer_table_add_text(mercer_table *table, const char *name,
                                    const char *const *texts) {
    /* The texts take the place of a column that repeats one number. */
    static const double unused = 0;
    if (!table || !check_columns(table, name, 1, texts != NULL))
        return MERCER_ERROR_USAGE;
    mercer_status status = mercer_table_add(table, name, 1, &unused, 0, 0);
    if (status == MERCER_OK)
        table_columns(table)[table->columns - 1].texts = texts;
    return status;
}

static bool check_features(const mercer_table *table, int64_t count, int64_t most, bool has_values,
                           const char *function) {
    clear_error(table->ctx);
    if (count < 1 || count > most)
        return fail(table->ctx, MERCER_ERROR_USAGE, "%s takes 1 to %lld features, not %lld",
                    function, (long long)most, (long long)count);
    return has_values || fail(table->ctx, MERCER_ERROR_USAGE, "%s was given no values", function);
}

mercer_status mercer_table_set_features(mercer_table *table, int64_t count, const double *values,
                                        int64_t row_stride, int64_t column_stride) {
    if (!table || !check_features(table, count, MOST_COLUMNS, values || table->rows == 0, __func__))
        return MERCER_ERROR_USAGE;
    table->features = (struct table_features){
        .count = count, .values = values, .row_stride = row_stride, .column_stride = column_stride};
    return MERCER_OK;
}

static bool is_sparse_row(const struct table_features *f, int64_t row) {
    int64_t start = f->starts[row];
    int64_t end = f->starts[row + 1];
    if (start < 0 || start > end)
        return false;
    if (start < end && (!f->indices || !f->values))
        return false;
    int64_t last = -1;
    for (int64_t k = start; k < end; k++) {
        if (f->indices[k] <= last || f->indices[k] >= f->count)
            return false;
        last = f->indices[k];
    }
    return true;
}

static bool check_sparse_rows(const mercer_table *table, const struct table_features *f) {
    for (int64_t row = 0; row < table->rows; row++)
        if (!is_sparse_row(f, row))
            return fail(table->ctx, MERCER_ERROR_INPUT,
                        "sparse row %lld is malformed; the rows' starts must not descend, and each "
                        "row's indices must ascend from 0 to at most %lld",
                        (long long)row + 1, (long long)f->count - 1);
    return true;
}

mercer_status mercer_table_set_sparse_features(mercer_table *table, int64_t count,
                                               const int64_t *starts, const int64_t *indices,
                                               const double *values) {
    static const int64_t no_rows[] = {0};
    if (!table ||
        !check_features(table, count, INT64_C(1) << 47, starts || table->rows == 0, __func__))
        return MERCER_ERROR_USAGE;
    struct table_features f = {.count = count,
                               .values = values,
                               .starts = starts ? starts : no_rows,
                               .indices = indices,
                               .read_sparse = true,
                               .first_index = 1};
    if (!starts || check_sparse_rows(table, &f))
        table->features = f;
    return table->ctx->status;
}
