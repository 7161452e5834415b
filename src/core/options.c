#include "core/options.h"

#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool applies(const struct option *option, const char *command) {
    return list_contains(option->commands, ' ', command);
}

options *options_create(context *ctx, const char *command) {
    struct pool pool = {.ctx = ctx};
    options *opts = NEW(&pool, 1, options);
    struct option_value *values = NEW(&pool, option_table_size, struct option_value);
    bool ok = opts && values;
    for (int64_t i = 0; ok && i < option_table_size; i++)
        if (*option_table[i].fallback && applies(&option_table[i], command))
            ok = option_parse(&pool, &option_table[i], option_table[i].fallback, &values[i]);
    if (!ok) {
        pool_release(&pool);
        return NULL;
    }
    *opts = (options){.pool = pool, .command = command, .values = values};
    return opts;
}

void mercer_options_destroy(mercer_options *opts) {
    if (opts)
        pool_release(&opts->pool);
}

/* The row for this command, else any row of that name, else -1. */
static int64_t find_row(const char *command, const char *name) {
    int64_t found = -1;
    for (int64_t i = 0; i < option_table_size; i++)
        if (strcmp(option_table[i].name, name) == 0 &&
            (found < 0 || applies(&option_table[i], command)))
            found = i;
    return found;
}

static void refuse_unknown(const options *opts, const char *name) {
    struct suggestion suggestion = {.word = name};
    for (int64_t i = 0; i < option_table_size; i++)
        if (applies(&option_table[i], opts->command))
            suggestion_consider(&suggestion, option_table[i].name);
    if (suggestion.best)
        fail(opts->pool.ctx, MERCER_ERROR_USAGE, "unknown option --%s; did you mean --%s?", name,
             suggestion.best);
    else
        fail(opts->pool.ctx, MERCER_ERROR_USAGE, "unknown option --%s; see 'mercer %s --help'",
             name, opts->command);
}

mercer_status mercer_options_set(mercer_options *opts, const char *name, const char *text) {
    if (!opts || !name)
        return MERCER_ERROR_USAGE;
    context *ctx = opts->pool.ctx;
    clear_error(ctx);
    int64_t row = find_row(opts->command, name);
    struct option_value value = {.given = true};
    if (row < 0)
        refuse_unknown(opts, name);
    else if (!applies(&option_table[row], opts->command))
        fail(ctx, MERCER_ERROR_USAGE, "%s has no option --%s; see 'mercer %s --help'",
             opts->command, name, opts->command);
    else if (option_parse(&opts->pool, &option_table[row], text, &value))
        opts->values[row] = value;
    return ctx->status;
}

mercer_status mercer_options_set_loss(mercer_options *opts, mercer_loss_fn loss, void *user) {
    if (!opts)
        return MERCER_ERROR_USAGE;
    context *ctx = opts->pool.ctx;
    clear_error(ctx);
    if (strcmp(opts->command, "huber") == 0) {
        opts->loss = loss;
        opts->loss_user = user;
    } else {
        fail(ctx, MERCER_ERROR_USAGE, "%s takes no loss of your own; create options for huber",
             opts->command);
    }
    return ctx->status;
}

const char *mercer_option_describe(const char *command, int64_t index, mercer_field field) {
    for (int64_t i = 0; command && i < option_table_size; i++) {
        const struct option *option = &option_table[i];
        if (!applies(option, command) || index-- != 0)
            continue;
        const char *fields[] = {option->name, option->argument, option->help,
                                "",           option->fallback, option->group};
        return (int64_t)field < COUNT_OF(fields) ? fields[field] : "";
    }
    return NULL;
}

const struct option_value *option_value(const options *opts, const char *name) {
    int64_t row = find_row(opts->command, name);
    if (row < 0) {
        fprintf(stderr, "mercer: internal error: there is no option '%s'\n", name);
        abort();
    }
    return &opts->values[row];
}

bool option_given(const options *opts, const char *name) {
    return option_value(opts, name)->given;
}

const char *option_text(const options *opts, const char *name) {
    return option_value(opts, name)->text;
}

bool option_is(const options *opts, const char *name, const char *word) {
    const char *text = option_text(opts, name);
    return text && strcmp(text, word) == 0;
}

double option_number(const options *opts, const char *name) {
    const struct option_value *value = option_value(opts, name);
    return value->count > 0 ? value->numbers[0] : 0;
}

int64_t option_integer(const options *opts, const char *name) {
    double number = option_number(opts, name);
    return number < 0x1p62 ? (int64_t)number : INT64_MAX;
}
