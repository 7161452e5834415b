#include "io/text/layout/sample.h"

#include "io/reader.h"

#include <math.h>
#include <string.h>

enum { MOST_RECORDS = 1000, ENOUGH_CELLS = 100000, FEWEST_RECORDS = 8 };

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
        if (width == best)
            continue;
        for (int64_t k = i; k < sample->count; k++)
            if (sample->records[k].count == width)
                votes += weights[k];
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

static bool is_full(const struct sample *sample, int64_t cells) {
    return sample->count == MOST_RECORDS ||
           (cells >= ENOUGH_CELLS && sample->count >= FEWEST_RECORDS);
}

bool sample_take(const struct text_input *input, char delimiter, struct sample *sample) {
    *sample = (struct sample){.pool = {.ctx = input->ctx},
                              .delimiter = delimiter,
                              .marks_are_data = marks_are_data(input)};
    sample->records = NEW(&sample->pool, MOST_RECORDS, struct record);
    struct buffer storage = {.ctx = input->ctx};
    bool ok = sample->records != NULL;
    int64_t line = input->line, cells = 0;
    const char *at = input->at;
    while (ok && at < input->end && !is_full(sample, cells)) {
        if (*at == '%' || (!sample->marks_are_data && line_is_marked(at))) {
            at = next_line(at);
            line++;
            continue;
        }
        struct record record;
        sample->split = record_split(at, input->end, delimiter, &storage, &record);
        if (sample->split != SPLIT_DONE) {
            ok = sample->split != SPLIT_NO_MEMORY;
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
    sample->end_line = line;
    if (ok)
        sample->width = commonest_width(sample);
    return ok;
}

static enum column_cells judge_column(const struct sample *sample, int64_t first, int64_t j) {
    enum column_cells cells = CELLS_WHOLE;
    int64_t words = 0, numbers = 0;
    for (int64_t i = first; i < sample->count; i++) {
        if (j >= sample->records[i].count)
            continue;
        struct cell cell = sample->records[i].cells[j];
        double value = cell_value(cell);
        if (!isnan(value)) {
            numbers++;
            if (fmod(fabs(value), 1) > 0)
                cells = CELLS_FRACTIONS;
            continue;
        }
        enum worded worded = cell_worded_number(cell, &value);
        if (worded == WORDED_DATE)
            cells = CELLS_DATES;
        if (worded != WORDED_NOT)
            numbers++;
        else if (!cell_lacks_number(cell))
            words++;
    }
    return words > numbers ? CELLS_TEXT : cells;
}

enum column_cells *sample_column_cells(struct pool *pool, const struct sample *sample,
                                       int64_t first, int64_t columns) {
    enum column_cells *cells = NEW(pool, columns, enum column_cells);
    if (!cells)
        return NULL;
    for (int64_t j = 0; j < columns; j++)
        cells[j] = judge_column(sample, first, j);
    return cells;
}

bool fail_to_split(const struct text_input *input, int64_t line, enum split split) {
    if (split == SPLIT_TOO_WIDE)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: more columns than the limit of %d; write a row per line",
                    input->name, (long long)line, MOST_COLUMNS);
    return fail(input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: a quote opens and never closes; close it, and write a quote "
                "within quotes as \"\"",
                input->name, (long long)line);
}
