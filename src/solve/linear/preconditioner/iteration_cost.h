/* What each part of a solve by conjugate gradients costs, in the units of solver.h. Nothing here is
 * collective. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_ITERATION_COST_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_ITERATION_COST_H

#include "solve/linear/solver.h"

/* The precision of K's tiles between checks. */
enum precision iteration_precision(const struct linear_problem *problem);

/* Does keeping tiles pay over so many iterations? */
bool iteration_stores(const struct linear_problem *problem, enum precision precision,
                      double iterations);

/* Can the tolerance be reached if the eigenvalues stay above `floor`? */
bool iteration_attainable(const struct linear_problem *problem, double floor);

/* Growing L to a rank. */
double growth_cost(const struct linear_problem *problem, enum precision precision, double rank);

struct iteration_cost {
    double setup; /* building the preconditioner once L is there, storing tiles, and the checks */
    double step;  /* each iteration */
};

struct iteration_cost iteration_cost(const struct linear_problem *problem,
                                     const struct preconditioner_size *size, double iterations);

/* For a plan: all the work on a preconditioner, and on the checks of the true residual. */
struct work preconditioner_work(const struct linear_problem *problem,
                                const struct preconditioner_size *size, double iterations);

#endif
