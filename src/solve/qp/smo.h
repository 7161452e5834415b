/* The state of qp_solve(), its rounds, and its stage in a checkpoint. Every function is collective,
 * unless marked. */
#ifndef MERCER_SOLVE_QP_SMO_H
#define MERCER_SOLVE_QP_SMO_H

#include "checkpoint/checkpoint.h"
#include "solve/qp/block.h"
#include "solve/qp/columns.h"

/* Checkpoints record these numbers. */
enum smo_step {
    SMO_STARTING,  /* the residuals do not yet follow from the start */
    SMO_IN_ROUNDS, /* they are current for the active rows, */
    SMO_CHECKING,
    SMO_CHECKED /* and for all */
};

enum { SMO_COLUMNS = 5 };

struct smo {
    struct pool pool;
    context *ctx;
    const struct qp_problem *problem;
    const struct qp_settings *settings;
    struct stage *stage;

    int64_t first, count, total; /* of the layout */
    int64_t max_iterations;
    double centre; /* taken off the targets, which changes only the offset */

    /* The SMO_COLUMNS of one array. The checked residuals always belong to the checked values. */
    double *values, *residuals;
    double *checked_values, *checked_residuals;
    double *change; /* scratch */

    int64_t *positions; /* scratch, for shrinking */
    struct qp_columns columns;

    struct working_set set;
    struct qp_block block;
    double *steps;       /* of the set's rows in the last round */
    bool *worth_caching; /* their columns */

    /* The same on every rank. */
    enum smo_step step;
    double first_violation;
    double goal;           /* the violation at which a check is due */
    double high, low;      /* the largest gain and the smallest loss among the active rows */
    double squared_length; /* |a|^2 */
    double largest_entry;  /* the largest k(x, x) of a row that has moved */
    double done;           /* the share of the way, as last reported */
    int64_t iterations;
};

/* Not collective. What a row gains for each unit that it rises, and loses for each that it falls.
 */
static inline double smo_gain(const struct smo *s, int64_t i) {
    return s->residuals[i] + rise_shift(s->values[i], s->problem->upper[i], s->problem->epsilon);
}

static inline double smo_loss(const struct smo *s, int64_t i) {
    return s->residuals[i] + fall_shift(s->values[i], s->problem->lower[i], s->problem->epsilon);
}

/* Not collective. Allocates the working set and its block, for so many rows. */
bool smo_create_set(struct smo *s, int64_t capacity);

/* Enlarges them, between rounds, once the solve has taken many steps for its rows. */
bool smo_grow_set(struct smo *s);

/* Gives every rank the working set's points, and the first their matrix. */
bool smo_fill_block(struct smo *s, struct pool *pool, struct points *points);

/* Gives every rank's block the set's values, residuals and bounds, and `steps` the values. */
void smo_load_block(struct smo *s);

/* The first rank lowers the violation in the working set by this factor, and all adopt that. */
bool smo_optimise_block(struct smo *s, double reduction);

/* Chooses a working set, optimises it, and updates the active rows' residuals. */
bool smo_round(struct smo *s);

/* Fails, as rounding is all that is left to the solver. */
bool smo_refuse_rounding(const struct smo *s);

/* Takes the state as an earlier launch left it, if one did. All rows must be active. */
bool smo_resume(struct smo *s);

/* Reports progress, at a point where the state may be saved. */
bool smo_safe_point(struct smo *s);

/* Ends the stage, which keeps the solution if there is one. */
void smo_leave(struct smo *s, bool solved);

#endif
