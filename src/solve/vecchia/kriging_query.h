/* Kriging points from the rows around them: a point's nearest, and then its nearest in ever smaller
 * nested samples. Those see across a wide gap, where the nearest rows all lie on one edge. */
#ifndef MERCER_SOLVE_VECCHIA_KRIGING_QUERY_H
#define MERCER_SOLVE_VECCHIA_KRIGING_QUERY_H

#include "solve/vecchia/kriging.h"

/* Of the records that one round of points may fetch. */
enum { KRIGING_ROUND_BYTES = 16 << 20 };

/* Rows are ordered by the key of their point, and then by number. This leaves out those with the
 * label, from that key and row on. */
struct left_out {
    int64_t label, key, row;
    bool splits_point; /* does the point with that key have an earlier row? */
};

/* This rank's points, and what is found for them. */
struct kriging_query {
    struct points points;            /* decoded */
    const struct left_out *left_out; /* for each of them; or NULL */
    double *predictions;             /* of each of the records' columns */
    double *variances, *priors;      /* of the function, were the mean known */
};

/* Collective. `left_out` is optional, and needs a kriging with labels. The arrays are the pool's.
 */
bool kriging_query_run(struct pool *pool, const struct kriging *kriging,
                       const struct points *points, const struct left_out *left_out,
                       struct kriging_query *query);

/* The most rows that a prediction uses, of so many in all. */
int64_t kriging_size(int64_t neighbors, int64_t rows);

#endif
