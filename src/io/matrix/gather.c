/* Chosen rows and columns of a stored matrix, in few reads. */
#include "io/matrix/stored.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Reading over a gap of WIDEST_GAP entries costs about as much as another call. */
enum { WIDEST_GAP = 256, LONGEST_SPAN = 4096, SCRATCH_ENTRIES = 1 << 16 };

/* A wanted index along one direction of the file, and what it adds to a position in the output. */
struct wanted_index {
    int64_t index, place;
};

/* In ascending order. */
struct index_list {
    int64_t count;
    const struct wanted_index *items;
};

static int compare_indices(const void *left, const void *right) {
    const struct wanted_index *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

/* False if one is outside the matrix. */
static bool sort_indices(int64_t count, const int64_t *indices, int64_t stride, int64_t size,
                         struct wanted_index *items) {
    bool sorted = true;
    for (int64_t i = 0; i < count; i++) {
        items[i] = (struct wanted_index){.index = indices[i], .place = i * stride};
        sorted = sorted && (i == 0 || indices[i - 1] <= indices[i]);
    }
    if (!sorted)
        qsort(items, (size_t)count, sizeof *items, compare_indices);
    return count <= 0 || (items[0].index >= 0 && items[count - 1].index < size);
}

/* The indices from `first` that ascend by at most `gap` and span at most `longest`. */
static struct index_list next_run(struct index_list axis, int64_t first, int64_t gap,
                                  int64_t longest) {
    const struct wanted_index *items = axis.items + first;
    int64_t count = 1;
    while (first + count < axis.count && items[count].index - items[count - 1].index <= gap &&
           items[count].index - items[0].index < longest)
        count++;
    return (struct index_list){.count = count, .items = items};
}

static int64_t span(struct index_list run) {
    return run.items[run.count - 1].index - run.items[0].index + 1;
}

static bool copy_rectangle(const struct array *array, struct index_list lines,
                           struct index_list entries, double *scratch, double *out) {
    struct rectangle part = {.line = lines.items[0].index,
                             .lines = span(lines),
                             .first = entries.items[0].index,
                             .count = span(entries)};
    if (!array_read(array, part, scratch))
        return false;
    for (const struct wanted_index *i = lines.items; i < lines.items + lines.count; i++) {
        const double *line = scratch + (i->index - part.line) * part.count;
        int64_t last = array->triangle ? i->index : INT64_MAX;
        for (const struct wanted_index *j = entries.items; j < entries.items + entries.count; j++) {
            if (j->index > last)
                break;
            out[i->place + j->place] = line[j->index - part.first];
        }
    }
    return true;
}

static bool gather(const struct array *array, struct index_list lines, struct index_list entries,
                   double *scratch, double *out) {
    bool ok = true;
    for (int64_t j = 0; ok && j < entries.count;) {
        struct index_list run = next_run(entries, j, WIDEST_GAP, LONGEST_SPAN);
        for (int64_t i = 0; ok && i < lines.count;) {
            struct index_list group = next_run(lines, i, 1, SCRATCH_ENTRIES / span(run));
            ok = copy_rectangle(array, group, run, scratch, out);
            i += group.count;
        }
        j += run.count;
    }
    return ok;
}

static bool read_stored(const struct matrix_file *file, struct index_list lines,
                        struct index_list entries, double *out) {
    struct index_list mirrored_lines = entries, mirrored_entries = lines;
    double *scratch = malloc(SCRATCH_ENTRIES * sizeof *scratch);
    bool ok = scratch && gather(&file->array, lines, entries, scratch, out);
    if (ok && file->array.triangle)
        ok = gather(&file->array, mirrored_lines, mirrored_entries, scratch, out);
    free(scratch);
    return ok;
}

static int64_t count_runs(struct index_list axis) {
    int64_t runs = 0;
    for (int64_t i = 0; i < axis.count; i += next_run(axis, i, WIDEST_GAP, LONGEST_SPAN).count)
        runs++;
    return runs;
}

/* Which entries are wanted, and where they go. */
struct wanted_entries {
    int64_t row_count, column_count;
    const int64_t *rows, *columns;
    double *out;
    int64_t stride;
};

static bool are_within(int64_t count, const int64_t *indices, int64_t size) {
    for (int64_t i = 0; i < count; i++)
        if (indices[i] < 0 || indices[i] >= size)
            return false;
    return true;
}

static bool are_consecutive(int64_t count, const int64_t *indices) {
    for (int64_t i = 1; i < count; i++)
        if (indices[i] != indices[0] + i)
            return false;
    return count > 0;
}

/* A symmetric matrix is read along whichever direction its entries lie side by side. */
static bool read_memory(const struct matrix_file *file, bool symmetric,
                        const struct wanted_entries *w) {
    if (!are_within(w->row_count, w->rows, file->size) ||
        !are_within(w->column_count, w->columns, file->size))
        return false;
    bool swaps = symmetric && file->column_stride == 1;
    int64_t down = swaps ? file->column_stride : file->row_stride;
    int64_t across = swaps ? file->row_stride : file->column_stride;
    bool is_run = down == 1 && are_consecutive(w->row_count, w->rows);
    for (int64_t j = 0; j < w->column_count; j++) {
        double *out = w->out + j * w->stride;
        int64_t column = w->columns[j];
        if (file->array.triangle) {
            for (int64_t i = 0; i < w->row_count; i++) {
                int64_t later = max64(w->rows[i], column);
                out[i] = file->values[later * (later + 1) / 2 + min64(w->rows[i], column)];
            }
        } else if (is_run) {
            memcpy(out, file->values + column * across + w->rows[0],
                   (size_t)w->row_count * sizeof *out);
        } else {
            for (int64_t i = 0; i < w->row_count; i++)
                out[i] = file->values[column * across + w->rows[i] * down];
        }
    }
    return true;
}

static bool read_file(const struct matrix_file *file, bool symmetric,
                      const struct wanted_entries *w) {
    struct wanted_index *items =
        malloc((size_t)(w->row_count + w->column_count + 1) * sizeof *items);
    bool ok =
        items && sort_indices(w->row_count, w->rows, 1, file->size, items) &&
        sort_indices(w->column_count, w->columns, w->stride, file->size, items + w->row_count);
    if (ok) {
        struct index_list down = {.count = w->row_count, .items = items};
        struct index_list across = {.count = w->column_count, .items = items + w->row_count};
        bool by_columns = file->array.column_major;
        if (symmetric)
            by_columns = across.count * count_runs(down) <= down.count * count_runs(across);
        if (by_columns)
            ok = read_stored(file, across, down, w->out);
        else
            ok = read_stored(file, down, across, w->out);
    }
    free(items);
    return ok;
}

static bool read_entries(const struct matrix_file *file, bool symmetric, int64_t row_count,
                         const int64_t *rows, int64_t column_count, const int64_t *columns,
                         double *out, int64_t stride) {
    struct wanted_entries wanted = {.row_count = row_count,
                                    .column_count = column_count,
                                    .rows = rows,
                                    .columns = columns,
                                    .out = out,
                                    .stride = stride};
    if (file->values ? read_memory(file, symmetric, &wanted) : read_file(file, symmetric, &wanted))
        return true;
    for (int64_t j = 0; j < column_count; j++)
        for (int64_t i = 0; i < row_count; i++)
            out[i + j * stride] = NAN;
    return false;
}

bool matrix_file_read(const struct matrix_file *file, int64_t row_count, const int64_t *rows,
                      int64_t column_count, const int64_t *columns, double *out, int64_t stride) {
    return read_entries(file, false, row_count, rows, column_count, columns, out, stride);
}

bool matrix_file_read_symmetric(const struct matrix_file *file, int64_t row_count,
                                const int64_t *rows, int64_t column_count, const int64_t *columns,
                                double *out, int64_t stride) {
    return read_entries(file, true, row_count, rows, column_count, columns, out, stride);
}
