/* Kernel principal component analysis: the Mercer features of K centred in feature space. */
#include "core/report.h"
#include "methods/advice.h"
#include "methods/plot.h"
#include "methods/spectral/components.h"
#include "methods/spectral/solving.h"
#include "operator/wrappers.h"

#include <math.h>

static const struct option own_options[] = {
    {"components", OPTION_COUNT_OR_ALL, "K|all", "2", GROUP_METHOD, .help = "how many components"},
    {0}};

static bool report_variance(struct fit *fit, const struct components *c) {
    int64_t count = c->spectrum.count;
    double *figures = NEW(&fit->pool, count, double);
    double share = components_share(c);
    if (!agree(fit->ctx))
        return false;
    for (int64_t j = 0; j < count; j++)
        figures[j] = kept_value(&c->spectrum, j) / (double)fit->rows->layout.total;
    report_list(fit->ctx, "explained_variance", figures, count);
    for (int64_t j = 0; j < count; j++)
        figures[j] = isnan(share) ? 0 : kept_value(&c->spectrum, j) / c->trace;
    report_list(fit->ctx, "explained_variance_ratio", figures, count);
    report_number(fit->ctx, "trace_share", share);
    if (!isnan(share))
        note(fit->ctx, "share of the variance explained: %.6g", share);
    return true;
}

/* Centring a row far from the origin cancels most of its digits. */
static void advise_standardize(context *ctx, const struct linear_operator *op,
                               const struct spectrum *s) {
    if (s->norm > 0 && s->norm < 1e-9 * operator_cancelled(op) && operator_traits(op).order > 1)
        warning(
            ctx,
            "the variance is tiny beside the kernel's mean value, so centring leaves few digits; "
            "unless the rows are all alike, try %s or a shorter length",
            advice_scaling(ctx));
}

/* With coefficients that sum to 0, centring a new row's kernel values comes down to an offset. */
static bool fit_kpca(struct fit *fit) {
    const struct layout *layout = &fit->rows->layout;
    double *image =
        NEW(&fit->pool, layout->count, double); /* the means of K's rows, times sqrt(n) */
    struct basis constant;
    if (!basis_create(&fit->pool, layout->count, 1, NULL, &constant) || !fit_eigen_gram(fit))
        return false;
    struct linear_operator *op = operator_projected(&fit->pool, fit->gram, &constant, 0, image);
    struct components *c = op ? components_find(fit, op, NULL, false) : NULL;
    if (!c)
        return false;
    int64_t count = c->spectrum.count;
    double *offsets = NEW(&fit->pool, count, double);
    if (!report_variance(fit, c))
        return false;
    advise_standardize(fit->ctx, op, &c->spectrum);
    spectrum_report(fit->ctx, &c->spectrum);
    basis_project(&constant, 2, count, c->coefficients, NULL);
    inner_products(fit->ctx, layout->count, count, c->coefficients, 1, image, offsets);
    for (int64_t j = 0; j < count; j++)
        offsets[j] = 0 - offsets[j] / sqrt((double)layout->total);
    return fit_set_expansion(fit, NULL, count, c->coefficients, offsets);
}

DEFINE_METHOD(kpca, fit_kpca, components_forecast, .kind.describe = components_describe,
              .usage = {"kernel principal component analysis",
                        "mercer kpca points.csv --standardize --components 5 --out scores.csv",
                        TAKES_SAVING | TAKES_KERNEL | TAKES_ITERATIONS,
                        .options = {own_options, eigen_options}},
              .targets = TARGET_NONE, .resumable = true, .check = spectrum_check_options,
              .plot = plot_components);
