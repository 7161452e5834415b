#include "linalg/factor/tall_solve.h"

#include "core/collective.h"
#include "linalg/local.h"

#include <string.h>

/* Rows go round in shares of at most TALLEST, which stay in cache and need little memory. */
enum { WIDEST = 1024, TALLEST = 512 };

struct sharing {
    const struct matrix *b;
    int64_t top;    /* the first local row of this round */
    int64_t height; /* of each rank's share of the round; the last may be shorter */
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
    for (int place = 0; place < b->grid->place.columns; place++) {
        int64_t top = min64(s->top + place * s->height, b->local_rows);
        size_t bytes = (size_t)min64(s->height, b->local_rows - top) * b->precision;
        for (int64_t j = 0; j < count; j++) {
            void *own = matrix_at(b, top, first + j);
            void *shared = slab_column(s, s->buffer, place * count + j);
            if (place == b->grid->place.column)
                shared = slab_column(s, s->slab, global + j);
            if (back)
                memcpy(own, shared, bytes);
            else
                memcpy(shared, own, bytes);
        }
    }
}

/* One block of columns from each rank of the grid row at a time, as each is contiguous in the slab.
 */
static void exchange(const struct sharing *s, bool back) {
    const struct matrix *b = s->b;
    const struct grid *grid = b->grid;
    int64_t block = b->column_cycle.block;
    for (int64_t first = 0; first * grid->place.columns < b->columns; first += block) {
        int64_t count = max64(0, min64(block, b->local_columns - first));
        for (int place = 0; place < grid->place.columns; place++) {
            struct cycle theirs = cycle_seen_from(b->column_cycle, grid->place.column, place);
            int64_t global = min64(cycle_global(theirs, first), b->columns);
            s->counts[place] = narrow(count);
            s->offsets[place] = narrow(place * count);
            s->slab_counts[place] = narrow(min64(block, b->columns - global));
            s->slab_offsets[place] = narrow(global);
        }
        s->counts[grid->place.column] = 0; /* copy_shares() moves this rank's own */
        s->slab_counts[grid->place.column] = 0;
        if (back) {
            exchange_across(grid->ctx, grid->row_comm, s->column, s->slab, s->slab_counts,
                            s->slab_offsets, s->buffer, s->counts, s->offsets);
            copy_shares(s, first, count, true);
        } else {
            copy_shares(s, first, count, false);
            exchange_across(grid->ctx, grid->row_comm, s->column, s->buffer, s->counts, s->offsets,
                            s->slab, s->slab_counts, s->slab_offsets);
        }
    }
}

enum triangle_pass { COUNT, PACK, UNPACK };

/* One rank's part of L's lower triangle, between L and `packed`, or `packed` and `whole`. Returns
 * its bytes. */
static int64_t visit_triangle(const struct matrix *l, int rank, enum triangle_pass action,
                              char *packed, char *whole) {
    const struct grid *grid = l->grid;
    struct cycle rows = cycle_seen_from(l->row_cycle, grid->place.row, rank / grid->place.columns);
    struct cycle columns =
        cycle_seen_from(l->column_cycle, grid->place.column, rank % grid->place.columns);
    int64_t size = (int64_t)l->precision;
    int64_t height = cycle_count(rows, l->rows);
    int64_t bytes = 0;
    for (int64_t j = 0; j < cycle_count(columns, l->columns); j++) {
        int64_t column = cycle_global(columns, j);
        for (int64_t i = cycle_count(rows, column); i < height;) {
            int64_t run = min64(rows.block - i % rows.block, height - i);
            if (action == PACK)
                memcpy(packed + bytes, matrix_at(l, i, j), (size_t)(run * size));
            if (action == UNPACK)
                memcpy(whole + (cycle_global(rows, i) + column * l->rows) * size, packed + bytes,
                       (size_t)(run * size));
            bytes += run * size;
            i += run;
        }
    }
    return bytes;
}

static void replicate(const struct sharing *s, const struct matrix *l, char *packed, char *whole) {
    context *ctx = l->grid->ctx;
    int bytes = 0;
    for (int rank = 0; rank < ctx->ranks; rank++) {
        s->counts[rank] = narrow(visit_triangle(l, rank, COUNT, packed, whole));
        s->offsets[rank] = bytes;
        bytes += s->counts[rank];
    }
    visit_triangle(l, ctx->rank, PACK, packed + s->offsets[ctx->rank], whole);
    count_traffic(ctx, ctx->comm, bytes);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, packed, s->counts, s->offsets, MPI_BYTE, ctx->comm);
    for (int rank = 0; rank < ctx->ranks; rank++)
        visit_triangle(l, rank, UNPACK, packed + s->offsets[rank], whole);
}

static bool suits(struct placement place, int64_t rows, int64_t width) {
    return place.columns > 1 && width <= WIDEST && rows >= width;
}

double tall_solve_bytes(struct placement place, int64_t rows, int64_t width, int64_t block,
                        enum precision precision) {
    if (!suits(place, rows, width))
        return 0;
    double height = (double)min64(TALLEST, ceil_div(rows / place.rows + block, place.columns));
    double columns = (double)(width + min64(block, width) * place.columns);
    return (height * columns + 1.5 * (double)(width * width)) * (double)precision;
}

bool tall_solve(const struct matrix *l, const struct matrix *b) {
    const struct grid *grid = b->grid;
    int64_t width = b->columns;
    if (!suits(grid->place, b->rows, width))
        return false;
    struct pool pool = {.ctx = grid->ctx};
    int64_t rounds = max64(1, ceil_div(b->local_rows, (int64_t)TALLEST * grid->place.columns));
    int64_t height = ceil_div(b->local_rows, rounds * grid->place.columns);
    int64_t block = min64(b->column_cycle.block, width);
    char *whole = pool_try(&pool, width * width, b->precision);
    char *packed = pool_try(&pool, width * (width + 1) / 2, b->precision);
    struct sharing s = {
        .b = b,
        .height = height,
        .slab = pool_try(&pool, height * width, b->precision),
        .buffer = pool_try(&pool, height * block * grid->place.columns, b->precision),
        .counts =
            pool_try(&pool, 2 * (int64_t)(grid->ctx->ranks + grid->place.columns), sizeof(int))};
    bool has_room = whole && packed && s.slab && s.buffer && s.counts;
    bool able = !any_across(grid->ctx, !has_room) && has_room;
    if (able) {
        s.offsets = s.counts + grid->ctx->ranks;
        s.slab_counts = s.offsets + grid->ctx->ranks;
        s.slab_offsets = s.slab_counts + grid->place.columns;
        replicate(&s, l, packed, whole);
    }
    if (able && height > 0) {
        MPI_Type_contiguous(narrow(height), b->precision == SINGLE ? MPI_FLOAT : MPI_DOUBLE,
                            &s.column);
        MPI_Type_commit(&s.column);
        for (; s.top < b->local_rows; s.top += height * grid->place.columns) {
            exchange(&s, false);
            dense_solve_triangular_as(b->precision, 'R', 'T', height, width, whole, width, s.slab,
                                      height);
            exchange(&s, true);
        }
        MPI_Type_free(&s.column);
    }
    pool_release(&pool);
    return able;
}
