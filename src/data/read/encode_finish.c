/* The second step of encoding: all that depends on what was learnt from the training rows. */
#include "core/collective.h"
#include "data/kinds/kinds.h"
#include "data/read/encode.h"
#include "linalg/finite.h"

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
    bool is_verbatim; /* those are a row's first numbers, in order and unscaled */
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
    /* Where a row is put together before its kind encodes it. */
    int64_t dense_width;
    double *dense_row;
    struct sparse_entry *entries; /* those outside the dense features */
};

static struct plain plain_of(const struct field *field) {
    const struct column *column = field->column;
    struct plain plain = {
        .slot = field->slot, .feature = column->position, .scale = 1, .mean = column->mean};
    if (!isnan(column->deviation)) {
        plain.centre = column->mean;
        plain.scale = column->deviation;
    }
    return plain;
}

static void plan_input(struct pool *pool, struct input *input, struct input_encoder *encoder) {
    encoder->cursor = (struct cursor){.input = input, .consume = true};
    encoder->plains = NEW(pool, input->header.count, struct plain);
    encoder->others.columns = NEW(pool, input->header.count, int64_t);
    if (!encoder->plains || !encoder->others.columns)
        return;
    for (int64_t i = 0; i < input->header.count; i++) {
        const struct column *column = input->fields[i].column;
        if (!column)
            continue;
        if (column->role == ROLE_FEATURE)
            encoder->plains[encoder->plain_count++] = plain_of(&input->fields[i]);
        if (column->categorical || column_is_in_trend(column))
            encoder->others.columns[encoder->others.count++] = i;
    }
    encoder->is_verbatim = encoder->plain_count > 0;
    for (int64_t i = 0; i < encoder->plain_count; i++) {
        const struct plain *plain = &encoder->plains[i];
        if (plain->slot != i || plain->feature != i || plain->centre != 0 || plain->scale != 1)
            encoder->is_verbatim = false;
    }
}

