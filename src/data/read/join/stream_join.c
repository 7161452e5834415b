#include "data/read/join/stream_join.h"

#include "core/collective.h"
#include "core/route.h"

/* Reads the file once more for its ids alone. Any remarks come when it is read for its rows. */
static bool load_ids(struct pool *pool, const struct input *data, struct input *ids,
                     struct layout *rows) {
    struct source_settings settings = data->settings;
    settings.quiet = true;
    if (!input_open(pool->ctx, data->path, NULL, settings, ids))
        return false;
    for (int64_t i = 0; i < min64(ids->header.count, data->header.count); i++) {
        ids->fields[i].id_position = data->fields[i].id_position;
        ids->fields[i].compared = data->fields[i].compared;
    }
    input_plan(ids);
    return input_load(ids, pool, rows);
}

bool stream_join_create(struct pool *pool, const struct key_plan *plan, struct stream_join *join) {
    context *ctx = pool->ctx;
    struct input *data = plan->data;
    struct input ids = {0};
    struct key_plan by_ids = *plan;
    struct layout records;
    *join = (struct stream_join){.data = data, .targets = plan->targets};
    join->piped = any_across(ctx, ctx->rank == 0 && !source_can_reopen(ctx, data->path));
    bool ok = false;
    if (join->piped) {
        ok = input_load(data, pool, &join->rows);
    } else {
        ok = load_ids(pool, data, &ids, &join->rows);
        by_ids.data = &ids;
    }
    ok = ok && input_load(join->targets, pool, &records) &&
         join_records(pool, &by_ids, &join->rows, &records, &join->join);
    join->records = chunks_take_all(&join->targets->chunks);
    join->cells = chunks_take_all(&data->chunks);
    input_close(&ids);
    return ok;
}

bool stream_join_take(struct stream_join *join, struct pool *pool, int64_t most, int64_t **counts) {
    context *ctx = pool->ctx;
    int64_t first = join->next_row;
    int64_t count = min64(most, join->rows.total - first);
    if (join->piped &&
        !chunks_move(&join->cells, &join->data->chunks, &join->next_row, first + count, 0))
        return false;
    join->next_row = first + count;
    if (count_across(ctx, join->data->chunks.rows) != count)
        return fail(ctx, MERCER_ERROR_INPUT, "%s changed while it was read; run the command again",
                    join->data->header.file);
    int64_t records = count;
    if (join->join.observations.total > join->rows.total) {
        int64_t own = join->data->chunks.rows;
        int64_t repeats = 0;
        int64_t *fetched = NEW(pool, own, int64_t);
        struct route route;
        if (!route_create_run(pool, &join->rows, first, own, &route) ||
            !route_fetch(&route, sizeof *fetched, join->join.counts, fetched))
            return false;
        for (int64_t i = 0; i < own; i++)
            repeats += max64(fetched[i] - 1, 0);
        records += count_across(ctx, repeats);
        if (records > count)
            *counts = fetched;
    }
    return chunks_move(&join->records, &join->targets->chunks, &join->next_record,
                       join->next_record + records, 0);
}

void stream_join_release(struct stream_join *join) {
    chunks_clear(&join->records);
    chunks_clear(&join->cells);
}
