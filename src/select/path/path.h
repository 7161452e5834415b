/* The inside of validation.h: a path of lambdas, tried on targets that miss the same rows.
 *
 * With S = W^1/2, let G be the inverse of S K S + lambda I, confined to the vectors orthogonal to
 * S c if there is an intercept, whose column is c. Then alpha = S x with x = G S y, and a fit
 * without the rows F leaves on them the residuals e with S e = (G_FF)^-1 x_F. Everything here is
 * collective. */
#ifndef MERCER_SELECT_PATH_PATH_H
#define MERCER_SELECT_PATH_PATH_H

#include "operator/basis.h"
#include "select/path/request.h"
#include "select/saved.h"
#include "solve/ridge/nystrom_basis.h"

enum { FOLD_BATCH_ROWS = 256 };

/* The most rows of a fold that is larger than a batch, and of one that is not; 0 for none. */
struct fold_sizes {
    int64_t large, small;
};

/* Folds that are held out at once, less their missing rows: one large one, or a batch of small ones
 * for each rank. */
struct fold_round {
    bool shared;
    int64_t size, own;           /* rows in all, and in this rank's batch */
    const int64_t *rows, *folds; /* on every rank: global rows, ascending in each fold; and whose */
};

struct path {
    struct pool pool;
    context *ctx;
    const struct validation_request *request;
    const struct ridge_group *group;
    const struct points *points;
    int64_t rows, targets; /* on this rank, and in the group */
    bool shows_progress;

    double *scale;           /* S */
    double *intercept;       /* S c */
    double intercept_weight; /* |S c|^2 */
    struct basis basis;      /* of S c, or empty without an intercept */
    double *y;               /* S (y - mean) / norm, for each target */
    double *means, *norms;   /* the mean is 0 without an intercept */
    double held_weight;      /* of all the rows that get held out */

    int64_t round_count; /* 0 for leave-one-out */
    struct fold_round *rounds;
    bool *in_round; /* per row; a fold of one row needs none. NULL for leave-one-out */
    struct fold_sizes sizes;

    int64_t count;
    double *lambdas;   /* descending */
    double *errors;    /* a column of `count` per target */
    double skipped;    /* as in `struct validation` */
    double *residuals; /* S e / norm at the lambda in hand */

    int64_t *best; /* per target, the index of a lambda or -1; and what was found there: */
    double *best_x, *best_residuals; /* one after the other */
    double *sums;                    /* workspace per target */

    bool decomposed, finished;
    struct saved_work saved;
    double *figures; /* workspace for that */
};

/* Release the path's pool even after a failure. */
bool path_create(context *ctx, const struct points *points,
                 const struct validation_request *request, const struct ridge_group *group,
                 struct path *path);

/* Not collective. Does this local row get held out, and has it a target to judge by? */
bool path_holds_out(const struct path *path, int64_t row);

/* Lists the lambdas. Automatic ones are 1, 2 and 5 times the powers of ten in [low, high]. */
bool path_list(struct path *path, double low, double high);

/* Not collective. Its name, for progress. */
static inline const char *path_phase(const struct path *path) {
    return path->shows_progress ? "tuning lambda" : "cross-validating";
}

/* A safe point once so many lambdas are done. */
bool path_step(const struct path *path, double done);

/* Not collective. The relative rounding in an exact solve with this condition number. */
double path_rounding(double condition);

/* Scores the residuals S e / norm for lambda number `index`, and keeps them and `x` for each target
 * that they suit best so far. A relative gain of up to `tie` does not count. */
void path_judge(struct path *path, int64_t index, double tie, const double *x,
                const double *residuals);

/* Not collective. The residuals of the rows that are held out alone, from the diagonal of G. */
void path_leave_one_out(const struct path *path, const double *diagonal, const double *x,
                        double *residuals);

/* Fills `path->rounds` and `path->sizes`. */
bool path_plan_rounds(struct path *path, const struct layout *layout);

/* Not collective. The most rows that a rank takes in a round of small folds. */
int64_t path_batch_rows(int ranks, int64_t n, struct fold_sizes sizes);

/* The folds' residuals for `count` lambdas from number `first`, whose arrays follow each other. */
struct fold_job {
    int64_t first, count;
    const double *x;
    double *residuals;
    double *twice;      /* optional, for one lambda: (G_FF)^-1 times the residuals */
    double *indefinite; /* per lambda: not 0 if rounding has made a block so */

    /* The first readies a round, whose rows the layout shares out. The others then write the lower
     * triangle of G for the job's k-th lambda: on all those rows, or on this rank's. */
    bool (*open)(void *state, struct pool *pool, const struct fold_round *round,
                 const struct layout *layout);
    bool (*fill_shared)(void *state, int64_t k, const struct matrix *block);
    bool (*fill_own)(void *state, int64_t k, double *block);
    void *state;
};

bool path_leave_folds_out(const struct path *path, struct linear_operator *kernel,
                          const struct fold_job *job);

/* Adds to the request's slopes at the lambda in hand. G = M - u u^T, with M given by its lower
 * triangle, which is overwritten. `twice` is as above, and is overwritten too. */
bool path_add_slopes(const struct path *path, struct linear_operator *kernel, double lambda,
                     const struct matrix *inverse, const double *u, const double *x, double *twice);

/* Not collective. What a rank needs for the matrices of each exact way on n rows, and what the
 * slopes of so many targets and folds add to the second. */
double path_spectral_bytes(struct placement place, int64_t n, struct fold_sizes sizes);
double path_cholesky_bytes(struct placement place, int64_t n, struct fold_sizes sizes);
double path_slopes_bytes(struct placement place, int64_t n, int64_t columns);

/* The path as a stage of the checkpoint. The first takes up the lambdas that an earlier launch has
 * judged, and the second offers those judged so far. `images` is anything over the rows, a column
 * per target, that tells this kernel and these targets from others. */
bool path_resume(struct path *path, const struct layout *layout, const double *images);
void path_offer(struct path *path);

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
