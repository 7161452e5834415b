#include "methods/gp/algebra/spread.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "linalg/redistribute.h"
#include "methods/gp/algebra/factors.h"
#include "methods/gp/kernels.h"
#include "solve/gp/spread.h"

#include <math.h>
#include <stdio.h>

bool gp_prior_variances(const model *m, const struct prepared_points *centres,
                        const struct dataset *batch, double *priors) {
    struct pool pool = {.ctx = m->ctx};
    cross_diagonal(prepare_like(&pool, centres, &batch->points), batch->diagonal, priors);
    pool_release(&pool);
    return agree(m->ctx);
}

bool gp_fill_strip(const model *m, struct prepared_points *points, int64_t count,
                   const struct dataset *batch, int64_t first, int64_t columns, double *values) {
    struct pool pool = {.ctx = m->ctx};
    struct prepared_points *strip =
        prepare_shared(&pool, points, &batch->layout, &batch->points, first, columns);
    cross_fill(cross_create(&pool, points, strip), values, count);
    pool_release(&pool);
    return agree(m->ctx);
}

/* The two sides of K, under one group's kernel. */
struct spread_points {
    const model *m;
    const struct dataset *batch;
    struct prepared_points *centres, *new_rows;
};

static bool fill(void *state, enum strip_rows rows, int64_t first, int64_t count, double *values) {
    const struct spread_points *p = state;
    if (rows == TRAINING_ROWS)
        return gp_fill_strip(p->m, p->centres, p->m->layout.count, p->batch, first, count, values);
    return gp_fill_strip(p->m, p->new_rows, p->batch->layout.count, p->batch, first, count, values);
}

/* Release the spread's pool even after a failure. */
static bool open_spread(model *m, int64_t group, const struct dataset *batch, struct spread *s) {
    const struct gp *gp = m->cache;
    *s = (struct spread){.pool = {.ctx = m->ctx},
                         .grid = &gp->grid,
                         .process = gp_process(m, group),
                         .batch = batch,
                         .fill = fill};
    if (!s->process)
        return false;
    struct prepared_points *centres = gp_centres(&s->pool, m, gp_kernel(&s->pool, m, group));
    struct prepared_points *new_rows = prepare_like(&s->pool, centres, &batch->points);
    struct spread_points *points = NEW(&s->pool, 1, struct spread_points);
    double *priors = NEW(&s->pool, batch->layout.count, double);
    if (!agree(m->ctx))
        return false;
    *points =
        (struct spread_points){.m = m, .batch = batch, .centres = centres, .new_rows = new_rows};
    s->state = points;
    s->priors = priors;
    cross_diagonal(new_rows, batch->diagonal, priors);
    return agree(m->ctx);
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
    double lowest = spread_clamp(m->ctx, batch, scale, priors, variances);
    if (lowest == 0)
        return true;
    char fault[64];
    snprintf(fault, sizeof fault, "a row has the negative posterior variance %.3g", lowest);
    return refuse_posterior(m, batch, fault, "ask for no deviations, with --mean-only");
}

static bool find_variances(model *m, struct spread *s, double *variances) {
    struct placement place = s->grid->place;
    int64_t n = m->layout.total;
    int64_t step = spread_step(place, memory_available(m->ctx), n, s->batch->layout.total);
    return memory_require(m->ctx, spread_bytes(place, n, step), "finding the deviations",
                          "use more nodes, a model fitted to fewer rows, or --mean-only") &&
           spread_variances(s, step, variances) &&
           gp_clamp_variances(m, s->batch, 1, s->priors, variances);
}

bool gp_variances_by_factor(model *m, int64_t group, const struct dataset *batch,
                            double *variances) {
    struct spread s;
    bool ok = open_spread(m, group, batch, &s) && find_variances(m, &s, variances);
    pool_release(&s.pool);
    return ok;
}

