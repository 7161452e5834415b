#include "io/matrix_file.h"

#include "core/collective.h"
#include "io/format.h"
#include "io/matrix/stored.h"
#include "io/text/libsvm.h"

#include <math.h>

/* GCTA's lower triangle of float32 by rows, with the ids in the .grm.id beside it. */
static bool open_grm(struct matrix_file *file, const char *path) {
    int64_t bytes = 0;
    if (!array_open_file(file->pool.ctx, path, &file->array, &bytes))
        return false;
    int64_t n = (int64_t)sqrt((double)bytes / 2);
    if (n == 0 || 2 * n * (n + 1) != bytes)
        return fail(file->pool.ctx, MERCER_ERROR_INPUT,
                    "%s is truncated or is no .grm.bin file: its %lld bytes are not a triangle of "
                    "4-byte numbers; write it again",
                    path, (long long)bytes);
    file->size = file->array.rows = file->array.columns = n;
    file->array.triangle = true;
    file->array.type =
        (struct element_type){.kind = 'f', .size = 4, .swapped = host_is_big_endian()};
    file->roundoff = 0x1p-24;
    return true;
}

static bool open_array(struct matrix_file *file, const char *path, enum format format) {
    if (!format_open_array(file->pool.ctx, path, format, &file->array))
        return false;
    file->size = file->array.rows;
    struct element_type type = file->array.type;
    if (type.kind == 'f' && type.size <= 4)
        file->roundoff = type.size == 4 ? 0x1p-24 : 0x1p-11;
    return matrix_check_square(file, path, file->array.columns, false, false);
}

static bool open_entries(struct matrix_file *file, const char *path, enum format format,
                         const struct source_settings *settings) {
    if (format == FORMAT_TEXT || format == FORMAT_GRM_LIST)
        return matrix_read_text(file, path, format == FORMAT_GRM_LIST, settings);
    if (format == FORMAT_GRM)
        return open_grm(file, path);
    return open_array(file, path, format);
}

static struct matrix_file *create_empty(context *ctx) {
    struct pool pool = {.ctx = ctx};
    struct matrix_file *file = NEW(&pool, 1, struct matrix_file);
    if (!file)
        return NULL;
    *file = (struct matrix_file){.pool = pool,
                                 .roundoff = 0x1p-53,
                                 .id_text = {.ctx = ctx},
                                 .name_text = {.ctx = ctx},
                                 .labels = {.ctx = ctx},
                                 .array = {.descriptor = -1},
                                 .held = {.ctx = ctx},
                                 .column_stride = 1};
    return file;
}

struct matrix_file *matrix_file_borrow(context *ctx, int64_t size, const double *values,
                                       int64_t row_stride, int64_t column_stride) {
    struct matrix_file *file = create_empty(ctx);
    if (file) {
        file->size = size;
        file->values = values;
        file->row_stride = row_stride;
        file->column_stride = column_stride;
    }
    return file;
}

struct matrix_file *matrix_file_open(context *ctx, const char *path,
                                     const struct source_settings *settings) {
    struct matrix_file *file = create_empty(ctx);
    enum format format = FORMAT_TEXT;
    if (ctx->rank == 0)
        format = format_detect(path, settings);
    broadcast(ctx, &format, sizeof format, 0);
    bool ok = agree(ctx) && file && open_entries(file, path, format, settings);
    if (ok && !file->ids)
        ok = matrix_read_ids(file, path, settings);
    if (agree(ctx) && ok)
        return file;
    matrix_file_close(file);
    return NULL;
}

void matrix_file_close(struct matrix_file *file) {
    if (!file)
        return;
    array_close(&file->array);
    buffer_release(&file->id_text);
    buffer_release(&file->labels);
    buffer_release(&file->name_text);
    buffer_release(&file->held);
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

const char *const *matrix_file_full_ids(const struct matrix_file *file) {
    return file->full_ids;
}

const char *matrix_file_id_path(const struct matrix_file *file) {
    return file->id_path;
}

bool matrix_file_has_labels(const struct matrix_file *file) {
    return file->labelled;
}

struct source *matrix_file_take_labels(struct matrix_file *file, const char *name) {
    return libsvm_labels_create(name, &file->labels);
}

double matrix_file_roundoff(const struct matrix_file *file) {
    return file->roundoff;
}

struct matrix_entries matrix_file_in_memory(const struct matrix_file *file) {
    return (struct matrix_entries){.values = file->array.triangle ? NULL : file->values,
                                   .row_stride = file->row_stride,
                                   .column_stride = file->column_stride};
}
