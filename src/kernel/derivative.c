/* One reverse pass over the expression for each tile. A node's adjoint is the tile of derivatives
 * of the whole sum with respect to the node's values. */
#include "kernel/derivative.h"

#include "core/memory.h"
#include "kernel/derivative_metric.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { TERM_TILES = 3 };

struct pass {
    const struct point_tile *tile;
    const struct contraction *contraction;
    int64_t area; /* of the tile with its padding, where every adjoint is zero */
    double *sums;
    int64_t next; /* the pass meets the parameters in the order of kernel_tunables() */
    double discarded;
};

static bool is_next(const struct pass *pass, const struct parameter *parameter) {
    return pass->next < pass->contraction->count &&
           pass->contraction->parameters[pass->next] == &parameter->value;
}

static double *sum_for(struct pass *pass, const struct parameter *parameter) {
    return is_next(pass, parameter) ? &pass->sums[pass->next++] : &pass->discarded;
}

static bool holds_next(const struct pass *pass, const struct term *term) {
    bool holds = false;
    for (int64_t k = 0; k < term->length_count; k++)
        holds = holds || is_next(pass, &term->lengths[k]);
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        holds = holds || is_next(pass, &term->slots[slot]);
    return holds;
}

static double dot(int64_t count, const double *a, const double *b) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double total(int64_t count, const double *values) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static void multiply(int64_t count, const double *factors, double *values) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        values[i] *= factors[i];
}

static void apply(const struct pass *pass, struct profile profile, const double *metric,
                  double *out) {
    memcpy(out, metric, (size_t)pass->area * sizeof *out);
    pass->tile->a->kernel->simd->apply(&profile, pass->area, out);
}

/* At a fixed argument, alpha d/d alpha of (1 + t)^-alpha is k log k. */
static double exponent_sum(int64_t count, const double *adjoint, const double *values) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i] > 0 ? adjoint[i] * values[i] * log(values[i]) : 0;
    return sum;
}

static void find_metric(const struct pass *pass, int64_t index, double *metric) {
    static const struct profile identity = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};
    struct span span = pass->tile->span;
    int64_t stride = padded(span.rows);
    term_tile(pass->tile->a, pass->tile->b, index, &identity, span, metric);
    for (int64_t j = 0; j < span.columns; j++)
        memset(metric + span.rows + j * stride, 0, (size_t)(stride - span.rows) * sizeof *metric);
}

static double reverse_term(struct pass *pass, int64_t index, const double *adjoint, double factor,
                           double *space) {
    const struct term *term = &pass->tile->a->kernel->terms[index];
    const struct parameter *slots = term->slots;
    struct profile profile = term->profile;
    double *metric = space;
    double *values = metric + TILE_AREA;
    double *slopes = values + TILE_AREA;
    double *parts = slopes + TILE_AREA;
    double *scratch = parts + (term->ard ? term->width : 0);
    find_metric(pass, index, metric);
    apply(pass, profile, metric, values);
    double sum = factor * dot(pass->area, adjoint, values);
    if (!holds_next(pass, term))
        return sum;
    pass->tile->a->kernel->simd->slopes(&profile, pass->area, metric, values, slopes);
    multiply(pass->area, adjoint, slopes);

    double stretch = factor * dot(pass->area, slopes, metric); /* by log profile.scale */
    double period = 0;
    if (term->embedding == EMBED_CIRCLE && !slots[SLOT_PERIOD].fixed)
        period = factor * metric_period(pass->tile, index, slopes, scratch);
    if (term->ard)
        metric_parts(pass->tile, index, metric, slopes, scratch, parts);
    int64_t each = term->embedding == EMBED_CIRCLE ? 2 : 1; /* coordinates to a feature */
    for (int64_t k = 0; k < term->length_count; k++)
        *sum_for(pass, &term->lengths[k]) -=
            (term->family->metric == METRIC_SQUARED ? 2 : 1) *
            (term->ard ? factor * total(each, parts + k * each) : stretch);
    *sum_for(pass, &slots[SLOT_GAMMA]) += stretch;
    if (is_next(pass, &slots[SLOT_ALPHA]))
        *sum_for(pass, &slots[SLOT_ALPHA]) +=
            factor * exponent_sum(pass->area, adjoint, values) - stretch;
    *sum_for(pass, &slots[SLOT_PERIOD]) += period;
    if (is_next(pass, &slots[SLOT_COEF0]))
        *sum_for(pass, &slots[SLOT_COEF0]) +=
            factor * total(pass->area, slopes) * profile.offset / profile.scale;
    return sum;
}

