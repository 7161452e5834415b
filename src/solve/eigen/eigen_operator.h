/* The symmetric operator A of an eigenproblem: S K S + D, or K centred in feature space. It wraps
 * the Gram operator and holds no copy of K. Everything here is collective. */
#ifndef MERCER_SOLVE_EIGEN_EIGEN_OPERATOR_H
#define MERCER_SOLVE_EIGEN_EIGEN_OPERATOR_H

#include "operator/gram.h"

struct eigen_operator {
    struct gram *gram;
    struct gram_form form;

    /* Set by eigen_operator_centre(). */
    double *means;  /* of K's rows, over the layout */
    double mean;    /* of all its entries */
    double removed; /* the size of what centring takes away, whose rounding stays behind */
};

/* Makes it H K H with H = I - 1 1^T / n. The form must be empty. */
bool eigen_operator_centre(struct pool *pool, struct eigen_operator *op);

/* Subtracts each column's mean. */
void centre_columns(context *ctx, const struct layout *layout, int64_t columns, double *values);

/* out = A in. */
bool eigen_operator_apply(const struct eigen_operator *op, enum accuracy accuracy, int64_t columns,
                          const double *in, double *out);

/* Writes the lower triangle into a matrix with the Gram's size and block. */
bool eigen_operator_assemble(const struct eigen_operator *op, const struct matrix *matrix);

bool eigen_operator_trace(const struct eigen_operator *op, double *trace);

/* The sum of the squared entries of S K S / unit. */
bool eigen_operator_squares(const struct eigen_operator *op, double unit, double *squares);

#endif
