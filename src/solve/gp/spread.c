#include "solve/gp/spread.h"

#include "core/collective.h"
#include "core/random.h"
#include "linalg/cost.h"
#include "linalg/entries.h"
#include "linalg/factor/cholesky.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"
#include "linalg/subnormal.h"
#include "linalg/symmetric.h"

#include <float.h>
#include <math.h>

enum { STRIP_COLUMNS = 256, SOLVE_ROWS = 2048, FEWEST_SOLVE_ROWS = 16 };

/* Shares of the prior variance: what sampling adds at first to a covariance that rounding has left
 * singular, and what the rounding of double precision can call for; and a negative variance beyond
 * the rounding of a matrix that is stored in single precision. */
static const double FIRST_JITTER = 1e-12;
static const double ROUNDING_JITTER = 1e-10;
static const double CLEARLY_NEGATIVE = 1e-6;

/* A share of the posterior variance that no practical number of draws would reveal. */
static const double UNSEEN_JITTER = 1e-4;

static struct matrix *create_full(struct spread *s, int64_t rows, int64_t columns) {
    return matrix_create_full(&s->pool, s->grid, rows, rows, columns);
}

static bool allocate_sums(struct spread *s) {
    int64_t count = s->batch->layout.count;
    s->explained = NEW(&s->pool, count, double);
    s->kriged = NEW(&s->pool, count * s->process->system.basis_count, double);
    return agree(s->pool.ctx);
}

/* Every rank holds these values for the batch's rows from `first` on, and keeps its own. */
static void keep_own(const struct layout *layout, int64_t first, int64_t count,
                     const double *values, double *own) {
    int64_t end = min64(first + count, layout->first + layout->count);
    for (int64_t row = max64(first, layout->first); row < end; row++)
        own[row - layout->first] = values[row - first];
}

/* For a strip of K(X, rows): clears the rows that are left out, and finds K(rows, X) U. */
static bool take_in_strip(struct spread *s, int64_t first, int64_t count, double *values) {
    const struct process *process = s->process;
    const struct layout *batch = &s->batch->layout;
    int64_t rows = process->factor.layout->count;
    int64_t q = process->system.basis_count;
    for (int64_t i = 0; i < rows; i++) {
        if (process->system.scale[i] != 0)
            continue;
        for (int64_t j = 0; j < count; j++)
            values[i + j * rows] = 0;
    }
    if (q == 0)
        return true;
    struct pool pool = {.ctx = s->pool.ctx};
    double *products = NEW(&pool, count * q, double);
    bool ok = agree(pool.ctx);
    if (ok)
        inner_products(pool.ctx, rows, count, values, q, process->solved_basis, products);
    for (int64_t k = 0; ok && k < q; k++)
        keep_own(batch, first, count, products + k * count, s->kriged + k * batch->count);
    pool_release(&pool);
    return ok;
}

static bool fill_matrix(struct spread *s, enum strip_rows rows, int64_t first, int64_t columns,
                        const struct matrix *matrix) {
    const struct layout *layout = &s->batch->layout;
    if (rows == TRAINING_ROWS)
        layout = s->process->factor.layout;
    struct pool pool = {.ctx = s->pool.ctx};
    int64_t step = spread_strip_width(s->grid->place, layout->total);
    double *values = NEW(&pool, min64(step, columns) * layout->count, double);
    bool ok = agree(pool.ctx);
    for (int64_t j = 0; ok && j < columns; j += step) {
        int64_t count = min64(step, columns - j);
        ok = s->fill(s->state, rows, first + j, count, values);
        if (ok && rows == TRAINING_ROWS)
            ok = take_in_strip(s, first + j, count, values);
        ok = ok && matrix_set_columns(matrix, j, count, layout, values);
    }
    pool_release(&pool);
    return ok;
}

