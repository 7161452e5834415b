/* Work in progress as a stage of the checkpoint: some columns over the rows, and some figures that
 * every rank has. They are saved as one array, so that they never disagree. Collective unless
 * marked. */
#ifndef MERCER_SELECT_SAVED_H
#define MERCER_SELECT_SAVED_H

#include "checkpoint/checkpoint.h"
#include "kernel/kernel.h"

struct saved_work {
    struct stage *stage; /* NULL where nothing is being saved; all of the following take that */
    int64_t rows, columns, figure_count;
    struct layout layout; /* of the array: row after row, and the figures on the last rank */
    double *values;
    bool found;
};

/* Not collective. A key for work on so many rows, to which its parameters are then added. */
struct stage_key saved_key(const char *kind, const char *purpose, int64_t rows);
void saved_key_add(struct stage_key *key, double value);
void saved_key_add_kernel(struct stage_key *key, const struct kernel *kernel);

/* Loads what an earlier launch left under the key. End the work even after a failure. */
bool saved_begin(context *ctx, const struct stage_key *key, const char *phase,
                 const struct layout *rows, int64_t columns, int64_t figure_count,
                 struct saved_work *work);

/* Not collective. Copies that out, if there was any. */
bool saved_recall(const struct saved_work *work, double *columns, double *figures);

/* Not collective. Takes a copy, which is written at a later safe point. */
void saved_offer(struct saved_work *work, const double *columns, const double *figures);

void saved_end(struct saved_work *work, bool finished);

#endif
