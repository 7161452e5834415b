#include "model/archive.h"

#include <string.h>

enum { CHUNK_VALUES = 1 << 15 };

hid_t archive_create(const char *path) {
    return archive_create_with(path, hdf5_unlocked_access());
}

hid_t archive_create_with(const char *path, hid_t access) {
    /* From the 1.10 format on, HDF5's own structures carry checksums too. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hdf5_close(access);
    return file;
}

static int dimensions(struct archive_array array) {
    return array.columns == VECTOR ? 1 : 2;
}

static hid_t create_dataset(hid_t file, const char *name, hid_t type, int rank,
                            const hsize_t *shape, const hsize_t *chunk) {
    hid_t space = H5Screate_simple(rank, shape, NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_obj_track_times(layout, 0);
    hid_t dataset = -1;
    if (!chunk || (H5Pset_chunk(layout, rank, chunk) >= 0 && H5Pset_fletcher32(layout) >= 0))
        dataset = H5Dcreate2(file, name, type, space, links, layout, H5P_DEFAULT);
    hdf5_close(layout);
    hdf5_close(links);
    hdf5_close(space);
    return dataset;
}

bool archive_add(hid_t file, struct archive_array array) {
    int64_t width = archive_row_values(array);
    hid_t type = array.element == ELEMENT_INT64 ? H5T_STD_I64LE : H5T_IEEE_F64LE;
    hsize_t shape[] = {(hsize_t)array.rows, (hsize_t)width};
    hid_t dataset = -1;
    if (array.rows == 0 || width == 0) {
        dataset = create_dataset(file, array.name, type, dimensions(array), shape, NULL);
    } else {
        /* Chunks of equal height, so that the last one is not mostly padding. */
        int64_t chunks = ceil_div(array.rows, max64(1, CHUNK_VALUES / width));
        hsize_t chunk[] = {(hsize_t)ceil_div(array.rows, chunks), (hsize_t)width};
        dataset = create_dataset(file, array.name, type, dimensions(array), shape, chunk);
    }
    return dataset >= 0 && H5Dclose(dataset) >= 0;
}

bool archive_has(hid_t file, struct archive_array array) {
    hid_t dataset = H5Dopen2(file, array.name, H5P_DEFAULT);
    hid_t space = H5Dget_space(dataset);
    hsize_t shape[] = {0, 1};
    bool ok = H5Sget_simple_extent_ndims(space) == dimensions(array) &&
              H5Sget_simple_extent_dims(space, shape, NULL) >= 0 &&
              shape[0] == (hsize_t)array.rows && shape[1] == (hsize_t)archive_row_values(array) &&
              (double)H5Dget_storage_size(dataset) >= 8 * (double)shape[0] * (double)shape[1];
    hdf5_close(space);
    hdf5_close(dataset);
    return ok;
}

static bool transfer(hid_t file, struct archive_array array, int64_t first, int64_t count,
                     const void *from, void *to) {
    if (count == 0 || archive_row_values(array) == 0)
        return true;
    hsize_t start[] = {(hsize_t)first, 0};
    hsize_t shape[] = {(hsize_t)count, (hsize_t)archive_row_values(array)};
    hid_t type = array.element == ELEMENT_INT64 ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE;
    hid_t dataset = H5Dopen2(file, array.name, H5P_DEFAULT);
    hid_t whole = H5Dget_space(dataset);
    hid_t part = H5Screate_simple(dimensions(array), shape, NULL);
    bool ok = H5Sselect_hyperslab(whole, H5S_SELECT_SET, start, NULL, shape, NULL) >= 0;
    if (ok && from)
        ok = H5Dwrite(dataset, type, part, whole, H5P_DEFAULT, from) >= 0;
    else if (ok)
        ok = H5Dread(dataset, type, part, whole, H5P_DEFAULT, to) >= 0;
    hdf5_close(part);
    hdf5_close(whole);
    return H5Dclose(dataset) >= 0 && ok;
}

bool archive_write(hid_t file, struct archive_array array, int64_t first, int64_t count,
                   const void *values) {
    return transfer(file, array, first, count, values, NULL);
}

bool archive_read(hid_t file, struct archive_array array, int64_t first, int64_t count,
                  void *values) {
    return transfer(file, array, first, count, NULL, values);
}

bool archive_write_text(hid_t file, const char *name, const char *text) {
    hsize_t one = 1;
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    hid_t dataset = create_dataset(file, name, type, 1, &one, &one);
    bool ok = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text) >= 0;
    hdf5_close(type);
    return H5Dclose(dataset) >= 0 && ok;
}

char *archive_read_text(hid_t file, const char *name, struct pool *pool) {
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    hid_t type = H5Dget_type(dataset);
    hid_t space = H5Dget_space(dataset);
    char *text = NULL;
    if (H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0 &&
        H5Sget_simple_extent_npoints(space) == 1 &&
        H5Dget_storage_size(dataset) >= H5Tget_size(type))
        text = NEW(pool, (int64_t)H5Tget_size(type) + 1, char);
    if (text && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text) < 0)
        text = NULL;
    hdf5_close(space);
    hdf5_close(type);
    hdf5_close(dataset);
    return text;
}

bool archive_write_integer(hid_t file, const char *name, int64_t value) {
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(file, name, H5T_STD_I64LE, space, H5P_DEFAULT, H5P_DEFAULT);
    bool ok = H5Awrite(attribute, H5T_NATIVE_INT64, &value) >= 0;
    hdf5_close(attribute);
    hdf5_close(space);
    return ok;
}

bool archive_read_integer(hid_t file, const char *name, int64_t *value) {
    hid_t attribute = H5Aopen(file, name, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    bool ok = H5Sget_simple_extent_npoints(space) == 1 &&
              H5Aread(attribute, H5T_NATIVE_INT64, value) >= 0;
    hdf5_close(space);
    hdf5_close(attribute);
    return ok;
}
