#include "linalg/matrix.h"

#include "linalg/device/residence.h"
#include "linalg/local.h"

#include <math.h>

enum { PAGE = 4096, MOST_WASTE = 64 << 20, MEASURED_COLUMNS = 2048 };

static struct matrix describe(struct placement place, int64_t rows, int64_t columns, int64_t block,
                              enum precision precision) {
    struct matrix matrix = {
        .precision = precision,
        .rows = rows,
        .columns = columns,
        .row_cycle = {.block = block, .place = place.row, .places = place.rows},
        .column_cycle = {.block = block, .place = place.column, .places = place.columns}};
    matrix.local_rows = cycle_count(matrix.row_cycle, rows);
    matrix.local_columns = cycle_count(matrix.column_cycle, columns);
    /* Columns start on cache lines, an odd number of them apart to spread over the cache's sets. */
    int64_t line = 64 / (int64_t)precision;
    matrix.stride = (ceil_div(matrix.local_rows, line) | 1) * line;
    int64_t tallest = cycle_most(rows, block, place.rows);
    matrix.longest_stride = (ceil_div(tallest, line) | 1) * line;
    return matrix;
}

/* Page faults cost more than the kernel values themselves. The leading columns hold half of a lower
 * triangle but little of the upper one, so they get huge pages, up to a bound on that waste. */
static int64_t huge_columns(const struct matrix *matrix) {
    double full =
        (double)matrix->stride * (double)matrix->local_columns * (double)matrix->precision;
    double share = fmin(0.35, sqrt(2.0 * MOST_WASTE / fmax(full, 1)));
    return (int64_t)(share * (double)matrix->local_columns);
}

struct matrix *matrix_create(struct pool *pool, const struct grid *grid, int64_t rows,
                             int64_t columns, int64_t block, enum precision precision,
                             enum storage storage) {
    struct matrix *created = NEW(pool, 1, struct matrix);
    struct matrix matrix = describe(grid->place, rows, columns, block, precision);
    int64_t count = matrix.stride * matrix.local_columns;
    if (!matrix_indexable(grid->place, rows, columns, block))
        fail(pool->ctx, MERCER_ERROR_RESOURCE,
             "a %lld x %lld matrix overflows ScaLAPACK's 32-bit indices on a %dx%d grid; use more "
             "ranks, in a square grid",
             (long long)rows, (long long)columns, grid->place.rows, grid->place.columns);
    else if (storage == STORE_LOWER)
        matrix.data =
            pool_reserve_part(pool, count, precision,
                              matrix_bytes(grid->place, rows, columns, block, precision, storage));
    else
        matrix.data = pool_allocate(pool, count, precision);
    matrix.residence = residence_create(pool, created, &matrix, storage);
    pool_use_huge_pages(matrix.data, (size_t)(huge_columns(&matrix) * matrix.stride) * precision);
    if (!agree(pool->ctx))
        return NULL;
    *created = matrix;
    created->grid = grid;
    return created;
}

void matrix_free(struct pool *pool, struct matrix *matrix) {
    if (matrix)
        residence_free(pool, matrix->residence);
    pool_free(pool, matrix);
}

void matrix_resize(struct matrix *matrix, int64_t rows, int64_t columns) {
    struct residence *residence = matrix->residence;
    *matrix = matrix_view(matrix, 0, 0, rows, columns);
    matrix->residence = residence;
}

/* A triangle is measured on a sample of its columns, as a plan may ask about millions. */
double matrix_bytes(struct placement place, int64_t rows, int64_t columns, int64_t block,
                    enum precision precision, enum storage storage) {
    struct matrix matrix = describe(place, rows, columns, block, precision);
    double full = (double)matrix.stride * (double)matrix.local_columns * (double)precision;
    if (storage != STORE_LOWER)
        return full;
    int64_t whole = huge_columns(&matrix);
    int64_t step = 1 + matrix.local_columns / MEASURED_COLUMNS;
    double lower = (double)matrix.stride * (double)whole * (double)precision;
    for (int64_t j = whole; j < matrix.local_columns; j += step) {
        int64_t count = min64(step, matrix.local_columns - j);
        int64_t height = matrix.local_rows - first_lower_row(&matrix, j + count / 2);
        lower += (double)count * ((double)height * (double)precision + PAGE);
    }
    return fmin(lower, full);
}

static struct cycle shifted(struct cycle cycle, int64_t first) {
    cycle.place = (cycle.place - cycle_owner(cycle, first) + cycle.places) % cycle.places;
    return cycle;
}

struct matrix matrix_view(const struct matrix *matrix, int64_t first_row, int64_t first_column,
                          int64_t rows, int64_t columns) {
    struct matrix view = *matrix;
    view.residence = NULL;
    view.rows = rows;
    view.columns = columns;
    view.row_cycle = shifted(matrix->row_cycle, first_row);
    view.column_cycle = shifted(matrix->column_cycle, first_column);
    view.local_rows = cycle_count(view.row_cycle, rows);
    view.local_columns = cycle_count(view.column_cycle, columns);
    view.data = matrix_at(matrix, cycle_count(matrix->row_cycle, first_row),
                          cycle_count(matrix->column_cycle, first_column));
    return view;
}

struct descriptor matrix_descriptor(const struct matrix *matrix) {
    struct placement place = matrix->grid->place;
    int block = narrow(matrix->row_cycle.block);
    int first_row_owner = (place.row - matrix->row_cycle.place + place.rows) % place.rows;
    int first_column_owner =
        (place.column - matrix->column_cycle.place + place.columns) % place.columns;
    enum { DTYPE, CTXT, M, N, MB, NB, RSRC, CSRC, LLD }; /* ScaLAPACK's names */
    return (struct descriptor){.fields = {[DTYPE] = 1,
                                          [CTXT] = matrix->grid->handle,
                                          [M] = narrow(matrix->rows),
                                          [N] = narrow(matrix->columns),
                                          [MB] = block,
                                          [NB] = block,
                                          [RSRC] = first_row_owner,
                                          [CSRC] = first_column_owner,
                                          [LLD] = narrow(matrix->stride)}};
}
