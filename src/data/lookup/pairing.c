/* Any id that both sides share makes it a match by id, so that one missing from the matrix is an
 * error. Labels that only count the rows, as pandas and R write by default, prove less: they are
 * ids only against real ones that they cover. */
#include "data/lookup/pairing.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "data/read/join/key.h"
#include "io/reader.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_IGNORED = 8 };

/* A column of ids, and how many observations of all ranks it finds in the matrix. */
struct id_column {
    const char **cells; /* NULL where there is no such column */
    const char *file;
    int64_t item;
    bool counter;
    int64_t found, in_place, repeated;
};

struct pairing {
    struct pool pool;
    struct schema *schema;
    const struct binding *binding;
    const struct dataset *observations;
    int64_t rows;
    struct lookup *lookup;
};

/* Is each id its row's number, from 0 or from 1? `rows` is NULL where they are in order. */
static bool count_rows(context *ctx, int64_t count, const char *const *ids, const int64_t *rows) {
    bool fails[] = {false, false};
    for (int64_t i = 0; i < count; i++) {
        char *end = NULL;
        int64_t number = strtoll(ids[i], &end, 10);
        for (int start = 0; start < 2; start++)
            fails[start] |= end == ids[i] || *end || number != (rows ? rows[i] : i) + start;
    }
    return !any_across(ctx, fails[0]) || !any_across(ctx, fails[1]);
}

static bool survey(struct pairing *p, int file, int64_t column, struct id_column *ids) {
    context *ctx = p->pool.ctx;
    const struct input *input = &p->binding->inputs[file];
    const struct lookup *lookup = p->lookup;
    const int64_t *origin = p->observations->origin;
    int64_t count = p->observations->layout.count;
    bool labels = column == 0 && input->header.row_labels;
    *ids = (struct id_column){.cells = input_texts(&p->pool, input, column),
                              .file = input->header.file,
                              .item = labels && file == FILE_DATA ? ID_IN_LABELS
                                                                  : input->fields[column].column -
                                                                        p->schema->columns->items};
    if (!agree(ctx))
        return false;
    ids->counter = labels && !input->given_labels && count_rows(ctx, count, ids->cells, origin);
    for (int64_t i = 0; lookup->ids && i < count; i++) {
        int64_t row = name_find(&lookup->index, ids->cells[i], true);
        ids->found += row != NAME_ABSENT;
        ids->repeated += row == NAME_REPEATED;
        ids->in_place +=
            origin[i] < lookup->size && strcmp(ids->cells[i], lookup->ids[origin[i]]) == 0;
    }
    ids->found = count_across(ctx, ids->found);
    ids->repeated = count_across(ctx, ids->repeated);
    ids->in_place = count_across(ctx, ids->in_place);
    return true;
}

static bool is_match(const struct pairing *p, const struct id_column *ids, bool counted) {
    bool all = ids->found == p->observations->layout.total;
    if (ids->counter)
        return !counted && all && p->rows == p->lookup->size;
    return counted ? all : ids->found > 0;
}

/* The column that matches most, or else the first of real ids. */
static bool choose_ids(struct pairing *p, bool counted, struct id_column *best) {
    *best = (struct id_column){.item = ID_IN_LABELS};
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < p->binding->inputs[file].header.count; i++) {
            struct id_column ids;
            if (!field_holds_ids(&p->binding->inputs[file], i))
                continue;
            if (!survey(p, file, i, &ids))
                return false;
            ids.found = is_match(p, &ids, counted) ? ids.found : 0;
            if (ids.found > best->found || (!best->cells && !ids.counter))
                *best = ids;
        }
    return true;
}

/* Collective. DATA's ids become those of the matrix's rows, so that new rows can name them. */
static bool adopt_ids(struct pairing *p, const struct id_column *ids) {
    context *ctx = p->pool.ctx;
    const int64_t *origin = p->observations->origin;
    struct buffer own = {.ctx = ctx};
    for (int64_t i = 0; i < p->observations->layout.count; i++)
        if (i == 0 || origin[i] != origin[i - 1])
            buffer_append(&own, ids->cells[i], strlen(ids->cells[i]) + 1);
    struct layout bytes = {0};
    bool ok = layout_from_count(&p->pool, (int64_t)own.size, &bytes);
    char *text = NEW(&p->pool, bytes.total, char);
    const char **all = NEW(&p->pool, p->rows, const char *);
    ok = agree(ctx) && ok;
    if (ok && own.size > 0)
        memcpy(text + bytes.first, own.data, own.size);
    buffer_release(&own);
    for (int rank = 0; ok && rank < ctx->ranks; rank++)
        broadcast(ctx, text + bytes.starts[rank], bytes.starts[rank + 1] - bytes.starts[rank],
                  rank);
    if (ok)
        lookup_set_ids(&p->schema->pool, texts_unpack(text, p->rows, all), p->lookup);
    return agree(ctx);
}

static struct excerpt show_id(const char *id) {
    return show_text(id, strlen(id));
}

/* Collective. Why the ids of both sides were not matched; or "". */
static const char *explain(struct pairing *p, const struct id_column *ids) {
    context *ctx = p->pool.ctx;
    const struct layout *layout = &p->observations->layout;
    if (!ids->cells || !p->lookup->ids || ids->found > 0)
        return "";
    struct excerpt first = show_id(layout_owns(layout, 0) ? ids->cells[0] : "");
    broadcast(ctx, &first, sizeof first, layout_owner(layout, ctx->ranks, 0));
    const char *text = pool_format(
        &p->pool, "its ids, which start with '%s', are none of those of %s, which start with '%s'",
        show_id(p->lookup->ids[0]).text, ids->file, first.text);
    return text ? text : "";
}

