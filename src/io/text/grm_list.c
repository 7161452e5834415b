#include "io/text/grm_list.h"

#include "io/text/cell.h"

#include <math.h>
#include <stdio.h>
#include <zlib.h>

bool grm_list_recognise(const char *path) {
    char head[256] = "";
    int matched = 0;
    gzFile file = gzopen(path, "rb");
    if (file && gzread(file, head, sizeof head - 1) > 0)
        (void)sscanf(head, "1%*[ \t]1%*[ \t]%*s%*s%*[\r\n]2%*[ \t]1%*[ \t]%n", &matched);
    gzclose(file);
    return matched > 0;
}

static bool is_index(struct cell cell, int64_t index) {
    double value = 0;
    return cell_number(cell, '.', &value) && value == (double)index;
}

static bool add_entry(const struct text_input *input, const struct record *record, int64_t row,
                      int64_t column, struct buffer *values) {
    double value = 0;
    if (record->count != 4 || !is_index(record->cells[0], row) ||
        !is_index(record->cells[1], column))
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: expected '%lld %lld markers value', as a .grm.gz lists its "
                    "whole lower triangle by rows; write it again",
                    input->name, (long long)input->line, (long long)row, (long long)column);
    if (!cell_number(record->cells[3], '.', &value) || !isfinite(value))
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: the entry is missing or not a finite number; a kernel matrix "
                    "needs all of them",
                    input->name, (long long)input->line);
    return buffer_append(values, &value, sizeof value);
}

bool grm_list_read_row(struct text_input *input, int64_t count, struct buffer *values,
                       bool *found) {
    struct buffer cells = {.ctx = input->ctx};
    int64_t done = 0;
    bool ok = true;
    while (ok && done < count) {
        ok = text_input_fill(input);
        if (!ok || input->at == input->end)
            break;
        struct record record = {0};
        enum split split = record_split(input->at, next_line(input->at), ' ', &cells, &record);
        if (split != SPLIT_DONE || record_filled(&record) > 0) {
            done++;
            ok = add_entry(input, &record, count, done, values);
        }
        text_input_skip_line(input);
    }
    buffer_release(&cells);
    *found = done > 0;
    if (!ok)
        return false;
    return done == count || done == 0 ||
           fail(input->ctx, MERCER_ERROR_INPUT,
                "%s is truncated: it ends after %lld entries of row %lld; write it again",
                input->name, (long long)done, (long long)count);
}
