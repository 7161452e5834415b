/* Ids that are words prove themselves by matching. Small numbers match by chance, so a column of
 * them needs a name or a role that marks it as ids, or else has to match one to one. */
#include "data/read/join/key.h"

#include "core/collective.h"
#include "data/ids.h"
#include "data/read/roles.h"
#include "io/reader.h"

#include <stdlib.h>
#include <string.h>

/* A column's cells on this rank. */
struct texts {
    const char **cells;
    bool counter; /* row labels that only count the rows, as pandas and R write by default */
};

enum standing { NO_KEY, LIKELY_KEY, SURE_KEY };

struct comparison {
    struct key key;
    const struct key_candidate *candidate;
    enum standing standing;
    bool declared;
    bool counted; /* one of the two columns only counts its rows */
};

struct finder {
    struct pool *pool;
    const struct key_search *search;
    const struct layout *rows, *records;
    struct texts candidates[MOST_CANDIDATES];
    struct comparison best;
    const struct key_candidate *tied;        /* as good as the best, but pairs otherwise */
    bool same_ids[MOST_CANDIDATES];          /* it pairs as the best does */
    const struct key_candidate *overlapping; /* matches some ids, yet is not taken for a key */
    int64_t own_id;                          /* a column of DATA that is no counter, or -1 */
};

static bool counts_rows(context *ctx, const struct layout *layout, const char *const *cells) {
    bool from[] = {true, true};
    for (int64_t i = 0; i < layout->count && (from[0] || from[1]); i++) {
        char *end = NULL;
        int64_t number = strtoll(cells[i], &end, 10);
        for (int start = 0; start < 2; start++)
            from[start] &= end > cells[i] && !*end && number == layout->first + i + start;
    }
    return !any_across(ctx, !from[0]) || !any_across(ctx, !from[1]);
}

static bool gather_texts(struct pool *pool, const struct input *input, const struct layout *layout,
                         int64_t column, struct texts *texts) {
    texts->cells = input_texts(pool, input, column);
    if (!agree(pool->ctx))
        return false;
    texts->counter = column == 0 && input->header.row_labels && !input->given_labels &&
                     counts_rows(pool->ctx, layout, texts->cells);
    return true;
}

/* Collective. The first position at which the columns differ, or their length. */
static int64_t first_difference(const struct finder *finder, const char *const *ids,
                                const char *const *cells) {
    const struct layout *rows = finder->rows;
    int64_t i = 0;
    while (i < rows->count && strcmp(ids[i], cells[i]) == 0)
        i++;
    return first_across(finder->pool->ctx, i < rows->count ? rows->first + i : rows->total);
}

static bool is_word(const char *text) {
    return text[strspn(text, "0123456789+-.")] != '\0' && !cell_is_missing(text);
}

static enum standing judge(const struct finder *finder, const struct comparison *c,
                           bool rows_counted, bool records_counted, bool words) {
    int64_t rows = finder->rows->total, records = finder->records->total;
    int64_t matched = c->key.matched_rows, used = c->key.matched_records;
    if (matched == 0)
        return NO_KEY;
    if (c->declared)
        return rows_counted ? LIKELY_KEY : SURE_KEY;
    if (c->key.in_order && (rows_counted || records_counted))
        return LIKELY_KEY;
    if (rows_counted || records_counted) {
        /* Labels that were counted afresh say nothing, unless the other file's all lie in them. */
        bool within = rows_counted && rows != records ? used == records : matched == rows;
        return rows_counted != records_counted && c->candidate->label && within ? LIKELY_KEY
                                                                                : NO_KEY;
    }
    if (words || c->candidate->label)
        return SURE_KEY;
    bool one_to_one = used == matched && 2 * matched >= min64(rows, records);
    bool covering = rows != records && 10 * matched >= 9 * rows;
    return matched >= 3 && (one_to_one || covering) ? LIKELY_KEY : NO_KEY;
}

