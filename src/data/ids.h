/* Matching ids across ranks: a hash table from each id to the first row that has it, of which every
 * rank holds a part. An empty id matches nothing. */
#ifndef MERCER_DATA_IDS_H
#define MERCER_DATA_IDS_H

#include "core/layout.h"

struct id_index {
    context *ctx;
    int64_t distinct; /* over all ranks */
    int64_t capacity;
    struct id_slot *slots;
};

/* Collective. `ids` has one for each of this rank's rows. `firsts` gets the first global row with
 * the same id, which names the row's group and shows a repeat; or -1 for an empty id. */
bool id_index_create(struct pool *pool, const struct layout *layout, const char *const *ids,
                     int64_t *firsts, struct id_index *index);

/* Collective. For each of this rank's `count` ids, the first global row that has it, or -1.
 * `*distinct` counts the different rows that all ranks found. */
bool id_index_find(const struct id_index *index, int64_t count, const char *const *ids,
                   int64_t *rows, int64_t *distinct);

/* Collective. Gives every rank the texts that all ranks mark in `keep` (NULL for all), in order and
 * in one buffer. */
bool ids_gather(struct pool *pool, int64_t count, const char *const *ids, const bool *keep,
                int64_t *total, const char ***all);

#endif
