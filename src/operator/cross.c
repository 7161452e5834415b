/* K(a, b) is the sum of the forms' shares. A product adds up theirs. Any other call goes to a form
 * that has the whole kernel and offers it, and otherwise to tiles of the whole kernel. */
#include "operator/cross.h"

#include "device/device.h"
#include "io/matrix_file.h"
#include "kernel/derivative/features.h"
#include "kernel/tiles/rectangle.h"
#include "linalg/finite.h"
#include "operator/forms.h"

/* Fewer are not worth a line of the summary. */
static const double notable_entries = 2e5;

/* The forms' shares, and what they have prepared, for partners of one kind. */
struct preparation {
    struct preparation *next;
    const struct form *const *forms;
    const struct point_kind *partner, *packed_for;
    struct kernel_split split;
    void *sides[MOST_FORMS];
};

struct prepared_points {
    struct pool *pool;
    const struct form *const *forms;
    const struct kernel *kernel;
    struct points points;
    const struct point_kind
        *packed_for; /* their own kind, or the sparse one that the kernel was bound to */
    void *dense_tiles, *sparse_tiles; /* of the whole kernel */
    struct preparation *preparations;
};

struct cross {
    context *ctx;
    struct prepared_points *a, *b;
    struct kernel_split split;
    struct operands operands[MOST_FORMS];
};

struct prepared_points *prepare_points_from(const struct form *const *forms, struct pool *pool,
                                            const struct kernel *kernel,
                                            const struct points *points) {
    struct prepared_points *prepared = NEW(pool, 1, struct prepared_points);
    if (prepared)
        *prepared = (struct prepared_points){.pool = pool,
                                             .forms = forms,
                                             .kernel = kernel,
                                             .points = *points,
                                             .packed_for = points->kind};
    return prepared;
}

struct prepared_points *prepare_points(struct pool *pool, const struct kernel *kernel,
                                       const struct points *points) {
    return prepare_points_from(form_table, pool, kernel, points);
}

/* Where either side is sparse, both are packed so. */
static const struct point_kind *kind_to_pack_for(const struct prepared_points *own,
                                                 const struct prepared_points *other) {
    const struct point_kind *kind = own->packed_for;
    return kind->sparse ? kind : other->packed_for;
}

