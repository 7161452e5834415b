/* The three stages of pdsyevd, called one by one: reduce to a tridiagonal T, solve T by divide and
 * conquer, and transform back. So only the wanted vectors are transformed, and the drivers' silent
 * failures are avoided: pdsyevr skips the last stage for fewer vectors than a block, and pdsyevd
 * skips it when its own workspace query falls short. One rank alone uses LAPACK's stages. */
#include "linalg/eigen.h"

#include "core/collective.h"
#include "core/progress.h"
#include "linalg/blas/core.h"
#include "linalg/blas/threads.h"
#include "linalg/device/eigen.h"
#include "linalg/local.h"

#include <limits.h>
#include <math.h>

void pdsytrd_(const char *, const int *, OPERAND, double *, double *, double *, double *,
              const int *, int *, size_t);
void pdstedc_(const char *, const int *, double *, double *, OPERAND, double *, const int *, int *,
              const int *, int *, size_t);
void pdormtr_(const char *, const char *, const char *, const int *, const int *, OPERAND, double *,
              OPERAND, double *, const int *, int *, size_t, size_t, size_t);
void dsytrd_(const char *, const int *, double *, const int *, double *, double *, double *,
             double *, const int *, int *, size_t);
void dstedc_(const char *, const int *, double *, double *, double *, const int *, double *,
             const int *, int *, const int *, int *, size_t);
void dormtr_(const char *, const char *, const char *, const int *, const int *, double *,
             const int *, double *, double *, const int *, double *, const int *, int *, size_t,
             size_t, size_t);
void dsterf_(const int *, double *, double *, int *);

enum { WIDEST_BLOCK = 64, LAPACK_PANEL = 64, ROW_PADDING = 16 };

struct stages {
    context *ctx;
    const struct matrix *a;
    double *diagonal, *subdiagonal; /* of T, whole on every rank */
    double *reflectors;             /* their scalar factors */
    double *work;
    int *indices;
    int64_t work_size, index_size;
};

int64_t matrix_eigen_block(struct placement place, int64_t n) {
    int64_t block = grid_block(place, n);
    return place.block ? block : min64(block, WIDEST_BLOCK);
}

/* From the stages' documented needs. Their queries overflow silently, and fall short for small n.
 */
static double work_size(struct placement place, int64_t n, int64_t block, bool vectors) {
    double np = (double)(cycle_most(n, block, place.rows) + ROW_PADDING);
    double nq = (double)cycle_most(n, block, place.columns);
    bool alone = grid_ranks(place) == 1;
    double nb = alone ? LAPACK_PANEL + 1 : (double)block;
    double squares = 0; /* local matrices of workspace */
    if (vectors)
        squares = alone ? 1 : 2;
    return 1 + 8 * (double)n + squares * np * nq + (np + nq) * nb + 2 * nb * nb;
}

bool matrix_eigen_indexable(struct placement place, int64_t n, int64_t block, bool vectors) {
    double local = (double)(cycle_most(n, block, place.rows) + ROW_PADDING) *
                   (double)cycle_most(n, block, place.columns);
    return matrix_indexable(place, n, n, block) &&
           fmax(local, work_size(place, n, block, vectors)) <= INT_MAX;
}

bool matrix_eigen_require_indexable(const struct grid *grid, int64_t n, int64_t block,
                                    bool vectors) {
    if (matrix_eigen_indexable(grid->place, n, block, vectors))
        return true;
    struct placement square = {.rows = 2, .columns = 2};
    while (square.rows < 1 << 15 &&
           !matrix_eigen_indexable(square, n, grid_block(square, n), vectors))
        square.rows = ++square.columns;
    return fail(grid->ctx, MERCER_ERROR_RESOURCE,
                "a dense eigenproblem of order %lld overflows ScaLAPACK's 32-bit indices on a "
                "%dx%d grid with blocks of %lld; use %d ranks with the default grid and block",
                (long long)n, grid->place.rows, grid->place.columns, (long long)block,
                grid_ranks(square));
}

double matrix_eigen_bytes(struct placement place, int64_t n, int64_t block, bool vectors) {
    double bytes = 8 * (work_size(place, n, block, vectors) + 8 * (double)n);
    return bytes + (vectors ? matrix_bytes(place, n, n, block, DOUBLE, STORE_FULL) : 0);
}

/* Replaces A by -A / 2^exponent. The sign makes the ascending solvers put the leading pairs first.
 */
static bool negate_and_scale(const struct matrix *a, int *exponent) {
    context *ctx = a->grid->ctx;
    double largest = 0;
    for (int64_t j = 0; j < a->local_columns; j++) {
        const double *column = matrix_at(a, 0, j);
        for (int64_t i = first_lower_row(a, j); i < a->local_rows; i++)
            if (!(fabs(column[i]) <= largest))
                largest = isnan(column[i]) ? INFINITY : fabs(column[i]);
    }
    largest = largest_across(ctx, largest);
    if (!eigen_exponent(a, largest, exponent))
        return false;
    double factor = -ldexp(1, -*exponent);
    for (int64_t j = 0; j < a->local_columns; j++) {
        double *column = matrix_at(a, 0, j);
        for (int64_t i = first_lower_row(a, j); i < a->local_rows; i++)
            column[i] *= factor;
    }
    return true;
}

/* A failure is known only to the ranks that met it. */
static bool succeeded(context *ctx, const char *stage, int info) {
    if (info != 0)
        fail_for(ctx, MERCER_ERROR_NUMERICAL,
                 BECAUSE(REASON_EIGEN_STAGE_FAILED, .solver = stage, .count = info));
    return agree(ctx);
}

