#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail_test(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _fail(file, line);
    abort();
}

void check_close(double actual, double expected, double tolerance, const char *file, int line) {
    if (actual != expected && !(fabs(actual - expected) <= tolerance))
        fail_test(file, line, "%.17g is not within %g of %.17g", actual, tolerance, expected);
}

void check_failure(context *ctx, bool succeeded, mercer_status status, const char *words,
                   const char *file, int line) {
    if (succeeded || ctx->status != status || !strstr(ctx->message, words))
        fail_test(file, line, "expected status %d and \"%s\", but got %s, status %d and \"%s\"",
                  status, words, succeeded ? "true" : "false", ctx->status, ctx->message);
    clear_error(ctx);
}

/* ScaLAPACK's own version prints and carries on. */
MERCER_API void pxerbla_(const int *grid, const char *routine, const int *argument, size_t length) {
    (void)grid;
    fail_msg("%.*s rejects its argument %d", (int)length, routine, *argument);
}

static int create_context(void **state) {
    context *ctx = NULL;
    mercer_status status = mercer_context_create(MPI_COMM_WORLD, &ctx);
    *state = ctx;
    return (int)status;
}

static int destroy_context(void **state) {
    mercer_context_destroy(*state);
    return 0;
}

int run_with_context(const struct CMUnitTest *tests, int64_t count) {
    int provided = 0, rank = 0, ranks = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1)
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    struct CMUnitTest *prepared = calloc((size_t)count, sizeof *prepared);
    if (!prepared || (rank != 0 && !freopen("/dev/null", "w", stdout)))
        abort();
    for (int64_t i = 0; i < count; i++) {
        prepared[i] = tests[i];
        if (!tests[i].setup_func && !tests[i].teardown_func) {
            prepared[i].setup_func = create_context;
            prepared[i].teardown_func = destroy_context;
        }
    }
    int failed = _cmocka_run_group_tests("tests", prepared, (size_t)count, NULL, NULL);
    free(prepared);
    MPI_Finalize();
    return failed != 0;
}
