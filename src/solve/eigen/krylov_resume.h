/* The checkpoint of a Krylov solve with one block size: its basis after any step, and at the end
 * the pairs in place of that. Without a checkpoint all of this does nothing. Everything is
 * collective, unless marked. */
#ifndef MERCER_SOLVE_EIGEN_KRYLOV_RESUME_H
#define MERCER_SOLVE_EIGEN_KRYLOV_RESUME_H

#include "solve/eigen/krylov.h"

#define KRYLOV_PHASE "finding eigenpairs"

/* All that the next step depends on, beside the figures of the result. */
struct krylov_state {
    int64_t size, next; /* the columns of V, and of Q after them */
    int64_t draws;      /* random columns so far */
    int64_t capacity;
    double *basis;
    double *projected; /* T's lower triangle, with stride `capacity` */
};

struct krylov_resume {
    const struct layout *layout;
    int64_t count;
    struct krylov_result *result;
    struct stage *pairs, *steps;
    struct krylov_state offered;
    bool finished;          /* an earlier launch did it all, and the result is filled in */
    bool needs_wider_block; /* as that launch found */
};

/* `resume` must stay in place until krylov_resume_end(), which follows even a failure. */
bool krylov_resume_begin(struct linear_operator *op, const struct krylov_request *request,
                         int64_t block, struct krylov_result *result, struct krylov_resume *resume);

/* Loads the saved basis into `state`, if there is one and it fits the capacity. */
bool krylov_resume_recall(struct krylov_resume *resume, struct krylov_state *state);

/* Not collective. The arrays are borrowed, for the next safe point to write. */
void krylov_resume_offer(struct krylov_resume *resume, struct krylov_state state);

/* Keeps the result if it is `ok` and has converged. */
void krylov_resume_end(struct krylov_resume *resume, bool ok, bool needs_wider_block);

#endif
