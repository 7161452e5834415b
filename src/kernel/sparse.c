#include "kernel/sparse.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

_Static_assert(TILE <= UINT8_MAX + 1, "a byte holds a row's place in its block");

/* The entries twice: by row, and by index within each block of TILE rows. A block's entries of one
 * index are a run, in the order of their rows. */
struct sparse_index {
    int64_t count;
    int64_t *starts;
    struct sparse_entry *by_row;
    int64_t *block_starts, *run_indices, *run_starts;
    double *values;
    uint8_t *rows; /* within their block */
};

bool term_stays_sparse(const struct term *term) {
    return !term->cols && !term->features && !term->ard && term->family->metric != METRIC_MINIMUM &&
           (term->embedding == EMBED_PLAIN || term->embedding == EMBED_UNIT);
}

INLINE double coordinate_metric(enum metric metric, double x, double z) {
    if (metric == METRIC_DOT)
        return x * z;
    if (metric == METRIC_MANHATTAN)
        return fabs(x - z);
    if (metric == METRIC_SQUARED || x == z)
        return (x - z) * (x - z);
    return (x - z) * (x - z) / (x + z);
}

/* Writes a row's non-zero entries, if `out` is given, and returns how many there are. */
static int64_t list_entries(const struct points *points, int64_t row, struct sparse_entry *out) {
    int64_t length = point_entry_count(points, row);
    int64_t count = 0;
    for (int64_t k = 0; k < length; k++) {
        struct sparse_entry entry = point_entry(points, row, k);
        if (entry.value == 0)
            continue;
        if (out)
            out[count] = entry;
        count++;
    }
    return count;
}

static void normalise(struct sparse_entry *entries, int64_t count) {
    double length = 0;
    for (int64_t k = 0; k < count; k++)
        length = hypot(length, entries[k].value);
    if (length > 0)
        for (int64_t k = 0; k < count; k++)
            entries[k].value /= length;
}

/* Embeds the entries in place, and finds their norm. */
static bool prepare_row(context *ctx, const struct term *term, struct sparse_entry *entries,
                        int64_t count, double *norm) {
    enum metric metric = term->family->metric;
    if (term->embedding == EMBED_UNIT)
        normalise(entries, count);
    for (int64_t k = 0; k < count; k++) {
        double x = entries[k].value;
        if (metric == METRIC_CHI2 && x < 0)
            return refuse_negative(ctx, x);
        *norm += coordinate_metric(metric, x, metric == METRIC_DOT ? x : 0);
    }
    return true;
}

struct posting {
    int64_t index, row;
    double value;
};

