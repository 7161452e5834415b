/* Fits through the public calls, stopped on all ranks and resumed on one fewer. */
#include "support/support.h"

#include "checkpoint/checkpoint.h"
#include "core/random.h"
#include "methods/method.h"
#include "select/search.h"
#include "support/stopping.h"

#include <math.h>

extern const struct method krr_method, gp_method, huber_method, svr_method, kpca_method;

enum { MOST_ROWS = 600, FEATURES = 3, PROBES = 5, MOST_OUTPUTS = 3 };

struct scenario {
    const struct method *method;
    const char *settings[12]; /* names and values, to a NULL name */
    int64_t rows;
    const char *phase;
    int64_t stop_at;
    int64_t spared;      /* steps of that phase, at least */
    const char *counted; /* another phase to count them in */
    double tolerance;
    bool pilots; /* the kernel is left to the pilot search */
};

struct outcome {
    mercer_status status;
    double resumed, cv_rmse, outputs[PROBES * MOST_OUTPUTS];
    int64_t steps;
};

static mercer_table *make_table(context *ctx, int64_t first, int64_t count, bool targets) {
    static double values[MOST_ROWS][FEATURES + 1];
    mercer_table *table = NULL;
    for (int64_t i = 0; i < MOST_ROWS; i++) {
        for (int64_t j = 0; j <= FEATURES; j++)
            values[i][j] = random_normal(1, i * (FEATURES + 1) + j);
        values[i][FEATURES] = sin(2 * values[i][0]) + values[i][1] + 0.2 * values[i][FEATURES];
    }
    assert_int_equal(mercer_table_create(ctx, count, &table), MERCER_OK);
    mercer_table_add(table, "x", FEATURES, values[first], FEATURES + 1, 1);
    if (targets)
        mercer_table_add(table, "y", 1, values[first] + FEATURES, FEATURES + 1, 1);
    return table;
}

static mercer_table *make_own_rows(context *ctx, const struct scenario *s) {
    int64_t first = s->rows * ctx->rank / ctx->ranks;
    int64_t end = s->rows * (ctx->rank + 1) / ctx->ranks;
    return make_table(ctx, first, end - first, s->method->targets != TARGET_NONE);
}

static struct outcome launch(context *ctx, const struct scenario *s, const char *directory,
                             bool stop) {
    struct outcome outcome = {0};
    struct stopper stopper = {.phase = stop || !s->counted ? s->phase : s->counted,
                              .stop_at = stop ? s->stop_at : 0};
    mercer_table *table = make_own_rows(ctx, s);
    mercer_table *probes = make_table(ctx, 0, PROBES, false);
    mercer_options *opts = NULL;
    mercer_model *fitted = NULL;
    assert_int_equal(mercer_options_create(ctx, s->method->kind.name, &opts), MERCER_OK);
    for (const char *const *pair = s->settings; *pair; pair += 2)
        assert_int_equal(mercer_options_set(opts, pair[0], pair[1]), MERCER_OK);
    if (!s->pilots && !option_given(opts, "kernel"))
        assert_int_equal(mercer_options_set(opts, "kernel", "rbf(l=median)"), MERCER_OK);
    mercer_options_set(opts, "checkpoint", directory);
    stopper_attach(ctx, &stopper);
    outcome.status = mercer_model_fit(opts, table, &fitted);
    mercer_context_set_progress(ctx, NULL, NULL);
    outcome.steps = stopper.steps;
    assert_succeeds(ctx, outcome.status == (stop ? MERCER_STOPPED : MERCER_OK));
    mercer_context_number(ctx, "resumed", 0, &outcome.resumed);
    mercer_context_number(ctx, "cv_rmse", 0, &outcome.cv_rmse);
    if (fitted)
        assert_succeeds(ctx, mercer_model_predict(fitted, probes, outcome.outputs, MOST_OUTPUTS,
                                                  1) == MERCER_OK);
    mercer_model_destroy(fitted);
    mercer_options_destroy(opts);
    mercer_table_destroy(probes);
    mercer_table_destroy(table);
    return outcome;
}

