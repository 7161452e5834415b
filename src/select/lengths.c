#include "select/lengths.h"

#include <math.h>
#include <string.h>

/* The shortest start, in distances to the nearest neighbour. */
static const double SHORTEST = 2;

/* The factor from one scale to the next, unless that would take more than MOST_SCALES. */
static const double SCALE_STEP = 4;

/* A term's distances were measured on about this many rows. */
static const double MEASURED_ROWS = 600;

/* Among n points in d dimensions, the distance to the nearest falls as n^(-1/d). */
static double shortest_length(const struct term *term, int64_t rows) {
    double thinning = fmin(MEASURED_ROWS / (double)rows, 1);
    double nearest = term->nearest_length * pow(thinning, 1 / (double)term->feature_count);
    return fmin(SHORTEST * nearest, term->median_length);
}

double lengths_between(const struct term *term, int64_t rows, double height) {
    double shortest = fmin(shortest_length(term, rows), term->median_length / 2);
    return shortest * pow(term->median_length / shortest, height);
}

/* With many features all distances are alike, and one scale is enough. */
int lengths_list_scales(const struct term *term, int64_t rows, double scales[MOST_SCALES]) {
    double span = log(term->median_length / shortest_length(term, rows)) / log(SCALE_STEP);
    int steps = (int)fmin(round(span), MOST_SCALES - 1);
    for (int k = 0; k < steps; k++)
        scales[k] = lengths_between(term, rows, (double)k / steps);
    scales[steps] = term->median_length;
    return steps + 1;
}

static bool are_twins(const struct term *a, const struct term *b) {
    if (a->family != b->family || !a->open_length || !b->open_length)
        return false;
    bool same_columns = a->cols == b->cols;
    if (a->cols && b->cols)
        same_columns = strcmp(a->cols, b->cols) == 0;
    return same_columns && a->slots[SLOT_NU].value == b->slots[SLOT_NU].value &&
           a->lengths[0].value == b->lengths[0].value;
}

void lengths_part_twins(struct kernel *kernel) {
    for (int64_t first = 0; first < kernel->term_count; first++)
        for (int64_t second = first + 1; second < kernel->term_count; second++) {
            struct term *term = &kernel->terms[second];
            if (are_twins(&kernel->terms[first], term))
                term_set_length(term, SCALE_STEP * term->lengths[0].value);
        }
}
