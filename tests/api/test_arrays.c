/* The public calls that take and give arrays. Rank 1 has no rows, and the others share them. */
#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 12, WIDE = 2000, MOST = ROWS * ROWS };

#define assert_ok(ctx, call) assert_succeeds(ctx, (call) == MERCER_OK)
#define assert_refused(ctx, call, words)                                                           \
    assert_fails(ctx, (call) == MERCER_OK, MERCER_ERROR_USAGE, words)

static const double x[ROWS] = {0, 0.3, 0.7, 1.1, 5, 5.4, 5.6, 6.3, 9, 9.2, 9.9, 10.5};
static const double y[ROWS] = {1, 2, 0, 1, 3, 5, 4, 4, -1, 0, 2, 1};
static const char *const labels[ROWS] = {"é", "é", "é", "é", "a", "a",
                                         "a", "a", "b", "b", "b", "b"};

static double rbf(double a, double b) {
    return exp(-(a - b) * (a - b) / 2);
}

static int64_t first_row(const context *ctx, int rank) {
    return ctx->ranks == 1 ? rank * ROWS : (rank - (rank > 1)) * ROWS / (ctx->ranks - 1);
}

#define FIRST first_row(ctx, ctx->rank)
#define COUNT (first_row(ctx, ctx->rank + 1) - FIRST)

/* After the command come names and values, and then NULL. */
static mercer_options *make_options(context *ctx, const char *const *words) {
    mercer_options *opts = NULL;
    assert_ok(ctx, mercer_options_create(ctx, *words++, &opts));
    for (; *words; words += 2)
        assert_ok(ctx, mercer_options_set(opts, words[0], words[1]));
    return opts;
}
#define OPTIONS(...) make_options(ctx, (const char *[]){__VA_ARGS__, NULL})

static mercer_table *make_table(context *ctx, const double *targets) {
    mercer_table *table = NULL;
    assert_ok(ctx, mercer_table_create(ctx, COUNT, &table));
    assert_ok(ctx, mercer_table_set_features(table, 1, x + FIRST, 1, 1));
    if (targets)
        assert_ok(ctx, mercer_table_add(table, "y", 1, targets + FIRST, 1, 1));
    return table;
}

static mercer_model *fit(context *ctx, mercer_options *opts, const mercer_table *table) {
    mercer_model *model = NULL;
    assert_ok(ctx, mercer_model_fit(opts, table, &model));
    mercer_options_destroy(opts);
    return model;
}

/* Ridge with a penalty of 0.5 predicts y - alpha / 2 on its rows, and that is K alpha. */
static void check_ridge(context *ctx, mercer_model *model, const mercer_table *table) {
    double own[ROWS], alpha[ROWS] = {0}, f[ROWS];
    int64_t count = mercer_model_size(model, MERCER_SIZE_OWN_CENTERS), first = 0;
    MPI_Exscan(&count, &first, 1, MPI_INT64_T, MPI_SUM, ctx->comm);
    assert_ok(ctx, mercer_model_coefficients(model, own, 1, 1));
    memcpy(alpha + (ctx->rank ? first : 0), own, (size_t)count * sizeof *own);
    MPI_Allreduce(MPI_IN_PLACE, alpha, ROWS, MPI_DOUBLE, MPI_SUM, ctx->comm);
    assert_ok(ctx, mercer_model_predict(model, table, f, 1, 1));
    for (int64_t i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int j = 0; j < ROWS; j++)
            sum += rbf(x[FIRST + i], x[j]) * alpha[j];
        assert_close(f[i], sum, 1e-12);
        assert_close(f[i], y[FIRST + i] - alpha[FIRST + i] / 2, 1e-12);
    }
}

