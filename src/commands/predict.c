/* Applies a saved model to a file. */
#include "commands/commands.h"

#include "commands/summary.h"
#include "core/progress.h"
#include "methods/registry.h"
#include "model/output.h"

/* Refuses the options that are for another method's models. */
static bool check_options(const options *opts, const model *m) {
    for (int64_t i = 0; method_at(i); i++) {
        const struct method *owner = method_at(i);
        for (const struct option *option = owner->prediction_options; option && option->name;
             option++)
            if (&owner->kind != m->kind && option_given(opts, option->name))
                return fail(m->ctx, MERCER_ERROR_USAGE,
                            "--%s is for %s, but %s was fitted by %s; leave it out", option->name,
                            owner->model_noun, m->name, m->kind->name);
    }
    return true;
}

static bool run(const struct invocation *call) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    const char *targets = option_text(opts, "target-file");
    struct stream_request request = {.path = call->arguments[1],
                                     .target_path =
                                         targets ? targets : option_text(opts, "test-target-file")};
    struct stream stream = {0};
    enum phase outer = phase_enter(ctx, PHASE_READ);
    model *m = method_load_model(opts, call->arguments[0]);
    bool ok = m && check_options(opts, m) && stream_open(opts, &m->schema, &request, &stream);
    phase_leave(ctx, outer);
    if (ok)
        summary_describe(m, grid_placement(ctx), m->layout.total);
    ok = ok && output_stream(m, &stream, option_text(opts, "out"));
    stream_close(&stream);
    model_destroy(m);
    return ok;
}

const struct command predict_command = {
    "predict", run,
    .usage = {"apply a saved model to new rows",
              "mpirun -np 3 mercer predict m.h5 new.csv --out p.csv",
              TAKES_TABLES | TAKES_TEST_TARGETS | TAKES_STANDARD_OUT | TAKES_LAUNCH | TAKES_SEED,
              .arguments = "MODEL DATA"}};
