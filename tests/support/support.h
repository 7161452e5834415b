/* cmocka, and what tests of the library's insides share.
 *
 *     static void adds_up(void **state) {
 *         context *ctx = *state;
 *         assert_close(total_across(ctx, 1), ctx->ranks, 0);
 *     }
 *
 *     int main(void) {
 *         const struct CMUnitTest tests[] = {cmocka_unit_test(adds_up)};
 *         return RUN_WITH_CONTEXT(tests);
 *     }
 */
#ifndef MERCER_TESTS_SUPPORT_H
#define MERCER_TESTS_SUPPORT_H

#include "core/context.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* The name is the library's; tests use fail_msg(). */
#undef fail
#undef fail_msg
#define fail_msg(...) fail_test(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void fail_test(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Initialises MPI, gives each test a new context on all ranks as its state, and returns main()'s
 * result. On several ranks the first failure ends the job, as the others would wait for ever. An
 * argument that ScaLAPACK rejects fails the test. */
#define RUN_WITH_CONTEXT(tests) run_with_context(tests, COUNT_OF(tests))
int run_with_context(const struct CMUnitTest *tests, int64_t count);

/* |actual - expected| <= tolerance, which NaN never is. */
#define assert_close(actual, expected, tolerance)                                                  \
    check_close(actual, expected, tolerance, __FILE__, __LINE__)
void check_close(double actual, double expected, double tolerance, const char *file, int line);

/* `call` returned true; otherwise shows the context's message. */
#define assert_succeeds(ctx, call) ((call) ? (void)0 : fail_msg("%s: %s", #call, (ctx)->message))

/* `call` returned false with this status and a message that holds `words`. Forgives the error. */
#define assert_fails(ctx, call, status, words)                                                     \
    check_failure(ctx, call, status, words, __FILE__, __LINE__)
void check_failure(context *ctx, bool succeeded, mercer_status status, const char *words,
                   const char *file, int line);

#endif
