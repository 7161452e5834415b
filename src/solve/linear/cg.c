/* Each step makes the preconditioned residuals conjugate to the last directions, and then
 * orthonormal in the operator's inner product. Directions that have become dependent are dropped,
 * so equal or already solved columns cause no breakdown. */
#include "solve/linear/cg.h"

#include "checkpoint/checkpoint.h"
#include "core/collective.h"
#include "core/progress.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RATE_WINDOW = 12 };

/* Loose, as a saved x is only a start, and is judged by its true residual. */
static const double KEY_TOLERANCE = 1e-7;

struct iteration {
    const struct cg_problem *problem;
    context *ctx;
    const struct layout *layout;
    int64_t columns;
    double *x, *r;
    int64_t count;                /* of directions */
    double *directions, *images;  /* P with P^T A P = I, and A P */
    double *fresh, *fresh_images; /* the next ones, before they are made orthonormal */
    double small[CG_BLOCK * CG_BLOCK];
    bool indefinite;

    struct stage *stage;
    int64_t earlier; /* iterations, in earlier launches */
};

double cg_workspace_bytes(int64_t rows, int64_t columns) {
    return 4.0 * (double)rows * (double)min64(columns, CG_BLOCK) * sizeof(double);
}

/* Overwrites the m x m Gram matrix G with T such that T^T G T = I. Returns its number of columns,
 * or -1 if G is not positive semidefinite. */
static int64_t whiten(context *ctx, int64_t m, double *gram) {
    double scales[CG_BLOCK];
    double values[CG_BLOCK];
    for (int64_t j = 0; j < m; j++) {
        if (!(gram[j + j * m] >= 0))
            return -1;
        scales[j] = gram[j + j * m] > 0 ? 1 / sqrt(gram[j + j * m]) : 0;
    }
    for (int64_t j = 0; j < m; j++)
        for (int64_t i = 0; i < m; i++)
            gram[i + j * m] *= scales[i] * scales[j];
    if (!dense_eigen(ctx, m, gram, values) || values[0] < -1e-3)
        return -1;
    int64_t kept = 0;
    for (int64_t j = 0; j < m; j++) {
        if (values[j] <= 1e-12 * values[m - 1])
            continue;
        for (int64_t i = 0; i < m; i++)
            gram[i + kept * m] = gram[i + j * m] * scales[i] / sqrt(values[j]);
        kept++;
    }
    return kept;
}

static bool next_directions(struct iteration *it) {
    const struct cg_problem *problem = it->problem;
    context *ctx = it->ctx;
    int64_t n = it->layout->count;
    int64_t m = it->columns;
    if (!problem->preconditioner)
        memcpy(it->fresh, it->r, (size_t)(n * m) * sizeof *it->r);
    else if (!operator_apply(problem->preconditioner, EXACT, m, it->r, it->fresh))
        return false;
    if (it->count > 0) {
        inner_products(ctx, n, it->count, it->images, m, it->fresh, it->small);
        dense_multiply("NN", n, m, it->count, -1, it->directions, n, it->small, it->count, 1,
                       it->fresh, n);
    }
    if (!operator_apply(problem->a, AS_STORED, m, it->fresh, it->fresh_images))
        return false;
    inner_products(ctx, n, m, it->fresh, m, it->fresh_images, it->small);
    it->count = ctx->rank == 0 ? whiten(ctx, m, it->small) : 0;
    broadcast(ctx, &it->count, sizeof it->count, 0);
    broadcast(ctx, it->small, m * m * (int64_t)sizeof *it->small, 0);
    it->indefinite = it->count <= 0;
    it->count = max64(it->count, 0);
    dense_multiply("NN", n, it->count, m, 1, it->fresh, n, it->small, m, 0, it->directions, n);
    dense_multiply("NN", n, it->count, m, 1, it->fresh_images, n, it->small, m, 0, it->images, n);
    return agree(ctx);
}

static void advance(struct iteration *it) {
    int64_t n = it->layout->count;
    inner_products(it->ctx, n, it->count, it->directions, it->columns, it->r, it->small);
    dense_multiply("NN", n, it->columns, it->count, 1, it->directions, n, it->small, it->count, 1,
                   it->x, n);
    dense_multiply("NN", n, it->columns, it->count, -1, it->images, n, it->small, it->count, 1,
                   it->r, n);
}

static double largest_residual(const struct iteration *it) {
    double norms[CG_BLOCK];
    double largest = 0;
    column_norms(it->ctx, it->layout->count, it->columns, it->r, norms);
    for (int64_t j = 0; j < it->columns; j++)
        largest = isnan(norms[j]) ? INFINITY : fmax(largest, norms[j]);
    return largest;
}

static bool find_residual(const struct iteration *it) {
    bool ok = operator_apply(it->problem->a, RECOMPUTED, it->columns, it->x, it->r);
    for (int64_t i = 0; ok && i < it->layout->count * it->columns; i++)
        it->r[i] = it->problem->b[i] - it->r[i];
    return ok;
}

/* Would the recent rate, with half as much again for speeding up, miss the limit? */
static bool hopeless(const struct cg_problem *problem, int64_t step, double best, double earlier) {
    double rate = log(earlier / best) / RATE_WINDOW;
    return problem->give_up_early && step >= (int64_t)2 * RATE_WINDOW &&
           log(best / problem->tolerance) > 1.5 * rate * (double)problem->most;
}