static void check(context *ctx, struct scenario s) {
    const char *directory = checkpoint_directory(ctx);
    struct outcome whole = launch(ctx, &s, directory, false);
    assert_close(whole.resumed, 0, 0);
    launch(ctx, &s, directory, true);
    MPI_Comm fewer = MPI_COMM_NULL;
    bool stays = ctx->rank == 0 || ctx->rank < ctx->ranks - 1;
    MPI_Comm_split(ctx->comm, stays ? 0 : MPI_UNDEFINED, ctx->rank, &fewer);
    if (stays) {
        context *smaller = NULL;
        assert_int_equal(mercer_context_create(fewer, &smaller), MERCER_OK);
        struct outcome resumed = launch(smaller, &s, directory, false);
        assert_close(resumed.resumed, 1, 0);
        assert_in_range(resumed.steps, 1, whole.steps - s.spared);
        if (!isnan(whole.cv_rmse))
            assert_close(resumed.cv_rmse, whole.cv_rmse, s.tolerance);
        for (int64_t i = 0; i < COUNT_OF(whole.outputs); i++)
            assert_close(resumed.outputs[i], whole.outputs[i], s.tolerance);
        mercer_context_destroy(smaller);
        MPI_Comm_free(&fewer);
    }
    assert_int_equal(checkpoint_file_count(ctx), 0);
}

static void resumes_factorisations(void **state) {
    check(*state, (struct scenario){.method = &krr_method,
                                    .settings = {"lambda", "0.1", "standardize", NULL, "intercept"},
                                    .rows = MOST_ROWS,
                                    .phase = "factoring",
                                    .stop_at = 2,
                                    .spared = 1,
                                    .tolerance = 1e-10});
    check(*state,
          (struct scenario){.method = &krr_method,
                            .settings = {"lambda", "0.1", "solver", "mixed", "tolerance", "1e-12"},
                            .rows = MOST_ROWS,
                            .phase = "factoring",
                            .stop_at = 2,
                            .spared = 1,
                            .tolerance = 1e-9});
    check(*state, (struct scenario){.method = &gp_method,
                                    .settings = {"noise", "0.1"},
                                    .rows = MOST_ROWS,
                                    .phase = "factoring",
                                    .stop_at = 2,
                                    .spared = 1,
                                    .tolerance = 1e-10});
}

static void resumes_conjugate_gradients(void **state) {
    check(*state, (struct scenario){.method = &krr_method,
                                    .settings = {"lambda", "0.01", "solver", "cg", "tolerance",
                                                 "1e-11", "kernel", "matern(nu=0.5)"},
                                    .rows = MOST_ROWS,
                                    .phase = "iterating",
                                    .stop_at = 8,
                                    .spared = 3,
                                    .tolerance = 1e-8});
}

static void resumes_krylov(void **state) {
    check(*state, (struct scenario){
                      .method = &kpca_method,
                      .settings = {"components", "3", "solver", "krylov", "tolerance", "1e-12"},
                      .rows = 200,
                      .phase = "finding eigenpairs",
                      .stop_at = 3,
                      .spared = 1,
                      .tolerance = 1e-9});
}

static void skips_finished_solves(void **state) {
    check(*state,
          (struct scenario){.method = &huber_method,
                            .settings = {"lambda", "0.1", "delta", "0.1", "solver", "cholesky"},
                            .rows = 150,
                            .phase = "Newton steps",
                            .stop_at = 3,
                            .spared = 4,
                            .counted = "factoring",
                            .tolerance = 1e-9});
}

/* Stops come between folds, between candidates that are refitted, and between a list's factors. */
static void resumes_cross_validation(void **state) {
    check(*state, (struct scenario){.method = &huber_method,
                                    .settings = {"lambda", "0.1", "delta", "1", "folds", "4"},
                                    .rows = 60,
                                    .phase = "cross-validating",
                                    .stop_at = 4,
                                    .spared = 3,
                                    .tolerance = 1e-9});
    check(*state,
          (struct scenario){.method = &huber_method,
                            .settings = {"lambda", "0.01,0.1,1", "delta", "1", "folds", "3"},
                            .rows = 60,
                            .phase = "tuning lambda",
                            .stop_at = 3,
                            .tolerance = 1e-9});
    check(*state, (struct scenario){.method = &krr_method,
                                    .settings = {"lambda", "0.01,0.1,1,10", "folds", "3"},
                                    .rows = 60,
                                    .phase = "tuning lambda",
                                    .stop_at = 4,
                                    .spared = 3,
                                    .tolerance = 1e-10});
    check(*state, (struct scenario){.method = &krr_method,
                                    .settings = {"lambda", "0.01,0.1,1", "centers", "20"},
                                    .rows = 60,
                                    .phase = "tuning lambda",
                                    .stop_at = 3,
                                    .tolerance = 1e-5});
}

