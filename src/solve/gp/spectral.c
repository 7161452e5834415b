#include "solve/gp/spectral.h"

#include "core/collective.h"
#include "solve/gp/held_out.h"

#include <math.h>
#include <string.h>

/* The columns that a strip meets in one product. */
enum { PRODUCT_COLUMNS = 256 };

static context *context_of(const struct spectral_targets *targets) {
    return targets->eigenbasis->process.pool.ctx;
}

bool spectral_rotate(const struct spectral_targets *targets, enum rotation rotation,
                     double *values) {
    int64_t rows = targets->eigenbasis->layout->count;
    size_t bytes = (size_t)rows * sizeof *values;
    struct pool pool = {.ctx = context_of(targets)};
    double *together = NEW(&pool, rows * targets->count, double);
    bool ok = agree(pool.ctx);
    for (int64_t k = 0; ok && k < targets->count; k++)
        memcpy(together + k * rows, values + targets->list[k].column * rows, bytes);
    ok = ok && eigenbasis_rotate(targets->eigenbasis, rotation, targets->count, together);
    for (int64_t k = 0; ok && k < targets->count; k++)
        memcpy(values + targets->list[k].column * rows, together + k * rows, bytes);
    pool_release(&pool);
    return ok;
}

struct finished_solve spectral_check(const struct eigenbasis *eigenbasis,
                                     const struct spectral_solution *solution, double *image) {
    const struct linear_system *system = &eigenbasis->process.system;
    const struct spectral_solution *s = solution;
    context *ctx = eigenbasis->process.pool.ctx;
    int64_t rows = eigenbasis->layout->count;
    for (int64_t i = 0; i < rows; i++) {
        image[i] = s->values[i] - s->scale * image[i] - s->row_noise[i] * s->alpha[i];
        for (int64_t k = 0; k < system->basis_count; k++)
            image[i] -= system->basis[i + k * rows] * s->b[k];
        image[i] *= system->scale[i];
    }
    double error = 0;
    double size = 0;
    column_norms(ctx, rows, 1, image, &error);
    column_norms(ctx, rows, 1, s->values, &size);
    return (struct finished_solve){.residual = size > 0 ? error / size : 0,
                                   .shift = s->noise,
                                   .trace = s->scale *
                                            accurate_total(ctx, rows, eigenbasis->values, NULL)};
}

static bool rotated_process_of(struct pool *pool, const struct spectral_targets *targets, int64_t k,
                               struct rotated_process *rotated) {
    const struct spectral_target *target = &targets->list[k];
    return rotated_create(pool, targets->eigenbasis, target->scale, target->noise, rotated);
}

/* Column j of U = D^-1/2 Z, still rotated. */
static void write_solved_basis(const struct rotated_process *rotated, int64_t j, double *column) {
    int64_t rows = rotated->eigenbasis->layout->count;
    for (int64_t i = 0; i < rows; i++)
        column[i] = rotated->inverse_roots[i] * rotated->directions[i + j * rows];
}

/* Takes the squares of column j of each target's U from its column of `precisions`. */
static bool subtract_mean_column(const struct spectral_targets *targets, int64_t j, double *work,
                                 double *precisions) {
    int64_t rows = targets->eigenbasis->layout->count;
    bool ok = true;
    for (int64_t k = 0; ok && k < targets->count; k++) {
        struct pool pool = {.ctx = context_of(targets)};
        struct rotated_process rotated;
        ok = rotated_process_of(&pool, targets, k, &rotated);
        if (ok)
            write_solved_basis(&rotated, j, work + targets->list[k].column * rows);
        pool_release(&pool);
    }
    if (!ok || !spectral_rotate(targets, FROM_EIGENBASIS, work))
        return false;
    for (int64_t k = 0; k < targets->count; k++) {
        int64_t start = targets->list[k].column * rows;
        for (int64_t at = start; at < start + rows; at++)
            precisions[at] -= work[at] * work[at];
    }
    return true;
}

/* The diagonal of P = A^-1 - U U^T. */
static bool find_precisions(const struct spectral_targets *targets, double *work,
                            double *precisions) {
    const struct eigenbasis *e = targets->eigenbasis;
    int64_t rows = e->layout->count;
    for (int64_t k = 0; k < targets->count; k++) {
        const struct spectral_target *target = &targets->list[k];
        double *column = precisions + target->column * rows;
        for (int64_t i = 0; i < rows; i++)
            column[i] = 1 / (target->scale * e->values[i] + target->noise);
    }
    bool ok = spectral_rotate(targets, DIAGONAL_FROM_EIGENBASIS, precisions);
    for (int64_t j = 0; ok && j < e->process.system.basis_count; j++)
        ok = subtract_mean_column(targets, j, work, precisions);
    return ok;
}

