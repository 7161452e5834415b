/* A pass over this rank's tiles of the lower triangle. It needs the points of the rank's rows and
 * of its columns, which are kept if they are few enough, and otherwise fetched in chunks. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "kernel/tiles/rectangle.h"
#include "operator/tiles/square.h"

#include <math.h>
#include <omp.h>

/* 0 where points of `each` bytes can be kept and still leave most of the room to the solver. */
static int64_t choose_chunk(struct placement place, int64_t n, double each, double room) {
    double points = room / 3 / each;
    if (grid_sides(place, n) <= fmax(points, 2 * TILE))
        return 0;
    return TILE * max64(1, (int64_t)(points / 4) / TILE);
}

double square_bytes(struct placement place, int64_t n, double point_bytes, double packed_bytes,
                    double room) {
    double indices = 4 * sizeof(int64_t) * grid_sides(place, n);
    double each = point_bytes + packed_bytes;
    if (grid_ranks(place) == 1)
        return indices + (double)n * packed_bytes;
    int64_t chunk = choose_chunk(place, n, each, room);
    if (chunk > 0)
        return indices + each * (2 * (double)chunk);
    return indices + each * grid_sides(place, n);
}

bool square_pack_own(struct square *square) {
    const struct linear_operator *op = square->op;
    if (square->own.kernel)
        return true;
    if (!memory_require_for(op->ctx, kernel_pack_bytes(op->kernel, op->points),
                            BECAUSE(REASON_MEMORY_POINTS)))
        return false;
    kernel_pack(op->pool, op->kernel, op->points, op->points->kind, &square->own);
    return agree(op->ctx);
}

/* Fetches and packs up to `count` of a side's points. */
static bool fetch(const struct linear_operator *op, struct pool *pool, const struct side *side,
                  int64_t first, int64_t count, struct packed *packed) {
    first = min64(first, side->count);
    count = min64(count, side->count - first);
    struct points points;
    if (!points_gather(pool, op->layout, op->points, count, side->globals + first, &points))
        return false;
    kernel_pack(pool, op->kernel, &points, points.kind, packed);
    return agree(op->ctx);
}

bool square_find_sides(struct square *square) {
    const struct linear_operator *op = square->op;
    const struct tiling *tiling = op->tiling;
    int64_t n = op->layout->total;
    if (square->has_sides)
        return true;
    if (op->ctx->ranks == 1) {
        square->has_sides = square_pack_own(square);
        square->rows = square->own;
        square->columns = square->own;
        return square->has_sides;
    }
    double own = points_bytes(op->points) + kernel_pack_bytes(op->kernel, op->points);
    double each = total_across(op->ctx, own) / (double)max64(n, 1);
    square->chunk = choose_chunk(tiling->grid->place, n, each, memory_available(op->ctx));
    square->has_sides =
        square->chunk > 0 || (fetch(op, op->pool, &tiling->rows, 0, n, &square->rows) &&
                              fetch(op, op->pool, &tiling->columns, 0, n, &square->columns));
    return square->has_sides;
}

struct sweep {
    const struct linear_operator *op;
    const char *what;
    square_visitor *visit;
    void *state;
    struct tile_workspace workspace;
    int64_t done, total; /* tiles, for progress */
    bool finite;
};

/* Has the tile that starts there any entry in the lower triangle? */
static bool reaches_triangle(const struct tiling *tiling, int64_t row, int64_t column) {
    return tiling->first_rows[column] < min64(row + TILE, tiling->rows.count);
}

/* In round r, thread t of T takes the tile columns t mod T and the tile rows t + r mod T. So sums
 * along rows and columns need neither locks nor a copy per thread. */
static void sweep_block(struct sweep *sweep, const struct packed *a, int64_t first_row,
                        const struct packed *b, int64_t first_column) {
    const struct tiling *tiling = sweep->op->tiling;
    int64_t rows = a->points.count;
    int64_t columns = b->points.count;
    bool finite = true;
#pragma omp parallel reduction(&& : finite)
    {
        int64_t team = omp_get_num_threads();
        int64_t thread = omp_get_thread_num();
        double *values = thread_workspace(sweep->workspace);
        for (int64_t round = 0; round < team; round++) {
            for (int64_t j = thread * TILE; j < columns; j += team * TILE) {
                for (int64_t i = (thread + round) % team * TILE; i < rows; i += team * TILE) {
                    struct point_tile points = {
                        .a = a, .b = b, .span = span_at(i, rows, j, columns)};
                    struct tile tile = tile_of(points.span, values);
                    tile.row += first_row;
                    tile.column += first_column;
                    tile.tiling = tiling;
                    if (!reaches_triangle(tiling, tile.row, tile.column))
                        continue;
                    if (!sweep->visit(&tile, &points, sweep->state))
                        finite = false;
                    if (thread == 0)
                        sweep->done += team;
                }
                if (thread == 0 && sweep->what)
                    progress(sweep->op->ctx, sweep->what,
                             (double)sweep->done / (double)sweep->total);
            }
#pragma omp barrier
        }
    }
    sweep->finite = sweep->finite && finite;
}

/* Every rank serves points for as long as the first, which holds the most, asks for them. */
static bool sweep_chunks(struct sweep *sweep, int64_t chunk) {
    const struct linear_operator *op = sweep->op;
    const struct tiling *tiling = op->tiling;
    bool ok = true;
    for (int64_t j = 0; ok && j < tiling->columns.most; j += chunk) {
        struct pool column_pool = {.ctx = op->ctx};
        struct packed b;
        ok = fetch(op, &column_pool, &tiling->columns, j, chunk, &b);
        for (int64_t i = 0; ok && i < tiling->rows.most; i += chunk) {
            struct pool row_pool = {.ctx = op->ctx};
            struct packed a;
            bool needed =
                j < tiling->columns.count && reaches_triangle(tiling, i + chunk - TILE, j);
            ok = fetch(op, &row_pool, &tiling->rows, i, needed ? chunk : 0, &a);
            if (ok)
                sweep_block(sweep, &a, i, &b, j);
            pool_release(&row_pool);
        }
        pool_release(&column_pool);
    }
    return ok;
}

bool square_sweep(struct square *square, const char *what, square_visitor *visit, void *state) {
    const struct linear_operator *op = square->op;
    const struct tiling *tiling = op->tiling;
    if (!square_find_sides(square))
        return false;
    struct pool pool = {.ctx = op->ctx};
    struct sweep sweep = {
        .op = op,
        .what = what,
        .visit = visit,
        .state = state,
        .workspace = kernel_workspace(&pool, op->kernel, tiling->rows.count, tiling->columns.count),
        .total = 1,
        .finite = true};
    for (int64_t j = 0; j < tiling->columns.count; j += TILE)
        sweep.total += ceil_div(tiling->rows.count, TILE) - tiling->first_rows[j] / TILE;
    bool ok = agree(op->ctx);
    if (ok && square->chunk > 0)
        ok = sweep_chunks(&sweep, square->chunk);
    else if (ok)
        sweep_block(&sweep, &square->rows, 0, &square->columns, 0);
    if (!sweep.finite)
        refuse_overflow(op->ctx, op->kernel);
    pool_release(&pool);
    return ok && agree(op->ctx);
}
