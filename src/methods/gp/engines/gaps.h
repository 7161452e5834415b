/* One eigendecomposition for the searches of separate targets that are each missing on other rows.
 * The dense engine uses it where it pays, and then factors once for each target. It also serves the
 * searches that may not see some folds. Collective. */
#ifndef MERCER_METHODS_GP_ENGINES_GAPS_H
#define MERCER_METHODS_GP_ENGINES_GAPS_H

#include "methods/gp/engines/engine.h"

/* Keeps it in `f->gaps` until it is released, unless it is of no use or does not fit. */
bool gp_gaps_prepare(struct gp_fit *f);
void gp_gaps_release(struct gp_fit *f);

/* As an engine's likelihood(). It turns to the dense factor for a target that it cannot serve. */
bool gp_gaps_likelihood(struct gp_fit *f, int64_t target, const struct likelihood_problem *problem,
                        struct likelihood *likelihood);

#endif
