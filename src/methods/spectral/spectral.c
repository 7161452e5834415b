/* Normalised spectral clustering (Ng, Jordan and Weiss, keeping K's diagonal): k-means on the unit
 * rows of the leading eigenvectors of D^-1/2 K D^-1/2. */
#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/pictures/plot.h"
#include "methods/spectral/components.h"
#include "methods/spectral/graph.h"
#include "methods/spectral/kmeans.h"
#include "methods/spectral/solving.h"
#include "operator/wrappers.h"
#include "solve/eigen/spectrum.h"

#include <math.h>

static const struct option own_options[] = {
    {"clusters", OPTION_COUNT, "K", "2", GROUP_METHOD, .help = "how many clusters"},
    {"components", OPTION_COUNT, "M", "", GROUP_METHOD,
     .help = "how many eigenvectors to cluster by; left out, as many as clusters"},
    {0}};

static int64_t component_count(const options *opts) {
    if (option_given(opts, "components"))
        return option_integer(opts, "components");
    return option_integer(opts, "clusters");
}

/* No model is ever saved, so one that was loaded is damaged. */
static bool describe(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->layout.total == 0) && model_add_output(m, "cluster");
}

static void report_graph(context *ctx, const struct graph *graph, int64_t clusters) {
    report_integer(ctx, "connected_parts", graph->part_count);
    report_integer(ctx, "isolated_points", graph->isolated);
    if (graph->part_count > clusters)
        warning(ctx,
                "the graph is disconnected into %lld parts (isolated points: %lld), more than "
                "--clusters %lld, so the smallest parts share a cluster; use a longer length, or "
                "more clusters",
                (long long)graph->part_count, (long long)graph->isolated, (long long)clusters);
    else if (graph->part_count > 1)
        note(ctx, "graph: disconnected into %lld parts; isolated points: %lld",
             (long long)graph->part_count, (long long)graph->isolated);
}

/* A row of degree 0 gets an edge to itself, which makes it a part like any other. */
static bool embed(struct fit *fit, const struct graph *graph, struct spectrum *s) {
    int64_t count = min64(component_count(fit->opts), fit->rows->layout.total);
    int64_t rows = fit->rows->layout.count;
    double *scale = NEW(&fit->pool, rows, double);
    double *shift = NEW(&fit->pool, rows, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        if (graph->roots[i] > 0)
            scale[i] = 1 / graph->roots[i];
        else
            shift[i] = 1;
    }
    struct linear_operator *op = operator_scaled(&fit->pool, fit->gram, scale, shift);
    struct spectrum_settings settings = spectrum_settings_from(fit->opts);
    if (!op || !spectrum_find(&fit->pool, op, &settings, count, s))
        return false;
    report_eigenvalues(fit, s->values, count);
    spectrum_report(fit->ctx, s);
    return true;
}

/* Vectors of the null space are arbitrary, and would split equal rows. */
static bool cluster_embedding(struct fit *fit, const struct spectrum *s, int64_t clusters,
                              int64_t *labels) {
    const struct layout *layout = &fit->rows->layout;
    for (int64_t i = 0; i < layout->count; i++) {
        double *row = s->vectors + i;
        double norm = 0;
        for (int64_t j = 0; j < s->count; j++) {
            if (fabs(s->values[j]) <= s->rounding)
                row[j * layout->count] = 0;
            norm = hypot(norm, row[j * layout->count]);
        }
        if (norm == 0)
            continue;
        for (int64_t j = 0; j < s->count; j++)
            row[j * layout->count] /= norm;
    }
    double inertia = 0;
    enum phase outer = phase_enter(fit->ctx, PHASE_SOLVE);
    bool ok = kmeans(fit->ctx, layout, s->count, s->vectors, clusters, labels, &inertia);
    phase_leave(fit->ctx, outer);
    report_number(fit->ctx, "objective", inertia);
    return ok;
}

/* Larger parts come first, and then earlier ones. */
static bool comes_before(const int64_t *sizes, int64_t a, int64_t b) {
    return sizes[a] > sizes[b] || (sizes[a] == sizes[b] && a < b);
}

/* Each part has an eigenvalue of 1. With as many parts as clusters they are the answer; with more,
 * the eigenvectors are an arbitrary choice. So the largest parts get a cluster each, and the rest
 * share cluster 0. */
static void cluster_parts(const struct layout *layout, const struct graph *graph, int64_t clusters,
                          int64_t *labels) {
    const int64_t *sizes = graph->sizes;
    int64_t previous = -1;
    for (int64_t c = 1; c < clusters; c++) {
        int64_t next = -1;
        for (int64_t i = 0; i < layout->total; i++) {
            bool taken = previous >= 0 && !comes_before(sizes, previous, i);
            if (!taken && (next < 0 || comes_before(sizes, i, next)))
                next = i;
        }
        for (int64_t i = 0; i < layout->count; i++)
            if (graph->parts[layout->first + i] == next)
                labels[i] = c;
        previous = next;
    }
}

