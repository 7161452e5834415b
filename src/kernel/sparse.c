#include "kernel/sparse.h"

#include "core/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct posting {
    int64_t index, row;
    double value;
};

/* The entries twice: by row, and by index within each block of TILE rows. */
struct sparse_index {
    int64_t count;
    int64_t *starts;
    struct posting *by_row, *by_index;
};

bool refuse_negative(context *ctx, double value) {
    return fail(ctx, MERCER_ERROR_INPUT,
                "chi2 needs features that are not negative, but one is %s; leave out "
                "--standardize, or choose another kernel",
                show_number(value).text);
}

bool term_stays_sparse(const struct term *term) {
    return !term->cols && !term->ard && term->family->metric != METRIC_MINIMUM &&
           (term->embedding == EMBED_PLAIN || term->embedding == EMBED_UNIT);
}

static double coordinate_metric(enum metric metric, double x, double z) {
    if (metric == METRIC_DOT)
        return x * z;
    if (metric == METRIC_MANHATTAN)
        return fabs(x - z);
    return metric == METRIC_SQUARED || x == z ? (x - z) * (x - z) : (x - z) * (x - z) / (x + z);
}

static int compare_postings(const void *left, const void *right) {
    const struct posting *a = left;
    const struct posting *b = right;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

/* Writes a row's non-zero entries, if `out` is given, and returns how many there are. */
static int64_t list_entries(const struct points *points, int64_t row, struct posting *out) {
    bool sparse = points->kind == POINTS_SPARSE;
    int64_t length = sparse ? points->starts[row + 1] - points->starts[row] : points->width;
    int64_t count = 0;
    for (int64_t k = 0; k < length; k++) {
        struct sparse_entry entry =
            sparse ? points->entries[points->starts[row] + k]
                   : (struct sparse_entry){k, points->values[row * points->width + k]};
        if (entry.value != 0 && out)
            out[count] = (struct posting){entry.index, row, entry.value};
        count += entry.value != 0;
    }
    return count;
}

static bool prepare_row(context *ctx, const struct term *term, struct posting *entries,
                        int64_t count, double *norm) {
    enum metric metric = term->family->metric;
    double length = 0;
    for (int64_t k = 0; term->embedding == EMBED_UNIT && k < count; k++)
        length = hypot(length, entries[k].value);
    for (int64_t k = 0; k < count; k++) {
        double x = entries[k].value /= length > 0 ? length : 1;
        if (metric == METRIC_CHI2 && x < 0)
            return refuse_negative(ctx, x);
        *norm += coordinate_metric(metric, x, metric == METRIC_DOT ? x : 0);
    }
    return true;
}

bool sparse_pack(struct pool *pool, const struct term *term, const struct points *points,
                 struct packed_term *packed) {
    struct sparse_index *index = packed->sparse = NEW(pool, 1, struct sparse_index);
    int64_t *starts = NEW(pool, points->count + 1, int64_t);
    if (!index || !starts)
        return false;
    for (int64_t i = 0; i < points->count; i++)
        starts[i + 1] = starts[i] + list_entries(points, i, NULL);
    int64_t total = starts[points->count];
    *index = (struct sparse_index){points->count, starts, NEW(pool, total, struct posting),
                                   NEW(pool, total, struct posting)};
    if (!index->by_row || !index->by_index)
        return false;
    for (int64_t i = 0; i < points->count; i++) {
        struct posting *entries = index->by_row + starts[i];
        if (!prepare_row(pool->ctx, term, entries, list_entries(points, i, entries),
                         &packed->norms[i]))
            return false;
    }
    memcpy(index->by_index, index->by_row, (size_t)total * sizeof *index->by_row);
    for (int64_t i = 0; i < points->count; i += TILE)
        qsort(index->by_index + starts[i],
              (size_t)(starts[min64(i + TILE, points->count)] - starts[i]), sizeof *index->by_row,
              compare_postings);
    return true;
}

struct postings {
    const struct posting *at, *end;
};

static struct postings block_postings(const struct sparse_index *index, int64_t first) {
    return (struct postings){index->by_index + index->starts[first],
                             index->by_index + index->starts[min64(first + TILE, index->count)]};
}

static void add_shared(enum metric metric, struct postings a, struct postings b, struct span span,
                       double *out) {
    int64_t stride = padded(span.rows);
    for (; b.at < b.end; b.at++) {
        int64_t j = b.at->row - span.first_column;
        if (j < 0 || j >= span.columns)
            continue;
        while (a.at < a.end && a.at->index < b.at->index)
            a.at++;
        double z = b.at->value;
        double z_alone = coordinate_metric(metric, 0, z);
        for (const struct posting *x = a.at; x < a.end && x->index == b.at->index; x++) {
            int64_t i = x->row - span.first_row;
            if (i >= 0 && i < span.rows)
                out[i + j * stride] += coordinate_metric(metric, x->value, z) -
                                       coordinate_metric(metric, x->value, 0) - z_alone;
        }
    }
}

static double exact_metric(enum metric metric, const struct sparse_index *a, int64_t row,
                           const struct sparse_index *b, int64_t column) {
    struct postings x = {a->by_row + a->starts[row], a->by_row + a->starts[row + 1]};
    struct postings z = {b->by_row + b->starts[column], b->by_row + b->starts[column + 1]};
    double sum = 0;
    while (x.at < x.end || z.at < z.end) {
        int64_t x_index = x.at < x.end ? x.at->index : INT64_MAX;
        int64_t z_index = z.at < z.end ? z.at->index : INT64_MAX;
        double x_value = x_index <= z_index ? (x.at++)->value : 0;
        double z_value = z_index <= x_index ? (z.at++)->value : 0;
        sum += coordinate_metric(metric, x_value, z_value);
    }
    return sum;
}

void sparse_tile(enum metric metric, const struct packed_term *a, const struct packed_term *b,
                 struct span span, double *out) {
    int64_t stride = padded(span.rows);
    memset(out, 0, (size_t)(stride * span.columns) * sizeof *out);
    for (int64_t i = span.first_row / TILE * TILE; i < span.first_row + span.rows; i += TILE)
        for (int64_t j = span.first_column / TILE * TILE; j < span.first_column + span.columns;
             j += TILE)
            add_shared(metric, block_postings(a->sparse, i), block_postings(b->sparse, j), span,
                       out);
    for (int64_t j = 0; metric != METRIC_DOT && j < span.columns; j++)
        for (int64_t i = 0; i < span.rows; i++) {
            double norms = a->norms[span.first_row + i] + b->norms[span.first_column + j];
            double *value = &out[i + j * stride];
            *value += norms;
            if (!(*value > CANCELLATION * norms))
                *value = exact_metric(metric, a->sparse, span.first_row + i, b->sparse,
                                      span.first_column + j);
        }
}
