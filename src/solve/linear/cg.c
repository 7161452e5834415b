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
    double small[2 * CG_BLOCK * CG_BLOCK];
    bool indefinite;

    struct stage *stage;
    int64_t earlier; /* iterations, in earlier launches */
};

double cg_workspace_bytes(int64_t rows, int64_t columns) {
    return 4.0 * (double)rows * (double)min64(columns, CG_BLOCK) * sizeof(double);
}

/* Finds T such that T^T G T = I, by Gram-Schmidt in the inner product of the m x m Gram matrix G,
 * the longest remainder first. Returns T's number of columns, or -1 if G is not positive
 * semidefinite. It calls no library, so all ranks round alike, whatever their processors. */
static int64_t whiten(int64_t m, double *gram, double *t) {
    double scales[CG_BLOCK];
    double left[CG_BLOCK * CG_BLOCK] = {0}; /* what remains of each vector, in terms of all */
    for (int64_t j = 0; j < m; j++) {
        if (!(gram[j + j * m] >= 0) || isinf(gram[j + j * m]))
            return -1;
        left[j + j * m] = scales[j] = gram[j + j * m] > 0 ? 1 / sqrt(gram[j + j * m]) : 0;
    }
    for (int64_t j = 0; j < m; j++)
        for (int64_t i = j; i < m; i++)
            gram[i + j * m] = gram[j + i * m] = gram[i + j * m] * scales[i] * scales[j];
    for (int64_t kept = 0;; kept++) {
        int64_t best = 0;
        for (int64_t j = 0; j < m; j++) {
            if (!(gram[j + j * m] > -1e-3))
                return -1;
            best = gram[j + j * m] > gram[best + best * m] ? j : best;
        }
        if (kept == m || gram[best + best * m] <= 1e-11)
            return kept;
        double along[CG_BLOCK];
        double norm = sqrt(gram[best + best * m]);
        for (int64_t i = 0; i < m; i++) {
            t[i + kept * m] = left[i + best * m] / norm;
            along[i] = gram[i + best * m] / norm;
        }
        for (int64_t j = 0; j < m; j++)
            for (int64_t i = 0; i < m; i++) {
                left[i + j * m] -= along[j] * t[i + kept * m];
                gram[i + j * m] -= along[i] * along[j];
            }
    }
}

/* The fresh directions, conjugate to the last, and their images. */
static bool next_directions(struct iteration *it) {
    const struct cg_problem *problem = it->problem;
    int64_t n = it->layout->count;
    int64_t m = it->columns;
    if (!problem->preconditioner)
        memcpy(it->fresh, it->r, (size_t)(n * m) * sizeof *it->r);
    else if (!operator_apply(problem->preconditioner, EXACT, m, it->r, it->fresh))
        return false;
    if (it->count > 0) {
        inner_products(it->ctx, n, it->count, it->images, m, it->fresh, it->small);
        dense_multiply("NN", n, m, it->count, -1, it->directions, n, it->small, it->count, 1,
                       it->fresh, n);
    }
    return operator_apply(problem->a, AS_STORED, m, it->fresh, it->fresh_images);
}

/* One sum gives both the directions' Gram matrix and the residuals' parts along them. */
static void advance(struct iteration *it) {
    int64_t n = it->layout->count;
    int64_t m = it->columns;
    double *along = it->small + m * m;
    double t[CG_BLOCK * CG_BLOCK];
    double steps[CG_BLOCK * CG_BLOCK];
    memset(it->small, 0, sizeof it->small);
    dense_multiply("TN", m, m, n, 1, it->fresh, n, it->fresh_images, n, 1, it->small, m);
    dense_multiply("TN", m, m, n, 1, it->fresh, n, it->r, n, 1, along, m);
    sum_across(it->ctx, it->small, 2 * m * m);
    int64_t count = it->count = max64(whiten(m, it->small, t), 0);
    it->indefinite = count == 0;
    dense_multiply("NN", n, count, m, 1, it->fresh, n, t, m, 0, it->directions, n);
    dense_multiply("NN", n, count, m, 1, it->fresh_images, n, t, m, 0, it->images, n);
    dense_multiply("TN", count, m, m, 1, t, m, along, m, 0, steps, count);
    dense_multiply("NN", n, m, count, 1, it->directions, n, steps, count, 1, it->x, n);
    dense_multiply("NN", n, m, count, -1, it->images, n, steps, count, 1, it->r, n);
}

/* One sum gives the largest residual, and whether any rank has an error or is asked to stop. */
static double take_stock(const struct iteration *it, bool *calm) {
    int64_t n = it->layout->count;
    double sums[CG_BLOCK + 1] = {it->ctx->status != MERCER_OK || it->ctx->stop_requested};
    for (int64_t j = 0; j < it->columns; j++)
        for (int64_t i = j * n; i < (j + 1) * n; i++)
            sums[1 + j] += it->r[i] * it->r[i];
    sum_across(it->ctx, sums, 1 + it->columns);
    *calm = sums[0] == 0;
    double largest = 0;
    for (int64_t j = 1; j <= it->columns; j++)
        largest = isnan(sums[j]) ? INFINITY : fmax(largest, sqrt(sums[j]));
    return largest;
}

static double largest_residual(const struct iteration *it) {
    return take_stock(it, &(bool){false});
}

static bool find_residual(const struct iteration *it) {
    bool ok = operator_apply(it->problem->a, RECOMPUTED, it->columns, it->x, it->r);
    for (int64_t i = 0; ok && i < it->layout->count * it->columns; i++)
        it->r[i] = it->problem->b[i] - it->r[i];
    return ok;
}

/* By the recent rate. Early on, it is allowed half as much again for speeding up. */
static bool too_slow(const struct cg_problem *problem, int64_t step, double best, double earlier) {
    double rate = step > RATE_WINDOW ? log(earlier / best) / RATE_WINDOW : 0;
    double left = log(best / problem->tolerance);
    int64_t limit = problem->most + problem->overtime;
    if (step >= problem->most)
        return step >= limit || !(left <= rate * (double)(limit - step));
    return problem->give_up_early && step >= (int64_t)2 * RATE_WINDOW &&
           left > 1.5 * rate * (double)problem->most;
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
        it->ctx->repeating = step > 1;
        bool ok = next_directions(it);
        it->ctx->repeating = false;
        if (!ok)
            return false;
        advance(it);
        bool calm = true;
        double estimate = take_stock(it, &calm);
        if (!calm && !agree(it->ctx))
            return false;
        best = fmin(best, estimate);
        bool slow = too_slow(problem, step, best, history[step % RATE_WINDOW]);
        history[step % RATE_WINDOW] = best;
        outcome->iterations = it->earlier + step;
        offer(it, outcome->iterations, estimate);
        double done = log(best / start) / log(problem->tolerance / start);
        if (calm && !it->ctx->checkpoint)
            progress(it->ctx, "iterating", done);
        else if (!progress_step(it->ctx, "iterating", done))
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
