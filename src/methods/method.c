#include "methods/method.h"

#include "operator/gram.h"

bool fit_gram(struct fit *fit) {
    gram_release(&fit->gram);
    fit->gram =
        gram_create(&fit->grid, &fit->model->kernel, &fit->rows->layout, &fit->rows->points);
    return fit->gram != NULL;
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
