/* Where a search may start the lengths that a kernel leaves open. Nothing here is collective. */
#ifndef MERCER_SELECT_LENGTHS_H
#define MERCER_SELECT_LENGTHS_H

#include "kernel/kernel.h"

enum { MOST_SCALES = 6 };

/* A first length for the term, on a logarithmic scale. At height 0 it relates each of so many rows
 * to its nearest neighbours alone, and at height 1 it is the median distance. */
double lengths_between(const struct term *term, int64_t rows, double height);

/* Lists such lengths from the shortest to the longest, and returns how many there are. */
int lengths_list_scales(const struct term *term, int64_t rows, double scales[MOST_SCALES]);

/* Terms that differ in nothing have equal slopes, so a search would never part them. This gives
 * each an open length of its own. */
void lengths_part_twins(struct kernel *kernel);

#endif
