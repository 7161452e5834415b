#include "io/array/hdf5_storage.h"

#include "core/memory/pool.h"
#include "io/reader.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DEEPEST_SOURCE = 8 };

struct inspection {
    context *ctx;
    const char *path;
    double chunk_bytes;
    int depth;
};

/* A dataset, and the corners of the box in it that is wanted. */
struct stored_part {
    hid_t dataset, creation;
    const char *subject; /* for messages */
    int rank;
    hsize_t first[H5S_MAX_RANK], last[H5S_MAX_RANK];
};

static bool check_dataset(struct inspection *inspection, hid_t dataset, hid_t selection,
                          const char *subject);

static bool check_filters(const struct inspection *inspection, const struct stored_part *part) {
    for (int i = 0; i < H5Pget_nfilters(part->creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter = H5Pget_filter2(part->creation, (unsigned)i, NULL, NULL, NULL,
                                             sizeof name - 1, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return fail(inspection->ctx, MERCER_ERROR_INPUT,
                        "%s: %s needs the filter '%s' (%d), which this HDF5 lacks; save it with "
                        "gzip or no compression, or set HDF5_PLUGIN_PATH",
                        inspection->path, part->subject, show_text(name, strlen(name)).text,
                        (int)filter);
    }
    return true;
}

static bool gaps_are_missing(const struct stored_part *part) {
    double fill = 0;
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    H5Pget_fill_time(part->creation, &time);
    return time != H5D_FILL_TIME_NEVER &&
           H5Pget_fill_value(part->creation, H5T_NATIVE_DOUBLE, &fill) >= 0 && isnan(fill);
}

/* Steps `at` to the corner of the part's next chunk, last dimension first. False at the end. */
static bool next_chunk(const struct stored_part *part, const hsize_t *chunk, hsize_t *at) {
    for (int d = part->rank - 1; d >= 0; d--) {
        if (part->last[d] - at[d] >= chunk[d]) {
            at[d] += chunk[d];
            return true;
        }
        at[d] = part->first[d] - part->first[d] % chunk[d];
    }
    return false;
}

/* Stops at the first gap, so the time is linear in the file whatever shape it claims. */
static bool check_chunks(struct inspection *inspection, const struct stored_part *part) {
    hsize_t chunk[H5S_MAX_RANK] = {0}, at[H5S_MAX_RANK] = {0};
    hid_t type = H5Dget_type(part->dataset);
    double bytes = (double)H5Tget_size(type);
    hdf5_close(type);
    H5Pget_chunk(part->creation, part->rank, chunk);
    for (int d = 0; d < part->rank; d++) {
        if (chunk[d] == 0)
            return fail(inspection->ctx, MERCER_ERROR_INPUT, "%s: %s is damaged; save it again",
                        inspection->path, part->subject);
        at[d] = part->first[d] - part->first[d] % chunk[d];
        bytes *= (double)chunk[d];
    }
    inspection->chunk_bytes = fmax(inspection->chunk_bytes, bytes);
    if (gaps_are_missing(part))
        return true;
    do {
        hsize_t stored = 0;
        if (H5Dget_chunk_storage_size(part->dataset, at, &stored) < 0 || stored == 0)
            return fail(inspection->ctx, MERCER_ERROR_INPUT,
                        "%s: %s is incomplete: its chunk at row %llu, column %llu was never "
                        "written; write every entry, zeros too, or cut it to the rows that it has",
                        inspection->path, part->subject, (unsigned long long)at[0] + 1,
                        (unsigned long long)at[1] + 1);
    } while (next_chunk(part, chunk, at));
    return true;
}

/* A raw file that is absent fails when it is read, but a short one is padded with zeros. */
static bool check_raw_files(const struct inspection *inspection, const struct stored_part *part) {
    hsize_t left = H5Dget_storage_size(part->dataset);
    for (int i = 0; i < H5Pget_external_count(part->creation); i++) {
        if (left == 0)
            break;
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t size = 0;
        struct stat status;
        H5Pget_external(part->creation, (unsigned)i, sizeof name - 1, name, &offset, &size);
        if (size > left)
            size = left;
        left -= size;
        if ((name[0] == '/' || !getenv("HDF5_EXTFILE_PREFIX")) && stat(name, &status) == 0 &&
            (double)status.st_size < (double)offset + (double)size)
            return fail(inspection->ctx, MERCER_ERROR_INPUT,
                        "%s: %s keeps its numbers in %s, which is truncated; save it again",
                        inspection->path, part->subject, name);
    }
    return true;
}

static hid_t open_in(struct pool *pool, const char *folder, size_t length, const char *name) {
    const char *path = pool_format(pool, "%.*s/%s", (int)length, folder, name);
    if (!path)
        return H5I_INVALID_HID;
    return hdf5_open_to_read(path);
}

static hid_t open_beside(struct pool *pool, const char *file, const char *name) {
    const char *slash = strrchr(file, '/');
    if (!slash)
        return H5I_INVALID_HID;
    return open_in(pool, file, (size_t)(slash - file), name);
}

/* HDF5_VDS_PREFIX lists folders, or names one below that of the `parent` file. */
static hid_t open_by_prefix(struct pool *pool, const char *parent, const char *name) {
    static const char origin[] = "${ORIGIN}";
    const char *prefix = getenv("HDF5_VDS_PREFIX");
    if (!prefix)
        return H5I_INVALID_HID;
    for (const char *at = prefix; *at; at += strspn(at, ":")) {
        size_t length = strcspn(at, ":");
        hid_t file = open_in(pool, at, length, name);
        if (file >= 0)
            return file;
        at += length;
    }
    if (strncmp(prefix, origin, strlen(origin)) != 0)
        return H5I_INVALID_HID;
    const char *below = pool_format(pool, "%s/%s", prefix + strlen(origin), name);
    if (!below)
        return H5I_INVALID_HID;
    return open_beside(pool, parent, below);
}

/* Looks where the library does, in its order. It has no call that tells what it found. */
static hid_t open_source_file(struct pool *pool, hid_t dataset, const char *name) {
    if (strcmp(name, ".") == 0)
        return H5Iget_file_id(dataset);
    if (name[0] == '/') {
        hid_t named = hdf5_open_to_read(name);
        if (named >= 0)
            return named;
        name = strrchr(name, '/') + 1;
    }
    char own[PATH_MAX] = "./", real[PATH_MAX];
    H5Fget_name(dataset, own + 2, sizeof own - 2);
    const char *parent = own[2] == '/' ? own + 2 : own;
    hid_t file = open_by_prefix(pool, parent, name);
    if (file < 0)
        file = open_beside(pool, parent, name);
    if (file < 0)
        file = hdf5_open_to_read(name);
    if (file < 0 && realpath(parent, real))
        file = open_beside(pool, real, name);
    return file;
}

/* Turns %% into %. False for a pattern with %b, whose files set the dataset's size. */
static bool make_literal(char *name) {
    char *out = name;
    for (; *name; name++) {
        if (*name == '%') {
            name++;
            if (*name != '%')
                return false;
        }
        *out++ = *name;
    }
    *out = '\0';
    return true;
}

static bool check_source(struct inspection *inspection, const struct stored_part *part,
                         size_t index) {
    char file_name[PATH_MAX] = "", name[PATH_MAX] = "";
    H5Pget_virtual_filename(part->creation, index, file_name, sizeof file_name - 1);
    H5Pget_virtual_dsetname(part->creation, index, name, sizeof name - 1);
    if (!make_literal(file_name) || !make_literal(name))
        return true;
    struct pool pool = {.ctx = inspection->ctx};
    const char *subject = pool_format(&pool, "the virtual dataset's source %s:%s", file_name, name);
    hid_t file = open_source_file(&pool, part->dataset, file_name);
    hid_t source = H5I_INVALID_HID;
    if (file >= 0)
        source = H5Dopen2(file, name, H5P_DEFAULT);
    hid_t selection = H5Pget_virtual_srcspace(part->creation, index);
    if (subject && source < 0)
        fail(inspection->ctx, MERCER_ERROR_INPUT,
             "%s: %s is missing or cannot be read; put it back, where every node sees it",
             inspection->path, subject);
    bool ok = subject && source >= 0 && check_dataset(inspection, source, selection, subject);
    hdf5_close(selection);
    hdf5_close(source);
    hdf5_close(file);
    pool_release(&pool);
    return ok;
}

static bool check_sources(struct inspection *inspection, const struct stored_part *part) {
    if (inspection->depth == DEEPEST_SOURCE)
        return fail(inspection->ctx, MERCER_ERROR_INPUT,
                    "%s: its virtual datasets form a circle, or more than %d levels; save a plain "
                    "dataset",
                    inspection->path, DEEPEST_SOURCE);
    size_t count = 0;
    double wanted = 1, mapped = 0;
    for (int d = 0; d < part->rank; d++)
        wanted *= (double)(part->last[d] - part->first[d] + 1);
    H5Pget_virtual_count(part->creation, &count);
    bool ok = true;
    inspection->depth++;
    for (size_t i = 0; ok && i < count; i++) {
        hid_t place = H5Pget_virtual_vspace(part->creation, i);
        hssize_t entries = H5Sget_select_npoints(place); /* negative if unlimited */
        mapped += entries < 0 ? wanted : (double)entries;
        hdf5_close(place);
        ok = check_source(inspection, part, i);
    }
    inspection->depth--;
    if (!ok)
        return false;
    return mapped >= wanted || gaps_are_missing(part) ||
           fail(inspection->ctx, MERCER_ERROR_INPUT,
                "%s: %s is incomplete: only %.0f of its %.0f entries have a virtual "
                "source; map them all",
                inspection->path, part->subject, mapped, wanted);
}

static bool check_layout(struct inspection *inspection, const struct stored_part *part) {
    H5D_layout_t layout = H5Pget_layout(part->creation);
    if (layout == H5D_VIRTUAL)
        return check_sources(inspection, part);
    if (H5Pget_external_count(part->creation) > 0)
        return check_raw_files(inspection, part);
    if (H5Dget_storage_size(part->dataset) == 0)
        return fail(inspection->ctx, MERCER_ERROR_INPUT,
                    "%s: %s was created but never written; save it again", inspection->path,
                    part->subject);
    return layout != H5D_CHUNKED || check_chunks(inspection, part);
}

/* A negative `selection` is all of it. */
static bool check_dataset(struct inspection *inspection, hid_t dataset, hid_t selection,
                          const char *subject) {
    hsize_t shape[H5S_MAX_RANK] = {0};
    hid_t space = H5Dget_space(dataset);
    struct stored_part part = {.dataset = dataset,
                               .subject = subject,
                               .rank = H5Sget_simple_extent_dims(space, shape, NULL)};
    hdf5_close(space);
    bool boxed = selection >= 0 && H5Sget_select_type(selection) == H5S_SEL_HYPERSLABS &&
                 H5Sget_select_npoints(selection) > 0 &&
                 H5Sget_simple_extent_ndims(selection) == part.rank &&
                 H5Sget_select_bounds(selection, part.first, part.last) >= 0;
    for (int d = 0; d < part.rank; d++) {
        if (boxed && part.last[d] >= shape[d])
            return fail(inspection->ctx, MERCER_ERROR_INPUT,
                        "%s: %s is smaller than the part that is taken from it; write the rest",
                        inspection->path, subject);
        if (shape[d] == 0)
            return true;
        if (!boxed)
            part.last[d] = shape[d] - 1;
    }
    part.creation = H5Dget_create_plist(dataset);
    bool ok = check_filters(inspection, &part) && check_layout(inspection, &part);
    hdf5_close(part.creation);
    return ok;
}

bool hdf5_check_storage(context *ctx, const char *path, hid_t dataset, double *chunk_bytes) {
    struct inspection inspection = {.ctx = ctx, .path = path};
    bool ok = check_dataset(&inspection, dataset, -1, "the dataset");
    *chunk_bytes = inspection.chunk_bytes;
    return ok;
}
