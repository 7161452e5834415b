#include "io/text/sample.h"

#include "io/reader.h"

#include <math.h>
#include <string.h>

enum { MOST_RECORDS = 1000, ENOUGH_CELLS = 100000, FEWEST_RECORDS = 8 };

int64_t record_count_kind(const struct record *record, enum cell_kind kind) {
    int64_t count = 0;
    for (int64_t j = 0; j < record->count; j++)
        count += cell_kind(record->cells[j]) == kind;
    return count;
}

/* Ids such as #17 or #ff0000 start most lines and the last, which comments do not. */
static bool marks_are_data(const struct text_input *input) {
    int64_t lines = 0, marked = 0;
    bool last = false;
    for (const char *at = input->at; at < input->end; at = next_line(at)) {
        if (is_line_end(*at))
            continue;
        last = at[0] == '#' && at[1] != ' ' && at[1] != '#' && line_is_marked(at);
        marked += last;
        lines++;
    }
    return last && marked + 1 >= lines && marked > 1;
}

/* Rows with numbers outvote those without, which may be titles. Ties go to the earlier row. */
static int64_t commonest_width(const struct sample *sample) {
    int64_t weights[MOST_RECORDS], best = 0, most = 0;
    for (int64_t i = 0; i < sample->count; i++)
        weights[i] = record_count_kind(&sample->records[i], KIND_NUMBER) > 0 ? 4 : 1;
    for (int64_t i = 0; i < sample->count; i++) {
        int64_t width = sample->records[i].count, votes = 0;
        for (int64_t k = i; width != best && k < sample->count; k++)
            votes += sample->records[k].count == width ? weights[k] : 0;
        if (votes > most) {
            most = votes;
            best = width;
        }
    }
    return best;
}

bool sample_copy_record(struct sample *sample, struct record record, struct record *copy) {
    struct cell *cells = NEW(&sample->pool, record.count, struct cell);
    if (!cells)
        return false;
    record.cells = memcpy(cells, record.cells, (size_t)record.count * sizeof *cells);
    *copy = record;
    return true;
}

/* What the rows that do not start with '%' show of the table. */
struct outline {
    int64_t columns;
    bool labelled;
    const char *first_row; /* NULL if there is none */
    bool headless;         /* the first row holds numbers */
};

static struct outline outline_of(const struct sample *sample) {
    struct outline outline = {0};
    int64_t seen[3] = {0};
    for (int64_t i = 0; i < sample->count; i++) {
        const struct record *record = &sample->records[i];
        if (record->count != sample->width)
            continue;
        if (!outline.first_row) {
            outline.first_row = record->start;
            outline.headless = record_count_kind(record, KIND_NUMBER) > 0;
        }
        outline.columns = max64(outline.columns, record_used_width(record));
        seen[cell_kind(record->cells[0])]++;
    }
    outline.labelled = seen[KIND_TEXT] > seen[KIND_NUMBER];
    return outline;
}

/* A line that starts with '%' is a comment, unless it is a header such as %Cu,%Zn or could be a
 * labelled row. */
static bool percent_is_row(const struct outline *table, const struct record *record) {
    if (!table->first_row)
        return true;
    if (record->count < table->columns || record_used_width(record) > table->columns)
        return false;
    int64_t numbers = record_count_kind(record, KIND_NUMBER);
    if (table->labelled && (numbers > 0 || record->start > table->first_row))
        return true;
    const char *below = record->next;
    while (below < table->first_row &&
           (line_is_marked(below) || is_line_end(below[strspn(below, ",;|\t ")])))
        below = next_line(below);
    return below == table->first_row && (table->headless || table->labelled) &&
           (numbers == 0 || (record->cells[0].length > 1 && 2 * numbers < record->count));
}

/* Without an outline, leaves out all lines that start with '%', and tells whether it met any. */
static bool take_records(const struct text_input *input, char delimiter,
                         const struct outline *table, struct sample *sample, bool *percent) {
    *sample = (struct sample){.pool = {.ctx = input->ctx},
                              .delimiter = delimiter,
                              .marks_are_data = marks_are_data(input)};
    sample->records = NEW(&sample->pool, MOST_RECORDS, struct record);
    struct buffer storage = {.ctx = input->ctx};
    bool ok = sample->records != NULL;
    int64_t line = input->line, cells = 0;
    for (const char *at = input->at; ok && at < input->end && sample->count < MOST_RECORDS &&
                                     (cells < ENOUGH_CELLS || sample->count < FEWEST_RECORDS);) {
        struct record record;
        bool comment = !sample->marks_are_data && line_is_marked(at);
        if (*at == '%') {
            *percent = true;
            comment = !table ||
                      record_split(at, next_line(at), delimiter, &storage, &record) != SPLIT_DONE ||
                      !percent_is_row(table, &record);
        }
        if (comment) {
            at = next_line(at);
            line++;
            continue;
        }
        enum split split = record_split(at, input->end, delimiter, &storage, &record);
        if (split != SPLIT_DONE) {
            ok = split != SPLIT_NO_MEMORY;
            break;
        }
        record.line = line;
        if (record_filled(&record) > 0) {
            ok = sample_copy_record(sample, record, &sample->records[sample->count++]);
            cells += record.count;
        }
        at = record.next;
        line += record.line_count;
    }
    buffer_release(&storage);
    if (ok)
        sample->width = commonest_width(sample);
    return ok;
}

bool sample_take(const struct text_input *input, char delimiter, struct sample *sample) {
    bool percent = false;
    if (!take_records(input, delimiter, NULL, sample, &percent))
        return false;
    if (!percent)
        return true;
    struct outline table = outline_of(sample);
    pool_release(&sample->pool);
    return take_records(input, delimiter, &table, sample, &percent);
}

enum column_cells *sample_column_cells(struct pool *pool, const struct sample *sample,
                                       int64_t first, int64_t columns) {
    enum column_cells *cells = NEW(pool, columns, enum column_cells);
    for (int64_t j = 0; cells && j < columns; j++) {
        int64_t words = 0, numbers = 0;
        for (int64_t i = first; i < sample->count; i++) {
            if (j >= sample->records[i].count)
                continue;
            struct cell cell = sample->records[i].cells[j];
            double value = cell_value(cell);
            if (fmod(fabs(value), 1) > 0)
                cells[j] = CELLS_FRACTIONS;
            bool plain = !isnan(value);
            enum worded worded = plain ? WORDED_NOT : cell_worded_number(cell, &value);
            if (worded == WORDED_DATE)
                cells[j] = CELLS_DATES;
            if (plain || worded != WORDED_NOT)
                numbers++;
            else
                words += !cell_lacks_number(cell);
        }
        if (words > numbers)
            cells[j] = CELLS_TEXT;
    }
    return cells;
}

bool fail_to_split(const struct text_input *input, enum split split) {
    if (split == SPLIT_TOO_WIDE)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: more columns than the limit of %d; write a row per line",
                    input->name, (long long)input->line, MOST_COLUMNS);
    return fail(input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: a quote opens and never closes; close it, and write a quote "
                "within quotes as \"\"",
                input->name, (long long)input->line);
}
