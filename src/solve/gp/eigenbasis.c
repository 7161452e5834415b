#include "solve/gp/eigenbasis.h"

#include "core/collective.h"
#include "linalg/cost.h"
#include "linalg/eigen.h"
#include "linalg/entries.h"
#include "operator/wrappers.h"
#include "solve/gp/information.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* K lies within the mean if so little of its trace is left outside. */
static const double ABSORBED = 1e-11;

static bool decompose(struct linear_operator *kernel, struct eigenbasis *e, double *values) {
    struct pool *pool = &e->process.pool;
    struct pool scratch = {.ctx = pool->ctx};
    struct linear_operator *weighted = operator_scaled(&scratch, kernel, e->roots, NULL);
    struct matrix *a = NULL;
    if (weighted)
        a = operator_matrix(&scratch, weighted, DOUBLE, STORE_FULL);
    bool ok = a && operator_assemble(weighted, 1, a) &&
              matrix_eigen(pool, a, e->layout->total, values, &e->vectors);
    pool_release(&scratch);
    return ok;
}

/* A row that is left out adds an eigenvalue 0, along which the values and H are 0 too. */
bool eigenbasis_create(struct linear_operator *kernel, const double *noise,
                       struct mean_columns mean, struct eigenbasis *eigenbasis) {
    struct eigenbasis *e = eigenbasis;
    const struct layout *layout = operator_layout(kernel);
    int64_t basis_count = mean.count;
    *e = (struct eigenbasis){.layout = layout};
    if (!process_create(kernel, noise, mean, NULL, &e->process))
        return false;
    struct pool *pool = &e->process.pool;
    double *values = NEW(pool, layout->total, double);
    e->roots = NEW(pool, layout->count, double);
    e->basis = NEW(pool, layout->count * basis_count, double);
    if (!tiling_create(pool, operator_tiling(kernel)->grid, layout, &e->tiling))
        return false;
    for (int64_t i = 0; i < layout->count; i++) {
        if (!(noise[i] > 0))
            continue;
        e->roots[i] = 1 / sqrt(noise[i]);
        e->log_weights -= log(noise[i]);
    }
    e->log_weights = total_across(pool->ctx, e->log_weights);
    e->values = values + layout->first;
    memcpy(e->basis, e->process.system.basis,
           (size_t)(layout->count * basis_count) * sizeof(double));
    return decompose(kernel, e, values) &&
           eigenbasis_rotate(e, INTO_EIGENBASIS, basis_count, e->basis);
}

/* Multiplies each row by its entry of W^1/2, or of W. */
static void weigh_rows(const struct eigenbasis *e, bool squared, int64_t columns, double *values) {
    int64_t rows = e->layout->count;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            values[i + j * rows] *= squared ? e->roots[i] * e->roots[i] : e->roots[i];
}

bool eigenbasis_rotate(const struct eigenbasis *eigenbasis, enum rotation rotation, int64_t columns,
                       double *values) {
    const struct eigenbasis *e = eigenbasis;
    if (columns == 0)
        return true;
    int64_t size = e->layout->count * columns;
    struct pool pool = {.ctx = e->process.pool.ctx};
    double *in = NEW(&pool, size, double);
    bool ok = agree(pool.ctx);
    if (ok) {
        memcpy(in, values, (size_t)size * sizeof *in);
        if (rotation == INTO_EIGENBASIS)
            weigh_rows(e, false, columns, in);
        ok = matrix_times(e->vectors, &e->tiling, e->layout, (char)rotation, columns, in, values);
    }
    if (ok && rotation != INTO_EIGENBASIS)
        weigh_rows(e, rotation == DIAGONAL_FROM_EIGENBASIS, columns, values);
    pool_release(&pool);
    return ok;
}

static bool is_dropped(const struct eigenbasis *whole, const double *weights, int64_t row) {
    return whole->roots[row] > 0 && !(weights[row] > 0);
}

bool eigenbasis_without(struct pool *pool, const struct eigenbasis *whole, const double *weights,
                        struct eigenbasis *part) {
    int64_t rows = whole->layout->count;
    int64_t q = whole->process.system.basis_count;
    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++)
        if (is_dropped(whole, weights, i))
            count++;
    struct layout missing;
    if (!layout_from_count(pool, count, &missing))
        return false;
    *part = *whole;
    part->process.system.basis_count += missing.total;
    part->basis = NEW(pool, rows * (q + missing.total), double);
    if (!agree(pool->ctx))
        return false;
    memcpy(part->basis, whole->basis, (size_t)(rows * q) * sizeof(double));
    int64_t column = q + missing.first;
    for (int64_t i = 0; i < rows; i++) {
        if (!is_dropped(whole, weights, i))
            continue;
        part->basis[i + column * rows] = 1;
        column++;
    }
    return eigenbasis_rotate(whole, INTO_EIGENBASIS, missing.total, part->basis + q * rows);
}

