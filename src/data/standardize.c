#include "data/standardize.h"

#include "data/columns.h"

#include <math.h>
#include <string.h>

struct deviation_range standardize_range(const struct schema *schema) {
    struct deviation_range range = {0};
    for (int64_t k = 0; k < schema_named_features(schema); k++) {
        const struct column *column = feature_column(schema, k);
        if (column->unused || !(column->spread > 0))
            continue;
        if (range.largest == 0 || column->spread < range.least)
            range.least = column->spread;
        range.largest = fmax(range.largest, column->spread);
    }
    return range;
}

/* A column that has a deviation by now was centred; see center.h. */
static double standardize_value(const struct column *column, double value) {
    if (isnan(column->spread))
        return value;
    if (isnan(column->deviation))
        value -= column->mean;
    return value / column_divisor(column);
}

/* `to` may be the rows' own points. Threads cannot share the buffer, so only points that need none
 * are shared out. */
static void standardize_points(const struct schema *schema, const struct dataset *rows,
                               struct points *to, double *buffer) {
    const struct points *from = &rows->points;
    if (from->count == 0)
        return;
#pragma omp parallel for schedule(static) if (points_doubles(from) != NULL)
    for (int64_t i = 0; i < from->count; i++) {
        if (to != from)
            memcpy(point_record(to, i), point_record(from, i), point_size(from));
        if (rows->usable && !rows->usable[i])
            continue;
        double *point = point_edit(to, i, buffer);
        for (int64_t k = 0; k < schema->feature_count; k++)
            point[k] = standardize_value(feature_column(schema, k), point[k]);
        point_store(to, i, point);
    }
}

bool standardize_view(struct pool *pool, const struct schema *schema, const struct dataset *rows,
                      struct dataset *view) {
    struct points points;
    double *buffer = NEW(pool, rows->points.width, double);
    if (!buffer || !points_create(pool, &rows->points, rows->points.count, 0, &points))
        return false;
    standardize_points(schema, rows, &points, buffer);
    pool_free(pool, buffer);
    *view = *rows;
    view->points = points;
    return true;
}

void standardize_training(struct schema *schema, struct training *training) {
    struct dataset *parts[] = {&training->all, &training->subset, &training->repeated};
    for (int64_t p = 0; p < COUNT_OF(parts); p++)
        standardize_points(schema, parts[p], &parts[p]->points, training->point_buffer);
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (!isnan(feature_column(schema, k)->spread))
            column_standardize(feature_column(schema, k));
}
