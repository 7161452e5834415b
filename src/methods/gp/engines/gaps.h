/* One eigendecomposition for the searches of separate targets that are each missing on other rows.
 * The dense engine uses it where it pays, and then factors once for each target. It also serves the
 * searches that see a sample, or may not see some folds. Collective. */
#ifndef MERCER_METHODS_GP_ENGINES_GAPS_H
#define MERCER_METHODS_GP_ENGINES_GAPS_H

#include "methods/gp/engines/engine.h"
#include "solve/gp/eigenbasis.h"

/* Not collective. Do the searches see fewer rows than the fit? */
bool gp_searches_fewer_rows(const struct gp_fit *f);

/* Not collective. Do the options let it serve the searches, on all rows or on a sample? */
bool gp_gaps_may_serve(const struct gp_settings *settings, const struct kernel *kernel,
                       int64_t targets, bool sampled);

/* Keeps it in `f->gaps` until it is released, unless it is of no use or does not fit. */
bool gp_gaps_prepare(struct gp_fit *f);
void gp_gaps_release(struct gp_fit *f);

/* As an engine's likelihood(). It turns to the dense factor for a target that it cannot serve. */
bool gp_gaps_likelihood(struct gp_fit *f, int64_t target, const struct likelihood_problem *problem,
                        struct likelihood *likelihood);

/* The same from a decomposition, for a target's rotated values. */
bool gp_rotated_likelihood(const struct gp_fit *f, const struct eigenbasis *eigenbasis,
                           const double *values, double noise, struct likelihood *likelihood);

#endif
