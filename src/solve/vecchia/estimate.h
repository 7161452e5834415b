/* What the steps of a fit by neighbours take, for a run and for its plan alike. Bytes are those of
 * one rank at the step's peak. Work is that of one group of targets, on all ranks. */
#ifndef MERCER_SOLVE_VECCHIA_ESTIMATE_H
#define MERCER_SOLVE_VECCHIA_ESTIMATE_H

#include "core/memory/estimate.h"
#include "solve/vecchia/kriging.h"

struct vecchia_size {
    const struct kernel *kernel;
    int64_t point_width;
    int64_t total, rows; /* on all ranks, and on this one */
    int64_t repeated;    /* of the total, at the point of an earlier row; 0 if unknown */
    int64_t neighbors;
    int64_t q, targets; /* the columns of H, and those of one group's y */
    bool own_noise;     /* do the rows have a noise of their own? */
};

struct vecchia_size vecchia_size_of_rows(const struct kriging_rows *rows);

/* Preparing a group, and one pass over it without derivatives. */
double vecchia_likelihood_bytes(const struct vecchia_size *size);

/* The same for so many groups at once, with the derivatives by so many parameters. */
double vecchia_search_bytes(const struct vecchia_size *size, int64_t parameters, int64_t groups);

/* Finding the sets, and then so many passes. */
struct work vecchia_likelihood_work(const struct vecchia_size *size, int64_t parameters,
                                    double passes);

/* Making a kriging, and asking it for a few points. */
double vecchia_kriging_bytes(const struct vecchia_size *size);

/* Keeping one for each of so many groups, and asking each for so many points in batches. */
struct estimate vecchia_prediction_estimate(const struct vecchia_size *size, int64_t groups,
                                            int64_t points, int64_t points_at_once);

/* Holding out so many of the rows. With folds, so many of those have their mean estimated again. */
struct estimate vecchia_held_out_estimate(const struct vecchia_size *size, int64_t held,
                                          bool has_folds, int64_t refitted_folds);

#endif
