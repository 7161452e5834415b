/* Is K positive semidefinite on these points, to rounding? */
#include "core/report.h"
#include "core/text/text.h"
#include "methods/spectral/components.h"
#include "methods/spectral/solving.h"
#include "solve/eigen/spectrum.h"

#include <float.h>
#include <math.h>

struct verdict {
    struct spectrum spectrum;
    double threshold; /* an eigenvalue within this of 0 counts as 0 */
};

/* No model is ever saved, so one that was loaded is damaged. */
static bool describe(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->layout.total == 0);
}

static bool fit_psd(struct fit *fit) {
    context *ctx = fit->ctx;
    struct spectrum_settings settings = spectrum_settings_from(fit->opts);
    struct verdict *verdict = NEW(&fit->pool, 1, struct verdict);
    fit->state = verdict;
    if (!agree(ctx) || !fit_eigen_gram(fit) ||
        !fit_entry_error(fit, fit->gram, &settings.entry_error) ||
        !spectrum_find(&fit->pool, fit->gram, &settings, 0, &verdict->spectrum))
        return false;
    const struct spectrum *s = &verdict->spectrum;
    double n = (double)fit->rows->layout.total;
    /* The verdict and the picture allow for the digits that a file has lost, too. */
    verdict->threshold = n * DBL_EPSILON * s->norm + settings.entry_error;
    bool psd = s->lowest >= -verdict->threshold;
    answer(ctx, "smallest eigenvalue: %s%s", s->converged ? "" : "at most ",
           show_number(s->lowest).text);
    answer(ctx, "largest eigenvalue: %s", show_number(s->values[0]).text);
    if (psd && !s->solver->complete) {
        /* An iteration can miss an eigenvalue whose share of the start is below its tolerance. */
        verdict->threshold = fmax(verdict->threshold, sqrt(n) * settings.tolerance * s->norm);
        answer(ctx, "positive semidefinite: yes, to within %.1g", verdict->threshold);
    } else {
        answer(ctx, "positive semidefinite: %s", psd ? "yes" : "no");
    }
    report_number(ctx, "min_eigenvalue", s->lowest);
    report_number(ctx, "max_eigenvalue", s->values[0]);
    report_number(ctx, "threshold", 0 - verdict->threshold);
    report_set(ctx, "psd", json_boolean(psd));
    if (s->solver->complete)
        report_list(ctx, "eigenvalues", s->values, s->known);
    spectrum_report(ctx, s);
    return true;
}

static bool plot(struct fit *fit, const char *path) {
    const struct verdict *verdict = fit->state;
    return plot_spectrum(fit, &verdict->spectrum, verdict->threshold, path);
}

static void forecast(struct forecast *f) {
    forecast_spectrum(f, 0);
}

DEFINE_METHOD(psd, fit_psd, forecast, .kind.describe = describe,
              .usage = {"is this a Mercer kernel on these points?",
                        "mercer psd points.csv --kernel 'sigmoid(gamma=2,coef0=-1)'",
                        TAKES_KERNEL | TAKES_SUBSET | TAKES_ITERATIONS, .options = {eigen_options}},
              .targets = TARGET_NONE, .resumable = true, .matrix_demand = MATRIX_ANY,
              .transductive = true, .check = spectrum_check_options, .plot = plot);
