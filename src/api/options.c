/* The public calls that describe commands and kernels, and set options. */
#include "commands/commands.h"
#include "core/text/text.h"

#include <string.h>

const char *mercer_command_describe(int64_t index, mercer_field field) {
    struct command command = command_at(index);
    if (!command.name)
        return NULL;
    switch (field) {
    case MERCER_FIELD_NAME:
        return command.name;
    case MERCER_FIELD_ARGUMENT:
        return command.usage.arguments;
    case MERCER_FIELD_HELP:
        return command.usage.summary;
    case MERCER_FIELD_EXAMPLE:
        return command.usage.example;
    default:
        return "";
    }
}

const char *mercer_option_describe(const char *command, int64_t index, mercer_field field) {
    static const char *const groups[GROUP_COUNT] = {"Method", "Choosing parameters", "Data",
                                                    "Files", "Running"};
    if (!command)
        return NULL;
    struct option_list list = command_options(command);
    if (index < 0 || index >= list.count)
        return NULL;
    const struct option *option = list.options[index];
    switch (field) {
    case MERCER_FIELD_NAME:
        return option->name;
    case MERCER_FIELD_ARGUMENT:
        return option->argument;
    case MERCER_FIELD_HELP:
        return option->help;
    case MERCER_FIELD_DEFAULT:
        return option->fallback;
    case MERCER_FIELD_GROUP:
        return groups[option->group];
    default:
        return "";
    }
}

const char *mercer_kernel_name(int64_t index) {
    if (index < 0 || index >= family_count)
        return NULL;
    return family_table[index].name;
}

static void refuse_command(context *ctx, const char *name) {
    struct suggestion suggestion = {.word = name};
    for (int64_t i = 0; command_at(i).name; i++)
        suggestion_consider(&suggestion, command_at(i).name);
    if (suggestion.best)
        fail(ctx, MERCER_ERROR_USAGE, "unknown command '%s'; did you mean %s?", name,
             suggestion.best);
    else
        fail(ctx, MERCER_ERROR_USAGE, "unknown command '%s'; see 'mercer --help'", name);
}

mercer_status mercer_options_create(mercer_context *ctx, const char *name, mercer_options **opts) {
    if (!ctx || !name || !opts)
        return MERCER_ERROR_USAGE;
    clear_error(ctx);
    *opts = NULL;
    struct option_list list = command_options(name);
    if (list.command)
        *opts = options_create(ctx, &list);
    else
        refuse_command(ctx, name);
    return ctx->status;
}

void mercer_options_destroy(mercer_options *opts) {
    if (opts)
        pool_release(&opts->pool);
}

static bool any_command_has(const char *name) {
    for (int64_t c = 0; command_at(c).name; c++) {
        struct option_list list = command_options(command_at(c).name);
        for (int64_t i = 0; i < list.count; i++)
            if (strcmp(list.options[i]->name, name) == 0)
                return true;
    }
    return false;
}

static void refuse_option(const options *opts, const char *name) {
    context *ctx = opts->pool.ctx;
    struct suggestion suggestion = {.word = name};
    for (int64_t i = 0; i < opts->count; i++)
        suggestion_consider(&suggestion, opts->values[i].option->name);
    if (strcmp(name, "tune") == 0 && option_find(opts, "optimize"))
        suggestion.best = "optimize"; /* a likelier meaning than --tune-rows */
    if (any_command_has(name))
        fail(ctx, MERCER_ERROR_USAGE, "%s has no option --%s; see 'mercer %s --help'",
             opts->command, name, opts->command);
    else if (suggestion.best)
        fail(ctx, MERCER_ERROR_USAGE, "unknown option --%s; did you mean --%s?", name,
             suggestion.best);
    else
        fail(ctx, MERCER_ERROR_USAGE, "unknown option --%s; see 'mercer %s --help'", name,
             opts->command);
}

mercer_status mercer_options_set(mercer_options *opts, const char *name, const char *text) {
    if (!opts || !name)
        return MERCER_ERROR_USAGE;
    clear_error(opts->pool.ctx);
    struct option_value *slot = option_find(opts, name);
    if (!slot || strchr(name, ' ')) { /* option_find() also takes a name with its argument */
        refuse_option(opts, name);
        return opts->pool.ctx->status;
    }
    struct option_value value = {.option = slot->option, .given = true};
    if (option_parse(&opts->pool, slot->option, text, &value))
        *slot = value;
    return opts->pool.ctx->status;
}

mercer_status mercer_options_set_loss(mercer_options *opts, mercer_loss_fn loss, void *user) {
    if (!opts)
        return MERCER_ERROR_USAGE;
    context *ctx = opts->pool.ctx;
    clear_error(ctx);
    if (command_named(opts->command).usage.takes & TAKES_LOSS) {
        opts->loss = loss;
        opts->loss_user = user;
    } else {
        fail(ctx, MERCER_ERROR_USAGE, "%s takes no loss of your own; create options for huber",
             opts->command);
    }
    return ctx->status;
}
