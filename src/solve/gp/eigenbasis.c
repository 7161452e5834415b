#include "solve/gp/eigenbasis.h"

#include "core/collective.h"
#include "linalg/eigen.h"
#include "linalg/entries.h"
#include "operator/wrappers.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* K lies within the mean if so little of its trace is left outside. */
static const double ABSORBED = 1e-11;

/* A row that is left out adds an eigenvalue 0, along which the values and H are 0 too. */
bool eigenbasis_create(struct linear_operator *kernel, const double *noise, int64_t basis_count,
                       const double *trend, struct eigenbasis *eigenbasis) {
    struct eigenbasis *e = eigenbasis;
    const struct layout *layout = operator_layout(kernel);
    *e = (struct eigenbasis){.layout = layout};
    if (!process_create(kernel, noise, basis_count, trend, NULL, &e->process))
        return false;
    struct pool *pool = &e->process.pool;
    double *values = NEW(pool, layout->total, double);
    e->roots = NEW(pool, layout->count, double);
    e->basis = NEW(pool, layout->count * basis_count, double);
    if (!tiling_create(pool, operator_tiling(kernel)->grid, layout, &e->tiling))
        return false;
    for (int64_t i = 0; i < layout->count; i++) {
        e->roots[i] = noise[i] > 0 ? 1 / sqrt(noise[i]) : 0;
        e->log_weights -= noise[i] > 0 ? log(noise[i]) : 0;
    }
    e->log_weights = total_across(pool->ctx, e->log_weights);
    e->values = values + layout->first;
    memcpy(e->basis, e->process.system.basis,
           (size_t)(layout->count * basis_count) * sizeof(double));

    struct pool scratch = {.ctx = pool->ctx};
    struct linear_operator *weighted = operator_scaled(&scratch, kernel, e->roots, NULL);
    struct matrix *a = weighted ? operator_matrix(&scratch, weighted, DOUBLE, STORE_FULL) : NULL;
    bool ok = a && operator_assemble(weighted, 1, a) &&
              matrix_eigen(pool, a, layout->total, values, &e->vectors);
    pool_release(&scratch);
    return ok && eigenbasis_rotate(e, 'T', basis_count, e->basis);
}

bool eigenbasis_rotate(const struct eigenbasis *eigenbasis, char op, int64_t columns,
                       double *values) {
    const struct eigenbasis *e = eigenbasis;
    int64_t rows = e->layout->count;
    struct pool pool = {.ctx = e->process.pool.ctx};
    double *in = NEW(&pool, rows * columns, double);
    for (int64_t j = 0; in && j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            in[i + j * rows] = values[i + j * rows] * (op == 'T' ? e->roots[i] : 1);
    bool ok = agree(pool.ctx) && (columns == 0 || matrix_times(e->vectors, &e->tiling, e->layout,
                                                               op, columns, in, values));
    for (int64_t j = 0; ok && op != 'T' && j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            values[i + j * rows] *= e->roots[i] * (op == 'S' ? e->roots[i] : 1);
    pool_release(&pool);
    return ok;
}

bool eigenbasis_without(struct pool *pool, const struct eigenbasis *whole, const double *weights,
                        struct eigenbasis *part) {
    int64_t rows = whole->layout->count;
    int64_t q = whole->process.system.basis_count;
    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++)
        count += whole->roots[i] > 0 && !(weights[i] > 0);
    struct layout missing;
    if (!layout_from_count(pool, count, &missing))
        return false;
    *part = *whole;
    part->process.system.basis_count += missing.total;
    part->basis = NEW(pool, rows * (q + missing.total), double);
    if (!agree(pool->ctx))
        return false;
    memcpy(part->basis, whole->basis, (size_t)(rows * q) * sizeof(double));
    for (int64_t i = 0, column = q + missing.first; i < rows; i++)
        if (whole->roots[i] > 0 && !(weights[i] > 0))
            part->basis[i + column++ * rows] = 1;
    return eigenbasis_rotate(whole, 'T', missing.total, part->basis + q * rows);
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
                                  .whitening = NEW(pool, rows, double),
                                  .directions = NEW(pool, rows * q, double),
                                  .whitener = NEW(pool, q * q, double)};
    if (!agree(pool->ctx))
        return false;
    double sum = 0;
    for (int64_t i = 0; i < rows; i++) {
        double variance = scale * e->values[i] + noise;
        sum += log(variance);
        r->whitening[i] = 1 / sqrt(variance);
        for (int64_t k = 0; k < q; k++)
            r->directions[i + k * rows] = r->whitening[i] * e->basis[i + k * rows];
    }
    r->log_determinant =
        total_across(pool->ctx, sum) - absent_rows(e) * log(noise) - e->log_weights;
    if (!isfinite(r->log_determinant))
        return fail_for(pool->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_NEGATIVE_SPECTRUM));
    return process_orthonormalise(&e->process, rows, r->directions, r->whitener,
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
        white[i] = r->whitening[i] * values[i];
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
            alpha[i] *= rotated->whitening[i];
        dense_multiply("NN", q, 1, q, 1, rotated->whitener, q, along, q, 0, b, q);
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
        squares[0] += pow(r->whitening[i] * white[i], 2);
        squares[1] += values[i] * values[i];
    }
    max_across(e->process.pool.ctx, &largest, 1);
    sum_across(e->process.pool.ctx, squares, 2);
    if (squares[1] == 0)
        return 0;
    return 2 * DBL_EPSILON * largest * sqrt(squares[0]) / sqrt(squares[1]);
}

