#include "data/read/join/join.h"

#include "core/collective.h"
#include "core/route.h"
#include "core/text/text.h"
#include "io/reader.h"

#include <math.h>
#include <string.h>

enum { BLOCK_CELLS = 1 << 18 };

struct joiner {
    struct pool pool;
    const struct key_plan *plan;
    const struct layout *rows, *records;
    struct id_match match;
    int64_t *counts;
    int64_t *wanted; /* the global records of the local rows, in order */
    int64_t wanted_count;
};

/* Collective. The first global row whose entry is `value`; there must be one. */
static int64_t first_with(context *ctx, const struct layout *layout, const int64_t *entries,
                          int64_t value) {
    int64_t first = INT64_MAX;
    for (int64_t i = 0; i < layout->count; i++)
        if (entries[i] == value) {
            first = layout->first + i;
            break;
        }
    return first_across(ctx, first);
}

/* Tells each row's rank of its records. They arrive in the file's order, and keep it. */
static bool list_records(struct joiner *joiner) {
    struct pool pool = {.ctx = joiner->pool.ctx};
    int64_t count = 0;
    int64_t *rows = NEW(&pool, joiner->records->count, int64_t);
    int64_t *records = NEW(&pool, joiner->records->count, int64_t);
    int64_t *places = NEW(&pool, joiner->rows->count, int64_t);
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < joiner->records->count; i++)
        if (joiner->match.rows[i] >= 0) {
            records[count] = joiner->records->first + i;
            rows[count++] = joiner->match.rows[i];
        }
    struct route route = {0};
    ok = ok && route_create(&pool, joiner->rows, count, rows, &route);
    int64_t *arrived = NEW(&pool, route.served, int64_t);
    joiner->wanted = NEW(&joiner->pool, route.served, int64_t);
    joiner->wanted_count = route.served;
    ok = ok && agree(pool.ctx) && route_send(&route, sizeof *records, records, arrived);
    for (int64_t i = 0; ok && i < route.served; i++)
        joiner->counts[route.served_rows[i]]++;
    for (int64_t i = 1; ok && i < joiner->rows->count; i++)
        places[i] = places[i - 1] + joiner->counts[i - 1];
    for (int64_t i = 0; ok && i < route.served; i++)
        joiner->wanted[places[route.served_rows[i]]++] = arrived[i];
    pool_release(&pool);
    return ok;
}

static int64_t text_words(size_t bytes) {
    return ceil_div((int64_t)bytes, sizeof(int64_t));
}

/* A chunk's texts follow each other. */
static size_t text_bytes(const struct cursor *cursor) {
    const char *last = cursor->texts[cursor->input->chunks.text_count - 1];
    return (size_t)(last - cursor->texts[0]) + strlen(last) + 1;
}

/* Collective. A record travels as words: its line, its numbers, and then its texts. Fills in where
 * each starts. NULL on this rank's failure. */
static int64_t *pack_records(struct pool *pool, struct input *targets, int64_t count,
                             int64_t *starts) {
    int64_t numbers = targets->chunks.number_count;
    struct cursor cursor = {.input = targets};
    for (int64_t i = 0; i < count; i++) {
        cursor_advance(&cursor);
        starts[i + 1] = starts[i] + 1 + numbers + text_words(text_bytes(&cursor));
    }
    if (!input_require_memory(targets, 3 * sizeof(int64_t) * (double)starts[count]))
        return NULL;
    int64_t *words = NEW(pool, starts[count], int64_t);
    if (!words)
        return NULL;
    cursor = (struct cursor){.input = targets, .consume = true};
    for (int64_t i = 0; i < count; i++) {
        cursor_advance(&cursor);
        words[starts[i]] = cursor.line;
        memcpy(words + starts[i] + 1, cursor.numbers, (size_t)numbers * sizeof(double));
        memcpy(words + starts[i] + 1 + numbers, cursor.texts[0], text_bytes(&cursor));
    }
    return words;
}

static bool fetch_records(struct joiner *joiner, int64_t **fetched_starts, void **fetched) {
    struct pool pool = {.ctx = joiner->pool.ctx};
    struct input *targets = joiner->plan->targets;
    int64_t count = joiner->records->count;
    int64_t *starts = NEW(&pool, count + 1, int64_t);
    int64_t *words = NULL;
    if (agree(pool.ctx))
        words = pack_records(&pool, targets, count, starts);
    chunks_clear(&targets->chunks);
    struct route route;
    bool ok = agree(pool.ctx) &&
              route_create(&pool, joiner->records, joiner->wanted_count, joiner->wanted, &route) &&
              route_fetch_ragged(&route, &joiner->pool, sizeof *words, starts, words,
                                 fetched_starts, fetched);
    pool_release(&pool);
    return ok;
}

