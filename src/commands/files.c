#include "commands/files.h"

#include "io/atomic_file.h"

#include <string.h>

/* The file that the option at `index` names, if it has the flag; else NULL. */
static const char *file_at(const options *opts, int64_t index, enum option_flag flag) {
    return opts->values[index].option->flags & flag ? opts->values[index].text : NULL;
}

static bool spares_input(struct pool *pool, const char *option, const char *path,
                         const char *input) {
    const char *file = input ? source_file_path(pool, input) : NULL;
    return !file || !same_file(path, file) ||
           fail(pool->ctx, MERCER_ERROR_USAGE,
                "--%s %s would overwrite the input %s; choose another name", option, path, input);
}

static bool check_output(const struct invocation *call, struct pool *pool, int64_t index) {
    const options *opts = call->opts;
    const char *option = opts->values[index].option->name;
    const char *path = opts->values[index].text;
    bool standard = strcmp(path, "-") == 0;
    bool ok = !standard || strcmp(option, "model") != 0 ||
              fail(pool->ctx, MERCER_ERROR_USAGE, "--model needs the name of a file");
    for (int64_t i = 0;
         ok && strcmp(call->command->usage.arguments, "NAME") != 0 && i < call->count; i++)
        ok = spares_input(pool, option, path, call->arguments[i]);
    for (int64_t i = 0; ok && i < opts->count; i++)
        ok = spares_input(pool, option, path, file_at(opts, i, OPTION_INPUT));
    for (int64_t i = 0; ok && i < index; i++) {
        const char *other = file_at(call->opts, i, OPTION_OUTPUT);
        if (other && (standard ? strcmp(other, "-") == 0 : same_file(path, other)))
            ok = fail(pool->ctx, MERCER_ERROR_USAGE,
                      "--%s and --%s both write to %s; give each its own file",
                      opts->values[i].option->name, option, standard ? "standard output" : path);
    }
    return ok && atomic_file_check(pool->ctx, path);
}

bool check_files(const struct invocation *call) {
    struct pool pool = {.ctx = call->opts->pool.ctx};
    bool ok = pool.ctx->rank == 0;
    for (int64_t i = 0; ok && i < call->opts->count; i++)
        ok = !file_at(call->opts, i, OPTION_OUTPUT) || check_output(call, &pool, i);
    pool_release(&pool);
    return agree(call->opts->pool.ctx);
}
