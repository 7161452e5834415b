#include "methods/plot.h"

#include "core/random.h"

#include <math.h>

/* A raster's cells are square in the chart's frame. Fewer points go on a map, to leave it seen. */
enum { CURVE_POINTS = 1000, MAP_COLUMNS = 200, MAP_ROWS = 140, POINTS_ON_MAP = 800 };
static const double map_margin = 0.04;
static const double normal_95 = 1.959963984540054;
static const struct axis row_axis = {.label = "row", .whole = true};

typedef bool picture(struct plot *plot, const char *path);

static bool draw(struct fit *fit, picture *paint, const char *path) {
    struct plot plot;
    bool ok = plot_open(fit, PLOT_ROWS, &plot) && paint(&plot, path);
    plot_close(&plot);
    return ok;
}

static struct layer points_at(const struct plot *plot, const double *x, const double *y,
                              const double *values) {
    return (struct layer){
        .kind = LAYER_POINTS, .count = plot->count, .x = x, .y = y, .values = values};
}

static struct layer line_along(const struct plot_mesh *mesh, const char *label) {
    return (struct layer){.kind = LAYER_LINE,
                          .label = label,
                          .count = mesh->columns,
                          .x = mesh->x,
                          .y = mesh->outputs};
}

static const char *target_label(struct plot *plot, const char *adjective) {
    return pool_format(&plot->pool, "%s %s", adjective, plot->fit->model->schema.target_names[0]);
}

/* Where the model has classes, the layers' values stand for them. */
static bool finish(struct plot *plot, struct chart chart, const struct layer *layers, int64_t count,
                   const char *path) {
    const model *m = plot->fit->model;
    chart.title = pool_format(&plot->pool, "%s: %s", m->kind->name, chart.title);
    chart.layers = layers;
    chart.layer_count = count;
    if (m->schema.class_count > 0) {
        chart.category_count = m->schema.class_count;
        chart.category_names = m->schema.class_labels;
    }
    return plot_write(m->ctx, &chart, path);
}

/* Whole numbers from 0 become numbers from `first`, spread so that equal ones can be seen. */
static const double *jittered(struct plot *plot, const double *values, double first,
                              const char *purpose) {
    uint64_t stream = random_stream(plot->fit->ctx->seed, purpose);
    double *spread = NEW(&plot->pool, plot->count, double);
    for (int64_t i = 0; spread && i < plot->count; i++)
        spread[i] = first + values[i] + 0.6 * (random_uniform(stream, i) - 0.5);
    return spread;
}

static void span_targets(const struct plot *plot, double ends[2]) {
    ends[0] = INFINITY;
    ends[1] = -INFINITY;
    for (int64_t i = 0; i < plot->count; i++) {
        ends[0] = fmin(ends[0], plot->sample.targets[i]);
        ends[1] = fmax(ends[1], plot->sample.targets[i]);
    }
}

static bool paint_agreement(struct plot *plot, const char *path) {
    if (!plot_predict(plot))
        return false;
    const double *observed = plot->sample.targets;
    double ends[2];
    span_targets(plot, ends);
    struct layer layers[] = {points_at(plot, observed, plot->outputs, NULL),
                             {.kind = LAYER_LINE,
                              .colour = COLOUR_GREY,
                              .dashed = true,
                              .count = 2,
                              .x = ends,
                              .y = ends}};
    struct chart chart = {.title = "predicted against observed, on training rows",
                          .x.label = target_label(plot, "observed"),
                          .y.label = target_label(plot, "predicted")};
    return finish(plot, chart, layers, COUNT_OF(layers), path);
}

static struct layer band_around(struct plot *plot, const struct plot_mesh *mesh, int64_t output) {
    double *low = NEW(&plot->pool, mesh->columns, double);
    double *high = NEW(&plot->pool, mesh->columns, double);
    for (int64_t i = 0; low && high && plot->count > 0 && i < mesh->columns; i++) {
        double reach = normal_95 * mesh->outputs[i + output * mesh->columns];
        low[i] = mesh->outputs[i] - reach;
        high[i] = mesh->outputs[i] + reach;
    }
    return (struct layer){.kind = LAYER_BAND,
                          .label = "95% for the function",
                          .count = mesh->columns,
                          .x = mesh->x,
                          .y = low,
                          .y_upper = high};
}

