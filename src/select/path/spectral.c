/* Every lambda from one decomposition: G = Q (E + lambda I)^-1 Q^T.
 *
 * With an intercept, P = I - q q^T projects off its direction q. The matrix decomposed is then
 * P S K S P + c q q^T, and Q is P times its eigenvectors. Any c above 0 gives the same G, so it is
 * put amid the spectrum, as is the diagonal of a row without a target. */
#include "core/collective.h"
#include "core/memory.h"
#include "linalg/eigen.h"
#include "linalg/select.h"
#include "select/path/path.h"
#include "solve/linear/direct.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    WIDE = 512,  /* the most columns in one product with Q */
    NARROW = 48, /* the fewest that keep such a product from waiting for memory */
    SLICE = 256
};

struct decomposition {
    struct path *path;
    struct gram *gram;
    struct pool *pool;
    struct matrix vectors; /* Q; its rows and columns are the Gram operator's */
    double *values;        /* E, descending, on every rank */
    double norm;           /* of S K S, which sets the size of rounding errors */

    struct matrix *batch_rows; /* the rows of Q in each batch of folds */
    struct matrix scaled;      /* room for the largest of them */
    double *partial;           /* for square_by_parts(), or NULL */
    double lambda;             /* in hand */
};

/* out = Q in for op 'N', or Q^T in for 'T', over the layout. */
static bool rotate(const struct decomposition *s, char op, int64_t columns, const double *in,
                   double *out) {
    const struct gram_side *from = op == 'N' ? &s->gram->columns : &s->gram->rows;
    const struct gram_side *to = op == 'N' ? &s->gram->rows : &s->gram->columns;
    struct pool pool = {.ctx = s->gram->ctx};
    int64_t rows = s->path->rows;
    int64_t step = ceil_div(columns, ceil_div(columns, WIDE));
    double *factor = NEW(&pool, step * from->count, double);
    double *product = NEW(&pool, step * to->count, double);
    memset(out, 0, (size_t)(rows * columns) * sizeof *out);
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < columns; first += step) {
        int64_t count = min64(step, columns - first);
        ok = route_fetch_columns(&from->route, count, in + first * rows, factor);
        if (ok && from->count > 0)
            dense_multiply(op == 'N' ? "NN" : "TN", to->count, count, from->count, 1,
                           s->vectors.data, s->vectors.stride, factor, from->count, 0, product,
                           to->count);
        ok = ok && route_add_back(&to->route, count, product, out + first * rows);
    }
    pool_release(&pool);
    return ok;
}

/* A -= u v^T, for u and v over the layout. */
static bool subtract_outer(const struct gram *gram, const struct matrix *a, const double *u,
                           const double *v) {
    struct pool pool = {.ctx = gram->ctx};
    double *left = NEW(&pool, a->local_rows, double);
    double *right = NEW(&pool, a->local_columns, double);
    bool ok = agree(pool.ctx) && route_fetch_columns(&gram->rows.route, 1, u, left) &&
              route_fetch_columns(&gram->columns.route, 1, v, right);
    if (ok)
        dense_multiply("NT", a->local_rows, a->local_columns, 1, -1, left, a->local_rows, right,
                       a->local_columns, 1, a->data, a->stride);
    pool_release(&pool);
    return ok;
}

/* P A P + c q q^T = A - q v^T - v q^T, with v = A q - (q^T A q + c) q / 2. */
static bool project_matrix(struct decomposition *s, const struct matrix *a, double c, double *v) {
    const struct path *path = s->path;
    if (!gram_apply(s->gram, (struct gram_form){.scale = path->scale}, RECOMPUTED, 1, path->along,
                    v))
        return false;
    inner_products(path->ctx, path->rows, 1, path->along, 1, v, &s->norm);
    for (int64_t i = 0; i < path->rows; i++)
        v[i] -= 0.5 * (s->norm + c) * path->along[i];
    return subtract_outer(s->gram, a, path->along, v) && subtract_outer(s->gram, a, v, path->along);
}

