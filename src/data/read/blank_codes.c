#include "data/read/blank_codes.h"

#include "io/reader.h"

#include <math.h>

static void blank_numbers(const struct input *input, const struct row_block *block, double code) {
    double rounded = missing_code_rounded(code);
    double *numbers = (double *)block->numbers;
    int64_t worded_count = 0;
    int64_t next = 0;
    const int64_t *worded = source_worded_numbers(input->source, &worded_count);
    for (int64_t i = 0; i < block->rows * input->chunks.number_count; i++) {
        if (next < worded_count && worded[next] == i)
            next++;
        else if (numbers[i] == code || numbers[i] == rounded)
            numbers[i] = NAN;
    }
    if (!input->chunks.sparse)
        return;
    struct sparse_entry *entries = (struct sparse_entry *)block->entries;
    for (int64_t i = 0; i < block->entry_starts[block->rows]; i++)
        if (entries[i].value == code || entries[i].value == rounded)
            entries[i].value = NAN;
}

static bool is_code(const struct input *input, const char *text) {
    double value = 0;
    if (!source_cell_number(input->source, text, &value))
        return false;
    for (int64_t i = 0; i < input->codes.count; i++)
        if (value == input->codes.values[i] ||
            value == missing_code_rounded(input->codes.values[i]))
            return true;
    return false;
}

void blank_codes(const struct input *input, const struct row_block *block) {
    if (input->codes.count == 0 || block->rows == 0)
        return;
    for (int64_t i = 0; i < input->codes.count; i++)
        blank_numbers(input, block, input->codes.values[i]);
    for (int64_t j = 0; j < input->header.count; j++) {
        const struct field *field = &input->fields[j];
        bool label = input->chunks.sparse ||
                     (field->column && (field->column->categorical || field->column->grouping));
        if (!field->text || !label)
            continue;
        for (int64_t row = 0; row < block->rows; row++) {
            const char **text =
                (const char **)block->texts + row * input->chunks.text_count + field->slot;
            if (is_code(input, *text))
                *text = "";
        }
    }
}
