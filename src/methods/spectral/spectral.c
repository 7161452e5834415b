/* Normalised spectral clustering (Ng, Jordan and Weiss, keeping K's diagonal): k-means on the unit
 * rows of the leading eigenvectors of D^-1/2 K D^-1/2. A sparse graph may take the place of K. */
#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "kernel/neighbors/groups.h"
#include "kernel/neighbors/repeats.h"
#include "linalg/eigen.h"
#include "methods/pictures/plot.h"
#include "methods/spectral/components.h"
#include "methods/spectral/edges.h"
#include "methods/spectral/graph.h"
#include "methods/spectral/kmeans.h"
#include "methods/spectral/parts.h"
#include "methods/spectral/solving.h"
#include "methods/summary/chosen.h"
#include "operator/graph/normalized.h"
#include "operator/wrappers.h"
#include "solve/eigen/spectrum.h"

#include <math.h>
#include <string.h>

static const struct option own_options[] = {
    {"clusters", OPTION_COUNT, "K", "2", GROUP_METHOD, .help = "how many clusters"},
    {"components", OPTION_COUNT, "M", "", GROUP_METHOD,
     .help = "how many eigenvectors to cluster by; left out, as many as clusters"},
    {"neighbors", OPTION_COUNT, "M", "", GROUP_METHOD,
     .help = "join each row to its M nearest, in place of using K; the default without --kernel"},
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

/* What is clustered. */
struct affinities {
    int64_t neighbors;           /* 0 unless the rows are joined to their nearest */
    struct pool pool;            /* of the graphs */
    struct sparse_graph *sparse; /* NULL for K */
    int64_t *firsts;             /* with neighbours: the first row that is identical to each */
    struct graph graph;
};

static void report_graph(context *ctx, const struct affinities *a, int64_t clusters) {
    const struct graph *graph = &a->graph;
    report_integer(ctx, "connected_parts", graph->part_count);
    report_integer(ctx, "isolated_points", graph->isolated);
    if (graph->part_count > clusters && a->neighbors)
        note(ctx, "graph: disconnected into %lld parts, which are clustered by their means",
             (long long)graph->part_count);
    else if (graph->part_count > clusters)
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
static struct linear_operator *normalized_kernel(struct fit *fit, const struct graph *graph) {
    int64_t rows = fit->rows->layout.count;
    double *scale = NEW(&fit->pool, rows, double);
    double *shift = NEW(&fit->pool, rows, double);
    if (!agree(fit->ctx))
        return NULL;
    for (int64_t i = 0; i < rows; i++) {
        if (graph->roots[i] > 0)
            scale[i] = 1 / graph->roots[i];
        else
            shift[i] = 1;
    }
    return operator_scaled(&fit->pool, fit->gram, scale, shift);
}

static bool embed(struct fit *fit, const struct affinities *a, struct spectrum *s) {
    int64_t count = min64(component_count(fit->opts), fit->rows->layout.total);
    struct linear_operator *op = a->sparse
                                     ? operator_normalized_graph(&fit->pool, &fit->grid, a->sparse)
                                     : normalized_kernel(fit, &a->graph);
    struct spectrum_settings settings = spectrum_settings_from(fit->opts);
    if (!op || !spectrum_find(&fit->pool, op, &settings, count, s))
        return false;
    report_eigenvalues(fit, s->values, count);
    spectrum_report(fit->ctx, s);
    return true;
}

/* K's vectors of the null space are arbitrary, and would split equal rows. */
static void drop_null_space(int64_t rows, const struct spectrum *s) {
    for (int64_t j = 0; j < s->count; j++)
        if (fabs(s->values[j]) <= s->rounding)
            memset(s->vectors + j * rows, 0, (size_t)rows * sizeof *s->vectors);
}

/* The first of several identical rows has more edges than the others, which must not part them. */
static bool follow_first_rows(struct fit *fit, const int64_t *firsts, const struct spectrum *s) {
    const struct layout *layout = &fit->rows->layout;
    struct pool pool = {.ctx = fit->ctx};
    double *own = NEW(&pool, layout->count, double);
    struct route route;
    bool ok = agree(fit->ctx) && route_create(&pool, layout, layout->count, firsts, &route);
    for (int64_t j = 0; ok && j < s->count; j++) {
        double *vector = s->vectors + j * layout->count;
        memcpy(own, vector, (size_t)layout->count * sizeof *own);
        ok = route_fetch(&route, sizeof *own, own, vector);
    }
    pool_release(&pool);
    return ok;
}

static bool cluster_embedding(struct fit *fit, const struct affinities *a, const struct spectrum *s,
                              int64_t clusters, int64_t *labels) {
    const struct layout *layout = &fit->rows->layout;
    if (!a->neighbors)
        drop_null_space(layout->count, s);
    else if (!follow_first_rows(fit, a->firsts, s))
        return false;
    for (int64_t i = 0; i < layout->count; i++) {
        double *row = s->vectors + i;
        double norm = 0;
        for (int64_t j = 0; j < s->count; j++)
            norm = hypot(norm, row[j * layout->count]);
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

static bool number_by_first_appearance(struct fit *fit, const struct affinities *a,
                                       int64_t clusters, const int64_t *labels) {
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
    if (found < clusters && a->neighbors)
        return fail(fit->ctx, MERCER_ERROR_INPUT,
                    "the graph of neighbours tells too few rows apart for %lld clusters; give "
                    "--clusters %lld, or more --components",
                    (long long)clusters, (long long)found);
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
static bool report_spectrum_of_parts(struct fit *fit, const struct affinities *a,
                                     int64_t clusters) {
    struct spectrum spectrum;
    if (spectrum_settings_from(fit->opts).solver)
        return embed(fit, a, &spectrum);
    double *ones = NEW(&fit->pool, clusters, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t c = 0; c < clusters; c++)
        ones[c] = 1;
    report_eigenvalues(fit, ones, clusters);
    return true;
}

/* A graph that joins all to all has lost the distances, so rounding would choose its clusters. */
static bool check_neighbor_count(struct fit *fit, int64_t distinct) {
    if (!option_given(fit->opts, "neighbors"))
        return true;
    int64_t clusters = option_integer(fit->opts, "clusters");
    bool has_choice = clusters > 1 && clusters < distinct;
    if (has_choice && option_integer(fit->opts, "neighbors") >= distinct - 1)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "so many neighbours join each of the %lld distinct rows to all the others, "
                    "which leaves no clusters to find; lower --neighbors",
                    (long long)distinct);
    return true;
}

static bool check_data(struct fit *fit) {
    const struct layout *layout = &fit->rows->layout;
    int64_t clusters = option_integer(fit->opts, "clusters");
    if (clusters > layout->total)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "there are more clusters (%lld) than rows (%lld); lower --clusters",
                    (long long)clusters, (long long)layout->total);
    const struct kernel *kernel = &fit->model->kernel;
    bool can_search =
        kernel_has_nearness(kernel, fit->rows->points.kind) && !kernel_unseen_lookup(kernel);
    if (option_given(fit->opts, "neighbors") && !can_search)
        return fail(
            fit->ctx, MERCER_ERROR_USAGE,
            "--neighbors needs dense features, and a kernel that falls with their distance; "
            "leave it out");
    bool is_sparse = fit->training.edges ||
                     neighbors_wanted(fit->opts, kernel, fit->rows->points.kind, layout->total);
    if (!is_sparse && option_is(fit->opts, "solver", "lobpcg"))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--solver lobpcg needs a sparse graph, and here K is the graph; %s",
                    can_search ? "add --neighbors, or use --solver krylov" : "use --solver krylov");
    return check_neighbor_count(fit, layout->total);
}

static void report_neighbors(struct fit *fit, int64_t neighbors) {
    report_integer(fit->ctx, "neighbors", neighbors);
    fit->ignores_kernel = !option_given(fit->opts, "kernel");
    note(fit->ctx, "graph: each row is joined to its %lld nearest, by %s distance",
         (long long)neighbors, fit->ignores_kernel ? "Euclidean" : "the kernel's");
    chosen_numbers(fit, "neighbors", &(double){(double)neighbors}, 1);
}

static bool join_neighbors(struct fit *fit, struct affinities *a) {
    pool_release(&a->pool);
    a->sparse = NEW(&a->pool, 1, struct sparse_graph);
    return agree(fit->ctx) &&
           graph_of_neighbors(&a->pool, fit, a->neighbors, a->firsts, a->sparse) &&
           graph_survey(&a->pool, fit, a->sparse, &a->graph);
}

/* Identical rows count as one neighbour, so the number of neighbours goes by the distinct ones. */
static bool find_distinct_rows(struct fit *fit, struct affinities *a, int64_t *distinct) {
    const struct dataset *rows = fit->rows;
    int64_t clusters = option_integer(fit->opts, "clusters");
    int64_t repeated = 0;
    a->firsts = NEW(&fit->pool, rows->layout.count, int64_t);
    enum phase outer = phase_enter(fit->ctx, PHASE_GRAM);
    bool ok = agree(fit->ctx) && repeats_find(&fit->model->kernel, &rows->layout, &rows->points,
                                              NULL, a->firsts, &repeated);
    phase_leave(fit->ctx, outer);
    *distinct = rows->layout.total - repeated;
    if (ok && clusters > *distinct)
        return fail(
            fit->ctx, MERCER_ERROR_INPUT,
            "there are more clusters (%lld) than distinct rows (%lld); give --clusters %lld",
            (long long)clusters, (long long)*distinct, (long long)*distinct);
    return ok && check_neighbor_count(fit, *distinct);
}

/* A chance gap may part one cluster. So unless the user has said how many neighbours, a graph with
 * too many parts gets more, a few times. */
static bool find_neighbor_graph(struct fit *fit, struct affinities *a) {
    int64_t clusters = option_integer(fit->opts, "clusters");
    int64_t distinct = 0;
    if (!find_distinct_rows(fit, a, &distinct))
        return false;
    a->neighbors =
        neighbors_wanted(fit->opts, &fit->model->kernel, fit->rows->points.kind, distinct);
    int64_t most = a->neighbors;
    if (!option_given(fit->opts, "neighbors"))
        most = min64(2 * most, distinct / 3);
    int64_t step = ceil_div(a->neighbors, 2);
    bool ok = join_neighbors(fit, a);
    while (ok && a->graph.part_count > clusters && a->neighbors < most) {
        a->neighbors = min64(most, a->neighbors + step);
        ok = join_neighbors(fit, a);
    }
    if (ok)
        report_neighbors(fit, a->neighbors);
    return ok;
}

static bool find_affinities(struct fit *fit, struct affinities *a) {
    const struct dataset *rows = fit->rows;
    a->neighbors =
        neighbors_wanted(fit->opts, &fit->model->kernel, rows->points.kind, rows->layout.total);
    if (!a->neighbors && !fit->training.edges)
        return fit_stored_gram(fit, component_count(fit->opts)) &&
               graph_survey(&a->pool, fit, NULL, &a->graph);
    fit->grid.place.block = matrix_eigen_block(fit->grid.place, rows->layout.total);
    if (a->neighbors)
        return find_neighbor_graph(fit, a);
    a->sparse = NEW(&a->pool, 1, struct sparse_graph);
    return agree(fit->ctx) && graph_of_table(&a->pool, fit, fit->training.edges, a->sparse) &&
           graph_survey(&a->pool, fit, a->sparse, &a->graph);
}

static bool find_labels(struct fit *fit, const struct affinities *a, int64_t clusters,
                        int64_t *labels) {
    if (a->graph.part_count < clusters) {
        struct spectrum spectrum;
        return embed(fit, a, &spectrum) && cluster_embedding(fit, a, &spectrum, clusters, labels);
    }
    if (a->graph.part_count > clusters && a->neighbors) {
        if (!cluster_parts_by_means(fit, &a->graph, clusters, labels))
            return false;
    } else {
        cluster_parts_by_size(&fit->rows->layout, &a->graph, clusters, labels);
    }
    return report_spectrum_of_parts(fit, a, clusters);
}

static bool fit_spectral(struct fit *fit) {
    int64_t clusters = option_integer(fit->opts, "clusters");
    if (!check_data(fit))
        return false;
    int64_t *labels = NEW(&fit->pool, fit->rows->layout.count, int64_t);
    struct affinities a = {.pool = {.ctx = fit->ctx}};
    bool ok = agree(fit->ctx) && find_affinities(fit, &a);
    if (ok)
        report_graph(fit->ctx, &a, clusters);
    ok = ok && find_labels(fit, &a, clusters, labels);
    pool_release(&a.pool);
    return ok && number_by_first_appearance(fit, &a, clusters, labels);
}

static bool check_options(const options *opts) {
    if (component_count(opts) == 1 && option_integer(opts, "clusters") > 1)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "the first component is constant, so it parts no clusters; give --components 2 "
                    "or more");
    return spectrum_check_options(opts);
}

static void forecast(struct forecast *f) {
    const struct workload *w = f->workload;
    int64_t neighbors = neighbors_wanted(f->opts, w->kernel, w->kind, w->rows);
    if (!neighbors) {
        forecast_spectrum(f, component_count(f->opts));
        return;
    }
    f->ignores_kernel = !option_given(f->opts, "kernel");
    if (!option_given(f->opts, "neighbors"))
        neighbors *= 2; /* the most that it may come to */
    forecast_neighbors(f, neighbors);
    forecast_hold(f, 3 * sizeof(int64_t) * (double)w->rows);    /* the parts of all rows */
    double entries = 1.5 * (double)neighbors * (double)w->rows; /* about half are mutual */
    forecast_pairs(f, normalized_graph_traits(w->rows, entries), component_count(f->opts));
}

DEFINE_METHOD(
    spectral, fit_spectral, forecast, .kind.describe = describe,
    .usage = {"spectral clustering", "mercer spectral points.csv --clusters 3 --out clusters.csv",
              TAKES_KERNEL | TAKES_OUT | TAKES_ITERATIONS, .options = {own_options, eigen_options}},
    .targets = TARGET_NONE, .resumable = true, .matrix_demand = MATRIX_AFFINITY,
    .transductive = true, .check = check_options, .check_data = check_data, .plot = plot_clusters);
