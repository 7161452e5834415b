#include "linalg/matrix.h"

#include "linalg/tall_solve.h"

#include <limits.h>
#include <math.h>

enum { PAGE = 4096, MOST_WASTE = 64 << 20 };

static struct matrix describe(const struct grid *grid, int64_t rows, int64_t columns, int64_t block,
                              enum precision precision) {
    struct matrix matrix = {.grid = grid,
                            .precision = precision,
                            .rows = rows,
                            .columns = columns,
                            .row_cycle = {block, grid->row, grid->rows},
                            .column_cycle = {block, grid->column, grid->columns}};
    matrix.local_rows = cycle_count(matrix.row_cycle, rows);
    matrix.local_columns = cycle_count(matrix.column_cycle, columns);
    /* Columns start on cache lines, an odd number of them apart to spread over the cache's sets. */
    int64_t line = 64 / (int64_t)precision;
    matrix.stride = (ceil_div(matrix.local_rows, line) | 1) * line;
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

bool matrix_create(struct pool *pool, const struct grid *grid, int64_t rows, int64_t columns,
                   int64_t block, enum precision precision, enum storage storage,
                   struct matrix *matrix) {
    *matrix = describe(grid, rows, columns, block, precision);
    int64_t count = matrix->stride * matrix->local_columns;
    if (max64(rows, columns) > INT_MAX / 2)
        fail(pool->ctx, MERCER_ERROR_RESOURCE,
             "a matrix of order %lld is more than ScaLAPACK can index; use fewer rows",
             (long long)max64(rows, columns));
    else if (storage == STORE_LOWER)
        matrix->data = pool_reserve(pool, count, precision);
    else
        matrix->data = pool_allocate(pool, count, precision);
    pool_use_huge_pages(matrix->data, (size_t)(huge_columns(matrix) * matrix->stride) * precision);
    return agree(pool->ctx);
}

double matrix_bytes(const struct grid *grid, int64_t rows, int64_t columns, int64_t block,
                    enum precision precision, enum storage storage) {
    struct matrix matrix = describe(grid, rows, columns, block, precision);
    double full = (double)matrix.stride * (double)matrix.local_columns * (double)precision;
    int64_t whole = huge_columns(&matrix);
    double lower = (double)matrix.stride * (double)whole * (double)precision;
    for (int64_t j = whole; storage == STORE_LOWER && j < matrix.local_columns; j++) {
        int64_t first = cycle_count(matrix.row_cycle, cycle_global(matrix.column_cycle, j));
        lower += (double)(matrix.local_rows - first) * (double)precision + PAGE;
    }
    return storage == STORE_LOWER && lower < full ? lower : full;
}

static struct cycle shifted(struct cycle cycle, int64_t first) {
    cycle.place = (cycle.place - cycle_owner(cycle, first) + cycle.places) % cycle.places;
    return cycle;
}

struct matrix matrix_view(const struct matrix *matrix, int64_t first_row, int64_t first_column,
                          int64_t rows, int64_t columns) {
    struct matrix view = *matrix;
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
    const struct grid *grid = matrix->grid;
    int block = narrow(matrix->row_cycle.block);
    return (struct descriptor){
        {1, grid->handle, narrow(matrix->rows), narrow(matrix->columns), block, block,
         (grid->row - matrix->row_cycle.place + grid->rows) % grid->rows,
         (grid->column - matrix->column_cycle.place + grid->columns) % grid->columns,
         narrow(matrix->stride)}};
}

/* The PBLAS are written in C and take no string lengths. The two precisions differ only in what
 * the pointers point to. */
#define OPERAND void *, const int *, const int *, const int *
typedef void gemm_fn(const char *, const char *, const int *, const int *, const int *,
                     const void *, OPERAND, OPERAND, const void *, OPERAND);
typedef void syrk_fn(const char *, const char *, const int *, const int *, const void *, OPERAND,
                     const void *, OPERAND);
typedef void trsm_fn(const char *, const char *, const char *, const char *, const int *,
                     const int *, const void *, OPERAND, OPERAND);
typedef void trsv_fn(const char *, const char *, const char *, const int *, OPERAND, OPERAND,
                     const int *);
gemm_fn pdgemm_, psgemm_;
syrk_fn pdsyrk_, pssyrk_;
trsm_fn pdtrsm_, pstrsm_;
trsv_fn pdtrsv_, pstrsv_;

#define SIZE(value) (&(int){narrow(value)})
#define WHOLE(matrix) (matrix)->data, SIZE(1), SIZE(1), matrix_descriptor(matrix).fields
#define SCALAR(matrix, value)                                                                      \
    ((matrix)->precision == SINGLE ? (void *)&(float){(float)(value)} : (void *)&(double){value})

void matrix_multiply(const char *ops, double alpha, const struct matrix *a, const struct matrix *b,
                     double beta, const struct matrix *c) {
    gemm_fn *gemm = c->precision == SINGLE ? psgemm_ : pdgemm_;
    if (c->rows > 0 && c->columns > 0)
        gemm(ops, ops + 1, SIZE(c->rows), SIZE(c->columns),
             SIZE(ops[0] == 'N' ? a->columns : a->rows), SCALAR(c, alpha), WHOLE(a), WHOLE(b),
             SCALAR(c, beta), WHOLE(c));
}

void matrix_square(char op, double alpha, const struct matrix *a, double beta,
                   const struct matrix *c) {
    syrk_fn *syrk = c->precision == SINGLE ? pssyrk_ : pdsyrk_;
    if (c->rows > 0)
        syrk("L", &op, SIZE(c->rows), SIZE(op == 'N' ? a->columns : a->rows), SCALAR(c, alpha),
             WHOLE(a), SCALAR(c, beta), WHOLE(c));
}

void matrix_solve_triangular(char side, char op, const struct matrix *l, const struct matrix *b) {
    if (side == 'R' && op == 'T' && tall_solve(l, b))
        return;
    trsm_fn *trsm = b->precision == SINGLE ? pstrsm_ : pdtrsm_;
    trsv_fn *trsv = b->precision == SINGLE ? pstrsv_ : pdtrsv_;
    if (b->rows > 0 && b->columns == 1 && side == 'L')
        trsv("L", &op, "N", SIZE(b->rows), WHOLE(l), WHOLE(b), SIZE(1));
    else if (b->rows > 0 && b->columns > 0)
        trsm(&side, "L", &op, "N", SIZE(b->rows), SIZE(b->columns), SCALAR(b, 1), WHOLE(l),
             WHOLE(b));
}
