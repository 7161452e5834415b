/* Allocations that are released together. Start with `struct pool pool = {.ctx = ctx};`.
 * Each is counted against the memory budget. One that fails, or would pass it, returns NULL and
 * fails the context, so allocate several, then agree(). Not thread-safe. */
#ifndef MERCER_CORE_POOL_H
#define MERCER_CORE_POOL_H

#include "core/context.h"

struct pool {
    context *ctx;
    struct allocation *newest;
};

/* Zeroed, and aligned to 64 bytes if it has so many; a count of 0 is fine. Large arrays get huge
 * pages. */
void *pool_allocate(struct pool *pool, int64_t count, size_t size);
#define NEW(pool, count, type) ((type *)pool_allocate(pool, count, sizeof(type)))

/* Gives `count` doubles to each array of a list that ends with NULL. */
void pool_allocate_each(struct pool *pool, int64_t count, double **const *arrays);

/* Only the pages that get written take memory, though all count against the budget. */
void *pool_reserve(struct pool *pool, int64_t count, size_t size);

/* The same where only so many bytes will be written; and a new figure for those. */
void *pool_reserve_part(struct pool *pool, int64_t count, size_t size, double written);
bool pool_will_write(struct pool *pool, void *reserved, double written);

/* pool_reserve() for what is written before it is read: it need not be zeros. */
void *pool_scratch(struct pool *pool, int64_t count, size_t size);

/* pool_allocate() for what one can do without: running short is no error. */
void *pool_try(struct pool *pool, int64_t count, size_t size);

/* One item that holds something else, which `close` lets go of just before the item is released. */
void *pool_allocate_closing(struct pool *pool, size_t size, void (*close)(void *item));

/* Gives the start of a reservation huge pages, which are far quicker to touch but taken whole. */
void pool_use_huge_pages(void *reserved, size_t bytes);

char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2, 3);

/* Such as "k_7", for a number of 0 or more. Names come in thousands, and printf() is slow. */
char *pool_numbered(struct pool *pool, const char *prefix, int64_t number);

/* Copies of the texts; NULL on failure. */
const char **texts_copy(struct pool *pool, int64_t count, const char *const *texts);

/* Releases one allocation ahead of the rest; NULL is fine. */
void pool_free(struct pool *pool, void *data);

/* Releases all of them. The pool may live in one of its own allocations, or be used again. */
void pool_release(struct pool *pool);

#endif
