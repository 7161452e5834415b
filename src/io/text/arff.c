/* Weka's ARFF: @relation, an @attribute for each column, @data, and dense or sparse rows. */
#include "io/reader.h"
#include "io/text/bad_cell.h"
#include "io/text/decimal.h"
#include "io/text/declared.h"

#include <string.h>

static bool ends_line(char c) {
    return c == '%' || is_line_end(c);
}

static bool take_keyword(const char **at, const char *keyword) {
    const char *stop = *at;
    while (!is_blank(*stop) && !ends_line(*stop))
        stop++;
    if (!cell_is(cell_between(*at, stop), keyword))
        return false;
    *at = skip_blanks(stop);
    return true;
}

bool arff_recognise(const struct text_input *input) {
    for (const char *at = input->at; at < input->end; at = next_line(at)) {
        at = skip_blanks(at);
        if (!ends_line(*at))
            return take_keyword(&at, "@relation");
    }
    return false;
}

static bool fail_line(const struct text_input *input, const char *problem) {
    return fail(input->ctx, MERCER_ERROR_INPUT, "%s, line %lld: '%s' %s", input->name,
                (long long)input->line, show_line(input->at).text, problem);
}

/* Moves to a line that is neither blank nor a comment, or to the end, and makes room for its
 * values. */
static bool find_line(struct text_input *input, struct arff *arff) {
    arff->scratch.size = 0;
    while (text_input_fill(input)) {
        if (input->at == input->end)
            return true;
        if (!ends_line(*skip_blanks(input->at)))
            return buffer_room(&arff->scratch, (size_t)(next_line(input->at) - input->at)) != NULL;
        text_input_skip_line(input);
    }
    return false;
}

/* What a character stands for after a backslash. */
static char unescape(char c) {
    switch (c) {
    case 'n':
        return '\n';
    case 't':
        return '\t';
    case 'r':
        return '\r';
    default:
        return c;
    }
}

/* A value in either kind of quotes, or else up to one of `stops`; a bare ? is missing, and so
 * empty. Moves past the blanks after it. */
static bool take_value(const struct text_input *input, struct arff *arff, const char **at,
                       const char *stops, struct cell *cell) {
    const char *from = *at;
    char quote = *from;
    if (quote != '\'' && quote != '"') {
        while (!ends_line(**at) && (is_digit(**at) || !strchr(stops, **at)))
            ++*at;
        *cell = cell_trim(cell_between(from, *at));
        if (cell->length == 1 && *cell->text == '?')
            cell->length = 0;
        *at = skip_blanks(*at);
        return true;
    }
    char *text = arff->scratch.data + arff->scratch.size;
    uint32_t length = 0;
    for (from++; *from != quote; from++) {
        bool escaped = *from == '\\';
        if (escaped)
            from++;
        if (is_line_end(*from))
            return fail_line(input, "has a quote that never closes; close it, and write a quote "
                                    "within quotes as \\'");
        text[length] = *from;
        if (escaped)
            text[length] = unescape(*from);
        length++;
    }
    text[length] = '\0';
    arff->scratch.size += length + 1;
    *cell = cell_between(text, text + length);
    *at = skip_blanks(from + 1);
    return true;
}

static bool starts_with(const char *at, const char *text) {
    return strncmp(at, text, strlen(text)) == 0;
}

/* Java's pattern for a date, which is ISO 8601 where it is left out. */
static bool is_iso_format(const char *at) {
    if (*at == '"' || *at == '\'')
        at++;
    if (starts_with(at, "yyyy-MM"))
        return !starts_with(at, "yyyy-MM-") || starts_with(at, "yyyy-MM-dd");
    return ends_line(*at);
}

static bool add_attribute(const struct text_input *input, const char *at, struct buffer *names,
                          struct arff *arff) {
    struct cell name = {0}, zero = cell_of_text("0");
    if (!take_value(input, arff, &at, " \t{", &name))
        return false;
    if (take_keyword(&at, "relational"))
        return fail_line(input, "nests a table in each row, which cannot be read; flatten it, as "
                                "Weka's MultiInstanceToPropositional filter does");
    enum arff_kind kind = ARFF_NUMBER;
    if (take_keyword(&at, "date")) {
        kind = is_iso_format(at) ? ARFF_NUMBER : ARFF_OTHER_DATE;
    } else if (take_keyword(&at, "string")) {
        kind = ARFF_CATEGORY;
    } else if (*at == '{') {
        /* An attribute of 0 and 1 is its own indicator. */
        if (!starts_with(at, "{0,1}") && !starts_with(at, "{0, 1}"))
            kind = ARFF_CATEGORY;
        at = skip_blanks(at + 1);
        if (!take_value(input, arff, &at, ",}", &zero))
            return false;
    }
    arff->columns++;
    if (arff->columns > MOST_COLUMNS)
        return fail_line(input, "is past the limit on columns; save the rows in LIBSVM's format");
    return cell_append_text(cell_trim(name), names) && cell_append_text(zero, &arff->zeros) &&
           buffer_append(&arff->kinds, &kind, sizeof kind);
}

