/* Each row's fold for cross-validation. It depends on the seed and the rows' order alone. */
#ifndef MERCER_SELECT_FOLDS_H
#define MERCER_SELECT_FOLDS_H

#include "select/saved.h"
#include "select/selection.h"

struct folds {
    int64_t count;     /* at least 2, and none is empty; or 0 where there are no folds */
    int64_t *of_row;   /* over the rows' layout, from 0 */
    int64_t *sizes;    /* of each fold, over all ranks */
    bool joins_copies; /* some rows share a fold because they are identical */
    bool one_each;     /* leave-one-out, where a fold is one row or a group of copies */
};

/* Collective. The groups of --fold-column; or else a seeded shuffle dealt into --folds folds, or
 * into at most `fallback` without that option. With `class_count` above 0, the target is a class,
 * and the shuffle spreads each one evenly. Identical rows go to one fold. A `fallback` of 0 asks
 * for leave-one-out, which has folds only if there are such rows. */
bool folds_create(struct pool *pool, const struct selection *selection, const struct dataset *rows,
                  int64_t class_count, int64_t fallback, struct folds *folds);

/* For a summary: the words that follow "5 folds" or "leave-one-out". */
static inline const char *folds_remark(const struct folds *folds) {
    return folds->joins_copies ? ", with identical rows together" : "";
}

/* Collective. Fits the rows that are not marked, and writes its outputs for those that are. */
typedef bool fit_and_predict(void *state, const struct dataset *rows, const bool *held_out,
                             double *outputs);

/* Holds out each fold in turn, as a stage of the checkpoint that keeps the finished ones. */
struct fold_rounds {
    const char *what; /* names it for progress, or is NULL */
    const struct dataset *rows;
    const struct folds *folds;
    int64_t count;
    fit_and_predict *predict;
    void *state;
    double *outputs;
    int64_t width;               /* of the outputs */
    const struct stage_key *key; /* NULL saves nothing */
    int64_t fold;                /* the one in hand */
};

/* Collective. */
bool cross_validate(struct fold_rounds *rounds);

#endif
