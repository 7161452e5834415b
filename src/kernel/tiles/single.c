/* The kernel is c f(s) for one metric s. Each coordinate is scaled by its length and moved to the
 * points' mean before it is rounded to a float, so that s keeps as many digits as it can. */
#include "kernel/tiles/single.h"

#include <math.h>

/* From WIDEST coordinates on, tiles are better stored. Points may lie LARGEST_SPREAD lengths from
 * their mean, as a root mean square. */
enum { WIDEST = 48, LARGEST_SPREAD = 256 };

/* With a shape of SHAPE_IDENTITY where the kernel is no multiple of one term. */
static struct profile whole_profile(const struct node *node, const struct kernel *kernel) {
    if (node->kind == NODE_TERM)
        return kernel->terms[node->term].profile;
    if (node->kind != NODE_PRODUCT || node->left->kind != NODE_NUMBER)
        return (struct profile){.shape = SHAPE_IDENTITY};
    struct profile profile = whole_profile(node->right, kernel);
    profile.amplitude *= node->left->number.value;
    return profile;
}

static bool allows_single(const struct kernel *kernel, const struct point_kind *kind) {
    if (kernel->term_count != 1)
        return false;
    struct profile profile = whole_profile(kernel->root, kernel);
    struct space space = kernel_space(kernel, kind);
    bool decays = profile.shape == SHAPE_EXP || profile.shape == SHAPE_MATERN_1 ||
                  profile.shape == SHAPE_MATERN_3 || profile.shape == SHAPE_MATERN_5;
    bool has_loop = space.width > 0 && kernel->terms[0].family->metric == space.metric;
    bool quicker = space.width < WIDEST || space.metric == METRIC_MANHATTAN;
    bool in_range = profile.amplitude > 1e-20 && profile.amplitude < 1e20;
    return decays && has_loop && quicker && in_range;
}

double single_entry_cost(const struct kernel *kernel, const struct point_kind *kind) {
    return kernel_entry_cost(kernel, kind) * (allows_single(kernel, kind) ? 0.4 : 1);
}

double single_rate(const struct term *term, int64_t coordinate) {
    double rate = term->profile.scale * term_weight(term, coordinate);
    return term->family->metric == METRIC_SQUARED ? sqrt(rate) : rate;
}

bool single_bears_spread(int64_t count, double squares) {
    return squares <= (double)count * LARGEST_SPREAD * LARGEST_SPREAD;
}

/* Row-major, and so scaled that the profile takes their distances as they are. */
static double *scaled_points(struct pool *pool, const struct term *term,
                             const struct points *points) {
    double *coordinates = NEW(pool, points->count * term->width, double);
    if (!coordinates)
        return NULL;
    for (int64_t i = 0; i < points->count; i++) {
        double *point = coordinates + i * term->width;
        if (!term_embed(pool->ctx, term, points, i, point))
            return NULL;
        for (int64_t k = 0; k < term->width; k++)
            point[k] *= single_rate(term, k);
    }
    return coordinates;
}

/* NULL, with no error, if the points lie too far from the origin. */
static float *pack(struct pool *pool, int64_t width, int64_t count, const double *coordinates,
                   const double *origin) {
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < width; k++)
            squares += pow(coordinates[i * width + k] - origin[k], 2);
    if (!single_bears_spread(count, squares))
        return NULL;
    float *panels = NEW(pool, padded(count) * width, float);
    if (!panels)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < width; k++)
            panels[panel_index(width, i, k)] = (float)(coordinates[i * width + k] - origin[k]);
    return panels;
}

bool single_pair_create(struct pool *pool, const struct kernel *kernel, const struct points *a,
                        const struct points *b, struct single_pair *pair) {
    *pair = (struct single_pair){.space = kernel_space(kernel, a->kind),
                                 .profile = whole_profile(kernel->root, kernel)};
    if (!allows_single(kernel, a->kind) || !allows_single(kernel, b->kind))
        return true;
    struct pool scratch = {.ctx = pool->ctx};
    int64_t width = pair->space.width;
    bool same = a->count == b->count && (a->count == 0 || point_record(a, 0) == point_record(b, 0));
    double *origin = NEW(&scratch, width, double);
    double *left = scaled_points(&scratch, kernel->terms, a);
    double *right = same ? left : scaled_points(&scratch, kernel->terms, b);
    if (origin && left && right) {
        for (int64_t i = 0; i < a->count; i++)
            for (int64_t k = 0; k < width; k++)
                origin[k] += left[i * width + k] / (double)a->count;
        pair->b = pack(pool, width, b->count, right, origin);
        if (same)
            pair->a = pair->b;
        else if (pair->b)
            pair->a = pack(pool, width, a->count, left, origin);
    }
    pool_release(&scratch);
    return pool->ctx->status == MERCER_OK;
}

void single_tile(const struct single_pair *pair, struct span span, float *out) {
    int64_t width = pair->space.width;
    pair->space.simd->single_tile(pair->space.metric, &pair->profile, width, padded(span.rows),
                                  pair->a + span.first_row * width, span.columns,
                                  pair->b + span.first_column * width, out);
    zero_padding(span, sizeof *out, out);
}
