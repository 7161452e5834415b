/* The second step of encoding: all that depends on what was learnt from the training rows. */
#include "core/collective.h"
#include "data/read/encode.h"

#include <math.h>
#include <string.h>

/* A plain feature, which is most of any table, laid out for a tight loop. */
struct plain {
    int64_t slot, feature;
    double centre, scale, mean;
};

struct input_encoder {
    struct cursor cursor;
    int64_t plain_count;
    struct plain *plains;
    struct picks others;
};

struct id_field {
    int file;
    const struct field *field;
};

struct encoder {
    struct binding *binding;
    struct dataset *data;
    int64_t row;
    struct input_encoder inputs[FILE_COUNT];
    struct id_field *ids;
    int64_t dense_width;
    double *dense_row; /* where a sparse point's dense features are put together */
};

static void plan_input(struct pool *pool, struct input *input, struct input_encoder *encoder) {
    encoder->cursor = (struct cursor){.input = input, .consume = true};
    encoder->plains = NEW(pool, input->header.count, struct plain);
    encoder->others.columns = NEW(pool, input->header.count, int64_t);
    for (int64_t i = 0; encoder->plains && encoder->others.columns && i < input->header.count;
         i++) {
        const struct field *field = &input->fields[i];
        const struct column *column = field->column;
        if (column && column->role == ROLE_FEATURE) {
            bool scaled = !isnan(column->deviation);
            encoder->plains[encoder->plain_count++] =
                (struct plain){field->slot, column->position, scaled ? column->mean : 0,
                               scaled ? column->deviation : 1, column->mean};
        }
        if (column && (column->categorical || column_is_in_trend(column)))
            encoder->others.columns[encoder->others.count++] = i;
    }
}

static void plan_ids(struct pool *scratch, struct encoder *encoder) {
    struct dataset *data = encoder->data;
    struct input *inputs = encoder->binding->inputs;
    encoder->ids = NEW(scratch, inputs[FILE_DATA].header.count + inputs[FILE_TARGETS].header.count,
                       struct id_field);
    int64_t bytes = 0;
    for (int file = 0; encoder->ids && file < FILE_DIAGONAL; file++)
        for (int64_t i = 0; i < inputs[file].header.count; i++) {
            const struct field *field = &inputs[file].fields[i];
            if (field->id_position < 0)
                continue;
            encoder->ids[field->id_position] = (struct id_field){file, field};
            data->id_count++;
            struct cursor cursor = {.input = &inputs[file]};
            for (int64_t row = 0; row < data->layout.count; row++) {
                cursor_advance(&cursor);
                bytes += (int64_t)strlen(cursor.texts[field->text_slot]) + 1;
            }
        }
    if (data->id_count > 0) {
        data->id_starts = NEW(&data->pool, data->layout.count + 1, int64_t);
        data->ids = NEW(&data->pool, bytes, char);
    }
}

static void encode_ids(const struct encoder *encoder) {
    struct dataset *data = encoder->data;
    char *next = data->ids + data->id_starts[encoder->row];
    for (int64_t i = 0; i < data->id_count; i++) {
        const struct id_field *id = &encoder->ids[i];
        next = stpcpy(next, encoder->inputs[id->file].cursor.texts[id->field->text_slot]) + 1;
    }
    data->id_starts[encoder->row + 1] = next - data->ids;
}

static void note_unseen(struct binding *binding, const struct cursor *cursor,
                        const struct field *field, const char *consequence) {
    const struct column *column = field->column;
    struct new_label label = {.kind = column->role == ROLE_TARGET ? LABEL_CLASS : LABEL_LEVEL,
                              .text = cursor->texts[field->slot],
                              .consequence = consequence};
    if (cursor->input->path && !binding->exact_labels) /* the search takes time */
        label.twin = levels_twin(&column->levels, label.text);
    binding_note_unseen(binding, cursor, field, label);
}

static void encode_indicators(struct encoder *encoder, const struct cursor *cursor,
                              const struct field *field, double *features) {
    const struct column *column = field->column;
    const char *label = cursor->texts[field->slot];
    if (input_text_is_missing(cursor->input, label)) {
        memcpy(features, column->shares, (size_t)column->levels.count * sizeof *features);
        return;
    }
    int64_t level = levels_find(&column->levels, label, cursor->input->decimal_comma);
    if (level >= 0)
        features[level] = 1;
    else if (!column->unused && !column_is_in_trend(column))
        note_unseen(encoder->binding, cursor, field, "its indicators are all zero");
}

