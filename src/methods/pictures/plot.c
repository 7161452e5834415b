/* The samples and meshes that pictures are drawn from. */
#include "methods/pictures/plot.h"

#include "core/progress.h"
#include "core/random.h"

#include <math.h>
#include <string.h>

/* The most columns that each point of a mesh may carry. */
enum { WIDEST_MESH = 100 };

static bool label_axes(struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    for (int64_t k = 0; k < plot->axis_count; k++) {
        int64_t feature = plot->drawn[k];
        const char *name = schema->feature_names[feature];
        bool numbered = name[strspn(name, "0123456789")] == '\0';
        plot->axes[k].label = numbered ? pool_format(&plot->pool, "column %s", name) : name;
        plot->features[k] = NEW(&plot->pool, plot->count, double);
        if (!plot->features[k])
            break;
        for (int64_t i = 0; i < plot->count; i++)
            plot->features[k][i] = schema_original_value(
                schema, feature, point_value(&plot->sample.points, i, feature));
    }
    return agree(plot->fit->ctx);
}

static bool label_sample(struct plot *plot) {
    const int64_t *origins = plot->sample.origin ? plot->sample.origin : plot->rows;
    for (int64_t i = 0; i < plot->count; i++)
        plot->numbers[i] = (double)(1 + origins[i]);
    plot->axis_count = min64(schema_named_features(&plot->fit->model->schema), 2);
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
    *plot = (struct plot){.fit = fit, .pool = {.ctx = ctx}};
    if (ctx->rank == 0)
        plot->count = min64(most, total);
    plot->rows = NEW(&plot->pool, plot->count, int64_t);
    plot->numbers = NEW(&plot->pool, plot->count, double);
    if (!agree(ctx))
        return false;
    uint64_t stream = random_stream(ctx->seed, "plot");
    for (int64_t i = 0; i < plot->count; i++)
        plot->rows[i] = shuffle_row(stream, total, i);
    return dataset_gather(fit->rows, plot->count, plot->rows, &plot->sample) && label_sample(plot);
}

void plot_close(struct plot *plot) {
    score_release(&plot->own_score);
    dataset_release(&plot->sample);
    pool_release(&plot->pool);
}

/* Collective. The expansion and the trend. */
static bool evaluate_functions(model *m, const struct dataset *batch, double *values) {
    int64_t count = batch->layout.count;
    if (!model_evaluate(m, batch, values))
        return false;
    if (batch->trend_count > 0)
        dense_multiply("NN", count, m->width, batch->trend_count, 1, batch->trend, count,
                       m->trend_slopes, batch->trend_count, 1, values, count);
    return true;
}

/* Rows [first, first + size) of a dataset that rank 0 holds. */
static bool apply_batch(model *m, const struct dataset *data, bool functions, int64_t first,
                        int64_t size, double *outputs) {
    struct pool pool = {.ctx = m->ctx};
    struct dataset batch = {0};
    int64_t width = functions ? m->width : model_plain_output_count(m);
    int64_t count = m->ctx->rank == 0 ? size : 0;
    int64_t *rows = NEW(&pool, count, int64_t);
    double *values = NEW(&pool, width * count, double);
    bool ok = agree(m->ctx);
    for (int64_t i = 0; ok && i < count; i++)
        rows[i] = first + i;
    ok = ok && dataset_gather(data, count, rows, &batch);
    if (functions)
        ok = ok && evaluate_functions(m, &batch, values);
    else
        ok = ok && model_predict_plainly(m, &batch, values);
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
    int64_t width = max64(m->width, model_plain_output_count(m));
    *outputs = NEW(&plot->pool, data->layout.count * width, double);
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
    if (!agree(plot->fit->ctx))
        return false;
    for (int64_t i = known * plot->count; i < columns * plot->count; i++)
        (*fetched)[i] = NAN;
    return route_create(&plot->pool, &plot->fit->rows->layout, plot->count, plot->rows, &route) &&
           route_fetch_columns(&route, known, values, *fetched);
}

bool plot_predict(struct plot *plot) {
    const struct fit *fit = plot->fit;
    int64_t width = model_plain_output_count(fit->model);
    if (fit->fitted)
        return plot_fetch(plot, fit->fitted, width, width, &plot->outputs);
    return apply(plot, &plot->sample, false, &plot->outputs);
}

int64_t plot_dimensions(const struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    bool spanned = plot->has_plane || schema->feature_count == plot->axis_count;
    bool slim = schema->feature_count + schema->trend_count <= WIDEST_MESH;
    if (!spanned || !slim || schema->lookup_count > 0)
        return 0;
    return plot->axis_count;
}

static double feature_mean(const struct plot *plot, int64_t feature) {
    double mean = 0;
    for (int64_t i = 0; i < plot->count; i++)
        mean += point_value(&plot->sample.points, i, feature) / (double)plot->count;
    return mean;
}

static double trend_mean(const struct plot *plot, int64_t trend) {
    double mean = 0;
    for (int64_t i = 0; i < plot->count; i++)
        mean += plot->sample.trend[i + trend * plot->count] / (double)plot->count;
    return mean;
}

