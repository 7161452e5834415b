#include "io/text/text_source.h"

#include "core/text/text.h"
#include "io/reader.h"
#include "io/text/bad_cell.h"
#include "io/text/decimal.h"
#include "io/text/declared.h"
#include "io/text/foreign.h"
#include "io/text/layout/dialect.h"
#include "io/text/layout/heading.h"
#include "io/text/layout/index_columns.h"
#include "io/text/plink.h"
#include "io/text/totals.h"

#include <math.h>
#include <string.h>

struct text_reader {
    struct reader reader;
    struct buffer cells, names;
    struct arff arff; /* without columns for any other format */
    char delimiter;
    int64_t padded_columns;
    bool labelled, marks_are_data, gslib, test_rows;
    bool told_of_comment;
    int64_t waiting, waiting_line; /* the empty rows that no data has followed yet, and the first */
    struct plink_codes plink;
    struct totals totals; /* without sums in a kernel matrix */
};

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

/* A cell that decimal_read() did not take, for place `place` in the row's numbers. */
static bool read_other_cell(struct text_reader *self, const struct record *record, int64_t column,
                            bool optional, double *numbers, int64_t place) {
    struct reader *reader = &self->reader;
    struct cell cell = record->cells[column];
    bool number;
    if (reader->decimal)
        number = cell_number(cell, reader->decimal, &numbers[place]);
    else
        number = read_with_unknown_mark(self, cell, &numbers[place]);
    if (number && !isinf(numbers[place]))
        return true;
    enum worded kind = cell_worded_number(cell, &numbers[place]);
    if (kind == WORDED_NOT) {
        numbers[place] = NAN;
        return optional || cell_lacks_number(cell) ||
               refuse_cell(&reader->source, record, column, reader->decimal);
    }
    if (kind == WORDED_DATE && !optional && reader->source.date_lines[column] == 0)
        reader->source.date_lines[column] = record->line;
    place += (int64_t)(reader->numbers.size / sizeof *numbers);
    return buffer_append(&reader->worded, &place, sizeof place);
}

static bool fits(const struct text_reader *self, const struct record *record) {
    int64_t columns = self->reader.source.columns;
    return record->count >= columns && record->count <= self->padded_columns &&
           record_used_width(record) <= columns;
}

/* GSLIB marks a missing value by 1e21 of either sign, perhaps rounded to single precision. */
static bool is_gslib_code(double value) {
    return fabs(fabs(value) - 1e21) < 1e15;
}

/* A label that is that code is missing too. */
static bool add_text(struct text_reader *self, struct cell cell) {
    if (self->gslib && is_gslib_code(cell_value(cell)))
        return buffer_append_text(&self->reader.texts, "");
    return cell_append_text(cell, &self->reader.texts);
}

static bool refuse_ragged_row(const struct source *source, const struct record *record) {
    const char *cure = "remove the extra ones, or quote a cell that holds the delimiter";
    if (record->count < source->columns)
        cure = "complete it, with NA for a missing value";
    return fail(source->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: the row has %lld cell%s where the table has %lld columns; %s",
                source->name, (long long)record->line, (long long)record->count,
                record->count == 1 ? "" : "s", (long long)source->columns, cure);
}

static bool add_row(struct text_reader *self, const struct record *record,
                    const enum cell_use *uses) {
    struct reader *reader = &self->reader;
    const struct source *source = &reader->source;
    if (!fits(self, record))
        return refuse_ragged_row(source, record);
    double *numbers = buffer_room(&reader->numbers, (size_t)source->columns * sizeof *numbers);
    if (!numbers)
        return false;
    if (source->plink.ids > 0)
        plink_blank_codes(&self->plink, source, uses, record);
    int64_t count = 0;
    for (int64_t j = 0; j < source->columns; j++) {
        if (uses[j] & CELL_NUMBER) {
            const struct cell *cell = &record->cells[j];
            const char *end = cell->text + cell->length;
            bool plain = decimal_read(cell->text, end, reader->decimal, &numbers[count]) &&
                         !isinf(numbers[count]);
            if (!plain &&
                !read_other_cell(self, record, j, uses[j] & CELL_OPTIONAL, numbers, count))
                return false;
            count++;
        }
        if (uses[j] & CELL_TEXT && !add_text(self, record->cells[j]))
            return false;
    }
    if (self->gslib)
        for (int64_t i = 0; i < count; i++)
            if (is_gslib_code(numbers[i]))
                numbers[i] = NAN;
    if (self->totals.sums && !totals_add(&self->totals, source, record, numbers, count))
        return false;
    reader->numbers.size += (size_t)count * sizeof *numbers;
    return buffer_append(&reader->lines, &record->line, sizeof record->line);
}