/* The effect of a level that no fitted row has is unknown, and not that of the reference. */
static void encode_factor(struct encoder *encoder, const struct cursor *cursor,
                          const struct field *field) {
    struct dataset *data = encoder->data;
    const struct column *column = field->column;
    const char *label = cursor->texts[field->slot];
    bool missing = input_text_is_missing(cursor->input, label);
    int64_t level = missing ? 0 : levels_find(&column->levels, label, cursor->input->decimal_comma);
    for (int64_t j = 1; j < column->levels.count; j++)
        data->trend[encoder->row + (column->first_trend + j - 1) * data->layout.count] =
            missing ? column->shares[j] : j == level;
    if (level >= 0)
        return;
    data->usable[encoder->row] = false;
    note_unseen(encoder->binding, cursor, field,
                "its effect is unknown, and such rows get no prediction");
}

static double encode_label(struct encoder *encoder, const struct cursor *cursor,
                           const struct field *field) {
    const char *label = cursor->texts[field->slot];
    bool target = field->column->role == ROLE_TARGET;
    if (input_text_is_missing(cursor->input, label))
        return target ? NAN : -1;
    int64_t level = levels_find(&field->column->levels, label, cursor->input->decimal_comma);
    if (level < 0 && target)
        note_unseen(encoder->binding, cursor, field, "it is never predicted");
    return (double)level;
}

static void encode_input(struct encoder *encoder, struct input_encoder *input, double *features) {
    struct dataset *data = encoder->data;
    const struct cursor *cursor = &input->cursor;
    int64_t row = encoder->row;
    bool usable = data->usable[row];
    for (int64_t i = 0; usable && i < input->plain_count; i++) {
        const struct plain *plain = &input->plains[i];
        double value = cursor->numbers[plain->slot];
        features[plain->feature] =
            ((isnan(value) ? plain->mean : value) - plain->centre) / plain->scale;
    }
    for (int64_t i = 0; i < input->others.count; i++) {
        const struct field *field = &cursor->input->fields[input->others.columns[i]];
        const struct column *column = field->column;
        if (column->role == ROLE_TARGET) {
            data->targets[row] = encode_label(encoder, cursor, field);
        } else if (column->role == ROLE_FOLD) {
            data->folds[row] = encode_label(encoder, cursor, field);
        } else if (usable && column->categorical) {
            if (column_is_in_trend(column))
                encode_factor(encoder, cursor, field);
            if (column->role == ROLE_ONE_HOT)
                encode_indicators(encoder, cursor, field, features + column->position);
        } else if (usable) {
            double value = cursor->numbers[field->slot];
            data->trend[row + column->first_trend * data->layout.count] =
                isnan(value) ? column->mean : value;
        }
    }
}

/* The dense features, then the LIBSVM entries outside them. Index 0 in a file that follows a
 * 1-based one gets the feature just past the training width, and all beyond move up by one. */
static void encode_entries(const struct encoder *encoder) {
    const struct cursor *cursor = &encoder->inputs[FILE_DATA].cursor;
    const struct input *input = cursor->input;
    struct points *points = &encoder->data->points;
    struct sparse_entry *next = points->entries + points->starts[encoder->row];
    for (int64_t j = 0; j < encoder->dense_width; j++) {
        if (encoder->dense_row[j] != 0)
            *next++ = (struct sparse_entry){j, encoder->dense_row[j]};
        encoder->dense_row[j] = 0;
    }
    struct sparse_entry below = {points->width, 0};
    for (int64_t i = 0; encoder->data->usable[encoder->row] && i < cursor->entry_count; i++) {
        struct sparse_entry entry = cursor->entries[i];
        if (entry.index < input->first_index)
            below.value = entry.value;
        if (entry.index < input->first_index || entry.value == 0 ||
            !input_is_beyond(input, entry.index))
            continue;
        entry.index += encoder->dense_width - input->spread - input->first_index;
        if (entry.index >= points->width) {
            entry.index += input->first_index;
            if (below.value != 0)
                *next++ = below;
            below.value = 0;
        }
        *next++ = entry;
    }
    if (below.value != 0)
        *next++ = below;
    points->starts[encoder->row + 1] = next - points->entries;
}

