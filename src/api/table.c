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
    while (table->columns > count)
        free(table_columns(table)[--table->columns].name);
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

mercer_status mercer_table_add(mercer_table *table, const char *name, int64_t columns,
                               const double *values, int64_t row_stride, int64_t column_stride) {
    if (!table)
        return MERCER_ERROR_USAGE;
    context *ctx = table->ctx;
    clear_error(ctx);
    int64_t before = table->columns;
    if (!name || !name[0])
        fail(ctx, MERCER_ERROR_USAGE, "mercer_table_add needs a name for the columns");
    else if (columns < 1 || columns > MOST_COLUMNS - before)
        fail(ctx, MERCER_ERROR_USAGE,
             "mercer_table_add was given %lld columns for '%s'; a table has 1 to %d",
             (long long)columns, name, MOST_COLUMNS);
    else if (!values && table->rows > 0)
        fail(ctx, MERCER_ERROR_USAGE, "mercer_table_add was given no values for '%s'", name);
    for (int64_t j = 0; ctx->status == MERCER_OK && j < columns; j++) {
        const double *first = values && table->rows > 0 ? values + j * column_stride : NULL;
        if (!add_column(table, name, columns > 1 ? j + 1 : 0, first, row_stride))
            keep_columns(table, before);
    }
    return ctx->status;
}

mercer_status mercer_table_add_text(mercer_table *table, const char *name,
                                    const char *const *texts) {
    /* The texts take the place of a column that repeats one number. */
    static const double unused = 0;
    mercer_status status = mercer_table_add(table, name, 1, texts ? &unused : NULL, 0, 0);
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

static bool check_sparse_row(context *ctx, const struct table_features *f, int64_t row) {
    bool ok = f->starts[row] >= 0 && f->starts[row] <= f->starts[row + 1] &&
              (f->starts[row] == f->starts[row + 1] || (f->indices && f->values));
    for (int64_t k = f->starts[row], last = -1; ok && k < f->starts[row + 1]; k++) {
        ok = f->indices[k] > last && f->indices[k] < f->count;
        last = f->indices[k];
    }
    return ok || fail(ctx, MERCER_ERROR_INPUT,
                      "sparse row %lld is malformed; the rows' starts must not descend, and each "
                      "row's indices must ascend from 0 to at most %lld",
                      (long long)row + 1, (long long)f->count - 1);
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
    for (int64_t row = 0; starts && row < table->rows; row++)
        if (!check_sparse_row(table->ctx, &f, row))
            return table->ctx->status;
    table->features = f;
    return MERCER_OK;
}
