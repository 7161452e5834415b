/* Pairs of classes are numbered in the order (0, 1), (0, 2), ..., (1, 2), ... A row has a
 * coefficient against each class but its own, in the classes' order. */
#ifndef MERCER_METHODS_CLASS_PAIRS_H
#define MERCER_METHODS_CLASS_PAIRS_H

#include "core/context.h"

static inline int64_t pair_count(int64_t classes) {
    return classes * (classes - 1) / 2;
}

/* The two classes may come in either order. */
static inline int64_t pair_number(int64_t classes, int64_t a, int64_t b) {
    int64_t first = min64(a, b);
    int64_t earlier_pairs = pair_count(classes) - pair_count(classes - first);
    return earlier_pairs + max64(a, b) - first - 1;
}

/* The pair that a coefficient belongs to, by its row's class and its column. */
static inline int64_t pair_of_coefficient(int64_t classes, int64_t own, int64_t column) {
    return pair_number(classes, own, column < own ? column : column + 1);
}

#endif
