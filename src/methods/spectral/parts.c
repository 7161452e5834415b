#include "methods/spectral/parts.h"

#include "core/collective.h"
#include "kernel/neighbors/space.h"
#include "methods/spectral/kmeans.h"

#include <math.h>

/* Larger parts come first, and then earlier ones. */
static bool comes_before(const int64_t *sizes, int64_t a, int64_t b) {
    return sizes[a] > sizes[b] || (sizes[a] == sizes[b] && a < b);
}

void cluster_parts_by_size(const struct layout *layout, const struct graph *graph, int64_t clusters,
                           int64_t *labels) {
    const int64_t *sizes = graph->sizes;
    int64_t previous = -1;
    for (int64_t c = 1; c < clusters; c++) {
        int64_t next = -1;
        for (int64_t i = 0; i < layout->total; i++) {
            bool taken = previous >= 0 && !comes_before(sizes, previous, i);
            if (!taken && (next < 0 || comes_before(sizes, i, next)))
                next = i;
        }
        for (int64_t i = 0; i < layout->count; i++)
            if (graph->parts[layout->first + i] == next)
                labels[i] = c;
        previous = next;
    }
}

/* Collective. Sums each part's coordinates, and divides by its rows. */
static void find_means(const struct fit *fit, const struct graph *graph, const int64_t *numbers,
                       int64_t width, const double *coordinates, double *means) {
    const struct layout *layout = &fit->rows->layout;
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t part = graph->parts[layout->first + i];
        for (int64_t k = 0; k < width; k++)
            means[numbers[part] * width + k] +=
                coordinates[i * width + k] / (double)graph->sizes[part];
    }
    sum_across(fit->ctx, means, graph->part_count * width);
}

/* As kmeans() wants them: about the first, and within a distance of 1 from it. */
static void scale_means(int64_t count, int64_t width, double *means) {
    double farthest = 0;
    for (int64_t part = count - 1; part >= 0; part--) {
        double *mean = means + part * width;
        for (int64_t k = 0; k < width; k++)
            mean[k] -= means[k];
        farthest = fmax(farthest, sqrt(dense_dot(width, mean, mean)));
    }
    for (int64_t k = 0; farthest > 0 && k < count * width; k++)
        means[k] /= farthest;
}

bool cluster_parts_by_means(const struct fit *fit, const struct graph *graph, int64_t clusters,
                            int64_t *labels) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct layout *layout = &fit->rows->layout;
    struct pool pool = {.ctx = fit->ctx};
    int64_t width = kernel_space(kernel, fit->rows->points.kind).width;
    double *coordinates = kernel_coordinates(&pool, kernel, &fit->rows->points);
    double *means = NEW(&pool, graph->part_count * width, double);
    int64_t *numbers = NEW(&pool, layout->total, int64_t); /* of the part that starts at a row */
    bool ok = agree(fit->ctx);
    if (ok) {
        for (int64_t i = 1; i < layout->total; i++)
            numbers[i] = numbers[i - 1] + (graph->sizes[i - 1] > 0);
        find_means(fit, graph, numbers, width, coordinates, means);
        scale_means(graph->part_count, width, means);
        for (int64_t i = 0; i < layout->count; i++) {
            const double *mean = means + numbers[graph->parts[layout->first + i]] * width;
            for (int64_t k = 0; k < width; k++)
                coordinates[i + k * layout->count] = mean[k];
        }
        double inertia = 0;
        ok = kmeans(fit->ctx, layout, width, coordinates, clusters, labels, &inertia);
    }
    int64_t last = -1;
    for (int64_t i = 0; ok && i < layout->count; i++)
        last = max64(last, labels[i]);
    if (ok && -first_across(fit->ctx, -last) < clusters - 1) { /* the means coincide */
        for (int64_t i = 0; i < layout->count; i++)
            labels[i] = 0;
        cluster_parts_by_size(layout, graph, clusters, labels);
    }
    pool_release(&pool);
    return ok;
}
