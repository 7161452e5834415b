/* The GPU of a context: whether a call uses one, and what it did there.
 *
 * Work is queued on the GPU, so a failure may show only some calls later. The first one fails the
 * context with MERCER_REASON_DEVICE. From then on every call of this folder does nothing, and what
 * is fetched is NaN. So a caller goes on to its next agree(), and needs no checks on the way. */
#ifndef MERCER_DEVICE_DEVICE_H
#define MERCER_DEVICE_DEVICE_H

#include "core/context.h"
#include "device/rates.h"

enum device_wish { WISH_AUTO, WISH_CPU, WISH_GPU };

/* Collective. Starts a public call, which for WISH_GPU takes the card or fails. */
bool device_enter(context *ctx, enum device_wish wish);

/* Ends that call; and the context. */
void device_leave(context *ctx);
void device_close(context *ctx);

/* NULL where work belongs on the CPU, as it does within a parallel region. */
const struct device_rates *device_in_use(const context *ctx);

/* For a plan: until the next call, estimates go by an H100 beside a CPU of this rate, or by no GPU
 * for a rate of 0. No work may be done meanwhile. */
void device_imagine(context *ctx, double host_flops);

/* Is the call under WISH_AUTO, and still on the CPU? */
bool device_is_undecided(const context *ctx);

/* The seconds that a job would take with a GPU of these rates, or with none for NULL. */
typedef double device_estimate(void *state, const struct device_rates *rates);

/* Both are collective, and matter only under WISH_AUTO. The first takes a GPU if the whole job
 * gains by it. The second is for a job of unknown length, whose next step evaluates kernels for so
 * many flops over all ranks. */
void device_consider(context *ctx, device_estimate *estimate, void *state);
void device_consider_step(context *ctx, double flops);

/* After all ranks have agreed on a failure: was that the fault of a GPU that the user did not ask
 * for? Then the error is cleared, and the call is to be repeated, which it will be on the CPU. */
bool device_give_up(context *ctx);

/* Notes work that a GPU in use has left to the CPU, such as "the factorisation". Both texts last.
 */
void device_passes_on(context *ctx, const char *what, const char *why);

/* What starting the GPU has taken so far in this call. */
double device_start_seconds(const context *ctx);

/* Collective. Puts the call's use of the GPU into the report and the summary. */
void device_report(context *ctx);

#endif
