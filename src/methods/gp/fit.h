/* A Gaussian process's fit in progress, and its steps. A likelihood chooses the parameters, and a
 * posterior conditions on the rows at those values. */
#ifndef MERCER_METHODS_GP_FIT_H
#define MERCER_METHODS_GP_FIT_H

#include "methods/gp/cache.h"
#include "methods/gp/problem.h"
#include "methods/method.h"
#include "select/folds.h"

/* The model's centres are the fit's rows, in the same layout. */
struct gp_fit {
    struct fit *fit;
    struct gp_settings settings;
    struct observations observations;
    struct gp *gp;

    /* See algebra/sets.h. NULL unless the fit has --neighbors. */
    struct vecchia_group *sets;

    /* From the posterior's condition(), per target. */
    double *residuals, *norms; /* if the mean is an expansion */
    bool has_likelihood;       /* without a determinant, the next two are left out */
    double *likelihoods;
    double *mean_errors; /* a column each: of the intercept, and of the slopes */
};

/* How many targets the summary has room for. */
enum { GP_SHOWN_TARGETS = 8 };

/* Is each fold's prior mean the average of the others? A single row hardly moves the average. */
static inline bool gp_averages_others(const struct gp_fit *f, const struct folds *folds) {
    return f->settings.mean == MEAN_AVERAGE && folds && folds->count > 0 && !folds->one_each;
}

/* The rest is collective. */

/* The fit as the tables see it, with the memory that is free at this point. */
struct gp_problem gp_problem_of_fit(const struct gp_fit *f);

/* Refuses an estimated mean whose columns are dependent, and names the one at fault. */
bool gp_check_mean(const struct gp_fit *f);

/* Refuses what the searches would refuse before their first evaluation. It changes no kernel. */
bool gp_check_searches(struct gp_fit *f);

/* As observations_create(), for a sample of such rows. It loses the trend's columns that it cannot
 * tell apart, such as those of a factor's rare levels. */
bool gp_observe_sample(struct pool *pool, struct dataset *sample, enum prior_mean mean,
                       struct observations *observations);

/* Finds each group's noise, and moves the kernel as far as the options ask. Reports the variance
 * components. */
bool gp_choose_parameters(struct gp_fit *f);

/* Fills the model's settings and the report, and notes the results. */
bool gp_record(const struct gp_fit *f);

/* Cross-validates if that is asked for, and warns of error bars that held-out rows belie. */
bool gp_validate(struct gp_fit *f, const struct folds *folds);

#endif
