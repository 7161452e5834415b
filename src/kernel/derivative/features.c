/* A reverse pass brings each term the adjoint of its metric. From there the chain rule goes to the
 * embedded coordinates, summing over the centres, and then back to the features. */
#include "kernel/derivative/features.h"

#include "kernel/derivative/adjoint.h"
#include "linalg/dense.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { TERM_TILES = 3 };

struct job {
    struct point_tile tile;
    int64_t columns;
    const double *in;
    double *out;
};

/* The chain rule for one term on one tile. For sum_by_products(), the adjoint times ds/dx is `of_x`
 * times x plus `of_z` times z. */
struct chain {
    const struct point_tile *tile;
    const struct term *term;
    const struct packed_term *a, *b;
    double *of_x, *of_z;
    double *sums;    /* a padded column per coordinate */
    double *scratch; /* TILE values per coordinate */
};

/* Adds factor * slopes * ds/dx for one coordinate and one centre z. The derivative of |x - z| is
 * taken as 0 where x = z. */
static void add_coordinate_slopes(enum metric metric, int64_t count, const double *x, double z,
                                  double factor, const double *slopes, double *sums) {
    if (metric == METRIC_SQUARED) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            sums[i] += 2 * factor * slopes[i] * (x[i] - z);
        return;
    }
    if (metric == METRIC_MANHATTAN) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            double sign = (x[i] > z) - (x[i] < z);
            sums[i] += factor * slopes[i] * sign;
        }
        return;
    }
    if (z > 0) { /* chi2 */
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            double share = (x[i] - z) / (x[i] + z);
            sums[i] += factor * slopes[i] * share * (2 - share);
        }
        return;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        sums[i] += factor * slopes[i];
}

/* Differences keep close points exact far from the origin. */
static void sum_by_differences(const struct chain *chain, const double *slopes, const double *in) {
    struct span span = chain->tile->span;
    int64_t stride = padded(span.rows);
    int64_t width = chain->term->width;
    double *x = chain->scratch;
    for (int64_t k = 0; k < width; k++) {
        double weight = term_weight(chain->term, k);
        for (int64_t i = 0; i < span.rows; i++)
            x[i] = packed_coordinate(chain->a, width, span.first_row + i, k);
        for (int64_t j = 0; j < span.columns; j++) {
            double z = packed_coordinate(chain->b, width, span.first_column + j, k);
            add_coordinate_slopes(chain->term->family->metric, span.rows, x, z, in[j] * weight,
                                  slopes + j * stride, chain->sums + k * stride);
        }
    }
}

static double weighted_coordinate(const struct term *term, const struct packed_term *packed,
                                  int64_t row, int64_t k) {
    double value = packed_coordinate(packed, term->width, row, k);
    if (term->origin)
        value -= term->origin[k];
    return value * term_weight(term, k);
}

static void sum_by_products(const struct chain *chain, const double *in) {
    struct span span = chain->tile->span;
    int64_t stride = padded(span.rows);
    int64_t width = chain->term->width;
    double totals[TILE] = {0};
    chain->tile->a->kernel->simd->product(stride, span.columns, chain->of_x, false, in, totals,
                                          NULL, NULL);
    for (int64_t j = 0; j < span.columns; j++)
        for (int64_t k = 0; k < width; k++)
            chain->scratch[k + j * width] =
                in[j] * weighted_coordinate(chain->term, chain->b, span.first_column + j, k);
    for (int64_t i = 0; i < span.rows; i++)
        for (int64_t k = 0; k < width; k++)
            chain->sums[i + k * stride] =
                totals[i] * weighted_coordinate(chain->term, chain->a, span.first_row + i, k);
    dense_multiply("NT", span.rows, width, span.columns, 1, chain->of_z, stride, chain->scratch,
                   width, 1, chain->sums, stride);
}

/* `of_x` arrives as the metric, and `of_z` as its adjoint. Jaccard's s = x.z / (x.x + z.z - x.z)
 * has the derivative ((1 + s) z - 2 s x) (1 + s) / (x.x + z.z). */
static void split_slopes(const struct chain *chain) {
    struct span span = chain->tile->span;
    const struct family *family = chain->term->family;
    for (int64_t j = 0; j < span.columns; j++)
        for (int64_t i = 0, at = j * padded(span.rows); i < span.rows; i++, at++) {
            double s = chain->of_x[at];
            double slope = chain->of_z[at];
            if (family->jaccard) {
                slope *= (1 + s) / (chain->a->norms[span.first_row + i] +
                                    chain->b->norms[span.first_column + j]);
                chain->of_x[at] = -2 * s * slope;
                chain->of_z[at] = (1 + s) * slope;
            } else if (family->metric == METRIC_SQUARED) {
                chain->of_x[at] = 2 * slope;
                chain->of_z[at] = -2 * slope;
            } else {
                chain->of_x[at] = 0;
            }
        }
}

