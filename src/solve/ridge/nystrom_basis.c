/* K_mn W K_nm is a sum over the rows. The preconditioner estimates it from a sample of them, a
 * chunk C = K(centres, chunk) W^1/2 at a time, as the sum of C C^T. */
#include "solve/ridge/nystrom_basis.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "device/arrays.h"
#include "kernel/simd/simd.h"
#include "linalg/entries.h"
#include "linalg/factor/cholesky.h"
#include "linalg/pblas.h"
#include "operator/gram.h"
#include "solve/linear/system.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SAMPLE_CHUNK = 1024, INVERSE_ITERATIONS = 4 };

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
    if (!agree(pool->ctx) || !operator_apply(basis->gram, CHECKING, 1, vector, image))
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

/* Errors of d in K_nm add about d^2 times the weight to every eigenvalue of H. Returns that over
 * the least eigenvalue, for entries in single precision. */
static double rounding_share(const struct nystrom *basis, double weight, double lambda) {
    double lowest =
        basis->lowest * (lambda + basis->lowest * weight / (double)basis->centers.layout.total);
    return weight * pow(FLT_EPSILON * basis->largest, 2) / lowest;
}

bool nystrom_well_conditioned(const struct nystrom *basis, double weight, double lambda) {
    return rounding_share(basis, weight, lambda) < 0.02;
}

bool nystrom_may_bear_single(const struct nystrom *basis, double weight, double lambda) {
    struct operator_traits traits = operator_traits(basis->gram);
    return traits.single_entry_cost < traits.entry_cost &&
           rounding_share(basis, weight, lambda) < 0.3;
}

/* Tries the floors that are left, until one gives a factor. */
static bool factor_root(struct pool *pool, struct nystrom *basis) {
    struct linear_system system = {.kernel = basis->gram};
    struct system_diagonal diagonal;
    if (!system_diagonal_create(pool, &system, &diagonal))
        return false;
    basis->largest = diagonal.largest;
    while (nystrom_can_raise_floor(basis)) {
        basis->floor = floors[basis->floors_tried] * fmax(diagonal.trace, diagonal.largest_total);
        basis->floors_tried++;
        if (!operator_assemble(basis->gram, 1, basis->root))
            return false;
        matrix_shift(basis->root, basis->floor, basis->root);
        int64_t bad_row = -1;
        if (!cholesky_factor(basis->root, &bad_row))
            return false;
        if (bad_row < 0)
            return true;
    }
    return fail_for(pool->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_CENTERS_INDEFINITE));
}

bool nystrom_raise_floor(struct nystrom *basis) {
    struct pool pool = {.ctx = basis->pool.ctx};
    bool ok = factor_root(&pool, basis) && estimate_lowest(&pool, basis);
    pool_release(&pool);
    return ok;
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
    double point = prepared_bytes(kernel, &rows->points) / (double)max64(rows->layout.count, 1);
    if (!memory_require_for(grid->ctx,
                            nystrom_bytes(grid->place, point, rows->layout.count, centers),
                            BECAUSE(REASON_MEMORY_CENTERS)) ||
        !dataset_sample(rows, centers, sample_purpose, &basis->centers) ||
        !route_create_run(&basis->pool, layout, 0, layout->total, &basis->everywhere) ||
        !points_fetch(&basis->pool, &basis->everywhere, &basis->centers.points, &all))
        return false;
    basis->prepared_centers = prepare_points(&basis->pool, kernel, &all);
    basis->prepared_rows = prepare_points(&basis->pool, kernel, &rows->points);
    basis->cross = cross_create_mixed(&basis->pool, basis->prepared_centers, basis->prepared_rows);
    basis->gram = gram_create(grid, kernel, layout, &basis->centers.points);
    if (!basis->gram)
        return false;
    basis->root = operator_matrix(&basis->pool, basis->gram, DOUBLE, STORE_LOWER);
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
    struct prepared_points *centers; /* of this rank's rows of it */
    double *scales;                  /* of its columns */
};

static bool put_scaled(const struct tile *tile, void *state) {
    const struct sample_chunk *chunk = state;
    for (int64_t j = 0; j < tile->columns; j++)
        for (int64_t i = 0; i < tile->rows; i++)
            tile->values[i + j * tile->stride] *= chunk->scales[tile->column + j];
    matrix_put_tile(chunk->matrix, tile, 1);
    return true;
}

