/* HDF5's in-memory driver writes straight into the image. H5Fget_file_image() would copy it, and in
 * many versions leaves the superblock's checksum wrong. */
#include "model/image.h"

#include "model/archive.h"

#include <stdlib.h>

enum { GROWTH = 4096 };

/* HDF5 refuses an image under the name of a file that it can open, and none lies below a device. */
static const char *const no_file = "/dev/null/model";

static void *resize(void *bytes, size_t size, H5FD_file_image_op_t operation, void *user) {
    (void)operation;
    void *moved = realloc(bytes, size);
    if (moved)
        *(struct archive_image *)user = (struct archive_image){.bytes = moved, .size = size};
    return moved;
}

static herr_t keep_bytes(void *bytes, H5FD_file_image_op_t operation, void *user) {
    (void)bytes, (void)operation, (void)user;
    return 0;
}

static void *share_image(void *user) {
    return user;
}

static herr_t keep_image(void *user) {
    (void)user;
    return 0;
}

static hid_t in_memory(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, GROWTH, 0);
    return access;
}

hid_t archive_create_image(struct archive_image *image) {
    H5FD_file_image_callbacks_t callbacks = {.image_realloc = resize,
                                             .image_free = keep_bytes,
                                             .udata_copy = share_image,
                                             .udata_free = keep_image,
                                             .udata = image};
    hid_t access = in_memory();
    H5Pset_file_image_callbacks(access, &callbacks);
    return archive_create_with(no_file, access);
}

hid_t archive_open_image(const struct archive_image *image) {
    hid_t access = in_memory();
    hid_t file = -1;
    if (H5Pset_file_image(access, image->bytes, image->size) >= 0)
        file = H5Fopen(no_file, H5F_ACC_RDONLY, access);
    hdf5_close(access);
    return file;
}
