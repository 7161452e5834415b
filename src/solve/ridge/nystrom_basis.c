#include "solve/ridge/nystrom_basis.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "kernel/cross.h"
#include "kernel/tile_product.h"
#include "linalg/entries.h"
#include "linalg/factor/cholesky.h"
#include "linalg/pblas.h"
#include "operator/gram.h"
#include "solve/linear/system.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

/* The preconditioner's rows come SAMPLE_CHUNK at a time. A strip of K_nm is
 * STRIP_ROWS high, so that it stays in cache between its two uses. */
enum { SAMPLE_CHUNK = 1024, STRIP_ROWS = 32, INVERSE_ITERATIONS = 4 };

static const char sample_purpose[] = "centers";

/* The floor, over the trace of K_mm. It keeps the preconditioner from magnifying rounding where
 * K_mm is singular; the equations themselves keep K_mm as it is. */
static const double floors[] = {2e-11, 2e-9};

bool nystrom_can_raise_floor(const struct nystrom *basis) {
    return basis->floors_tried < COUNT_OF(floors);
}

/* Inverse iteration has left a unit vector that mixes the directions near and below the floor. Its
 * image is only rounding if those are exactly dependent, as repeated centres are. */
static bool look_below_floor(struct pool *pool, struct nystrom *basis, const double *vector) {
    const struct layout *layout = &basis->centers.layout;
    double *image = NEW(pool, layout->count, double);
    if (!agree(pool->ctx) || !operator_apply(basis->gram, RECOMPUTED, 1, vector, image))
        return false;
    double norm = 0;
    column_norms(pool->ctx, layout->count, 1, image, &norm);
    double rounding = 1e-3 * basis->floor / sqrt((double)layout->total);
    basis->floor_hides = any_across(pool->ctx, norm > rounding && norm < basis->floor);
    return true;
}

double nystrom_safe_lambda(const struct nystrom *basis, double weight) {
    double highest = basis->floor / floors[basis->floors_tried - 1] * floors[COUNT_OF(floors) - 1];
    return pow(10, ceil(log10(highest * weight / (double)basis->centers.layout.total)));
}

static bool estimate_lowest(struct pool *pool, struct nystrom *basis) {
    const struct layout *layout = &basis->centers.layout;
    uint64_t stream = random_stream(pool->ctx->seed, "inverse iteration");
    double *vector = NEW(pool, layout->count, double);
    bool ok = agree(pool->ctx);
    for (int64_t i = 0; ok && i < layout->count; i++)
        vector[i] = random_uniform(stream, layout->first + i) - 0.5;
    for (int step = 0; ok && step < INVERSE_ITERATIONS; step++) {
        double norm = 0;
        ok = cholesky_solve(basis->root, "NT", layout, 1, vector);
        column_norms(pool->ctx, layout->count, 1, vector, &norm);
        for (int64_t i = 0; i < layout->count; i++)
            vector[i] /= norm;
        basis->lowest = 1 / norm;
    }
    broadcast(pool->ctx, &basis->lowest, sizeof basis->lowest, 0);
    return ok && look_below_floor(pool, basis, vector);
}

/* Errors of d in K_nm add about d^2 times the weight to every eigenvalue. */
bool nystrom_well_conditioned(const struct nystrom *basis, double weight, double lambda) {
    double lowest =
        basis->lowest * (lambda + basis->lowest * weight / (double)basis->centers.layout.total);
    return weight * pow(FLT_EPSILON * basis->largest, 2) < 0.02 * lowest;
}

