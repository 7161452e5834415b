#include "methods/gp/posterior.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "kernel/cross.h"
#include "linalg/entries.h"
#include "linalg/factor/cholesky.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"
#include "linalg/subnormal.h"
#include "methods/gp/engines/factors.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SOLVE_ROWS = 2048, FEWEST_SOLVE_ROWS = 16 };

/* Shares of the prior variance: what sampling adds at first to a covariance that rounding has left
 * singular, and what the rounding of double precision can call for; and a negative variance beyond
 * the rounding of a matrix that is stored in single precision. */
static const double FIRST_JITTER = 1e-12;
static const double ROUNDING_JITTER = 1e-10;
static const double CLEARLY_NEGATIVE = 1e-6;

/* A share of the posterior variance that no practical number of draws would reveal. */
static const double UNSEEN_JITTER = 1e-4;

struct spread {
    struct pool pool;
    model *m;
    const struct grid *grid;
    int64_t group;
    const struct process *process;
    const struct dataset *batch;
    struct packed own;   /* the batch's rows on this rank */
    double *priors;      /* k(x, x) */
    double *mean_factor; /* G, the estimated mean's part */
    double *variances;
};

static void find_priors(struct pool *pool, const model *m, const struct dataset *batch,
                        struct packed *own, double *priors) {
    if (!kernel_pack(pool, &m->kernel, &batch->points, m->centers.kind, own))
        return;
    own->diagonal = batch->diagonal;
    cross_diagonal(m->ctx, own, priors);
}

bool gp_prior_variances(const model *m, const struct dataset *batch, double *priors) {
    struct pool pool = {.ctx = m->ctx};
    struct packed own;
    find_priors(&pool, m, batch, &own, priors);
    pool_release(&pool);
    return agree(m->ctx);
}

static bool is_usable(const struct dataset *batch, int64_t row) {
    return !batch->usable || batch->usable[row];
}

static void start_mean_factor(struct spread *s) {
    const struct dataset *batch = s->batch;
    int64_t count = batch->layout.count;
    int64_t q = s->process->system.basis_count;
    for (int64_t k = 0; k < q; k++)
        for (int64_t i = 0; i < count; i++) {
            if (!is_usable(batch, i))
                continue;
            double h = k == 0 ? 1 : batch->trend[i + (k - 1) * count] - s->process->centres[k - 1];
            for (int64_t j = k; j < q; j++)
                s->mean_factor[i + j * count] += h * s->process->whitener[k + j * q];
        }
}

static bool spread_open(model *m, int64_t group, const struct dataset *batch, struct spread *s) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    *s =
        (struct spread){{.ctx = m->ctx}, m, &gp->grid, group, gp_process(m, group), .batch = batch};
    if (!s->process)
        return false;
    s->priors = NEW(&s->pool, count, double);
    s->variances = NEW(&s->pool, count, double);
    s->mean_factor = NEW(&s->pool, count * gp->basis_count, double);
    if (!agree(m->ctx))
        return false;
    find_priors(&s->pool, m, batch, &s->own, s->priors);
    start_mean_factor(s);
    memcpy(s->variances, s->priors, (size_t)count * sizeof(double));
    return agree(m->ctx);
}

/* Subtracts what every rank holds for the batch's rows from `first` on, on their owners. */
static void subtract_own(const struct layout *layout, int64_t first, int64_t count,
                         const double *values, double *own) {
    for (int64_t row = max64(first, layout->first);
         row < min64(first + count, layout->first + layout->count); row++)
        own[row - layout->first] -= values[row - first];
}

/* Fills `values` with K(X, rows) for some of the batch's rows, or else with K(batch, rows). */
static bool fill_strip(struct spread *s, bool training, int64_t first, int64_t count,
                       double *values) {
    model *m = s->m;
    const struct layout *layout = training ? &m->layout : &s->batch->layout;
    int64_t q = training ? s->process->system.basis_count : 0;

    struct pool pool = {.ctx = m->ctx};
    double *lifted = NEW(&pool, count * q, double);
    struct packed rows;
    const struct packed *centers = NULL;
    bool ok = model_pack_rows(m, &pool, s->batch, first, count, &rows, &centers);
    if (ok)
        cross_fill(m->ctx, training ? centers : &s->own, &rows, values, layout->count);
    ok = ok && agree(m->ctx);
    const double *present = s->process->system.scale;
    for (int64_t i = 0; ok && training && i < layout->count; i++)
        for (int64_t j = 0; present[i] == 0 && j < count; j++)
            values[i + j * layout->count] = 0;
    if (ok && q > 0)
        inner_products(m->ctx, layout->count, count, values, q, s->process->lifted, lifted);
    for (int64_t k = 0; ok && k < q; k++)
        subtract_own(&s->batch->layout, first, count, lifted + k * count,
                     s->mean_factor + k * s->batch->layout.count);
    pool_release(&pool);
    return ok;
}