/* Stops come between the rounds that tune without a fold, and inside a later one. */
static void resumes_nested_folds(void **state) {
    check(*state, (struct scenario){.method = &krr_method,
                                    .settings = {"lambda", "auto", "folds", "4"},
                                    .rows = 60,
                                    .phase = "tuning without each fold",
                                    .stop_at = 3,
                                    .spared = 2,
                                    .tolerance = 1e-9});
    check(*state, (struct scenario){.method = &gp_method,
                                    .settings = {"optimize", NULL, "tune-steps", "4", "folds", "3"},
                                    .rows = 60,
                                    .phase = "tuning",
                                    .stop_at = 7,
                                    .spared = 4,
                                    .tolerance = 1e-6});
}

/* These objectives keep more than they return, which a replay must restore. In the second fit the
 * stop comes after the search. */
static void resumes_tuning(void **state) {
    check(*state, (struct scenario){.method = &gp_method,
                                    .settings = {"optimize", NULL, "neighbors", "8"},
                                    .rows = 200,
                                    .phase = "tuning",
                                    .stop_at = 4,
                                    .tolerance = 1e-6});
    check(*state, (struct scenario){.method = &gp_method,
                                    .settings = {"optimize", NULL, "tune-steps", "8"},
                                    .rows = 60,
                                    .phase = "tuning",
                                    .stop_at = 6,
                                    .tolerance = 1e-6});
    check(*state, (struct scenario){.method = &gp_method,
                                    .settings = {"optimize", NULL, "tune-steps", "4"},
                                    .rows = 60,
                                    .phase = "factoring",
                                    .stop_at = 1,
                                    .tolerance = 1e-9});
    check(*state, (struct scenario){
                      .method = &krr_method,
                      .settings = {"optimize", NULL, "tune-steps", "8", "lambda", "fixed(0.1)"},
                      .rows = 60,
                      .phase = "tuning",
                      .stop_at = 6,
                      .tolerance = 1e-6});
    check(*state, (struct scenario){.method = &svr_method,
                                    .settings = {"optimize", NULL, "tune-steps", "4", "folds", "2",
                                                 "tolerance", "1e-9"},
                                    .rows = 30,
                                    .phase = "solving",
                                    .stop_at = 1,
                                    .tolerance = 1e-6});
}

/* The pilot search runs again, and must pose the very problem whose work was saved. */
static void resumes_with_no_options(void **state) {
    check(*state, (struct scenario){.method = &gp_method,
                                    .rows = MOST_ROWS,
                                    .phase = "factoring",
                                    .stop_at = 2,
                                    .spared = 1,
                                    .tolerance = 1e-8,
                                    .pilots = true});
    check(*state, (struct scenario){.method = &huber_method,
                                    .rows = 150,
                                    .phase = "Newton steps",
                                    .stop_at = 2,
                                    .spared = 1,
                                    .counted = "factoring",
                                    .tolerance = 1e-8,
                                    .pilots = true});
    check(*state, (struct scenario){.method = &krr_method,
                                    .settings = {"folds", "3"},
                                    .rows = 60,
                                    .phase = "tuning without each fold",
                                    .stop_at = 3,
                                    .spared = 2,
                                    .tolerance = 1e-9,
                                    .pilots = true});
}

