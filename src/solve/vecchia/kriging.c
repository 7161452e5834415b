#include "solve/vecchia/kriging.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "solve/gp/process.h"
#include "solve/vecchia/conditioning_sets.h"
#include "solve/vecchia/estimate.h"
#include "solve/vecchia/kriging_repeats.h"

#include <string.h>

static void write_points(const struct kriging *kriging, const struct kriging_rows *rows,
                         double *records) {
    int64_t size = kriging_record_size(kriging);
    for (int64_t i = 0; i < rows->layout->count; i++) {
        double *record = records + i * size;
        memmove(record, point_values(rows->points, i, record),
                (size_t)kriging->point_width * sizeof *record);
        record[kriging->point_width] = rows->noise[i];
        for (int64_t t = 0; t < rows->targets; t++)
            record[size - rows->targets + t] = rows->residuals[t][i];
    }
}

/* Over the rows' layout. It also sets the kriging's `mean`. */
static bool write_records(struct kriging *kriging, const struct kriging_rows *rows,
                          double *records) {
    int64_t count = rows->layout->count;
    int64_t q = rows->q;
    double *centres = NEW(&kriging->pool, q, double);
    kriging->mean =
        (struct estimated_mean){.q = q, .centres = centres, .inverse_r = rows->mean_factor};
    struct process process;
    struct mean_columns mean = {.count = q, .points = rows->points, .trend = rows->trend};
    bool ok = process_describe(kriging->pool.ctx, rows->noise, mean, &process);
    if (ok) {
        memcpy(centres, process.centres, (size_t)q * sizeof(double));
        write_points(kriging, rows, records);
        if (count > 0)
            dense_multiply("TT", q, count, q, 1, rows->mean_factor, q, process.system.basis, count,
                           0, records + kriging->point_width + 1, kriging_record_size(kriging));
    }
    process_release(&process);
    return ok;
}

static bool place_records(struct kriging *kriging, const struct kriging_rows *rows) {
    struct pool scratch = {.ctx = kriging->pool.ctx};
    int64_t size = kriging_record_size(kriging);
    double *records = NEW(&scratch, rows->layout->count * size, double);
    bool ok = agree(scratch.ctx) && write_records(kriging, rows, records);
    if (ok) {
        kriging->records = NEW(&kriging->pool, kriging->index.layout.count * size, double);
        ok = neighbor_index_fetch(&kriging->index, rows->layout, (size_t)size * sizeof(double),
                                  records, kriging->records);
    }
    pool_release(&scratch);
    return ok;
}

/* A row's key is its turn in the likelihood's order. */
static void write_keys(const struct kriging *kriging, uint64_t seed, int64_t *keys) {
    const struct neighbor_index *index = &kriging->index;
    uint64_t order = conditioning_order(seed);
    for (int64_t place = 0; place < index->layout.count; place++) {
        double noise =
            kriging->records[place * kriging_record_size(kriging) + kriging->point_width];
        if (noise < 0)
            keys[place] = KEY_ABSENT;
        else
            keys[place] = shuffle_position(order, index->layout.total, index->rows[place]);
    }
}

static bool pool_repeats(struct kriging *kriging, const struct kriging_rows *rows, int64_t *firsts,
                         int64_t *keys, int64_t *labels) {
    struct pool scratch = {.ctx = kriging->pool.ctx};
    if (!firsts)
        firsts = NEW(&scratch, rows->layout->count, int64_t);
    bool ok = repeats_find(rows->kernel, rows->layout, rows->points, rows->noise, firsts,
                           &kriging->repeated);
    if (ok && kriging->repeated > 0) {
        if (repeats_list(&kriging->pool, &kriging->index, rows->layout, firsts, &kriging->repeats))
            kriging_pool_repeats(kriging, keys, labels);
        ok = agree(scratch.ctx);
    }
    pool_release(&scratch);
    return ok;
}

bool kriging_create(const struct kriging_rows *rows, const int64_t *labels, int64_t *firsts,
                    struct kriging *kriging) {
    context *ctx = rows->kernel->pool.ctx;
    struct neighbor_index *index = &kriging->index;
    *kriging = (struct kriging){.pool = {.ctx = ctx},
                                .kernel = rows->kernel,
                                .neighbors = rows->neighbors,
                                .point_width = rows->points->width,
                                .columns = rows->q + rows->targets};
    struct vecchia_size size = vecchia_size_of_rows(rows);
    if (!memory_require_for(ctx, vecchia_kriging_bytes(&size), BECAUSE(REASON_MEMORY_NEIGHBORS)) ||
        !neighbor_index_create(&kriging->pool, rows->kernel, rows->layout, rows->points, index) ||
        !place_records(kriging, rows))
        return false;
    int64_t *keys = NEW(&kriging->pool, index->layout.count, int64_t);
    int64_t *placed_labels = NULL;
    if (labels) {
        placed_labels = NEW(&kriging->pool, index->layout.count, int64_t);
        if (!neighbor_index_fetch(index, rows->layout, sizeof *labels, labels, placed_labels))
            return false;
    }
    if (!agree(ctx))
        return false;
    write_keys(kriging, rows->seed, keys);
    if (!pool_repeats(kriging, rows, firsts, keys, placed_labels))
        return false;
    index->tree.labels = placed_labels;
    tree_set_keys(&index->tree, keys);
    return true;
}

void kriging_release(struct kriging *kriging) {
    pool_release(&kriging->pool);
    *kriging = (struct kriging){0};
}

static void copy_results(const struct kriging *kriging, const struct dataset *batch,
                         const struct kriging_query *query, const struct kriging_results *results) {
    int64_t count = batch->layout.count;
    if (results->residuals)
        for (int64_t k = kriging->mean.q; k < kriging->columns; k++)
            memcpy(results->residuals[k - kriging->mean.q], query->predictions + k * count,
                   (size_t)count * sizeof(double));
    if (results->variances)
        for (int64_t i = 0; i < count; i++) {
            results->variances[i] = mean_add_variance(
                kriging->mean, batch, i, query->predictions + i, count, query->variances[i]);
            results->priors[i] = query->priors[i];
        }
}

bool kriging_predict(const struct kriging *kriging, const struct dataset *batch,
                     const struct kriging_results *results) {
    struct pool pool = {.ctx = kriging->pool.ctx};
    struct points points = batch->points;
    points.width = kriging->point_width; /* sparse rows have none of their own */
    struct kriging_query query;
    bool ok = kriging_query_run(&pool, kriging, &points, NULL, &query);
    if (ok)
        copy_results(kriging, batch, &query, results);
    pool_release(&pool);
    return ok;
}

void kriging_residuals(const struct dataset *data, int64_t target, const double *weights,
                       double intercept, const double *slopes, double *residuals) {
    int64_t rows = data->layout.count;
    for (int64_t i = 0; i < rows; i++) {
        double residual =
            data->targets[i + target * rows] - intercept * point_constant(&data->points, i);
        for (int64_t k = 0; k < data->trend_count; k++)
            residual -= data->trend[i + k * rows] * slopes[k];
        residuals[i] = weights[i] > 0 ? residual : 0;
    }
}
