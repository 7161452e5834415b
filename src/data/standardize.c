#include "data/standardize.h"

#include "data/columns.h"

#include <math.h>

static struct column *column_of(const struct schema *schema, int64_t feature) {
    return &schema->columns->items[schema->columns->feature_columns[feature]];
}

struct deviation_range standardize_range(const struct schema *schema) {
    struct deviation_range range = {0};
    for (int64_t k = 0; schema->kind == POINTS_DENSE && k < schema->feature_count; k++) {
        const struct column *column = column_of(schema, k);
        if (column->unused || !(column->spread > 0))
            continue;
        range.least = range.largest == 0 ? column->spread : fmin(range.least, column->spread);
        range.largest = fmax(range.largest, column->spread);
    }
    return range;
}

/* A column that has a deviation by now was centred; see center.h. */
static double standardize_value(const struct column *column, double value) {
    if (isnan(column->spread))
        return value;
    double centred = isnan(column->deviation) ? value - column->mean : value;
    return centred / column_divisor(column);
}

void standardize_points(const struct schema *schema, const struct points *points,
                        const bool *usable, double *values) {
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < points->count; i++) {
        int64_t features = usable && !usable[i] ? 0 : schema->feature_count;
        for (int64_t k = 0; k < points->width; k++) {
            int64_t at = i * points->width + k;
            double value = points->values[at];
            values[at] = k < features ? standardize_value(column_of(schema, k), value) : value;
        }
    }
}

bool standardize_view(struct pool *pool, const struct schema *schema, const struct dataset *rows,
                      struct dataset *view) {
    double *values = NEW(pool, rows->points.count * rows->points.width, double);
    if (!values)
        return false;
    standardize_points(schema, &rows->points, rows->usable, values);
    *view = *rows;
    view->points.values = values;
    return true;
}

void standardize_training(struct schema *schema, struct training *training) {
    struct dataset *parts[] = {&training->all, &training->subset, &training->repeated};
    for (int64_t p = 0; p < COUNT_OF(parts); p++)
        standardize_points(schema, &parts[p]->points, parts[p]->usable, parts[p]->points.values);
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (!isnan(column_of(schema, k)->spread))
            column_standardize(column_of(schema, k));
}
