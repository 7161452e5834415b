#include "kernel/neighbors/cells.h"

#include "core/collective.h"
#include "core/random.h"
#include "kernel/neighbors/tree_node.h"
#include "linalg/dense.h"

#include <omp.h>
#include <string.h>

/* Up to either of the first two, the exact search is about as quick. */
enum { MOST_EXACT_WIDTH = 8, MOST_EXACT_POINTS = 32768 };
enum { CELL_POINTS = 512, USUAL_VISITS = 12 };

/* Lloyd's iteration runs on a sample, with so many points for each cell. */
enum { SAMPLED_POINTS = 32, LLOYD_STEPS = 6 };

enum { POINT_STEP = 4 };

/* Each query measures all the centres, so they must not come to outnumber the points it visits. */
int64_t cells_for(int64_t width, int64_t points) {
    if (width <= MOST_EXACT_WIDTH || points <= MOST_EXACT_POINTS)
        return 0;
    return min64(points / CELL_POINTS, (int64_t)(4 * sqrt((double)points)));
}

/* Where few points are admitted, the nearest of them lie farther out. */
int64_t cells_to_visit(const struct cells *cells, int64_t admitted) {
    double share = (double)max64(1, min64(admitted, cells->points)) / (double)cells->points;
    return min64(cells->count, (int64_t)(USUAL_VISITS / cbrt(share)));
}

/* One thread's. */
struct cell_scratch {
    double *panel, *distances;
    struct tree_entry *entries;
};

static void list_for_point(int64_t cell_count, const double *distances, struct tree_entry *entries,
                           int64_t wanted, int32_t *list) {
    int64_t nearest = 0;
    for (int64_t c = 1; c < cell_count; c++)
        if (distances[c] < distances[nearest])
            nearest = c;
    list[0] = (int32_t)nearest;
    if (wanted == 1)
        return;
    int64_t others = 0;
    for (int64_t c = 0; c < cell_count; c++)
        if (c != nearest)
            entries[others++] = (struct tree_entry){.value = distances[c], .index = c};
    select_nth(entries, others, wanted - 2);
    for (int64_t k = 1; k < wanted; k++)
        list[k] = (int32_t)entries[k - 1].index;
}

static void list_for_some(const struct cells *cells, struct cell_scratch scratch, int64_t count,
                          const double *coordinates, const int64_t *starts, int32_t *lists) {
    static const struct profile plain = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};
    int64_t width = cells->space.width;
    int64_t stride = padded(cells->count);
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < width; k++)
            scratch.panel[in_panels(width, i, k)] = coordinates[i * width + k];
    cells->space.simd->tile(cells->space.metric, &plain, width, NULL, stride, cells->panels, count,
                            scratch.panel, scratch.distances);
    for (int64_t i = 0; i < count; i++)
        if (starts[i + 1] > starts[i])
            list_for_point(cells->count, scratch.distances + i * stride, scratch.entries,
                           starts[i + 1] - starts[i], lists + starts[i]);
}

bool cells_list_nearest(context *ctx, const struct cells *cells, int64_t count,
                        const double *coordinates, const int64_t *starts, int32_t *lists) {
    struct pool pool = {.ctx = ctx};
    int64_t width = cells->space.width;
    int64_t stride = padded(cells->count);
    int64_t threads = omp_get_max_threads();
    double *panels = NEW(&pool, threads * PANEL * width, double);
    double *distances = NEW(&pool, threads * POINT_STEP * stride, double);
    struct tree_entry *entries = NEW(&pool, threads * stride, struct tree_entry);
    bool ok = panels && distances && entries;
    int64_t end = ok ? count : 0;
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < end; i += POINT_STEP) {
        int64_t thread = omp_get_thread_num();
        struct cell_scratch scratch = {.panel = panels + thread * PANEL * width,
                                       .distances = distances + thread * POINT_STEP * stride,
                                       .entries = entries + thread * stride};
        list_for_some(cells, scratch, min64(POINT_STEP, count - i), coordinates + i * width,
                      starts + i, lists);
    }
    pool_release(&pool);
    return ok;
}

