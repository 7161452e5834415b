/* Checks a run's files before any work is done. */
#include "commands/commands.h"
#include "io/atomic_file.h"

#include <string.h>

static const char *const output_options[] = {"out",    "model",      "report",       "plot",
                                             "cv-out", "covariance", "coefficients", "sbatch"};
static const char *const input_options[] = {"test", "target-file", "test-target-file",
                                            "test-diagonal"};

static bool spares_input(struct pool *pool, const char *option, const char *path,
                         const char *input) {
    const char *file = input ? source_file_path(pool, input) : NULL;
    return !file || !same_file(path, file) ||
           fail(pool->ctx, MERCER_ERROR_USAGE,
                "--%s %s would overwrite the input %s; choose another name", option, path, input);
}

static bool check_output(const struct invocation *call, struct pool *pool, int64_t index) {
    const char *option = output_options[index];
    const char *path = option_text(call->opts, option);
    bool standard = strcmp(path, "-") == 0;
    bool ok = !standard || strcmp(option, "model") != 0 ||
              fail(pool->ctx, MERCER_ERROR_USAGE, "--model needs the name of a file");
    for (int64_t i = 0; ok && call->command->run != run_generate && i < call->count; i++)
        ok = spares_input(pool, option, path, call->arguments[i]);
    for (int64_t i = 0; ok && i < COUNT_OF(input_options); i++)
        ok = spares_input(pool, option, path, option_text(call->opts, input_options[i]));
    for (int64_t i = 0; ok && i < index; i++) {
        const char *other = option_text(call->opts, output_options[i]);
        if (other && (standard ? strcmp(other, "-") == 0 : same_file(path, other)))
            ok = fail(pool->ctx, MERCER_ERROR_USAGE,
                      "--%s and --%s both write to %s; give each its own file", output_options[i],
                      option, standard ? "standard output" : path);
    }
    return ok && atomic_file_check(pool->ctx, path);
}

bool check_files(const struct invocation *call) {
    struct pool pool = {.ctx = call->opts->pool.ctx};
    bool ok = pool.ctx->rank == 0;
    for (int64_t i = 0; ok && i < COUNT_OF(output_options); i++)
        ok = !option_text(call->opts, output_options[i]) || check_output(call, &pool, i);
    pool_release(&pool);
    return agree(call->opts->pool.ctx);
}
