/* The engine of targets whose kernels are multiples of one: an eigendecomposition for each pattern
 * of missing values serves all their searches, fits and deviations. Folds and samples are left to
 * the dense factor. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "kernel/cross.h"
#include "methods/gp/engines/engine.h"
#include "methods/gp/engines/gaps.h"
#include "methods/gp/separate.h"
#include "operator/gram.h"
#include "solve/gp/eigenbasis.h"
#include "solve/gp/held_out.h"
#include "solve/residual.h"

#include <math.h>
#include <string.h>

/* The rows whose deviations are found at once, and the columns that they meet in one product. */
enum { STRIP_ROWS = 512, PRODUCT_COLUMNS = 256 };

/* The cache's state. Each group is one target. */
struct shared_spectra {
    struct eigenbasis *bases; /* per pattern */
    double *values;           /* in a fit: the targets, rotated */
};

static int64_t first_with(const struct gp *gp, int64_t pattern) {
    int64_t t = 0;
    while (t < gp->group_count && gp->groups[t].pattern != pattern)
        t++;
    return t;
}

static void release(model *m) {
    struct gp *gp = m->cache;
    struct shared_spectra *sharing = gp->state;
    for (int64_t p = 0; sharing && p < gp->pattern_count; p++)
        process_release(&sharing->bases[p].process);
    gp->state = NULL;
}

/* The noise of each pattern's first target tells the rows' weights. */
static bool decompose(model *m) {
    struct gp *gp = m->cache;
    int64_t rows = m->layout.count;
    struct pool pool = {.ctx = m->ctx};
    struct shared_spectra *sharing = NEW(&m->pool, 1, struct shared_spectra);
    struct eigenbasis *bases = NEW(&m->pool, gp->pattern_count, struct eigenbasis);
    double *noise = NEW(&pool, rows, double);
    struct linear_operator *gram = agree(m->ctx) ? gp_gram(m, GP_BASE) : NULL;
    bool ok = gram != NULL;
    if (ok) {
        sharing->bases = bases;
        gp->state = sharing;
    }
    for (int64_t p = 0; ok && p < gp->pattern_count; p++) {
        int64_t t = first_with(gp, p);
        for (int64_t i = 0; i < rows; i++)
            noise[i] = m->extras[i + t * rows] / gp->groups[t].noise;
        ok = eigenbasis_create(gram, noise, gp->basis_count, m->extras + gp->group_count * rows,
                               &bases[p]);
    }
    gram_release(&gram);
    pool_release(&pool);
    if (!ok)
        release(m);
    return ok;
}

/* Rotates a column per target, each by its own pattern's basis. */
static bool rotate_targets(const model *m, char op, double *values) {
    const struct gp *gp = m->cache;
    const struct shared_spectra *sharing = gp->state;
    int64_t rows = m->layout.count;
    size_t bytes = (size_t)rows * sizeof *values;
    struct pool pool = {.ctx = m->ctx};
    double *together = NEW(&pool, rows * m->width, double);
    bool ok = agree(m->ctx);
    for (int64_t p = 0; ok && p < gp->pattern_count; p++) {
        int64_t count = 0;
        for (int64_t t = 0; t < m->width; t++)
            if (gp->groups[t].pattern == p)
                memcpy(together + count++ * rows, values + t * rows, bytes);
        ok = eigenbasis_rotate(&sharing->bases[p], op, count, together);
        for (int64_t t = m->width - 1; t >= 0; t--)
            if (gp->groups[t].pattern == p)
                memcpy(values + t * rows, together + --count * rows, bytes);
    }
    pool_release(&pool);
    return ok;
}

