#include "kernel/neighbors/regions.h"

#include "core/collective.h"
#include "kernel/neighbors/tree.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { BISECTIONS = 40 };

/* One level of cuts, all found together. Arrays have an entry for each cut's number. */
struct cut_level {
    context *ctx;
    struct regions *regions;
    int64_t count, axes;
    const double *coordinates, *groups;
    int *middles;            /* of each point's range of ranks; 0 once that is one rank */
    double *shares;          /* of the points, that should lie below the cut; 0 on other levels */
    double *sizes, *below;   /* counts of points */
    double *means, *spreads; /* along each axis */
    double *ends;            /* the upper end of the search, and minus the lower */
};

struct rank_range {
    int low, high;
};

/* The ranks whose regions hold the point after so many cuts. */
static struct rank_range locate(const struct regions *regions, double group, const double *point,
                                int cuts) {
    struct rank_range range = {.low = 0, .high = regions->ranks};
    for (int cut = 0; cut < cuts; cut++) {
        if (range.high - range.low == 1)
            break;
        int middle = (range.low + range.high) / 2;
        if (lies_below(&regions->cuts[middle], group, point))
            range.high = middle;
        else
            range.low = middle;
    }
    return range;
}

static double coordinate(const struct cut_level *level, int64_t i, int64_t axis) {
    return level->coordinates[i * level->regions->space.width + axis];
}

static void choose_axes(struct cut_level *level) {
    int64_t ranks = level->regions->ranks;
    memset(level->sizes, 0, (size_t)ranks * sizeof(double));
    memset(level->means, 0, (size_t)(ranks * level->axes) * sizeof(double));
    memset(level->spreads, 0, (size_t)(ranks * level->axes) * sizeof(double));
    for (int64_t i = 0; i < level->count; i++)
        level->sizes[level->middles[i]]++;
    sum_across(level->ctx, level->sizes, ranks);
    for (int64_t i = 0; i < level->count; i++)
        for (int64_t k = 0; k < level->axes; k++)
            level->means[level->middles[i] * level->axes + k] +=
                coordinate(level, i, k) / level->sizes[level->middles[i]];
    sum_across(level->ctx, level->means, ranks * level->axes);
    for (int64_t i = 0; i < level->count; i++)
        for (int64_t k = 0; k < level->axes; k++) {
            int64_t at = level->middles[i] * level->axes + k;
            level->spreads[at] += pow(coordinate(level, i, k) - level->means[at], 2);
        }
    sum_across(level->ctx, level->spreads, ranks * level->axes);
    for (int64_t c = 0; c < ranks; c++) {
        if (!(level->shares[c] > 0))
            continue;
        const double *spreads = level->spreads + c * level->axes;
        struct space_cut *cut = &level->regions->cuts[c];
        for (int64_t k = 0; k < level->axes; k++)
            if (spreads[k] > spreads[cut->axis])
                cut->axis = k;
    }
    broadcast(level->ctx, level->regions->cuts, ranks * (int64_t)sizeof(struct space_cut), 0);
}

/* Finds, bit by bit, the last group that has no more than the cut's share of the points below it.
 */
static void choose_groups(struct cut_level *level) {
    int64_t ranks = level->regions->ranks;
    struct space_cut *cuts = level->regions->cuts;
    for (int bit = GROUP_BITS - 1; bit >= 0; bit--) {
        double step = ldexp(1, bit);
        memset(level->below, 0, (size_t)ranks * sizeof(double));
        for (int64_t i = 0; i < level->count; i++)
            level->below[level->middles[i]] +=
                level->groups[i] < cuts[level->middles[i]].group + step;
        sum_across(level->ctx, level->below, ranks);
        for (int64_t c = 0; c < ranks; c++)
            if (level->shares[c] > 0 && level->below[c] <= level->shares[c] * level->sizes[c])
                cuts[c].group += step;
    }
}

