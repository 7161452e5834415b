/* Scores a model's outputs against targets, a batch at a time. Rows count equally. */
#ifndef MERCER_MODEL_SCORE_H
#define MERCER_MODEL_SCORE_H

#include "model/model.h"

struct score {
    const model *m;
    int64_t deviation; /* the first output "std_noisy" or "std_noisy_<target>", or -1 */
    bool deviation_per_target;
    struct tally *tallies; /* per target */
    double *confusion;     /* true by predicted class, if there are few */
};

/* Collective. */
bool score_create(struct pool *pool, const model *m, struct score *score);

/* Adds this rank's rows of the batch, passing over those that lack a target or an output. */
void score_add(struct score *score, const struct dataset *batch, const double *outputs);

/* Collective. Sets the report's `test`, and notes the figures under `title`. */
bool score_report(struct score *score, struct pool *pool, const char *title);

#endif
