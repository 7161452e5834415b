/* The Mercer decomposition: eigenpairs of W^1/2 K W^1/2, which for quadrature weights W are those
 * of the integral operator. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "methods/pictures/plot.h"
#include "methods/spectral/components.h"
#include "methods/spectral/quadrature.h"
#include "methods/spectral/solving.h"
#include "operator/wrappers.h"

#include <math.h>

/* Below this ratio of root weights, dividing a vector by them magnifies its error too much. */
static const double least_scale_ratio = 1e-3;

static const struct option own_options[] = {
    {"components", OPTION_COUNT_OR_ALL, "K|all", "10", GROUP_METHOD, .help = "how many eigenpairs"},
    {"eigenfunctions", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "write eigenfunctions, not scaled by the roots of their eigenvalues"},
    {"sign-by-values", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "make each eigenfunction's largest value positive, whatever the weights"},
    {"interval", OPTION_INTERVAL, "A,B", "", GROUP_METHOD,
     "in place of DATA, decompose the integral operator on [A, B]", .flags = OPTION_REPLACES_DATA},
    {"nodes", OPTION_COUNT, "N", "200", GROUP_METHOD, "Gauss-Legendre nodes for --interval",
     .with = "interval A,B"},
    {0}};

static bool check(const options *opts) {
    unsigned useless = OPTION_OF_DATA;
    if (!option_given(opts, "test"))
        useless |= OPTION_OF_TABLES;
    const struct option *stray = option_flagged(opts, useless);
    if (stray && option_given(opts, "interval"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--%s applies to DATA, which --interval replaces; leave it out", stray->name);
    return spectrum_check_options(opts);
}

static bool place_nodes(struct fit *fit) {
    context *ctx = fit->ctx;
    const double *ends = option_value(fit->opts, "interval")->numbers;
    int64_t n = option_integer(fit->opts, "nodes");
    struct dataset *all = &fit->training.all;
    struct layout layout;
    fit->training.rows = all;
    if (kernel_is_precomputed(&fit->model->kernel) || fit->model->kernel.lookup_count > 0)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--interval needs a kernel that it can evaluate; give DATA for 'precomputed' "
                    "or 'same'");
    if (!isnormal((ends[1] - ends[0]) / (double)n / (double)n))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "the width of --interval is beyond double precision; rescale it");
    if (!memory_require(ctx, 256 * (double)n / ctx->ranks, "the quadrature", "use fewer --nodes") ||
        !layout_even(&fit->pool, n, &layout))
        return false;
    double *nodes = NEW(&fit->pool, layout.count, double);
    double *weights = NEW(&fit->pool, layout.count, double);
    schema_single_feature(ctx, "x", &fit->model->schema);
    if (!agree(ctx))
        return false;
    gauss_legendre(ends[0], ends[1], &layout, nodes, weights);
    bool ok = dataset_from_points(ctx, layout.count, 1, nodes, all);
    all->weights = weights;
    all->name = "the interval";
    json_object_set_new(fit->model->settings, "interval", json_from_numbers(ends, 2));
    return ok;
}

/* |A - F F^T| / |A| in the Frobenius norm, for the features F that are kept. */
static bool report_truncation(struct linear_operator *op, const struct components *c) {
    context *ctx = operator_context(op);
    const struct spectrum *s = &c->spectrum;
    double unit = s->norm > 0 ? s->norm : 1;
    double kept = 0;
    double left = 0;
    for (int64_t j = 0; j < s->known; j++) {
        double square = pow(s->values[j] / unit, 2);
        if (kept_value(s, j) > 0)
            kept += square;
        else
            left += square;
    }
    if (s->known < operator_traits(op).order) {
        double all = 0;
        if (!operator_squares(op, unit, &all))
            return false;
        left = fmax(left, all - kept);
    }
    double error = left > 0 ? sqrt(left / (kept + left)) : 0;
    double share = components_share(c);
    report_number(ctx, "trace_share", share);
    report_number(ctx, "truncation_error", error);
    if (!isnan(share))
        note(ctx, "share of the trace kept: %.6g", share);
    note(ctx, "relative error of the truncated expansion: %.3g", error);
    return true;
}

/* Collective. Are the components' values at the points as good as predictions there? */
static bool scales_are_close(const struct fit *fit, const double *scale) {
    double smallest = INFINITY;
    double largest = 0;
    for (int64_t i = 0; i < fit->rows->layout.count; i++) {
        smallest = fmin(smallest, scale[i]);
        largest = fmax(largest, scale[i]);
    }
    return -largest_across(fit->ctx, -smallest) >=
           least_scale_ratio * largest_across(fit->ctx, largest);
}

static bool fit_eigen(struct fit *fit) {
    const double *weights = fit->rows->weights;
    int64_t rows = fit->rows->layout.count;
    bool eigenfunctions = option_given(fit->opts, "eigenfunctions");
    double *scale = weights ? NEW(&fit->pool, rows, double) : NULL;
    if (!agree(fit->ctx) || !fit_eigen_gram(fit))
        return false;
    if (scale)
        for (int64_t i = 0; i < rows; i++)
            scale[i] = sqrt(weights[i]);
    struct linear_operator *op = operator_scaled(&fit->pool, fit->gram, scale, NULL);
    if (!op)
        return false;
    struct components *c = components_find(fit, op, scale, eigenfunctions);
    if (!c || !report_truncation(op, c))
        return false;
    if (!scale || scales_are_close(fit, scale))
        fit->fitted = c->values;
    spectrum_report(fit->ctx, &c->spectrum);
    json_object_set_new(fit->model->settings, "eigenfunctions", json_boolean(eigenfunctions));
    return fit_set_expansion(fit, fit->rows, c->spectrum.count, c->coefficients, NULL);
}

static bool plot(struct fit *fit, const char *path) {
    if (fit->loaded)
        return plot_components(fit, path);
    const struct components *c = fit->state;
    if (option_given(fit->opts, "eigenfunctions"))
        return plot_eigenfunctions(fit, &c->spectrum, path);
    return plot_spectrum(fit, &c->spectrum, c->spectrum.rounding, path);
}

DEFINE_METHOD(eigen, fit_eigen, components_forecast, .kind.describe = components_describe,
              .usage = {"the Mercer decomposition: eigenvalues, features and eigenfunctions",
                        "mercer eigen --interval 0,1 --kernel brownian --components 4 "
                        "--eigenfunctions --plot e.svg",
                        TAKES_SAVING | TAKES_KERNEL | TAKES_WEIGHTS | TAKES_ITERATIONS,
                        {own_options, eigen_options},
                        "[DATA]"},
              .targets = TARGET_NONE, .resumable = true, .standardizes_by_spreads = true,
              .check = check, .synthesize = place_nodes, .plot = plot);
