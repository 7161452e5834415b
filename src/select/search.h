/* A bounded minimiser over the logarithms of positive parameters. Rank 0 steers, and the path
 * depends on nothing but the start and the values that the objective returns. */
#ifndef MERCER_SELECT_SEARCH_H
#define MERCER_SELECT_SEARCH_H

#include "select/objective.h"

/* Collective. Leaves the parameters at the best point seen, which need not be the last evaluated:
 * refresh whatever depends on them. A start that cannot be evaluated is a numerical failure. */
bool search_minimise(context *ctx, const struct search *search, struct search_result *result);

#endif
