/* The Gram operator's distribution, and its sweep over tiles. */
#include "operator/gram.h"

#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"

#include <math.h>
#include <omp.h>

static bool side_create(struct gram *gram, struct cycle cycle, struct gram_side *side) {
    side->cycle = cycle;
    side->count = cycle_count(cycle, gram->size);
    side->globals = NEW(&gram->pool, side->count, int64_t);
    for (int64_t i = 0; side->globals && i < side->count; i++)
        side->globals[i] = cycle_global(cycle, i);
    return agree(gram->ctx) &&
           route_create(&gram->pool, gram->layout, side->count, side->globals, &side->route);
}

/* Fetches and packs up to `count` of a side's points. */
static bool fetch(struct gram *gram, struct pool *pool, const struct gram_side *side, int64_t first,
                  int64_t count, struct packed *packed) {
    first = min64(first, side->count);
    struct points points;
    if (!points_gather(pool, gram->layout, gram->points, min64(count, side->count - first),
                       side->globals + first, &points))
        return false;
    kernel_pack(pool, gram->kernel, &points, points.kind, packed);
    return agree(gram->ctx);
}

const struct packed *gram_own_points(struct gram *gram) {
    if (!gram->own.kernel) {
        if (!memory_require(gram->ctx, kernel_pack_bytes(gram->kernel, gram->points),
                            "laying out the points for this kernel",
                            "raise --memory, or use more nodes or fewer features"))
            return NULL;
        kernel_pack(&gram->pool, gram->kernel, gram->points, gram->points->kind, &gram->own);
        if (!agree(gram->ctx))
            return NULL;
    }
    return &gram->own;
}

/* Points are cached if they leave most of the memory to the solver, and else come in chunks. */
static bool cache_points(struct gram *gram) {
    context *ctx = gram->ctx;
    if (ctx->ranks == 1) {
        if (!gram_own_points(gram))
            return false;
        gram->rows.packed = gram->columns.packed = gram->own;
        return true;
    }
    double own = points_bytes(gram->points) + kernel_pack_bytes(gram->kernel, gram->points);
    double each = total_across(ctx, own) / (double)max64(gram->size, 1);
    double room = memory_available(ctx) / 3 / each;
    if (any_across(ctx, (double)(gram->rows.count + gram->columns.count) > fmax(room, 2 * TILE))) {
        gram->chunk = TILE * max64(1, (int64_t)(room / 4) / TILE);
        return true;
    }
    return fetch(gram, &gram->pool, &gram->rows, 0, gram->size, &gram->rows.packed) &&
           fetch(gram, &gram->pool, &gram->columns, 0, gram->size, &gram->columns.packed);
}

bool gram_create(const struct grid *grid, const struct kernel *kernel, const struct layout *layout,
                 const struct points *points, struct gram *gram) {
    int64_t block = grid_block(grid, layout->total);
    *gram = (struct gram){.pool = {.ctx = grid->ctx},
                          .ctx = grid->ctx,
                          .grid = grid,
                          .kernel = kernel,
                          .layout = layout,
                          .points = points,
                          .size = layout->total,
                          .block = block};
    if (!side_create(gram, (struct cycle){block, grid->row, grid->rows}, &gram->rows) ||
        !side_create(gram, (struct cycle){block, grid->column, grid->columns}, &gram->columns))
        return false;
    gram->first_rows = NEW(&gram->pool, gram->columns.count, int64_t);
    for (int64_t j = 0; gram->first_rows && j < gram->columns.count; j++)
        gram->first_rows[j] = cycle_count(gram->rows.cycle, gram->columns.globals[j]);
    return agree(gram->ctx) && cache_points(gram);
}

void gram_release(struct gram *gram) {
    pool_release(&gram->pool);
    *gram = (struct gram){0};
}

double gram_entry_cost(const struct gram *gram) {
    return kernel_entry_cost(gram->kernel, gram->points->kind);
}

struct sweep {
    struct gram *gram;
    enum storage storage;
    const char *what;
    gram_visitor *visit;
    void *state;
    double *workspace;
    int64_t done, total; /* tiles, for progress */
    bool finite;
};

