/* Fits a parsed kernel to the data: its columns, and the lengths that it leaves out. */
#include "core/collective.h"
#include "core/random.h"
#include "kernel/cross.h"
#include "kernel/nonzeros.h"
#include "kernel/sparse.h"

#include <math.h>

enum { SAMPLE_ROWS = 1000, FEWEST_SAMPLE_ROWS = 64, SAMPLE_VALUES = 1 << 22, WIDEST_DENSE = 65536 };

static void divide_by_features(struct parameter *parameter, int64_t features) {
    if (parameter->per_feature)
        parameter->value /= (double)features;
    parameter->per_feature = false;
}

static bool spread_lengths(struct pool *pool, struct term *term) {
    if (term->lengths[0].given)
        return term->length_count == term->feature_count ||
               fail(
                   pool->ctx, MERCER_ERROR_USAGE,
                   "--kernel: %s lists %lld lengths for %lld features; give one for each, or l=ard",
                   term->family->name, (long long)term->length_count,
                   (long long)term->feature_count);
    struct parameter unknown = term->lengths[0];
    term->length_count = term->feature_count;
    term->lengths = NEW(pool, term->length_count, struct parameter);
    for (int64_t k = 0; term->lengths && k < term->length_count; k++)
        term->lengths[k] = unknown;
    return term->lengths != NULL;
}

/* A pool does not align to cache lines. */
static struct matern_table *new_table(struct pool *pool) {
    const size_t line = _Alignof(struct matern_table);
    char *bytes = NEW(pool, (int64_t)(sizeof(struct matern_table) + line), char);
    return bytes ? (void *)(bytes + (line - (uintptr_t)bytes % line)) : NULL;
}

static bool bind_columns(struct pool *pool, const struct schema *schema, struct term *term) {
    if (term->family->metric == METRIC_LOOKUP) {
        term->matrix = term->lookup == DATA_MATRIX ? NULL : schema->lookups[term->lookup].matrix;
        return true;
    }
    if (!schema_features(schema, pool, term->cols, &term->feature_count, &term->features))
        return false;
    if (term->embedding == EMBED_SPHERE && term->feature_count != 2)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: sphere=[%s] must name two columns, longitude and then latitude",
                    term->cols);
    if (term->embedding == EMBED_ROTATED && term->feature_count != 2)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: an angle turns two columns, but this %s term has %lld; name two "
                    "with cols=[X,Y], and give any others a term of their own",
                    term->family->name, (long long)term->feature_count);
    int64_t most = term->family->most_features;
    if (most > 0 && term->feature_count > most)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: %s is a covariance in at most %lld columns, but has %lld; name "
                    "fewer with cols=, or use matern",
                    term->family->name, (long long)most, (long long)term->feature_count);
    bool sparse = schema->kind == POINTS_SPARSE;
    if (sparse && !term_stays_sparse(term) && term->feature_count > WIDEST_DENSE)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--kernel: this %s term needs a value for each of %lld sparse features; give "
                    "it one length, or fewer cols=",
                    term->family->name, (long long)term->feature_count);
    term->width = term->embedding == EMBED_SPHERE   ? 3
                  : term->embedding == EMBED_CIRCLE ? 2 * term->feature_count
                                                    : term->feature_count;
    if (term->ard && !spread_lengths(pool, term))
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        divide_by_features(&term->lengths[k], term->feature_count);
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        divide_by_features(&term->slots[slot], term->feature_count);
    if (term->family->metric == METRIC_SQUARED && !(sparse && term_stays_sparse(term)))
        term->origin = NEW(pool, term->width, double);
    if (term->ard)
        term->weights = NEW(pool, term->width, double);
    if (term_needs_table(term))
        term->table = new_table(pool);
    return pool->ctx->status == MERCER_OK;
}

