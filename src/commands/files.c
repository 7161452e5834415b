#include "commands/files.h"

#include "io/atomic_file.h"
#include "io/output_name.h"
#include "io/standard_streams.h"

#include <string.h>
#include <unistd.h>

/* The file that the option at `index` names, if it has the flag; else NULL. */
static const char *file_at(const options *opts, int64_t index, enum option_flag flag) {
    return opts->values[index].option->flags & flag ? opts->values[index].text : NULL;
}

/* Would the output land in `file`? Either may be a standard stream that the shell redirected. */
static bool lands_in(const char *output, const char *file) {
    return file &&
           same_file(strcmp(output, "-") == 0 ? standard_stream_path(STDOUT_FILENO).text : output,
                     strcmp(file, "-") == 0 ? standard_stream_path(STDIN_FILENO).text : file);
}

/* The file of `input` that the output would overwrite, or NULL. A matrix may have a .grm.id. */
static const char *endangered(struct pool *pool, const char *output, const char *input) {
    const char *file = input ? source_file_path(pool, input) : NULL;
    if (!file || lands_in(output, file))
        return file;
    const char *ids = source_id_path(pool, file);
    return lands_in(output, ids) ? ids : NULL;
}

static bool spares_input(struct pool *pool, const char *option, const char *path,
                         const char *input) {
    const char *file = endangered(pool, path, input);
    return !file || fail(pool->ctx, MERCER_ERROR_USAGE,
                         "--%s %s would overwrite the input %s; choose another name", option, path,
                         strcmp(file, "-") == 0 ? "that standard input reads" : file);
}

/* A kernel that does not parse is refused later, before anything is written. */
static bool spares_matrices(struct pool *pool, const char *option, const char *path,
                            const char *expression) {
    context quiet = context_alone(pool->ctx);
    struct kernel kernel = {0};
    bool parsed = expression && kernel_parse(&quiet, expression, &kernel);
    bool ok = true;
    for (int64_t k = 0; ok && parsed && k < kernel.lookup_count; k++)
        ok = spares_input(pool, option, path, kernel.lookups[k].file);
    kernel_release(&kernel);
    return ok;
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
    ok = ok && spares_matrices(pool, option, path, option_text(opts, "kernel"));
    for (int64_t i = 0; ok && i < index; i++) {
        const char *other = file_at(call->opts, i, OPTION_OUTPUT);
        if (other && (standard ? strcmp(other, "-") == 0 : same_file(path, other)))
            ok = fail(pool->ctx, MERCER_ERROR_USAGE,
                      "--%s and --%s both write to %s; give each its own file",
                      opts->values[i].option->name, option, standard ? "standard output" : path);
    }
    return ok && output_name_check(pool->ctx, option, path) && atomic_file_check(pool->ctx, path);
}

/* Is any input text, or might it be, as a matrix that the kernel names? */
static bool may_read_text(const struct invocation *call) {
    const options *opts = call->opts;
    const char *kernel = option_text(opts, "kernel");
    bool text = call->count == 0 || (kernel && strstr(kernel, "file"));
    for (int64_t i = 0; i < call->count; i++)
        text = text || !source_is_array(call->arguments[i]);
    for (int64_t i = 0; i < opts->count; i++) {
        const char *path = file_at(opts, i, OPTION_INPUT);
        text = text || (path && !source_is_array(path));
    }
    return text;
}

static bool check_text_options(const struct invocation *call) {
    static const char *const names[] = {"delimiter", "decimal", "header", "encoding"};
    for (int64_t i = 0; i < COUNT_OF(names); i++)
        if (option_given(call->opts, names[i]) && !may_read_text(call))
            return fail(call->opts->pool.ctx, MERCER_ERROR_USAGE,
                        "--%s is for text files, and this run reads only arrays; leave it out",
                        names[i]);
    return true;
}

bool check_files(const struct invocation *call) {
    struct pool pool = {.ctx = call->opts->pool.ctx};
    bool ok = pool.ctx->rank == 0 && check_text_options(call);
    for (int64_t i = 0; ok && i < call->opts->count; i++)
        ok = !file_at(call->opts, i, OPTION_OUTPUT) || check_output(call, &pool, i);
    pool_release(&pool);
    return agree(call->opts->pool.ctx);
}

bool check_model_files(const struct invocation *call, const model *m) {
    const options *opts = call->opts;
    struct pool pool = {.ctx = m->ctx};
    const char *matrix =
        json_string_value(json_object_get(json_object_get(m->settings, "matrix"), "path"));
    for (int64_t i = 0; m->ctx->rank == 0 && i < opts->count; i++) {
        const char *path = file_at(opts, i, OPTION_OUTPUT);
        const char *file = path ? endangered(&pool, path, matrix) : NULL;
        for (int64_t k = 0; path && !file && k < m->schema.lookup_count; k++)
            file = endangered(&pool, path, m->schema.lookups[k].name);
        if (file)
            fail(m->ctx, MERCER_ERROR_USAGE,
                 "--%s %s would overwrite %s, which the model %s needs; choose another name",
                 opts->values[i].option->name, path, file, m->name);
    }
    pool_release(&pool);
    return agree(m->ctx);
}
