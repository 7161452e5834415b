#include "select/pilot/judge.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "linalg/subnormal.h"
#include "select/pilot/outliers.h"

#include <omp.h>
#include <string.h>

/* A thread takes several small matrices at once, up to this many doubles. */
enum { THREAD_VALUES = 1 << 17 };

/* Makes room for some of this rank's `count` fits, and returns how many at once; 0 on failure. */
static int64_t make_room(const struct pilot_level *level, struct judge_space *space,
                         int64_t count) {
    context *ctx = space->pool.ctx;
    int64_t size = held_out_space(level);
    int64_t wanted = min64(count, ctx->threads * max64(1, THREAD_VALUES / size));
    if (!any_across(ctx, wanted * size > space->size))
        return max64(wanted, 1);
    pool_release(&space->pool);
    *space = (struct judge_space){.pool = {.ctx = ctx}};
    double bytes = (double)size * sizeof(double);
    if (!memory_require(ctx, count > 0 ? bytes : 0, "choosing what the options leave out",
                        "allow more --memory, or write the kernel's lengths and the penalty"))
        return 0;
    if (!memory_fits(ctx, (double)wanted * bytes))
        wanted = min64(wanted, (int64_t)fmax(1, memory_available(ctx) / bytes));
    space->values = pool_scratch(&space->pool, wanted * size, sizeof(double));
    space->size = wanted * size;
    if (!agree(ctx))
        return 0;
    return max64(wanted, 1);
}

static void copy_lower(int64_t n, const double *from, double *to) {
    for (int64_t j = 0; j < n; j++)
        memcpy(to + j + j * n, from + j + j * n, (size_t)(n - j) * sizeof *to);
}

static bool judge_batch(const struct pilot_level *level, int64_t count,
                        const struct pilot_candidate *candidates, double *space,
                        struct held_out_errors *errors) {
    int64_t size = held_out_space(level);
    for (int64_t k = 0; k < count; k++) {
        if (k > 0 && candidates_share_kernel(&candidates[k], &candidates[k - 1]))
            copy_lower(level->count, space + (k - 1) * size, space + k * size);
        else if (!candidate_fill(&candidates[k], level->count, space + k * size))
            return false;
    }
    bool flushed = subnormals_flush(true);
#pragma omp parallel for schedule(dynamic)
    for (int64_t k = 0; k < count; k++) {
        omp_set_num_threads(1); /* for this thread's own calls, until the loop ends */
        errors[k] =
            held_out_measure(level, candidate_lambda(&candidates[k]), space + k * size, NULL);
    }
    subnormals_flush(flushed);
    return true;
}

/* This rank's share of them. */
static bool judge_share(const struct pilot_level *level, struct judge_space *space,
                        const struct layout *share, const struct pilot_candidate *candidates,
                        struct held_out_errors *errors) {
    int64_t slots = make_room(level, space, share->count);
    if (slots == 0)
        return false;
    int64_t end = share->first + share->count;
    for (int64_t k = share->first; k < end; k += slots)
        if (!judge_batch(level, min64(slots, end - k), candidates + k, space->values, errors + k))
            break;
    return agree(space->pool.ctx);
}

bool judge_candidates(const struct pilot_level *level, struct judge_space *space, int64_t count,
                      struct pilot_candidate *candidates) {
    context *ctx = space->pool.ctx;
    struct pool pool = {.ctx = ctx};
    struct layout share = {0};
    struct held_out_errors *errors = NEW(&pool, count, struct held_out_errors);
    bool ok = agree(ctx) && layout_even(&pool, count, &share) &&
              judge_share(level, space, &share, candidates, errors);
    if (ok)
        overlay_across(ctx, errors, count * (int64_t)sizeof *errors);
    for (int64_t k = 0; ok && k < count; k++)
        candidates[k].errors = errors[k];
    pool_release(&pool);
    return ok;
}

static int64_t drop_outliers(const struct pilot_level *level, double *space,
                             const struct pilot_candidate *candidate, struct pilot_sample *sample) {
    struct pool pool = {.ctx = sample->rows.pool.ctx};
    double *residuals = NEW(&pool, level->count * sample->columns, double);
    int64_t dropped = 0;
    if (residuals && candidate_fill(candidate, level->count, space)) {
        bool flushed = subnormals_flush(true);
        held_out_measure(level, candidate_lambda(candidate), space, residuals);
        subnormals_flush(flushed);
        dropped = outliers_drop(sample, residuals);
    }
    pool_release(&pool);
    return dropped;
}

bool judge_outliers(const struct pilot_level *level, struct judge_space *space,
                    const struct pilot_candidate *candidate, struct pilot_sample *sample,
                    int64_t *dropped) {
    context *ctx = sample->rows.pool.ctx;
    if (make_room(level, space, ctx->rank == 0) == 0)
        return false;
    if (ctx->rank == 0)
        *dropped = drop_outliers(level, space->values, candidate, sample);
    broadcast(ctx, dropped, sizeof *dropped, 0);
    broadcast(ctx, sample->outlier_sizes, sample->count * sample->columns * (int64_t)sizeof(double),
              0);
    broadcast(ctx, sample->weights, level->count * (int64_t)sizeof(double), 0);
    return agree(ctx);
}
