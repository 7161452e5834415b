#include "io/array/hdf5_dataset.h"

#include "io/array/hdf5_storage.h"
#include "io/reader.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LEAST_CACHE = 32 << 20, LEAST_SLOTS = 10007, MOST_SLOTS = 1000003, LISTED_DATASETS = 8 };

static herr_t spot_version(unsigned depth, const H5E_error2_t *error, void *newer) {
    (void)depth;
    if (error->min_num == H5E_VERSION || (error->desc && strstr(error->desc, "version")))
        *(bool *)newer = true;
    return 0;
}

/* An error handler that notes whether the library met a structure of a version it doesn't know. */
static herr_t watch_versions(hid_t stack, void *newer) {
    return H5Ewalk2(stack, H5E_WALK_UPWARD, spot_version, newer);
}

static bool refuse_newer(context *ctx, const char *path) {
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s was written by a newer HDF5 library than this mercer's %d.%d, or is damaged; "
                "save it in an older form, as h5py does with libver='earliest', or as .npy",
                path, H5_VERS_MAJOR, H5_VERS_MINOR);
}

struct listing {
    int count;
    char first[PATH_MAX], names[1024];
};

static herr_t list_dataset(hid_t root, const char *name, const H5L_info_t *link, void *data) {
    struct listing *listing = data;
    if (link->type != H5L_TYPE_HARD)
        return 0;
    hid_t dataset = H5Dopen2(root, name, H5P_DEFAULT);
    if (dataset < 0)
        return 0;
    hdf5_close(dataset);
    listing->count++;
    if (listing->count == 1)
        snprintf(listing->first, sizeof listing->first, "/%s", name);
    size_t used = strlen(listing->names), room = sizeof listing->names - used;
    if (listing->count > LISTED_DATASETS) {
        snprintf(listing->names + used, room, ", ...");
        return 1; /* ends the visit */
    }
    snprintf(listing->names + used, room, "%s/%s", used ? ", " : "",
             show_text(name, strlen(name)).text);
    return 0;
}

/* Leaves the dataset's name in `found`. */
static hid_t find_dataset(context *ctx, hid_t file, const char *path, const char *name,
                          const bool *newer, char found[PATH_MAX]) {
    hid_t dataset = H5I_INVALID_HID;
    if (name)
        dataset = H5Dopen2(file, name, H5P_DEFAULT);
    bool named_is_newer = *newer;
    struct listing listing = {0};
    if (dataset < 0)
        H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, list_dataset, &listing);
    if (!name && listing.count == 1)
        dataset = H5Dopen2(file, listing.first, H5P_DEFAULT);
    snprintf(found, PATH_MAX, "%s", name ? name : listing.first);
    if (dataset >= 0)
        return dataset;
    if (named_is_newer || (*newer && listing.count == 0))
        refuse_newer(ctx, path);
    else if (listing.count == 0)
        fail(ctx, MERCER_ERROR_INPUT, "%s holds no dataset that can be read", path);
    else if (name)
        fail(ctx, MERCER_ERROR_INPUT, "%s has no dataset %s; it has %s", path, name, listing.names);
    else
        fail(ctx, MERCER_ERROR_INPUT, "%s holds several datasets (%s); name one, as in %s:%s", path,
             listing.names, path, show_text(listing.first, strlen(listing.first)).text);
    return -1;
}

static bool read_shape(context *ctx, const char *path, hid_t dataset, struct array *array) {
    hid_t space = H5Dget_space(dataset);
    int dimensions = H5Sget_simple_extent_ndims(space);
    hsize_t shape[2] = {1, 1};
    bool ok =
        dimensions >= 1 && dimensions <= 2 && H5Sget_simple_extent_dims(space, shape, NULL) >= 0;
    hdf5_close(space);
    if (!ok)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s: the dataset has %d dimensions; save it with a row per point", path,
                    dimensions);
    if ((double)shape[0] * (double)shape[1] > 0x1p58 || (shape[0] | shape[1]) >> 58)
        return fail(ctx, MERCER_ERROR_INPUT, "%s: the dataset's size is damaged; save it again",
                    path);
    array->rows = (int64_t)shape[0];
    array->columns = (int64_t)shape[1];
    return true;
}

/* Is it laid out as one of this machine's own types, perhaps in the other byte order? */
static bool is_plain(hid_t stored) {
    const hid_t plain[] = {H5T_NATIVE_DOUBLE, H5T_NATIVE_FLOAT, H5T_NATIVE_INT8,  H5T_NATIVE_INT16,
                           H5T_NATIVE_INT32,  H5T_NATIVE_INT64, H5T_NATIVE_UINT8, H5T_NATIVE_UINT16,
                           H5T_NATIVE_UINT32, H5T_NATIVE_UINT64};
    hid_t native = H5Tcopy(stored);
    bool found = false;
    if (H5Tset_order(native, H5Tget_order(H5T_NATIVE_DOUBLE)) >= 0)
        for (int64_t i = 0; i < COUNT_OF(plain); i++)
            found |= H5Tequal(native, plain[i]) > 0;
    hdf5_close(native);
    return found;
}

