#include "select/lengths.h"

#include <math.h>
#include <string.h>

/* The shortest start, in distances to the nearest neighbour. */
static const double SHORTEST = 2;

/* The factor from one scale to the next, unless that would take more than MOST_SCALES. */
static const double SCALE_STEP = 4;

static double shortest_length(const struct term *term) {
    return fmin(SHORTEST * term->nearest_length, term->median_length / 2);
}

double lengths_between(const struct term *term, double height) {
    double shortest = shortest_length(term);
    return shortest * pow(term->median_length / shortest, height);
}

int lengths_list_scales(const struct term *term, double scales[MOST_SCALES]) {
    if (term->median_length <= 2 * shortest_length(term)) { /* as with many features */
        scales[0] = term->median_length;
        return 1;
    }
    double span = log(term->median_length / shortest_length(term)) / log(SCALE_STEP);
    int steps = (int)fmin(fmax(round(span), 1), MOST_SCALES - 1);
    for (int k = 0; k <= steps; k++)
        scales[k] = lengths_between(term, (double)k / steps);
    return steps + 1;
}

static bool are_twins(const struct term *a, const struct term *b) {
    if (a->family != b->family || !a->open_length || !b->open_length)
        return false;
    bool same_columns = a->cols && b->cols ? strcmp(a->cols, b->cols) == 0 : a->cols == b->cols;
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
