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
    enum { DAYS, HOURS, MINUTES, SECONDS, UNITS };
    static const double seconds[UNITS] = {86400, 3600, 60, 1};
    if (!take_digits(&text, value))
        return false;
    bool has_days = take(&text, "-");
    if (has_days && !take_digits(&text, value))
        return false;
    int64_t most = has_days ? 4 : 3;
    int64_t parts = has_days ? 2 : 1;
    while (parts < most && take(&text, ":")) {
        if (!take_digits(&text, value))
            return false;
        parts++;
    }

    int first_unit = MINUTES;
    if (has_days)
        first_unit = DAYS;
    else if (parts == 3)
        first_unit = HOURS;
    double total = 0;
    for (int64_t i = 0; i < parts; i++)
        total += value->numbers[i] * seconds[first_unit + i];
    value->numbers[0] = total;
    value->count = 1;
    return !*text && total > 0;
}

/* What follows "bounded(". HIGH may be inf. */
static bool read_bounded(const char *text, struct option_value *value) {
    for (int k = 0; k < 2; k++) {
        text += strspn(text, " ");
        if (!take_number(&text, value) || !take(&text, ","))
            return false;
    }
    text += strspn(text, " ");
    if (take(&text, "inf"))
        value->numbers[value->count++] = INFINITY;
    else if (!take_number(&text, value))
        return false;
    text += strspn(text, " ");
    double start = value->numbers[0];
    double lower = value->numbers[1];
    double upper = value->numbers[2];
    bool ordered = 0 <= lower && lower < upper && lower <= start && start <= upper;
    return strcmp(text, ")") == 0 && start > 0 && ordered;
}

static bool read_count_or_all(const char *text, struct option_value *value) {
    if (strcmp(text, "all") != 0)
        return read_whole(text, value, 1);
    value->numbers[value->count++] = INFINITY;
    return true;
}

static bool read_tunable(const char *text, struct option_value *value) {
    return read_tunables(text, value) && value->count == 1;
}

static bool read_interval(const char *text, struct option_value *value) {
    return take_number(&text, value) && take(&text, ",") && read_single(text, value) &&
           value->numbers[0] < value->numbers[1];
}

static bool read_grid(const char *text, struct option_value *value) {
    return take_digits(&text, value) && (take(&text, "x") || take(&text, "X")) &&
           take_digits(&text, value) && !*text && all_positive(value);
}

static bool read_value(const struct option *option, const char *text, struct option_value *value) {
    const double *numbers = value->numbers;
    switch (option->type) {
    case OPTION_FLAG:
    case OPTION_TEXT:
        return true;
    case OPTION_CHOICE:
        return list_contains(option->argument, '|', text);
    case OPTION_COUNT:
        return read_whole(text, value, 1);
    case OPTION_WHOLE:
        return read_whole(text, value, 0);
    case OPTION_COUNT_OR_ALL:
        return read_count_or_all(text, value);
    case OPTION_POSITIVE:
        return read_single(text, value) && numbers[0] > 0;
    case OPTION_NON_NEGATIVE:
        return read_single(text, value) && numbers[0] >= 0;
    case OPTION_FRACTION:
        return read_single(text, value) && numbers[0] > 0 && numbers[0] < 1;
    case OPTION_TUNABLE:
        return read_tunable(text, value);
    case OPTION_TUNABLE_POSITIVE:
        return read_tunable(text, value) && numbers[0] > 0;
    case OPTION_BOUNDABLE:
        if (take(&text, "bounded("))
            return read_bounded(text, value);
        return read_tunable(text, value);
    case OPTION_LAMBDAS:
        return strcmp(text, "auto") == 0 || read_tunables(text, value);
    case OPTION_POSITIVE_LAMBDAS:
        return strcmp(text, "auto") == 0 || (read_tunables(text, value) && all_positive(value));
    case OPTION_BANDWIDTH:
        return strcmp(text, "scott") == 0 ||
               (read_tunables(text, value) && !value->fixed && all_positive(value));
    case OPTION_INTERVAL:
        return read_interval(text, value);
    case OPTION_GRID:
        return read_grid(text, value);
    case OPTION_BYTES:
        return read_bytes(text, value);
    case OPTION_DURATION:
        return read_duration(text, value);
    }
    return false;
}

/* What a value of each type should look like. A choice lists its own words. */
static const char *const forms[] = {
    [OPTION_COUNT] = "a whole number from 1",
    [OPTION_WHOLE] = "a whole number from 0",
    [OPTION_COUNT_OR_ALL] = "a whole number from 1, or 'all'",
    [OPTION_POSITIVE] = "a number above 0",
    [OPTION_NON_NEGATIVE] = "a number that is not negative",
    [OPTION_FRACTION] = "a number between 0 and 1",
    [OPTION_TUNABLE] = "a number that is not negative, or fixed(V)",
    [OPTION_TUNABLE_POSITIVE] = "a number above 0, or fixed(V)",
    [OPTION_BOUNDABLE] = ("a number that is not negative, fixed(V), or bounded(V,LOW,HIGH) with V "
                          "above 0 and from LOW to HIGH"),
    [OPTION_LAMBDAS] = "a number that is not negative, a list of them, fixed(V) or 'auto'",
    [OPTION_POSITIVE_LAMBDAS] = "a number above 0, a list of them, fixed(V) or 'auto'",
    [OPTION_BANDWIDTH] = "a number above 0, a list of them, or 'scott'",
    [OPTION_INTERVAL] = "two numbers A,B with A < B",
    [OPTION_GRID] = "rows by columns, such as 2x3",
    [OPTION_BYTES] = "a size with a unit, such as 500M or 8G",
    [OPTION_DURATION] = "a time such as 90 (minutes), 1:30:00 or 2-12",
};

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
    if (read_value(option, text, value))
        return true;
    const char *form = option->type == OPTION_CHOICE ? option->argument : forms[option->type];
    return fail(ctx, MERCER_ERROR_USAGE, "--%s takes %s, not '%s'", option->name, form, text);
}
