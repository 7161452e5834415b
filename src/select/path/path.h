/* The inside of validation.h: a path of lambdas, tried on targets that miss the same rows.
 *
 * With S = W^1/2, let G be the inverse of S K S + lambda I, confined to the vectors orthogonal to
 * S 1 if there is an intercept. Then alpha = S x with x = G S y, and a fit without the rows F
 * leaves on them the residuals e with S e = (G_FF)^-1 x_F. Everything here is collective. */
#ifndef MERCER_SELECT_PATH_PATH_H
#define MERCER_SELECT_PATH_PATH_H

#include "operator/basis.h"
#include "select/path/request.h"
#include "solve/ridge/nystrom_basis.h"

enum { FOLD_BATCH_ROWS = 256 };
/* Some whole folds, less their missing rows. Small folds share a batch, to make its work worth a
 * collective step. */
struct fold_batch {
    int64_t size;
    int64_t *rows, *folds; /* ascending global rows and the fold of each, on every rank */
    struct layout layout;
    struct route route; /* from the rows' owners to that layout */
};

struct path {
    struct pool pool;
    context *ctx;
    const struct validation_request *request;
    const struct ridge_group *group;
    int64_t rows, targets; /* on this rank, and in the group */
    bool shows_progress;

    double *scale;         /* S */
    struct basis basis;    /* S 1, or empty without an intercept */
    double *y;             /* S (y - mean) / norm, for each target */
    double *means, *norms; /* the mean is 0 without an intercept */
    double held_weight;    /* of all the rows that get held out */

    int64_t batch_count, largest_batch; /* both 0 for leave-one-out */
    struct fold_batch *batches;

    int64_t count;
    double *lambdas;   /* descending */
    double *errors;    /* a column of `count` per target */
    double skipped;    /* as in `struct validation` */
    double *residuals; /* S e / norm at the lambda in hand */

    int64_t *best; /* per target, the index of a lambda or -1; and what was found there: */
    double *best_x, *best_residuals;
    double *sums; /* workspace per target */
};

/* Release the path's pool even after a failure. */
bool path_create(context *ctx, int64_t rows, const struct validation_request *request,
                 const struct ridge_group *group, struct path *path);

/* Not collective. Does this local row get held out, and has it a target to judge by? */
bool path_holds_out(const struct path *path, int64_t row);

/* Lists the lambdas. Automatic ones are 1, 2 and 5 times the powers of ten in [low, high]. */
bool path_list(struct path *path, double low, double high);

/* A safe point before lambda number `index`. */
bool path_step(const struct path *path, int64_t index);

/* Scores `path->residuals` for lambda number `index`, and keeps them and `x` for each target that
 * they suit best so far. `condition` is the system's: gains within its rounding are ties. */
void path_judge(struct path *path, int64_t index, double condition, const double *x);

/* Fills `path->residuals` for leave-one-out, from the diagonal of G. Not collective. */
void path_leave_one_out(struct path *path, const double *diagonal, const double *x);

/* Fills `path->batches`. */
bool path_batch_folds(struct path *path, const struct layout *layout);

/* Writes the lower triangle of G on the batch's rows. */
typedef bool block_filler(void *state, int64_t batch, struct matrix *block);

/* Fills `path->residuals` for folds, unless rounding has made a block indefinite. */
bool path_leave_folds_out(struct path *path, const struct tiling *tiling, block_filler *fill,
                          void *state, const double *x, bool *definite);

/* Not collective. What a rank needs for the matrices of each exact way, on n rows. `largest_batch`
 * is 0 for leave-one-out. */
double path_spectral_bytes(struct placement place, int64_t n, int64_t largest_batch);
double path_cholesky_bytes(struct placement place, int64_t n, int64_t largest_batch);

/* The three ways along the path. With centres, `best_x` holds the predictions. */
bool path_by_spectrum(struct path *path, struct linear_operator *kernel);
bool path_by_cholesky(struct path *path, struct linear_operator *kernel);
bool path_by_refits(struct path *path, struct nystrom *basis);

/* Predicts the rows that miss the group's targets, each by the fit without its fold. */
bool path_predict_missing(const struct path *path, struct linear_operator *kernel,
                          struct validation *result);

/* Fills the group's part of the solution from `best_x`, with residuals against a recomputed K. */
bool path_solution(const struct path *path, struct linear_operator *kernel,
                   struct ridge_solution *solution);

#endif
