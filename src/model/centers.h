/* The centres in a model file, for every kind of point. Not collective. */
#ifndef MERCER_MODEL_CENTERS_H
#define MERCER_MODEL_CENTERS_H

#include "data/points.h"
#include "model/archive.h"

struct center_arrays {
    int64_t count; /* of arrays */
    struct archive_array arrays[3];
    int64_t entries;         /* of all sparse centres together */
    int64_t entries_written; /* so far */
};

/* For `total` centres of the kind and shape of `like`. */
struct center_arrays center_arrays_for(const struct points *like, int64_t total, int64_t entries);

/* The 8-byte values that a centre takes in the file, apart from any entries. */
int64_t center_values(const struct center_arrays *centers);

/* Writes the centres from number `first` on; runs come in order. */
bool centers_write(hid_t file, struct center_arrays *centers, struct pool *scratch, int64_t first,
                   const struct points *points);

/* Reads `points->count` centres from number `first` on into points that have their kind and shape.
 * Returns NULL, or the name of an array that is damaged or that did not fit in memory. */
const char *centers_read(hid_t file, const struct center_arrays *centers, struct pool *pool,
                         int64_t first, struct points *points);

#endif
