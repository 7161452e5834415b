#include "data/lookup/matrix_ids.h"

#include "data/ids.h"
#include "data/read/join/pairing.h"

struct chooser {
    struct pool pool;
    struct schema *schema;
    struct binding *binding;
    const struct dataset *observations;
    int64_t rows;
    struct lookup *lookup;
};

void matrix_ids_plan(const struct lookup_request *requests, struct binding *binding) {
    const struct schema *schema = binding->schema;
    bool wanted = false;
    for (int64_t k = 0; k < schema->lookup_count; k++)
        wanted = wanted || requests[k].file;
    if (!wanted)
        return;
    for (int file = schema_first_table(schema); file <= FILE_TARGETS; file++) {
        struct input *input = &binding->inputs[file];
        for (int64_t i = 0; i < input->header.count; i++)
            if (column_holds_ids(input, i) || column_may_hide_ids(input, i))
                id_list_plan(input, i);
        input_plan(input);
    }
}

static int64_t item_of(const struct chooser *chooser, const struct input *input, int64_t column) {
    if (input == &chooser->binding->inputs[FILE_DATA] && column == 0 && input->header.row_labels)
        return ID_IN_LABELS;
    return input->fields[column].column - chooser->schema->columns->items;
}

/* The column of by=COL, or else those that hold ids by their roles; or the `hidden` others. */
static bool is_listed(const struct chooser *chooser, const struct input *input, int64_t column,
                      bool hidden) {
    const struct picks *by = &chooser->lookup->columns;
    if (by->count > 0)
        return input->fields[column].column == &chooser->schema->columns->items[by->columns[0]];
    if (hidden)
        return input->access == ACCESS_SEQUENTIAL && input->fields[column].compared &&
               !column_holds_ids(input, column);
    return column_holds_ids(input, column);
}

static bool read_lists(struct chooser *chooser, bool hidden, struct id_lists *lists) {
    const struct dataset *observations = chooser->observations;
    *lists = (struct id_lists){0};
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++) {
        struct input *input = &chooser->binding->inputs[file];
        struct picks picks = {.columns = NEW(&chooser->pool, input->header.count, int64_t)};
        if (picks.columns)
            for (int64_t i = 0; i < input->header.count; i++)
                if (is_listed(chooser, input, i, hidden))
                    picks.columns[picks.count++] = i;
        if (!id_lists_read(&chooser->pool, input, &observations->layout, observations->origin,
                           picks, lists))
            return false;
    }
    return true;
}

static const char *by_cure(struct pool *pool, const struct id_list *matrix,
                           const struct id_list *rows) {
    (void)matrix;
    return pool_format(pool, "by=%s after the matrix's file=",
                       header_option(&rows->input->header, rows->column).text);
}

/* DATA's ids become those of the matrix's rows, so that new rows can name them. */
static bool adopt_ids(struct chooser *chooser, const struct id_list *list) {
    struct lookup *lookup = chooser->lookup;
    int64_t count = list->layout->count;
    bool *leading = NEW(&chooser->pool, count, bool);
    if (!agree(chooser->pool.ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        leading[i] = dataset_starts_origin(chooser->observations, i);
    lookup->id_column = item_of(chooser, list->input, list->column);
    lookup->full_ids = NULL;
    return ids_gather(&chooser->schema->pool, count, list->ids, leading, &lookup->size,
                      &lookup->ids);
}

/* NULL if all only count the rows. */
static const struct id_list *first_real_ids(struct id_lists lists) {
    for (int64_t i = 0; i < lists.count; i++)
        if (!lists.items[i].default_labels)
            return &lists.items[i];
    return NULL;
}

static bool pair_by_position(struct chooser *chooser, struct pairing pairing, bool stated) {
    context *ctx = chooser->pool.ctx;
    struct lookup *lookup = chooser->lookup;
    const struct id_list *own = first_real_ids(pairing.sought);
    if (!read_lists(chooser, true, &pairing.sought) || !pairing_check_position(ctx, &pairing))
        return false;
    if (!pairing.same_size)
        return fail(
            ctx, MERCER_ERROR_INPUT,
            "the matrix %s is of another size: it has %lld rows, but %s has %lld; they pair "
            "by position, so give it a row for each, or give both the same ids",
            lookup->name, (long long)lookup->size, chooser->observations->name,
            (long long)chooser->rows);
    const char *id_path = source_id_path(&chooser->pool, lookup->name);
    if (own && id_path && !lookup->ids && !stated)
        fail(ctx, MERCER_ERROR_INPUT,
             "%s has ids, but those of the matrix %s are not in %s; put that file there%s",
             own->file, lookup->name, id_path, pairing.position_cure);
    if (pairing.known.count > 0 && pairing.known.items[0].default_labels)
        lookup->ids = NULL;
    lookup->training_rows_only = !stated;
    if (!agree(ctx))
        return false;
    return !own || adopt_ids(chooser, own);
}

static bool copy_ids(struct pool *pool, struct lookup *lookup) {
    const char *const *ids = matrix_file_ids(lookup->matrix);
    const char *const *full_ids = matrix_file_full_ids(lookup->matrix);
    if (!ids)
        ids = matrix_file_names(lookup->matrix);
    if (ids)
        lookup->ids = texts_copy(pool, lookup->size, ids);
    if (full_ids)
        lookup->full_ids = texts_copy(pool, lookup->size, full_ids);
    return agree(pool->ctx);
}

static bool choose(struct chooser *chooser, const struct lookup_request *request) {
    context *ctx = chooser->pool.ctx;
    struct lookup *lookup = chooser->lookup;
    bool same_size = lookup->size == chooser->rows;
    struct id_list own;
    struct pairing pairing = {.known = {.items = &own},
                              .stated = request->cols != NULL,
                              .same_size = same_size,
                              .id_cure = by_cure,
                              .position_cure = ""};
    if (same_size)
        pairing.position_cure =
            ", or add by=position after the matrix's file= if the rows are in the same order";
    if (lookup->columns.count > 1)
        return fail(ctx, MERCER_ERROR_USAGE, "--kernel: by= takes one column, not %lld",
                    (long long)lookup->columns.count);
    if (!request->by_position && !copy_ids(&chooser->schema->pool, lookup))
        return false;
    if (pairing.stated && !lookup->ids)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "the matrix %s has no ids for by=%s to look up; give it row labels or a header",
                    lookup->name, request->cols);
    if (lookup->ids) {
        pairing.known.count = 1;
        if (!id_list_of_matrix(&chooser->pool, lookup, &own))
            return false;
    }
    if (!read_lists(chooser, false, &pairing.sought))
        return false;
    struct id_match match;
    if (!pairing_by_id(&chooser->pool, &pairing, &match))
        return false;
    lookup->id_column = ID_IN_LABELS;
    if (!match.known)
        return pair_by_position(chooser, pairing, request->by_position);
    lookup->by_id = true;
    lookup->id_column = item_of(chooser, match.sought->input, match.sought->column);
    return true;
}

bool matrix_ids_choose(struct schema *schema, const struct lookup_request *requests,
                       struct binding *binding, const struct dataset *observations, int64_t rows) {
    bool ok = true;
    for (int64_t k = 0; ok && k < schema->lookup_count; k++) {
        struct chooser chooser = {.pool = {.ctx = schema->pool.ctx},
                                  .schema = schema,
                                  .binding = binding,
                                  .observations = observations,
                                  .rows = rows,
                                  .lookup = &schema->lookups[k]};
        if (requests[k].file)
            ok = choose(&chooser, &requests[k]);
        pool_release(&chooser.pool);
    }
    return ok;
}