static bool fill(struct spread *s, bool training, int64_t first, int64_t columns,
                 const struct matrix *matrix) {
    const struct layout *layout = training ? &s->m->layout : &s->batch->layout;
    struct pool pool = {.ctx = s->m->ctx};
    int64_t step = gp_strip_width(s->grid->place, layout->total);
    double *values = NEW(&pool, min64(step, columns) * layout->count, double);
    bool ok = agree(pool.ctx);
    for (int64_t j = 0; ok && j < columns; j += step) {
        int64_t count = min64(step, columns - j);
        ok = fill_strip(s, training, first + j, count, values) &&
             matrix_set_columns(matrix, j, count, layout, values);
    }
    pool_release(&pool);
    return ok;
}

/* Makes V for the batch's rows from `first` on, and takes its squares from their variances. */
static bool whiten(struct spread *s, int64_t first, int64_t count, const struct matrix *v) {
    struct pool pool = {.ctx = s->m->ctx};
    double *squares = NEW(&pool, count, double);
    bool ok = agree(pool.ctx) && fill(s, true, first, count, v);
    if (ok) {
        bool flushed = subnormals_flush(true);
        matrix_solve_triangular('L', 'N', s->process->factor.lower, v);
        matrix_column_squares(v, STORE_FULL, squares);
        subnormals_flush(flushed);
        subtract_own(&s->batch->layout, first, count, squares, s->variances);
    }
    pool_release(&pool);
    return ok;
}

/* No kernel gives a posterior like this, so either a file holds no kernel, or the arithmetic has
 * failed. */
static bool refuse_posterior(const model *m, const struct dataset *batch, const char *fault,
                             const char *way_round) {
    if (batch->diagonal)
        return fail(
            m->ctx, MERCER_ERROR_INPUT,
            "%s: its k(x, x) is too small for its row of K(test, train), or the training "
            "matrix is no kernel; correct --test-diagonal, or give --mean-only in its place",
            fault);
    if (kernel_is_taken_on_trust(&m->kernel))
        return fail(m->ctx, MERCER_ERROR_INPUT,
                    "%s, so a precomputed matrix is not positive semidefinite; check it with "
                    "'mercer psd' and correct it, or %s",
                    fault, way_round);
    if (kernel_may_be_indefinite(&m->kernel))
        return fail(m->ctx, MERCER_ERROR_NUMERICAL,
                    "%s, as the kernel is not positive semidefinite on these rows; fit another "
                    "--kernel, or %s",
                    fault, way_round);
    return fail(m->ctx, MERCER_ERROR_NUMERICAL,
                "%s, as the matrix is too ill-conditioned; fit with a larger --noise, or %s", fault,
                way_round);
}

bool gp_clamp_variances(const model *m, const struct dataset *batch, double scale,
                        const double *priors, double *variances) {
    double lowest = 0;
    for (int64_t i = 0; i < batch->layout.count; i++) {
        if (is_usable(batch, i) && variances[i] < -CLEARLY_NEGATIVE * scale * priors[i])
            lowest = fmin(lowest, variances[i]);
        if (variances[i] < 0)
            variances[i] = 0;
    }
    lowest = -largest_across(m->ctx, -lowest);
    if (lowest == 0)
        return true;
    char fault[64];
    snprintf(fault, sizeof fault, "a row has the negative posterior variance %.3g", lowest);
    return refuse_posterior(m, batch, fault, "ask for no deviations, with --mean-only");
}

/* With the estimated mean's part. */
static double variance_of(const struct spread *s, int64_t row) {
    double variance = s->variances[row];
    for (int64_t k = 0; k < s->process->system.basis_count; k++)
        variance += pow(s->mean_factor[row + k * s->batch->layout.count], 2);
    return variance;
}