static void report_sizes(context *ctx, int64_t clusters, const double *sizes) {
    json_t *list = json_array();
    double least = INFINITY;
    double most = 0;
    for (int64_t c = 0; c < clusters; c++) {
        json_array_append_new(list, json_integer((json_int_t)sizes[c]));
        least = fmin(least, sizes[c]);
        most = fmax(most, sizes[c]);
    }
    report_set(ctx, "cluster_sizes", list);
    note(ctx, "clusters: %lld, of %.0f to %.0f rows", (long long)clusters, least, most);
}

static bool number_by_first_appearance(struct fit *fit, int64_t clusters, const int64_t *labels) {
    const struct layout *layout = &fit->rows->layout;
    /* The rows from a cluster's first to the end; 0 for an empty cluster. */
    double *remaining = NEW(&fit->pool, clusters, double);
    double *numbers = NEW(&fit->pool, clusters, double);
    double *sizes = NEW(&fit->pool, clusters, double);
    double *outputs = NEW(&fit->pool, layout->count, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t i = layout->count - 1; i >= 0; i--)
        remaining[labels[i]] = (double)(layout->total - layout->first - i);
    max_across(fit->ctx, remaining, clusters);
    int64_t found = 0;
    for (int64_t c = 0; c < clusters; c++) {
        found += remaining[c] > 0;
        for (int64_t other = 0; other < clusters; other++)
            numbers[c] += remaining[other] > remaining[c];
    }
    if (found < clusters)
        return fail(fit->ctx, MERCER_ERROR_INPUT,
                    "the kernel tells too few rows apart for %lld clusters; give --clusters %lld, "
                    "or a shorter length if the rows differ",
                    (long long)clusters, (long long)found);
    for (int64_t i = 0; i < layout->count; i++) {
        outputs[i] = numbers[labels[i]];
        sizes[(int64_t)outputs[i]]++;
    }
    sum_across(fit->ctx, sizes, clusters);
    report_sizes(fit->ctx, clusters, sizes);
    fit->fitted = outputs;
    return true;
}

/* The parts settle the clusters, so the eigenvalues are computed only if a --solver asks. */
static bool report_spectrum_of_parts(struct fit *fit, const struct graph *graph, int64_t clusters) {
    struct spectrum spectrum;
    if (spectrum_settings_from(fit->opts).solver)
        return embed(fit, graph, &spectrum);
    double *ones = NEW(&fit->pool, clusters, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t c = 0; c < clusters; c++)
        ones[c] = 1;
    report_eigenvalues(fit, ones, clusters);
    return true;
}

static bool check_data(struct fit *fit) {
    const struct layout *layout = &fit->rows->layout;
    int64_t clusters = option_integer(fit->opts, "clusters");
    if (clusters > layout->total)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "there are more clusters (%lld) than rows (%lld); lower --clusters",
                    (long long)clusters, (long long)layout->total);
    return true;
}

static bool fit_spectral(struct fit *fit) {
    const struct layout *layout = &fit->rows->layout;
    int64_t clusters = option_integer(fit->opts, "clusters");
    if (!check_data(fit))
        return false;
    int64_t *labels = NEW(&fit->pool, layout->count, int64_t);
    struct graph graph;
    if (!agree(fit->ctx) || !fit_stored_gram(fit, component_count(fit->opts)) ||
        !graph_survey(fit, &graph))
        return false;
    report_graph(fit->ctx, &graph, clusters);
    if (graph.part_count >= clusters) {
        cluster_parts(layout, &graph, clusters, labels);
        return report_spectrum_of_parts(fit, &graph, clusters) &&
               number_by_first_appearance(fit, clusters, labels);
    }
    struct spectrum spectrum;
    return embed(fit, &graph, &spectrum) && cluster_embedding(fit, &spectrum, clusters, labels) &&
           number_by_first_appearance(fit, clusters, labels);
}

static bool check_options(const options *opts) {
    if (component_count(opts) == 1 && option_integer(opts, "clusters") > 1)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "the first component is constant, so it parts no clusters; give --components 2 "
                    "or more");
    return spectrum_check_options(opts);
}

static void forecast(struct forecast *f) {
    forecast_spectrum(f, component_count(f->opts));
}

DEFINE_METHOD(
    spectral, fit_spectral, forecast, .kind.describe = describe,
    .usage = {"spectral clustering",
              "mercer spectral points.csv --kernel 'rbf(l=0.2)' --clusters 3 --out clusters.csv",
              TAKES_KERNEL | TAKES_OUT | TAKES_ITERATIONS, .options = {own_options, eigen_options}},
    .targets = TARGET_NONE, .resumable = true, .matrix_demand = MATRIX_AFFINITY,
    .transductive = true, .check = check_options, .check_data = check_data, .plot = plot_clusters);
