#include "methods/gp/engines/gaps.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "methods/gp/separate.h"
#include "methods/gp/start.h"
#include "operator/gram.h"
#include "solve/gp/eigenbasis.h"
#include "solve/gp/likelihood.h"

#include <math.h>
#include <string.h>

/* With m of n rows missing, an evaluation takes 6 n m^2 flops, and a dense one n^3. */
static const double MOST_MISSING = 0.3;

struct gaps {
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

/* Without some folds, each target may lose other columns of a trend. */
static bool can_decompose(const struct gp_fit *f, const struct dataset *rows) {
    const model *m = f->fit->model;
    struct estimate estimate = eigenbasis_estimate(f->fit->grid.place, rows->layout.total, 1);
    return gp_shares_spectrum(&f->settings, &m->kernel, rows->layout.total, m->width) &&
           !(f->fit->nesting->seen && rows->trend_count > 0) &&
           !any_across(m->ctx, estimate.unindexable) && memory_fits(m->ctx, estimate.bytes);
}

bool gp_gaps_prepare(struct gp_fit *f) {
    struct fit *fit = f->fit;
    model *m = fit->model;
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    if (!can_decompose(f, rows))
        return true;
    struct gaps *gaps = NEW(&fit->pool, 1, struct gaps);
    double *noise = NEW(&fit->pool, rows->layout.count, double);
    if (!agree(m->ctx))
        return false;
    *gaps = (struct gaps){.observations = f->observations, .target = -1, .pool = {.ctx = m->ctx}};
    if (fit->nesting->seen &&
        !(observations_create(&fit->pool, rows, f->settings.mean, &gaps->observations) &&
          observations_separate(&fit->pool, &gaps->observations)))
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
    if (served < 2)
        return true;
    f->gaps = gaps;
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
    struct pool pool = {.ctx = f->fit->ctx};
    struct rotated_process rotated;
    bool ok = rotated_create(&pool, &gaps->own, *f->amplitude / f->base_amplitude, problem->noise,
                             &rotated) &&
              rotated_likelihood(&rotated, gaps->values, likelihood);
    pool_release(&pool);
    return ok;
}