static bool decompose(struct decomposition *s) {
    const struct path *path = s->path;
    struct gram *gram = s->gram;
    struct pool pool = {.ctx = path->ctx};
    struct linear_system system = {.gram = gram, .form = {.scale = path->scale}};
    struct diagonal diagonal = {0};
    struct matrix a;
    double *work = NEW(&pool, path->rows, double);
    s->values = NEW(s->pool, gram->size, double);
    bool ok = diagonal_create(&pool, &system, &diagonal);
    double amid = diagonal.trace > 0 ? diagonal.trace / (double)gram->size : 1;
    for (int64_t i = 0; ok && i < path->rows; i++)
        work[i] = path->scale[i] > 0 ? 0 : amid;
    ok = ok &&
         matrix_create(&pool, gram->grid, gram->size, gram->size, gram->block, DOUBLE, STORE_FULL,
                       &a) &&
         gram_assemble(gram, (struct gram_form){path->scale, work}, 1, STORE_LOWER, &a) &&
         (!path->along || project_matrix(s, &a, amid, work)) &&
         matrix_eigen(s->pool, &a, gram->size, s->values, &s->vectors) &&
         (!path->along || (rotate(s, 'T', 1, path->along, work) &&
                           subtract_outer(gram, &s->vectors, path->along, work)));
    pool_release(&pool);
    if (ok)
        s->norm = largest_across(
            path->ctx, fmax(fabs(s->norm), fmax(s->values[0], -s->values[gram->size - 1])));
    return ok;
}

/* Lambdas far below the spectrum all interpolate, and those far above it all predict a constant.
 * The range also keeps clear of a negative eigenvalue: near that pole, the held-out errors can be
 * small by accident. Lambdas that leave the matrix indefinite, or singular to rounding, come last
 * and are dropped. */
static bool list_lambdas(struct decomposition *s, int64_t *usable) {
    struct path *path = s->path;
    const struct candidates *given = &path->request->candidates;
    double least = s->values[s->gram->size - 1];
    double needed = 16 * DBL_EPSILON * s->norm - least;
    double low = fmax(least / 100, 1e-12 * s->norm * path->request->growth);
    double high = 100 * fmax(s->values[0], -least);
    if (!path_list(path, s->norm > 0 ? fmax(low, 2 * needed) : 0.1, high))
        return false;
    *usable = 0;
    while (*usable < path->count && path->lambdas[*usable] > needed)
        ++*usable;
    if (*usable < path->count)
        path->skipped = path->lambdas[*usable];
    return *usable > 0 || given->automatic ||
           fail(path->ctx, MERCER_ERROR_NUMERICAL,
                "no --lambda makes the matrix positive definite, as its smallest eigenvalue is "
                "%.3g; give values above %.3g, or --lambda auto",
                least, needed);
}

/* The diagonal of G for each lambda, as (Q o Q) (E + lambda)^-1. */
static bool find_diagonals(const struct decomposition *s, int64_t count, double *diagonals) {
    const struct matrix *q = &s->vectors;
    struct pool pool = {.ctx = s->gram->ctx};
    int64_t rows = q->local_rows;
    double *squares = NEW(&pool, SLICE * q->local_rows, double);
    double *inverses = NEW(&pool, SLICE * count, double);
    double *sums = NEW(&pool, count * q->local_rows, double);
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < q->local_columns; first += SLICE) {
        int64_t width = min64(SLICE, q->local_columns - first);
#pragma omp parallel for
        for (int64_t j = 0; j < width; j++) {
            const double *column = matrix_at(q, 0, first + j);
            double value = s->values[cycle_global(q->column_cycle, first + j)];
            for (int64_t i = 0; i < rows; i++)
                squares[i + j * rows] = column[i] * column[i];
            for (int64_t k = 0; k < count; k++)
                inverses[j + k * SLICE] = 1 / (value + s->path->lambdas[k]);
        }
        dense_multiply("NN", rows, count, width, 1, squares, rows, inverses, SLICE, 1, sums, rows);
    }
    ok = ok && route_add_back(&s->gram->rows.route, count, sums, diagonals);
    pool_release(&pool);
    return ok;
}

static bool select_batches(struct decomposition *s) {
    const struct path *path = s->path;
    const struct grid *grid = s->gram->grid;
    int64_t block = s->gram->block;
    int64_t largest = path->largest_batch;
    if (grid->rows == 1 && grid->columns > 1 && largest * grid->columns <= s->gram->size)
        s->partial = NEW(s->pool, largest * path->largest_batch, double);
    s->batch_rows = NEW(s->pool, path->batch_count, struct matrix);
    bool ok = matrix_create(s->pool, grid, path->largest_batch, s->gram->size, block, DOUBLE,
                            STORE_FULL, &s->scaled);
    for (int64_t b = 0; ok && b < path->batch_count; b++)
        ok = matrix_create(s->pool, grid, path->batches[b].size, s->gram->size, block, DOUBLE,
                           STORE_FULL, &s->batch_rows[b]) &&
             matrix_select(&s->vectors, path->batches[b].rows, NULL, &s->batch_rows[b]);
    return ok;
}

/* On a grid of one row each rank has whole columns of A, so A A^T is a sum of local products. That
 * takes a third less time than the PBLAS, and is used where a block is no larger than the rank's
 * part of A. */
