/* How well a number ranks the rows of one class above those of another. Not collective. */
#ifndef MERCER_MODEL_RANKING_H
#define MERCER_MODEL_RANKING_H

#include "core/memory/pool.h"

/* Start with zeros. Past a million distinct values, neighbours are merged into ties, which bounds
 * the memory and moves the area by about a millionth. */
struct ranking {
    int64_t count, capacity;
    struct ranked {
        double value;
        double rows[2]; /* negative and positive */
    } * entries;
};

bool ranking_add(struct pool *pool, struct ranking *ranking, double value, bool positive);

/* Leaves one entry for each value, from the largest down. Returns the area under the ROC curve,
 * where a tie counts half; NaN if a class has no row. */
double ranking_finish(struct ranking *ranking);

#endif
