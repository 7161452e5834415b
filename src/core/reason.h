/* Why numerics failed, where the cure depends on how they were called. They
 * give the reason and its figures, and the context's adviser finds the words. */
#ifndef MERCER_CORE_REASON_H
#define MERCER_CORE_REASON_H

#include <stdint.h>

enum reason_code {
    REASON_KERNEL_OVERFLOWS,
    REASON_DEPENDENT_BASIS, /* count: the rows, if it is a trend */

    /* A factor or an iteration met a matrix that is not positive definite. `value` is a shift that
       would do. */
    REASON_REPEATED_ROWS,     /* lines */
    REASON_NO_MERCER_KERNEL,  /* lines[0] */
    REASON_DEPENDENT_ROW,     /* lines[0] */
    REASON_INDEFINITE_SYSTEM, /* solver; bytes of a factor */
    REASON_WRONG_FACTOR,      /* residual */

    /* Each of these has a residual and a tolerance, and iterations if there were any. */
    REASON_LINEAR_STOPPED, /* solver; bytes of a factor */
    REASON_LINEAR_STALLED,
    REASON_LINEAR_INACCURATE, /* value: a shift that would do */
    REASON_CENTERS_STOPPED,
    REASON_CENTERS_DEPENDENT, /* value: a shift that would do */
    REASON_NEWTON_STOPPED,
    REASON_NEWTON_STALLED,
    REASON_NEWTON_STALLED_INDEFINITE,
    REASON_KRYLOV_STOPPED,
    REASON_KRYLOV_STALLED,
    REASON_EIGEN_INACCURATE,
    REASON_EIGEN_CANCELLED,
    REASON_EIGEN_WRONG, /* value: the loss of orthogonality */
    REASON_QP_STOPPED,
    REASON_QP_ROUNDING, /* value: the largest kernel value */

    REASON_NEGATIVE_SPECTRUM,
    REASON_NO_NEARNESS,
    REASON_CENTERS_INDEFINITE,
    REASON_CENTERS_PRECONDITIONER,
    REASON_NEWTON_OVERFLOWS,
    REASON_NEWTON_STATIONARY,
    REASON_SOFTMAX_SINGULAR,
    REASON_SOFTMAX_INDEFINITE,
    REASON_QP_OVERFLOWS,
    REASON_EIGEN_OVERFLOWS,
    REASON_LAPACK_FAILED,
    REASON_EIGEN_STAGE_FAILED, /* solver: the stage; count: its code */
    REASON_TOO_MANY_PAIRS,     /* count */
    REASON_EMPTY_TARGET,       /* count: its number, from 1 */

    /* What does not fit, with the bytes that a node would need. */
    REASON_MEMORY_POINTS,
    REASON_MEMORY_STEP, /* whatever the phase is at */
    REASON_MEMORY_JOB,  /* solver: a step of the forecast */
    REASON_MEMORY_TARGETS,
    REASON_MEMORY_ITERATION,
    REASON_MEMORY_FACTOR, /* solver: the precision; count: the rows */
    REASON_MEMORY_CENTERS,
    REASON_MEMORY_NEIGHBORS,
    REASON_MEMORY_NEWTON,
    REASON_MEMORY_DENSE_EIGEN,
    REASON_COUNT
};

struct reason {
    enum reason_code code;
    const char *solver;
    int64_t count, iterations, lines[2];
    double residual, tolerance, value, bytes;
};

#define BECAUSE(...) ((struct reason){.code = __VA_ARGS__})

#endif
