/* A search's evaluations as a stage of the checkpoint. Its path depends only on the values that it
 * is given, so replaying them leads to where it stopped. Everything here is collective. */
#ifndef MERCER_SELECT_REPLAY_H
#define MERCER_SELECT_REPLAY_H

#include "checkpoint/checkpoint.h"
#include "select/objective.h"

struct replay {
    struct stage *stage; /* NULL where nothing is being saved */
    const struct search *search;
    struct layout layout; /* of a record: rank 0 writes all of it */
    double *records;
    int64_t next, count, capacity;
};

/* Puts back the saved start and bounds, which may differ from these in their last bits. End the
 * replay even after a failure. */
bool replay_begin(context *ctx, const struct search *search, double *start, double *lower,
                  double *upper, struct replay *replay);

/* Does what the objective did at this point, if it is the next in the log, and returns true: fills
 * the value and gradient, or fails the context. */
bool replay_recall(struct replay *replay, const double *point, double *outcome);

/* Logs what the objective has just done, unless that ends the search. */
void replay_record(struct replay *replay, const double *point, const double *outcome);

void replay_end(struct replay *replay, bool finished);

#endif