/* The adjoint of one operand of a product, from the values of the other. */
static void operand_adjoint(const struct pass *pass, struct node *other, const double *adjoint,
                            double *out) {
    struct kernel part = *pass->tile->a->kernel;
    struct packed rows = *pass->tile->a;
    part.root = other;
    rows.kernel = &part;
    kernel_tile(&rows, pass->tile->b, pass->tile->span, out);
    multiply(pass->area, adjoint, out);
}

/* Adds to the sums of the node's parameters, given an adjoint of `factor` times `adjoint`. Returns
 * the sum of that adjoint times the node's values. */
static double reverse(struct pass *pass, const struct node *node, const double *adjoint,
                      double factor, double *space) {
    if (node->kind == NODE_TERM)
        return reverse_term(pass, node->term, adjoint, factor, space);
    if (node->kind == NODE_SUM) {
        double left = reverse(pass, node->left, adjoint, factor, space);
        return left + reverse(pass, node->right, adjoint, factor, space);
    }
    if (node->kind == NODE_NUMBER || node->left->kind == NODE_NUMBER) {
        const struct parameter *number = node->left ? &node->left->number : &node->number;
        double *own = sum_for(pass, number);
        factor *= number->value;
        double sum = node->left ? reverse(pass, node->right, adjoint, factor, space)
                                : factor * total(pass->area, adjoint);
        *own += sum;
        return sum;
    }
    operand_adjoint(pass, node->right, adjoint, space);
    reverse(pass, node->left, space, factor, space + TILE_AREA);
    operand_adjoint(pass, node->left, adjoint, space);
    return reverse(pass, node->right, space, factor, space + TILE_AREA);
}

double *contraction_weights(const struct contraction *contraction) {
    return contraction->spaces + contraction->space_size * omp_get_thread_num();
}

bool contraction_add(const struct contraction *contraction, const struct point_tile *tile) {
    double *weights = contraction_weights(contraction);
    struct pass pass = {.tile = tile,
                        .contraction = contraction,
                        .area = padded(tile->span.rows) * tile->span.columns,
                        .sums = contraction->sums + contraction->count * omp_get_thread_num()};
    return isfinite(reverse(&pass, tile->a->kernel->root, weights, 1, weights + TILE_AREA));
}

static int64_t product_depth(const struct node *node) {
    if (!node->left)
        return 0;
    return (node->kind == NODE_PRODUCT && node->left->kind != NODE_NUMBER) +
           max64(product_depth(node->left), product_depth(node->right));
}

static int64_t space_size(const struct kernel *kernel) {
    int64_t most = kernel_tile_space(kernel);
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        most = max64(most, (int64_t)TERM_TILES * TILE_AREA + (term->ard ? term->width : 0) +
                               metric_scratch(term));
    }
    return padded(most) + (1 + product_depth(kernel->root)) * TILE_AREA;
}

bool contraction_create(struct pool *pool, const struct kernel *kernel, int64_t count,
                        double *const *parameters, struct contraction *contraction) {
    int64_t threads = omp_get_max_threads();
    int64_t size = space_size(kernel);
    if (!memory_require(pool->ctx, (double)(size * threads) * sizeof(double),
                        "the kernel's gradient", "use fewer threads, or fewer lengths"))
        return false;
    *contraction = (struct contraction){count, parameters, size,
                                        pool_reserve(pool, size * threads, sizeof(double)),
                                        NEW(pool, count * threads, double)};
    return agree(pool->ctx);
}

void contraction_total(const struct contraction *contraction, double *sums) {
    memset(sums, 0, (size_t)contraction->count * sizeof *sums);
    for (int64_t i = 0; i < contraction->count * omp_get_max_threads(); i++)
        sums[i % contraction->count] += contraction->sums[i];
}
