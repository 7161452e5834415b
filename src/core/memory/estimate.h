/* What a step of a fit is expected to take. Solvers say it of themselves, and plans add it up. */
#ifndef MERCER_CORE_ESTIMATE_H
#define MERCER_CORE_ESTIMATE_H

#include "core/reason.h"

#include <stdbool.h>
#include <stdint.h>

/* Totals over all ranks, apart from `sent`. */
struct work {
    double flops;        /* at the rate of a double-precision GEMM */
    double entries;      /* of the kernel */
    double filled, read; /* bytes of fresh memory, and of stored tiles or factors */
    double sent;         /* bytes from each rank */
    double written;      /* values, as text */
};

struct estimate {
    double bytes; /* on one rank */
    double spare; /* bytes that must be free beyond those, though seldom touched */
    double saved; /* bytes in a checkpoint, over all ranks */
    struct work work;
    const char *assumes;   /* what only the fit itself can tell, such as "40 iterations"; or NULL */
    bool bound;            /* `bytes` is an upper bound, and may be far too much */
    bool short_of_memory;  /* it would be faster with more memory */
    bool unindexable;      /* ScaLAPACK's indices would overflow */
    struct reason refusal; /* what it says where the memory is short; optional */
};

/* a + times b */
static inline struct work work_plus(struct work a, double times, struct work b) {
    return (struct work){.flops = a.flops + times * b.flops,
                         .entries = a.entries + times * b.entries,
                         .filled = a.filled + times * b.filled,
                         .read = a.read + times * b.read,
                         .sent = a.sent + times * b.sent,
                         .written = a.written + times * b.written};
}

static inline struct work work_times(double times, struct work work) {
    return work_plus((struct work){0}, times, work);
}

/* Forming a matrix of order n, and then `multiple` times n^3 flops on it. */
static inline struct work cubic_work(int64_t n, double multiple) {
    double square = (double)n * (double)n;
    return (struct work){.flops = multiple * square * (double)n, .entries = square};
}

#endif