static bool prepare(struct gp_fit *f) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    double *values = NEW(&f->fit->pool, rows * m->width, double);
    for (int64_t t = 0; values && t < m->width; t++) {
        f->gp->groups[t].noise = 1;
        observations_noise(&f->observations, t, 1, m->extras + t * rows);
        memcpy(values + t * rows, f->observations.groups[t].values, (size_t)rows * sizeof *values);
    }
    if (!decompose(m))
        return false;
    ((struct shared_spectra *)f->gp->state)->values = values;
    return rotate_targets(m, 'T', values) && (!gp_searches_fewer_rows(f) || gp_gaps_prepare(f));
}

static const struct eigenbasis *basis_of(const struct gp *gp, int64_t target) {
    return &((const struct shared_spectra *)gp->state)->bases[gp->groups[target].pattern];
}

static bool rotate_process(struct pool *pool, const struct gp *gp, int64_t target,
                           struct rotated_process *rotated) {
    const struct gp_group *group = &gp->groups[target];
    return rotated_create(pool, basis_of(gp, target), group->scale, group->noise, rotated);
}

static const double *rotated_values(const struct gp_fit *f, int64_t target) {
    return ((const struct shared_spectra *)f->gp->state)->values +
           target * f->fit->model->layout.count;
}

static bool find_likelihood(struct gp_fit *f, int64_t target,
                            const struct likelihood_problem *problem,
                            struct likelihood *likelihood) {
    if (gp_searches_fewer_rows(f)) /* the decomposition holds rows that the search does not see */
        return gp_gaps_likelihood(f, target, problem, likelihood);
    return gp_rotated_likelihood(f, basis_of(f->gp, target), rotated_values(f, target),
                                 problem->noise, likelihood);
}

static struct estimate likelihood_cost(struct placement place, int64_t n, int64_t targets) {
    (void)targets;
    return (struct estimate){.bytes = 8 * sizeof(double) * (double)grid_share(place, n)};
}

static bool condition_target(struct gp_fit *f, int64_t t, double *b) {
    model *m = f->fit->model;
    struct pool pool = {.ctx = m->ctx};
    struct rotated_process rotated;
    const struct process *process = &basis_of(f->gp, t)->process;
    bool ok = rotate_process(&pool, f->gp, t, &rotated) &&
              rotated_solve(&rotated, rotated_values(f, t), m->coefficients + t * m->layout.count,
                            b, &f->likelihoods[t]);
    if (ok) {
        gp_set_mean(f, t, f->observations.groups[t].averages[0], process, b);
        process_mean_errors(process, rotated.whitener, f->mean_errors + t * f->gp->basis_count);
    }
    pool_release(&pool);
    return ok;
}

/* Given K alpha, which it overwrites. This is what vouches for the decomposition. */
static bool check_target(struct gp_fit *f, int64_t t, const double *b, double *image) {
    const model *m = f->fit->model;
    const struct linear_system *system = &basis_of(f->gp, t)->process.system;
    int64_t rows = m->layout.count;
    const double *alpha = m->coefficients + t * rows;
    const double *values = f->observations.groups[t].values;
    double scale = f->gp->groups[t].scale;
    f->norms[t] = sqrt(fmax(0, scale * accurate_total(m->ctx, rows, alpha, image)));
    for (int64_t i = 0; i < rows; i++) {
        image[i] = values[i] - scale * image[i] - m->extras[i + t * rows] * alpha[i];
        for (int64_t k = 0; k < system->basis_count; k++)
            image[i] -= system->basis[i + k * rows] * b[k];
        image[i] *= system->scale[i];
    }
    double norms[2];
    column_norms(m->ctx, rows, 1, image, &norms[0]);
    column_norms(m->ctx, rows, 1, values, &norms[1]);
    f->residuals[t] = norms[1] > 0 ? norms[0] / norms[1] : 0;
    struct finished_solve solve = {
        .residual = f->residuals[t],
        .limit = f->settings.linear.rounding_limit,
        .shift = f->gp->groups[t].noise,
        .trace = scale * accurate_total(m->ctx, rows, basis_of(f->gp, t)->values, NULL)};
    return residual_accept(m->ctx, solve);
}