/* Reads T from where the reduction leaves it, in A. */
static void share_tridiagonal(const struct stages *s) {
    const struct matrix *a = s->a;
    double *bands[] = {s->diagonal, s->subdiagonal};
    for (int band = 0; band < 2; band++) {
        for (int64_t i = 0; i < a->rows; i++)
            bands[band][i] = 0;
        for (int64_t j = 0; j < a->local_columns; j++) {
            int64_t row = cycle_global(a->column_cycle, j) + band;
            if (row < a->rows && cycle_owner(a->row_cycle, row) == a->row_cycle.place)
                bands[band][row - band] =
                    *(double *)matrix_at(a, cycle_count(a->row_cycle, row), j);
        }
        sum_across(s->ctx, bands[band], a->rows);
    }
}

static bool reduce(const struct stages *s) {
    const struct matrix *a = s->a;
    int info = 0;
    if (s->ctx->ranks == 1)
        dsytrd_("L", SIZE(a->rows), a->data, SIZE(a->stride), s->diagonal, s->subdiagonal,
                s->reflectors, s->work, SIZE(s->work_size), &info, 1);
    else
        pdsytrd_("L", SIZE(a->rows), WHOLE(a), s->diagonal, s->subdiagonal, s->reflectors, s->work,
                 SIZE(s->work_size), &info, 1);
    share_tridiagonal(s);
    return succeeded(s->ctx, "the reduction", info);
}

/* Leaves the eigenvalues in the diagonal, and T's vectors in z unless that is NULL. */
static bool solve_tridiagonal(const struct stages *s, const struct matrix *z) {
    int64_t n = s->a->rows;
    int info = 0;
    if (!z)
        dsterf_(SIZE(n), s->diagonal, s->subdiagonal, &info);
    else if (s->ctx->ranks == 1)
        dstedc_("I", SIZE(n), s->diagonal, s->subdiagonal, z->data, SIZE(z->stride), s->work,
                SIZE(s->work_size), s->indices, SIZE(s->index_size), &info, 1);
    else
        pdstedc_("I", SIZE(n), s->diagonal, s->subdiagonal, WHOLE(z), s->work, SIZE(s->work_size),
                 s->indices, SIZE(s->index_size), &info, 1);
    /* For an order within one block, only the first rank has them. */
    broadcast(s->ctx, s->diagonal, n * (int64_t)sizeof(double), 0);
    return succeeded(s->ctx, "the tridiagonal problem", info);
}

static bool transform_back(const struct stages *s, const struct matrix *z) {
    const struct matrix *a = s->a;
    int info = 0;
    if (s->ctx->ranks == 1)
        dormtr_("L", "L", "N", SIZE(z->rows), SIZE(z->columns), a->data, SIZE(a->stride),
                s->reflectors, z->data, SIZE(z->stride), s->work, SIZE(s->work_size), &info, 1, 1,
                1);
    else
        pdormtr_("L", "L", "N", SIZE(z->rows), SIZE(z->columns), WHOLE(a), s->reflectors, WHOLE(z),
                 s->work, SIZE(s->work_size), &info, 1, 1, 1);
    return succeeded(s->ctx, "the back-transformation", info);
}

static bool run_stages(struct pool *pool, const struct stages *s, int64_t count,
                       struct matrix **vectors) {
    const struct matrix *a = s->a;
    const char *what = "decomposing";
    if (!progress_step(s->ctx, what, 0) || !reduce(s))
        return false;
    if (count == 0)
        return solve_tridiagonal(s, NULL);
    if (!progress_step(s->ctx, what, 0.6))
        return false;
    *vectors =
        matrix_create(pool, a->grid, a->rows, a->rows, a->row_cycle.block, DOUBLE, STORE_FULL);
    if (!*vectors || !solve_tridiagonal(s, *vectors))
        return false;
    matrix_resize(*vectors, a->rows, count);
    return progress_step(s->ctx, what, 0.75) && transform_back(s, *vectors);
}

bool matrix_eigen(struct pool *pool, const struct matrix *a, int64_t count, double *values,
                  struct matrix **vectors) {
    const struct grid *grid = a->grid;
    context *ctx = grid->ctx;
    int64_t n = a->rows;
    int64_t block = a->row_cycle.block;
    int exponent = 0;
    if (eigen_on_device(pool, a, count, values, vectors))
        return agree(ctx);
    if (!matrix_eigen_require_indexable(grid, n, block, count > 0) ||
        !negate_and_scale(a, &exponent))
        return false;
    struct pool scratch = {.ctx = ctx};
    struct stages s = {.ctx = ctx, .a = a, .diagonal = values};
    s.work_size = (int64_t)work_size(grid->place, n, block, count > 0);
    s.index_size = 7 * n + 8 * (int64_t)grid->place.columns + 3 + 2 * block;
    s.subdiagonal = NEW(&scratch, n, double);
    s.reflectors = NEW(&scratch, n, double);
    s.work = NEW(&scratch, s.work_size, double);
    s.indices = NEW(&scratch, s.index_size, int);
    blas_warn_of_core(ctx, pow((double)n, 3));
    enum phase outer = phase_enter(ctx, PHASE_FACTOR);
    int threads = blas_threads_for(pow((double)n, 3) / ctx->ranks);
    bool ok = agree(ctx) && run_stages(pool, &s, count, vectors);
    blas_set_threads(threads);
    phase_leave(ctx, outer);
    for (int64_t i = 0; ok && i < n; i++)
        values[i] = 0 - ldexp(values[i], exponent); /* a plain minus would make -0 */
    pool_release(&scratch);
    return ok;
}
