#include "data/read/precomputed.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/text.h"

#include <math.h>
#include <string.h>

enum { TILE = 1024, PATCH = 16 };

static bool check_request(const options *opts, const struct training_request *request) {
    context *ctx = opts->pool.ctx;
    const char *option = option_given(opts, "standardize") ? "standardize" : "one-hot";
    if (!request->path)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "a precomputed kernel is read from a file, not from a table in memory");
    if (option_given(opts, option))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s changes features, but a precomputed kernel has none; leave it out",
                    option);
    if (request->targets != TARGET_NONE && !option_given(opts, "target-file"))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "with a precomputed kernel, DATA is the matrix alone; give the targets with "
                    "--target-file FILE");
    return true;
}

bool precomputed_open(const options *opts, const struct training_request *request,
                      struct input *input, struct matrix_file **matrix) {
    context *ctx = opts->pool.ctx;
    struct source_settings settings = input_settings(opts, false);
    *input = (struct input){.pool = {.ctx = ctx}, .access = ACCESS_SLICES, .chunks = {.ctx = ctx}};
    if (check_request(opts, request))
        *matrix = matrix_file_open(ctx, request->path, &settings);
    if (!agree(ctx))
        return false;
    const char *const *names = matrix_file_names(*matrix);
    bool labelled = matrix_file_ids(*matrix) != NULL;
    input->rows = matrix_file_size(*matrix);
    input->header = (struct header){request->path, input->rows + labelled, NULL, labelled};
    if (names)
        input->header.names = NEW(&input->pool, input->header.count, const char *);
    for (int64_t i = 0; names && input->header.names && i < input->header.count; i++)
        input->header.names[i] = i < labelled ? "" : names[i - labelled];
    return agree(ctx);
}

bool precomputed_rows(const struct matrix_file *matrix, const struct schema *schema,
                      const struct layout *layout, struct input *input) {
    struct pool *pool = &input->pool;
    bool labelled = matrix_file_ids(matrix) != NULL;
    const char *const *ids = labelled ? matrix_file_ids(matrix) : matrix_file_names(matrix);
    struct column *number = NEW(pool, 1, struct column);
    double *numbers = NEW(pool, layout->count, double);
    int64_t *lines = NEW(pool, layout->count, int64_t);
    input->header.names = NULL;
    input->header.row_labels = ids != NULL;
    if (number && numbers && lines && input_reset_fields(input, 2)) {
        *number = (struct column){.id_position = -1, .mean = NAN, .deviation = NAN};
        input->fields[0].id_position = labelled ? schema->columns->items[0].id_position : -1;
        input->fields[1].column = number;
        input_plan(input);
        for (int64_t i = 0; i < layout->count; i++) {
            numbers[i] = (double)(layout->first + i);
            lines[i] = layout->first + i + 1;
        }
        struct row_block block = {layout->count, lines, numbers, ids ? ids + layout->first : NULL,
                                  NULL,          NULL};
        if (block.rows > 0)
            chunks_append(&input->chunks, &block, layout->first);
    }
    return agree(pool->ctx);
}

/* Entries are known by row * size + column, and ties go to the first, on any number of ranks. */
struct symmetry_scan {
    const struct matrix_file *matrix;
    int64_t size;
    int64_t *indices;
    double *tile, *mirror;
    double largest, gap;
    int64_t gap_entry, bad_entry;
};

static void record_mismatch(struct symmetry_scan *scan, int64_t row, int64_t column, double value,
                            double mirrored) {
    int64_t entry = row * scan->size + column;
    int64_t opposite = column * scan->size + row;
    if (!isfinite(value))
        scan->bad_entry = min64(scan->bad_entry, entry);
    if (!isfinite(mirrored))
        scan->bad_entry = min64(scan->bad_entry, opposite);
    double gap = fabs(value - mirrored);
    if (gap > scan->gap || (gap == scan->gap && min64(entry, opposite) < scan->gap_entry)) {
        scan->gap = gap;
        scan->gap_entry = min64(entry, opposite);
    }
}

