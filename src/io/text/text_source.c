#include "io/text/text_source.h"

#include "core/text/text.h"
#include "io/reader.h"
#include "io/text/date.h"
#include "io/text/decimal.h"
#include "io/text/declared.h"
#include "io/text/dialect.h"
#include "io/text/foreign.h"
#include "io/text/heading.h"
#include "io/text/plink.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct text_reader {
    struct reader reader;
    struct buffer cells, names;
    struct arff arff; /* without columns for any other format */
    char delimiter;
    int64_t padded_columns;
    int64_t first_line; /* of the rows */
    bool labelled, marks_are_data;
    int64_t empty_row; /* the line of a row of bare delimiters that no data has followed yet */
    bool told_of_comment, told_of_empty_row, told_of_total;
    bool header_settled; /* by --header, or by a warning about it */
};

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
static const char *diagnose(const struct text_reader *self, struct cell cell) {
    double value = 0;
    char mark = self->reader.decimal;
    if (cell_number(cell, mark == ',' ? ',' : '.', &value) && isinf(value))
        return "is infinite or too large; make it finite, or leave it empty if it is missing";
    if (!mark && cell_could_be_thousands(cell, ','))
        return "may have a decimal comma or a thousands separator; give --decimal comma, or save "
               "the file without thousands separators";
    if (!mark && cell_could_be_thousands(cell, '.'))
        return "may have a decimal point or a thousands separator; give --decimal point, or save "
               "the file without thousands separators";
    if (cell_kind(cell) == KIND_NUMBER)
        return mark == ',' ? "has a point, but the decimal mark is a comma; save the file with one "
                             "mark and no thousands separators, or give --decimal point"
                           : "has a comma, but the decimal mark is a point; save the file with one "
                             "mark and no thousands separators, or give --decimal comma";
    if (!looks_like_date(cell) && consists_of(cell, "0123456789+-.,' \xC2\xA0\xE2\x80\xAF") &&
        is_digit(cell.text[cell.length - 1]) && cell.length > 4)
        return "is not a number; save the file without thousands separators, or check --delimiter";
    return NULL;
}

/* The fault and then the other cure, with `column` for each COL. */
static void word_cure(char *text, size_t size, const char *fault, const char *cure,
                      const char *column) {
    size_t used = (size_t)snprintf(text, size, "%s, or ", fault);
    while (*cure && used < size) {
        const char *mark = strstr(cure, "COL");
        int length = (int)(mark ? (size_t)(mark - cure) : strlen(cure));
        used +=
            (size_t)snprintf(text + used, size - used, "%.*s%s", length, cure, mark ? column : "");
        cure += length + (mark ? 3 : 0);
    }
}

static bool fail_cell(const struct text_reader *self, const struct record *record, int64_t column) {
    const struct source *source = &self->reader.source;
    struct cell cell = record->cells[column];
    const char *problem = diagnose(self, cell), *name = source->names ? source->names[column] : "";
    char advice[512];
    struct excerpt option = show_text(name, strlen(name));
    if (!name[0] || strcmp(option.text, name) != 0 || strpbrk(name, " ,;'\"()<>&|$*?#"))
        snprintf(option.text, sizeof option.text, "%lld", (long long)column + 1);
    const char *cure = source->text_cures ? source->text_cures[column] : NULL;
    if (!problem && looks_like_date(cell))
        word_cure(advice, sizeof advice,
                  "is a date or time, but not a valid one in ISO 8601; write it like 2024-01-31 or "
                  "2024-01-31T12:30:00",
                  cure ? cure : "give --drop COL or --id COL", option.text);
    else if (!problem)
        word_cure(advice, sizeof advice, "is not a number; correct it",
                  cure ? cure : "for a column of text give --drop COL, --id COL or --one-hot COL",
                  option.text);
    return fail(source->ctx, MERCER_ERROR_INPUT, "%s, line %lld, %s: '%s' %s", source->name,
                (long long)record->line, show_column(source, column).text,
                show_text(cell.text, cell.length).text, problem ? problem : advice);
}