static void evaluate_chunk(struct pool *pool, const struct cross *cross,
                           struct sample_chunk *chunk) {
    struct device_array entries;
    if (cross_is_on_device(cross) && matrix_will_fill_on_device(chunk->matrix, &entries)) {
        cross_fill_on_device(cross, entries);
        device_scale(pool->ctx, NULL, device_copy_of(pool, entries.columns, 1, chunk->scales).data,
                     entries);
    } else {
        matrix_will_fill(chunk->matrix);
        cross_visit(cross, put_scaled, chunk);
    }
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
    bool ok = route_create(&pool, &rows->layout, count, wanted, &route) &&
              route_fetch_columns(&route, 1, weights, chunk->scales) &&
              points_fetch(&pool, &route, &rows->points, &points);
    for (int64_t j = 0; ok && j < count; j++) {
        if (first + places[j] >= basis->centers.layout.total)
            chunk->scales[j] *= stands_for;
        chunk->scales[j] = sqrt(chunk->scales[j]);
    }
    if (ok) {
        struct prepared_points *sampled = prepare_points(&pool, basis->kernel, &points);
        evaluate_chunk(&pool, cross_create(&pool, chunk->centers, sampled), chunk);
    }
    pool_release(&pool);
    return ok && agree(ctx);
}

static bool create_chunk(struct pool *pool, const struct nystrom *basis,
                         struct sample_chunk *chunk) {
    const struct tiling *tiling = operator_tiling(basis->gram);
    const struct dataset *centers = &basis->centers;
    int64_t m = centers->layout.total;
    struct points points;
    chunk->scales = NEW(pool, SAMPLE_CHUNK, double);
    chunk->matrix = matrix_create_full(pool, tiling->grid, m, m, SAMPLE_CHUNK);
    if (!chunk->matrix || !points_gather(pool, &centers->layout, &centers->points,
                                         tiling->rows.count, tiling->rows.globals, &points))
        return false;
    chunk->centers = prepare_points(pool, basis->kernel, &points);
    return agree(pool->ctx);
}

static double rows_stood_for(const struct nystrom *basis, int64_t samples) {
    int64_t m = basis->centers.layout.total;
    return (double)(basis->rows->layout.total - m) / (double)max64(samples - m, 1);
}

/* Adds the estimate of K_mn W K_nm to the sum; if `whitened`, that of L^-1 K_mn W K_nm L^-T. */
static bool add_sample(const struct nystrom *basis, const double *weights, int64_t samples,
                       bool whitened, const struct matrix *sum) {
    context *ctx = basis->pool.ctx;
    struct pool pool = {.ctx = ctx};
    int64_t m = basis->centers.layout.total;
    double stands_for = rows_stood_for(basis, samples);
    struct sample_chunk chunk;
    bool ok = create_chunk(&pool, basis, &chunk);
    for (int64_t first = 0; ok && first < samples; first += SAMPLE_CHUNK) {
        matrix_resize(chunk.matrix, m, min64(SAMPLE_CHUNK, samples - first));
        ok = fill_chunk(basis, &chunk, weights, first, stands_for) &&
             progress_step(ctx, "building the preconditioner", (double)first / (double)samples);
        if (!ok)
            break;
        if (whitened)
            matrix_solve_triangular('L', 'N', basis->root, chunk.matrix);
        matrix_square('N', 1, chunk.matrix, 1, sum);
    }
    pool_release(&pool);
    return ok;
}

struct matrix *nystrom_factor(struct nystrom *basis, struct pool *pool, const double *weights,
                              double lambda, int64_t samples, bool whitened) {
    struct matrix *factor = operator_matrix(pool, basis->gram, DOUBLE, STORE_LOWER);
    if (!factor)
        return NULL;
    if (!whitened && !operator_assemble(basis->gram, lambda, factor))
        return NULL;
    if (!add_sample(basis, weights, samples, whitened, factor))
        return NULL;
    double shift = lambda * basis->floor;
    if (whitened) { /* the floor stands in for a smaller lambda here too, scaled as the sum is */
        double weight = accurate_total(pool->ctx, basis->rows->layout.count, weights, NULL);
        shift = fmax(lambda, basis->floor * weight / (double)basis->centers.layout.total);
    }
    matrix_shift(factor, shift, factor);
    int64_t bad_row = -1;
    if (!cholesky_factor(factor, &bad_row))
        return NULL;
    if (bad_row < 0)
        return factor;
    if (whitened)
        fail_for(pool->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_CENTERS_PRECONDITIONER));
    return NULL;
}

