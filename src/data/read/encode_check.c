/* The first step of encoding: what is missing or wrong, and the numbers that need no learning. */
#include "core/collective.h"
#include "core/text/text.h"
#include "data/read/dates.h"
#include "data/read/encode.h"

#include <math.h>
#include <stdio.h>

struct column_text show_field(const struct input *input, const struct field *field) {
    int64_t column = field - input->fields;
    struct column_text shown = {.text = "the label"};
    if (column < input->spread)
        snprintf(shown.text, sizeof shown.text, "index %lld",
                 (long long)column + input->first_index);
    else if (!input->chunks.sparse)
        shown = header_show(&input->header, column);
    return shown;
}

struct place_text show_place(const struct cursor *cursor, const struct field *field) {
    const struct input *input = cursor->input;
    struct place_text place;
    snprintf(place.text, sizeof place.text, "%s, %s %lld, %s", input->header.file,
             input_unit(input), (long long)cursor->line, show_field(input, field).text);
    return place;
}

/* Collective. Gives every rank the lowest rank's message; false if none has one. */
static bool share_first(context *ctx, char message[MESSAGE_SIZE]) {
    int64_t first = first_across(ctx, *message ? ctx->rank : ctx->ranks);
    if (first < ctx->ranks)
        broadcast(ctx, message, MESSAGE_SIZE, narrow(first));
    return first < ctx->ranks;
}

void binding_warn(struct binding *binding, enum notice notice, char message[MESSAGE_SIZE]) {
    context *ctx = binding->inputs[FILE_DATA].pool.ctx;
    if (binding_is_quiet(binding) || binding->warned[notice] || !share_first(ctx, message))
        return;
    warning(ctx, "%s", message);
    binding->warned[notice] = true;
}

bool binding_note_unseen(struct binding *binding, const struct cursor *cursor,
                         const struct field *field, struct new_label label) {
    static const char *const nouns[] = {
        [LABEL_LEVEL] = "level", [LABEL_CLASS] = "class", [LABEL_GROUP] = "group"};
    if (label.twin && cursor->input->path && !binding->exact_labels)
        return fail(
            cursor->input->pool.ctx, MERCER_ERROR_INPUT,
            "%s: '%.200s' differs from the training rows' %s '%.200s' only in case or padding; "
            "spell them alike, or give --exact-labels if they are different",
            show_place(cursor, field).text, label.text, nouns[label.kind], label.twin);
    struct unseen_labels *unseen = &binding->unseen[label.kind];
    unseen->count++;
    if (unseen->count == 1)
        snprintf(unseen->first, MESSAGE_SIZE, "%s: the %s '%.200s' is in no training row, so %s",
                 show_place(cursor, field).text, nouns[label.kind], label.text, label.consequence);
    return true;
}

void binding_warn_of_unseen(struct binding *binding) {
    context *ctx = binding->inputs[FILE_DATA].pool.ctx;
    if (binding_is_quiet(binding))
        return;
    for (int kind = 0; kind < LABEL_KIND_COUNT; kind++) {
        struct unseen_labels *unseen = &binding->unseen[kind];
        if (!share_first(ctx, unseen->first))
            continue;
        long long count = count_across(ctx, unseen->count);
        warning(ctx, "%s (%lld such cell%s in all)", unseen->first, count, count > 1 ? "s" : "");
    }
}

bool binding_has(const struct binding *binding, enum role role) {
    for (const struct input *input = binding->inputs; input < binding->inputs + FILE_COUNT; input++)
        for (int64_t i = 0; i < input->header.count; i++)
            if (input->fields[i].column && input->fields[i].column->role == role)
                return true;
    return false;
}

void binding_close(struct binding *binding) {
    for (int file = 0; file < FILE_COUNT; file++)
        input_close(&binding->inputs[file]);
}

bool row_has_target(const struct dataset *data, int64_t row) {
    for (int64_t j = 0; j < data->target_count; j++)
        if (!isnan(data->targets[row + j * data->layout.count]))
            return true;
    return false;
}

struct checker {
    struct binding *binding;
    struct dataset *data;
    int64_t row;
    struct cursor cursors[FILE_COUNT];
    struct picks notable[FILE_COUNT];    /* the fields that need a look even if no number is NaN */
    const struct cursor *lacking_cursor; /* this row's first missing weight, noise or fold */
    const struct field *lacking;
    char unscored[MESSAGE_SIZE], unrecorded[MESSAGE_SIZE];
};

static bool refuse_missing(const struct checker *checker, struct place_text place,
                           const char *cure) {
    return fail(checker->data->pool.ctx, MERCER_ERROR_INPUT, "%s: the value is missing; %s",
                place.text, cure);
}

