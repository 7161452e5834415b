#include "methods/plot.h"

#include "core/random.h"

#include <math.h>

/* A raster's cells are square in the chart's frame. Fewer points go on a map, to leave it seen. */
enum { CURVE_POINTS = 1000, MAP_COLUMNS = 200, MAP_ROWS = 140, POINTS_ON_MAP = 200 };
static const double map_margin = 0.04;
static const struct axis row_axis = {.label = "row", .whole = true};

static struct layer line_along(const struct plot_mesh *mesh, const char *label) {
    return (struct layer){.kind = LAYER_LINE,
                          .label = label,
                          .count = mesh->columns,
                          .x = mesh->x,
                          .y = mesh->outputs};
}

/* Where the model has classes, the layers' values stand for them. */
static bool finish(struct plot *plot, struct chart chart, const struct layer *layers,
                   int64_t count) {
    const model *m = plot->fit->model;
    if (m->schema.class_count > 0) {
        chart.category_count = m->schema.class_count;
        chart.category_names = m->schema.class_labels;
    }
    plot_add(plot, chart, layers, count);
    return agree(m->ctx);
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

static struct layer band_around(struct plot *plot, const struct plot_mesh *mesh, int64_t output) {
    double *low = NEW(&plot->pool, mesh->columns, double);
    double *high = NEW(&plot->pool, mesh->columns, double);
    for (int64_t i = 0; low && high && plot->count > 0 && i < mesh->columns; i++) {
        double reach = NORMAL_95 * mesh->outputs[i + output * mesh->columns];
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

bool plot_add_curve(struct plot *plot) {
    const model *m = plot->fit->model;
    const struct score *score = &plot->fit->score;
    int64_t deviation = model_find_output(m, "std");
    struct plot_mesh mesh = {.rows = 1, .columns = CURVE_POINTS, .margin = deviation < 0 ? 0 : 0.1};
    if (!plot_evaluate(plot, &mesh) || !mesh.filled)
        return m->ctx->status == MERCER_OK;
    const char *held = plot_held_trend(plot);
    struct layer layers[4];
    int64_t count = 0;
    if (deviation >= 0)
        layers[count++] = band_around(plot, &mesh, deviation);
    layers[count] = plot_points(plot, plot->features[0], plot_adjusted_targets(plot), NULL);
    layers[count].label = held ? "data, moved to that mean" : "data";
    layers[count].colour = COLOUR_GREY;
    count += plot_is_observed(plot);
    layers[count] = (struct layer){LAYER_POINTS,         score->title,        1,
                                   .count = score->kept, .x = score->feature, .y = score->observed};
    count += score_rows(score) > 0 && !plot->fit->loaded && !held;
    layers[count++] = line_along(&mesh, "prediction");
    struct chart chart = {.title = held ? "the fitted function, at the mean of the other columns"
                                        : "the fitted function",
                          .x = plot->axes[0],
                          .y.label = m->schema.target_names[0]};
    return finish(plot, chart, layers, count);
}

static bool add_regions(struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    bool line = plot_dimensions(plot) == 1;
    struct plot_mesh mesh = {.rows = line ? 1 : MAP_ROWS,
                             .columns = line ? CURVE_POINTS : MAP_COLUMNS,
                             .margin = map_margin};
    if (line && !plot_is_observed(plot))
        return true;
    if (!plot_evaluate(plot, &mesh) || !mesh.filled)
        return plot->fit->ctx->status == MERCER_OK;
    const double *observed = plot->sample.targets;
    struct axis classes = {"observed class", .names = schema->class_labels,
                           .name_count = schema->class_count};
    if (line) {
        mesh.range[1][0] = 0.5;
        mesh.range[1][1] = 0.5 + (double)schema->class_count;
    }
    const double *y = line ? jittered(plot, observed, 1, "plot y") : plot->features[1];
    struct layer layers[] = {plot_raster(&mesh, mesh.outputs),
                             plot_points(plot, plot->features[0], y, observed)};
    struct chart chart = {.title = plot_is_observed(plot)
                                       ? "predicted classes as regions, observed as points"
                                       : "predicted classes",
                          .x = plot->axes[0],
                          .y = line ? classes : plot->axes[1]};
    return finish(plot, chart, layers, 1 + plot_is_observed(plot));
}

static bool paint_predictions(struct plot *plot) {
    return (plot->fit->model->schema.class_count > 0 ? add_regions : plot_add_curve)(plot) &&
           plot_scores(plot);
}

bool plot_predictions(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_predictions, path);
}

static bool paint_clusters(struct plot *plot) {
    if (!plot_predict(plot))
        return false;
    struct layer layer = plot_points(plot, plot->features[0], plot->features[1], plot->outputs);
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
    return finish(plot, chart, &layer, 1);
}

bool plot_clusters(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_clusters, path);
}

/* One output of each row, for want of anything better to draw it against. */
static bool paint_rows(struct plot *plot, int64_t output, const char *title) {
    const model *m = plot->fit->model;
    if (!plot_predict(plot))
        return false;
    struct layer layer = plot_points(plot, plot->numbers, plot->outputs + output * plot->count,
                                     m->schema.class_count > 0 ? plot->sample.targets : NULL);
    struct chart chart = {.title = title, .x = row_axis, .y.label = m->outputs[output].name};
    return finish(plot, chart, &layer, 1);
}

static bool add_components(struct plot *plot) {
    const model *m = plot->fit->model;
    int64_t first = max64(model_find_output(m, "component_1"), 0);
    int64_t second = model_find_output(m, "component_2");
    if (second < 0)
        return paint_rows(plot, first, "the component of each row");
    if (!plot_predict(plot))
        return false;
    struct layer layer =
        plot_points(plot, plot->outputs + first * plot->count, plot->outputs + second * plot->count,
                    m->schema.class_count > 0 ? plot->sample.targets : NULL);
    struct chart chart = {.title = "the first two components",
                          .x.label = m->outputs[first].name,
                          .y.label = m->outputs[second].name};
    return finish(plot, chart, &layer, 1);
}

static bool paint_components(struct plot *plot) {
    return add_components(plot) && (plot->fit->model->schema.class_count == 0 || plot_scores(plot));
}

bool plot_components(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_components, path);
}

static bool paint_density(struct plot *plot) {
    bool line = plot_dimensions(plot) == 1;
    struct plot_mesh mesh = {
        .rows = line ? 1 : MAP_ROWS, .columns = line ? CURVE_POINTS : MAP_COLUMNS, .margin = 0.2};
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return paint_rows(plot, 0, "the log density at each row");
    for (int64_t i = 0; plot->count > 0 && i < mesh.rows * mesh.columns; i++)
        mesh.outputs[i] = exp(mesh.outputs[i]);
    const double *y = line ? NEW(&plot->pool, plot->count, double) : plot->features[1];
    struct layer layers[] = {line ? line_along(&mesh, NULL) : plot_raster(&mesh, mesh.outputs),
                             plot_points(plot, plot->features[0], y, NULL)};
    layers[1].count = min64(plot->count, POINTS_ON_MAP);
    layers[1].colour = COLOUR_GREY;
    struct axis density = {.label = "density"};
    struct chart chart = {.title = "the density, and a sample of the data",
                          .x = plot->axes[0],
                          .y = line ? density : plot->axes[1],
                          .value = density};
    return finish(plot, chart, layers, COUNT_OF(layers));
}

bool plot_density(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_density, path);
}
