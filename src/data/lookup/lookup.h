/* What a kernel looks up for each row: its group in some columns, or its row in a further matrix.
 * Each lookup gives every point one number, its code; see point_code(). So codes go wherever points
 * go: to ranks, folds and models. */
#ifndef MERCER_DATA_LOOKUP_LOOKUP_H
#define MERCER_DATA_LOOKUP_LOOKUP_H

#include "data/names.h"
#include "data/points.h"
#include "io/matrix_file.h"

/* As the kernel's text has it. */
struct lookup_request {
    const char *cols; /* the COLS of a group, or the COL of a matrix's by=; or NULL */
    const char *file; /* NULL for a group */
    bool by_position;
};

/* For `id_column`: DATA's row labels, or the names or .grm.id of a matrix given as DATA. */
enum { ID_IN_LABELS = -1 };

struct lookup {
    struct picks columns; /* items of the schema: a group's, or the one of by=COL */

    /* The fitted groups, or a matrix's rows: DATA's ids where those were paired by position. NULL
     * where they are unknown. */
    const char **ids;
    int64_t size;

    /* A group's code is a hash of its cells, so one that training never saw has a code too. */
    struct name_index groups;

    /* A matrix's code is the 0-based row. */
    const char *path;                /* absolute; NULL for a group */
    const char *name;                /* for messages */
    struct source_settings settings; /* --delimiter, --decimal and --header */
    uint64_t checksum;
    bool by_id;                 /* and so new rows need ids */
    bool training_rows_only;    /* nobody said that new rows without ids are its rows in order */
    const char **full_ids;      /* FID:IID, or NULL */
    int64_t id_column;          /* the item that held DATA's ids */
    const double *twins;        /* in a fit: for each row, the first that is the same point */
    struct matrix_file *matrix; /* NULL until a loaded model opens it */
};

/* Not collective. Once a group's `ids` are known. */
static inline bool lookup_index_groups(struct pool *pool, struct lookup *lookup) {
    struct header header = {.count = lookup->size, .names = lookup->ids};
    return name_index_create(pool, &header, &lookup->groups);
}

#endif
