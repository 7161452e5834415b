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

static struct held find_held(struct pool *pool, int64_t count, const int64_t *list,
                             struct cycle from, struct cycle to, bool sending) {
    struct held held = {0, NEW(pool, count, int64_t), NEW(pool, count, int64_t),
                        NEW(pool, count, int)};
    struct cycle own = sending ? from : to;
    for (int64_t i = 0; held.selected && held.local && held.partner && i < count; i++) {
        int64_t source = list ? list[i] : i;
        if (cycle_owner(own, sending ? source : i) != own.place)
            continue;
        held.selected[held.count] = i;
        held.local[held.count] = cycle_count(own, sending ? source : i);
        held.partner[held.count++] = sending ? cycle_owner(to, i) : cycle_owner(from, source);
    }
    return held;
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
    for (int rank = 0, offset = 0; rank < grid->ctx->ranks; offset += end->counts[rank++])
        end->offsets[rank] = end->cursors[rank] = offset;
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
    context *ctx = from->grid->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t batch = min64(max64(1, BUFFER_ENTRIES / max64(to->rows, 1)), to->columns);
    struct end ends[2];
    for (int sending = 0; sending < 2; sending++) {
        struct end *end = &ends[sending];
        *end = (struct end){
            .matrix = sending ? from : to,
            .rows = find_held(&pool, to->rows, rows, from->row_cycle, to->row_cycle, sending),
            .columns = find_held(&pool, to->columns, columns, from->column_cycle, to->column_cycle,
                                 sending),
            .counts = NEW(&pool, ctx->ranks, int),
            .offsets = NEW(&pool, ctx->ranks, int),
            .cursors = NEW(&pool, ctx->ranks, int)};
        end->buffer = NEW(&pool, batch * end->rows.count, double);
    }
    struct end *in = &ends[0];
    struct end *out = &ends[1];
    bool ok = agree(ctx);
    for (int64_t first = 0; ok && first < to->columns; first += batch) {
        advance(out, first + batch);
        advance(in, first + batch);
        transfer(out, true);
        exchange_across(ctx, ctx->comm, MPI_DOUBLE, out->buffer, out->counts, out->offsets,
                        in->buffer, in->counts, in->offsets);
        transfer(in, false);
    }
    pool_release(&pool);
    return ok;
}
