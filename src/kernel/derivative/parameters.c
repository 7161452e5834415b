/* One reverse pass over the expression for each tile. It gives each parameter the weights times its
 * derivative, either summed or entry by entry. */
#include "kernel/derivative/parameters.h"

#include "core/memory/memory.h"
#include "kernel/derivative/adjoint.h"
#include "kernel/derivative/metric.h"
#include "linalg/dense.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { TERM_TILES = 4 };

struct pass {
    const struct point_tile *tile;
    int64_t count;
    double *const *parameters;
    int64_t area;    /* of the tile with its padding, where every adjoint is zero */
    int64_t size;    /* of a result: 1 for a sum, or else the area */
    double *results; /* one for each parameter */
    int64_t next;    /* the pass meets the parameters in the order of kernel_tunables() */
};

static bool is_next(const struct pass *pass, const struct parameter *parameter) {
    return pass->next < pass->count && pass->parameters[pass->next] == &parameter->value;
}

/* NULL for a parameter that is not wanted. */
static double *result_for(struct pass *pass, const struct parameter *parameter) {
    if (!is_next(pass, parameter))
        return NULL;
    return pass->results + pass->size * pass->next++;
}

static bool holds_next(const struct pass *pass, const struct term *term) {
    for (int64_t k = 0; k < term->length_count; k++)
        if (is_next(pass, &term->lengths[k]))
            return true;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        if (is_next(pass, &term->slots[slot]))
            return true;
    return false;
}

static double total(int64_t count, const double *values) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static void add_scaled(int64_t count, double factor, const double *values, double *to) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * values[i];
}

/* Each adds a multiple of a tile, or of the product of two, to a result that may be NULL. */
static void add_tile(const struct pass *pass, double *result, double factor, const double *a) {
    if (result && pass->size == 1)
        *result += factor * total(pass->area, a);
    else if (result)
        add_scaled(pass->area, factor, a, result);
}

static void add_product(const struct pass *pass, double *result, double factor, const double *a,
                        const double *b) {
    if (result && pass->size == 1) {
        *result += factor * dense_dot(pass->area, a, b);
    } else if (result) {
#pragma omp simd
        for (int64_t i = 0; i < pass->area; i++)
            result[i] += factor * a[i] * b[i];
    }
}

/* A term on a tile, under an adjoint of `factor` times `adjoint`. */
struct term_tiles {
    int64_t index;
    const struct term *term;
    const double *adjoint;
    double factor;
    double *metric, *values;
    double *slopes; /* the adjoint of the metric, without the factor */
    double *change; /* a derivative of the metric or of the values */
    double *scratch;
};

static void reverse_lengths(struct pass *pass, const struct term_tiles *t) {
    const struct term *term = t->term;
    double factor = t->factor * (term->family->metric == METRIC_SQUARED ? -2 : -1);
    int64_t each = term->embedding == EMBED_CIRCLE ? 2 : 1; /* coordinates to a feature */
    double *parts = t->scratch;
    if (term->ard && pass->size == 1)
        metric_parts(pass->tile, t->index, t->metric, t->slopes, parts + term->width, parts);
    for (int64_t k = 0; k < term->length_count; k++) {
        double *result = result_for(pass, &term->lengths[k]);
        if (!result)
            continue;
        if (!term->ard)
            add_product(pass, result, factor, t->slopes, t->metric);
        else if (pass->size == 1)
            *result += factor * total(each, parts + k * each);
        else
            for (int64_t c = k * each; c < (k + 1) * each; c++)
                metric_add_part(pass->tile, t->index, c, factor, t->slopes, result);
    }
}

static void reverse_slot(const struct pass *pass, const struct term_tiles *t, enum slot slot,
                         double *result) {
    const struct profile *profile = &t->term->profile;
    if (slot == SLOT_NU) {
        pass->tile->a->kernel->simd->by_nu(profile, pass->area, t->metric, t->values, t->change);
        add_product(pass, result, t->factor, t->adjoint, t->change);
    } else if (slot == SLOT_GAMMA) {
        add_product(pass, result, t->factor, t->slopes, t->metric);
    } else if (slot == SLOT_ALPHA) {
        /* For k = (1 + t)^-alpha, dk / d log alpha is k log k at a fixed t, and t goes as
         * 1 / alpha. */
        for (int64_t i = 0; i < pass->area; i++)
            t->change[i] = t->values[i] > 0 ? t->values[i] * log(t->values[i]) : 0;
        add_product(pass, result, t->factor, t->adjoint, t->change);
        add_product(pass, result, -t->factor, t->slopes, t->metric);
    } else if (slot == SLOT_COEF0) {
        add_tile(pass, result, t->factor * profile->offset / profile->scale, t->slopes);
    } else {
        if (slot == SLOT_PERIOD)
            metric_by_period(pass->tile, t->index, t->scratch, t->change);
        else
            metric_by_angle(pass->tile, t->index, t->change);
        add_product(pass, result, t->factor, t->slopes, t->change);
    }
}