/* The first number that can be read in one way only settles the mark. Semicolons come from
 * countries where a point parts thousands. */
static bool read_with_unknown_mark(struct text_reader *self, struct cell cell, double *value) {
    char mark = memchr(cell.text, ',', cell.length) ? ',' : '.';
    if (!cell_number(cell, mark, value))
        return false;
    if (cell_could_be_thousands(cell, mark))
        return mark == '.' && self->delimiter != ';';
    if (memchr(cell.text, mark, cell.length))
        self->reader.decimal = mark;
    return true;
}

static bool read_cell(struct text_reader *self, struct cell cell, double *value) {
    char mark = self->reader.decimal;
    if (decimal_read(cell.text, cell.text + cell.length, mark, value) ||
        (mark ? cell_number(cell, mark, value) : read_with_unknown_mark(self, cell, value)))
        return !isinf(*value);
    *value = NAN;
    return false;
}

/* A table of dates alone has no number to show that its first row is data. */
static void warn_of_worded_name(struct text_reader *self, int64_t column, enum worded kind) {
    const struct source *source = &self->reader.source;
    if (self->header_settled || !source->names)
        return;
    struct cell name = {source->names[column], (uint32_t)strlen(source->names[column]), false};
    double value = 0;
    if (cell_worded_number(name, &value) != kind)
        return;
    warning(source->ctx, "%s: '%s' was read as a column's name; if it is data, give --header no",
            source->name, show_text(name.text, name.length).text);
    self->header_settled = true;
}

/* A cell that is no plain number, for place `place` in the row's numbers. */
static bool read_other_cell(struct text_reader *self, const struct record *record, int64_t column,
                            bool optional, double *numbers, int64_t place) {
    struct reader *reader = &self->reader;
    struct cell cell = record->cells[column];
    enum worded kind = cell_worded_number(cell, &numbers[place]);
    if (kind == WORDED_NOT)
        return optional || cell_lacks_number(cell) || fail_cell(self, record, column);
    if (kind == WORDED_DATE && !optional && reader->source.date_lines[column] == 0)
        reader->source.date_lines[column] = record->line;
    if (reader->lines.size == 0)
        warn_of_worded_name(self, column, kind);
    place += (int64_t)(reader->numbers.size / sizeof *numbers);
    return buffer_append(&reader->worded, &place, sizeof place);
}

static bool fits(const struct text_reader *self, const struct record *record) {
    int64_t columns = self->reader.source.columns;
    return record->count >= columns && record->count <= self->padded_columns &&
           record_used_width(record) <= columns;
}

static bool add_row(struct text_reader *self, const struct record *record,
                    const enum cell_use *uses) {
    struct reader *reader = &self->reader;
    const struct source *source = &reader->source;
    if (!fits(self, record))
        return fail(source->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: the row has %lld cell%s where the table has %lld columns; %s",
                    source->name, (long long)record->line, (long long)record->count,
                    record->count == 1 ? "" : "s", (long long)source->columns,
                    record->count < source->columns
                        ? "complete it, with NA for a missing value"
                        : "remove the extra ones, or quote a cell that holds the delimiter");
    double *numbers = buffer_room(&reader->numbers, (size_t)source->columns * sizeof *numbers);
    if (!numbers)
        return false;
    int64_t count = 0;
    for (int64_t j = 0; j < source->columns; j++) {
        if (uses[j] & CELL_NUMBER && !read_cell(self, record->cells[j], &numbers[count++]) &&
            !read_other_cell(self, record, j, uses[j] & CELL_OPTIONAL, numbers, count - 1))
            return false;
        if (uses[j] & CELL_TEXT && !cell_append_text(record->cells[j], &reader->texts))
            return false;
    }
    reader->numbers.size += (size_t)count * sizeof *numbers;
    return buffer_append(&reader->lines, &record->line, sizeof record->line);
}

