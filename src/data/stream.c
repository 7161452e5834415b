#include "data/stream.h"

#include "core/collective.h"
#include "data/lookup/codes.h"
#include "data/read/empty_rows.h"
#include "data/read/join/stream_join.h"
#include "data/read/match.h"
#include "data/read/suspects.h"
#include "io/table.h"

#include <string.h>

struct stream_reader {
    struct pool pool; /* owns the reader itself */
    struct binding binding;
    struct column diagonal;
    struct stream_join join;
    int64_t origin; /* of this rank's next row */
    int64_t total;  /* of all ranks' rows so far */
    bool ended;
};

static int64_t count_needed_columns(const struct schema *schema) {
    const struct schema_columns *columns = schema->columns;
    int64_t count = 0;
    for (int64_t i = 0; i < columns->files[FILE_DATA].count; i++)
        count += column_is_required(&columns->items[i]) && !columns->items[i].unused;
    return count;
}

static struct source_settings
stream_settings(const options *opts, const struct stream_request *request, bool companion) {
    struct source_settings settings = input_settings(opts, companion);
    settings.test_rows = true;
    settings.quiet = request->quiet;
    return settings;
}

static bool open_inputs(const options *opts, const struct stream_request *request,
                        struct binding *binding) {
    context *ctx = opts->pool.ctx;
    bool precomputed = binding->schema->kind->matrix_rows;
    struct input *data = &binding->inputs[FILE_DATA];
    struct input *targets = &binding->inputs[FILE_TARGETS];
    const char *diagonal_path = option_text(opts, "test-diagonal");
    if (diagonal_path && !precomputed)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--test-diagonal is only for a precomputed kernel; leave it out");
    if (!request->path && (request->target_path || diagonal_path))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "a table in memory cannot be paired with a file; add the columns to the table");

    struct source_settings of_data = stream_settings(opts, request, false);
    struct source_settings of_others = stream_settings(opts, request, true);
    of_data.several_columns = count_needed_columns(binding->schema) > 1;
    if (precomputed)
        of_data.content = CONTENT_TEST_KERNEL;
    bool has_targets = request->target_path || table_has_companion(request->table);
    if (!input_open(ctx, request->path, request->table, of_data, data))
        return false;
    if (has_targets && !input_open(ctx, request->target_path, request->table, of_others, targets))
        return false;
    if (diagonal_path &&
        !input_open(ctx, diagonal_path, NULL, of_others, &binding->inputs[FILE_DIAGONAL]))
        return false;

    targets->codes = binding->schema->columns->codes;
    missing_codes_option(opts, &data->pool, &targets->codes);
    if (!precomputed)
        data->codes = targets->codes;
    return agree(ctx);
}

static bool match_diagonal(struct stream_reader *reader) {
    struct input *input = &reader->binding.inputs[FILE_DIAGONAL];
    if (input->header.count == 0)
        return true;
    reader->diagonal.role = ROLE_DIAGONAL;
    input->fields[input->header.count - 1].column = &reader->diagonal;
    if (input->header.count == 1 + input->header.row_labels)
        return true;
    return fail(reader->pool.ctx, MERCER_ERROR_INPUT,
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
    if (!stream->id_names)
        return;
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        for (int64_t i = 0; i < inputs[file].header.count; i++) {
            const struct field *field = &inputs[file].fields[i];
            if (field->id_position < 0)
                continue;
            const char **name = &stream->id_names[field->id_position];
            if (field->column && field->column->id_position >= 0)
                *name = schema->id_names[field->column->id_position];
            else
                *name = column_title(&reader->pool, &inputs[file].header, i);
            stream->id_count++;
        }
}

/* The model has settled each column's role, so no option can excuse text in one. */
static void set_cures(struct input *input) {
    const char **cures = input_text_cures(input);
    if (!cures)
        return;
    for (int64_t i = 0; i < input->header.count; i++)
        cures[i] = "remove the row";
}

/* Not collective. */
static bool plan_columns(const options *opts, struct stream *stream, struct key_plan *key) {
    struct binding *binding = &stream->reader->binding;
    struct input *inputs = binding->inputs;
    /* In a fit, --id speaks of the training file, and the schema already has it. */
    const char *ids = NULL;
    if (strcmp(opts->command, "predict") == 0)
        ids = option_text(opts, "id");
    if (!match_columns(binding, ids) || !match_diagonal(stream->reader) || !codes_plan(binding) ||
        !key_plan_create(opts, NULL, &inputs[FILE_DATA], &inputs[FILE_TARGETS], key))
        return false;
    for (int file = 0; file < FILE_COUNT; file++) {
        set_cures(&inputs[file]);
        input_plan(&inputs[file]);
    }
    stream->has_targets = binding_has(binding, ROLE_TARGET);
    name_ids(stream);
    return true;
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
                        .missing = missing_option(opts, schema->columns->missing),
                        .exact_labels =
                            schema->columns->exact_labels || option_given(opts, "exact-labels")}};
    if (!agree(ctx) || !reader || !open_inputs(opts, request, &reader->binding))
        return false;
    struct input *data = &reader->binding.inputs[FILE_DATA];
    struct input *targets = &reader->binding.inputs[FILE_TARGETS];
    struct key_plan key = {0};
    plan_columns(opts, stream, &key);
    struct layout own;
    if (!layout_from_count(&reader->pool, request->path ? 0 : data->rows, &own))
        return false;
    reader->origin = own.first;
    if (!key_plan_has_ids(&key) && !keep_empty_rows_to_pair(targets, data, data->rows))
        return false;
    return !key_plan_compares(&key) || stream_join_create(&reader->pool, &key, &reader->join);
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
    const struct input *longer = shorter == input ? data : input;
    return fail(input->pool.ctx, MERCER_ERROR_INPUT,
                "%s has %lld rows but %s has more; they pair by position, and an empty row amid "
                "the test rows counts, so check both files and --header",
                shorter->header.file, (long long)first + shorter->chunks.rows, longer->header.file);
}

