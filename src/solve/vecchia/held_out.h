/* Predicting rows that are held out, by local kriging from the rows outside their fold. */
#ifndef MERCER_SOLVE_VECCHIA_HELD_OUT_H
#define MERCER_SOLVE_VECCHIA_HELD_OUT_H

#include "solve/gp/observations.h"
#include "solve/vecchia/kriging.h"

/* For one group of the observations' targets. Arrays are over the rows' layout. */
struct vecchia_held_out {
    const struct observations *observations;
    int64_t group;
    double noise; /* the common part of the rows' */

    int64_t fold_count;     /* 0 leaves out each row alone */
    const int64_t *fold_of; /* from 0 */

    /* These rows have their fold's terms taken out of the estimated mean. The terms of rows that
     * were conditioned on the fold stay, which matters where the fold is large. */
    const bool *wanted;
    const bool *refitted; /* per fold: those for which the mean is estimated again instead */
    bool averages_others; /* as in held_out_average_others() */

    /* As in solve/gp/held_out.h, and NaN for the other rows. */
    double *errors; /* a column for each of the observations' targets; the group's are written */
    double *variances;
};

/* Collective. The rows have the group's targets. */
bool vecchia_hold_out(const struct kriging_rows *rows, const struct vecchia_held_out *request);

#endif
