/* The kernels of separate targets. They are the model's expression with other values, and only the
 * values are kept. Nothing here is collective. */
#ifndef MERCER_METHODS_GP_KERNELS_H
#define MERCER_METHODS_GP_KERNELS_H

#include "methods/gp/cache.h"

/* Makes room for each group's values. */
bool gp_allocate_kernels(model *m);

/* Keeps the values of such a copy of the model's kernel as a group's. */
void gp_keep_kernel(const model *m, int64_t group, const struct kernel *kernel);

/* A group's kernel: the model's, or for a separate target a copy in the pool. NULL on failure. */
const struct kernel *gp_kernel(struct pool *pool, const model *m, int64_t group);

/* This rank's centres under such a kernel, in the pool unless the targets share the model's. NULL
 * on failure, and for a NULL kernel. */
struct prepared_points *gp_centres(struct pool *pool, model *m, const struct kernel *kernel);

/* Gives the model's kernel a group's values, for where only one kernel is shown. */
void gp_adopt_kernel(model *m, int64_t group);

/* To and from the model's settings. */
void gp_record_kernels(model *m);
bool gp_read_kernels(model *m);

#endif
