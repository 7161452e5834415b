/* The likelihood's gradient against finite differences, for every family. */
#include "support/support.h"

#include "core/memory/memory.h"
#include "core/random.h"
#include "operator/gram.h"
#include "solve/gp/dense_likelihood.h"

#include <math.h>

enum { MOST_PARAMETERS = 80, TARGETS = 3 };

struct design {
    int64_t rows, features;
    enum prior_mean mean;
    bool twins;  /* every second point is 1e-8 from the one before, and every tenth is on it */
    bool varied; /* weights, noise per row, a trend and missing targets */
};

struct problem {
    struct grid grid;
    struct schema schema;
    struct dataset data;
    struct kernel kernel;
    struct observations observations;
    double noise;
    int64_t count;
    double *parameters[MOST_PARAMETERS];
};

static double coordinate(struct design design, int64_t row, int64_t feature) {
    if (design.twins && row % 2)
        return coordinate(design, row - 1, feature) + (row % 10 == 1 ? 0 : 1e-8);
    return random_uniform(1, row * design.features + feature);
}

static void make_rows(context *ctx, struct design design, struct dataset *data) {
    struct pool pool = {.ctx = ctx};
    struct layout layout;
    assert_succeeds(ctx, layout_even(&pool, design.rows, &layout));
    int64_t count = layout.count;
    double *points = NEW(&pool, count * design.features, double);
    for (int64_t i = 0; i < count * design.features; i++)
        points[i] = coordinate(design, layout.first + i / design.features, i % design.features);
    assert_succeeds(ctx, dataset_from_points(ctx, count, design.features, points, data));
    data->target_count = design.varied ? TARGETS : 1;
    data->targets = NEW(&data->pool, count * data->target_count, double);
    if (design.varied) {
        data->trend_count = 1;
        data->trend = NEW(&data->pool, count, double);
        data->weights = NEW(&data->pool, count, double);
        data->noise = NEW(&data->pool, count, double);
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t row = layout.first + i;
        for (int64_t t = 0; t < data->target_count; t++)
            data->targets[i + t * count] = t == 1 && row % 4 == 2
                                               ? NAN
                                               : sin(5 * points[i * design.features]) +
                                                     0.3 * random_normal(2, row * TARGETS + t);
        if (design.varied) {
            data->trend[i] = 100 + random_normal(3, row);
            data->weights[i] = 0.5 + random_uniform(4, row);
            data->noise[i] = 0.1 * random_uniform(5, row);
        }
    }
    pool_release(&pool);
}

static double evaluate(struct problem *p, double *gradient) {
    struct likelihood likelihood = {0};
    struct likelihood_problem problem = {&p->grid, &p->kernel, &p->observations,
                                         p->noise, p->count,   p->parameters};
    likelihood.gradient = gradient;
    kernel_refresh(&p->kernel);
    assert_succeeds(p->grid.ctx, dense_likelihood(&problem, &likelihood));
    return likelihood.value;
}

/* Checks `expected` parameters and the noise, or a spread of them where there are many. */
static void check(context *ctx, const char *text, int64_t expected, struct design design) {
    const double step = 1e-5;
    struct problem p = {.schema = {.kind = &dense_points, .feature_count = design.features},
                        .noise = 0.3};
    double gradient[MOST_PARAMETERS];
    double unused[MOST_PARAMETERS];
    memory_set_budget(ctx, 0);
    make_rows(ctx, design, &p.data);
    assert_succeeds(ctx,
                    grid_create(ctx, &p.grid) && kernel_parse(ctx, text, &p.kernel) &&
                        kernel_bind(&p.kernel, &p.schema, &p.data.layout, &p.data.points) &&
                        observations_create(&p.data.pool, &p.data, design.mean, &p.observations));
    p.count = kernel_tunables(&p.kernel, p.parameters);
    assert_int_equal(p.count, expected);
    p.parameters[p.count] = &p.noise;
    evaluate(&p, gradient);
    for (int64_t k = p.count; k >= 0; k -= p.count > 20 ? 17 : 1) {
        double value = *p.parameters[k];
        *p.parameters[k] = value * exp(step);
        double above = evaluate(&p, unused);
        *p.parameters[k] = value * exp(-step);
        double slope = (above - evaluate(&p, unused)) / (2 * step);
        *p.parameters[k] = value;
        if (!(fabs(gradient[k] - slope) <= 1e-6 * (0.1 + fabs(slope))))
            fail_msg("%s, parameter %d: %.10g, not %.10g", text, (int)k, gradient[k], slope);
    }
    kernel_release(&p.kernel);
    dataset_release(&p.data);
    grid_destroy(&p.grid);
}

