#include "io/text/libsvm.h"

#include "io/reader.h"
#include "io/text/cell.h"
#include "io/text/decimal.h"

#include <math.h>
#include <string.h>

enum { LARGEST_INDEX = INT32_MAX };

/* Empty at the end of the line, or at a comment. */
static struct cell next_word(const char **at) {
    const char *start = skip_blanks(*at);
    const char *stop = start;
    while (*start != '#' && !is_blank(*stop) && !is_line_end(*stop))
        stop++;
    *at = stop;
    return cell_between(start, stop);
}

/* The query ids of ranking data are not features. */
static bool is_query_id(struct cell word) {
    return word.length > 4 && memcmp(word.text, "qid:", 4) == 0;
}

/* Returns what follows "index:", or NULL. An index past the limit reads as one more than it. */
static const char *read_index(struct cell word, int64_t *index) {
    const char *end = read_whole_number(word.text, (int64_t)LARGEST_INDEX + 1, index);
    if (end == word.text || *end != ':')
        return NULL;
    return end + 1;
}

static bool read_entry(struct cell word, struct sparse_entry *entry) {
    const char *value = read_index(word, &entry->index);
    return value && decimal_read(value, word.text + word.length, '.', &entry->value);
}

/* Such as 0,4,17. */
static bool is_label_list(struct cell label) {
    return is_digit(label.text[0]) && strspn(label.text, "0123456789,") == label.length;
}

/* Such as 9:30 or 12:30.5. */
static bool could_be_time(struct cell word) {
    int64_t hours = 0;
    const char *minutes = read_index(word, &hours);
    return minutes && hours < 60 && strspn(minutes, "0123456789") == 2;
}

bool libsvm_recognise(const struct text_input *input) {
    for (const char *at = input->at; at < input->end; at = next_line(at)) {
        struct sparse_entry entry;
        struct cell label = next_word(&at), word = next_word(&at);
        if (word.length == 0)
            continue;
        double value = 0;
        bool labelled =
            (is_label_list(label) || cell_worded_number(label, &value) == WORDED_TRUTH) &&
            !could_be_time(word);
        int64_t pairs = 0, others = 0;
        for (; word.length > 0; word = next_word(&at)) {
            bool pair = is_query_id(word) || read_entry(word, &entry);
            if (pair)
                pairs++;
            else
                others++;
        }
        /* A word and a time of day look like a label and one pair. */
        if (cell_number(label, '.', &value) || read_entry(label, &entry))
            return pairs > others;
        return (pairs > 1 || labelled) && others == 0;
    }
    return false;
}

static bool fail_word(const struct text_input *input, struct cell word, const char *problem) {
    return fail(input->ctx, MERCER_ERROR_INPUT, "%s, line %lld: '%s' %s", input->name,
                (long long)input->line, show_text(word.text, word.length).text, problem);
}

/* A missing label leaves the value as it is. */
static bool read_label(struct cell label, double *value) {
    if (cell_number(label, '.', value))
        return !isinf(*value);
    return cell_lacks_number(label) || cell_worded_number(label, value) != WORDED_NOT;
}

static bool add_label(struct reader *reader, struct cell label, enum cell_use use) {
    double value = NAN;
    if (use == CELL_SKIP)
        return true;
    if (memchr(label.text, ',', label.length))
        return fail_word(&reader->text, label,
                         "is several labels; keep one to a row, or give the targets with "
                         "--target-file, and those of test rows with --test-target-file");
    if (use & CELL_TEXT && !cell_append_text(label, &reader->texts))
        return false;
    if (use == CELL_TEXT)
        return true;
    if (!read_label(label, &value))
        return fail_word(&reader->text, label, "is not a finite number, as this label must be");
    return buffer_append(&reader->numbers, &value, sizeof value);
}

static bool add_entries(struct reader *reader, const char **at) {
    int64_t last = -1;
    for (struct cell word = next_word(at); word.length > 0; word = next_word(at)) {
        if (is_query_id(word))
            continue;
        struct sparse_entry *entry = buffer_extend(&reader->entries, sizeof *entry);
        if (!entry)
            return false;
        if (!read_entry(word, entry) || isinf(entry->value))
            return fail_word(&reader->text, word,
                             "is not index:value with a finite value; correct it, or give "
                             "--format text if this is no LIBSVM file");
        if (entry->index > LARGEST_INDEX)
            return fail_word(&reader->text, word,
                             "has an index above the limit of 2147483647; renumber the features");
        if (entry->index <= last)
            return fail_word(&reader->text, word,
                             "repeats an index or is out of order; a row's indices must ascend");
        last = entry->index;
    }
    return true;
}

/* Moves to the next row, or to the end. */
static bool find_row(struct text_input *input) {
    while (text_input_fill(input)) {
        const char *at = input->at;
        if (at == input->end || next_word(&at).length > 0)
            return true;
        text_input_skip_line(input);
    }
    return false;
}

/* Empty for a row without one. */
static struct cell take_label(const char **at) {
    struct cell label = next_word(at);
    if (memchr(label.text, ':', label.length)) {
        *at = label.text;
        label.length = 0;
    }
    return label;
}

