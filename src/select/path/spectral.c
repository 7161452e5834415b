/* Every lambda from one decomposition: G = Q (E + lambda I)^-1 Q^T.
 *
 * With an intercept, P = I - q q^T projects off its direction q. The matrix decomposed is then
 * P S K S P + c q q^T, and Q is P times its eigenvectors. Any c above 0 gives the same G, so it is
 * put amid the spectrum, as is the diagonal of a row without a target. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "linalg/eigen.h"
#include "linalg/entries.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"
#include "linalg/select.h"
#include "operator/wrappers.h"
#include "select/path/path.h"

#include <float.h>
#include <math.h>

/* The fewest columns that keep a product with Q from waiting for memory. */
enum { NARROW = 48 };

/* So many lambdas repay fetching a fold's rows of Q. */
enum { LAMBDAS_TO_A_FETCH = 16 };

struct spectral_path {
    struct path *path;
    struct linear_operator *kernel;
    const struct layout *layout;
    const struct tiling *tiling;
    struct pool *pool;
    struct matrix *vectors; /* Q */
    double *values;         /* E, descending, on every rank */
    double norm;            /* of S K S, which sets the size of rounding errors */

    /* The folds in hand, at the lambdas from number `first`. */
    int64_t first, own;
    struct matrix *fold, *scaled; /* a large one's rows of Q, and those times the roots */
    double *batch, *scaled_batch; /* the same for this rank's `own` rows of small ones */
    double *roots;                /* (E + lambda)^-1/2 */
    double *square_room;
};

/* out = Q in for op 'N', or Q^T in for 'T', over the layout. */
static bool rotate(const struct spectral_path *s, char op, int64_t columns, const double *in,
                   double *out) {
    return matrix_times(s->vectors, s->tiling, s->layout, op, columns, in, out);
}

/* `image` receives S K S q. */
static bool find_eigenpairs(struct spectral_path *s, struct pool *pool, double *image) {
    const struct path *path = s->path;
    int64_t n = s->layout->total;
    double *shift = NEW(pool, path->rows, double);
    struct linear_system system = {.kernel = s->kernel, .scale = path->scale};
    struct system_diagonal diagonal = {0};
    if (!system_diagonal_create(pool, &system, &diagonal))
        return false;
    double middle = diagonal.trace > 0 ? diagonal.trace / (double)n : 1;
    for (int64_t i = 0; i < path->rows; i++)
        shift[i] = path->scale[i] > 0 ? 0 : middle;
    struct linear_operator *op = operator_projected(
        pool, operator_scaled(pool, s->kernel, path->scale, shift), &path->basis, middle, image);
    if (!op)
        return false;
    struct matrix *a = operator_matrix(pool, op, DOUBLE, STORE_FULL);
    return a && operator_assemble(op, 1, a) && matrix_eigen(s->pool, a, n, s->values, &s->vectors);
}

static bool decompose(struct spectral_path *s) {
    const struct path *path = s->path;
    const struct basis *basis = &path->basis;
    int64_t n = s->layout->total;
    struct pool pool = {.ctx = path->ctx};
    double *image = NEW(&pool, path->rows, double);
    s->values = NEW(s->pool, n, double);
    bool ok = find_eigenpairs(s, &pool, image);
    if (ok && basis->count > 0) {
        inner_products(path->ctx, path->rows, 1, basis->vectors, 1, image, &s->norm);
        ok = rotate(s, 'T', 1, basis->vectors, image) &&
             matrix_subtract_outer(s->vectors, s->tiling, basis->vectors, image);
    }
    pool_release(&pool);
    if (ok)
        s->norm =
            largest_across(path->ctx, fmax(fabs(s->norm), fmax(s->values[0], -s->values[n - 1])));
    return ok;
}

/* Lambdas far below the spectrum all interpolate, and those far above it all predict a constant.
 * The range also keeps clear of a negative eigenvalue: near that pole, the held-out errors can be
 * small by accident. Lambdas that leave the matrix indefinite, or singular to rounding, come last
 * and are dropped. */
