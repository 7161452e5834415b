/* --optimize: the kernel's parameters by held-out error. One target's lambda is searched with them,
 * at a Cholesky factor a step. Several targets each take their best lambda at every step, and so
 * does an indefinite kernel, whose spectrum says how small a lambda is safe. The slope of that
 * least error is then the slope with those lambdas held fixed. */
#include "methods/ridge/krr.h"

#include "core/memory/memory.h"
#include "core/report.h"
#include "select/lengths.h"
#include "select/path/validation.h"
#include "select/tuning.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { BASE_STEPS = 40, STEPS_PER_PARAMETER = 30 };

struct krr_tuning {
    struct tuning tuning;
    struct krr_task *task;
    struct candidates candidates;
    int64_t kernel_count; /* lambda may follow the kernel's parameters */
    double **parameters;  /* the kernel's */
};

bool krr_tunes_by_path(const struct krr_settings *krr, const struct kernel *kernel,
                       bool several_targets) {
    return krr_lambda_may_move(krr) && (several_targets || kernel_may_be_indefinite(kernel));
}

/* With one parameter the slopes save nothing, and with very many folds and targets they cost more
 * than they save. */
struct estimate krr_slopes_estimate(const struct krr_settings *krr, const struct kernel *kernel,
                                    struct placement place, int64_t n, int64_t folds,
                                    int64_t targets) {
    bool too_dear = folds < n && folds * targets > 4 * n;
    if (kernel_tunables(kernel, NULL) < 2 || too_dear)
        return (struct estimate){0};
    if (kernel_may_be_indefinite(kernel) || krr_center_count(krr, n) > 0)
        return (struct estimate){0};
    return validation_slopes_estimate(place, n, folds, targets);
}

/* The mean logarithm of the errors, so that no target counts for more because of its units. */
static bool held_out_error(void *state, double *value, double *gradient) {
    const struct krr_tuning *tuning = state;
    struct krr_task *task = tuning->task;
    struct pool pool = {.ctx = task->fit->ctx};
    struct validation_request request = krr_request(task, tuning->candidates);
    struct error_slopes slopes = {
        .count = tuning->kernel_count, .parameters = tuning->parameters, .by_parameters = gradient};
    struct validation result;
    bool ok = krr_task_bind(task);
    if (gradient) {
        if (request.candidates.automatic || request.candidates.count > 1) {
            ok = ok && krr_validate(task, &pool, &request, &result, NULL);
            request.candidates = (struct candidates){0};
        }
        memset(gradient, 0, (size_t)slopes.count * sizeof *gradient);
        request.slopes = &slopes;
    }
    ok = ok && krr_validate(task, &pool, &request, &result, NULL);
    if (gradient && tuning->tuning.count > slopes.count)
        gradient[slopes.count] = slopes.by_lambda;
    *value = 0;
    for (int64_t t = 0; ok && t < task->problem.target_count; t++)
        *value += log(fmax(result.rmse[t], DBL_MIN)) / (double)task->problem.target_count;
    pool_release(&pool);
    return ok;
}

/* Finds the range of lambda on a sample, and its best value there unless a start is given. */
static bool add_lambda(struct krr_tuning *t) {
    struct fit *fit = t->task->fit;
    const struct candidates *given = &t->task->krr->lambdas;
    struct krr_task sample;
    struct validation result;
    double *lambda = NEW(&fit->pool, 1, double);
    int64_t rows = min64(t->task->rows->layout.total, KRR_SAMPLE_ROWS);
    bool ok =
        krr_task_create(fit, t->task->krr, t->task->whole, rows, &sample) && krr_task_bind(&sample);
    struct validation_request request = {0};
    if (ok)
        request = krr_request(&sample, (struct candidates){.automatic = true});
    ok = ok && krr_validate(&sample, &fit->pool, &request, &result, NULL);
    krr_task_release(&sample);
    if (!ok)
        return false;
    struct tunable *added = tuning_add(&t->tuning, "lambda", lambda);
    added->upper = result.curves[0].lambdas[0];
    added->lower = 1e-14 * added->upper * request.growth;
    *lambda = result.lambdas[0];
    if (given->count > 0 && given->values[0] > 0)
        *lambda = given->values[0];
    t->candidates = (struct candidates){.count = 1, .values = lambda};
    return true;
}

static bool search(struct krr_tuning *t) {
    context *ctx = t->tuning.pool.ctx;
    const struct krr_task *task = t->task;
    double bytes =
        krr_slopes_estimate(task->krr, &task->fit->model->kernel, task->fit->grid.place,
                            task->rows->layout.total, task->folds.count, task->problem.target_count)
            .bytes;
    bool sloped = bytes > 0 && memory_fits(ctx, bytes);
    if (bytes > 0 && !sloped)
        note(ctx, "tuning without derivatives, for lack of memory; --tune-rows would allow them");
    struct search search = {.kind = SEARCH_SMOOTH,
                            .objective = held_out_error,
                            .state = t,
                            .tolerance = 1e-6,
                            .resolution = 5e-3,
                            .unit = 1};
    if (sloped) {
        search.kind = SEARCH_GRADIENT;
        search.tolerance = 1e-8;
    }
    struct search_result result;
    if (!tuning_search(&t->tuning, search, BASE_STEPS + STEPS_PER_PARAMETER * t->tuning.count,
                       &result))
        return false;
    note(ctx, "tuned on %lld rows by %s: the error went from %.6g to %.6g in %lld evaluations",
         (long long)t->task->rows->layout.total, krr_scheme(t->task), exp(result.start),
         exp(result.best), (long long)result.evaluations);
    if (result.exhausted)
        report_set(ctx, "converged", json_false());
    if (result.exhausted && !t->task->krr->selection.tune_steps)
        warning(ctx, "tuning stopped after %lld evaluations; --tune-steps allows more",
                (long long)result.evaluations);
    /* Lambda on its bound means interpolation or a constant, which the error shows by itself. */
    struct remarks remarks = {.ctx = ctx};
    tuning_remark_on_bounds(&t->tuning, t->kernel_count, &remarks);
    return true;
}

/* The kernel's parameters, and then lambda if it is searched with them. */
static bool add_parameters(struct krr_tuning *t) {
    model *m = t->task->fit->model;
    const struct krr_settings *krr = t->task->krr;
    lengths_part_twins(&m->kernel);
    tuning_add_kernel(&t->tuning);
    t->kernel_count = t->tuning.count;
    t->parameters = NEW(&t->tuning.pool, t->kernel_count, double *);
    if (!agree(m->ctx))
        return false;
    for (int64_t k = 0; k < t->kernel_count; k++)
        t->parameters[k] = t->tuning.parameters[k].value;
    t->candidates.automatic = krr_tunes_by_path(krr, &m->kernel, m->schema.target_count > 1);
    if (t->candidates.automatic || !krr_lambda_may_move(krr))
        return true;
    return add_lambda(t);
}

bool krr_tune(struct krr_task *task, struct candidates *candidates) {
    model *m = task->fit->model;
    struct krr_tuning t = {.task = task, .candidates = *candidates};
    bool ok = tuning_create(m, &task->krr->selection, &t.tuning) && add_parameters(&t);
    *candidates = t.candidates;
    if (ok && t.tuning.count == 0)
        note(m->ctx, "--optimize: the kernel has no parameter that may move");
    else
        ok = ok && search(&t);
    pool_release(&t.tuning.pool);
    return ok;
}
