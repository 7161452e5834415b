/* The kernel among a few points, and its derivatives, as dense matrices. A block belongs to one
 * thread, and only block_create() allocates. Nothing here is collective. */
#ifndef MERCER_KERNEL_BLOCK_H
#define MERCER_KERNEL_BLOCK_H

#include "kernel/kernel.h"
#include "linalg/tiling.h"

/* Points from which blocks take theirs, borrowed. Stale once the kernel's parameters change. */
struct block_source;

/* NULL on failure. Takes prepared_bytes() of operator/cross.h. */
struct block_source *block_source_create(struct pool *pool, const struct kernel *kernel,
                                         const struct points *points);

/* Offers the tiles of the lower triangle of K among all the source's points, on the calling thread.
 * One workspace serves every thread. */
double *block_workspace(struct pool *pool, const struct kernel *kernel);
void block_visit_lower(const struct block_source *source, double *workspace, tile_visitor *visit,
                       void *state);

struct block {
    const struct kernel *kernel;
    int64_t count;
    double *const *parameters;

    /* After block_evaluate(): K, and then dK / d log p for each parameter; for an angle, by its
     * radians. Each is whole and column-major, its padding is zero, and it may be overwritten. */
    int64_t size, stride;
    double *matrices;

    struct packed *points;
    double *space, *tiles, *features;
};

/* For up to `most` points like these, which are not sparse. The parameters are none, some or all of
 * kernel_tunables(), in its order. The block outlasts changes to their values. */
bool block_create(struct pool *pool, const struct kernel *kernel, const struct points *like,
                  int64_t most, int64_t count, double *const *parameters, struct block *block);

/* What that takes, at most. */
double block_bytes(const struct kernel *kernel, const struct points *like, int64_t most,
                   int64_t count);

/* Copies the listed points to the block's first places. */
void block_select(struct block *block, int64_t size, const struct block_source *source,
                  const int64_t *rows);

/* Among the first `size` places; it is fastest at just under a multiple of PANEL. Values that
 * overflow are left for the caller to find. */
void block_evaluate(struct block *block, int64_t size);

/* For a block without parameters: only the panels on and below the diagonal. */
void block_evaluate_lower(struct block *block, int64_t size);

static inline double *block_values(const struct block *block) {
    return block->matrices;
}

static inline double *block_derivative(const struct block *block, int64_t parameter) {
    return block->matrices + (1 + parameter) * block->stride * block->size;
}

#endif