/* A group that same() lacks is judged where the groups are coded. */
static bool check_missing(struct checker *checker, const struct cursor *cursor,
                          const struct field *field) {
    const struct binding *binding = checker->binding;
    const struct column *column = field->column;
    bool recorded = cursor->line > 0; /* else a join found no record for the row */
    bool refuse = binding->missing == MISSING_REFUSE && recorded;
    if (column_makes_features(column) || column->role == ROLE_TREND) {
        if (refuse)
            return refuse_missing(checker, show_place(cursor, field),
                                  "say --missing drop to leave such rows out, or --missing mean");
        bool has_mean = binding->training || column->categorical || !isnan(column->mean);
        if ((recorded && binding->missing != MISSING_MEAN) || !has_mean)
            checker->data->usable[checker->row] = false;
        else if (!recorded && !*checker->unrecorded)
            snprintf(
                checker->unrecorded, sizeof checker->unrecorded,
                "%s: rows without a record lack %s, and are predicted at its training mean; "
                "for another value, give them a record with an empty target, under --missing drop",
                cursor->input->header.file, show_field(cursor->input, field).text);
    } else if (column->role == ROLE_TARGET) {
        if (refuse && binding->training)
            return refuse_missing(checker, show_place(cursor, field),
                                  "say --missing drop to leave the row out of this target's fit");
        if (refuse && !*checker->unscored)
            snprintf(checker->unscored, sizeof checker->unscored,
                     "%s: the target is missing; such rows are predicted but not scored",
                     show_place(cursor, field).text);
    } else if (column->role == ROLE_DIAGONAL || (refuse && binding->training)) {
        return refuse_missing(checker, show_place(cursor, field), "fill it in or remove the row");
    } else if (recorded && !checker->lacking && (binding->training || column->role != ROLE_FOLD)) {
        checker->lacking_cursor = cursor;
        checker->lacking = field;
    }
    return true;
}

static bool is_missing(const struct cursor *cursor, const struct field *field) {
    if (field->text)
        return input_text_is_missing(cursor->input, cursor->texts[field->slot]);
    return isnan(cursor->numbers[field->slot]);
}

static bool check_field(struct checker *checker, const struct cursor *cursor,
                        const struct field *field) {
    struct dataset *data = checker->data;
    const struct column *column = field->column;
    if (!column || column->role == ROLE_DROP || column->unused)
        return true;
    if (is_missing(cursor, field))
        return check_missing(checker, cursor, field);
    double value = field->text ? 0 : cursor->numbers[field->slot];
    double *amounts = NULL;
    if (column->role == ROLE_TARGET)
        data->targets[checker->row + column->position * data->layout.count] = value;
    else if (column->role == ROLE_WEIGHT)
        amounts = data->weights;
    else if (column->role == ROLE_NOISE || column->role == ROLE_NOISE_STD)
        amounts = data->noise;
    else if (column->role == ROLE_DIAGONAL)
        amounts = data->diagonal;
    if (!amounts)
        return true;
    amounts[checker->row] = column->role == ROLE_NOISE_STD ? value * value : value;
    if (value >= 0 && isfinite(amounts[checker->row]))
        return true;
    return fail(data->pool.ctx, MERCER_ERROR_INPUT, "%s: %s is %s for --%s",
                show_place(cursor, field).text, show_number(value).text,
                value < 0 ? "negative, which is not allowed" : "too large",
                role_names[column->role]);
}

/* Only a code makes an entry missing. Outside the dense columns there is no mean to take. */
static bool check_entries(const struct checker *checker, const struct cursor *cursor) {
    const struct input *input = cursor->input;
    if (input->codes.count == 0 || checker->binding->schema->columns->features_listed)
        return true;
    for (int64_t i = 0; i < cursor->entry_count; i++) {
        struct sparse_entry entry = cursor->entries[i];
        if (!isnan(entry.value) || !input_is_beyond(input, entry.index))
            continue;
        if (checker->binding->missing != MISSING_DROP)
            return fail(input->pool.ctx, MERCER_ERROR_INPUT,
                        "%s, line %lld, index %lld: the value is missing, and a sparse feature has "
                        "no mean; say --missing drop to leave such rows out",
                        input->header.file, (long long)cursor->line, (long long)entry.index);
        checker->data->usable[checker->row] = false;
    }
    return true;
}