static void reverse_term(struct pass *pass, int64_t index, const double *adjoint, double factor,
                         double *whole, double *space) {
    const struct term *term = &pass->tile->a->kernel->terms[index];
    /* A small tile's parts lie close together. term_tile() writes a few columns past the last. */
    int64_t step = padded(pass->tile->span.rows) * padded(pass->tile->span.columns);
    struct term_tiles t = {.index = index,
                           .term = term,
                           .adjoint = adjoint,
                           .factor = factor,
                           .metric = space,
                           .values = space + step,
                           .slopes = space + 2 * step,
                           .change = space + 3 * step,
                           .scratch = space + TERM_TILES * step};
    term_forward(pass->tile, index, t.metric, t.values);
    add_product(pass, whole, factor, adjoint, t.values);
    if (!holds_next(pass, term))
        return;
    adjoint_of_metric(pass->tile, index, adjoint, t.metric, t.values, t.slopes);
    reverse_lengths(pass, &t);
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        double *result = result_for(pass, &term->slots[slot]);
        if (result)
            reverse_slot(pass, &t, slot, result);
    }
}

/* Fills the results of the node's parameters, given an adjoint of `factor` times `adjoint`. Adds
 * that adjoint times the node's values to `whole`, unless it is NULL. */
static void reverse(struct pass *pass, const struct node *node, const double *adjoint,
                    double factor, double *whole, double *space) {
    if (node->kind == NODE_TERM) {
        reverse_term(pass, node->term, adjoint, factor, whole, space);
    } else if (node->kind == NODE_SUM) {
        reverse(pass, node->left, adjoint, factor, whole, space);
        reverse(pass, node->right, adjoint, factor, whole, space);
    } else if (node->kind == NODE_NUMBER || node->left->kind == NODE_NUMBER) {
        const struct parameter *number = node->left ? &node->left->number : &node->number;
        /* By log c, the derivative of c k is c k itself. */
        double *own = result_for(pass, number);
        factor *= number->value;
        double *result = own ? own : whole;
        if (node->left)
            reverse(pass, node->right, adjoint, factor, result, space);
        else
            add_tile(pass, result, factor, adjoint);
        if (own && whole)
            add_scaled(pass->size, 1, own, whole);
    } else {
        adjoint_of_operand(pass->tile, node->right, adjoint, space);
        reverse(pass, node->left, space, factor, NULL, space + TILE_AREA);
        adjoint_of_operand(pass->tile, node->left, adjoint, space);
        reverse(pass, node->right, space, factor, whole, space + TILE_AREA);
    }
}

/* The weights start the space. The results are the kernel's own, and then the parameters'. */
static void run_pass(const struct point_tile *tile, int64_t count, double *const *parameters,
                     int64_t size, double *space, double *results) {
    struct pass pass = {.tile = tile,
                        .count = count,
                        .parameters = parameters,
                        .area = tile_area(tile),
                        .size = size,
                        .results = results + size};
    memset(results, 0, (size_t)((1 + count) * size) * sizeof *results);
    reverse(&pass, tile->a->kernel->root, space, 1, results, space + TILE_AREA);
}

int64_t derivative_space(const struct kernel *kernel) {
    int64_t most = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        int64_t parts = term->ard ? term->width : 0;
        most = max64(most, parts + metric_scratch(term));
    }
    return adjoint_space(kernel, (int64_t)TERM_TILES * TILE_AREA + most);
}

void derivative_tiles(const struct point_tile *tile, int64_t count, double *const *parameters,
                      double *space, double *out) {
    adjoint_of_root(tile->span, space);
    run_pass(tile, count, parameters, tile_area(tile), space, out);
}

double *contraction_weights(const struct contraction *contraction) {
    return contraction->spaces + contraction->space_size * omp_get_thread_num();
}

bool contraction_add(const struct contraction *contraction, const struct point_tile *tile) {
    int64_t count = contraction->count;
    double *space = contraction_weights(contraction);
    double *results = space + contraction->space_size - (1 + count);
    run_pass(tile, count, contraction->parameters, 1, space, results);
    add_scaled(count, 1, results + 1, contraction->sums + count * omp_get_thread_num());
    return isfinite(results[0]);
}

bool contraction_create(struct pool *pool, const struct kernel *kernel, int64_t count,
                        double *const *parameters, struct contraction *contraction) {
    int64_t threads = omp_get_max_threads();
    int64_t size = derivative_space(kernel) + padded(1 + count);
    if (!memory_require(pool->ctx, (double)(size * threads) * sizeof(double),
                        "the kernel's gradient", "use fewer threads, or fewer lengths"))
        return false;
    *contraction =
        (struct contraction){.count = count,
                             .parameters = parameters,
                             .space_size = size,
                             .spaces = pool_reserve(pool, size * threads, sizeof(double)),
                             .sums = NEW(pool, count * threads, double)};
    return agree(pool->ctx);
}

void contraction_total(const struct contraction *contraction, double *sums) {
    memset(sums, 0, (size_t)contraction->count * sizeof *sums);
    for (int64_t i = 0; i < contraction->count * omp_get_max_threads(); i++)
        sums[i % contraction->count] += contraction->sums[i];
}
