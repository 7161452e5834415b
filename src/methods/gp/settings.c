#include "methods/gp/settings.h"

#include "methods/solving.h"

#include <string.h>

const struct option gp_options[] = {
    {"noise", OPTION_TUNABLE, "V", "", GROUP_METHOD,
     .help = "the noise variance that all rows share"},
    {"noise-column", OPTION_TEXT, "COL", "", GROUP_METHOD, "each row's own noise variance",
     .without = "noise-std-column", .both = "each row's noise"},
    {"noise-std-column", OPTION_TEXT, "COL", "", GROUP_METHOD,
     .help = "each row's own standard error"},
    {"mean", OPTION_CHOICE, "average|zero|constant", "average", GROUP_METHOD,
     .help = "the prior mean; 'constant' is estimated, as in ordinary kriging"},
    {"trend", OPTION_TEXT, "COLS", "", GROUP_METHOD,
     .help = "estimate a constant plus a linear trend in these columns, which leave the kernel "
             "unless cols= names them"},
    {"neighbors", OPTION_COUNT, "M", "", GROUP_METHOD,
     .help = "for many rows: condition each on M near ones, such as 30 (Vecchia's approximation)"},
    {"exact-mean", OPTION_FLAG, "", "", GROUP_METHOD,
     "with --neighbors: solve for the exact mean; tuning and deviations stay approximate",
     .with = "neighbors M"},
    {"fit-amplitude", OPTION_FLAG, "", "", GROUP_CHOOSING,
     .help = "estimate the kernel's amplitude alone, beside a noise that is given"},
    {"separate", OPTION_FLAG, "", "", GROUP_CHOOSING,
     .help = "give each target its own parameters and deviations"},
    {0}};

const struct option gp_prediction_options[] = {
    {"samples", OPTION_COUNT, "N", "", GROUP_METHOD, "add N posterior draws to the output",
     .flags = OPTION_INCIDENTAL | OPTION_ADDS_COLUMNS},
    {"covariance", OPTION_TEXT, "FILE", "", GROUP_METHOD,
     "write the posterior covariance of the output's rows",
     .flags = OPTION_OUTPUT | OPTION_PREDICTIONS},
    {"mean-only", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "skip a Gaussian process's deviations, and the factorisation that they need"},
    {"terms", OPTION_FLAG, "", "", GROUP_METHOD,
     "add the mean's part from each term of the kernel's sum",
     .flags = OPTION_INCIDENTAL | OPTION_ADDS_COLUMNS},
    {"test-diagonal", OPTION_TEXT, "FILE", "", GROUP_DATA,
     "k(x, x) of each test row, for deviations with a precomputed kernel", OPTION_INPUT,
     .with = "test"},
    {0}};

struct gp_settings gp_settings_from(const options *opts) {
    const struct option_value *noise = option_value(opts, "noise");
    bool estimated = option_given(opts, "trend") || option_is(opts, "mean", "constant");
    bool row_noise = option_given(opts, "noise-column") || option_given(opts, "noise-std-column");
    bool fit_amplitude = option_given(opts, "fit-amplitude") && (noise->given || row_noise) &&
                         !selection_from(opts).tunes;
    return (struct gp_settings){.noise = option_number(opts, "noise"),
                                .noise_given = noise->given,
                                .noise_fixed = noise->fixed || fit_amplitude,
                                .row_noise = row_noise,
                                .fit_amplitude = fit_amplitude,
                                .separate = option_given(opts, "separate"),
                                .neighbors = option_integer(opts, "neighbors"),
                                .exact_mean = option_given(opts, "exact-mean"),
                                .terms = option_given(opts, "terms"),
                                .mean = estimated                         ? MEAN_ESTIMATED
                                        : option_is(opts, "mean", "zero") ? MEAN_ZERO
                                                                          : MEAN_AVERAGE,
                                .mean_only = option_given(opts, "mean-only"),
                                .samples = option_integer(opts, "samples"),
                                .covariance = option_text(opts, "covariance"),
                                .new_rows = option_given(opts, "test") ||
                                            strcmp(opts->command, "predict") == 0,
                                .test_diagonal = option_given(opts, "test-diagonal"),
                                .linear = linear_settings_from(opts),
                                .selection = selection_from(opts)};
}

