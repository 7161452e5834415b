#include "plan/problem.h"

#include "commands/fit.h"
#include "commands/test_rows.h"
#include "commands/workload.h"
#include "core/collective.h"
#include "core/memory/ledger.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "core/text/text.h"
#include "kernel/neighbors/repeats.h"
#include "kernel/neighbors/space.h"
#include "linalg/blas/threads.h"
#include "methods/prepare/defaults.h"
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

enum { SIZE_ROWS, SIZE_FEATURES, SIZE_TARGETS, SIZE_PARTS };

/* The whole number from 1 in the first `length` characters, or else NaN. They are cut out first, as
 * strtod() would take the x of 0x2 for hexadecimal. */
static double read_count(const char *text, size_t length) {
    char word[64];
    snprintf(word, sizeof word, "%.*s", (int)min64((int64_t)length, sizeof word - 1), text);
    if (!isdigit((unsigned char)*word))
        return NAN;
    const char *end = NULL;
    double number = read_number(word, &end);
    if (*end || number < 1 || number != floor(number))
        return NAN;
    return number;
}

static bool parse_size(const char *text, double numbers[SIZE_PARTS]) {
    numbers[SIZE_TARGETS] = 1;
    for (int part = 0; part < SIZE_PARTS; part++) {
        size_t length = strcspn(text, "x");
        numbers[part] = read_count(text, length);
        if (isnan(numbers[part]))
            return false;
        if (text[length] == '\0')
            return part >= SIZE_FEATURES;
        text += length + 1;
    }
    return false;
}

static bool read_size(const options *opts, int64_t size[SIZE_PARTS]) {
    const char *text = option_text(opts, "plan-size");
    double numbers[SIZE_PARTS] = {0};
    if (!parse_size(text, numbers))
        return fail(
            opts->pool.ctx, MERCER_ERROR_USAGE,
            "--plan-size takes ROWSxFEATURES[xTARGETS], such as 200000x10 or 1e6x10, not '%s'",
            text);
    if (numbers[SIZE_ROWS] > MOST_ROWS ||
        fmax(numbers[SIZE_FEATURES], numbers[SIZE_TARGETS]) > MOST_COLUMNS)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--plan-size can be at most %d rows, and %d features or targets", MOST_ROWS,
                    MOST_COLUMNS);
    for (int part = 0; part < SIZE_PARTS; part++)
        size[part] = (int64_t)numbers[part];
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

static struct workload imagine_workload(const struct method *method, const options *opts,
                                        const int64_t size[SIZE_PARTS]) {
    int64_t held_out = llround(option_number(opts, "holdout") * (double)size[SIZE_ROWS]);
    int64_t rows = max64(size[SIZE_ROWS] - held_out, 1);
    if (option_given(opts, "train-rows"))
        rows = min64(rows, option_integer(opts, "train-rows"));
    int64_t columns = size[SIZE_TARGETS];
    if (method_targets(method, opts) == TARGET_CLASS)
        columns = max64(columns, 2);
    return (struct workload){.kind = &dense_points,
                             .rows = rows,
                             .all_rows = size[SIZE_ROWS],
                             .features = size[SIZE_FEATURES],
                             .columns = columns,
                             .pair_rows = rows,
                             .predicted = held_out,
                             .trend_count = count_trend_items(opts),
                             .point_bytes = (double)size[SIZE_FEATURES] * sizeof(double)};
}

/* Binds the kernel to random points of the right width. */
static bool imagine_data(struct fit *fit, struct planned_fit *planned, struct points *sample) {
    struct schema *schema = &fit->model->schema;
    struct workload *workload = &planned->workload;
    int64_t size[SIZE_PARTS] = {0};
    if (!read_size(fit->opts, size) || !check_kernel(fit->opts, &fit->model->kernel))
        return false;
    *workload = imagine_workload(planned->method, fit->opts, size);
    planned->reading.seconds =
        (double)workload->all_rows * workload->point_bytes / assumed_read_rate;
    schema->kind = workload->kind;
    schema->feature_count = workload->features;

    int64_t count = sample_rows(workload->point_bytes);
    double *values = NEW(&fit->pool, count * workload->features, double);
    if (!agree(fit->ctx))
        return false;
    uint64_t stream = random_stream(fit->ctx->seed, "plan");
    for (int64_t i = 0; i < count * workload->features; i++)
        values[i] = random_uniform(stream, i);
    *sample = points_of_doubles(count, workload->features, values);
    struct layout layout;
    return layout_from_count(&fit->pool, count, &layout) &&
           kernel_bind(&fit->model->kernel, schema, &layout, sample);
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
    if (!method->known_shift || plan_is_remote(fit->opts) ||
        option_is(fit->opts, "device", "gpu") || workload->rows > MOST_PROBED_ROWS ||
        (settings.solver && !settings.solver->foresee))
        return true;
    bool ok = method->known_shift(fit, &shift);
    if (ok && !isnan(shift))
        ok = fit_gram(fit) &&
             ridge_system(&fit->pool, fit->gram, fit->rows->weights, shift, &system) &&
             linear_foresee(&system, &settings, workload->columns, &workload->choice);
    gram_release(&fit->gram);
    return ok;
}

