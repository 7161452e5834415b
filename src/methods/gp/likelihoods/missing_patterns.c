/* The exact likelihood of separate targets whose patterns of missing values differ, from one
 * eigendecomposition of the rows that any of them has. Each missing row of a target becomes a
 * column of its mean; see eigenbasis_without(). The decomposition is this row's own, so it also
 * serves the searches that see a sample, or may not see some folds. */
#include "core/collective.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/likelihoods/likelihood.h"
#include "operator/gram.h"
#include "solve/gp/eigenbasis.h"

#include <math.h>
#include <string.h>

/* With m of n rows missing, an evaluation takes 6 n m^2 flops, and a dense one n^3. */
static const double MOST_MISSING = 0.3;

struct union_decomposition {
    struct dataset sample;
    struct observations observations; /* of the rows that the searches see */
    struct eigenbasis whole;          /* of those that any target has */

    /* Of the target whose search is under way. */
    struct pool pool;
    struct eigenbasis own;
    double *values; /* rotated */
};

static int64_t missing_rows(const struct gp_problem *problem, int64_t target) {
    return problem->missing ? problem->missing[target] : 0;
}

static bool misses_few_rows(const struct gp_problem *problem, int64_t target) {
    return (double)missing_rows(problem, target) <=
           MOST_MISSING * (double)gp_searched_rows(problem);
}

static bool has_second_target(const struct gp_problem *problem, int64_t target) {
    for (int64_t other = 0; other < problem->targets; other++)
        if (other != target && misses_few_rows(problem, other))
            return true;
    return false;
}

static bool can_share_decomposition(const struct gp_problem *problem) {
    int64_t searched = gp_searched_rows(problem);
    if (!gp_shares_spectrum(problem->settings, problem->kernel, problem->targets))
        return false;
    if (searched < problem->rows && problem->trend_count > 0)
        return false; /* each target may lose other columns of the trend */
    if (searched < problem->searchable)
        return problem->patterns == 1; /* else each pattern has a sample of its own */
    return !problem->settings->linear.solver;
}

/* What a rank holds during the search of a target that misses so many rows. */
static double search_bytes(struct placement place, int64_t n, int64_t missing) {
    return matrix_full_bytes(place, n, n, n) + eigenbasis_without_bytes(place, n, missing);
}

static bool serves(const struct gp_problem *problem, int64_t target) {
    if (!can_share_decomposition(problem) || !misses_few_rows(problem, target) ||
        !has_second_target(problem, target))
        return false;
    struct placement fullest = grid_first(problem->place);
    int64_t n = gp_searched_rows(problem);
    struct estimate decomposing = eigenbasis_estimate(fullest, n, 1);
    return !decomposing.unindexable && decomposing.bytes <= problem->room &&
           search_bytes(fullest, n, missing_rows(problem, target)) <= problem->room;
}

static struct estimate estimate(const struct forecast *f, const struct gp_problem *problem,
                                int64_t searches) {
    (void)searches;
    int64_t n = gp_searched_rows(problem);
    struct estimate all = eigenbasis_estimate(f->place, n, 1);
    all.assumes = "one decomposition for all targets";
    for (int64_t target = 0; target < problem->targets; target++) {
        if (!serves(problem, target))
            continue;
        int64_t missing = missing_rows(problem, target);
        struct estimate search =
            eigenbasis_search_estimate(f->place, n, gp_basis_count(problem) + missing);
        all.bytes = fmax(all.bytes, search_bytes(f->place, n, missing));
        all.work = work_plus(all.work, 1, search.work);
        all.work.flops += 2 * (double)n * (double)n * (double)(1 + missing); /* the rotations */
    }
    return all;
}

static bool observe_searched_rows(const struct gp_evaluator *e, struct union_decomposition *d) {
    struct pool *pool = &e->f->fit->pool;
    int64_t searched = gp_searched_rows(e->problem);
    if (searched == e->problem->rows) {
        d->observations = e->f->observations;
        return true;
    }
    const struct dataset *rows = selection_sample(e->searchable, searched, "tuning", &d->sample);
    return rows && observations_create(pool, rows, e->f->settings.mean, &d->observations) &&
           observations_separate(pool, &d->observations);
}

static bool decompose(const struct gp_fit *f, struct union_decomposition *d) {
    const struct dataset *rows = d->observations.rows;
    double *noise = NEW(&f->fit->pool, rows->layout.count, double);
    if (!agree(f->fit->ctx))
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        double weight = 0;
        for (int64_t t = 0; t < rows->target_count; t++)
            weight = fmax(weight, d->observations.groups[t].weights[i]);
        noise[i] = weight > 0 ? 1 / weight : NOISE_ABSENT;
    }
    struct linear_operator *gram =
        gram_create(&f->gp->grid, &f->fit->model->kernel, &rows->layout, &rows->points);
    bool ok =
        gram && eigenbasis_create(gram, noise, observations_mean(&d->observations), &d->whole);
    gram_release(&gram);
    return ok;
}

static bool create_state(struct gp_evaluator *e) {
    struct fit *fit = e->f->fit;
    struct union_decomposition *d = NEW(&fit->pool, 1, struct union_decomposition);
    if (!agree(fit->ctx))
        return false;
    d->pool.ctx = fit->ctx;
    e->state = d;
    return observe_searched_rows(e, d) && decompose(e->f, d);
}

static bool begin(struct gp_evaluator *e) {
    if (!e->state && !create_state(e))
        return false;
    struct union_decomposition *d = e->state;
    const struct target_group *group = &d->observations.groups[e->target];
    int64_t rows = d->whole.layout->count;
    pool_release(&d->pool);
    d->values = NEW(&d->pool, rows, double);
    if (!agree(d->pool.ctx))
        return false;
    memcpy(d->values, group->values, (size_t)rows * sizeof *d->values);
    return eigenbasis_rotate(&d->whole, INTO_EIGENBASIS, 1, d->values) &&
           eigenbasis_without(&d->pool, &d->whole, group->weights, &d->own);
}

static void release(void *state) {
    struct union_decomposition *d = state;
    pool_release(&d->pool);
    process_release(&d->whole.process);
    dataset_release(&d->sample);
}

static bool evaluate(const struct gp_evaluator *e, const struct likelihood_problem *problem,
                     struct likelihood *likelihood) {
    const struct union_decomposition *d = e->state;
    const double *amplitude = gp_whole_amplitude(&e->f->settings, &e->f->fit->model->kernel);
    return eigenbasis_likelihood(&d->own, d->values, amplitude, problem, likelihood);
}

const struct gp_likelihood gp_missing_patterns_likelihood = {.serves = serves,
                                                             .estimate = estimate,
                                                             .begin = begin,
                                                             .release = release,
                                                             .evaluate = evaluate};
