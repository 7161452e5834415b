/* A model file's bytes in memory. Not collective. Handles are negative on failure. */
#ifndef MERCER_MODEL_IMAGE_H
#define MERCER_MODEL_IMAGE_H

#include <hdf5.h>
#include <stddef.h>

struct archive_image {
    void *bytes; /* from malloc() */
    size_t size;
};

/* The image is whole once the file is closed. */
hid_t archive_create_image(struct archive_image *image);

hid_t archive_open_image(const struct archive_image *image);

#endif
