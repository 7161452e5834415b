#include "data/stream.h"

#include "data/read/match.h"

#include <string.h>

struct stream_reader {
    struct pool pool; /* owns the reader itself */
    struct binding binding;
    struct column diagonal;
    int64_t origin; /* of this rank's next row */
};

static bool open_inputs(const options *opts, const struct stream_request *request,
                        struct binding *binding) {
    context *ctx = opts->pool.ctx;
    const char *paths[] = {request->path, request->target_path, option_text(opts, "test-diagonal")};
    if (paths[FILE_DIAGONAL] && binding->schema->kind != POINTS_INDEX)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--test-diagonal is only for a precomputed kernel; leave it out");
    if (!request->path && (paths[FILE_TARGETS] || paths[FILE_DIAGONAL]))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "a table in memory cannot be paired with a file; add the columns to the table");
    for (int file = 0; file < FILE_COUNT; file++)
        if ((paths[file] || file == FILE_DATA) &&
            !input_open(ctx, paths[file], request->table, input_settings(opts, file != FILE_DATA),
                        &binding->inputs[file]))
            return false;
    return true;
}

static bool match_diagonal(struct stream_reader *reader) {
    struct input *input = &reader->binding.inputs[FILE_DIAGONAL];
    if (input->header.count == 0)
        return true;
    reader->diagonal.role = ROLE_DIAGONAL;
    input->fields[input->header.count - 1].column = &reader->diagonal;
    return input->header.count == 1 + input->header.row_labels ||
           fail(reader->pool.ctx, MERCER_ERROR_INPUT,
                "%s has %lld columns, but --test-diagonal takes one: k(x, x) for each test row",
                input->header.file, (long long)input->header.count);
}

static void name_ids(struct stream *stream) {
    struct stream_reader *reader = stream->reader;
    const struct input *inputs = reader->binding.inputs;
    stream->id_names =
        NEW(&reader->pool, inputs[FILE_DATA].header.count + inputs[FILE_TARGETS].header.count,
            const char *);
    const struct schema *schema = reader->binding.schema;
    for (int file = 0; stream->id_names && file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < inputs[file].header.count; i++) {
            const struct field *field = &inputs[file].fields[i];
            if (field->id_position < 0)
                continue;
            bool known = field->column && field->column->id_position >= 0;
            stream->id_count++;
            stream->id_names[field->id_position] =
                known ? schema->id_names[field->column->id_position]
                      : column_title(&reader->pool, &inputs[file].header, i);
        }
}

bool stream_open(const options *opts, const struct schema *schema,
                 const struct stream_request *request, struct stream *stream) {
    context *ctx = opts->pool.ctx;
    struct pool pool = {.ctx = ctx};
    struct stream_reader *reader = NEW(&pool, 1, struct stream_reader);
    *stream = (struct stream){.reader = reader};
    if (reader)
        *reader = (struct stream_reader){
            .pool = pool,
            .binding = {.schema = schema,
                        .missing = missing_option(opts, schema->columns->missing)}};
    if (!agree(ctx) || !reader || !open_inputs(opts, request, &reader->binding))
        return false;
    struct binding *binding = &reader->binding;
    /* In a fit, --id speaks of the training file, and the schema already has it. */
    const char *ids = strcmp(opts->command, "predict") == 0 ? option_text(opts, "id") : NULL;
    if (match_columns(binding, ids) && match_diagonal(reader)) {
        for (int file = 0; file < FILE_COUNT; file++)
            input_plan(&binding->inputs[file]);
        stream->has_targets = binding_has(binding, ROLE_TARGET);
        name_ids(stream);
    }
    struct layout own;
    if (!layout_from_count(&reader->pool, request->path ? 0 : binding->inputs[FILE_DATA].rows,
                           &own))
        return false;
    reader->origin = own.first;
    return true;
}

/* Reads as many rows as the data has given, and at its end makes sure that there are no more. */
static bool take_paired(struct input *input, const struct input *data, int64_t first, bool last) {
    int64_t count = data->chunks.rows;
    if (!input->source)
        return true;
    if (!input_take(input, first, count + last))
        return false;
    if (input->chunks.rows == count)
        return true;
    const struct input *shorter = input->chunks.rows < count ? input : data;
    return fail(input->pool.ctx, MERCER_ERROR_INPUT,
                "%s has %lld rows but %s has more; they pair by position, so check both files and "
                "--header",
                shorter->header.file, (long long)first + shorter->chunks.rows,
                (shorter == input ? data : input)->header.file);
}

bool stream_next(struct stream *stream, int64_t most, struct dataset *batch) {
    struct stream_reader *reader = stream->reader;
    struct binding *binding = &reader->binding;
    struct input *data = &binding->inputs[FILE_DATA];
    int64_t origin = reader->origin;
    *batch = (struct dataset){.pool = {.ctx = reader->pool.ctx}};
    bool ok = !data->source || input_take(data, origin, most);
    for (int file = FILE_TARGETS; ok && file < FILE_COUNT; file++)
        ok = take_paired(&binding->inputs[file], data, origin, data->chunks.rows < most);
    reader->origin += data->chunks.rows;
    return layout_from_count(&batch->pool, data->chunks.rows, &batch->layout) &&
           encode_check(binding, origin, batch) && encode_finish(binding, batch);
}

double stream_fraction(const struct stream *stream) {
    const struct source *source = stream->reader->binding.inputs[FILE_DATA].source;
    return source ? source_fraction(source) : -1;
}

void stream_close(struct stream *stream) {
    if (stream->reader) {
        binding_close(&stream->reader->binding);
        pool_release(&stream->reader->pool);
    }
    *stream = (struct stream){0};
}