static void plan_ids(struct pool *scratch, struct encoder *encoder) {
    struct dataset *data = encoder->data;
    struct input *inputs = encoder->binding->inputs;
    encoder->ids = NEW(scratch, inputs[FILE_DATA].header.count + inputs[FILE_TARGETS].header.count,
                       struct id_field);
    if (!encoder->ids)
        return;
    int64_t bytes = 0;
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < inputs[file].header.count; i++) {
            const struct field *field = &inputs[file].fields[i];
            if (field->id_position < 0)
                continue;
            encoder->ids[field->id_position] = (struct id_field){.file = file, .field = field};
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
    int64_t level = 0;
    if (!missing)
        level = levels_find(&column->levels, label, cursor->input->decimal_comma);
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

static void encode_plain_features(const struct input_encoder *input, double *features) {
    if (input->is_verbatim && all_finite(input->plain_count, input->cursor.numbers)) {
        memcpy(features, input->cursor.numbers, (size_t)input->plain_count * sizeof *features);
        return;
    }
    for (int64_t i = 0; i < input->plain_count; i++) {
        const struct plain *plain = &input->plains[i];
        double value = input->cursor.numbers[plain->slot];
        if (isnan(value))
            value = plain->mean;
        features[plain->feature] = (value - plain->centre) / plain->scale;
    }
}

static void encode_input(struct encoder *encoder, struct input_encoder *input, double *features) {
    struct dataset *data = encoder->data;
    const struct cursor *cursor = &input->cursor;
    int64_t row = encoder->row;
    bool usable = data->usable[row];
    if (usable)
        encode_plain_features(input, features);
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

/* Lists the row's LIBSVM entries outside the dense features, and returns their number. Index 0 in
 * a file that follows a 1-based one gets the feature just past the training width, and all beyond
 * move up by one. */
static int64_t list_outer_entries(const struct encoder *encoder) {
    const struct cursor *cursor = &encoder->inputs[FILE_DATA].cursor;
    const struct input *input = cursor->input;
    int64_t width = encoder->data->points.width;
    struct sparse_entry *next = encoder->entries;
    struct sparse_entry below = {.index = width};
    for (int64_t i = 0; i < cursor->entry_count; i++) {
        struct sparse_entry entry = cursor->entries[i];
        if (entry.index < input->first_index) {
            below.value = entry.value;
            continue;
        }
        if (entry.value == 0 || !input_is_beyond(input, entry.index))
            continue;
        entry.index += encoder->dense_width - input->spread - input->first_index;
        if (entry.index >= width) {
            entry.index += input->first_index;
            if (below.value != 0)
                *next++ = below;
            below.value = 0;
        }
        *next++ = entry;
    }
    if (below.value != 0)
        *next++ = below;
    return next - encoder->entries;
}

static void store_sparse(const struct encoder *encoder) {
    struct points *points = &encoder->data->points;
    struct point_cells cells = {
        .count = encoder->dense_width, .features = encoder->dense_row, .entries = encoder->entries};
    if (encoder->data->usable[encoder->row])
        cells.entry_count = list_outer_entries(encoder);
    points->kind->encode(points, encoder->row, &cells);
}

static void store_with_codes(const struct encoder *encoder, double *values) {
    struct points *points = &encoder->data->points;
    for (int64_t k = 0; k < points->code_count; k++)
        values[points_features(points) + k] =
            encoder->binding->codes[encoder->row + k * points->count];
    point_store(points, encoder->row, values);
}

static void encode_row(struct encoder *encoder) {
    struct points *points = &encoder->data->points;
    const struct point_kind *kind = points->kind;
    double *features = encoder->dense_row;
    if (kind->doubles)
        features = point_record(points, encoder->row);
    else
        memset(features, 0, (size_t)encoder->dense_width * sizeof *features);
    for (int file = 0; file < FILE_COUNT; file++) {
        if (encoder->binding->inputs[file].header.count == 0)
            continue;
        cursor_advance(&encoder->inputs[file].cursor);
        encode_input(encoder, &encoder->inputs[file], features);
    }
    if (kind->sparse)
        store_sparse(encoder);
    else
        store_with_codes(encoder, features);
    if (encoder->data->id_count > 0)
        encode_ids(encoder);
}

/* Of this rank's nonzeros outside the dense columns of a LIBSVM input. */
struct outer_entries {
    int64_t count, most_in_row;
};

static struct outer_entries count_outer_entries(const struct input *input) {
    struct outer_entries outer = {0};
    for (const struct chunk *chunk = input->chunks.head; chunk; chunk = chunk->next) {
        const struct row_block *block = &chunk->block;
        for (int64_t row = 0; row < block->rows; row++) {
            int64_t count = 0;
            for (int64_t i = block->entry_starts[row]; i < block->entry_starts[row + 1]; i++)
                if (block->entries[i].value != 0 && input_is_beyond(input, block->entries[i].index))
                    count++;
            outer.count += count;
            outer.most_in_row = max64(outer.most_in_row, count);
        }
    }
    return outer;
}

/* Collective. */
static bool allocate_points(struct pool *scratch, struct encoder *encoder) {
    const struct binding *binding = encoder->binding;
    const struct schema *schema = binding->schema;
    const struct input *input = &binding->inputs[FILE_DATA];
    struct pool *pool = &encoder->data->pool;
    int64_t count = encoder->data->layout.count;
    struct outer_entries outer = {0};
    if (input->chunks.sparse && !schema->columns->features_listed)
        outer = count_outer_entries(input);
    bool has_outer = any_across(pool->ctx, outer.count > 0);
    struct points like = schema_points(schema);
    if (!binding->training) {
        like.kind = kind_for_new_rows(schema->kind, has_outer);
        like.width = schema->feature_count + schema->lookup_count;
    }
    if (like.kind->sparse && schema->lookup_count > 0)
        return fail(pool->ctx, MERCER_ERROR_INPUT,
                    "%s has indices that training never saw, which same() and precomputed(file=) "
                    "cannot go with; remove those entries",
                    input->header.file);
    double bytes = 0;
    if (!schema->kind->sparse) {
        encoder->dense_width = like.width;
        if (binding->training)
            bytes = (double)count * (double)point_size(&like);
    }
    if (binding->training && !input_require_memory(input, fmax(0, bytes - input->chunks.bytes)))
        return false;
    encoder->dense_row = NEW(scratch, encoder->dense_width, double);
    encoder->entries = NEW(scratch, outer.most_in_row, struct sparse_entry);
    int64_t entries = outer.count + count * encoder->dense_width;
    points_create(pool, &like, count, entries, &encoder->data->points);
    return agree(pool->ctx);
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
    bool ok = allocate_points(&scratch, &encoder) && encoder.dense_row;
    for (; ok && encoder.row < data->layout.count; encoder.row++)
        encode_row(&encoder);
    for (int file = 0; file < FILE_COUNT; file++)
        chunks_clear(&binding->inputs[file].chunks);
    pool_release(&scratch);
    return ok && agree(ctx);
}