/* A line that starts with '#' or '%' is a row if it looks like one and the first column holds text.
 */
static bool is_comment(struct text_reader *self) {
    const struct text_input *input = &self->reader.text;
    bool percent = *input->at == '%';
    if (percent && input->line < self->first_line)
        return true;
    if (!percent && (self->marks_are_data || !line_is_marked(input->at)))
        return false;
    struct record record;
    if (record_split(input->at, next_line(input->at), self->delimiter, &self->cells, &record) !=
            SPLIT_DONE ||
        (!percent && !fits(self, &record)))
        return true;
    if (percent && self->labelled && fits(self, &record))
        return false;
    if (record_count_kind(&record, KIND_NUMBER) == 0)
        return true;
    struct cell first = record.cells[0];
    if (!percent && self->labelled && first.length > 1 && first.text[1] != ' ')
        return false;
    if (!self->told_of_comment)
        note(input->ctx, "%s: skipped line %lld, and any others that start with %c, as comments",
             input->name, (long long)input->line, percent ? '%' : '#');
    self->told_of_comment = true;
    return true;
}

/* In a table of one column, "" is how a missing value is written. */
static bool is_empty(const struct text_reader *self, const struct record *record) {
    return record_used_width(record) == 0 &&
           !(self->reader.source.columns == 1 && record->cells[0].quoted);
}

static void note_odd_rows(struct text_reader *self, const struct record *record) {
    const struct text_input *input = &self->reader.text;
    self->reader.empty_rows.amid_data = self->reader.empty_rows.skipped;
    if (self->empty_row && !self->told_of_empty_row) {
        warning(input->ctx,
                "%s: skipped line %lld, and any other rows of empty cells, so outputs no longer "
                "line up with the file's rows; remove them, or write NA in a cell to keep one",
                input->name, (long long)self->empty_row);
        self->told_of_empty_row = true;
    }
    if (!self->told_of_total && cell_is(record->cells[0], "total")) {
        warning(input->ctx,
                "%s, line %lld: the row 'Total' was read as data; remove it if it sums "
                "the others",
                input->name, (long long)record->line);
        self->told_of_total = true;
    }
}

static bool keeps_empty(struct text_reader *self, const struct record *record) {
    struct empty_rows *rows = &self->reader.empty_rows;
    if (rows->to_keep > 0) {
        rows->to_keep--;
        return true;
    }
    if (rows->skipped++ == 0)
        self->empty_row = record->line;
    return false;
}

/* The next row with anything in it; it has no cells at the end. */
static bool next_record(struct text_reader *self, struct record *record) {
    struct text_input *input = &self->reader.text;
    while (input->at < input->end || !input->finished) {
        if (input->at < input->end && is_comment(self)) {
            input->at = next_line(input->at);
            input->line++;
            continue;
        }
        enum split split = SPLIT_OPEN_QUOTE;
        if (input->at < input->end)
            split = record_split(input->at, input->end, self->delimiter, &self->cells, record);
        if (split == SPLIT_OPEN_QUOTE && !input->finished) {
            if (!text_input_extend(input))
                return false;
            continue;
        }
        if (split != SPLIT_DONE) {
            fail_to_split(input, split);
            return false;
        }
        record->line = input->line;
        input->at = record->next;
        input->line += record->line_count;
        if (!is_empty(self, record)) {
            note_odd_rows(self, record);
            return true;
        }
        if ((record->count > 1 || self->reader.source.columns == 1) && keeps_empty(self, record))
            return true;
    }
    record->count = 0;
    return true;
}

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    struct text_reader *self = (struct text_reader *)reader;
    for (int64_t i = 0; i < most; i++) {
        struct record record;
        if (!(self->arff.columns
                  ? arff_read_record(&reader->text, &self->arff, &self->cells, &record)
                  : next_record(self, &record)))
            return false;
        if (record.count == 0)
            break;
        if (!add_row(self, &record, uses))
            return false;
    }
    return true;
}

