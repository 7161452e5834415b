/* A cheap look at the small end of K's spectrum. With a rough kernel, a point's neighbours leave a
 * share of its variance unexplained however many they are, and most eigenvalues of K stay above it;
 * so the system is well conditioned even where lambda is tiny. */
#ifndef MERCER_SOLVE_LINEAR_CONDITIONAL_VARIANCE_H
#define MERCER_SOLVE_LINEAR_CONDITIONAL_VARIANCE_H

#include "operator/operator.h"

/* Collective. That share, for all but a few of some seeded rows; near 0 for a smooth kernel. It is
 * an estimate, and no bound: repeated rows go unseen. */
bool conditional_variance_share(struct linear_operator *kernel, double *share);

#endif
