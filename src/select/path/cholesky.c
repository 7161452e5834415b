/* A few lambdas, each from its own Cholesky factor, inverted in place. With M the inverse of
 * S K S + lambda I and q the intercept's direction, G = M - u u^T for u = M q / (q^T M q)^1/2. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "linalg/entries.h"
#include "linalg/factor/inverse.h"
#include "linalg/select.h"
#include "linalg/symmetric.h"
#include "select/path/path.h"
#include "solve/linear/factor.h"

#include <math.h>
#include <string.h>

struct inversion {
    struct path *path;
    struct linear_operator *kernel;
    struct factor factor; /* its matrix is L, then its inverse, then M if there are folds */
    double trace;         /* of S K S */
    double *x, *diagonal;
    double *twice; /* as in `struct fold_job`; NULL without slopes */
    double *u;     /* all of it, on every rank; zeros without an intercept */

    /* Those of the block in hand. */
    const int64_t *rows;
    int64_t count;
};

static bool solve(struct inversion *job, struct pool *pool) {
    const struct path *path = job->path;
    const struct layout *layout = job->factor.layout;
    bool definite = true;
    memset(job->u, 0, (size_t)layout->total * sizeof *job->u);
    struct linear_operator *inverse = factor_inverse(pool, &job->factor);
    if (inverse)
        inverse =
            operator_constrained(pool, inverse, &path->basis, job->u + layout->first, &definite);
    sum_across(path->ctx, job->u, layout->total);
    return inverse && operator_apply(inverse, EXACT, path->targets, path->y, job->x);
}

/* From that of M, in the block in hand. */
static double entry_of_g(const void *state, int64_t row, int64_t column, double value) {
    const struct inversion *job = state;
    return value - job->u[job->rows[row]] * job->u[job->rows[column]];
}

static bool open_round(void *state, struct pool *pool, const struct fold_round *round,
                       const struct layout *layout) {
    (void)pool;
    struct inversion *job = state;
    job->rows = round->shared ? round->rows : round->rows + layout->first;
    job->count = layout->count;
    return true;
}

/* The rows of a fold ascend, so its lower triangle comes from that of M. */
static bool fill_shared(void *state, int64_t k, const struct matrix *block) {
    (void)k;
    const struct inversion *job = state;
    bool ok = matrix_select(job->factor.lower, job->rows, job->rows, block);
    if (ok && job->path->basis.count > 0)
        matrix_map(block, STORE_LOWER, entry_of_g, job);
    return ok;
}

static bool fill_own(void *state, int64_t k, double *block) {
    (void)k;
    const struct inversion *job = state;
    bool ok = symmetric_gather(job->factor.lower, job->count, job->rows, block);
    for (int64_t j = 0; ok && j < job->count; j++)
        for (int64_t i = j; i < job->count; i++)
            block[i + j * job->count] = entry_of_g(job, i, j, block[i + j * job->count]);
    return ok;
}

/* Fills the path's residuals, and `twice` if there are slopes to find. */
static bool hold_out(struct inversion *job, int64_t index) {
    struct path *path = job->path;
    bool with_slopes = path->request->slopes != NULL;
    if ((with_slopes || path->round_count > 0) && !inverse_from_inverted_factor(job->factor.lower))
        return false;
    double indefinite = 0;
    struct fold_job folds = {.first = index,
                             .count = 1,
                             .x = job->x,
                             .residuals = path->residuals,
                             .twice = job->twice,
                             .indefinite = &indefinite,
                             .open = open_round,
                             .fill_shared = fill_shared,
                             .fill_own = fill_own,
                             .state = job};
    if (path->round_count > 0 && !path_leave_folds_out(path, job->kernel, &folds))
        return false;
    if (indefinite != 0)
        return fail(path->ctx, MERCER_ERROR_NUMERICAL,
                    "at lambda %g the matrix is too ill-conditioned to hold out whole folds; use a "
                    "larger --lambda",
                    path->lambdas[index]);
    path_leave_one_out(path, job->diagonal, job->x, path->residuals);
    if (with_slopes)
        path_leave_one_out(path, job->diagonal, path->residuals, job->twice);
    return true;
}

/* Turns the diagonal of M into that of G, and returns an estimate of the condition number. */
static double find_diagonal_of_g(const struct inversion *job) {
    const struct path *path = job->path;
    const double *u = job->u + job->factor.layout->first;
    double largest = 0;
    for (int64_t i = 0; i < path->rows; i++) {
        if (path->scale[i] > 0)
            largest = fmax(largest, job->diagonal[i]);
        job->diagonal[i] -= u[i] * u[i];
    }
    return job->trace * largest_across(path->ctx, largest);
}

static bool try_lambda(struct inversion *job, struct pool *pool, int64_t index) {
    struct path *path = job->path;
    double lambda = path->lambdas[index];
    struct linear_system system;
    struct system_diagonal system_diagonal;
    bool ok = ridge_system(pool, job->kernel, path->group->weights, lambda, &system) &&
              system_diagonal_create(pool, &system, &system_diagonal);
    system.lines = path->request->problem->lines;
    if (!ok || !factor_create(&dense_factor, &system, &system_diagonal, 1, &job->factor) ||
        !solve(job, pool) || !job->factor.type->inverse_diagonal(&job->factor, job->diagonal))
        return false;
    job->trace = system_diagonal.trace;
    double condition = find_diagonal_of_g(job);
    if (!hold_out(job, index))
        return false;
    path_judge(path, index, path_rounding(condition), job->x, path->residuals);
    path_offer(path);
    if (!path->request->slopes)
        return true;
    return path_add_slopes(path, job->kernel, lambda, job->factor.lower,
                           job->u + job->factor.layout->first, job->x, job->twice);
}

double path_cholesky_bytes(struct placement place, int64_t n, struct fold_sizes sizes) {
    double batch = (double)path_batch_rows(grid_ranks(place), n, sizes);
    return dense_factor.estimate(place, n).bytes +
           fmax(matrix_full_bytes(place, n, sizes.large, sizes.large),
                4 * batch * batch * sizeof(double));
}

bool path_by_cholesky(struct path *path, struct linear_operator *kernel) {
    context *ctx = path->ctx;
    int64_t n = operator_traits(kernel).order;
    struct inversion job = {.path = path,
                            .kernel = kernel,
                            .x = NEW(&path->pool, path->rows * path->targets, double),
                            .diagonal = NEW(&path->pool, path->rows, double),
                            .u = NEW(&path->pool, n, double)};
    if (path->request->slopes)
        job.twice = NEW(&path->pool, path->rows * path->targets, double);
    bool ok = path_list(path, 1, 1) &&
              memory_require(ctx, path_cholesky_bytes(operator_placement(kernel), n, path->sizes),
                             "exact cross-validation",
                             "use more nodes, fewer rows (--train-rows, or --tune-rows with "
                             "--optimize) or --centers");
    for (int64_t k = 0; ok && k < path->count; k++) {
        if (!isnan(path->errors[k])) /* from a checkpoint */
            continue;
        struct pool pool = {.ctx = ctx};
        ok = path_step(path, (double)k) && try_lambda(&job, &pool, k);
        factor_release(&job.factor);
        pool_release(&pool);
        if (!ok && k > 0 && ctx->status == MERCER_ERROR_NUMERICAL) {
            clear_error(ctx); /* the smaller ones would fail as well */
            path->skipped = path->lambdas[k];
            return true;
        }
    }
    return ok;
}
