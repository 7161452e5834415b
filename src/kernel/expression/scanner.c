#include "kernel/expression/scanner.h"

#include "core/text/text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { EXCERPT = 60 };

bool scan_refuse(const struct scanner *in, const char *place, const char *format, ...) {
    char cause[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    int before = (int)min64(place - in->text, EXCERPT);
    return fail(in->pool->ctx, MERCER_ERROR_USAGE, "--kernel: %s\n  %.*s\n  %*s^", cause,
                before + EXCERPT, place - before, before, "");
}

const char *scan_spaces(struct scanner *in) {
    while (isspace((unsigned char)*in->at))
        in->at++;
    return in->at;
}

bool scan_symbol(struct scanner *in, char symbol) {
    if (*scan_spaces(in) != symbol)
        return false;
    in->at++;
    return true;
}

static bool continues_name(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

bool scan_name(struct scanner *in, char name[SCANNED_NAME_SIZE]) {
    if (!isalpha((unsigned char)*scan_spaces(in)))
        return false;
    int length = 0;
    while (length + 1 < SCANNED_NAME_SIZE && continues_name(*in->at))
        name[length++] = (char)tolower((unsigned char)*in->at++);
    name[length] = '\0';
    return true;
}

bool scan_keyword(struct scanner *in, const char *keyword) {
    const char *start = scan_spaces(in);
    char name[SCANNED_NAME_SIZE];
    if (scan_name(in, name) && strcmp(name, keyword) == 0)
        return true;
    in->at = start;
    return false;
}

bool expect_symbol(struct scanner *in, char symbol) {
    return scan_symbol(in, symbol) || scan_refuse(in, in->at, "expected '%c'", symbol);
}

bool expect_number(struct scanner *in, double *value) {
    const char *start = scan_spaces(in);
    *value = read_number(start, &in->at);
    if (in->at == start || !isfinite(*value))
        return scan_refuse(in, start, "expected a finite number");
    return true;
}

static bool copy_quoted(struct scanner *in, char *text) {
    const char *start = in->at;
    char quote = *start;
    for (const char *at = start + 1; *at; at++) {
        if (*at == quote && at[1] != quote) {
            in->at = at + 1;
            return true;
        }
        if (*at == quote)
            at++;
        *text++ = *at;
    }
    return scan_refuse(in, start, "the quote is never closed");
}

static void copy_bare(struct scanner *in, char *text) {
    size_t length = 0;
    int64_t depth = 0;
    for (; *in->at; in->at++) {
        char character = *in->at;
        if (depth == 0 && (character == ',' || character == ')'))
            break;
        if (character == '(')
            depth++;
        else if (character == ')')
            depth--;
        text[length++] = character;
    }
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
}

const char *expect_text(struct scanner *in) {
    const char *start = scan_spaces(in);
    char *buffer = NEW(in->pool, (int64_t)strlen(start) + 1, char);
    if (!buffer)
        return NULL;
    if (*start != '"' && *start != '\'')
        copy_bare(in, buffer);
    else if (!copy_quoted(in, buffer))
        return NULL;
    const char *text = pool_format(in->pool, "%s", buffer);
    pool_free(in->pool, buffer);
    return text;
}

/* Names may have brackets of their own, as "depth[m]" does. */
const char *expect_columns(struct scanner *in) {
    if (!expect_symbol(in, '['))
        return NULL;
    const char *start = scan_spaces(in);
    for (int64_t depth = 0; *in->at; in->at++) {
        if (*in->at == ']' && depth == 0)
            break;
        if (*in->at == '[')
            depth++;
        else if (*in->at == ']')
            depth--;
    }
    if (in->at == start) {
        scan_refuse(in, start, "expected columns, such as [1-3,age]");
        return NULL;
    }
    const char *columns = pool_format(in->pool, "%.*s", narrow(in->at - start), start);
    if (!columns || !expect_symbol(in, ']'))
        return NULL;
    return columns;
}
