#include "data/kinds/kinds.h"

#include <string.h>

#define KIND_ROW(name) &(name),
const struct point_kind *const point_kinds[] = {POINT_KINDS(KIND_ROW)};
const int64_t point_kind_count = COUNT_OF(point_kinds);

const struct point_kind *kind_for_input(const struct point_input *input) {
    const struct point_kind *chosen = NULL;
    for (int64_t k = 0; k < point_kind_count; k++)
        if (point_kinds[k]->claims(input))
            chosen = point_kinds[k];
    return chosen;
}

/* No place in a dense point for an unseen index is exact under every metric. With a precomputed
 * matrix, a new row is its row of K(test, train). */
const struct point_kind *kind_for_new_rows(const struct point_kind *trained, bool unseen_indices) {
    if (unseen_indices)
        return &sparse_points;
    if (trained->matrix_rows)
        return &dense_points;
    return trained;
}

const struct point_kind *kind_named(const char *name) {
    for (int64_t k = 0; k < point_kind_count; k++)
        if (strcmp(name, point_kinds[k]->name) == 0)
            return point_kinds[k];
    return NULL;
}
