/* The sizes that the solver works in. sizes.c also has the estimates of qp.h, which follow from
 * them. */
#ifndef MERCER_SOLVE_QP_SIZES_H
#define MERCER_SOLVE_QP_SIZES_H

#include "solve/qp/qp.h"

enum {
    CHECK_ROWS = 4096, /* whose points are shared at a time */
    LEAST_SET = 64,
    SMALL_SET = 256, /* the most rows in a working set, */
    LARGE_SET = 1024 /* and in one of a problem at least four times as large */
};

/* The rows in a working set of a problem with so many. */
int64_t qp_set_capacity(int64_t total);

/* The same once the solve crawls, if the memory that leaves such a cache has room for more. */
int64_t qp_grown_capacity(int64_t total, double cache_bytes);

#endif
