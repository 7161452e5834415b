/* What the tables of likelihoods and posteriors choose by. A fit and its plan both describe
 * themselves so, and therefore get the same rows. Nothing here is collective. */
#ifndef MERCER_METHODS_GP_PROBLEM_H
#define MERCER_METHODS_GP_PROBLEM_H

#include "methods/forecast.h"
#include "methods/gp/settings.h"

struct gp_problem {
    const struct gp_settings *settings;
    const struct kernel *kernel;
    int64_t rows, targets, trend_count;
    int64_t patterns; /* of missing values */
    struct placement place;
    double room; /* the bytes that each rank can still take */

    /* For the likelihoods alone. */
    int64_t searchable;     /* the rows that a search may see, or take its sample from */
    const int64_t *missing; /* how many of those each target lacks; NULL for none */
    bool has_spectra;       /* the posterior keeps those of algebra/spectra.h */
};

/* With the room that the forecast has at this point. */
struct gp_problem gp_problem_of_plan(const struct forecast *f, const struct gp_settings *settings);

/* The rows that each search sees; 0 if there is none. */
int64_t gp_searched_rows(const struct gp_problem *problem);

/* How many searches there are, and how many groups of targets to condition. */
int64_t gp_search_count(const struct gp_problem *problem);
int64_t gp_group_count(const struct gp_problem *problem);

/* The most targets that a group can have. */
int64_t gp_largest_group(const struct gp_problem *problem);

/* The columns of the estimated mean. */
int64_t gp_basis_count(const struct gp_problem *problem);

/* What a fit holds on a rank throughout: its observations, and the model's columns. */
double gp_held_bytes(const struct gp_problem *problem);

/* What it holds of the held-out rows' outputs, errors and variances. */
double gp_validation_bytes(const struct gp_problem *problem);

/* As forecast_prediction() for all the rows, without the coefficients, which are held already. */
struct estimate *gp_forecast_expansion(struct forecast *f, const struct gp_problem *problem);

#endif
