#include "operator/cross.h"

#include "kernel/gradient.h"
#include "kernel/summands.h"
#include "operator/tiles/rectangle.h"

struct prepared_points {
    struct pool *pool;
    const struct kernel *kernel;
    struct points points;
    bool sparse;
    struct packed packed[2];
};

struct cross {
    context *ctx;
    const struct packed *a, *b;
    struct single_pair single;
};

struct prepared_points *prepare_points(struct pool *pool, const struct kernel *kernel,
                                       const struct points *points) {
    struct prepared_points *p = NEW(pool, 1, struct prepared_points);
    if (p)
        *p = (struct prepared_points){pool, kernel, *points,
                                      .sparse = points->kind == POINTS_SPARSE};
    return p;
}

struct prepared_points *prepare_like(struct pool *pool, const struct prepared_points *known,
                                     const struct points *points) {
    struct prepared_points *p = known ? prepare_points(pool, known->kernel, points) : NULL;
    if (p && known->sparse)
        p->sparse = true;
    return p;
}

struct prepared_points *prepare_shared(struct pool *pool, const struct prepared_points *known,
                                       const struct layout *layout, const struct points *owned,
                                       int64_t first, int64_t count) {
    struct points shared;
    if (!points_share_run(pool, layout, owned, first, count, &shared))
        return NULL;
    return prepare_like(pool, known, &shared);
}

double prepared_bytes(const struct kernel *kernel, const struct points *points) {
    return kernel_pack_bytes(kernel, points);
}

double prepared_bytes_each(const struct kernel *kernel) {
    return kernel_packed_bytes(kernel);
}

const struct packed *prepared_packed(struct prepared_points *p, bool sparse);
const struct packed *prepared_packed(struct prepared_points *p, bool sparse) {
    struct packed packed;
    if (!p->packed[sparse].kernel) {
        if (!kernel_pack(p->pool, p->kernel, &p->points, sparse ? POINTS_SPARSE : POINTS_DENSE,
                         &packed))
            return NULL;
        p->packed[sparse] = packed;
    }
    return &p->packed[sparse];
}

static struct cross *create(struct pool *pool, struct prepared_points *a, struct prepared_points *b,
                            enum precision precision) {
    struct cross *cross = a && b ? NEW(pool, 1, struct cross) : NULL;
    if (!cross)
        return NULL;
    cross->ctx = pool->ctx;
    if (precision == SINGLE &&
        !single_pair_create(pool, a->kernel, &a->points, &b->points, &cross->single))
        return NULL;
    cross->a = prepared_packed(a, a->sparse || b->sparse);
    cross->b = cross->a ? prepared_packed(b, a->sparse || b->sparse) : NULL;
    return cross->b ? cross : NULL;
}

struct cross *cross_create(struct pool *pool, struct prepared_points *a,
                           struct prepared_points *b) {
    return create(pool, a, b, DOUBLE);
}

struct cross *cross_create_mixed(struct pool *pool, struct prepared_points *a,
                                 struct prepared_points *b) {
    return create(pool, a, b, SINGLE);
}

struct cross *cross_among(struct pool *pool, const struct kernel *kernel,
                          const struct points *points) {
    struct prepared_points *prepared = prepare_points(pool, kernel, points);
    return cross_create(pool, prepared, prepared);
}

bool cross_multiply(const struct cross *cross, int64_t columns, const double *in, double *out) {
    return cross && tiles_multiply(cross->ctx, cross->a, cross->b, columns, in, out);
}

bool cross_multiply_part(const struct cross *cross, struct node *part, int64_t columns,
                         const double *in, double *out) {
    if (!cross)
        return false;
    struct packed a = *cross->a;
    struct kernel view = kernel_view(a.kernel, part);
    a.kernel = &view;
    return tiles_multiply(cross->ctx, &a, cross->b, columns, in, out);
}

bool cross_normal(const struct cross *cross, const struct normal_product *product) {
    return cross && tiles_normal(cross->ctx, cross->a, cross->b, &cross->single, product);
}

bool cross_fill(const struct cross *cross, double *out, int64_t stride) {
    return cross && tiles_fill(cross->ctx, cross->a, cross->b, ALL_TILES, out, stride);
}

bool cross_fill_lower(const struct cross *cross, double *out, int64_t stride) {
    return cross && tiles_fill(cross->ctx, cross->a, cross->b, LOWER_TILES, out, stride);
}

bool cross_visit(const struct cross *cross, tile_visitor *visit, void *state) {
    return cross && tiles_visit(cross->ctx, cross->a, cross->b, ALL_TILES, visit, state);
}

bool cross_gradient(const struct cross *cross, int64_t columns, const double *in, double *out) {
    return cross && kernel_gradient(cross->ctx, cross->a, cross->b, columns, in, out);
}

bool cross_log_sums(const struct cross *cross, const double *weights, double *peaks, double *sums) {
    return cross && tiles_log_sums(cross->ctx, cross->a, cross->b, weights, peaks, sums);
}

bool cross_diagonal(struct prepared_points *a, const double *given, double *out) {
    const struct packed *packed = a ? prepared_packed(a, a->sparse) : NULL;
    if (!packed)
        return false;
    struct packed with_diagonal = *packed;
    with_diagonal.diagonal = given;
    return tiles_diagonal(a->pool->ctx, &with_diagonal, out);
}

static bool lists_all(const struct points *points, int64_t count, const int64_t *listed) {
    for (int64_t i = 0; i < count; i++)
        if (listed[i] != i)
            return false;
    return count == points->count;
}

static struct cross *cross_with_listed(struct pool *pool, struct prepared_points *a,
                                       const struct points *b, int64_t count,
                                       const int64_t *listed) {
    struct points picked = *b;
    if (!lists_all(b, count, listed) && !points_pick(pool, b, count, listed, &picked))
        return NULL;
    return cross_create(pool, a, prepare_like(pool, a, &picked));
}

bool cross_columns(struct prepared_points *a, const struct points *b, int64_t count,
                   const int64_t *listed, double *out, int64_t stride) {
    if (!a)
        return false;
    struct pool pool = {.ctx = a->pool->ctx};
    bool ok = count == 0 || cross_fill(cross_with_listed(&pool, a, b, count, listed), out, stride);
    pool_release(&pool);
    return ok;
}

bool cross_update(struct prepared_points *a, const struct points *b, const double *steps,
                  double *out) {
    if (!a)
        return false;
    struct pool pool = {.ctx = a->pool->ctx};
    int64_t *moved = NEW(&pool, b->count, int64_t);
    double *sizes = NEW(&pool, b->count, double);
    bool ok = moved && sizes;
    int64_t count = 0;
    for (int64_t i = 0; ok && i < b->count; i++)
        if (steps[i] != 0) {
            moved[count] = i;
            sizes[count] = steps[i];
            count++;
        }
    if (ok && count > 0)
        ok = cross_multiply(cross_with_listed(&pool, a, b, count, moved), 1, sizes, out);
    pool_release(&pool);
    return ok;
}
