/* The table of posteriors. A row conditions on the rows at the chosen parameters, and then gives
 * held-out errors and the spread at new rows. The options, the scores and the report around it are
 * the same for all. Arrays are over the layout of the rows or of the batch. */
#ifndef MERCER_METHODS_GP_POSTERIORS_POSTERIOR_H
#define MERCER_METHODS_GP_POSTERIORS_POSTERIOR_H

#include "methods/gp/fit.h"

/* A fit gets the first row that serves it. The last serves any fit, and any model whose mean is an
 * expansion. */
#define GP_POSTERIORS(ROW)                                                                         \
    ROW(exact_mean)                                                                                \
    ROW(local)                                                                                     \
    ROW(spectral)                                                                                  \
    ROW(mean_only)                                                                                 \
    ROW(factor)

struct gp_joint; /* see algebra/spread.h */

struct gp_posterior {
    /* These three are not collective, and give the same on every rank. */

    bool (*serves)(const struct gp_problem *problem);

    /* Each adds steps to a plan: those of prepare(), if it has any, and all after the searches. */
    void (*forecast_preparation)(struct forecast *f, const struct gp_problem *problem);
    void (*forecast)(struct forecast *f, const struct gp_problem *problem);

    bool keeps_spectra; /* from prepare() on; see algebra/spectra.h */
    bool is_local;      /* the cost of a variance does not grow with the rows */

    /* A fit. These are collective. */

    /* Both are optional. The first refuses a fit that this row cannot do, and a plan asks it too.
     * The second comes before the parameters are chosen, and may ask for memory. */
    bool (*check)(const struct gp_fit *f);
    bool (*prepare)(struct gp_fit *f);

    /* At the chosen parameters. Gives the model its coefficients or residuals and its mean, by
     * gp_set_mean(), and reports its solver. */
    bool (*condition)(struct gp_fit *f);

    /* After that, and not under --mean-only. As in solve/gp/held_out.h, with a column of errors per
     * target and of variances per group. Both start as NaN. Without `folds`, it leaves out such
     * single rows as cost little. */
    bool (*hold_out)(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances);

    /* A fitted or a loaded model. These are collective. */

    /* Where the mean is the model's expansion: the function's variance, a column per group. */
    bool (*variances)(model *m, const struct dataset *batch, double *variances);

    /* Optional. Is there the memory for that? If not, the last row gives the variances. */
    bool (*has_room)(model *m);

    /* Where it is not: each target's mean with its offset, but without the trend's slopes; and the
     * same variances, unless they are NULL. */
    bool (*predict)(model *m, const struct dataset *batch, double *means, double *variances);

    /* What needs all the rows at once, for one group; or else why it is not to be had. */
    bool (*joint)(model *m, int64_t group, const struct dataset *batch,
                  const struct gp_joint *joint, double *variances);
    const char *without_joint;

    /* A model file. These are not collective. */

    /* The key of the settings that marks a model as this row's; NULL in the last. Optionally, its
     * value is made after condition(), and read after the rest of the settings. */
    const char *setting;
    json_t *(*save)(const struct gp_fit *f);
    bool (*load)(model *m, const json_t *value);

    /* Optional. Frees what it keeps outside the model's pool. */
    void (*release)(model *m);
};

#define GP_DECLARE_POSTERIOR(name) extern const struct gp_posterior gp_##name##_posterior;
GP_POSTERIORS(GP_DECLARE_POSTERIOR)

/* Not collective. The one decision, for a fit and its plan. */
const struct gp_posterior *gp_posterior_for(const struct gp_problem *problem);

/* Collective. The fit's check(); and that followed by its prepare(). */
bool gp_check_posterior(const struct gp_fit *f);
bool gp_prepare_posterior(struct gp_fit *f);

/* Not collective. Gives a loaded model the row that fitted it. */
bool gp_load_posterior(model *m);

/* Collective. The row that gives this model's variances, which is settled on first use. */
const struct gp_posterior *gp_posterior_for_variances(model *m);

/* Not collective. Fails unless the model's row has a joint(). */
bool gp_require_joint(const model *m);

#endif
