#include "methods/gp/plot.h"

#include "core/collective.h"
#include "methods/gp/posteriors/posterior.h"
#include "methods/gp/variogram.h"

#include <math.h>

enum { MAP_CELLS = 28000, FEWEST_CELLS = 2500, POINTS_ON_MEAN = 500 };
static const double map_margin = 0.04;

/* What the deviations' map may cost, where that is more than half of the fit's factor. */
static const double affordable_flops = 3e10;

/* Two features whose extents differ by more than this are taken to have different units. */
static const double most_elongated = 8;

static bool is_over_two_columns(const model *m, const struct term *term) {
    return term->features && term->feature_count == 2 && term->features[0] != term->features[1] &&
           max64(term->features[0], term->features[1]) < schema_named_features(&m->schema);
}

/* The first term over the sphere, or else over two features; NULL if there is none. */
static const struct term *spatial_term(const model *m) {
    const struct term *found = NULL;
    for (int64_t t = 0; t < m->kernel.term_count; t++) {
        const struct term *term = &m->kernel.terms[t];
        if (!is_over_two_columns(m, term))
            continue;
        if (term->embedding == EMBED_SPHERE)
            return term;
        if (!found)
            found = term;
    }
    return found;
}

/* Does the kernel see a feature that is not drawn? */
static bool holds_features(const struct plot *plot) {
    const struct kernel *kernel = &plot->fit->model->kernel;
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count; term++)
        for (int64_t k = 0; k < term->feature_count; k++) {
            int64_t feature = term_feature(term, k);
            if (feature != plot->drawn[0] && feature != plot->drawn[1])
                return true;
        }
    return false;
}

static void span(int64_t count, const double *values, double ends[2]) {
    ends[0] = INFINITY;
    ends[1] = -INFINITY;
    if (!values)
        return;
    for (int64_t i = 0; i < count; i++) {
        ends[0] = fmin(ends[0], values[i]);
        ends[1] = fmax(ends[1], values[i]);
    }
}

/* Collective. Sets the plot's aspect, and returns a map's height over its width. On the sphere, a
 * degree of longitude shrinks with the latitude. */
static double shape_map(struct plot *plot, bool on_sphere) {
    double x[2];
    double y[2];
    span(plot->count, plot->features[0], x);
    span(plot->count, plot->features[1], y);
    struct {
        double aspect, shape;
    } map = {.aspect = 1};
    if (on_sphere)
        map.aspect = 1 / fmax(cos((y[0] + y[1]) * M_PI / 360), 0.1);
    map.shape = map.aspect * (y[1] - y[0]) / (x[1] - x[0]);
    if (!(map.shape < most_elongated && map.shape > 1 / most_elongated)) {
        map.aspect = 0;
        map.shape = 0.7;
    }
    broadcast(plot->fit->ctx, &map, sizeof map, 0);
    plot->aspect = map.aspect;
    return map.shape;
}

static struct plot_mesh mesh_of(double cells, double shape) {
    return (struct plot_mesh){.rows = llround(sqrt(cells * shape)),
                              .columns = llround(sqrt(cells / shape)),
                              .margin = map_margin};
}

/* A deviation from a dense factor takes n^2 flops. */
static double affordable_cells(const model *m) {
    const struct gp *gp = m->cache;
    double n = (double)m->layout.total;
    if (!gp->deviations || gp->posterior->is_local)
        return MAP_CELLS;
    return fmin(fmax(fmax(affordable_flops / (n * n), n / 6), FEWEST_CELLS), MAP_CELLS);
}

/* Corners far from any row would otherwise take all the colours. Returns the colours' label. */
static const char *clip_map(struct plot *plot, struct plot_mesh *mesh, const double *targets) {
    const char *name = plot->fit->model->schema.target_names[0];
    double ends[2];
    span(plot->count, targets, ends);
    if (!(ends[0] < ends[1]))
        return name;
    bool clipped = false;
    for (int64_t i = 0; i < mesh->rows * mesh->columns; i++) {
        double inside = fmax(ends[0], fmin(mesh->outputs[i], ends[1]));
        clipped = clipped || inside != mesh->outputs[i];
        mesh->outputs[i] = inside;
    }
    if (!clipped)
        return name;
    return pool_format(&plot->pool, "%s, clipped to the data's range", name);
}

