#include "data/center.h"

#include "data/columns.h"

#include <math.h>

static struct column *column_of(const struct schema *schema, int64_t feature) {
    return &schema->columns->items[schema->columns->feature_columns[feature]];
}

double center_of_feature(const struct schema *schema, int64_t feature) {
    const struct column *column = column_of(schema, feature);
    bool plain = column->role == ROLE_FEATURE && !column->categorical && isnan(column->deviation);
    return plain ? column->mean : NAN;
}

static void center_rows(const struct schema *schema, const bool *chosen, struct dataset *rows) {
    for (int64_t i = 0; i < rows->points.count; i++) {
        if (rows->usable && !rows->usable[i])
            continue;
        double *point = rows->points.values + i * rows->points.width;
        for (int64_t k = 0; k < schema->feature_count; k++)
            if (chosen[k])
                point[k] -= column_of(schema, k)->mean;
    }
}

void center_training(struct schema *schema, const bool *chosen, struct training *training) {
    center_rows(schema, chosen, &training->all);
    center_rows(schema, chosen, &training->subset);
    center_rows(schema, chosen, &training->repeated);
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (chosen[k])
            column_of(schema, k)->deviation = 1;
}
