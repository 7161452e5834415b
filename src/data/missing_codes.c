#include "data/missing_codes.h"

#include "core/text/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

bool missing_codes_option(const options *opts, struct pool *pool, struct missing_codes *codes) {
    const char *list = option_text(opts, "missing-code");
    if (!list)
        return true;
    double *values = NEW(pool, (int64_t)strlen(list) + 1, double);
    *codes = (struct missing_codes){.values = values};
    if (!values)
        return false;
    const char *at = list;
    while (strcmp(at + strspn(at, " "), "none") != 0) {
        const char *end = NULL;
        double value = read_number(at, &end);
        bool number = end != at && isfinite(value);
        end += strspn(end, " ");
        if (!number || (*end && *end != ','))
            return fail(
                pool->ctx, MERCER_ERROR_USAGE,
                "--missing-code takes a list of numbers, such as -9,-99.99, or none, not '%s'",
                list);
        values[codes->count++] = value;
        if (!*end)
            return true;
        at = end + 1;
    }
    codes->complete = true;
    return true;
}

/* A whole number stays as it is, or 99999999 would take 100000000 with it. */
double missing_code_rounded(double code) {
    double size = fabs(code);
    bool whole = size < 0x1p53 && code == floor(code);
    bool fits_float = size >= (double)FLT_MIN && size < 0x1.ffffffp127;
    if (whole || !fits_float)
        return code;
    return (double)(float)code;
}

struct codes_text missing_codes_show(struct missing_codes codes) {
    struct codes_text shown = {0};
    for (int64_t i = 0; i < codes.count; i++) {
        size_t used = strlen(shown.text);
        size_t room = sizeof shown.text - used;
        if (room < 2 * sizeof(struct short_text)) {
            snprintf(shown.text + used, room, ",...");
            break;
        }
        snprintf(shown.text + used, room, "%s%s", i > 0 ? "," : "",
                 show_number(codes.values[i]).text);
    }
    return shown;
}
