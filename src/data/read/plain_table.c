#include "data/read/plain_table.h"

#include "core/collective.h"
#include "data/columns.h"
#include "io/table.h"
#include "linalg/finite.h"

#include <math.h>

/* Fewer values are not worth a second thread. */
enum { SHARED_VALUES = 1 << 17 };

static bool options_leave_data_alone(const options *opts) {
    for (int64_t i = 0; i < opts->count; i++)
        if (opts->values[i].given && opts->values[i].option->group == GROUP_DATA)
            return false;
    return true;
}

static bool columns_are_features(const struct schema *schema, int64_t count) {
    const struct schema_columns *columns = schema->columns;
    if (!schema->kind->doubles || schema->feature_count != count || columns->libsvm ||
        columns->files[FILE_DATA].count != count || columns->codes.count > 0)
        return false;
    if (schema->lookup_count > 0 || schema->trend_count > 0 || schema->id_count > 0)
        return false;
    for (int64_t j = 0; j < count; j++) {
        const struct column *column = &columns->items[j];
        if (column->role != ROLE_FEATURE || column->position != j || column->categorical ||
            column->dated || column->unused)
            return false;
    }
    return true;
}

/* Along whichever direction they lie side by side. */
static bool values_are_finite(const mercer_table *table) {
    const struct table_features *f = &table->features;
    bool by_rows = f->column_stride == 1;
    int64_t lines = by_rows ? table->rows : f->count;
    int64_t length = by_rows ? f->count : table->rows;
    int64_t stride = by_rows ? f->row_stride : f->column_stride;
    if (!by_rows && f->row_stride != 1)
        return false;
    bool finite = true;
#pragma omp parallel for reduction(&& : finite) if (lines * length > SHARED_VALUES)
    for (int64_t line = 0; line < lines; line++)
        finite = finite && all_finite(length, f->values + line * stride);
    return finite;
}

bool table_is_plain(const options *opts, const struct schema *schema, const mercer_table *table) {
    const struct table_features *f = &table->features;
    bool plain = f->count > 0 && !f->starts && table->columns == 0 &&
                 options_leave_data_alone(opts) && columns_are_features(schema, f->count) &&
                 values_are_finite(table);
    return !any_across(table->ctx, !plain);
}

static bool rescales(const struct schema *schema) {
    for (int64_t j = 0; j < schema->feature_count; j++)
        if (!isnan(schema->columns->items[j].deviation))
            return true;
    return false;
}

static double *copy_rows(struct pool *pool, const struct schema *schema, const mercer_table *table,
                         int64_t first, int64_t count) {
    int64_t width = schema->feature_count;
    double *rows = NEW(pool, count * width, double);
    if (!rows)
        return NULL;
#pragma omp parallel for if (count * width > SHARED_VALUES)
    for (int64_t i = 0; i < count; i++) {
        double *row = rows + i * width;
        table_features_row(table, first + i, row);
        for (int64_t j = 0; j < width; j++) {
            const struct column *column = &schema->columns->items[j];
            if (!isnan(column->deviation))
                row[j] = (row[j] - column->mean) / column->deviation;
        }
    }
    return rows;
}

bool plain_table_batch(const struct schema *schema, const mercer_table *table, int64_t first,
                       int64_t most, struct dataset *batch) {
    const struct table_features *f = &table->features;
    int64_t count = max64(0, min64(most, table->rows - first));
    *batch = (struct dataset){.pool = {.ctx = table->ctx}, .name = "the table"};
    struct pool *pool = &batch->pool;
    double *rows = NULL;
    if (count > 0 && f->column_stride == 1 && f->row_stride == f->count && !rescales(schema))
        rows = (double *)f->values + first * f->row_stride; /* no model writes to its new rows */
    else
        rows = copy_rows(pool, schema, table, first, count);
    batch->points = points_of_doubles(count, f->count, rows);
    batch->origin = NEW(pool, count, int64_t);
    batch->lines = NEW(pool, count, int64_t);
    batch->usable = NEW(pool, count, bool);
    struct layout whole;
    if (!layout_from_count(pool, table->rows, &whole) ||
        !layout_from_count(pool, count, &batch->layout))
        return false;
    for (int64_t i = 0; i < count; i++) {
        batch->origin[i] = whole.first + first + i;
        batch->lines[i] = first + i + 1;
        batch->usable[i] = true;
    }
    return true;
}
