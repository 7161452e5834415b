/* K = K_1 + K_2 + ..., with a summand for each form that takes a share of the kernel. */
#include "operator/gram.h"

#include "operator/forms.h"
#include "operator/tiles/square.h"

static struct matrix_shape square_shape(const struct point_kind *kind, int64_t n) {
    return (struct matrix_shape){
        .rows = n, .columns = n, .symmetric = true, .row_kind = kind, .column_kind = kind};
}

/* After a failure, everything is on tiles. */
static struct kernel_split choose_split(struct pool *pool, const struct form *const *forms,
                                        const struct kernel *kernel,
                                        const struct matrix_shape *shape) {
    struct kernel_split split;
    forms = forms_offered(forms, pool->ctx);
    if (forms[0] != &tile_form && split_kernel(pool, forms, kernel, shape, &split) &&
        split_pays(&split, kernel, shape))
        return split;
    return split_none(kernel);
}

static struct operator_traits traits_of(const struct kernel_split *split,
                                        const struct kernel *kernel,
                                        const struct matrix_shape *shape) {
    const struct point_kind *kind = shape->row_kind;
    struct operator_traits traits = {.order = shape->rows,
                                     .entry_cost = kernel_entry_cost(kernel, kind),
                                     .single_entry_cost = single_entry_cost(kernel, kind),
                                     .dimensions = kernel_space(kernel, kind).width,
                                     .may_be_indefinite = kernel_may_be_indefinite(kernel),
                                     .tabulated = kernel_is_taken_on_trust(kernel)};
    struct product_traits *product = &traits.product;
    for (int64_t s = 0; s < split->count; s++) {
        struct share share = split->shares[s];
        if (share.form == &tile_form) {
            product->has_tiles = true;
            product->entry_cost = kernel_entry_cost(share.kernel, kind);
            product->single_entry_cost = single_entry_cost(share.kernel, kind);
        } else {
            struct form_cost cost = share.form->cost(share.kernel, shape);
            product->others.product += cost.product;
            product->others.further += cost.further;
            product->others.bytes += cost.bytes;
            product->others.in_single += cost.in_single > 0 ? cost.in_single : cost.product;
            product->others.entry += cost.entry;
        }
    }
    return traits;
}

struct operator_traits gram_traits_from(const struct form *const *forms,
                                        const struct kernel *kernel, const struct point_kind *kind,
                                        int64_t n) {
    struct pool pool = {.ctx = kernel->pool.ctx};
    struct matrix_shape shape = square_shape(kind, n);
    struct kernel_split split = choose_split(&pool, forms, kernel, &shape);
    struct operator_traits traits = traits_of(&split, kernel, &shape);
    pool_release(&pool);
    return traits;
}

struct operator_traits gram_traits(const struct kernel *kernel, const struct point_kind *kind,
                                   int64_t n) {
    return gram_traits_from(form_table, kernel, kind, n);
}

static struct linear_operator *add_shares(const struct linear_operator *frame,
                                          const struct kernel_split *split) {
    struct linear_operator *summands[MOST_FORMS] = {0};
    for (int64_t s = 0; s < split->count; s++) {
        struct linear_operator part = *frame;
        part.kernel = split->shares[s].kernel;
        summands[s] = split->shares[s].form->square(&part);
        if (!summands[s])
            return NULL;
    }
    if (split->shares[0].form == &tile_form)
        return summands[0];
    struct linear_operator *op = summands[0];
    if (split->count > 1)
        op = operator_sum(frame, split->count, summands);
    if (!op)
        return NULL;
    op->kernel = frame->kernel;
    op->fallback = square_on_demand(frame);
    return op->fallback ? op : NULL;
}

struct gram {
    struct pool pool;
    struct tiling tiling;
};

struct linear_operator *gram_create_from(const struct form *const *forms, const struct grid *grid,
                                         const struct kernel *kernel, const struct layout *layout,
                                         const struct points *points) {
    struct pool pool = {.ctx = grid->ctx};
    struct gram *gram = NEW(&pool, 1, struct gram);
    struct matrix_shape shape = square_shape(points->kind, layout->total);
    struct kernel_split split = choose_split(&pool, forms, kernel, &shape);
    if (!agree(grid->ctx)) {
        pool_release(&pool);
        return NULL;
    }
    gram->pool = pool;
    struct linear_operator frame = {.ctx = grid->ctx,
                                    .pool = &gram->pool,
                                    .layout = layout,
                                    .kernel = kernel,
                                    .points = points,
                                    .tiling = &gram->tiling,
                                    .traits = traits_of(&split, kernel, &shape)};
    struct linear_operator *op = NULL;
    if (tiling_create(&gram->pool, grid, layout, &gram->tiling))
        op = add_shares(&frame, &split);
    if (!op)
        pool_release(&gram->pool);
    return op;
}

struct linear_operator *gram_create(const struct grid *grid, const struct kernel *kernel,
                                    const struct layout *layout, const struct points *points) {
    return gram_create_from(form_table, grid, kernel, layout, points);
}

void gram_release(struct linear_operator **op) {
    if (*op) {
        operator_forget(*op);
        pool_release((*op)->pool);
    }
    *op = NULL;
}

double gram_bytes(struct placement place, int64_t n, double point_bytes, double packed_bytes,
                  double room) {
    return square_bytes(place, n, point_bytes, packed_bytes, room);
}
