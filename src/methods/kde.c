/* Gaussian kernel density estimation. The coefficients are the weights over their sum, and the log
 * density is log f + log_scale. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "methods/plot.h"

#include <math.h>

/* Above this, the terms of f that underflowed are too small to matter. */
static const double safe_sum = 1e-250;

static const struct option own_options[] = {{"bandwidth", OPTION_BANDWIDTH, "H|scott", "scott",
                                             GROUP_METHOD,
                                             .help = "the Gaussian's standard deviation"},
                                            {0}};

static bool describe(model *m, const options *opts) {
    (void)opts;
    const struct kernel *kernel = &m->kernel;
    bool holds = m->width == 1 && m->offsets[0] == 0 && kernel->root->kind == NODE_TERM &&
                 kernel->terms[0].profile.shape == SHAPE_EXP &&
                 json_is_number(json_object_get(m->settings, "log_scale"));
    for (int64_t i = 0; holds && i < m->layout.count; i++)
        holds = m->coefficients[i] >= 0;
    return model_require(m, holds) && model_add_output(m, "log_density");
}

/* A sum of exponentials for each row, as exp(peak) * sum. */
struct log_sums {
    double *peaks, *sums;
};

static void rescale(struct log_sums to, int64_t row, double peak) {
    if (peak > to.peaks[row]) {
        to.sums[row] *= exp(to.peaks[row] - peak);
        to.peaks[row] = peak;
    }
}

/* The tile holds exponents, with a column for each row to predict. */
static void add_tile(const struct simd *simd, struct span span, const double *log_weights,
                     double *tile, struct log_sums to) {
    static const struct profile decay = {.shape = SHAPE_EXP, .scale = 1, .amplitude = 1};
    int64_t stride = padded(span.rows);
    for (int64_t row = span.first_column; row < span.first_column + span.columns; row++) {
        double *column = tile + (row - span.first_column) * stride;
        double least = INFINITY;
#pragma omp simd reduction(min : least)
        for (int64_t i = 0; i < span.rows; i++) {
            column[i] -= log_weights[span.first_row + i];
            least = column[i] < least ? column[i] : least;
        }
        if (least == INFINITY)
            continue;
        rescale(to, row, -least);
        for (int64_t i = 0; i < stride; i++)
            column[i] = i < span.rows ? column[i] + to.peaks[row] : 0;
        simd->apply(&decay, stride, column);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < span.rows; i++)
            sum += column[i];
        to.sums[row] += sum;
    }
}

static void add_centers(const model *m, const struct packed *centers, const struct packed *rows,
                        const double *log_weights, double *workspace, struct log_sums to) {
    struct profile exponent = m->kernel.terms[0].profile;
    exponent.shape = SHAPE_IDENTITY;
    int64_t count = rows->points.count;
#pragma omp parallel for schedule(dynamic)
    for (int64_t j = 0; j < count; j += 2 * (int64_t)PANEL) {
        double *tile = thread_workspace(&m->kernel, workspace);
        for (int64_t i = 0; i < m->layout.count; i += TILE) {
            struct span span = {i, min64(TILE, m->layout.count - i), j,
                                min64(2 * (int64_t)PANEL, count - j)};
            term_tile(centers, rows, 0, &exponent, span, tile);
            add_tile(m->kernel.simd, span, log_weights, tile, to);
        }
    }
}

/* log f at all the rows, on every rank, without forming f. */
static bool evaluate_logarithms(model *m, struct pool *pool, const struct dataset *batch,
                                double *logs) {
    int64_t count = batch->layout.total;
    struct log_sums own = {NEW(pool, count, double), NEW(pool, count, double)};
    double *log_weights = NEW(pool, m->layout.count, double);
    double *workspace = kernel_workspace(pool, &m->kernel);
    struct packed rows;
    const struct packed *centers = NULL;
    if (!agree(m->ctx) || !model_pack_rows(m, pool, batch, 0, count, &rows, &centers))
        return false;
    for (int64_t i = 0; i < m->layout.count; i++)
        log_weights[i] = log(m->coefficients[i]);
    for (int64_t j = 0; j < count; j++)
        own.peaks[j] = -INFINITY;
    add_centers(m, centers, &rows, log_weights, workspace, own);
    for (int64_t j = 0; j < count; j++)
        logs[j] = own.peaks[j];
    max_across(m->ctx, logs, count);
    for (int64_t j = 0; j < count; j++)
        rescale(own, j, logs[j]);
    sum_across(m->ctx, own.sums, count);
    for (int64_t j = 0; j < count; j++)
        logs[j] += log(own.sums[j]);
    return true;
}

/* Plain sums are quicker, so only the rows where they underflow are done again in logarithms. */
static bool predict(model *m, const struct dataset *batch, double *outputs) {
    struct pool pool = {.ctx = m->ctx};
    struct dataset remote = {0};
    struct layout places = {0};
    int64_t count = batch->layout.count;
    int64_t far_count = 0;
    bool *far = NEW(&pool, count, bool);
    double *logs = NEW(&pool, batch->layout.total, double);
    bool ok = agree(m->ctx) && model_evaluate(m, batch, outputs);
    for (int64_t i = 0; ok && i < count; i++)
        far_count += far[i] = outputs[i] < safe_sum;
    ok = ok && layout_from_count(&pool, far_count, &places) &&
         (places.total == 0 ||
          (dataset_select(batch, far, &remote) && evaluate_logarithms(m, &pool, &remote, logs)));
    double log_scale = json_number_value(json_object_get(m->settings, "log_scale"));
    for (int64_t i = 0, next = places.first; ok && i < count; i++)
        outputs[i] = (far[i] ? logs[next++] : log(outputs[i])) + log_scale;
    dataset_release(&remote);
    pool_release(&pool);
    return ok;
}