struct prepared_points *prepare_like(struct pool *pool, const struct prepared_points *known,
                                     const struct points *points) {
    if (!known)
        return NULL;
    struct prepared_points *prepared =
        prepare_points_from(known->forms, pool, known->kernel, points);
    if (prepared)
        prepared->packed_for = kind_to_pack_for(known, prepared);
    return prepared;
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

static const void *packed_whole(struct prepared_points *own, const struct prepared_points *other) {
    const struct point_kind *kind = kind_to_pack_for(own, other);
    void **packed = kind->sparse ? &own->sparse_tiles : &own->dense_tiles;
    if (!*packed)
        *packed = tile_form.prepare(own->pool, own->kernel, &own->points, kind);
    return *packed;
}

static bool pack_whole(const struct cross *cross, struct operands *tiles) {
    tiles->ctx = cross->ctx;
    tiles->a = packed_whole(cross->a, cross->b);
    if (!tiles->a)
        return false;
    tiles->b = packed_whole(cross->b, cross->a);
    return tiles->b != NULL;
}

/* For a pass over all entries. */
static bool whole_tiles(const struct cross *cross, struct operands *tiles) {
    double entries = (double)cross->a->points.count * (double)cross->b->points.count;
    if (cross->split.shares[0].form != &tile_form && entries > notable_entries)
        device_passes_on(cross->ctx, "some of the kernel's values",
                         "the step that needs them runs there");
    return pack_whole(cross, tiles);
}

static struct matrix_shape shape_of(const struct prepared_points *a,
                                    const struct prepared_points *b) {
    return (struct matrix_shape){.rows = a->points.count,
                                 .columns = b->points.count,
                                 .row_kind = a->points.kind,
                                 .column_kind = b->points.kind};
}

/* A model's points may outlast the call whose GPU they were first prepared for. */
static const struct form *const *forms_for(const struct prepared_points *own,
                                           const struct prepared_points *other) {
    return forms_offered(forms_offered(own->forms, own->pool->ctx), other->pool->ctx);
}

static struct preparation *preparation_for(struct prepared_points *own,
                                           const struct prepared_points *other) {
    struct preparation wanted = {.next = own->preparations,
                                 .forms = forms_for(own, other),
                                 .partner = other->points.kind,
                                 .packed_for = kind_to_pack_for(own, other)};
    for (struct preparation *known = own->preparations; known; known = known->next)
        if (known->forms == wanted.forms && known->partner == wanted.partner &&
            known->packed_for == wanted.packed_for)
            return known;
    struct matrix_shape shape = shape_of(own, other);
    struct preparation *added = NEW(own->pool, 1, struct preparation);
    if (!added || !split_kernel(own->pool, wanted.forms, own->kernel, &shape, &wanted.split))
        return NULL;
    *added = wanted;
    own->preparations = added;
    return added;
}

static const void *side_of_share(struct prepared_points *own, const struct prepared_points *other,
                                 int64_t share) {
    struct preparation *p = preparation_for(own, other);
    if (!p)
        return NULL;
    if (!p->sides[share])
        p->sides[share] = p->split.shares[share].form->prepare(
            own->pool, p->split.shares[share].kernel, &own->points, p->packed_for);
    return p->sides[share];
}

static bool choose_split(struct cross *cross) {
    struct prepared_points *a = cross->a;
    cross->split = split_none(a->kernel);
    if (forms_for(a, cross->b)[0] == &tile_form)
        return true;
    const struct preparation *preparation = preparation_for(a, cross->b);
    struct matrix_shape shape = shape_of(a, cross->b);
    if (preparation && split_pays(&preparation->split, a->kernel, &shape))
        cross->split = preparation->split;
    return preparation != NULL;
}

static bool prepare_shares(struct cross *cross) {
    if (cross->split.shares[0].form == &tile_form)
        return whole_tiles(cross, &cross->operands[0]);
    for (int64_t s = 0; s < cross->split.count; s++) {
        struct operands *operands = &cross->operands[s];
        operands->ctx = cross->ctx;
        operands->a = side_of_share(cross->a, cross->b, s);
        operands->b = side_of_share(cross->b, cross->a, s);
        if (!operands->a || !operands->b)
            return false;
    }
    return true;
}

/* The form that has the whole kernel; for a sum, one that offers nothing. */
static const struct form *sole_form(const struct cross *cross) {
    static const struct form none = {0};
    return cross->split.count == 1 ? cross->split.shares[0].form : &none;
}

static struct cross *create(struct pool *pool, struct prepared_points *a, struct prepared_points *b,
                            enum precision precision) {
    if (!a || !b)
        return NULL;
    struct cross *cross = NEW(pool, 1, struct cross);
    if (!cross)
        return NULL;
    *cross = (struct cross){.ctx = pool->ctx, .a = a, .b = b};
    if (!choose_split(cross))
        return NULL;
    /* First, as it needs the room of the packed points for a moment. */
    const struct form *form = sole_form(cross);
    if (precision == SINGLE && form->prepare_single) {
        const struct kernel *kernel = cross->split.shares[0].kernel;
        cross->operands[0].single = form->prepare_single(pool, kernel, &a->points, &b->points);
        if (!cross->operands[0].single)
            return NULL;
    }
    return prepare_shares(cross) ? cross : NULL;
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

static bool check_product(const struct cross *cross, int64_t columns, const double *out) {
    return all_finite(cross->a->points.count * columns, out) ||
           refuse_overflow(cross->ctx, cross->a->kernel);
}

bool cross_multiply(const struct cross *cross, int64_t columns, const double *in, double *out) {
    if (!cross)
        return false;
    for (int64_t s = 0; s < cross->split.count; s++)
        if (!cross->split.shares[s].form->multiply(&cross->operands[s], columns, in, out))
            return false;
    return check_product(cross, columns, out);
}

/* K^T is K(b, a), so two products do it. */
static bool normal_by_products(const struct cross *cross, const struct normal_product *product) {
    int64_t count = cross->b->points.count;
    struct pool pool = {.ctx = cross->ctx};
    const struct cross *transposed = cross_create(&pool, cross->b, cross->a);
    double *middle = NEW(&pool, count, double);
    bool ok = transposed && middle;
    for (int64_t c = 0; ok && c < product->columns; c++) {
        for (int64_t j = 0; j < count; j++)
            middle[j] = product->added ? product->added[j + c * count] : 0;
        if (product->in)
            ok = cross_multiply(transposed, 1, product->in + c * product->stride, middle);
        for (int64_t j = 0; j < count; j++)
            middle[j] *= product->weights[j];
        ok = ok && cross_multiply(cross, 1, middle, product->out + c * product->stride);
    }
    pool_release(&pool);
    return ok;
}

bool cross_normal(const struct cross *cross, const struct normal_product *product) {
    if (!cross)
        return false;
    if (sole_form(cross)->normal)
        return sole_form(cross)->normal(&cross->operands[0], product);
    /* Two products would evaluate a share on tiles twice. */
    if (cross->split.shares[cross->split.count - 1].form != &tile_form)
        return normal_by_products(cross, product);
    struct operands tiles = {0};
    return whole_tiles(cross, &tiles) && tile_form.normal(&tiles, product);
}

static bool fill(const struct cross *cross, bool lower, double *out, int64_t stride) {
    if (!cross)
        return false;
    if (sole_form(cross)->fill)
        return sole_form(cross)->fill(&cross->operands[0], lower, out, stride);
    struct operands tiles = {0};
    return whole_tiles(cross, &tiles) && tile_form.fill(&tiles, lower, out, stride);
}

bool cross_fill(const struct cross *cross, double *out, int64_t stride) {
    return fill(cross, false, out, stride);
}

bool cross_fill_lower(const struct cross *cross, double *out, int64_t stride) {
    return fill(cross, true, out, stride);
}

bool cross_is_on_device(const struct cross *cross) {
    return cross && sole_form(cross)->fill_on_device;
}

bool cross_fill_on_device(const struct cross *cross, struct device_array out) {
    return cross->split.shares[0].form->fill_on_device(&cross->operands[0], out);
}

bool cross_visit(const struct cross *cross, tile_visitor *visit, void *state) {
    if (!cross)
        return false;
    if (sole_form(cross)->visit)
        return sole_form(cross)->visit(&cross->operands[0], visit, state);
    struct operands tiles = {0};
    return whole_tiles(cross, &tiles) && tile_form.visit(&tiles, visit, state);
}

static bool find_diagonal(const struct cross *cross, const double *given, double *out) {
    if (sole_form(cross)->diagonal)
        return sole_form(cross)->diagonal(&cross->operands[0], given, out);
    struct operands tiles = {0};
    return pack_whole(cross, &tiles) && tile_form.diagonal(&tiles, given, out);
}

bool cross_diagonal(struct prepared_points *a, const double *given, double *out) {
    if (!a)
        return false;
    struct pool pool = {.ctx = a->pool->ctx};
    const struct cross *cross = cross_create(&pool, a, a);
    bool ok = cross && find_diagonal(cross, given, out);
    pool_release(&pool);
    return ok;
}

/* Only the tiles offer the next three. */

bool cross_multiply_part(const struct cross *cross, struct node *part, int64_t columns,
                         const double *in, double *out) {
    struct operands tiles = {0};
    if (!cross || !whole_tiles(cross, &tiles))
        return false;
    struct packed a = *(const struct packed *)tiles.a;
    struct packed b = *(const struct packed *)tiles.b;
    struct kernel view = kernel_view(a.kernel, part);
    a.kernel = &view;
    b.kernel = &view;
    return tiles_multiply(cross->ctx, &a, &b, columns, in, out) &&
           check_product(cross, columns, out);
}

bool cross_gradient(const struct cross *cross, int64_t columns, const double *in, double *out) {
    struct operands tiles = {0};
    return cross && whole_tiles(cross, &tiles) &&
           tiles_gradient(cross->ctx, tiles.a, tiles.b, columns, in, out);
}

bool cross_log_sums(const struct cross *cross, const double *weights, double *peaks, double *sums) {
    struct operands tiles = {0};
    return cross && whole_tiles(cross, &tiles) &&
           tiles_log_sums(cross->ctx, tiles.a, tiles.b, weights, peaks, sums);
}

const double *cross_in_memory(const struct kernel *kernel, const struct points *points,
                              int64_t *stride) {
    if (!points->kind->matrix_rows || kernel->root->kind != NODE_TERM || !kernel->matrix ||
        kernel->terms[kernel->root->term].lookup != DATA_MATRIX)
        return NULL;
    for (int64_t i = 0; i < points->count; i++)
        if (point_matrix_row(points, i) != i)
            return NULL;
    struct matrix_entries entries = matrix_file_in_memory(kernel->matrix);
    *stride = max64(entries.row_stride, entries.column_stride);
    return min64(entries.row_stride, entries.column_stride) == 1 ? entries.values : NULL;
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
