/* The samples and meshes that pictures are drawn from. */
#include "methods/plot.h"

#include "core/progress.h"
#include "core/random.h"

#include <math.h>
#include <string.h>

static bool label_sample(struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    const struct dataset *sample = &plot->sample;
    plot->numbers = NEW(&plot->pool, plot->count, double);
    for (int64_t i = 0; plot->numbers && i < plot->count; i++)
        plot->numbers[i] = (double)(1 + (sample->origin ? sample->origin : plot->rows)[i]);
    plot->axis_count = schema->kind == POINTS_DENSE ? min64(schema->feature_count, 2) : 0;
    for (int64_t k = 0; k < plot->axis_count; k++) {
        const char *name = schema->feature_names[k];
        bool unnamed = name[strspn(name, "0123456789")] == '\0';
        plot->axes[k].label = unnamed ? pool_format(&plot->pool, "column %s", name) : name;
        plot->features[k] = NEW(&plot->pool, plot->count, double);
        for (int64_t i = 0; plot->features[k] && i < plot->count; i++)
            plot->features[k][i] = schema_original_value(
                schema, k, sample->points.values[i * sample->points.width + k]);
    }
    return agree(plot->fit->ctx);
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
              (functions ? model_evaluate : model_predict)(m, &batch, values);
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

bool plot_predict(struct plot *plot) {
    const struct fit *fit = plot->fit;
    if (!fit->fitted)
        return apply(plot, &plot->sample, false, &plot->outputs);
    int64_t width = fit->model->output_count;
    struct route route;
    plot->outputs = NEW(&plot->pool, width * plot->count, double);
    return route_create(&plot->pool, &fit->rows->layout, plot->count, plot->rows, &route) &&
           route_fetch_columns(&route, width, fit->fitted, plot->outputs);
}

int64_t plot_dimensions(const struct plot *plot) {
    const struct schema *schema = &plot->fit->model->schema;
    return schema->feature_count == plot->axis_count && schema->trend_count == 0 ? plot->axis_count
                                                                                 : 0;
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
                       double *points) {
    const struct schema *schema = &plot->fit->model->schema;
    int64_t width = plot->axis_count;
    for (int64_t k = 0; k < width; k++) {
        double edges[2];
        span_feature(plot, k, margin, edges);
        for (int edge = 0; edge < 2; edge++)
            mesh->range[k][edge] = schema_original_value(schema, k, edges[edge]);
        for (int64_t i = 0; i < mesh->rows * mesh->columns; i++) {
            int64_t cell = k == 0 ? i % mesh->columns : i / mesh->columns;
            double share = ((double)cell + 0.5) / (double)(k == 0 ? mesh->columns : mesh->rows);
            points[i * width + k] = (1 - share) * edges[0] + share * edges[1];
        }
    }
    for (int64_t i = 0; i < mesh->columns; i++)
        mesh->x[i] = schema_original_value(schema, 0, points[i * width]);
}

/* A point outside the kernel's domain, or an overflow there, is no failure of the fit. */
static bool try_mesh(struct plot *plot, struct plot_mesh *mesh, double margin) {
    context *ctx = plot->fit->ctx;
    int64_t count = ctx->rank == 0 ? mesh->rows * mesh->columns : 0;
    double *points = NEW(&plot->pool, count * plot->axis_count, double);
    mesh->x = NEW(&plot->pool, mesh->columns, double);
    if (!agree(ctx))
        return false;
    if (count > 0)
        place_mesh(plot, mesh, margin, points);
    struct dataset data = {0};
    mesh->filled = dataset_from_points(ctx, count, plot->axis_count, points, &data) &&
                   apply(plot, &data, mesh->functions, &mesh->outputs);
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

int64_t plot_find_output(const model *m, const char *prefix) {
    for (int64_t j = 0; j < m->output_count; j++)
        if (strncmp(m->outputs[j].name, prefix, strlen(prefix)) == 0)
            return j;
    return -1;
}

bool plot_write(context *ctx, const struct chart *chart, const char *path) {
    if (ctx->rank == 0 && ctx->status == MERCER_OK)
        chart_write(ctx, chart, path);
    return agree(ctx);
}
