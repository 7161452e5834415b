/* Nested cross-validation. Parameters that were chosen on all the rows flatter the held-out
 * predictions, so the whole fit is run in rounds. Each chooses its parameters without the rows of
 * some folds, cross-validates as usual, and keeps the outputs of those rows alone. The final fit
 * then scores what the rounds kept, in place of its own. */
#ifndef MERCER_SELECT_NESTING_H
#define MERCER_SELECT_NESTING_H

#include "data/dataset.h"

/* More folds than this share rounds: fold f is in round f % rounds. */
enum { MOST_ROUNDS = 10 };

/* What the rounds have kept so far. The first sets the width. */
struct kept_outputs {
    struct pool *pool;
    int64_t width;
    double *values; /* over all the rows */
};

/* Each round has one of its own, and so has the final fit. */
struct nesting {
    int64_t rounds; /* 0 where nothing is nested */
    struct kept_outputs *kept;

    /* Of a round; `seen` is NULL in the final fit. */
    int64_t round;
    const struct dataset *seen; /* the rows that may choose the parameters */
    const bool *unseen;         /* marks the others among all the rows */
};

/* The rows on which parameters are chosen. */
static inline const struct dataset *nesting_rows(const struct nesting *nesting,
                                                 const struct dataset *all) {
    return nesting->seen ? nesting->seen : all;
}

/* Is the fold one of those that the round in hand predicts? */
static inline bool nesting_round_has(const struct nesting *nesting, int64_t fold) {
    return fold % nesting->rounds == nesting->round;
}

/* Is this the final fit, whose held-out outputs the rounds have found? */
static inline bool nesting_is_done(const struct nesting *nesting) {
    return nesting->rounds > 0 && !nesting->seen;
}

/* Collective. `outputs` are a fit's held-out outputs over all `rows`. A round keeps those of its
 * unseen rows, and in the final fit they are replaced by what was kept. Without nesting, nothing
 * happens. */
bool nesting_exchange(const struct nesting *nesting, const struct dataset *rows, int64_t width,
                      double *outputs);

/* For a summary: says how held-out scores stand to parameters that were `chosen`. */
const char *nesting_remark(const struct nesting *nesting, bool chosen);

#endif
