/* The pictures of a spectrum, and of eigenfunctions of one variable. */
#include "methods/pictures/plot.h"
#include "methods/spectral/components.h"

#include <math.h>

enum { CURVE_POINTS = 800, MOST_CURVES = 6 };

/* The first three are also colours. */
enum value_kind { KEPT, DROPPED, NEGATIVE, ROUNDING, VALUE_KINDS };

static enum value_kind kind_of_value(const struct spectrum *s, double threshold, int64_t index,
                                     double value) {
    if (fabs(value) <= threshold)
        return ROUNDING;
    if (value < 0)
        return NEGATIVE;
    if (s->count > 0 && index >= s->count)
        return DROPPED;
    return KEPT;
}

static struct layer start_layer(const struct spectrum *s, enum value_kind kind, const double *x,
                                const double *y) {
    const char *labels[VALUE_KINDS] = {[KEPT] = s->count > 0 ? "kept" : "positive",
                                       [DROPPED] = "left out",
                                       [NEGATIVE] = "negative, by magnitude",
                                       [ROUNDING] = "zero to rounding"};
    struct layer layer = {
        .kind = LAYER_POINTS, .label = labels[kind], .colour = kind, .x = x, .y = y};
    if (kind == ROUNDING)
        layer.colour = COLOUR_GREY;
    return layer;
}

/* The values descend, so each kind is one run of them, and gets one layer. Returns how many. */
static int64_t fill_layers(const struct spectrum *s, double threshold, int64_t order,
                           double *places, double *magnitudes, struct layer *layers) {
    /* Krylov's lowest value is a result only where it was looked for. */
    bool shows_lowest = s->count == 0 && s->known < order;
    int64_t shown = shows_lowest ? s->known + 1 : s->known;
    int64_t count = 0;
    enum value_kind previous = VALUE_KINDS;
    for (int64_t j = 0; j < shown; j++) {
        double value = s->lowest;
        places[j] = (double)order;
        if (j < s->known) {
            value = s->values[j];
            places[j] = (double)(j + 1);
        }
        magnitudes[j] = fabs(value);
        enum value_kind kind = kind_of_value(s, threshold, j, value);
        if (kind != previous)
            layers[count++] = start_layer(s, kind, places + j, magnitudes + j);
        layers[count - 1].count++;
        previous = kind;
    }
    if (count == 1 && previous == KEPT)
        layers[0].label = NULL;
    return count;
}

bool plot_spectrum(struct fit *fit, const struct spectrum *s, double threshold, const char *path) {
    struct pool pool = {.ctx = fit->ctx};
    double *places = NEW(&pool, s->known + 1, double);
    double *magnitudes = NEW(&pool, s->known + 1, double);
    struct layer layers[VALUE_KINDS + 1];
    struct chart chart = {.title = pool_format(&pool, "%s: the spectrum", fit->model->kind->name),
                          .x = {.label = "index", .whole = true},
                          .y = {.label = "eigenvalue", .log = s->norm > 0},
                          .layers = layers};
    if (places && magnitudes)
        chart.layer_count =
            fill_layers(s, threshold, fit->rows->layout.total, places, magnitudes, layers);
    bool ok = plot_write(fit->ctx, &chart, path);
    pool_release(&pool);
    return ok;
}

static bool paint_curves(struct plot *plot, const struct plot_mesh *mesh,
                         const struct spectrum *spectrum, const char *path) {
    struct layer layers[MOST_CURVES];
    int64_t count = plot->count > 0 ? min64(spectrum->count, MOST_CURVES) : 0;
    for (int64_t j = 0; j < count; j++)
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
    bool ok = plot_open(fit, PLOT_ROWS, &plot) && plot_evaluate(&plot, &mesh);
    if (mesh.filled)
        ok = ok && paint_curves(&plot, &mesh, spectrum, path);
    else
        ok = ok && plot_spectrum(fit, spectrum, spectrum->rounding, path);
    plot_close(&plot);
    return ok;
}
