/* Looking right, a block column at a time. A panel is factored by ScaLAPACK on its grid column and
 * broadcast once by the BLACS, and then each rank takes L2 L2^T from its own part of the rest.
 *
 * The grid column of the next panel updates that one first and factors it, while the other ranks
 * go on with their updates. So no rank waits for a panel. */
#include "linalg/factor/lookahead.h"

#include "core/collective.h"
#include "linalg/local.h"
#include "linalg/pblas.h"

#include <string.h>

typedef void blacs_send(int handle, const char *scope, const char *topology, int rows, int columns,
                        void *values, int stride);
typedef void blacs_receive(int handle, const char *scope, const char *topology, int rows,
                           int columns, void *values, int stride, int row, int column);
blacs_send Cdgebs2d, Csgebs2d;
blacs_receive Cdgebr2d, Csgebr2d;

/* A rank that expects a panel looks for it after each square of this side, as the sender waits. */
enum { POLLED_SIDE = 512, READY_TAG = 2 };

/* A block column of the factor, from the global row `below` down. */
struct shared_panel {
    int64_t first, width, below;
    int64_t top, height; /* the local rows that it meets, */
    int64_t left, span;  /* and the local columns */
    char *by_rows;       /* its rows for each of the former, with a stride of `height` */
};

struct lookahead {
    const struct matrix *a;
    struct grid column_grid;
    struct shared_panel current; /* factored and received, but not yet taken from the rest */
    struct shared_panel next;
    char *by_columns;  /* the current panel's rows for each local column, with a stride of `span` */
    MPI_Request ready; /* for word of the next panel, while it is expected */
    int64_t factored, bad_row;
};

static char *entry_at(const struct lookahead *l, char *base, int64_t index) {
    return base + index * (int64_t)l->a->precision;
}

static void copy_rectangle(const struct lookahead *l, int64_t rows, int64_t columns, char *from,
                           int64_t from_stride, char *to, int64_t to_stride) {
    for (int64_t j = 0; j < columns; j++)
        memcpy(entry_at(l, to, j * to_stride), entry_at(l, from, j * from_stride),
               (size_t)rows * l->a->precision);
}

static void place_panel(const struct matrix *a, int64_t first, int64_t below,
                        struct shared_panel *panel) {
    panel->first = first;
    panel->width = min64(a->column_cycle.block, a->columns - first);
    panel->below = max64(below, first + panel->width);
    panel->top = cycle_count(a->row_cycle, panel->below);
    panel->height = a->local_rows - panel->top;
    panel->left = cycle_count(a->column_cycle, panel->below);
    panel->span = a->local_columns - panel->left;
}

/* The place in the grid's rows or columns that holds a global index; `own` is this rank's. */
static int holder_of(struct cycle cycle, int own, int64_t global) {
    return (cycle_owner(cycle, global) - cycle.place + own + cycle.places) % cycle.places;
}

static int column_of_panel(const struct lookahead *l, const struct shared_panel *panel) {
    return holder_of(l->a->column_cycle, l->a->grid->place.column, panel->first);
}

/* From the rank at that place of the grid, to the rest of its "Row" or "Column". */
static void broadcast_along(const struct lookahead *l, const char *scope, int row, int column,
                            int64_t rows, int64_t columns, void *values) {
    const struct grid *grid = l->a->grid;
    bool single = l->a->precision == SINGLE;
    int others = (scope[0] == 'R' ? grid->place.columns : grid->place.rows) - 1;
    if (rows == 0 || others == 0)
        return;
    if (row == grid->place.row && column == grid->place.column)
        (single ? Csgebs2d : Cdgebs2d)(grid->handle, scope, " ", narrow(rows), narrow(columns),
                                       values, narrow(rows));
    else
        (single ? Csgebr2d : Cdgebr2d)(grid->handle, scope, " ", narrow(rows), narrow(columns),
                                       values, narrow(rows), row, column);
}

enum packing_pass { COUNT, PACK, UNPACK };

/* The current panel's rows that one grid row holds and this grid column needs: from `by_rows` to
 * the next panel's idle buffer, where they have that stride, or from there to `by_columns`. Returns
 * how many they are. */
