/* Support vector regression: min |f|^2 / 2 + cost sum w max(|y - f(x) - b| - epsilon, 0). */
#include "methods/plot.h"
#include "methods/svm/svm.h"

static bool fit_svr(struct fit *fit) {
    struct svm_task task = svm_task_from(fit);
    fit_record(fit, "epsilon", &task.epsilon, 1);
    return svm_fit(fit, &task);
}

const struct method svr_method = {.kind = {.name = "svr", .describe = svm_describe_regression},
                                  .targets = TARGET_NUMBER,
                                  .check = fit_check_tuning,
                                  .fit = fit_svr,
                                  .plot = plot_predictions};
