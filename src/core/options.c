#include "core/options.h"

#include <string.h>

options *options_create(context *ctx, const struct option_list *list) {
    struct pool pool = {.ctx = ctx};
    int64_t count = list->count;
    options *opts = NEW(&pool, 1, options);
    struct option_value *values = NEW(&pool, count, struct option_value);
    bool ok = opts && values;
    for (int64_t i = 0; ok && i < count; i++) {
        const struct option *option = values[i].option = list->options[i];
        ok = !*option->fallback || option_parse(&pool, option, option->fallback, &values[i]);
    }
    if (!ok) {
        pool_release(&pool);
        return NULL;
    }
    *opts = (options){.pool = pool, .command = list->command, .count = count, .values = values};
    return opts;
}

/* The name ends at a space. */
struct option_value *option_find(const options *opts, const char *name) {
    size_t length = strcspn(name, " ");
    for (int64_t i = 0; i < opts->count; i++) {
        const char *known = opts->values[i].option->name;
        if (known[0] == name[0] && strncmp(known, name, length) == 0 && !known[length])
            return &opts->values[i];
    }
    return NULL;
}

bool options_check(const options *opts) {
    for (int64_t i = 0; i < opts->count; i++) {
        const struct option *option = opts->values[i].option;
        if (opts->values[i].given && option->with && !option_given(opts, option->with))
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE, "--%s goes with --%s; give that too",
                        option->name, option->with);
        if (opts->values[i].given && option->without && option_given(opts, option->without))
            return fail(opts->pool.ctx, MERCER_ERROR_USAGE, "--%s and --%s both give %s; keep one",
                        option->name, option->without, option->both);
    }
    return true;
}

const struct option *option_flagged(const options *opts, unsigned flags) {
    for (int64_t i = 0; i < opts->count; i++)
        if (opts->values[i].given && opts->values[i].option->flags & flags)
            return opts->values[i].option;
    return NULL;
}

const struct option_value *option_value(const options *opts, const char *name) {
    static const struct option_value absent = {0};
    const struct option_value *value = option_find(opts, name);
    return value ? value : &absent;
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
