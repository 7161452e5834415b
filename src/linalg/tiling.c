/* The ranks at one place of a side, such as a grid row, are peers: they hold the same indices. A
 * broadcast deals each owner's rows to the places, and then gathers them among the peers. So a rank
 * talks only to its own grid row and column. A reduction goes the other way. */
#include "linalg/tiling.h"

#include "core/collective.h"
#include "linalg/local.h"

#include <string.h>

enum { COLUMN_BATCH = 16, BUFFER_VALUES = 1 << 22 };

struct side_exchange {
    const struct layout *layout;
    struct cycle cycle;
    int peer, peers;
    int place_stride, peer_stride; /* of ranks */
    MPI_Comm place_comm, peer_comm;
    context *ctx;
    int64_t batch;
    double *dealt, *gathered; /* this rank's own rows by place, and its side's by peer */
    int *dealt_counts, *dealt_offsets, *taken_counts, *taken_offsets, *peer_counts, *peer_offsets;
};

static struct side_exchange describe_side(const struct grid *grid, enum side_kind kind,
                                          int64_t block) {
    struct placement p = grid->place;
    if (kind == SIDE_ROWS)
        return (struct side_exchange){.cycle = {.block = block, .place = p.row, .places = p.rows},
                                      .peer = p.column,
                                      .peers = p.columns,
                                      .place_stride = p.columns,
                                      .peer_stride = 1,
                                      .place_comm = grid->column_comm,
                                      .peer_comm = grid->row_comm};
    return (struct side_exchange){.cycle = {.block = block, .place = p.column, .places = p.columns},
                                  .peer = p.row,
                                  .peers = p.rows,
                                  .place_stride = 1,
                                  .peer_stride = p.columns,
                                  .place_comm = grid->row_comm,
                                  .peer_comm = grid->column_comm};
}

bool side_create(struct pool *pool, const struct grid *grid, enum side_kind kind,
                 const struct layout *layout, int64_t block, struct side *side) {
    struct side_exchange x = describe_side(grid, kind, block);
    x.layout = layout;
    x.ctx = grid->ctx;
    side->count = cycle_count(x.cycle, layout->total);
    side->most = cycle_most(layout->total, block, x.cycle.places);
    side->globals = NEW(pool, side->count, int64_t);
    side->exchange = NEW(pool, 1, struct side_exchange);
    x.batch = min64(COLUMN_BATCH, 1 + BUFFER_VALUES / max64(side->most, 1));
    /* Most sides carry one column at a time; those who bring more count the room for it. */
    x.dealt = pool_reserve_part(pool, x.batch * layout->count, sizeof(double),
                                (double)layout->count * sizeof(double));
    x.gathered = pool_reserve_part(pool, x.batch * side->count, sizeof(double),
                                   (double)side->count * sizeof(double));
    int **lists[] = {&x.dealt_counts,  &x.dealt_offsets, &x.taken_counts,
                     &x.taken_offsets, &x.peer_counts,   &x.peer_offsets};
    for (int64_t k = 0; k < COUNT_OF(lists); k++)
        *lists[k] = NEW(pool, max64(x.cycle.places, x.peers), int);
    if (!agree(pool->ctx))
        return false;
    *side->exchange = x;
    for (int64_t i = 0; i < side->count; i++)
        side->globals[i] = cycle_global(x.cycle, i);
    return true;
}

/* Lays out `width` columns in `gathered`, and copies them from `in` or to `out` over the side. */
static void visit_side(const struct side *side, int64_t width, const double *in, double *out) {
    const struct side_exchange *x = side->exchange;
    int64_t at = 0;
    for (int peer = 0; peer < x->peers; peer++) {
        x->peer_offsets[peer] = narrow(at);
        for (int place = 0; place < x->cycle.places; place++) {
            const int64_t *run =
                x->layout->starts + place * x->place_stride + peer * x->peer_stride;
            int64_t first = cycle_count(x->cycle, run[0]);
            int64_t count = cycle_count(x->cycle, run[1]) - first;
            if (peer == x->peer) {
                x->taken_offsets[place] = narrow(at) - x->peer_offsets[peer];
                x->taken_counts[place] = narrow(width * count);
            }
            for (int64_t j = 0; j < width; j++, at += count) {
                if (in)
                    memcpy(x->gathered + at, in + first + j * side->count,
                           (size_t)count * sizeof *in);
                if (out)
                    memcpy(out + first + j * side->count, x->gathered + at,
                           (size_t)count * sizeof *out);
            }
        }
        x->peer_counts[peer] = narrow(at) - x->peer_offsets[peer];
    }
}

