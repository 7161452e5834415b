#include "support/support.h"

#include "core/collective.h"
#include "select/search.h"

#include <math.h>

/* Rosenbrock's valley in the logarithms, least at (e, e). */
struct valley {
    context *ctx;
    double x, y;
    double cliff; /* evaluations fail for x beyond it */
    mercer_status failure;
    int64_t calls;
    double least;
    int on_bound[2];
    double information[4]; /* Gauss and Newton's */
    double exaggeration;   /* of that information; 0 for none */
    struct rival rival;
};

static bool height(void *state, double *value, double *gradient) {
    struct valley *v = state;
    assert_close(largest_across(v->ctx, v->x), v->x, 0);
    v->calls++;
    if (v->x > v->cliff)
        return fail(v->ctx, v->failure, "over the cliff");
    double u = log(v->x);
    double rise = log(v->y) - u * u;
    *value = (1 - u) * (1 - u) + 10 * rise * rise;
    v->least = fmin(v->least, *value);
    if (gradient) {
        gradient[0] = 2 * (u - 1) - 40 * u * rise;
        gradient[1] = 20 * rise;
    }
    v->information[0] = 2 + 80 * u * u;
    v->information[1] = v->information[2] = -40 * u;
    v->information[3] = 20;
    for (int k = 0; k < 4; k++)
        v->information[k] *= 1 + v->exaggeration;
    *value += v->ctx->rank; /* only rank 0's may count */
    return true;
}

static struct valley valley_of(context *ctx, double cliff, mercer_status failure) {
    return (struct valley){
        .ctx = ctx, .x = 0.3, .y = 2, .cliff = cliff, .failure = failure, .least = INFINITY};
}

static bool descend(struct valley *v, enum search_kind kind, const double *upper, int64_t most,
                    struct search_result *result) {
    struct tunable parameters[] = {{&v->x, "x", .upper = upper ? upper[0] : 0},
                                   {&v->y, "y", .upper = upper ? upper[1] : 0}};
    struct search search = {.kind = kind,
                            .objective = height,
                            .state = v,
                            .count = 2,
                            .parameters = parameters,
                            .max_evaluations = most,
                            .information = v->information,
                            .rival = v->rival,
                            .tolerance = 1e-12,
                            .resolution = 1e-6};
    bool ok = search_minimise(v->ctx, &search, result);
    for (int k = 0; k < 2; k++)
        v->on_bound[k] = parameters[k].on_bound;
    return ok;
}

static void finds_the_minimum_beside_a_cliff(void **state) {
    for (enum search_kind kind = SEARCH_GRADIENT; kind <= SEARCH_ROUGH; kind++) {
        struct valley v = valley_of(*state, 2.73, MERCER_ERROR_NUMERICAL);
        struct search_result result;
        assert_succeeds(v.ctx, descend(&v, kind, NULL, 1000, &result));
        assert_close(v.x, M_E, 1e-2);
        assert_close(v.y, M_E, 1e-2);
        assert_close(result.best, v.least, 0);
        assert_int_equal(result.evaluations, v.calls);
        assert_true(result.failures > 0 && !result.exhausted && !v.on_bound[0] && !v.on_bound[1]);
    }
}

static void scores_in_few_steps_up_to_a_bound_or_a_cliff(void **state) {
    struct search_result result;
    struct valley v = valley_of(*state, 2.73, MERCER_ERROR_NUMERICAL);
    assert_succeeds(v.ctx, descend(&v, SEARCH_SCORING, NULL, 1000, &result));
    assert_close(v.x, M_E, 1e-5);
    assert_close(v.y, M_E, 1e-5);
    assert_true(v.calls == result.evaluations && v.calls < 30 && !result.stalled);
    v = valley_of(*state, INFINITY, MERCER_OK);
    assert_succeeds(v.ctx, descend(&v, SEARCH_SCORING, (double[]){2, 100}, 1000, &result));
    assert_close(log(v.y), M_LN2 * M_LN2, 1e-5);
    assert_true(v.on_bound[0] == 1 && v.on_bound[1] == 0);
    v = valley_of(*state, 1.5, MERCER_ERROR_NUMERICAL);
    assert_succeeds(v.ctx, descend(&v, SEARCH_SCORING, NULL, 1000, &result));
    assert_true(result.stalled && result.failures > 0 && v.x <= 1.5);
}

