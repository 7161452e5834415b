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

static bool is_standard_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

/* Would the output land in `file`? Either may be a standard stream that the shell redirected. */
static bool lands_in(const char *output, const char *file) {
    if (!file)
        return false;
    struct stream_path standard_output = standard_stream_path(STDOUT_FILENO);
    struct stream_path standard_input = standard_stream_path(STDIN_FILENO);
    if (is_standard_stream(output))
        output = standard_output.text;
    if (is_standard_stream(file))
        file = standard_input.text;
    return same_file(output, file);
}

/* The file of `input` that the output would overwrite, or NULL. A matrix may have a .grm.id. */
static const char *overwritten_file(struct pool *pool, const char *output, const char *input) {
    if (!input)
        return NULL;
    const char *file = source_file_path(pool, input);
    if (!file || lands_in(output, file))
        return file;
    const char *ids = source_id_path(pool, file);
    return lands_in(output, ids) ? ids : NULL;
}

/* The files that a run reads: its arguments, its options' and its kernel's. */
struct inputs {
    int64_t count;
    const char **paths;
    bool has_matrices; /* of the kernel, whose ids may be text whatever their own format */
};

static void add_input(struct inputs *inputs, const char *path) {
    if (path)
        inputs->paths[inputs->count++] = path;
}

/* A kernel that does not parse is refused later, before anything is written. */
static bool list_inputs(const struct invocation *call, struct pool *pool, struct inputs *inputs) {
    const options *opts = call->opts;
    const char *expression = option_text(opts, "kernel");
    context quiet = context_alone(pool->ctx);
    struct kernel kernel = {0};
    int64_t lookups = 0;
    if (expression && kernel_parse(&quiet, expression, &kernel))
        lookups = kernel.lookup_count;
    *inputs =
        (struct inputs){.paths = NEW(pool, call->count + opts->count + lookups, const char *)};
    if (inputs->paths) {
        bool are_files = strcmp(call->command->usage.arguments, "NAME") != 0;
        for (int64_t i = 0; i < call->count; i++)
            if (are_files)
                add_input(inputs, call->arguments[i]);
        for (int64_t i = 0; i < opts->count; i++)
            add_input(inputs, file_at(opts, i, OPTION_INPUT));
        for (int64_t k = 0; k < lookups; k++)
            if (kernel.lookups[k].file) {
                add_input(inputs, pool_format(pool, "%s", kernel.lookups[k].file));
                inputs->has_matrices = true;
            }
    }
    kernel_release(&kernel);
    return inputs->paths != NULL;
}

static bool spares_inputs(struct pool *pool, const char *option, const char *path,
                          const struct inputs *inputs) {
    for (int64_t i = 0; i < inputs->count; i++) {
        const char *file = overwritten_file(pool, path, inputs->paths[i]);
        if (!file)
            continue;
        if (is_standard_stream(file))
            file = "that standard input reads";
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--%s %s would overwrite the input %s; choose another name", option, path,
                    file);
    }
    return true;
}

static bool spares_earlier_outputs(const options *opts, int64_t index) {
    const char *path = opts->values[index].text;
    bool standard = is_standard_stream(path);
    for (int64_t i = 0; i < index; i++) {
        const char *other = file_at(opts, i, OPTION_OUTPUT);
        if (!other)
            continue;
        bool same = standard ? is_standard_stream(other) : same_file(path, other);
        if (same)
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                        "--%s and --%s both write to %s; give each its own file",
                        opts->values[i].option->name, opts->values[index].option->name,
                        standard ? "standard output" : path);
    }
    return true;
}

static bool check_output(struct pool *pool, const options *opts, int64_t index,
                         const struct inputs *inputs) {
    const char *option = opts->values[index].option->name;
    const char *path = opts->values[index].text;
    if (is_standard_stream(path) && strcmp(option, "model") == 0)
        return fail(pool->ctx, MERCER_ERROR_USAGE, "--model needs the name of a file");
    return spares_inputs(pool, option, path, inputs) && spares_earlier_outputs(opts, index) &&
           output_name_check(pool->ctx, option, path) && atomic_file_check(pool->ctx, path);
}

static bool may_read_text(const struct invocation *call, const struct inputs *inputs) {
    if (call->count == 0 || inputs->has_matrices)
        return true;
    for (int64_t i = 0; i < inputs->count; i++)
        if (!source_is_array(inputs->paths[i]))
            return true;
    return false;
}

static bool check_text_options(const struct invocation *call, const struct inputs *inputs) {
    static const char *const names[] = {"delimiter", "decimal", "header", "encoding"};
    for (int64_t i = 0; i < COUNT_OF(names); i++)
        if (option_given(call->opts, names[i]) && !may_read_text(call, inputs))
            return fail(call->opts->pool.ctx, MERCER_ERROR_USAGE,
                        "--%s is for text files, and this run reads only arrays; leave it out",
                        names[i]);
    return true;
}

static bool check_on_this_rank(const struct invocation *call, struct pool *pool) {
    struct inputs inputs;
    if (!list_inputs(call, pool, &inputs) || !check_text_options(call, &inputs))
        return false;
    for (int64_t i = 0; i < call->opts->count; i++)
        if (file_at(call->opts, i, OPTION_OUTPUT) && !check_output(pool, call->opts, i, &inputs))
            return false;
    return true;
}

bool check_files(const struct invocation *call) {
    context *ctx = call->opts->pool.ctx;
    struct pool pool = {.ctx = ctx};
    if (ctx->rank == 0)
        check_on_this_rank(call, &pool);
    pool_release(&pool);
    return agree(ctx);
}

/* What is a stream to write is one to read as well. */
static bool is_stream(const char *path) {
    return path && is_written_directly(path);
}

bool uses_streams(const struct invocation *call) {
    context quiet = context_alone(call->opts->pool.ctx);
    struct pool pool = {.ctx = &quiet};
    struct inputs inputs;
    bool found = !list_inputs(call, &pool, &inputs);
    for (int64_t i = 0; !found && i < inputs.count; i++)
        found = is_stream(inputs.paths[i]);
    for (int64_t i = 0; !found && i < call->opts->count; i++)
        found = is_stream(file_at(call->opts, i, OPTION_OUTPUT));
    pool_release(&pool);
    return found;
}

/* Among the matrices that the model names; or NULL. */
static const char *overwritten_matrix(struct pool *pool, const char *output, const model *m) {
    const char *matrix =
        json_string_value(json_object_get(json_object_get(m->settings, "matrix"), "path"));
    const char *file = overwritten_file(pool, output, matrix);
    if (file)
        return file;
    for (int64_t k = 0; k < m->schema.lookup_count; k++) {
        file = overwritten_file(pool, output, m->schema.lookups[k].name);
        if (file)
            return file;
    }
    return NULL;
}

bool check_model_files(const struct invocation *call, const model *m) {
    const options *opts = call->opts;
    struct pool pool = {.ctx = m->ctx};
    for (int64_t i = 0; i < opts->count; i++) {
        const char *path = file_at(opts, i, OPTION_OUTPUT);
        if (!path || m->ctx->rank != 0)
            continue;
        const char *file = overwritten_matrix(&pool, path, m);
        if (file)
            fail(m->ctx, MERCER_ERROR_USAGE,
                 "--%s %s would overwrite %s, which the model %s needs; choose another name",
                 opts->values[i].option->name, path, file, m->name);
    }
    pool_release(&pool);
    return agree(m->ctx);
}
