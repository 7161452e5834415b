/* The exact likelihood of any kernel, from a Cholesky factor for each evaluation. */
#include "methods/gp/amplitudes.h"
#include "methods/gp/likelihoods/likelihood.h"
#include "select/tuning.h"
#include "solve/gp/dense_likelihood.h"

enum { SCORING_EVALUATIONS = 8 };

static bool serves(const struct gp_problem *problem, int64_t target) {
    (void)problem;
    (void)target;
    return true;
}

/* An evaluation factors each pattern of the search's targets in turn. */
static struct estimate estimate(const struct forecast *f, const struct gp_problem *problem,
                                int64_t searches) {
    const struct gp_settings *settings = problem->settings;
    int64_t targets = problem->targets / gp_search_count(problem);
    int64_t factors = gp_group_count(problem) / gp_search_count(problem);
    int64_t n = gp_searched_rows(problem);
    int64_t q = gp_basis_count(problem);
    struct estimate one = dense_likelihood_estimate(f->place, n, targets);
    one.bytes += process_bytes(f->place, n, q) + process_solve_bytes(f->place, n, q);
    struct estimate all = tuning_estimate(&settings->selection, one);
    if (!settings->selection.tune_steps && gp_scores(settings, problem->kernel)) {
        all.work = work_times(SCORING_EVALUATIONS, one.work);
        all.assumes = "8 evaluations";
    }
    all.work = work_times((double)(searches * factors), all.work);
    return all;
}

static double evaluation_bytes(struct placement place, int64_t rows, int64_t targets) {
    return dense_likelihood_estimate(place, rows, targets).bytes;
}

static bool evaluate(const struct gp_evaluator *e, const struct likelihood_problem *problem,
                     struct likelihood *likelihood) {
    (void)e;
    return dense_likelihood(problem, likelihood);
}

const struct gp_likelihood gp_dense_likelihood = {.serves = serves,
                                                  .estimate = estimate,
                                                  .evaluation_bytes = evaluation_bytes,
                                                  .evaluate = evaluate};
