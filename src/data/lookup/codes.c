#include "data/lookup/codes.h"

#include "core/collective.h"
#include "data/lookup/groups.h"
#include "data/read/join/id_match.h"

#include <stdio.h>
#include <string.h>

/* The last column with an id in the first file that has one. Row labels could be mere counts. */
static struct input_column last_named_id(const struct binding *binding) {
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++) {
        const struct input *input = &binding->inputs[file];
        for (int64_t i = input->header.count - 1; i >= input->header.row_labels; i--)
            if (input->fields[i].id_position >= 0)
                return (struct input_column){.file = file, .field = &input->fields[i]};
    }
    return (struct input_column){0};
}

/* The ids as training had them, or else those that --id names. */
static struct input_column find_ids(const struct binding *binding, const struct lookup *lookup) {
    const struct input *data = &binding->inputs[FILE_DATA];
    struct input_column ids = {0};
    if (!lookup->path || !lookup->ids || (binding->training && !lookup->by_id))
        return ids;
    if (lookup->id_column != ID_IN_LABELS)
        ids = binding_find(binding, lookup->id_column);
    else if (data->header.row_labels)
        return (struct input_column){.file = FILE_DATA, .field = data->fields};
    if (!ids.field)
        ids = last_named_id(binding);
    return ids;
}

bool codes_plan(struct binding *binding) {
    const struct schema *schema = binding->schema;
    const char *file = binding->inputs[FILE_DATA].header.file;
    context *ctx = schema->pool.ctx;
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        const struct lookup *lookup = &schema->lookups[k];
        struct input_column ids = find_ids(binding, lookup);
        struct input *input = &binding->inputs[ids.file];
        if (ids.field)
            id_list_plan(input, ids.field - input->fields);
        else if (lookup->by_id)
            return fail(ctx, MERCER_ERROR_INPUT,
                        "%s has no ids, by which to find its rows in the matrix %s; give them as "
                        "the training rows had them, in %s",
                        file, lookup->name,
                        lookup->id_column == ID_IN_LABELS
                            ? "a first column of row labels"
                            : columns_show(schema->columns, lookup->id_column).text);
        else if (lookup->training_rows_only)
            return fail(
                ctx, MERCER_ERROR_INPUT,
                "%s has no ids, by which to find its rows in the matrix %s; fit and predict "
                "with --id, or if it has all of the matrix's rows in order, fit with "
                "by=position after the matrix's file=",
                file, lookup->name);
        else if (lookup->path && !binding_is_quiet(binding))
            note(ctx, "the rows of %s are taken for the %lld rows of the matrix %s, in order", file,
                 (long long)lookup->size, lookup->name);
    }
    return true;
}

static bool refuse_count(const struct binding *binding, const struct lookup *lookup,
                         const char *comparison) {
    return fail(binding->schema->pool.ctx, MERCER_ERROR_INPUT,
                "%s has %s rows than the %lld of the matrix %s, with which it pairs by position; "
                "give all of the matrix's rows in order, or fit and predict with ids",
                binding->inputs[FILE_DATA].header.file, comparison, (long long)lookup->size,
                lookup->name);
}

bool codes_finish(const struct binding *binding, int64_t rows) {
    for (int64_t k = 0; k < binding->schema->lookup_count; k++) {
        const struct lookup *lookup = &binding->schema->lookups[k];
        if (lookup->path && !find_ids(binding, lookup).field && rows < lookup->size)
            return refuse_count(binding, lookup, "fewer");
    }
    return true;
}

/* Collective. `first` names this rank's first id that the matrix lacks. */
static bool report_absent(struct binding *binding, const struct lookup *lookup, int64_t absent,
                          const char *first) {
    context *ctx = binding->schema->pool.ctx;
    long long all = count_across(ctx, absent);
    char others[64] = "";
    char message[MESSAGE_SIZE] = "";
    bool drop = binding->missing == MISSING_DROP;
    if (all > 1)
        snprintf(others, sizeof others, ", and so are those of %s%lld more rows",
                 binding->training ? "" : "at least ", all - 1);
    const char *ending =
        "give a matrix that has all ids, or say --missing drop to leave such rows out";
    if (drop)
        ending = "such rows are neither fitted nor predicted";
    if (absent > 0)
        snprintf(message, sizeof message, "%.1300s is missing from the matrix %.400s%s; %s", first,
                 lookup->name, others, ending);
    if (drop)
        binding_warn(binding, NOTICE_ID, message);
    else if (absent > 0)
        fail(ctx, MERCER_ERROR_INPUT, "%s", message);
    return agree(ctx);
}

