/* Blocks of rows as a source gave them, kept in memory and moved between ranks. A list of chunks
 * can be given up piece by piece while its rows take their final form, so the two never add up. */
#ifndef MERCER_DATA_READ_CHUNK_H
#define MERCER_DATA_READ_CHUNK_H

#include "io/source.h"

struct chunk {
    struct pool pool; /* owns the chunk itself */
    struct chunk *next;
    int64_t first; /* the global number of its first row */
    struct row_block block;
};

struct chunk_list {
    context *ctx;
    int64_t number_count, text_count; /* cells in a row */
    bool sparse;
    bool renumbered; /* lines become 1-based global row numbers */
    struct chunk *head, *tail;
    int64_t rows;
    double bytes; /* of all that was ever added */
};

/* Appends a copy of the block, whose first row is global row `first`. */
bool chunks_append(struct chunk_list *list, const struct row_block *block, int64_t first);

/* Collective. The same from rank `from`, which alone has the block, to rank `to`'s list. */
bool chunks_send(struct chunk_list *list, const struct row_block *block, int64_t first, int from,
                 int to);

/* A view of some rows of a block with the list's shape. */
struct row_block chunks_slice(const struct chunk_list *list, const struct row_block *block,
                              int64_t first, int64_t count);

/* Takes the first chunk off the list; the caller releases its pool. */
struct chunk *chunks_pop(struct chunk_list *list);

void chunks_clear(struct chunk_list *list);

#endif
