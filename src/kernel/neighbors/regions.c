#include "kernel/neighbors/regions.h"

#include "core/collective.h"
#include "kernel/neighbors/tree.h"

#include <math.h>
#include <string.h>

enum { BISECTIONS = 40 };

/* One level of cuts, all found together. Arrays have an entry for each cut's number. */
struct cutting {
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

/* The middle of the range that holds the point after so many cuts, or 0 if that is one rank. */
static int locate(const struct regions *regions, double group, const double *point, int depth,
                  int *low, int *high) {
    *low = 0;
    *high = regions->ranks;
    for (; depth != 0 && *high - *low > 1; depth--) {
        int middle = (*low + *high) / 2;
        if (lies_below(&regions->cuts[middle], group, point))
            *high = middle;
        else
            *low = middle;
    }
    return *high - *low > 1 ? (*low + *high) / 2 : 0;
}

static double coordinate(const struct cutting *l, int64_t i, int64_t axis) {
    return l->coordinates[i * l->regions->space.width + axis];
}

static void choose_axes(struct cutting *l) {
    int64_t ranks = l->regions->ranks;
    memset(l->sizes, 0, (size_t)ranks * sizeof(double));
    memset(l->means, 0, (size_t)(ranks * l->axes) * sizeof(double));
    memset(l->spreads, 0, (size_t)(ranks * l->axes) * sizeof(double));
    for (int64_t i = 0; i < l->count; i++)
        l->sizes[l->middles[i]]++;
    sum_across(l->ctx, l->sizes, ranks);
    for (int64_t i = 0; i < l->count; i++)
        for (int64_t k = 0; k < l->axes; k++)
            l->means[l->middles[i] * l->axes + k] += coordinate(l, i, k) / l->sizes[l->middles[i]];
    sum_across(l->ctx, l->means, ranks * l->axes);
    for (int64_t i = 0; i < l->count; i++)
        for (int64_t k = 0, at = l->middles[i] * l->axes; k < l->axes; k++, at++)
            l->spreads[at] += pow(coordinate(l, i, k) - l->means[at], 2);
    sum_across(l->ctx, l->spreads, ranks * l->axes);
    for (int64_t c = 0; c < ranks; c++)
        for (int64_t k = 0; l->shares[c] > 0 && k < l->axes; k++)
            if (l->spreads[c * l->axes + k] > l->spreads[c * l->axes + l->regions->cuts[c].axis])
                l->regions->cuts[c].axis = k;
    broadcast(l->ctx, l->regions->cuts, ranks * (int64_t)sizeof(struct space_cut), 0);
}

/* Finds, bit by bit, the last group that has no more than the cut's share of the points below it.
 */
static void choose_groups(struct cutting *l) {
    int64_t ranks = l->regions->ranks;
    struct space_cut *cuts = l->regions->cuts;
    for (int bit = GROUP_BITS - 1; bit >= 0; bit--) {
        double step = ldexp(1, bit);
        memset(l->below, 0, (size_t)ranks * sizeof(double));
        for (int64_t i = 0; i < l->count; i++)
            l->below[l->middles[i]] += l->groups[i] < cuts[l->middles[i]].group + step;
        sum_across(l->ctx, l->below, ranks);
        for (int64_t c = 0; c < ranks; c++)
            if (l->shares[c] > 0 && l->below[c] <= l->shares[c] * l->sizes[c])
                cuts[c].group += step;
    }
}

static void choose_values(struct cutting *l) {
    int64_t ranks = l->regions->ranks;
    struct space_cut *cuts = l->regions->cuts;
    for (int64_t c = 0; c < 2 * ranks; c++)
        l->ends[c] = -INFINITY;
    for (int64_t i = 0; i < l->count; i++) {
        double *ends = l->ends + 2 * l->middles[i];
        ends[0] = fmax(ends[0], coordinate(l, i, cuts[l->middles[i]].axis));
        ends[1] = fmax(ends[1], -coordinate(l, i, cuts[l->middles[i]].axis));
    }
    max_across(l->ctx, l->ends, 2 * ranks);
    for (int step = 0; step < BISECTIONS; step++) {
        for (int64_t c = 0; c < ranks; c++) {
            l->below[c] = 0;
            if (l->shares[c] > 0)
                cuts[c].value = (l->ends[2 * c] - l->ends[2 * c + 1]) / 2;
        }
        for (int64_t i = 0; i < l->count; i++)
            l->below[l->middles[i]] += lies_below(&cuts[l->middles[i]], l->groups[i],
                                                  l->coordinates + i * l->regions->space.width);
        sum_across(l->ctx, l->below, ranks);
        for (int64_t c = 0; c < ranks; c++) {
            bool higher = l->below[c] < l->shares[c] * l->sizes[c];
            l->ends[2 * c + higher] = higher ? -cuts[c].value : cuts[c].value;
        }
    }
}

bool regions_create(struct pool *pool, struct space space, int64_t count, const double *coordinates,
                    const double *groups, struct regions *regions) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    int64_t ranks = ctx->ranks;
    *regions = (struct regions){
        .space = space, .ranks = ctx->ranks, .cuts = NEW(pool, ranks, struct space_cut)};
    struct cutting l = {.ctx = ctx,
                        .regions = regions,
                        .count = count,
                        .axes = min64(space.width, BOX_WIDTH),
                        .coordinates = coordinates,
                        .groups = groups,
                        .middles = NEW(&scratch, count, int),
                        .ends = NEW(&scratch, 2 * ranks, double)};
    pool_allocate_each(&scratch, ranks, (double **[]){&l.shares, &l.sizes, &l.below, NULL});
    pool_allocate_each(&scratch, ranks * l.axes, (double **[]){&l.means, &l.spreads, NULL});
    bool ok = agree(ctx);
    bool grouped = false;
    for (int64_t i = 0; i < count; i++)
        grouped |= groups[i] != 0;
    grouped = any_across(ctx, grouped);
    for (int depth = 0; ok && (int64_t)1 << depth < ranks; depth++) {
        memset(l.shares, 0, (size_t)ranks * sizeof(double));
        for (int64_t i = 0; i < count; i++) {
            int low = 0;
            int high = 0;
            int middle =
                locate(regions, groups[i], coordinates + i * space.width, depth, &low, &high);
            l.middles[i] = middle;
            l.shares[middle] = middle ? (double)(middle - low) / (high - low) : 0;
        }
        max_across(ctx, l.shares, ranks);
        choose_axes(&l);
        if (grouped)
            choose_groups(&l);
        choose_values(&l);
    }
    pool_release(&scratch);
    return ok;
}