/* The data are drawn unless they differ in features that the map holds still. */
static void add_mean(struct plot *plot, struct plot_mesh *mesh, bool holds) {
    const double *targets = plot_adjusted_targets(plot);
    bool shows_data = targets && !holds_features(plot);
    struct layer layers[] = {plot_raster(mesh, mesh->outputs),
                             plot_points(plot, plot->features[0], plot->features[1], targets)};
    layers[1].count = min64(plot->count, POINTS_ON_MEAN);
    const char *title = "the fitted function";
    if (holds)
        title = "the fitted function, at the mean of the other columns";
    else if (shows_data)
        title = "the fitted function, and the data as points";
    struct chart chart = {.title = title,
                          .x = plot->axes[0],
                          .y = plot->axes[1],
                          .aspect = plot->aspect,
                          .value.label = clip_map(plot, mesh, targets)};
    plot_add(plot, chart, layers, shows_data ? 2 : 1);
}

/* A sample of the rows would suggest gaps where there are none, so it is all of them or none. */
static void add_deviation(struct plot *plot, const struct plot_mesh *mesh, int64_t output) {
    const struct fit *fit = plot->fit;
    bool shows_rows = !fit->loaded && fit->rows->layout.total <= PLOT_ROWS;
    double *deviations = mesh->outputs;
    if (plot->count > 0)
        deviations += output * mesh->rows * mesh->columns;
    struct layer layers[] = {plot_raster(mesh, deviations),
                             plot_points(plot, plot->features[0], plot->features[1], NULL)};
    layers[1].fine = true;
    const char *title = "its deviation";
    if (shows_rows)
        title = "its deviation, and where the data lie";
    struct chart chart = {.title = title,
                          .x = plot->axes[0],
                          .y = plot->axes[1],
                          .aspect = plot->aspect,
                          .value.label = fit->model->outputs[output].name};
    plot_add(plot, chart, layers, shows_rows ? 2 : 1);
}

static bool add_maps(struct plot *plot, bool on_sphere) {
    const model *m = plot->fit->model;
    int64_t deviation = model_find_output(m, "std");
    bool holds = plot_held_trend(plot) || holds_features(plot);
    double shape = shape_map(plot, on_sphere);
    if (holds && !plot_is_observed(plot)) /* the rows bring their own values of those columns */
        return true;
    struct plot_mesh outputs = mesh_of(affordable_cells(m), shape);
    struct plot_mesh functions = mesh_of(MAP_CELLS, shape);
    functions.functions = true;

    /* An expansion alone is cheap, and so may get a finer mesh than the deviations. */
    struct plot_mesh *mean = &outputs;
    if (m->form == MODEL_EXPANSION && (deviation < 0 || outputs.rows < functions.rows))
        mean = &functions;
    if (!plot_evaluate(plot, mean))
        return false;
    if (mean != &outputs && deviation >= 0 && !plot_evaluate(plot, &outputs))
        return false;
    if (!mean->filled)
        return true;
    add_mean(plot, mean, holds);
    if (deviation >= 0 && outputs.filled)
        add_deviation(plot, &outputs, deviation);
    if (!agree(m->ctx))
        return false;
    bool has_distances = on_sphere || plot->aspect > 0;
    return !has_distances || variogram_add(plot, on_sphere);
}

static bool paint(struct plot *plot) {
    const struct term *term = spatial_term(plot->fit->model);
    if (term && !plot_choose_plane(plot, term->features))
        return false;
    if (plot_dimensions(plot) != 2)
        return plot_add_curve(plot) && plot_scores(plot);
    return add_maps(plot, term && term->embedding == EMBED_SPHERE) && plot_scores(plot);
}

bool gp_plot(struct fit *fit, const char *path) {
    return plot_draw(fit, paint, path);
}