/* This rank's part of the sample. Its coordinates are rounded to a grid on which their sums are
 * exact, so the centres do not depend on the order of those sums. */
struct cell_sample {
    int64_t count;
    double *coordinates;
    int32_t *homes;
    double *sums; /* for each cell: of each coordinate, and then the number of points */
};

static void move_centres(context *ctx, struct cells *cells, const struct cell_sample *sample) {
    int64_t width = cells->space.width;
    memset(sample->sums, 0, (size_t)(cells->count * (width + 1)) * sizeof *sample->sums);
    for (int64_t i = 0; i < sample->count; i++) {
        if (sample->homes[i] < 0)
            continue;
        double *sums = sample->sums + sample->homes[i] * (width + 1);
        for (int64_t k = 0; k < width; k++)
            sums[k] += sample->coordinates[i * width + k];
        sums[width]++;
    }
    sum_across(ctx, sample->sums, cells->count * (width + 1));
    for (int64_t c = 0; c < cells->count; c++) {
        const double *sums = sample->sums + c * (width + 1);
        for (int64_t k = 0; sums[width] > 0 && k < width; k++)
            cells->panels[in_panels(width, c, k)] = sums[k] / sums[width];
    }
}

/* The first points of a shuffle, of which the very first are each a cell's only one at the start.
 */
static void draw_sample(context *ctx, const struct cells *cells, const struct layout *layout,
                        const double *coordinates, struct cell_sample *sample) {
    int64_t width = cells->space.width;
    int64_t wanted = SAMPLED_POINTS * cells->count;
    double largest = largest_across(ctx, dense_largest(layout->count * width, coordinates));
    double grid = ldexp(1, ilogb(fmax(largest, 1e-200)) + ilogb((double)wanted) - 50);
    uint64_t stream = random_stream(ctx->seed, "cells");
    for (int64_t position = 0; position < wanted; position++) {
        int64_t row = shuffle_row(stream, layout->total, position);
        if (!layout_owns(layout, row))
            continue;
        const double *point = coordinates + (row - layout->first) * width;
        for (int64_t k = 0; k < width; k++)
            sample->coordinates[sample->count * width + k] = round(point[k] / grid) * grid;
        sample->homes[sample->count++] = position < cells->count ? (int32_t)position : -1;
    }
}

bool cells_create(struct pool *pool, struct space space, const struct layout *layout,
                  const double *coordinates, struct cells *cells, double *homes) {
    context *ctx = pool->ctx;
    *cells = (struct cells){
        .space = space, .count = cells_for(space.width, layout->total), .points = layout->total};
    if (cells->count == 0)
        return true;
    struct pool scratch = {.ctx = ctx};
    int64_t most = min64(layout->count, SAMPLED_POINTS * cells->count);
    cells->panels = NEW(pool, padded(cells->count) * space.width, double);
    int64_t *one_each = NEW(&scratch, layout->count + 1, int64_t);
    struct cell_sample sample = {.coordinates = NEW(&scratch, most * space.width, double),
                                 .homes = NEW(&scratch, layout->count, int32_t),
                                 .sums = NEW(&scratch, cells->count * (space.width + 1), double)};
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i <= layout->count; i++)
        one_each[i] = i;
    if (ok) {
        draw_sample(ctx, cells, layout, coordinates, &sample);
        move_centres(ctx, cells, &sample);
    }
    for (int step = 0; ok && step < LLOYD_STEPS; step++) {
        cells_list_nearest(ctx, cells, sample.count, sample.coordinates, one_each, sample.homes);
        ok = agree(ctx);
        if (ok)
            move_centres(ctx, cells, &sample);
    }
    if (ok && cells_list_nearest(ctx, cells, layout->count, coordinates, one_each, sample.homes))
        for (int64_t i = 0; i < layout->count; i++)
            homes[i] = sample.homes[i];
    pool_release(&scratch);
    return agree(ctx);
}
