/* Applies a saved model to a file. */
#include "commands/commands.h"
#include "commands/summary.h"
#include "core/progress.h"
#include "model/output.h"

#include <string.h>

static bool check_options(const options *opts, const model *m) {
    const char *stray = option_given(opts, "mean-only") ? "mean-only" : "test-diagonal";
    return !option_given(opts, stray) || strcmp(m->kind->name, "gp") == 0 ||
           fail(m->ctx, MERCER_ERROR_USAGE,
                "--%s is for a Gaussian process, but %s was fitted by %s; leave it out", stray,
                m->name, m->kind->name);
}

bool run_predict(const struct invocation *call) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    const char *targets = option_text(opts, "target-file");
    struct stream_request request = {.path = call->arguments[1],
                                     .target_path =
                                         targets ? targets : option_text(opts, "test-target-file")};
    struct stream stream = {0};
    enum phase outer = phase_enter(ctx, PHASE_READ);
    model *m = model_load(opts, call->arguments[0], command_find_kind);
    bool ok = m && check_options(opts, m) && stream_open(opts, &m->schema, &request, &stream);
    phase_leave(ctx, outer);
    if (ok)
        summary_describe(m, m->layout.total);
    ok = ok && output_stream(m, &stream, option_text(opts, "out"));
    stream_close(&stream);
    mercer_model_destroy(m);
    return ok;
}
