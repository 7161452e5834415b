/* Held-out errors of kernel ridge regression, and the lambda with the least for each target.
 * Everything here is collective unless marked. */
#ifndef MERCER_SELECT_PATH_VALIDATION_H
#define MERCER_SELECT_PATH_VALIDATION_H

#include "core/memory/estimate.h"
#include "select/path/request.h"
#include "solve/ridge/nystrom_basis.h"

/* Exact, and without refitting. `solution` is NULL, or receives the fit to all rows at the chosen
 * lambdas; its residuals are true ones, and may miss the tolerance. */
bool validate_exactly(struct pool *pool, struct linear_operator *kernel,
                      const struct validation_request *request, struct validation *result,
                      struct ridge_solution *solution);

/* By refitting on the same centres, so it needs folds. */
bool validate_centers(struct pool *pool, struct nystrom *basis,
                      const struct validation_request *request, struct validation *result);

/* Not collective. Of validate_exactly() for so many lambdas, or an automatic range for 0, on a rank
 * with so much room; `folds` is 0 for leave-one-out. Says whether it would decompose. */
struct estimate validation_estimate(struct placement place, double room, int64_t n, int64_t folds,
                                    int64_t lambdas, bool *decomposes);

/* Not collective. Of validate_exactly() with slopes. */
struct estimate validation_slopes_estimate(struct placement place, int64_t n, int64_t folds,
                                           int64_t targets);

#endif
