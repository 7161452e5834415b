/* The public interface, as a program would use it. */
#include "support/support.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Columns x and y, row by row. */
static const double rows[][2] = {{0, 1}, {1, 2}, {2, 4}};

#define assert_ok(ctx, call) assert_succeeds(ctx, (call) == MERCER_OK)

static mercer_options *ridge_options(mercer_context *ctx) {
    mercer_options *opts = NULL;
    assert_ok(ctx, mercer_options_create(ctx, "krr", &opts));
    assert_ok(ctx, mercer_options_set(opts, "kernel", "rbf(l=1)"));
    assert_ok(ctx, mercer_options_set(opts, "lambda", "0.1"));
    return opts;
}

/* The first rank holds one row and the last the others; any between hold none. */
static mercer_table *training_table(mercer_context *ctx) {
    int64_t first = ctx->rank == 0 ? 0 : 1;
    int64_t count = (ctx->rank == 0) + 2 * (ctx->rank == ctx->ranks - 1);
    mercer_table *table = NULL;
    assert_ok(ctx, mercer_table_create(ctx, count, &table));
    assert_ok(ctx, mercer_table_add(table, "x", 1, &rows[first][0], 2, 1));
    assert_ok(ctx, mercer_table_add(table, "y", 1, &rows[first][1], 2, 1));
    return table;
}

/* Rank r asks r + 1 times, and gets its answers in every other place. */
static void check_predictions(mercer_context *ctx, mercer_model *model) {
    const double half = 0.5;
    double outputs[16] = {0};
    mercer_table *table = NULL;
    assert_ok(ctx, mercer_table_create(ctx, ctx->rank + 1, &table));
    assert_ok(ctx, mercer_table_add(table, "x", 1, &half, 0, 0));
    assert_ok(ctx, mercer_model_predict(model, table, outputs, 2, 1));
    for (int i = 0; i < COUNT_OF(outputs); i++)
        assert_close(outputs[i], i % 2 == 0 && i / 2 <= ctx->rank ? 1.3141667387 : 0, 1e-10);
    mercer_table_destroy(table);
}

static void fits_saves_and_loads_on_sub_communicators(void **state) {
    const context *world = *state;
    MPI_Comm half;
    MPI_Comm_split(world->comm, world->rank == 1, -world->rank, &half);
    mercer_context *ctx = NULL;
    assert_int_equal(mercer_context_create(half, &ctx), MERCER_OK);
    int owner = getpid();
    MPI_Bcast(&owner, 1, MPI_INT, 0, half);
    MPI_Comm_free(&half);
    char path[64];
    snprintf(path, sizeof path, "api_%d.h5", owner);

    mercer_options *opts = ridge_options(ctx);
    mercer_table *table = training_table(ctx);
    mercer_model *model = NULL;
    assert_ok(ctx, mercer_model_fit(opts, table, &model));
    mercer_options_destroy(opts);
    mercer_table_destroy(table);
    double norm = 0;
    assert_ok(ctx, mercer_context_number(ctx, "rkhs_norm", 0, &norm));
    assert_close(norm, 3.6622590545, 1e-10);
    assert_string_equal(mercer_context_text(ctx, "solver"), "cholesky");
    assert_string_equal(mercer_model_output_name(model, 0), "prediction");
    check_predictions(ctx, model);
    assert_null(mercer_model_attachment(model));
    assert_ok(ctx, mercer_model_set_attachment(model, ctx->rank == 0 ? "{\"é\": 1}" : "other"));
    assert_ok(ctx, mercer_model_save(model, path));
    mercer_model_destroy(model);
    assert_ok(ctx, mercer_model_load(ctx, path, &model));
    check_predictions(ctx, model);
    assert_string_equal(mercer_model_attachment(model), "{\"é\": 1}");
    assert_ok(ctx, mercer_model_set_attachment(model, NULL));
    assert_null(mercer_model_attachment(model));
    mercer_model_destroy(model);
    remove(path);
    mercer_context_destroy(ctx);
}

static int stop_on_last_rank(void *user, const char *phase, double fraction) {
    const context *ctx = user;
    (void)fraction;
    return ctx->rank == ctx->ranks - 1 && strcmp(phase, "factoring") == 0;
}

static void failures_reach_every_rank_and_do_not_linger(void **state) {
    context *ctx = *state;
    mercer_options *opts = ridge_options(ctx);
    mercer_table *table = training_table(ctx);
    mercer_model *model = NULL;
    assert_fails(ctx, mercer_options_set(opts, "lambda", "-1") == MERCER_OK, MERCER_ERROR_USAGE,
                 "not negative");
    assert_fails(ctx, mercer_model_fit(opts, ctx->rank == 0 ? NULL : table, &model) == MERCER_OK,
                 MERCER_ERROR_USAGE, "needs a table");
    mercer_context_set_progress(ctx, stop_on_last_rank, ctx);
    assert_int_equal(mercer_model_fit(opts, table, &model), MERCER_STOPPED);
    assert_int_equal(mercer_context_reason(ctx), MERCER_REASON_STOP_REQUEST);
    assert_null(model);
    mercer_context_set_progress(ctx, NULL, NULL);
    assert_ok(ctx, mercer_model_fit(opts, table, &model));
    assert_int_equal(mercer_context_reason(ctx), MERCER_REASON_NONE);
    check_predictions(ctx, model);
    mercer_model_destroy(model);
    mercer_table_destroy(table);
    mercer_options_destroy(opts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fits_saves_and_loads_on_sub_communicators),
        cmocka_unit_test(failures_reach_every_rank_and_do_not_linger)};
    return RUN_WITH_CONTEXT(tests);
}
