/* Fits a parsed kernel to the data: its columns, and the lengths that it leaves out. Such a length
 * is the median distance between the points of a seeded sample. With a length for each feature, it
 * is that feature's deviation times the median distance in those units. */
#include "core/collective.h"
#include "core/random.h"
#include "kernel/nonzeros.h"
#include "kernel/sparse.h"
#include "kernel/tiles/rectangle.h"

#include <math.h>

enum { SAMPLE_ROWS = 1000, FEWEST_SAMPLE_ROWS = 64, SAMPLE_VALUES = 1 << 22, WIDEST_DENSE = 65536 };

static void divide_by_features(struct parameter *parameter, int64_t features) {
    if (parameter->per_feature)
        parameter->value /= (double)features;
    parameter->per_feature = false;
}

/* Gives each feature its length, where the expression says `l=ard`. */
static bool spread_lengths(struct pool *pool, struct term *term) {
    if (term->lengths[0].given) {
        if (term->length_count == term->feature_count)
            return true;
        return fail(
            pool->ctx, MERCER_ERROR_USAGE,
            "--kernel: %s lists %lld lengths for %lld features; give one for each, or l=ard",
            term->family->name, (long long)term->length_count, (long long)term->feature_count);
    }
    struct parameter unknown = term->lengths[0];
    term->length_count = term->feature_count;
    term->lengths = NEW(pool, term->length_count, struct parameter);
    if (!term->lengths)
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        term->lengths[k] = unknown;
    return true;
}

static bool check_features(context *ctx, const struct term *term, bool sparse) {
    if (term->embedding == EMBED_SPHERE && term->feature_count != 2)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--kernel: sphere=[%s] must name two columns, longitude and then latitude",
                    term->cols);
    if (term->embedding == EMBED_ROTATED && term->feature_count != 2)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--kernel: an angle turns two columns, but this %s term has %lld; name two "
                    "with cols=[X,Y], and give any others a term of their own",
                    term->family->name, (long long)term->feature_count);
    int64_t most = term->family->most_features;
    if (most > 0 && term->feature_count > most)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--kernel: %s is a covariance in at most %lld columns, but has %lld; name "
                    "fewer with cols=, or use matern",
                    term->family->name, (long long)most, (long long)term->feature_count);
    if (sparse && !term_stays_sparse(term) && term->feature_count > WIDEST_DENSE)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--kernel: this %s term needs a value for each of %lld sparse features; give "
                    "it one length, or fewer cols=",
                    term->family->name, (long long)term->feature_count);
    return true;
}

static int64_t embedded_width(const struct term *term) {
    if (term->embedding == EMBED_SPHERE)
        return 3;
    if (term->embedding == EMBED_CIRCLE)
        return 2 * term->feature_count;
    return term->feature_count;
}

static bool bind_columns(struct pool *pool, const struct schema *schema, struct term *term) {
    if (term->family->metric == METRIC_LOOKUP) {
        if (term->lookup != DATA_MATRIX)
            term->matrix = schema->lookups[term->lookup].matrix;
        return true;
    }
    bool sparse = schema->kind->sparse;
    if (!schema_features(schema, pool, term->cols, &term->feature_count, &term->features) ||
        !check_features(pool->ctx, term, sparse))
        return false;
    term->width = embedded_width(term);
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
        term->table = NEW(pool, 1, struct matern_table);
    return pool->ctx->status == MERCER_OK;
}

/* The mean of each coordinate and, if asked for, its deviation; Welford's update. */
static bool moments(struct pool *pool, const struct term *term, const struct points *sample,
                    double *mean, double *deviation) {
    double *point = NEW(pool, term->width, double);
    if (!point)
        return false;
    for (int64_t i = 0; i < sample->count; i++) {
        if (!term_embed(pool->ctx, term, sample, i, point))
            return false;
        for (int64_t k = 0; k < term->width; k++) {
            double step = point[k] - mean[k];
            mean[k] += step / (double)(i + 1);
            if (deviation)
                deviation[k] += step * (point[k] - mean[k]) / (double)sample->count;
        }
    }
    if (deviation)
        for (int64_t k = 0; k < term->width; k++)
            deviation[k] = sqrt(deviation[k]);
    return true;
}

/* The k-th smallest, by Hoare's selection. */
static double select_smallest(double *values, int64_t count, int64_t k) {
    int64_t low = 0;
    int64_t high = count - 1;
    while (low < high) {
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
        if (j < k)
            low = i;
        if (k < i)
            high = j;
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
        !tiles_fill(pool->ctx, &packed, &packed, LOWER_TILES, values, n))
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
            if (distance < least[i])
                least[i] = distance;
            if (distance < least[j])
                least[j] = distance;
        }
    distances->median = median_of(values, count);
    distances->nearest = fmin(median_of(least, n), distances->median);
    return true;
}

/* Sets each feature's length to its deviation, unless it is constant. */
static bool measure_deviations(struct pool *pool, struct term *term, const struct points *sample) {
    double *mean = NEW(pool, term->width, double);
    double *deviation = NEW(pool, term->width, double);
    if (!mean || !deviation || !moments(pool, term, sample, mean, deviation))
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        if (deviation[k] > 1e-100)
            term->lengths[k].value = deviation[k];
    return true;
}