static bool paint_curve(struct plot *plot, const char *path) {
    const model *m = plot->fit->model;
    int64_t deviation = plot_find_output(m, "std");
    struct plot_mesh mesh = {.rows = 1, .columns = CURVE_POINTS, .margin = deviation < 0 ? 0 : 0.1};
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return paint_agreement(plot, path);
    struct layer layers[3];
    int64_t count = 0;
    if (deviation >= 0)
        layers[count++] = band_around(plot, &mesh, deviation);
    layers[count] = points_at(plot, plot->features[0], plot->sample.targets, NULL);
    layers[count].label = "data";
    layers[count++].colour = COLOUR_GREY;
    layers[count++] = line_along(&mesh, "prediction");
    struct chart chart = {
        .title = "the fitted function", .x = plot->axes[0], .y.label = m->schema.target_names[0]};
    return finish(plot, chart, layers, count, path);
}

/* Corners far from any row would otherwise take all the colours. Returns the colours' label. */
static const char *clip_map(struct plot *plot, struct plot_mesh *mesh) {
    const char *name = plot->fit->model->schema.target_names[0];
    double ends[2];
    span_targets(plot, ends);
    bool clipped = false;
    for (int64_t i = 0; ends[0] < ends[1] && i < mesh->rows * mesh->columns; i++) {
        double inside = fmax(ends[0], fmin(mesh->outputs[i], ends[1]));
        clipped = clipped || inside != mesh->outputs[i];
        mesh->outputs[i] = inside;
    }
    return clipped ? pool_format(&plot->pool, "%s, clipped to the data's range", name) : name;
}

static bool paint_map(struct plot *plot, const char *path) {
    struct plot_mesh mesh = {
        .rows = MAP_ROWS, .columns = MAP_COLUMNS, .margin = map_margin, .functions = true};
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return paint_curve(plot, path);
    struct layer layers[] = {
        plot_raster(&mesh, mesh.outputs),
        points_at(plot, plot->features[0], plot->features[1], plot->sample.targets)};
    layers[1].count = min64(plot->count, POINTS_ON_MAP);
    struct chart chart = {.title = "the fitted function, and the data as points",
                          .x = plot->axes[0],
                          .y = plot->axes[1],
                          .value.label = clip_map(plot, &mesh)};
    return finish(plot, chart, layers, COUNT_OF(layers), path);
}

static const struct axis observed_class = {.label = "observed class, in the legend's order",
                                           .whole = true};

static bool paint_confusion(struct plot *plot, const char *path) {
    if (!plot_predict(plot))
        return false;
    const double *observed = plot->sample.targets;
    struct layer layer = points_at(plot, jittered(plot, observed, 1, "plot x"),
                                   jittered(plot, plot->outputs, 1, "plot y"), observed);
    struct chart chart = {.title = "predicted against observed, on training rows",
                          .x = observed_class,
                          .y = {.label = "predicted class", .whole = true}};
    return finish(plot, chart, &layer, 1, path);
}

static bool paint_regions(struct plot *plot, const char *path) {
    bool line = plot_dimensions(plot) == 1;
    struct plot_mesh mesh = {.rows = line ? 1 : MAP_ROWS,
                             .columns = line ? CURVE_POINTS : MAP_COLUMNS,
                             .margin = map_margin};
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return paint_confusion(plot, path);
    const double *observed = plot->sample.targets;
    if (line) {
        mesh.range[1][0] = 0.5;
        mesh.range[1][1] = 0.5 + (double)plot->fit->model->schema.class_count;
    }
    const double *y = line ? jittered(plot, observed, 1, "plot y") : plot->features[1];
    struct layer layers[] = {plot_raster(&mesh, mesh.outputs),
                             points_at(plot, plot->features[0], y, observed)};
    struct chart chart = {.title = "predicted classes as regions, observed as points",
                          .x = plot->axes[0],
                          .y = line ? observed_class : plot->axes[1]};
    return finish(plot, chart, layers, COUNT_OF(layers), path);
}

