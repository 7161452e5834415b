#include "plan/problem.h"

#include "commands/fit.h"
#include "commands/workload.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "core/text/text.h"
#include "linalg/threads.h"
#include "methods/defaults.h"
#include "methods/solving.h"
#include "operator/gram.h"
#include "select/folds.h"
#include "solve/linear/linear.h"
#include "solve/ridge/ridge.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SAMPLE_ROWS = 1024, FEWEST_SAMPLE_ROWS = 16, SAMPLE_VALUES = 1 << 18 };
enum { MOST_ROWS = 1000000000, MOST_COLUMNS = 1000000, MOST_PROBED_ROWS = 50000 };

static const double assumed_read_rate = 300e6; /* bytes a second */

/* strtod() would take the x of 0x2 for hexadecimal, so each number is cut out first. */
static bool read_size(const options *opts, int64_t size[3]) {
    const char *text = option_text(opts, "plan-size");
    double numbers[3] = {0, 0, 1};
    int count = 0;
    bool ok = true;
    for (const char *next = text; ok && next; count++) {
        char word[64];
        const char *end = word;
        size_t length = strcspn(next, "x");
        snprintf(word, sizeof word, "%.*s", (int)min64((int64_t)length, sizeof word - 1), next);
        ok = count < 3 && isdigit((unsigned char)*word);
        if (ok)
            numbers[count] = read_number(word, &end);
        ok = ok && !*end && numbers[count] >= 1 && numbers[count] == floor(numbers[count]);
        next = next[length] ? next + length + 1 : NULL;
    }
    if (!ok || count < 2)
        return fail(
            opts->pool.ctx, MERCER_ERROR_USAGE,
            "--plan-size takes ROWSxFEATURES[xTARGETS], such as 200000x10 or 1e6x10, not '%s'",
            text);
    if (numbers[0] > MOST_ROWS || fmax(numbers[1], numbers[2]) > MOST_COLUMNS)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--plan-size can be at most %d rows, and %d features or targets", MOST_ROWS,
                    MOST_COLUMNS);
    for (int k = 0; k < 3; k++)
        size[k] = (int64_t)numbers[k];
    return true;
}

static int64_t sample_rows(double point_bytes) {
    double rows = SAMPLE_VALUES * (double)sizeof(double) / fmax(point_bytes, 1);
    return (int64_t)fmin(SAMPLE_ROWS, fmax(FEWEST_SAMPLE_ROWS, rows));
}

static bool check_kernel(const options *opts, const struct kernel *kernel) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (kernel->terms[t].family->metric == METRIC_LOOKUP)
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                        "--plan-size has no columns for precomputed or same; give DATA, "
                        "or plan with a kernel without them");
    return true;
}

/* Without a table, a range or a factor counts as one column. */
static int64_t count_trend_items(const options *opts) {
    const char *trend = option_text(opts, "trend");
    if (!trend)
        return 0;
    int64_t count = 1;
    for (const char *comma = strchr(trend, ','); comma; comma = strchr(comma + 1, ','))
        count++;
    return count;
}

/* Binds the kernel to random points of the right width. */
static bool imagine(const struct method *method, struct fit *fit, struct workload *workload,
                    struct points *sample) {
    const options *opts = fit->opts;
    int64_t size[3] = {0, 0, 1};
    if (!read_size(opts, size) || !check_kernel(opts, &fit->model->kernel))
        return false;
    int64_t kept = size[0] - llround(option_number(opts, "holdout") * (double)size[0]);
    bool classes = method_targets(method, opts) == TARGET_CLASS;
    workload->kind = POINTS_DENSE;
    workload->all_rows = size[0];
    workload->rows = max64(kept, 1);
    if (option_given(opts, "train-rows"))
        workload->rows = min64(workload->rows, option_integer(opts, "train-rows"));
    workload->pair_rows = workload->rows;
    workload->predicted = size[0] - kept;
    workload->features = fit->model->schema.feature_count = size[1];
    workload->columns = max64(size[2], classes ? 2 : 1);
    workload->trend_count = count_trend_items(opts);
    workload->point_bytes = (double)size[1] * sizeof(double);

    int64_t count = sample_rows(workload->point_bytes);
    int64_t values = count * size[1];
    *sample =
        (struct points){POINTS_DENSE, count, size[1], .values = NEW(&fit->pool, values, double)};
    uint64_t stream = random_stream(fit->ctx->seed, "plan");
    for (int64_t i = 0; sample->values && i < values; i++)
        sample->values[i] = random_uniform(stream, i);

    struct layout layout;
    return agree(fit->ctx) && layout_from_count(&fit->pool, count, &layout) &&
           kernel_bind(&fit->model->kernel, &fit->model->schema, &layout, sample);
}

