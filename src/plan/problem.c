/* Measures what a plan is for: sizes, this machine's rates, and which linear solver will run. */
#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/text.h"
#include "data/stream.h"
#include "plan/plan.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_ROWS = 1024, FEWEST_SAMPLE_ROWS = 16, SAMPLE_VALUES = 1 << 18 };
enum { MOST_ROWS = 1000000000, MOST_COLUMNS = 1000000, MOST_PROBED_ROWS = 50000 };

static const double assumed_read_rate = 300e6; /* bytes a second */

static bool read_size(const options *opts, int64_t size[3]) {
    const char *text = option_text(opts, "plan-size");
    const char *next = text;
    int count = 0;
    for (bool more = true; more && count < 3 && isdigit((unsigned char)*next);) {
        char *end = NULL;
        size[count++] = strtoll(next, &end, 10);
        more = count < 3 && *end == 'x' && end[1];
        next = end + more;
    }
    if (*next || count < 2 || size[0] < 1 || size[1] < 1 || size[2] < 1)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--plan-size takes ROWSxFEATURES[xTARGETS], such as 200000x10, not '%s'", text);
    return (size[0] <= MOST_ROWS && max64(size[1], size[2]) <= MOST_COLUMNS) ||
           fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                "--plan-size can be at most %d rows, and %d features or targets", MOST_ROWS,
                MOST_COLUMNS);
}

static int64_t sample_rows(double point_bytes) {
    double rows = SAMPLE_VALUES * (double)sizeof(double) / fmax(point_bytes, 1);
    return (int64_t)fmin(SAMPLE_ROWS, fmax(FEWEST_SAMPLE_ROWS, rows));
}

static bool parse_kernel(const options *opts, struct kernel *kernel) {
    const char *text = option_text(opts, "kernel");
    if (!kernel_parse(opts->pool.ctx, text ? text : "rbf(l=1)", kernel))
        return false;
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (kernel->terms[t].cols || kernel_is_precomputed(kernel))
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                        "--plan-size has no columns for cols=, sphere= or precomputed; give DATA, "
                        "or plan with a kernel without them");
    return true;
}

/* Binds the kernel to random points of the right width. */
static bool imagine(const struct method *method, struct fit *fit, struct problem *problem,
                    struct points *sample) {
    const options *opts = fit->opts;
    int64_t size[3] = {0, 0, 1};
    if (read_size(opts, size) && method->check)
        method->check(opts);
    fit->model = agree(fit->ctx) ? model_create(fit->ctx, &method->kind) : NULL;
    if (!fit->model)
        return false;
    int64_t kept = size[0] - llround(option_number(opts, "holdout") * (double)size[0]);
    bool classes = method->targets == TARGET_CLASS || option_given(opts, "classify");
    problem->kind = POINTS_DENSE;
    problem->all_rows = size[0];
    problem->rows = max64(kept, 1);
    if (option_given(opts, "train-rows"))
        problem->rows = min64(problem->rows, option_integer(opts, "train-rows"));
    problem->predicted = size[0] - kept;
    problem->features = fit->model->schema.feature_count = size[1];
    problem->columns = max64(size[2], classes ? 2 : 1);
    problem->point_bytes = (double)size[1] * sizeof(double);
    problem->read_seconds = (double)size[0] * problem->point_bytes / assumed_read_rate;

    int64_t count = sample_rows(problem->point_bytes);
    int64_t values = count * size[1];
    *sample =
        (struct points){POINTS_DENSE, count, size[1], .values = NEW(&fit->pool, values, double)};
    uint64_t stream = random_stream(fit->ctx->seed, "plan");
    for (int64_t i = 0; sample->values && i < values; i++)
        sample->values[i] = random_uniform(stream, i);
    parse_kernel(opts, &fit->model->kernel);
    struct layout layout;
    return agree(fit->ctx) && layout_from_count(&fit->pool, count, &layout) &&
           kernel_bind(&fit->model->kernel, &fit->model->schema, &layout, sample);
}

/* Reading them through also finds a fault in them before the job does. */
static bool count_test_rows(struct fit *fit, int64_t *count) {
    struct stream_request request = {.path = option_text(fit->opts, "test"),
                                     .target_path = option_text(fit->opts, "test-target-file")};
    struct stream stream = {0};
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool ok = stream_open(fit->opts, &fit->model->schema, &request, &stream);
    for (bool more = ok; more;) {
        struct dataset batch = {0};
        ok = stream_next(&stream, model_batch_rows(fit->model), &batch);
        more = ok && batch.layout.total > 0;
        *count += batch.layout.total;
        dataset_release(&batch);
    }
    stream_close(&stream);
    phase_leave(fit->ctx, outer);
    return ok;
}

