#include "data/lookup/codes.h"

#include "core/collective.h"
#include "core/random.h"
#include "io/reader.h"

#include <stdio.h>
#include <string.h>

/* A column of one of the inputs; `field` is NULL where they have none. */
struct input_column {
    int file;
    struct field *field;
};

static struct input_column find_item(const struct binding *binding, int64_t item) {
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < binding->inputs[file].header.count; i++)
            if (binding->inputs[file].fields[i].column == &binding->schema->columns->items[item])
                return (struct input_column){file, &binding->inputs[file].fields[i]};
    return (struct input_column){0};
}

/* The ids as training had them, or else the last that --id names. Row labels in place of a named
 * column could be mere counts. */
static struct input_column find_ids(const struct binding *binding, const struct lookup *lookup) {
    const struct input *inputs = binding->inputs;
    struct input_column ids = {0};
    if (!lookup->ids || (binding->training && !lookup->by_id))
        return ids;
    if (lookup->id_column != ID_IN_LABELS)
        ids = find_item(binding, lookup->id_column);
    else if (inputs[FILE_DATA].header.row_labels)
        return (struct input_column){FILE_DATA, inputs[FILE_DATA].fields};
    for (int file = FILE_DATA; !ids.field && file <= FILE_TARGETS; file++)
        for (int64_t i = inputs[file].header.row_labels;
             inputs[file].fields && i < inputs[file].header.count; i++)
            if (inputs[file].fields[i].id_position >= 0)
                ids = (struct input_column){file, &inputs[file].fields[i]};
    return ids;
}

