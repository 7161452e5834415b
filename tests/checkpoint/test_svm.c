/* Machines stopped at one safe point after another, each time resumed on other ranks. */
#include "support/support.h"

#include "core/collective.h"
#include "core/random.h"
#include "support/stopping.h"

#include <math.h>

enum { MOST_ROWS = 4400, FEATURES = 3, PROBES = 5, MOST_OUTPUTS = 16 };

struct scenario {
    const char *command;
    const char *settings[10]; /* names and values, to a NULL name */
    int64_t rows, classes;    /* 0 for a regression, and -1 for no target */
    const char *phase;
    int64_t steps; /* of that phase in each launch */
};

struct outcome {
    mercer_status status;
    double iterations, outputs[PROBES * MOST_OUTPUTS];
};

static mercer_table *make_table(context *ctx, int64_t first, int64_t count, int64_t classes,
                                bool targets) {
    static double values[MOST_ROWS][FEATURES + 1];
    mercer_table *table = NULL;
    for (int64_t i = first; i < first + count; i++) {
        double *row = values[i];
        for (int64_t j = 0; j <= FEATURES; j++)
            row[j] = random_normal(1, i * (FEATURES + 1) + j);
        double y = sin(2 * row[0]) + row[1] + 0.2 * row[FEATURES];
        /* Of three classes, the first two make a pair that the ranks share. */
        if (classes == 3)
            y = i % 100 == 0 ? 2 : y > 0;
        else if (classes > 0)
            y = fmod(floor(fabs(y) * (double)classes / 2), (double)classes);
        row[FEATURES] = y;
    }
    assert_int_equal(mercer_table_create(ctx, count, &table), MERCER_OK);
    mercer_table_add(table, "x", FEATURES, values[first], FEATURES + 1, 1);
    if (targets)
        mercer_table_add(table, "y", 1, values[first] + FEATURES, FEATURES + 1, 1);
    return table;
}

static struct outcome launch(context *ctx, const struct scenario *s, const char *directory) {
    struct outcome outcome = {0};
    struct stopper stopper = {.phase = s->phase, .stop_at = directory ? s->steps : 0};
    int64_t first = s->rows * ctx->rank / ctx->ranks;
    mercer_table *table = make_table(ctx, first, s->rows * (ctx->rank + 1) / ctx->ranks - first,
                                     s->classes, s->classes >= 0);
    mercer_table *probes = make_table(ctx, 0, PROBES, s->classes, false);
    mercer_options *opts = NULL;
    mercer_model *fitted = NULL;
    assert_int_equal(mercer_options_create(ctx, s->command, &opts), MERCER_OK);
    for (const char *const *pair = s->settings; *pair; pair += 2)
        assert_int_equal(mercer_options_set(opts, pair[0], pair[1]), MERCER_OK);
    if (directory)
        mercer_options_set(opts, "checkpoint", directory);
    stopper_attach(ctx, &stopper);
    outcome.status = mercer_model_fit(opts, table, &fitted);
    mercer_context_set_progress(ctx, NULL, NULL);
    assert_succeeds(ctx, outcome.status == MERCER_OK || outcome.status == MERCER_STOPPED);
    if (fitted) {
        mercer_context_number(ctx, "iterations", 0, &outcome.iterations);
        assert_succeeds(ctx, mercer_model_predict(fitted, probes, outcome.outputs, MOST_OUTPUTS,
                                                  1) == MERCER_OK);
    }
    mercer_model_destroy(fitted);
    mercer_options_destroy(opts);
    mercer_table_destroy(probes);
    mercer_table_destroy(table);
    return outcome;
}

static struct outcome launch_on(context *ctx, int ranks, const struct scenario *s,
                                const char *directory) {
    struct outcome outcome = {0};
    MPI_Comm some = MPI_COMM_NULL;
    MPI_Comm_split(ctx->comm, ctx->rank < ranks ? 0 : MPI_UNDEFINED, ctx->rank, &some);
    if (ctx->rank < ranks) {
        context *own = NULL;
        assert_int_equal(mercer_context_create(some, &own), MERCER_OK);
        outcome = launch(own, s, directory);
        mercer_context_destroy(own);
        MPI_Comm_free(&some);
    }
    broadcast(ctx, &outcome, sizeof outcome, 0);
    return outcome;
}

/* No launch is long enough by itself. At the default tolerance, any other path ends 1e-3 away. */
static void check(context *ctx, struct scenario s) {
    enum { MOST_LAUNCHES = 100 };
    const char *directory = checkpoint_directory(ctx);
    struct outcome whole = launch_on(ctx, 1, &s, NULL);
    struct outcome resumed = {.status = MERCER_STOPPED};
    int launches = 0;
    while (resumed.status == MERCER_STOPPED && launches < MOST_LAUNCHES)
        resumed = launch_on(ctx, ctx->ranks - launches++ % ctx->ranks, &s, directory);
    assert_in_range(launches, 2, MOST_LAUNCHES - 1);
    assert_close(resumed.iterations, whole.iterations, 0);
    for (int64_t i = 0; i < COUNT_OF(whole.outputs); i++)
        assert_close(resumed.outputs[i], whole.outputs[i], 1e-8);
    assert_int_equal(checkpoint_file_count(ctx), 0);
}

static void resumes_one_programme(void **state) {
    check(*state, (struct scenario){"svr", {"cost", "3"}, 900, 0, "solving", 2});
    check(*state, (struct scenario){"oneclass", {"nu", "0.3"}, 600, -1, "solving", 2});
    check(*state, (struct scenario){"quantile", {"tau", "0.8"}, 100, 0, "solving", 2});
}

static void resumes_a_sequence_of_programmes(void **state) {
    check(*state, (struct scenario){"svc", {"probability"}, 400, 2, "solving", 5});
    check(*state,
          (struct scenario){"quantile", {"lambda", "1,0.1", "folds", "2"}, 400, 0, "solving", 7});
}

static void resumes_pairs_of_classes(void **state) {
    check(
        *state,
        (struct scenario){
            "svc", {"probability", NULL, "threads", "1"}, 300, 14, "solving pairs of classes", 1});
    check(*state, (struct scenario){"svc", {NULL}, MOST_ROWS, 3, "solving", 4});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(resumes_one_programme),
                                       cmocka_unit_test(resumes_a_sequence_of_programmes),
                                       cmocka_unit_test(resumes_pairs_of_classes)};
    return RUN_WITH_CONTEXT(tests);
}