static void encode_row(struct encoder *encoder) {
    const struct points *points = &encoder->data->points;
    bool sparse = points->kind == POINTS_SPARSE;
    double *features = sparse ? encoder->dense_row : points->values + encoder->row * points->width;
    for (int file = 0; file < FILE_COUNT; file++) {
        if (encoder->binding->inputs[file].header.count == 0)
            continue;
        cursor_advance(&encoder->inputs[file].cursor);
        encode_input(encoder, &encoder->inputs[file], features);
    }
    int64_t lookups = encoder->binding->schema->lookup_count;
    for (int64_t k = 0; k < lookups; k++)
        features[points->width - lookups + k] =
            encoder->binding->codes[encoder->row + k * points->count];
    if (sparse)
        encode_entries(encoder);
    if (encoder->data->id_count > 0)
        encode_ids(encoder);
}

static int64_t count_entries_beyond(const struct input *input) {
    int64_t count = 0;
    for (const struct chunk *chunk = input->chunks.head; chunk; chunk = chunk->next) {
        const struct row_block *block = &chunk->block;
        for (int64_t i = 0; input->chunks.sparse && i < block->entry_starts[block->rows]; i++)
            count +=
                block->entries[i].value != 0 && input_is_beyond(input, block->entries[i].index);
    }
    return count;
}

/* Collective. No dense carrier for an index that training never saw is exact under every metric,
 * so rows that have one become sparse points. */
static bool allocate_points(struct pool *scratch, struct encoder *encoder) {
    const struct binding *binding = encoder->binding;
    const struct schema *schema = binding->schema;
    const struct input *input = &binding->inputs[FILE_DATA];
    struct pool *pool = &encoder->data->pool;
    struct points *points = &encoder->data->points;
    int64_t count = encoder->data->layout.count;
    int64_t beyond = schema->columns->features_listed ? 0 : count_entries_beyond(input);
    *points = (struct points){.kind = POINTS_DENSE, .count = count, .width = schema->feature_count};
    if (any_across(pool->ctx, beyond > 0) || schema->kind == POINTS_SPARSE)
        points->kind = POINTS_SPARSE;
    if (binding->training && schema->kind == POINTS_INDEX)
        *points = (struct points){.kind = POINTS_INDEX, .count = count, .width = 1};
    if (points->kind == POINTS_SPARSE && schema->lookup_count > 0)
        return fail(pool->ctx, MERCER_ERROR_INPUT,
                    "%s has indices that training never saw, which same() and precomputed(file=) "
                    "cannot go with; remove those entries",
                    input->header.file);
    points->width += schema->lookup_count;
    points->code_count = schema->lookup_count;
    encoder->dense_width = schema->kind == POINTS_SPARSE ? 0 : points->width;
    double bytes = (double)count * (double)encoder->dense_width * sizeof(double);
    if (binding->training && !input_require_memory(input, fmax(0, bytes - input->chunks.bytes)))
        return false;
    encoder->dense_row = NEW(scratch, encoder->dense_width, double);
    if (points->kind == POINTS_SPARSE) {
        points->starts = NEW(pool, count + 1, int64_t);
        points->entries = NEW(pool, beyond + count * encoder->dense_width, struct sparse_entry);
    } else {
        points->values = NEW(pool, count * points->width, double);
    }
    return agree(pool->ctx) && encoder->dense_row && (points->values || points->entries);
}

bool encode_finish(struct binding *binding, struct dataset *data) {
    context *ctx = data->pool.ctx;
    struct pool scratch = {.ctx = ctx};
    struct encoder encoder = {.binding = binding, .data = data};
    for (int file = 0; file < FILE_COUNT; file++)
        plan_input(&scratch, &binding->inputs[file], &encoder.inputs[file]);
    plan_ids(&scratch, &encoder);
    if (binding_has(binding, ROLE_FOLD))
        data->folds = NEW(&data->pool, data->layout.count, double);
    data->trend_count = binding->schema->trend_count;
    if (data->trend_count > 0)
        data->trend = NEW(&data->pool, data->layout.count * data->trend_count, double);
    bool ok = allocate_points(&scratch, &encoder);
    for (; ok && encoder.row < data->layout.count; encoder.row++)
        encode_row(&encoder);
    for (int file = 0; file < FILE_COUNT; file++)
        chunks_clear(&binding->inputs[file].chunks);
    pool_release(&scratch);
    return ok && agree(ctx);
}
