#include "support/matrices.h"
#include "support/support.h"

#include "checkpoint/checkpoint.h"
#include "core/collective.h"
#include "core/report.h"
#include "linalg/factor/cholesky.h"
#include "support/stopping.h"

#include <math.h>
#include <signal.h>
#include <sys/resource.h>

/* The covariance rho^|i - j| of an autoregression has a factor in closed form. */
enum { ORDER = 1100 };
static const double RHO = 0.9;
static const double UNTOUCHED = 7;
static const double AT_EVERY_STEP = 1e-9, NEVER = 1e9;

struct launch {
    int grid_rows;
    int64_t block;
    enum precision precision;
    double rho, interval;
    int64_t stop_at;
    bool keep; /* the checkpoint, even after success */

    bool resumed;
    double spared_flops;
};

static void visit(const struct matrix *a, double rho, bool write) {
    double powers[ORDER];
    for (int k = 0; k < ORDER; k++)
        powers[k] = k < 200 ? pow(rho, k) : 0;
    double worst = 0;
    for (int64_t j = 0; j < a->local_columns; j++) {
        int64_t column = cycle_global(a->column_cycle, j);
        double scale = write || column == 0 ? 1 : sqrt(1 - rho * rho);
        for (int64_t i = 0; i < a->local_rows; i++) {
            int64_t row = cycle_global(a->row_cycle, i);
            double value = row < column ? UNTOUCHED : scale * powers[row - column];
            void *entry = matrix_at(a, i, j);
            if (write && a->precision == SINGLE)
                *(float *)entry = (float)value;
            else if (write)
                *(double *)entry = value;
            double actual = a->precision == SINGLE ? *(float *)entry : *(double *)entry;
            worst = isnan(actual) ? INFINITY : fmax(worst, fabs(actual - value));
        }
    }
    assert_close(worst, 0, a->precision == SINGLE ? 1e-4 : 1e-8); /* 0.9^200 is cut off */
}

static bool factor(context *ctx, struct launch *launch) {
    struct pool pool = {.ctx = ctx};
    struct stopper stopper = {.phase = "factoring", .stop_at = launch->stop_at};
    struct checkpoint_settings settings = {
        .directory = checkpoint_directory(ctx), .interval = launch->interval, .deadline = INFINITY};
    struct grid grid;
    struct matrix a;
    int64_t bad_row = 0;
    ctx->grid_rows = launch->grid_rows;
    stopper_attach(ctx, &stopper);
    assert_succeeds(ctx, grid_create(ctx, &grid) && checkpoint_open(ctx, &settings) &&
                             create_matrix(&pool, &grid, ORDER, ORDER, launch->block,
                                           launch->precision, STORE_LOWER, &a));
    visit(&a, launch->rho, true);
    bool ok = cholesky_factor(&a, &bad_row);
    if (ok)
        visit(&a, launch->rho, false);
    launch->resumed = json_is_true(report_get(ctx, "resumed"));
    launch->spared_flops = checkpoint_spared_flops(ctx);
    checkpoint_close(ctx, ok && !launch->keep);
    mercer_context_set_progress(ctx, NULL, NULL);
    pool_release(&pool);
    grid_destroy(&grid);
    return ok;
}

static double flops_of_columns(double k) {
    double flops = 0;
    for (int j = 0; j < k; j++)
        flops += 2.0 * (j + 0.5) * (ORDER - j - 0.5);
    return flops;
}

/* 480 columns are saved, of which blocks of 50 can use 450; then 950, of which 7 can use 945. */
static void resumes_on_other_grids_and_blocks(void **state) {
    context *ctx = *state;
    for (enum precision precision = SINGLE; precision <= DOUBLE; precision += SINGLE) {
        struct launch first = {0, 48, precision, RHO, NEVER, .stop_at = 2};
        struct launch second = {ctx->ranks, 50, precision, RHO, NEVER, .stop_at = 2};
        struct launch third = {precision == SINGLE, 7, precision, RHO, NEVER, .stop_at = 0};
        assert_fails(ctx, factor(ctx, &first), MERCER_STOPPED, "to resume");
        assert_false(first.resumed);
        assert_fails(ctx, factor(ctx, &second), MERCER_STOPPED, "to resume");
        assert_close(second.spared_flops / flops_of_columns(450), 1, 1e-5);
        assert_succeeds(ctx, factor(ctx, &third));
        assert_close(third.spared_flops / flops_of_columns(945), 1, 1e-5);
        assert_int_equal(checkpoint_file_count(ctx), 0);
    }
}

static void loads_a_whole_factor_with_empty_ranks(void **state) {
    context *ctx = *state;
    struct launch first = {ctx->ranks, 600, DOUBLE, RHO, AT_EVERY_STEP, .keep = true};
    struct launch second = {0, 2000, DOUBLE, RHO, NEVER, .stop_at = 0};
    assert_succeeds(ctx, factor(ctx, &first));
    assert_int_equal(checkpoint_file_count(ctx), 3);
    assert_succeeds(ctx, factor(ctx, &second));
    assert_close(second.spared_flops / flops_of_columns(ORDER), 1, 1e-5);
}

static void takes_only_the_same_matrix(void **state) {
    context *ctx = *state;
    struct launch first = {0, 64, DOUBLE, RHO, NEVER, .stop_at = 2};
    struct launch other = {0, 64, DOUBLE, RHO + 1e-12, NEVER, .keep = true};
    struct launch single = {0, 64, SINGLE, RHO, NEVER, .keep = true};
    struct launch rounded = {0, 64, DOUBLE, nextafter(RHO, 1), NEVER, .stop_at = 0};
    assert_fails(ctx, factor(ctx, &first), MERCER_STOPPED, "to resume");
    assert_succeeds(ctx, factor(ctx, &other) && factor(ctx, &single) && factor(ctx, &rounded));
    assert_false(other.resumed || single.resumed);
    assert_true(rounded.resumed);
}

static void count_warning(void *user, mercer_log_kind kind, const char *line) {
    (void)line;
    *(int64_t *)user += kind == MERCER_LOG_WARNING;
}

static void outlives_a_full_disk(void **state) {
    context *ctx = *state;
    struct launch first = {0, 64, DOUBLE, RHO, NEVER, .stop_at = 2};
    struct launch stopped = {0, 64, DOUBLE, RHO, NEVER, .stop_at = 2};
    struct launch cramped = {0, 64, DOUBLE, RHO, AT_EVERY_STEP, .keep = true};
    struct launch last = {0, 64, DOUBLE, RHO, NEVER, .stop_at = 0};
    assert_fails(ctx, factor(ctx, &first), MERCER_STOPPED, "to resume");
    struct rlimit usual;
    int64_t warnings = 0;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max});
    assert_fails(ctx, factor(ctx, &stopped), MERCER_STOPPED, "saving failed");
    mercer_context_set_log(ctx, count_warning, &warnings);
    assert_succeeds(ctx, factor(ctx, &cramped));
    mercer_context_set_log(ctx, NULL, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(count_across(ctx, warnings), 1);
    assert_int_equal(checkpoint_file_count(ctx), 2);
    assert_succeeds(ctx, factor(ctx, &last));
    assert_close(last.spared_flops / flops_of_columns(512), 1, 1e-5);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(resumes_on_other_grids_and_blocks),
                                       cmocka_unit_test(loads_a_whole_factor_with_empty_ranks),
                                       cmocka_unit_test(takes_only_the_same_matrix),
                                       cmocka_unit_test(outlives_a_full_disk)};
    return RUN_WITH_CONTEXT(tests);
}
