/* Vecchia's approximate likelihood, under --neighbors. */
#include "core/progress.h"
#include "kernel/summands.h"
#include "methods/gp/algebra/sets.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/likelihoods/likelihood.h"
#include "solve/vecchia/likelihood.h"
#include "solve/vecchia/search.h"

static bool serves(const struct gp_problem *problem, int64_t target) {
    (void)target;
    return gp_approximates(problem->settings, problem->rows);
}

/* A search holds the sets of each pattern among its targets. */
static struct estimate estimate(const struct forecast *f, const struct gp_problem *problem,
                                int64_t searches) {
    const struct kernel *kernel = problem->kernel;
    int64_t parameters = gp_count_moving_amplitudes(problem->settings, kernel);
    if (problem->settings->selection.tunes)
        parameters = kernel_tunables(kernel, NULL) + node_count_bare_terms(kernel->root);
    int64_t groups = gp_group_count(problem) / gp_search_count(problem);
    struct vecchia_size size = gp_vecchia_size(f, problem, gp_searched_rows(problem));
    struct estimate all = vecchia_search_estimate(&size, parameters, groups);
    all.work = work_times((double)searches, all.work);
    return all;
}

static bool begin(struct gp_evaluator *e) {
    return gp_need_sets(e->f);
}

static bool approximate(const struct gp_evaluator *e, const struct kernel *kernel,
                        const struct observations *observations, struct gp_round *round) {
    const struct gp_fit *f = e->f;
    struct vecchia_round asked = {.number = round->number,
                                  .moves_metric = f->settings.selection.tunes};
    enum phase outer = phase_enter(f->fit->ctx, PHASE_TUNE);
    bool ok = vecchia_prepare_round(f->sets, kernel, observations, f->settings.neighbors, &asked);
    phase_leave(f->fit->ctx, outer);
    round->last = asked.last;
    round->tolerance = asked.tolerance;
    return ok;
}

static bool evaluate(const struct gp_evaluator *e, const struct likelihood_problem *problem,
                     struct likelihood *likelihood) {
    return vecchia_likelihood(e->f->sets, problem, likelihood);
}

const struct gp_likelihood gp_vecchia_likelihood = {.serves = serves,
                                                    .estimate = estimate,
                                                    .informs = true,
                                                    .begin = begin,
                                                    .approximate = approximate,
                                                    .evaluate = evaluate};
