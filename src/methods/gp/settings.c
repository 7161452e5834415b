#include "methods/gp/settings.h"

#include "kernel/summands.h"
#include "methods/solving.h"

#include <string.h>

const struct option gp_options[] = {
    {"noise", OPTION_BOUNDABLE, "V", "", GROUP_METHOD,
     .help = "the noise variance that all rows share; estimated without any noise option"},
    {"noise-column", OPTION_TEXT, "COL", "", GROUP_METHOD, "each row's own noise variance",
     .without = "noise-std-column", .both = "each row's noise"},
    {"noise-std-column", OPTION_TEXT, "COL", "", GROUP_METHOD,
     .help = "each row's own standard error"},
    {"mean", OPTION_CHOICE, "constant|average|zero", "constant", GROUP_METHOD,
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
     .help = "estimate the amplitudes that the kernel writes, as well as those that it leaves out"},
    {"separate", OPTION_FLAG, "", "", GROUP_CHOOSING,
     .help = "give each target its own parameters, as by default, but estimate them on all rows"},
    {"shared", OPTION_FLAG, "", "", GROUP_CHOOSING,
     .help = "estimate one set of parameters for all the targets"},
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

static enum prior_mean mean_from(const options *opts) {
    if (option_is(opts, "mean", "zero"))
        return MEAN_ZERO;
    if (option_is(opts, "mean", "average"))
        return MEAN_AVERAGE;
    return MEAN_ESTIMATED;
}

struct gp_settings gp_settings_from(const options *opts) {
    const struct option_value *noise = option_value(opts, "noise");
    bool row_noise = option_given(opts, "noise-column") || option_given(opts, "noise-std-column");
    bool tunes = selection_from(opts).tunes;
    struct bounds bounds = {0};
    if (noise->count == 3)
        bounds =
            (struct bounds){.given = true, .lower = noise->numbers[1], .upper = noise->numbers[2]};
    bool noise_stays = !tunes && !bounds.given && (noise->given || row_noise);
    return (struct gp_settings){.noise = option_number(opts, "noise"),
                                .noise_given = noise->given,
                                .row_noise = row_noise,
                                .noise_fixed = noise->fixed || noise_stays,
                                .noise_bounds = bounds,
                                .fit_amplitude = option_given(opts, "fit-amplitude") && !tunes,
                                .separate = option_given(opts, "separate"),
                                .shared = option_given(opts, "shared"),
                                .neighbors = option_integer(opts, "neighbors"),
                                .exact_mean = option_given(opts, "exact-mean"),
                                .terms = option_given(opts, "terms"),
                                .mean = mean_from(opts),
                                .mean_only = option_given(opts, "mean-only"),
                                .samples = option_integer(opts, "samples"),
                                .covariance = option_text(opts, "covariance"),
                                .new_rows = option_given(opts, "test") ||
                                            strcmp(opts->command, "predict") == 0,
                                .test_diagonal = option_given(opts, "test-diagonal"),
                                .linear = linear_settings_from(opts),
                                .selection = selection_from(opts)};
}

struct gp_settings gp_fit_settings(const options *opts, const struct kernel *kernel) {
    struct gp_settings settings = gp_settings_from(opts);
    settings.lacks_amplitude = node_count_bare_terms(kernel->root) > 0;
    return settings;
}

const char *gp_joint_option(const struct gp_settings *settings) {
    if (settings->samples)
        return "samples";
    if (settings->covariance)
        return "covariance";
    return NULL;
}

const char *gp_spread_option(const struct gp_settings *settings) {
    const struct selection *selection = &settings->selection;
    if (gp_joint_option(settings))
        return gp_joint_option(settings);
    if (settings->test_diagonal)
        return "test-diagonal";
    if (selection->writes)
        return "cv-out";
    if (selection->folds)
        return "folds";
    if (selection->fold_column)
        return "fold-column";
    return NULL;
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
    if (settings.separate && settings.shared)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--separate gives each target its own parameters, and --shared gives them all "
                    "the same; keep one");
    if (option_given(opts, "trend") && settings.mean != MEAN_ESTIMATED)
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
    return settings->selection.tunes || settings->fit_amplitude || settings->lacks_amplitude ||
           !settings->noise_fixed;
}

bool gp_separates(const struct gp_settings *settings, int64_t targets) {
    return !settings->shared && targets > 1 && gp_estimates(settings);
}

bool gp_keeps_amplitudes(const struct gp_settings *settings) {
    return !settings->lacks_amplitude && !settings->fit_amplitude && !settings->selection.tunes;
}

bool gp_doubts_error_bars(const struct gp_settings *settings) {
    return !settings->mean_only && (settings->noise_fixed || gp_keeps_amplitudes(settings));
}

int64_t gp_likelihood_rows(const struct gp_settings *settings, int64_t rows, int64_t targets) {
    if (settings->selection.tunes)
        return selection_rows(&settings->selection, rows);
    if (!gp_estimates(settings))
        return 0;
    bool asks_for_all =
        (settings->fit_amplitude && settings->noise_fixed) || (settings->separate && targets > 1);
    if (asks_for_all || gp_approximates(settings, rows))
        return rows;
    return min64(rows, GP_SAMPLE_ROWS);
}