/* Makes V for the batch's rows from `first` on, and keeps its columns' squares. */
static bool solve_for_rows(struct spread *s, int64_t first, int64_t count, const struct matrix *v) {
    struct pool pool = {.ctx = s->pool.ctx};
    double *squares = NEW(&pool, count, double);
    bool ok = agree(pool.ctx) && fill_matrix(s, TRAINING_ROWS, first, count, v);
    if (ok) {
        bool flushed = subnormals_flush(true);
        matrix_solve_triangular('L', 'N', s->process->factor.lower, v);
        matrix_column_squares(v, STORE_FULL, squares);
        subnormals_flush(flushed);
        keep_own(&s->batch->layout, first, count, squares, s->explained);
    }
    pool_release(&pool);
    return ok;
}

static double variance_of(const struct spread *s, int64_t row) {
    return mean_add_variance(process_mean(s->process, s->process->inverse_r), s->batch, row,
                             s->kriged + row, s->batch->layout.count,
                             s->priors[row] - s->explained[row]);
}

static void write_variances(const struct spread *s, double *variances) {
    for (int64_t i = 0; i < s->batch->layout.count; i++)
        variances[i] = variance_of(s, i);
}

bool spread_variances(struct spread *s, int64_t step, double *variances) {
    int64_t n = s->process->factor.layout->total;
    int64_t total = s->batch->layout.total;
    if (!allocate_sums(s))
        return false;
    struct matrix *v = create_full(s, n, step);
    bool ok = v != NULL;
    for (int64_t first = 0; ok && first < total; first += step) {
        int64_t count = min64(step, total - first);
        matrix_resize(v, n, count);
        ok = solve_for_rows(s, first, count, v);
    }
    if (ok)
        write_variances(s, variances);
    return ok;
}

static bool fill_mean_part(const struct spread *s, const struct matrix *g) {
    struct estimated_mean mean = process_mean(s->process, s->process->inverse_r);
    int64_t count = s->batch->layout.count;
    struct pool pool = {.ctx = s->pool.ctx};
    double *values = NEW(&pool, count * mean.q, double);
    bool ok = agree(pool.ctx);
    for (int64_t j = 0; ok && j < mean.q; j++)
        for (int64_t i = 0; i < count; i++)
            values[i + j * count] = mean_remainder(mean, s->batch, i, j, s->kriged[i + j * count]);
    ok = ok && matrix_from_rows(g, &s->batch->layout, values);
    pool_release(&pool);
    return ok;
}

struct matrix *spread_covariance(struct spread *s, bool whole, double *variances) {
    int64_t total = s->batch->layout.total;
    int64_t q = s->process->system.basis_count;
    if (!allocate_sums(s))
        return NULL;
    struct matrix *v = create_full(s, s->process->factor.layout->total, total);
    struct matrix *covariance = create_full(s, total, total);
    struct matrix *g = create_full(s, total, q);
    if (!g || !solve_for_rows(s, 0, total, v) || !fill_matrix(s, NEW_ROWS, 0, total, covariance) ||
        !fill_mean_part(s, g))
        return NULL;
    bool flushed = subnormals_flush(true);
    matrix_square('T', -1, v, 1, covariance);
    if (q > 0)
        matrix_multiply("NT", 1, g, g, 1, covariance);
    subnormals_flush(flushed);
    matrix_free(&s->pool, v);
    write_variances(s, variances);
    if (whole)
        symmetric_mirror(covariance);
    return covariance;
}

static bool factor_with_jitter(const struct spread *s, const struct matrix *covariance,
                               struct spread_sampler *sampler) {
    context *ctx = s->pool.ctx;
    double prior = 0;
    double posterior = 0;
    for (int64_t i = 0; i < s->batch->layout.count; i++) {
        prior = fmax(prior, s->priors[i]);
        posterior = fmax(posterior, variance_of(s, i));
    }
    posterior = largest_across(ctx, posterior);
    prior = fmax(largest_across(ctx, prior), posterior);
    double unseen = fmin(UNSEEN_JITTER * posterior, CLEARLY_NEGATIVE * prior);
    double most = fmax(ROUNDING_JITTER * prior, unseen);
    double jitter = fmax(FIRST_JITTER * prior, DBL_MIN);
    for (;;) {
        int64_t bad_row = 0;
        matrix_shift(covariance, jitter, sampler->root);
        if (!cholesky_factor(sampler->root, &bad_row))
            return false;
        sampler->definite = bad_row < 0;
        if (sampler->definite || jitter >= most)
            return true;
        jitter = fmin(100 * jitter, most);
    }
}

