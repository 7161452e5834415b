/* A run is known by its command, the options that shape the model, and a checksum of its rows. */
#include "commands/restart.h"

#include "checkpoint/checkpoint.h"
#include "commands/old_checkpoint.h"
#include "core/progress.h"
#include "core/report.h"
#include "core/text/text.h"
#include "select/selection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MATRIX_BATCH = 64, START_TIME_FIELD = 22 };

/* The edition of the options' defaults, which is saved with a run. A release that changes any
 * default raises it, and migrates earlier runs. Those of 1.0.0 and 1.1.0 have no such number. */
enum { DEFAULTS = 2 };

/* Seconds since this process started, which includes MPI's start; 0 if Linux does not say. */
static double process_age(void) {
    char line[1024];
    const char *field = strrchr(read_line_after("/proc/self/stat", "", line, sizeof line), ')');
    for (int number = 2; number < START_TIME_FIELD; number++) {
        if (!field)
            return 0;
        field = strchr(field + 1, ' ');
    }
    struct timespec now;
    if (!field || clock_gettime(CLOCK_BOOTTIME, &now) != 0)
        return 0;
    double started = (double)strtoll(field, NULL, 10) / (double)sysconf(_SC_CLK_TCK);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec - started;
}

static struct checkpoint_settings settings_from(const options *opts) {
    const context *ctx = opts->pool.ctx;
    double limit = INFINITY;
    if (option_given(opts, "time-limit"))
        limit = option_number(opts, "time-limit");
    double launched = ctx->started;
    if (ctx->owns_process)
        launched = fmin(launched, wall_seconds() - process_age());
    return (struct checkpoint_settings){.directory = option_text(opts, "checkpoint"),
                                        .interval = option_number(opts, "checkpoint-interval"),
                                        .deadline = launched + limit,
                                        .margin = fmin(0.3 + 0.02 * limit, 60)};
}

/* Numbers as numbers, so that 0.01 is 1e-2. */
static json_t *json_from_option(const struct option_value *value) {
    if (value->count == 0)
        return json_from_text(value->text ? value->text : "");
    return json_pack("{s:o, s:b}", "numbers", json_from_numbers(value->numbers, value->count),
                     "fixed", value->fixed);
}

static json_t *describe_options(const options *opts) {
    json_t *described = json_object();
    for (int64_t i = 0; i < opts->count; i++) {
        const struct option_value *value = &opts->values[i];
        if (value->given &&
            !(value->option->flags & (OPTION_INPUT | OPTION_OUTPUT | OPTION_INCIDENTAL)))
            json_object_set_new(described, value->option->name, json_from_option(value));
    }
    return described;
}

/* An option at its default is as good as left out. A kernel is not, as writing one ends the search
 * among families. */
static void drop_defaults(const options *opts, json_t *described) {
    struct pool pool = {.ctx = opts->pool.ctx};
    for (int64_t i = 0; i < opts->count; i++) {
        const struct option *option = opts->values[i].option;
        struct option_value usual = {0};
        if (!option->fallback[0] || strcmp(option->name, "kernel") == 0 ||
            !option_parse(&pool, option, option->fallback, &usual))
            continue;
        json_t *fallback = json_from_option(&usual);
        if (json_equal(json_object_get(described, option->name), fallback))
            json_object_del(described, option->name);
        json_decref(fallback);
    }
    pool_release(&pool);
}

/* A sum over cells, each hashed with its global row and its column. */
struct digest {
    const struct layout *layout;
    int64_t columns; /* taken so far */
    uint64_t sum;
};

static void add_cell(struct digest *digest, int64_t row, int64_t column, double value) {
    const struct layout *layout = digest->layout;
    double plain = isnan(value) ? NAN : value;
    if (value != 0)
        digest->sum +=
            checksum_values(layout->first + row + (digest->columns + column) * layout->total,
                            &plain, 1, sizeof plain);
}

static void add_columns(struct digest *digest, int64_t columns, const double *values) {
    int64_t rows = values ? digest->layout->count : 0;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i++)
            add_cell(digest, i, j, values[i + j * rows]);
    digest->columns += columns;
}

static void add_points(struct digest *digest, const struct points *points) {
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < point_entry_count(points, i); k++) {
            struct sparse_entry entry = point_entry(points, i, k);
            add_cell(digest, i, entry.index, entry.value);
        }
    digest->columns += points->width;
}

/* The rows of a precomputed K that this rank's points stand for. */
static void add_matrix(struct digest *digest, struct pool *pool, const struct matrix_file *matrix,
                       const struct points *points) {
    int64_t n = matrix_file_size(matrix);
    int64_t *columns = NEW(pool, n, int64_t);
    double *values = NEW(pool, MATRIX_BATCH * n, double);
    if (!columns || !values)
        return;
    for (int64_t j = 0; j < n; j++)
        columns[j] = j;
    for (int64_t first = 0; first < points->count; first += MATRIX_BATCH) {
        int64_t rows[MATRIX_BATCH];
        int64_t count = min64(MATRIX_BATCH, points->count - first);
        for (int64_t i = 0; i < count; i++)
            rows[i] = point_matrix_row(points, first + i);
        if (!matrix_file_read(matrix, count, rows, n, columns, values, count))
            fail(pool->ctx, MERCER_ERROR_INPUT, "cannot read the precomputed matrix again");
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < count; i++)
                add_cell(digest, first + i, j, values[i + j * count]);
    }
}

