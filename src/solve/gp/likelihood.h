/* A Gaussian process conditioned on noisy rows, and its marginal likelihood. With A = K + noise and
 * the q columns H of an estimated mean, which has a flat prior,
 *
 *     log p = -(y^T P y + log det A + log det H^T A^-1 H + (n - q) log 2 pi) / 2,
 *     P = A^-1 - U U^T,    U = A^-1 H R^-1,    R^T R = H^T A^-1 H.
 *
 * Arrays are over the rows' layout, and everything is collective unless marked. */
#ifndef MERCER_SOLVE_GP_LIKELIHOOD_H
#define MERCER_SOLVE_GP_LIKELIHOOD_H

#include "data/dataset.h"
#include "solve/linear/linear.h"

enum prior_mean {
    MEAN_ZERO,
    MEAN_AVERAGE,  /* each target's own, taken as known */
    MEAN_ESTIMATED /* a constant, and a slope for each column of the trend */
};

/* Targets that are missing on the same rows share one factorisation. */
struct target_group {
    int64_t count;
    int64_t *targets; /* which ones */
    double *weights;  /* 0 where they are missing */
    double *averages; /* weighted; 0 for MEAN_ZERO */
    double *values;   /* less their averages, and 0 where missing */
};

struct observations {
    const struct dataset *rows;
    enum prior_mean mean;
    int64_t group_count;
    struct target_group *groups;
    double variance, least_variance, most_variance; /* of the values: mean and range over targets */
    double mean_weight;
};

bool observations_create(struct pool *pool, const struct dataset *rows, enum prior_mean mean,
                         struct observations *observations);

/* Not collective. Each row's noise variance: the shared one plus its own, over its weight. */
void observations_noise(const struct observations *observations, int64_t group, double shared,
                        double *noise);

/* Stands for the noise of a row that is left out. */
#define NOISE_ABSENT (-1.0)

struct process {
    struct pool pool;
    struct linear_system system; /* H is 1, and then the trend less its `centres` */
    double *centres;
    double rows; /* that are not left out */

    /* Set by process_factor(). */
    struct matrix factor;
    double *whitener;       /* R^-1 */
    double *lifted;         /* U */
    double log_determinant; /* of A and H^T A^-1 H together */
};

/* `basis_count` is q: 0, or one more than the columns of `trend`. The Gram operator is borrowed
 * until the last solve. Release the process even after a failure. */
bool process_create(struct gram *gram, const double *noise, int64_t basis_count,
                    const double *trend, const int64_t *lines, struct process *process);
bool process_factor(struct process *process);
void process_release(struct process *process);

/* Of one column of values, given its solution alpha = P y and the factor. */
double process_log_likelihood(const struct process *process, const double *values,
                              const double *alpha);

struct likelihood {
    double value;          /* log p, summed over the targets */
    double noise_gradient; /* with respect to the logarithm of the shared noise */
    double unexplained;    /* the leave-one-out squared error, over that of the prior mean */
};

/* Also writes the gradient with respect to the logarithms of the kernel's tunable parameters. */
bool likelihood_evaluate(struct gram *gram, const struct observations *observations, double noise,
                         int64_t count, double *const *parameters, double *gradient,
                         struct likelihood *likelihood);

/* Not collective. What this rank needs for a likelihood and its gradient on n rows. */
double likelihood_bytes(const struct grid *grid, int64_t n, int64_t targets);

static inline int64_t observations_basis_count(const struct observations *observations) {
    return observations->mean == MEAN_ESTIMATED ? 1 + observations->rows->trend_count : 0;
}

#endif
