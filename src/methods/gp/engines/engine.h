/* An engine does a Gaussian process's algebra: the dense factor, one eigendecomposition for many
 * targets, or neighbours. The options, the search, the scores and the report around it are the same
 * for all. Arrays are over the layout of the rows or of the batch, and all but the estimates are
 * collective.
 */
#ifndef MERCER_METHODS_GP_ENGINES_ENGINE_H
#define MERCER_METHODS_GP_ENGINES_ENGINE_H

#include "methods/gp/engines/factors.h"
#include "methods/gp/posterior.h"
#include "methods/gp/settings.h"
#include "methods/method.h"
#include "select/folds.h"
#include "solve/gp/information.h"

/* A fit in progress. The model's centres are its rows. */
struct gp_fit {
    struct fit *fit;
    struct gp_settings settings;
    struct observations observations;
    struct gp *gp;

    /* While the parameters are chosen. */
    const struct dataset *searchable; /* the rows that a search may see, or take its sample from */
    struct gaps *gaps;                /* or NULL; see gaps.h */

    const double *amplitude; /* where the targets' kernels are multiples of one: the factor, */
    double base_amplitude;   /* and its value in the model's kernel */

    /* From condition(), per target. Those that need a determinant may be left out. */
    bool has_likelihood;
    double *likelihoods, *residuals, *norms;
    double *mean_errors; /* a column each: of the intercept, and of the slopes */
};

/* A search by an approximate likelihood goes in rounds. */
struct gp_round {
    int number; /* from 0 */
    bool last;
    double tolerance; /* a gain too small to pursue, if that is more than usual */
};

struct gp_engine {
    /* Is the information of every parameter worth its cost? Else only variances are scored. */
    bool informs;

    /* Before the parameters are chosen. Refuses what would come to light afterwards. */
    bool (*prepare)(struct gp_fit *f);

    /* Optional. Suits the likelihood to the kernel as it stands, for the round of this number, and
     * fills in the rest of the round. */
    bool (*approximate)(struct gp_fit *f, const struct observations *observations,
                        struct gp_round *round);

    /* Of all targets, or of this one if they are separate. The rows may be a sample. */
    bool (*likelihood)(struct gp_fit *f, int64_t target, const struct likelihood_problem *problem,
                       struct likelihood *likelihood);
    struct estimate (*likelihood_estimate)(struct placement place, int64_t n, int64_t targets);

    /* At the chosen parameters. Makes alpha the model's coefficients, gives the mean to
     * gp_set_mean(), and reports its solver. */
    bool (*condition)(struct gp_fit *f);

    /* After that. As in solve/gp/held_out.h, with a column of errors per target and of variances
     * per group. Both start as NaN. Without `folds`, it leaves out such single rows as cost little.
     */
    bool (*hold_out)(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances);

    /* For a fitted or a loaded model: the function's variance, a column per group; and what needs
     * all the rows at once, for one group. */
    bool (*variances)(model *m, const struct dataset *batch, double *variances);
    bool (*joint)(model *m, int64_t group, const struct dataset *batch,
                  const struct gp_joint *joint, double *variances);

    /* Where the mean is not the model's expansion: why not, and the cure. This then stands in for
     * variances(), and also gives each target's mean with its offset, but without the trend's
     * slopes. `variances` is NULL where they are not wanted. */
    const char *no_expansion;
    bool (*predict)(model *m, const struct dataset *batch, double *means, double *variances);

    /* Optional, and not collective. The key of the settings that marks a model as this engine's.
     * Its value is made after condition(), and read after the rest. */
    const char *setting;
    json_t *(*save)(const struct gp_fit *f);
    bool (*load)(model *m, const json_t *value);

    /* Optional. Frees what the cache's `state` holds outside the model's pool. */
    void (*release)(model *m);

    void (*forecast)(struct forecast *f, struct gp_settings settings);
};

extern const struct gp_engine dense_engine, shared_engine, local_mean_engine, exact_mean_engine;

/* The dense engine's coefficients and mean, by any solver and without its deviations. */
bool gp_solve_means(struct gp_fit *f);

/* Not collective. Adds the searches by the exact likelihood to a forecast, if there are any. */
void gp_forecast_searches(struct forecast *f, const struct gp_settings *settings);

/* Not collective. Of cross-validating so many groups by their dense factors. */
struct estimate gp_dense_validation(const struct forecast *f, const struct gp_settings *settings,
                                    int64_t groups);

/* Not collective. The one decision, for a fit and its plan, on ranks with so much room. */
const struct gp_engine *gp_engine_for(const struct gp_settings *settings,
                                      const struct kernel *kernel, int64_t n, int64_t targets,
                                      int64_t patterns, struct placement place, double room);

/* Not collective. A cure for a dense factor that does not fit, with --neighbors if they would do.
 */
const char *gp_memory_cure(const struct gp_fit *f, const char *cure);

/* Not collective. Gives a loaded model the engine that fitted it. */
bool gp_load_engine(model *m);

/* Does hold_out() need held_out_average_others()? A single row hardly moves the average. */
static inline bool gp_averages_others(const struct gp_fit *f, const struct folds *folds) {
    return f->settings.mean == MEAN_AVERAGE && folds && folds->count > 0 && !folds->one_each;
}

/* Not collective. Keeps a target's estimated mean, given its coefficients for the process's H. */
static inline void gp_set_mean(struct gp_fit *f, int64_t target, double average,
                               const struct process *process, const double *b) {
    int64_t q = f->gp->basis_count;
    double *offset = &f->fit->model->offsets[target];
    *offset = average + (q > 0 ? b[0] : 0);
    for (int64_t j = 1; j < q; j++) {
        f->gp->slopes[j - 1 + target * (q - 1)] = b[j];
        *offset -= b[j] * process->centres[j - 1];
    }
}

#endif
