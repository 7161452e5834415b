/* Measures candidates' held-out errors. They are dealt out to the ranks and their threads, and each
 * is factored by one thread, so that its errors do not depend on how many there are. Everything
 * here is collective. */
#ifndef MERCER_SELECT_PILOT_JUDGE_H
#define MERCER_SELECT_PILOT_JUDGE_H

#include "select/pilot/branch.h"

/* Room for some fits. It is kept between calls, as fresh pages cost as much as a small fit. */
struct judge_space {
    struct pool pool;
    double *values;
    int64_t size;
};

/* Those that share a kernel should follow each other. */
bool judge_candidates(const struct pilot_level *level, struct judge_space *space, int64_t count,
                      struct pilot_candidate *candidates);

/* Drops from the sample the outliers of this candidate's fit. The level has all its rows. */
bool judge_outliers(const struct pilot_level *level, struct judge_space *space,
                    const struct pilot_candidate *candidate, struct pilot_sample *sample,
                    int64_t *dropped);

#endif