static bool add_empty_row(struct reader *reader, const enum cell_use *uses, int64_t line) {
    const double missing = copysign(NAN, -1);
    for (int64_t j = 0; j < reader->source.columns; j++) {
        if (uses[j] & CELL_NUMBER && !buffer_append(&reader->numbers, &missing, sizeof missing))
            return false;
        if (uses[j] & CELL_TEXT && !buffer_append_text(&reader->texts, ""))
            return false;
    }
    return buffer_append(&reader->lines, &line, sizeof line);
}

enum line_kind { LINE_ROW, LINE_COMMENT, LINE_UNCLEAR };

/* A line that starts with '#' or '%' can be a row only in a table whose first column holds text. */
static enum line_kind classify_line(struct text_reader *self) {
    const struct text_input *input = &self->reader.text;
    bool percent = *input->at == '%';
    if (!percent && (self->marks_are_data || !line_is_marked(input->at)))
        return LINE_ROW;
    struct record record;
    enum split split =
        record_split(input->at, next_line(input->at), self->delimiter, &self->cells, &record);
    if (split != SPLIT_DONE || !fits(self, &record) || record_count_kind(&record, KIND_NUMBER) == 0)
        return LINE_COMMENT;
    struct cell label = record.cells[0];
    if (self->labelled && percent)
        return LINE_ROW;
    if (self->labelled && label.length > 1) {
        if (strspn(label.text + 1, " 0123456789") + 1 >= label.length)
            return LINE_ROW;
        if (label.text[1] != ' ')
            return LINE_UNCLEAR;
    }
    if (!self->told_of_comment && !input->quiet)
        note(input->ctx, "%s: skipped line %lld, and any others that start with %c, as comments",
             input->name, (long long)input->line, percent ? '%' : '#');
    self->told_of_comment = true;
    return LINE_COMMENT;
}

/* Splits the next line that is no comment, and stays at it. The record has no cells at the end. */
static bool peek_record(struct text_reader *self, struct record *record) {
    struct text_input *input = &self->reader.text;
    while (text_input_fill(input)) {
        if (input->at == input->end) {
            record->count = 0;
            return true;
        }
        enum line_kind kind = classify_line(self);
        if (kind == LINE_UNCLEAR)
            return fail(input->ctx, MERCER_ERROR_INPUT,
                        "%s, line %lld: '%s' may be a row or a comment; put its first cell in "
                        "quotes if it is a row, or a space after the # if it is a comment",
                        input->name, (long long)input->line, show_line(input->at).text);
        if (kind == LINE_COMMENT) {
            text_input_skip_line(input);
            continue;
        }
        enum split split =
            record_split(input->at, input->end, self->delimiter, &self->cells, record);
        record->line = input->line;
        if (split == SPLIT_DONE)
            return true;
        if (split != SPLIT_OPEN_QUOTE || input->finished)
            return fail_to_split(input, input->line, split);
        if (!text_input_extend(input)) /* the quote may close in a later line */
            return false;
    }
    return false;
}

/* A blank line is a row only in a table of one column. */
static bool pass_empty_row(struct text_reader *self, const enum cell_use *uses,
                           const struct record *record) {
    struct empty_rows *rows = &self->reader.empty_rows;
    const struct source *source = &self->reader.source;
    bool below_title =
        self->reader.position == 0 && !source->names && record->line > rows->count + 1;
    if (self->gslib || below_title || (record->count == 1 && source->columns > 1))
        return true;
    rows->count++;
    if (rows->to_keep > 0) {
        rows->to_keep--;
        return add_empty_row(&self->reader, uses, record->line);
    }
    if (self->waiting == 0)
        self->waiting_line = record->line;
    self->waiting++;
    return true;
}

/* Data has followed the first of the waiting rows. */
static bool settle_empty_row(struct text_reader *self, const enum cell_use *uses) {
    struct empty_rows *rows = &self->reader.empty_rows;
    int64_t line = self->waiting_line++;
    self->waiting--;
    rows->amid_data++;
    if (rows->amid_data == 1)
        rows->first_line = line;
    rows->places = 1000003 * rows->places + (uint64_t)self->reader.position + 1;
    if (rows->keep_amid_data)
        return add_empty_row(&self->reader, uses, line);
    if (rows->amid_data == 1 && !self->reader.text.quiet)
        note(self->reader.source.ctx, "%s: skipped line %lld, and any other empty rows",
             self->reader.source.name, (long long)line);
    return true;
}

static bool check_end(const struct text_reader *self) {
    const struct source *source = &self->reader.source;
    return totals_finish(&self->totals, source) && plink_check_status(&self->plink, source);
}

