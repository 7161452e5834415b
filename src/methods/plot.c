/* The samples and meshes that pictures are drawn from. */
#include "methods/plot.h"

#include "core/progress.h"
#include "core/random.h"

#include <math.h>
#include <string.h>

/* The most columns that each point of a mesh may carry. */
enum { WIDEST_MESH = 100 };

static bool label_axes(struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    const struct points *points = &plot->sample.points;
    for (int64_t k = 0; k < plot->axis_count; k++) {
        int64_t feature = plot->drawn[k];
        const char *name = schema->feature_names[feature];
        bool unnamed = name[strspn(name, "0123456789")] == '\0';
        plot->axes[k].label = unnamed ? pool_format(&plot->pool, "column %s", name) : name;
        plot->features[k] = NEW(&plot->pool, plot->count, double);
        for (int64_t i = 0; plot->features[k] && i < plot->count; i++)
            plot->features[k][i] =
                schema_original_value(schema, feature, points->values[i * points->width + feature]);
    }
    return agree(plot->fit->ctx);
}

static bool label_sample(struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    const struct dataset *sample = &plot->sample;
    plot->numbers = NEW(&plot->pool, plot->count, double);
    for (int64_t i = 0; plot->numbers && i < plot->count; i++)
        plot->numbers[i] = (double)(1 + (sample->origin ? sample->origin : plot->rows)[i]);
    plot->axis_count = schema->kind == POINTS_DENSE ? min64(schema->feature_count, 2) : 0;
    plot->drawn[1] = 1;
    return label_axes(plot);
}

bool plot_choose_plane(struct plot *plot, const int64_t features[2]) {
    memcpy(plot->drawn, features, sizeof plot->drawn);
    plot->has_plane = true;
    return label_axes(plot);
}

bool plot_open(struct fit *fit, int64_t most, struct plot *plot) {
    context *ctx = fit->ctx;
    int64_t total = fit->rows->layout.total;
    *plot = (struct plot){
        .fit = fit, .pool = {.ctx = ctx}, .count = ctx->rank == 0 ? min64(most, total) : 0};
    plot->rows = NEW(&plot->pool, plot->count, int64_t);
    uint64_t stream = random_stream(ctx->seed, "plot");
    for (int64_t i = 0; plot->rows && i < plot->count; i++)
        plot->rows[i] = shuffle_row(stream, total, i);
    return agree(ctx) && dataset_gather(fit->rows, plot->count, plot->rows, &plot->sample) &&
           label_sample(plot);
}

void plot_close(struct plot *plot) {
    score_release(&plot->own_score);
    dataset_release(&plot->sample);
    pool_release(&plot->pool);
}

/* Rows [first, first + size) of a dataset that rank 0 holds. */
static bool apply_batch(model *m, const struct dataset *data, bool functions, int64_t first,
                        int64_t size, double *outputs) {
    struct pool pool = {.ctx = m->ctx};
    struct dataset batch = {0};
    int64_t width = functions ? m->width : m->output_count;
    int64_t count = m->ctx->rank == 0 ? size : 0;
    int64_t *rows = NEW(&pool, count, int64_t);
    double *values = NEW(&pool, width * count, double);
    for (int64_t i = 0; rows && i < count; i++)
        rows[i] = first + i;
    bool ok = agree(m->ctx) && dataset_gather(data, count, rows, &batch) &&
              (functions ? model_evaluate : model_predict_plainly)(m, &batch, values);
    if (ok && functions && batch.trend_count > 0)
        dense_multiply("NN", count, width, batch.trend_count, 1, batch.trend, count,
                       m->trend_slopes, batch.trend_count, 1, values, count);
    for (int64_t j = 0; ok && j < width; j++)
        for (int64_t i = 0; i < count; i++)
            outputs[first + i + j * data->layout.count] = values[i + j * count];
    dataset_release(&batch);
    pool_release(&pool);
    return ok;
}

static bool apply(struct plot *plot, const struct dataset *data, bool functions, double **outputs) {
    model *m = plot->fit->model;
    int64_t total = data->layout.total;
    int64_t step = model_batch_rows(m);
    *outputs = NEW(&plot->pool, data->layout.count * max64(m->width, m->output_count), double);
    bool ok = agree(m->ctx);
    for (int64_t first = 0; ok && first < total; first += step)
        ok = progress_step(m->ctx, "plotting", (double)first / (double)total) &&
             apply_batch(m, data, functions, first, min64(step, total - first), *outputs);
    return ok;
}

