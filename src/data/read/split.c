#include "data/read/split.h"

#include "core/collective.h"
#include "core/random.h"
#include "data/copies.h"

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
    if (all->weights && all->weights[row] == 0)
        return ROW_WEIGHTLESS;
    return ROW_FITS;
}

/* The local row of `all` that an observation is of. */
static int64_t row_of(const struct training *training, int64_t observation) {
    return training_observations(training)->origin[observation] - training->all.layout.first;
}

static bool mark_fitting(const struct training *training, const int64_t *records, bool *fit,
                         int64_t *total) {
    static const char *const reasons[] = {[ROW_UNUSABLE] = "a missing feature",
                                          [ROW_TARGETLESS] = "no target",
                                          [ROW_WEIGHTLESS] = "a weight of zero"};
    const struct dataset *all = training_observations(training);
    context *ctx = all->pool.ctx;
    double counts[ROW_STATUS_COUNT] = {0};
    for (int64_t i = 0; i < all->layout.count; i++) {
        enum row_status status = classify_row(all, i);
        if (records && records[row_of(training, i)] == 0)
            status = ROW_UNRECORDED;
        fit[i] = status == ROW_FITS;
        counts[status]++;
    }
    sum_across(ctx, counts, ROW_STATUS_COUNT);
    *total = (int64_t)counts[ROW_FITS];
    if (*total == 0)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has no row to fit: %.0f have %s, %.0f %s and %.0f %s", all->name,
                    counts[ROW_UNUSABLE], reasons[ROW_UNUSABLE],
                    counts[ROW_TARGETLESS] + counts[ROW_UNRECORDED], reasons[ROW_TARGETLESS],
                    counts[ROW_WEIGHTLESS], reasons[ROW_WEIGHTLESS]);
    for (int status = ROW_UNUSABLE; status < ROW_UNRECORDED; status++)
        if (counts[status] > 0)
            note(ctx, "left out of the fit: %.0f of %lld rows, with %s", counts[status],
                 (long long)all->layout.total, reasons[status]);
    return true;
}

/* Collective. Gives each marked row its position in a seeded shuffle, and the others INT64_MAX.
 * They are numbered among themselves, so that a row that is left out is as good as absent from the
 * file. */
static const int64_t *shuffle_marked(struct pool *pool, const struct dataset *all,
                                     const bool *marked, const char *purpose) {
    uint64_t stream = random_stream(pool->ctx->seed, purpose);
    int64_t *positions = NEW(pool, all->layout.count, int64_t);
    int64_t own = 0;
    for (int64_t i = 0; i < all->layout.count; i++)
        own += marked[i];
    struct layout layout = {0};
    if (!layout_from_count(pool, own, &layout))
        return NULL;
    int64_t next = layout.first;
    for (int64_t i = 0; i < all->layout.count; i++)
        if (marked[i])
            positions[i] = shuffle_position(stream, layout.total, next++);
        else
            positions[i] = INT64_MAX;
    return positions;
}

/* The observations to fit, in the groups that are held out whole. */
struct holdout_groups {
    struct pool pool;
    const struct dataset *all;
    const bool *fit;
    bool by_column;   /* they are those of --fold-column, and not sets of identical rows */
    int64_t *leaders; /* the first observation of each one's group */
    bool *starts_row; /* is it the first of its row's records to fit? */
};

static bool find_leaders(const struct holdout_groups *groups) {
    if (groups->by_column)
        return copies_find_fold_leaders(groups->all, groups->fit, groups->leaders);
    return copies_find_leaders(groups->all, groups->fit, groups->leaders);
}

/* A row is held out with all its records, so that none is scored by a fit that saw the row. */
static bool keep_records_together(const struct holdout_groups *groups) {
    const struct dataset *all = groups->all;
    int64_t first = -1; /* of the row in hand */
    for (int64_t i = 0; i < all->layout.count; i++) {
        if (!groups->fit[i])
            continue;
        if (first < 0 || all->origin[first] != all->origin[i])
            first = i;
        groups->starts_row[i] = first == i;
        if (groups->by_column && groups->leaders[i] != groups->leaders[first])
            fail(all->pool.ctx, MERCER_ERROR_INPUT,
                 "%s, line %lld: the row's records are in several groups of --fold-column, so "
                 "--holdout cannot keep both whole; say --split rows to hold out rows of any group",
                 all->name, (long long)all->lines[i]);
        groups->leaders[i] = groups->leaders[first];
    }
    return agree(all->pool.ctx);
}

/* The rest of --fold-column's groups must still make two folds. */
static int64_t fewest_to_fit(const struct holdout_groups *groups) {
    return groups->by_column ? 2 : 1;
}

static bool check_group_count(const struct holdout_groups *groups, int64_t count, int64_t rows) {
    const struct dataset *all = groups->all;
    if (count > fewest_to_fit(groups))
        return true;
    if (rows < 2 || !all->fingerprints)
        return fail(all->pool.ctx, MERCER_ERROR_INPUT,
                    "%s has only one row to fit, so none can be held out; leave out --holdout",
                    all->name);
    return fail(all->pool.ctx, MERCER_ERROR_INPUT,
                "--holdout keeps %s together, and %s has too few of them to hold some out; say "
                "--split rows to hold out single rows",
                groups->by_column ? "the groups of --fold-column" : "sets of identical rows",
                all->name);
}