/* After a fit by position an id may repeat, so a row that is where the matrix has its id is taken
 * out of the search. */
static bool is_in_place(const struct lookup *lookup, const char *id, int64_t row) {
    return !lookup->by_id && row < lookup->size && *id && strcmp(id, lookup->ids[row]) == 0;
}

static bool match_ids(struct pool *pool, const struct lookup *lookup, struct id_list *sought,
                      struct id_match *match) {
    struct id_list *known = NEW(pool, 1, struct id_list);
    const char **ids = NEW(pool, sought->layout->count, const char *);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < sought->layout->count; i++)
        ids[i] = is_in_place(lookup, sought->ids[i], sought->origin[i]) ? "" : sought->ids[i];
    sought->ids = ids;
    if (lookup->columns.count > 0 || !lookup->by_id)
        sought->full_ids = NULL;
    return id_list_of_matrix(pool, lookup, known) &&
           id_match_create(pool, known, sought, false, match) &&
           id_match_check(pool->ctx, match, "");
}

static bool find_rows_by_id(struct binding *binding, const struct lookup *lookup,
                            struct input_column ids, struct dataset *data, double *codes) {
    struct pool pool = {.ctx = data->pool.ctx};
    struct input *input = &binding->inputs[ids.file];
    struct picks column = {.count = 1, .columns = &(int64_t){ids.field - input->fields}};
    struct id_list sought;
    struct id_match match;
    bool ok = id_list_read(&pool, input, &data->layout, data->origin, column, &sought) &&
              match_ids(&pool, lookup, &sought, &match);
    struct cursor cursor = {.input = input};
    char first[MESSAGE_SIZE] = "";
    int64_t absent = 0;
    for (int64_t i = 0; ok && i < data->layout.count; i++) {
        cursor_advance(&cursor);
        bool in_place = is_in_place(lookup, cursor.texts[ids.field->text_slot], data->origin[i]);
        int64_t row = in_place ? data->origin[i] : match.rows[i];
        const char *id = match.sought_ids[i];
        bool is_absent = row < 0 && cursor_has_record(&cursor);
        if (is_absent && absent == 0)
            snprintf(first, sizeof first, "%s, %s %lld: the id '%s'", sought.file,
                     input_unit(input), (long long)cursor.line, show_text(id, strlen(id)).text);
        if (is_absent)
            absent++;
        if (row < 0)
            data->usable[i] = false;
        codes[i] = (double)max64(row, 0);
    }
    pool_release(&pool);
    return ok && report_absent(binding, lookup, absent, first);
}

static bool find_rows(struct binding *binding, const struct lookup *lookup, struct dataset *data,
                      double *codes) {
    struct input_column ids = find_ids(binding, lookup);
    if (ids.field)
        return find_rows_by_id(binding, lookup, ids, data, codes);
    int64_t count = data->layout.count;
    for (int64_t i = 0; i < count; i++)
        codes[i] = (double)data->origin[i];
    if (count > 0 && data->origin[count - 1] >= lookup->size)
        refuse_count(binding, lookup, "more");
    return agree(data->pool.ctx);
}

bool codes_find(struct binding *binding, struct dataset *data) {
    const struct schema *schema = binding->schema;
    if (schema->lookup_count == 0)
        return true;
    binding->codes = NEW(&data->pool, schema->lookup_count * data->layout.count, double);
    bool ok = agree(data->pool.ctx);
    for (int64_t k = 0; ok && k < schema->lookup_count; k++) {
        const struct lookup *lookup = &schema->lookups[k];
        double *codes = binding->codes + k * data->layout.count;
        if (lookup->path)
            ok = find_rows(binding, lookup, data, codes);
        else
            ok = groups_find(binding, lookup, data, codes);
    }
    return ok;
}