/* The mean of each coordinate and, if asked for, its deviation; Welford's update. */
static bool moments(struct pool *pool, const struct term *term, const struct points *sample,
                    double *mean, double *deviation) {
    double *point = NEW(pool, term->width, double);
    bool ok = point != NULL;
    for (int64_t i = 0; ok && i < sample->count; i++) {
        ok = term_embed(pool->ctx, term, sample, i, point);
        for (int64_t k = 0; k < term->width; k++) {
            double step = point[k] - mean[k];
            mean[k] += step / (double)(i + 1);
            if (deviation)
                deviation[k] += step * (point[k] - mean[k]) / (double)sample->count;
        }
    }
    for (int64_t k = 0; deviation && k < term->width; k++)
        deviation[k] = sqrt(deviation[k]);
    return ok;
}

/* The k-th smallest, by Hoare's selection. */
static double select_smallest(double *values, int64_t count, int64_t k) {
    for (int64_t low = 0, high = count - 1; low < high;) {
        double pivot = values[k];
        int64_t i = low;
        int64_t j = high;
        while (i <= j) {
            while (i < high && values[i] < pivot)
                i++;
            while (j > low && pivot < values[j])
                j--;
            if (i <= j) {
                double swapped = values[i];
                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        low = j < k ? i : low;
        high = k < i ? j : high;
    }
    return values[k];
}

static double median_of(double *values, int64_t count) {
    if (count == 0)
        return 1;
    double lower = select_smallest(values, count, (count - 1) / 2);
    return (lower + select_smallest(values, count, count / 2)) / 2;
}

/* Medians of the distances that are not 0: of all, and of each point's least. */
struct distances {
    double median, nearest;
};

/* In the term's metric, with the lengths that it has now. */
static bool measure_distances(struct pool *pool, const struct kernel *kernel, struct term *term,
                              const struct points *sample, struct distances *distances) {
    struct node root = {.kind = NODE_TERM};
    struct kernel alone = {.root = &root, .terms = term, .term_count = 1, .simd = kernel->simd};
    kernel_refresh(&alone);
    term->profile = (struct profile){.shape = SHAPE_IDENTITY, .scale = 1};
    int64_t n = sample->count;
    double *values = NEW(pool, n * n, double);
    double *least = NEW(pool, n, double);
    struct packed packed;
    if (!values || !least || !kernel_pack(pool, &alone, sample, sample->kind, &packed) ||
        !cross_fill_lower(pool->ctx, &packed, values, n))
        return false;
    for (int64_t i = 0; i < n; i++)
        least[i] = INFINITY;
    int64_t count = 0;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j + 1; i < n; i++) {
            double s = values[i + j * n];
            if (!(s > 0))
                continue;
            double distance = term->family->metric == METRIC_SQUARED ? sqrt(s) : s;
            values[count++] = distance;
            least[i] = distance < least[i] ? distance : least[i];
            least[j] = distance < least[j] ? distance : least[j];
        }
    distances->median = median_of(values, count);
    distances->nearest = fmin(median_of(least, n), distances->median);
    return true;
}

/* A length per feature is its deviation, times the median distance in those units. */
static bool choose_lengths(struct pool *pool, const struct kernel *kernel, struct term *term,
                           const struct points *sample) {
    bool from_data = term->family->length == 0;
    double *mean = NEW(pool, term->ard ? term->width : 0, double);
    double *deviation = NEW(pool, term->ard ? term->width : 0, double);
    bool scaled = term->ard && from_data;
    if (!mean || !deviation || (scaled && !moments(pool, term, sample, mean, deviation)))
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        term->lengths[k].value = scaled && deviation[k] > 1e-100 ? deviation[k] : 1;
    struct distances distances = {.median = term->family->length, .nearest = term->family->length};
    if (from_data && !measure_distances(pool, kernel, term, sample, &distances))
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        term->lengths[k].value =
            fmin(fmax(term->lengths[k].value * distances.median, 1e-100), 1e100);
    term->median_length = term->lengths[0].value;
    term->nearest_length = term->median_length * (distances.nearest / distances.median);
    return true;
}

/* The median of each feature, over the rows that every sample has. */
static bool choose_pivot(context *ctx, struct term *term, const struct points *sample) {
    struct term plain = *term;
    plain.embedding = EMBED_PLAIN;
    int64_t count = min64(sample->count, FEWEST_SAMPLE_ROWS);
    double features[2][FEWEST_SAMPLE_ROWS];
    for (int64_t i = 0; i < count; i++) {
        double point[2];
        if (!term_embed(ctx, &plain, sample, i, point))
            return false;
        features[0][i] = point[0];
        features[1][i] = point[1];
    }
    for (int k = 0; count > 0 && k < 2; k++)
        term->pivot[k] = select_smallest(features[k], count, count / 2);
    term_turn(term);
    return true;
}

static bool look_for_zeros(struct pool *pool, struct term *term, const struct points *sample) {
    if (choose_packing(term, sample->kind == POINTS_SPARSE) != PACK_ROWS)
        return true;
    int64_t count = min64(sample->count, FEWEST_SAMPLE_ROWS);
    double *points = NEW(pool, count * term->width, double);
    bool ok = points != NULL;
    for (int64_t i = 0; ok && i < count; i++)
        ok = term_embed(pool->ctx, term, sample, i, points + i * term->width);
    return ok && nonzeros_survey(pool, term, count, points);
}

static bool bind_term(const struct kernel *kernel, struct term *term, const struct points *sample) {
    context *ctx = kernel->pool.ctx;
    struct pool pool = {.ctx = ctx};
    bool unknown = term->length_count > 0 && !term->lengths[0].given;
    if ((term->embedding != EMBED_ROTATED || choose_pivot(ctx, term, sample)) &&
        (!term->origin || moments(&pool, term, sample, term->origin, NULL)) &&
        look_for_zeros(&pool, term, sample) && unknown)
        choose_lengths(&pool, kernel, term, sample);
    pool_release(&pool);
    if (!agree(ctx))
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        term->lengths[k].given = true;
    /* Only the first rank has the whole sample. */
    broadcast(ctx, term->lengths, term->length_count * (int64_t)sizeof *term->lengths, 0);
    broadcast(ctx, term->origin, term->origin ? term->width * (int64_t)sizeof *term->origin : 0, 0);
    broadcast(ctx, &term->median_length, sizeof term->median_length, 0);
    broadcast(ctx, &term->nearest_length, sizeof term->nearest_length, 0);
    broadcast(ctx, &term->nonzero_share, sizeof term->nonzero_share, 0);
    return true;
}

bool kernel_bind(struct kernel *kernel, const struct schema *schema, const struct layout *layout,
                 const struct points *points) {
    context *ctx = kernel->pool.ctx;
    bool needs_length = false;
    int64_t width = points->kind == POINTS_DENSE ? max64(points->width, 1) : 1;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        struct term *term = &kernel->terms[t];
        if (!bind_columns(&kernel->pool, schema, term))
            break;
        if (points->kind == POINTS_SPARSE && !term_stays_sparse(term))
            width = max64(width, term->feature_count);
        needs_length = needs_length || (term->length_count > 0 && !term->lengths[0].given);
    }
    int64_t count = min64(layout->total,
                          max64(FEWEST_SAMPLE_ROWS, needs_length && ctx->rank == 0
                                                        ? min64(SAMPLE_ROWS, SAMPLE_VALUES / width)
                                                        : 0));
    struct pool pool = {.ctx = ctx};
    int64_t *rows = NEW(&pool, count, int64_t);
    for (int64_t i = 0; rows && i < count; i++)
        rows[i] = shuffle_row(random_stream(ctx->seed, "length"), layout->total, i);
    struct points sample;
    bool ok = agree(ctx) && points_gather(&pool, layout, points, count, rows, &sample);
    for (int64_t t = 0; ok && t < kernel->term_count; t++)
        ok = bind_term(kernel, &kernel->terms[t], &sample);
    if (ok)
        kernel_refresh(kernel);
    pool_release(&pool);
    return ok;
}
