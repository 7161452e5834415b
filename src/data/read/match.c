#include "data/read/match.h"

#include <stdio.h>
#include <string.h>

struct matcher {
    struct pool pool;
    struct binding *binding;
    const struct schema_columns *columns;
    bool own_ids; /* --id replaces the schema's */
    bool *found;  /* per item of the schema */
    bool *taken;  /* per column of the input at hand */
};

/* The training columns that a file without names may repeat, in their order. */
enum column_set { ALL_COLUMNS, ALL_BUT_TARGETS, REQUIRED_COLUMNS, USED_COLUMNS, TARGETS_ONLY };

static bool has_target_file(const struct matcher *matcher) {
    return matcher->binding->inputs[FILE_TARGETS].header.count > 0;
}

/* The training file that a test input stands for. */
static bool is_precomputed(const struct matcher *matcher) {
    return matcher->binding->schema->kind->matrix_rows;
}

/* The training file that a test input stands for, and its first item. */
static const struct header *training_header(const struct matcher *matcher, int file,
                                            int64_t *first) {
    const struct header *files = matcher->columns->files;
    int trained = files[file].count > 0 ? file : FILE_DATA;
    *first = columns_first_item(matcher->columns, trained);
    return &files[trained];
}

static void attach(struct matcher *matcher, int file, int64_t column, int64_t item) {
    struct field *field = &matcher->binding->inputs[file].fields[column];
    struct column *wanted = &matcher->columns->items[item];
    if (matcher->found[item] ||
        (wanted->role == ROLE_TARGET && file == FILE_DATA && has_target_file(matcher)))
        return;
    matcher->taken[column] = true;
    matcher->found[item] = true;
    field->was_fold = wanted->role == ROLE_FOLD && !wanted->grouping;
    if (!field->was_fold)
        field->column = wanted;
    if (!matcher->own_ids)
        field->id_position = wanted->id_position;
}

/* Labels and the columns of --id take no part in matching by position. */
static bool is_set_aside(const struct input *input, int64_t column, const struct matcher *matcher) {
    return (column == 0 && input->header.row_labels) ||
           (input->label_last && column == input->header.count - 1) ||
           (matcher->own_ids && input->fields[column].id_position >= 0);
}

static int64_t width_of(const struct matcher *matcher, const struct input *input) {
    int64_t width = 0;
    for (int64_t i = 0; i < input->header.count; i++)
        width += !is_set_aside(input, i, matcher);
    return width;
}

static bool is_selected(const struct matcher *matcher, int file, enum column_set selection,
                        int64_t item) {
    const struct column *column = &matcher->columns->items[item];
    int64_t first = 0;
    bool labels = training_header(matcher, file, &first)->row_labels && item == first;
    if ((labels && matcher->binding->inputs[file].header.row_labels) ||
        (matcher->own_ids && column->role == ROLE_DROP && column->id_position >= 0))
        return false;
    if (selection == ALL_COLUMNS)
        return true;
    if (selection == REQUIRED_COLUMNS)
        return column_is_required(column);
    if (selection == USED_COLUMNS)
        return column_is_required(column) && !column->unused;
    if (selection == TARGETS_ONLY)
        return column->role == ROLE_TARGET;
    return column->role != ROLE_TARGET;
}

static struct picks select_items(struct matcher *matcher, int file, enum column_set selection) {
    int64_t first = 0;
    const struct header *trained = training_header(matcher, file, &first);
    struct picks picks = {.columns = NEW(&matcher->pool, trained->count, int64_t)};
    if (!picks.columns)
        return picks;
    int64_t count = trained->count;
    if (matcher->columns->libsvm && file == FILE_DATA)
        count--; /* the label */
    for (int64_t item = first; item < first + count; item++)
        if (is_selected(matcher, file, selection, item))
            picks.columns[picks.count++] = item;
    return picks;
}

static bool has_names_of(const struct matcher *matcher, const struct input *input,
                         const int64_t *items) {
    for (int64_t i = 0; i < input->header.count; i++) {
        if (is_set_aside(input, i, matcher))
            continue;
        if (strcmp(input->header.names[i], columns_name(matcher->columns, *items)) != 0)
            return false;
        items++;
    }
    return true;
}

/* Binds the input's columns to the selection in order, if they are as many and, where `named`,
 * have the very same names. */