bool arff_read_heading(struct text_input *input, struct buffer *names, struct arff *arff) {
    struct buffer empty = {.ctx = input->ctx};
    *arff = (struct arff){.kinds = empty, .zeros = empty, .scratch = empty};
    for (bool done = false; !done; text_input_skip_line(input)) {
        if (!find_line(input, arff))
            return false;
        if (input->at == input->end)
            return fail(input->ctx, MERCER_ERROR_INPUT,
                        "%s is an ARFF file that ends before its @data line; copy or save it again",
                        input->name);
        const char *at = skip_blanks(input->at);
        if (take_keyword(&at, "@attribute")) {
            if (!add_attribute(input, at, names, arff))
                return false;
        } else if (arff->columns > 0 && take_keyword(&at, "@data")) {
            done = true;
        } else if (!take_keyword(&at, "@relation")) {
            return fail_line(input, "is out of place; an ARFF file has @relation, an @attribute "
                                    "for each column and then @data, and comments start with %");
        }
    }
    return true;
}

static bool fail_weight(const struct text_input *input) {
    return fail_line(input, "ends in a weight in braces; make the weights an attribute, and name "
                            "it with --weights");
}

/* Are the values parted by commas rather than blanks? One in quotes or a comment does not count. */
static bool has_commas(const char *at) {
    char quote = 0;
    for (; !is_line_end(*at); at++) {
        if (!quote && (*at == ',' || *at == '%'))
            return *at == ',';
        if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
    return quote != 0; /* an apostrophe within a word has hidden them */
}

static bool split_dense(const struct text_input *input, struct arff *arff, const char *at,
                        struct buffer *storage) {
    bool commas = arff->columns == 1 || has_commas(at);
    for (bool more = true; more;) {
        if (*at == '{')
            return fail_weight(input);
        struct cell *cell = buffer_extend(storage, sizeof *cell);
        if (!cell || !take_value(input, arff, &at, commas ? ",\t" : " \t", cell))
            return false;
        more = !ends_line(*at);
        if (*at == ',')
            at = skip_blanks(at + 1);
    }
    return true;
}

/* Passes any comma after a value, and the blanks after that. */
static const char *skip_comma(const char *at) {
    if (*at == ',')
        at++;
    return skip_blanks(at);
}

static bool split_sparse(const struct text_input *input, struct arff *arff, const char *at,
                         struct buffer *storage) {
    struct cell *cells = buffer_extend(storage, (size_t)arff->columns * sizeof *cells);
    if (!cells)
        return false;
    const char *zero = arff->zeros.data;
    for (int64_t j = 0; j < arff->columns; j++) {
        cells[j] = cell_of_text(zero);
        zero += cells[j].length + 1;
    }
    int64_t last = -1;
    for (at = skip_blanks(at + 1); *at != '}'; at = skip_comma(at)) {
        int64_t index = 0;
        const char *digits = at;
        at = read_whole_number(digits, arff->columns, &index);
        if (at == digits || !is_blank(*at) || index <= last || index == arff->columns)
            return fail_line(input, "is not a sparse row; write {index value, ...}, with the "
                                    "attributes' indices from 0 and in ascending order");
        at = skip_blanks(at);
        last = index;
        if (!take_value(input, arff, &at, ",}", &cells[index]))
            return false;
    }
    at = skip_blanks(at + 1);
    if (ends_line(*at))
        return true;
    if (*skip_comma(at) == '{')
        return fail_weight(input);
    return fail_line(input, "goes on after its closing brace; write a row per line");
}

bool arff_read_record(struct text_input *input, struct arff *arff, struct buffer *storage,
                      struct record *record) {
    *record = (struct record){0};
    storage->size = 0;
    if (!find_line(input, arff))
        return false;
    if (input->at == input->end)
        return true;
    const char *at = skip_blanks(input->at);
    bool ok;
    if (*at == '{')
        ok = split_sparse(input, arff, at, storage);
    else
        ok = split_dense(input, arff, at, storage);
    if (!ok)
        return false;
    *record = (struct record){.line = input->line,
                              .count = (int64_t)(storage->size / sizeof(struct cell)),
                              .cells = (const void *)storage->data};
    text_input_skip_line(input);
    return true;
}

bool arff_check_uses(const struct arff *arff, const struct source *source,
                     const enum cell_use *uses, bool test_rows) {
    const enum arff_kind *kinds = (const void *)arff->kinds.data;
    for (int64_t j = 0; j < arff->columns; j++) {
        if (!(uses[j] & CELL_NUMBER) || uses[j] & CELL_OPTIONAL)
            continue;
        if (kinds[j] == ARFF_CATEGORY && !test_rows)
            return refuse_column(source, j,
                                 "is declared to hold categories, not numbers; declare it numeric",
                                 "give --one-hot COL, --drop COL or --id COL");
        if (kinds[j] == ARFF_OTHER_DATE)
            return refuse_column(source, j,
                                 "declares a date format that is not ISO 8601; write its dates "
                                 "like 2024-01-31 and declare yyyy-MM-dd",
                                 "give --drop COL or --id COL");
    }
    return true;
}

void arff_release(struct arff *arff) {
    buffer_release(&arff->kinds);
    buffer_release(&arff->zeros);
    buffer_release(&arff->scratch);
}