/* Collective. The rows of DATA in the first `count` groups of the shuffle. */
static int64_t rows_in_first(const struct holdout_groups *groups, const int64_t *positions,
                             int64_t count) {
    int64_t rows = 0;
    for (int64_t i = 0; i < groups->all->layout.count; i++)
        rows += groups->starts_row[i] && positions[i] < count;
    return count_across(groups->pool.ctx, rows);
}

/* Collective. How many of the first groups, from 1 to `most`, are nearest to a share of the rows.
 */
static int64_t count_for_share(const struct holdout_groups *groups, const int64_t *positions,
                               double share, int64_t most) {
    int64_t wanted = llround(share * (double)rows_in_first(groups, positions, INT64_MAX));
    int64_t low = 1;
    int64_t high = most;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (rows_in_first(groups, positions, middle) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t over = rows_in_first(groups, positions, low) - wanted;
    int64_t under = wanted - rows_in_first(groups, positions, low - 1);
    if (low > 1 && under < over)
        return low - 1;
    return low;
}

/* Marks the observations of seeded groups. */
static bool draw_groups(struct holdout_groups *groups, double share, int64_t total, bool *drawn) {
    const struct dataset *all = groups->all;
    const struct layout *layout = &all->layout;
    context *ctx = groups->pool.ctx;
    bool *leads = NEW(&groups->pool, layout->count, bool);
    int64_t *positions = NEW(&groups->pool, layout->count, int64_t); /* of each one's group */
    if (!agree(ctx))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < layout->count; i++) {
        leads[i] = groups->fit[i] && groups->leaders[i] == layout->first + i;
        count += leads[i];
    }
    count = count_across(ctx, count);
    if (!check_group_count(groups, count, total))
        return false;
    const int64_t *shuffled = shuffle_marked(&groups->pool, all, leads, "holdout");
    struct route route;
    if (!shuffled || !route_create(&groups->pool, layout, layout->count, groups->leaders, &route) ||
        !route_fetch(&route, sizeof *shuffled, shuffled, positions))
        return false;
    int64_t held = count_for_share(groups, positions, share, count - fewest_to_fit(groups));
    for (int64_t i = 0; i < layout->count; i++)
        drawn[i] = positions[i] < held;
    if (count < total && all->fingerprints)
        note(ctx, "holding out %lld of %lld %s; --split rows takes single rows", (long long)held,
             (long long)count,
             groups->by_column ? "groups of --fold-column"
                               : "distinct rows, each with its repeats");
    return true;
}

static bool hold_out(const options *opts, struct training *training, bool *fit, int64_t *total) {
    const struct dataset *all = training_observations(training);
    context *ctx = all->pool.ctx;
    struct holdout_groups groups = {.pool = {.ctx = ctx},
                                    .all = all,
                                    .fit = fit,
                                    .by_column =
                                        all->fingerprints && option_given(opts, "fold-column")};
    groups.leaders = NEW(&groups.pool, all->layout.count, int64_t);
    groups.starts_row = NEW(&groups.pool, all->layout.count, bool);
    bool *drawn = NEW(&groups.pool, all->layout.count, bool);
    training->held_out = NEW(&training->repeated.pool, training->all.layout.count, bool);
    bool ok = agree(ctx) && find_leaders(&groups) && keep_records_together(&groups) &&
              draw_groups(&groups, option_number(opts, "holdout"), *total, drawn);
    int64_t left = 0;
    for (int64_t i = 0; ok && i < all->layout.count; i++) {
        training->held_out[row_of(training, i)] |= drawn[i];
        fit[i] = fit[i] && !drawn[i];
        left += fit[i];
    }
    pool_release(&groups.pool);
    if (ok)
        *total = count_across(ctx, left);
    return ok;
}

/* --train-rows. */
static bool keep_at_most(const struct dataset *all, int64_t wanted, bool *fit, int64_t *total) {
    if (wanted > *total)
        warning(all->pool.ctx, "--train-rows asks for %lld rows, but there are only %lld to fit",
                (long long)wanted, (long long)*total);
    if (wanted >= *total)
        return true;
    *total = wanted;
    struct pool pool = {.ctx = all->pool.ctx};
    const int64_t *positions = shuffle_marked(&pool, all, fit, "train-rows");
    bool ok = positions != NULL;
    for (int64_t i = 0; ok && i < all->layout.count; i++)
        fit[i] = positions[i] < wanted;
    pool_release(&pool);
    return ok;
}

bool split_rows(const options *opts, struct training *training, const int64_t *records, bool *fit,
                int64_t *total) {
    if (!mark_fitting(training, records, fit, total))
        return false;
    if (option_given(opts, "holdout") && !hold_out(opts, training, fit, total))
        return false;
    if (!option_given(opts, "train-rows"))
        return true;
    return keep_at_most(training_observations(training), option_integer(opts, "train-rows"), fit,
                        total);
}