static void every_family(void **state) {
    static const struct {
        const char *text;
        int64_t parameters;
    } kernels[] = {
        {"rbf(l=0.4) + rbf(gamma=2) + rbf(l=[0.3,0.8])", 4},
        {"laplacian(l=0.7) + laplacian(gamma=2) + laplacian(l=[0.3,0.8])", 4},
        {"matern(nu=0.5,l=0.5) + matern(nu=1.5,l=0.4) + matern(nu=2.5,l=0.3)", 3},
        {"matern(nu=0.5,l=ard) + matern(nu=1.5,l=ard) + matern(nu=2.5,l=ard)", 6},
        {"exponential(l=0.5) + spherical(l=0.7) + spherical(l=[0.5,2])", 4},
        {"exponential(l=[0.9,0.3],angle=0) + rbf(l=[0.2,0.5],angle=-130) + rq(angle=fixed(20))", 9},
        {"matern(nu=free(0.8),l=0.5) + matern(nu=free(1),l=[0.9,0.4],angle=50) + matern(nu=0.3)",
         7},
        {"matern(nu=free(0.05),l=40) + matern(nu=free(2.5),l=0.3) + matern(nu=free(40),l=0.2)", 6},
        {"rq(l=0.4,alpha=0.7) + rq(l=[0.3,0.9],alpha=30)", 5},
        {"periodic(l=0.8,period=0.6) + periodic(l=[0.7,2],period=1.3)", 5},
        {"poly(degree=3,gamma=0.6,coef0=0.5) + poly(degree=1)", 4},
        {"rbf(l=fixed(0.3)) + 0.1*sigmoid(gamma=0.3,coef0=0.2) + chi2(gamma=2)", 4},
        {"2*linear + cosine*0.5 + 0.7*tanimoto + 1.5*brownian + 0.3", 5},
        {"fixed(2)*(rbf(l=0.5) + 0.2*(1 + linear))*matern(l=[fixed(1),2])*(3*rq*0.5)", 8},
    };
    for (int64_t k = 0; k < COUNT_OF(kernels); k++)
        check(*state, kernels[k].text, kernels[k].parameters,
              (struct design){21, 2, MEAN_AVERAGE, .twins = true});
}

static void many_features(void **state) {
    check(*state, "matern(nu=0.5,l=ard)", 51, (struct design){20, 51, MEAN_ZERO, .twins = true});
}

static void trends_weights_and_missing_targets(void **state) {
    context *ctx = *state;
    ctx->block = 4;
    check(ctx, "2*rbf(l=0.4)", 2, (struct design){19, 1, MEAN_ESTIMATED, .varied = true});
    check(ctx, "2*rbf(l=0.4)", 2, (struct design){3, 1, MEAN_ZERO, .varied = true});
}

static void several_tiles_on_a_tall_grid(void **state) {
    context *ctx = *state;
    ctx->grid_rows = ctx->ranks;
    ctx->block = 100;
    check(ctx, "rbf(l=[0.4,0.9])*periodic(l=fixed(2),period=0.7)", 3,
          (struct design){301, 2, .mean = MEAN_ESTIMATED});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family),
        cmocka_unit_test(many_features),
        cmocka_unit_test(trends_weights_and_missing_targets),
        cmocka_unit_test(several_tiles_on_a_tall_grid),
    };
    return RUN_WITH_CONTEXT(tests);
}