static bool condition(struct gp_fit *f) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    int64_t q = f->gp->basis_count;
    struct pool pool = {.ctx = m->ctx};
    enum phase outer = phase_enter(m->ctx, PHASE_SOLVE);
    double *b = NEW(&pool, q * m->width, double);
    double *images = NEW(&pool, rows * m->width, double);
    bool ok = agree(m->ctx);
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = condition_target(f, t, b + t * q);
    struct linear_operator *gram =
        ok && rotate_targets(m, 'N', m->coefficients) ? gp_gram(m, GP_BASE) : NULL;
    ok = gram && operator_apply(gram, RECOMPUTED, m->width, m->coefficients, images);
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = check_target(f, t, b + t * q, images + t * rows);
    f->has_likelihood = true;
    report_text(m->ctx, "solver", "dense");
    gram_release(&gram);
    phase_leave(m->ctx, outer);
    pool_release(&pool);
    return ok;
}

/* The diagonal of P is that of A^-1, less the squares of each row of U. Column k of every target's
 * U is rotated back in one product. */
static bool subtract_mean_part(const struct gp_fit *f, int64_t k, double *work,
                               double *precisions) {
    const model *m = f->fit->model;
    int64_t rows = m->layout.count;
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t++) {
        struct pool pool = {.ctx = m->ctx};
        struct rotated_process rotated;
        ok = rotate_process(&pool, f->gp, t, &rotated);
        for (int64_t i = 0; ok && i < rows; i++)
            work[i + t * rows] = rotated.whitening[i] * rotated.directions[i + k * rows];
        pool_release(&pool);
    }
    ok = ok && rotate_targets(m, 'N', work);
    for (int64_t i = 0; ok && i < rows * m->width; i++)
        precisions[i] -= work[i] * work[i];
    return ok;
}

static bool hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances) {
    if (folds && folds->count > 0)
        return dense_engine.hold_out(f, folds, errors, variances);
    const model *m = f->fit->model;
    const struct gp *gp = f->gp;
    int64_t rows = m->layout.count;
    struct pool pool = {.ctx = m->ctx};
    bool *possible = NEW(&pool, rows * gp->pattern_count, bool);
    for (int64_t t = 0; t < m->width; t++)
        for (int64_t i = 0; i < rows; i++)
            variances[i + t * rows] =
                1 / (gp->groups[t].scale * basis_of(gp, t)->values[i] + gp->groups[t].noise);
    bool ok = rotate_targets(m, 'S', variances);
    for (int64_t k = 0; ok && k < gp->basis_count; k++)
        ok = subtract_mean_part(f, k, errors, variances);
    for (int64_t p = 0; ok && p < gp->pattern_count; p++)
        ok = held_out_possible(&basis_of(gp, first_with(gp, p))->process, &m->layout,
                               &(struct held_out){0}, possible + p * rows);
    for (int64_t t = 0; ok && t < m->width; t++)
        for (int64_t i = 0, at = t * rows; i < rows; i++, at++) {
            bool held = possible[i + gp->groups[t].pattern * rows] && variances[at] > 0;
            variances[at] = held ? 1 / variances[at] : NAN;
            errors[at] = m->coefficients[at] * variances[at];
        }
    pool_release(&pool);
    return ok;
}

/* Some of a batch's rows against the centres, for one pattern. */
struct rotated_strip {
    model *m;
    const struct dataset *batch;
    int64_t first, count;
    double *cross, *squares; /* C = Q^T W^1/2 K(X, rows), and its entries squared */
    double *variances;       /* per target, from the prior's on */
};

/* With s for the scale, the variance loses s^2 |D^-1/2 C|^2 and gains |h R^-1 - s C^T D^-1/2 Z|^2.
 */
