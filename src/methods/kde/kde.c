/* Gaussian kernel density estimation: p(x) = sum_i s_i prod_k N(x_k; x_ik, h_k^2), for bandwidths h
 * and shares s, which are the weights over their sum. The model's f is that sum without the
 * Gaussians' constants, so log p = log f + log_scale. */
#include "core/collective.h"
#include "core/text/text.h"
#include "methods/advice.h"
#include "methods/kde/bandwidth.h"
#include "methods/pictures/plot.h"
#include "methods/summary/chosen.h"
#include "operator/cross.h"

#include <math.h>
#include <string.h>

/* Above this, the terms of f that underflowed are too small to matter. */
static const double safe_sum = 1e-250;

static const struct option own_options[] = {
    {"bandwidth", OPTION_BANDWIDTH, "H|H,H,...|scott", "", GROUP_METHOD,
     .help = "the Gaussian's standard deviation, for all features or for each; left out, it is "
             "chosen for each"},
    {0}};

static bool describe(model *m, const options *opts) {
    (void)opts;
    const struct kernel *kernel = &m->kernel;
    bool holds = m->width == 1 && m->offsets[0] == 0 && kernel->root->kind == NODE_TERM &&
                 kernel->terms[0].profile.shape == SHAPE_EXP &&
                 json_is_number(json_object_get(m->settings, "log_scale"));
    for (int64_t i = 0; i < m->layout.count; i++)
        holds = holds && m->coefficients[i] >= 0;
    return model_require(m, holds) && model_add_output(m, "log_density");
}

/* Collective. log f at all the rows, on every rank, without forming f. Each rank has its share of f
 * as exp(peak) * sum, and the shares are added at the highest peak. */
static bool evaluate_logarithms(model *m, struct pool *pool, const struct dataset *batch,
                                double *logs) {
    int64_t count = batch->layout.total;
    double *peaks = NEW(pool, count, double);
    double *sums = NEW(pool, count, double);
    double *highest = NEW(pool, count, double);
    struct prepared_points *centers = model_centers(m);
    struct prepared_points *rows =
        prepare_shared(pool, centers, &batch->layout, &batch->points, 0, count);
    if (peaks && sums)
        cross_log_sums(cross_create(pool, centers, rows), m->coefficients, peaks, sums);
    if (!agree(m->ctx) || !peaks || !sums)
        return false;
    memcpy(highest, peaks, (size_t)count * sizeof *highest);
    max_across(m->ctx, highest, count);
    for (int64_t j = 0; j < count; j++)
        if (highest[j] > peaks[j])
            sums[j] *= exp(peaks[j] - highest[j]);
    sum_across(m->ctx, sums, count);
    for (int64_t j = 0; j < count; j++)
        logs[j] = highest[j] + log(sums[j]);
    return true;
}

/* Collective. Replaces f by log f. The rows where f has underflowed are evaluated again. */
static bool take_logarithms(model *m, struct pool *pool, const struct dataset *batch,
                            double *values) {
    int64_t count = batch->layout.count;
    bool *far = NEW(pool, count, bool);
    if (!agree(m->ctx))
        return false;
    int64_t far_count = 0;
    for (int64_t i = 0; i < count; i++) {
        far[i] = values[i] < safe_sum;
        if (far[i])
            far_count++;
        else
            values[i] = log(values[i]);
    }
    struct layout far_layout;
    if (!layout_from_count(pool, far_count, &far_layout))
        return false;
    if (far_layout.total == 0)
        return true;

    struct dataset far_rows = {0};
    double *logs = NEW(pool, far_layout.total, double);
    bool ok = agree(m->ctx) && dataset_select(batch, far, &far_rows) &&
              evaluate_logarithms(m, pool, &far_rows, logs);
    int64_t next = far_layout.first;
    for (int64_t i = 0; ok && i < count; i++)
        if (far[i])
            values[i] = logs[next++];
    dataset_release(&far_rows);
    return ok;
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    struct pool pool = {.ctx = m->ctx};
    bool ok = model_evaluate(m, batch, outputs) && take_logarithms(m, &pool, batch, outputs);
    double log_scale = json_number_value(json_object_get(m->settings, "log_scale"));
    for (int64_t i = 0; ok && i < batch->layout.count; i++)
        outputs[i] += log_scale;
    pool_release(&pool);
    return ok;
}

/* One for all the features, or one for each. */
struct bandwidths {
    int64_t count;
    double *values;
};

static bool check_data(struct fit *fit) {
    const struct schema *schema = &fit->model->schema;
    int64_t count = option_value(fit->opts, "bandwidth")->count;
    if (count > 1 && !schema->kind->coordinates)
        return fail(
            fit->ctx, MERCER_ERROR_USAGE,
            "sparse points have one --bandwidth for all the features; give a single number");
    if (count > 1 && count != schema->feature_count)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--bandwidth lists %lld numbers for %lld feature%s; give one for each, or one "
                    "for all",
                    (long long)count, (long long)schema->feature_count,
                    schema->feature_count == 1 ? "" : "s");
    return true;
}

