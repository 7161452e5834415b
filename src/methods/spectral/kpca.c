/* Kernel principal component analysis: the Mercer features of H K H, where H = I - 1 1^T / n
 * centres the rows in feature space. */
#include "core/collective.h"
#include "core/report.h"
#include "methods/pictures/plot.h"
#include "methods/prepare/centering.h"
#include "methods/prepare/input_checks.h"
#include "methods/spectral/components.h"
#include "methods/spectral/solving.h"
#include "operator/wrappers.h"
#include "solve/residual.h"

#include <math.h>

static const struct option own_options[] = {
    {"components", OPTION_COUNT_OR_ALL, "K|all", "2", GROUP_METHOD, .help = "how many components"},
    {"nonzero", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "leave out the components whose eigenvalues are zero"},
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

/* Collective. Do the rows differ in a feature that the kernel reads? False for points that are not
 * coordinates, and on failure. */
static bool rows_differ(struct fit *fit) {
    const struct points *points = &fit->rows->points;
    const struct kernel *kernel = &fit->model->kernel;
    struct feature_bounds bounds;
    if (!points->kind->coordinates || !feature_bounds_find(&fit->pool, points, &bounds))
        return false;
    for (int64_t t = 0; t < kernel->term_count; t++)
        for (int64_t k = 0; k < kernel->terms[t].feature_count; k++) {
            int64_t feature = term_feature(&kernel->terms[t], k);
            if (bounds.highest[feature] > bounds.lowest[feature])
                return true;
        }
    return false;
}

/* Centring cancels the mean of K, and leaves its rounding d behind. That moves the scores of a
 * component with the eigenvalue e by d / sqrt(e), which must be small beside the first one's. */
static bool check_digits(struct fit *fit, const struct linear_operator *op,
                         const struct spectrum *s) {
    double noise = DBL_EPSILON * operator_cancelled(op);
    double last = fmax(s->values[s->count - 1], s->rounding);
    bool lost = noise > ROUNDING_LIMIT * sqrt(s->norm) * sqrt(last);
    if (any_across(fit->ctx, s->norm <= s->rounding))
        lost = rows_differ(fit);
    if (lost)
        fail_for(fit->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_EIGEN_CANCELLED));
    return agree(fit->ctx);
}

/* With coefficients that sum to 0, centring a new row's kernel values comes down to an offset. */
static bool fit_kpca(struct fit *fit) {
    const struct layout *layout = &fit->rows->layout;
    /* The means of K's rows, times sqrt(n). */
    double *image = NEW(&fit->pool, layout->count, double);
    struct basis constant;
    if (!basis_create(&fit->pool, layout->count, 1, NULL, &constant) ||
        !fit_stored_gram(fit, option_integer(fit->opts, "components")))
        return false;
    struct linear_operator *op = operator_projected(&fit->pool, fit->gram, &constant, 0, image);
    if (!op)
        return false;
    struct components *c = components_find(fit, op, NULL, false);
    if (!c || !check_digits(fit, op, &c->spectrum))
        return false;
    fit->fitted = c->values;
    int64_t count = c->spectrum.count;
    double *offsets = NEW(&fit->pool, count, double);
    if (!report_variance(fit, c))
        return false;
    spectrum_report(fit->ctx, &c->spectrum);
    basis_project(&constant, 2, count, c->coefficients, NULL);
    inner_products(fit->ctx, layout->count, count, c->coefficients, 1, image, offsets);
    for (int64_t j = 0; j < count; j++)
        offsets[j] = 0 - offsets[j] / sqrt((double)layout->total);
    if (!fit_set_expansion(fit, fit->rows, count, c->coefficients, offsets))
        return false;
    uncentered_offsets(fit, offsets, count);
    return true;
}

DEFINE_METHOD(kpca, fit_kpca, components_forecast, .kind.describe = components_describe,
              .usage = {"kernel principal component analysis",
                        "mercer kpca points.csv --components 5 --out scores.csv",
                        TAKES_SAVING | TAKES_KERNEL | TAKES_ITERATIONS,
                        .options = {own_options, eigen_options}},
              .targets = TARGET_NONE, .resumable = true, .standardizes_by_spreads = true,
              .has_free_constant = always_has_free_constant,
              .matrix_demand = MATRIX_KERNEL_ONCE_CENTERED, .check = spectrum_check_options,
              .plot = plot_components);
