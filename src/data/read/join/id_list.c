#include "data/read/join/id_list.h"

#include "core/collective.h"
#include "core/text/text.h"

#include <stdlib.h>
#include <string.h>

bool column_holds_ids(const struct input *input, int64_t column) {
    if (column < input->plink.ids)
        return column == input->plink.ids - 1;
    return input->fields[column].id_position >= 0 || (column == 0 && input->header.row_labels);
}

static bool follows_family(const struct input *input, int64_t column) {
    return input->plink.ids == 2 && column == 1;
}

void id_list_plan(struct input *input, int64_t column) {
    input->fields[column].compared = true;
    if (follows_family(input, column))
        input->fields[0].compared = true;
}

bool column_may_hide_ids(const struct input *input, int64_t column) {
    enum { MOST_IGNORED = 8, LEADING_COLUMNS = 64 };
    if (input->access != ACCESS_SEQUENTIAL || input->chunks.sparse || column >= LEADING_COLUMNS)
        return false;
    if (!field_is_ignored(&input->fields[column]))
        return column == 0 && input->fields[0].column->role == ROLE_FEATURE;
    int64_t earlier = 0;
    for (int64_t i = 0; i < column; i++)
        earlier += field_is_ignored(&input->fields[i]);
    return earlier < MOST_IGNORED;
}

/* An id with an empty part is empty. NULL on failure. */
static const char **join_cells(struct pool *pool, int64_t count, const char *const *left,
                               const char *const *right) {
    if (!left || !right)
        return NULL;
    int64_t bytes = 0;
    for (int64_t i = 0; i < count; i++)
        bytes += (int64_t)(strlen(left[i]) + strlen(right[i])) + 2;
    const char **joined = NEW(pool, count, const char *);
    char *next = NEW(pool, bytes, char);
    if (!joined || !next)
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        joined[i] = next;
        if (*left[i] && *right[i])
            next = stpcpy(stpcpy(stpcpy(next, left[i]), ":"), right[i]);
        next++;
    }
    return joined;
}

static bool counts_from(const struct id_list *list, int64_t start) {
    for (int64_t i = 0; i < list->layout->count; i++) {
        char *end = NULL;
        int64_t number = strtoll(list->ids[i], &end, 10);
        if (end == list->ids[i] || *end || number != id_list_row(list, i) + start)
            return false;
    }
    return true;
}

/* Collective. */
static bool counts_rows(context *ctx, const struct id_list *list) {
    return !any_across(ctx, !counts_from(list, 0)) || !any_across(ctx, !counts_from(list, 1));
}

bool id_list_read(struct pool *pool, struct input *input, const struct layout *layout,
                  const int64_t *origin, struct picks columns, struct id_list *list) {
    context *ctx = pool->ctx;
    int64_t first = columns.columns[0];
    bool labels = columns.count == 1 && first == 0 && input->header.row_labels;
    *list = (struct id_list){.file = input->header.file,
                             .title = "row labels",
                             .input = input,
                             .column = columns.columns[columns.count - 1],
                             .layout = layout,
                             .origin = origin,
                             .ids = input_texts(pool, input, first)};
    if (!labels)
        list->title = pool_format(pool, "%s", header_show(&input->header, first).text);
    for (int64_t j = 1; j < columns.count; j++) {
        if (!list->title)
            break;
        const char **cells = input_texts(pool, input, columns.columns[j]);
        list->ids = join_cells(pool, layout->count, list->ids, cells);
        list->title = pool_format(pool, "%s and %s", list->title,
                                  header_show(&input->header, columns.columns[j]).text);
    }
    if (columns.count == 1 && follows_family(input, first))
        list->full_ids = join_cells(pool, layout->count, input_texts(pool, input, 0), list->ids);
    if (input->given_labels) {
        list->file = input->given_labels;
        list->title = "ids";
        if (input->header.count > MATRIX_FULL_ID_FIELD)
            list->full_ids = input_texts(pool, input, MATRIX_FULL_ID_FIELD);
    }
    if (!agree(ctx))
        return false;
    list->counts_rows = counts_rows(ctx, list);
    list->default_labels = list->counts_rows && labels && !input->given_labels;
    return true;
}

bool id_lists_read(struct pool *pool, struct input *input, const struct layout *layout,
                   const int64_t *origin, struct picks columns, struct id_lists *lists) {
    struct id_list *items = NEW(pool, lists->count + columns.count, struct id_list);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < lists->count; i++)
        items[i] = lists->items[i];
    lists->items = items;
    for (int64_t j = 0; j < columns.count; j++) {
        struct picks one = {.count = 1, .columns = &columns.columns[j]};
        if (!id_list_read(pool, input, layout, origin, one, &items[lists->count++]))
            return false;
    }
    return true;
}

bool id_list_of_matrix(struct pool *pool, const struct lookup *lookup, struct id_list *list) {
    context *ctx = pool->ctx;
    struct layout *layout = NEW(pool, 1, struct layout);
    const char *file = pool_format(pool, "the matrix %s", lookup->name);
    if (!agree(ctx) || !layout_even(pool, lookup->size, layout))
        return false;
    *list = (struct id_list){
        .file = file, .title = "ids", .layout = layout, .ids = lookup->ids + layout->first};
    if (lookup->full_ids)
        list->full_ids = lookup->full_ids + layout->first;
    list->counts_rows = counts_rows(ctx, list);
    list->default_labels = list->counts_rows && !matrix_file_id_path(lookup->matrix);
    return true;
}

static int64_t line_of(struct input *input, int64_t row) {
    struct cursor cursor = {.input = input};
    for (int64_t i = 0; i <= row; i++)
        cursor_advance(&cursor);
    return cursor.line;
}

struct id_place id_list_locate(context *ctx, const struct id_list *list, const char *const *ids,
                               int64_t entry) {
    const struct layout *layout = list->layout;
    struct id_place place = {.number = entry + 1};
    if (layout_owns(layout, entry)) {
        if (list->input)
            place.number = line_of(list->input, entry - layout->first);
        const char *id = ids[entry - layout->first];
        place.id = show_text(id, strlen(id));
    }
    broadcast(ctx, &place, sizeof place, layout_owner(layout, ctx->ranks, entry));
    place.unit = list->input ? input_unit(list->input) : "row";
    return place;
}
