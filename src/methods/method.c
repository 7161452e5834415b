#include "methods/method.h"

#include "operator/gram.h"

#include <string.h>

bool always_has_free_constant(const options *opts) {
    (void)opts;
    return true;
}

bool method_searches(const struct method *method, const options *opts,
                     const struct kernel *kernel) {
    if (method->chooses)
        return method->chooses(opts, kernel);
    return learner_searches(opts);
}

bool written_value_stays(const options *opts, const char *option) {
    const struct option_value *value = option_value(opts, option);
    return value->given && value->count == 1 && (value->fixed || !selection_from(opts).tunes);
}

bool describe_regression(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->schema.class_count == 0 && m->width == m->schema.target_count) &&
           model_add_target_outputs(m);
}

bool describe_probabilities(model *m) {
    for (int64_t c = 0; c < m->schema.class_count; c++)
        if (!model_add_output(m, "probability_%s", m->schema.class_labels[c]))
            return false;
    return true;
}

bool fit_gram_on(struct fit *fit, const struct dataset *rows) {
    gram_release(&fit->gram);
    fit->gram = gram_create(&fit->grid, &fit->model->kernel, &rows->layout, &rows->points);
    return fit->gram != NULL;
}

bool fit_gram(struct fit *fit) {
    return fit_gram_on(fit, fit->rows);
}

bool fit_select(struct fit *fit, const struct learner *learner) {
    struct selection selection = selection_from(fit->opts);
    struct learner marked = *learner;
    marked.piloted = fit->pilot.lambda > 0;
    return learner_select(&fit->pool, fit->model, &selection, fit->nesting, fit->rows, &marked,
                          &fit->cross_validated);
}

bool fit_set_expansion(struct fit *fit, const struct dataset *centers, int64_t width,
                       const double *coefficients, const double *offsets) {
    gram_release(&fit->gram); /* makes room for the copy */
    if (!model_set_expansion(fit->model, centers, NULL, width, coefficients, 0, NULL))
        return false;
    if (offsets)
        memcpy(fit->model->offsets, offsets, (size_t)width * sizeof *offsets);
    return true;
}

void fit_record(struct fit *fit, const char *key, const char *label, const double *values,
                int64_t count) {
    note(fit->ctx, "%s: %s", label, model_record(fit->model, key, values, count));
}