/* A stable radix sort by index. Returns whichever of the two arrays has the result. */
static struct posting *sort_postings(int64_t count, struct posting *from, struct posting *to) {
    enum { BITS = 10, DIGITS = 1 << BITS };
    int64_t largest = 0;
    for (int64_t k = 0; k < count; k++)
        largest = max64(largest, from[k].index);
    for (int shift = 0; largest > 0; shift += BITS, largest >>= BITS) {
        int64_t places[DIGITS + 1] = {0};
        for (int64_t k = 0; k < count; k++)
            places[1 + (from[k].index >> shift & (DIGITS - 1))]++;
        for (int digit = 0; digit < DIGITS; digit++)
            places[digit + 1] += places[digit];
        for (int64_t k = 0; k < count; k++)
            to[places[from[k].index >> shift & (DIGITS - 1)]++] = from[k];
        struct posting *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static bool list_runs(context *ctx, struct sparse_index *index) {
    struct pool pool = {.ctx = ctx};
    const int64_t *starts = index->starts;
    int64_t most = 0;
    for (int64_t i = 0; i < index->count; i += TILE)
        most = max64(most, starts[min64(i + TILE, index->count)] - starts[i]);
    struct posting *postings = pool_scratch(&pool, 2 * most, sizeof *postings);
    if (!postings)
        return false;
    int64_t runs = 0;
    for (int64_t i = 0; i < index->count; i += TILE) {
        int64_t count = 0;
        for (int64_t row = i; row < min64(i + TILE, index->count); row++)
            for (int64_t k = starts[row]; k < starts[row + 1]; k++)
                postings[count++] = (struct posting){.index = index->by_row[k].index,
                                                     .row = row - i,
                                                     .value = index->by_row[k].value};
        const struct posting *sorted = sort_postings(count, postings, postings + most);
        for (int64_t k = 0; k < count; k++) {
            index->values[starts[i] + k] = sorted[k].value;
            index->rows[starts[i] + k] = (uint8_t)sorted[k].row;
            if (k > 0 && sorted[k].index == sorted[k - 1].index)
                continue;
            index->run_indices[runs] = sorted[k].index;
            index->run_starts[runs++] = starts[i] + k;
        }
        index->block_starts[i / TILE + 1] = runs;
    }
    index->run_starts[runs] = starts[index->count];
    pool_release(&pool);
    return true;
}

bool sparse_pack(struct pool *pool, const struct term *term, const struct points *points,
                 struct packed_term *packed) {
    struct sparse_index *index = NEW(pool, 1, struct sparse_index);
    int64_t *starts = NEW(pool, points->count + 1, int64_t);
    if (!index || !starts)
        return false;
    for (int64_t i = 0; i < points->count; i++)
        starts[i + 1] = starts[i] + list_entries(points, i, NULL);
    int64_t total = starts[points->count];
    packed->sparse = index;
    *index = (struct sparse_index){.count = points->count,
                                   .starts = starts,
                                   .by_row = NEW(pool, total, struct sparse_entry),
                                   .block_starts = NEW(pool, points->count / TILE + 2, int64_t),
                                   .run_indices = NEW(pool, total, int64_t),
                                   .run_starts = NEW(pool, total + 1, int64_t),
                                   .values = NEW(pool, total, double),
                                   .rows = NEW(pool, total, uint8_t)};
    if (!index->by_row || !index->block_starts || !index->run_indices || !index->run_starts ||
        !index->values || !index->rows)
        return false;
    for (int64_t i = 0; i < points->count; i++) {
        struct sparse_entry *entries = index->by_row + starts[i];
        if (!prepare_row(pool->ctx, term, entries, list_entries(points, i, entries),
                         &packed->norms[i]))
            return false;
    }
    return list_runs(pool->ctx, index);
}

/* What a shared index takes off the two norms, halved. For a squared distance that is x z. */
INLINE double overlap(enum metric metric, double x, double z) {
    if (metric == METRIC_DOT)
        return x * z;
    return (fabs(x) + fabs(z) - coordinate_metric(metric, x, z)) / 2;
}

/* A block's points in a tile: row r of the block is at r + shift, if that is below `size`. */
struct block_in_tile {
    const struct sparse_index *index;
    int64_t block, shift, size;
};

struct run {
    int64_t from, to;
};

/* The run's entries that lie in the tile. */
INLINE struct run clip(struct block_in_tile side, int64_t number) {
    struct run run = {.from = side.index->run_starts[number],
                      .to = side.index->run_starts[number + 1]};
    const uint8_t *rows = side.index->rows;
    if (side.shift < 0)
        while (run.from < run.to && rows[run.from] + side.shift < 0)
            run.from++;
    if (side.size - side.shift < TILE)
        while (run.from < run.to && rows[run.to - 1] + side.shift >= side.size)
            run.to--;
    return run;
}

INLINE void add_runs(enum metric metric, struct block_in_tile a, struct run x,
                     struct block_in_tile b, struct run z, double *restrict out) {
    for (int64_t j = z.from; j < z.to; j++) {
        int64_t column = (b.index->rows[j] + b.shift) * padded(a.size) + a.shift;
        double value = b.index->values[j];
        for (int64_t i = x.from; i < x.to; i++)
            out[column + a.index->rows[i]] += overlap(metric, a.index->values[i], value);
    }
}

/* The merge of the two lists of indices has no branch to mispredict: it notes a batch of matches,
 * which are then worked off. */
INLINE void add_overlaps(enum metric metric, struct block_in_tile a, struct block_in_tile b,
                         double *out) {
    enum { BATCH = 256 };
    int64_t x = a.index->block_starts[a.block];
    int64_t z = b.index->block_starts[b.block];
    int64_t x_end = a.index->block_starts[a.block + 1];
    int64_t z_end = b.index->block_starts[b.block + 1];
    while (x < x_end && z < z_end) {
        int64_t matches[BATCH][2];
        int64_t count = 0;
        while (x < x_end && z < z_end && count < BATCH) {
            int64_t x_index = a.index->run_indices[x];
            int64_t z_index = b.index->run_indices[z];
            matches[count][0] = x;
            matches[count][1] = z;
            count += x_index == z_index;
            x += x_index <= z_index;
            z += z_index <= x_index;
        }
        for (int64_t k = 0; k < count; k++)
            add_runs(metric, a, clip(a, matches[k][0]), b, clip(b, matches[k][1]), out);
    }
}

static double exact_metric(enum metric metric, const struct sparse_index *a, int64_t row,
                           const struct sparse_index *b, int64_t column) {
    const struct sparse_entry *x = a->by_row + a->starts[row];
    const struct sparse_entry *x_end = a->by_row + a->starts[row + 1];
    const struct sparse_entry *z = b->by_row + b->starts[column];
    const struct sparse_entry *z_end = b->by_row + b->starts[column + 1];
    double sum = 0;
    while (x < x_end || z < z_end) {
        int64_t x_index = x < x_end ? x->index : INT64_MAX;
        int64_t z_index = z < z_end ? z->index : INT64_MAX;
        double x_value = 0;
        double z_value = 0;
        if (x_index <= z_index)
            x_value = (x++)->value;
        if (z_index <= x_index)
            z_value = (z++)->value;
        sum += coordinate_metric(metric, x_value, z_value);
    }
    return sum;
}

void sparse_tile(const struct simd *simd, enum metric metric, const struct packed_term *a,
                 const struct packed_term *b, struct span span, double *out) {
    int64_t stride = padded(span.rows);
    const double *row_norms = a->norms + span.first_row;
    memset(out, 0, (size_t)(stride * span.columns) * sizeof *out);
    for (int64_t i = span.first_row / TILE * TILE; i < span.first_row + span.rows; i += TILE)
        for (int64_t j = span.first_column / TILE * TILE; j < span.first_column + span.columns;
             j += TILE) {
            struct block_in_tile rows = {.index = a->sparse,
                                         .block = i / TILE,
                                         .shift = i - span.first_row,
                                         .size = span.rows};
            struct block_in_tile columns = {.index = b->sparse,
                                            .block = j / TILE,
                                            .shift = j - span.first_column,
                                            .size = span.columns};
            if (metric == METRIC_DOT || metric == METRIC_SQUARED)
                add_overlaps(METRIC_DOT, rows, columns, out);
            else
                add_overlaps(metric, rows, columns, out);
        }
    if (metric == METRIC_DOT)
        return;
    for (int64_t j = span.first_column; j < span.first_column + span.columns; j++, out += stride) {
        if (!simd->expand(stride, row_norms, b->norms[j], CANCELLATION, out))
            continue;
        for (int64_t i = 0; i < span.rows; i++)
            if (!(out[i] > CANCELLATION * (row_norms[i] + b->norms[j])))
                out[i] = exact_metric(metric, a->sparse, span.first_row + i, b->sparse, j);
    }
}