static void choose_values(struct cut_level *level) {
    int64_t ranks = level->regions->ranks;
    struct space_cut *cuts = level->regions->cuts;
    for (int64_t c = 0; c < 2 * ranks; c++)
        level->ends[c] = -INFINITY;
    for (int64_t i = 0; i < level->count; i++) {
        double *ends = level->ends + 2 * level->middles[i];
        ends[0] = fmax(ends[0], coordinate(level, i, cuts[level->middles[i]].axis));
        ends[1] = fmax(ends[1], -coordinate(level, i, cuts[level->middles[i]].axis));
    }
    max_across(level->ctx, level->ends, 2 * ranks);
    for (int step = 0; step < BISECTIONS; step++) {
        for (int64_t c = 0; c < ranks; c++) {
            level->below[c] = 0;
            if (level->shares[c] > 0)
                cuts[c].value = (level->ends[2 * c] - level->ends[2 * c + 1]) / 2;
        }
        for (int64_t i = 0; i < level->count; i++)
            level->below[level->middles[i]] +=
                lies_below(&cuts[level->middles[i]], level->groups[i],
                           level->coordinates + i * level->regions->space.width);
        sum_across(level->ctx, level->below, ranks);
        for (int64_t c = 0; c < ranks; c++) {
            if (level->below[c] < level->shares[c] * level->sizes[c])
                level->ends[2 * c + 1] = -cuts[c].value;
            else
                level->ends[2 * c] = cuts[c].value;
        }
    }
}

/* Finds the cut that parts each point's range of ranks at this depth, and the share below it. */
static void assign_cuts(struct cut_level *level, int depth) {
    const struct regions *regions = level->regions;
    memset(level->shares, 0, (size_t)regions->ranks * sizeof(double));
    for (int64_t i = 0; i < level->count; i++) {
        struct rank_range range =
            locate(regions, level->groups[i], level->coordinates + i * regions->space.width, depth);
        level->middles[i] = 0;
        if (range.high - range.low == 1)
            continue;
        int middle = (range.low + range.high) / 2;
        level->middles[i] = middle;
        level->shares[middle] = (double)(middle - range.low) / (range.high - range.low);
    }
    max_across(level->ctx, level->shares, regions->ranks);
}

bool regions_create(struct pool *pool, struct space space, int64_t count, const double *coordinates,
                    const double *groups, struct regions *regions) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    int64_t ranks = ctx->ranks;
    *regions = (struct regions){
        .space = space, .ranks = ctx->ranks, .cuts = NEW(pool, ranks, struct space_cut)};
    struct cut_level level = {.ctx = ctx,
                              .regions = regions,
                              .count = count,
                              .axes = min64(space.width, BOX_WIDTH),
                              .coordinates = coordinates,
                              .groups = groups,
                              .middles = NEW(&scratch, count, int),
                              .ends = NEW(&scratch, 2 * ranks, double)};
    pool_allocate_each(&scratch, ranks,
                       (double **[]){&level.shares, &level.sizes, &level.below, NULL});
    pool_allocate_each(&scratch, ranks * level.axes,
                       (double **[]){&level.means, &level.spreads, NULL});
    bool ok = agree(ctx);
    bool grouped = false;
    for (int64_t i = 0; ok && i < count; i++)
        grouped |= groups[i] != 0;
    grouped = any_across(ctx, grouped);
    for (int depth = 0; ok && (int64_t)1 << depth < ranks; depth++) {
        assign_cuts(&level, depth);
        choose_axes(&level);
        if (grouped)
            choose_groups(&level);
        choose_values(&level);
    }
    pool_release(&scratch);
    return ok;
}

int regions_home(const struct regions *regions, double group, const double *point) {
    return locate(regions, group, point, INT_MAX).low;
}

/* A search for the other ranks that may hold points of a group within a distance of one. */
struct ball_search {
    double group;
    const double *centre;
    double distance;
    int count;
    int64_t *ranks; /* optional */
};

/* `home` says whether the centre lies in these ranks' regions. */
static void list_near(const struct regions *regions, struct ball_search *ball, int low, int high,
                      bool home) {
    if (high - low == 1) {
        if (home)
            return;
        if (ball->ranks)
            ball->ranks[ball->count] = low;
        ball->count++;
        return;
    }
    int middle = (low + high) / 2;
    const struct space_cut *cut = &regions->cuts[middle];
    double gap = space_gap(&regions->space, ball->centre[cut->axis] - cut->value);
    bool below = lies_below(cut, ball->group, ball->centre);
    bool both = ball->group == cut->group && gap * (1 - 1e-12) <= ball->distance;
    if (below || both)
        list_near(regions, ball, low, middle, home && below);
    if (!below || both)
        list_near(regions, ball, middle, high, home && !below);
}

int regions_near(const struct regions *regions, double group, const double *point, double distance,
                 int64_t *ranks) {
    struct ball_search ball = {.group = group, .centre = point, .distance = distance};
    ball.ranks = ranks;
    list_near(regions, &ball, 0, regions->ranks, true);
    return ball.count;
}
