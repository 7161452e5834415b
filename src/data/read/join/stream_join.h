/* Test rows joined to their target file. Its records wait, spread over the ranks, until rank 0
 * takes them batch by batch. All but the release is collective. */
#ifndef MERCER_DATA_READ_JOIN_STREAM_JOIN_H
#define MERCER_DATA_READ_JOIN_STREAM_JOIN_H

#include "data/read/join/join.h"

struct stream_join {
    struct input *data, *targets;
    struct layout rows;
    struct join join;
    struct chunk_list records;
    bool piped;              /* so the rows could not be read again, */
    struct chunk_list cells; /* and wait here */
    int64_t next_row, next_record;
};

/* Reads the test rows' ids, and all of the target file. */
bool stream_join_create(struct pool *pool, const struct key_plan *plan, struct stream_join *join);

/* Once rank 0 has read up to `most` rows from any source that is left, gives it their records.
 * `*counts` has their numbers if some row has several, and is left alone otherwise. */
bool stream_join_take(struct stream_join *join, struct pool *pool, int64_t most, int64_t **counts);

/* Harmless on a zeroed join. */
void stream_join_release(struct stream_join *join);

#endif