static int64_t visit_blocks(const struct lookahead *l, int grid_row, enum packing_pass pass,
                            int64_t stride) {
    const struct shared_panel *panel = &l->current;
    const struct matrix *a = l->a;
    int64_t block = a->column_cycle.block;
    int64_t count = 0;
    for (int64_t j = 0; j < panel->span; j += block) {
        int64_t global = cycle_global(a->column_cycle, panel->left + j);
        if (holder_of(a->row_cycle, a->grid->place.row, global) != grid_row)
            continue;
        int64_t rows = min64(block, panel->span - j);
        char *packed = entry_at(l, l->next.by_rows, count);
        if (pass == PACK) {
            int64_t i = cycle_count(a->row_cycle, global) - panel->top;
            copy_rectangle(l, rows, panel->width, entry_at(l, panel->by_rows, i), panel->height,
                           packed, stride);
        } else if (pass == UNPACK) {
            copy_rectangle(l, rows, panel->width, packed, stride, entry_at(l, l->by_columns, j),
                           panel->span);
        }
        count += rows;
    }
    return count;
}

/* Collective over a grid row. */
static void share_panel(const struct lookahead *l, const struct shared_panel *panel) {
    const struct matrix *a = l->a;
    struct placement place = a->grid->place;
    int owner = column_of_panel(l, panel);
    if (owner == place.column)
        copy_rectangle(l, panel->height, panel->width,
                       matrix_at(a, panel->top, cycle_count(a->column_cycle, panel->first)),
                       a->stride, panel->by_rows, panel->height);
    broadcast_along(l, "Row", place.row, owner, panel->height, panel->width, panel->by_rows);
}

/* Collective over a grid column. Fills `by_columns` from the `by_rows` of its ranks. */
static void transpose_current(const struct lookahead *l) {
    struct placement place = l->a->grid->place;
    for (int row = 0; row < place.rows; row++) {
        int64_t count = visit_blocks(l, row, COUNT, 0);
        if (row == place.row)
            visit_blocks(l, row, PACK, count);
        broadcast_along(l, "Column", row, place.column, count, l->current.width, l->next.by_rows);
        visit_blocks(l, row, UNPACK, count);
    }
}

static bool expects_panel(const struct lookahead *l) {
    return l->ready != MPI_REQUEST_NULL;
}

static void look_for_panel(struct lookahead *l) {
    int arrived = 0;
    MPI_Test(&l->ready, &arrived, MPI_STATUS_IGNORE);
    if (arrived)
        share_panel(l, &l->next);
}

/* Takes the current panel's product from the local rows [top, bottom) and columns [left, right). */
static void update_rectangle(struct lookahead *l, int64_t top, int64_t bottom, int64_t left,
                             int64_t right) {
    const struct shared_panel *p = &l->current;
    while (top < bottom && left < right) {
        int64_t rows = expects_panel(l) ? min64(POLLED_SIDE, bottom - top) : bottom - top;
        for (int64_t j = left; j < right;) {
            int64_t columns = expects_panel(l) ? min64(POLLED_SIDE, right - j) : right - j;
            dense_multiply_as(l->a->precision, "NT", rows, columns, p->width, -1,
                              entry_at(l, p->by_rows, top - p->top), p->height,
                              entry_at(l, l->by_columns, j - p->left), p->span, 1,
                              matrix_at(l->a, top, j), l->a->stride);
            if (expects_panel(l))
                look_for_panel(l);
            j += columns;
        }
        top += rows;
    }
}

/* The same for the lower triangle in whole blocks of columns. That is a staircase, which is halved
 * until each step is one block wide, so that most of the work is in a few large products. */
static void update_staircase(struct lookahead *l, int64_t bottom, int64_t left, int64_t right) {
    const struct matrix *a = l->a;
    const struct shared_panel *p = &l->current;
    int64_t block = a->column_cycle.block;
    if (right - left > block) {
        int64_t middle = left + ceil_div(right - left, block) / 2 * block;
        int64_t step = first_lower_row(a, middle);
        update_rectangle(l, step, bottom, left, middle);
        update_staircase(l, step, left, middle);
        update_staircase(l, bottom, middle, right);
    } else if (left < right) {
        int64_t top = first_lower_row(a, left);
        if (holds_diagonal(a, left)) {
            dense_square_as(a->precision, 'N', right - left, p->width, -1,
                            entry_at(l, p->by_rows, top - p->top), p->height, 1,
                            matrix_at(a, top, left), a->stride);
            top += right - left;
        }
        update_rectangle(l, top, bottom, left, right);
    }
}