static bool list_lambdas(struct spectral_path *s, int64_t *usable) {
    struct path *path = s->path;
    const struct candidates *given = &path->request->candidates;
    double least = s->values[s->layout->total - 1];
    double needed = 16 * DBL_EPSILON * s->norm - least;
    double low = fmax(least / 100, 1e-12 * s->norm * path->request->growth);
    double high = 100 * fmax(s->values[0], -least);
    low = s->norm > 0 ? fmax(low, 2 * needed) : 0.1;
    if (!path_list(path, low, high))
        return false;
    *usable = 0;
    while (*usable < path->count && path->lambdas[*usable] > needed)
        ++*usable;
    if (*usable < path->count)
        path->skipped = path->lambdas[*usable];
    if (*usable > 0 || given->automatic)
        return true;
    return fail(path->ctx, MERCER_ERROR_NUMERICAL,
                "no --lambda makes the matrix positive definite, as its smallest eigenvalue is "
                "%.3g; give values above %.3g, or --lambda auto",
                least, needed);
}

/* The diagonal of G for each lambda, as (Q o Q) (E + lambda)^-1. */
static bool find_diagonals(const struct spectral_path *s, int64_t count, double *diagonals) {
    int64_t rows = s->path->rows;
    double *inverses = NEW(s->pool, rows * count, double);
    if (!agree(s->path->ctx))
        return false;
    for (int64_t k = 0; k < count; k++)
        for (int64_t i = 0; i < rows; i++)
            inverses[i + k * rows] = 1 / (s->values[s->layout->first + i] + s->path->lambdas[k]);
    return rotate(s, 'S', count, inverses, diagonals);
}

static bool open_round(void *state, struct pool *pool, const struct fold_round *round,
                       const struct layout *layout) {
    struct spectral_path *s = state;
    int64_t n = s->layout->total;
    s->own = round->own;
    s->batch = NEW(pool, s->own * n, double);
    s->fold = matrix_create_full(pool, s->tiling->grid, n, round->size, n);
    if (!s->fold || !matrix_select(s->vectors, round->rows, NULL, s->fold))
        return false;
    if (round->shared) {
        s->scaled = matrix_create_full(pool, s->tiling->grid, n, round->size, n);
        if (!s->scaled)
            return false;
        s->square_room = matrix_square_room(pool, s->scaled);
        return true;
    }
    if (!matrix_to_rows(s->fold, layout, s->batch))
        return false;
    matrix_free(pool, s->fold);
    s->scaled_batch = NEW(pool, s->own * n, double);
    return agree(pool->ctx);
}

static void find_roots(const struct spectral_path *s, int64_t k) {
    for (int64_t j = 0; j < s->layout->total; j++)
        s->roots[j] = 1 / sqrt(s->values[j] + s->path->lambdas[s->first + k]);
}

static bool fill_shared(void *state, int64_t k, const struct matrix *block) {
    const struct spectral_path *s = state;
    find_roots(s, k);
    matrix_scale_columns(s->fold, s->roots, s->scaled);
    matrix_square_wide(s->scaled, s->square_room, block);
    return true;
}

static bool fill_own(void *state, int64_t k, double *block) {
    const struct spectral_path *s = state;
    int64_t n = s->layout->total;
    find_roots(s, k);
#pragma omp parallel for
    for (int64_t j = 0; j < n; j++)
        for (int64_t at = j * s->own; at < (j + 1) * s->own; at++)
            s->scaled_batch[at] = s->roots[j] * s->batch[at];
    if (s->own > 0)
        dense_square_as(DOUBLE, 'N', s->own, n, 1, s->scaled_batch, s->own, 0, block, s->own);
    return true;
}

/* x for `count` lambdas from number `first`, side by side, from z = Q^T y. */
static bool solve(const struct spectral_path *s, int64_t first, int64_t count, const double *z,
                  double *work, double *x) {
    const struct path *path = s->path;
    const double *values = s->values + s->layout->first;
#pragma omp parallel for
    for (int64_t c = 0; c < count * path->targets; c++) {
        double lambda = path->lambdas[first + c / path->targets];
        const double *column = z + c % path->targets * path->rows;
        for (int64_t i = 0; i < path->rows; i++)
            work[i + c * path->rows] = column[i] / (values[i] + lambda);
    }
    return rotate(s, 'N', count * path->targets, work, x);
}