static bool finish_variances(const struct spread *s, double *variances) {
    for (int64_t i = 0; i < s->batch->layout.count; i++)
        variances[i] = variance_of(s, i);
    return gp_clamp_variances(s->m, s->batch, 1, s->priors, variances);
}

static double joint_bytes(struct placement place, int64_t n, int64_t rows, int64_t samples) {
    double strips = (double)min64(rows, gp_strip_width(place, rows)) + (double)samples;
    return gp_deviation_bytes(place, n, rows) +
           (1 + (samples > 0)) * matrix_full_bytes(place, rows, rows, rows) +
           2 * matrix_full_bytes(place, rows, rows, samples) +
           strips * (double)rows * sizeof(double);
}

/* The one decision of how many rows to solve for at once. */
static int64_t choose_step(struct placement place, double room, int64_t n, int64_t rows) {
    int64_t step = min64(rows, SOLVE_ROWS);
    while (step > FEWEST_SOLVE_ROWS && gp_deviation_bytes(grid_first(place), n, step) > room)
        step /= 2;
    return step;
}

/* The PBLAS's panels are those that the factorisation used. V is gone before the samples' root is
 * made. */
struct estimate gp_spread_estimate(struct placement place, double room, int64_t n, int64_t rows,
                                   bool joint, int64_t samples) {
    double bytes = joint ? joint_bytes(place, n, rows, samples)
                         : gp_deviation_bytes(place, n, choose_step(place, room, n, rows));
    double spare = cholesky_workspace_bytes(place, n, DOUBLE);
    if (samples > 0)
        spare += matrix_full_bytes(place, min64(n, rows), min64(n, rows), rows);
    return (struct estimate){
        .bytes = bytes - spare, .spare = spare, .work.flops = (double)n * (double)n * (double)rows};
}

static struct matrix *create_full(struct spread *s, int64_t rows, int64_t columns) {
    return matrix_create_full(&s->pool, s->grid, rows, rows, columns);
}

bool gp_variances(model *m, int64_t group, const struct dataset *batch, double *variances) {
    int64_t n = m->layout.total;
    int64_t total = batch->layout.total;
    struct spread s;
    bool ok = spread_open(m, group, batch, &s);
    int64_t step = ok ? choose_step(s.grid->place, memory_available(m->ctx), n, total) : 0;
    ok = ok && memory_require(m->ctx, gp_deviation_bytes(s.grid->place, n, step),
                              "finding the deviations",
                              "use more nodes, a model fitted to fewer rows, or --mean-only");
    struct matrix *v = ok ? create_full(&s, n, step) : NULL;
    ok = v != NULL;
    for (int64_t first = 0; ok && first < total; first += step) {
        matrix_resize(v, n, min64(step, total - first));
        ok = whiten(&s, first, min64(step, total - first), v);
    }
    ok = ok && finish_variances(&s, variances);
    pool_release(&s.pool);
    return ok;
}

/* The lower triangle, or all of it if `whole`. */
static struct matrix *find_covariance(struct spread *s, bool whole) {
    int64_t total = s->batch->layout.total;
    int64_t q = s->process->system.basis_count;
    struct matrix *v = create_full(s, s->m->layout.total, total);
    struct matrix *covariance = create_full(s, total, total);
    struct matrix *g = create_full(s, total, q);
    if (!g || !whiten(s, 0, total, v) || !fill(s, false, 0, total, covariance) ||
        !matrix_from_rows(g, &s->batch->layout, s->mean_factor))
        return NULL;
    bool flushed = subnormals_flush(true);
    if (whole)
        matrix_multiply("TN", -1, v, v, 1, covariance);
    else
        matrix_square('T', -1, v, 1, covariance);
    if (q > 0)
        matrix_multiply("NT", 1, g, g, 1, covariance);
    subnormals_flush(flushed);
    matrix_free(&s->pool, v);
    return covariance;
}

/* Rank 0 gathers a band of rows and writes it. `blanks` is NaN for the rows without an output. */
static bool write_band(const struct spread *s, const struct matrix *covariance, int64_t first,
                       int64_t rows, const double *blanks, struct sink *sink) {
    struct pool pool = {.ctx = s->m->ctx};
    int64_t total = s->batch->layout.total;
    int64_t count = pool.ctx->rank == 0 ? rows : 0;
    double *values = NEW(&pool, count * total, double);
    struct layout layout;
    bool ok = layout_from_count(&pool, count, &layout) &&
              matrix_get_rows(covariance, first, &layout, values);
    for (int64_t j = 0; ok && j < total; j++)
        for (int64_t i = 0; i < count; i++)
            values[i + j * count] += blanks[first + i] + blanks[j];
    if (ok && sink)
        sink_write(sink, count, NULL, values);
    pool_release(&pool);
    return agree(pool.ctx);
}

