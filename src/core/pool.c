#include "core/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* From MAP_THRESHOLD on, memory is mapped directly, so that releasing it lowers the resident size
 * at once. Below it, faulting pages in anew would cost more than the work on them. */
enum {
    ALIGNMENT = 64,
    MAP_THRESHOLD = 1 << 20,

    HUGE_THRESHOLD = 4 << 20
};

struct allocation {
    struct allocation *older;
    void *data;
    size_t mapped; /* 0 for heap memory */
};

void pool_use_huge_pages(void *reserved, size_t bytes) {
    if (reserved && bytes >= HUGE_THRESHOLD)
        madvise(reserved, bytes, MADV_HUGEPAGE);
}

static void *map(size_t bytes, bool dense) {
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    madvise(data, bytes, MADV_NOHUGEPAGE);
    pool_use_huge_pages(data, dense ? bytes : 0);
    return data;
}

static void *allocate(struct pool *pool, int64_t count, size_t size, bool dense) {
    size_t bytes = 0;
    struct allocation *entry = calloc(1, sizeof *entry);
    if (entry && count >= 0 && !__builtin_mul_overflow((size_t)count, size, &bytes)) {
        if (bytes >= MAP_THRESHOLD) {
            entry->data = map(bytes, dense);
            entry->mapped = bytes;
        } else if (posix_memalign(&entry->data, ALIGNMENT, bytes ? bytes : 1) == 0) {
            memset(entry->data, 0, bytes);
        }
    }
    if (!entry || !entry->data) {
        free(entry);
        return NULL;
    }
    entry->older = pool->newest;
    pool->newest = entry;
    return entry->data;
}

static void *insist(struct pool *pool, int64_t count, size_t size, bool dense) {
    void *data = allocate(pool, count, size, dense);
    if (!data)
        fail(pool->ctx, MERCER_ERROR_RESOURCE,
             "out of memory: could not allocate %.1f MiB; use more nodes or fewer rows, or raise "
             "the limit (ulimit -v)",
             (double)count * (double)size / (1 << 20));
    return data;
}

void *pool_allocate(struct pool *pool, int64_t count, size_t size) {
    return insist(pool, count, size, true);
}

void pool_allocate_each(struct pool *pool, int64_t count, double **const *arrays) {
    for (; *arrays; arrays++)
        **arrays = NEW(pool, count, double);
}

void *pool_reserve(struct pool *pool, int64_t count, size_t size) {
    return insist(pool, count, size, false);
}

void *pool_try(struct pool *pool, int64_t count, size_t size) {
    return allocate(pool, count, size, true);
}

char *pool_format(struct pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = NEW(pool, (int64_t)length + 1, char);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

static void discard(struct allocation *entry) {
    if (entry->mapped)
        munmap(entry->data, entry->mapped);
    else
        free(entry->data);
    free(entry);
}

void pool_free(struct pool *pool, void *data) {
    for (struct allocation **link = &pool->newest; data && *link; link = &(*link)->older) {
        struct allocation *entry = *link;
        if (entry->data == data) {
            *link = entry->older;
            discard(entry);
            return;
        }
    }
}

void pool_release(struct pool *pool) {
    struct allocation *entry = pool->newest;
    pool->newest = NULL;
    while (entry) {
        struct allocation *older = entry->older;
        discard(entry);
        entry = older;
    }
}
