#include "data/read/dates.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "io/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void find_plain_number(const struct input *input, const struct row_block *block,
                              struct field *field) {
    int64_t count = 0;
    const int64_t *worded = source_worded_numbers(input->source, &count);
    for (int64_t row = 0; row < block->rows; row++) {
        int64_t place = row * input->chunks.number_count + field->slot;
        if (isnan(block->numbers[place]) ||
            (count > 0 && bsearch(&place, worded, (size_t)count, sizeof place, compare_int64)))
            continue;
        field->plain_line = block->lines[row];
        field->plain_value = block->numbers[place];
        return;
    }
}

bool dates_check_block(struct input *input, const struct row_block *block) {
    const int64_t *date_lines = input->source->date_lines;
    if (!date_lines)
        return true;
    for (int64_t j = 0; j < min64(input->header.count, input->source->columns); j++) {
        struct field *field = &input->fields[j];
        if (field->text || field->slot < 0 || (field->column && field->column->unused))
            continue;
        if (field->plain_line == 0)
            find_plain_number(input, block, field);
        field->date_line = date_lines[j];
        if (field->date_line > 0 && field->plain_line > 0)
            return fail(input->pool.ctx, MERCER_ERROR_INPUT,
                        "%s, %s: line %lld has a date, and line %lld the plain number %s; write "
                        "both in one way, or if that marks a gap, give --missing-code=%s --missing "
                        "drop",
                        input->header.file, header_show(&input->header, j).text,
                        (long long)field->date_line, (long long)field->plain_line,
                        show_number(field->plain_value).text, show_number(field->plain_value).text);
    }
    return true;
}

bool dates_mark_columns(struct input *input) {
    enum { SHOWN_COLUMNS = 3 };
    struct pool pool = {.ctx = input->pool.ctx};
    int64_t count = input->header.count;
    bool any = false;
    for (int64_t j = 0; j < count; j++)
        any = any || input->fields[j].date_line > 0;
    if (count == 0 || !any_across(pool.ctx, any))
        return true;
    bool *dated = NEW(&pool, count, bool);
    bool ok = agree(pool.ctx);
    for (int64_t j = 0; ok && j < count; j++)
        dated[j] = input->fields[j].date_line > 0;
    if (ok)
        broadcast(pool.ctx, dated, count * (int64_t)sizeof *dated, 0);
    int64_t marked = 0;
    for (int64_t j = 0; ok && j < count; j++) {
        if (!dated[j] || !input->fields[j].column)
            continue;
        input->fields[j].column->dated = true;
        marked++;
        if (marked <= SHOWN_COLUMNS)
            note(pool.ctx, "dates: %s, as days since 1970-01-01",
                 header_show(&input->header, j).text);
    }
    pool_release(&pool);
    return ok;
}

void dates_compare_columns(const struct input *input) {
    for (int64_t j = 0; j < input->header.count; j++) {
        const struct field *field = &input->fields[j];
        if (!field->column || field->column->unused)
            continue;
        if (field->date_line > 0 && !field->column->dated)
            fail(input->pool.ctx, MERCER_ERROR_INPUT,
                 "%s, line %lld, %s: this is a date, but the training rows had plain numbers; "
                 "write it in their units",
                 input->header.file, (long long)field->date_line,
                 header_show(&input->header, j).text);
        if (field->plain_line > 0 && field->column->dated)
            fail(input->pool.ctx, MERCER_ERROR_INPUT,
                 "%s, line %lld, %s: %s is a plain number, but the training rows had dates; write "
                 "it like 2024-01-31",
                 input->header.file, (long long)field->plain_line,
                 header_show(&input->header, j).text, show_number(field->plain_value).text);
        if (field->column->dated && input->path && input->access == ACCESS_SLICES)
            fail(input->pool.ctx, MERCER_ERROR_INPUT,
                 "%s, %s: an array holds plain numbers, but the training rows had dates; give a "
                 "text file with dates like 2024-01-31",
                 input->header.file, header_show(&input->header, j).text);
    }
}