/* The columns, their whitened copy, and two triangles. */
double eigenbasis_without_bytes(struct placement place, int64_t n, int64_t missing) {
    return 2 * (double)(grid_share(place, n) + missing) * (double)missing * sizeof(double);
}

static double absent_rows(const struct eigenbasis *e) {
    return (double)e->layout->total - e->process.rows;
}

bool rotated_create(struct pool *pool, const struct eigenbasis *eigenbasis, double scale,
                    double noise, struct rotated_process *rotated) {
    const struct eigenbasis *e = eigenbasis;
    int64_t rows = e->layout->count;
    int64_t q = e->process.system.basis_count;
    struct rotated_process *r = rotated;
    *r = (struct rotated_process){.eigenbasis = e,
                                  .scale = scale,
                                  .noise = noise,
                                  .inverse_roots = NEW(pool, rows, double),
                                  .directions = NEW(pool, rows * q, double),
                                  .inverse_r = NEW(pool, q * q, double)};
    if (!agree(pool->ctx))
        return false;
    double sum = 0;
    for (int64_t i = 0; i < rows; i++) {
        double variance = scale * e->values[i] + noise;
        sum += log(variance);
        r->inverse_roots[i] = 1 / sqrt(variance);
        for (int64_t k = 0; k < q; k++)
            r->directions[i + k * rows] = r->inverse_roots[i] * e->basis[i + k * rows];
    }
    r->log_determinant =
        total_across(pool->ctx, sum) - absent_rows(e) * log(noise) - e->log_weights;
    if (!isfinite(r->log_determinant))
        return fail_for(pool->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_NEGATIVE_SPECTRUM));
    return process_orthonormalise(&e->process, rows, r->directions, r->inverse_r,
                                  &r->log_determinant);
}

/* Takes Z Z^T times the columns from them, and leaves Z^T times them in `along`. */
static void project_off_mean(const struct rotated_process *r, int64_t columns, double *vectors,
                             double *along) {
    int64_t rows = r->eigenbasis->layout->count;
    int64_t q = r->eigenbasis->process.system.basis_count;
    if (q == 0)
        return;
    inner_products(r->eigenbasis->process.pool.ctx, rows, q, r->directions, columns, vectors,
                   along);
    dense_multiply("NN", rows, columns, q, -1, r->directions, rows, along, q, 1, vectors, rows);
}

/* Writes D^1/2 alpha, and returns log p. */
static double whiten_values(const struct rotated_process *r, const double *values, double *white,
                            double *along) {
    const struct process *process = &r->eigenbasis->process;
    int64_t rows = r->eigenbasis->layout->count;
    for (int64_t i = 0; i < rows; i++)
        white[i] = r->inverse_roots[i] * values[i];
    project_off_mean(r, 1, white, along);
    double freedom = process->rows - (double)process->system.basis_count;
    return -0.5 * (accurate_total(process->pool.ctx, rows, white, white) + r->log_determinant +
                   freedom * log(2 * M_PI));
}

bool rotated_solve(const struct rotated_process *rotated, const double *values, double *alpha,
                   double *b, double *log_likelihood) {
    const struct eigenbasis *e = rotated->eigenbasis;
    int64_t q = e->process.system.basis_count;
    struct pool pool = {.ctx = e->process.pool.ctx};
    double *along = NEW(&pool, q, double);
    bool ok = agree(pool.ctx);
    if (ok) {
        *log_likelihood = whiten_values(rotated, values, alpha, along);
        for (int64_t i = 0; i < e->layout->count; i++)
            alpha[i] *= rotated->inverse_roots[i];
        dense_multiply("NN", q, 1, q, 1, rotated->inverse_r, q, along, q, 0, b, q);
    }
    pool_release(&pool);
    return ok;
}

/* A decomposition is exact for a matrix that is a few roundings of its largest eigenvalue away.
 * That leaves this residual, relative to the values. `white` is D^1/2 alpha. */
static double expected_residual(const struct rotated_process *r, const double *values,
                                const double *white) {
    const struct eigenbasis *e = r->eigenbasis;
    double largest = 0;
    double squares[2] = {0}; /* of alpha, and of the values */
    for (int64_t i = 0; i < e->layout->count; i++) {
        largest = fmax(largest, r->scale * e->values[i]);
        squares[0] += pow(r->inverse_roots[i] * white[i], 2);
        squares[1] += values[i] * values[i];
    }
    max_across(e->process.pool.ctx, &largest, 1);
    sum_across(e->process.pool.ctx, squares, 2);
    if (squares[1] == 0)
        return 0;
    return 2 * DBL_EPSILON * largest * sqrt(squares[0]) / sqrt(squares[1]);
}