bool plot_fetch(struct plot *plot, const double *values, int64_t known, int64_t columns,
                double **fetched) {
    struct route route;
    *fetched = NEW(&plot->pool, columns * plot->count, double);
    for (int64_t i = known * plot->count; *fetched && i < columns * plot->count; i++)
        (*fetched)[i] = NAN;
    return route_create(&plot->pool, &plot->fit->rows->layout, plot->count, plot->rows, &route) &&
           route_fetch_columns(&route, known, values, *fetched);
}

bool plot_predict(struct plot *plot) {
    const struct fit *fit = plot->fit;
    int64_t width = fit->model->output_count;
    return fit->fitted ? plot_fetch(plot, fit->fitted, width, width, &plot->outputs)
                       : apply(plot, &plot->sample, false, &plot->outputs);
}

int64_t plot_dimensions(const struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    bool spanned = plot->has_plane || schema->feature_count == plot->axis_count;
    bool slim = schema->feature_count + schema->trend_count <= WIDEST_MESH;
    return spanned && slim && schema->lookup_count == 0 ? plot->axis_count : 0;
}

static double sample_mean(const struct plot *plot, const double *values, int64_t stride) {
    double mean = 0;
    for (int64_t i = 0; i < plot->count; i++)
        mean += values[i * stride] / (double)plot->count;
    return mean;
}

static bool is_held(const struct plot *plot, int64_t trend) {
    int64_t feature = schema_trend_feature(&plot->fit->model->schema, trend);
    return feature != plot->drawn[0] && (plot->axis_count < 2 || feature != plot->drawn[1]);
}

const char *plot_held_trend(const struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    for (int64_t k = 0; k < schema->trend_count; k++)
        if (is_held(plot, k))
            return schema->trend_names[k];
    return NULL;
}

const double *plot_adjusted_targets(struct plot *plot) {
    const struct dataset *sample = &plot->sample;
    double *targets = plot_is_observed(plot) ? NEW(&plot->pool, plot->count, double) : NULL;
    if (!targets || plot->count == 0)
        return targets;
    memcpy(targets, sample->targets, (size_t)plot->count * sizeof *targets);
    for (int64_t k = 0; k < sample->trend_count; k++) {
        const double *trend = sample->trend + k * plot->count;
        double mean = sample_mean(plot, trend, 1);
        double slope = is_held(plot, k) ? plot->fit->model->trend_slopes[k] : 0;
        for (int64_t i = 0; i < plot->count; i++)
            targets[i] -= slope * (trend[i] - mean);
    }
    return targets;
}

/* The sample's extent along a feature, as the kernel sees it. */
static void span_feature(const struct plot *plot, int64_t feature, double margin, double edges[2]) {
    const struct points *points = &plot->sample.points;
    double low = INFINITY;
    double high = -INFINITY;
    for (int64_t i = 0; i < plot->count; i++) {
        low = fmin(low, points->values[i * points->width + feature]);
        high = fmax(high, points->values[i * points->width + feature]);
    }
    double extra = high > low ? margin * (high - low) : fmax(fabs(low), 1) / 2;
    edges[0] = low - extra;
    edges[1] = high + extra;
}

