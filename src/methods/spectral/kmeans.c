#include "methods/spectral/kmeans.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/random.h"

#include <math.h>
#include <string.h>

enum { RESTARTS = 10, MOST_STEPS = 300 };

/* Squared distances closer than this count as equal, so that rounding decides nothing. */
static const double tie = 1e-12;

struct lloyd {
    context *ctx;
    const struct layout *layout;
    int64_t width, clusters;
    double *points;    /* row-major */
    double *centres;   /* row-major */
    double *sums;      /* per cluster: the sum of its rows, then their number */
    double *distances; /* squared, from each row to its centre */
    int64_t *labels;
    int64_t placed; /* how many centres there are */
};

static double squared_distance(int64_t width, const double *a, const double *b) {
    enum { SHORT = 8 };
    double sum = 0;
    if (width < SHORT) { /* vectors would take longer to set up */
        for (int64_t k = 0; k < width; k++)
            sum += (a[k] - b[k]) * (a[k] - b[k]);
        return sum;
    }
#pragma omp simd reduction(+ : sum)
    for (int64_t k = 0; k < width; k++)
        sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
}

/* Moves each row to a nearer centre among those from `first` on. Returns how many moved. */
static int64_t assign(const struct lloyd *l, int64_t first) {
    int64_t moved = 0;
    int64_t work = l->layout->count * l->width * (l->placed - first);
#pragma omp parallel for reduction(+ : moved) if (work > 1 << 14)
    for (int64_t i = 0; i < l->layout->count; i++) {
        int64_t label = l->labels[i];
        double least = first == 0 ? INFINITY : l->distances[i];
        for (int64_t c = first; c < l->placed; c++) {
            double distance =
                squared_distance(l->width, l->points + i * l->width, l->centres + c * l->width);
            bool is_nearer = distance < least - tie;
            label = is_nearer ? c : label;
            least = is_nearer ? distance : least;
        }
        moved += label != l->labels[i];
        l->labels[i] = label;
        l->distances[i] = least;
    }
    return moved;
}

/* Makes a row the centre c, with a chance in proportion to its squared distance. Each row draws an
 * exponential time at that rate and the first wins, whichever rank has it. False if all rows lie
 * on centres. */
static bool place_centre(const struct lloyd *l, uint64_t stream, int64_t c) {
    const struct layout *layout = l->layout;
    double best = 0;
    int64_t row = INT64_MAX;
    for (int64_t i = 0; i < layout->count; i++) {
        double speed = l->distances[i] / -log(random_uniform(stream, layout->first + i));
        if (l->distances[i] > tie && speed > best) {
            best = speed;
            row = layout->first + i;
        }
    }
    if (best != largest_across(l->ctx, best))
        row = INT64_MAX;
    row = first_across(l->ctx, row);
    if (row == INT64_MAX)
        return false;
    double *centre = l->centres + c * l->width;
    if (layout_owns(layout, row))
        memcpy(centre, l->points + (row - layout->first) * l->width,
               (size_t)l->width * sizeof *centre);
    broadcast(l->ctx, centre, l->width * (int64_t)sizeof *centre,
              layout_owner(layout, l->ctx->ranks, row));
    return true;
}

/* A centre that has lost all its rows is placed afresh. */
static void move_centres(const struct lloyd *l, uint64_t stream) {
    int64_t stride = l->width + 1;
    memset(l->sums, 0, (size_t)(l->placed * stride) * sizeof *l->sums);
    for (int64_t i = 0; i < l->layout->count; i++) {
        double *sum = l->sums + l->labels[i] * stride;
        for (int64_t k = 0; k < l->width; k++)
            sum[k] += l->points[i * l->width + k];
        sum[l->width]++;
    }
    sum_across(l->ctx, l->sums, l->placed * stride);
    for (int64_t c = 0; c < l->placed; c++) {
        const double *sum = l->sums + c * stride;
        double members = sum[l->width];
        if (members == 0) {
            place_centre(l, random_bits(stream, c), c);
            continue;
        }
        for (int64_t k = 0; k < l->width; k++)
            l->centres[c * l->width + k] = sum[k] / members;
    }
}

/* Returns the sum of squared distances. */
static double run_once(struct lloyd *l, uint64_t stream) {
    for (int64_t i = 0; i < l->layout->count; i++)
        l->distances[i] = 1;
    l->placed = 0;
    while (l->placed < l->clusters) {
        if (!place_centre(l, random_bits(stream, l->placed), l->placed))
            break;
        l->placed++;
        assign(l, l->placed - 1);
    }
    for (int64_t step = 0; step < MOST_STEPS; step++) {
        move_centres(l, random_bits(stream, l->clusters + step));
        if (count_across(l->ctx, assign(l, 0)) == 0)
            break;
    }
    double inertia = 0;
    for (int64_t i = 0; i < l->layout->count; i++)
        inertia += l->distances[i];
    return total_across(l->ctx, inertia);
}

bool kmeans(context *ctx, const struct layout *layout, int64_t width, const double *points,
            int64_t clusters, int64_t *labels, double *inertia) {
    struct pool pool = {.ctx = ctx};
    struct lloyd l = {.ctx = ctx,
                      .layout = layout,
                      .width = width,
                      .clusters = clusters,
                      .points = NEW(&pool, width * layout->count, double),
                      .centres = NEW(&pool, width * clusters, double),
                      .sums = NEW(&pool, (width + 1) * clusters, double),
                      .distances = NEW(&pool, layout->count, double),
                      .labels = NEW(&pool, layout->count, int64_t)};
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i < layout->count; i++)
        for (int64_t k = 0; k < width; k++)
            l.points[i * width + k] = points[i + k * layout->count];
    *inertia = INFINITY;
    for (int64_t restart = 0; ok && restart < RESTARTS; restart++) {
        double found = run_once(&l, random_bits(random_stream(ctx->seed, "k-means"), restart));
        if (found < *inertia * (1 - 1e-7) - tie) {
            *inertia = found;
            memcpy(labels, l.labels, (size_t)layout->count * sizeof *labels);
        }
        ok = progress_step(ctx, "clustering", (double)(restart + 1) / RESTARTS);
    }
    pool_release(&pool);
    return ok;
}
