/* Support vector regression: min |f|^2 / 2 + cost sum w max(|y - f(x) - b| - epsilon, 0). */
#include "methods/plot.h"
#include "methods/svm/svm.h"
#include "select/selection.h"

static const struct option own_options[] = {{"epsilon", OPTION_NON_NEGATIVE, "V", "0.1",
                                             GROUP_METHOD,
                                             .help = "errors up to this size are free"},
                                            {0}};

static bool fit_svr(struct fit *fit) {
    struct svm_task task = svm_task_from(fit);
    model_record(fit->model, "epsilon", &task.epsilon, 1);
    return svm_fit(fit, &task);
}

DEFINE_METHOD(svr, fit_svr, svm_forecast, .kind.describe = svm_describe_regression,
              .usage = {"support vector regression",
                        "mercer svr train.csv --cost 10 --epsilon 0.05 --test test.csv --out p.csv",
                        TAKES_SUPERVISED,
                        .options = {svm_options, own_options, tuning_options, fold_options}},
              .targets = TARGET_NUMBER, .penalty = "--cost", .stronger = "smaller",
              .plot = plot_predictions);
