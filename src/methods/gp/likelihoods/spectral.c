/* The exact likelihood of separate targets, from the eigendecompositions that their posterior
 * keeps. An evaluation takes time linear in the rows. */
#include "methods/gp/algebra/spectra.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/likelihoods/likelihood.h"

/* The decompositions are of all the rows. */
static bool serves(const struct gp_problem *problem, int64_t target) {
    (void)target;
    return problem->has_spectra && gp_searched_rows(problem) == problem->rows;
}

static struct estimate estimate(const struct forecast *f, const struct gp_problem *problem,
                                int64_t searches) {
    struct estimate all =
        eigenbasis_search_estimate(f->place, problem->rows, gp_basis_count(problem));
    all.work = work_times((double)searches, all.work);
    return all;
}

static bool evaluate(const struct gp_evaluator *e, const struct likelihood_problem *problem,
                     struct likelihood *likelihood) {
    const model *m = e->f->fit->model;
    return eigenbasis_likelihood(gp_spectrum_of(m, e->target), gp_rotated_target(m, e->target),
                                 gp_whole_amplitude(&e->f->settings, &m->kernel), problem,
                                 likelihood);
}

const struct gp_likelihood gp_spectral_likelihood = {
    .serves = serves, .estimate = estimate, .evaluate = evaluate};
