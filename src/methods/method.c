#include "methods/method.h"

#include "core/report.h"

#include <math.h>

bool fit_check_tuning(const options *opts) {
    const char *stray = option_given(opts, "tune-rows") ? "tune-rows" : "tune-steps";
    return option_given(opts, "tune") || !option_given(opts, stray) ||
           fail(opts->pool.ctx, MERCER_ERROR_USAGE, "--%s goes with --tune; give that too", stray);
}

bool fit_gram(struct fit *fit) {
    gram_release(&fit->gram);
    return gram_create(&fit->grid, &fit->model->kernel, &fit->rows->layout, &fit->rows->points,
                       &fit->gram);
}

bool fit_set_expansion(struct fit *fit, const bool *keep, int64_t width, const double *coefficients,
                       const double *offsets) {
    gram_release(&fit->gram); /* makes room for the copy */
    if (!model_set_expansion(fit->model, &fit->rows->layout, &fit->rows->points, keep, width,
                             coefficients, 0, NULL))
        return false;
    for (int64_t j = 0; offsets && j < width; j++)
        fit->model->offsets[j] = offsets[j];
    return true;
}

const char *fit_record(struct fit *fit, const char *key, const double *values, int64_t count) {
    report_per_target(fit->ctx, key, values, count);
    json_object_set(fit->model->settings, key, report_get(fit->ctx, key));
    double least = INFINITY;
    double most = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        least = fmin(least, values[i]);
        most = fmax(most, values[i]);
    }
    const char *text = least == most ? pool_format(&fit->pool, "%.6g", least)
                                     : pool_format(&fit->pool, "%.6g to %.6g", least, most);
    return text ? text : "";
}
