/* A program that never mentions MPI, in what looks like a launcher's job. */
#include "linalg/blas/core.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t count_environment(void) {
    int64_t count = 0;
    while (environ[count])
        count++;
    return count;
}

static void names_a_core_only_for_a_blas_that_needs_one(void **state) {
    (void)state;
    bool falls_back =
        strstr(blas_description(), "Prescott") || strstr(blas_description(), "Katmai");
    const char *core = mercer_blas_coretype();
    assert_true(!core || (falls_back && (!strcmp(core, "Haswell") || !strcmp(core, "SkylakeX"))));
}

static void fits_outside_any_job(void **state) {
    (void)state;
    setenv("PMIX_RANK", "5", 1);
    setenv("SLURM_STEP_ID", "0", 1);
    int64_t settings = count_environment();
    mercer_context *ctx = NULL, *second = NULL;
    assert_int_equal(mercer_context_create_alone(&ctx), MERCER_OK);
    assert_int_equal(mercer_context_create_alone(&second), MERCER_OK);
    assert_int_equal(count_environment(), settings);
    assert_string_equal(getenv("PMIX_RANK"), "5");

    const double x[] = {0, 1};
    mercer_options *opts = NULL;
    mercer_table *table = NULL;
    mercer_options_create(ctx, "psd", &opts);
    mercer_table_create(ctx, 2, &table);
    mercer_table_set_features(table, 1, x, 1, 1);
    assert_int_equal(mercer_run_table(opts, table, NULL, 0, 0), MERCER_OK);
    double ranks = 0;
    mercer_context_number(ctx, "ranks", 0, &ranks);
    assert_close(ranks, 1, 0);
    mercer_table_destroy(table);
    mercer_options_destroy(opts);
    mercer_context_destroy(second);
    mercer_context_destroy(ctx);
}

static void lists_the_kernels_without_a_context(void **state) {
    (void)state;
    assert_string_equal(mercer_kernel_name(0), "rbf");
    assert_null(mercer_kernel_name(1000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_the_kernels_without_a_context),
        cmocka_unit_test(fits_outside_any_job),
        cmocka_unit_test(names_a_core_only_for_a_blas_that_needs_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
