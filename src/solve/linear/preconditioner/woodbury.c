/* With U = G L, the inverse is G^T (I - U (I + U^T U)^-1 U^T) G. */
#include "solve/linear/preconditioner/woodbury.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "kernel/tile_product.h"
#include "solve/linear/vecchia.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

struct woodbury {
    context *ctx;
    enum precision precision;
    int64_t rows, stride, rank; /* of U here */
    void *whitened;             /* U */
    double *core;               /* the Cholesky factor of I + U^T U */
    double *diagonal;           /* G, or NULL for the two below */
    struct conditioning_sets sets;
    struct vecchia sparse;
};

struct footprint woodbury_footprint(int64_t rows, int64_t rank, enum precision precision,
                                    struct pattern pattern, int64_t dimensions) {
    double growing = pivoted_cholesky_bytes(rows, rank, precision);
    double columns = (double)rows * (double)rank * (double)precision;
    double core = (double)rank * (double)rank * (precision == SINGLE ? 12 : 8);
    if (pattern.neighbors == 0)
        return (struct footprint){growing + core, columns + core};
    double kept = columns + core + conditioning_sets_bytes(pattern, dimensions, rows) +
                  vecchia_bytes(pattern, rows, precision);
    double passing = fmax(neighbor_index_workspace(dimensions, rows),
                          vecchia_workspace(pattern, rank, precision));
    return (struct footprint){fmax(growing, kept + columns + passing), kept};
}

/* E is D plus the mean of what is left. It must also outweigh the rounding in L^T L. */
static bool whiten_by_diagonal(struct woodbury *w, const struct pivoted_cholesky *factor) {
    const struct conditioning *conditioning = factor->conditioning;
    w->diagonal = NEW(factor->pool, w->rows, double);
    if (!agree(w->ctx))
        return false;
    double extra = factor->trace / (double)factor->layout->total;
    double least = fmax(4 * precision_epsilon(w->precision) * conditioning->trace,
                        1e-20 * conditioning->largest_total);
    for (int64_t i = 0; i < w->rows; i++)
        w->diagonal[i] = sqrt(conditioning->largest_total /
                              fmax(system_shift(factor->system, i) + extra, least));
#pragma omp parallel for
    for (int64_t j = 0; j < w->rank; j++)
        for (int64_t i = 0, at = j * w->stride; i < w->rows; i++, at++)
            precision_put(w->precision, w->whitened, at,
                          precision_get(w->precision, w->whitened, at) * w->diagonal[i]);
    return true;
}

static void transpose(const struct woodbury *w, void *by_rows) {
    enum { SQUARE = 16 };
#pragma omp parallel for
    for (int64_t top = 0; top < w->rows; top += TILE)
        for (int64_t left = 0; left < w->rank; left += SQUARE)
            for (int64_t i = top; i < min64(top + TILE, w->rows); i++)
                for (int64_t j = left; j < min64(left + SQUARE, w->rank); j++)
                    precision_put(w->precision, by_rows, i * w->rank + j,
                                  precision_get(w->precision, w->whitened, i + j * w->stride));
}

/* L leaves nothing of its pivots, which would make U huge. They get about the least that any other
 * row has left, given all the rest, and no less than the rounding in L^T L. */
static bool whiten_by_neighbors(struct woodbury *w, const struct pivoted_cholesky *factor,
                                struct pattern pattern) {
    const struct linear_system *system = factor->system;
    const struct conditioning *c = factor->conditioning;
    struct pool scratch = {.ctx = w->ctx};
    double *shift = NEW(&scratch, w->rows, double);
    void *by_rows = pool_allocate(&scratch, w->rows * w->rank, w->precision);
    bool ok = agree(w->ctx);
    for (int64_t i = 0; ok && i < w->rows; i++)
        shift[i] =
            system_shift(system, i) +
            fmax(4 * DBL_EPSILON * c->trace, (c->likely_floor - c->smallest_shift) * c->values[i] *
                                                     (double)c->order / c->trace -
                                                 factor->left[i] * c->largest_total);
    if (ok)
        transpose(w, by_rows);
    pool_free(factor->pool, w->whitened);
    struct vecchia_request request = {.scale = system->scale,
                                      .shift = shift,
                                      .unit = 1 / c->largest_total,
                                      .precision = w->precision,
                                      .rank = w->rank,
                                      .low_rank = by_rows};
    request.points = operator_points(system->kernel, &request.kernel);
    ok = ok && conditioning_sets_create(factor->pool, request.kernel, factor->layout,
                                        request.points, pattern, NULL, &w->sets);
    w->rows = w->sets.index.layout.count;
    request.stride = w->stride = padded(w->rows);
    request.whitened = w->whitened = pool_allocate(factor->pool, w->stride * w->rank, w->precision);
    ok = agree(w->ctx) && ok && vecchia_create(factor->pool, &w->sets, &request, &w->sparse);
    pool_release(&scratch);
    return ok;
}

