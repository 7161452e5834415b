/* A data file holds the columns [first, end) of L, each from its diagonal down, whatever the grid.
 * The ranks of a grid column take its columns in turn, so that each read or write is a whole one. A
 * later file overrides an earlier one from its `first` on: another block size may have to go back a
 * few columns, and a factor is accurate only with the very columns that it was computed from. */
#include "linalg/factor/panel_store.h"

#include "core/collective.h"
#include "core/progress.h"
#include "linalg/device/residence.h"
#include "linalg/factor/key.h"
#include "linalg/local.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Two, so that neither of a pair that one fit needs drives out the other. */
enum { KEPT_FACTORS = 2 };

struct panels {
    const struct matrix *a;
    int64_t saved, done;
};

static int64_t entries_before(const struct matrix *a, int64_t column) {
    return column * a->rows - column * (column - 1) / 2;
}

static double bytes_between(const struct matrix *a, int64_t first, int64_t end) {
    return (double)(entries_before(a, end) - entries_before(a, first)) * (double)a->precision;
}

/* Moves one column for each rank of a grid column between the matrix and the file. */
struct column_exchange {
    struct pool pool;
    const struct matrix *a;

    MPI_Datatype type;
    int *local_counts, *local_starts; /* this rank's pieces of the columns, in the matrix */
    int *counts, *starts;             /* all ranks' pieces of this rank's column, in `pieces` */
    char *pieces, *column;
};

static bool exchange_create(const struct matrix *a, struct column_exchange *s) {
    const struct grid *grid = a->grid;
    *s = (struct column_exchange){.pool = {.ctx = grid->ctx},
                                  .a = a,
                                  .type = a->precision == SINGLE ? MPI_FLOAT : MPI_DOUBLE};

    int **lists[] = {&s->local_counts, &s->local_starts, &s->counts, &s->starts};
    for (int64_t k = 0; k < COUNT_OF(lists); k++)
        *lists[k] = NEW(&s->pool, grid->place.rows, int);
    s->pieces = pool_allocate(&s->pool, a->rows, a->precision);
    s->column = pool_allocate(&s->pool, a->rows, a->precision);
    return agree(grid->ctx);
}

/* Lays out a round that starts at a local column, without the global columns from `end` on. */
static void plan_round(struct column_exchange *s, int64_t local, int64_t end) {
    const struct matrix *a = s->a;
    struct cycle rows = a->row_cycle;
    int64_t own = cycle_global(a->column_cycle, local + rows.place);
    int start = 0;
    for (int place = 0; place < rows.places; place++) {
        int64_t column = cycle_global(a->column_cycle, local + place);
        s->local_counts[place] = 0;
        s->local_starts[place] = 0;
        if (column < end) {
            int64_t top = cycle_count(rows, column);
            s->local_counts[place] = narrow(a->local_rows - top);
            s->local_starts[place] = narrow(place * a->stride + top);
        }
        struct cycle other = cycle_at(rows, place);
        s->counts[place] = 0;
        if (own < end)
            s->counts[place] = narrow(cycle_count(other, a->rows) - cycle_count(other, own));
        s->starts[place] = start;
        start += s->counts[place];
    }
}

/* Copies between the order of the ranks and that of the rows. */
static void reorder(const struct column_exchange *s, int64_t column, bool into_rows) {
    struct cycle rows = s->a->row_cycle;
    int64_t size = s->a->precision;
    for (int64_t row = column, count = 0; row < s->a->rows; row += count) {
        struct cycle owner = cycle_at(rows, cycle_owner(rows, row));
        int64_t at = s->starts[owner.place] + cycle_count(owner, row) - cycle_count(owner, column);
        char *piece = s->pieces + at * size;
        char *run = s->column + (row - column) * size;
        count = min64(rows.block - row % rows.block, s->a->rows - row);
        if (into_rows)
            memcpy(run, piece, (size_t)(count * size));
        else
            memcpy(piece, run, (size_t)(count * size));
    }
}

static void write_columns(struct column_exchange *s, struct part *part, int64_t first,
                          int64_t end) {
    const struct matrix *a = s->a;
    for (int64_t local = cycle_count(a->column_cycle, first);
         local < cycle_count(a->column_cycle, end); local += a->row_cycle.places) {
        int64_t own = cycle_global(a->column_cycle, local + a->row_cycle.place);
        const void *column = matrix_at(a, own, local);
        if (a->row_cycle.places > 1) {
            plan_round(s, local, end);
            exchange_across(a->grid->ctx, a->grid->column_comm, s->type, matrix_at(a, 0, local),
                            s->local_counts, s->local_starts, s->pieces, s->counts, s->starts);
            if (own < end)
                reorder(s, own, true);
            column = s->column;
        }
        if (own < end)
            part_write(part, entries_before(a, own) - entries_before(a, first), column,
                       a->rows - own);
    }
}

