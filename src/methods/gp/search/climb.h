/* Local searches of one likelihood, which keep the highest point that any of them reached. */
#ifndef MERCER_METHODS_GP_SEARCH_CLIMB_H
#define MERCER_METHODS_GP_SEARCH_CLIMB_H

#include "methods/gp/search/start.h"

/* A gain in the log likelihood that makes a second search the better. */
#define CLEAR_GAIN 0.01

struct climb {
    struct gp_tuning *t;
    const struct observations *observations; /* the tuning's, or a sample of them */
    int64_t number;                          /* of its searches, for a checkpoint */
    int64_t most_evaluations;                /* with those of the tuning so far; 0 for no limit */
    double worst_residual; /* a likelihood whose solve errs by more is mostly rounding */
    struct gp_round round;
    struct secants secants; /* from round to round */

    /* Of the search under way. */
    enum search_kind kind;
    bool measuring;                 /* only the information is wanted */
    double *gradient, *information; /* with the noise, whether or not it moves */

    struct likelihood best;
    double *best_values;
    int *best_on_bound;
    double *best_information; /* if `is_measured` */
    bool is_measured;
    struct search_result result; /* of the search that found those */
    struct search_result latest;
};

/* What returns bool is collective, but for these two. */

bool climb_has_steps_left(const struct climb *c);

/* Does the best point predict a row left out about as badly as the prior mean does? */
bool climb_has_collapsed(const struct climb *c);

/* Its arrays lie in the tuning's pool. */
bool climb_create(struct gp_tuning *t, const struct observations *observations, struct climb *c);

/* Each searches from where the parameters stand, and leaves them at the best point so far. */

/* The first. A start that cannot be factored is moved until it can. */
bool climb_first(struct climb *c);

/* A further one, whose end stands if it beats the best by the margin. It is no loss if it cannot
 * start. */
bool climb_again(struct climb *c, enum search_kind kind, double margin);

/* A further one by scoring, which gives up once it shows that it will not find a higher peak. */
bool climb_to_beat_best(struct climb *c);

/* Gives the tuning the information at the best point, or NULL where that has none. */
bool climb_measure(struct climb *c);

#endif
