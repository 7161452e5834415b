/* A factored process's spread on a batch of new rows. With A = L L^T, V = L^-1 K(X, rows) and
 * G = H(rows) R^-1 - K(rows, X) U, its covariance there is
 *
 *     K(rows, rows) - V^T V + G G^T.
 *
 * Arrays are over the batch's layout. What takes a `spread` that it may change is collective. */
#ifndef MERCER_SOLVE_GP_SPREAD_H
#define MERCER_SOLVE_GP_SPREAD_H

#include "core/memory/estimate.h"
#include "solve/gp/process.h"

/* Which points the rows of a strip of K are for. Its columns are for some of the batch's. */
enum strip_rows { TRAINING_ROWS, NEW_ROWS };

struct spread {
    /* From the caller, who releases the pool. */
    struct pool pool;
    const struct grid *grid;
    const struct process *process;
    const struct dataset *batch;
    const double *priors; /* k(x, x) */

    /* Collective. Writes this rank's rows of the strip for the batch's [first, first + count). */
    bool (*fill)(void *state, enum strip_rows rows, int64_t first, int64_t count, double *values);
    void *state;

    double *explained; /* the squares of V's columns */
    double *kriged;    /* K(rows, X) U */
};

/* The diagonal alone, for `step` rows at a time. */
bool spread_variances(struct spread *s, int64_t step, double *variances);

/* The lower triangle, or all of it if `whole`; and the diagonal too. NULL on failure. */
struct matrix *spread_covariance(struct spread *s, bool whole, double *variances);

/* Draws about a mean of zero. */
struct spread_sampler {
    struct matrix *root, *normals, *draws;
    bool definite; /* else there are no draws */
};

/* Factors the covariance, with as much jitter as its rounding calls for. */
bool spread_sampler_create(struct spread *s, const struct matrix *covariance, int64_t samples,
                           struct spread_sampler *sampler);

/* A column for each of the samples. They depend on the stream, and not on the ranks. */
bool spread_sample(struct spread *s, const struct spread_sampler *sampler, uint64_t stream,
                   double *draws);

/* Collective. Sets to 0 the variances that lie below it. Returns the lowest one that rounding
 * cannot explain, or 0. The kernel is `scale` times that of the priors. */
double spread_clamp(context *ctx, const struct dataset *batch, double scale, const double *priors,
                    double *variances);

/* The columns of a strip of a matrix with n rows. */
int64_t spread_strip_width(struct placement place, int64_t n);

/* The one decision of the `step`, on ranks with so much room. */
int64_t spread_step(struct placement place, double room, int64_t n, int64_t rows);

/* What a rank needs beside the factor of n rows: for the variances of so many rows at once, and for
 * their covariance and samples. */
double spread_bytes(struct placement place, int64_t n, int64_t rows);
double spread_joint_bytes(struct placement place, int64_t n, int64_t rows, int64_t samples);

/* Of the variances, or if `joint` of the covariance and samples. */
struct estimate spread_estimate(struct placement place, double room, int64_t n, int64_t rows,
                                bool joint, int64_t samples);

#endif
