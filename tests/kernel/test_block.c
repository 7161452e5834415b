/* Blocks of chosen points against the tile evaluator, and their derivatives against its finite
 * differences. */
#include "support/support.h"

#include "core/memory/memory.h"
#include "core/random.h"
#include "kernel/block.h"
#include "operator/cross.h"

#include <math.h>

enum { MOST_PARAMETERS = 64, SOURCE_ROWS = 70 };

struct scene {
    struct pool pool;
    struct kernel kernel;
    struct points source, chosen;
    int64_t *rows;
};

/* The kernel among the chosen points, with a parameter multiplied by exp(step). */
static double *reference(struct scene *s, double *parameter, double step) {
    int64_t size = s->chosen.count;
    double *values = NEW(&s->pool, size * size, double);
    double kept = *parameter;
    *parameter *= exp(step);
    kernel_refresh(&s->kernel);
    assert_succeeds(s->pool.ctx,
                    cross_fill(cross_among(&s->pool, &s->kernel, &s->chosen), values, size));
    *parameter = kept;
    return values;
}

static void compare(const struct block *block, const double *actual, const double *expected,
                    double tolerance, const char *text) {
    for (int64_t j = 0; j < block->size; j++)
        for (int64_t i = 0; i < block->stride; i++) {
            double wanted = i < block->size ? expected[i + j * block->size] : 0;
            double found = actual[i + j * block->stride];
            if (!(fabs(found - wanted) <= (i < block->size ? tolerance * (1 + fabs(wanted)) : 0)))
                fail_msg("%s at (%d, %d): %.12g, not %.12g", text, (int)i, (int)j, found, wanted);
        }
}

static void set_scene(context *ctx, const char *text, int64_t width, int64_t size,
                      struct scene *s) {
    *s = (struct scene){.pool = {.ctx = ctx}};
    double *source = NEW(&s->pool, SOURCE_ROWS * width, double);
    double *chosen = NEW(&s->pool, size * width, double);
    s->source = points_of_doubles(SOURCE_ROWS, width, source);
    s->chosen = points_of_doubles(size, width, chosen);
    s->rows = NEW(&s->pool, size, int64_t);
    for (int64_t i = 0; i < SOURCE_ROWS * width; i++)
        source[i] = random_uniform(1, i);
    for (int64_t i = 0; i < size; i++) {
        s->rows[i] = (int64_t)(SOURCE_ROWS * random_uniform(2, i)); /* some are repeated */
        for (int64_t k = 0; k < width; k++)
            chosen[i * width + k] = source[s->rows[i] * width + k];
    }
    memory_set_budget(ctx, 0);
    struct schema schema = {.kind = &dense_points, .feature_count = width};
    struct layout layout;
    assert_succeeds(ctx, layout_from_count(&s->pool, SOURCE_ROWS, &layout) &&
                             kernel_parse(ctx, text, &s->kernel) &&
                             kernel_bind(&s->kernel, &schema, &layout, &s->source));
}

/* Takes every `stride`-th parameter, or none for 0. The block is first used for other points. */
static void check(context *ctx, const char *text, int64_t width, int64_t size, int64_t stride) {
    const double step = 1e-5;
    struct scene s;
    double *parameters[MOST_PARAMETERS];
    set_scene(ctx, text, width, size, &s);
    int64_t count = stride ? ceil_div(kernel_tunables(&s.kernel, parameters), stride) : 0;
    for (int64_t p = 0; p < count; p++)
        parameters[p] = parameters[p * stride];
    struct block block;
    struct block_source *source = block_source_create(&s.pool, &s.kernel, &s.source);
    assert_succeeds(ctx, source && block_create(&s.pool, &s.kernel, &s.source, size + 9, count,
                                                parameters, &block));
    assert_true(block_bytes(&s.kernel, &s.source, size + 9, count) >
                (double)((1 + count) * size * size) * sizeof(double));
    int64_t *others = NEW(&s.pool, size + 9, int64_t);
    for (int64_t i = 0; i < size + 9; i++)
        others[i] = i % SOURCE_ROWS;
    block_select(&block, size + 9, source, others);
    block_evaluate(&block, size + 9);
    block_select(&block, size, source, s.rows);
    block_evaluate(&block, size);
    compare(&block, block_values(&block), reference(&s, &(double){1}, 0), 1e-13, text);
    for (int64_t p = 0; p < count; p++) {
        double *slopes = reference(&s, parameters[p], step);
        const double *below = reference(&s, parameters[p], -step);
        for (int64_t i = 0; i < size * size; i++)
            slopes[i] = (slopes[i] - below[i]) / (2 * step);
        compare(&block, block_derivative(&block, p), slopes, 1e-7, text);
    }
    kernel_release(&s.kernel);
    pool_release(&s.pool);
}

static void every_family(void **state) {
    static const char *const kernels[] = {
        "2*exponential(l=[0.9,0.3],angle=20) + 0.1",
        "matern(nu=free(0.8),l=0.5)*3 + spherical(l=[0.5,2]) + matern(l=ard)",
        "rbf(gamma=2) + laplacian(l=[0.3,0.8]) + rq(l=0.4,alpha=0.7) + chi2(gamma=2)",
        "periodic(l=0.8,period=0.6) + periodic(l=[0.7,2],period=1.3)",
        "poly(gamma=0.6,coef0=0.5) + 0.1*sigmoid + 2*cosine + 0.7*tanimoto + 1.5*brownian",
        "fixed(2)*(rbf(l=0.5) + 0.2*(1 + linear))*matern(l=[fixed(1),2])*(3*rq*0.5)"};
    for (int64_t k = 0; k < COUNT_OF(kernels); k++)
        check(*state, kernels[k], 2, 31, 1);
}

static void some_parameters_or_none(void **state) {
    check(*state, "2*(3*rbf(l=[1,2]) + 0.5*rq)", 2, 1, 2);
    check(*state, "2*(3*rbf(l=[1,2]) + 0.5*rq)", 2, 33, 3);
    check(*state, "2*(3*rbf(l=[1,2]) + 0.5*rq)", 2, 20, 0);
}

static void many_features_and_many_points(void **state) {
    check(*state, "matern(l=ard)*tanimoto", 50, 12, 7);
    check(*state, "2*exponential(l=[0.9,0.3],angle=20)", 2, TILE + 5, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family),
        cmocka_unit_test(some_parameters_or_none),
        cmocka_unit_test(many_features_and_many_points),
    };
    return RUN_WITH_CONTEXT(tests);
}