static mercer_model *through_a_buffer(context *ctx, mercer_model *model) {
    void *bytes = NULL;
    int64_t size = 0;
    assert_ok(ctx, mercer_model_save_buffer(model, &bytes, &size));
    mercer_model_destroy(model);
    assert_true((bytes != NULL) == (ctx->rank == 0));
    MPI_Bcast(&size, 1, MPI_INT64_T, 0, ctx->comm);
    void *copy = malloc((size_t)size);
    if (bytes)
        memcpy(copy, bytes, (size_t)size);
    mercer_buffer_destroy(bytes);
    MPI_Bcast(copy, (int)size, MPI_BYTE, 0, ctx->comm);
    assert_fails(ctx, mercer_model_load_buffer(ctx, copy, 500, &model) == MERCER_OK,
                 MERCER_ERROR_INPUT, "the buffer is not a model");
    assert_ok(ctx, mercer_model_load_buffer(ctx, copy, size, &model));
    free(copy);
    return model;
}

static void fits_a_precomputed_matrix(void **state) {
    context *ctx = *state;
    double k[MOST];
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < ROWS; j++)
            k[i + j * ROWS] = rbf(x[i], x[j]);
    mercer_table *table = make_table(ctx, y);
    mercer_options *opts = OPTIONS("krr", "kernel", "precomputed", "lambda", "0.5");
    mercer_model *model = NULL;
    assert_fails(ctx, mercer_model_fit(opts, table, &model) == MERCER_OK, MERCER_ERROR_INPUT,
                 "square");
    assert_ok(ctx, mercer_table_set_features(table, ROWS, k + FIRST, 1, ROWS));
    model = through_a_buffer(ctx, fit(ctx, opts, table));
    check_ridge(ctx, model, table);
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

