/* The ranges, means and deviations of an input's numbers, over the rows to fit. */
#ifndef MERCER_DATA_READ_MOMENTS_H
#define MERCER_DATA_READ_MOMENTS_H

#include "data/read/input.h"

/* The arrays have an entry for each number in a row. */
struct moments {
    struct input *input;
    const bool *fit; /* marks this rank's rows */
    int64_t total;   /* the marks on all ranks */
    int64_t width;
    double *present, *highest, *negated_lowest;
    double *centre; /* 0, and then the mean */
    double *inverse_unit;
    double *sums; /* three arrays, one after another */
};

/* Collective. Counts the cells that are present, and finds their ranges and means. */
bool moments_find(struct pool *pool, struct input *input, const bool *fit, int64_t total,
                  struct moments *moments);

static inline double moments_range(const struct moments *moments, int64_t slot) {
    return moments->highest[slot] + moments->negated_lowest[slot];
}

/* Collective. A further pass over the rows, which moments_deviation() needs. */
void moments_sum_squares(const struct moments *moments);

/* A missing cell counts as one at the mean. */
double moments_deviation(const struct moments *moments, int64_t slot);

#endif
