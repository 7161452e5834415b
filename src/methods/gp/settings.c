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
     .help = "estimate a constant plus a linear trend in these columns, which leave the kernel"},
    {"samples", OPTION_COUNT, "N", "", GROUP_METHOD, "add N posterior draws to the output",
     .flags = OPTION_INCIDENTAL | OPTION_ADDS_COLUMNS},
    {"covariance", OPTION_TEXT, "FILE", "", GROUP_METHOD,
     "write the posterior covariance of the output's rows",
     .flags = OPTION_OUTPUT | OPTION_PREDICTIONS},
    {0}};

const struct option gp_prediction_options[] = {
    {"mean-only", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "skip a Gaussian process's deviations, and the factorisation that they need"},
    {"test-diagonal", OPTION_TEXT, "FILE", "", GROUP_DATA,
     "k(x, x) of each test row, for deviations with a precomputed kernel", OPTION_INPUT,
     .with = "test"},
    {0}};

struct gp_settings gp_settings_from(const options *opts) {
    const struct option_value *noise = option_value(opts, "noise");
    bool estimated = option_given(opts, "trend") || option_is(opts, "mean", "constant");
    return (struct gp_settings){
        .noise = option_number(opts, "noise"),
        .noise_given = noise->given,
        .noise_fixed = noise->fixed,
        .row_noise = option_given(opts, "noise-column") || option_given(opts, "noise-std-column"),
        .mean = estimated                         ? MEAN_ESTIMATED
                : option_is(opts, "mean", "zero") ? MEAN_ZERO
                                                  : MEAN_AVERAGE,
        .mean_only = option_given(opts, "mean-only"),
        .samples = option_integer(opts, "samples"),
        .covariance = option_text(opts, "covariance"),
        .new_rows = option_given(opts, "test") || strcmp(opts->command, "predict") == 0,
        .test_diagonal = option_given(opts, "test-diagonal"),
        .linear = linear_settings_from(opts),
        .selection = selection_from(opts)};
}

const char *gp_joint_option(const struct gp_settings *settings) {
    return settings->samples ? "samples" : settings->covariance ? "covariance" : NULL;
}

bool gp_check_options(const options *opts) {
    context *ctx = opts->pool.ctx;
    struct gp_settings settings = gp_settings_from(opts);
    const struct linear_solver *solver = settings.linear.solver;
    const char *joint = gp_joint_option(&settings);
    if (option_given(opts, "trend") && option_given(opts, "mean") &&
        !option_is(opts, "mean", "constant"))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--trend estimates a constant with its slopes; leave out --mean %s",
                    option_text(opts, "mean"));
    if (settings.mean_only && (joint || settings.test_diagonal))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s is for the posterior's spread, which --mean-only skips; keep one",
                    joint ? joint : "test-diagonal");
    return settings.mean_only || !solver || solver->exact ||
           fail(ctx, MERCER_ERROR_USAGE,
                "deviations and the likelihood need a Cholesky factor in double precision, which "
                "--solver %s does not make; add --mean-only, or leave out --solver",
                solver->name);
}

int64_t gp_likelihood_rows(const struct gp_settings *settings, int64_t rows) {
    if (settings->selection.tunes)
        return selection_rows(&settings->selection, rows);
    return settings->noise_given || settings->row_noise ? 0 : min64(rows, GP_SAMPLE_ROWS);
}
