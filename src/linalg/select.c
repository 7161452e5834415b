/* Both ends walk the selection column by column, so entries need no labels on their way. */
#include "linalg/select.h"

#include "core/collective.h"
#include "linalg/local.h"

enum { BUFFER_ENTRIES = 1 << 20 };

/* The selected rows, or columns, that this rank holds at one end. */
struct held {
    int64_t count;
    int64_t *selected, *local; /* their places in the selection, and in the local array */
    int *partner;              /* the grid row, or column, at the other end */
};

struct end {
    const struct matrix *matrix;
    struct held rows, columns;
    int64_t first, last; /* the held columns of the present batch */
    double *buffer;
    int *counts, *offsets, *cursors;
};

/* Entry i of the selection is at own[i] here, and at other[i] at the other end. A NULL list stands
 * for 0, 1, 2 and so on. */
static struct held find_held(struct pool *pool, int64_t count, struct cycle own_cycle,
                             const int64_t *own, struct cycle other_cycle, const int64_t *other) {
    struct held held = {.selected = NEW(pool, count, int64_t),
                        .local = NEW(pool, count, int64_t),
                        .partner = NEW(pool, count, int)};
    if (!held.selected || !held.local || !held.partner)
        return held;
    for (int64_t i = 0; i < count; i++) {
        int64_t here = own ? own[i] : i;
        int64_t there = other ? other[i] : i;
        if (cycle_owner(own_cycle, here) != own_cycle.place)
            continue;
        held.selected[held.count] = i;
        held.local[held.count] = cycle_count(own_cycle, here);
        held.partner[held.count] = cycle_owner(other_cycle, there);
        held.count++;
    }
    return held;
}

static void allocate_buffers(struct pool *pool, int64_t batch, struct end *end) {
    int ranks = pool->ctx->ranks;
    end->counts = NEW(pool, ranks, int);
    end->offsets = NEW(pool, ranks, int);
    end->cursors = NEW(pool, ranks, int);
    end->buffer = NEW(pool, batch * end->rows.count, double);
}

/* Moves on to the selected columns below `limit`, and counts their entries for each rank. */
static void advance(struct end *end, int64_t limit) {
    const struct grid *grid = end->matrix->grid;
    end->first = end->last;
    while (end->last < end->columns.count && end->columns.selected[end->last] < limit)
        end->last++;
    int *heights = end->cursors;
    for (int rank = 0; rank < grid->ctx->ranks; rank++)
        end->counts[rank] = heights[rank] = 0;
    for (int64_t i = 0; i < end->rows.count; i++)
        heights[end->rows.partner[i]]++;
    for (int64_t j = end->first; j < end->last; j++)
        for (int row = 0; row < grid->place.rows; row++)
            end->counts[row * grid->place.columns + end->columns.partner[j]] += heights[row];
    int offset = 0;
    for (int rank = 0; rank < grid->ctx->ranks; rank++) {
        end->offsets[rank] = end->cursors[rank] = offset;
        offset += end->counts[rank];
    }
}

static void transfer(struct end *end, bool sending) {
    int width = end->matrix->grid->place.columns;
    for (int64_t j = end->first; j < end->last; j++) {
        double *column = matrix_at(end->matrix, 0, end->columns.local[j]);
        for (int64_t i = 0; i < end->rows.count; i++) {
            int slot = end->cursors[end->rows.partner[i] * width + end->columns.partner[j]]++;
            if (sending)
                end->buffer[slot] = column[end->rows.local[i]];
            else
                column[end->rows.local[i]] = end->buffer[slot];
        }
    }
}

bool matrix_select(const struct matrix *from, const int64_t *rows, const int64_t *columns,
                   const struct matrix *to) {
    matrix_to_host(from);
    matrix_will_fill(to);
    context *ctx = from->grid->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t batch = min64(max64(1, BUFFER_ENTRIES / max64(to->rows, 1)), to->columns);
    struct end out = {
        .matrix = from,
        .rows = find_held(&pool, to->rows, from->row_cycle, rows, to->row_cycle, NULL),
        .columns =
            find_held(&pool, to->columns, from->column_cycle, columns, to->column_cycle, NULL)};
    struct end in = {.matrix = to,
                     .rows = find_held(&pool, to->rows, to->row_cycle, NULL, from->row_cycle, rows),
                     .columns = find_held(&pool, to->columns, to->column_cycle, NULL,
                                          from->column_cycle, columns)};
    allocate_buffers(&pool, batch, &out);
    allocate_buffers(&pool, batch, &in);
    bool ok = agree(ctx);
    for (int64_t first = 0; ok && first < to->columns; first += batch) {
        advance(&out, first + batch);
        advance(&in, first + batch);
        transfer(&out, true);
        exchange_across(ctx, ctx->comm, MPI_DOUBLE, out.buffer, out.counts, out.offsets, in.buffer,
                        in.counts, in.offsets);
        transfer(&in, false);
    }
    pool_release(&pool);
    return ok;
}