static bool set_names(struct text_reader *self, const struct record *header) {
    struct source *source = &self->reader.source;
    const char **names = NEW(&self->reader.pool, source->columns, const char *);
    int64_t unnamed = header->count < source->columns;
    if (!names || (unnamed && !buffer_append(&self->names, "", 1)))
        return false;
    for (int64_t j = 0; j < source->columns - unnamed; j++)
        if (!cell_append_text(cell_trim(header->cells[j]), &self->names))
            return false;
    source->names = texts_unpack(self->names.data, source->columns, names);
    /* pandas gives that name to an index that it has read back as a column. */
    source->index_column =
        source->columns > 1 && (!names[0][0] || strcmp(names[0], "Unnamed: 0") == 0);
    return true;
}

static bool start_plain(struct text_reader *self, const struct source_settings *settings) {
    struct sample sample;
    struct heading heading;
    bool ok = dialect_choose_delimiter(&self->reader.text, settings, &sample) &&
              heading_find(&self->reader.text, &sample, settings, &heading);
    if (ok) {
        self->reader.source.columns = heading.columns;
        self->reader.decimal = dialect_decimal_mark(&sample, heading.first_row, settings);
        self->delimiter = sample.delimiter;
        self->marks_are_data = sample.marks_are_data;
        self->padded_columns = heading.padded_columns;
        self->labelled = heading.labelled;
        if (heading.first_row < sample.count)
            self->first_line = sample.records[heading.first_row].line;
        self->header_settled = settings->header != NULL;
        self->reader.source.cells =
            sample_column_cells(&self->reader.pool, &sample, heading.first_row, heading.columns);
        ok = self->reader.source.cells &&
             (heading.names.count == 0 || set_names(self, &heading.names));
    }
    if (ok)
        self->reader.source.plink = plink_layout_of(&self->reader.source);
    pool_release(&sample.pool);
    return ok;
}

/* The heading has left the names in their buffer. */
static bool start_declared(struct text_reader *self, int64_t columns) {
    struct source *source = &self->reader.source;
    const char **names = NEW(&self->reader.pool, columns, const char *);
    source->columns = self->padded_columns = columns;
    source->names = texts_unpack(self->names.data, columns, names);
    return names != NULL;
}

static bool start(struct text_reader *self, const struct source_settings *settings) {
    struct text_input *input = &self->reader.text;
    if (arff_recognise(input))
        return arff_read_heading(input, &self->names, &self->arff) &&
               start_declared(self, self->arff.columns);
    int64_t columns = 0;
    if (!settings->format &&
        !(foreign_refuse(input) && gslib_read_heading(input, &self->names, &columns)))
        return false;
    if (columns == 0)
        return start_plain(self, settings);
    self->delimiter = memchr(input->at, ',', (size_t)(line_end(input->at) - input->at)) ? ',' : ' ';
    return start_declared(self, columns);
}

static void close_text(struct reader *reader) {
    struct text_reader *self = (struct text_reader *)reader;
    buffer_release(&self->cells);
    buffer_release(&self->names);
    arff_release(&self->arff);
}

struct source *text_source_create(struct text_input *input,
                                  const struct source_settings *settings) {
    static const struct source_methods methods = {read_rows, close_text};
    struct text_reader *self = reader_from_text(input, sizeof *self, &methods);
    if (!self)
        return NULL;
    self->cells.ctx = self->names.ctx = input->ctx;
    struct source *source = &self->reader.source;
    if (start(self, settings))
        source->date_lines = NEW(&self->reader.pool, source->columns, int64_t);
    if (source->date_lines)
        return source;
    source_close(source);
    return NULL;
}

bool source_cell_number(const struct source *source, const char *text, double *value) {
    struct cell cell = {text, (uint32_t)strlen(text), false};
    char mark = ((const struct reader *)source)->decimal;
    return cell_number(cell, mark == ',' ? ',' : '.', value) && isfinite(*value);
}
