/* The caller's own loss with no options: lambda must suit the loss, whatever its scale. */
#include "support/support.h"

#include <math.h>

enum { ROWS = 80 };

static double log_rate_at(double x) {
    return 5 + sin(x);
}

/* Multiplied by `*user`. */
static double poisson(void *user, double y, double v, double *slope, double *curvature) {
    double scale = *(const double *)user;
    *slope = scale * (exp(v) - y);
    *curvature = scale * exp(v);
    return scale * (exp(v) - y * (1 + v - log(y)));
}

/* The first rank supplies the rows, and checks their predictions. The counts are up to 12% off. */
static void check_fit(context *ctx, double scale) {
    double x[ROWS];
    double y[ROWS];
    double values[ROWS] = {0};
    for (int i = 0; i < ROWS; i++) {
        x[i] = 0.1 * i;
        y[i] = round(exp(log_rate_at(x[i]) + 0.12 * sin(i * i)));
    }
    int count = ctx->rank == 0 ? ROWS : 0;
    mercer_table *table = NULL;
    mercer_options *opts = NULL;
    mercer_model *fitted = NULL;
    assert_false(
        mercer_table_create(ctx, count, &table) || mercer_table_add(table, "x", 1, x, 1, 1) ||
        mercer_table_add(table, "y", 1, y, 1, 1) || mercer_options_create(ctx, "huber", &opts) ||
        mercer_options_set_loss(opts, poisson, &scale));
    assert_succeeds(ctx, mercer_model_fit(opts, table, &fitted) == MERCER_OK &&
                             mercer_model_predict(fitted, table, values, 1, 1) == MERCER_OK);
    double squares = 0;
    for (int i = 0; i < count; i++)
        squares += pow(values[i] - log_rate_at(x[i]), 2);
    assert_close(sqrt(squares / ROWS), 0, 0.05);
    mercer_model_destroy(fitted);
    mercer_options_destroy(opts);
    mercer_table_destroy(table);
}

static void lambda_follows_the_scale_of_the_loss(void **state) {
    check_fit(*state, 1);
    check_fit(*state, 1e-4);
    check_fit(*state, 1e3);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lambda_follows_the_scale_of_the_loss)};
    return RUN_WITH_CONTEXT(tests);
}