bool spectral_leave_out(const struct spectral_targets *targets, const double *alpha, double *errors,
                        double *variances) {
    const struct eigenbasis *e = targets->eigenbasis;
    const struct held_out single_rows = {0};
    int64_t rows = e->layout->count;
    struct pool pool = {.ctx = context_of(targets)};
    bool *possible = NEW(&pool, rows, bool);
    bool ok = agree(pool.ctx) && find_precisions(targets, errors, variances) &&
              held_out_possible(&e->process, e->layout, &single_rows, possible);
    for (int64_t k = 0; ok && k < targets->count; k++) {
        int64_t start = targets->list[k].column * rows;
        struct held_out job = {.columns = 1, .alpha = alpha + start};
        job.errors = errors + start;
        job.variances = variances + start;
        held_out_from_precisions(rows, possible, &job);
    }
    pool_release(&pool);
    return ok;
}

/* Sums over the rotated rows, for some targets and a strip's rows. All ranks have them. */
struct strip_sums {
    struct rotated_process *rotated; /* per target */
    double *explained;               /* |D^-1/2 C|^2: a column per target */
    double *mean_parts;              /* s C^T D^-1/2 Z: q columns per target */
};

static bool sum_over_rows(struct pool *pool, const struct spectral_targets *targets,
                          const struct spectral_strip *strip, struct strip_sums *sums) {
    int64_t rows = targets->eigenbasis->layout->count;
    int64_t q = targets->eigenbasis->process.system.basis_count;
    int64_t count = targets->count;
    double *precisions = NEW(pool, rows * count, double);
    double *solved_bases = NEW(pool, rows * count * q, double);
    *sums = (struct strip_sums){.rotated = NEW(pool, count, struct rotated_process),
                                .explained = NEW(pool, strip->count * count, double),
                                .mean_parts = NEW(pool, strip->count * count * q, double)};
    if (!agree(pool->ctx))
        return false;
    for (int64_t k = 0; k < count; k++) {
        struct rotated_process *rotated = &sums->rotated[k];
        if (!rotated_process_of(pool, targets, k, rotated))
            return false;
        for (int64_t i = 0; i < rows; i++)
            precisions[i + k * rows] = pow(rotated->inverse_roots[i], 2);
        for (int64_t j = 0; j < q; j++)
            write_solved_basis(rotated, j, solved_bases + (j + k * q) * rows);
    }
    inner_products(pool->ctx, rows, strip->count, strip->squares, count, precisions,
                   sums->explained);
    if (q > 0)
        inner_products(pool->ctx, rows, strip->count, strip->cross, count * q, solved_bases,
                       sums->mean_parts);
    int64_t each = strip->count * q;
    for (int64_t k = 0; k < count; k++)
        for (int64_t at = k * each; at < (k + 1) * each; at++)
            sums->mean_parts[at] *= targets->list[k].scale;
    return true;
}

/* For the strip's rows that lie on this rank.  */
static void amend_target(const struct spectral_strip *strip, const struct strip_sums *sums,
                         int64_t k, double *variances) {
    const struct rotated_process *rotated = &sums->rotated[k];
    struct estimated_mean mean = process_mean(&rotated->eigenbasis->process, rotated->inverse_r);
    const struct layout *layout = &strip->batch->layout;
    const double *kriged = sums->mean_parts + k * mean.q * strip->count;
    double scale = rotated->scale;
    int64_t end = min64(strip->first + strip->count, layout->first + layout->count);
    for (int64_t row = max64(strip->first, layout->first); row < end; row++) {
        int64_t own = row - layout->first;
        int64_t place = row - strip->first;
        variances[own] -= scale * (scale * sums->explained[place + k * strip->count]);
        variances[own] = mean_add_variance(mean, strip->batch, own, kriged + place, strip->count,
                                           variances[own]);
    }
}

static bool amend_targets(const struct spectral_targets *targets,
                          const struct spectral_strip *strip, double *variances) {
    struct pool pool = {.ctx = context_of(targets)};
    struct strip_sums sums;
    bool ok = sum_over_rows(&pool, targets, strip, &sums);
    for (int64_t k = 0; ok && k < targets->count; k++)
        amend_target(strip, &sums, k,
                     variances + targets->list[k].column * strip->batch->layout.count);
    pool_release(&pool);
    return ok;
}

bool spectral_variances(const struct spectral_targets *targets, const struct spectral_strip *strip,
                        double *variances) {
    const struct eigenbasis *e = targets->eigenbasis;
    if (!eigenbasis_rotate(e, INTO_EIGENBASIS, strip->count, strip->cross))
        return false;
    for (int64_t i = 0; i < e->layout->count * strip->count; i++)
        strip->squares[i] = strip->cross[i] * strip->cross[i];
    int64_t step = ceil_div(PRODUCT_COLUMNS, e->process.system.basis_count + 1);
    bool ok = true;
    for (int64_t first = 0; ok && first < targets->count; first += step) {
        struct spectral_targets some = {.eigenbasis = e,
                                        .count = min64(step, targets->count - first),
                                        .list = targets->list + first};
        ok = amend_targets(&some, strip, variances);
    }
    return ok;
}