/* Positive if `a` is the better key. */
static int64_t compare_keys(const struct comparison *a, const struct comparison *b) {
    if (a->standing != b->standing)
        return (int64_t)a->standing - (int64_t)b->standing;
    if (a->key.matched_rows != b->key.matched_rows)
        return a->key.matched_rows - b->key.matched_rows;
    return a->declared != b->declared ? a->declared - b->declared
                                      : a->candidate->label - b->candidate->label;
}

static void consider(struct finder *finder, const struct comparison *c) {
    struct comparison *best = &finder->best;
    size_t bytes = (size_t)finder->records->count * sizeof *c->key.rows;
    bool same = best->standing != NO_KEY &&
                !any_across(finder->pool->ctx, memcmp(c->key.rows, best->key.rows, bytes) != 0);
    int64_t lead = compare_keys(c, best);
    if (lead > 0 && !same)
        memset(finder->same_ids, 0, sizeof finder->same_ids);
    if (lead > 0 || same)
        finder->same_ids[c->candidate - finder->search->candidates] = true;
    if (lead == 0 && !same)
        finder->tied = c->candidate;
    pool_free(finder->pool, lead > 0 ? best->key.rows : c->key.rows);
    if (lead > 0) {
        *best = *c;
        finder->tied = NULL;
    }
}

static bool try_candidate(struct finder *finder, const struct id_index *index, struct texts ids,
                          struct comparison c) {
    context *ctx = finder->pool->ctx;
    struct texts cells = finder->candidates[c.candidate - finder->search->candidates];
    int64_t count = finder->records->count;
    c.key.rows = NEW(finder->pool, count, int64_t);
    if (!agree(ctx) || !id_index_find(index, count, cells.cells, c.key.rows, &c.key.matched_rows))
        return false;
    bool words = false;
    for (int64_t i = 0; i < count; i++) {
        c.key.matched_records += c.key.rows[i] >= 0;
        words = words || (c.key.rows[i] >= 0 && is_word(cells.cells[i]));
    }
    c.key.matched_records = count_across(ctx, c.key.matched_records);
    c.key.in_order = finder->rows->total == finder->records->total &&
                     first_difference(finder, ids.cells, cells.cells) == finder->rows->total;
    c.counted = ids.counter || cells.counter;
    c.standing = judge(finder, &c, ids.counter, cells.counter, any_across(ctx, words));
    if (c.standing != NO_KEY) {
        consider(finder, &c);
        return true;
    }
    bool fair =
        c.candidate->label ? c.key.matched_rows > 0 : c.key.matched_rows == finder->records->total;
    if (fair && !(ids.counter && cells.counter) && !finder->overlapping)
        finder->overlapping = c.candidate;
    pool_free(finder->pool, c.key.rows);
    return true;
}

static bool try_ids(struct finder *finder, int64_t id) {
    const struct key_search *search = finder->search;
    struct pool scratch = {.ctx = finder->pool->ctx};
    int64_t *firsts = NEW(finder->pool, finder->rows->count, int64_t);
    struct texts ids = {0};
    struct id_index index;
    bool ok = gather_texts(&scratch, search->data, finder->rows, id, &ids) &&
              id_index_create(&scratch, finder->rows, ids.cells, firsts, &index);
    if (!ids.counter && finder->own_id < 0)
        finder->own_id = id;
    for (const struct key_candidate *c = search->candidates;
         ok && c < search->candidates + search->count; c++)
        ok = try_candidate(finder, &index, ids,
                           (struct comparison){{c->column, id, .firsts = firsts},
                                               c,
                                               .declared = c->declared || c->namesake == id});
    pool_release(&scratch);
    return ok;
}

/* Collective. A column's first cell, which rank 0 may not hold. */
static struct excerpt show_first(context *ctx, const struct input *input,
                                 const struct layout *layout, int64_t column) {
    struct excerpt shown = {""};
    if (layout_owns(layout, 0)) {
        const char *text = input->chunks.head->block.texts[input->fields[column].text_slot];
        shown = show_text(text, strlen(text));
    }
    broadcast(ctx, &shown, sizeof shown, layout_owner(layout, ctx->ranks, 0));
    return shown;
}