static bool check_input(struct checker *checker, int file) {
    struct cursor *cursor = &checker->cursors[file];
    const struct input *input = cursor->input;
    const struct picks *notable = &checker->notable[file];
    bool has_nan = false;
    for (int64_t i = 0; i < input->number_count; i++)
        has_nan |= isnan(cursor->numbers[i]) != 0;
    if (has_nan) {
        for (int64_t i = 0; i < input->header.count; i++)
            if (!check_field(checker, cursor, &input->fields[i]))
                return false;
    } else {
        for (int64_t i = 0; i < notable->count; i++)
            if (!check_field(checker, cursor, &input->fields[notable->columns[i]]))
                return false;
    }
    return check_entries(checker, cursor);
}

/* A weight, noise or fold may be missing only in a row that is neither fitted nor scored. */
static bool check_row(struct checker *checker) {
    const struct binding *binding = checker->binding;
    struct dataset *data = checker->data;
    checker->lacking = NULL;
    for (int file = 0; file < FILE_COUNT; file++)
        if (binding->inputs[file].header.count > 0)
            cursor_advance(&checker->cursors[file]);
    data->lines[checker->row] = checker->cursors[FILE_DATA].line;
    if (cursor_at_empty_row(&checker->cursors[FILE_DATA]))
        return true; /* it is not usable, and only keeps its place in the output */
    data->usable[checker->row] = true;
    for (int file = 0; file < FILE_COUNT; file++)
        if (binding->inputs[file].header.count > 0 && !check_input(checker, file))
            return false;
    if (!checker->lacking || !data->usable[checker->row])
        return true;
    if (row_has_target(data, checker->row) || (binding->training && data->target_count == 0))
        return refuse_missing(checker, show_place(checker->lacking_cursor, checker->lacking),
                              "fill it in or remove the row");
    return true;
}

static void allocate_rows(const struct binding *binding, struct dataset *data) {
    struct pool *pool = &data->pool;
    int64_t count = data->layout.count;
    data->name = pool_format(pool, "%s", binding->inputs[FILE_DATA].header.file);
    data->origin = NEW(pool, count, int64_t);
    data->lines = NEW(pool, count, int64_t);
    data->usable = NEW(pool, count, bool);
    if (binding_has(binding, ROLE_TARGET)) {
        const struct schema_columns *columns = binding->schema->columns;
        for (int64_t i = 0; i < columns->count; i++)
            data->target_count += columns->items[i].role == ROLE_TARGET;
        data->targets = NEW(pool, count * data->target_count, double);
    }
    if (data->targets)
        for (int64_t i = 0; i < count * data->target_count; i++)
            data->targets[i] = NAN;
    if (binding_has(binding, ROLE_WEIGHT))
        data->weights = NEW(pool, count, double);
    if (binding_has(binding, ROLE_NOISE) || binding_has(binding, ROLE_NOISE_STD))
        data->noise = NEW(pool, count, double);
    if (binding_has(binding, ROLE_DIAGONAL))
        data->diagonal = NEW(pool, count, double);
}

static struct picks notable_fields(struct pool *pool, const struct input *input) {
    struct picks notable = {.columns = NEW(pool, input->header.count, int64_t)};
    if (!notable.columns)
        return notable;
    for (int64_t i = 0; i < input->header.count; i++) {
        const struct column *column = input->fields[i].column;
        if (column && column->role != ROLE_FEATURE && column->role != ROLE_DROP)
            notable.columns[notable.count++] = i;
    }
    return notable;
}

bool encode_check(struct binding *binding, int64_t origin, struct dataset *data) {
    context *ctx = data->pool.ctx;
    struct pool scratch = {.ctx = ctx};
    struct checker checker = {.binding = binding, .data = data};
    allocate_rows(binding, data);
    for (int file = 0; file < FILE_COUNT; file++) {
        checker.cursors[file].input = &binding->inputs[file];
        checker.notable[file] = notable_fields(&scratch, &binding->inputs[file]);
    }
    bool ok = ctx->status == MERCER_OK;
    for (; ok && checker.row < data->layout.count; checker.row++) {
        data->origin[checker.row] = origin + checker.row;
        ok = check_row(&checker);
    }
    pool_release(&scratch);
    if (!binding->training) {
        dates_compare_columns(&binding->inputs[FILE_DATA]);
        dates_compare_columns(&binding->inputs[FILE_TARGETS]);
    }
    /* The lowest failed rank holds the earliest row, so the error is the same on any count. */
    if (!agree(ctx))
        return false;
    binding_warn(binding, NOTICE_TARGET, checker.unscored);
    binding_warn(binding, NOTICE_RECORD, checker.unrecorded);
    if (!binding->training)
        return true;
    return dates_mark_columns(&binding->inputs[FILE_DATA]) &&
           dates_mark_columns(&binding->inputs[FILE_TARGETS]);
}
