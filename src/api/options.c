/* The public calls that describe commands and kernels, and set options. */
#include "commands/commands.h"
#include "core/text/text.h"

#include <string.h>

const char *mercer_command_describe(int64_t index, mercer_field field) {
    struct command command = command_at(index);
    const char *fields[] = {command.name, command.usage.arguments, command.usage.summary,
                            command.usage.example};
    return !command.name ? NULL : (int64_t)field < COUNT_OF(fields) ? fields[field] : "";
}

const char *mercer_option_describe(const char *command, int64_t index, mercer_field field) {
    static const char *const groups[GROUP_COUNT] = {"Method", "Choosing parameters", "Data",
                                                    "Files", "Running"};
    const struct option *option = command ? command_option(command, index) : NULL;
    if (!option)
        return NULL;
    const char *fields[] = {option->name, option->argument, option->help,
                            "",           option->fallback, groups[option->group]};
    return (int64_t)field < COUNT_OF(fields) ? fields[field] : "";
}

const char *mercer_kernel_name(int64_t index) {
    return index >= 0 && index < family_count ? family_table[index].name : NULL;
}

mercer_status mercer_options_create(mercer_context *ctx, const char *name, mercer_options **opts) {
    if (!ctx || !name || !opts)
        return MERCER_ERROR_USAGE;
    clear_error(ctx);
    const char *known = command_named(name).name;
    *opts = known ? options_create(ctx, known, command_option) : NULL;
    struct suggestion suggestion = {.word = name};
    for (int64_t i = 0; !known && command_at(i).name; i++)
        suggestion_consider(&suggestion, command_at(i).name);
    if (suggestion.best)
        fail(ctx, MERCER_ERROR_USAGE, "unknown command '%s'; did you mean %s?", name,
             suggestion.best);
    else if (!known)
        fail(ctx, MERCER_ERROR_USAGE, "unknown command '%s'; see 'mercer --help'", name);
    return ctx->status;
}

void mercer_options_destroy(mercer_options *opts) {
    if (opts)
        pool_release(&opts->pool);
}

static bool any_command_has(const char *name) {
    for (int64_t c = 0; command_at(c).name; c++)
        for (int64_t i = 0; command_option(command_at(c).name, i); i++)
            if (strcmp(command_option(command_at(c).name, i)->name, name) == 0)
                return true;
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
    struct option_value *slot = strchr(name, ' ') ? NULL : option_find(opts, name);
    struct option_value value = {.option = slot ? slot->option : NULL, .given = true};
    if (!slot)
        refuse_option(opts, name);
    else if (option_parse(&opts->pool, slot->option, text, &value))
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