static void place_mesh(const struct plot *plot, struct plot_mesh *mesh, double margin,
                       double *points, double *trend) {
    const struct schema *schema = &plot->fit->model->schema;
    int64_t width = schema->feature_count;
    int64_t cells = mesh->rows * mesh->columns;
    for (int64_t j = 0; j < width; j++) {
        double mean = sample_mean(plot, plot->sample.points.values + j, width);
        for (int64_t i = 0; i < cells; i++)
            points[i * width + j] = mean;
    }
    for (int64_t k = 0; k < plot->axis_count; k++) {
        double edges[2];
        span_feature(plot, plot->drawn[k], margin, edges);
        for (int edge = 0; edge < 2; edge++)
            mesh->range[k][edge] = schema_original_value(schema, plot->drawn[k], edges[edge]);
        for (int64_t i = 0; i < cells; i++) {
            int64_t cell = k == 0 ? i % mesh->columns : i / mesh->columns;
            double share = ((double)cell + 0.5) / (double)(k == 0 ? mesh->columns : mesh->rows);
            points[i * width + plot->drawn[k]] = (1 - share) * edges[0] + share * edges[1];
        }
    }
    for (int64_t i = 0; i < mesh->columns; i++)
        mesh->x[i] =
            schema_original_value(schema, plot->drawn[0], points[i * width + plot->drawn[0]]);
    for (int64_t k = 0; k < schema->trend_count; k++) {
        int64_t feature = schema_trend_feature(schema, k);
        double mean = sample_mean(plot, plot->sample.trend + k * plot->count, 1);
        for (int64_t i = 0; i < cells; i++)
            trend[i + k * cells] =
                is_held(plot, k)
                    ? mean
                    : schema_original_value(schema, feature, points[i * width + feature]);
    }
}

/* A point outside the kernel's domain, or an overflow there, is no failure of the fit. */
static bool try_mesh(struct plot *plot, struct plot_mesh *mesh, double margin) {
    context *ctx = plot->fit->ctx;
    int64_t count = ctx->rank == 0 ? mesh->rows * mesh->columns : 0;
    const struct schema *schema = &plot->fit->model->schema;
    double *points = NEW(&plot->pool, count * schema->feature_count, double);
    double *trend = NEW(&plot->pool, count * schema->trend_count, double);
    mesh->x = NEW(&plot->pool, mesh->columns, double);
    if (!agree(ctx))
        return false;
    if (count > 0)
        place_mesh(plot, mesh, margin, points, trend);
    struct dataset data = {0};
    mesh->filled = dataset_from_points(ctx, count, schema->feature_count, points, &data);
    data.trend_count = schema->trend_count;
    data.trend = schema->trend_count > 0 ? trend : NULL;
    mesh->filled = mesh->filled && apply(plot, &data, mesh->functions, &mesh->outputs);
    dataset_release(&data);
    if (ctx->status == MERCER_STOPPED || ctx->status == MERCER_ERROR_RESOURCE)
        return false;
    clear_error(ctx);
    return true;
}

bool plot_evaluate(struct plot *plot, struct plot_mesh *mesh) {
    mesh->filled = false;
    if (plot_dimensions(plot) != (mesh->rows == 1 ? 1 : 2))
        return true;
    return try_mesh(plot, mesh, mesh->margin) &&
           (mesh->filled || mesh->margin == 0 || try_mesh(plot, mesh, 0));
}

struct layer plot_raster(const struct plot_mesh *mesh, const double *values) {
    return (struct layer){.kind = LAYER_RASTER,
                          .values = values,
                          .rows = mesh->rows,
                          .columns = mesh->columns,
                          .x_range = {mesh->range[0][0], mesh->range[0][1]},
                          .y_range = {mesh->range[1][0], mesh->range[1][1]}};
}

void plot_add(struct plot *plot, struct chart chart, const struct layer *layers, int64_t count) {
    struct layer *copy = NEW(&plot->pool, count, struct layer);
    if (!copy || plot->panel_count == MOST_PANELS)
        return;
    chart.layers = memcpy(copy, layers, (size_t)count * sizeof *layers);
    chart.layer_count = count;
    if (plot->panel_count == 0)
        chart.title = pool_format(&plot->pool, "%s: %s", plot->fit->model->kind->name, chart.title);
    plot->panels[plot->panel_count++] = chart;
}

bool plot_draw(struct fit *fit, plot_painter *paint, const char *path) {
    struct plot plot;
    bool ok = plot_open(fit, PLOT_ROWS, &plot) && paint(&plot) && agree(fit->ctx);
    if (ok && fit->ctx->rank == 0)
        chart_write_panels(fit->ctx, plot.panels, plot.panel_count, path);
    plot_close(&plot);
    return ok && agree(fit->ctx);
}

bool plot_write(context *ctx, const struct chart *chart, const char *path) {
    if (ctx->rank == 0 && ctx->status == MERCER_OK)
        chart_write(ctx, chart, path);
    return agree(ctx);
}
