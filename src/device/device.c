#include "device/device.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "core/text/text.h"
#include "device/card.h"
#include "device/memory.h"
#include "device/program.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20 };

/* To load the driver and the libraries from a cold disk; and to compile a job's programs. */
static const double loading_seconds = 1.3, compiling_seconds = 0.7;

static const struct device_rates h100 = {.single_flops = 67e12,
                                         .double_flops = 33e12,
                                         .matrix_flops = 50e12,
                                         .bandwidth = 3.35e12,
                                         .bytes = 83e9,
                                         .insisted = true};

static bool start(struct device *device) {
    double began = wall_seconds();
    device->call.in_use = card_find(device) && card_open(device);
    device->call.start_seconds += wall_seconds() - began;
    if (!device->call.in_use)
        return false;
    /* What every job needs is compiled now, so that a card that cannot run it fails early. */
    program_load_common(device->ctx);
    return agree(device->ctx);
}

/* The estimates have yet to be held against a real card, so `auto` takes one only on request. */
static bool auto_is_allowed(context *ctx) {
    const char *setting = getenv("MERCER_AUTO_GPU");
    return !any_across(ctx, !setting || strcmp(setting, "1") != 0);
}

bool device_enter(context *ctx, enum device_wish wish) {
    if (!ctx->device)
        ctx->device = calloc(1, sizeof *ctx->device);
    struct device *device = ctx->device;
    if (!device)
        fail(ctx, MERCER_ERROR_RESOURCE, "out of memory; use more nodes or fewer rows");
    if (!agree(ctx) || !device)
        return false;
    if (wish == WISH_AUTO && !auto_is_allowed(ctx))
        wish = WISH_CPU;
    device->ctx = ctx;
    /* What a model has left on the card may need the last budget, even in a call on the CPU. */
    device->call =
        (struct device_call){.wish = wish, .rates = device->call.rates, .peak = device->held};
    ctx->keeps_device_error = true;
    return wish != WISH_GPU || start(device);
}

void device_leave(context *ctx) {
    ctx->keeps_device_error = false;
    if (!ctx->device)
        return;
    ctx->device->call.in_use = false;
    device_free_spares(ctx);
}

void device_close(context *ctx) {
    if (!ctx->device)
        return;
    device_free_spares(ctx);
    program_unload_all(ctx);
    card_close(ctx->device);
    free(ctx->device);
    ctx->device = NULL;
}

const struct device_rates *device_in_use(const context *ctx) {
    if (!ctx->device || !ctx->device->call.in_use || omp_get_level() > 0)
        return NULL;
    return &ctx->device->call.rates;
}

void device_imagine(context *ctx, double host_flops) {
    struct device_call *call = &ctx->device->call;
    call->in_use = host_flops > 0;
    call->rates = h100;
    call->rates.host_flops = host_flops;
}

/* From here on the call stays on the CPU. */
static void renounce(struct device *device) {
    context *ctx = device->ctx;
    device->call = (struct device_call){.wish = WISH_CPU};
    ctx->keeps_device_error = false;
    clear_error(ctx);
    ctx->keeps_device_error = true;
}

bool device_give_up(context *ctx) {
    struct device *device = ctx->device;
    if (!device || device->call.wish == WISH_GPU || ctx->reason != MERCER_REASON_DEVICE)
        return false;
    warning(ctx, "going on without the GPU, as %s", ctx->message);
    renounce(device);
    return true;
}

bool device_is_undecided(const context *ctx) {
    return ctx->device && ctx->device->call.wish == WISH_AUTO && !ctx->device->call.in_use;
}

static double seconds_to_start(const struct device *device) {
    return compiling_seconds + (device->solver ? 0 : loading_seconds);
}

/* The estimate sees these rates as those of a GPU in use. */
static double estimate_with(struct device *device, struct device_rates rates,
                            device_estimate *estimate, void *state) {
    device->call.rates = rates;
    device->call.in_use = true;
    double seconds = estimate(state, &device->call.rates);
    device->call.in_use = false;
    return largest_across(device->ctx, seconds);
}

void device_consider(context *ctx, device_estimate *estimate, void *state) {
    struct device *device = ctx->device;
    if (!device_is_undecided(ctx) || !agree(ctx))
        return;
    double starting = largest_across(ctx, seconds_to_start(device));
    double on_cpu = largest_across(ctx, estimate(state, NULL));
    /* Asking the driver takes about a tenth of that, and may be in vain. */
    if (on_cpu < 1.5 * starting)
        return;
    bool pays = card_find(device) &&
                starting + estimate_with(device, card_rates(device), estimate, state) < on_cpu;
    if (!pays)
        renounce(device); /* most nodes have no GPU, which calls for no warning */
    else if (!start(device))
        device_give_up(ctx);
}

/* The rest of the job is taken to be as long as the part that is done. */
static double estimate_rest(void *state, const struct device_rates *rates) {
    const struct device *device = state;
    double flops = device->call.forgone / device->ctx->ranks;
    if (rates)
        return 1.5 * flops / rates->double_flops;
    return flops / (CORE_FLOPS * device->ctx->threads);
}

/* If the job ends at once, the start has added no more than a tenth to it. */
void device_consider_step(context *ctx, double flops) {
    struct device *device = ctx->device;
    if (!device_is_undecided(ctx))
        return;
    device->call.forgone += flops;
    if (any_across(ctx, estimate_rest(device, NULL) > 10 * seconds_to_start(device)))
        device_consider(ctx, estimate_rest, device);
}

void device_passes_on(context *ctx, const char *what, const char *why) {
    if (!device_in_use(ctx))
        return;
    struct passed_work *list = ctx->device->call.passed_on;
    int k = 0;
    while (k < MOST_PASSED_ON - 1 && list[k].what && strcmp(list[k].what, what) != 0)
        k++;
    list[k] = (struct passed_work){.what = what, .why = why};
}

static void note_passed_on(const struct device *device) {
    const struct passed_work *list = device->call.passed_on;
    for (int k = 0; k < MOST_PASSED_ON && list[k].what; k++)
        note(device->ctx, "on the CPU: %s, as %s", list[k].what, list[k].why);
}

double device_start_seconds(const context *ctx) {
    return ctx->device ? ctx->device->call.start_seconds : 0;
}

void device_report(context *ctx) {
    const struct device *device = ctx->device;
    report_text(ctx, "device", "cpu");
    if (!device || !device->call.in_use)
        return;
    double seconds = largest_across(ctx, device->call.start_seconds);
    report_number(ctx, "seconds.device_start", seconds);
    if (any_across(ctx, device->call.worked)) {
        char name[sizeof device->name];
        memcpy(name, device->name, sizeof name);
        broadcast(ctx, name, sizeof name, 0);
        double peak = largest_across(ctx, device->call.peak);
        report_text(ctx, "device", name);
        report_number(ctx, "device_peak_mb", peak / MIB);
        note(ctx, "device: %s, started in %.2f s; peak memory %s a rank", name, seconds,
             show_bytes(peak).text);
    } else {
        note(ctx, "device: cpu, as this job has no work for a GPU");
    }
    note_passed_on(device);
}
