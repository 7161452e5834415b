/* Fisher scoring within bounds, for search_minimise(). The objective gives a value, its gradient,
 * and an information matrix: any positive semidefinite stand-in for its Hessian, such as the
 * expected or the average information of a negative log likelihood. Both are about the logarithms.
 *
 * A parameter that the information says nothing of stays where it is, and so does a direction in
 * which it is singular. A variance that belongs at zero ends on its lower bound. */
#ifndef MERCER_SELECT_SCORING_H
#define MERCER_SELECT_SCORING_H

#include "select/objective.h"

/* Collective. Also leaves the information at the best point in `search->information`. */
bool scoring_minimise(context *ctx, const struct search *search, struct search_result *result);

#endif