/* Turns a gradient g by the embedded coordinates e into one by the features x. */
static void unembed(const struct term *term, const double *x, const double *e, double *g) {
    if (term->embedding == EMBED_ROTATED) {
        double along = g[0];
        g[0] = term->cosine * along - term->sine * g[1];
        g[1] = term->sine * along + term->cosine * g[1];
    } else if (term->embedding == EMBED_SPHERE) {
        double longitude = remainder(x[0], 360) * (M_PI / 180);
        double outward = cos(longitude) * g[0] + sin(longitude) * g[1];
        g[0] = (e[0] * g[1] - e[1] * g[0]) * (M_PI / 180);
        g[1] = (hypot(e[0], e[1]) * g[2] - e[2] * outward) * (M_PI / 180);
    } else if (term->embedding == EMBED_CIRCLE) {
        double rate = 2 * M_PI / term->slots[SLOT_PERIOD].value;
        for (int64_t k = 0; k < term->feature_count; k++)
            g[k] = rate * (e[2 * k] * g[2 * k + 1] - e[2 * k + 1] * g[2 * k]);
    } else if (term->embedding == EMBED_UNIT) {
        double norm = 0;
        double radial = 0;
        for (int64_t k = 0; k < term->width; k++) {
            norm += e[k] * x[k];
            radial += e[k] * g[k];
        }
        for (int64_t k = 0; k < term->width; k++)
            g[k] = norm > 0 ? (g[k] - radial * e[k]) / norm : NAN;
    }
}

static void add_to_features(const struct chain *chain, double factor, double *out) {
    const struct term *term = chain->term;
    const struct points *points = &chain->tile->a->points;
    struct span span = chain->tile->span;
    double *x = chain->scratch;
    double *e = x + term->width;
    double *g = e + term->width;
    for (int64_t i = 0, row = span.first_row; i < span.rows; i++, row++) {
        for (int64_t k = 0; k < term->feature_count; k++)
            x[k] = point_value(points, row, term_feature(term, k));
        for (int64_t k = 0; k < term->width; k++) {
            e[k] = packed_coordinate(chain->a, term->width, row, k);
            g[k] = chain->sums[i + k * padded(span.rows)];
        }
        unembed(term, x, e, g);
        for (int64_t k = 0; k < term->feature_count; k++)
            out[row + term_feature(term, k) * points->count] += factor * g[k];
    }
}

static void reverse_term(const struct job *job, int64_t index, const double *adjoint, double factor,
                         double *space) {
    const struct point_tile *tile = &job->tile;
    const struct term *term = &tile->a->kernel->terms[index];
    if (term->family->metric == METRIC_LOOKUP)
        return;
    double *metric = space;
    double *values = metric + TILE_AREA;
    double *slopes = values + TILE_AREA;
    double *sums = slopes + TILE_AREA;
    struct chain chain = {.tile = tile,
                          .term = term,
                          .a = &tile->a->terms[index],
                          .b = &tile->b->terms[index],
                          .of_x = metric,
                          .of_z = slopes,
                          .sums = sums,
                          .scratch = sums + TILE * term->width};
    term_forward(tile, index, metric, values);
    adjoint_of_metric(tile, index, adjoint, metric, values, slopes);
    bool differences = chain.a->packing == PACK_PANELS && term->family->metric != METRIC_DOT;
    int64_t features = points_features(&tile->a->points);
    if (!differences)
        split_slopes(&chain);
    for (int64_t c = 0; c < job->columns; c++) {
        const double *in = job->in + c * tile->b->points.count + tile->span.first_column;
        memset(sums, 0, (size_t)(padded(tile->span.rows) * term->width) * sizeof *sums);
        if (differences)
            sum_by_differences(&chain, slopes, in);
        else
            sum_by_products(&chain, in);
        add_to_features(&chain, factor, job->out + c * tile->a->points.count * features);
    }
}

static void reverse(const struct job *job, const struct node *node, const double *adjoint,
                    double factor, double *space) {
    if (node->kind == NODE_TERM) {
        reverse_term(job, node->term, adjoint, factor, space);
    } else if (node->kind == NODE_SUM) {
        reverse(job, node->left, adjoint, factor, space);
        reverse(job, node->right, adjoint, factor, space);
    } else if (node->kind == NODE_PRODUCT && node->left->kind == NODE_NUMBER) {
        reverse(job, node->right, adjoint, factor * node->left->number.value, space);
    } else if (node->kind == NODE_PRODUCT) {
        adjoint_of_operand(&job->tile, node->right, adjoint, space);
        reverse(job, node->left, space, factor, space + TILE_AREA);
        adjoint_of_operand(&job->tile, node->left, adjoint, space);
        reverse(job, node->right, space, factor, space + TILE_AREA);
    }
}

bool tiles_gradient(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                    const double *in, double *out) {
    const struct kernel *kernel = a->kernel;
    int64_t widest = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        widest = max64(widest, kernel->terms[t].width);
    int64_t size = adjoint_space(kernel, (int64_t)TERM_TILES * TILE_AREA + 2 * widest * TILE);
    struct pool pool = {.ctx = ctx};
    double *spaces = pool_reserve(&pool, size * omp_get_max_threads(), sizeof(double));
    if (!spaces)
        return false;
    int64_t rows = a->points.count;
    int64_t height = strip_height(rows);
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = 0; i < rows; i += height)
        for (int64_t j = 0; j < b->points.count; j += TILE) {
            struct span span = span_at(i, min64(i + height, rows), j, b->points.count);
            struct job job = {
                .tile = {.a = a, .b = b, .span = span}, .columns = columns, .in = in, .out = out};
            double *space = spaces + size * omp_get_thread_num();
            adjoint_of_root(span, space);
            reverse(&job, kernel->root, space, 1, space + TILE_AREA);
        }
    pool_release(&pool);
    return true;
}
