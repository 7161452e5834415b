/* The Gram operator on a model's centres. For a precomputed kernel, a saved model finds the matrix
 * again by its path, and knows it by a fingerprint. Everything here is collective. */
#ifndef MERCER_METHODS_GP_GRAM_H
#define MERCER_METHODS_GP_GRAM_H

#include "methods/gp/cache.h"

/* Of the model's own kernel; and of a group's, which may have to be made in the pool. Both are NULL
 * on failure. */
struct linear_operator *gp_base_gram(model *m);
struct linear_operator *gp_group_gram(struct pool *pool, model *m, int64_t group);

/* Notes in the settings where a precomputed kernel's matrix is, and its fingerprint. */
bool gp_remember_matrix(model *m, const options *opts, const char *path);

#endif
