/* Holding out a fold by estimating the mean again without it. local_hold_out() only takes a fold's
 * own terms out of that estimate. The terms of the rows that were conditioned on the fold stay,
 * which matters where the fold is large. */
#ifndef MERCER_SOLVE_GP_LOCAL_REFIT_H
#define MERCER_SOLVE_GP_LOCAL_REFIT_H

#include "solve/gp/local.h"

struct local_refit {
    const struct local_rows *rows; /* all of them; their targets and whitener are not used */
    const struct observations *observations;
    int64_t group;
    double noise; /* the shared part of the rows' */
};

/* Collective. Writes the job's errors and variances for the rows of the folds that are marked, if
 * the other rows can estimate the mean. The rest stay as they are. */
bool local_refit_folds(const struct local_refit *refit, const bool *marked,
                       const struct held_out *job);

#endif