/* By the logarithms of the scale and of the noise. */
struct two_derivatives {
    double gradient[2], information[4];
};

/* dD / D is the signal's share of D for the scale, and the rest for the noise. `white` is
 * D^1/2 alpha, `images` is room for two columns, and `along` for two of q values. */
static struct two_derivatives differentiate(const struct rotated_process *r, const double *white,
                                            bool tempered, double *images, double *along) {
    enum { FITS = 0, TRACES = 2, WHOLE_TRACE = 4, SUM_COUNT }; /* the last with the mean left in */
    const struct eigenbasis *e = r->eigenbasis;
    context *ctx = e->process.pool.ctx;
    int64_t rows = e->layout->count;
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < rows; i++) {
        double precision = pow(r->inverse_roots[i], 2);
        double shares[2] = {r->scale * e->values[i] * precision, r->noise * precision};
        double outside = 1;
        for (int64_t k = 0; k < e->process.system.basis_count; k++)
            outside -= pow(r->directions[i + k * rows], 2);
        for (int p = 0; p < 2; p++) {
            images[i + p * rows] = shares[p] * white[i];
            sums[FITS + p] += shares[p] * white[i] * white[i] / 2;
            sums[TRACES + p] += shares[p] * outside / 2;
        }
        sums[WHOLE_TRACE] += shares[0] / 2;
    }
    sum_across(ctx, sums, SUM_COUNT);
    if (fabs(sums[TRACES]) < ABSORBED * sums[WHOLE_TRACE])
        memset(images, 0, (size_t)rows * sizeof *images);
    project_off_mean(r, 2, images, along);
    struct two_derivatives found;
    found.gradient[0] = sums[FITS] - sums[TRACES];
    found.gradient[1] = sums[FITS + 1] - sums[TRACES + 1] + absent_rows(e) / 2;
    inner_products(ctx, rows, 2, images, 2, images, found.information);
    if (tempered)
        information_temper(2, sums + FITS, found.gradient, found.information);
    for (int k = 0; k < 4; k++)
        found.information[k] /= 2;
    return found;
}

/* The last `order` of the two parameters. */
static void copy_derivatives(const struct two_derivatives *found, int64_t order,
                             struct likelihood *likelihood) {
    int64_t first = 2 - order;
    for (int64_t j = 0; j < order; j++) {
        if (likelihood->gradient)
            likelihood->gradient[j] = found->gradient[first + j];
        if (likelihood->information)
            memcpy(likelihood->information + j * order,
                   found->information + first + 2 * (first + j), (size_t)order * sizeof(double));
    }
}

bool eigenbasis_likelihood(const struct eigenbasis *eigenbasis, const double *values,
                           const double *amplitude, const struct likelihood_problem *problem,
                           struct likelihood *likelihood) {
    int64_t rows = eigenbasis->layout->count;
    struct pool pool = {.ctx = eigenbasis->process.pool.ctx};
    double *white = NEW(&pool, 3 * rows, double); /* and then two images */
    double *along = NEW(&pool, 2 * eigenbasis->process.system.basis_count, double);
    double scale = 1;
    if (problem->count > 0)
        scale = *problem->parameters[0] / *amplitude;
    struct rotated_process rotated;
    bool ok = rotated_create(&pool, eigenbasis, scale, problem->noise, &rotated);
    if (ok) {
        likelihood->value = whiten_values(&rotated, values, white, along);
        likelihood->residual = expected_residual(&rotated, values, white);
        struct two_derivatives found =
            differentiate(&rotated, white, likelihood->gradient != NULL, white + rows, along);
        copy_derivatives(&found, problem->count + 1, likelihood);
    }
    pool_release(&pool);
    return ok;
}

/* Scoring takes about eight evaluations, and each orthonormalises H twice. */
struct estimate eigenbasis_search_estimate(struct placement place, int64_t n, int64_t q) {
    return (struct estimate){.bytes = (double)(grid_share(place, n) * (4 + q)) * sizeof(double),
                             .work.flops = 8 * 6 * (double)n * (double)q * (double)q};
}

/* Half of the reduction runs at the speed of memory, so it all takes as long as 4 n^3 flops. */
struct estimate eigenbasis_estimate(struct placement place, int64_t n, int64_t count) {
    int64_t block = grid_block(place, n);
    return (struct estimate){
        .bytes = (double)count * matrix_full_bytes(place, n, n, n) +
                 matrix_eigen_bytes(place, n, block, true),
        .work = work_times((double)count, square_work(place, n, DEVICE_EIGEN_SQUARES, 4)),
        .unindexable = !matrix_eigen_indexable(place, n, block, true)};
}