static void square_by_parts(const struct matrix *a, double *partial, const struct matrix *block) {
    int64_t m = a->rows;
    memset(partial, 0, (size_t)(m * m) * sizeof *partial);
    if (a->local_columns > 0)
        dense_square_as(DOUBLE, 'N', m, a->local_columns, 1, a->data, a->stride, 1, partial, m);
    sum_across(a->grid->ctx, partial, m * m);
    for (int64_t j = 0; j < block->local_columns; j++)
        memcpy(matrix_at(block, 0, j), partial + m * cycle_global(block->column_cycle, j),
               (size_t)m * sizeof *partial);
}

static bool fill_block(void *state, int64_t batch, const struct matrix *block) {
    const struct decomposition *s = state;
    const struct matrix *rows = &s->batch_rows[batch];
    struct matrix scaled = matrix_view(&s->scaled, 0, 0, rows->rows, rows->columns);
#pragma omp parallel for
    for (int64_t j = 0; j < rows->local_columns; j++) {
        double factor = 1 / sqrt(s->values[cycle_global(rows->column_cycle, j)] + s->lambda);
        const double *from = matrix_at(rows, 0, j);
        double *to = matrix_at(&scaled, 0, j);
        for (int64_t i = 0; i < rows->local_rows; i++)
            to[i] = factor * from[i];
    }
    if (s->partial)
        square_by_parts(&scaled, s->partial, block);
    else
        matrix_square('N', 1, &scaled, 0, block);
    return true;
}

/* x for `count` lambdas from number `first`, side by side, from z = Q^T y. */
static bool solve(const struct decomposition *s, int64_t first, int64_t count, const double *z,
                  double *work, double *x) {
    const struct path *path = s->path;
    const double *values = s->values + s->gram->layout->first;
#pragma omp parallel for
    for (int64_t c = 0; c < count * path->targets; c++) {
        double lambda = path->lambdas[first + c / path->targets];
        const double *column = z + c % path->targets * path->rows;
        for (int64_t i = 0; i < path->rows; i++)
            work[i + c * path->rows] = column[i] / (values[i] + lambda);
    }
    return rotate(s, 'N', count * path->targets, work, x);
}

static bool try_lambda(struct decomposition *s, int64_t index, const double *diagonal,
                       const double *x) {
    struct path *path = s->path;
    bool definite = true;
    s->lambda = path->lambdas[index];
    if (path->batch_count == 0)
        path_leave_one_out(path, diagonal, x);
    else if (!path_leave_folds_out(path, s->gram, fill_block, s, x, &definite))
        return false;
    if (definite)
        path_judge(path, index, s->norm / (s->values[s->gram->size - 1] + s->lambda), x);
    else
        path->skipped = fmax(path->skipped, s->lambda);
    return true;
}

static bool walk(struct decomposition *s, int64_t usable) {
    struct path *path = s->path;
    int64_t size = path->rows * path->targets;
    int64_t together = ceil_div(NARROW, path->targets);
    double *diagonals = NEW(s->pool, usable * path->rows, double);
    double *z = NEW(s->pool, size, double);
    double *work = NEW(s->pool, size * together, double);
    double *x = NEW(s->pool, size * together, double);
    bool ok = agree(path->ctx) && rotate(s, 'T', path->targets, path->y, z) &&
              (path->batch_count ? select_batches(s) : find_diagonals(s, usable, diagonals));
    for (int64_t k = 0; ok && k < usable; k++)
        ok = path_step(path, k) &&
             (k % together > 0 || solve(s, k, min64(together, usable - k), z, work, x)) &&
             try_lambda(s, k, diagonals + k * path->rows, x + k % together * size);
    return ok;
}

double path_spectral_bytes(const struct grid *grid, int64_t n, int64_t largest_fold) {
    int64_t block = grid_block(grid, n);
    double square = matrix_bytes(grid, n, n, block, DOUBLE, STORE_FULL);
    double folds = square + path_block_bytes(grid, n, largest_fold) +
                   2 * matrix_bytes(grid, largest_fold, n, block, DOUBLE, STORE_FULL);
    return square + fmax(matrix_eigen_bytes(grid, n, block, true), folds);
}

bool path_by_spectrum(struct path *path, struct gram *gram) {
    struct pool pool = {.ctx = path->ctx};
    struct decomposition s = {.path = path, .gram = gram, .pool = &pool};
    int64_t usable = 0;
    bool ok =
        matrix_eigen_require_indexable(gram->grid, gram->size, gram->block, true) &&
        memory_require(path->ctx, path_spectral_bytes(gram->grid, gram->size, path->largest_batch),
                       "the eigendecomposition that chooses lambda",
                       "give --lambda one value or a list, which need far less; or "
                       "use more nodes, or fewer rows (--train-rows)") &&
        decompose(&s) && list_lambdas(&s, &usable) && walk(&s, usable);
    pool_release(&pool);
    return ok;
}
