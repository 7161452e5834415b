/* What the schedule of pairs of classes shares with its rounds. */
#ifndef MERCER_METHODS_SVM_PAIRS_H
#define MERCER_METHODS_SVM_PAIRS_H

#include "methods/svm/svm.h"

/* This rank's run of a pair's rows: those of the first class, then those of the second. */
struct piece {
    int64_t a, b;    /* the classes, with a < b */
    int64_t skipped; /* the pair's rows on earlier ranks */
    int64_t count;
    int64_t start; /* among the round's rows */
};

/* All doubles, as a checkpoint records them; zeros on a rank that has not heard of it. */
struct pair_outcome {
    double solved;
    struct qp_figures figures;
    struct sigmoid sigmoid;
};

struct pairs {
    const struct svm_task *task;
    context *ctx;
    const double *costs, *folds;
    struct svm_machine *machine;
    double point_bytes;

    struct layout sorted; /* of the rows with a cost, by class */
    int64_t *starts;      /* of each class in it */
    double *members;      /* over it: the rows' numbers */

    const double *matrix; /* K among them, where it is small and dear; or NULL */

    struct layout entries;         /* of the coefficients, row by row */
    double *by_row, *guess_by_row; /* the guess may be NULL */
    struct pair_outcome *outcomes; /* of every pair; they follow by_row in its array */

    struct stage *stage;
    bool *resumed; /* for each pair: did an earlier launch solve it? */
    int64_t done;

    int64_t piece_count;
    struct piece *pieces;
};

static inline int64_t class_size(const struct pairs *pairs, int64_t c) {
    return pairs->starts[c + 1] - pairs->starts[c];
}

/* Collective. Solves the waiting pieces. `layout` is that of a pair that the ranks share, and
 * NULL where each has whole pairs. */
bool pairs_solve_round(struct pairs *pairs, const struct layout *layout);

#endif
