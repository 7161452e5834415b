/* The Krylov solver on diag(1, ..., n), stopped on all ranks and resumed on one fewer. */
#include "support/support.h"

#include "checkpoint/checkpoint.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "operator/gram.h"
#include "operator/wrappers.h"
#include "solve/eigen/krylov_resume.h"
#include "support/stopping.h"

#include <math.h>

enum { ORDER = 401, PAIRS = 3, LATER_PHASE = -1 };

struct launch {
    int64_t steps, iterations; /* of this launch, and of all */
};

static struct launch launch(context *ctx, const char *directory, int64_t stop_at) {
    struct pool pool = {.ctx = ctx};
    struct layout layout;
    memory_set_budget(ctx, 0);
    assert_succeeds(ctx, layout_even(&pool, ORDER, &layout));
    double *zeros = NEW(&pool, ORDER, double);
    double *diagonal = NEW(&pool, ORDER, double);
    for (int64_t i = 0; i < layout.count; i++)
        diagonal[i] = (double)(layout.first + i + 1);
    struct grid grid;
    struct kernel kernel;
    struct schema schema = {.kind = &dense_points, .feature_count = 1};
    struct points points = points_of_doubles(layout.count, 1, zeros);
    assert_succeeds(ctx, grid_create(ctx, &grid) && kernel_parse(ctx, "linear", &kernel) &&
                             kernel_bind(&kernel, &schema, &layout, &points));
    struct linear_operator *gram = gram_create(&grid, &kernel, &layout, &points);
    struct linear_operator *op = operator_scaled(&pool, gram, zeros, diagonal);
    struct krylov_request request = {PAIRS, .tolerance = 1e-12, .max_iterations = 500};
    struct krylov_result result = {NEW(&pool, PAIRS, double),
                                   .vectors = NEW(&pool, PAIRS * layout.count, double)};
    struct stopper stopper = {.phase = KRYLOV_PHASE, .stop_at = stop_at};
    stopper_attach(ctx, &stopper);
    bool ok =
        checkpoint_open(ctx, &(struct checkpoint_settings){directory, .deadline = INFINITY}) &&
        krylov_solve(op, &request, &result);
    ctx->stop_requested = stop_at == LATER_PHASE;
    ok = ok && progress_step(ctx, "later", 0);
    checkpoint_close(ctx, ok);
    mercer_context_set_progress(ctx, NULL, NULL);
    if (stop_at)
        assert_fails(ctx, ok, MERCER_STOPPED, "to resume");
    else
        assert_succeeds(ctx, ok && result.converged);
    for (int64_t j = 0; ok && j < PAIRS; j++) {
        assert_close(result.values[j], (double)(ORDER - j), 1e-10);
        for (int64_t i = 0; i < layout.count; i++)
            assert_close(fabs(result.vectors[i + j * layout.count]),
                         layout.first + i == ORDER - 1 - j, 1e-9);
    }
    gram_release(&gram);
    kernel_release(&kernel);
    grid_destroy(&grid);
    pool_release(&pool);
    return (struct launch){stopper.steps, result.iterations};
}

/* The basis is first cut back after 21 steps. */
static void no_step_is_repeated(void **state) {
    context *ctx = *state;
    const char *directory = checkpoint_directory(ctx);
    struct launch whole = launch(ctx, directory, 0);
    MPI_Comm fewer = MPI_COMM_NULL;
    context *smaller = NULL;
    bool stays = ctx->rank == 0 || ctx->rank < ctx->ranks - 1;
    MPI_Comm_split(ctx->comm, stays ? 0 : MPI_UNDEFINED, ctx->rank, &fewer);
    if (stays)
        assert_int_equal(mercer_context_create(fewer, &smaller), MERCER_OK);
    const int64_t stops[] = {2, 22, 25, LATER_PHASE};
    for (int64_t k = 0; k < COUNT_OF(stops); k++) {
        launch(ctx, directory, stops[k]);
        if (stays) {
            struct launch resumed = launch(smaller, directory, 0);
            assert_int_equal(resumed.iterations, whole.iterations);
            assert_int_equal(resumed.steps,
                             stops[k] == LATER_PHASE ? 0 : whole.steps - (stops[k] - 1));
        }
        assert_int_equal(checkpoint_file_count(ctx), 0);
    }
    mercer_context_destroy(smaller);
    if (stays)
        MPI_Comm_free(&fewer);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_step_is_repeated)};
    return RUN_WITH_CONTEXT(tests);
}
