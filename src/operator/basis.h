/* The few directions that are fitted without a penalty, such as an intercept: H = Q R, with the
 * projection P = I - Q Q^T. Everything here is collective. */
#ifndef MERCER_OPERATOR_BASIS_H
#define MERCER_OPERATOR_BASIS_H

#include "operator/operator.h"

struct basis {
    context *ctx;
    int64_t rows, count; /* on this rank, and of columns */
    double *vectors;     /* Q */
    double *triangle;    /* R^T */
    double *scratch;
};

/* From H, or from a column of ones for NULL. Refuses dependent columns. */
bool basis_create(struct pool *pool, int64_t rows, int64_t count, const double *columns,
                  struct basis *basis);

/* Marks the columns that those before them do not span. */
bool basis_find_independent(context *ctx, int64_t rows, int64_t count, const double *columns,
                            bool *independent);

/* Applies P so many times; twice leaves what is orthogonal even where it is a tiny part of the
 * whole. `along` is NULL, or receives Q^T times the vectors. */
void basis_project(const struct basis *basis, int passes, int64_t columns, double *vectors,
                   double *along);

/* Turns an inverse M of A into that of A on the vectors orthogonal to Q, which is M - U U^T with
 * U = M Q (Q^T M Q)^-1/2. It offers products alone. `correction` is NULL, or receives U. */
struct linear_operator *operator_constrained(struct pool *pool, struct linear_operator *inverse,
                                             const struct basis *basis, double *correction,
                                             bool *definite);

#endif
