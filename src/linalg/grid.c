#include "linalg/grid.h"

#include "device/device.h"

#include <limits.h>

enum { ROW_PADDING = 32 };

int Csys2blacs_handle(MPI_Comm comm);
void Cfree_blacs_system_handle(int handle);
void Cblacs_gridinit(int *handle, const char *order, int rows, int columns);
void Cblacs_gridexit(int handle);

int grid_default_rows(int ranks) {
    int best = 1;
    for (int rows = 2; rows <= ranks / rows; rows++)
        if (ranks % rows == 0)
            best = rows;
    return best;
}

struct placement grid_placement(const context *ctx) {
    int rows = ctx->grid_rows ? ctx->grid_rows : grid_default_rows(ctx->ranks);
    int columns = ctx->ranks / rows;
    return (struct placement){.rows = rows,
                              .columns = columns,
                              .row = ctx->rank / columns,
                              .column = ctx->rank % columns,
                              .block = ctx->block,
                              .device = device_in_use(ctx)};
}

static int blacs_grid(MPI_Comm comm, int rows, int columns) {
    int system_handle = Csys2blacs_handle(comm);
    int handle = system_handle; /* which Cblacs_gridinit overwrites */
    Cblacs_gridinit(&handle, "Row", rows, columns);
    Cfree_blacs_system_handle(system_handle); /* now, as other grids of this context share it */
    return handle;
}

/* Making communicators takes longer than a small fit, so one rank keeps its only possible grid. */
bool grid_create(context *ctx, struct grid *grid) {
    *grid = (struct grid){0};
    if (!agree(ctx))
        return false;
    struct placement place = grid->place = grid_placement(ctx);
    grid->ctx = ctx;
    if (ctx->ranks == 1) {
        if (!ctx->lone_grid)
            ctx->lone_grid = 1 + blacs_grid(ctx->comm, 1, 1);
        grid->handle = ctx->lone_grid - 1;
        grid->row_comm = grid->column_comm = ctx->comm;
        return true;
    }
    MPI_Comm_split(ctx->comm, place.row, place.column, &grid->row_comm);
    MPI_Comm_split(ctx->comm, place.column, place.row, &grid->column_comm);
    grid->handle = blacs_grid(ctx->comm, place.rows, place.columns);
    grid->column_handle = blacs_grid(grid->column_comm, place.rows, 1);
    return true;
}

void grid_destroy(struct grid *grid) {
    if (grid->ctx && grid_ranks(grid->place) > 1) {
        Cblacs_gridexit(grid->column_handle);
        Cblacs_gridexit(grid->handle);
        MPI_Comm_free(&grid->row_comm);
        MPI_Comm_free(&grid->column_comm);
    }
    *grid = (struct grid){0};
}

struct grid grid_of_column(const struct grid *grid) {
    struct grid column = *grid;
    column.place.columns = 1;
    column.place.column = 0;
    column.handle = grid->column_handle;
    column.row_comm = MPI_COMM_SELF;
    return column;
}

void grid_close(context *ctx) {
    if (ctx->lone_grid)
        Cblacs_gridexit(ctx->lone_grid - 1);
    ctx->lone_grid = 0;
}

/* Their own choice, 32, starves the BLAS. Between ranks, strips of more than 256 doubles cost
 * memory and gain nothing. */
int grid_strip(int ranks, bool single) {
    return ranks == 1 || single ? 512 : 256;
}

bool matrix_indexable(struct placement place, int64_t rows, int64_t columns, int64_t block) {
    int64_t width = max64(block, grid_strip(grid_ranks(place), false));
    int64_t down = min64(rows, rows / place.rows + block) + ROW_PADDING;
    int64_t across = min64(columns, columns / place.columns + block);
    int64_t most = INT_MAX / (int64_t)sizeof(double);
    return max64(rows, columns) <= INT_MAX / 2 && down * min64(width, columns) <= most &&
           across * min64(width, rows) <= most;
}

int64_t grid_block(struct placement place, int64_t n) {
    int64_t requested = min64(place.block, max64(n, 1));
    if (requested && matrix_indexable(place, n, n, requested))
        return requested;
    /* Large blocks suit the BLAS; a dozen to each rank balance the triangle. */
    int64_t block = 256;
    while (block > 32 && n < 12 * block * max64(place.rows, place.columns))
        block /= 2;
    return block;
}
