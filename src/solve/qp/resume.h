/* For a checkpoint's stage that is made of programmes. Everything here is collective. */
#ifndef MERCER_SOLVE_QP_RESUME_H
#define MERCER_SOLVE_QP_RESUME_H

#include "checkpoint/checkpoint.h"
#include "solve/qp/qp.h"

/* For what other ranks round differently. */
#define QP_KEY_TOLERANCE 1e-12

/* Adds the kernel's parameters and the tolerance, which a search changes within a run. */
bool qp_key_add_solver(context *ctx, struct stage_key *key, const struct kernel *kernel,
                       const struct qp_settings *settings);

/* For the stage's `write`. The array replaces the one saved before. */
bool qp_stage_write(struct stage *stage, const struct layout *layout, int64_t columns,
                    const double *values);

/* Ends a stage that may be NULL. If it is solved, a copy of the array is left to be saved. */
void qp_stage_leave(struct stage *stage, bool solved, const struct layout *layout, int64_t columns,
                    const double *values);

#endif