/* Collective. The candidate that is marked as ids, or else has mostly different words, or NULL. */
static const struct key_candidate *apparent_ids(const struct finder *finder) {
    const struct key_search *search = finder->search;
    for (int64_t i = 0; i < search->count; i++) {
        const struct key_candidate *c = &search->candidates[i];
        if (c->declared || (c->label && !finder->candidates[i].counter) ||
            (c->namesake >= 0 && field_holds_ids(search->data, c->namesake)))
            return c;
    }
    for (int64_t i = 0; i < search->count; i++) {
        if (search->targets->fields[search->candidates[i].column].cells != CELLS_TEXT)
            continue;
        struct pool pool = {.ctx = finder->pool->ctx};
        int64_t *firsts = NEW(&pool, finder->records->count, int64_t);
        struct id_index index;
        bool varied =
            agree(pool.ctx) &&
            id_index_create(&pool, finder->records, finder->candidates[i].cells, firsts, &index) &&
            2 * index.distinct > finder->records->total;
        pool_release(&pool);
        if (varied)
            return &search->candidates[i];
    }
    return NULL;
}

/* Collective. Why the files' ids were not joined, or "" where they seem to have none. */
static const char *explain_no_key(const struct finder *finder) {
    const struct input *data = finder->search->data, *targets = finder->search->targets;
    context *ctx = finder->pool->ctx;
    if (finder->overlapping)
        return pool_format(finder->pool,
                           "%s of %s shares numbers with the ids of %s, perhaps by chance; give "
                           "--join %lld if they are the same ids",
                           header_show(&targets->header, finder->overlapping->column).text,
                           targets->header.file, data->header.file,
                           (long long)finder->overlapping->column + 1);
    const struct key_candidate *c = finder->own_id >= 0 ? apparent_ids(finder) : NULL;
    if (!c)
        return "";
    struct excerpt id = show_first(ctx, data, finder->rows, finder->own_id);
    struct excerpt cell = show_first(ctx, targets, finder->records, c->column);
    return pool_format(finder->pool,
                       "%s of %s, which starts with '%s', has none of the ids of %s, which start "
                       "with '%s'; spell them alike to join by id",
                       header_show(&targets->header, c->column).text, targets->header.file,
                       cell.text, data->header.file, id.text);
}

/* Collective. A column that both files have should agree, though nothing says that it holds ids. */
static const char *explain_namesakes(const struct finder *finder) {
    const struct key_search *search = finder->search;
    for (int64_t i = 0; i < search->count; i++) {
        const struct key_candidate *c = &search->candidates[i];
        if (c->namesake < 0 || c->tentative || field_holds_ids(search->data, c->namesake))
            continue;
        const char **cells = input_texts(finder->pool, search->data, c->namesake);
        if (!agree(finder->pool->ctx))
            return NULL;
        int64_t row = first_difference(finder, cells, finder->candidates[i].cells);
        if (row < finder->rows->total)
            return pool_format(finder->pool,
                               "%s of %s differs in row %lld from its namesake in %s; if it holds "
                               "ids, name it with --id to join by it",
                               header_show(&search->data->header, c->namesake).text,
                               search->data->header.file, (long long)row + 1,
                               search->targets->header.file);
    }
    return "";
}

/* Collective. A dropped column of mostly different values, most of which the other file has too. */
static const char *explain_dropped(const struct finder *finder, int64_t column) {
    const struct key_search *search = finder->search;
    struct pool pool = {.ctx = finder->pool->ctx};
    const char **cells = input_texts(&pool, search->data, column);
    int64_t *rows = NEW(&pool, finder->rows->count, int64_t);
    struct id_index index;
    const char *why =
        agree(pool.ctx) && id_index_create(&pool, finder->rows, cells, rows, &index) ? "" : NULL;
    bool found = false;
    for (int64_t i = 0; why && !found && i < search->count; i++) {
        const struct texts *other = &finder->candidates[i];
        int64_t matched = 0;
        if (other->counter)
            continue;
        if (!id_index_find(&index, finder->records->count, other->cells, rows, &matched))
            why = NULL;
        found = why && matched > 2 && 2 * matched > finder->rows->total &&
                first_difference(finder, cells, other->cells) < finder->rows->total;
        if (found)
            why = pool_format(
                finder->pool,
                "%s of %s is dropped, though %s of %s has its values in another "
                "order; if they are ids, name it with --id to join by it",
                header_show(&search->data->header, column).text, search->data->header.file,
                header_show(&search->targets->header, search->candidates[i].column).text,
                search->targets->header.file);
    }
    pool_release(&pool);
    return why;
}