/* `counts` has the number of each row's records, if the rows were repeated for them. */
static bool encode(struct binding *binding, int64_t origin, const int64_t *counts,
                   struct dataset *batch) {
    if (!layout_from_count(&batch->pool, binding->inputs[FILE_DATA].chunks.rows, &batch->layout) ||
        !encode_check(binding, origin, batch))
        return false;
    if (counts)
        join_set_origins(batch, origin, counts);
    return suspects_note(binding) && codes_find(binding, batch) && encode_finish(binding, batch);
}

static bool encode_repeats(struct stream *stream, int64_t origin, const int64_t *counts,
                           struct dataset *batch) {
    struct binding *binding = &stream->reader->binding;
    stream->repeated.pool.ctx = batch->pool.ctx;
    struct input *diagonal = &binding->inputs[FILE_DIAGONAL];
    if (!join_repeat_rows(&binding->inputs[FILE_DATA], counts))
        return false;
    if (diagonal->header.count > 0 && !join_repeat_rows(diagonal, counts))
        return false;
    return encode(binding, origin, counts, &stream->repeated) &&
           join_first_observations(&stream->repeated, batch);
}

/* This comes with the first batch that is short, so that a file of one batch is refused before any
 * of it is predicted. */
static bool judge_whole_input(struct stream_reader *reader) {
    if (reader->ended)
        return true;
    reader->ended = true;
    if (!suspects_judge(&reader->binding))
        return false;
    binding_warn_of_unseen(&reader->binding);
    return true;
}

bool stream_next(struct stream *stream, int64_t most, struct dataset *batch) {
    struct stream_reader *reader = stream->reader;
    struct binding *binding = &reader->binding;
    struct input *data = &binding->inputs[FILE_DATA];
    struct pool pool = {.ctx = reader->pool.ctx};
    int64_t origin = reader->origin;
    int64_t *counts = NULL;
    *batch = (struct dataset){.pool = pool};
    dataset_release(&stream->repeated);
    bool ok = !data->source || input_take(data, origin, most);
    if (reader->join.rows.total > 0)
        ok = agree(pool.ctx) && stream_join_take(&reader->join, &pool, most, &counts);
    for (int file = FILE_TARGETS; ok && file < FILE_COUNT; file++)
        ok = take_paired(&binding->inputs[file], data, origin, data->chunks.rows < most);
    reader->origin += data->chunks.rows;
    bool full = data->chunks.rows == most;
    ok = agree(pool.ctx);
    if (ok && counts)
        ok = encode_repeats(stream, origin, counts, batch);
    else if (ok)
        ok = encode(binding, origin, NULL, batch);
    reader->total += batch->layout.total;
    if (ok && !any_across(pool.ctx, full))
        ok = judge_whole_input(reader);
    if (ok && batch->layout.total == 0)
        ok = codes_finish(binding, reader->total);
    pool_release(&pool);
    return ok;
}

double stream_fraction(const struct stream *stream) {
    const struct source *source = stream->reader->binding.inputs[FILE_DATA].source;
    return source ? source_fraction(source) : -1;
}

void stream_close(struct stream *stream) {
    if (stream->reader) {
        binding_close(&stream->reader->binding);
        stream_join_release(&stream->reader->join);
        dataset_release(&stream->repeated);
        pool_release(&stream->reader->pool);
    }
    *stream = (struct stream){0};
}