/* Rows on their way into a list of chunks. */
struct block_writer {
    struct chunk_list *list;
    int64_t first, rows, most;
    int64_t *lines;
    double *numbers;
    const char **texts;
};

static bool writer_create(struct pool *pool, struct chunk_list *list, int64_t first, int64_t count,
                          struct block_writer *writer) {
    int64_t most = min64(count, ceil_div(BLOCK_CELLS, 1 + list->number_count + list->text_count));
    *writer = (struct block_writer){.list = list,
                                    .first = first,
                                    .most = most,
                                    .lines = NEW(pool, most, int64_t),
                                    .numbers = NEW(pool, most * list->number_count, double),
                                    .texts = NEW(pool, most * list->text_count, const char *)};
    return writer->lines && writer->numbers && writer->texts;
}

static bool writer_flush(struct block_writer *writer) {
    struct row_block block = {.rows = writer->rows,
                              .lines = writer->lines,
                              .numbers = writer->numbers,
                              .texts = writer->texts};
    if (block.rows > 0 && !chunks_append(writer->list, &block, writer->first))
        return false;
    writer->first += block.rows;
    writer->rows = 0;
    return true;
}

/* Without numbers, they are all missing. The texts must last until the next flush. */
static bool writer_add(struct block_writer *writer, int64_t line, const void *numbers,
                       const char *const *texts) {
    int64_t number_count = writer->list->number_count;
    int64_t text_count = writer->list->text_count;
    double *row = writer->numbers + writer->rows * number_count;
    writer->lines[writer->rows] = line;
    if (numbers)
        memcpy(row, numbers, (size_t)number_count * sizeof *row);
    else
        for (int64_t j = 0; j < number_count; j++)
            row[j] = NAN;
    for (int64_t j = 0; j < text_count; j++)
        writer->texts[writer->rows * text_count + j] = texts[j];
    writer->rows++;
    return writer->rows < writer->most || writer_flush(writer);
}

/* A blank record has the row's id as its key, which may be the id of the output. */
static void fill_key(const struct joiner *joiner, const struct cursor *row, const char **blanks) {
    const struct key_plan *plan = joiner->plan;
    int64_t count = 1;
    const int64_t *ids = &joiner->match.known->column;
    const int64_t *keys = &joiner->match.sought->column;
    if (plan->compound) {
        count = plan->of_data.ids.count;
        ids = plan->of_data.ids.columns;
        keys = plan->of_targets.ids.columns;
    }
    for (int64_t j = 0; j < count; j++)
        blanks[plan->targets->fields[keys[j]].text_slot] =
            row->texts[plan->data->fields[ids[j]].text_slot];
}

static bool arrange_records(struct joiner *joiner, const struct layout *observations) {
    struct input *data = joiner->plan->data;
    struct input *targets = joiner->plan->targets;
    struct chunk_list *list = &targets->chunks;
    int64_t *starts = NULL;
    void *words = NULL;
    if (!fetch_records(joiner, &starts, &words))
        return false;
    const char **texts = NEW(&joiner->pool, list->text_count, const char *);
    const char **blanks = NEW(&joiner->pool, list->text_count, const char *);
    struct block_writer writer;
    bool ok =
        writer_create(&joiner->pool, list, observations->first, observations->count, &writer) &&
        texts && blanks;
    for (int64_t j = 0; ok && j < list->text_count; j++)
        blanks[j] = "";
    struct cursor cursor = {.input = data};
    for (int64_t i = 0; ok && i < joiner->rows->count; i++) {
        cursor_advance(&cursor);
        fill_key(joiner, &cursor, blanks);
        if (joiner->counts[i] == 0)
            ok = writer_add(&writer, 0, NULL, blanks);
        for (int64_t k = 0; ok && k < joiner->counts[i]; k++) {
            const int64_t *record = (const int64_t *)words + *starts++;
            texts_unpack((const char *)(record + 1 + list->number_count), list->text_count, texts);
            ok = writer_add(&writer, record[0], record + 1, texts);
        }
    }
    if (ok)
        writer_flush(&writer);
    return agree(list->ctx);
}

static struct excerpt show_row(const struct joiner *joiner, int64_t row) {
    return id_list_locate(joiner->pool.ctx, joiner->match.known, joiner->match.known_ids, row).id;
}

static struct excerpt show_record(const struct joiner *joiner, int64_t record) {
    const struct id_match *match = &joiner->match;
    return id_list_locate(joiner->pool.ctx, match->sought, match->sought_ids, record).id;
}

