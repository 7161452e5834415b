/* The caller's own loss, through the public API. Each fit is held to the conditions for a minimum,
 * worked out here from the predictions alone. */
#include "methods/method.h"
#include "support/support.h"

#include <math.h>

extern const struct method huber_method;

enum { ROWS = 41 };
static const double lambda = 0.05;

static double x_at(int i) {
    return 0.2 * i;
}

static double y_at(int i) {
    return round(300 * exp(sin(x_at(i)))) + 40 * (i % 3);
}

static double poisson(void *user, double y, double v, double *slope, double *curvature) {
    (void)user;
    *slope = exp(v) - y;
    *curvature = exp(v);
    return exp(v) - y * v;
}

/* As if every target were 7, whose logarithm is no double. */
static double poisson_of_seven(void *user, double y, double v, double *slope, double *curvature) {
    (void)y;
    return poisson(user, 7, v, slope, curvature);
}

/* Not defined at 0, where the solver would like to start. */
static double poisson_of_rate(void *user, double y, double v, double *slope, double *curvature) {
    (void)user;
    *slope = 1 - y / v;
    *curvature = y / (v * v);
    return v - y * log(v);
}

/* Flat within `*user` of the target, and with a curvature that jumps. */
static double squared_excess(void *user, double y, double v, double *slope, double *curvature) {
    double excess = fmax(fabs(v - y) - *(const double *)user, 0);
    *slope = copysign(2 * excess, v - y);
    *curvature = excess > 0 ? 2 : 0;
    return excess * excess;
}

/* Its curvature underflows on every row at the start. */
static double log_cosh(void *user, double y, double v, double *slope, double *curvature) {
    (void)user;
    double r = 100 * (v - y);
    *slope = 100 * tanh(r);
    *curvature = 1e4 / (cosh(r) * cosh(r));
    return fabs(r) + log1p(exp(-2 * fabs(r)));
}

static double cauchy(void *user, double y, double v, double *slope, double *curvature) {
    (void)user;
    double square = (v - y) * (v - y);
    *slope = 2 * (v - y) / (1 + square);
    *curvature = 2 * (1 - square) / ((1 + square) * (1 + square));
    return log1p(square);
}

static double endless(void *user, double y, double v, double *slope, double *curvature) {
    (void)user;
    *slope = -1;
    *curvature = 0;
    return y - v;
}

/* The last rank supplies the rows, and gets their predictions. */
static bool fit(context *ctx, mercer_loss_fn loss, void *user, const char *delta, double *values) {
    double x[ROWS];
    double y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i] = x_at(i);
        y[i] = y_at(i);
    }
    mercer_table *table = NULL;
    mercer_options *opts = NULL;
    mercer_model *fitted = NULL;
    assert_false(mercer_table_create(ctx, ctx->rank == ctx->ranks - 1 ? ROWS : 0, &table) ||
                 mercer_table_add(table, "x", 1, x, 1, 1) ||
                 mercer_table_add(table, "y", 1, y, 1, 1) ||
                 mercer_options_create(ctx, huber_method.kind.name, &opts) ||
                 mercer_options_set(opts, "kernel", "rbf(l=1)") ||
                 mercer_options_set(opts, "lambda", "0.05") ||
                 mercer_options_set(opts, "tolerance", "1e-9") ||
                 (delta && mercer_options_set(opts, "delta", delta)) ||
                 mercer_options_set_loss(opts, loss, user));
    bool ok = mercer_model_fit(opts, table, &fitted) == MERCER_OK &&
              mercer_model_predict(fitted, table, values, 1, 1) == MERCER_OK;
    mercer_model_destroy(fitted);
    mercer_options_destroy(opts);
    mercer_table_destroy(table);
    return ok;
}

/* The slopes sum to 0, and the values are a constant less K slopes / (2 lambda). */
static void check_minimum(context *ctx, mercer_loss_fn loss, void *user) {
    double values[ROWS] = {0};
    assert_succeeds(ctx, fit(ctx, loss, user, NULL, values));
    if (ctx->rank != ctx->ranks - 1)
        return;
    double slopes[ROWS];
    double sum = 0;
    double size = 0;
    for (int i = 0; i < ROWS; i++) {
        double curvature = 0;
        loss(user, y_at(i), values[i], &slopes[i], &curvature);
        sum += slopes[i];
        size += fabs(slopes[i]);
    }
    assert_true(size > 1);
    assert_close(sum, 0, 1e-7 * size);
    double offsets[ROWS];
    for (int i = 0; i < ROWS; i++) {
        offsets[i] = values[i];
        for (int j = 0; j < ROWS; j++)
            offsets[i] += exp(-pow(x_at(i) - x_at(j), 2) / 2) * slopes[j] / (2 * lambda);
        assert_close(offsets[i], offsets[0], 1e-7 * size / lambda);
    }
}

static void reaches_the_minimum(void **state) {
    double width = 25;
    check_minimum(*state, poisson, NULL);
    check_minimum(*state, poisson_of_rate, NULL);
    check_minimum(*state, squared_excess, &width);
    check_minimum(*state, log_cosh, NULL);
}

static void a_constant_is_fitted_to_rounding(void **state) {
    context *ctx = *state;
    double values[ROWS] = {0};
    assert_succeeds(ctx, fit(ctx, poisson_of_seven, NULL, NULL, values));
    for (int i = 0; ctx->rank == ctx->ranks - 1 && i < ROWS; i++)
        assert_close(values[i], log(7), 1e-14);
}

static void refuses_what_it_cannot_minimise(void **state) {
    context *ctx = *state;
    double values[ROWS];
    assert_fails(ctx, fit(ctx, cauchy, NULL, NULL, values), MERCER_ERROR_USAGE, "must be convex");
    assert_fails(ctx, fit(ctx, endless, NULL, NULL, values), MERCER_ERROR_NUMERICAL, "no minimum");
    assert_fails(ctx, fit(ctx, poisson, NULL, "2", values), MERCER_ERROR_USAGE, "delta");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reaches_the_minimum),
                                       cmocka_unit_test(a_constant_is_fitted_to_rounding),
                                       cmocka_unit_test(refuses_what_it_cannot_minimise)};
    return RUN_WITH_CONTEXT(tests);
}
