#include "kernel/neighbors/space.h"

#include "kernel/packed.h"

#include <math.h>

/* So that no distance overflows. */
static const double farthest = 1e140;

/* On a lattice, rounding decides between equally near points. So that it decides alike where the
 * parameters differ in their last digits, as after tuning on other ranks or after loading, the
 * coordinates see only so many bits of them. */
enum { METRIC_BITS = 20, PERIOD_BITS = 30 };

static bool falls_with_distance(const struct term *term) {
    enum metric metric = term->family->metric;
    return metric == METRIC_SQUARED || metric == METRIC_MANHATTAN || metric == METRIC_CHI2;
}

struct space kernel_space(const struct kernel *kernel, enum points_kind kind) {
    struct space space = {0, METRIC_MANHATTAN, kernel->simd};
    for (int64_t t = 0; kind == POINTS_DENSE && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        space.width += falls_with_distance(term) ? term->width : 0;
        if (term->family->metric == METRIC_SQUARED)
            space.metric = METRIC_SQUARED;
    }
    return space;
}

/* The node's value where all its terms are 1. */
static double amplitude(const struct node *node) {
    if (!node->left)
        return node->kind == NODE_NUMBER ? fabs(node->number.value) : 1;
    return node->kind == NODE_SUM ? amplitude(node->left) + amplitude(node->right)
                                  : amplitude(node->left) * amplitude(node->right);
}

/* How much the kernel falls as each term does. */
static void share_out(const struct node *node, double share, double *shares) {
    if (node->kind == NODE_TERM)
        shares[node->term] = share;
    if (!node->left)
        return;
    bool sum = node->kind == NODE_SUM;
    share_out(node->left, sum ? share : share * amplitude(node->right), shares);
    share_out(node->right, sum ? share : share * amplitude(node->left), shares);
}

static double unit(const struct space *space, const struct term *term, double share, int64_t k) {
    double rate = term->profile.scale * (term->weights ? term->weights[k] : 1);
    if (term->family->metric == METRIC_SQUARED)
        return sqrt(share * rate);
    return rate * (space->metric == METRIC_SQUARED ? sqrt(share) : share);
}

static double rounded(double value, int bits) {
    int exponent = 0;
    double fraction = frexp(value, &exponent);
    return ldexp(round(ldexp(fraction, bits)), exponent - bits);
}

/* Of each coordinate, over the largest. */
static void find_units(const struct kernel *kernel, const struct space *space, double *shares,
                       double *units) {
    share_out(kernel->root, 1, shares);
    double largest = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        largest = falls_with_distance(&kernel->terms[t]) ? fmax(largest, shares[t]) : largest;
    double top = 0;
    for (int64_t t = 0, at = 0; t < kernel->term_count; t++)
        for (int64_t k = 0; falls_with_distance(&kernel->terms[t]) && k < kernel->terms[t].width;
             k++, at++) {
            units[at] = fmin(
                unit(space, &kernel->terms[t], largest > 0 ? shares[t] / largest : 1, k), farthest);
            top = fmax(top, units[at]);
        }
    for (int64_t k = 0; top > 0 && k < space->width; k++)
        units[k] = rounded(units[k] / top, METRIC_BITS);
}

/* The pivot comes from a sample, which another run need not share. */
static struct term steadied(const struct term *term) {
    struct term steady = *term;
    steady.slots[SLOT_PERIOD].value = rounded(term->slots[SLOT_PERIOD].value, PERIOD_BITS);
    steady.cosine = ldexp(round(ldexp(term->cosine, METRIC_BITS)), -METRIC_BITS);
    steady.sine = ldexp(round(ldexp(term->sine, METRIC_BITS)), -METRIC_BITS);
    steady.pivot[0] = steady.pivot[1] = 0;
    return steady;
}

double *kernel_coordinates(struct pool *pool, const struct kernel *kernel,
                           const struct points *points) {
    struct space space = kernel_space(kernel, POINTS_DENSE);
    struct pool scratch = {.ctx = pool->ctx};
    double *shares = NEW(&scratch, kernel->term_count, double);
    double *units = NEW(&scratch, space.width, double);
    double *coordinates = NEW(pool, points->count * space.width, double);
    bool ok = shares && units && coordinates;
    if (ok)
        find_units(kernel, &space, shares, units);
    for (int64_t t = 0, first = 0; ok && t < kernel->term_count; t++) {
        if (!falls_with_distance(&kernel->terms[t]))
            continue;
        struct term term = steadied(&kernel->terms[t]);
        for (int64_t i = 0; ok && i < points->count; i++) {
            double *point = coordinates + i * space.width + first;
            ok = term_embed(pool->ctx, &term, points, i, point);
            for (int64_t k = 0; k < term.width; k++)
                point[k] = fmax(-farthest, fmin(point[k] * units[first + k], farthest));
        }
        first += term.width;
    }
    pool_release(&scratch);
    return ok ? coordinates : NULL;
}
