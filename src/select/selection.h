/* The options by which any method may tune and cross-validate. */
#ifndef MERCER_SELECT_SELECTION_H
#define MERCER_SELECT_SELECTION_H

#include "core/options.h"
#include "data/dataset.h"

extern const struct option tuning_options[], fold_options[];

struct selection {
    bool tunes;
    int64_t tune_rows, tune_steps, folds; /* 0 where they are not given */
    const char *fold_column;
    bool has_folds; /* from either option */
    bool writes;    /* the held-out predictions are wanted */
};

struct selection selection_from(const options *opts);

/* How many of so many rows are tuned on. */
static inline int64_t selection_rows(const struct selection *selection, int64_t rows) {
    if (selection->tune_rows == 0)
        return rows;
    return min64(selection->tune_rows, rows);
}

/* Collective. All the rows, or `sample` filled with `most` of them; NULL on failure. Release the
 * sample even then. */
const struct dataset *selection_sample(const struct dataset *all, int64_t most, const char *purpose,
                                       struct dataset *sample);

#endif
