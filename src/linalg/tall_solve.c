#include "linalg/tall_solve.h"

#include "core/collective.h"

#include <string.h>

enum { WIDEST = 1024 };

struct sharing {
    const struct matrix *b;
    int64_t height; /* of each rank's share of the local rows; the last may be shorter */
    char *slab;     /* this rank's share, with all of B's columns */
    char *buffer;   /* this rank's columns, share after share */
    int *counts, *offsets, *slab_counts, *slab_offsets; /* in columns of a share */
    MPI_Datatype column;
};

static void *slab_column(const struct sharing *s, char *base, int64_t column) {
    return base + column * s->height * (int64_t)s->b->precision;
}

/* Moves between B and the buffer, or the slab itself for this rank's own share. */
static void copy_shares(const struct sharing *s, int64_t first, int64_t count, bool back) {
    const struct matrix *b = s->b;
    int64_t global = cycle_global(b->column_cycle, first);
    for (int place = 0; place < b->grid->columns; place++) {
        int64_t top = min64(place * s->height, b->local_rows);
        size_t bytes = (size_t)min64(s->height, b->local_rows - top) * b->precision;
        for (int64_t j = 0; j < count; j++) {
            void *own = matrix_at(b, top, first + j);
            void *shared = place == b->grid->column ? slab_column(s, s->slab, global + j)
                                                    : slab_column(s, s->buffer, place * count + j);
            memcpy(back ? own : shared, back ? shared : own, bytes);
        }
    }
}

/* One block of columns from each rank of the grid row at a time, as each is contiguous in the slab.
 */
static void exchange(const struct sharing *s, bool back) {
    const struct matrix *b = s->b;
    const struct grid *grid = b->grid;
    int64_t block = b->column_cycle.block;
    for (int64_t first = 0; first * grid->columns < b->columns; first += block) {
        int64_t count = max64(0, min64(block, b->local_columns - first));
        for (int place = 0; place < grid->columns; place++) {
            struct cycle theirs = cycle_seen_from(b->column_cycle, grid->column, place);
            int64_t global = min64(cycle_global(theirs, first), b->columns);
            bool other = place != grid->column;
            s->counts[place] = other ? narrow(count) : 0;
            s->offsets[place] = narrow(place * count);
            s->slab_counts[place] = other ? narrow(min64(block, b->columns - global)) : 0;
            s->slab_offsets[place] = narrow(global);
        }
        if (back) {
            MPI_Alltoallv(s->slab, s->slab_counts, s->slab_offsets, s->column, s->buffer, s->counts,
                          s->offsets, s->column, grid->row_comm);
            copy_shares(s, first, count, true);
        } else {
            copy_shares(s, first, count, false);
            MPI_Alltoallv(s->buffer, s->counts, s->offsets, s->column, s->slab, s->slab_counts,
                          s->slab_offsets, s->column, grid->row_comm);
        }
    }
}

/* Every entry has one owner, so a bitwise or collects the lower triangle in either precision. */
static void replicate(const struct matrix *l, char *whole) {
    int64_t size = (int64_t)l->precision;
    for (int64_t j = 0; j < l->local_columns; j++) {
        int64_t column = cycle_global(l->column_cycle, j);
        for (int64_t i = cycle_count(l->row_cycle, column); i < l->local_rows;) {
            int64_t run = min64(l->row_cycle.block - i % l->row_cycle.block, l->local_rows - i);
            memcpy(whole + (cycle_global(l->row_cycle, i) + column * l->rows) * size,
                   matrix_at(l, i, j), (size_t)(run * size));
            i += run;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, whole, narrow(l->rows * l->rows * size / 4), MPI_UINT32_T, MPI_BOR,
                  l->grid->ctx->comm);
}

bool tall_solve(const struct matrix *l, const struct matrix *b) {
    const struct grid *grid = b->grid;
    int64_t width = b->columns;
    if (grid->columns == 1 || width > WIDEST || b->rows < width)
        return false;
    context quiet = {0}; /* running short here is no error */
    struct pool pool = {.ctx = &quiet};
    int64_t height = ceil_div(b->local_rows, grid->columns);
    int64_t block = min64(b->column_cycle.block, width);
    char *whole = pool_allocate(&pool, width * width, b->precision);
    struct sharing s = {.b = b,
                        .height = height,
                        .slab = pool_allocate(&pool, height * width, b->precision),
                        .buffer =
                            pool_allocate(&pool, height * block * grid->columns, b->precision),
                        .counts = NEW(&pool, grid->columns, int),
                        .offsets = NEW(&pool, grid->columns, int),
                        .slab_counts = NEW(&pool, grid->columns, int),
                        .slab_offsets = NEW(&pool, grid->columns, int)};
    bool able = !any_across(grid->ctx, quiet.status != MERCER_OK);
    if (able)
        replicate(l, whole);
    if (able && height > 0) {
        MPI_Type_contiguous(narrow(height), b->precision == SINGLE ? MPI_FLOAT : MPI_DOUBLE,
                            &s.column);
        MPI_Type_commit(&s.column);
        exchange(&s, false);
        dense_solve_triangular_as(b->precision, 'R', 'T', height, width, whole, width, s.slab,
                                  height);
        exchange(&s, true);
        MPI_Type_free(&s.column);
    }
    pool_release(&pool);
    return able;
}
