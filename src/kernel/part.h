/* A part of a kernel's expression as a kernel in its own right, with no terms but those it uses. So
 * points are packed, and entries priced, for those terms alone. */
#ifndef MERCER_KERNEL_PART_H
#define MERCER_KERNEL_PART_H

#include "kernel/summands.h"

/* The sum of these summands, of which there is at least one; NULL on failure. It borrows from the
 * kernel, goes stale when that changes, and is not to be released. Not collective. */
struct kernel *kernel_of_summands(struct pool *pool, const struct kernel *kernel, int64_t count,
                                  const struct summand *summands);

#endif
