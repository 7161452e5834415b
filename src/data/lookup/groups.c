#include "data/lookup/groups.h"

#include "core/collective.h"
#include "core/random.h"
#include "core/text/text.h"
#include "data/ids.h"

#include <string.h>

struct input_column binding_find(const struct binding *binding, int64_t item) {
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < binding->inputs[file].header.count; i++)
            if (binding->inputs[file].fields[i].column == &binding->schema->columns->items[item])
                return (struct input_column){.file = file,
                                             .field = &binding->inputs[file].fields[i]};
    return (struct input_column){0};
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
        if (!input_text_is_missing(cursor.input, text)) {
            hashes[i] = hash_cell(hashes[i], text, cursor.input->decimal_comma);
            continue;
        }
        bool recorded = cursor_has_record(&cursor);
        if (recorded && binding->missing == MISSING_REFUSE)
            return fail(data->pool.ctx, MERCER_ERROR_INPUT,
                        "%s: the group is missing; say --missing drop to leave such rows out, or "
                        "--missing mean to put each in a group of its own",
                        show_place(&cursor, column.field).text);
        if (recorded && binding->missing == MISSING_DROP)
            data->usable[i] = false;
        hashes[i] = random_bits(random_bits(alone, data->origin[i]), cursor.line);
    }
    return true;
}

/* Numbers are spelt by their values, as they are compared so. */
static bool append_cell(struct buffer *label, const char *cell, bool decimal_comma, char end) {
    double value = 0;
    struct short_text number;
    bool plain = *cell != '0' && !cell[strspn(cell, "0123456789")] && strlen(cell) <= 15;
    if (!plain && label_value(cell, decimal_comma, &value)) {
        number = show_number(value + 0);
        cell = number.text;
    }
    return buffer_append(label, cell, strlen(cell)) && buffer_append(label, &end, 1);
}

/* Each row's cells with colons between them, or "" where one is missing. They lie in `text`. NULL
 * on failure. */
static const char **label_rows(struct pool *pool, const struct binding *binding,
                               const struct lookup *lookup, int64_t count, struct buffer *text) {
    int64_t width = lookup->columns.count;
    const char ***cells = NEW(pool, width, const char **);
    const struct input **inputs = NEW(pool, width, const struct input *);
    const char **labels = NEW(pool, count, const char *);
    bool ok = cells && inputs && labels;
    for (int64_t j = 0; ok && j < width; j++) {
        struct input_column column = binding_find(binding, lookup->columns.columns[j]);
        inputs[j] = &binding->inputs[column.file];
        cells[j] = input_texts(pool, inputs[j], column.field - inputs[j]->fields);
        ok = cells[j] != NULL;
    }
    for (int64_t i = 0; ok && i < count; i++) {
        bool missing = false;
        for (int64_t j = 0; j < width; j++)
            missing = missing || input_text_is_missing(inputs[j], cells[j][i]);
        if (missing) {
            ok = buffer_append(text, "", 1);
            continue;
        }
        for (int64_t j = 0; ok && j < width; j++)
            ok = append_cell(text, cells[j][i], inputs[j]->decimal_comma,
                             j + 1 < width ? ':' : '\0');
    }
    if (!ok)
        return NULL;
    return texts_unpack(text->data, count, labels);
}

/* Counts the rows in groups that no fitted row had, and refuses a group that is only misspelt. */
static void check_new_rows(struct binding *binding, const struct lookup *lookup,
                           const struct dataset *data) {
    struct pool pool = {.ctx = data->pool.ctx};
    struct buffer text = {.ctx = pool.ctx};
    struct input_column column = binding_find(binding, lookup->columns.columns[0]);
    struct cursor cursor = {.input = &binding->inputs[column.file]};
    const char **labels = label_rows(&pool, binding, lookup, data->layout.count, &text);
    bool ok = labels != NULL;
    for (int64_t i = 0; ok && i < data->layout.count; i++) {
        cursor_advance(&cursor);
        if (!*labels[i] || name_find(&lookup->groups, labels[i], true) != NAME_ABSENT)
            continue;
        int64_t twin = name_find(&lookup->groups, labels[i], false);
        struct new_label label = {.kind = LABEL_GROUP,
                                  .text = labels[i],
                                  .twin = twin >= 0 ? lookup->ids[twin] : NULL,
                                  .consequence = "same() predicts its effect as 0"};
        ok = binding_note_unseen(binding, &cursor, column.field, label);
    }
    buffer_release(&text);
    pool_release(&pool);
}

bool groups_find(struct binding *binding, const struct lookup *lookup, struct dataset *data,
                 double *codes) {
    uint64_t *hashes = NEW(&data->pool, data->layout.count, uint64_t);
    bool ok = hashes != NULL;
    for (int64_t j = 0; ok && j < lookup->columns.count; j++)
        ok = hash_column(binding, binding_find(binding, lookup->columns.columns[j]), data, hashes);
    for (int64_t i = 0; ok && i < data->layout.count; i++)
        codes[i] = code_of_hash(hashes[i]);
    pool_free(&data->pool, hashes);
    if (ok && !binding->training && lookup->ids)
        check_new_rows(binding, lookup, data);
    return agree(data->pool.ctx);
}

static bool remember(struct pool *pool, struct schema *schema, const struct layout *layout,
                     const char **labels, const bool *fit, struct lookup *lookup) {
    int64_t *firsts = NEW(pool, layout->count, int64_t);
    bool *leading = NEW(pool, layout->count, bool);
    struct id_index index;
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        if (!fit[i])
            labels[i] = "";
    if (!id_index_create(pool, layout, labels, firsts, &index))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        leading[i] = firsts[i] == layout->first + i;
    if (ids_gather(&schema->pool, layout->count, labels, leading, &lookup->size, &lookup->ids))
        lookup_index_groups(&schema->pool, lookup);
    return agree(pool->ctx);
}

/* Every rank has all the groups, and so comes to the same verdict. */
static bool check_spellings(const struct binding *binding, const struct lookup *lookup) {
    struct input_column column = binding_find(binding, lookup->columns.columns[0]);
    const struct input *input = &binding->inputs[column.file];
    if (binding->exact_labels || !input->path)
        return true;
    for (int64_t i = 0; i < lookup->size; i++)
        if (name_find(&lookup->groups, lookup->ids[i], false) == NAME_REPEATED)
            return fail(input->pool.ctx, MERCER_ERROR_INPUT,
                        "%s: the group '%.200s' of %s differs from another only in case or "
                        "padding; spell them alike, or give --exact-labels if they are different",
                        input->header.file, lookup->ids[i], show_field(input, column.field).text);
    return true;
}

bool groups_remember(struct schema *schema, const struct binding *binding,
                     const struct layout *layout, const bool *fit) {
    bool ok = true;
    for (int64_t k = 0; ok && k < schema->lookup_count; k++) {
        struct lookup *lookup = &schema->lookups[k];
        if (lookup->path)
            continue;
        struct pool pool = {.ctx = schema->pool.ctx};
        struct buffer text = {.ctx = pool.ctx};
        const char **labels = label_rows(&pool, binding, lookup, layout->count, &text);
        ok = remember(&pool, schema, layout, labels, fit, lookup) &&
             check_spellings(binding, lookup);
        buffer_release(&text);
        pool_release(&pool);
    }
    return ok;
}