static bool end_row(struct reader *reader, const char *at) {
    int64_t line = reader->text.line++;
    reader->text.at = next_line(at);
    return buffer_append(&reader->lines, &line, sizeof line);
}

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    struct text_input *input = &reader->text;
    bool ok = reader_mark_entries(reader) && buffer_room(&reader->entries, 0);
    for (int64_t rows = 0; ok && rows < most; rows++) {
        ok = find_row(input);
        if (!ok || input->at == input->end)
            break;
        const char *at = input->at;
        ok = add_label(reader, take_label(&at), uses[0]) && add_entries(reader, &at) &&
             reader_mark_entries(reader) && end_row(reader, at);
    }
    return ok;
}

struct source *libsvm_source_create(struct text_input *input) {
    static const struct source_methods methods = {.read = read_rows};
    struct reader *reader = reader_from_text(input, sizeof *reader, &methods);
    if (!reader)
        return NULL;
    reader->source.columns = 1;
    reader->source.sparse = true;
    return &reader->source;
}

struct source *libsvm_labels_create(const char *name, struct buffer *lines) {
    struct text_input input = {.ctx = lines->ctx,
                               .name = name,
                               .at = lines->data,
                               .end = lines->data + lines->size,
                               .line = 1,
                               .finished = true,
                               .window = *lines};
    *lines = (struct buffer){.ctx = input.ctx};
    struct source *source = libsvm_source_create(&input);
    if (source)
        source->sparse = false;
    return source;
}

struct kernel_reader {
    struct reader reader;
    bool training; /* the serial numbers say which column is each row's own */
};

static bool check_serial(struct kernel_reader *self, struct cell word) {
    struct sparse_entry entry = {0};
    self->reader.position++;
    if (!read_index(word, &entry.index) || entry.index != 0)
        return fail_word(&self->reader.text, word,
                         "is not the 0:serial that follows the label in LIBSVM's precomputed "
                         "form; add it, or if the rows are features, choose another --kernel");
    if (!self->training ||
        (read_entry(word, &entry) && entry.value == (double)self->reader.position))
        return true;
    return fail_word(&self->reader.text, word,
                     "is out of turn; the training rows of a precomputed kernel must be numbered "
                     "0:1, 0:2, ... in the order of its columns, so sort them and leave none out");
}

static bool add_kernel_row(struct kernel_reader *self, const enum cell_use *uses) {
    struct reader *reader = &self->reader;
    const struct text_input *input = &reader->text;
    const char *at = input->at;
    struct cell label = take_label(&at);
    int64_t width = reader->source.columns - 1, count = 0;
    if (!check_serial(self, next_word(&at)))
        return false;
    for (struct cell word = next_word(&at); word.length > 0; word = next_word(&at)) {
        struct sparse_entry entry;
        if (!read_entry(word, &entry) || isinf(entry.value))
            return fail_word(input, word, "is not index:value with a finite value; correct it");
        count++;
        if (entry.index != count)
            return fail_word(input, word,
                             "is out of turn; a precomputed kernel's row lists every index from "
                             "1, so write its zeros too");
        enum cell_use use = count <= width ? uses[count - 1] : CELL_SKIP;
        const char *value = read_index(word, &entry.index);
        if (use & CELL_NUMBER && !buffer_append(&reader->numbers, &entry.value, sizeof entry.value))
            return false;
        if (use & CELL_TEXT && !cell_append_text(cell_between(value, at), &reader->texts))
            return false;
    }
    if (count != width)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: the row has %lld kernel values, but the first has %lld; give "
                    "each row all of them, zeros too",
                    input->name, (long long)input->line, (long long)count, (long long)width);
    /* The matrix keeps its labels as they are, until they are known to be needed. */
    if (self->training && uses[width] == CELL_TEXT)
        return cell_append_text(label, &reader->texts) && end_row(reader, at);
    return add_label(reader, label, uses[width]) && end_row(reader, at);
}

static bool read_kernel_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    for (int64_t rows = 0; rows < most; rows++) {
        if (!find_row(&reader->text))
            return false;
        if (reader->text.at == reader->text.end)
            break;
        if (!add_kernel_row((struct kernel_reader *)reader, uses))
            return false;
    }
    return true;
}

/* The first row gives the width. */
static bool measure_kernel(struct kernel_reader *self) {
    struct text_input *input = &self->reader.text;
    if (!find_row(input))
        return false;
    const char *at = input->at;
    int64_t width = 0;
    if (at < input->end) {
        take_label(&at);
        if (!check_serial(self, next_word(&at)))
            return false;
        while (next_word(&at).length > 0)
            width++;
    }
    self->reader.position = 0;
    self->reader.source.columns = width + 1;
    return width > 0 || fail(input->ctx, MERCER_ERROR_INPUT,
                             "%s has no kernel values; write LIBSVM's precomputed form as 'label "
                             "0:serial 1:value 2:value ...'",
                             input->name);
}

struct source *libsvm_kernel_create(struct text_input *input, enum source_content content) {
    static const struct source_methods methods = {.read = read_kernel_rows};
    struct kernel_reader *self = reader_from_text(input, sizeof *self, &methods);
    if (!self)
        return NULL;
    self->training = content == CONTENT_KERNEL;
    self->reader.source.label_last = true;
    if (measure_kernel(self))
        return &self->reader.source;
    source_close(&self->reader.source);
    return NULL;
}
