/* The held-out error against lambda, with the choice marked. */
#include "methods/pictures/plot.h"
#include "methods/ridge/krr.h"

#include <math.h>

enum { MOST_CURVES = 6 };

/* The curve without the lambdas that were passed over, which would break its line. */
static struct layer trace(struct pool *pool, const struct error_curve *curve, double scale) {
    double *x = NEW(pool, curve->count, double);
    double *y = NEW(pool, curve->count, double);
    struct layer layer = {.kind = LAYER_LINE, .x = x, .y = y};
    if (!x || !y)
        return layer;
    for (int64_t k = 0; k < curve->count; k++) {
        if (!isfinite(curve->errors[k]))
            continue;
        x[layer.count] = curve->lambdas[k];
        y[layer.count] = curve->errors[k] / scale;
        layer.count++;
    }
    return layer;
}

/* Several targets may have different units, so each curve is divided by its least error. */
static bool paint_errors(struct plot *plot) {
    struct fit *fit = plot->fit;
    const struct validation *result = fit->state;
    const struct schema *schema = &fit->model->schema;
    int64_t count = min64(schema->target_count, MOST_CURVES);
    struct layer layers[2 * MOST_CURVES];
    for (int64_t t = 0; t < count; t++) {
        bool relative = count > 1 && result->rmse[t] > 0;
        struct layer line = trace(&fit->pool, &result->curves[t], relative ? result->rmse[t] : 1);
        line.label = schema->target_names[t];
        line.colour = t;
        layers[2 * t] = line;
        layers[2 * t + 1] = (struct layer){.kind = LAYER_MARKER,
                                           .colour = t,
                                           .dashed = true,
                                           .count = 1,
                                           .x = &result->lambdas[t]};
    }
    struct chart chart = {.title = "held-out error against lambda",
                          .x = {.label = "lambda", .log = true},
                          .y.label = "held-out RMSE over its least"};
    if (count == 1) {
        layers[1].label = "chosen";
        chart.y.label = "held-out RMSE";
    }
    plot_add(plot, chart, layers, 2 * count);
    return agree(fit->ctx) && plot_scores(plot);
}

bool krr_plot(struct fit *fit, const char *path) {
    if (fit->state)
        return plot_draw(fit, paint_errors, path);
    return plot_predictions(fit, path);
}