static bool read_data(const struct invocation *call, struct fit *fit, struct problem *problem,
                      struct points *sample) {
    const char *path = call->count ? call->arguments[0] : NULL;
    if (!fit_prepare(call->command->method, call->opts, path, NULL, fit))
        return false;
    context *ctx = fit->ctx;
    const struct schema *schema = &fit->model->schema;
    const struct dataset *rows = fit->rows;
    problem->rows = rows->layout.total;
    problem->all_rows = fit->training.all.layout.total;
    problem->features = schema->feature_count;
    problem->columns = max64(1, max64(schema->class_count, schema->target_count));
    problem->kind = rows->points.kind;
    problem->point_bytes = total_across(ctx, points_bytes(&rows->points)) / (double)problem->rows;
    problem->predicted = llround(option_number(fit->opts, "holdout") * (double)problem->all_rows);
    if (option_given(fit->opts, "test") && !count_test_rows(fit, &problem->predicted))
        return false;
    problem->read_seconds = largest_across(ctx, ctx->seconds[PHASE_READ]);

    int64_t chosen[SAMPLE_ROWS];
    int64_t count = min64(problem->rows, sample_rows(problem->point_bytes));
    for (int64_t i = 0; i < count; i++)
        chosen[i] = i;
    return points_gather(&fit->pool, &rows->layout, &rows->points, count, chosen, sample);
}

/* The shift of the diagonal where the options settle it, and otherwise NaN. */
static double known_shift(const struct fit *fit) {
    const options *opts = fit->opts;
    if (option_given(opts, "tune") || option_given(opts, "centers"))
        return NAN;
    if (strcmp(opts->command, "krr") == 0 && option_value(opts, "lambda")->count == 1)
        return option_number(opts, "lambda");
    if (list_contains("huber fisher", ' ', opts->command))
        return option_number(opts, "lambda");
    /* Newton's ridge of 2 lambda, over the log loss's largest curvature of 1/4. */
    if (strcmp(opts->command, "logistic") == 0 && fit->model->schema.class_count == 2)
        return 8 * option_number(opts, "lambda");
    bool shared = option_given(opts, "noise") && !fit->rows->noise;
    return shared && option_given(opts, "mean-only") ? option_number(opts, "noise") : NAN;
}

/* Lets linear_solve() go as far as the preconditioner, which is what it chooses by. */
static bool look_at_spectrum(struct fit *fit, struct problem *problem) {
    struct linear_settings settings = linear_settings_from(fit->opts);
    double shift = known_shift(fit);
    if (isnan(shift) || plan_is_remote(fit->opts) || problem->rows > MOST_PROBED_ROWS ||
        (settings.solver != SOLVER_CG && settings.solver != SOLVER_AUTO))
        return true;
    int64_t count = fit->rows->layout.count;
    double *scales = NEW(&fit->pool, count, double);
    double *shifts = NEW(&fit->pool, count, double);
    for (int64_t i = 0; scales && shifts && i < count; i++) {
        scales[i] = fit->rows->weights ? sqrt(fit->rows->weights[i]) : 1;
        shifts[i] = shift;
    }
    struct linear_system system = {.gram = &fit->gram, .form = {scales, shifts}};
    struct linear_solution unused = {0};
    settings.quiet = true;
    settings.foresight = &problem->choice;
    bool ok = agree(fit->ctx) && fit_gram(fit) &&
              linear_solve(&system, &settings, problem->columns, NULL, &unused);
    gram_release(&fit->gram);
    if (fit->ctx->status != MERCER_ERROR_RESOURCE)
        return ok;
    clear_error(fit->ctx); /* the plan will say how much is missing */
    return true;
}

bool problem_measure(const struct invocation *call, struct fit *fit, struct problem *problem) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    bool imagined = option_given(opts, "plan-size");
    struct points sample;
    *fit = (struct fit){.ctx = ctx, .opts = opts, .pool = {.ctx = ctx}};
    *problem = (struct problem){.opts = opts,
                                .process_bytes = total_across(ctx, memory_resident()) / ctx->ranks};
    if (!(imagined ? imagine(call->command->method, fit, problem, &sample)
                   : read_data(call, fit, problem, &sample) && look_at_spectrum(fit, problem)))
        return false;
    problem->kernel = &fit->model->kernel;
    problem->packed_bytes = problem->kind == POINTS_SPARSE
                                ? 3 * problem->point_bytes * (double)problem->kernel->term_count
                                : kernel_packed_bytes(problem->kernel);
    if (option_text(opts, "out") && !option_given(opts, "test"))
        problem->predicted += problem->all_rows;
    /* A login node's other cores are not ours to take. */
    return calibrate(ctx, plan_is_remote(opts) ? 1 : ctx->threads, problem->kernel, &sample,
                     &problem->rates);
}
