#include "core/memory/pool.h"

#include "core/memory/ledger.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* From MAP_THRESHOLD on, memory is mapped directly, so that releasing it lowers the resident size
 * at once. Below it, faulting pages in anew would cost more than the work on them. Scratch comes
 * and goes within loops, so that holds for more of it. */
enum {
    ALIGNMENT = 64,
    MAP_THRESHOLD = 1 << 20,
    SCRATCH_MAP_THRESHOLD = 8 << 20,
    HUGE_THRESHOLD = 4 << 20
};

enum use { USE_ALL, USE_SOME, USE_SCRATCH, USE_IF_POSSIBLE };

/* Beyond any address space, and short of overflowing the ledger. */
static const int64_t LARGEST = (int64_t)1 << 56;

struct allocation {
    struct allocation *older;
    void *data;
    struct charge charge;
    bool is_mapped;
    void (*close)(void *data); /* or NULL */
};

void pool_use_huge_pages(void *reserved, size_t bytes) {
    if (reserved && bytes >= HUGE_THRESHOLD)
        madvise(reserved, bytes, MADV_HUGEPAGE);
}

static void *map(size_t bytes, enum use use) {
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    madvise(data, bytes, MADV_NOHUGEPAGE);
    if (use == USE_ALL || use == USE_IF_POSSIBLE)
        pool_use_huge_pages(data, bytes);
    return data;
}

static bool is_to_be_mapped(int64_t bytes, enum use use) {
    return bytes >= (use == USE_SCRATCH ? SCRATCH_MAP_THRESHOLD : MAP_THRESHOLD);
}

static void *obtain(size_t bytes, enum use use) {
    if (is_to_be_mapped((int64_t)bytes, use))
        return map(bytes, use);
    void *data = NULL;
    if (bytes < ALIGNMENT) /* no vector fits, and malloc() is several times as quick */
        return calloc(bytes ? bytes : 1, 1);
    if (posix_memalign(&data, ALIGNMENT, bytes) != 0)
        return NULL;
    if (use != USE_SCRATCH)
        memset(data, 0, bytes);
    return data;
}

static void *refuse(context *ctx, double bytes, enum use use) {
    if (use == USE_IF_POSSIBLE)
        return NULL;
    fail(ctx, MERCER_ERROR_RESOURCE,
         "out of memory: could not allocate %.1f MiB; use more nodes or fewer rows",
         bytes / (1 << 20));
    if (ctx->repeating && ctx->ranks > 1) { /* the others do not ask, and would wait for ever */
        fprintf(stderr, "mercer: error: %s\n", ctx->message);
        MPI_Abort(ctx->comm, MERCER_ERROR_RESOURCE);
    }
    return NULL;
}

/* Only `written` bytes of a mapping will become resident. */
static void *allocate(struct pool *pool, int64_t count, size_t size, enum use use, double written) {
    context *ctx = pool->ctx;
    int64_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow(count, size, &bytes) || bytes > LARGEST)
        return refuse(ctx, (double)count * (double)size, use);
    struct charge charge = {.resident = bytes, .mapped = bytes};
    if (bytes >= MAP_THRESHOLD)
        charge.resident = (int64_t)fmin(written, (double)bytes);
    if (!ledger_add(ctx, charge, use != USE_IF_POSSIBLE))
        return NULL;
    struct allocation *entry = malloc(sizeof *entry);
    void *data = entry ? obtain((size_t)bytes, use) : NULL;
    if (!data) {
        free(entry);
        ledger_remove(charge);
        return refuse(ctx, (double)bytes, use);
    }
    *entry = (struct allocation){.older = pool->newest,
                                 .data = data,
                                 .charge = charge,
                                 .is_mapped = is_to_be_mapped(bytes, use)};
    pool->newest = entry;
    ctx->traffic.largest_buffer = fmax(ctx->traffic.largest_buffer, (double)charge.resident);
    return data;
}

void *pool_allocate(struct pool *pool, int64_t count, size_t size) {
    return allocate(pool, count, size, USE_ALL, INFINITY);
}

void pool_allocate_each(struct pool *pool, int64_t count, double **const *arrays) {
    for (; *arrays; arrays++)
        **arrays = NEW(pool, count, double);
}

void *pool_reserve(struct pool *pool, int64_t count, size_t size) {
    return allocate(pool, count, size, USE_SOME, INFINITY);
}

void *pool_reserve_part(struct pool *pool, int64_t count, size_t size, double written) {
    return allocate(pool, count, size, USE_SOME, written);
}

bool pool_will_write(struct pool *pool, void *reserved, double written) {
    struct allocation *entry = pool->newest;
    while (entry && entry->data != reserved)
        entry = entry->older;
    if (!entry)
        return false;
    int64_t wanted = (int64_t)fmin(written, (double)entry->charge.mapped);
    struct charge more = {.resident = max64(0, wanted - entry->charge.resident)};
    if (!ledger_add(pool->ctx, more, true))
        return false;
    entry->charge.resident += more.resident;
    pool->ctx->traffic.largest_buffer = fmax(pool->ctx->traffic.largest_buffer, (double)wanted);
    return true;
}

void *pool_scratch(struct pool *pool, int64_t count, size_t size) {
    return allocate(pool, count, size, USE_SCRATCH, INFINITY);
}

void *pool_try(struct pool *pool, int64_t count, size_t size) {
    return allocate(pool, count, size, USE_IF_POSSIBLE, INFINITY);
}

void *pool_allocate_closing(struct pool *pool, size_t size, void (*close)(void *item)) {
    void *item = pool_allocate(pool, 1, size);
    if (item)
        pool->newest->close = close;
    return item;
}

char *pool_format(struct pool *pool, const char *format, ...) {
    char short_text[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(short_text, sizeof short_text, format, arguments);
    va_end(arguments);
    char *text = NEW(pool, (int64_t)length + 1, char);
    if (text && length >= 0 && (size_t)length < sizeof short_text) {
        memcpy(text, short_text, (size_t)length);
    } else if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

char *pool_numbered(struct pool *pool, const char *prefix, int64_t number) {
    char digits[24];
    char *first = digits + sizeof digits;
    *--first = '\0';
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    char *text = NEW(pool, (int64_t)(strlen(prefix) + strlen(first)) + 1, char);
    if (text)
        stpcpy(stpcpy(text, prefix), first);
    return text;
}

const char **texts_copy(struct pool *pool, int64_t count, const char *const *texts) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += (int64_t)strlen(texts[i]) + 1;
    const char **copies = NEW(pool, count, const char *);
    char *next = NEW(pool, bytes, char);
    if (!copies || !next)
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        copies[i] = next;
        next = stpcpy(next, texts[i]) + 1;
    }
    return copies;
}

static void discard(struct allocation *entry) {
    if (entry->close)
        entry->close(entry->data);
    if (entry->is_mapped)
        munmap(entry->data, (size_t)entry->charge.mapped);
    else
        free(entry->data);
    ledger_remove(entry->charge);
    free(entry);
}

void pool_free(struct pool *pool, void *data) {
    if (!data)
        return;
    for (struct allocation **link = &pool->newest; *link; link = &(*link)->older) {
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