static bool read_delimited(struct reader *reader, const enum cell_use *uses, int64_t most) {
    struct text_reader *self = (struct text_reader *)reader;
    bool ok = true;
    while (ok && (int64_t)(reader->lines.size / sizeof(int64_t)) < most) {
        struct record record;
        if (!peek_record(self, &record))
            return false;
        if (record.count == 0)
            return check_end(self);
        /* That is how pandas writes a missing value in a table of one column. */
        bool quoted_gap = reader->source.columns == 1 && record.cells[0].quoted;
        bool empty = record_used_width(&record) == 0 && !quoted_gap;
        if (!empty && self->waiting > 0) {
            ok = settle_empty_row(self, uses);
            continue;
        }
        reader->text.at = record.next;
        reader->text.line += record.line_count;
        if (empty) {
            ok = pass_empty_row(self, uses, &record);
        } else {
            reader->position++;
            ok = add_row(self, &record, uses);
        }
    }
    return ok;
}

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    struct text_reader *self = (struct text_reader *)reader;
    if (self->arff.columns == 0)
        return read_delimited(reader, uses, most);
    bool ok = arff_check_uses(&self->arff, &reader->source, uses, self->test_rows);
    for (int64_t i = 0; ok && i < most; i++) {
        struct record record;
        ok = arff_read_record(&reader->text, &self->arff, &self->cells, &record);
        if (record.count == 0)
            break;
        ok = add_row(self, &record, uses);
    }
    return ok;
}

static bool set_names(struct text_reader *self, const struct record *header) {
    struct source *source = &self->reader.source;
    const char **names = NEW(&self->reader.pool, source->columns, const char *);
    int64_t unnamed = header->count < source->columns; /* R's row labels have no name */
    if (!names || (unnamed && !buffer_append_text(&self->names, "")))
        return false;
    for (int64_t j = 0; j < source->columns - unnamed; j++)
        if (!cell_append_text(cell_trim(header->cells[j]), &self->names))
            return false;
    source->names = texts_unpack(self->names.data, source->columns, names);
    return true;
}

static bool adopt_heading(struct text_reader *self, const struct sample *sample,
                          const struct heading *heading, const struct source_settings *settings) {
    struct reader *reader = &self->reader;
    struct source *source = &reader->source;
    reader->decimal = dialect_decimal_mark(sample, heading->first_row, settings);
    self->delimiter = sample->delimiter;
    self->marks_are_data = sample->marks_are_data;
    self->padded_columns = heading->padded_columns;
    self->labelled = heading->labelled;
    source->columns = heading->columns;
    source->cells = sample_column_cells(&reader->pool, sample, heading->first_row, source->columns);
    if (!source->cells || (heading->names.count > 0 && !set_names(self, &heading->names)))
        return false;
    source->index_columns = count_index_columns(source, sample, heading->first_row);
    source->index_column = source->index_columns > 0;
    source->plink = plink_layout_of(source);
    if (!plink_start(&reader->pool, source, settings, &self->plink))
        return false;
    if (settings->content != CONTENT_POINTS)
        return true;
    return totals_start(&reader->pool, source->columns, &self->totals);
}

static bool start_plain(struct text_reader *self, const struct source_settings *settings) {
    struct sample sample;
    struct heading heading;
    bool ok = dialect_choose_delimiter(&self->reader.text, settings, &sample) &&
              heading_find(&self->reader.text, &sample, settings, &heading) &&
              adopt_heading(self, &sample, &heading, settings);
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
    self->test_rows = settings->test_rows;
    self->reader.empty_rows.keep_amid_data = settings->test_rows && !settings->companion;
    if (arff_recognise(input)) {
        self->reader.source.literal_texts = true;
        return arff_read_heading(input, &self->names, &self->arff) &&
               start_declared(self, self->arff.columns);
    }
    if (!settings->format && !foreign_refuse(input))
        return false;
    int64_t columns = 0;
    bool insisted = settings->format && strcmp(settings->format, "gslib") == 0;
    if ((!settings->format || insisted) &&
        !gslib_read_heading(input, insisted, &self->names, &columns))
        return false;
    if (columns == 0)
        return start_plain(self, settings);
    self->gslib = true;
    bool commas = memchr(input->at, ',', (size_t)(line_end(input->at) - input->at)) != NULL;
    self->delimiter = commas ? ',' : ' ';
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
    static const struct source_methods methods = {.read = read_rows, .close = close_text};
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
    struct cell cell = cell_of_text(text);
    char mark = ((const struct reader *)source)->decimal;
    return cell_number(cell, mark == ',' ? ',' : '.', value) && isfinite(*value);
}