static void fits_sparse_rows_and_predicts_from_either_form(void **state) {
    context *ctx = *state;
    int64_t starts[ROWS + 1], indices[ROWS], rows[ROWS];
    double values[ROWS], *dense = calloc((size_t)ROWS * WIDE, sizeof *dense);
    for (int64_t i = 0; i <= ROWS; i++)
        starts[i] = i;
    for (int64_t i = 0; i < ROWS; i++)
        dense[i * WIDE + (indices[i] = 7)] = x[i];
    mercer_table *table = make_table(ctx, y);
    assert_ok(ctx, mercer_table_set_sparse_features(table, WIDE, starts + FIRST, indices, x));
    mercer_model *model = fit(ctx, OPTIONS("krr", "kernel", "rbf(l=1)", "lambda", "0.5"), table);
    assert_int_equal(mercer_model_size(model, MERCER_SIZE_FEATURES), WIDE);
    check_ridge(ctx, model, table);
    if (COUNT > 0)
        assert_fails(ctx, !mercer_table_set_sparse_features(table, 7, starts, indices, x),
                     MERCER_ERROR_INPUT, "sparse row 1 is malformed");
    assert_ok(ctx, mercer_table_set_features(table, WIDE, dense + FIRST * WIDE, WIDE, 1));
    check_ridge(ctx, model, table);
    assert_ok(ctx, mercer_model_center_rows(model, rows));
    assert_ok(ctx, mercer_model_sparse_centers(model, starts, indices, values));
    for (int64_t i = 0; i < mercer_model_size(model, MERCER_SIZE_OWN_CENTERS); i++)
        assert_close(starts[i] < starts[i + 1] ? values[starts[i]] : 0, x[rows[i]], 0);
    assert_refused(ctx, mercer_model_centers(model, dense, WIDE, 1), "sparse");
    free(dense);
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

static void gives_the_parts_and_decisions_of_a_classifier(void **state) {
    context *ctx = *state;
    mercer_table *table = make_table(ctx, NULL);
    assert_ok(ctx, mercer_table_add_text(table, "kind", labels + FIRST));
    mercer_model *model = fit(ctx, OPTIONS("svc", "kernel", "rbf(l=1)", "cost", "3"), table);
    assert_string_equal(mercer_model_class_label(model, 2), "é");
    assert_string_equal(mercer_model_text(model, "command"), "svc");
    assert_non_null(strstr(mercer_model_metadata(model), "\"kernel\":\"rbf(l=1)\""));
    assert_non_null(strstr(mercer_context_report(ctx), "\"command\":\"svc\""));
    double cost = 0, a[MOST], centers[ROWS], b[3], decisions[MOST], sums[MOST] = {0};
    int64_t rows[ROWS], classes[ROWS];
    assert_ok(ctx, mercer_model_number(model, "cost", 0, &cost));
    assert_close(cost, 3, 0);
    assert_ok(ctx, mercer_model_coefficients(model, a, 2, 1));
    assert_ok(ctx, mercer_model_centers(model, centers, 1, 1));
    assert_ok(ctx, mercer_model_offsets(model, b));
    assert_ok(ctx, mercer_model_center_rows(model, rows));
    assert_ok(ctx, mercer_model_center_classes(model, classes));
    for (int64_t s = 0; s < mercer_model_size(model, MERCER_SIZE_OWN_CENTERS); s++) {
        assert_close(centers[s], x[rows[s]], 0);
        assert_string_equal(mercer_model_class_label(model, classes[s]), labels[rows[s]]);
        for (int64_t j = 0; j < 2; j++) /* among three classes, the pair (c, d) is c + d - 1 */
            for (int64_t i = 0; i < ROWS; i++)
                sums[3 * i + classes[s] + j + (j >= classes[s]) - 1] +=
                    a[2 * s + j] * rbf(centers[s], x[i]);
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, MOST, MPI_DOUBLE, MPI_SUM, ctx->comm);
    model = through_a_buffer(ctx, model);
    assert_ok(ctx, mercer_model_decisions(model, table, decisions, 3, 1));
    for (int64_t k = 0; k < 3 * COUNT; k++)
        assert_close(decisions[k], sums[3 * FIRST + k] + b[k % 3], 1e-12);
    assert_refused(ctx, mercer_model_center_rows(model, rows), "loaded");
    assert_refused(ctx, mercer_model_covariance(model, table, a, ROWS, 1), "not for a model of");
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

static double first_sample(context *ctx, mercer_table *table, const char *seed) {
    double outputs[MOST] = {0};
    mercer_model *model = fit(
        ctx, OPTIONS("gp", "kernel", "1*rbf(l=1)", "noise", "0.5", "samples", "1", "seed", seed),
        table);
    assert_ok(ctx, mercer_model_predict(model, table, outputs, 4, 1));
    mercer_model_destroy(model);
    MPI_Bcast(outputs, 4, MPI_DOUBLE, 0, ctx->comm);
    return outputs[3];
}

static void predicts_with_options(void **state) {
    context *ctx = *state;
    mercer_table *table = make_table(ctx, y);
    assert_true(first_sample(ctx, table, "1") == first_sample(ctx, table, "1"));
    assert_true(first_sample(ctx, table, "1") != first_sample(ctx, table, "2"));
    mercer_model *model = through_a_buffer(
        ctx,
        fit(ctx, OPTIONS("gp", "kernel", "1*rbf(l=1)", "noise", "0.5", "mean", "zero"), table));
    mercer_options *mean = OPTIONS("predict", "mean-only", NULL, "memory", "27M");
    mercer_options *usual = OPTIONS("predict"), *file = OPTIONS("predict", "out", "p.csv");
    assert_ok(ctx, mercer_model_set_options(model, mean)); /* leaves no room to factor */
    assert_refused(ctx, mercer_model_set_options(model, file), "'out'");
    assert_int_equal(mercer_model_output_count(model), 1);
    check_ridge(ctx, model, table);
    assert_ok(ctx, mercer_model_set_options(model, usual));

    /* On the training rows, the covariance times y is the noise times the mean. */
    double outputs[MOST], covariance[MOST];
    assert_ok(ctx, mercer_model_predict(model, table, outputs, 3, 1));
    assert_ok(ctx, mercer_model_covariance(model, table, covariance, ROWS, 1));
    for (int64_t i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int j = 0; j < ROWS; j++)
            sum += covariance[i * ROWS + j] * y[j];
        assert_close(sum, 0.5 * outputs[3 * i], 1e-12);
        assert_close(sqrt(covariance[i * ROWS + FIRST + i]), outputs[3 * i + 1], 1e-12);
    }
    mercer_options_destroy(mean);
    mercer_options_destroy(usual);
    mercer_options_destroy(file);
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

static void clusters_and_judges_a_table(void **state) {
    const context *world = *state;
    context *ctx = NULL;
    assert_int_equal(mercer_context_create_fortran(MPI_Comm_c2f(world->comm), &ctx), MERCER_OK);
    mercer_table *table = make_table(ctx, NULL);
    mercer_options *spectral = OPTIONS("spectral", "kernel", "rbf(l=1)", "clusters", "3");
    mercer_options *psd = OPTIONS("psd", "kernel", "sigmoid(gamma=1,coef0=-1)");
    double clusters[ROWS];
    assert_ok(ctx, mercer_run_table(spectral, table, clusters, 1, 1));
    for (int64_t i = 0; i < COUNT; i++)
        assert_int_equal((int64_t)clusters[i], (FIRST + i) / 4);
    assert_int_equal(mercer_run_table(psd, table, NULL, 0, 0), MERCER_NOT_PSD);
    mercer_options_destroy(psd);
    mercer_options_destroy(spectral);
    mercer_table_destroy(table);
    mercer_context_destroy(ctx);
}

static void refuses_options_that_differ_between_ranks(void **state) {
    context *ctx = *state;
    if (ctx->ranks == 1)
        return;
    mercer_table *table = make_table(ctx, y);
    mercer_options *lambda = OPTIONS("krr", "lambda", ctx->rank == 1 ? "auto" : "1");
    mercer_options *command = OPTIONS(ctx->rank == 1 ? "svr" : "krr");
    mercer_options *same = OPTIONS("krr", "lambda", ctx->rank == 1 ? "1e-2" : "0.01");
    mercer_model *model = NULL;
    assert_refused(ctx, mercer_model_fit(lambda, table, &model), "differ in --lambda");
    assert_refused(ctx, mercer_model_fit(command, table, &model), "differ in the command");
    assert_refused(ctx, mercer_run(same, 1, labels + 4 * (int64_t)(ctx->rank == 1)),
                   "differ in the arguments");
    mercer_model_destroy(fit(ctx, same, table));
    mercer_options_destroy(command);
    mercer_options_destroy(lambda);
    mercer_table_destroy(table);
}

static void counts_the_hosts_memory_only_when_told(void **state) {
    enum { HELD = 60 << 20, PAGE = 4096 };
    context *ctx = *state;
    if (ctx->ranks > 1)
        return;
    volatile char *held = malloc(HELD);
    for (int64_t i = 0; i < HELD; i += PAGE)
        held[i] = 1;
    mercer_table *table = make_table(ctx, y);
    mercer_options *opts = OPTIONS("gp", "noise", "1", "threads", "1", "memory", "60M");
    mercer_model *model = NULL;
    assert_ok(ctx, mercer_model_fit(opts, table, &model));
    mercer_model_destroy(model);
    mercer_context_own_process(ctx);
    assert_int_equal(mercer_model_fit(opts, table, &model), MERCER_ERROR_RESOURCE);
    assert_int_equal(mercer_context_reason(ctx), MERCER_REASON_MEMORY);
    free((void *)held);
    mercer_options_destroy(opts);
    mercer_table_destroy(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fits_a_precomputed_matrix),
        cmocka_unit_test(fits_sparse_rows_and_predicts_from_either_form),
        cmocka_unit_test(gives_the_parts_and_decisions_of_a_classifier),
        cmocka_unit_test(predicts_with_options),
        cmocka_unit_test(clusters_and_judges_a_table),
        cmocka_unit_test(refuses_options_that_differ_between_ranks),
        cmocka_unit_test(counts_the_hosts_memory_only_when_told)};
    return RUN_WITH_CONTEXT(tests);
}
