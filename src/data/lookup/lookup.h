/* What a kernel looks up for each row: its group in some columns, or its row in a further matrix.
 * Each lookup adds one number, its code, to the end of a point, after the features or what stands
 * for a row of DATA's own matrix. So codes go wherever points go: to ranks, folds and models. */
#ifndef MERCER_DATA_LOOKUP_LOOKUP_H
#define MERCER_DATA_LOOKUP_LOOKUP_H

#include "data/names.h"
#include "data/points.h"
#include "io/matrix_file.h"

/* As the kernel's text has it. */
struct lookup_request {
    const char *cols; /* the COLS of a group; or else */
    const char *file;
    bool by_position;
};

/* For `id_column`: DATA's row labels, or the names or .grm.id of a matrix given as DATA. */
enum { ID_IN_LABELS = -1 };

struct lookup {
    /* A group's code is a hash of its cells, so a group that training never saw needs no entry. */
    struct picks columns; /* items of the schema */

    /* A matrix's code is the 0-based row. */
    const char *path;                /* absolute; NULL for a group */
    const char *name;                /* for messages */
    struct source_settings settings; /* --delimiter, --decimal and --header */
    int64_t size;
    uint64_t checksum;
    bool by_id;        /* and so new rows need ids */
    const char **ids;  /* of its rows, or NULL; DATA's where those were paired by position */
    int64_t id_column; /* the item that held DATA's ids */
    struct name_index index;
    struct matrix_file *matrix; /* NULL until a loaded model opens it */
};

/* For one of `count` lookups. */
static inline double point_code(const struct points *points, int64_t row, int64_t count,
                                int64_t lookup) {
    return points->values[(row + 1) * points->width - count + lookup];
}

/* Not collective. Copies the ids of the matrix's rows, and indexes them. */
bool lookup_set_ids(struct pool *pool, const char *const *ids, struct lookup *lookup);

#endif
