#include "solve/linear/vecchia.h"

#include "core/collective.h"
#include "core/progress.h"
#include "kernel/cross.h"
#include "linalg/subnormal.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* A thread's groups between two safe points, at most; fewer where they fetch rows of L. */
enum { ROUND_ROWS = 1 << 15, FETCHED_GROUPS = 2, REPAIRS = 8 };

/* A block may be half as large again as the pattern says. */
static double most_members(struct pattern pattern) {
    return (double)padded(pattern.neighbors + pattern.block + pattern.block / 2);
}

double vecchia_bytes(struct pattern pattern, int64_t rows, enum precision precision) {
    return (double)rows * (most_members(pattern) * (double)precision + sizeof(int64_t));
}

double vecchia_workspace(struct pattern pattern, int64_t rank, enum precision precision) {
    double size = most_members(pattern);
    return omp_get_max_threads() * size * (size + (1 + 3 * FETCHED_GROUPS) * (double)rank) *
           (double)precision;
}

double vecchia_flops(struct pattern pattern, int64_t rank) {
    double size = (double)(pattern.block + pattern.neighbors);
    return size * size * (((double)rank + size / 3) / (double)pattern.block + 1) +
           2 * size * (double)rank;
}

struct construction {
    const struct vecchia_request *request;
    const struct conditioning_sets *sets;
    struct vecchia *factor;
    struct points points; /* these three over the reach */
    double *scale, *shift;
    int64_t *members; /* a part for each thread */
    double *tiles;
    char *blocks, *gathered;

    /* The rows of L for the groups from `first` on, one after the other; or NULL on a lone rank. */
    const char *fetched;
    int64_t first;
};

/* One thread's work on one group. */
struct group_work {
    int64_t size, own, stride;
    int64_t *members;
    struct packed packed;
    char *block;
    const char *low_rank; /* the members' rows */
};

static void *entry_at(enum precision precision, void *values, int64_t at) {
    return (char *)values + at * (int64_t)precision;
}

/* The lower triangle of the matrix on the members, with its diagonal raised by a share. */
static void assemble(const struct construction *c, const struct group_work *g, double jitter) {
    const struct vecchia_request *request = c->request;
    double *tile = thread_workspace(request->kernel, c->tiles);
    double scales[TILE];
    for (int64_t top = 0; top < g->size; top += TILE) {
        int64_t rows = min64(TILE, g->size - top);
        for (int64_t i = 0; i < rows; i++)
            scales[i] = request->unit * c->scale[g->members[top + i]];
        for (int64_t left = 0; left <= top; left += TILE) {
            struct span span = {top, rows, left, min64(TILE, g->size - left)};
            kernel_tile(&g->packed, &g->packed, span, tile);
            for (int64_t j = left; j < left + span.columns; j++) {
                double *column = tile + (j - left) * padded(rows);
                double scale = c->scale[g->members[j]];
                for (int64_t i = 0; i < rows; i++)
                    column[i] *= scale * scales[i];
                if (j >= top)
                    column[j - top] =
                        (column[j - top] + request->unit * c->shift[g->members[j]]) * (1 + jitter);
                dense_narrow(request->precision, rows, column,
                             entry_at(request->precision, g->block, top + j * g->stride));
            }
        }
    }
    if (request->rank > 0)
        dense_square_as(request->precision, 'T', g->size, request->rank, -1, g->low_rank,
                        request->rank, 1, g->block, g->stride);
}

static const char *members_low_rank(const struct construction *c, int64_t group,
                                    const struct group_work *g) {
    const struct conditioning_sets *sets = c->sets;
    int64_t bytes = c->request->rank * (int64_t)c->request->precision;
    if (c->fetched)
        return c->fetched + bytes * (sets->starts[group] - sets->starts[c->first] +
                                     sets->firsts[group] - sets->firsts[c->first]);
    char *gathered = c->gathered + omp_get_thread_num() * sets->largest * bytes;
    for (int64_t i = 0; bytes > 0 && i < g->size; i++)
        memcpy(gathered + i * bytes,
               (const char *)c->request->low_rank + sets->rows[g->members[i]] * bytes,
               (size_t)bytes);
    return gathered;
}

