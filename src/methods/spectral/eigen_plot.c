#include "methods/plot.h"
#include "methods/spectral/components.h"

#include <math.h>

enum { CURVE_POINTS = 800, MOST_CURVES = 6 };

enum group { KEPT, DROPPED, NEGATIVE, ROUNDING, GROUPS };

static enum group group_of(const struct spectrum *s, int64_t j) {
    if (fabs(s->values[j]) <= s->rounding)
        return ROUNDING;
    return s->values[j] < 0 ? NEGATIVE : j < s->count || s->count == 0 ? KEPT : DROPPED;
}

bool plot_spectrum(struct fit *fit, const struct spectrum *s, const char *path) {
    const char *labels[GROUPS] = {s->count > 0 ? "kept" : "positive", "left out",
                                  "negative, by magnitude", "zero to rounding"};
    struct pool pool = {.ctx = fit->ctx};
    /* Krylov's lowest value is a result only where it was looked for. */
    int64_t n = fit->rows->layout.total;
    double *values = NEW(&pool, s->known + 1, double);
    double *places = NEW(&pool, s->known + 1, double);
    struct spectrum all = *s;
    struct layer layers[GROUPS + 1];
    int64_t count = 0;
    bool ok = agree(fit->ctx);
    all.values = values;
    all.known += s->count == 0 && s->known < n;
    for (int64_t j = 0; ok && j < all.known; j++) {
        values[j] = j < s->known ? s->values[j] : s->lowest;
        places[j] = (double)(j < s->known ? j + 1 : n);
    }
    /* The values descend, so each group is one run of them. */
    for (int64_t first = 0, j = 0; ok && first < all.known; first = j) {
        enum group group = group_of(&all, first);
        for (; j < all.known && group_of(&all, j) == group; j++)
            values[j] = fabs(values[j]);
        layers[count++] = (struct layer){.kind = LAYER_POINTS,
                                         .label = labels[group],
                                         .colour = group == ROUNDING ? COLOUR_GREY : (int64_t)group,
                                         .count = j - first,
                                         .x = places + first,
                                         .y = values + first};
    }
    if (count == 1)
        layers[0].label = group_of(s, 0) == KEPT ? NULL : layers[0].label;
    struct chart chart = {.title = pool_format(&pool, "%s: the spectrum", fit->model->kind->name),
                          .x = {.label = "index", .whole = true},
                          .y = {.label = "eigenvalue", .log = s->norm > 0},
                          .layers = layers,
                          .layer_count = count};
    ok = ok && plot_write(fit->ctx, &chart, path);
    pool_release(&pool);
    return ok;
}

static bool paint_curves(struct plot *plot, const struct plot_mesh *mesh,
                         const struct spectrum *spectrum, const char *path) {
    struct layer layers[MOST_CURVES];
    int64_t count = min64(spectrum->count, MOST_CURVES);
    for (int64_t j = 0; plot->count > 0 && j < count; j++)
        layers[j] = (struct layer){.kind = LAYER_LINE,
                                   .label = pool_format(&plot->pool, "%lld: eigenvalue %.3g",
                                                        (long long)j + 1, spectrum->values[j]),
                                   .colour = j,
                                   .count = mesh->columns,
                                   .x = mesh->x,
                                   .y = mesh->outputs + j * mesh->columns};
    struct chart chart = {.title = "eigen: the leading eigenfunctions",
                          .x = plot->axes[0],
                          .y.label = "eigenfunction",
                          .layers = layers,
                          .layer_count = count};
    return plot_write(plot->fit->ctx, &chart, path);
}

bool plot_eigenfunctions(struct fit *fit, const struct spectrum *spectrum, const char *path) {
    struct plot plot;
    struct plot_mesh mesh = {.rows = 1, .columns = CURVE_POINTS};
    bool ok = plot_open(fit, PLOT_ROWS, &plot) && plot_evaluate(&plot, &mesh) &&
              (mesh.filled ? paint_curves(&plot, &mesh, spectrum, path)
                           : plot_spectrum(fit, spectrum, path));
    plot_close(&plot);
    return ok;
}