/* Each of these options is no more than what the pilot search might have chosen. */
static void refuses_what_was_left_to_the_pilot(void **state) {
    context *ctx = *state;
    const char *directory = checkpoint_directory(ctx);
    struct scenario s = {
        .method = &gp_method, .rows = 60, .phase = "factoring", .stop_at = 2, .pilots = true};
    launch(ctx, &s, directory, true);
    const char *const written[][2] = {{"kernel", "rbf"}, {"no-standardize"}, {"standardize"}};
    for (int64_t k = 0; k < COUNT_OF(written); k++) {
        mercer_table *table = make_own_rows(ctx, &s);
        mercer_options *opts = NULL;
        mercer_model *fitted = NULL;
        assert_int_equal(mercer_options_create(ctx, "gp", &opts), MERCER_OK);
        assert_int_equal(mercer_options_set(opts, written[k][0], written[k][1]), MERCER_OK);
        assert_int_equal(mercer_options_set(opts, "checkpoint", directory), MERCER_OK);
        assert_fails(ctx, mercer_model_fit(opts, table, &fitted) == MERCER_OK, MERCER_ERROR_USAGE,
                     written[k][0]);
        mercer_options_destroy(opts);
        mercer_table_destroy(table);
    }
    assert_close(launch(ctx, &s, directory, false).resumed, 1, 0);
}

struct bowl {
    context *ctx;
    double x, y, lowest;
    int64_t calls;
};

static bool measure_bowl(void *state, double *value, double *gradient) {
    struct bowl *bowl = state;
    double u = log(bowl->x) - 0.7;
    double v = log(bowl->y) + 1;
    bowl->calls++;
    if (u > 0.1)
        return fail(bowl->ctx, MERCER_ERROR_NUMERICAL, "over the edge");
    *value = u * u + v * v * v * v;
    bowl->lowest = fmin(bowl->lowest, *value);
    if (gradient) {
        gradient[0] = 2 * u;
        gradient[1] = 4 * v * v * v;
    }
    return true;
}

static bool descend(struct bowl *bowl, enum search_kind kind, int64_t stop_at,
                    struct search_result *result) {
    context *ctx = bowl->ctx;
    struct stopper stopper = {.phase = "tuning", .stop_at = stop_at};
    struct checkpoint_settings settings = {checkpoint_directory(ctx), .deadline = INFINITY};
    struct tunable parameters[] = {{&bowl->x, .name = "x"}, {&bowl->y, .name = "y"}};
    struct search search = {kind,
                            measure_bowl,
                            bowl,
                            COUNT_OF(parameters),
                            parameters,
                            .max_evaluations = 30,
                            .tolerance = 1e-12,
                            .replayable = true,
                            .kept = {{&bowl->lowest, 1}}};
    stopper_attach(ctx, &stopper);
    bool ok = checkpoint_open(ctx, &settings) && search_minimise(ctx, &search, result);
    checkpoint_close(ctx, ok);
    mercer_context_set_progress(ctx, NULL, NULL);
    return ok;
}

/* The second launch starts from a value that differs in its last bit, as on other ranks. */
static void replays_a_search_exactly(void **state) {
    context *ctx = *state;
    int64_t failures = 0;
    for (enum search_kind kind = SEARCH_GRADIENT; kind <= SEARCH_ROUGH; kind++) {
        struct bowl whole = {ctx, 1, 1, INFINITY, 0};
        struct bowl stopped = whole;
        struct bowl resumed = {ctx, nextafter(1, 2), 1, INFINITY, 0};
        struct search_result expected = {0};
        struct search_result result = {0};
        assert_succeeds(ctx, descend(&whole, kind, 0, &expected));
        assert_fails(ctx, descend(&stopped, kind, 8, &result), MERCER_STOPPED, "to resume");
        assert_succeeds(ctx, descend(&resumed, kind, 0, &result));
        assert_int_equal(resumed.calls, whole.calls - 7);
        assert_int_equal(result.failures, expected.failures);
        assert_close(resumed.x, whole.x, 0);
        assert_close(resumed.y, whole.y, 0);
        assert_close(resumed.lowest, whole.lowest, 0);
        failures += result.failures;
    }
    assert_true(failures > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(resumes_factorisations),
                                       cmocka_unit_test(resumes_conjugate_gradients),
                                       cmocka_unit_test(resumes_cross_validation),
                                       cmocka_unit_test(resumes_tuning),
                                       cmocka_unit_test(resumes_nested_folds),
                                       cmocka_unit_test(replays_a_search_exactly),
                                       cmocka_unit_test(resumes_krylov),
                                       cmocka_unit_test(skips_finished_solves),
                                       cmocka_unit_test(resumes_with_no_options),
                                       cmocka_unit_test(refuses_what_was_left_to_the_pilot)};
    return RUN_WITH_CONTEXT(tests);
}
