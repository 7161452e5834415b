/* The options of a Gaussian process. */
#ifndef MERCER_METHODS_GP_SETTINGS_H
#define MERCER_METHODS_GP_SETTINGS_H

#include "kernel/kernel.h"
#include "select/selection.h"
#include "solve/gp/observations.h"
#include "solve/linear/system.h"

/* Of a fit; and of a fit or of `predict`. */
extern const struct option gp_options[], gp_prediction_options[];

/* Without --optimize, the noise and the amplitudes are estimated on this many rows. */
enum { GP_SAMPLE_ROWS = 2000 };

struct gp_settings {
    double noise;
    bool noise_given;
    bool row_noise;             /* each row has its own */
    bool noise_fixed;           /* by fixed(), or by any noise option without --optimize */
    struct bounds noise_bounds; /* by bounded(), which has it estimated */
    enum prior_mean mean;
    bool lacks_amplitude;  /* some term of the kernel is written without one */
    bool fit_amplitude;    /* the written ones move too, though there is no --optimize */
    bool separate, shared; /* as written; see gp_separates() */
    bool mean_only, terms;
    int64_t neighbors; /* 0 for the exact fit */
    bool exact_mean;
    int64_t samples;
    const char *covariance;
    bool new_rows, test_diagonal; /* are there rows to apply it to, and k(x, x) for them? */
    struct linear_settings linear;
    struct selection selection;
};

/* The first is for a fit, whose kernel has not been given its amplitudes yet. The second leaves out
 * what the kernel tells, and serves `predict` too. */
struct gp_settings gp_fit_settings(const options *opts, const struct kernel *kernel);
struct gp_settings gp_settings_from(const options *opts);

bool gp_check_options(const options *opts);

/* The option, if any, that asks for the joint posterior. */
const char *gp_joint_option(const struct gp_settings *settings);

/* The option, if any, that cannot do with the mean alone. */
const char *gp_spread_option(const struct gp_settings *settings);

/* Does a fit of so many rows use neighbours? As many as there are rows give the exact one. */
bool gp_approximates(const struct gp_settings *settings, int64_t rows);

bool gp_cross_validates(const struct gp_settings *settings);

/* Is any parameter estimated? And for each of so many targets on its own? */
bool gp_estimates(const struct gp_settings *settings);
bool gp_separates(const struct gp_settings *settings, int64_t targets);

/* Do the kernel's amplitudes stay as they are written? */
bool gp_keeps_amplitudes(const struct gp_settings *settings);

/* Are a few rows held out to judge the error bars? Maximum likelihood has matched the bars to the
 * errors, if it was free to. */
bool gp_doubts_error_bars(const struct gp_settings *settings);

/* On how many of so many rows the likelihood is maximised; 0 if it is not. */
int64_t gp_likelihood_rows(const struct gp_settings *settings, int64_t rows, int64_t targets);

#endif
