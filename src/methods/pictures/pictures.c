/* The pictures that several methods share: curves, regions, clusters, components and densities. */
#include "methods/pictures/plot.h"

#include "core/random.h"

#include <math.h>

/* A raster's cells are square in the chart's frame. Fewer points go on a map, to leave it seen. */
enum { CURVE_POINTS = 1000, MAP_COLUMNS = 200, MAP_ROWS = 140, POINTS_ON_MAP = 200 };

/* How far a mesh goes beyond the data, as a share of their extent. */
static const double band_margin = 0.1;
static const double regions_margin = 0.04;
static const double density_margin = 0.2;

static struct plot_mesh line_or_map(const struct plot *plot, double margin) {
    if (plot_dimensions(plot) == 1)
        return (struct plot_mesh){.rows = 1, .columns = CURVE_POINTS, .margin = margin};
    return (struct plot_mesh){.rows = MAP_ROWS, .columns = MAP_COLUMNS, .margin = margin};
}

static struct layer line_along(const struct plot_mesh *mesh, const char *label) {
    return (struct layer){.kind = LAYER_LINE,
                          .label = label,
                          .count = mesh->columns,
                          .x = mesh->x,
                          .y = mesh->outputs};
}

/* Collective. Where the model has classes, the layers' values stand for them. */
static bool add_panel(struct plot *plot, struct chart chart, const struct layer *layers,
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
static const double *jittered(struct plot *plot, const double *values, double first) {
    uint64_t stream = random_stream(plot->fit->ctx->seed, "plot y");
    double *spread = NEW(&plot->pool, plot->count, double);
    if (!spread)
        return NULL;
    for (int64_t i = 0; i < plot->count; i++)
        spread[i] = first + values[i] + 0.6 * (random_uniform(stream, i) - 0.5);
    return spread;
}

/* The sample's points, coloured by their classes if they have any. */
static struct layer points_by_class(const struct plot *plot, const double *x, const double *y) {
    bool classed = plot->fit->model->schema.class_count > 0;
    return plot_points(plot, x, y, classed ? plot->sample.targets : NULL);
}

static struct layer band_around(struct plot *plot, const struct plot_mesh *mesh, int64_t output) {
    int64_t count = plot->count > 0 ? mesh->columns : 0;
    struct layer band =
        plot_intervals(plot, count, mesh->x, mesh->outputs, mesh->outputs + output * count);
    band.kind = LAYER_BAND;
    band.label = "95% for the function";
    return band;
}

bool plot_add_curve(struct plot *plot) {
    const model *m = plot->fit->model;
    const struct score *score = &plot->fit->score;
    int64_t deviation = model_find_output(m, "std");
    struct plot_mesh mesh = {.rows = 1, .columns = CURVE_POINTS};
    if (deviation >= 0)
        mesh.margin = band_margin;
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return true;

    bool holds_trend = plot_held_trend(plot) != NULL;
    struct layer layers[4];
    int64_t count = 0;
    if (deviation >= 0)
        layers[count++] = band_around(plot, &mesh, deviation);
    if (plot_is_observed(plot)) {
        struct layer data = plot_points(plot, plot->features[0], plot_adjusted_targets(plot), NULL);
        data.label = holds_trend ? "data, moved to that mean" : "data";
        data.colour = COLOUR_GREY;
        layers[count++] = data;
    }
    if (score_rows(score) > 0 && !plot->fit->loaded && !holds_trend)
        layers[count++] = (struct layer){.kind = LAYER_POINTS,
                                         .label = score->title,
                                         .colour = 1,
                                         .count = score->kept,
                                         .x = score->feature,
                                         .y = score->observed};
    layers[count++] = line_along(&mesh, "prediction");
    struct chart chart = {
        .title = "the fitted function", .x = plot->axes[0], .y.label = m->schema.target_names[0]};
    if (holds_trend)
        chart.title = "the fitted function, at the mean of the other columns";
    return add_panel(plot, chart, layers, count);
}

/* With one feature, the observed classes take the place of the second. */
static bool add_regions(struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    struct plot_mesh mesh = line_or_map(plot, regions_margin);
    if (mesh.rows == 1 && !plot_is_observed(plot))
        return true;
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return true;

    struct chart chart = {.title = "predicted classes", .x = plot->axes[0], .y = plot->axes[1]};
    const double *y = plot->features[1];
    if (mesh.rows == 1) {
        mesh.range[1][0] = 0.5;
        mesh.range[1][1] = 0.5 + (double)schema->class_count;
        y = jittered(plot, plot->sample.targets, 1);
        chart.y = (struct axis){.label = "observed class",
                                .names = schema->class_labels,
                                .name_count = schema->class_count};
    }
    struct layer layers[2] = {plot_raster(&mesh, mesh.outputs)};
    int64_t count = 1;
    if (plot_is_observed(plot)) {
        chart.title = "predicted classes as regions, observed as points";
        layers[count++] = points_by_class(plot, plot->features[0], y);
    }
    return add_panel(plot, chart, layers, count);
}

static bool paint_predictions(struct plot *plot) {
    if (plot->fit->model->schema.class_count > 0)
        return add_regions(plot) && plot_scores(plot);
    return plot_add_curve(plot) && plot_scores(plot);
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
        layer.y = jittered(plot, plot->outputs, 0);
        chart.y = (struct axis){.label = "cluster", .whole = true};
    }
    if (plot->axis_count < 1) {
        layer.x = plot->numbers;
        chart.x = plot_row_axis();
    }
    for (int64_t i = 0; i < plot->count; i++)
        if (plot->outputs[i] >= (double)chart.category_count)
            chart.category_count = 1 + (int64_t)plot->outputs[i];
    return add_panel(plot, chart, &layer, 1);
}