/* Judges the job's lambdas, whose x is known. `diagonals` are those of leave-one-out. */
static bool try_lambdas(struct spectral_path *s, const struct fold_job *job,
                        const double *diagonals) {
    struct path *path = s->path;
    int64_t size = path->rows * path->targets;
    s->first = job->first;
    if (path->round_count > 0 && !path_leave_folds_out(path, s->kernel, job))
        return false;
    for (int64_t k = 0; k < job->count; k++) {
        int64_t index = job->first + k;
        double lambda = path->lambdas[index];
        const double *x = job->x + k * size;
        double *residuals = job->residuals + k * size;
        path_leave_one_out(path, diagonals + index * path->rows, x, residuals);
        double condition = s->norm / (s->values[s->layout->total - 1] + lambda);
        if (job->indefinite[k] == 0)
            path_judge(path, index, path_rounding(condition), x, residuals);
        else
            path->skipped = fmax(path->skipped, lambda);
    }
    return true;
}

static bool walk(struct spectral_path *s, int64_t usable) {
    struct path *path = s->path;
    int64_t n = s->layout->total;
    int64_t size = path->rows * path->targets;
    int64_t together = ceil_div(NARROW, path->targets);
    if (path->round_count > 0) /* within the memory that the decomposed matrix has left */
        together = max64(together, min64(LAMBDAS_TO_A_FETCH, n / (4 * path->targets)));
    double *diagonals = NEW(s->pool, usable * path->rows, double);
    double *z = NEW(s->pool, size, double);
    double *work = NEW(s->pool, size * together, double);
    double *x = NEW(s->pool, size * together, double);
    struct fold_job job = {.x = x,
                           .residuals = work,
                           .indefinite = NEW(s->pool, together, double),
                           .open = open_round,
                           .fill_shared = fill_shared,
                           .fill_own = fill_own,
                           .state = s};
    s->roots = NEW(s->pool, n, double);
    bool ok = agree(path->ctx) && rotate(s, 'T', path->targets, path->y, z) &&
              find_diagonals(s, usable, diagonals);
    for (; ok && job.first < usable; job.first += together) {
        job.count = min64(together, usable - job.first);
        ok = path_step(path, (double)job.first) && solve(s, job.first, job.count, z, work, x) &&
             try_lambdas(s, &job, diagonals);
    }
    return ok;
}

double path_spectral_bytes(struct placement place, int64_t n, struct fold_sizes sizes) {
    int64_t batch = path_batch_rows(grid_ranks(place), n, sizes);
    double square = matrix_full_bytes(place, n, n, n);
    double own = (double)batch * (double)n * sizeof(double);
    double small =
        own + fmax(own, matrix_full_bytes(place, n, min64(n, batch * grid_ranks(place)), n));
    double large = matrix_full_bytes(place, n, sizes.large, sizes.large) +
                   2 * matrix_full_bytes(place, n, sizes.large, n);
    return square + fmax(matrix_eigen_bytes(place, n, grid_block(place, n), true),
                         square + fmax(small, large));
}

bool path_by_spectrum(struct path *path, struct linear_operator *kernel) {
    struct pool pool = {.ctx = path->ctx};
    struct spectral_path s = {.path = path,
                              .kernel = kernel,
                              .layout = operator_layout(kernel),
                              .tiling = operator_tiling(kernel),
                              .pool = &pool};
    int64_t usable = 0;
    path->decomposed = true;
    bool ok =
        matrix_eigen_require_indexable(s.tiling->grid, s.layout->total, s.tiling->block, true) &&
        memory_require(
            path->ctx,
            path_spectral_bytes(operator_placement(kernel), s.layout->total, path->sizes),
            "the eigendecomposition that chooses lambda",
            "give --lambda one value or a list, which need far less; or "
            "use more nodes, or fewer rows (--train-rows)") &&
        decompose(&s) && list_lambdas(&s, &usable) && walk(&s, usable);
    pool_release(&pool);
    return ok;
}
