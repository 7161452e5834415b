#include "linalg/grid.h"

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

bool grid_create(context *ctx, struct grid *grid) {
    *grid = (struct grid){0};
    if (!agree(ctx))
        return false;
    grid->ctx = ctx;
    grid->rows = ctx->grid_rows ? ctx->grid_rows : grid_default_rows(ctx->ranks);
    grid->columns = ctx->ranks / grid->rows;
    grid->row = ctx->rank / grid->columns;
    grid->column = ctx->rank % grid->columns;
    MPI_Comm_split(ctx->comm, grid->row, grid->column, &grid->row_comm);
    /* Cblacs_gridinit overwrites the handle that it is given. */
    int system_handle = grid->handle = Csys2blacs_handle(ctx->comm);
    Cblacs_gridinit(&grid->handle, "Row", grid->rows, grid->columns);
    Cfree_blacs_system_handle(system_handle); /* now, as other grids of this context share it */
    return true;
}

void grid_destroy(struct grid *grid) {
    if (grid->ctx) {
        Cblacs_gridexit(grid->handle);
        MPI_Comm_free(&grid->row_comm);
    }
    *grid = (struct grid){0};
}

int64_t grid_default_block(int64_t n, int rows, int columns) {
    /* Large blocks suit the BLAS; a dozen to each rank balance the triangle. */
    int64_t block = 256;
    while (block > 32 && n < 12 * block * max64(rows, columns))
        block /= 2;
    return block;
}

int64_t grid_block(const struct grid *grid, int64_t n) {
    if (grid->ctx->block)
        return min64(grid->ctx->block, max64(n, 1));
    return grid_default_block(n, grid->rows, grid->columns);
}