const char *gp_joint_option(const struct gp_settings *settings) {
    return settings->samples ? "samples" : settings->covariance ? "covariance" : NULL;
}

const char *gp_spread_option(const struct gp_settings *settings) {
    const struct selection *selection = &settings->selection;
    return gp_joint_option(settings) ? gp_joint_option(settings)
           : settings->test_diagonal ? "test-diagonal"
           : selection->writes       ? "cv-out"
           : selection->folds        ? "folds"
           : selection->fold_column  ? "fold-column"
                                     : NULL;
}

/* An option, if any is given, that is about solving the linear system. */
static const char *solving_option(const options *opts, const struct gp_settings *settings) {
    if (settings->linear.preconditioner)
        return "preconditioner";
    if (settings->linear.solver)
        return "solver";
    if (option_given(opts, "tolerance"))
        return "tolerance";
    if (settings->linear.max_iterations > 0)
        return "max-iterations";
    return NULL;
}

bool gp_check_options(const options *opts) {
    context *ctx = opts->pool.ctx;
    struct gp_settings settings = gp_settings_from(opts);
    const struct linear_solver *solver = settings.linear.solver;
    const char *spread = gp_spread_option(&settings);
    if (option_given(opts, "trend") && option_given(opts, "mean") &&
        !option_is(opts, "mean", "constant"))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--trend estimates a constant with its slopes; leave out --mean %s",
                    option_text(opts, "mean"));
    if (settings.mean_only && spread)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s needs the posterior's spread, which --mean-only skips; keep one", spread);
    if (settings.neighbors && !settings.exact_mean && settings.terms)
        return fail(
            ctx, MERCER_ERROR_USAGE,
            "--terms splits the exact mean, which --neighbors approximates; add --exact-mean");
    const char *solving = solving_option(opts, &settings);
    if (settings.neighbors && !settings.exact_mean && solving)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s is for the exact mean, which --neighbors approximates; add "
                    "--exact-mean, or leave out --%s",
                    solving, solving);
    bool factors = !settings.mean_only && !settings.exact_mean;
    if (factors && (settings.linear.preconditioner || settings.linear.max_iterations > 0))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s is for an iteration, but the deviations come from a Cholesky factor; add "
                    "--mean-only, or leave it out",
                    settings.linear.preconditioner ? "preconditioner" : "max-iterations");
    if (factors && solver && !solver->exact)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "deviations and the likelihood need a Cholesky factor in double precision, "
                    "which --solver %s does not make; add --mean-only, or leave out --solver",
                    solver->name);
    return check_linear_options(opts);
}

bool gp_approximates(const struct gp_settings *settings, int64_t rows) {
    return settings->neighbors > 0 && settings->neighbors < rows;
}

bool gp_cross_validates(const struct gp_settings *settings) {
    return settings->selection.has_folds || settings->selection.writes;
}

bool gp_estimates(const struct gp_settings *settings) {
    return settings->selection.tunes || settings->fit_amplitude ||
           !(settings->noise_given || settings->row_noise);
}

bool gp_separates(const struct gp_settings *settings, int64_t targets) {
    return settings->separate && targets > 1 && gp_estimates(settings);
}

int64_t gp_likelihood_rows(const struct gp_settings *settings, int64_t rows, int64_t targets) {
    if (settings->selection.tunes)
        return selection_rows(&settings->selection, rows);
    if (settings->fit_amplitude || gp_separates(settings, targets) ||
        (gp_approximates(settings, rows) && gp_estimates(settings)))
        return rows;
    return gp_estimates(settings) ? min64(rows, GP_SAMPLE_ROWS) : 0;
}
