/* Stages whose state is an array over a layout. Its file is column-major, in global order. */
#include "checkpoint/checkpoint.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"

#include <math.h>
#include <string.h>

struct offered {
    struct layout layout; /* a copy, as a held stage outlives the original; without its starts */
    int64_t columns;
    const double *values;
};

void key_add_array(context *ctx, struct stage_key *key, const struct layout *layout,
                   int64_t columns, const double *values, double tolerance) {
    uint64_t stream = random_stream(0, "checkpoint key");
    enum { PROJECTION, MAGNITUDE };
    double sums[2] = {0};
    if (!values)
        columns = 0;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < layout->count; i++) {
            double value = values[i + j * layout->count];
            sums[PROJECTION] +=
                value * random_uniform(stream, layout->first + i + j * layout->total);
            sums[MAGNITUDE] += fabs(value);
        }
    sum_across(ctx, sums, 2);
    key->figures[key->count] = sums[PROJECTION];
    key->slacks[key->count] = tolerance * sums[MAGNITUDE];
    key->count++;
}

int64_t stage_saved_columns(const struct stage *stage) {
    return stage ? json_field(json_array_get(stage->parts, 0), "columns") : 0;
}

bool stage_load(struct stage *stage, const struct layout *layout, int64_t columns, double *values) {
    context *ctx = stage->pool.ctx;
    const json_t *listing = json_array_get(stage->parts, 0);
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    struct part part;
    bool ok = part_open(checkpoint_store(ctx), listing, sizeof *values, &part);
    for (int64_t j = 0; ok && j < columns; j++)
        part_read(&part, layout->first + j * layout->total, values + j * layout->count,
                  layout->count);
    ok = ok && part_verify(&part, listing);
    phase_leave(ctx, outer);
    return ok;
}

json_t *array_write(context *ctx, const struct layout *layout, int64_t columns,
                    const double *values) {
    struct part part;
    if (!part_create(checkpoint_store(ctx), sizeof(double), &part))
        return NULL;
    for (int64_t j = 0; j < columns; j++)
        part_write(&part, layout->first + j * layout->total, values + j * layout->count,
                   layout->count);
    json_t *listing = part_finish(&part, layout->total * columns);
    if (listing)
        json_object_set_new(listing, "columns", json_integer(columns));
    return listing;
}

static bool write_array(struct stage *stage, double most_bytes) {
    (void)most_bytes; /* a part of it is of no use */
    context *ctx = stage->pool.ctx;
    const struct offered *array = stage->state;
    if (!agree(ctx))
        return false;
    json_t *listing = array_write(ctx, &array->layout, array->columns, array->values);
    if (!listing)
        return false;
    json_array_clear(stage->parts);
    json_array_append_new(stage->parts, listing);
    stage->unsaved = 0;
    return true;
}

void stage_offer(struct stage *stage, const struct layout *layout, int64_t columns,
                 const double *values) {
    if (!stage)
        return;
    if (!stage->state)
        stage->state = NEW(&stage->pool, 1, struct offered);
    if (stage->state)
        *(struct offered *)stage->state = (struct offered){
            .layout = {.total = layout->total, .first = layout->first, .count = layout->count},
            .columns = columns,
            .values = values};
    stage->write = write_array;
    stage->unsaved = (double)layout->total * (double)columns * sizeof *values;
}

void stage_finish(struct stage *stage, const struct layout *layout, int64_t columns,
                  const double *values) {
    if (!stage)
        return;
    context *ctx = stage->pool.ctx;
    int64_t count = layout->count * columns;
    /* The fit has first call on the memory, and will want arrays of this size itself. */
    if (!memory_fits(ctx, 4.0 * (double)count * sizeof *values)) {
        stage_end(stage);
        return;
    }
    double *copy = NEW(&stage->pool, count, double);
    if (copy)
        memcpy(copy, values, (size_t)count * sizeof *values);
    stage_offer(stage, layout, columns, copy);
    if (agree(ctx)) {
        stage_hold(stage);
    } else {
        clear_error(ctx);
        stage_end(stage);
    }
}
