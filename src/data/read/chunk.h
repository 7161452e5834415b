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

/* Collective. Moves the global rows from `*row` up to `end`, with which the ranks' `held` lists
 * start, to rank `to`'s `list`, and leaves `*row` at `end`. */
bool chunks_move(struct chunk_list *held, struct chunk_list *list, int64_t *row, int64_t end,
                 int to);

/* Leaves the list empty, with its shape. */
struct chunk_list chunks_take_all(struct chunk_list *list);

/* Takes the first chunk off the list; the caller releases its pool. */
struct chunk *chunks_pop(struct chunk_list *list);

void chunks_clear(struct chunk_list *list);

#endif
