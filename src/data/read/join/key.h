/* Finding the key: the column of a target file that holds the ids of DATA's rows. */
#ifndef MERCER_DATA_READ_JOIN_KEY_H
#define MERCER_DATA_READ_JOIN_KEY_H

#include "data/read/input.h"

/* Of the columns that nothing marks as ids, only the first few are read to be compared. */
enum {
    MOST_TEXT_CANDIDATES = 12,
    MOST_WHOLE_CANDIDATES = 4,
    MOST_CANDIDATES = 32,
    MOST_DROPPED = 2
};

struct key_candidate {
    int64_t column;
    int64_t namesake; /* DATA's column of the same name, or -1 */
    bool declared;    /* by --join, or by PLINK's layout */
    bool label;       /* it holds row labels, or --id names it */
    bool tentative;   /* a target by default, unless it turns out to be the key */
};

struct key_search {
    struct input *data, *targets;
    struct schema *schema; /* whose default targets give way to the key; NULL for test rows */
    bool named;            /* by --join */
    int64_t count;         /* 0 where rows simply pair by position */
    struct key_candidate candidates[MOST_CANDIDATES];
    int64_t dropped_count; /* DATA's first columns of --drop, which may be ids all the same */
    int64_t dropped[MOST_DROPPED];
};

/* Not collective. Lists the candidates, and has both inputs read them as text. Call it once their
 * fields have their columns, and before their rows are read. */
bool key_search_plan(const options *opts, struct schema *schema, struct input *data,
                     struct input *targets, struct key_search *search);

struct key {
    int64_t column;  /* of the target file; -1 where rows pair by position */
    int64_t id;      /* DATA's column */
    bool in_order;   /* each row's record stands at the row's own position */
    int64_t *rows;   /* per local record: the first global row with its id, or -1 */
    int64_t *firsts; /* per local row: the same */
    int64_t matched_rows, matched_records;
};

/* Collective. Compares the loaded inputs' columns. Where there is no key, it warns if the files
 * seem to have ids, and fails if they differ in length. */
bool key_find(struct pool *pool, const struct key_search *search, const struct layout *rows,
              const struct layout *records, struct key *key);

/* The end of a message, where pairing by position would work. */
static inline const char *key_position_cure(const struct layout *rows,
                                            const struct layout *records) {
    return rows->total == records->total ? ", or give --join none to pair by position" : "";
}

/* Does a field of DATA hold ids? */
static inline bool field_holds_ids(const struct input *data, int64_t column) {
    return data->fields[column].id_position >= 0 || (column == 0 && data->header.row_labels);
}

#endif
