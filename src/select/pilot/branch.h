/* A branch of the pilot search is one kernel on one scaling of the features. A candidate gives it
 * lengths and a lambda from a lattice, so that rounding hardly ever changes a choice. */
#ifndef MERCER_SELECT_PILOT_BRANCH_H
#define MERCER_SELECT_PILOT_BRANCH_H

#include "select/pilot/held_out.h"

/* Any further terms with open lengths move with the last of these. */
enum { MOST_LENGTHS = 6 };

struct branch {
    struct kernel kernel;
    bool standardized;
    struct points points; /* the sample's */
    double handicap;      /* added to its losses, so that near ties go to the plainer branch */

    double *medians; /* every open term's lengths at a step of 0, one term after the other */
    int length_count;
    int nearest_steps[MOST_LENGTHS]; /* at which a length is the distance between neighbours */
    bool smooth;                     /* every term with an open length has a derivative */

    /* Where the kernel is one term with one length: the metric among the first rows, or NULL. Any
     * length then costs only its profile. */
    const double *distances;
    int64_t distance_rows;

    double lambda_unit;
    int least_lambda_step, most_lambda_step;
    double known_noise; /* a written variance, in the sample's units; or 0 */
    bool interpolates;  /* the written penalty is below rounding, and so below that lambda */
};

struct pilot_candidate {
    struct branch *branch;
    int length_steps[MOST_LENGTHS]; /* a length is its median distance times 2^(step / 2) */
    int lambda_step;                /* lambda is its unit times 10^(step / 2) */
    struct held_out_errors errors;
    double merit; /* the loss with its handicaps; less is better */
};

/* Collective. Release its kernel even after a failure. */
bool branch_create(struct pool *pool, const struct pilot_request *request,
                   const struct pilot_sample *sample, const char *expression,
                   const struct points *points, struct branch *branch);

/* The rest is not collective. */

/* Gives the branch its `distances`, if its kernel allows. One of the `earlier` may have them. */
bool branch_keep_distances(struct pool *pool, struct branch *branch, int count,
                           const struct branch *earlier);

/* Moves the candidate to the nearest place within its branch's bounds. */
void candidate_confine(struct pilot_candidate *candidate);

/* Gives the branch's kernel the candidate's lengths. */
void candidate_apply(const struct pilot_candidate *candidate);

double candidate_lambda(const struct pilot_candidate *candidate);

/* The lower triangle of its K among the first `count` rows. */
bool candidate_fill(const struct pilot_candidate *candidate, int64_t count, double *matrix);

bool candidates_share_kernel(const struct pilot_candidate *a, const struct pilot_candidate *b);

#endif
