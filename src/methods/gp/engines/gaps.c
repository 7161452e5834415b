#include "methods/gp/engines/gaps.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "methods/gp/start.h"
#include "operator/gram.h"
#include "solve/gp/eigenbasis.h"
#include "solve/gp/likelihood.h"

#include <math.h>
#include <string.h>

/* With m of n rows missing, an evaluation takes 6 n m^2 flops, and a dense one n^3. */
static const double MOST_MISSING = 0.3;

struct gaps {
    struct eigenbasis whole; /* of the rows that any target has */

    int64_t target; /* whose search is under way */
    struct pool pool;
    struct eigenbasis own;
    double *values; /* rotated; NULL if the target is not served */
};

static double count_missing(const struct gp_fit *f, const double *any, int64_t target) {
    double count = 0;
    for (int64_t i = 0; i < f->fit->model->layout.count; i++)
        count += any[i] > 0 && !(f->observations.groups[target].weights[i] > 0);
    return total_across(f->fit->ctx, count);
}

static bool has_few_gaps(const struct gp_fit *f, double missing) {
    return missing <= MOST_MISSING * (double)f->fit->model->layout.total;
}

bool gp_gaps_prepare(struct gp_fit *f) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    struct estimate estimate = eigenbasis_estimate(f->fit->grid.place, m->layout.total, 1);
    if (!gp_shares_spectrum(&f->settings, &m->kernel, m->layout.total, m->width) ||
        any_across(m->ctx, estimate.unindexable) || !memory_fits(m->ctx, estimate.bytes))
        return true;
    struct gaps *gaps = NEW(&m->pool, 1, struct gaps);
    double *noise = NEW(&f->fit->pool, rows, double);
    if (!agree(m->ctx))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        double weight = 0;
        for (int64_t t = 0; t < m->width; t++)
            weight = fmax(weight, f->observations.groups[t].weights[i]);
        noise[i] = weight > 0 ? 1 / weight : NOISE_ABSENT;
    }
    int64_t served = 0;
    for (int64_t t = 0; t < m->width; t++)
        served += has_few_gaps(f, count_missing(f, noise, t));
    if (served < 2)
        return true;
    *gaps = (struct gaps){.target = -1, .pool = {.ctx = m->ctx}};
    f->gp->state = gaps;
    struct linear_operator *gram = gp_gram(m, GP_BASE);
    bool ok = gram &&
              eigenbasis_create(gram, noise, f->gp->basis_count, f->fit->rows->trend, &gaps->whole);
    gram_release(&gram);
    return ok;
}

void gp_gaps_release(model *m) {
    struct gp *gp = m->cache;
    struct gaps *gaps = gp->state;
    if (!gaps)
        return;
    pool_release(&gaps->pool);
    process_release(&gaps->whole.process);
    gp->state = NULL;
}

static bool turn_to(const struct gp_fit *f, struct gaps *gaps, int64_t target) {
    const struct target_group *group = &f->observations.groups[target];
    const struct layout *layout = gaps->whole.layout;
    pool_release(&gaps->pool);
    gaps->target = target;
    gaps->values = NULL;
    double missing = count_missing(f, gaps->whole.roots, target);
    if (!has_few_gaps(f, missing) ||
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
    struct gaps *gaps = f->gp->state;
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
