#include "operator/sweep.h"

#include "core/progress.h"
#include "kernel/cross.h"

#include <omp.h>

bool gram_fetch(struct gram *gram, struct pool *pool, const struct side *side, int64_t first,
                int64_t count, struct packed *packed) {
    first = min64(first, side->count);
    struct points points;
    if (!points_gather(pool, gram->op.layout, gram->op.points, min64(count, side->count - first),
                       side->globals + first, &points))
        return false;
    kernel_pack(pool, gram->op.kernel, &points, points.kind, packed);
    return agree(gram->op.ctx);
}

struct sweep {
    struct gram *gram;
    const char *what;
    gram_visitor *visit;
    void *state;
    double *workspace;
    int64_t done, total; /* tiles, for progress */
    bool finite;
};

static bool reaches(const struct sweep *sweep, int64_t row, int64_t column) {
    return sweep->gram->tiling.first_rows[column] <
           min64(row + TILE, sweep->gram->tiling.rows.count);
}

/* In round r, thread t of T takes the tile columns t mod T and the tile rows t + r mod T. So sums
 * along rows and columns need neither locks nor a copy per thread. */
static void sweep_block(struct sweep *sweep, const struct packed *a, int64_t first_row,
                        const struct packed *b, int64_t first_column) {
    bool finite = true;
#pragma omp parallel reduction(&& : finite)
    {
        int64_t team = omp_get_num_threads();
        int64_t thread = omp_get_thread_num();
        struct tile tile = {.values = thread_workspace(a->kernel, sweep->workspace),
                            .tiling = &sweep->gram->tiling};
        for (int64_t round = 0; round < team; round++) {
            for (int64_t j = thread * TILE; j < b->points.count; j += team * TILE) {
                for (int64_t i = (thread + round) % team * TILE; i < a->points.count;
                     i += team * TILE) {
                    tile.row = first_row + i;
                    tile.column = first_column + j;
                    tile.rows = min64(TILE, a->points.count - i);
                    tile.columns = min64(TILE, b->points.count - j);
                    tile.stride = padded(tile.rows);
                    struct point_tile points = {a, b, {i, tile.rows, j, tile.columns}};
                    if (!reaches(sweep, tile.row, tile.column))
                        continue;
                    finite = sweep->visit(&tile, &points, sweep->state) && finite;
                    if (thread == 0)
                        sweep->done += team;
                }
                if (thread == 0 && sweep->what)
                    progress(sweep->gram->op.ctx, sweep->what,
                             (double)sweep->done / (double)sweep->total);
            }
#pragma omp barrier
        }
    }
    sweep->finite = sweep->finite && finite;
}

static bool sweep_chunks(struct sweep *sweep) {
    struct gram *gram = sweep->gram;
    /* Every rank serves points for as long as the first, which holds the most, asks for them. */
    bool ok = true;
    for (int64_t j = 0; ok && j < gram->tiling.columns.most; j += gram->chunk) {
        struct pool column_pool = {.ctx = gram->op.ctx};
        struct packed b;
        ok = gram_fetch(gram, &column_pool, &gram->tiling.columns, j, gram->chunk, &b);
        for (int64_t i = 0; ok && i < gram->tiling.rows.most; i += gram->chunk) {
            struct pool row_pool = {.ctx = gram->op.ctx};
            struct packed a;
            bool needed =
                j < gram->tiling.columns.count && reaches(sweep, i + gram->chunk - TILE, j);
            ok = gram_fetch(gram, &row_pool, &gram->tiling.rows, i, needed ? gram->chunk : 0, &a);
            if (ok)
                sweep_block(sweep, &a, i, &b, j);
            pool_release(&row_pool);
        }
        pool_release(&column_pool);
    }
    return ok;
}

bool gram_sweep(struct gram *gram, const char *what, gram_visitor *visit, void *state) {
    struct pool pool = {.ctx = gram->op.ctx};
    struct sweep sweep = {
        gram,       what,          visit, state, kernel_workspace(&pool, gram->op.kernel),
        .total = 1, .finite = true};
    for (int64_t j = 0; j < gram->tiling.columns.count; j += TILE)
        sweep.total += ceil_div(gram->tiling.rows.count, TILE) - gram->tiling.first_rows[j] / TILE;
    bool ok = agree(gram->op.ctx);
    if (ok && gram->chunk)
        ok = sweep_chunks(&sweep);
    else if (ok)
        sweep_block(&sweep, &gram->rows, 0, &gram->columns, 0);
    if (!sweep.finite)
        refuse_overflow(gram->op.ctx, gram->op.kernel);
    pool_release(&pool);
    return ok && agree(gram->op.ctx);
}
