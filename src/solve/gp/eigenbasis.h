/* Every process with A = s K + noise W^-1 from one decomposition, W^1/2 K W^1/2 = Q E Q^T. Rotated
 * by Q^T W^1/2, A is the diagonal D = s E + noise, so a likelihood costs time linear in n. Arrays
 * are over the rows' layout, rotated or not, and everything is collective. */
#ifndef MERCER_SOLVE_GP_EIGENBASIS_H
#define MERCER_SOLVE_GP_EIGENBASIS_H

#include "core/memory/estimate.h"
#include "solve/gp/likelihood.h"
#include "solve/gp/process.h"

struct eigenbasis {
    struct process process; /* for noise 1, and not factored. Its pool holds the rest */
    const struct layout *layout;
    struct tiling tiling;
    struct matrix *vectors;
    double *values;     /* this rank's part of E */
    double *roots;      /* W^1/2; 0 for a row that is left out */
    double *basis;      /* H, rotated */
    double log_weights; /* log det W */
};

/* The arguments are those of process_create(), and `noise` is W^-1. Release its process even after
 * a failure. */
bool eigenbasis_create(struct linear_operator *kernel, const double *noise,
                       struct mean_columns mean, struct eigenbasis *eigenbasis);

/* The values are those of matrix_times(). */
enum rotation {
    INTO_EIGENBASIS = 'T',         /* by Q^T W^1/2 */
    FROM_EIGENBASIS = 'N',         /* by W^1/2 Q */
    DIAGONAL_FROM_EIGENBASIS = 'S' /* by the squares of its entries */
};

/* In place. */
bool eigenbasis_rotate(const struct eigenbasis *eigenbasis, enum rotation rotation, int64_t columns,
                       double *values);

/* The same for likelihoods alone, without the rows whose weight here is 0. Each gets a column of H
 * to itself, and integrating that out leaves exactly the other rows' likelihood. It borrows from
 * the whole, and only the pool is to be released. */
bool eigenbasis_without(struct pool *pool, const struct eigenbasis *whole, const double *weights,
                        struct eigenbasis *part);

/* Not collective. What that and a likelihood take on a rank, without so many of n rows. */
double eigenbasis_without_bytes(struct placement place, int64_t n, int64_t missing);

/* One of those processes. With D^-1/2 H = Z R, its P is D^-1/2 (I - Z Z^T) D^-1/2. */
struct rotated_process {
    const struct eigenbasis *eigenbasis;
    double scale, noise;

    double *inverse_roots;  /* D^-1/2 */
    double *directions;     /* Z */
    double *inverse_r;      /* R^-1 */
    double log_determinant; /* as in `struct process` */
};

/* The noise is positive. Fails with MERCER_ERROR_NUMERICAL unless D is. */
bool rotated_create(struct pool *pool, const struct eigenbasis *eigenbasis, double scale,
                    double noise, struct rotated_process *rotated);

/* For rotated values: their alpha, still rotated, the mean's coefficients, and log p. */
bool rotated_solve(const struct rotated_process *rotated, const double *values, double *alpha,
                   double *b, double *log_likelihood);

/* For rotated values. The problem has no parameter, or the one amplitude that scales its whole
 * kernel; `amplitude` is then that of the decomposed kernel. */
bool eigenbasis_likelihood(const struct eigenbasis *eigenbasis, const double *values,
                           const double *amplitude, const struct likelihood_problem *problem,
                           struct likelihood *likelihood);

/* Not collective. What a search by that takes, with q columns of H. */
struct estimate eigenbasis_search_estimate(struct placement place, int64_t n, int64_t q);

/* Not collective. What making and holding so many takes on a rank. */
struct estimate eigenbasis_estimate(struct placement place, int64_t n, int64_t count);

#endif