/* Collective. How many of the matrix's rows the cells name. */
static int64_t count_named(struct pairing *p, const char *const *cells) {
    double *named = NEW(&p->pool, p->lookup->size, double);
    if (!agree(p->pool.ctx))
        return 0;
    for (int64_t i = 0; i < p->observations->layout.count; i++) {
        int64_t row = name_find(&p->lookup->index, cells[i], true);
        if (row >= 0)
            named[row] = 1;
    }
    max_across(p->pool.ctx, named, p->lookup->size);
    int64_t count = 0;
    for (int64_t row = 0; row < p->lookup->size; row++)
        count += named[row] > 0;
    return count;
}

/* Collective. Advice on an ignored column that holds the matrix's ids in another order; or "". */
static const char *find_forgotten_ids(struct pairing *p) {
    const struct input *inputs = p->binding->inputs;
    for (int file = FILE_DATA; p->lookup->ids && file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < inputs[file].header.count; i++) {
            struct id_column ids;
            if (!inputs[file].fields[i].compared || field_holds_ids(&inputs[file], i) ||
                !survey(p, file, i, &ids) || ids.in_place == ids.found ||
                2 * count_named(p, ids.cells) <= min64(p->lookup->size, p->rows))
                continue;
            const char *text = pool_format(
                &p->pool, "%s of %s holds its ids in another order; name that column with --id",
                header_show(&inputs[file].header, i).text, ids.file);
            return text ? text : "";
        }
    return "";
}

static bool pair_by_position(struct pairing *p, const struct id_column *ids) {
    context *ctx = p->pool.ctx;
    const struct lookup *lookup = p->lookup;
    const char *why = explain(p, ids);
    const char *forgotten = find_forgotten_ids(p);
    if (!agree(ctx))
        return false;
    if (lookup->size != p->rows)
        return fail(
            ctx, MERCER_ERROR_INPUT,
            "the matrix %s is of another size: it has %lld rows, but %s has %lld; they pair "
            "by position%s%s; %s",
            lookup->name, (long long)lookup->size, p->observations->name, (long long)p->rows,
            *why ? ", as " : "", why,
            *forgotten ? forgotten : "give it a row for each, or give both the same ids");
    if (*forgotten)
        warning(ctx,
                "the matrix %s pairs with the rows by position, though %s, or add by=position "
                "after its file= if the order is right",
                lookup->name, forgotten);
    else if (*why)
        warning(
            ctx,
            "the matrix %s pairs with the rows by position, as %s; spell them alike to match by "
            "id, or add by=position after its file= if the order is right",
            lookup->name, why);
    return !ids->cells || ids->found > 0 || adopt_ids(p, ids);
}

static bool pair_matrix(struct pairing *p, bool by_position) {
    context *ctx = p->pool.ctx;
    struct lookup *lookup = p->lookup;
    const char *const *own = matrix_file_ids(lookup->matrix);
    own = by_position ? NULL : own ? own : matrix_file_names(lookup->matrix);
    bool counted =
        own && !matrix_file_id_path(lookup->matrix) && count_rows(ctx, lookup->size, own, NULL);
    if (own)
        lookup_set_ids(&p->schema->pool, own, lookup);
    struct id_column ids;
    if (!agree(ctx) || !choose_ids(p, counted, &ids))
        return false;
    bool same_size = lookup->size == p->rows;
    bool in_order = same_size && ids.in_place == p->observations->layout.total;
    lookup->id_column = ids.item;
    lookup->by_id = ids.found > 0 && !(in_order && ids.repeated > 0);
    if (lookup->by_id && (counted || ids.counter) && same_size && !in_order)
        warning(ctx,
                "the matrix %s is matched by id, though the labels of %s only count its rows; add "
                "by=position after its file= if both have one order",
                lookup->name, counted ? lookup->name : ids.file);
    if (counted && !lookup->by_id)
        lookup->ids = NULL;
    return lookup->by_id || pair_by_position(p, &ids);
}

void lookups_watch_ignored(const struct schema *schema, const struct lookup_request *requests,
                           struct binding *binding) {
    bool wanted = false;
    for (int64_t k = 0; k < schema->lookup_count; k++)
        wanted = wanted || (requests[k].file && !requests[k].by_position);
    bool table = schema->kind == POINTS_DENSE && !schema->columns->libsvm;
    for (int file = table ? FILE_DATA : FILE_TARGETS; wanted && file <= FILE_TARGETS; file++) {
        struct input *input = &binding->inputs[file];
        for (int64_t i = 0, room = MOST_IGNORED; room > 0 && i < input->header.count; i++)
            if (input->fields[i].column->role == ROLE_DROP) {
                input->fields[i].compared = true;
                room--;
            }
        input_plan(input);
    }
}

bool lookups_pair(struct schema *schema, const struct lookup_request *requests,
                  const struct binding *binding, const struct dataset *observations, int64_t rows) {
    bool ok = true;
    for (int64_t k = 0; ok && k < schema->lookup_count; k++) {
        struct pairing pairing = {{.ctx = schema->pool.ctx}, schema, binding, observations, rows,
                                  &schema->lookups[k]};
        ok = !requests[k].file || pair_matrix(&pairing, requests[k].by_position);
        pool_release(&pairing.pool);
    }
    return ok;
}