bool nystrom_raise_floor(struct nystrom *basis) {
    struct pool pool = {.ctx = basis->pool.ctx};
    struct conditioning conditioning;
    bool ok =
        conditioning_create(&pool, &(struct linear_system){.kernel = basis->gram}, &conditioning);
    int64_t bad_row = 0;
    while (ok && bad_row >= 0 && nystrom_can_raise_floor(basis)) {
        basis->floor =
            floors[basis->floors_tried++] * fmax(conditioning.trace, conditioning.largest_total);
        ok = operator_assemble(basis->gram, 1, basis->root);
        matrix_shift(basis->root, basis->floor, basis->root);
        ok = ok && cholesky_factor(basis->root, &bad_row);
    }
    basis->largest = ok ? conditioning.largest : 0;
    ok = ok && (bad_row >= 0 || estimate_lowest(&pool, basis));
    pool_release(&pool);
    return ok && (bad_row < 0 || fail_for(basis->pool.ctx, MERCER_ERROR_NUMERICAL,
                                          BECAUSE(REASON_CENTERS_INDEFINITE)));
}

double nystrom_bytes(struct placement place, double packed_point_bytes, int64_t rows,
                     int64_t centers) {
    return 2 * cholesky_estimate(place, centers, DOUBLE).bytes +
           matrix_full_bytes(place, centers, centers, SAMPLE_CHUNK) +
           packed_point_bytes * (1.5 * (double)rows + 4 * (double)centers) +
           4.0 * sizeof(double) * (double)rows;
}

bool nystrom_create(const struct grid *grid, const struct kernel *kernel,
                    const struct dataset *rows, int64_t centers, struct nystrom *basis) {
    *basis = (struct nystrom){.pool = {.ctx = grid->ctx}, .rows = rows, .kernel = kernel};
    const struct layout *layout = &basis->centers.layout;
    struct points all;
    double point = kernel_pack_bytes(kernel, &rows->points) / (double)max64(rows->layout.count, 1);
    if (!memory_require_for(grid->ctx,
                            nystrom_bytes(grid->place, point, rows->layout.count, centers),
                            BECAUSE(REASON_MEMORY_CENTERS)) ||
        !dataset_sample(rows, centers, sample_purpose, &basis->centers) ||

        !route_create_run(&basis->pool, layout, 0, layout->total, &basis->everywhere) ||
        !points_fetch(&basis->pool, &basis->everywhere, &basis->centers.points, &all))
        return false;
    /* First, as it needs the room of the packed rows for a moment. */
    if (single_pair_create(&basis->pool, kernel, &all, &rows->points, &basis->single) &&
        kernel_pack(&basis->pool, kernel, &all, all.kind, &basis->packed_centers))
        kernel_pack(&basis->pool, kernel, &rows->points, all.kind, &basis->packed_rows);
    basis->gram = gram_create(grid, kernel, layout, &basis->centers.points);
    basis->root =
        basis->gram ? operator_matrix(&basis->pool, basis->gram, DOUBLE, STORE_LOWER) : NULL;
    return basis->root && nystrom_raise_floor(basis);
}

void nystrom_release(struct nystrom *basis) {
    gram_release(&basis->gram);
    dataset_release(&basis->centers);
    pool_release(&basis->pool);
    *basis = (struct nystrom){0};
}

struct sample_chunk {
    struct matrix *matrix;
    struct packed centers; /* of this rank's rows of it */
    double *scales;        /* of its columns */
};

static bool put_scaled(const struct tile *tile, void *state) {
    const struct sample_chunk *chunk = state;
    for (int64_t j = 0; j < tile->columns; j++)
        for (int64_t i = 0; i < tile->rows; i++)
            tile->values[i + j * tile->stride] *= chunk->scales[tile->column + j];
    matrix_put_tile(chunk->matrix, tile, 1);
    return true;
}

/* Fills the chunk with K(centres, some sampled rows) W^1/2. The sample starts with the centres,
 * which stand for themselves: an outlying one has no other row near it. Each later row stands for
 * `stands_for` rows. */
