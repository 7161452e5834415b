#include "io/array/hdf5_dataset.h"

#include "io/reader.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { CACHE_BYTES = 32 << 20, CACHE_SLOTS = 10007, LISTED_DATASETS = 8 };

struct listing {
    int count;
    char first[PATH_MAX], names[1024];
};

static herr_t list_dataset(hid_t root, const char *name, const H5L_info_t *link, void *data) {
    struct listing *listing = data;
    hid_t dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(root, name, H5P_DEFAULT) : -1;
    if (dataset < 0)
        return 0;
    hdf5_close(dataset);
    if (listing->count++ == 0)
        snprintf(listing->first, sizeof listing->first, "/%s", name);
    bool full = listing->count > LISTED_DATASETS;
    size_t used = strlen(listing->names);
    snprintf(listing->names + used, sizeof listing->names - used, "%s%s%s", used ? ", " : "",
             full ? "" : "/", full ? "..." : show_text(name, strlen(name)).text);
    return full;
}

static hid_t find_dataset(context *ctx, hid_t file, const char *path, const char *name) {
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, CACHE_SLOTS, CACHE_BYTES, H5D_CHUNK_CACHE_W0_DEFAULT);
    hid_t dataset = name ? H5Dopen2(file, name, access) : -1;
    struct listing listing = {0};
    if (dataset < 0)
        H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, list_dataset, &listing);
    if (!name && listing.count == 1)
        dataset = H5Dopen2(file, listing.first, access);
    hdf5_close(access);
    if (dataset >= 0)
        return dataset;
    if (listing.count == 0)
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
        array->type =
            (struct element_type){'f', (int)H5Tget_size(stored),
                                  (H5Tget_order(stored) == H5T_ORDER_BE) != host_is_big_endian()};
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

static bool check_storage(context *ctx, const char *path, hid_t dataset,
                          const struct array *array) {
    hid_t creation = H5Dget_create_plist(dataset);
    H5D_layout_t layout = H5Pget_layout(creation);
    bool here =
        (layout == H5D_CONTIGUOUS || layout == H5D_CHUNKED) && H5Pget_external_count(creation) == 0;
    bool ok = true;
    for (int i = 0; ok && i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name - 1, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            ok = fail(ctx, MERCER_ERROR_INPUT,
                      "%s: the dataset needs the filter '%s' (%d), which this HDF5 lacks; save it "
                      "with gzip or no compression, or set HDF5_PLUGIN_PATH",
                      path, show_text(name, strlen(name)).text, (int)filter);
    }
    hdf5_close(creation);
    if (ok && here && array->rows * array->columns > 0 && H5Dget_storage_size(dataset) == 0)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s: the dataset was created but never written; save it again", path);
    return ok;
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

static bool describe_dataset(context *ctx, const char *path, hid_t dataset, struct array *array) {
    bool plain = false;
    if (!read_shape(ctx, path, dataset, array) || !read_type(ctx, path, dataset, array, &plain) ||
        !check_storage(ctx, path, dataset, array))
        return false;
    haddr_t offset = plain && H5Dget_storage_size(dataset) ? H5Dget_offset(dataset) : HADDR_UNDEF;
    if (offset != HADDR_UNDEF)
        return open_in_place(ctx, dataset, offset, array);
    array->dataset = dataset;
    H5Iinc_ref(dataset);
    return true;
}

bool hdf5_dataset_open(context *ctx, const char *path, const char *name, struct array *array) {
    *array = (struct array){.descriptor = -1};
    int64_t size = 0;
    if (!array_open_file(ctx, path, array, &size))
        return false;
    array_close(array);
    struct hdf5_handler handler = hdf5_silence();
    hid_t file = hdf5_open_to_read(path);
    if (file < 0)
        fail(ctx, MERCER_ERROR_INPUT,
             "%s is not an HDF5 file, or is truncated or damaged; save it again", path);
    hid_t dataset = file < 0 ? -1 : find_dataset(ctx, file, path, name);
    bool ok = dataset >= 0 && describe_dataset(ctx, path, dataset, array);
    hdf5_close(dataset);
    hdf5_close(file);
    hdf5_restore(handler);
    return ok;
}
