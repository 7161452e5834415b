/* OpenBLAS takes a processor that is newer than itself for a Prescott of 2004, and then runs
 * several times slower. Only OPENBLAS_CORETYPE corrects it, and OpenBLAS reads that as it loads. */
#ifndef MERCER_LINALG_BLAS_CORE_H
#define MERCER_LINALG_BLAS_CORE_H

#include "core/context.h"

/* The BLAS in use, as far as it tells. */
const char *blas_description(void);

/* The value that OPENBLAS_CORETYPE needs, or NULL if the BLAS is right without it. */
const char *blas_better_core(void);

/* Not collective. Says what to set, once for each context, if work of this size would gain. */
void blas_warn_of_core(context *ctx, double flops);

#endif
