/* The public call that runs a whole command. */
#include "api/run.h"

#include "api/agreement.h"
#include "api/environment.h"
#include "commands/files.h"
#include "commands/summary.h"
#include "core/collective.h"
#include "core/report.h"
#include "device/device.h"
#include "plan/plan.h"

#include <string.h>

static bool check_arguments(const struct invocation *call) {
    const struct command *command = call->command;
    int64_t most = 1;
    if (strchr(command->usage.arguments, ' '))
        most = 2;
    int64_t least = most;
    if (command->usage.arguments[0] == '[' || option_flagged(call->opts, OPTION_PLANS))
        least--;
    context *ctx = call->opts->pool.ctx;
    if (call->count > most)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "unexpected argument '%s'; usage: mercer %s %s [OPTIONS]",
                    call->arguments[most], command->name, command->usage.arguments);
    return call->count >= least ||
           fail(ctx, MERCER_ERROR_USAGE, "an argument is missing; usage: mercer %s %s [OPTIONS]",
                command->name, command->usage.arguments);
}

/* `psd` has done its work, and written its report, when it answers no. */
void run_finish(const options *opts) {
    context *ctx = opts->pool.ctx;
    if (summary_finish(opts) && json_is_false(report_get(ctx, "psd")))
        fail(ctx, MERCER_NOT_PSD, "the kernel is not positive semidefinite on these points");
}

/* Where a GPU that `auto` took has failed, the CPU starts again, if the files allow it. */
static bool run_anywhere(const struct invocation *call, bool (*run)(const struct invocation *)) {
    context *ctx = call->opts->pool.ctx;
    if (run(call))
        return true;
    if (ctx->reason != MERCER_REASON_DEVICE || any_across(ctx, uses_streams(call)) ||
        !device_give_up(ctx))
        return false;
    summary_begin(call->opts);
    return run(call);
}

mercer_status mercer_run(const mercer_options *opts, int64_t count, const char *const *arguments) {
    if (!opts || count < 0 || (count > 0 && !arguments) ||
        !environment_admits_thread(opts->pool.ctx))
        return MERCER_ERROR_USAGE;
    struct command command = command_named(opts->command);
    struct invocation call = {
        .command = &command, .opts = opts, .count = count, .arguments = arguments};
    bool (*run)(const struct invocation *) = command.run;
    if (option_flagged(opts, OPTION_PLANS))
        run = run_plan;
    struct host_threads host;
    bool ok = environment_enter(opts, &host) &&
              texts_agree(opts->pool.ctx, count, arguments, "the arguments");
    summary_begin(opts);
    if (ok && check_arguments(&call) && check_files(&call) && run_anywhere(&call, run))
        run_finish(opts);
    return environment_leave(opts->pool.ctx, host);
}
