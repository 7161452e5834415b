/* A kernel for each target, where they are separate. Each target is then a group. Nothing here is
 * collective. */
#ifndef MERCER_METHODS_GP_SEPARATE_H
#define MERCER_METHODS_GP_SEPARATE_H

#include "methods/gp/engines/factors.h"

/* Makes room for the kernels, and keeps the present one as the model's own. */
bool gp_separate(model *m);

/* Keeps the present parameters as a group's, or for GP_BASE as the model's own; and puts them back.
 * Both do nothing where the targets share one kernel. */
void gp_keep_kernel(const model *m, int64_t group);
void gp_select(model *m, int64_t group);

/* To and from the model's settings. */
void gp_record_kernels(model *m);
bool gp_read_kernels(model *m);

#endif