int regions_home(const struct regions *regions, double group, const double *point) {
    int low = 0;
    int high = 0;
    locate(regions, group, point, -1, &low, &high);
    return low;
}

/* The points of a group within a distance of one. */
struct ball {
    double group;
    const double *centre;
    double distance;
};

static int list_near(const struct regions *regions, const struct ball *ball, int low, int high,
                     bool home, int64_t *ranks) {
    if (high - low == 1) {
        if (ranks && !home)
            *ranks = low;
        return !home;
    }
    int middle = (low + high) / 2;
    const struct space_cut *cut = &regions->cuts[middle];
    double gap = space_gap(&regions->space, ball->centre[cut->axis] - cut->value);
    bool below = lies_below(cut, ball->group, ball->centre);
    bool both = ball->group == cut->group && gap * (1 - 1e-12) <= ball->distance;
    int count = 0;
    if (below || both)
        count = list_near(regions, ball, low, middle, home && below, ranks);
    if (!below || both)
        count +=
            list_near(regions, ball, middle, high, home && !below, ranks ? ranks + count : NULL);
    return count;
}

int regions_near(const struct regions *regions, double group, const double *point, double distance,
                 int64_t *ranks) {
    struct ball ball = {.group = group, .centre = point, .distance = distance};
    return list_near(regions, &ball, 0, regions->ranks, true, ranks);
}