/* Lays them out in `dealt`, and copies them from `in` or adds them to `sums` over the layout. */
static void visit_owned(const struct side_exchange *x, int64_t width, const double *in,
                        double *sums) {
    const struct layout *layout = x->layout;
    int64_t at = 0;
    for (int place = 0; place < x->cycle.places; place++) {
        struct cycle to = cycle_at(x->cycle, place);
        int64_t end = cycle_count(to, layout->first + layout->count);
        x->dealt_offsets[to.place] = narrow(at);
        for (int64_t j = 0; j < width; j++) {
            int64_t i = cycle_count(to, layout->first);
            while (i < end) {
                int64_t row = cycle_global(to, i) - layout->first + j * layout->count;
                int64_t run = min64(to.block - i % to.block, end - i);
                if (in)
                    memcpy(x->dealt + at, in + row, (size_t)run * sizeof *in);
                if (sums)
                    for (int64_t k = 0; k < run; k++)
                        sums[row + k] += x->dealt[at + k];
                i += run;
                at += run;
            }
        }
        x->dealt_counts[to.place] = narrow(at) - x->dealt_offsets[to.place];
    }
}

void side_broadcast(const struct side *side, int64_t columns, const double *owned, double *out) {
    const struct side_exchange *x = side->exchange;
    for (int64_t first = 0; first < columns; first += x->batch) {
        int64_t width = min64(x->batch, columns - first);
        visit_owned(x, width, owned + first * x->layout->count, NULL);
        visit_side(side, width, NULL, NULL);
        exchange_across(x->ctx, x->place_comm, MPI_DOUBLE, x->dealt, x->dealt_counts,
                        x->dealt_offsets, x->gathered + x->peer_offsets[x->peer], x->taken_counts,
                        x->taken_offsets);
        count_traffic(x->ctx, x->peer_comm, (double)(width * side->count) * sizeof *out);
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, x->gathered, x->peer_counts, x->peer_offsets,
                       MPI_DOUBLE, x->peer_comm);
        visit_side(side, width, NULL, out + first * side->count);
    }
}

void side_reduce(const struct side *side, int64_t columns, const double *in, double *owned) {
    const struct side_exchange *x = side->exchange;
    for (int64_t first = 0; first < columns; first += x->batch) {
        int64_t width = min64(x->batch, columns - first);
        visit_side(side, width, in + first * side->count, NULL);
        visit_owned(x, width, NULL, NULL);
        count_traffic(x->ctx, x->peer_comm, (double)(width * side->count) * sizeof *in);
        MPI_Reduce_scatter(MPI_IN_PLACE, x->gathered, x->peer_counts, MPI_DOUBLE, MPI_SUM,
                           x->peer_comm);
        exchange_across(x->ctx, x->place_comm, MPI_DOUBLE, x->gathered, x->taken_counts,
                        x->taken_offsets, x->dealt, x->dealt_counts, x->dealt_offsets);
        visit_owned(x, width, NULL, owned + first * x->layout->count);
    }
}

bool tiling_create(struct pool *pool, const struct grid *grid, const struct layout *layout,
                   struct tiling *tiling) {
    *tiling = (struct tiling){.grid = grid, .block = grid_block(grid->place, layout->total)};
    if (!side_create(pool, grid, SIDE_ROWS, layout, tiling->block, &tiling->rows) ||
        !side_create(pool, grid, SIDE_COLUMNS, layout, tiling->block, &tiling->columns))
        return false;
    tiling->first_rows = NEW(pool, tiling->columns.count, int64_t);
    if (!agree(pool->ctx))
        return false;
    for (int64_t j = 0; j < tiling->columns.count; j++)
        tiling->first_rows[j] =
            cycle_count(tiling->rows.exchange->cycle, tiling->columns.globals[j]);
    return true;
}

void tile_halve(const struct tile *tile, enum precision precision, void *values) {
    int64_t last = tile->columns - 1;
    if (tile_top(tile, last) == 0 && !tile_meets_diagonal(tile, last))
        return;
    for (int64_t j = 0; j < tile->columns; j++) {
        void *column = (char *)values + j * tile->stride * (int64_t)precision;
        int64_t top = tile_top(tile, j);
        memset(column, 0, (size_t)top * precision);
        if (!tile_meets_diagonal(tile, j))
            continue;
        if (precision == SINGLE)
            ((float *)column)[top] /= 2;
        else
            ((double *)column)[top] /= 2;
    }
}