static bool try_selection(struct matcher *matcher, int file, enum column_set selection,
                          bool named) {
    const struct input *input = &matcher->binding->inputs[file];
    struct picks picks = select_items(matcher, file, selection);
    if (picks.count != width_of(matcher, input))
        return false;
    if (named && !has_names_of(matcher, input, picks.columns))
        return false;
    const int64_t *item = picks.columns;
    for (int64_t i = 0; i < input->header.count; i++)
        if (!is_set_aside(input, i, matcher))
            attach(matcher, file, i, *item++);
    return true;
}

static bool try_positions(struct matcher *matcher, int file, bool named) {
    int64_t first = 0;
    const struct header *trained = training_header(matcher, file, &first);
    if (file == FILE_TARGETS)
        return (first > 0 && try_selection(matcher, file, ALL_COLUMNS, named)) ||
               try_selection(matcher, file, TARGETS_ONLY, named);
    /* One column short of a file with row labels could lack either them or the target. */
    bool ambiguous = trained->row_labels && !matcher->binding->inputs[file].header.row_labels &&
                     !matcher->own_ids && !named;
    return try_selection(matcher, file, REQUIRED_COLUMNS, named) ||
           try_selection(matcher, file, ALL_COLUMNS, named) ||
           (!ambiguous && try_selection(matcher, file, ALL_BUT_TARGETS, named)) ||
           try_selection(matcher, file, USED_COLUMNS, named);
}

static bool refuse_width(struct matcher *matcher, int file) {
    const struct input *input = &matcher->binding->inputs[file];
    long long width = width_of(matcher, input);
    if (file == FILE_TARGETS)
        return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                    "%s has %lld columns but the model has %lld targets; without headers on both "
                    "sides, give the targets alone or the columns of the training --target-file",
                    input->header.file, width, (long long)matcher->binding->schema->target_count);
    long long required = select_items(matcher, file, REQUIRED_COLUMNS).count;
    long long all = select_items(matcher, file, ALL_COLUMNS).count;
    long long all_but_targets = select_items(matcher, file, ALL_BUT_TARGETS).count;
    if (all_but_targets == width)
        return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                    "%s has %lld columns and no header, which is ambiguous: it may lack the "
                    "training file's row labels or its target; add a header, or give the %lld "
                    "features alone",
                    input->header.file, width, required);
    return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                "%s has %lld columns, but the model needs %lld features; without headers on both "
                "sides, give those alone, or the training file's %lld columns%s",
                input->header.file, width, required, all,
                all_but_targets < all ? " with or without its targets" : "");
}

/* A precomputed matrix's names are those of rows, and so mean nothing in a target file. */
static bool may_be_in(const struct matcher *matcher, int file, int64_t item) {
    bool of_data = item < matcher->columns->files[FILE_DATA].count;
    if (is_precomputed(matcher))
        return of_data == (file == FILE_DATA);
    return file == FILE_DATA || matcher->columns->items[item].role != ROLE_FEATURE;
}

static bool match_name(struct matcher *matcher, int file, const struct name_index *index,
                       int64_t item, bool exact) {
    const char *name = columns_name(matcher->columns, item);
    const struct column *wanted = &matcher->columns->items[item];
    bool unused = (wanted->role == ROLE_DROP || wanted->unused) && wanted->id_position < 0 &&
                  !wanted->grouping;
    if (!name || !*name || matcher->found[item] || !may_be_in(matcher, file, item) ||
        (unused && !exact))
        return true;
    int64_t column = name_find(index, name, exact);
    if (column == NAME_ABSENT)
        return true;
    if (column != NAME_REPEATED && !matcher->taken[column]) {
        attach(matcher, file, column, item);
        return true;
    }
    /* The name repeats in this file, or else in the training file. */
    bool matters = !unused;
    if (column != NAME_REPEATED)
        matters = exact && column_is_required(wanted);
    if (!matters)
        return true;
    return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                "%s cannot be matched to the training columns by name, since several "
                "are named '%s'; rename them, or keep the training file's header",
                matcher->binding->inputs[file].header.file, name);
}

/* Exact names first, and then those that differ in case or padding. */
static bool match_names(struct matcher *matcher, int file) {
    struct name_index index;
    if (!name_index_create(&matcher->pool, &matcher->binding->inputs[file].header, &index))
        return false;
    for (int exact = 1; exact >= 0; exact--)
        for (int64_t item = 0; item < matcher->columns->count; item++)
            if (!match_name(matcher, file, &index, item, exact))
                return false;
    return true;
}

