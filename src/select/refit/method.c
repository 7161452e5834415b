#include "select/refit/method.h"

#include "core/collective.h"

#include <math.h>

bool fold_classes_create(struct pool *pool, const struct learner_fold *fold, int64_t class_count,
                         struct fold_classes *classes) {
    const struct dataset *rows = fold->rows;
    double *places = NEW(pool, class_count, double); /* each class's rows, and then its number */
    *classes = (struct fold_classes){.original = NEW(pool, class_count, int64_t),
                                     .targets = NEW(pool, rows->layout.count, double)};
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++)
        if (!fold->held_out[i])
            places[(int64_t)rows->targets[i]]++;
    sum_across(pool->ctx, places, class_count);
    for (int64_t c = 0; c < class_count; c++)
        if (places[c] > 0) {
            places[c] = (double)classes->count;
            classes->original[classes->count++] = c;
        }
    for (int64_t i = 0; i < rows->layout.count; i++)
        classes->targets[i] = fold->held_out[i] ? NAN : places[(int64_t)rows->targets[i]];
    return true;
}
