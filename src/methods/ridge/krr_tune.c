/* --tune: the kernel's parameters by held-out error. One target's lambda is searched with them, at
 * a Cholesky factor a step. Several targets each take their best lambda at every step, and so does
 * an indefinite kernel, whose spectrum says how small a lambda is safe. */
#include "core/progress.h"
#include "core/report.h"
#include "methods/ridge/krr.h"
#include "select/search.h"

#include <float.h>
#include <math.h>

enum { BASE_STEPS = 40, STEPS_PER_PARAMETER = 30 };

struct krr_tuning {
    struct krr_task *task;
    struct candidates candidates;
    double *lambda; /* where it is searched, or NULL */
    int64_t count;  /* of parameters; lambda is the last */
    double **parameters, *lower, *upper;
    int *on_bound;
};

/* The mean logarithm of the errors, so that no target counts for more because of its units. */
static bool held_out_error(void *state, double *value, double *gradient) {
    (void)gradient;
    const struct krr_tuning *tuning = state;
    struct krr_task *task = tuning->task;
    struct pool pool = {.ctx = task->fit->ctx};
    struct validation_request request = krr_request(task, tuning->candidates);
    struct validation result;
    kernel_refresh(&task->fit->model->kernel);
    bool ok = krr_task_bind(task) && krr_validate(task, &pool, &request, &result, NULL);
    *value = 0;
    for (int64_t t = 0; ok && t < task->problem.target_count; t++)
        *value += log(fmax(result.rmse[t], DBL_MIN)) / (double)task->problem.target_count;
    pool_release(&pool);
    return ok;
}

/* Finds the range of lambda on a sample, and its best value there unless a start is given. */
static bool start_lambda(struct krr_tuning *tuning, double start) {
    struct fit *fit = tuning->task->fit;
    struct krr_task sample;
    struct validation result;
    int64_t rows = min64(tuning->task->rows->layout.total, KRR_SAMPLE_ROWS);
    bool ok = krr_task_create(fit, rows, &sample) && krr_task_bind(&sample);
    struct validation_request request =
        krr_request(&sample, (struct candidates){.automatic = true});
    ok = ok && krr_validate(&sample, &fit->pool, &request, &result, NULL);
    krr_task_release(&sample);
    if (!ok)
        return false;
    int64_t last = tuning->count++;
    tuning->parameters[last] = tuning->lambda;
    tuning->upper[last] = result.curves[0].lambdas[0];
    tuning->lower[last] = 1e-14 * tuning->upper[last] * request.growth;
    *tuning->lambda = start > 0 ? start : result.lambdas[0];
    tuning->candidates = (struct candidates){.count = 1, .values = tuning->lambda};
    return true;
}

static bool prepare(struct krr_tuning *tuning) {
    struct fit *fit = tuning->task->fit;
    const struct option_value *given = option_value(fit->opts, "lambda");
    bool several = !fit->model->schema.class_count && tuning->task->problem.target_count > 1;
    bool by_spectrum = several || kernel_may_be_indefinite(&fit->model->kernel);
    bool movable = !given->fixed && given->count <= 1;
    int64_t count = tuning->count = kernel_tunables(&fit->model->kernel, NULL);
    tuning->parameters = NEW(&fit->pool, count + 1, double *);
    tuning->lower = NEW(&fit->pool, count + 1, double);
    tuning->upper = NEW(&fit->pool, count + 1, double);
    tuning->on_bound = NEW(&fit->pool, count + 1, int);
    tuning->lambda = movable && !by_spectrum ? NEW(&fit->pool, 1, double) : NULL;
    if (!agree(fit->ctx))
        return false;
    kernel_tunables(&fit->model->kernel, tuning->parameters);
    for (int64_t k = 0; k < count; k++) {
        tuning->lower[k] = *tuning->parameters[k] / SEARCH_RANGE;
        tuning->upper[k] = *tuning->parameters[k] * SEARCH_RANGE;
    }
    tuning->candidates.automatic = movable;
    return !tuning->lambda || start_lambda(tuning, option_number(fit->opts, "lambda"));
}

static void tell(const struct krr_tuning *tuning, const struct search_result *result) {
    const struct fit *fit = tuning->task->fit;
    report_integer(fit->ctx, "evaluations", result->evaluations);
    note(fit->ctx, "tuned on %lld rows by %s: the error went from %.6g to %.6g in %lld evaluations",
         (long long)tuning->task->rows->layout.total, krr_scheme(tuning->task), exp(result->start),
         exp(result->best), (long long)result->evaluations);
    if (result->exhausted && !option_given(fit->opts, "tune-steps"))
        warning(fit->ctx, "tuning stopped after %lld evaluations; --tune-steps allows more",
                (long long)result->evaluations);
    for (int64_t k = 0; k < tuning->count; k++)
        if (tuning->on_bound[k] && tuning->parameters[k] != tuning->lambda) {
            warning(fit->ctx,
                    "a kernel parameter ended at %g, on the %s bound of its search; the data may "
                    "not determine it, so consider fixed() or another start",
                    *tuning->parameters[k], tuning->on_bound[k] < 0 ? "lower" : "upper");
            return;
        }
}

bool krr_tune(struct krr_task *task, struct candidates *candidates) {
    struct fit *fit = task->fit;
    struct krr_tuning tuning = {.task = task, .candidates = *candidates};
    if (!prepare(&tuning))
        return false;
    *candidates = tuning.candidates;
    if (tuning.count == 0) {
        note(fit->ctx, "--tune: the kernel has no parameter that may move");
        return true;
    }
    struct search search = {.kind = SEARCH_SMOOTH,
                            .objective = held_out_error,
                            .state = &tuning,
                            .count = tuning.count,
                            .parameters = tuning.parameters,
                            .lower = tuning.lower,
                            .upper = tuning.upper,
                            .max_evaluations =
                                option_given(fit->opts, "tune-steps")
                                    ? option_integer(fit->opts, "tune-steps")
                                    : BASE_STEPS + STEPS_PER_PARAMETER * tuning.count,
                            .tolerance = 1e-6,
                            .resolution = 5e-3,
                            .on_bound = tuning.on_bound,
                            .replayable = true};
    struct search_result result;
    enum phase outer = phase_enter(fit->ctx, PHASE_TUNE);
    bool ok = search_minimise(fit->ctx, &search, &result);
    phase_leave(fit->ctx, outer);
    kernel_refresh(&fit->model->kernel);
    if (ok)
        tell(&tuning, &result);
    return ok;
}
