/* The syntax of option values. */
#include "core/options.h"
#include "core/text/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static bool take_number(const char **text, struct option_value *value) {
    const char *end = NULL;
    double number = read_number(*text, &end);
    bool ok = end != *text && isfinite(number);
    value->numbers[value->count++] = number;
    *text = end + strspn(end, " ");
    return ok;
}

static bool take(const char **text, const char *word) {
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static bool take_digits(const char **text, struct option_value *value) {
    const char *start = *text;
    double number = 0;
    for (; isdigit((unsigned char)**text); ++*text)
        number = 10 * number + (**text - '0');
    value->numbers[value->count++] = number;
    return *text != start && number < 0x1p53;
}

static bool read_single(const char *text, struct option_value *value) {
    return take_number(&text, value) && !*text;
}

static bool read_whole(const char *text, struct option_value *value, double least) {
    return read_single(text, value) && value->numbers[0] == floor(value->numbers[0]) &&
           value->numbers[0] >= least && value->numbers[0] < 0x1p53;
}

static bool read_tunables(const char *text, struct option_value *value) {
    value->fixed = take(&text, "fixed(");
    do {
        if (!take_number(&text, value) || value->numbers[value->count - 1] < 0)
            return false;
    } while (!value->fixed && take(&text, ","));
    return (!value->fixed || take(&text, ")")) && !*text;
}

static bool all_positive(const struct option_value *value) {
    for (int64_t k = 0; k < value->count; k++)
        if (value->numbers[k] <= 0)
            return false;
    return true;
}

static bool read_bytes(const char *text, struct option_value *value) {
    static const char units[] = "KMGTP";
    if (!take_number(&text, value) || value->numbers[0] <= 0 || !*text)
        return false;
    const char *unit = strchr(units, toupper((unsigned char)*text++));
    if (unit)
        value->numbers[0] = ldexp(value->numbers[0], 10 * (int)(unit - units + 1));
    return unit && (!*text || strcasecmp(text, "B") == 0 || strcasecmp(text, "iB") == 0);
}

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. */
static bool read_duration(const char *text, struct option_value *value) {
    static const double seconds[] = {86400, 3600, 60, 1};
    bool ok = take_digits(&text, value);
    bool days = ok && take(&text, "-");
    if (days)
        ok = take_digits(&text, value);
    while (ok && value->count < 3 + days && take(&text, ":"))
        ok = take_digits(&text, value);
    double total = 0;
    for (int64_t unit = days ? 0 : 2 - (value->count == 3), i = 0; unit < COUNT_OF(seconds); unit++)
        total += i < value->count ? value->numbers[i++] * seconds[unit] : 0;
    value->numbers[0] = total;
    value->count = 1;
    return ok && !*text && total > 0;
}

/* Returns NULL, or the form that the value should have had. */
static const char *read_value(const struct option *option, const char *text,
                              struct option_value *value) {
    double *numbers = value->numbers;
    switch (option->type) {
    case OPTION_FLAG:
    case OPTION_TEXT:
        return NULL;
    case OPTION_CHOICE:
        return list_contains(option->argument, '|', text) ? NULL : option->argument;
    case OPTION_COUNT:
        return read_whole(text, value, 1) ? NULL : "a whole number from 1";
    case OPTION_WHOLE:
        return read_whole(text, value, 0) ? NULL : "a whole number from 0";
    case OPTION_COUNT_OR_ALL:
        if (strcmp(text, "all") != 0)
            return read_whole(text, value, 1) ? NULL : "a whole number from 1, or 'all'";
        numbers[value->count++] = INFINITY;
        return NULL;
    case OPTION_POSITIVE:
        return read_single(text, value) && numbers[0] > 0 ? NULL : "a number above 0";
    case OPTION_NON_NEGATIVE:
        return read_single(text, value) && numbers[0] >= 0 ? NULL : "a number that is not negative";
    case OPTION_FRACTION:
        return read_single(text, value) && numbers[0] > 0 && numbers[0] < 1
                   ? NULL
                   : "a number between 0 and 1";
    case OPTION_TUNABLE:
        return read_tunables(text, value) && value->count == 1
                   ? NULL
                   : "a number that is not negative, or fixed(V)";
    case OPTION_TUNABLE_POSITIVE:
        return read_tunables(text, value) && value->count == 1 && numbers[0] > 0
                   ? NULL
                   : "a number above 0, or fixed(V)";
    case OPTION_LAMBDAS:
        return strcmp(text, "auto") == 0 || read_tunables(text, value)
                   ? NULL
                   : "a number that is not negative, a list of them, fixed(V) or 'auto'";
    case OPTION_POSITIVE_LAMBDAS:
        return strcmp(text, "auto") == 0 || (read_tunables(text, value) && all_positive(value))
                   ? NULL
                   : "a number above 0, a list of them, fixed(V) or 'auto'";
    case OPTION_BANDWIDTH:
        return strcmp(text, "scott") == 0 ||
                       (read_tunables(text, value) && !value->fixed && all_positive(value))
                   ? NULL
                   : "a number above 0, a list of them, or 'scott'";
    case OPTION_INTERVAL:
        return take_number(&text, value) && take(&text, ",") && read_single(text, value) &&
                       numbers[0] < numbers[1]
                   ? NULL
                   : "two numbers A,B with A < B";
    case OPTION_GRID:
        return take_digits(&text, value) && (take(&text, "x") || take(&text, "X")) &&
                       take_digits(&text, value) && !*text && numbers[0] >= 1 && numbers[1] >= 1
                   ? NULL
                   : "rows by columns, such as 2x3";
    case OPTION_BYTES:
        return read_bytes(text, value) ? NULL : "a size with a unit, such as 500M or 8G";
    case OPTION_DURATION:
        return read_duration(text, value) ? NULL : "a time such as 90 (minutes), 1:30:00 or 2-12";
    }
    return NULL;
}

bool option_parse(struct pool *pool, const struct option *option, const char *text,
                  struct option_value *value) {
    context *ctx = pool->ctx;
    if (option->type == OPTION_FLAG)
        return !text || fail(ctx, MERCER_ERROR_USAGE, "--%s takes no value", option->name);
    if (!text || !*text)
        return fail(ctx, MERCER_ERROR_USAGE, "--%s needs a value: --%s %s", option->name,
                    option->name, option->argument);
    value->text = pool_format(pool, "%s", text);
    value->numbers = NEW(pool, (int64_t)strlen(text) + 1, double);
    if (!value->text || !value->numbers)
        return false;
    const char *form = read_value(option, text, value);
    return !form ||
           fail(ctx, MERCER_ERROR_USAGE, "--%s takes %s, not '%s'", option->name, form, text);
}
