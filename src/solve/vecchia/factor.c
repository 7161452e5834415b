#include "solve/vecchia/factor.h"

#include "core/collective.h"
#include "core/progress.h"
#include "kernel/block.h"
#include "kernel/tile_product.h"
#include "linalg/subnormal.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* A thread's sets between two safe points, at most; fewer where they fetch rows of L. */
enum { ROUND_ROWS = 1 << 15, FETCHED_SETS = 2, REPAIRS = 8 };

/* A block may be half as large again as the pattern says. */
static double most_members(struct sparsity_pattern pattern) {
    return (double)padded(pattern.neighbors + pattern.block + pattern.block / 2);
}

double vecchia_factor_bytes(struct sparsity_pattern pattern, int64_t rows,
                            enum precision precision) {
    return (double)rows * (most_members(pattern) * (double)precision + sizeof(int64_t));
}

double vecchia_factor_workspace(struct sparsity_pattern pattern, int64_t rank,
                                enum precision precision) {
    double size = most_members(pattern);
    return omp_get_max_threads() * size * (size + (1 + 3 * FETCHED_SETS) * (double)rank) *
           (double)precision;
}

double vecchia_factor_flops(struct sparsity_pattern pattern, int64_t rank) {
    double size = (double)(pattern.block + pattern.neighbors);
    return size * size * (((double)rank + size / 3) / (double)pattern.block + 1) +
           2 * size * (double)rank;
}

struct construction {
    const struct vecchia_factor_request *request;
    const struct conditioning_sets *sets;
    struct vecchia_factor *factor;
    struct points points; /* these three by place */
    double *scale, *shift;
    int64_t *members; /* a part for each thread */
    double *tiles;
    char *blocks, *gathered;

    /* The rows of L for the sets from `first` on, one after the other; or NULL on a lone rank. */
    const char *fetched;
    int64_t first;
};

/* One thread's work on one set. */
struct set_work {
    const struct construction *construction;
    double jitter; /* the share by which the diagonal is raised */
    int64_t size, own, stride;
    int64_t *members;
    const struct block_source *source;
    char *block;
    const char *low_rank; /* the members' rows */
};

static void *entry_at(enum precision precision, void *values, int64_t at) {
    return (char *)values + at * (int64_t)precision;
}

static bool store_tile(const struct tile *tile, void *state) {
    const struct set_work *w = state;
    const struct construction *c = w->construction;
    const struct vecchia_factor_request *request = c->request;
    int64_t top = tile->row;
    double scales[TILE];
    for (int64_t i = 0; i < tile->rows; i++)
        scales[i] = request->unit * c->scale[w->members[top + i]];
    for (int64_t k = 0; k < tile->columns; k++) {
        int64_t j = tile->column + k;
        double *column = tile->values + k * tile->stride;
        double scale = c->scale[w->members[j]];
        for (int64_t i = 0; i < tile->rows; i++)
            column[i] *= scale * scales[i];
        if (j >= top)
            column[j - top] =
                (column[j - top] + request->unit * c->shift[w->members[j]]) * (1 + w->jitter);
        dense_narrow(request->precision, tile->rows, column,
                     entry_at(request->precision, w->block, top + j * w->stride));
    }
    return true;
}

/* The lower triangle of the matrix on the members. */
static void assemble(const struct construction *c, struct set_work *w) {
    const struct vecchia_factor_request *request = c->request;
    block_visit_lower(w->source, c->tiles, store_tile, w);
    if (request->rank > 0)
        dense_square_as(request->precision, 'T', w->size, request->rank, -1, w->low_rank,
                        request->rank, 1, w->block, w->stride);
}

static const char *members_low_rank(const struct construction *c, int64_t set,
                                    const struct set_work *w) {
    const struct conditioning_sets *sets = c->sets;
    int64_t bytes = c->request->rank * (int64_t)c->request->precision;
    if (bytes == 0)
        return NULL;
    if (c->fetched) {
        int64_t earlier_members =
            sets->starts[set] - sets->starts[c->first] + sets->firsts[set] - sets->firsts[c->first];
        return c->fetched + bytes * earlier_members;
    }
    char *gathered = c->gathered + omp_get_thread_num() * sets->largest * bytes;
    for (int64_t i = 0; i < w->size; i++)
        memcpy(gathered + i * bytes,
               (const char *)c->request->low_rank + sets->rows[w->members[i]] * bytes,
               (size_t)bytes);
    return gathered;
}

