/* The arrays of a model file, for saving and loading alike. See docs/model-format.md. */
#ifndef MERCER_MODEL_CONTENTS_H
#define MERCER_MODEL_CONTENTS_H

#include "model/archive.h"
#include "model/model.h"

enum { FORMAT_VERSION = 2 };

struct contents {
    struct archive_array centers;                 /* dense, or a precomputed kernel's row numbers */
    struct archive_array starts, indices, values; /* sparse centres, in compressed rows */
    struct archive_array coefficients, extras, offsets;
};

static inline struct contents model_contents(const model *m, int64_t entries) {
    int64_t n = m->layout.total;
    return (struct contents){{"centers", ELEMENT_DOUBLE, n, m->centers.width},
                             {"centers/indptr", ELEMENT_INT64, n + 1, VECTOR},
                             {"centers/indices", ELEMENT_INT64, entries, VECTOR},
                             {"centers/data", ELEMENT_DOUBLE, entries, VECTOR},
                             {"coefficients", ELEMENT_DOUBLE, n, m->width},
                             {"extras", ELEMENT_DOUBLE, n, m->extra_count},
                             {"offsets", ELEMENT_DOUBLE, m->width, VECTOR}};
}

/* Copies a row-major rows x columns array to column-major, or the reverse with the two swapped. */
static inline void transpose(int64_t rows, int64_t columns, const double *from, double *to) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            to[i + j * rows] = from[i * columns + j];
}

#endif