static void add_point(const struct points *points, int64_t row, double weight, double *sums) {
    if (points->kind == POINTS_SPARSE)
        for (int64_t e = points->starts[row]; e < points->starts[row + 1]; e++)
            sums[points->entries[e].index] += weight * points->entries[e].value;
    else
        for (int64_t k = 0; k < points->width; k++)
            sums[k] += weight * points->values[row * points->width + k];
}

/* The squared distance to `mean`, whose own squared norm is `square`. */
static double squared_gap(const struct points *points, int64_t row, const double *mean,
                          double square) {
    double sum = 0;
    if (points->kind != POINTS_SPARSE) {
        for (int64_t k = 0; k < points->width; k++)
            sum += pow(points->values[row * points->width + k] - mean[k], 2);
        return sum;
    }
    for (int64_t e = points->starts[row]; e < points->starts[row + 1]; e++) {
        double centre = mean[points->entries[e].index];
        sum += pow(points->entries[e].value - centre, 2);
        square -= centre * centre;
    }
    return sum + fmax(square, 0);
}

/* Scott's rule for one bandwidth: the features' root mean variance times n^(-1 / (d + 4)), where
 * n is the effective number of rows. `shares` sum to 1. */
static bool choose_bandwidth(struct fit *fit, const double *shares, double *bandwidth) {
    context *ctx = fit->ctx;
    const struct points *points = &fit->rows->points;
    int64_t d = fit->model->schema.feature_count;
    if (!memory_require(ctx, (double)d * sizeof(double), "Scott's rule", "give --bandwidth H"))
        return false;
    double *mean = NEW(&fit->pool, d, double);
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < points->count; i++)
        add_point(points, i, shares[i], mean);
    sum_across(ctx, mean, d);
    double square = 0;
    for (int64_t k = 0; k < d; k++)
        square += mean[k] * mean[k];
    double sums[2] = {0};
    for (int64_t i = 0; i < points->count; i++) {
        sums[0] += shares[i] * squared_gap(points, i, mean, square);
        sums[1] += shares[i] * shares[i];
    }
    sum_across(ctx, sums, COUNT_OF(sums));
    pool_free(&fit->pool, mean);
    if (!(sums[0] > 1e-28 * square) && isfinite(square)) /* only the mean's rounding */
        return fail(ctx, MERCER_ERROR_INPUT,
                    "the rows do not differ, so they suggest no bandwidth; give --bandwidth H");
    double spread = sqrt(sums[0] / (double)d);
    *bandwidth = spread * pow(sums[1], 1 / ((double)d + 4));
    return true;
}

/* The Gaussian's constant, and the Jacobian of --standardize. */
static double log_scale_for(const struct schema *schema, double bandwidth) {
    static const double huge = 0x1p120; /* swamps the mean, and leaves the deviation exactly */
    double sum = -(double)schema->feature_count * (log(bandwidth) + log(2 * M_PI) / 2);
    for (int64_t k = 0; schema->kind == POINTS_DENSE && k < schema->feature_count; k++)
        sum -= log(schema_original_value(schema, k, huge) / huge);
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
        total += shares[i] = rows->weights ? rows->weights[i] : 1;
    total = total_across(fit->ctx, total);
    for (int64_t i = 0; i < rows->layout.count; i++)
        shares[i] /= total;
    double bandwidth = option_number(fit->opts, "bandwidth");
    if (bandwidth == 0 && !choose_bandwidth(fit, shares, &bandwidth))
        return false;
    double log_scale = log_scale_for(&m->schema, bandwidth);
    if (!isnormal(bandwidth * bandwidth) || !isnormal(0.5 / (bandwidth * bandwidth)) ||
        !isfinite(log_scale) || !isfinite(total))
        return fail(fit->ctx, MERCER_ERROR_NUMERICAL,
                    "the density with a bandwidth of %g is beyond double precision; rescale the "
                    "features, the weights or --bandwidth",
                    bandwidth);
    m->kernel.terms[0].lengths[0].value = bandwidth;
    kernel_refresh(&m->kernel);
    note(fit->ctx, "bandwidth: %s", model_record(fit->model, "bandwidth", &bandwidth, 1));
    json_object_set_new(m->settings, "log_scale", json_real(log_scale));
    return fit_set_expansion(fit, NULL, 1, shares, NULL);
}

static void forecast(struct forecast *f) {
    forecast_prediction(f, f->workload->rows);
}

DEFINE_METHOD(kde, fit_kde, forecast, .kind.describe = describe, .kind.predict = predict,
              .kind.logarithmic = true,
              .usage = {"Gaussian kernel density estimation",
                        "mercer kde points.csv --bandwidth 0.3 --test grid.csv --out density.csv",
                        TAKES_SAVING | TAKES_WEIGHTS, .options = {own_options}},
              .targets = TARGET_NONE, .plot = plot_density);