static void amend_target(const struct rotated_strip *s, int64_t t, const double *whitener,
                         const double *explained, const double *lifted) {
    const struct gp *gp = s->m->cache;
    const struct layout *layout = &s->batch->layout;
    const double *centres = basis_of(gp, t)->process.centres;
    int64_t q = gp->basis_count;
    double scale = gp->groups[t].scale;
    for (int64_t row = max64(s->first, layout->first);
         row < min64(s->first + s->count, layout->first + layout->count); row++) {
        int64_t i = row - layout->first;
        double *variance = &s->variances[i + t * layout->count];
        *variance -= scale * (scale * explained[row - s->first]);
        for (int64_t j = 0; j < q; j++) {
            double g = whitener[j * q] - scale * lifted[row - s->first + j * s->count];
            for (int64_t k = 1; k <= j; k++)
                g += (s->batch->trend[i + (k - 1) * layout->count] - centres[k - 1]) *
                     whitener[k + j * q];
            *variance += g * g;
        }
    }
}

static bool amend_targets(const struct rotated_strip *s, int64_t count, const int64_t *targets) {
    const struct gp *gp = s->m->cache;
    int64_t rows = s->m->layout.count;
    int64_t q = gp->basis_count;
    struct pool pool = {.ctx = s->m->ctx};
    struct rotated_process *rotated = NEW(&pool, count, struct rotated_process);
    double *precisions = NEW(&pool, rows * count, double);
    double *directions = NEW(&pool, rows * count * q, double);
    double *explained = NEW(&pool, s->count * count, double);
    double *lifted = NEW(&pool, s->count * count * q, double);
    bool ok = agree(pool.ctx);
    for (int64_t c = 0; ok && c < count; c++) {
        ok = rotate_process(&pool, gp, targets[c], &rotated[c]);
        for (int64_t i = 0; ok && i < rows; i++) {
            precisions[i + c * rows] = pow(rotated[c].whitening[i], 2);
            for (int64_t k = 0; k < q; k++)
                directions[i + (k + c * q) * rows] =
                    rotated[c].whitening[i] * rotated[c].directions[i + k * rows];
        }
    }
    if (ok)
        inner_products(pool.ctx, rows, s->count, s->squares, count, precisions, explained);
    if (ok && q > 0)
        inner_products(pool.ctx, rows, s->count, s->cross, count * q, directions, lifted);
    for (int64_t c = 0; ok && c < count; c++)
        amend_target(s, targets[c], rotated[c].whitener, explained + c * s->count,
                     lifted + c * q * s->count);
    pool_release(&pool);
    return ok;
}

static bool amend_strip(const struct rotated_strip *s, int64_t pattern) {
    model *m = s->m;
    const struct gp *gp = m->cache;
    int64_t rows = m->layout.count;
    struct pool pool = {.ctx = m->ctx};
    struct packed points;
    const struct packed *centers = NULL;
    bool ok = model_pack_rows(m, &pool, s->batch, s->first, s->count, &points, &centers);
    if (ok)
        cross_fill(m->ctx, centers, &points, s->cross, rows);
    pool_release(&pool);
    ok = ok && eigenbasis_rotate(basis_of(gp, first_with(gp, pattern)), 'T', s->count, s->cross);
    for (int64_t i = 0; ok && i < rows * s->count; i++)
        s->squares[i] = s->cross[i] * s->cross[i];
    int64_t targets[PRODUCT_COLUMNS];
    int64_t count = 0;
    for (int64_t t = 0; ok && t < m->width; t++) {
        if (gp->groups[t].pattern == pattern)
            targets[count++] = t;
        if (count > 0 && (t == m->width - 1 || count * (gp->basis_count + 1) >= PRODUCT_COLUMNS)) {
            ok = amend_targets(s, count, targets);
            count = 0;
        }
    }
    return ok;
}

static bool has_room(model *m) {
    struct gp *gp = m->cache;
    struct estimate estimate =
        eigenbasis_estimate(grid_placement(m->ctx), m->layout.total, gp->pattern_count);
    return memory_fits(m->ctx, estimate.bytes) && !estimate.unindexable;
}

