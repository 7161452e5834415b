#include "io/text/layout/dialect.h"

#include "io/reader.h"
#include "io/text/decimal.h"

#include <ctype.h>
#include <string.h>

static bool parse_delimiter(context *ctx, const char *text, char *delimiter) {
    static const struct {
        const char *name;
        char delimiter;
    } named[] = {{"tab", '\t'}, {"\\t", '\t'}, {"space", ' '}, {"comma", ','}, {"semicolon", ';'}};
    for (int64_t i = 0; i < COUNT_OF(named); i++)
        if (strcasecmp(text, named[i].name) == 0) {
            *delimiter = named[i].delimiter;
            return true;
        }
    unsigned char c = (unsigned char)text[0];
    *delimiter = text[0];
    return (c && c < 0x80 && !text[1] && !isalnum(c) && !strchr("\"\r\n.+-", c)) ||
           fail(ctx, MERCER_ERROR_USAGE,
                "--delimiter takes 'tab', 'space' or one character that is no letter, quote or "
                "part of a number, not '%s'",
                show_text(text, strlen(text)).text);
}

static char given_mark(const struct source_settings *settings) {
    if (!settings->decimal)
        return 0;
    bool comma = settings->decimal[0] == ',' || settings->decimal[0] == 'c';
    return comma ? ',' : '.';
}

/* How well a delimiter explains the sample. */
struct delimiter_trial {
    char delimiter;
    bool splits; /* most rows */
    bool even;   /* into one number of cells */
    bool strays; /* some cell is left with a loose quote or comma at its edge */
    bool named;  /* some row has no numbers, as a header has none */
    int64_t score, texts;
    const char *example; /* a row */
};

static bool has_stray_mark(const struct record *record) {
    for (int64_t j = 0; j < record->count; j++) {
        struct cell cell = record->cells[j];
        if (!cell.quoted && cell.length > 0 &&
            (cell.text[0] == '"' || strchr("\",", cell.text[cell.length - 1])))
            return true;
    }
    return false;
}

static bool try_delimiter(const struct text_input *input, char delimiter,
                          struct delimiter_trial *trial) {
    *trial = (struct delimiter_trial){.delimiter = delimiter, .even = true, .example = input->at};
    size_t size = (size_t)(input->end - input->at);
    if (delimiter != ' ' && !memchr(input->at, delimiter, size))
        return true;
    struct sample sample;
    bool ok = sample_take(input, delimiter, &sample);
    int64_t split = 0, numbers = 0, indented = 0;
    for (int64_t i = 0; ok && i < sample.count; i++) {
        const struct record *record = &sample.records[i];
        trial->example = record->start;
        split += record->count > 1;
        indented += record->start[0] == '\t';
        bool title = i == 0 && sample.count > 1 && record->next < record[1].start &&
                     record_count_kind(record, KIND_TEXT) > 0;
        trial->even &= record->count == sample.width || title;
        trial->strays |= has_stray_mark(record);
        trial->named |= !title && record_count_kind(record, KIND_NUMBER) == 0;
        numbers += record_count_kind(record, KIND_NUMBER);
        trial->texts += record_count_kind(record, KIND_TEXT);
    }
    trial->even &= delimiter != '\t' || indented < sample.count;
    /* Per row, because the samples differ in length. Spaces also occur within titles and names. */
    int64_t rows = max64(sample.count, 1);
    bool overflows = sample.count == 0; /* as a row beyond the limit does, which must be refused */
    trial->splits = sample.width > 1 || overflows || (delimiter != ' ' && 2 * split >= rows);
    trial->score = 1000 * numbers / rows + 1;
    if (trial->even && !overflows)
        trial->score *= 2;
    trial->texts = 1000 * trial->texts / rows;
    pool_release(&sample.pool);
    return ok;
}

/* Tabs and semicolons that part every row evenly are meant; commas may be decimal marks. */
static bool spaces_win(struct delimiter_trial spaces, struct delimiter_trial best) {
    if (!spaces.splits || !best.splits)
        return spaces.splits;
    if (best.delimiter != ',')
        return !best.even && spaces.score > best.score && spaces.even;
    if (spaces.even && spaces.strays != best.strays)
        return best.strays;
    return spaces.score > best.score || (spaces.score == best.score && spaces.texts < best.texts);
}