/* Of the global columns [first, end). */
static void update(struct lookahead *l, int64_t first, int64_t end) {
    const struct matrix *a = l->a;
    if (l->current.width > 0)
        update_staircase(l, a->local_rows, cycle_count(a->column_cycle, first),
                         cycle_count(a->column_cycle, end));
}

/* On the panel's grid column alone. After a bad pivot the work goes on, and is thrown away. */
static void factor_panel(struct lookahead *l, const struct shared_panel *panel) {
    const struct matrix *a = l->a;
    struct matrix column =
        matrix_view(a, panel->first, panel->first, a->rows - panel->first, panel->width);
    column.grid = &l->column_grid;
    column.column_cycle.places = 1;
    struct matrix diagonal = matrix_view(&column, 0, 0, panel->width, panel->width);
    int64_t bad = matrix_factor_block(&diagonal);
    if (bad >= 0)
        l->bad_row = min64(l->bad_row, panel->first + bad);
    if (column.rows > panel->width) {
        struct matrix below =
            matrix_view(&column, panel->width, 0, column.rows - panel->width, panel->width);
        matrix_solve_triangular('R', 'T', &diagonal, &below);
    }
}

static void announce_panel(const struct grid *grid) {
    for (int column = 0; column < grid->place.columns; column++)
        if (column != grid->place.column)
            MPI_Send(NULL, 0, MPI_BYTE, column, READY_TAG, grid->row_comm);
}

/* Takes the current panel from the rest, while the next is factored and shared. */
static void advance(struct lookahead *l) {
    const struct grid *grid = l->a->grid;
    place_panel(l->a, l->factored, 0, &l->next);
    int owner = column_of_panel(l, &l->next);
    if (owner == grid->place.column) {
        update(l, l->next.first, l->next.below);
        factor_panel(l, &l->next);
        announce_panel(grid);
        share_panel(l, &l->next);
    } else {
        MPI_Irecv(NULL, 0, MPI_BYTE, owner, READY_TAG, grid->row_comm, &l->ready);
    }
    update(l, l->next.below, l->a->columns);
    if (expects_panel(l)) {
        MPI_Wait(&l->ready, MPI_STATUS_IGNORE);
        share_panel(l, &l->next);
    }
    struct shared_panel spent = l->current;
    l->current = l->next;
    l->next = spent;
    transpose_current(l);
    l->factored = l->current.below;
}

int64_t lookahead_factor(struct lookahead *l, int64_t end) {
    while (l->factored < end)
        advance(l);
    int64_t bad = first_across(l->a->grid->ctx, l->bad_row);
    return bad == INT64_MAX ? -1 : bad;
}

/* A checkpoint holds only the factor's columns, so their products are taken from the rest again. */
static void catch_up(struct lookahead *l, int64_t done) {
    for (int64_t first = 0; first < done && done < l->a->columns; first += l->current.width) {
        place_panel(l->a, first, done, &l->current);
        share_panel(l, &l->current);
        transpose_current(l);
        update(l, done, l->a->columns);
    }
    l->current.width = 0;
}

struct lookahead *lookahead_create(struct pool *pool, const struct matrix *a, int64_t done) {
    int64_t width = min64(a->column_cycle.block, a->columns);
    int64_t rows = cycle_most(a->rows, a->row_cycle.block, a->row_cycle.places);
    struct lookahead *l = NEW(pool, 1, struct lookahead);
    if (l)
        *l = (struct lookahead){.a = a,
                                .column_grid = grid_of_column(a->grid),
                                .current.by_rows = pool_allocate(pool, rows * width, a->precision),
                                .next.by_rows = pool_allocate(pool, rows * width, a->precision),
                                .by_columns =
                                    pool_allocate(pool, a->local_columns * width, a->precision),
                                .ready = MPI_REQUEST_NULL,
                                .factored = done,
                                .bad_row = INT64_MAX};
    if (!agree(pool->ctx) || !l)
        return NULL;
    catch_up(l, done);
    return l;
}

double lookahead_bytes(struct placement place, int64_t n, enum precision precision) {
    int64_t block = grid_block(place, n);
    int64_t rows = cycle_most(n, block, place.rows);
    int64_t columns = cycle_most(n, block, place.columns);
    return (double)(2 * rows + columns) * (double)block * (double)precision;
}
