/* The steps of a fit around its engine. All are collective. */
#ifndef MERCER_METHODS_GP_STEPS_H
#define MERCER_METHODS_GP_STEPS_H

#include "methods/gp/engines/engine.h"

/* Refuses an estimated mean whose columns are dependent, and names the one at fault. */
bool gp_check_mean(const struct gp_fit *f);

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

/* How many targets the summary has room for. */
enum { GP_SHOWN_TARGETS = 8 };

#endif
