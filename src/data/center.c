#include "data/center.h"

#include "data/columns.h"

#include <math.h>

double center_of_feature(const struct schema *schema, int64_t feature) {
    const struct column *column = feature_column(schema, feature);
    if (column->role != ROLE_FEATURE || column->categorical || !isnan(column->deviation))
        return NAN;
    return column->mean;
}

static void center_rows(const struct schema *schema, const bool *chosen, struct dataset *rows,
                        double *buffer) {
    for (int64_t i = 0; i < rows->points.count; i++) {
        if (rows->usable && !rows->usable[i])
            continue;
        double *point = point_edit(&rows->points, i, buffer);
        for (int64_t k = 0; k < schema->feature_count; k++)
            if (chosen[k])
                point[k] -= feature_column(schema, k)->mean;
        point_store(&rows->points, i, point);
    }
}

void center_training(struct schema *schema, const bool *chosen, struct training *training) {
    double *buffer = training->point_buffer;
    center_rows(schema, chosen, &training->all, buffer);
    center_rows(schema, chosen, &training->subset, buffer);
    center_rows(schema, chosen, &training->repeated, buffer);
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (chosen[k])
            feature_column(schema, k)->deviation = 1;
}