static bool reaches(const struct sweep *sweep, int64_t row, int64_t column) {
    return sweep->storage == STORE_FULL ||
           sweep->gram->first_rows[column] < min64(row + TILE, sweep->gram->rows.count);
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
        struct gram_tile tile = {.gram = sweep->gram, .a = a, .b = b};
        tile.space = thread_workspace(a->kernel, sweep->workspace);
        for (int64_t round = 0; round < team; round++) {
            for (int64_t j = thread * TILE; j < b->points.count; j += team * TILE) {
                for (int64_t i = (thread + round) % team * TILE; i < a->points.count;
                     i += team * TILE) {
                    tile.row = first_row + i;
                    tile.column = first_column + j;
                    tile.span = (struct span){i, min64(TILE, a->points.count - i), j,
                                              min64(TILE, b->points.count - j)};
                    if (!reaches(sweep, tile.row, tile.column))
                        continue;
                    finite = sweep->visit(&tile, sweep->state) && finite;
                    if (thread == 0)
                        sweep->done += team;
                }
                if (thread == 0 && sweep->what)
                    progress(sweep->gram->ctx, sweep->what,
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
    int64_t rows = cycle_count((struct cycle){gram->block, 0, gram->grid->rows}, gram->size);
    int64_t columns = cycle_count((struct cycle){gram->block, 0, gram->grid->columns}, gram->size);
    bool ok = true;
    for (int64_t j = 0; ok && j < columns; j += gram->chunk) {
        struct pool column_pool = {.ctx = gram->ctx};
        struct packed b;
        ok = fetch(gram, &column_pool, &gram->columns, j, gram->chunk, &b);
        for (int64_t i = 0; ok && i < rows; i += gram->chunk) {
            struct pool row_pool = {.ctx = gram->ctx};
            struct packed a;
            bool needed = j < gram->columns.count && reaches(sweep, i + gram->chunk - TILE, j);
            ok = fetch(gram, &row_pool, &gram->rows, i, needed ? gram->chunk : 0, &a);
            if (ok)
                sweep_block(sweep, &a, i, &b, j);
            pool_release(&row_pool);
        }
        pool_release(&column_pool);
    }
    return ok;
}

bool gram_sweep(struct gram *gram, enum storage storage, const char *what, gram_visitor *visit,
                void *state) {
    struct pool pool = {.ctx = gram->ctx};
    struct sweep sweep = {gram,       storage,       what,
                          visit,      state,         kernel_workspace(&pool, gram->kernel),
                          .total = 1, .finite = true};
    for (int64_t j = 0; j < gram->columns.count; j += TILE)
        sweep.total += ceil_div(gram->rows.count, TILE) -
                       (storage == STORE_FULL ? 0 : gram->first_rows[j] / TILE);
    bool ok = agree(gram->ctx);
    if (ok && gram->chunk)
        ok = sweep_chunks(&sweep);
    else if (ok)
        sweep_block(&sweep, &gram->rows.packed, 0, &gram->columns.packed, 0);
    if (!sweep.finite)
        refuse_overflow(gram->ctx, gram->kernel);
    pool_release(&pool);
    return ok && agree(gram->ctx);
}

void gram_halve(const struct gram_tile *tile, double *values) {
    const struct gram *gram = tile->gram;
    for (int64_t j = 0; j < tile->span.columns; j++, values += padded(tile->span.rows)) {
        int64_t first = gram->first_rows[tile->column + j] - tile->row;
        for (int64_t i = 0; i < min64(first, tile->span.rows); i++)
            values[i] = 0;
        if (first >= 0 && first < tile->span.rows &&
            gram->rows.globals[tile->row + first] == gram->columns.globals[tile->column + j])
            values[first] /= 2;
    }
}

bool gram_diagonal(struct gram *gram, double *diagonal) {
    const struct packed *own = gram_own_points(gram);
    if (own)
        cross_diagonal(gram->ctx, own, diagonal);
    return own && agree(gram->ctx);
}

bool gram_columns(struct gram *gram, int64_t count, const int64_t *columns, double *out) {
    struct pool pool = {.ctx = gram->ctx};
    const struct packed *own = gram_own_points(gram);
    struct points chosen;
    struct packed packed;
    bool ok = own && points_gather(&pool, gram->layout, gram->points, count, columns, &chosen);
    if (ok && kernel_pack(&pool, gram->kernel, &chosen, chosen.kind, &packed))
        cross_fill(gram->ctx, own, &packed, out, gram->layout->count);
    pool_release(&pool);
    return ok && agree(gram->ctx);
}
