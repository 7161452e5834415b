/* The ids of some rows, each rank with its own: a column of an input, or the ids of a matrix. */
#ifndef MERCER_DATA_READ_JOIN_ID_LIST_H
#define MERCER_DATA_READ_JOIN_ID_LIST_H

#include "data/read/input.h"
#include "io/reader.h"

struct id_list {
    const char *file;
    const char *title;   /* such as "column 1 (taxa)" */
    struct input *input; /* NULL for a matrix */
    int64_t column;      /* the last, if several make up an id */
    const struct layout *layout;
    const int64_t *origin; /* each one's row of DATA, where a join repeats rows; else NULL */
    const char *const *ids;
    const char *const *full_ids; /* FID:IID, where `ids` are PLINK's IIDs; else NULL */
    bool counts_rows;            /* from 0 or from 1 */
    bool default_labels;         /* row labels that do so, as pandas and R write unasked */
};

struct id_lists {
    int64_t count;
    struct id_list *items;
};

/* Where DATA is a matrix with PLINK's ids, the field that holds FID:IID. */
enum { MATRIX_FULL_ID_FIELD = 2 };

static inline bool field_is_ignored(const struct field *field) {
    return !field->column || field->column->role == ROLE_DROP;
}

/* Is the column ids by its role: row labels, named by --id, or PLINK's IID? */
bool column_holds_ids(const struct input *input, int64_t column);

/* Not collective. Has the column read for an id_list; call input_plan() afterwards. */
void id_list_plan(struct input *input, int64_t column);

/* Is it one of the first few ignored columns of a table of text, or its first feature? Those may be
 * ids that --id was meant to name. */
bool column_may_hide_ids(const struct input *input, int64_t column);

/* Collective. The cells of several columns are joined by colons. */
bool id_list_read(struct pool *pool, struct input *input, const struct layout *layout,
                  const int64_t *origin, struct picks columns, struct id_list *list);

/* Collective. Appends a list for each of the columns. */
bool id_lists_read(struct pool *pool, struct input *input, const struct layout *layout,
                   const int64_t *origin, struct picks columns, struct id_lists *lists);

/* Collective. This rank's share of a matrix's ids, of which every rank has all. */
bool id_list_of_matrix(struct pool *pool, const struct lookup *lookup, struct id_list *list);

/* The row of DATA that a local id stands for. */
static inline int64_t id_list_row(const struct id_list *list, int64_t i) {
    return list->origin ? list->origin[i] : list->layout->first + i;
}

/* Its ids as they are compared with the other list's: with PLINK's families if both have those. */
static inline const char *const *id_list_compared(const struct id_list *list,
                                                  const struct id_list *other) {
    if (list->full_ids && other->full_ids)
        return list->full_ids;
    return list->ids;
}

struct id_place {
    const char *unit; /* "line" or "row" */
    long long number;
    struct excerpt id;
};

/* Collective. Where a global entry stands in its file, and its id as `ids` spells it. */
struct id_place id_list_locate(context *ctx, const struct id_list *list, const char *const *ids,
                               int64_t entry);

#endif