static void square_widened(const struct woodbury *w, double *strip) {
    for (int64_t top = 0; top < w->rows; top += TILE) {
        int64_t rows = min64(TILE, w->rows - top);
#pragma omp parallel for
        for (int64_t j = 0; j < w->rank; j++)
            for (int64_t i = 0; i < rows; i++)
                strip[i + j * TILE] = ((const float *)w->whitened)[top + i + j * w->stride];
        dense_square_as(DOUBLE, 'T', w->rank, rows, 1, strip, TILE, 1, w->core, w->rank);
    }
}

/* U^T U is summed in U's own precision where the rounding stays well below the identity. */
static bool factor_core(struct pool *pool, struct woodbury *w) {
    struct pool scratch = {.ctx = w->ctx};
    int64_t r = w->rank;
    bool single = w->precision == SINGLE;
    double squares = 0;
#pragma omp parallel for simd reduction(+ : squares)
    for (int64_t i = 0; i < (single && !w->diagonal ? w->stride * r : 0); i++)
        squares += ((const float *)w->whitened)[i] * (double)((const float *)w->whitened)[i];
    bool widened = FLT_EPSILON * total_across(w->ctx, squares) > 0.25;
    w->core = NEW(pool, r * r, double);
    double *strip = NEW(&scratch, widened ? TILE * r : 0, double);
    void *square = single && !widened ? (void *)NEW(&scratch, r * r, float) : w->core;
    bool ok = agree(w->ctx);
    if (ok && widened)
        square_widened(w, strip);
    else if (ok)
        dense_square_as(w->precision, 'T', r, w->rows, 1, w->whitened, w->stride, 0, square, r);
    for (int64_t i = 0; ok && square != w->core && i < r * r; i++)
        w->core[i] = ((const float *)square)[i];
    pool_release(&scratch);
    if (!ok)
        return false;
    sum_across(w->ctx, w->core, r * r);
    for (int64_t j = 0; j < r; j++)
        w->core[j + j * r] += 1;
    if (any_across(w->ctx, !dense_cholesky(r, w->core, r)))
        w->rank = 0; /* E alone is still a preconditioner */
    return true;
}

/* projection = U^T vector, or vector += U projection, in double precision whatever U's own. Each
 * thread takes a share of U's columns; for the second, the shares are summed in order. */
static void multiply_one(const struct woodbury *w, bool transposed, double *vector,
                         double *projection, double *shares) {
    const struct simd *simd = simd_select();
    bool single = w->precision == SINGLE;
    int64_t stride = w->stride;
#pragma omp parallel
    {
        int64_t team = omp_get_num_threads();
        int64_t thread = omp_get_thread_num();
        int64_t first = w->rank * thread / team;
        int64_t count = w->rank * (thread + 1) / team - first;
        const char *columns = (const char *)w->whitened + first * stride * (int64_t)w->precision;
        double *share = shares + thread * stride;
        if (transposed) {
            simd->product(stride, count, columns, single, NULL, NULL, vector, projection + first);
        } else {
            memset(share, 0, (size_t)stride * sizeof *share);
            simd->product(stride, count, columns, single, projection + first, share, NULL, NULL);
#pragma omp barrier
#pragma omp for
            for (int64_t i = 0; i < stride; i++)
                for (int64_t t = 0; t < team; t++)
                    vector[i] += shares[i + t * stride];
        }
    }
}