static bool fill_chunk(const struct nystrom *basis, struct sample_chunk *chunk,
                       const double *weights, int64_t first, double stands_for) {
    context *ctx = basis->pool.ctx;
    const struct dataset *rows = basis->rows;
    struct pool pool = {.ctx = ctx};
    int64_t places[SAMPLE_CHUNK];
    int64_t wanted[SAMPLE_CHUNK];
    int64_t count = matrix_own_columns(chunk->matrix, places);
    for (int64_t j = 0; j < count; j++)
        wanted[j] = shuffle_row(random_stream(ctx->seed, sample_purpose), rows->layout.total,
                                first + places[j]);
    struct route route;
    struct points points;
    struct packed packed;
    bool ok = route_create(&pool, &rows->layout, count, wanted, &route) &&
              route_fetch_columns(&route, 1, weights, chunk->scales) &&
              points_fetch(&pool, &route, &rows->points, &points);
    for (int64_t j = 0; ok && j < count; j++)
        chunk->scales[j] = sqrt(chunk->scales[j] *
                                (first + places[j] < basis->centers.layout.total ? 1 : stands_for));
    if (ok && kernel_pack(&pool, basis->kernel, &points, points.kind, &packed))
        cross_visit(ctx, &chunk->centers, &packed, put_scaled, chunk);
    pool_release(&pool);
    return ok && agree(ctx);
}

struct matrix *nystrom_factor(struct nystrom *basis, struct pool *pool, const double *weights,
                              double lambda, int64_t samples, bool whitened) {
    context *ctx = pool->ctx;
    const struct tiling *tiling = operator_tiling(basis->gram);
    int64_t m = basis->centers.layout.total;
    struct pool scratch = {.ctx = ctx};
    struct points points;
    struct matrix *factor = operator_matrix(pool, basis->gram, DOUBLE, STORE_LOWER);
    struct sample_chunk chunk = {.scales = NEW(&scratch, SAMPLE_CHUNK, double)};
    chunk.matrix = matrix_create_full(&scratch, tiling->grid, m, m, SAMPLE_CHUNK);
    bool ok =
        chunk.matrix && points_gather(&scratch, &basis->centers.layout, &basis->centers.points,
                                      tiling->rows.count, tiling->rows.globals, &points);
    if (ok)
        kernel_pack(&scratch, basis->kernel, &points, points.kind, &chunk.centers);
    ok = agree(ctx) && (whitened || operator_assemble(basis->gram, lambda, factor));

    double stands_for = (double)(basis->rows->layout.total - m) / (double)max64(samples - m, 1);
    for (int64_t first = 0; ok && first < samples; first += SAMPLE_CHUNK) {
        matrix_resize(chunk.matrix, m, min64(SAMPLE_CHUNK, samples - first));
        ok = fill_chunk(basis, &chunk, weights, first, stands_for) &&
             progress_step(ctx, "building the preconditioner", (double)first / (double)samples);
        if (ok && whitened)
            matrix_solve_triangular('L', 'N', basis->root, chunk.matrix);
        if (ok)
            matrix_square('N', 1, chunk.matrix, 1, factor);
    }
    pool_release(&scratch);
    if (!ok)
        return NULL;

    /* The floor stands in for a smaller lambda here too, scaled as the sum is. */
    double weight = accurate_total(ctx, basis->rows->layout.count, weights, NULL);
    matrix_shift(factor,
                 whitened ? fmax(lambda, basis->floor * weight / (double)m) : lambda * basis->floor,
                 factor);
    int64_t bad_row = -1;
    ok = cholesky_factor(factor, &bad_row);
    if (ok && bad_row >= 0 && whitened)
        fail_for(ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_CENTERS_PRECONDITIONER));
    return ok && bad_row < 0 ? factor : NULL;
}

struct strip_product {
    const struct nystrom *basis;
    enum precision precision;
    const double *weights, *in, *added;
    int64_t columns, m, stride; /* of `in` and the sums: m, padded */
};

/* The strip is held as tiles of K(centres, rows), each with its centres down the columns. */
static void *strip_tile(const struct strip_product *p, double *strip, int64_t center) {
    return (char *)strip + center * STRIP_ROWS * (int64_t)p->precision;
}