/* A bandwidth for each feature would make sparse points dense, so those take Scott's rule. */
static bool find_bandwidths(struct fit *fit, const double *shares, struct bandwidths *bandwidths) {
    const struct option_value *written = option_value(fit->opts, "bandwidth");
    if (written->count > 0) {
        *bandwidths = (struct bandwidths){.count = written->count, .values = written->numbers};
        return check_data(fit);
    }
    bool by_scott = written->given || !fit->model->schema.kind->coordinates;
    int64_t count = by_scott ? 1 : fit->model->schema.feature_count;
    double *values = NEW(&fit->pool, count, double);
    *bandwidths = (struct bandwidths){.count = count, .values = values};
    if (!agree(fit->ctx))
        return false;
    if (written->given)
        return bandwidth_by_scott(fit, shares, values);
    if (by_scott && !bandwidth_by_scott(fit, shares, values))
        return false;
    if (!by_scott && !bandwidths_by_quartiles(fit, shares, values))
        return false;
    for (int64_t k = 0; k < count; k++)
        values[k] = round_to_six_digits(values[k]);
    chosen_numbers(fit, "bandwidth", values, count);
    return agree(fit->ctx);
}

static bool check_precision(const struct fit *fit, struct bandwidths bandwidths) {
    for (int64_t k = 0; k < bandwidths.count; k++) {
        double bandwidth = bandwidths.values[k];
        if (!(bandwidth >= 1e-150 && bandwidth <= 1e150)) /* as for a kernel's length */
            return fail(fit->ctx, MERCER_ERROR_NUMERICAL,
                        "the density with a bandwidth of %g is beyond double precision; use %s, or "
                        "another --bandwidth",
                        bandwidth, advice_scaling(fit->ctx));
    }
    return true;
}

static bool set_kernel(struct fit *fit, struct bandwidths bandwidths) {
    model *m = fit->model;
    if (bandwidths.count == 1) {
        m->kernel.terms[0].lengths[0].value = bandwidths.values[0];
        kernel_refresh(&m->kernel);
        return true;
    }
    const char *list = join_numbers(&fit->pool, bandwidths.values, bandwidths.count);
    const char *text = list ? pool_format(&fit->pool, "rbf(l=[%s])", list) : NULL;
    if (!agree(fit->ctx))
        return false;
    kernel_release(&m->kernel);
    kernel_parse(fit->ctx, text, &m->kernel);
    return agree(fit->ctx) && model_bind_kernel(m, &fit->rows->layout, &fit->rows->points);
}

/* The Gaussian's constant, and the Jacobian of --standardize. */
static double log_scale_for(const struct schema *schema, struct bandwidths bandwidths) {
    double features_each = (double)schema->feature_count / (double)bandwidths.count;
    double sum = 0;
    for (int64_t k = 0; k < bandwidths.count; k++)
        sum -= features_each * (log(bandwidths.values[k]) + log(2 * M_PI) / 2);
    for (int64_t k = 0; k < schema_named_features(schema); k++)
        sum -= log(schema_feature_unit(schema, k));
    return sum;
}

static bool fit_kde(struct fit *fit) {
    const struct dataset *rows = fit->rows;
    model *m = fit->model;
    double *shares = NEW(&fit->pool, rows->layout.count, double);
    if (!agree(fit->ctx))
        return false;
    double total = 0;
    for (int64_t i = 0; i < rows->layout.count; i++)
        total += weight_at(rows->weights, i);
    total = total_across(fit->ctx, total);
    if (!isfinite(total))
        return fail(fit->ctx, MERCER_ERROR_NUMERICAL,
                    "the sum of the weights is beyond double precision; rescale them");
    for (int64_t i = 0; i < rows->layout.count; i++)
        shares[i] = weight_at(rows->weights, i) / total;
    struct bandwidths bandwidths;
    if (!find_bandwidths(fit, shares, &bandwidths) || !check_precision(fit, bandwidths) ||
        !set_kernel(fit, bandwidths))
        return false;
    fit_record(fit, "bandwidth", "bandwidth", bandwidths.values, bandwidths.count);
    json_object_set_new(m->settings, "log_scale", json_real(log_scale_for(&m->schema, bandwidths)));
    return fit_set_expansion(fit, fit->rows, 1, shares, NULL);
}

static void forecast(struct forecast *f) {
    forecast_prediction(f, f->workload->rows);
}

DEFINE_METHOD(kde, fit_kde, forecast, .kind.describe = describe, .kind.predict = predict,
              .kind.logarithmic = true,
              .usage = {"Gaussian kernel density estimation",
                        "mercer kde points.csv --test grid.csv --out density.csv",
                        TAKES_SAVING | TAKES_WEIGHTS, .options = {own_options}},
              .targets = TARGET_NONE, .check_data = check_data, .plot = plot_density);