/* A login node's other cores are not ours to take. */
static bool settle_defaults(const struct method *method, struct fit *fit) {
    if (!plan_is_remote(fit->opts))
        return defaults_settle(method, fit);
    struct paused_threads paused = threads_pause();
    bool ok = defaults_settle(method, fit);
    threads_resume(paused);
    return ok;
}

/* Lets the linear solver go as far as the preconditioner, which is what it chooses by. */
static bool look_at_spectrum(const struct method *method, struct fit *fit,
                             struct workload *workload) {
    struct linear_settings settings = linear_settings_from(fit->opts);
    struct linear_system system;
    double shift = NAN;
    if (!method->known_shift || plan_is_remote(fit->opts) || workload->rows > MOST_PROBED_ROWS ||
        (settings.solver && !settings.solver->foresee))
        return true;
    bool ok = method->known_shift(fit, &shift) &&
              (isnan(shift) ||
               (fit_gram(fit) &&
                ridge_system(&fit->pool, fit->gram, fit->rows->weights, shift, &system) &&
                linear_foresee(&system, &settings, workload->columns, &workload->choice)));
    gram_release(&fit->gram);
    return ok;
}

/* Makes the choices that the fit will make. Where those lack the memory, the plan goes on without
 * them, and says how much is missing. */
static bool foresee_choices(const struct method *method, struct fit *fit,
                            struct workload *workload) {
    if (settle_defaults(method, fit) && look_at_spectrum(method, fit, workload))
        return true;
    if (fit->ctx->status != MERCER_ERROR_RESOURCE)
        return false;
    clear_error(fit->ctx);
    return true;
}

/* Folds that cannot be made are refused here, as in the run. */
static bool measure_folds(struct fit *fit, struct workload *workload) {
    struct selection selection = selection_from(fit->opts);
    struct folds folds;
    if (!selection.has_folds)
        return true;
    if (!folds_create(&fit->pool, &selection, fit->rows, fit->model->schema.class_count, 0, &folds))
        return false;
    workload->fold_count = folds.count;
    for (int64_t fold = 0; fold < folds.count; fold++)
        workload->largest_fold = max64(workload->largest_fold, folds.sizes[fold]);
    return true;
}

static bool read_data(const struct invocation *call, struct fit *fit, struct workload *workload,
                      struct points *sample) {
    const struct method *method = call->command->method;
    const char *path = call->count ? call->arguments[0] : NULL;
    if (!fit_read(method, path, NULL, fit))
        return false;
    const struct dataset *rows = fit->rows;
    int64_t test_rows = 0;
    if ((option_given(fit->opts, "test") && !fit_count_test_rows(fit, &test_rows)) ||
        !workload_measure(fit, test_rows, workload) || !measure_folds(fit, workload) ||
        !foresee_choices(method, fit, workload))
        return false;

    int64_t chosen[SAMPLE_ROWS];
    int64_t count = min64(workload->rows, sample_rows(workload->point_bytes));
    for (int64_t i = 0; i < count; i++)
        chosen[i] = i;
    return points_gather(&fit->pool, &rows->layout, &rows->points, count, chosen, sample);
}

bool problem_measure(const struct invocation *call, struct fit *fit, struct planned_fit *planned) {
    const struct method *method = call->command->method;
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    bool imagined = option_given(opts, "plan-size");
    struct workload *workload = &planned->workload;
    struct points sample;
    *planned = (struct planned_fit){
        method, opts, .process_bytes = total_across(ctx, memory_resident()) / ctx->ranks};
    if (!fit_begin(method, opts, fit))
        return false;
    bool measured = imagined ? imagine(method, fit, workload, &sample)
                             : read_data(call, fit, workload, &sample);
    if (!measured)
        return false;
    planned->read_seconds =
        imagined ? (double)workload->all_rows * workload->point_bytes / assumed_read_rate
                 : largest_across(ctx, ctx->seconds[PHASE_READ]);
    workload_complete(fit, workload);
    /* A login node's other cores are not ours to take. */
    struct rates *rates = &planned->rates;
    if (!calibrate(ctx, plan_is_remote(opts) ? 1 : ctx->threads, workload->kernel, &sample, rates))
        return false;
    if (option_given(opts, "plan-gflops")) {
        double flops = 1e9 * option_number(opts, "plan-gflops");
        rates->entries *= flops / rates->flops;
        rates->flops = flops;
    }
    return true;
}

bool plan_is_remote(const options *opts) {
    return option_given(opts, "plan-nodes") || option_given(opts, "plan-cores");
}