static void multiply_strip(const struct strip_product *p, int64_t first, double *strip,
                           double *middle, double *sums) {
    int64_t count = p->basis->rows->layout.count;
    int64_t rows = min64(STRIP_ROWS, count - first);
    const struct simd *simd = p->basis->kernel->simd;
    struct tile_product to_rows = {p->columns, p->stride, STRIP_ROWS, .column_out = middle};
    struct tile_product to_centers = {p->columns, p->stride, STRIP_ROWS, .column_in = middle};
    for (int64_t c = 0; c < p->columns; c++)
        for (int64_t j = 0; j < rows; j++)
            middle[j + c * STRIP_ROWS] = p->added ? p->added[first + j + c * count] : 0;
    /* Each tile is evaluated in place; what it uses beyond itself is overwritten by the next. */
    for (int64_t i = 0; i < p->m; i += TILE) {
        struct span span = {i, min64(TILE, p->m - i), first, rows};
        void *tile = strip_tile(p, strip, i);
        if (p->precision == SINGLE)
            single_tile(&p->basis->single, span, tile);
        else
            kernel_tile(&p->basis->packed_centers, &p->basis->packed_rows, span, tile);
        if (!p->in)
            continue;
        to_rows.row_in = p->in + i;
        tile_multiply(simd, span.rows, rows, tile, p->precision, &to_rows);
    }
    for (int64_t c = 0; c < p->columns; c++)
        for (int64_t j = 0; j < rows; j++)
            middle[j + c * STRIP_ROWS] *= p->weights[first + j];
    for (int64_t i = 0; i < p->m; i += TILE) {
        to_centers.row_out = sums + i;
        tile_multiply(simd, min64(TILE, p->m - i), rows, strip_tile(p, strip, i), p->precision,
                      &to_centers);
    }
}

bool nystrom_multiply(struct nystrom *basis, enum precision precision, const double *weights,
                      int64_t columns, const double *in, const double *added, double *out) {
    context *ctx = basis->pool.ctx;
    const struct layout *layout = &basis->centers.layout;
    int64_t m = layout->total;
    int64_t stride = padded(m);
    int64_t threads = omp_get_max_threads();
    int64_t strip_size = stride * STRIP_ROWS + kernel_tile_space(basis->kernel);
    struct pool pool = {.ctx = ctx};
    double *whole = NEW(&pool, stride * columns, double);
    double *sums = NEW(&pool, threads * stride * columns, double);
    double *middles = NEW(&pool, threads * columns * STRIP_ROWS, double);
    double *strips = pool_reserve(&pool, threads * strip_size, sizeof(double));
    bool ok = agree(ctx);
    if (ok) {
        for (int64_t c = 0; in && c < columns; c++)
            memcpy(whole + layout->first + c * stride, in + c * layout->count,
                   (size_t)layout->count * sizeof *in);
        sum_across(ctx, whole, stride * columns);
        struct strip_product product = {basis,   basis->single.a ? precision : DOUBLE,
                                        weights, in ? whole : NULL,
                                        added,   columns,
                                        m,       stride};
#pragma omp parallel for schedule(static, 8)
        for (int64_t first = 0; first < basis->rows->layout.count; first += STRIP_ROWS) {
            int64_t thread = omp_get_thread_num();
            multiply_strip(&product, first, strips + thread * strip_size,
                           middles + thread * columns * STRIP_ROWS,
                           sums + thread * stride * columns);
        }
        for (int64_t i = stride * columns; i < threads * stride * columns; i++)
            sums[i % (stride * columns)] += sums[i];
        sum_across(ctx, sums, stride * columns);
        for (int64_t c = 0; c < columns; c++)
            memcpy(out + c * layout->count, sums + layout->first + c * stride,
                   (size_t)layout->count * sizeof *out);
        if (!all_finite(stride * columns, sums))
            refuse_overflow(ctx, basis->kernel);
    }
    pool_release(&pool);
    return ok && agree(ctx);
}
