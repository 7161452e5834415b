/* Rank 0 gathers the model a batch of centres at a time, and writes it. */
#include "core/collective.h"
#include "core/report.h"
#include "io/array/hdf5_util.h"
#include "io/atomic_file.h"
#include "model/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_VALUES = 1 << 20 };

struct saving {
    const model *m;
    const char *path;
    struct archive_image *image; /* takes the place of the file, if it is set */
    struct atomic_file output;
    hid_t file;
    struct contents contents;
    int64_t entries;
};

static bool check(const struct saving *saving, bool written) {
    return written ||
           fail_because(saving->m->ctx, MERCER_REASON_FILE,
                        "cannot write the model to %s: %s; free some space, or choose another "
                        "place",
                        saving->path, strerror(errno ? errno : EIO));
}

static char *metadata_text(const struct saving *saving, struct pool *pool) {
    const model *m = saving->m;
    json_t *metadata = json_pack(
        "{s:s, s:s, s:o, s:I, s:I, s:I, s:I, s:O, s:o}", "written_by", MERCER_VERSION, "command",
        m->kind->name, "kernel", json_from_text(kernel_text(&m->kernel, pool, true)), "centers",
        (json_int_t)m->layout.total, "entries", (json_int_t)saving->entries, "functions",
        (json_int_t)m->width, "extras", (json_int_t)m->extra_count, "settings", m->settings,
        "schema", schema_to_json(&m->schema));
    char *dumped = json_dumps(metadata, JSON_COMPACT);
    char *text = dumped ? pool_format(pool, "%s", dumped) : NULL;
    free(dumped);
    json_decref(metadata);
    return text;
}

/* HDF5 cannot close a file after a failed write, so first see that there is room. */
static bool has_room(const struct saving *saving, size_t text_size) {
    const model *m = saving->m;
    int64_t width = center_values(&saving->contents.centers);
    int64_t values =
        (m->layout.total + 1) * (width + m->width + m->extra_count) + 2 * saving->entries;
    if (m->attachment)
        text_size += strlen(m->attachment);
    errno = posix_fallocate(fileno(saving->output.stream), 0,
                            (off_t)(values * 8 + values / 4 + (int64_t)text_size + 16384));
    return errno == 0 || errno == EOPNOTSUPP || errno == EINVAL;
}

static bool create_file(struct saving *saving, size_t text_size) {
    context *ctx = saving->m->ctx;
    if (saving->image) {
        saving->file = archive_create_image(saving->image);
        return true;
    }
    if (!atomic_file_open(ctx, saving->path, &saving->output))
        return false;
    if (!saving->output.temporary)
        return fail(ctx, MERCER_ERROR_USAGE, "a model cannot go to %s; name an ordinary file",
                    saving->path);
    if (!check(saving, has_room(saving, text_size)))
        return false;
    if (hdf5_insists_on_locks())
        atomic_file_unlock(&saving->output);
    saving->file = archive_create(saving->output.temporary);
    return true;
}

/* All but the rows of the arrays that have one for each centre. */
static bool write_outline(const struct saving *saving, const char *metadata) {
    const model *m = saving->m;
    const struct contents *contents = &saving->contents;
    hid_t file = saving->file;
    bool ok = archive_write_integer(file, "format_version", FORMAT_VERSION) &&
              archive_write_text(file, "metadata", metadata) &&
              archive_add(file, contents->offsets) &&
              archive_write(file, contents->offsets, 0, m->width, m->offsets) &&
              archive_add(file, contents->coefficients) && archive_add(file, contents->extras);
    for (int64_t i = 0; ok && i < contents->centers.count; i++)
        ok = archive_add(file, contents->centers.arrays[i]);
    if (ok && m->attachment)
        ok = archive_write_text(file, "attachment", m->attachment);
    return ok;
}

static bool begin(struct saving *saving) {
    struct pool pool = {.ctx = saving->m->ctx};
    const char *metadata = metadata_text(saving, &pool);
    bool ok = check(saving, metadata != NULL) && create_file(saving, strlen(metadata)) &&
              check(saving, write_outline(saving, metadata));
    pool_release(&pool);
    return ok;
}

static bool write_columns(const struct saving *saving, struct pool *pool, const struct route *route,
                          struct archive_array array, int64_t first, const double *owned) {
    double *columns = NEW(pool, route->wanted * array.columns, double);
    double *rows = NEW(pool, route->wanted * array.columns, double);
    if (!agree(pool->ctx) || !route_fetch_columns(route, array.columns, owned, columns))
        return false;
    transpose(array.columns, route->wanted, columns, rows);
    check(saving, archive_write(saving->file, array, first, route->wanted, rows));
    return agree(pool->ctx);
}

static bool write_batch(struct saving *saving, int64_t first, int64_t count) {
    const model *m = saving->m;
    struct pool pool = {.ctx = m->ctx};
    struct route route;
    struct points points;
    bool ok = route_create_run(&pool, &m->layout, first, m->ctx->rank == 0 ? count : 0, &route) &&
              points_fetch(&pool, &route, &m->centers, &points);
    if (ok && m->ctx->rank == 0)
        check(saving,
              centers_write(saving->file, &saving->contents.centers, &pool, first, &points));
    ok = ok &&
         write_columns(saving, &pool, &route, saving->contents.coefficients, first,
                       model_saved_values(m)) &&
         write_columns(saving, &pool, &route, saving->contents.extras, first, m->extras);
    pool_release(&pool);
    return ok;
}

static bool save(const model *m, const char *path, struct archive_image *image) {
    context *ctx = m->ctx;
    int64_t n = m->layout.total;
    struct saving saving = {.m = m, .path = path, .image = image, .file = -1};
    saving.entries = count_across(ctx, points_items(&m->centers));
    saving.contents = model_contents(m, saving.entries);
    int64_t width = center_values(&saving.contents.centers) + 2 * saving.entries / max64(n, 1);
    int64_t step = max64(1, BATCH_VALUES / (1 + width + m->width + m->extra_count));
    struct hdf5_handler handler = hdf5_silence();
    if (ctx->rank == 0)
        begin(&saving);
    bool ok = agree(ctx);
    for (int64_t first = 0; ok && first < max64(n, 1); first += step)
        ok = write_batch(&saving, first, min64(step, n - first));
    bool closed = saving.file >= 0 && check(&saving, H5Fclose(saving.file) >= 0);
    if (ok && closed && !image)
        atomic_file_commit(&saving.output);
    atomic_file_discard(&saving.output);
    hdf5_restore(handler);
    return agree(ctx);
}

bool model_save(const model *m, const char *path) {
    return save(m, path, NULL);
}

bool model_save_image(const model *m, struct archive_image *image) {
    return save(m, "memory", image);
}