static bool write_covariance(struct spread *s, const struct matrix *covariance, const char *path) {
    context *ctx = s->m->ctx;
    const struct layout *layout = &s->batch->layout;
    int64_t total = layout->total;
    struct sink_column *columns = NEW(&s->pool, total, struct sink_column);
    double *blanks = NEW(&s->pool, total, double);
    for (int64_t j = 0; columns && j < total; j++)
        columns[j].name = pool_format(&s->pool, "row_%lld", (long long)j + 1);
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        blanks[layout->first + i] = is_usable(s->batch, i) ? 0 : NAN;
    sum_across(ctx, blanks, total);
    struct sink_shape shape = {.number_count = total, .numbers = columns};
    struct sink *sink = ctx->rank == 0 ? sink_open(ctx, path, &shape) : NULL;
    int64_t step = gp_strip_width(s->grid->place, total);
    bool ok = agree(ctx);
    for (int64_t first = 0; ok && first < total; first += step)
        ok = write_band(s, covariance, first, min64(step, total - first), blanks, sink);
    sink_close(sink, ok);
    return agree(ctx);
}

/* Leaves a Cholesky factor in the lower triangle of `root`. */
static bool find_root(struct spread *s, const struct matrix *covariance,
                      const struct matrix *root) {
    context *ctx = s->m->ctx;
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
        matrix_shift(covariance, jitter, root);
        if (!cholesky_factor(root, &bad_row))
            return false;
        if (bad_row < 0)
            return true;
        if (jitter >= most)
            return refuse_posterior(s->m, s->batch,
                                    "the posterior covariance is indefinite, and has no samples",
                                    "leave out --samples");
        jitter = fmin(100 * jitter, most);
    }
}

static double draw_normal(const void *state, int64_t row, int64_t column, double value) {
    (void)value;
    return random_normal(random_bits(*(const uint64_t *)state, column), row);
}

static bool draw_samples(struct spread *s, const struct matrix *covariance,
                         const struct gp_joint *joint) {
    const model *m = s->m;
    const struct gp *gp = m->cache;
    const struct layout *layout = &s->batch->layout;
    struct matrix *root = create_full(s, layout->total, layout->total);
    struct matrix *normals = create_full(s, layout->total, joint->samples);
    struct matrix *draws = create_full(s, layout->total, joint->samples);
    bool ok = draws && find_root(s, covariance, root);
    for (int64_t t = 0; ok && t < m->width; t++) {
        if (gp->group_of[t] != s->group)
            continue;
        uint64_t target = random_bits(random_stream(m->ctx->seed, "samples"), t);
        matrix_map(normals, STORE_FULL, draw_normal, &target);
        matrix_multiply("NN", 1, root, normals, 0, draws);
        double *out = joint->draws + t * joint->samples * layout->count;
        ok = matrix_to_rows(draws, layout, out);
        for (int64_t k = 0; k < joint->samples; k++)
            for (int64_t i = 0; i < layout->count; i++)
                out[i + k * layout->count] += joint->means[i + t * layout->count];
    }
    return ok;
}

bool gp_joint(model *m, int64_t group, const struct dataset *batch, const struct gp_joint *joint,
              double *variances) {

    int64_t total = batch->layout.total;
    char what[64];
    snprintf(what, sizeof what, "the covariance of %lld rows", (long long)total);
    struct spread s;

    bool ok =
        spread_open(m, group, batch, &s) &&
        memory_require(m->ctx, joint_bytes(s.grid->place, m->layout.total, total, joint->samples),
                       what, "use more nodes, or fewer rows for --samples and --covariance");
    const struct matrix *covariance =
        ok ? find_covariance(&s, joint->covariance || joint->rows) : NULL;
    ok = covariance && finish_variances(&s, variances) &&
         (!joint->covariance || write_covariance(&s, covariance, joint->covariance)) &&
         (!joint->rows || matrix_to_rows(covariance, &batch->layout, joint->rows)) &&
         (!joint->samples || draw_samples(&s, covariance, joint));
    pool_release(&s.pool);
    return ok;
}