/* Rank 0 gathers a band of rows and writes it. `blanks` is NaN for the rows without an output. */
static bool write_band(const struct spread *s, const struct matrix *covariance, int64_t first,
                       int64_t rows, const double *blanks, struct sink *sink) {
    struct pool pool = {.ctx = s->pool.ctx};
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
    context *ctx = s->pool.ctx;
    const struct dataset *batch = s->batch;
    int64_t total = batch->layout.total;
    struct sink_column *columns = NEW(&s->pool, total, struct sink_column);
    double *blanks = NEW(&s->pool, total, double);
    if (!agree(ctx))
        return false;
    for (int64_t j = 0; j < total; j++)
        columns[j].name = pool_format(&s->pool, "row_%lld", (long long)j + 1);
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < batch->layout.count; i++)
        if (batch->usable && !batch->usable[i])
            blanks[batch->layout.first + i] = NAN;
    sum_across(ctx, blanks, total);
    struct sink_shape shape = {.number_count = total, .numbers = columns};
    struct sink *sink = NULL;
    if (ctx->rank == 0)
        sink = sink_open(ctx, path, &shape);
    int64_t step = spread_strip_width(s->grid->place, total);
    bool ok = agree(ctx);
    for (int64_t first = 0; ok && first < total; first += step)
        ok = write_band(s, covariance, first, min64(step, total - first), blanks, sink);
    sink_close(sink, ok);
    return agree(ctx);
}

static bool draw_samples(const model *m, int64_t group, struct spread *s,
                         const struct matrix *covariance, const struct gp_joint *joint) {
    const struct gp *gp = m->cache;
    int64_t count = s->batch->layout.count;
    struct spread_sampler sampler;
    if (!spread_sampler_create(s, covariance, joint->samples, &sampler))
        return false;
    if (!sampler.definite)
        return refuse_posterior(m, s->batch,
                                "the posterior covariance is indefinite, and has no samples",
                                "leave out --samples");
    for (int64_t t = 0; t < m->width; t++) {
        if (gp->group_of[t] != group)
            continue;
        uint64_t stream = random_bits(random_stream(m->ctx->seed, "samples"), t);
        double *draws = joint->draws + t * joint->samples * count;
        if (!spread_sample(s, &sampler, stream, draws))
            return false;
        for (int64_t k = 0; k < joint->samples; k++)
            for (int64_t i = 0; i < count; i++)
                draws[i + k * count] += joint->means[i + t * count];
    }
    return true;
}

static bool find_joint(model *m, int64_t group, struct spread *s, const struct gp_joint *joint,
                       double *variances) {
    const struct layout *layout = &s->batch->layout;
    char what[64];
    snprintf(what, sizeof what, "the covariance of %lld rows", (long long)layout->total);
    double bytes =
        spread_joint_bytes(s->grid->place, m->layout.total, layout->total, joint->samples);
    if (!memory_require(m->ctx, bytes, what,
                        "use more nodes, or fewer rows for --samples and --covariance"))
        return false;
    const struct matrix *covariance =
        spread_covariance(s, joint->covariance || joint->rows, variances);
    if (!covariance || !gp_clamp_variances(m, s->batch, 1, s->priors, variances))
        return false;
    if (joint->covariance && !write_covariance(s, covariance, joint->covariance))
        return false;
    if (joint->rows && !matrix_to_rows(covariance, layout, joint->rows))
        return false;
    return joint->samples == 0 || draw_samples(m, group, s, covariance, joint);
}

bool gp_joint_by_factor(model *m, int64_t group, const struct dataset *batch,
                        const struct gp_joint *joint, double *variances) {
    struct spread s;
    bool ok = open_spread(m, group, batch, &s) && find_joint(m, group, &s, joint, variances);
    pool_release(&s.pool);
    return ok;
}

struct estimate gp_spread_estimate(const struct forecast *f, const struct gp_problem *problem,
                                   double room) {
    const struct gp_settings *settings = problem->settings;
    const struct workload *w = f->workload;
    bool joint = gp_joint_option(settings) != NULL;
    struct estimate estimate =
        spread_estimate(f->place, room, problem->rows, w->predicted, joint, settings->samples);

    /* A batch's points and their prepared copy; and those of a strip, which every rank has. */
    int64_t batch = w->predicted;
    if (!joint)
        batch = min64(batch, gp_deviation_rows(w->features, w->columns));
    int64_t strip = min64(batch, spread_strip_width(f->place, problem->rows));
    estimate.bytes +=
        (double)(grid_share(f->place, batch) + strip) * (w->point_bytes + w->packed_bytes);
    return estimate;
}