bool plot_clusters(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_clusters, path);
}

/* One output of each row, for want of anything better to draw it against. */
static bool add_rows(struct plot *plot, int64_t output, const char *title) {
    const model *m = plot->fit->model;
    if (!plot_predict(plot))
        return false;
    struct layer layer = points_by_class(plot, plot->numbers, plot->outputs + output * plot->count);
    struct chart chart = {.title = title, .x = plot_row_axis(), .y.label = m->outputs[output].name};
    return add_panel(plot, chart, &layer, 1);
}

static bool add_components(struct plot *plot) {
    const model *m = plot->fit->model;
    int64_t first = max64(model_find_output(m, "component_1"), 0);
    int64_t second = model_find_output(m, "component_2");
    if (second < 0)
        return add_rows(plot, first, "the component of each row");
    if (!plot_predict(plot))
        return false;
    struct layer layer = points_by_class(plot, plot->outputs + first * plot->count,
                                         plot->outputs + second * plot->count);
    struct chart chart = {.title = "the first two components",
                          .x.label = m->outputs[first].name,
                          .y.label = m->outputs[second].name};
    return add_panel(plot, chart, &layer, 1);
}

static bool paint_components(struct plot *plot) {
    return add_components(plot) && (plot->fit->model->schema.class_count == 0 || plot_scores(plot));
}

bool plot_components(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_components, path);
}

/* With one feature, the data lie along the foot of the curve. */
static bool paint_density(struct plot *plot) {
    struct plot_mesh mesh = line_or_map(plot, density_margin);
    if (!plot_evaluate(plot, &mesh))
        return false;
    if (!mesh.filled)
        return add_rows(plot, 0, "the log density at each row");
    int64_t cells = plot->count > 0 ? mesh.rows * mesh.columns : 0;
    for (int64_t i = 0; i < cells; i++)
        mesh.outputs[i] = exp(mesh.outputs[i]);

    struct chart chart = {.title = "the density, and a sample of the data",
                          .x = plot->axes[0],
                          .y = plot->axes[1],
                          .value.label = "density"};
    struct layer density = plot_raster(&mesh, mesh.outputs);
    struct layer data = plot_points(plot, plot->features[0], plot->features[1], NULL);
    data.count = min64(plot->count, POINTS_ON_MAP);
    data.colour = COLOUR_GREY;
    if (mesh.rows == 1) {
        chart.y = chart.value;
        density = line_along(&mesh, NULL);
        data.y = NEW(&plot->pool, plot->count, double);
    }
    struct layer layers[] = {density, data};
    return add_panel(plot, chart, layers, COUNT_OF(layers));
}

bool plot_density(struct fit *fit, const char *path) {
    return plot_draw(fit, paint_density, path);
}
