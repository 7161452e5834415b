/* A dataset's targets as a Gaussian process sees them. Arrays are over the rows' layout. */
#ifndef MERCER_SOLVE_GP_OBSERVATIONS_H
#define MERCER_SOLVE_GP_OBSERVATIONS_H

#include "data/dataset.h"

enum prior_mean {
    MEAN_ZERO,
    MEAN_AVERAGE,  /* each target's own, taken as known */
    MEAN_ESTIMATED /* a constant, and a slope for each column of the trend */
};

/* Targets that are missing on the same rows share one factorisation. */
struct target_group {
    const struct points *points; /* of the rows, for their constants */
    int64_t count;
    int64_t *targets; /* which ones */
    int64_t pattern;  /* the same for groups that miss the same rows */
    double *weights;  /* 0 where they are missing */
    double *averages; /* weighted; 0 for MEAN_ZERO */
    double *values;   /* less the averages times the constant; 0 where missing */
};

struct observations {
    const struct dataset *rows;
    enum prior_mean mean;
    int64_t group_count, pattern_count;
    struct target_group *groups;
    double variance, least_variance, most_variance; /* of the values: mean and range over targets */
    double mean_weight;
    double usual_noise; /* the geometric mean of the rows' own noises that are positive; or 0 */
};

/* Collective. */
bool observations_create(struct pool *pool, const struct dataset *rows, enum prior_mean mean,
                         struct observations *observations);

/* Collective. Makes each target a group of its own, in the targets' order. */
bool observations_separate(struct pool *pool, struct observations *observations);

/* Collective. Takes each target's average over the rows that are not marked. */
void observations_average_without(context *ctx, const bool *marked,
                                  struct observations *observations);

/* Collective. The least ratio of a target's spread to the size of its values: below 1 only for a
 * mean of zero. */
double observations_varying_share(const struct observations *observations);

/* Not collective. Each row's noise variance: the shared one plus its own, over its weight. */
void observations_noise(const struct observations *observations, int64_t group, double shared,
                        double *noise);

static inline double row_own_noise(const struct dataset *rows, int64_t row) {
    return rows->noise ? rows->noise[row] : 0;
}

/* How much a row's error counts in judging a kernel. Much noise of its own makes a row
 * unpredictable, which is no fault of the kernel. */
static inline double row_importance(double own_noise, double usual_noise) {
    return own_noise > 0 ? usual_noise / (own_noise + usual_noise) : 1;
}

/* Stands for the noise of a row that is left out. */
#define NOISE_ABSENT (-1.0)

static inline int64_t observations_basis_count(const struct observations *observations) {
    return observations->mean == MEAN_ESTIMATED ? 1 + observations->rows->trend_count : 0;
}

/* The q columns H of an estimated mean on some rows: each point's constant, and then the trend. */
struct mean_columns {
    int64_t count; /* q; 0 where the mean is known */
    const struct points *points;
    const double *trend;
};

static inline struct mean_columns observations_mean(const struct observations *observations) {
    return (struct mean_columns){.count = observations_basis_count(observations),
                                 .points = &observations->rows->points,
                                 .trend = observations->rows->trend};
}

#endif
