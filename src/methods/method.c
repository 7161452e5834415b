#include "methods/method.h"

#include "operator/gram.h"

bool method_chooses(const struct method *method, const options *opts) {
    return method->chooses ? method->chooses(opts) : learner_searches(opts);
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

bool fit_set_expansion(struct fit *fit, const bool *keep, int64_t width, const double *coefficients,
                       const double *offsets) {
    gram_release(&fit->gram); /* makes room for the copy */
    if (!model_set_expansion(fit->model, fit->rows, keep, width, coefficients, 0, NULL))
        return false;
    for (int64_t j = 0; offsets && j < width; j++)
        fit->model->offsets[j] = offsets[j];
    return true;
}
