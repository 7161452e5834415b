#include "data/read/split.h"

#include "core/collective.h"
#include "core/random.h"
#include "data/read/encode.h"

#include <math.h>

enum row_status {
    ROW_FITS,
    ROW_UNUSABLE,
    ROW_TARGETLESS,
    ROW_WEIGHTLESS,
    ROW_UNRECORDED, /* the join has told of those */
    ROW_STATUS_COUNT
};

static enum row_status classify_row(const struct dataset *all, int64_t row) {
    if (!all->usable[row])
        return ROW_UNUSABLE;
    if (all->target_count > 0 && !row_has_target(all, row))
        return ROW_TARGETLESS;
    return all->weights && all->weights[row] == 0 ? ROW_WEIGHTLESS : ROW_FITS;
}

/* The local row of `all` that an observation is of. */
static int64_t row_of(const struct training *training, int64_t observation) {
    return training_observations(training)->origin[observation] - training->all.layout.first;
}

static bool mark_fitting(const struct training *training, const int64_t *records, bool *fit,
                         int64_t *total) {
    static const char *const reasons[] = {"", "a missing feature", "no target", "a weight of zero"};
    const struct dataset *all = training_observations(training);
    context *ctx = all->pool.ctx;
    double counts[ROW_STATUS_COUNT] = {0};
    for (int64_t i = 0; i < all->layout.count; i++) {
        enum row_status status =
            records && records[row_of(training, i)] == 0 ? ROW_UNRECORDED : classify_row(all, i);
        fit[i] = status == ROW_FITS;
        counts[status]++;
    }
    sum_across(ctx, counts, ROW_STATUS_COUNT);
    *total = (int64_t)counts[ROW_FITS];
    if (*total == 0)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has no row to fit: %.0f have %s, %.0f %s and %.0f %s", all->name, counts[1],
                    reasons[1], counts[2] + counts[ROW_UNRECORDED], reasons[2], counts[3],
                    reasons[3]);
    for (int status = ROW_UNUSABLE; status < ROW_UNRECORDED; status++)
        if (counts[status] > 0)
            note(ctx, "left out of the fit: %.0f of %lld rows, with %s", counts[status],
                 (long long)all->layout.total, reasons[status]);
    return true;
}

/* Collective. Draws `count` of the marked rows. They are numbered among themselves, so that a row
 * that is left out is as good as absent from the file. `drawn` may be `marked`. */
static bool sample_rows(const struct dataset *all, const bool *marked, int64_t count,
                        const char *purpose, bool *drawn) {
    struct pool pool = {.ctx = all->pool.ctx};
    uint64_t stream = random_stream(pool.ctx->seed, purpose);
    int64_t own = 0;
    for (int64_t i = 0; i < all->layout.count; i++)
        own += marked[i];
    struct layout layout = {0};
    bool ok = layout_from_count(&pool, own, &layout);
    for (int64_t i = 0, next = layout.first; ok && i < all->layout.count; i++)
        drawn[i] = marked[i] && shuffle_position(stream, layout.total, next++) < count;
    pool_release(&pool);
    return ok;
}

/* A row is held out with all its records, so that none is scored by a fit that saw the row. */
static bool hold_out(double share, struct training *training, bool *fit, int64_t *total) {
    const struct dataset *all = &training->all;
    const struct dataset *observations = training_observations(training);
    context *ctx = all->pool.ctx;
    bool *held = training->held_out = NEW(&training->repeated.pool, all->layout.count, bool);
    if (!agree(ctx))
        return false;
    int64_t rows = 0;
    for (int64_t i = 0; i < observations->layout.count; i++) {
        rows += fit[i] && !held[row_of(training, i)];
        held[row_of(training, i)] |= fit[i];
    }
    rows = count_across(ctx, rows);
    if (rows < 2)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has only one row to fit, so none can be held out; leave out --holdout",
                    observations->name);
    int64_t count = min64(max64(llround(share * (double)rows), 1), rows - 1);
    if (!sample_rows(all, held, count, "holdout", held))
        return false;
    *total = 0;
    for (int64_t i = 0; i < observations->layout.count; i++) {
        fit[i] = fit[i] && !held[row_of(training, i)];
        *total += fit[i];
    }
    *total = count_across(ctx, *total);
    return true;
}

bool split_rows(const options *opts, struct training *training, const int64_t *records, bool *fit,
                int64_t *total) {
    const struct dataset *all = training_observations(training);
    if (!mark_fitting(training, records, fit, total) ||
        (option_given(opts, "holdout") &&
         !hold_out(option_number(opts, "holdout"), training, fit, total)))
        return false;
    int64_t wanted = option_given(opts, "train-rows") ? option_integer(opts, "train-rows") : *total;
    if (wanted > *total)
        warning(all->pool.ctx, "--train-rows asks for %lld rows, but there are only %lld to fit",
                (long long)wanted, (long long)*total);
    if (wanted >= *total)
        return true;
    *total = wanted;
    return sample_rows(all, fit, wanted, "train-rows", fit);
}
