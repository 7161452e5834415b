/* A search by Vecchia's likelihood goes in rounds, each on sets in the metric that the one before
 * has left. All but the last count only a sample of the rows, and stop early. */
#ifndef MERCER_SOLVE_VECCHIA_SEARCH_H
#define MERCER_SOLVE_VECCHIA_SEARCH_H

#include "solve/vecchia/estimate.h"
#include "solve/vecchia/prepared.h"

struct vecchia_round {
    int number;        /* from 0 */
    bool moves_metric; /* does the search change more than variances? */

    /* These are filled in. */
    bool last;
    double tolerance; /* a gain too small to pursue, if that is more than usual */
};

/* Collective. Prepares one of `groups` for each of the observations', for the kernel as it stands.
 */
bool vecchia_prepare_round(struct vecchia_group *groups, const struct kernel *kernel,
                           const struct observations *observations, int64_t neighbors,
                           struct vecchia_round *round);

/* Of a whole search, by so many parameters of the kernel, that holds so many groups at once. */
struct estimate vecchia_search_estimate(const struct vecchia_size *size, int64_t parameters,
                                        int64_t groups);

#endif
