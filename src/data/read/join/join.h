/* Putting the records of a target file in the order of DATA's rows. All is collective. */
#ifndef MERCER_DATA_READ_JOIN_JOIN_H
#define MERCER_DATA_READ_JOIN_JOIN_H

#include "data/dataset.h"
#include "data/read/join/key.h"

/* A row is an observation for each of its records, or one blank one if it has none. */
struct join {
    int64_t *counts;            /* of each local row's records; NULL where all have their own */
    struct layout observations; /* those of a row are adjacent, on the row's rank */
};

/* The loaded target file is left with a record per observation. A blank one has line 0. */
bool join_records(struct pool *pool, const struct key_plan *plan, const struct layout *rows,
                  const struct layout *records, struct join *join);

/* Repeats each of the input's local rows for its records. */
bool join_repeat_rows(struct input *data, const int64_t *counts);

/* Gives each encoded observation the origin of its row, where `first` is that of the first. */
void join_set_origins(struct dataset *observations, int64_t first, const int64_t *counts);

/* The first observation of each row, on the same rank. Release them even after a failure. */
bool join_first_observations(const struct dataset *observations, struct dataset *rows);

#endif