static void describe(const struct joiner *joiner) {
    if (joiner->plan->targets->settings.quiet)
        return;
    context *ctx = joiner->pool.ctx;
    const struct id_match *match = &joiner->match;
    const char *file = joiner->plan->data->header.file;
    const char *key = match->sought->title;
    if (match->sought_ids == match->sought->full_ids)
        key = "FID and IID";
    long long rows = joiner->rows->total;
    long long records = joiner->records->total;
    long long matched = match->found_rows;
    long long used = match->found;
    note(ctx, "joined: %s to %s by its %s", match->sought->file, file, key);
    if (matched < rows)
        note(ctx,
             "without a record: %lld of %lld rows, which are only predicted; the first is '%s'",
             rows - matched, rows,
             show_row(joiner, first_with(ctx, joiner->rows, joiner->counts, 0)).text);
    if (used < records)
        note(ctx, "without a row: %lld of %lld records, which are left out; the first is '%s'",
             records - used, records,
             show_record(joiner, first_with(ctx, joiner->records, match->rows, -1)).text);
    if (used > matched)
        note(ctx, "repeated records: %lld observations of %lld rows", used, matched);
    if (2 * matched < rows && 2 * used < records)
        warning(ctx,
                "only %lld of the %lld rows of %s have one of the %lld records of %s, by its %s",
                matched, rows, file, records, match->sought->file, key);
}

static bool is_in_order(const struct joiner *joiner) {
    bool in_order = joiner->rows->total == joiner->records->total;
    for (int64_t i = 0; i < joiner->records->count; i++)
        in_order = in_order && joiner->match.rows[i] == joiner->records->first + i;
    return !any_across(joiner->pool.ctx, !in_order);
}

/* A row without records is one observation too. */
static int64_t count_observations(int64_t rows, const int64_t *counts) {
    int64_t count = 0;
    for (int64_t i = 0; i < rows; i++)
        count += max64(counts[i], 1);
    return count;
}

static bool move_records(struct pool *pool, struct joiner *joiner, struct join *join) {
    if (is_in_order(joiner)) {
        describe(joiner);
        return true;
    }
    join->counts = NEW(pool, joiner->rows->count, int64_t);
    joiner->counts = join->counts;
    if (!agree(pool->ctx) || !list_records(joiner))
        return false;
    describe(joiner);
    int64_t count = count_observations(joiner->rows->count, join->counts);
    return layout_from_count(pool, count, &join->observations) &&
           arrange_records(joiner, &join->observations);
}

bool join_records(struct pool *pool, const struct key_plan *plan, const struct layout *rows,
                  const struct layout *records, struct join *join) {
    struct joiner joiner = {
        .pool = {.ctx = pool->ctx}, .plan = plan, .rows = rows, .records = records};
    *join = (struct join){.observations = *rows};
    bool ok = key_match(&joiner.pool, plan, rows, records, &joiner.match);
    if (ok && joiner.match.known)
        ok = move_records(pool, &joiner, join);
    pool_release(&joiner.pool);
    return ok;
}

bool join_repeat_rows(struct input *data, const int64_t *counts) {
    struct pool pool = {.ctx = data->pool.ctx};
    struct chunk_list *list = &data->chunks;
    struct chunk_list repeated = {
        .ctx = list->ctx, .number_count = list->number_count, .text_count = list->text_count};
    int64_t count = count_observations(list->rows, counts);
    struct block_writer writer;
    bool ok = input_require_memory(data, (double)count * (double)(1 + list->number_count) *
                                             sizeof(double)) &&
              writer_create(&pool, &repeated, 0, count, &writer);
    struct cursor cursor = {.input = data};
    for (int64_t i = 0; ok && i < list->rows; i++) {
        cursor_advance(&cursor);
        for (int64_t k = 0; ok && k < max64(counts[i], 1); k++)
            ok = writer_add(&writer, cursor.line, cursor.numbers, cursor.texts);
    }
    if (ok)
        writer_flush(&writer);
    chunks_clear(list);
    *list = repeated;
    pool_release(&pool);
    return agree(pool.ctx);
}

void join_set_origins(struct dataset *observations, int64_t first, const int64_t *counts) {
    int64_t next = 0;
    for (int64_t i = 0; next < observations->layout.count; i++)
        for (int64_t k = 0; k < max64(counts[i], 1); k++)
            observations->origin[next++] = first + i;
}

bool join_first_observations(const struct dataset *observations, struct dataset *rows) {
    struct pool pool = {.ctx = observations->pool.ctx};
    int64_t *leading = NEW(&pool, observations->layout.count, int64_t);
    int64_t count = 0;
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < observations->layout.count; i++)
        if (dataset_starts_origin(observations, i))
            leading[count++] = observations->layout.first + i;
    ok = ok && dataset_gather(observations, count, leading, rows);
    pool_release(&pool);
    return ok;
}