/* Is this column of the trend not one of the features that are drawn? */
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
    if (!plot_is_observed(plot))
        return NULL;
    double *targets = NEW(&plot->pool, plot->count, double);
    if (!targets || plot->count == 0)
        return targets;
    memcpy(targets, sample->targets, (size_t)plot->count * sizeof *targets);
    for (int64_t k = 0; k < sample->trend_count; k++) {
        if (!is_held(plot, k))
            continue;
        const double *trend = sample->trend + k * plot->count;
        double mean = trend_mean(plot, k);
        for (int64_t i = 0; i < plot->count; i++)
            targets[i] -= plot->fit->model->trend_slopes[k] * (trend[i] - mean);
    }
    return targets;
}

/* The sample's extent along a feature, as the kernel sees it. */
static void span_feature(const struct plot *plot, int64_t feature, double margin, double edges[2]) {
    double low = INFINITY;
    double high = -INFINITY;
    for (int64_t i = 0; i < plot->count; i++) {
        double value = point_value(&plot->sample.points, i, feature);
        low = fmin(low, value);
        high = fmax(high, value);
    }
    double extra = margin * (high - low);
    if (!(high > low))
        extra = fmax(fabs(low), 1) / 2;
    edges[0] = low - extra;
    edges[1] = high + extra;
}

/* Fills the mesh's row-major points, and its ranges and x in the input's units. */
static void place_points(const struct plot *plot, struct plot_mesh *mesh, double margin,
                         double *points) {
    const struct schema *schema = &plot->fit->model->schema;
    int64_t width = schema->feature_count;
    int64_t cells = mesh->rows * mesh->columns;
    for (int64_t j = 0; j < width; j++) {
        double mean = feature_mean(plot, j);
        for (int64_t i = 0; i < cells; i++)
            points[i * width + j] = mean;
    }
    const int64_t sizes[] = {mesh->columns, mesh->rows};
    for (int64_t k = 0; k < plot->axis_count; k++) {
        double edges[2];
        span_feature(plot, plot->drawn[k], margin, edges);
        for (int edge = 0; edge < 2; edge++)
            mesh->range[k][edge] = schema_original_value(schema, plot->drawn[k], edges[edge]);
        for (int64_t i = 0; i < cells; i++) {
            const int64_t cell[] = {i % mesh->columns, i / mesh->columns};
            double share = ((double)cell[k] + 0.5) / (double)sizes[k];
            points[i * width + plot->drawn[k]] = (1 - share) * edges[0] + share * edges[1];
        }
    }
    for (int64_t i = 0; i < mesh->columns; i++)
        mesh->x[i] =
            schema_original_value(schema, plot->drawn[0], points[i * width + plot->drawn[0]]);
}

/* A column of the trend follows its feature if that is drawn, and otherwise stays at its mean. */
static void place_trend(const struct plot *plot, int64_t cells, const double *points,
                        double *trend) {
    const struct schema *schema = &plot->fit->model->schema;
    for (int64_t k = 0; k < schema->trend_count; k++) {
        int64_t feature = schema_trend_feature(schema, k);
        double mean = trend_mean(plot, k);
        for (int64_t i = 0; i < cells; i++) {
            if (is_held(plot, k))
                trend[i + k * cells] = mean;
            else
                trend[i + k * cells] = schema_original_value(
                    schema, feature, points[i * schema->feature_count + feature]);
        }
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
    if (count > 0) {
        place_points(plot, mesh, margin, points);
        place_trend(plot, count, points, trend);
    }
    struct dataset data = {0};
    mesh->filled = dataset_from_points(ctx, count, schema->feature_count, points, &data);
    data.trend_count = schema->trend_count;
    if (schema->trend_count > 0)
        data.trend = trend;
    mesh->filled = mesh->filled && apply(plot, &data, mesh->functions, &mesh->outputs);
    dataset_release(&data);
    if (ctx->status == MERCER_STOPPED || ctx->status == MERCER_ERROR_RESOURCE)
        return false;
    clear_error(ctx);
    return true;
}

bool plot_evaluate(struct plot *plot, struct plot_mesh *mesh) {
    mesh->filled = false;
    int64_t dimensions = mesh->rows == 1 ? 1 : 2;
    if (plot_dimensions(plot) != dimensions)
        return true;
    if (!try_mesh(plot, mesh, mesh->margin))
        return false;
    if (mesh->filled || mesh->margin == 0)
        return true;
    return try_mesh(plot, mesh, 0);
}

struct layer plot_raster(const struct plot_mesh *mesh, const double *values) {
    return (struct layer){.kind = LAYER_RASTER,
                          .values = values,
                          .rows = mesh->rows,
                          .columns = mesh->columns,
                          .x_range = {mesh->range[0][0], mesh->range[0][1]},
                          .y_range = {mesh->range[1][0], mesh->range[1][1]}};
}

struct layer plot_intervals(struct plot *plot, int64_t count, const double *x, const double *means,
                            const double *deviations) {
    double *low = NEW(&plot->pool, count, double);
    double *high = NEW(&plot->pool, count, double);
    if (!low || !high)
        return (struct layer){0};
    for (int64_t i = 0; i < count; i++) {
        low[i] = means[i] - NORMAL_95 * deviations[i];
        high[i] = means[i] + NORMAL_95 * deviations[i];
    }
    return (struct layer){.count = count, .x = x, .y = low, .y_upper = high};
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
