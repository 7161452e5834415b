/* The directions that best separate classes in a kernel's feature space. */
#ifndef MERCER_METHODS_RIDGE_DISCRIMINANT_H
#define MERCER_METHODS_RIDGE_DISCRIMINANT_H

#include "solve/linear/system.h"

/* Arrays are over the operator's layout. */
struct discriminant_problem {
    struct linear_operator *kernel;
    const struct linear_settings *settings;
    const double *targets; /* classes from 0, each with a row; NaN leaves the row out */
    const double *weights; /* optional */
    const int64_t *lines;  /* for messages; optional */
    int64_t classes, components;
    double lambda;
};

struct discriminant {
    double *coefficients, *scores; /* a column per component; every row has scores */
    double *offsets, *ratios;      /* per component */
    double *centroids;             /* the first class's components first */
    struct linear_effort effort;
};

/* Collective. The result is from the pool. */
bool discriminant_solve(struct pool *pool, const struct discriminant_problem *problem,
                        struct discriminant *result);

#endif