static bool find_variances(model *m, const struct dataset *batch, double *variances) {
    struct gp *gp = m->cache;
    if (!gp->state && !has_room(m)) {
        gp->engine = &dense_engine;
        return dense_engine.variances(m, batch, variances);
    }
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    int64_t total = batch->layout.total;
    int64_t size = m->layout.count * min64(total, STRIP_ROWS);
    struct rotated_strip s = {m, batch, .cross = NEW(&pool, size, double),
                              .squares = NEW(&pool, size, double), .variances = variances};
    double *priors = NEW(&pool, count, double);
    gp_select(m, GP_BASE);
    bool ok = agree(m->ctx) && (gp->state || decompose(m)) && gp_prior_variances(m, batch, priors);
    for (int64_t t = 0; ok && t < m->width; t++)
        for (int64_t i = 0; i < count; i++)
            variances[i + t * count] = gp->groups[t].scale * priors[i];
    for (; ok && s.first < total; s.first += STRIP_ROWS) {
        s.count = min64(STRIP_ROWS, total - s.first);
        for (int64_t p = 0; ok && p < gp->pattern_count; p++)
            ok = amend_strip(&s, p);
    }
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = gp_clamp_variances(m, batch, gp->groups[t].scale, priors, variances + t * count);
    pool_release(&pool);
    return ok;
}

/* Each target's pattern, from 1. */
static json_t *save(const struct gp_fit *f) {
    json_t *patterns = json_array();
    for (int64_t t = 0; t < f->gp->group_count; t++)
        json_array_append_new(patterns, json_integer(f->gp->groups[t].pattern + 1));
    return patterns;
}

static bool load(model *m, const json_t *patterns) {
    struct gp *gp = m->cache;
    bool whole = gp->separate && !gp->own_kernels;
    for (int64_t t = 0; whole && t < gp->group_count; t++) {
        json_int_t number = json_integer_value(json_array_get(patterns, (size_t)t));
        whole = number >= 1 && number <= gp->pattern_count + 1 && gp->groups[t].noise > 0;
        gp->groups[t].pattern = whole ? number - 1 : 0;
        gp->pattern_count = max64(gp->pattern_count, number);
    }
    return model_require(m, whole);
}

static void forecast(struct forecast *f, struct gp_settings settings) {
    const struct workload *w = f->workload;
    int64_t n = w->rows;
    f->solver = "dense";
    struct estimate *step = forecast_add(f, "decompose", eigenbasis_estimate(f->place, n, 1));
    step->assumes = option_given(f->opts, "missing") ? "that all targets have the same rows" : NULL;
    forecast_hold(f, matrix_full_bytes(f->place, n, n, n));
    if (gp_likelihood_rows(&settings, n, w->columns) < n)
        gp_forecast_searches(f, &settings);
    if (settings.selection.has_folds)
        forecast_add(f, "validate", gp_dense_validation(f, &settings, w->columns));
    struct estimate *predicting = forecast_prediction(f, n);
    if (settings.mean_only || w->predicted == 0)
        return;
    bool joint = gp_joint_option(&settings) != NULL;
    struct estimate spread =
        gp_spread_estimate(f->place, f->room, n, w->predicted, joint, settings.samples);
    struct estimate factor = joint ? dense_factor.estimate(f->place, n) : (struct estimate){0};
    predicting->bytes += spread.bytes + factor.bytes;
    predicting->work = work_plus(predicting->work, joint ? (double)w->columns : 2,
                                 work_plus(spread.work, 1, factor.work));
}

const struct gp_engine shared_engine = {.prepare = prepare,
                                        .likelihood = find_likelihood,
                                        .likelihood_estimate = likelihood_cost,
                                        .condition = condition,
                                        .hold_out = hold_out,
                                        .variances = find_variances,
                                        .joint = gp_joint,
                                        .setting = "spectra",
                                        .save = save,
                                        .load = load,
                                        .release = release,
                                        .forecast = forecast};