static bool match_libsvm(struct matcher *matcher) {
    struct input *input = &matcher->binding->inputs[FILE_DATA];
    for (int64_t i = 0; i < input->header.count; i++)
        attach(matcher, FILE_DATA, i, i);
    return true;
}

/* Such as k_1, k_2 or V1, V2, or pandas' 0, 1, where those are not the training matrix's ids. */
static bool only_numbers_columns(struct matcher *matcher, const struct header *header,
                                 const struct header *trained) {
    const char *const *names = header->names + header->row_labels;
    int prefix = (int)strcspn(names[0], "0123456789");
    long long first = names[0][prefix] == '0' ? 0 : 1;
    for (int64_t i = 0; i < header->count - header->row_labels; i++) {
        char expected[64];
        snprintf(expected, sizeof expected, "%.*s%lld", prefix, names[0], first + i);
        if (strcmp(names[i], expected) != 0)
            return false;
    }
    struct name_index index;
    return name_index_create(&matcher->pool, trained, &index) &&
           name_find(&index, names[0], false) == NAME_ABSENT;
}

static bool match_input(struct matcher *matcher, int file) {
    const struct input *input = &matcher->binding->inputs[file];
    int64_t first = 0;
    const struct header *trained = training_header(matcher, file, &first);
    matcher->taken = NEW(&matcher->pool, input->header.count, bool);
    if (!matcher->taken)
        return false;
    if (input->chunks.sparse && file == FILE_DATA)
        return match_libsvm(matcher);
    if (input->label_last && matcher->columns->matrix_labels &&
        trained->count < matcher->columns->count)
        attach(matcher, file, input->header.count - 1, trained->count);
    if (input->header.row_labels && trained->row_labels && (file == FILE_DATA || first > 0))
        attach(matcher, file, 0, first);
    bool lone = matcher->columns->nameless && width_of(matcher, input) == 1;
    bool matrix = is_precomputed(matcher) && file == FILE_DATA;
    if (!input->header.names || !trained->names || lone ||
        (matrix && only_numbers_columns(matcher, &input->header, trained)))
        return try_positions(matcher, file, false) || refuse_width(matcher, file);
    /* A header that repeats the training file's may have blank or repeated names. */
    return (try_positions(matcher, file, true) && !matcher->own_ids) || match_names(matcher, file);
}

/* The unmatched column of DATA whose name is most likely a slip for this one; or NULL. */
static const char *suggest_spare(struct matcher *matcher, const char *name) {
    const struct input *input = &matcher->binding->inputs[FILE_DATA];
    if (!name || !input->header.names)
        return NULL;
    struct header spare = input->header;
    spare.names = NEW(&matcher->pool, spare.count, const char *);
    if (!spare.names)
        return NULL;
    for (int64_t i = 0; i < spare.count; i++)
        spare.names[i] = input->fields[i].column ? "" : input->header.names[i];
    return name_suggest(&spare, name);
}

static bool refuse_absent(struct matcher *matcher, int64_t item) {
    const char *close = suggest_spare(matcher, columns_name(matcher->columns, item));
    const char *cure = "add it, with the same name";
    if (item >= matcher->columns->files[FILE_DATA].count)
        cure = "give it in --test-target-file";
    return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                "%s lacks the training file's %s, which the model needs; %s",
                matcher->binding->inputs[FILE_DATA].header.file,
                columns_show(matcher->columns, item).text, name_advice(close, cure).text);
}

static bool check_found(struct matcher *matcher) {
    const struct input *targets = &matcher->binding->inputs[FILE_TARGETS];
    const struct schema *schema = matcher->binding->schema;
    for (int64_t item = 0; item < matcher->columns->count; item++)
        if (!matcher->found[item] && column_is_required(&matcher->columns->items[item]) &&
            !matcher->columns->items[item].unused)
            return refuse_absent(matcher, item);
    bool useful = targets->header.count == 0 || targets->header.row_labels;
    for (int64_t i = 0; i < targets->header.count; i++) {
        const struct field *field = &targets->fields[i];
        useful = useful || field->id_position >= 0 ||
                 (field->column && (field->column->role != ROLE_DROP || field->column->grouping));
    }
    if (useful || schema->target_count == 0)
        return true;
    return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                "%s has none of the model's targets, such as '%s'; name its columns as in training",
                targets->header.file, schema->target_names[0]);
}