static bool pair_by_position(const struct finder *finder) {
    context *ctx = finder->pool->ctx;
    const struct key_search *search = finder->search;
    long long rows = finder->rows->total, records = finder->records->total;
    const char *why = explain_no_key(finder);
    if (agree(ctx) && why && !*why && rows == records)
        why = explain_namesakes(finder);
    for (int64_t i = 0; search->count > 0 && rows == records && i < search->dropped_count; i++)
        if (agree(ctx) && why && !*why)
            why = explain_dropped(finder, search->dropped[i]);
    if (!agree(ctx) || !why)
        return false;
    if (search->named)
        return fail(ctx, MERCER_ERROR_INPUT, "--join: %s",
                    *why ? why : "the column has none of the rows' labels; name another");
    if (rows != records)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has %lld rows but %s has %lld; they pair by position, %s%s",
                    search->data->header.file, rows, search->targets->header.file, records,
                    *why ? "as "
                         : "so check both files and --header, or join them with --id and "
                           "--join",
                    why);
    if (*why)
        warning(ctx, "rows pair by position, as %s, or give --join none if the order is right",
                why);
    return true;
}

/* The key is no default target, nor is a copy of it, nor the family's id in front of it. */
static bool settle_tentative(const struct finder *finder) {
    const struct key_search *search = finder->search;
    const struct header *header = &search->targets->header;
    for (int64_t i = 0; i < search->count; i++) {
        const struct key_candidate *c = &search->candidates[i];
        struct field *field = &search->targets->fields[c->column];
        bool family = c->column == 0 && finder->best.key.column == 1 && !header->names &&
                      search->data->given_labels;
        if (c->tentative && (finder->same_ids[i] || family)) {
            roles_drop_target(search->schema, field->column);
            field->text = true;
            field->slot = field->text_slot;
        } else if (c->tentative && field->text && !field->column->categorical) {
            return fail(
                finder->pool->ctx, MERCER_ERROR_INPUT,
                "%s: %s holds text such as '%s', and is not the ids of the rows of %s; "
                "name the targets with --target",
                header->file, header_show(header, c->column).text,
                show_first(finder->pool->ctx, search->targets, finder->records, c->column).text,
                search->data->header.file);
        }
    }
    return true;
}

bool key_find(struct pool *pool, const struct key_search *search, const struct layout *rows,
              const struct layout *records, struct key *key) {
    const struct header *header = &search->targets->header;
    struct finder finder = {pool, search, rows, records, .best.key.column = -1, .own_id = -1};
    bool ok = true;
    for (int64_t i = 0; ok && i < search->count; i++)
        ok = gather_texts(pool, search->targets, records, search->candidates[i].column,
                          &finder.candidates[i]);
    for (int64_t id = 0; ok && search->count > 0 && id < search->data->header.count; id++)
        ok = !field_holds_ids(search->data, id) || try_ids(&finder, id);
    *key = finder.best.key;
    if (ok && finder.tied)
        return fail(pool->ctx, MERCER_ERROR_INPUT,
                    "%s: both %s and %s hold ids of the rows of %s; name the key with --join%s",
                    header->file, header_show(header, key->column).text,
                    header_show(header, finder.tied->column).text, search->data->header.file,
                    key_position_cure(rows, records));
    /* Rows that were merely counted alike are no evidence that the order is right. */
    bool positional =
        key->column < 0 || (key->in_order && finder.best.counted && !finder.best.declared);
    return ok && (!positional || pair_by_position(&finder)) && settle_tentative(&finder);
}
