/* The one-class support vector machine (Schölkopf and others, 2001), scaled as in LIBSVM:
 * min a^T K a / 2 with 0 <= a <= w and sum a = nu sum w. The decision is f(x) + b. */
#include "core/collective.h"
#include "core/report.h"
#include "methods/svm/svm.h"
#include "select/scales.h"

static const struct option own_options[] = {
    {"nu", OPTION_POSITIVE, "V", "0.05", GROUP_METHOD,
     .help = "the most that may fall outside, as a share of the rows; at most 1"},
    {"tolerance", OPTION_POSITIVE, "V", "", GROUP_RUNNING,
     .help = "the largest violation of optimality, as LIBSVM's -e; left out, it follows the "
             "kernel's scale"},
    {0}};

static bool check(const options *opts) {
    if (option_number(opts, "nu") <= 1)
        return true;
    return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                "--nu is a share of the rows, so it cannot be %s; give a number above 0 and at "
                "most 1",
                option_text(opts, "nu"));
}

static bool describe(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->width == 1) && model_add_output(m, "prediction") &&
           model_add_output(m, "decision");
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    bool ok = model_evaluate(m, batch, outputs);
    for (int64_t i = 0; ok && i < batch->layout.count; i++) {
        outputs[batch->layout.count + i] = outputs[i];
        outputs[i] = outputs[i] > 0 ? 1 : -1;
    }
    return ok;
}

/* The rows on the boundary fall on either side of it by the tolerance, and do not count. */
static void report_outliers(struct fit *fit, const struct svm_task *task, const double *decisions) {
    int64_t outside = 0;
    for (int64_t i = 0; i < fit->rows->layout.count; i++)
        outside += decisions[i] < -task->settings.tolerance;
    outside = count_across(fit->ctx, outside);
    report_integer(fit->ctx, "outliers", outside);
    note(fit->ctx, "rows outside the boundary: %lld", (long long)outside);
}

/* A violation is in the units of the kernel times the weights. */
static bool choose_tolerance(struct fit *fit, struct svm_task *task) {
    double scale = 0;
    if (!scales_kernel(&fit->grid, task->kernel, fit->rows, &scale))
        return false;
    task->settings.tolerance = SVM_TOLERANCE * scale;
    model_record(fit->model, "tolerance", &task->settings.tolerance, 1);
    return true;
}

static bool fit_oneclass(struct fit *fit) {
    struct svm_task task = svm_task_from(fit);
    struct svm_machine machine;
    task.class_count = 0;
    task.cost = 1;
    task.below = 0;
    task.nu = option_number(fit->opts, "nu");
    if (!option_given(fit->opts, "tolerance") && !choose_tolerance(fit, &task))
        return false;
    if (!svm_train(&fit->pool, &task, NULL, &machine))
        return false;
    fit_record(fit, "nu", "nu", &task.nu, 1);
    if (!svm_keep(fit, &task, &machine) || !svm_report_objectives(fit, &machine))
        return false;
    report_outliers(fit, &task, machine.fitted);
    return true;
}

DEFINE_METHOD(oneclass, fit_oneclass, svm_forecast, .kind.describe = describe,
              .kind.predict = predict,
              .usage = {"novelty detection by the one-class SVM",
                        "mercer oneclass normal.csv --test new.csv --out p.csv",
                        TAKES_SUBSET | TAKES_TEST | TAKES_OUT | TAKES_MODEL | TAKES_KERNEL |
                            TAKES_WEIGHTS | TAKES_ITERATIONS,
                        .options = {own_options}},
              .targets = TARGET_NONE, .resumable = true, .check = check, .penalty = "--nu",
              .stronger = "smaller", .standardizes_by_spreads = true);
