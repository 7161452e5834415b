/* The table of likelihoods. A row evaluates the marginal likelihood for the searches that it
 * serves. The starts, the steps and the verdict around it are the same for all. */
#ifndef MERCER_METHODS_GP_LIKELIHOODS_LIKELIHOOD_H
#define MERCER_METHODS_GP_LIKELIHOODS_LIKELIHOOD_H

#include "methods/gp/fit.h"
#include "solve/gp/likelihood.h"

/* A search gets the first row that serves it. The last serves any. */
#define GP_LIKELIHOODS(ROW)                                                                        \
    ROW(vecchia)                                                                                   \
    ROW(spectral)                                                                                  \
    ROW(missing_patterns)                                                                          \
    ROW(dense)

/* A row's part in one fit. */
struct gp_evaluator {
    struct gp_fit *f;
    const struct gp_problem *problem;
    const struct dataset *searchable; /* the rows that the problem counts as such */
    int64_t target;                   /* of the search under way, if they are separate; else 0 */
    void *state;                      /* the row's. It starts as NULL, and outlasts a search */
};

/* A search by an approximate likelihood goes in rounds. */
struct gp_round {
    int number; /* from 0 */
    bool last;
    double tolerance; /* a gain too small to pursue, if that is more than usual */
};

struct gp_likelihood {
    /* Not collective, and the same on every rank. */
    bool (*serves)(const struct gp_problem *problem, int64_t target);

    /* Not collective. What so many of the problem's searches take. */
    struct estimate (*estimate)(const struct forecast *f, const struct gp_problem *problem,
                                int64_t searches);

    /* Optional, and not collective. What an evaluation on so many rows and targets allocates on a
     * rank. A search that lacks this room is refused before it starts. */
    double (*evaluation_bytes)(struct placement place, int64_t rows, int64_t targets);

    /* Is the information of every parameter worth its cost? Else only variances are scored. */
    bool informs;

    /* The rest is collective. */

    /* Optional. Before each search; and after the last, if there is a state. */
    bool (*begin)(struct gp_evaluator *e);
    void (*release)(void *state);

    /* Only in an approximate likelihood. Suits it to the search's kernel as that stands, for the
     * round of this number, and fills in the rest of the round. */
    bool (*approximate)(const struct gp_evaluator *e, const struct kernel *kernel,
                        const struct observations *observations, struct gp_round *round);

    /* The problem's rows may be a sample. */
    bool (*evaluate)(const struct gp_evaluator *e, const struct likelihood_problem *problem,
                     struct likelihood *likelihood);
};

#define GP_DECLARE_LIKELIHOOD(name) extern const struct gp_likelihood gp_##name##_likelihood;
GP_LIKELIHOODS(GP_DECLARE_LIKELIHOOD)

#define GP_NUMBER_LIKELIHOOD(name) GP_LIKELIHOOD_##name,
enum { GP_LIKELIHOODS(GP_NUMBER_LIKELIHOOD) GP_LIKELIHOOD_COUNT };

extern const struct gp_likelihood *const gp_likelihoods[GP_LIKELIHOOD_COUNT];

/* The one decision, for a fit and its plan: the place in the table of the row for this search. */
int gp_likelihood_for(const struct gp_problem *problem, int64_t target);

/* Adds the step of all the searches, if there are any. */
void gp_forecast_searches(struct forecast *f, const struct gp_problem *problem);

#endif