/* Returns whether it needed repair. A group that never factors gets rows of the identity. */
static bool factor_group(const struct construction *c, struct pool *pool, int64_t group) {
    const struct vecchia_request *request = c->request;
    const struct conditioning_sets *sets = c->sets;
    enum precision precision = request->precision;
    int64_t most = padded(sets->largest);
    int64_t thread = omp_get_thread_num();
    struct group_work g = {.own = group_own(sets, group),
                           .members = c->members + thread * most,
                           .block = entry_at(precision, c->blocks, thread * most * most)};
    g.size = group_members(sets, group, g.members);
    g.stride = padded(g.size);
    g.low_rank = members_low_rank(c, group, &g);
    struct points points;
    if (!points_pick(pool, &c->points, g.size, g.members, &points) ||
        !kernel_pack(pool, request->kernel, &points, points.kind, &g.packed))
        return false;
    double jitter = precision_epsilon(precision) * sqrt((double)g.size);
    int attempt = 0;
    for (; attempt < REPAIRS; attempt++) {
        assemble(c, &g, jitter * pow(8, attempt));
        if (dense_cholesky_as(precision, g.size, g.block, g.stride))
            break;
    }
    void *rows = entry_at(precision, c->factor->values, c->factor->offsets[group]);
    for (int64_t j = 0; j < g.own; j++)
        precision_put(precision, rows, g.size - g.own + j + j * g.stride, 1);
    if (attempt < REPAIRS)
        dense_solve_triangular_as(precision, 'L', 'T', g.size, g.own, g.block, g.stride, rows,
                                  g.stride);
    if (request->rank > 0)
        dense_multiply_as(precision, "TT", g.own, request->rank, g.size, 1, rows, g.stride,
                          g.low_rank, request->rank, 0,
                          entry_at(precision, request->whitened, sets->firsts[group]),
                          request->stride);
    return attempt > 0;
}

static bool fetch_low_rank(struct pool *pool, struct construction *c, const struct layout *layout,
                           int64_t end) {
    const struct conditioning_sets *sets = c->sets;
    int64_t count = 0;
    for (int64_t g = c->first; g < end; g++)
        count += group_size(sets, g);
    size_t bytes = (size_t)c->request->rank * c->request->precision;
    int64_t *rows = NEW(pool, count, int64_t);
    char *fetched = pool_allocate(pool, count, bytes);
    if (!agree(pool->ctx))
        return false;
    for (int64_t g = c->first, at = 0; g < end; g++)
        at += group_members(sets, g, rows + at);
    for (int64_t i = 0; i < count; i++)
        rows[i] = sets->rows[rows[i]];
    struct route route;
    c->fetched = fetched;
    return route_create(pool, layout, count, rows, &route) &&
           route_fetch(&route, bytes, c->request->low_rank, fetched);
}

static void factor_groups(context *ctx, const struct construction *c, int64_t end) {
    int64_t repaired = 0;
#pragma omp parallel reduction(+ : repaired)
    {
        context alone = context_alone(ctx);
        struct pool pool = {.ctx = &alone};
#pragma omp for schedule(guided)
        for (int64_t g = c->first; g < end; g++) {
            repaired += factor_group(c, &pool, g);
            pool_release(&pool);
        }
#pragma omp critical
        if (alone.status != MERCER_OK)
            fail(ctx, alone.status, "%s", alone.message);
    }
    c->factor->repaired += repaired;
}

static bool factor_in_rounds(context *ctx, struct construction *c) {
    const struct conditioning_sets *sets = c->sets;
    struct pool outer = {.ctx = ctx};
    struct layout layout;
    bool fetching = ctx->ranks > 1 && c->request->rank > 0;
    int64_t each = fetching ? FETCHED_GROUPS : max64(8, ROUND_ROWS / max64(sets->largest, 1));
    int64_t step = omp_get_max_threads() * each;
    int64_t rounds = -first_across(ctx, -ceil_div(sets->count, step));
    bool ok = layout_from_count(&outer, sets->route.owned, &layout);
    for (int64_t round = 0; ok && round < rounds; round++) {
        struct pool pool = {.ctx = ctx};
        c->first = sets->count * round / rounds;
        int64_t end = sets->count * (round + 1) / rounds;
        ok = !fetching || fetch_low_rank(&pool, c, &layout, end);
        if (ok)
            factor_groups(ctx, c, end);
        pool_release(&pool);
        ok = agree(ctx) &&
             progress_step(ctx, "conditioning on neighbours", (double)round / (double)rounds);
    }
    pool_release(&outer);
    return ok;
}

