/* A method says which coefficients it wants and asks a solver for them. Reading, predicting,
 * saving and reporting are done around it, the same for all. */
#ifndef MERCER_METHODS_METHOD_H
#define MERCER_METHODS_METHOD_H

#include "data/matrix_check.h"
#include "data/training.h"
#include "methods/forecast.h"
#include "methods/usage.h"
#include "model/score.h"
#include "select/learner.h"
#include "select/pilot/pilot.h"

struct fit {
    context *ctx;
    const options *opts;
    struct pool pool; /* lasts until the outputs are written */
    struct grid grid;
    struct training training;
    const struct dataset *rows; /* to fit */
    model *model;               /* its schema is read, and its kernel bound */
    bool centered;              /* some features were moved to a mean of 0; see centering.h */

    /* K over `rows`, from fit_gram(). It is released once the method returns. */
    struct linear_operator *gram;

    /* Set before the method is called. */
    const struct nesting *nesting; /* by rounds_run() */
    struct pilot_estimate pilot;   /* by defaults_settle(); zeros where no pilot search ran */

    struct {
        char *options;
        const char *kernel;
    } chosen; /* see chosen.h */

    /* The method may set these. */
    const double
        *fitted; /* the outputs over `rows`, where fitting gives them better than predicting */
    const double *rough_fitted; /* a regression's, where they are good enough only to judge it by */
    const double *cross_validated; /* the held-out outputs, for --cv-out */
    int64_t cv_outputs;            /* how many of the leading outputs those are; 0 for all */
    void *state;                   /* its own, for its plot */
    bool ignores_kernel;           /* the default kernel played no part, so it is not reported */

    struct score score; /* of the test or held-out rows, by the time of the plot */

    /* Set where `predict` draws a saved model. There are then only `model`, `score` and `rows`,
     * which may lack targets. */
    bool loaded;
};

struct method {
    /* Collective. Fills the model's expansion and settings, the report, and notes the results. */
    bool (*fit)(struct fit *fit);

    /* Not collective. Lists the steps of that fit, by the same decisions. */
    void (*forecast)(struct forecast *f);

    struct model_kind kind;
    struct usage usage;
    const struct option *prediction_options; /* those of `predict` that are for its models */
    const char *model_noun; /* for refusing those elsewhere, as in "a Gaussian process" */
    enum target_kind targets;
    enum matrix_demand matrix_demand; /* of a precomputed matrix */
    bool transductive;                /* has outputs for the fitted rows only */
    bool judges_itself;               /* warns of a fit that has collapsed on its own rows */
    bool resumable;                   /* its solver saves checkpoints */

    /* For advice: the option that regularises, and which way does so more. NULL for a larger
     * --lambda. */
    const char *penalty, *stronger;

    /* For a supervised method, and not collective. Its problem, as the pilot search sees it. */
    struct pilot_problem (*pilot_problem)(const options *opts, const struct kernel *kernel);

    /* For the others. Without --kernel, features whose spreads differ widely are standardised. */
    bool standardizes_by_spreads;

    /* For a method that cross-validates without fit_select(). Do the options leave it a parameter
     * to choose by the targets? */
    bool (*chooses)(const options *opts, const struct kernel *kernel);

    /* Optional, and not collective. Does the fit hold rows out for a purpose of its own, such as
     * calibration? Identical rows are then held out together. */
    bool (*holds_rows_out)(const options *opts);

    /* Optional, and not collective. Does the fit have a constant without a penalty? */
    bool (*has_free_constant)(const options *opts);

    /* Optional, and not collective. Refuses options that do not go together, before any reading. */
    bool (*check)(const options *opts);

    /* Collective, and optional. Makes the refusals that the fit makes before it computes, so that a
     * plan makes them too. Only a plan calls it through here. */
    bool (*check_data)(struct fit *fit);

    /* Collective, and optional. Fills the schema and `training` where there is no DATA. */
    bool (*synthesize)(struct fit *fit);

    /* Collective, and optional. Gives the shift of the linear system that the fit leaves to `auto`,
     * if that is cheap to know. A plan then looks at the spectrum as the fit would. */
    bool (*known_shift)(struct fit *fit, double *shift);

    /* Collective, and optional. Draws --plot from the finished model. */
    bool (*plot)(struct fit *fit, const char *path);
};

/* Defines the method `name`, which is then a row of METHODS in registry.c. The rest are its other
 * fields, by name. */
#define DEFINE_METHOD(name_, fit_, forecast_, ...)                                                 \
    const struct method name_##_method = {                                                         \
        .fit = &(fit_), .forecast = &(forecast_), .kind.name = #name_, __VA_ARGS__}

/* For `has_free_constant`, in a method that always has one. */
bool always_has_free_constant(const options *opts);

/* What the options make of its targets. */
static inline enum target_kind method_targets(const struct method *method, const options *opts) {
    return option_flagged(opts, OPTION_CLASSIFIES) ? TARGET_CLASS : method->targets;
}

/* Do the options leave it a parameter to choose by the targets, beyond the pilot search? */
bool method_searches(const struct method *method, const options *opts, const struct kernel *kernel);

/* Did the user write one number for the option, which no search may move? */
bool written_value_stays(const options *opts, const char *option);

/* For describe(): a function for each target, and an output for each function. */
bool describe_regression(model *m, const options *opts);

/* For describe(): appends "probability_<label>" for each class. */
bool describe_probabilities(model *m);

/* `weights` is NULL where they are all 1. */
static inline double weight_at(const double *weights, int64_t row) {
    return weights ? weights[row] : 1;
}

/* Collective. Makes `fit->gram` afresh, for the kernel's present parameters. */
bool fit_gram(struct fit *fit);
bool fit_gram_on(struct fit *fit, const struct dataset *rows); /* such as a sample */

/* Collective. Tunes and cross-validates the learner on the fit's rows, as the options ask. */
bool fit_select(struct fit *fit, const struct learner *learner);

/* Collective. Makes these rows the model's centres. `offsets` may be NULL. */
bool fit_set_expansion(struct fit *fit, const struct dataset *centers, int64_t width,
                       const double *coefficients, const double *offsets);

/* Keeps a figure in the report and in the model under `key`, and shows it after `label`. */
void fit_record(struct fit *fit, const char *key, const char *label, const double *values,
                int64_t count);

#endif
