#include "io/text/layout/heading.h"

#include "io/reader.h"
#include "io/text/decimal.h"
#include "io/text/layout/numeric_names.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MOST_TITLES = 100 };

struct heading_search {
    struct text_input *input;
    struct sample *sample;
    struct heading *heading;
    const struct source_settings *settings;
    bool *numeric; /* per column */
};

static bool header_is(const struct heading_search *search, const char *answer) {
    return search->settings->header && strcmp(search->settings->header, answer) == 0;
}

static bool same_text(struct cell a, struct cell b) {
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static void count_columns(const struct sample *sample, struct heading *heading) {
    heading->padded_columns = sample->width;
    heading->columns = 1;
    for (int64_t i = 0; i < sample->count; i++)
        if (sample->records[i].count == sample->width)
            heading->columns = max64(heading->columns, record_used_width(&sample->records[i]));
}

static bool fits(const struct heading_search *search, const struct record *record) {
    return record->count >= search->heading->columns &&
           record_used_width(record) <= search->heading->columns;
}

/* A column is numeric if numbers are at least half of its values, from the first row with any. */
static void find_numeric_columns(struct heading_search *search) {
    const struct sample *sample = search->sample;
    int64_t first = 0;
    while (first < sample->count && (!fits(search, &sample->records[first]) ||
                                     !record_count_kind(&sample->records[first], KIND_NUMBER)))
        first++;
    for (int64_t j = 0; j < search->heading->columns; j++) {
        int64_t seen[3] = {0};
        for (int64_t i = first; i < sample->count; i++)
            if (fits(search, &sample->records[i]))
                seen[cell_kind(sample->records[i].cells[j])]++;
        search->numeric[j] = seen[KIND_NUMBER] > 0 && seen[KIND_NUMBER] >= seen[KIND_TEXT];
    }
}

/* Not a mistyped or formatted number, such as 1.2.3, 12% or #DIV/0!. */
static bool is_wordy(const char *text, const char *end) {
    bool digits = false;
    if (text < end && *text == '#' && !line_is_marked(text))
        return false;
    for (; text < end; text++) {
        bool exponent = digits && (*text == 'e' || *text == 'E');
        if ((isalpha((unsigned char)*text) || (unsigned char)*text >= 0x80) && !exponent)
            return true;
        digits |= is_digit(*text);
    }
    return !digits;
}

/* Are the record's numbers 0, 1, 2, ..., as pandas names columns? */
static bool counts_up(const struct record *record, int64_t least) {
    int64_t count = 0;
    for (int64_t j = 0; j < record->count; j++) {
        struct cell cell = record->cells[j];
        if (cell_kind(cell) != KIND_NUMBER)
            continue;
        if (cell_value(cell) != (double)count || memchr(cell.text, '.', cell.length))
            return false;
        count++;
    }
    return count >= least;
}

/* Could the first column from record `first` on be row labels: distinct, and text or a count? */
static bool has_row_labels(const struct sample *sample, int64_t first) {
    for (int64_t i = first; i < sample->count; i++) {
        struct cell label = sample->records[i].cells[0];
        double start = cell_value(sample->records[first].cells[0]);
        bool counted =
            (start == 0 || start == 1) && cell_value(label) == start + (double)(i - first);
        if (!counted && !label.quoted && cell_kind(label) != KIND_TEXT)
            return false;
        for (int64_t k = first; k < i; k++)
            if (same_text(label, sample->records[k].cells[0]))
                return false;
    }
    return first < sample->count;
}

static bool recurs_below(const struct heading_search *search, int64_t index) {
    const struct record *records = search->sample->records;
    for (int64_t i = index + 1; i < search->sample->count; i++)
        for (int64_t j = 0; j < min64(records[i].count, records[index].count); j++)
            if (records[index].cells[j].length &&
                same_text(records[index].cells[j], records[i].cells[j]))
                return true;
    return false;
}

/* Do the rows below start with this record's cells in turn, as in a labelled square matrix? */
static bool names_the_rows(const struct sample *sample, int64_t index) {
    const struct record *record = &sample->records[index];
    int64_t below = sample->count - index - 1;
    for (int64_t i = 1; i <= below; i++)
        if (i >= record->count || !same_text(record->cells[i], record[i].cells[0]) ||
            same_text(record->cells[i], record->cells[i - 1]))
            return false;
    return below > 1;
}

/* An empty corner and then numbers: names above row labels, or data with a missing value. */
static enum header_verdict classify_corner_row(const struct heading_search *search, int64_t index) {
    const struct record *record = &search->sample->records[index];
    if (index + 1 == search->sample->count)
        return VERDICT_DATA;
    if (names_the_rows(search->sample, index))
        return VERDICT_NAMES;
    if (has_row_labels(search->sample, index + 1))
        return counts_up(record, 1) ? VERDICT_NAMES : VERDICT_UNCLEAR;
    return counts_up(record, 2) ? VERDICT_UNCLEAR : VERDICT_DATA;
}

/* In a table without numbers, names are words that do not recur, not dates or truth values. */
static enum header_verdict classify_without_numbers(const struct heading_search *search,
                                                    int64_t index) {
    const struct record *record = &search->sample->records[index];
    double value = 0;
    for (int64_t j = 0; j < record->count; j++)
        if (cell_worded_number(record->cells[j], &value) != WORDED_NOT)
            return VERDICT_DATA;
    bool words = record_count_kind(record, KIND_TEXT) > 0;
    if (words && !recurs_below(search, index))
        return VERDICT_NAMES;
    return VERDICT_DATA;
}

/* Judges a record that fits the table by what it has in the numeric columns. */
static enum header_verdict classify_row(const struct heading_search *search, int64_t index) {
    const struct record *record = &search->sample->records[index];
    int64_t seen[3] = {0}, words = 0, digits = 0;
    for (int64_t j = 0; j < search->heading->columns; j++)
        if (search->numeric[j]) {
            struct cell cell = record->cells[j];
            enum cell_kind kind = cell_kind(cell);
            seen[kind]++;
            words += kind == KIND_TEXT && is_wordy(cell.text, cell.text + cell.length);
            for (uint32_t i = 0; i < cell.length; i++)
                digits += is_digit(cell.text[i]);
        }
    bool corner = record->cells[0].length == 0 && search->heading->columns > 1;
    if (seen[KIND_MISSING] + seen[KIND_NUMBER] + seen[KIND_TEXT] == 0)
        return classify_without_numbers(search, index);
    if (seen[KIND_TEXT] == 0 && corner && seen[KIND_NUMBER] > 0)
        return classify_corner_row(search, index);
    if (seen[KIND_TEXT] == 0)
        return VERDICT_DATA;
    if (words == 1 && digits > 0 && recurs_below(search, index))
        return VERDICT_UNCLEAR; /* 5.1x,setosa */
    if (words > seen[KIND_NUMBER] || (words > 0 && counts_up(record, 2)))
        return VERDICT_NAMES;
    return VERDICT_UNCLEAR;
}

/* A row of words with a gap between it and the header. */
static bool is_set_apart(const struct heading_search *search, int64_t index) {
    const struct record *record = &search->sample->records[index];
    return index + 1 < search->sample->count && fits(search, record + 1) &&
           record->next < record[1].start && record_count_kind(record, KIND_NUMBER) == 0 &&
           classify_row(search, index + 1) == VERDICT_NAMES &&
           search->numeric[search->heading->columns - 1];
}

/* A row of the full width is a title when a clearly fuller row of names follows it. */
static bool is_padded_title(const struct heading_search *search, int64_t index) {
    const struct sample *sample = search->sample;
    const struct record *record = &sample->records[index];
    int64_t filled = record_filled(record), columns = search->heading->columns;
    bool lone = filled == 1 && record->cells[0].length > 0 && columns > 1;
    int64_t fuller = lone ? 2 : filled + 2;
    if (cell_kind(record->cells[0]) == KIND_NUMBER || fuller > columns)
        return false;
    for (int64_t i = index + 1; i < min64(sample->count, MOST_TITLES); i++) {
        const struct record *below = &sample->records[i];
        if (fits(search, below) && record_filled(below) >= fuller) {
            if (classify_row(search, i) == VERDICT_NAMES)
                return true;
            break;
        }
    }
    return lone && columns > 2 && search->numeric[0] && cell_kind(record->cells[0]) == KIND_TEXT &&
           is_wordy(record->start, line_end(record->start));
}

static bool fail_width(const struct heading_search *search, const struct record *record,
                       const struct record *below, const char *cure) {
    return fail(search->input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: '%s' has %lld cells, but line %lld has %lld; %s",
                search->input->name, (long long)record->line, show_line(record->start).text,
                (long long)record->count, (long long)below->line,
                (long long)search->heading->columns, cure);
}

/* R's write.table() leaves out the name above its row labels. */
static bool take_short_header(struct heading_search *search, int64_t top) {
    const struct record *record = &search->sample->records[top - 1];
    if (record_used_width(record) + 1 != search->heading->columns ||
        (record->count == 1 && record->next < record[1].start))
        return true;
    bool words = record_count_kind(record, KIND_NUMBER) == 0 || record->cells[0].quoted;
    if (header_is(search, "yes") || (words && has_row_labels(search->sample, top))) {
        search->heading->names = *record;
        search->heading->names.count = record_used_width(record);
        return true;
    }
    return !words || record->count == 1 ||
           fail_width(search, record, record + 1,
                      "add the missing name, or give --header yes if the first column holds row "
                      "labels; numbers must not have commas in them");
}

/* What stands above the table may be skipped only if it cannot be a damaged row or header. */
static bool check_title(const struct heading_search *search, const struct record *record,
                        const struct record *top) {
    int64_t numbers = record_count_kind(record, KIND_NUMBER);
    bool wordy = is_wordy(record->start, line_end(record->start));
    bool prose = record_filled(record) == 1 || search->sample->delimiter == ' ';
    bool title = wordy && prose && numbers == 0;
    if (search->heading->names.count > 0)
        title = numbers < record_filled(record);
    if (title)
        return true;
    return fail_width(search, record, top,
                      "make the rows match, or start a title line with # (--delimiter sets what "
                      "parts the cells)");
}

/* Takes the line as the header if it has a name for each column under this delimiter. */
static bool try_names(struct heading_search *search, const char *line, char delimiter) {
    struct buffer storage = {.ctx = search->input->ctx};
    struct record names;
    bool taken = record_split(line, next_line(line), delimiter, &storage, &names) == SPLIT_DONE &&
                 fits(search, &names);
    if (taken && !header_is(search, "yes")) {
        struct cell first = names.cells[0];
        bool prose = memchr(first.text, ':', first.length) ||
                     (names.count == 1 && memchr(first.text, ' ', first.length));
        taken = !prose && record_count_kind(&names, KIND_NUMBER) == 0;
    }
    if (taken) {
        names.line = search->input->line + count_lines(search->input->at, line);
        sample_copy_record(search->sample, names, &search->heading->names);
    }
    buffer_release(&storage);
    return taken;
}

/* The last comment above the table may hold the names, with commas even where the rows have none.
 * A percent sign right above the table is part of a name, as in %Cu,%Zn. */
static void take_marked_header(struct heading_search *search, const struct record *top) {
    const char *found = NULL;
    for (const char *at = search->input->at; at < top->start; at = next_line(at))
        if ((line_is_marked(at) || *at == '%') && !is_line_end(at[strspn(at, "#%-= \t")]))
            found = at;
    char delimiter = search->sample->delimiter;
    if (!found ||
        (*found == '%' && next_line(found) == top->start && try_names(search, found, delimiter)))
        return;
    found += strspn(found, "#% ");
    if (search->heading->columns == 1 || !try_names(search, found, ','))
        try_names(search, found, delimiter);
}

static bool take_numeric_names(struct heading_search *search, int64_t top) {
    const struct record *record = &search->sample->records[top];
    enum header_verdict verdict =
        numeric_names_judge(search->sample, top, search->heading->columns, search->settings);
    if (verdict == VERDICT_NAMES) {
        search->heading->names = *record;
        search->heading->first_row++;
    }
    return verdict != VERDICT_UNCLEAR ||
           fail(search->input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: '%s' may be the columns' names or a row of data; give --header yes "
                "or --header no, or put names that are words at the top",
                search->input->name, (long long)record->line, show_line(record->start).text);
}

static bool fail_unclear(const struct heading_search *search, const struct record *record) {
    int64_t j = 0;
    while (j + 1 < search->heading->columns &&
           !(search->numeric[j] && cell_kind(record->cells[j]) == KIND_TEXT))
        j++;
    if (cell_kind(record->cells[j]) != KIND_TEXT)
        j = 0;
    return fail(search->input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld, column %lld: '%s' is not a number, yet the row is not clearly a "
                "header; give --header yes if it is one, or correct the cell (--header no)",
                search->input->name, (long long)record->line, (long long)j + 1,
                show_text(record->cells[j].text, record->cells[j].length).text);
}

/* `top` is the first record of the table's width. */
static bool find_names(struct heading_search *search, int64_t top) {
    struct heading *heading = search->heading;
    const struct record *record = &search->sample->records[top];
    /* PLINK 2 writes its header as a comment, and all the rows below may be text. */
    const char *start = search->input->at;
    bool plink = strncmp(start, "#FID", 4) == 0 || strncmp(start, "#IID", 4) == 0;
    enum header_verdict verdict = VERDICT_DATA;
    if (!plink && !header_is(search, "no"))
        verdict = classify_row(search, top);
    heading->first_row = top;
    if (verdict == VERDICT_DATA && !header_is(search, "no")) {
        take_marked_header(search, record);
        if (!heading->names.count && top > 0 && !take_short_header(search, top))
            return false;
        if (heading->names.count)
            return true;
    }
    if (verdict == VERDICT_NAMES || header_is(search, "yes")) {
        heading->names = *record;
        heading->first_row++;
        return true;
    }
    if (verdict == VERDICT_UNCLEAR)
        return fail_unclear(search, record);
    return header_is(search, "no") || take_numeric_names(search, top);
}

static void move_past(struct text_input *input, const struct record *record) {
    if (record->next > input->at) {
        input->at = record->next;
        input->line = record->line + record->line_count;
    }
}

static bool skip_titles(const struct heading_search *search, int64_t top) {
    const struct record *records = search->sample->records, *names = &search->heading->names;
    int64_t titles = top;
    if (top > 0 && names->count && names->line == records[top - 1].line)
        titles--; /* a short header stands above `top` */
    for (int64_t i = 0; i < titles; i++)
        if (!check_title(search, &records[i], &records[top]))
            return false;
    if (titles > 0) {
        if (!search->input->quiet)
            note(search->input->ctx,
                 "%s: skipped %lld line%s above the table, from '%s', as a title",
                 search->input->name, (long long)titles, titles == 1 ? "" : "s",
                 show_line(records[0].start).text);
        move_past(search->input, &records[titles - 1]);
    }
    if (names->count)
        move_past(search->input, names);
    return true;
}

/* Says why the sample has no row. */
static bool fail_empty(const struct text_input *input, const struct sample *sample) {
    if (sample->split != SPLIT_DONE)
        return fail_to_split(input, sample->end_line, sample->split);
    if (!input->finished)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s has no row in its first %lld lines; remove them", input->name,
                    (long long)sample->end_line - 1);
    return fail(input->ctx, MERCER_ERROR_INPUT, "%s is empty: it has no rows%s", input->name,
                sample->end_line > 1 ? ", only blank lines or comments" : "");
}

bool heading_find(struct text_input *input, struct sample *sample,
                  const struct source_settings *settings, struct heading *heading) {
    *heading = (struct heading){0};
    if (sample->count == 0)
        return fail_empty(input, sample);
    count_columns(sample, heading);
    struct heading_search search = {.input = input,
                                    .sample = sample,
                                    .heading = heading,
                                    .settings = settings,
                                    .numeric = NEW(&sample->pool, heading->columns, bool)};
    if (!search.numeric)
        return false;
    find_numeric_columns(&search);
    heading->labelled = !search.numeric[0];
    int64_t top = 0;
    while (top + 1 < sample->count && (!fits(&search, &sample->records[top]) ||
                                       is_padded_title(&search, top) || is_set_apart(&search, top)))
        top++;
    if (!fits(&search, &sample->records[top]))
        return fail_width(&search, &sample->records[top], sample->records, "make the rows match");
    if (!find_names(&search, top) || !skip_titles(&search, top))
        return false;
    if (heading->names.count == 0 && heading->padded_columns > heading->columns && !input->quiet)
        note(input->ctx, "%s: ignored the empty cells after column %lld", input->name,
             (long long)heading->columns);
    return input->ctx->status == MERCER_OK;
}