static bool choose_lengths(struct pool *pool, const struct kernel *kernel, struct term *term,
                           const struct points *sample) {
    for (int64_t k = 0; k < term->length_count; k++)
        term->lengths[k].value = 1;
    struct distances distances = {.median = term->family->length, .nearest = term->family->length};
    if (term->family->length == 0) {
        if (term->ard && !measure_deviations(pool, term, sample))
            return false;
        if (!measure_distances(pool, kernel, term, sample, &distances))
            return false;
    }
    for (int64_t k = 0; k < term->length_count; k++) {
        struct parameter *length = &term->lengths[k];
        double value = fmin(fmax(length->value * distances.median, 1e-100), 1e100);
        length->value = bounds_clamp(length->bounds, value);
    }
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
    if (count > 0)
        for (int k = 0; k < 2; k++)
            term->pivot[k] = select_smallest(features[k], count, count / 2);
    term_turn(term);
    return true;
}

static bool look_for_zeros(struct pool *pool, struct term *term, const struct points *sample) {
    if (choose_packing(term, sample->kind->sparse) != PACK_ROWS)
        return true;
    int64_t count = min64(sample->count, FEWEST_SAMPLE_ROWS);
    double *points = NEW(pool, count * term->width, double);
    bool ok = points != NULL;
    for (int64_t i = 0; ok && i < count; i++)
        ok = term_embed(pool->ctx, term, sample, i, points + i * term->width);
    return ok && nonzeros_survey(pool, term, count, points);
}

static bool lacks_length(const struct term *term) {
    return term->length_count > 0 && !term->lengths[0].given;
}

static bool survey_sample(struct pool *pool, const struct kernel *kernel, struct term *term,
                          const struct points *sample) {
    if (term->embedding == EMBED_ROTATED && !choose_pivot(pool->ctx, term, sample))
        return false;
    if (term->origin && !moments(pool, term, sample, term->origin, NULL))
        return false;
    if (!look_for_zeros(pool, term, sample))
        return false;
    return !lacks_length(term) || choose_lengths(pool, kernel, term, sample);
}

/* Only the first rank has the whole sample, so its findings hold for all. */
static bool bind_term(const struct kernel *kernel, struct term *term, const struct points *sample) {
    context *ctx = kernel->pool.ctx;
    struct pool pool = {.ctx = ctx};
    survey_sample(&pool, kernel, term, sample);
    pool_release(&pool);
    if (!agree(ctx))
        return false;
    for (int64_t k = 0; k < term->length_count; k++)
        term->lengths[k].given = true;
    int64_t origin_count = term->origin ? term->width : 0;
    broadcast(ctx, term->lengths, term->length_count * (int64_t)sizeof *term->lengths, 0);
    broadcast(ctx, term->origin, origin_count * (int64_t)sizeof *term->origin, 0);
    broadcast(ctx, &term->median_length, sizeof term->median_length, 0);
    broadcast(ctx, &term->nearest_length, sizeof term->nearest_length, 0);
    broadcast(ctx, &term->nonzero_share, sizeof term->nonzero_share, 0);
    return true;
}

/* How many rows this rank looks at. Distances take more than the rest, and only rank 0's count. */
static int64_t sample_size(const struct kernel *kernel, const struct points *points) {
    const struct point_kind *kind = points->kind;
    int64_t width = 1;
    if (kind->coordinates)
        width = max64(points->width, 1);
    bool needs_distances = false;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (kind->sparse && !term_stays_sparse(term))
            width = max64(width, term->feature_count);
        if (lacks_length(term))
            needs_distances = true;
    }
    if (!needs_distances || kernel->pool.ctx->rank != 0)
        return FEWEST_SAMPLE_ROWS;
    return max64(FEWEST_SAMPLE_ROWS, min64(SAMPLE_ROWS, SAMPLE_VALUES / width));
}

static bool draw_sample(struct pool *pool, const struct layout *layout, const struct points *points,
                        int64_t count, struct points *sample) {
    int64_t *rows = NEW(pool, count, int64_t);
    if (!agree(pool->ctx))
        return false;
    uint64_t stream = random_stream(pool->ctx->seed, "length");
    for (int64_t i = 0; i < count; i++)
        rows[i] = shuffle_row(stream, layout->total, i);
    return points_gather(pool, layout, points, count, rows, sample);
}

bool kernel_bind(struct kernel *kernel, const struct schema *schema, const struct layout *layout,
                 const struct points *points) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (!bind_columns(&kernel->pool, schema, &kernel->terms[t]))
            break;
    struct pool pool = {.ctx = kernel->pool.ctx};
    int64_t count = min64(layout->total, sample_size(kernel, points));
    struct points sample;
    bool ok = draw_sample(&pool, layout, points, count, &sample);
    for (int64_t t = 0; ok && t < kernel->term_count; t++)
        ok = bind_term(kernel, &kernel->terms[t], &sample);
    if (ok)
        kernel_refresh(kernel);
    pool_release(&pool);
    return ok;
}
