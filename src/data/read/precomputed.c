#include "data/read/precomputed.h"

#include "data/read/join/id_list.h"
#include "data/read/table_matrix.h"

#include <math.h>

static void name_columns(struct input *input, const char *const *names) {
    const char **next = NEW(&input->pool, input->header.count, const char *);
    if (!next)
        return;
    input->header.names = next;
    if (input->header.row_labels)
        *next++ = "";
    for (int64_t i = 0; i < input->rows; i++)
        *next++ = names[i];
}

bool precomputed_open(const options *opts, const struct training_request *request,
                      struct input *input, struct training *training) {
    context *ctx = opts->pool.ctx;
    struct matrix_file **matrix = &training->matrix;
    const char *name = request->path ? request->path : "the table";
    struct source_settings settings = input_settings(opts, false);
    settings.transpose = false; /* K is symmetric, so that concerns the test file alone */
    settings.several_columns = true;
    *input = (struct input){.pool = {.ctx = ctx}, .access = ACCESS_SLICES, .chunks = {.ctx = ctx}};
    if (!request->path && request->takes_edges && table_is_thin(request->table))
        training->edges = request->table;
    if (request->path)
        *matrix = matrix_file_open(ctx, request->path, &settings);
    else
        *matrix = table_matrix_open(&training->all.pool, request->table, !training->edges);
    if (!agree(ctx))
        return false;
    const char *const *names = matrix_file_names(*matrix);
    bool labelled = matrix_file_ids(*matrix) != NULL;
    if (!names) /* a test file's header is matched with these */
        names = matrix_file_ids(*matrix);
    input->rows = matrix_file_size(*matrix);
    input->header =
        (struct header){.file = name, .count = input->rows + labelled, .row_labels = labelled};
    if (names)
        name_columns(input, names);
    return agree(ctx);
}

bool precomputed_targets(const options *opts, const struct training_request *request,
                         struct matrix_file *matrix, struct input *targets) {
    context *ctx = opts->pool.ctx;
    if (!matrix_file_has_labels(matrix))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "with a precomputed kernel, DATA is the matrix alone; give the targets with "
                    "--target-file FILE");
    struct source *labels = NULL;
    if (ctx->rank == 0)
        labels = matrix_file_take_labels(matrix, request->path);
    return input_adopt(ctx, labels, targets);
}

bool precomputed_rows(const struct matrix_file *matrix, const struct schema *schema,
                      const struct layout *layout, struct input *input) {
    struct pool *pool = &input->pool;
    bool labelled = matrix_file_ids(matrix) != NULL;
    const char *const *ids = matrix_file_ids(matrix);
    if (!labelled)
        ids = matrix_file_names(matrix);
    const char *const *full_ids = matrix_file_full_ids(matrix);
    struct column *number = NEW(pool, 1, struct column);
    double *numbers = NEW(pool, layout->count, double);
    int64_t *lines = NEW(pool, layout->count, int64_t);
    const char **texts = NEW(pool, 2 * layout->count, const char *);
    input->header.names = NULL;
    input->header.row_labels = ids != NULL;
    input->given_labels = matrix_file_id_path(matrix);
    input_reset_fields(input, full_ids ? 3 : 2);
    if (!agree(pool->ctx))
        return false;
    *number = (struct column){.id_position = -1, .mean = NAN, .deviation = NAN, .spread = NAN};
    if (labelled)
        input->fields[0].id_position = schema->columns->items[0].id_position;
    input->fields[1].column = number;
    if (full_ids)
        input->fields[MATRIX_FULL_ID_FIELD].compared = true;
    input_plan(input);
    const char **next = texts;
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t row = layout->first + i;
        numbers[i] = (double)row;
        lines[i] = row + 1;
        if (ids)
            *next++ = ids[row];
        if (full_ids)
            *next++ = full_ids[row];
    }
    struct row_block block = {
        .rows = layout->count, .lines = lines, .numbers = numbers, .texts = texts};
    if (block.rows > 0)
        chunks_append(&input->chunks, &block, layout->first);
    return agree(pool->ctx);
}