bool plot_predictions(struct fit *fit, const char *path) {
    return draw(fit, fit->model->schema.class_count > 0 ? paint_regions : paint_curve, path);
}

bool plot_posterior(struct fit *fit, const char *path) {
    return draw(fit, paint_map, path);
}

static bool paint_clusters(struct plot *plot, const char *path) {
    if (!plot_predict(plot))
        return false;
    struct layer layer = points_at(plot, plot->features[0], plot->features[1], plot->outputs);
    struct chart chart = {.title = "clusters", .x = plot->axes[0], .y = plot->axes[1]};
    if (plot->axis_count < 2) {
        layer.y = jittered(plot, plot->outputs, 0, "plot y");
        chart.y = (struct axis){.label = "cluster", .whole = true};
    }
    if (plot->axis_count < 1) {
        layer.x = plot->numbers;
        chart.x = row_axis;
    }
    for (int64_t i = 0; i < plot->count; i++)
        if (plot->outputs[i] >= (double)chart.category_count)
            chart.category_count = 1 + (int64_t)plot->outputs[i];
    return finish(plot, chart, &layer, 1, path);
}

bool plot_clusters(struct fit *fit, const char *path) {
    return draw(fit, paint_clusters, path);
}

/* One output of each row, for want of anything better to draw it against. */
static bool paint_rows(struct plot *plot, int64_t output, const char *title, const char *path) {
    const model *m = plot->fit->model;
    if (!plot_predict(plot))
        return false;
    struct layer layer = points_at(plot, plot->numbers, plot->outputs + output * plot->count,
                                   m->schema.class_count > 0 ? plot->sample.targets : NULL);
    struct chart chart = {.title = title, .x = row_axis, .y.label = m->outputs[output].name};
    return finish(plot, chart, &layer, 1, path);
}

static bool paint_components(struct plot *plot, const char *path) {
    const model *m = plot->fit->model;
    int64_t first = max64(plot_find_output(m, "component_1"), 0);
    int64_t second = plot_find_output(m, "component_2");
    if (second < 0)
        return paint_rows(plot, first, "the component of each row", path);
    if (!plot_predict(plot))
        return false;
    struct layer layer =
        points_at(plot, plot->outputs + first * plot->count, plot->outputs + second * plot->count,
                  m->schema.class_count > 0 ? plot->sample.targets : NULL);
    struct chart chart = {.title = "the first two components",
                          .x.label = m->outputs[first].name,
                          .y.label = m->outputs[second].name};
    return finish(plot, chart, &layer, 1, path);
}

bool plot_components(struct fit *fit, const char *path) {
    return draw(fit, paint_components, path);
}

static bool paint_density(struct plot *plot, const char *path) {
    bool line = plot_dimensions(plot) == 1;
    struct plot_mesh mesh = {
        .rows = line ? 1 : MAP_ROWS, .columns = line ? CURVE_POINTS : MAP_COLUMNS, .margin = 0.2};
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return paint_rows(plot, 0, "the log density at each row", path);
    for (int64_t i = 0; plot->count > 0 && i < mesh.rows * mesh.columns; i++)
        mesh.outputs[i] = exp(mesh.outputs[i]);
    const double *y = line ? NEW(&plot->pool, plot->count, double) : plot->features[1];
    struct layer layers[] = {line ? line_along(&mesh, NULL) : plot_raster(&mesh, mesh.outputs),
                             points_at(plot, plot->features[0], y, NULL)};
    layers[1].count = min64(plot->count, POINTS_ON_MAP / 4);
    layers[1].colour = COLOUR_GREY;
    struct axis density = {.label = "density"};
    struct chart chart = {.title = "the density, and a sample of the data",
                          .x = plot->axes[0],
                          .y = line ? density : plot->axes[1],
                          .value = density};
    return finish(plot, chart, layers, COUNT_OF(layers), path);
}

bool plot_density(struct fit *fit, const char *path) {
    return draw(fit, paint_density, path);
}
