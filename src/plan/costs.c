/* A step's time is its computing over all cores, each kind at its calibrated rate, plus writing and
 * sending. A rank's memory is that of its fullest step. */
#include "plan/costs.h"

#include "core/memory/memory.h"
#include "device/device.h"
#include "methods/rounds.h"

#include <math.h>

enum { MIB = 1 << 20, SAMPLED_PLACES = 8, READ_STEP = 0 };

/* The share of GEMM's rate that the Cholesky loop reaches, apart from imbalance and messages. */
static const double factor_efficiency = 0.82;

/* Assumed: bytes a second from a node, and values a second into a text file. */
static const double network_rate = 10e9, writing_rate = 20e6;

/* What is sent is copied in and out. Half goes along grid rows, which stay inside a node where they
 * fit. */
static double seconds_of(struct work work, const struct rates *rates, const struct launch *launch) {
    double cores = (double)launch->ranks * launch->threads;
    double along_rows = fmax(0, 1 - (double)launch->node_ranks * launch->grid_rows / launch->ranks);
    double leaving = (along_rows + 1 - 1.0 / launch->nodes) / 2;
    double computing = work.flops / (factor_efficiency * rates->flops) +
                       work.entries / rates->entries + work.filled / rates->filled +
                       work.read / rates->copied;
    return computing / cores + work.written / writing_rate +
           work.sent * (2 / rates->copied + leaving * launch->node_ranks / network_rate);
}

/* The rows with their targets, trend and line numbers; once more where only some are fitted. */
static double data_bytes(const struct workload *w) {
    int64_t rows = w->all_rows;
    if (w->rows < w->all_rows)
        rows += w->rows;
    double numbers = (double)(w->columns + w->trend_count + 3);
    return (double)rows * (w->point_bytes + numbers * sizeof(double));
}

/* On as many ranks, reading takes what it has just taken. On others, it takes no less than the rows
 * and a copy in transit. */
static struct reading reading_on(const struct planned_fit *fit, int ranks) {
    struct reading reading = fit->reading;
    if (ranks != reading.ranks) {
        double data = data_bytes(&fit->workload);
        reading.held = fmax(reading.held, data);
        reading.peak = fmax(reading.peak, reading.held + data);
    }
    reading.peak = fmax(reading.peak, reading.held);
    reading.claimed = fmax(reading.claimed, reading.peak);
    return reading;
}

static struct forecast forecast_rank(const struct planned_fit *fit, const struct launch *launch,
                                     struct placement place) {
    struct reading reading = reading_on(fit, launch->ranks);
    /* Those of the BLAS and MPI, as measured. */
    double buffers = (2.0 + 2.0 * launch->threads + (launch->ranks > 1 ? 2 : 0)) * MIB;
    struct forecast f = {.opts = fit->opts,
                         .workload = &fit->workload,
                         .place = place,
                         .threads = launch->threads,
                         .room =
                             launch->budget / launch->node_ranks - memory_reserve(launch->threads),
                         .solver = "none"};
    forecast_hold(&f, fit->process_bytes);
    forecast_add(&f, "read",
                 (struct estimate){.bytes = reading.peak / launch->ranks,
                                   .spare = (reading.claimed - reading.peak) / launch->ranks});
    forecast_hold(&f, buffers + reading.held / launch->ranks);
    rounds_forecast(fit->method, &f);
    return f;
}

/* The peak of one rank, without and with the bytes that must be free. */
struct peak {
    double resident, claimed;
};

static struct peak peak_of(const struct forecast *f) {
    struct peak peak = {0};
    for (int s = 0; s < f->step_count; s++) {
        double bytes = step_bytes(&f->steps[s]);
        peak.resident = fmax(peak.resident, bytes);
        peak.claimed = fmax(peak.claimed, bytes + f->steps[s].estimate.spare);
    }
    return peak;
}

static void keep_fuller_steps(struct forecast *kept, const struct forecast *f) {
    for (int s = 0; s < f->step_count; s++)
        if (step_bytes(&f->steps[s]) > step_bytes(&kept->steps[s])) {
            kept->steps[s].held = f->steps[s].held;
            kept->steps[s].estimate.bytes = f->steps[s].estimate.bytes;
        }
}

/* The k-th of `count` even steps from the first to the last of `size` positions. */
static int spread_evenly(int k, int count, int size) {
    return narrow((int64_t)k * (size - 1) / max64(count - 1, 1));
}

/* A large grid is sampled, as neighbouring ranks hardly differ. Among several nodes, one may have
 * only ranks of the fullest kind. */
static void add_up_memory(const struct planned_fit *fit, struct plan *plan) {
    const struct launch *launch = &plan->launch;
    struct placement place = {.rows = launch->grid_rows,
                              .columns = launch->ranks / launch->grid_rows,
                              .block = fit->opts->pool.ctx->block,
                              .device = device_in_use(fit->opts->pool.ctx)};
    int down = (int)min64(place.rows, SAMPLED_PLACES);
    int across = (int)min64(place.columns, SAMPLED_PLACES);
    struct peak mean = {0};
    struct peak fullest = {0};
    plan->forecast = forecast_rank(fit, launch, place);
    for (int k = 0; k < down * across; k++) {
        place.row = spread_evenly(k / across, down, place.rows);
        place.column = spread_evenly(k % across, across, place.columns);
        struct forecast f = forecast_rank(fit, launch, place);
        struct peak peak = peak_of(&f);
        keep_fuller_steps(&plan->forecast, &f);
        mean.resident += peak.resident / (down * across);
        mean.claimed += peak.claimed / (down * across);
        fullest.resident = fmax(fullest.resident, peak.resident);
        fullest.claimed = fmax(fullest.claimed, peak.claimed);
    }
    struct peak typical = launch->nodes == 1 ? mean : fullest;
    plan->rank_bytes = fullest.resident;
    plan->total_bytes = mean.resident * launch->ranks;
    plan->node_bytes = typical.resident * launch->node_ranks;
    plan->asked_bytes = (typical.claimed + memory_reserve(launch->threads)) * launch->node_ranks;
}

void plan_launch(const struct planned_fit *fit, const struct launch *launch, struct plan *plan) {
    context *ctx = fit->opts->pool.ctx;
    *plan = (struct plan){.launch = *launch, .guessed = launch->has_gpus};
    device_imagine(ctx,
                   launch->has_gpus ? factor_efficiency * fit->rates.flops * launch->threads : 0);
    add_up_memory(fit, plan);
    device_imagine(ctx, 0);
    plan->fits = plan->asked_bytes <= launch->budget;
    double most_bytes = 0;
    for (int s = 0; s < plan->forecast.step_count; s++) {
        const struct forecast_step *step = &plan->forecast.steps[s];
        const struct estimate *estimate = &step->estimate;
        if (s == READ_STEP)
            plan->seconds[s] = fit->reading.seconds;
        else
            plan->seconds[s] = seconds_of(estimate->work, &fit->rates, launch);
        plan->total_seconds += plan->seconds[s];
        if (step_bytes(step) >= most_bytes) {
            most_bytes = step_bytes(step);
            plan->bound = estimate->bound;
        }
        plan->guessed |= estimate->assumes != NULL;
        plan->short_of_memory |= estimate->short_of_memory;
        plan->fits &= !estimate->unindexable;
        plan->saved_bytes = fmax(plan->saved_bytes, estimate->saved);
    }
}