/* As for "Line 12,5" without a header. */
static bool spaces_tie(struct delimiter_trial spaces, struct delimiter_trial best) {
    return best.delimiter == ',' && best.texts > 0 && !best.named && spaces.splits && spaces.even &&
           spaces.strays == best.strays && spaces.score == best.score && spaces.texts == best.texts;
}

static bool detect_delimiter(const struct text_input *input, const struct source_settings *settings,
                             char *delimiter) {
    struct delimiter_trial best = {.delimiter = NO_DELIMITER}, other;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        if (!try_delimiter(input, *candidate, &other))
            return false;
        if (other.splits && other.score > best.score)
            best = other;
    }
    if (!try_delimiter(input, ' ', &other))
        return false;
    if (spaces_tie(other, best) && given_mark(settings) != '.')
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s: rows such as '%s' may be parted at commas, or at spaces with decimal "
                    "commas; give --delimiter , or --delimiter space",
                    input->name, show_line(best.example).text);
    if (spaces_win(other, best))
        best = other;
    *delimiter = best.delimiter;
    return true;
}

/* The first row like 1,5, if every row with a comma is like it; else NULL. */
static const struct record *ambiguous_comma(const struct sample *sample) {
    const struct record *example = NULL;
    for (int64_t i = sample->count - 1; i >= 0; i--) {
        const struct record *record = &sample->records[i];
        double value = 0;
        if (record->count == 1)
            continue;
        if (!decimal_read(record->start, line_end(record->start), ',', &value))
            return NULL;
        example = record;
    }
    return example;
}

static bool resolve_comma(const struct text_input *input, const struct source_settings *settings,
                          struct sample *sample) {
    const struct record *example = ambiguous_comma(sample);
    if (!example || given_mark(settings) == '.')
        return true;
    if (given_mark(settings) == ',') {
        pool_release(&sample->pool);
        return sample_take(input, NO_DELIMITER, sample);
    }
    if (settings->several_columns)
        return true;
    return fail(input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: '%s' may be two columns or one number with a decimal comma; give "
                "--delimiter , or --decimal comma",
                input->name, (long long)example->line, show_line(example->start).text);
}

static char take_sep_line(struct text_input *input) {
    const char *at = input->at;
    if (input->end - at < 6 || strncasecmp(at, "sep=", 4) != 0 || !strchr(",;|\t", at[4]) ||
        !is_line_end(at[5]))
        return 0;
    input->at = next_line(at);
    input->line++;
    return at[4];
}

bool dialect_choose_delimiter(struct text_input *input, const struct source_settings *settings,
                              struct sample *sample) {
    *sample = (struct sample){0};
    char delimiter = take_sep_line(input);
    if (settings->delimiter && !parse_delimiter(input->ctx, settings->delimiter, &delimiter))
        return false;
    if (delimiter)
        return sample_take(input, delimiter, sample);
    return detect_delimiter(input, settings, &delimiter) && sample_take(input, delimiter, sample) &&
           (delimiter != ',' || resolve_comma(input, settings, sample));
}

static bool proves_mark(struct cell cell, char mark) {
    double value = 0;
    return memchr(cell.text, mark, cell.length) && cell_number(cell, mark, &value) &&
           !cell_could_be_thousands(cell, mark);
}

char dialect_decimal_mark(const struct sample *sample, int64_t first,
                          const struct source_settings *settings) {
    if (settings->decimal)
        return given_mark(settings);
    int64_t points = 0, commas = 0;
    for (int64_t i = first; i < sample->count; i++)
        for (int64_t j = 0; j < sample->records[i].count; j++) {
            points += proves_mark(sample->records[i].cells[j], '.');
            commas += proves_mark(sample->records[i].cells[j], ',');
        }
    if (points + commas == 0)
        return 0;
    return commas > points ? ',' : '.';
}
