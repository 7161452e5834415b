/* Newton steps on a working set. Not collective. */
#ifndef MERCER_SOLVE_QP_NEWTON_H
#define MERCER_SOLVE_QP_NEWTON_H

#include "solve/qp/block.h"

/* Moves the free coefficients together towards their optimum, if that lowers the objective. Steps
 * on two rows crawl where K is ill-conditioned, and this does not. */
bool qp_block_newton(context *ctx, struct qp_block *block);

#endif