bool spread_sampler_create(struct spread *s, const struct matrix *covariance, int64_t samples,
                           struct spread_sampler *sampler) {
    int64_t total = s->batch->layout.total;
    sampler->root = create_full(s, total, total);
    sampler->normals = create_full(s, total, samples);
    sampler->draws = create_full(s, total, samples);
    return sampler->draws && factor_with_jitter(s, covariance, sampler);
}

static double draw_normal(const void *state, int64_t row, int64_t column, double value) {
    (void)value;
    return random_normal(random_bits(*(const uint64_t *)state, column), row);
}

bool spread_sample(struct spread *s, const struct spread_sampler *sampler, uint64_t stream,
                   double *draws) {
    matrix_map(sampler->normals, STORE_FULL, draw_normal, &stream);
    matrix_multiply("NN", 1, sampler->root, sampler->normals, 0, sampler->draws);
    return matrix_to_rows(sampler->draws, &s->batch->layout, draws);
}

double spread_clamp(context *ctx, const struct dataset *batch, double scale, const double *priors,
                    double *variances) {
    double lowest = 0;
    for (int64_t i = 0; i < batch->layout.count; i++) {
        bool usable = !batch->usable || batch->usable[i];
        if (usable && variances[i] < -CLEARLY_NEGATIVE * scale * priors[i])
            lowest = fmin(lowest, variances[i]);
        if (variances[i] < 0)
            variances[i] = 0;
    }
    return -largest_across(ctx, -lowest);
}

int64_t spread_strip_width(struct placement place, int64_t n) {
    return grid_block(place, n) * max64(1, STRIP_COLUMNS / grid_block(place, n));
}

/* V; a strip of it, with the two buffers that move it; and the PBLAS's panels. */
double spread_bytes(struct placement place, int64_t n, int64_t rows) {
    double strip = (double)grid_share(place, n) * (double)min64(rows, spread_strip_width(place, n));
    return matrix_full_bytes(place, n, n, rows) + 3 * strip * sizeof(double) +
           cholesky_workspace_bytes(place, n, DOUBLE);
}

double spread_joint_bytes(struct placement place, int64_t n, int64_t rows, int64_t samples) {
    double strips = (double)min64(rows, spread_strip_width(place, rows)) + (double)samples;
    double squares = samples > 0 ? 2 : 1; /* the covariance, and its root */
    return spread_bytes(place, n, rows) + squares * matrix_full_bytes(place, rows, rows, rows) +
           2 * matrix_full_bytes(place, rows, rows, samples) +
           strips * (double)rows * sizeof(double);
}

int64_t spread_step(struct placement place, double room, int64_t n, int64_t rows) {
    int64_t step = min64(rows, SOLVE_ROWS);
    while (step > FEWEST_SOLVE_ROWS && spread_bytes(grid_first(place), n, step) > room)
        step /= 2;
    return step;
}

/* The PBLAS's panels are those that the factorisation used. V is gone before the samples' root is
 * made. */
struct estimate spread_estimate(struct placement place, double room, int64_t n, int64_t rows,
                                bool joint, int64_t samples) {
    double bytes = 0;
    if (joint)
        bytes = spread_joint_bytes(place, n, rows, samples);
    else
        bytes = spread_bytes(place, n, spread_step(place, room, n, rows));
    double spare = cholesky_workspace_bytes(place, n, DOUBLE);
    if (samples > 0)
        spare += matrix_full_bytes(place, min64(n, rows), min64(n, rows), rows);
    double square = (double)n * (double)n;
    double share = dense_time_share(place, DOUBLE, sizeof(double) * square);
    return (struct estimate){
        .bytes = bytes - spare, .spare = spare, .work.flops = share * square * (double)rows};
}
