#include "io/matrix_file.h"

#include "io/format.h"
#include "io/matrix_open.h"

#include <math.h>
#include <stdlib.h>

/* Reading over a gap of WIDEST_GAP entries costs about as much as another call. */
enum { WIDEST_GAP = 256, LONGEST_SPAN = 4096, SCRATCH_ENTRIES = 1 << 16 };

static bool open_array(struct matrix_file *file, const char *path, enum format format) {
    context *ctx = file->pool.ctx;
    if (!format_open_array(ctx, path, format, &file->array))
        return false;
    file->size = file->array.rows;
    return (file->size == file->array.columns && file->size > 0) ||
           fail(
               ctx, MERCER_ERROR_INPUT,
               "%s has %lld rows and %lld columns, but a precomputed kernel matrix is square; give "
               "K(train, train) alone, and the targets with --target-file",
               path, (long long)file->array.rows, (long long)file->array.columns);
}

struct matrix_file *matrix_file_open(context *ctx, const char *path,
                                     const struct source_settings *settings) {
    struct pool pool = {.ctx = ctx};
    struct matrix_file *file = NEW(&pool, 1, struct matrix_file);
    if (!file)
        return NULL;
    *file = (struct matrix_file){
        .pool = pool, .id_text = {.ctx = ctx}, .array = {.descriptor = -1}, .values = {.ctx = ctx}};
    enum format format = format_detect(path, settings);
    bool ok = false;
    if (format == FORMAT_TEXT)
        ok = matrix_open_text(file, path, settings);
    else if (format == FORMAT_GRM)
        ok = matrix_open_grm(file, path);
    else
        ok = open_array(file, path, format);
    if (ok)
        return file;
    matrix_file_close(file);
    return NULL;
}

void matrix_file_close(struct matrix_file *file) {
    if (!file)
        return;
    array_close(&file->array);
    buffer_release(&file->id_text);
    buffer_release(&file->values);
    pool_release(&file->pool);
}

int64_t matrix_file_size(const struct matrix_file *file) {
    return file->size;
}

const char *const *matrix_file_names(const struct matrix_file *file) {
    return file->names;
}

const char *const *matrix_file_ids(const struct matrix_file *file) {
    return file->ids;
}

double matrix_file_roundoff(const struct matrix_file *file) {
    struct element_type type = file->array.type;
    if (type.kind != 'f' || type.size > 4)
        return 0x1p-53;
    return type.size == 4 ? 0x1p-24 : 0x1p-11;
}

/* The wanted indices along one direction of the file, and the step between them in the output. */
struct index_list {
    int64_t count;
    const int64_t *indices;
    int64_t stride;
};

static struct index_list axis_part(struct index_list axis, int64_t first, int64_t count) {
    return (struct index_list){count, axis.indices + first, axis.stride};
}

/* The indices from `first` that ascend by at most `gap` and span at most `longest`. */
static struct index_list next_run(struct index_list axis, int64_t first, int64_t gap,
                                  int64_t longest) {
    const int64_t *index = axis.indices + first;
    int64_t count = 1;
    while (first + count < axis.count && index[count] >= index[count - 1] &&
           index[count] - index[count - 1] <= gap && index[count] - index[0] < longest)
        count++;
    return axis_part(axis, first, count);
}

static int64_t span(struct index_list run) {
    return run.indices[run.count - 1] - run.indices[0] + 1;
}

static bool copy_rectangle(const struct array *array, struct index_list lines,
                           struct index_list entries, double *scratch, double *out) {
    struct rectangle part = {lines.indices[0], span(lines), entries.indices[0], span(entries)};
    bool ok = array_read(array, part, scratch);
    for (int64_t i = 0; i < lines.count; i++) {
        const double *line = scratch + (lines.indices[i] - part.line) * part.count;
        int64_t last = array->triangle ? lines.indices[i] : INT64_MAX;
        for (int64_t j = 0; j < entries.count && entries.indices[j] <= last; j++)
            out[i * lines.stride + j * entries.stride] =
                ok ? line[entries.indices[j] - part.first] : NAN;
    }
    return ok;
}

static bool gather(const struct array *array, struct index_list lines, struct index_list entries,
                   double *scratch, double *out) {
    bool ok = true;
    for (int64_t j = 0; j < entries.count;) {
        struct index_list run = next_run(entries, j, WIDEST_GAP, LONGEST_SPAN);
        for (int64_t i = 0; i < lines.count;) {
            struct index_list group = next_run(lines, i, 1, SCRATCH_ENTRIES / span(run));
            ok &= copy_rectangle(array, group, run, scratch,
                                 out + i * lines.stride + j * entries.stride);
            i += group.count;
        }
        j += run.count;
    }
    return ok;
}

static bool within(struct index_list axis, int64_t size) {
    for (int64_t i = 0; i < axis.count; i++)
        if (axis.indices[i] < 0 || axis.indices[i] >= size)
            return false;
    return true;
}

static void copy_from_memory(const struct matrix_file *file, struct index_list lines,
                             struct index_list entries, double *out) {
    const double *values = (const double *)(void *)file->values.data + file->offset;
    for (int64_t i = 0; i < lines.count; i++)
        for (int64_t j = 0; j < entries.count; j++)
            out[i * lines.stride + j * entries.stride] =
                values[lines.indices[i] * file->stride + entries.indices[j]];
}

static bool read_stored(const struct matrix_file *file, struct index_list lines,
                        struct index_list entries, double *out) {
    bool ok = within(lines, file->size) && within(entries, file->size);
    if (ok && file->values.data) {
        copy_from_memory(file, lines, entries, out);
        return true;
    }
    double *scratch = ok ? malloc(SCRATCH_ENTRIES * sizeof *scratch) : NULL;
    if (!scratch) {
        for (int64_t i = 0; i < lines.count; i++)
            for (int64_t j = 0; j < entries.count; j++)
                out[i * lines.stride + j * entries.stride] = NAN;
        return false;
    }
    ok = gather(&file->array, lines, entries, scratch, out);
    if (file->array.triangle) {
        struct index_list mirrored_lines = entries, mirrored_entries = lines;
        ok &= gather(&file->array, mirrored_lines, mirrored_entries, scratch, out);
    }
    free(scratch);
    return ok;
}

bool matrix_file_read(const struct matrix_file *file, int64_t row_count, const int64_t *rows,
                      int64_t column_count, const int64_t *columns, double *out, int64_t stride) {
    struct index_list down = {row_count, rows, 1}, across = {column_count, columns, stride};
    return file->array.column_major ? read_stored(file, across, down, out)
                                    : read_stored(file, down, across, out);
}

static int64_t count_runs(struct index_list axis) {
    int64_t runs = 0;
    for (int64_t i = 0; i < axis.count; i += next_run(axis, i, WIDEST_GAP, LONGEST_SPAN).count)
        runs++;
    return runs;
}

bool matrix_file_read_symmetric(const struct matrix_file *file, int64_t row_count,
                                const int64_t *rows, int64_t column_count, const int64_t *columns,
                                double *out, int64_t stride) {
    struct index_list down = {row_count, rows, 1}, across = {column_count, columns, stride};
    bool by_columns = column_count * count_runs(down) <= row_count * count_runs(across);
    return by_columns ? read_stored(file, across, down, out) : read_stored(file, down, across, out);
}
