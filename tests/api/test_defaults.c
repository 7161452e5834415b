/* Fits from memory with no options. The rows hide a smooth function behind features in unlike
 * units, and a target far from 0. Of several ranks, the first has no rows. */
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 150, NEW_ROWS = 40, MOST_OUTPUTS = 3, TEXT_SIZE = 512 };

static const double TARGET_UNIT = 1e4;

#define assert_ok(ctx, call) assert_succeeds(ctx, (call) == MERCER_OK)

struct rows {
    double x[ROWS][2];
    double y[ROWS];
};

/* Multiples of irrational numbers fill the square evenly. `noise` is in TARGET_UNIT. */
static struct rows make_rows(int first, double noise) {
    struct rows rows;
    for (int i = 0; i < ROWS; i++) {
        double u = fmod((first + i) * sqrt(2), 1);
        double v = fmod((first + i) * sqrt(3), 1);
        double error = noise * (2 * fmod(pow(first + i, 2) * sqrt(5), 1) - 1);
        rows.x[i][0] = 1e-3 * u;
        rows.x[i][1] = 1e3 * v;
        rows.y[i] = TARGET_UNIT * (100 + sin(5 * u) + cos(4 * v) + error);
    }
    return rows;
}

static int first_row(const context *ctx, int rank) {
    if (ctx->ranks == 1)
        return rank * ROWS;
    return rank == 0 ? 0 : (rank - 1) * ROWS / (ctx->ranks - 1);
}

static mercer_model *fit(context *ctx, const mercer_options *opts) {
    struct rows rows = make_rows(0, 0.1);
    int first = first_row(ctx, ctx->rank);
    mercer_table *table = NULL;
    mercer_model *model = NULL;
    assert_ok(ctx, mercer_table_create(ctx, first_row(ctx, ctx->rank + 1) - first, &table));
    assert_ok(ctx, mercer_table_add(table, "x", 2, rows.x[first], 2, 1));
    assert_ok(ctx, mercer_table_add(table, "y", 1, &rows.y[first], 1, 1));
    assert_ok(ctx, mercer_model_fit(opts, table, &model));
    mercer_table_destroy(table);
    return model;
}

/* Every rank predicts all the new rows. The model is destroyed. */
static void predict(context *ctx, mercer_model *model, double outputs[NEW_ROWS][MOST_OUTPUTS]) {
    struct rows rows = make_rows(ROWS, 0);
    mercer_table *table = NULL;
    assert_true(mercer_model_output_count(model) <= MOST_OUTPUTS);
    assert_ok(ctx, mercer_table_create(ctx, NEW_ROWS, &table));
    assert_ok(ctx, mercer_table_add(table, "x", 2, rows.x[0], 2, 1));
    assert_ok(ctx, mercer_model_predict(model, table, outputs[0], MOST_OUTPUTS, 1));
    mercer_table_destroy(table);
    mercer_model_destroy(model);
}

struct outcome {
    char chosen[TEXT_SIZE];
    double outputs[NEW_ROWS][MOST_OUTPUTS];
};

static struct outcome fit_without_options(context *ctx, const char *command) {
    struct outcome outcome;
    mercer_options *opts = NULL;
    assert_ok(ctx, mercer_options_create(ctx, command, &opts));
    mercer_model *model = fit(ctx, opts);
    mercer_options_destroy(opts);
    const char *chosen = mercer_context_text(ctx, "chosen");
    assert_non_null(chosen);
    snprintf(outcome.chosen, sizeof outcome.chosen, "%s", chosen);
    predict(ctx, model, outcome.outputs);
    return outcome;
}

/* The function's deviation is about 1 unit, and either feature alone leaves an error of 0.6. */
static void fits_well_and_as_one_rank_does(void **state) {
    context *ctx = *state;
    context *alone = NULL;
    assert_int_equal(mercer_context_create(MPI_COMM_SELF, &alone), MERCER_OK);
    struct rows truth = make_rows(ROWS, 0);
    const char *commands[] = {"krr", "gp", "svr", "huber", "quantile"};
    for (int c = 0; c < COUNT_OF(commands); c++) {
        struct outcome shared = fit_without_options(ctx, commands[c]);
        struct outcome expected = fit_without_options(alone, commands[c]);
        assert_non_null(strstr(shared.chosen, "--standardize"));
        double squares = 0;
        for (int i = 0; i < NEW_ROWS; i++) {
            assert_close(shared.outputs[i][0], expected.outputs[i][0], 1e-3 * TARGET_UNIT);
            squares += pow((shared.outputs[i][0] - truth.y[i]) / TARGET_UNIT, 2);
        }
        assert_close(sqrt(squares / NEW_ROWS), 0, 0.06); /* the noise's deviation */
    }
    mercer_context_destroy(alone);
}

static void the_reported_choice_gives_the_same_model(void **state) {
    context *ctx = *state;
    mercer_options *opts = NULL;
    assert_ok(ctx, mercer_options_create(ctx, "krr", &opts));
    mercer_model *chosen = fit(ctx, opts);
    double lambda = 0;
    char digits[TEXT_SIZE];
    assert_ok(ctx, mercer_model_number(chosen, "lambda", 0, &lambda));
    snprintf(digits, sizeof digits, "%.17g", lambda);
    assert_ok(ctx, mercer_options_set(opts, "lambda", digits));
    assert_ok(ctx, mercer_options_set(opts, "kernel", mercer_model_text(chosen, "kernel")));
    assert_ok(ctx, mercer_options_set(opts, "standardize", NULL));
    assert_ok(ctx, mercer_options_set(opts, "intercept", NULL));
    mercer_model *written = fit(ctx, opts);
    assert_null(mercer_context_text(ctx, "chosen"));
    mercer_options_destroy(opts);

    double expected[NEW_ROWS][MOST_OUTPUTS];
    double found[NEW_ROWS][MOST_OUTPUTS];
    predict(ctx, chosen, expected);
    predict(ctx, written, found);
    for (int i = 0; i < NEW_ROWS; i++)
        assert_close(found[i][0], expected[i][0], 1e-6 * TARGET_UNIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fits_well_and_as_one_rank_does),
                                       cmocka_unit_test(the_reported_choice_gives_the_same_model)};
    return RUN_WITH_CONTEXT(tests);
}
