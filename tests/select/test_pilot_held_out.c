/* The pilot's shortcut to held-out errors, beside real refits. */
#include "support/support.h"

#include "core/random.h"
#include "core/text/text.h"
#include "linalg/dense.h"
#include "select/pilot/held_out.h"

enum { ROWS = 30, COLUMNS = 2, CENTERS = 6 };

static const double lambda = 0.05;

static double kernel_value(int64_t i, int64_t j) {
    return exp(-3 * fabs(random_uniform(1, i) - random_uniform(1, j)));
}

/* K itself, or K_nm K_mm^-1 K_mn. */
static double fitted_value(int64_t centers, int64_t i, int64_t j) {
    if (centers == 0)
        return kernel_value(i, j);
    double matrix[CENTERS * CENTERS];
    double solved[CENTERS];
    for (int64_t a = 0; a < CENTERS; a++) {
        solved[a] = kernel_value(a, j);
        for (int64_t b = 0; b < CENTERS; b++)
            matrix[a + b * CENTERS] = kernel_value(a, b);
    }
    assert_true(dense_cholesky(CENTERS, matrix, CENTERS));
    dense_cholesky_solve(CENTERS, 1, matrix, CENTERS, solved, CENTERS);
    double sum = 0;
    for (int64_t a = 0; a < CENTERS; a++)
        sum += kernel_value(i, a) * solved[a];
    return sum;
}

/* Solves (K + lambda W^-1) alpha + b = y, with sum(alpha) = 0, on the rows outside the group. */
static double refit_residual(const struct pilot_sample *sample, const struct pilot_problem *problem,
                             const double *y, int64_t row) {
    int64_t kept[ROWS];
    int64_t n = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        bool together = sample->groups ? sample->groups[i] == sample->groups[row] : i == row;
        if (!together && sample->weights[i] > 0)
            kept[n++] = i;
    }
    double matrix[ROWS * ROWS];
    double solved[2 * ROWS];
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < n; i++)
            matrix[i + j * n] = fitted_value(problem->centers, kept[i], kept[j]);
        matrix[j + j * n] += lambda / sample->weights[kept[j]];
        solved[j] = y[kept[j]];
        solved[j + n] = 1;
    }
    assert_true(dense_cholesky(n, matrix, n));
    dense_cholesky_solve(n, 2, matrix, n, solved, n);
    double sums[2] = {0};
    for (int64_t j = 0; j < n; j++) {
        sums[0] += solved[j];
        sums[1] += solved[j + n];
    }
    double intercept = problem->intercept ? sums[0] / sums[1] : 0;
    double prediction = intercept;
    for (int64_t j = 0; j < n; j++)
        prediction +=
            fitted_value(problem->centers, row, kept[j]) * (solved[j] - intercept * solved[j + n]);
    return y[row] - prediction;
}

static void check_errors(context *ctx, const struct pilot_problem *problem, bool grouped) {
    double targets[ROWS * COLUMNS];
    double weights[ROWS];
    double groups[ROWS];
    for (int64_t i = 0; i < ROWS; i++) {
        targets[i] = 2 + random_normal(2, i);
        targets[i + ROWS] = random_uniform(1, i);
        weights[i] = i % 7 == 3 ? 0 : 4 * random_uniform(3, i);
        groups[i] = floor(14 * random_uniform(4, i));
    }
    struct pilot_sample sample = {.count = ROWS,
                                  .columns = COLUMNS,
                                  .targets = targets,
                                  .weights = weights,
                                  .groups = grouped ? groups : NULL};
    struct pool pool = {.ctx = ctx};
    struct pilot_level level;
    assert_succeeds(ctx, pilot_level_create(&pool, &sample, problem, ROWS, &level));
    double *space = NEW(&pool, held_out_space(&level), double);
    for (int64_t j = 0; j < ROWS; j++)
        for (int64_t i = 0; i < ROWS; i++)
            space[i + j * ROWS] = i < j ? NAN : kernel_value(i, j);
    double residuals[ROWS * COLUMNS];
    struct held_out_errors errors = held_out_measure(&level, lambda, space, residuals);
    for (int64_t c = 0; c < COLUMNS; c++) {
        double squares = 0;
        double total = 0;
        for (int64_t i = 0; i < ROWS; i++) {
            double expected = refit_residual(&sample, problem, targets + c * ROWS, i);
            assert_close(residuals[i + c * ROWS], weights[i] > 0 ? expected : 0, 1e-6);
            squares += weights[i] * expected * expected;
            total += weights[i];
        }
        assert_close(errors.column_errors[c], sqrt(squares / total), 1e-6);
    }
    pool_release(&pool);
}

static void equals_refits(void **state) {
    for (int options = 0; options < 8; options++) {
        struct pilot_problem problem = {.intercept = options & 1,
                                        .centers = options & 2 ? CENTERS : 0};
        check_errors(*state, &problem, options & 4);
    }
}

static void rounds_to_six_digits(void **state) {
    (void)state;
    assert_close(round_to_six_digits(2.718281828), 2.71828, 0);
    assert_close(round_to_six_digits(9.9999996e-31), 1e-30, 0);
    assert_close(round_to_six_digits(0), 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(equals_refits),
                                       cmocka_unit_test(rounds_to_six_digits)};
    return RUN_WITH_CONTEXT(tests);
}