static void add_lookups(struct digest *digest, const struct schema *schema) {
    for (int64_t k = 0; k < schema->lookup_count; k++)
        digest->sum += schema->lookups[k].checksum * (uint64_t)(2 * k + 1);
}

static json_t *describe_data(const struct fit *fit) {
    const struct dataset *rows = fit->rows;
    struct pool pool = {.ctx = fit->ctx};
    struct digest digest = {.layout = &rows->layout};
    add_points(&digest, &rows->points);
    add_columns(&digest, rows->target_count, rows->targets);
    add_columns(&digest, 1, rows->weights);
    add_columns(&digest, 1, rows->noise);
    add_columns(&digest, 1, rows->folds);
    add_columns(&digest, rows->trend_count, rows->trend);
    if (fit->ctx->rank == 0)
        add_lookups(&digest, &fit->model->schema);
    if (fit->training.matrix)
        add_matrix(&digest, &pool, fit->training.matrix, &rows->points);
    pool_release(&pool);
    return json_pack("{s:I, s:I, s:o}", "rows", (json_int_t)rows->layout.total, "columns",
                     (json_int_t)digest.columns, "checksum",
                     checksum_to_json(checksum_across(fit->ctx, digest.sum)));
}

/* The first of `a`'s options that `b` lacks or has otherwise, or NULL. */
static const char *changed_option(json_t *a, const json_t *b) {
    for (void *at = json_object_iter(a); at; at = json_object_iter_next(a, at))
        if (!json_equal(json_object_iter_value(at), json_object_get(b, json_object_iter_key(at))))
            return json_object_iter_key(at);
    return NULL;
}

static bool refuse(const struct store *store, const char *difference, const char *option) {
    return fail(store->pool.ctx, MERCER_ERROR_USAGE,
                "the checkpoint in %s is of a run with %s%s; repeat that run to resume it, name "
                "another directory, or delete %s to start afresh",
                store->directory, difference, option, store->manifest_path);
}

static bool check_same_run(const struct method *method, const struct fit *fit, const json_t *run) {
    const struct store *store = checkpoint_store(fit->ctx);
    const json_t *saved = json_object_get(store->manifest, "run");
    json_t *before = json_object_get(saved, "options");
    json_t *now = json_object_get(run, "options");
    if (!same_field(saved, run, "command"))
        return refuse(store, "another command", "");
    if (!json_object_get(saved, "defaults")) {
        if (!old_checkpoint_migrate(method, fit, now, store))
            return false;
    } else if (!same_field(saved, run, "defaults")) {
        return refuse(store, "the defaults of a later release of mercer", "");
    }
    drop_defaults(fit->opts, before);
    const char *option = changed_option(before, now);
    if (!option)
        option = changed_option(now, before);
    if (option)
        return refuse(store, "another setting of --", option);
    return same_field(saved, run, "data") || refuse(store, "other data", "");
}

static bool identify(const struct method *method, const struct fit *fit) {
    const struct store *store = checkpoint_store(fit->ctx);
    json_t *given = describe_options(fit->opts);
    drop_defaults(fit->opts, given);
    json_t *run = json_pack("{s:s, s:i, s:o, s:o}", "command", fit->opts->command, "defaults",
                            DEFAULTS, "options", given, "data", describe_data(fit));
    if (agree(fit->ctx) && store->published)
        check_same_run(method, fit, run);
    json_object_set_new(store->manifest, "run", run);
    return agree(fit->ctx);
}

bool restart_begin(const struct method *method, const struct fit *fit) {
    const options *opts = fit->opts;
    if (!option_given(opts, "checkpoint"))
        return true;
    struct checkpoint_settings settings = settings_from(opts);
    enum phase outer = phase_enter(fit->ctx, PHASE_CHECKPOINT);
    bool ok = checkpoint_open(fit->ctx, &settings) && identify(method, fit);
    phase_leave(fit->ctx, outer);
    if (ok && !method->resumable) {
        const char *unsaved = selection_from(opts).tunes ? "final fit, only its tuning" : "work";
        warning(fit->ctx,
                "%s cannot checkpoint its %s, so a run that is stopped begins that work again",
                opts->command, unsaved);
    }
    return ok;
}

void restart_correct_report(context *ctx) {
    const json_t *gflops = report_get(ctx, "gflops");
    double spared = checkpoint_spared_flops(ctx);
    if (!gflops || spared == 0)
        return;
    double all = json_number_value(gflops);
    double own = all - 1e-9 * spared / ctx->seconds[PHASE_FACTOR];
    if (own > 1e-9 * all)
        report_number(ctx, "gflops", own);
    else
        json_object_del(ctx->report, "gflops");
}

void restart_end(context *ctx, bool finished) {
    if (!ctx->checkpoint)
        return;
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    checkpoint_close(ctx, finished);
    phase_leave(ctx, outer);
}
