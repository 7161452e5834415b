/* The tiles as a form of K. They evaluate every entry, of any kernel on any points. */
#include "kernel/tiles/rectangle.h"
#include "operator/cost.h"
#include "operator/forms.h"
#include "operator/tiles/square.h"

static bool serves(const struct kernel *kernel, const struct summand *summand,
                   const struct point_kind *kind) {
    (void)kernel, (void)summand, (void)kind;
    return true;
}

static struct form_cost cost(const struct kernel *kernel, const struct matrix_shape *shape) {
    double entries = (double)shape->rows * (double)shape->columns;
    if (shape->symmetric)
        entries /= 2;
    return (struct form_cost){
        .product = entries * (kernel_entry_cost(kernel, shape->row_kind) + ENTRY_PRODUCT_COST),
        .further = entries * ENTRY_FURTHER_COST};
}

static void *prepare(struct pool *pool, const struct kernel *kernel, const struct points *points,
                     const struct point_kind *partner) {
    struct packed *packed = NEW(pool, 1, struct packed);
    if (!packed || !kernel_pack(pool, kernel, points, partner, packed))
        return NULL;
    return packed;
}

static void *prepare_single(struct pool *pool, const struct kernel *kernel, const struct points *a,
                            const struct points *b) {
    struct single_pair *pair = NEW(pool, 1, struct single_pair);
    if (!pair || !single_pair_create(pool, kernel, a, b, pair))
        return NULL;
    return pair;
}

static bool multiply(const struct operands *k, int64_t columns, const double *in, double *out) {
    return tiles_multiply(k->ctx, k->a, k->b, columns, in, out);
}

static bool normal(const struct operands *k, const struct normal_product *product) {
    return tiles_normal(k->ctx, k->a, k->b, k->single, product);
}

static bool fill(const struct operands *k, bool lower, double *out, int64_t stride) {
    return tiles_fill(k->ctx, k->a, k->b, lower ? LOWER_TILES : ALL_TILES, out, stride);
}

static bool visit(const struct operands *k, tile_visitor *visitor, void *state) {
    return tiles_visit(k->ctx, k->a, k->b, ALL_TILES, visitor, state);
}

static bool diagonal(const struct operands *k, const double *given, double *out) {
    struct packed points = *(const struct packed *)k->a;
    points.diagonal = given;
    return tiles_diagonal(k->ctx, &points, out);
}

const struct form tile_form = {.serves = serves,
                               .cost = cost,
                               .square = square_create,
                               .prepare = prepare,
                               .multiply = multiply,
                               .prepare_single = prepare_single,
                               .normal = normal,
                               .fill = fill,
                               .visit = visit,
                               .diagonal = diagonal};