static bool read_type(context *ctx, const char *path, hid_t dataset, struct array *array,
                      bool *plain) {
    hid_t stored = H5Dget_type(dataset);
    H5T_class_t class = H5Tget_class(stored);
    /* h5py stores booleans as an enumeration. */
    bool numeric = class == H5T_FLOAT || class == H5T_INTEGER ||
                   (class == H5T_ENUM && H5Tget_nmembers(stored) == 2);
    if (numeric) {
        bool big_endian = H5Tget_order(stored) == H5T_ORDER_BE;
        array->type = (struct element_type){.kind = 'f',
                                            .size = (int)H5Tget_size(stored),
                                            .swapped = big_endian != host_is_big_endian()};
        if (class != H5T_FLOAT)
            array->type.kind = H5Tget_sign(stored) == H5T_SGN_NONE ? 'u' : 'i';
        *plain = is_plain(stored);
    }
    hdf5_close(stored);
    return numeric || fail(ctx, MERCER_ERROR_INPUT,
                           "%s: the dataset holds text, records or complex numbers; save a plain "
                           "array of real numbers",
                           path);
}

/* A chunk that the cache cannot hold is unpacked again for each read. So it holds two, and within
 * an eighth of the rank's memory all those that a row or a column crosses. */
static hid_t cached_access(const context *ctx, hid_t dataset, const struct array *array,
                           double chunk_bytes) {
    hsize_t chunk[2] = {1, 1};
    hid_t creation = H5Dget_create_plist(dataset);
    double crossed = 1;
    if (H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, 2, chunk) == 2) {
        double down = ceil((double)array->rows / (double)chunk[0]);
        double across = ceil((double)array->columns / (double)chunk[1]);
        /* The points are taken to lie along the longer side. */
        crossed = array->rows >= array->columns ? across : down;
    }
    hdf5_close(creation);
    double spare = ctx->memory_budget / fmax(ctx->node_ranks, 1) / 8;
    double bytes =
        fmax(fmax(LEAST_CACHE, 2 * chunk_bytes), fmin((crossed + 1) * chunk_bytes, spare));
    size_t slots = (size_t)fmin(fmax(LEAST_SLOTS, 10 * crossed + 1), MOST_SLOTS);
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, slots, (size_t)fmin(bytes, 0x1p40), H5D_CHUNK_CACHE_W0_DEFAULT);
    return access;
}

/* A link may have led to another file than the one that was opened. */
static bool open_in_place(context *ctx, hid_t dataset, haddr_t offset, struct array *array) {
    char path[PATH_MAX] = "";
    int64_t size = 0;
    H5Fget_name(dataset, path, sizeof path);
    if (!array_open_file(ctx, path, array, &size))
        return false;
    if (offset > (haddr_t)size ||
        array->rows * array->columns * array->type.size > size - (int64_t)offset)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s is truncated: it ends before its dataset does; save it again", path);
    array->offset = (int64_t)offset;
    return true;
}

/* Opens the dataset in place if it can. If not, sets `*access` for the library to read it with. */
static bool describe_dataset(context *ctx, const char *path, hid_t dataset, struct array *array,
                             hid_t *access) {
    bool plain = false;
    double chunk_bytes = 0;
    if (!read_shape(ctx, path, dataset, array) || !read_type(ctx, path, dataset, array, &plain) ||
        !hdf5_check_storage(ctx, path, dataset, &chunk_bytes))
        return false;
    array->matlab = H5Aexists(dataset, "MATLAB_class") > 0;
    haddr_t offset = HADDR_UNDEF;
    if (plain && H5Dget_storage_size(dataset) > 0)
        offset = H5Dget_offset(dataset);
    if (offset != HADDR_UNDEF)
        return open_in_place(ctx, dataset, offset, array);
    *access = cached_access(ctx, dataset, array, chunk_bytes);
    return true;
}

bool hdf5_dataset_open(context *ctx, const char *path, const char *name, struct array *array) {
    *array = (struct array){.descriptor = -1};
    int64_t size = 0;
    if (!array_open_file(ctx, path, array, &size))
        return false;
    array_close(array);
    struct hdf5_handler handler = hdf5_silence();
    bool newer = false;
    H5Eset_auto2(H5E_DEFAULT, watch_versions, &newer);
    hid_t file = hdf5_open_to_read(path);
    if (file < 0 && newer)
        refuse_newer(ctx, path);
    else if (file < 0)
        fail(ctx, MERCER_ERROR_INPUT,
             "%s is not an HDF5 file, or is truncated or damaged; save it again", path);
    char found[PATH_MAX];
    hid_t dataset = H5I_INVALID_HID;
    if (file >= 0)
        dataset = find_dataset(ctx, file, path, name, &newer, found);
    hid_t access = H5P_DEFAULT;
    bool ok = dataset >= 0 && describe_dataset(ctx, path, dataset, array, &access);
    hdf5_close(dataset);
    if (access != H5P_DEFAULT) { /* a cache is set only as a dataset is opened */
        array->dataset = H5Dopen2(file, found, access);
        ok = array->dataset >= 0 ||
             fail(ctx, MERCER_ERROR_INPUT, "%s changed while it was read; run again", path);
    }
    hdf5_close(access);
    hdf5_close(file);
    hdf5_restore(handler);
    return ok;
}
