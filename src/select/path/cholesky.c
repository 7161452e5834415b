/* A few lambdas, each from its own Cholesky factor, inverted in place. With M the inverse of
 * S K S + lambda I and q the intercept's direction, G = M - u u^T for u = M q / (q^T M q)^1/2. */
#include "core/collective.h"
#include "core/memory.h"
#include "linalg/entries.h"
#include "linalg/inverse.h"
#include "linalg/select.h"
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
    double *u;           /* all of it, on every rank; zeros without an intercept */
    const int64_t *rows; /* of the batch in hand */
};

static bool solve(struct inversion *job, struct pool *pool) {
    const struct path *path = job->path;
    const struct layout *layout = job->factor.layout;
    bool definite = true;
    memset(job->u, 0, (size_t)layout->total * sizeof *job->u);
    struct linear_operator *inverse = factor_inverse(pool, &job->factor);
    inverse = inverse ? operator_constrained(pool, inverse, &path->basis, job->u + layout->first,
                                             &definite)
                      : NULL;
    sum_across(path->ctx, job->u, layout->total);
    return inverse && operator_apply(inverse, EXACT, path->targets, path->y, job->x);
}

static double confine(const void *state, int64_t row, int64_t column, double value) {
    const struct inversion *job = state;
    return value - job->u[job->rows[row]] * job->u[job->rows[column]];
}

/* The rows of a batch ascend, so its lower triangle comes from that of M. */
static bool fill_block(void *state, int64_t batch, struct matrix *block) {
    struct inversion *job = state;
    job->rows = job->path->batches[batch].rows;
    bool ok = matrix_select(job->factor.lower, job->rows, job->rows, block);
    if (ok && job->path->basis.count > 0)
        matrix_map(block, STORE_LOWER, confine, job);
    return ok;
}

/* Turns the diagonal of M into that of G, and returns an estimate of the condition number. */
static double confine_diagonal(const struct inversion *job) {
    const struct path *path = job->path;
    const double *u = job->u + job->factor.layout->first;
    double largest = 0;
    for (int64_t i = 0; i < path->rows; i++) {
        largest = fmax(largest, path->scale[i] > 0 ? job->diagonal[i] : 0);
        job->diagonal[i] -= u[i] * u[i];
    }
    return job->trace * largest_across(path->ctx, largest);
}

static bool try_lambda(struct inversion *job, struct pool *pool, int64_t index) {
    struct path *path = job->path;
    double lambda = path->lambdas[index];
    struct linear_system system;
    struct conditioning conditioning;
    bool ok = ridge_system(pool, job->kernel, path->group->weights, lambda, &system) &&
              conditioning_create(pool, &system, &conditioning);
    system.lines = path->request->problem->lines;
    if (!ok || !factor_create(&dense_factor, &system, &conditioning, 1, &job->factor) ||
        !solve(job, pool) || !job->factor.type->inverse_diagonal(&job->factor, job->diagonal))
        return false;
    job->trace = conditioning.trace;
    double condition = confine_diagonal(job);

    bool definite = true;
    if (path->batch_count == 0)
        path_leave_one_out(path, job->diagonal, job->x);
    else if (!inverse_from_inverted_factor(job->factor.lower) ||
             !path_leave_folds_out(path, operator_tiling(job->kernel), fill_block, job, job->x,
                                   &definite))
        return false;
    if (!definite)
        return fail(path->ctx, MERCER_ERROR_NUMERICAL,
                    "at lambda %g the matrix is too ill-conditioned to hold out whole folds; use a "
                    "larger --lambda",
                    lambda);
    path_judge(path, index, condition, job->x);
    return true;
}

double path_cholesky_bytes(struct placement place, int64_t n, int64_t largest_batch) {
    return dense_factor.estimate(place, n).bytes +
           matrix_full_bytes(place, n, largest_batch, largest_batch);
}

bool path_by_cholesky(struct path *path, struct linear_operator *kernel) {
    context *ctx = path->ctx;
    int64_t n = operator_traits(kernel).order;
    struct inversion job = {.path = path,
                            .kernel = kernel,
                            .x = NEW(&path->pool, path->rows * path->targets, double),
                            .diagonal = NEW(&path->pool, path->rows, double),
                            .u = NEW(&path->pool, n, double)};
    bool ok =
        path_list(path, 1, 1) &&
        memory_require(ctx, path_cholesky_bytes(operator_placement(kernel), n, path->largest_batch),
                       "exact cross-validation",
                       "use more nodes, fewer rows (--train-rows, --tune-rows) or --centers");
    for (int64_t k = 0; ok && k < path->count; k++) {
        struct pool pool = {.ctx = ctx};
        ok = path_step(path, k) && try_lambda(&job, &pool, k);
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
