#include "io/text/bad_cell.h"

#include "io/reader.h"
#include "io/text/date.h"
#include "io/text/decimal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool consists_of(struct cell cell, const char *characters) {
    for (uint32_t i = 0; i < cell.length; i++)
        if (!strchr(characters, cell.text[i]))
            return false;
    return true;
}

static int64_t occurrences(struct cell cell, char c) {
    int64_t count = 0;
    for (uint32_t i = 0; i < cell.length; i++)
        count += cell.text[i] == c;
    return count;
}

static bool looks_like_date(struct cell cell) {
    if (date_names_month(cell.text, cell.text + cell.length))
        return true;
    return consists_of(cell, "0123456789-/.:+ TZAPMUCGW") && is_digit(cell.text[0]) &&
           (occurrences(cell, '-') >= 2 || occurrences(cell, '/') == 2 ||
            occurrences(cell, ':') > 0 ||
            (occurrences(cell, '.') == 2 && cell.text[cell.length - 4] != '.'));
}

/* What is wrong with a cell that should be a number and how to mend it, unless it is plain text. */
static const char *diagnose(struct cell cell, char mark) {
    double value = 0;
    if (cell_number(cell, mark == ',' ? ',' : '.', &value) && isinf(value))
        return "is infinite or too large; make it finite, or leave it empty if it is missing";
    if (!mark && cell_could_be_thousands(cell, ','))
        return "may have a decimal comma or a thousands separator; give --decimal comma, or save "
               "the file without thousands separators";
    if (!mark && cell_could_be_thousands(cell, '.'))
        return "may have a decimal point or a thousands separator; give --decimal point, or save "
               "the file without thousands separators";
    if (cell_kind(cell) == KIND_NUMBER && mark == ',')
        return "has a point, but the decimal mark is a comma; save the file with one mark and no "
               "thousands separators, or give --decimal point";
    if (cell_kind(cell) == KIND_NUMBER)
        return "has a comma, but the decimal mark is a point; save the file with one mark and no "
               "thousands separators, or give --decimal comma";
    if (!looks_like_date(cell) && consists_of(cell, "0123456789+-.,' \xC2\xA0\xE2\x80\xAF") &&
        is_digit(cell.text[cell.length - 1]) && cell.length > 4)
        return "is not a number; save the file without thousands separators, or check --delimiter";
    return NULL;
}

struct advice {
    char text[512];
};

/* "FAULT, or CURE", with the column's name for each COL. The source's own cure outranks `cure`. */
static struct advice advise(const struct source *source, int64_t column, const char *fault,
                            const char *cure) {
    const char *name = source->names ? source->names[column] : "";
    struct excerpt option = show_text(name, strlen(name));
    if (!name[0] || strcmp(option.text, name) != 0 || strpbrk(name, " ,;'\"()<>&|$*?#"))
        snprintf(option.text, sizeof option.text, "%lld", (long long)column + 1);
    if (source->text_cures && source->text_cures[column])
        cure = source->text_cures[column];
    struct advice advice;
    size_t used = (size_t)snprintf(advice.text, sizeof advice.text, "%s, or ", fault);
    while (used < sizeof advice.text) {
        const char *mark = strstr(cure, "COL");
        if (!mark) {
            snprintf(advice.text + used, sizeof advice.text - used, "%s", cure);
            break;
        }
        used += (size_t)snprintf(advice.text + used, sizeof advice.text - used, "%.*s%s",
                                 (int)(mark - cure), cure, option.text);
        cure = mark + strlen("COL");
    }
    return advice;
}

bool refuse_cell(const struct source *source, const struct record *record, int64_t column,
                 char mark) {
    struct cell cell = record->cells[column];
    const char *problem = diagnose(cell, mark);
    struct advice advice =
        advise(source, column, "is not a number; correct it",
               "for a column of text give --drop COL, --id COL or --one-hot COL");
    if (looks_like_date(cell))
        advice = advise(
            source, column,
            "is a date or time, but not a valid one in ISO 8601; write it like 2024-01-31 or "
            "2024-01-31T12:30:00",
            "give --drop COL or --id COL");
    return fail(source->ctx, MERCER_ERROR_INPUT, "%s, line %lld, %s: '%s' %s", source->name,
                (long long)record->line, show_column(source, column).text,
                show_text(cell.text, cell.length).text, problem ? problem : advice.text);
}

bool refuse_column(const struct source *source, int64_t column, const char *fault,
                   const char *cure) {
    return fail(source->ctx, MERCER_ERROR_INPUT, "%s: %s %s", source->name,
                show_column(source, column).text, advise(source, column, fault, cure).text);
}