/* Returns whether it needed a larger jitter. A set that never factors gets rows of the identity. */
static bool factor_set(const struct construction *c, struct pool *pool, int64_t set) {
    const struct vecchia_factor_request *request = c->request;
    const struct conditioning_sets *sets = c->sets;
    enum precision precision = request->precision;
    int64_t most = padded(sets->largest);
    int64_t thread = omp_get_thread_num();
    struct set_work w = {.construction = c,
                         .own = set_block_size(sets, set),
                         .members = c->members + thread * most,
                         .block = entry_at(precision, c->blocks, thread * most * most)};
    w.size = set_members(sets, set, w.members);
    w.stride = padded(w.size);
    w.low_rank = members_low_rank(c, set, &w);
    struct points points;
    if (!points_pick(pool, &c->points, w.size, w.members, &points))
        return false;
    w.source = block_source_create(pool, request->kernel, &points);
    if (!w.source)
        return false;
    double jitter = precision_epsilon(precision) * sqrt((double)w.size);
    int attempt = 0;
    for (; attempt < REPAIRS; attempt++) {
        w.jitter = jitter * pow(8, attempt);
        assemble(c, &w);
        if (dense_factor_as(precision, w.size, w.block, w.stride) < 0)
            break;
    }
    void *rows = entry_at(precision, c->factor->values, c->factor->offsets[set]);
    for (int64_t j = 0; j < w.own; j++)
        precision_put(precision, rows, w.size - w.own + j + j * w.stride, 1);
    if (attempt < REPAIRS)
        dense_solve_triangular_as(precision, 'L', 'T', w.size, w.own, w.block, w.stride, rows,
                                  w.stride);
    if (request->rank > 0)
        dense_multiply_as(precision, "TT", w.own, request->rank, w.size, 1, rows, w.stride,
                          w.low_rank, request->rank, 0,
                          entry_at(precision, request->whitened, sets->firsts[set]),
                          request->stride);
    return attempt > 0;
}

static bool fetch_low_rank(struct pool *pool, struct construction *c, const struct layout *layout,
                           int64_t end) {
    const struct conditioning_sets *sets = c->sets;
    int64_t count = 0;
    for (int64_t set = c->first; set < end; set++)
        count += set_size(sets, set);
    size_t bytes = (size_t)c->request->rank * c->request->precision;
    int64_t *rows = NEW(pool, count, int64_t);
    char *fetched = pool_allocate(pool, count, bytes);
    if (!agree(pool->ctx))
        return false;
    int64_t at = 0;
    for (int64_t set = c->first; set < end; set++)
        at += set_members(sets, set, rows + at);
    for (int64_t i = 0; i < count; i++)
        rows[i] = sets->rows[rows[i]];
    struct route route;
    c->fetched = fetched;
    return route_create(pool, layout, count, rows, &route) &&
           route_fetch(&route, bytes, c->request->low_rank, fetched);
}

static void factor_sets(context *ctx, const struct construction *c, int64_t end) {
    int64_t repaired = 0;
#pragma omp parallel reduction(+ : repaired)
    {
        context alone = context_alone(ctx);
        struct pool pool = {.ctx = &alone};
#pragma omp for schedule(guided)
        for (int64_t set = c->first; set < end; set++) {
            repaired += factor_set(c, &pool, set);
            pool_release(&pool);
        }
#pragma omp critical
        adopt_error(ctx, &alone);
    }
    c->factor->repaired += repaired;
}

static bool factor_in_rounds(context *ctx, struct construction *c) {
    const struct conditioning_sets *sets = c->sets;
    struct pool outer = {.ctx = ctx};
    struct layout layout;
    bool fetching = ctx->ranks > 1 && c->request->rank > 0;
    int64_t each = FETCHED_SETS;
    if (!fetching)
        each = max64(8, ROUND_ROWS / max64(sets->largest, 1));
    int64_t step = omp_get_max_threads() * each;
    int64_t rounds = -first_across(ctx, -ceil_div(sets->count, step));
    bool ok = layout_from_count(&outer, sets->route.owned, &layout);
    for (int64_t round = 0; ok && round < rounds; round++) {
        struct pool pool = {.ctx = ctx};
        c->first = sets->count * round / rounds;
        int64_t end = sets->count * (round + 1) / rounds;
        if (fetching)
            ok = fetch_low_rank(&pool, c, &layout, end);
        if (ok)
            factor_sets(ctx, c, end);
        pool_release(&pool);
        ok = agree(ctx) &&
             progress_step(ctx, "conditioning on neighbours", (double)round / (double)rounds);
    }
    pool_release(&outer);
    return ok;
}

static void allocate_rows(struct pool *pool, struct vecchia_factor *factor) {
    const struct conditioning_sets *sets = factor->sets;
    factor->offsets = NEW(pool, sets->count + 1, int64_t);
    if (!factor->offsets)
        return;
    for (int64_t set = 0; set < sets->count; set++)
        factor->offsets[set + 1] =
            factor->offsets[set] + padded(set_size(sets, set)) * set_block_size(sets, set);
    factor->values = pool_allocate(pool, factor->offsets[sets->count], factor->precision);
}

static bool fetch_rows(struct pool *pool, struct construction *c) {
    const struct vecchia_factor_request *request = c->request;
    const struct route *route = &c->sets->route;
    c->scale = NEW(pool, c->sets->places, double);
    c->shift = NEW(pool, c->sets->places, double);
    if (!points_fetch(pool, route, request->points, &c->points))
        return false;
    if (request->shift && !route_fetch_columns(route, 1, request->shift, c->shift))
        return false;
    if (request->scale)
        return route_fetch_columns(route, 1, request->scale, c->scale);
    for (int64_t i = 0; i < c->sets->places; i++)
        c->scale[i] = 1;
    return true;
}