static bool check_form(const struct matcher *matcher) {
    const struct schema *schema = matcher->binding->schema;
    const struct input *input = &matcher->binding->inputs[FILE_DATA];
    if (input->chunks.sparse && !matcher->columns->libsvm)
        return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                    "%s is a LIBSVM file, but the training data was not; give both in one form",
                    input->header.file);
    if (!input->chunks.sparse && schema->kind->sparse)
        return fail(matcher->pool.ctx, MERCER_ERROR_INPUT,
                    "%s is not a LIBSVM file, but the training data was; give both in one form",
                    input->header.file);
    if (is_precomputed(matcher) && width_of(matcher, input) != schema->feature_count)
        return fail(
            matcher->pool.ctx, MERCER_ERROR_INPUT,
            "%s has %lld columns, but K(test, train) needs one for each of the %lld rows of "
            "the training matrix",
            input->header.file, (long long)width_of(matcher, input),
            (long long)schema->feature_count);
    return true;
}

static bool choose_ids(struct matcher *matcher, const char *ids) {
    struct input *data = &matcher->binding->inputs[FILE_DATA];
    struct input *targets = &matcher->binding->inputs[FILE_TARGETS];
    struct catalogue catalogue = {0};
    struct picks picks;
    if (data->chunks.sparse && !has_target_file(matcher))
        return fail(matcher->pool.ctx, MERCER_ERROR_USAGE,
                    "--id: a LIBSVM file has no ids; name those of a --target-file");
    bool in_data = !has_target_file(matcher) || !(is_precomputed(matcher) || data->chunks.sparse);
    if (in_data && !catalogue_add(&matcher->pool, &catalogue, &data->header, 0))
        return false;
    if (has_target_file(matcher) &&
        !catalogue_add(&matcher->pool, &catalogue, &targets->header, data->header.count))
        return false;
    if (!catalogue_pick(&matcher->pool, &catalogue, "--id", ids, &picks))
        return false;
    for (int64_t i = 0; i < picks.count; i++) {
        int64_t column = picks.columns[i];
        if (column < data->header.count)
            data->fields[column].id_position = i;
        else
            targets->fields[column - data->header.count].id_position = i;
    }
    return true;
}

/* Closes the gaps that absent ids leave. Row labels that training lacked are an id if none is. */
static bool number_ids(struct matcher *matcher) {
    struct input *inputs = matcher->binding->inputs;
    int64_t most = matcher->binding->schema->id_count;
    struct field **fields = NEW(&matcher->pool, most, struct field *);
    if (!fields)
        return false;
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < inputs[file].header.count; i++)
            if (inputs[file].fields[i].id_position >= 0)
                fields[inputs[file].fields[i].id_position] = &inputs[file].fields[i];
    int64_t count = 0;
    for (int64_t i = 0; i < most; i++)
        if (fields[i])
            fields[i]->id_position = count++;
    if (count > 0)
        return true;
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        if (inputs[file].header.row_labels &&
            (is_precomputed(matcher) || !inputs[file].fields[0].column)) {
            inputs[file].fields[0].id_position = 0;
            break;
        }
    return true;
}

static bool match_inputs(struct matcher *matcher, const char *ids) {
    struct input *data = &matcher->binding->inputs[FILE_DATA];
    const struct schema_columns *columns = matcher->columns;
    if (data->chunks.sparse && columns->libsvm &&
        !input_spread(data, columns->files[FILE_DATA].count - 1, columns->first_index))
        return false;
    if (ids && !choose_ids(matcher, ids))
        return false;
    if (!check_form(matcher) || !match_input(matcher, FILE_DATA))
        return false;
    if (has_target_file(matcher) && !match_input(matcher, FILE_TARGETS))
        return false;
    if (!check_found(matcher))
        return false;
    return ids || number_ids(matcher);
}

bool match_columns(struct binding *binding, const char *ids) {
    struct matcher matcher = {.pool = {.ctx = binding->inputs[FILE_DATA].pool.ctx},
                              .binding = binding,
                              .columns = binding->schema->columns,
                              .own_ids = ids != NULL};
    matcher.found = NEW(&matcher.pool, matcher.columns->count, bool);
    bool ok = matcher.found && match_inputs(&matcher, ids);
    pool_release(&matcher.pool);
    return ok;
}
