#include "select/saved.h"

#include "core/collective.h"
#include "core/memory/memory.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A parameter that was derived from the data may differ so much between rank counts. */
static const double KEY_TOLERANCE = 1e-9;

struct stage_key saved_key(const char *kind, const char *purpose, int64_t rows) {
    struct stage_key key = {.kind = kind};
    snprintf(key.label, sizeof key.label, "%s, %lld rows", purpose, (long long)rows);
    return key;
}

void saved_key_add(struct stage_key *key, double value) {
    key->figures[key->count] = value;
    key->slacks[key->count] = KEY_TOLERANCE * fabs(value);
    key->count++;
}

/* One figure stands for all that tuning may move. */
void saved_key_add_kernel(struct stage_key *key, const struct kernel *kernel) {
    struct pool pool = {.ctx = kernel->pool.ctx};
    double **values = NEW(&pool, kernel_tunables(kernel, NULL), double *);
    int64_t count = 0;
    if (values)
        count = kernel_tunables(kernel, values);
    for (int64_t k = 0; k < count; k++) {
        key->figures[key->count] += log(*values[k]) * sqrt((double)k + 2);
        key->slacks[key->count] += KEY_TOLERANCE * sqrt((double)k + 2);
    }
    key->count++;
    pool_release(&pool);
}

static double *figures_of(const struct saved_work *work) {
    return work->values + work->rows * work->columns;
}

bool saved_begin(context *ctx, const struct stage_key *key, const char *phase,
                 const struct layout *rows, int64_t columns, int64_t figure_count,
                 struct saved_work *work) {
    int64_t size = rows->count * columns + figure_count;
    *work = (struct saved_work){.rows = rows->count,
                                .columns = columns,
                                .figure_count = figure_count,
                                .layout = {.total = rows->total * columns + figure_count,
                                           .first = rows->first * columns,
                                           .count = rows->count * columns}};
    if (ctx->rank == ctx->ranks - 1)
        work->layout.count += figure_count;
    /* The fit has first call on the memory, and will want arrays of this size itself. */
    if (!checkpoint_active(ctx) || !memory_fits(ctx, 4.0 * (double)size * sizeof(double)))
        return true;
    struct stage *stage = stage_begin(ctx, key);
    if (!stage)
        return true;
    work->stage = stage;
    stage->phase = phase;
    work->values = NEW(&stage->pool, size, double);
    work->found = stage_saved_columns(stage) > 0;
    if (!agree(ctx))
        return false;
    if (work->found && !stage_load(stage, &work->layout, 1, work->values))
        return false;
    broadcast(ctx, figures_of(work), figure_count * (int64_t)sizeof(double), ctx->ranks - 1);
    return true;
}

bool saved_recall(const struct saved_work *work, double *columns, double *figures) {
    if (!work->found)
        return false;
    for (int64_t j = 0; j < work->columns; j++)
        for (int64_t i = 0; i < work->rows; i++)
            columns[i + j * work->rows] = work->values[j + i * work->columns];
    memcpy(figures, figures_of(work), (size_t)work->figure_count * sizeof *figures);
    return true;
}

void saved_offer(struct saved_work *work, const double *columns, const double *figures) {
    if (!work->stage)
        return;
    for (int64_t j = 0; j < work->columns; j++)
        for (int64_t i = 0; i < work->rows; i++)
            work->values[j + i * work->columns] = columns[i + j * work->rows];
    memcpy(figures_of(work), figures, (size_t)work->figure_count * sizeof *figures);
    stage_offer(work->stage, &work->layout, 1, work->values);
}

void saved_end(struct saved_work *work, bool finished) {
    if (finished)
        stage_hold(work->stage);
    else
        stage_end(work->stage);
    work->stage = NULL;
}