static void offer(const struct iteration *it, int64_t iterations, double residual) {
    if (!it->stage)
        return;
    json_object_set_new(it->stage->entry, "iterations", json_integer(iterations));
    json_object_set_new(it->stage->entry, "residual", json_real(fmin(residual, DBL_MAX)));
    stage_offer(it->stage, it->layout, it->columns, it->x);
}

/* Starts from a saved x, unless it is worse than the start and than it was, as one of another
 * operator would be. The directions are not saved, which costs some iterations. */
static bool resume(struct iteration *it, struct cg_outcome *outcome) {
    const struct cg_problem *problem = it->problem;
    if (!problem->checkpointed || !checkpoint_active(it->ctx))
        return true;
    struct stage_key key = {.kind = "iterate"};
    snprintf(key.label, sizeof key.label, "%lld x %lld", (long long)it->layout->total,
             (long long)it->columns);
    key_add_array(it->ctx, &key, it->layout, it->columns, it->r, KEY_TOLERANCE);
    it->stage = stage_begin(it->ctx, &key);
    if (it->stage)
        it->stage->phase = "iterating";
    if (!it->stage || stage_saved_columns(it->stage) != it->columns)
        return true;
    struct iteration saved = *it;
    saved.x = it->fresh;
    saved.r = it->fresh_images;
    if (!stage_load(it->stage, it->layout, it->columns, saved.x) || !find_residual(&saved))
        return false;
    double residual = largest_residual(&saved);
    double expected = json_number_value(json_object_get(it->stage->entry, "residual"));
    if (!(residual < fmax(outcome->residual, 1.1 * expected)))
        return true;
    size_t bytes = (size_t)(it->layout->count * it->columns) * sizeof *it->x;
    memcpy(it->x, saved.x, bytes);
    memcpy(it->r, saved.r, bytes);
    outcome->residual = residual;
    outcome->iterations = it->earlier = json_field(it->stage->entry, "iterations");
    char what[64];
    snprintf(what, sizeof what, "%lld iteration%s, at a residual of %.2g", (long long)it->earlier,
             it->earlier == 1 ? "" : "s", residual);
    stage_resumed(it->stage, 0, what);
    return true;
}

static bool iterate(struct iteration *it, struct cg_outcome *outcome) {
    const struct cg_problem *problem = it->problem;
    double start = outcome->residual;
    double best = INFINITY;
    double history[RATE_WINDOW] = {0};
    int setbacks = 0;
    for (int64_t step = 1;; step++) {
        if (!next_directions(it))
            return false;
        if (!it->indefinite)
            advance(it);
        double estimate = largest_residual(it);
        best = fmin(best, estimate);
        bool slow =
            step >= problem->most || hopeless(problem, step, best, history[step % RATE_WINDOW]);
        history[step % RATE_WINDOW] = best;
        outcome->iterations = it->earlier + step;
        offer(it, outcome->iterations, estimate);
        if (!progress_step(it->ctx, "iterating",
                           log(best / start) / log(problem->tolerance / start)))
            return false;
        if (!slow && !it->indefinite &&
            estimate > fmax(0.9 * problem->tolerance, problem->trust * outcome->residual))
            continue;
        double before = outcome->residual;
        if (!find_residual(it))
            return false;
        best = outcome->residual = largest_residual(it);
        setbacks += !(best < before / 2);
        if (best > 2 * estimate) /* the directions belong to a residual that was not the true one */
            it->count = 0;
        if (best <= problem->tolerance)
            return true;
        outcome->end = it->indefinite ? CG_INDEFINITE : slow ? CG_TOO_SLOW : CG_STALLED;
        if (it->indefinite || slow || setbacks >= 2)
            return true;
        outcome->end = CG_CONVERGED;
    }
}

bool cg_solve(const struct cg_problem *problem, int64_t columns, double *x, double *r,
              struct cg_outcome *outcome) {
    struct pool pool = {.ctx = operator_context(problem->a)};
    const struct layout *layout = operator_layout(problem->a);
    int64_t size = layout->count * columns;
    struct iteration it = {.problem = problem,
                           .ctx = pool.ctx,
                           .layout = layout,
                           .columns = columns,
                           .x = x,
                           .r = r,
                           .directions = NEW(&pool, size, double),
                           .images = NEW(&pool, size, double),
                           .fresh = NEW(&pool, size, double),
                           .fresh_images = NEW(&pool, size, double)};
    memset(x, 0, (size_t)size * sizeof *x);
    memcpy(r, problem->b, (size_t)size * sizeof *r);
    *outcome = (struct cg_outcome){.end = CG_CONVERGED, .residual = largest_residual(&it)};
    bool ok =
        agree(pool.ctx) && resume(&it, outcome) &&
        (outcome->residual <= problem->tolerance ? find_residual(&it) : iterate(&it, outcome));
    if (ok && outcome->end == CG_CONVERGED)
        stage_finish(it.stage, layout, columns, x);
    else
        stage_end(it.stage);
    pool_release(&pool);
    return ok;
}