static bool scan_tile(struct symmetry_scan *scan, int64_t top, int64_t left) {
    int64_t rows = min64(TILE, scan->size - top);
    int64_t columns = min64(TILE, scan->size - left);
    const int64_t *indices = scan->indices;
    const double *mirror = top == left ? scan->tile : scan->mirror;
    if (!matrix_file_read(scan->matrix, rows, indices + top, columns, indices + left, scan->tile,
                          rows) ||
        (top != left && !matrix_file_read(scan->matrix, columns, indices + left, rows,
                                          indices + top, scan->mirror, columns)))
        return false;
    double largest = scan->largest;
    for (int64_t patch = 0; patch < rows; patch += PATCH)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = patch; i < min64(patch + PATCH, rows); i++) {
                double value = scan->tile[i + j * rows];
                double mirrored = mirror[j + i * columns];
                largest = fabs(value) > largest ? fabs(value) : largest;
                if (value - mirrored != 0)
                    record_mismatch(scan, top + i, left + j, value, mirrored);
            }
    scan->largest = largest;
    return true;
}

static bool scan_own_tiles(context *ctx, struct symmetry_scan *scan) {
    int64_t side = ceil_div(scan->size, TILE);
    int64_t count = side * (side + 1) / 2;
    int64_t turn = 0;
    for (int64_t i = 0; i < scan->size; i++)
        scan->indices[i] = i;
    for (int64_t top = 0; top < scan->size; top += TILE)
        for (int64_t left = 0; left <= top; left += TILE) {
            if (turn++ % ctx->ranks != ctx->rank)
                continue;
            if (!scan_tile(scan, top, left))
                return false;
            progress(ctx, "reading", (double)turn / (double)count);
        }
    return true;
}

static struct short_text show_entry(const struct symmetry_scan *scan, int64_t row, int64_t column) {
    double value = NAN;
    matrix_file_read(scan->matrix, 1, &row, 1, &column, &value, 1);
    return show_number(value);
}

static bool check_scan(context *ctx, const struct symmetry_scan *scan, const char *name) {
    int64_t bad = first_across(ctx, scan->bad_entry);
    double gap = largest_across(ctx, scan->gap);
    int64_t worst = first_across(ctx, scan->gap == gap ? scan->gap_entry : INT64_MAX);
    double allowed =
        fmax(1e-8, 16 * matrix_file_roundoff(scan->matrix)) * largest_across(ctx, scan->largest);
    if (bad == INT64_MAX && gap <= allowed)
        return true;
    long long row = (bad < INT64_MAX ? bad : worst) / scan->size;
    long long column = (bad < INT64_MAX ? bad : worst) % scan->size;
    if (bad < INT64_MAX)
        return fail(
            ctx, MERCER_ERROR_INPUT,
            "%s, row %lld, column %lld: the entry is %s, but a kernel matrix must be finite", name,
            row + 1, column + 1, show_entry(scan, row, column).text);
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s is not symmetric: entry (%lld, %lld) is %s but (%lld, %lld) is %s; if that is "
                "only rounding, save (K + K')/2",
                name, row + 1, column + 1, show_entry(scan, row, column).text, column + 1, row + 1,
                show_entry(scan, column, row).text);
}

bool precomputed_check(context *ctx, const struct matrix_file *matrix, const char *name) {
    struct pool pool = {.ctx = ctx};
    int64_t size = matrix_file_size(matrix);
    int64_t side = min64(size, TILE);
    struct symmetry_scan scan = {.matrix = matrix,
                                 .size = size,
                                 .indices = NEW(&pool, size, int64_t),
                                 .tile = NEW(&pool, side * side, double),
                                 .mirror = NEW(&pool, side * side, double),
                                 .gap_entry = INT64_MAX,
                                 .bad_entry = INT64_MAX};
    if (scan.indices && scan.tile && scan.mirror && !scan_own_tiles(ctx, &scan))
        fail(ctx, MERCER_ERROR_INPUT, "cannot read all of %s; is it truncated or damaged?", name);
    bool ok = agree(ctx) && check_scan(ctx, &scan, name);
    pool_release(&pool);
    return ok;
}
