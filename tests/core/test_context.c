#include "support/support.h"

#include "core/collective.h"
#include "core/progress.h"

static void all_ranks_take_the_first_error(void **state) {
    context *ctx = *state;
    assert_succeeds(ctx, agree(ctx));
    if (ctx->rank == ctx->ranks / 2)
        fail(ctx, MERCER_ERROR_INPUT, "the first");
    if (ctx->rank >= ctx->ranks / 2)
        fail(ctx, MERCER_ERROR_NUMERICAL, "a later one");
    assert_fails(ctx, agree(ctx), MERCER_ERROR_INPUT, "the first");
    assert_succeeds(ctx, agree(ctx));
}

static void the_reason_travels_with_the_error(void **state) {
    context *ctx = *state;
    context alone = context_alone(ctx);
    if (ctx->rank == ctx->ranks - 1)
        fail_because(&alone, MERCER_REASON_FILE, "a full disk");
    adopt_error(ctx, &alone);
    bool agreed = agree(ctx);
    assert_int_equal(mercer_context_reason(ctx), MERCER_REASON_FILE);
    assert_fails(ctx, agreed, MERCER_ERROR_RESOURCE, "a full disk");
    assert_int_equal(mercer_context_reason(ctx), MERCER_REASON_NONE);
}

static void reductions_span_the_ranks(void **state) {
    context *ctx = *state;
    assert_close(total_across(ctx, ctx->rank + 1), 0.5 * ctx->ranks * (ctx->ranks + 1), 0);
    assert_close(largest_across(ctx, ctx->rank), ctx->ranks - 1, 0);
    assert_int_equal(count_across(ctx, INT64_C(1) << 40), (int64_t)ctx->ranks << 40);
}

static int stop_on_last_rank(void *user, const char *phase, double fraction) {
    const context *ctx = user;
    (void)phase;
    return fraction > 0.5 && ctx->rank == ctx->ranks - 1;
}

static void one_rank_stops_all(void **state) {
    context *ctx = *state;
    mercer_context_set_progress(ctx, stop_on_last_rank, ctx);
    assert_succeeds(ctx, progress_step(ctx, "counting", 0.25));
    assert_fails(ctx, progress_step(ctx, "counting", 0.75), MERCER_STOPPED, "counting");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_ranks_take_the_first_error),
        cmocka_unit_test(the_reason_travels_with_the_error),
        cmocka_unit_test(reductions_span_the_ranks),
        cmocka_unit_test(one_rank_stops_all),
    };
    return RUN_WITH_CONTEXT(tests);
}
