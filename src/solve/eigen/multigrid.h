/* An approximate inverse of I - A, for a normalised graph A (operator/graph/normalized.h), by
 * aggregation multigrid on its Laplacian D - W. Everything but the last is collective, and arrays
 * are over the graph's layout. */
#ifndef MERCER_SOLVE_EIGEN_MULTIGRID_H
#define MERCER_SOLVE_EIGEN_MULTIGRID_H

#include "operator/graph/sparse_graph.h"

struct multigrid;

/* For finding so many eigenvectors. NULL on failure. */
struct multigrid *multigrid_create(struct pool *pool, const struct sparse_graph *graph,
                                   int64_t count);

/* Overwrites the columns with that inverse times them. */
bool multigrid_apply(struct multigrid *m, int64_t columns, double *values);

/* Overwrites the leading columns with the leading eigenvectors of the coarsest graph, as far as
 * those are known. They include the constant on each connected part. */
bool multigrid_guess(struct multigrid *m, int64_t columns, double *values);

/* What a rank with so many rows and entries needs. */
double multigrid_bytes(int ranks, double rows, double entries);

#endif