bool codes_plan(struct binding *binding) {
    const struct schema *schema = binding->schema;
    const char *file = binding->inputs[FILE_DATA].header.file;
    context *ctx = schema->pool.ctx;
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        const struct lookup *lookup = &schema->lookups[k];
        struct field *ids = find_ids(binding, lookup).field;
        if (ids)
            ids->compared = true;
        else if (lookup->by_id)
            return fail(ctx, MERCER_ERROR_INPUT,
                        "%s has no ids, by which to find its rows in the matrix %s; give them as "
                        "the training rows had them, in %s",
                        file, lookup->name,
                        lookup->id_column == ID_IN_LABELS
                            ? "a first column of row labels"
                            : columns_show(schema->columns, lookup->id_column).text);
        else if (lookup->path)
            warning(ctx,
                    "the rows of %s are taken for the %lld rows of the matrix %s, in order, as no "
                    "ids match them",
                    file, (long long)lookup->size, lookup->name);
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

bool codes_check_count(const struct binding *binding, int64_t rows) {
    for (int64_t k = 0; k < binding->schema->lookup_count; k++) {
        const struct lookup *lookup = &binding->schema->lookups[k];
        if (lookup->path && !find_ids(binding, lookup).field && rows < lookup->size)
            return refuse_count(binding, lookup, "fewer");
    }
    return true;
}

/* A normal number with 62 of the hash's bits, so that among a million groups two share a code once
 * in ten million runs. This is part of the model format. */
static double code_of_hash(uint64_t hash) {
    uint64_t bits = (hash & ~(UINT64_C(1) << 62U)) | UINT64_C(1) << 61U;
    double code = 0;
    memcpy(&code, &bits, sizeof code);
    return code;
}

static uint64_t hash_cell(uint64_t hash, const char *text, bool decimal_comma) {
    double value = 0;
    int64_t bits = 0;
    if (!label_value(text, decimal_comma, &value))
        return random_bits(random_stream(hash, text), 0);
    value += 0; /* -0 is 0 */
    memcpy(&bits, &value, sizeof bits);
    return random_bits(random_bits(hash, -1), bits);
}

/* Without a group, a row is in one of its own, whose effect is the mean of all groups': zero. */
static bool hash_column(struct binding *binding, struct input_column column, struct dataset *data,
                        uint64_t *hashes) {
    struct cursor cursor = {.input = &binding->inputs[column.file]};
    uint64_t alone = random_stream(binding->training, "no group");
    for (int64_t i = 0; i < data->layout.count; i++) {
        cursor_advance(&cursor);
        const char *text = cursor.texts[column.field->text_slot];
        if (!cell_is_missing(text)) {
            hashes[i] = hash_cell(hashes[i], text, cursor.input->decimal_comma);
            continue;
        }
        bool recorded = cursor.line > 0;
        if (recorded && binding->missing == MISSING_REFUSE)
            return fail(data->pool.ctx, MERCER_ERROR_INPUT,
                        "%s: the group is missing; say --missing drop to leave such rows out, or "
                        "--missing mean to put each in a group of its own",
                        show_place(&cursor, column.field).text);
        data->usable[i] = data->usable[i] && !(recorded && binding->missing == MISSING_DROP);
        hashes[i] = random_bits(random_bits(alone, data->origin[i]), cursor.line);
    }
    return true;
}

static bool find_groups(struct binding *binding, const struct lookup *lookup, struct dataset *data,
                        double *codes) {
    uint64_t *hashes = NEW(&data->pool, data->layout.count, uint64_t);
    bool ok = hashes != NULL;
    for (int64_t j = 0; ok && j < lookup->columns.count; j++)
        ok = hash_column(binding, find_item(binding, lookup->columns.columns[j]), data, hashes);
    for (int64_t i = 0; ok && i < data->layout.count; i++)
        codes[i] = code_of_hash(hashes[i]);
    pool_free(&data->pool, hashes);
    return agree(data->pool.ctx);
}

static bool refuse_repeat(context *ctx, const struct lookup *lookup, const char *id) {
    long long rows[2] = {0};
    for (int64_t i = 0, count = 0; count < 2 && i < lookup->size; i++)
        if (strcmp(lookup->ids[i], id) == 0)
            rows[count++] = i + 1;
    return fail(ctx, MERCER_ERROR_INPUT,
                "rows %lld and %lld of the matrix %s both have the id '%s'; make the ids distinct",
                rows[0], rows[1], lookup->name, show_text(id, strlen(id)).text);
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
    if (absent > 0)
        snprintf(message, sizeof message, "%.1300s is missing from the matrix %.400s%s; %s", first,
                 lookup->name, others,
                 drop ? "such rows are neither fitted nor predicted"
                      : "give a matrix that has all ids, or say --missing drop to leave such rows "
                        "out");
    if (drop)
        binding_warn(binding, NOTICE_ID, message);
    else if (absent > 0)
        fail(ctx, MERCER_ERROR_INPUT, "%s", message);
    return agree(ctx);
}

static bool find_rows_by_id(struct binding *binding, const struct lookup *lookup,
                            struct input_column ids, struct dataset *data, double *codes) {
    context *ctx = data->pool.ctx;
    struct cursor cursor = {.input = &binding->inputs[ids.file]};
    char first[MESSAGE_SIZE] = "";
    int64_t absent = 0;
    for (int64_t i = 0; i < data->layout.count; i++) {
        cursor_advance(&cursor);
        const char *id = cursor.texts[ids.field->text_slot];
        int64_t row = *id ? name_find(&lookup->index, id, true) : NAME_ABSENT;
        int64_t own = data->origin[i];
        if (row == NAME_REPEATED && !lookup->by_id && own < lookup->size &&
            strcmp(id, lookup->ids[own]) == 0)
            row = own;
        if (row == NAME_REPEATED)
            refuse_repeat(ctx, lookup, id);
        if (row == NAME_ABSENT && cursor.line > 0 && absent++ == 0)
            snprintf(first, sizeof first, "%s, %s %lld: the id '%s'", cursor.input->header.file,
                     cursor.input->access == ACCESS_SEQUENTIAL ? "line" : "row",
                     (long long)cursor.line, show_text(id, strlen(id)).text);
        data->usable[i] = data->usable[i] && row >= 0;
        codes[i] = (double)max64(row, 0);
        if (row == NAME_REPEATED)
            break;
    }
    return agree(ctx) && report_absent(binding, lookup, absent, first);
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
        ok = (lookup->path ? find_rows : find_groups)(binding, lookup, data,
                                                      binding->codes + k * data->layout.count);
    }
    return ok;
}