bool vecchia_factor_create(struct pool *pool, const struct conditioning_sets *sets,
                           const struct vecchia_factor_request *request,
                           struct vecchia_factor *factor) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    enum precision precision = request->precision;
    int64_t threads = omp_get_max_threads();
    int64_t most = padded(sets->largest);
    *factor = (struct vecchia_factor){.sets = sets, .precision = precision};
    allocate_rows(pool, factor);
    struct construction c = {.request = request,
                             .sets = sets,
                             .factor = factor,
                             .members = NEW(&scratch, threads * most, int64_t),
                             .tiles = block_workspace(&scratch, request->kernel),
                             .blocks = pool_allocate(&scratch, threads * most * most, precision),
                             .gathered =
                                 pool_reserve(&scratch, threads * most * request->rank, precision)};
    bool flushing = subnormals_flush(true);
    bool ok = fetch_rows(&scratch, &c) && factor_in_rounds(ctx, &c);
    subnormals_flush(flushing);
    factor->repaired = count_across(ctx, factor->repaired);
    pool_release(&scratch);
    return ok;
}

/* Room for a set's members and their values, for each thread. */
struct gathering {
    int64_t most, *members;
    double *values;
};

static struct gathering gathering_create(struct pool *pool, const struct conditioning_sets *sets) {
    int64_t most = padded(sets->largest);
    return (struct gathering){.most = most,
                              .members = NEW(pool, omp_get_max_threads() * most, int64_t),
                              .values = NEW(pool, omp_get_max_threads() * most, double)};
}

bool vecchia_factor_apply(const struct vecchia_factor *factor, int64_t columns, const double *in,
                          double *out, int64_t stride) {
    const struct conditioning_sets *sets = factor->sets;
    const struct simd *simd = sets->index.tree.space.simd;
    struct pool pool = {.ctx = sets->index.ctx};
    struct gathering room = gathering_create(&pool, sets);
    double *by_place = NEW(&pool, columns * sets->places, double);
    if (!route_fetch_columns(&sets->route, columns, in, by_place)) {
        pool_release(&pool);
        return false;
    }
#pragma omp parallel for schedule(guided)
    for (int64_t set = 0; set < sets->count; set++) {
        int64_t *members = room.members + omp_get_thread_num() * room.most;
        double *values = room.values + omp_get_thread_num() * room.most;
        int64_t size = set_members(sets, set, members);
        for (int64_t c = 0; c < columns; c++) {
            double *own = out + sets->firsts[set] + c * stride;
            for (int64_t i = 0; i < size; i++)
                values[i] = by_place[members[i] + c * sets->places];
            memset(own, 0, (size_t)set_block_size(sets, set) * sizeof *own);
            simd->product(padded(size), set_block_size(sets, set),
                          entry_at(factor->precision, factor->values, factor->offsets[set]),
                          factor->precision == SINGLE, NULL, NULL, values, own);
        }
    }
    pool_release(&pool);
    return true;
}

/* Each thread sums a fixed share of the sets into an array of its own, a few columns at a time. */
bool vecchia_factor_apply_transposed(const struct vecchia_factor *factor, int64_t columns,
                                     const double *in, int64_t stride, double *out) {
    const struct conditioning_sets *sets = factor->sets;
    const struct simd *simd = sets->index.tree.space.simd;
    struct pool pool = {.ctx = sets->index.ctx};
    struct gathering room = gathering_create(&pool, sets);
    int64_t size = min64(columns, FEW_VECTORS) * sets->places;
    double *sums = NEW(&pool, omp_get_max_threads() * size, double);
    bool ok = agree(pool.ctx);
    memset(out, 0, (size_t)(columns * sets->route.owned) * sizeof *out);
    for (int64_t first = 0; ok && first < columns; first += FEW_VECTORS) {
        int64_t width = min64(FEW_VECTORS, columns - first);
#pragma omp parallel
        {
            int64_t *members = room.members + omp_get_thread_num() * room.most;
            double *values = room.values + omp_get_thread_num() * room.most;
            double *share = sums + omp_get_thread_num() * size;
            memset(share, 0, (size_t)size * sizeof *share);
#pragma omp for schedule(static)
            for (int64_t set = 0; set < sets->count; set++) {
                int64_t count = set_members(sets, set, members);
                for (int64_t c = 0; c < width; c++) {
                    memset(values, 0, (size_t)padded(count) * sizeof *values);
                    simd->product(padded(count), set_block_size(sets, set),
                                  entry_at(factor->precision, factor->values, factor->offsets[set]),
                                  factor->precision == SINGLE,
                                  in + sets->firsts[set] + (first + c) * stride, values, NULL,
                                  NULL);
                    for (int64_t i = 0; i < count; i++)
                        share[members[i] + c * sets->places] += values[i];
                }
            }
#pragma omp for
            for (int64_t i = 0; i < size; i++)
                for (int64_t t = 1; t < omp_get_num_threads(); t++)
                    sums[i] += sums[i + t * size];
        }
        ok = route_add_back(&sets->route, width, sums, out + first * sets->route.owned);
    }
    pool_release(&pool);
    return ok;
}
