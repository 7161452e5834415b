/* The arrays of a model file, for saving and loading alike. See docs/model-format.md. */
#ifndef MERCER_MODEL_CONTENTS_H
#define MERCER_MODEL_CONTENTS_H

#include "model/centers.h"
#include "model/model.h"

enum { FORMAT_VERSION = 2 };

struct contents {
    struct center_arrays centers;
    struct archive_array coefficients, extras, offsets;
};

static inline struct archive_array array_of_doubles(const char *name, int64_t rows,
                                                    int64_t columns) {
    return (struct archive_array){
        .name = name, .element = ELEMENT_DOUBLE, .rows = rows, .columns = columns};
}

static inline struct contents model_contents(const model *m, int64_t entries) {
    int64_t n = m->layout.total;
    return (struct contents){.centers = center_arrays_for(&m->centers, n, entries),
                             .coefficients = array_of_doubles("coefficients", n, m->width),
                             .extras = array_of_doubles("extras", n, m->extra_count),
                             .offsets = array_of_doubles("offsets", m->width, VECTOR)};
}

/* Copies a row-major rows x columns array to column-major, or the reverse with the two swapped. */
static inline void transpose(int64_t rows, int64_t columns, const double *from, double *to) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            to[i + j * rows] = from[i * columns + j];
}

#endif
