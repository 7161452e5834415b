/* Scores a model's outputs against targets, a batch at a time. Rank 0 holds the batches, and rows
 * count equally. */
#ifndef MERCER_MODEL_SCORE_H
#define MERCER_MODEL_SCORE_H

#include "model/model.h"
#include "model/ranking.h"

#include <math.h>

/* A normal variable lies within so many deviations with probability 0.95. */
#define NORMAL_95 1.959963984540054

enum { SCORE_KEPT_ROWS = 3000, SCORE_CONFUSED_CLASSES = 300 };

/* Sums over rows, but for the targets' running mean, about which `spread` is taken. */
struct tally {
    double rows, squared, absolute, log_loss, correct, spread, mean, covered, pinball;
};

struct score {
    struct pool pool;
    const model *m;
    const char *title; /* "test", "held out" or "training" */

    /* What the model's outputs offer. Each column is -1 where there is none. */
    int64_t deviation; /* the first "std_noisy" or "std_noisy_<target>" */
    bool deviation_per_target;
    int64_t probability, decision; /* the first class's; and that of two classes */
    double tau;                    /* of a quantile; else NaN */

    /* After score_finish(), on every rank. */
    struct tally *tallies; /* per target */
    double *confusion;     /* true by predicted class; NULL with too many */
    double *class_rows, *class_hits;
    double auc; /* NaN where there is none */

    /* The share of the best constant's loss that the model avoids, by the kindest measure that
     * suits it; NaN where a constant has none. */
    double skill;

    /* On rank 0: the ranking of two classes, and a seeded sample of the first target's rows. */
    struct ranking ranking;
    int64_t kept;
    double *observed, *predicted, *deviations;
    double *feature; /* the first, in the input's units, if features are named columns */
};

/* Of the probability given to a row's own class. It is capped, so that one row cannot make a mean
 * infinite. */
static inline double score_log_loss(double probability) {
    return -log(fmax(probability, 1e-15));
}

static inline double score_pinball(double tau, double target, double prediction) {
    return fmax(tau * (target - prediction), (tau - 1) * (target - prediction));
}

/* Collective. Release the score even after a failure; a zeroed one is harmless. */
bool score_create(const model *m, const char *title, struct score *score);
void score_release(struct score *score);

/* Not collective. Adds a batch's rows, passing over those that lack a target or an output. */
void score_add(struct score *score, const struct dataset *batch, const double *outputs);

/* Collective. */
bool score_finish(struct score *score);

/* The most that any target has; 0 for a zeroed score. */
int64_t score_rows(const struct score *score);

/* Collective. Sets the report's `test` from a finished score, and notes the figures. */
bool score_report(struct score *score);

#endif
