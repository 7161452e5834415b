#include "plan/calibration.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "linalg/dense.h"
#include "operator/cross.h"

#include <omp.h>
#include <string.h>

/* The product has the shape of a Cholesky update, and the copy is too large for most caches. */
enum { TALL = 2048, WIDE = 512, DEEP = 256, PAGE = 4096 };
enum { MOST_COPIED = 24 << 20, LEAST_COPIED = 1 << 20 };

struct bench {
    struct pool pool;
    double *a, *c, *vector, *product;
    char *from, *to;
    int64_t copied;      /* bytes */
    struct cross *cross; /* K among the sample's points */
    int64_t points;
};

/* Each of these does a piece of work, and returns its size. */

static double multiply(struct bench *b) {
    dense_multiply("NT", TALL, WIDE, DEEP, -1, b->a, TALL, b->a, TALL, 1, b->c, TALL);
    return 2.0 * TALL * WIDE * DEEP;
}

static double evaluate(struct bench *b) {
    cross_multiply(b->cross, 1, b->vector, b->product);
    return (double)b->points * (double)b->points;
}

static double fill(struct bench *b) {
    char *fresh = pool_reserve(&b->pool, b->copied, 1);
    int64_t pages = fresh ? b->copied / PAGE : 0;
#pragma omp parallel for
    for (int64_t page = 0; page < pages; page++)
        memset(fresh + page * PAGE, 1, PAGE);
    pool_free(&b->pool, fresh);
    return (double)b->copied;
}

static double copy(struct bench *b) {
#pragma omp parallel for
    for (int64_t page = 0; page < b->copied / PAGE; page++)
        memcpy(b->to + page * PAGE, b->from + page * PAGE, PAGE);
    return (double)b->copied;
}

/* The mean over ranks, after a first piece that warms up. */
static double rate(struct bench *b, double (*work)(struct bench *), double seconds, int threads) {
    context *ctx = b->pool.ctx;
    double done = 0;
    work(b);
    MPI_Barrier(ctx->comm);
    double start = wall_seconds();
    while (done == 0 || wall_seconds() - start < seconds)
        done += work(b);
    return total_across(ctx, done / (wall_seconds() - start) / threads) / ctx->ranks;
}

bool calibrate(context *ctx, int threads, const struct kernel *kernel, const struct points *sample,
               struct rates *rates) {
    struct bench b = {.pool = {.ctx = ctx}};
    int64_t entries = (int64_t)TALL * DEEP;
    b.a = NEW(&b.pool, entries, double);
    b.c = NEW(&b.pool, (int64_t)TALL * WIDE, double);
    b.vector = NEW(&b.pool, sample->count, double);
    b.product = NEW(&b.pool, sample->count, double);
    b.cross = cross_among(&b.pool, kernel, sample);
    b.points = sample->count;
    double share = memory_available(ctx) / 4; /* three such arrays must fit a small budget */
    b.copied = (int64_t)fmin(MOST_COPIED, fmax(LEAST_COPIED, share));
    b.from = NEW(&b.pool, b.copied, char);
    b.to = NEW(&b.pool, b.copied, char);
    if (agree(ctx)) {
        for (int64_t i = 0; i < entries; i++)
            b.a[i] = 1 / (double)(1 + i % 97);
        memset(b.from, 1, (size_t)b.copied);
        omp_set_num_threads(threads);
        rates->flops = rate(&b, multiply, 0.25, threads);
        rates->entries = rate(&b, evaluate, 0.04, threads);
        rates->filled = rate(&b, fill, 0.04, threads);
        rates->copied = rate(&b, copy, 0.02, threads);
        omp_set_num_threads(ctx->threads);
    }
    pool_release(&b.pool);
    return agree(ctx);
}
