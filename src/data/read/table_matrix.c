#include "data/read/table_matrix.h"

#include "core/collective.h"
#include "core/layout.h"
#include "core/memory/memory.h"
#include "io/table.h"

static bool check_square(context *ctx, const mercer_table *table, int64_t rows) {
    if (table->features.count == 0)
        fail(ctx, MERCER_ERROR_USAGE,
             "a precomputed kernel matrix in a table is its features; give each rank's rows of it "
             "with mercer_table_set_features");
    else if (table->features.count != rows)
        fail(ctx, MERCER_ERROR_INPUT,
             "the table has %lld rows and %lld features, but a precomputed kernel matrix is "
             "square; give K(train, train)",
             (long long)rows, (long long)table->features.count);
    return agree(ctx);
}

bool table_is_thin(const mercer_table *table) {
    enum { MOST_SHARE = 4 };
    const struct table_features *f = &table->features;
    if (any_across(table->ctx, !f->starts) || !f->starts)
        return false;
    int64_t entries = count_across(table->ctx, f->starts[table->rows] - f->starts[0]);
    double order = (double)count_across(table->ctx, table->rows);
    return entries > 0 && MOST_SHARE * (double)entries <= order * order;
}

struct matrix_file *table_matrix_open(struct pool *pool, const mercer_table *table,
                                      bool with_entries) {
    context *ctx = pool->ctx;
    const struct table_features *f = &table->features;
    struct layout own;
    if (!layout_from_count(pool, table->rows, &own) || !check_square(ctx, table, own.total))
        return NULL;
    int64_t n = own.total;
    if (!with_entries)
        return matrix_file_borrow(ctx, n, NULL, 0, 0);
    if (ctx->ranks == 1 && !f->starts)
        return matrix_file_borrow(ctx, n, f->values, f->row_stride, f->column_stride);
    if (!memory_require(ctx, (double)n * (double)n * sizeof(double),
                        "each rank's copy of the precomputed matrix",
                        "use fewer ranks with more threads, or give it as a .npy file"))
        return NULL;
    double *whole = NEW(pool, n * n, double);
    if (!agree(ctx))
        return NULL;
    for (int64_t i = 0; i < own.count; i++)
        table_features_row(table, i, whole + (own.first + i) * n);
    for (int rank = 0; rank < ctx->ranks; rank++)
        broadcast(ctx, whole + own.starts[rank] * n,
                  (own.starts[rank + 1] - own.starts[rank]) * n * (int64_t)sizeof *whole, rank);
    return matrix_file_borrow(ctx, n, whole, n, 1);
}
