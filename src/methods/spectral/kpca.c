/* Kernel principal component analysis: the Mercer features of K centred in feature space. */
#include "core/report.h"
#include "methods/plot.h"
#include "methods/spectral/components.h"

#include <math.h>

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
static void advise_standardize(context *ctx, const struct eigen_operator *op,
                               const struct spectrum *s) {
    if (s->norm > 0 && s->norm < 1e-9 * op->removed && op->gram->size > 1)
        warning(
            ctx,
            "the variance is tiny beside the kernel's mean value, so centring leaves few digits; "
            "unless the rows are all alike, try --standardize or a shorter length");
}

/* With coefficients that sum to 0, centring a new row's kernel values comes down to an offset. */
static bool fit_kpca(struct fit *fit) {
    const struct layout *layout = &fit->rows->layout;
    struct eigen_operator op = {.gram = &fit->gram};
    if (!fit_eigen_gram(fit) || !eigen_operator_centre(&fit->pool, &op))
        return false;
    struct components *c = components_find(fit, &op, false);
    if (!c)
        return false;
    int64_t count = c->spectrum.count;
    double *offsets = NEW(&fit->pool, count, double);
    if (!report_variance(fit, c))
        return false;
    advise_standardize(fit->ctx, &op, &c->spectrum);
    spectrum_report(fit->ctx, &c->spectrum);
    centre_columns(fit->ctx, layout, count, c->coefficients);
    inner_products(fit->ctx, layout->count, count, c->coefficients, 1, op.means, offsets);
    for (int64_t j = 0; j < count; j++)
        offsets[j] = 0 - offsets[j];
    return fit_set_expansion(fit, NULL, count, c->coefficients, offsets);
}

const struct method kpca_method = {.kind = {.name = "kpca", .describe = components_describe},
                                   .targets = TARGET_NONE,
                                   .check = spectrum_check_options,
                                   .fit = fit_kpca,
                                   .plot = plot_components};