bool vecchia_create(struct pool *pool, const struct conditioning_sets *sets,
                    const struct vecchia_request *request, struct vecchia *factor) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    enum precision precision = request->precision;
    int64_t threads = omp_get_max_threads();
    int64_t most = padded(sets->largest);
    *factor = (struct vecchia){sets, precision, .offsets = NEW(pool, sets->count + 1, int64_t)};
    for (int64_t g = 0; factor->offsets && g < sets->count; g++)
        factor->offsets[g + 1] =
            factor->offsets[g] + padded(group_size(sets, g)) * group_own(sets, g);
    if (factor->offsets)
        factor->values = pool_allocate(pool, factor->offsets[sets->count], precision);
    struct construction c = {request,
                             sets,
                             factor,
                             .scale = NEW(&scratch, sets->reach, double),
                             .shift = NEW(&scratch, sets->reach, double),
                             .members = NEW(&scratch, threads * most, int64_t),
                             .tiles = kernel_workspace(&scratch, request->kernel),
                             .blocks = pool_allocate(&scratch, threads * most * most, precision),
                             .gathered =
                                 pool_reserve(&scratch, threads * most * request->rank, precision)};
    for (int64_t i = 0; c.scale && i < sets->reach; i++)
        c.scale[i] = 1;
    bool flushing = subnormals_flush(true);
    bool ok = points_fetch(&scratch, &sets->route, request->points, &c.points) &&
              (!request->scale || route_fetch_columns(&sets->route, 1, request->scale, c.scale)) &&
              (!request->shift || route_fetch_columns(&sets->route, 1, request->shift, c.shift)) &&
              factor_in_rounds(ctx, &c);
    subnormals_flush(flushing);
    factor->repaired = count_across(ctx, factor->repaired);
    pool_release(&scratch);
    return ok;
}

/* Room for a group's members and their values, for each thread. */
struct gathering {
    int64_t most, *members;
    double *values;
};

static struct gathering gathering_create(struct pool *pool, const struct conditioning_sets *sets) {
    int64_t most = padded(sets->largest);
    return (struct gathering){most, NEW(pool, omp_get_max_threads() * most, int64_t),
                              NEW(pool, omp_get_max_threads() * most, double)};
}

bool vecchia_apply(const struct vecchia *factor, int64_t columns, const double *in, double *out,
                   int64_t stride) {
    const struct conditioning_sets *sets = factor->sets;
    const struct simd *simd = sets->index.tree.space.simd;
    struct pool pool = {.ctx = sets->index.ctx};
    struct gathering room = gathering_create(&pool, sets);
    double *reach = NEW(&pool, columns * sets->reach, double);
    bool ok = route_fetch_columns(&sets->route, columns, in, reach);
#pragma omp parallel for schedule(guided)
    for (int64_t g = 0; g < (ok ? sets->count : 0); g++) {
        int64_t *members = room.members + omp_get_thread_num() * room.most;
        double *values = room.values + omp_get_thread_num() * room.most;
        int64_t size = group_members(sets, g, members);
        for (int64_t c = 0; c < columns; c++) {
            double *own = out + sets->firsts[g] + c * stride;
            for (int64_t i = 0; i < size; i++)
                values[i] = reach[members[i] + c * sets->reach];
            memset(own, 0, (size_t)group_own(sets, g) * sizeof *own);
            simd->product(padded(size), group_own(sets, g),
                          entry_at(factor->precision, factor->values, factor->offsets[g]),
                          factor->precision == SINGLE, NULL, NULL, values, own);
        }
    }
    pool_release(&pool);
    return ok;
}

/* Each thread sums a fixed share of the groups over a reach of its own, a few columns at a time. */
bool vecchia_apply_transposed(const struct vecchia *factor, int64_t columns, const double *in,
                              int64_t stride, double *out) {
    const struct conditioning_sets *sets = factor->sets;
    const struct simd *simd = sets->index.tree.space.simd;
    struct pool pool = {.ctx = sets->index.ctx};
    struct gathering room = gathering_create(&pool, sets);
    int64_t size = min64(columns, FEW_VECTORS) * sets->reach;
    double *sums = NEW(&pool, omp_get_max_threads() * size, double);
    bool ok = agree(pool.ctx);
    memset(out, 0, (size_t)(columns * sets->route.owned) * sizeof *out);
    for (int64_t first = 0; ok && first < columns; first += FEW_VECTORS) {
        int64_t width = min64(FEW_VECTORS, columns - first);
#pragma omp parallel
        {
            int64_t *members = room.members + omp_get_thread_num() * room.most;
            double *values = room.values + omp_get_thread_num() * room.most;
            double *share =
                memset(sums + omp_get_thread_num() * size, 0, (size_t)size * sizeof *in);
#pragma omp for schedule(static)
            for (int64_t g = 0; g < sets->count; g++) {
                int64_t count = group_members(sets, g, members);
                for (int64_t c = 0; c < width; c++) {
                    memset(values, 0, (size_t)padded(count) * sizeof *values);
                    simd->product(padded(count), group_own(sets, g),
                                  entry_at(factor->precision, factor->values, factor->offsets[g]),
                                  factor->precision == SINGLE,
                                  in + sets->firsts[g] + (first + c) * stride, values, NULL, NULL);
                    for (int64_t i = 0; i < count; i++)
                        share[members[i] + c * sets->reach] += values[i];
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
