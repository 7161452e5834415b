/* Block conjugate gradients for A X = B with a preconditioner M. A step takes Z = M R, makes it
 * conjugate to the last directions P by Z -= P (A P)^T Z, and finds T with (Z T)^T A (Z T) = I.
 * Then
 *
 *     P = Z T,    X += P P^T R,    R -= A P P^T R.
 *
 * T drops dependent directions, so equal or already solved columns cause no breakdown. */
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
static int64_t orthonormalise_gram(int64_t m, double *gram, double *t) {
    double scales[CG_BLOCK];
    double remainders[CG_BLOCK * CG_BLOCK] = {0}; /* what remains of each vector, in terms of all */
    for (int64_t j = 0; j < m; j++) {
        if (!(gram[j + j * m] >= 0) || isinf(gram[j + j * m]))
            return -1;
        scales[j] = gram[j + j * m] > 0 ? 1 / sqrt(gram[j + j * m]) : 0;
        remainders[j + j * m] = scales[j];
    }
    for (int64_t j = 0; j < m; j++)
        for (int64_t i = j; i < m; i++) {
            gram[i + j * m] = gram[i + j * m] * scales[i] * scales[j];
            gram[j + i * m] = gram[i + j * m];
        }
    for (int64_t kept = 0;; kept++) {
        int64_t best = 0;
        for (int64_t j = 0; j < m; j++) {
            if (!(gram[j + j * m] > -1e-3))
                return -1;
            if (gram[j + j * m] > gram[best + best * m])
                best = j;
        }
        if (kept == m || gram[best + best * m] <= 1e-11)
            return kept;
        double along[CG_BLOCK];
        double norm = sqrt(gram[best + best * m]);
        for (int64_t i = 0; i < m; i++) {
            t[i + kept * m] = remainders[i + best * m] / norm;
            along[i] = gram[i + best * m] / norm;
        }
        for (int64_t j = 0; j < m; j++)
            for (int64_t i = 0; i < m; i++) {
                remainders[i + j * m] -= along[j] * t[i + kept * m];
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
    int64_t count = max64(orthonormalise_gram(m, it->small, t), 0);
    it->count = count;
    it->indefinite = count == 0;
    dense_multiply("NN", n, count, m, 1, it->fresh, n, t, m, 0, it->directions, n);
    dense_multiply("NN", n, count, m, 1, it->fresh_images, n, t, m, 0, it->images, n);
    dense_multiply("TN", count, m, m, 1, t, m, along, m, 0, steps, count);
    dense_multiply("NN", n, m, count, 1, it->directions, n, steps, count, 1, it->x, n);
    dense_multiply("NN", n, m, count, -1, it->images, n, steps, count, 1, it->r, n);
}

struct step_status {
    double residual;  /* the largest */
    bool interrupted; /* some rank has an error, or is asked to stop */
};

/* One sum gives both. */
static struct step_status step_status(const struct iteration *it) {
    int64_t n = it->layout->count;
    double sums[CG_BLOCK + 1] = {0};
    if (it->ctx->status != MERCER_OK || it->ctx->stop_requested)
        sums[0] = 1;
    for (int64_t j = 0; j < it->columns; j++)
        for (int64_t i = j * n; i < (j + 1) * n; i++)
            sums[1 + j] += it->r[i] * it->r[i];
    sum_across(it->ctx, sums, 1 + it->columns);
    double largest = 0;
    for (int64_t j = 1; j <= it->columns; j++)
        largest = isnan(sums[j]) ? INFINITY : fmax(largest, sqrt(sums[j]));
    return (struct step_status){.residual = largest, .interrupted = sums[0] != 0};
}

static double largest_residual(const struct iteration *it) {
    return step_status(it).residual;
}

static bool find_residual(const struct iteration *it) {
    bool ok = operator_apply(it->problem->a, CHECKING, it->columns, it->x, it->r);
    for (int64_t i = 0; ok && i < it->layout->count * it->columns; i++)
        it->r[i] = it->problem->b[i] - it->r[i];
    return ok;
}

/* By the recent rate. Early on, it is allowed half as much again for speeding up. */
static bool too_slow(const struct cg_stopping *stopping, int64_t step, double best,
                     double earlier) {
    double rate = step > RATE_WINDOW ? log(earlier / best) / RATE_WINDOW : 0;
    double to_go = log(best / stopping->tolerance);
    int64_t limit = stopping->max_iterations + stopping->extra_iterations;
    if (step >= stopping->max_iterations)
        return step >= limit || !(to_go <= rate * (double)(limit - step));
    return stopping->give_up_early && step >= (int64_t)2 * RATE_WINDOW &&
           to_go > 1.5 * rate * (double)stopping->max_iterations;
}

static void offer_to_checkpoint(const struct iteration *it, int64_t iterations, double residual) {
    if (!it->stage)
        return;
    json_object_set_new(it->stage->entry, "iterations", json_integer(iterations));
    json_object_set_new(it->stage->entry, "residual", json_real(fmin(residual, DBL_MAX)));
    stage_offer(it->stage, it->layout, it->columns, it->x);
}

/* Starts from a saved x, unless its residual is larger than both that of zeros and the one saved
 * with it, as it would be for another operator. The directions are not saved, which costs some
 * iterations. */
static bool resume(struct iteration *it, struct cg_outcome *outcome) {
    const struct cg_problem *problem = it->problem;
    if (!problem->checkpointed || !checkpoint_active(it->ctx))
        return true;
    struct stage_key key = {.kind = "iterate"};
    snprintf(key.label, sizeof key.label, "%lld x %lld", (long long)it->layout->total,
             (long long)it->columns);
    key_add_array(it->ctx, &key, it->layout, it->columns, it->r, KEY_TOLERANCE);
    it->stage = stage_begin(it->ctx, &key);
    if (!it->stage)
        return true;
    it->stage->phase = "iterating";
    if (stage_saved_columns(it->stage) != it->columns)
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
    it->earlier = json_field(it->stage->entry, "iterations");
    outcome->iterations = it->earlier;
    char what[64];
    snprintf(what, sizeof what, "%lld iteration%s, at a residual of %.2g", (long long)it->earlier,
             it->earlier == 1 ? "" : "s", residual);
    stage_resumed(it->stage, 0, what);
    return true;
}

static bool try_guess(const struct iteration *it, struct cg_outcome *outcome) {
    size_t bytes = (size_t)(it->layout->count * it->columns) * sizeof *it->x;
    struct iteration guessed = *it;
    guessed.x = memcpy(it->fresh, it->problem->guess, bytes);
    guessed.r = it->fresh_images;
    if (!find_residual(&guessed))
        return false;
    double residual = largest_residual(&guessed);
    if (residual < outcome->residual) {
        memcpy(it->x, guessed.x, bytes);
        memcpy(it->r, guessed.r, bytes);
        outcome->residual = residual;
    }
    return true;
}

/* The ranks need not meet for it, unless one is interrupted or a checkpoint may be due. */
static bool report_progress(const struct iteration *it, bool interrupted, double done) {
    if (interrupted || it->ctx->checkpoint)
        return progress_step(it->ctx, "iterating", done);
    progress(it->ctx, "iterating", done);
    return true;
}

/* Why to stop short of the tolerance, or CG_CONVERGED to go on. A setback is a check at which the
 * true residual had not halved. */
static enum cg_end reason_to_stop(const struct iteration *it, bool slow, int setbacks) {
    if (it->indefinite)
        return CG_INDEFINITE;
    if (slow)
        return CG_TOO_SLOW;
    return setbacks >= 2 ? CG_STALLED : CG_CONVERGED;
}

static bool iterate(struct iteration *it, struct cg_outcome *outcome) {
    const struct cg_stopping *stopping = &it->problem->stopping;
    double start = outcome->residual;
    double best = INFINITY;
    double history[RATE_WINDOW] = {0};
    int setbacks = 0;
    for (int64_t step = 1; outcome->end == CG_CONVERGED; step++) {
        it->ctx->repeating = step > 1;
        bool ok = next_directions(it);
        it->ctx->repeating = false;
        if (!ok)
            return false;
        advance(it);
        struct step_status status = step_status(it);
        if (status.interrupted && !agree(it->ctx))
            return false;
        best = fmin(best, status.residual);
        bool slow = too_slow(stopping, step, best, history[step % RATE_WINDOW]);
        history[step % RATE_WINDOW] = best;
        outcome->iterations = it->earlier + step;
        offer_to_checkpoint(it, outcome->iterations, status.residual);
        double done = log(best / start) / log(stopping->tolerance / start);
        if (!report_progress(it, status.interrupted, done))
            return false;

        double last_checked = outcome->residual;
        double check_at = fmax(0.9 * stopping->tolerance, stopping->check_factor * last_checked);
        if (!slow && !it->indefinite && status.residual > check_at)
            continue;
        if (!find_residual(it))
            return false;
        outcome->residual = largest_residual(it);
        if (outcome->residual <= stopping->tolerance)
            return true;
        best = outcome->residual;
        if (!(best < last_checked / 2))
            setbacks++;
        if (best > 2 * status.residual)
            it->count = 0; /* the directions belong to a residual that was not the true one */
        outcome->end = reason_to_stop(it, slow, setbacks);
    }
    return true;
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
    bool ok = agree(pool.ctx) && resume(&it, outcome);
    if (problem->guess && it.earlier == 0)
        ok = ok && try_guess(&it, outcome);
    if (outcome->residual <= problem->stopping.tolerance)
        ok = ok && find_residual(&it);
    else
        ok = ok && iterate(&it, outcome);
    if (ok && outcome->end == CG_CONVERGED)
        stage_finish(it.stage, layout, columns, x);
    else
        stage_end(it.stage);
    pool_release(&pool);
    return ok;
}
