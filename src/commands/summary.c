#include "commands/summary.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "core/text/text.h"
#include "device/device.h"
#include "io/atomic_file.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MIB = 1 << 20 };

static const char *const phase_names[PHASE_COUNT] = {"total", "read", "gram",    "factor",
                                                     "solve", "tune", "predict", "checkpoint"};

void summary_begin(const options *opts) {
    context *ctx = opts->pool.ctx;
    report_reset(ctx);
    ctx->started -= device_start_seconds(ctx);
    ctx->traffic = (struct traffic){0};
    report_text(ctx, "version", MERCER_VERSION);
    report_text(ctx, "command", opts->command);
    report_integer(ctx, "n", 0);
    report_integer(ctx, "d", 0);
    report_integer(ctx, "nodes", ctx->nodes);
    report_integer(ctx, "ranks", ctx->ranks);
    report_integer(ctx, "threads", ctx->threads);
    report_set(ctx, "grid",
               json_pack("[i, i]", grid_placement(ctx).rows, grid_placement(ctx).columns));
    report_integer(ctx, "block", 0);
    report_text(ctx, "kernel", "");
    report_text(ctx, "solver", "none");
}

void summary_describe(const model *m, struct placement place, int64_t rows) {
    context *ctx = m->ctx;
    struct pool pool = {.ctx = ctx};

    report_integer(ctx, "n", rows);
    report_integer(ctx, "d", m->schema.feature_count);
    report_integer(ctx, "block", grid_block(place, rows));
    report_text(ctx, "kernel", kernel_text(&m->kernel, &pool, true));
    pool_release(&pool);
}

static void note_solver(context *ctx) {
    const json_t *residuals = report_get(ctx, "residual");
    double residual = json_number_value(residuals);
    for (size_t i = 0; i < json_array_size(residuals); i++)
        residual = fmax(residual, json_number_value(json_array_get(residuals, i)));
    char effort[64] = "";
    const json_t *iterations = report_get(ctx, "iterations");
    if (iterations)
        snprintf(effort, sizeof effort, " after %lld iterations",
                 (long long)json_integer_value(iterations));
    if (residuals)
        note(ctx, "residual: %.2g, from %s%s", residual,
             json_string_value(report_get(ctx, "solver")), effort);
}

/* Each phase's on its slowest rank. That of PHASE_NONE is the total. */
static void measure_seconds(context *ctx, double seconds[PHASE_COUNT]) {
    memcpy(seconds, ctx->seconds, sizeof ctx->seconds);
    seconds[PHASE_NONE] = wall_seconds() - ctx->started;
    max_across(ctx, seconds, PHASE_COUNT);
}

static void report_seconds(context *ctx, const double seconds[PHASE_COUNT]) {
    for (enum phase phase = PHASE_NONE; phase < PHASE_COUNT; phase++) {
        char key[32];
        snprintf(key, sizeof key, "seconds.%s", phase_names[phase]);
        if (seconds[phase] > 0)
            report_number(ctx, key, seconds[phase]);
    }
}

/* Returns the sum of the ranks' peaks. */
static double report_memory(context *ctx) {
    double own = memory_peak();
    double total = total_across(ctx, own);
    report_number(ctx, "peak_rss_mb", total / MIB);
    report_number(ctx, "largest_rank_rss_mb", largest_across(ctx, own) / MIB);
    return total;
}

static void report_traffic(context *ctx) {
    enum { COLLECTIVES, EXCHANGES, SENT, BUFFER };
    double most[] = {[COLLECTIVES] = (double)ctx->traffic.collectives,
                     [EXCHANGES] = (double)ctx->traffic.exchanges,
                     [SENT] = ctx->traffic.bytes,
                     [BUFFER] = ctx->traffic.largest_buffer};
    max_across(ctx, most, COUNT_OF(most));
    report_integer(ctx, "traffic.collectives", (int64_t)most[COLLECTIVES]);
    report_integer(ctx, "traffic.exchanges", (int64_t)most[EXCHANGES]);
    report_number(ctx, "traffic.sent_mb", most[SENT] / MIB);
    report_number(ctx, "largest_buffer_mb", most[BUFFER] / MIB);
}

static void note_costs(context *ctx, const double seconds[PHASE_COUNT], double peak) {
    char parts[256] = "";
    size_t used = 0;
    for (enum phase phase = PHASE_READ; phase < PHASE_COUNT; phase++)
        if (seconds[phase] >= 0.005)
            used += (size_t)snprintf(parts + used, sizeof parts - used, ", %s %.2f",
                                     phase_names[phase], seconds[phase]);
    note(ctx, "time: %.2f s%s; peak memory %s; %d rank%s with %d thread%s%s", seconds[PHASE_NONE],
         parts, show_bytes(peak).text, ctx->ranks, plural(ctx->ranks), ctx->threads,
         plural(ctx->threads), ctx->ranks == 1 ? "" : " each");
}

static void add_costs(context *ctx) {
    double seconds[PHASE_COUNT];
    measure_seconds(ctx, seconds);
    double peak = report_memory(ctx);
    report_traffic(ctx);
    report_seconds(ctx, seconds);
    if (seconds[PHASE_READ] > 0)
        note_solver(ctx);
    device_report(ctx);
    if (seconds[PHASE_READ] > 0)
        note_costs(ctx, seconds, peak);
}

bool summary_finish(const options *opts) {
    context *ctx = opts->pool.ctx;
    const char *path = option_text(opts, "report");
    struct atomic_file file = {0};
    add_costs(ctx);
    if (path && ctx->rank == 0 && atomic_file_open(ctx, path, &file)) {
        json_dumpf(ctx->report, file.stream, JSON_INDENT(2));
        fputc('\n', file.stream);
        atomic_file_commit(&file);
    }
    return agree(ctx);
}
