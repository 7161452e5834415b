#include "kernel/neighbors/space.h"

#include "kernel/embedding.h"

#include <math.h>

/* So that no distance overflows. */
static const double FARTHEST = 1e140;

/* On a lattice, rounding decides between equally near points. So that it decides alike where the
 * parameters differ in their last digits, as after tuning on other ranks or after loading, the
 * coordinates see only so many bits of them. */
enum { METRIC_BITS = 20, PERIOD_BITS = 30 };

static bool falls_with_distance(const struct term *term) {
    enum metric metric = term->family->metric;
    return metric == METRIC_SQUARED || metric == METRIC_MANHATTAN || metric == METRIC_CHI2;
}

struct space kernel_space(const struct kernel *kernel, const struct point_kind *kind) {
    struct space space = {.metric = METRIC_MANHATTAN, .simd = kernel->simd};
    if (!kind->coordinates)
        return space;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (falls_with_distance(term))
            space.width += term->width;
        if (term->family->metric == METRIC_SQUARED)
            space.metric = METRIC_SQUARED;
    }
    return space;
}

/* The node's value where all its terms are 1. */
static double amplitude(const struct node *node) {
    if (node->kind == NODE_NUMBER)
        return fabs(node->number.value);
    if (node->kind == NODE_TERM)
        return 1;
    if (node->kind == NODE_SUM)
        return amplitude(node->left) + amplitude(node->right);
    return amplitude(node->left) * amplitude(node->right);
}

/* How much the kernel falls as each term does. */
static void share_out(const struct node *node, double share, double *shares) {
    if (node->kind == NODE_TERM) {
        shares[node->term] = share;
    } else if (node->kind == NODE_SUM) {
        share_out(node->left, share, shares);
        share_out(node->right, share, shares);
    } else if (node->kind == NODE_PRODUCT) {
        share_out(node->left, share * amplitude(node->right), shares);
        share_out(node->right, share * amplitude(node->left), shares);
    }
}

static double unit(const struct space *space, const struct term *term, double share, int64_t k) {
    double rate = term->profile.scale;
    if (term->weights)
        rate *= term->weights[k];
    if (term->family->metric == METRIC_SQUARED)
        return sqrt(share * rate);
    if (space->metric == METRIC_SQUARED)
        return rate * sqrt(share);
    return rate * share;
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
        if (falls_with_distance(&kernel->terms[t]))
            largest = fmax(largest, shares[t]);
    double top = 0;
    int64_t at = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (!falls_with_distance(term))
            continue;
        double share = largest > 0 ? shares[t] / largest : 1;
        for (int64_t k = 0; k < term->width; k++, at++) {
            units[at] = fmin(unit(space, term, share, k), FARTHEST);
            top = fmax(top, units[at]);
        }
    }
    if (!(top > 0))
        return;
    for (int64_t k = 0; k < space->width; k++)
        units[k] = rounded(units[k] / top, METRIC_BITS);
}

/* With rounded parameters, and without the pivot, which comes from a sample that another run need
 * not share. */
static struct term rounded_term(const struct term *term) {
    struct term copy = *term;
    copy.slots[SLOT_PERIOD].value = rounded(term->slots[SLOT_PERIOD].value, PERIOD_BITS);
    copy.cosine = ldexp(round(ldexp(term->cosine, METRIC_BITS)), -METRIC_BITS);
    copy.sine = ldexp(round(ldexp(term->sine, METRIC_BITS)), -METRIC_BITS);
    copy.pivot[0] = 0;
    copy.pivot[1] = 0;
    return copy;
}

double *kernel_coordinates(struct pool *pool, const struct kernel *kernel,
                           const struct points *points) {
    struct space space = kernel_space(kernel, &dense_points);
    struct pool scratch = {.ctx = pool->ctx};
    double *shares = NEW(&scratch, kernel->term_count, double);
    double *units = NEW(&scratch, space.width, double);
    double *coordinates = NEW(pool, points->count * space.width, double);
    bool ok = shares && units && coordinates;
    if (ok)
        find_units(kernel, &space, shares, units);
    int64_t first = 0;
    for (int64_t t = 0; ok && t < kernel->term_count; t++) {
        if (!falls_with_distance(&kernel->terms[t]))
            continue;
        struct term term = rounded_term(&kernel->terms[t]);
        for (int64_t i = 0; ok && i < points->count; i++) {
            double *point = coordinates + i * space.width + first;
            ok = term_embed(pool->ctx, &term, points, i, point);
            for (int64_t k = 0; k < term.width; k++)
                point[k] = fmax(-FARTHEST, fmin(point[k] * units[first + k], FARTHEST));
        }
        first += term.width;
    }
    pool_release(&scratch);
    return ok ? coordinates : NULL;
}