/* dD / D is the signal's share of D for the scale, and the rest for the noise. */
bool rotated_likelihood(const struct rotated_process *rotated, const double *values,
                        struct likelihood *likelihood) {
    const struct eigenbasis *e = rotated->eigenbasis;
    int64_t rows = e->layout->count;
    int64_t q = e->process.system.basis_count;
    struct pool pool = {.ctx = e->process.pool.ctx};
    double *white = NEW(&pool, 3 * rows, double);
    double *along = NEW(&pool, 2 * q, double);
    if (!agree(pool.ctx)) {
        pool_release(&pool);
        return false;
    }
    double *images = white + rows;
    double sums[5] = {0}; /* two fits, two traces, and the signal's trace with the mean left in */
    likelihood->value = whiten_values(rotated, values, white, along);
    likelihood->residual = expected_residual(rotated, values, white);
    for (int64_t i = 0; i < rows; i++) {
        double precision = pow(rotated->whitening[i], 2);
        double shares[2] = {rotated->scale * e->values[i] * precision, rotated->noise * precision};
        double outside = 1;
        for (int64_t k = 0; k < q; k++)
            outside -= pow(rotated->directions[i + k * rows], 2);
        for (int p = 0; p < 2; p++) {
            images[i + p * rows] = shares[p] * white[i];
            sums[p] += shares[p] * white[i] * white[i] / 2;
            sums[2 + p] += shares[p] * outside / 2;
        }
        sums[4] += shares[0] / 2;
    }
    sum_across(pool.ctx, sums, COUNT_OF(sums));
    if (fabs(sums[2]) < ABSORBED * sums[4])
        memset(images, 0, (size_t)rows * sizeof *images);
    project_off_mean(rotated, 2, images, along);
    double information[4];
    double gradient[2] = {sums[0] - sums[2], sums[1] - sums[3] + absent_rows(e) / 2};
    inner_products(pool.ctx, rows, 2, images, 2, images, information);
    if (likelihood->gradient)
        information_temper(2, sums, gradient, information);
    int first = rotated->scale_is_fixed ? 1 : 0;
    int order = 2 - first;
    for (int j = 0; j < order; j++) {
        if (likelihood->gradient)
            likelihood->gradient[j] = gradient[first + j];
        for (int i = 0; likelihood->information && i < order; i++)
            likelihood->information[i + j * order] = information[first + i + 2 * (first + j)] / 2;
    }
    pool_release(&pool);
    return true;
}

/* Half of the reduction runs at the speed of memory, so it all takes as long as 4 n^3 flops. */
struct estimate eigenbasis_estimate(struct placement place, int64_t n, int64_t count) {
    int64_t block = grid_block(place, n);
    return (struct estimate){.bytes = (double)count * matrix_full_bytes(place, n, n, n) +
                                      matrix_eigen_bytes(place, n, block, true),
                             .work = work_times((double)count, cubic_work(n, 4)),
                             .unindexable = !matrix_eigen_indexable(place, n, block, true)};
}
