#include "methods/gp/likelihoods/likelihood.h"

#define ADDRESS(name) &gp_##name##_likelihood,
const struct gp_likelihood *const gp_likelihoods[] = {GP_LIKELIHOODS(ADDRESS)};

int gp_likelihood_for(const struct gp_problem *problem, int64_t target) {
    int row = 0;
    while (!gp_likelihoods[row]->serves(problem, target))
        row++;
    return row;
}

/* Where several rows share the searches, the one that takes most memory speaks for the step. */
void gp_forecast_searches(struct forecast *f, const struct gp_problem *problem) {
    if (gp_searched_rows(problem) == 0)
        return;
    int64_t searches[GP_LIKELIHOOD_COUNT] = {0};
    for (int64_t target = 0; target < gp_search_count(problem); target++)
        searches[gp_likelihood_for(problem, target)]++;
    struct estimate step = {0};
    struct work work = {0};
    for (int row = 0; row < GP_LIKELIHOOD_COUNT; row++) {
        if (searches[row] == 0)
            continue;
        struct estimate part = gp_likelihoods[row]->estimate(f, problem, searches[row]);
        work = work_plus(work, 1, part.work);
        if (part.bytes >= step.bytes)
            step = part;
    }
    step.work = work;
    forecast_add(f, "tune", step);
}
