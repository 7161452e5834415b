/* Points that keep their nonzero features alone, by ascending index. */
#include "data/kinds/kinds.h"

#include <string.h>

/* LIBSVM's rows are dense if they are this narrow, or have this share of their entries set. */
enum { ALWAYS_DENSE_WIDTH = 512, DENSE_PERCENT = 10 };

static bool claims(const struct point_input *input) {
    double cells = (double)input->width * (double)input->rows;
    return input->width > ALWAYS_DENSE_WIDTH &&
           100 * (double)input->entries < DENSE_PERCENT * cells;
}

static void encode(struct points *points, int64_t row, const struct point_cells *cells) {
    struct sparse_entry *entries = point_record(points, row);
    int64_t count = 0;
    for (int64_t k = 0; k < cells->count; k++)
        if (cells->features[k] != 0)
            entries[count++] = (struct sparse_entry){.index = k, .value = cells->features[k]};
    for (int64_t k = 0; k < cells->entry_count; k++)
        entries[count++] = cells->entries[k];
    points->starts[row + 1] = points->starts[row] + count;
}

static void decode(const struct points *points, int64_t row, double *features) {
    const struct sparse_entry *entries = point_record(points, row);
    int64_t count = point_entry_count(points, row);
    memset(features, 0, (size_t)points->width * sizeof *features);
    for (int64_t k = 0; k < count; k++)
        if (entries[k].index < points->width)
            features[entries[k].index] = entries[k].value;
}

static double find_feature(const struct points *points, int64_t row, int64_t feature) {
    const struct sparse_entry *entries = point_record(points, row);
    int64_t low = 0;
    int64_t high = point_entry_count(points, row);
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (entries[middle].index == feature)
            return entries[middle].value;
        if (entries[middle].index < feature)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

const struct point_kind sparse_points = {.name = "sparse",
                                         .description = "sparse points",
                                         .sparse = true,
                                         .item_size = sizeof(struct sparse_entry),
                                         .claims = claims,
                                         .encode = encode,
                                         .decode = decode,
                                         .feature = find_feature};
