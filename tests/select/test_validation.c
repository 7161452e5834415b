/* Exact cross-validation on every grid: its errors against real refits, and its slopes against
 * differences. */
#include "support/operator_fixture.h"

#include "select/path/validation.h"

enum { TARGETS = 2, LARGE_FOLD = 260 };
static const double LAMBDA = 0.05;

struct setting {
    struct ridge_problem problem;
    struct validation_request request;
    struct folds folds;
    double *targets, *weights; /* whole */
};

/* Folds of three rows, after one that is too large for a batch if there are enough rows. */
static int64_t fold_of(const struct scene *s, int64_t row) {
    int64_t place = shuffle_row(7, s->n, row);
    return s->n > LARGE_FOLD ? max64(0, place - LARGE_FOLD + 3) / 3 : place / 3;
}

static void pose(struct scene *s, bool folded, bool shared, struct setting *setting) {
    static const char *const names[] = {"a", "b"};
    static const struct linear_settings settings = {.tolerance = 1e-8};
    *setting = (struct setting){.targets = uniform(s, "targets", TARGETS * s->n, 0, 1),
                                .weights = s->scale};
    for (int64_t i = 0; i < s->n; i++) {
        setting->targets[i] += 3 * s->points[i * FEATURES];
        setting->targets[i + s->n] *= !shared && i % 7 == 3 ? NAN : 5;
        setting->folds.count = max64(setting->folds.count, 1 + fold_of(s, i));
    }
    setting->folds.of_row = NEW(&s->pool, s->layout.count, int64_t);
    for (int64_t i = 0; i < s->layout.count; i++)
        setting->folds.of_row[i] = fold_of(s, s->layout.first + i);
    setting->problem =
        (struct ridge_problem){TARGETS, own_rows(s, TARGETS, setting->targets),
                               own_rows(s, 1, setting->weights), .intercept = !shared};
    setting->request = (struct validation_request){
        &setting->problem, &settings,   names,
        .shared = shared,  .growth = 1, .folds = folded ? &setting->folds : NULL};
}

static struct validation validate(struct scene *s, struct validation_request request,
                                  struct candidates candidates) {
    struct points points =
        points_of_doubles(s->layout.count, FEATURES, s->points + s->layout.first * FEATURES);
    struct validation result;
    request.candidates = candidates;
    kernel_refresh(&s->kernel);
    struct linear_operator *gram = gram_create(&s->grid, &s->kernel, &s->layout, &points);
    assert_succeeds(s->ctx, gram && validate_exactly(&s->pool, gram, &request, &result, NULL));
    gram_release(&gram);
    return result;
}

static double mean_log_error(struct scene *s, struct validation_request request, double lambda) {
    const double *rmse = validate(s, request, (struct candidates){1, &lambda, false}).rmse;
    return (log(rmse[0]) + log(rmse[1])) / 2;
}

static void check_slopes_of(struct scene *s, bool folded, bool shared) {
    struct setting setting;
    pose(s, folded, shared, &setting);
    double lambda = LAMBDA;
    double *values[3] = {NULL, NULL, &lambda};
    double found[3] = {0};
    double expected[3];
    struct error_slopes slopes = {kernel_tunables(&s->kernel, values), values, found, 0};
    struct validation_request sloped = setting.request;
    sloped.slopes = &slopes;
    mean_log_error(s, sloped, lambda);
    found[2] = slopes.by_lambda;
    for (int p = 0; p < 3; p++) {
        const double step = 1e-4;
        double value = *values[p];
        *values[p] = value * exp(step);
        expected[p] = mean_log_error(s, setting.request, lambda) / (2 * step);
        *values[p] = value * exp(-step);
        expected[p] -= mean_log_error(s, setting.request, lambda) / (2 * step);
        *values[p] = value;
        assert_true(fabs(expected[p]) > 1e-4);
    }
    snprintf(s->label, sizeof s->label, "folded %d, shared %d", folded, shared);
    expect(s, "slope", 3, found, expected, 1e-8);
}

static void check_slopes(struct scene *s) {
    if (s->n < 10)
        return;
    check_slopes_of(s, s->n > LARGE_FOLD, false);
    if (s->n < LARGE_FOLD) {
        check_slopes_of(s, true, false);
        check_slopes_of(s, false, true);
    }
}

/* The first target at the rows of a fold, from a fit to the rest without an intercept. */
static void refit_fold(struct scene *s, const struct setting *setting, int64_t fold, double lambda,
                       double *predictions) {
    double *a = copied(s, s->n * s->n, s->k);
    double *alpha = copied(s, s->n, setting->targets);
    for (int64_t i = 0; i < s->n; i++)
        a[i + i * s->n] += fold_of(s, i) == fold ? 1e30 : lambda / setting->weights[i];
    assert_true(dense_cholesky(s->n, a, s->n));
    dense_cholesky_solve(s->n, 1, a, s->n, alpha, s->n);
    for (int64_t i = 0; i < s->n; i++)
        if (fold_of(s, i) == fold)
            predictions[i] = plain_dot(s->n, s->k + i * s->n, alpha);
}

static void check_folds(struct scene *s) {
    if (s->n < 10)
        return;
    struct setting setting;
    pose(s, true, true, &setting);
    double *expected = unwritten(s, s->n);
    struct validation many = validate(s, setting.request, (struct candidates){0, NULL, true});
    struct validation one =
        validate(s, setting.request, (struct candidates){1, many.lambdas, false});
    assert_true(many.decomposed && !one.decomposed);
    for (int64_t fold = 0; fold < setting.folds.count; fold++)
        refit_fold(s, &setting, fold, many.lambdas[0], expected);
    expect_rows(s, "by the spectrum", 1, many.predictions, expected, 1e-9);
    expect_rows(s, "by a factor", 1, one.predictions, expected, 1e-9);
}

static void slopes_are_differences(void **state) {
    on_every_grid(*state, LARGE_FOLD + 12, check_slopes);
}

static void folds_are_refits(void **state) {
    on_every_grid(*state, LARGE_FOLD + 12, check_folds);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(slopes_are_differences),
                                       cmocka_unit_test(folds_are_refits)};
    return RUN_WITH_CONTEXT(tests);
}
