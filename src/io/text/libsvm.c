#include "io/text/libsvm.h"

#include "io/reader.h"
#include "io/text/cell.h"
#include "io/text/decimal.h"

#include <math.h>
#include <string.h>

enum { LARGEST_INDEX = INT32_MAX };

/* Empty at the end of the line, or at a comment. */
static struct cell next_word(const char **at) {
    const char *start = *at;
    while (*start == ' ' || *start == '\t')
        start++;
    const char *stop = start;
    while (*start != '#' && *stop != ' ' && *stop != '\t' && !is_line_end(*stop))
        stop++;
    *at = stop;
    return (struct cell){start, (uint32_t)(stop - start), false};
}

/* The query ids of ranking data are not features. */
static bool is_query_id(struct cell word) {
    return word.length > 4 && memcmp(word.text, "qid:", 4) == 0;
}

/* Returns what follows "index:", or NULL. An index past the limit reads as one more than it. */
static const char *read_index(struct cell word, int64_t *index) {
    const char *at = word.text;
    for (*index = 0; is_digit(*at); at++)
        *index = min64(*index * 10 + (*at - '0'), (int64_t)LARGEST_INDEX + 1);
    return at > word.text && *at == ':' ? at + 1 : NULL;
}

static bool read_entry(struct cell word, struct sparse_entry *entry) {
    const char *value = read_index(word, &entry->index);
    return value && decimal_read(value, word.text + word.length, '.', &entry->value);
}

bool libsvm_recognise(const struct text_input *input) {
    for (const char *at = input->at; at < input->end; at = next_line(at)) {
        struct sparse_entry entry;
        struct cell label = next_word(&at), word = next_word(&at);
        if (word.length == 0)
            continue;
        int64_t pairs = 0, others = 0;
        for (; word.length > 0; word = next_word(&at)) {
            bool pair = is_query_id(word) || read_entry(word, &entry);
            pairs += pair;
            others += !pair;
        }
        /* A word and a time of day look like a label and one pair. */
        double value = 0;
        if (cell_number(label, '.', &value) || read_entry(label, &entry))
            return pairs > others;
        return pairs > 1 && others == 0;
    }
    return false;
}

static bool fail_word(const struct text_input *input, struct cell word, const char *problem) {
    return fail(input->ctx, MERCER_ERROR_INPUT, "%s, line %lld: '%s' %s", input->name,
                (long long)input->line, show_text(word.text, word.length).text, problem);
}

static bool add_label(struct reader *reader, struct cell label, enum cell_use use) {
    double value = NAN;
    if (memchr(label.text, ',', label.length))
        return fail_word(&reader->text, label,
                         "is several labels; keep one to a row, or give the targets with "
                         "--target-file");
    if (use == CELL_TEXT)
        return cell_append_text(label, &reader->texts);
    if (use == CELL_SKIP)
        return true;
    if (cell_number(label, '.', &value) ? isinf(value) : !cell_lacks_number(label))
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

static bool mark_row_start(struct reader *reader) {
    int64_t start = (int64_t)(reader->entries.size / sizeof(struct sparse_entry));
    return buffer_append(&reader->entry_starts, &start, sizeof start);
}

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    struct text_input *input = &reader->text;
    bool ok = mark_row_start(reader) && buffer_room(&reader->entries, 0);
    for (int64_t rows = 0; ok && rows < most && (input->at < input->end || !input->finished);) {
        if (input->at == input->end) {
            ok = text_input_extend(input);
            continue;
        }
        const char *at = input->at;
        struct cell label = next_word(&at);
        if (label.length > 0) {
            if (memchr(label.text, ':', label.length)) { /* a row without a label */
                at = label.text;
                label.length = 0;
            }
            ok = add_label(reader, label, uses[0]) && add_entries(reader, &at) &&
                 mark_row_start(reader) &&
                 buffer_append(&reader->lines, &input->line, sizeof input->line);
            rows++;
        }
        input->at = next_line(at);
        input->line++;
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