/* The same for many vectors, each thread with tiles of its own columns, or of its own rows. */
static void multiply_many(const struct woodbury *w, bool transposed, int64_t vectors,
                          double *over_rows, double *projections, char *tiles) {
    const struct simd *simd = simd_select();
    int64_t size = w->precision;
    int64_t width = min64(TILE, ceil_div(w->rank, omp_get_max_threads()));
    int64_t across = ceil_div(w->rank, width);
    int64_t down = ceil_div(w->rows, TILE);
#pragma omp parallel for schedule(dynamic)
    for (int64_t outer = 0; outer < (transposed ? across : down); outer++)
        for (int64_t inner = 0; inner < (transposed ? down : across); inner++) {
            int64_t top = (transposed ? inner : outer) * TILE;
            int64_t left = (transposed ? outer : inner) * width;
            int64_t rows = min64(TILE, w->stride - top);
            int64_t columns = min64(width, w->rank - left);
            char *tile = tiles + omp_get_thread_num() * TILE_AREA * size;
            for (int64_t j = 0; j < columns; j++)
                memcpy(tile + j * rows * size,
                       (const char *)w->whitened + (top + (left + j) * w->stride) * size,
                       (size_t)(rows * size));
            struct tile_product product = {vectors, w->stride, .column_stride = w->rank};
            *(transposed ? &product.row_in : &product.column_in) =
                transposed ? over_rows + top : projections + left;
            *(transposed ? &product.column_out : &product.row_out) =
                transposed ? projections + left : over_rows + top;
            tile_multiply(simd, rows, columns, tile, w->precision, &product);
        }
}

static void subtract_low_rank(const struct woodbury *w, int64_t columns, double *vectors,
                              double *projections, void *scratch) {
    if (columns == 1)
        multiply_one(w, true, vectors, projections, scratch);
    else
        multiply_many(w, true, columns, vectors, projections, scratch);
    sum_across(w->ctx, projections, w->rank * columns);
    dense_cholesky_solve(w->rank, columns, w->core, w->rank, projections, w->rank);
    for (int64_t i = 0; i < w->rank * columns; i++)
        projections[i] = -projections[i];
    if (columns == 1)
        multiply_one(w, false, vectors, projections, scratch);
    else
        multiply_many(w, false, columns, vectors, projections, scratch);
}

static void scale_rows(const struct woodbury *w, int64_t columns, const double *in,
                       int64_t in_stride, double *out, int64_t out_stride) {
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = 0; i < w->rows; i++)
            out[i + c * out_stride] = in[i + c * in_stride] * w->diagonal[i];
}

static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    (void)accuracy;
    const struct woodbury *w = state;
    struct pool pool = {.ctx = w->ctx};
    double *vectors = NEW(&pool, columns * w->stride, double);
    double *projections = NEW(&pool, columns * w->rank, double);
    double *scratch = pool_reserve(
        &pool, omp_get_max_threads() * (columns == 1 ? w->stride : TILE_AREA), sizeof(double));
    bool ok = agree(w->ctx);
    if (ok && w->diagonal)
        scale_rows(w, columns, in, w->rows, vectors, w->stride);
    ok = ok && (w->diagonal || vecchia_apply(&w->sparse, columns, in, vectors, w->stride));
    if (ok && w->rank > 0)
        subtract_low_rank(w, columns, vectors, projections, scratch);
    if (ok && w->diagonal)
        scale_rows(w, columns, vectors, w->stride, out, w->rows);
    ok = ok &&
         (w->diagonal || vecchia_apply_transposed(&w->sparse, columns, vectors, w->stride, out));
    pool_release(&pool);
    return ok;
}

struct linear_operator *woodbury_create(struct pivoted_cholesky *factor, struct pattern pattern) {
    struct pool *pool = factor->pool;
    struct woodbury *w = NEW(pool, 1, struct woodbury);
    if (!agree(pool->ctx))
        return NULL;
    *w = (struct woodbury){pool->ctx,      factor->precision, factor->layout->count,
                           factor->stride, factor->rank,      .whitened = factor->columns};
    bool ok = pattern.neighbors > 0 ? whiten_by_neighbors(w, factor, pattern)
                                    : whiten_by_diagonal(w, factor);
    return ok && factor_core(pool, w) ? operator_from_product(pool, factor->layout, apply, w)
                                      : NULL;
}
