/* Whether two files pair by id or by position, by the same rules for a target file and a matrix.
 * Both functions are collective. */
#ifndef MERCER_DATA_READ_JOIN_PAIRING_H
#define MERCER_DATA_READ_JOIN_PAIRING_H

#include "data/read/join/id_match.h"

/* In fewer rows, whole numbers all differ by chance. */
enum { FEWEST_TELLING_ROWS = 10 };

struct pairing {
    struct id_lists known, sought;
    bool stated;    /* an option names the key, so position is ruled out */
    bool same_size; /* so position is possible */
    /* Writes how to pair these two lists by id, such as "--join 3". NULL on failure. */
    const char *(*id_cure)(struct pool *pool, const struct id_list *known,
                           const struct id_list *sought);
    const char *position_cure; /* the end of a message; "" where position is impossible */
};

/* Of the lists that hold ids by their roles, finds the two that match, and checks the match.
 * `match->known` is NULL where a side has no ids, which leaves position. */
bool pairing_by_id(struct pool *pool, const struct pairing *pairing, struct id_match *match);

/* Refuses position where the lists, which no role need mark as ids, speak against it. */
bool pairing_check_position(context *ctx, const struct pairing *pairing);

/* The number of different ids in a list. -1 on failure. */
int64_t ids_count_distinct(context *ctx, const struct id_list *list);

#endif