static bool check_data(const struct method *method, struct fit *fit) {
    return !method->check_data || method->check_data(fit);
}

/* Under --neighbors, a row that repeats a point has no neighbours of its own. */
static bool count_repeats(const struct fit *fit, struct workload *workload) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct dataset *rows = fit->rows;
    if (!option_given(fit->opts, "neighbors") || !kernel_has_nearness(kernel, rows->points.kind))
        return true;
    int64_t repeated = 0;
    if (!repeats_count(kernel, &rows->layout, &rows->points, &repeated))
        return false;
    workload->repeated_share = (double)repeated / (double)rows->layout.total;
    return true;
}

/* Makes the choices and the refusals that the fit will make. Where those lack the memory, the plan
 * goes on without them, and says how much is missing. */
static bool foresee_choices(const struct method *method, struct fit *fit,
                            struct workload *workload) {
    if (settle_defaults(method, fit) && check_data(method, fit) && count_repeats(fit, workload) &&
        look_at_spectrum(method, fit, workload))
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

/* Reads DATA and the test rows as the run will, and notes what that takes. The run keeps the test
 * rows open, with their join, while it fits. A host program's peak may be older than this call. */
static bool read_inputs(const struct invocation *call, struct fit *fit, int64_t *test_rows,
                        struct reading *reading) {
    context *ctx = fit->ctx;
    double resident_before = memory_resident();
    double held_before = ledger_held(ctx);
    struct stream test = {0};
    bool ok = fit_read(call->command->method, fit_data_path(call), NULL, fit) &&
              test_rows_open(fit, &test);
    double held = ledger_held(ctx) - held_before;
    ok = ok && test_rows_count(fit, &test, test_rows);
    stream_close(&test);
    if (!ok)
        return false;
    double claimed = ledger_largest_claim() - held_before;
    double peak = ctx->owns_process ? memory_peak() - resident_before : claimed;
    reading->seconds = largest_across(ctx, ctx->seconds[PHASE_READ]);
    reading->ranks = ctx->ranks;
    reading->held = total_across(ctx, fmax(held, 0));
    reading->peak = total_across(ctx, peak);
    reading->claimed = total_across(ctx, claimed);
    return true;
}

static bool measure_data(const struct invocation *call, struct fit *fit,
                         struct planned_fit *planned, struct points *sample) {
    struct workload *workload = &planned->workload;
    int64_t test_rows = 0;
    if (!read_inputs(call, fit, &test_rows, &planned->reading) ||
        !workload_measure(fit, test_rows, workload) || !measure_folds(fit, workload) ||
        !foresee_choices(planned->method, fit, workload))
        return false;

    int64_t chosen[SAMPLE_ROWS];
    int64_t count = min64(workload->rows, sample_rows(workload->point_bytes));
    for (int64_t i = 0; i < count; i++)
        chosen[i] = i;
    return points_gather(&fit->pool, &fit->rows->layout, &fit->rows->points, count, chosen, sample);
}

static bool measure_rates(const struct fit *fit, const struct points *sample, struct rates *rates) {
    const options *opts = fit->opts;
    int threads = plan_is_remote(opts) ? 1 : fit->ctx->threads; /* as in settle_defaults() */
    if (!calibrate(fit->ctx, threads, &fit->model->kernel, sample, rates))
        return false;
    if (option_given(opts, "plan-gflops")) {
        double flops = 1e9 * option_number(opts, "plan-gflops");
        rates->entries *= flops / rates->flops;
        rates->flops = flops;
    }
    return true;
}

bool problem_measure(const struct invocation *call, struct fit *fit, struct planned_fit *planned) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    *planned =
        (struct planned_fit){.method = call->command->method,
                             .opts = opts,
                             .process_bytes = total_across(ctx, memory_resident()) / ctx->ranks};
    if (!fit_begin(planned->method, opts, fit))
        return false;
    struct points sample;
    bool ok = false;
    if (option_given(opts, "plan-size"))
        ok = imagine_data(fit, planned, &sample);
    else
        ok = measure_data(call, fit, planned, &sample);
    if (!ok)
        return false;
    workload_complete(fit, &sample, &planned->workload);
    return measure_rates(fit, &sample, &planned->rates);
}

bool plan_is_remote(const options *opts) {
    return option_given(opts, "plan-nodes") || option_given(opts, "plan-cores") ||
           option_given(opts, "plan-gpus");
}
