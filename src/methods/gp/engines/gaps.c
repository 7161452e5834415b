#include "methods/gp/engines/gaps.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/separate.h"
#include "operator/gram.h"
#include "solve/gp/likelihood.h"

#include <math.h>
#include <string.h>

/* With m of n rows missing, an evaluation takes 6 n m^2 flops, and a dense one n^3. */
static const double MOST_MISSING = 0.3;

struct gaps {
    struct dataset sample;
    struct observations observations; /* of the rows that choose the parameters */
    struct eigenbasis whole;          /* of the rows that any target has */

    int64_t target; /* whose search is under way */
    struct pool pool;
    struct eigenbasis own;
    double *values; /* rotated; NULL if the target is not served */
};

static double count_missing(const struct gaps *gaps, const double *any, int64_t target) {
    double count = 0;
    for (int64_t i = 0; i < gaps->observations.rows->layout.count; i++)
        count += any[i] > 0 && !(gaps->observations.groups[target].weights[i] > 0);
    return total_across(gaps->pool.ctx, count);
}

static bool has_few_gaps(const struct gaps *gaps, double missing) {
    return missing <= MOST_MISSING * (double)gaps->observations.rows->layout.total;
}

static int64_t searched_rows(const struct gp_fit *f) {
    return gp_likelihood_rows(&f->settings, f->searchable->layout.total, f->fit->model->width);
}

bool gp_searches_fewer_rows(const struct gp_fit *f) {
    return searched_rows(f) < f->fit->rows->layout.total;
}

/* A --solver is for all the rows, and has no say in the searches on a sample. */
bool gp_gaps_may_serve(const struct gp_settings *settings, const struct kernel *kernel,
                       int64_t targets, bool sampled) {
    return gp_shares_spectrum(settings, kernel, targets) && (sampled || !settings->linear.solver);
}

/* On fewer rows, each target may lose other columns of a trend. Targets with gaps of their own have
 * samples of their own. */
static bool can_decompose(const struct gp_fit *f, bool sampled) {
    const model *m = f->fit->model;
    if (!gp_gaps_may_serve(&f->settings, &m->kernel, m->width, sampled))
        return false;
    if (gp_searches_fewer_rows(f) && f->fit->rows->trend_count > 0)
        return false;
    if (sampled && f->gp->pattern_count > 1)
        return false;
    struct estimate estimate = eigenbasis_estimate(f->fit->grid.place, searched_rows(f), 1);
    return !any_across(m->ctx, estimate.unindexable) && memory_fits(m->ctx, estimate.bytes);
}

static bool observe_searched_rows(const struct gp_fit *f, struct gaps *gaps) {
    struct fit *fit = f->fit;
    if (!gp_searches_fewer_rows(f)) {
        gaps->observations = f->observations;
        return true;
    }
    const struct dataset *rows =
        selection_sample(f->searchable, searched_rows(f), "tuning", &gaps->sample);
    return rows && observations_create(&fit->pool, rows, f->settings.mean, &gaps->observations) &&
           observations_separate(&fit->pool, &gaps->observations);
}

bool gp_gaps_prepare(struct gp_fit *f) {
    struct fit *fit = f->fit;
    model *m = fit->model;
    if (!can_decompose(f, searched_rows(f) < f->searchable->layout.total))
        return true;
    struct gaps *gaps = NEW(&fit->pool, 1, struct gaps);
    if (!agree(m->ctx))
        return false;
    *gaps = (struct gaps){.target = -1, .pool = {.ctx = m->ctx}};
    f->gaps = gaps;
    if (!observe_searched_rows(f, gaps))
        return false;
    const struct dataset *rows = gaps->observations.rows;
    double *noise = NEW(&fit->pool, rows->layout.count, double);
    if (!agree(m->ctx))
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        double weight = 0;
        for (int64_t t = 0; t < m->width; t++)
            weight = fmax(weight, gaps->observations.groups[t].weights[i]);
        noise[i] = weight > 0 ? 1 / weight : NOISE_ABSENT;
    }
    int64_t served = 0;
    for (int64_t t = 0; t < m->width; t++)
        served += has_few_gaps(gaps, count_missing(gaps, noise, t));
    if (served < 2) {
        gp_gaps_release(f);
        return true;
    }
    gp_select(m, GP_BASE);
    struct linear_operator *gram =
        gram_create(&f->gp->grid, &m->kernel, &rows->layout, &rows->points);
    bool ok = gram && eigenbasis_create(gram, noise, f->gp->basis_count, rows->trend, &gaps->whole);
    gram_release(&gram);
    return ok;
}

void gp_gaps_release(struct gp_fit *f) {
    if (!f->gaps)
        return;
    pool_release(&f->gaps->pool);
    process_release(&f->gaps->whole.process);
    dataset_release(&f->gaps->sample);
    f->gaps = NULL;
}

static bool turn_to(const struct gp_fit *f, struct gaps *gaps, int64_t target) {
    const struct target_group *group = &gaps->observations.groups[target];
    const struct layout *layout = gaps->whole.layout;
    pool_release(&gaps->pool);
    gaps->target = target;
    gaps->values = NULL;
    double missing = count_missing(gaps, gaps->whole.roots, target);
    if (!has_few_gaps(gaps, missing) ||
        !memory_fits(gaps->pool.ctx,
                     eigenbasis_without_bytes(f->fit->grid.place, layout->total, (int64_t)missing)))
        return true;
    gaps->values = NEW(&gaps->pool, layout->count, double);
    if (!agree(gaps->pool.ctx))
        return false;
    memcpy(gaps->values, group->values, (size_t)layout->count * sizeof(double));
    return eigenbasis_rotate(&gaps->whole, 'T', 1, gaps->values) &&
           eigenbasis_without(&gaps->pool, &gaps->whole, group->weights, &gaps->own);
}

bool gp_gaps_likelihood(struct gp_fit *f, int64_t target, const struct likelihood_problem *problem,
                        struct likelihood *likelihood) {
    struct gaps *gaps = f->gaps;
    if (gaps && gaps->target != target && !turn_to(f, gaps, target))
        return false;
    if (!gaps || !gaps->values)
        return likelihood_evaluate(problem, likelihood);
    return gp_rotated_likelihood(f, &gaps->own, gaps->values, problem->noise, likelihood);
}

bool gp_rotated_likelihood(const struct gp_fit *f, const struct eigenbasis *eigenbasis,
                           const double *values, double noise, struct likelihood *likelihood) {
    struct pool pool = {.ctx = f->fit->ctx};
    struct rotated_process rotated;
    double scale = f->amplitude ? *f->amplitude / f->base_amplitude : 1;
    bool ok = rotated_create(&pool, eigenbasis, scale, noise, &rotated);
    rotated.scale_is_fixed = !f->amplitude;
    ok = ok && rotated_likelihood(&rotated, values, likelihood);
    pool_release(&pool);
    return ok;
}