static void lengthens_steps_that_fall_short(void **state) {
    struct search_result result;
    struct valley v = valley_of(*state, INFINITY, MERCER_OK);
    v.exaggeration = 300;
    assert_succeeds(v.ctx, descend(&v, SEARCH_SCORING, NULL, 250, &result));
    assert_false(result.exhausted);
    assert_close(v.x, M_E, 1e-3);
}

static void gives_up_only_behind_its_rival(void **state) {
    const double elsewhere[] = {100, 100};
    struct search_result result;
    struct valley v = valley_of(*state, INFINITY, MERCER_OK);
    v.rival = (struct rival){.values = elsewhere, .objective = -1000};
    assert_succeeds(v.ctx, descend(&v, SEARCH_SCORING, NULL, 1000, &result));
    assert_true(v.calls == 2 && !result.stalled && !result.exhausted);
    v = valley_of(*state, INFINITY, MERCER_OK);
    v.rival = (struct rival){.values = elsewhere, .objective = 1000};
    assert_succeeds(v.ctx, descend(&v, SEARCH_SCORING, NULL, 1000, &result));
    assert_close(v.x, M_E, 1e-5);
}

static void names_the_bound_that_it_ends_on(void **state) {
    for (enum search_kind kind = SEARCH_GRADIENT; kind <= SEARCH_SMOOTH; kind++) {
        struct valley v = valley_of(*state, INFINITY, MERCER_OK);
        struct search_result result;
        assert_succeeds(v.ctx, descend(&v, kind, (double[]){2, 100}, 1000, &result));
        assert_close(v.x, 2, 1e-9);
        assert_close(log(v.y), M_LN2 * M_LN2, 1e-4);
        assert_true(v.on_bound[0] == 1 && v.on_bound[1] == 0);
    }
}

static void keeps_the_best_of_its_few_evaluations(void **state) {
    for (int64_t most = 1; most < 8; most++)
        for (enum search_kind kind = SEARCH_GRADIENT; kind <= SEARCH_ROUGH; kind++) {
            struct valley v = valley_of(*state, INFINITY, MERCER_OK);
            struct search_result result;
            assert_succeeds(v.ctx, descend(&v, kind, NULL, most, &result));
            assert_true(v.calls == most && result.exhausted);
            double least = v.least;
            double value = 0;
            assert_true(height(&v, &value, NULL));
            assert_close(value - v.ctx->rank, least, 1e-14);
        }
}

static void ends_on_a_bad_start_or_another_error(void **state) {
    struct search_result result;
    struct valley v = valley_of(*state, 0, MERCER_ERROR_NUMERICAL);
    assert_fails(v.ctx, descend(&v, SEARCH_GRADIENT, NULL, 99, &result), v.failure, "cliff");
    v = valley_of(*state, 1, MERCER_ERROR_RESOURCE);
    assert_fails(v.ctx, descend(&v, SEARCH_GRADIENT, NULL, 99, &result), v.failure, "cliff");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_minimum_beside_a_cliff),
        cmocka_unit_test(scores_in_few_steps_up_to_a_bound_or_a_cliff),
        cmocka_unit_test(lengthens_steps_that_fall_short),
        cmocka_unit_test(gives_up_only_behind_its_rival),
        cmocka_unit_test(names_the_bound_that_it_ends_on),
        cmocka_unit_test(keeps_the_best_of_its_few_evaluations),
        cmocka_unit_test(ends_on_a_bad_start_or_another_error),
    };
    return RUN_WITH_CONTEXT(tests);
}