/* Reads all of [first, end), for the checksum, and keeps the columns before `kept`. */
static void read_columns(struct column_exchange *s, struct part *part, int64_t first, int64_t end,
                         int64_t kept) {
    const struct matrix *a = s->a;
    for (int64_t local = cycle_count(a->column_cycle, first);
         local < cycle_count(a->column_cycle, end); local += a->row_cycle.places) {
        int64_t own = cycle_global(a->column_cycle, local + a->row_cycle.place);
        if (own < end)
            part_read(part, entries_before(a, own) - entries_before(a, first), s->column,
                      a->rows - own);
        plan_round(s, local, kept);
        if (own < kept)
            reorder(s, own, false);
        exchange_across(a->grid->ctx, a->grid->column_comm, s->type, s->pieces, s->counts,
                        s->starts, matrix_at(a, 0, local), s->local_counts, s->local_starts);
    }
}

static bool write_panels(struct stage *stage, double most_bytes) {
    struct panels *panels = stage->state;
    const struct matrix *a = panels->a;
    int64_t first = panels->saved;
    int64_t end = panels->done;
    int64_t block = a->row_cycle.block;
    while (end > first + block && bytes_between(a, first, end) > most_bytes)
        end = (end - 1) / block * block;
    struct matrix on_host = matrix_host_columns(a, first, end);
    struct column_exchange exchange;
    struct part part;
    json_t *listing = NULL;
    if (exchange_create(&on_host, &exchange) &&
        part_create(checkpoint_store(stage->pool.ctx), a->precision, &part)) {
        write_columns(&exchange, &part, first, end);
        listing = part_finish(&part, entries_before(a, end) - entries_before(a, first));
    }
    pool_release(&exchange.pool);
    if (!listing)
        return false;
    json_object_set_new(listing, "first", json_integer(first));
    json_object_set_new(listing, "end", json_integer(end));
    for (size_t i = json_array_size(stage->parts); i-- > 0;)
        if (json_field(json_array_get(stage->parts, i), "first") >= first)
            json_array_remove(stage->parts, i);
    json_array_append_new(stage->parts, listing);
    panels->saved = end;
    panels_offer(stage, panels->done);
    return true;
}

void panels_offer(struct stage *stage, int64_t done) {
    if (!stage)
        return;
    struct panels *panels = stage->state;
    panels->done = done;
    stage->unsaved = bytes_between(panels->a, panels->saved, done);
}

static bool load_panels(struct stage *stage, int64_t done) {
    const struct matrix *a = ((const struct panels *)stage->state)->a;
    struct store *store = checkpoint_store(stage->pool.ctx);
    struct column_exchange exchange;
    bool ok = exchange_create(a, &exchange);
    int64_t reached = 0;
    for (size_t i = 0; ok && i < json_array_size(stage->parts); i++) {
        const json_t *listing = json_array_get(stage->parts, i);
        int64_t first = json_field(listing, "first");
        int64_t end = json_field(listing, "end");
        struct part part;
        ok = (first >= 0 && first <= reached && first < end && end <= a->rows) ||
             store_damaged(store, store->manifest_path, "lists columns out of order");
        ok = ok && part_open(store, listing, a->precision, &part);
        if (ok)
            read_columns(&exchange, &part, first, end, min64(end, done));
        ok = ok && part_verify(&part, listing);
        reached = end;
    }
    pool_release(&exchange.pool);
    return ok;
}

static bool resume(const struct matrix *a, struct stage *stage, bool timed, int64_t *done) {
    struct panels *panels = stage->state = NEW(&stage->pool, 1, struct panels);
    if (!agree(stage->pool.ctx))
        return false;
    int64_t end =
        json_field(json_array_get(stage->parts, json_array_size(stage->parts) - 1), "end");
    *done = end == a->rows ? end : end - end % a->row_cycle.block;
    *panels = (struct panels){.a = a, .saved = *done, .done = *done};
    stage->phase = "factoring";
    stage->most_kept = KEPT_FACTORS;
    stage->write = write_panels;
    if (*done == 0)
        return true;
    matrix_move_home(a);
    if (!load_panels(stage, *done))
        return false;
    char what[96];
    double n = (double)a->rows;
    double k = (double)*done;
    snprintf(what, sizeof what, "%lld of %lld columns of a Cholesky factor", (long long)*done,
             (long long)a->rows);
    stage_resumed(stage, timed ? k * k * (n - 2 * k / 3) : 0, what);
    return true;
}

bool panels_begin(const struct matrix *a, struct stage **stage, int64_t *done) {
    context *ctx = a->grid->ctx;
    *stage = NULL;
    *done = 0;
    if (!checkpoint_active(ctx))
        return true;
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    struct stage_key key;
    bool ok = factor_key(a, &key);
    if (ok)
        *stage = stage_begin(ctx, &key);
    ok = ok && (!*stage || resume(a, *stage, outer == PHASE_FACTOR, done));
    phase_leave(ctx, outer);
    return ok;
}
