/* A few lambdas, each from its own Cholesky factor, inverted in place. With M the inverse of
 * S K S + lambda I and q the intercept's direction, G = M - u u^T for u = M q / (q^T M q)^1/2. */
#include "linalg/cholesky.h"
#include "core/collective.h"
#include "core/memory.h"
#include "linalg/inverse.h"
#include "linalg/select.h"
#include "select/path/path.h"
#include "solve/linear/direct.h"

#include <math.h>
#include <string.h>

struct inversion {
    struct path *path;
    struct gram *gram;
    struct matrix matrix; /* L, then its inverse, then M if there are folds */
    double trace;         /* of S K S */
    double *shift, *x, *diagonal;
    double *u; /* all of it, on every rank; zeros without an intercept */
};

static bool solve(const struct inversion *job) {
    const struct path *path = job->path;
    const struct layout *layout = job->gram->layout;
    memcpy(job->x, path->y, (size_t)(path->rows * path->targets) * sizeof *job->x);
    if (!cholesky_solve(&job->matrix, layout, path->targets, job->x))
        return false;
    if (!path->along)
        return true;
    double *u = job->u + layout->first;
    memset(job->u, 0, (size_t)layout->total * sizeof *u);
    memcpy(u, path->along, (size_t)path->rows * sizeof *u);
    if (!cholesky_solve(&job->matrix, layout, 1, u))
        return false;
    double square = 0;
    inner_products(path->ctx, path->rows, 1, path->along, 1, u, &square);
    inner_products(path->ctx, path->rows, 1, path->along, path->targets, job->x, path->sums);
    dense_multiply("NN", path->rows, path->targets, 1, -1 / square, u, path->rows, path->sums, 1, 1,
                   job->x, path->rows);
    for (int64_t i = 0; i < path->rows; i++)
        u[i] /= sqrt(square);
    sum_across(path->ctx, job->u, layout->total);
    return true;
}

/* The diagonal of M, as the squared norms of the columns of L^-1. */
static bool find_diagonal(const struct inversion *job, struct pool *pool) {
    const struct matrix *inverse = &job->matrix;
    double *sums = NEW(pool, inverse->local_columns, double);
    if (!agree(pool->ctx))
        return false;
#pragma omp parallel for schedule(static, 16)
    for (int64_t j = 0; j < inverse->local_columns; j++) {
        const double *column = matrix_at(inverse, 0, j);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = job->gram->first_rows[j]; i < inverse->local_rows; i++)
            sum += column[i] * column[i];
        sums[j] = sum;
    }
    memset(job->diagonal, 0, (size_t)job->path->rows * sizeof *sums);
    return route_add_back(&job->gram->columns.route, 1, sums, job->diagonal);
}

/* The rows of a batch ascend, so its lower triangle comes from that of M. */
static bool fill_block(void *state, int64_t batch, const struct matrix *block) {
    const struct inversion *job = state;
    const int64_t *rows = job->path->batches[batch].rows;
    if (!matrix_select(&job->matrix, rows, rows, block))
        return false;
    for (int64_t j = 0; job->path->along && j < block->local_columns; j++) {
        int64_t place = cycle_global(block->column_cycle, j);
        double *column = matrix_at(block, 0, j);
        for (int64_t i = cycle_count(block->row_cycle, place); i < block->local_rows; i++)
            column[i] -= job->u[rows[cycle_global(block->row_cycle, i)]] * job->u[rows[place]];
    }
    return true;
}

/* Turns the diagonal of M into that of G, and returns an estimate of the condition number. */
static double confine_diagonal(const struct inversion *job) {
    const struct path *path = job->path;
    const double *u = job->u + job->gram->layout->first;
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
    for (int64_t i = 0; i < path->rows; i++)
        job->shift[i] = path->scale[i] == 0 && lambda == 0 ? 1 : lambda; /* x = 0 either way */
    struct linear_system system = {.gram = job->gram,
                                   .form = {path->scale, job->shift},
                                   .lines = path->request->problem->lines,
                                   .shift_option = "--lambda"};
    if (!linear_factor(pool, &system, &job->matrix) || !solve(job) ||
        !inverse_of_factor(&job->matrix) || !find_diagonal(job, pool))
        return false;
    double condition = confine_diagonal(job);
    bool definite = true;
    if (path->batch_count == 0)
        path_leave_one_out(path, job->diagonal, job->x);
    else if (!inverse_from_inverted_factor(&job->matrix) ||
             !path_leave_folds_out(path, job->gram, fill_block, job, job->x, &definite))
        return false;
    if (!definite)
        return fail(path->ctx, MERCER_ERROR_NUMERICAL,
                    "at lambda %g the matrix is too ill-conditioned to hold out whole folds; use a "
                    "larger --lambda",
                    lambda);
    path_judge(path, index, condition, job->x);
    return true;
}

double path_cholesky_bytes(const struct grid *grid, int64_t n, int64_t largest_fold) {
    return direct_bytes(grid, n, DOUBLE) + path_block_bytes(grid, n, largest_fold);
}

bool path_by_cholesky(struct path *path, struct gram *gram) {
    context *ctx = path->ctx;
    struct inversion job = {.path = path,
                            .gram = gram,
                            .shift = NEW(&path->pool, path->rows, double),
                            .x = NEW(&path->pool, path->rows * path->targets, double),
                            .diagonal = NEW(&path->pool, path->rows, double),
                            .u = NEW(&path->pool, gram->size, double)};
    struct linear_system system = {.gram = gram, .form = {.scale = path->scale}};
    struct diagonal diagonal = {0};
    bool ok = diagonal_create(&path->pool, &system, &diagonal) && path_list(path, 1, 1) &&
              memory_require(ctx, path_cholesky_bytes(gram->grid, gram->size, path->largest_batch),
                             "exact cross-validation",
                             "use more nodes, fewer rows (--train-rows, --tune-rows) or --centers");
    job.trace = diagonal.trace;
    for (int64_t k = 0; ok && k < path->count; k++) {
        struct pool pool = {.ctx = ctx};
        ok = path_step(path, k) && try_lambda(&job, &pool, k);
        pool_release(&pool);
        if (!ok && k > 0 && ctx->status == MERCER_ERROR_NUMERICAL) {
            clear_error(ctx); /* the smaller ones would fail as well */
            path->skipped = path->lambdas[k];
            return true;
        }
    }
    return ok;
}