bool nystrom_sample_product(const struct nystrom *basis, const double *weights, int64_t samples,
                            int64_t columns, const double *values, const double *means,
                            double *out) {
    context *ctx = basis->pool.ctx;
    const struct dataset *rows = basis->rows;
    const struct layout *centers = &basis->centers.layout;
    struct pool pool = {.ctx = ctx};
    int64_t most = min64(samples, rows->layout.count);
    int64_t *own = NEW(&pool, most, int64_t);
    double *scales = NEW(&pool, most, double);
    double *in = NEW(&pool, most * columns, double);
    double *sums = NEW(&pool, centers->total * columns, double);
    bool ok = own && scales && in && sums;
    uint64_t stream = random_stream(ctx->seed, sample_purpose);
    int64_t count = 0;
    for (int64_t position = 0; ok && position < samples; position++) {
        int64_t row = shuffle_row(stream, rows->layout.total, position);
        if (layout_owns(&rows->layout, row)) {
            scales[count] = position < centers->total ? 1 : rows_stood_for(basis, samples);
            own[count++] = row - rows->layout.first;
        }
    }
    for (int64_t c = 0; c < columns; c++)
        for (int64_t k = 0; k < count; k++) {
            int64_t i = own[k];
            double value =
                values[i + c * rows->layout.count] - means[c] * point_constant(&rows->points, i);
            in[k + c * count] = scales[k] * weights[i] * value;
        }
    struct points points;
    if (count > 0 && points_pick(&pool, &rows->points, count, own, &points)) {
        struct prepared_points *sampled = prepare_points(&pool, basis->kernel, &points);
        cross_multiply(cross_create(&pool, basis->prepared_centers, sampled), columns, in, sums);
    }
    ok = agree(ctx) && ok;
    if (ok)
        sum_across(ctx, sums, centers->total * columns);
    for (int64_t c = 0; ok && c < columns; c++)
        for (int64_t i = 0; i < centers->count; i++)
            out[i + c * centers->count] = sums[centers->first + i + c * centers->total];
    pool_release(&pool);
    return ok;
}

/* Gives every rank all of an array over the centres. `whole` starts as zeros. */
static void share_columns(const struct nystrom *basis, int64_t columns, const double *own,
                          double *whole, int64_t stride) {
    const struct layout *layout = &basis->centers.layout;
    for (int64_t c = 0; c < columns; c++)
        memcpy(whole + layout->first + c * stride, own + c * layout->count,
               (size_t)layout->count * sizeof *own);
    sum_across(basis->pool.ctx, whole, stride * columns);
}

bool nystrom_multiply(struct nystrom *basis, enum precision precision, const double *weights,
                      int64_t columns, const double *in, const double *added, double *out) {
    context *ctx = basis->pool.ctx;
    const struct layout *layout = &basis->centers.layout;
    int64_t stride = padded(layout->total);
    struct pool pool = {.ctx = ctx};
    double *whole = NEW(&pool, stride * columns, double);
    double *sums = NEW(&pool, stride * columns, double);
    bool ok = agree(ctx);
    if (ok) {
        struct normal_product product = {.precision = precision,
                                         .columns = columns,
                                         .weights = weights,
                                         .added = added,
                                         .out = sums,
                                         .stride = stride};
        if (in) {
            share_columns(basis, columns, in, whole, stride);
            product.in = whole;
        }
        cross_normal(basis->cross, &product);
        sum_across(ctx, sums, stride * columns);
        for (int64_t c = 0; c < columns; c++)
            memcpy(out + c * layout->count, sums + layout->first + c * stride,
                   (size_t)layout->count * sizeof *out);
    }
    pool_release(&pool);
    return ok && agree(ctx);
}
