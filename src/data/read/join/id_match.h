/* The one matcher of ids. It finds the records of a target file among DATA's rows, and DATA's rows
 * among those of a matrix. PLINK's families count where both lists have them. All is collective. */
#ifndef MERCER_DATA_READ_JOIN_ID_MATCH_H
#define MERCER_DATA_READ_JOIN_ID_MATCH_H

#include "data/read/join/id_list.h"

struct id_match {
    const struct id_list *known, *sought;
    const char *const *known_ids, *const *sought_ids; /* as they were compared */
    int64_t *rows;             /* per local sought id: the first global row that has it, or -1 */
    int64_t *firsts;           /* the same per local known id */
    int64_t found, found_rows; /* on all ranks: the sought ids that have a row, and their rows */
};

/* Compares the ids byte for byte; or, for `plainly`, ignoring case, padding and the way in which a
 * whole number is written. */
bool id_match_create(struct pool *pool, const struct id_list *known, const struct id_list *sought,
                     bool plainly, struct id_match *match);

/* Refuses an id that is absent only by its spelling, and one that stands for two rows or two
 * people. `cure` ends the messages. */
bool id_match_check(context *ctx, const struct id_match *match, const char *cure);

#endif
