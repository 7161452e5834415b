/* The state of qp_solve(), and its stage in a checkpoint. All functions are collective. */
#ifndef MERCER_SOLVE_QP_SMO_H
#define MERCER_SOLVE_QP_SMO_H

#include "checkpoint/checkpoint.h"
#include "solve/qp/block.h"
#include "solve/qp/columns.h"

/* Checkpoints record these numbers. */
enum smo_step {
    SMO_STARTING, /* the residuals do not yet follow from the start */
    SMO_PLAYING,  /* they are current for the active rows, */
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

    int64_t first, count, total, limit;
    double centre; /* taken off the targets, which changes only the offset */

    /* The SMO_COLUMNS of one array. The checked residuals are always those of the checked values.
     */
    double *values, *residuals;
    double *checked_values, *checked_residuals;
    double *change; /* scratch */

    int64_t *positions;
    struct qp_columns columns;

    struct working_set set;
    struct qp_block block;
    double *steps;
    bool *lasting;

    /* The same on every rank. */
    enum smo_step step;
    double initial, goal;         /* the first violation, and the one at which a check is due */
    double high, low;             /* the largest gain and the smallest loss among the active rows */
    double length, largest_entry; /* |a|^2, and the largest k(x, x) of a row that has moved */
    double done;                  /* the share of the way, as last reported */
    int64_t iterations;
};

/* Not collective. Allocates the working set and its block, for so many rows. */
bool smo_create_set(struct smo *s, int64_t capacity);

/* Enlarges them, between rounds, once the solve has taken many steps for its rows. */
bool smo_grow_set(struct smo *s);

/* Takes the state as an earlier launch left it, if one did. All rows must be active. */
bool smo_resume(struct smo *s);

/* Reports progress, at a point where the state may be saved. */
bool smo_safe_point(struct smo *s);

/* Ends the stage, which keeps the solution if there is one. */
void smo_leave(struct smo *s, bool solved);

#endif
