#include "select/refit/optimize.h"

#include "core/report.h"
#include "select/refit/ladder.h"
#include "select/tuning.h"

#include <math.h>

enum { STEPS_PER_PARAMETER = 20 };

/* A search ends at these: a relative gain in the error, and a step in a parameter's logarithm. */
static const double least_gain = 1e-4;
static const double least_step = 0.05;

struct refitting {
    struct tuning tuning;
    struct refit_trial trial;
    double *best; /* the parameters with the least error, then the least surrogate */
    double error, surrogate;
    bool exhausted;
};

static bool evaluate(void *state, double *value, double *gradient) {
    (void)gradient;
    struct refitting *r = state;
    struct trial_errors errors;
    if (!trial_measure(&r->trial, true, &errors))
        return false;
    *value = errors.surrogate;
    if (errors.error < r->error || (errors.error == r->error && *value < r->surrogate)) {
        r->error = errors.error;
        r->surrogate = *value;
        for (int64_t k = 0; k < r->tuning.count; k++)
            r->best[k] = *r->tuning.parameters[k].value;
    }
    return true;
}

/* A count of mistakes has steps in it. The squared error of a support vector regression has kinks
 * and plateaus, but the pilot's cost is near enough to its minimum for a quadratic model. */
static enum search_kind search_kind(const struct refit_trial *trial) {
    if (trial->learner->loss.of_row)
        return SEARCH_SMOOTH;
    bool starts_near = trial->class_count == 0 && trial->learner->parameters[0].suggested;
    return starts_near ? SEARCH_SMOOTH : SEARCH_ROUGH;
}

/* Over the tuning's parameters, out of a budget that suits `all` of them. */
static bool run_search(struct refitting *r, int64_t all) {
    struct tuning *tuning = &r->tuning;
    if (tuning->count == 0 || r->exhausted)
        return true;
    r->best = NEW(&tuning->pool, tuning->count, double);
    r->error = INFINITY;
    struct search search = {.kind = search_kind(&r->trial),
                            .objective = evaluate,
                            .state = r,
                            .tolerance = least_gain,
                            .resolution = least_step,
                            .kept = {{&r->error, 1}, {&r->surrogate, 1}, {r->best, tuning->count}}};
    struct search_result result;
    if (!agree(tuning->pool.ctx) ||
        !tuning_search(tuning, search, STEPS_PER_PARAMETER * (all + 1), &result))
        return false;
    for (int64_t k = 0; k < tuning->count; k++) {
        struct tunable *p = &tuning->parameters[k];
        if (!(fabs(log(*p->value / r->best[k])) < least_step))
            p->on_bound = 0;
        *p->value = r->best[k];
    }
    kernel_refresh(&tuning->m->kernel);
    r->exhausted = result.exhausted || tuning->evaluations >= tuning->steps;
    struct remarks remarks = {.ctx = tuning->pool.ctx};
    tuning_remark_on_bounds(tuning, tuning->count, &remarks);
    return true;
}

/* Returns how many of the learner's free parameters it passed over. */
static int64_t add_own(struct tuning *tuning, const struct learner *learner, bool late) {
    int64_t others = 0;
    for (int64_t k = 0; k < learner->count; k++) {
        const struct learner_parameter *p = &learner->parameters[k];
        if (p->fixed)
            continue;
        if (p->late == late)
            tuning->parameters[tuning->count++] = p->tunable;
        else
            others++;
    }
    return others;
}

static bool search_in_turn(struct refitting *r) {
    struct tuning *tuning = &r->tuning;
    context *ctx = tuning->pool.ctx;
    const struct learner *learner = r->trial.learner;
    int64_t late = add_own(tuning, learner, false);
    tuning_add_kernel(tuning);
    int64_t all = tuning->count + late;
    if (!agree(ctx))
        return false;
    if (all == 0)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--optimize has nothing to move, as --%s is fixed() and the kernel has no free "
                    "parameter; free one, or leave --optimize out",
                    learner->parameters[0].tunable.name);
    if (learner->lambdas && !ladder_find_start(&r->trial))
        return false;
    if (!run_search(r, all))
        return false;
    tuning->count = 0;
    add_own(tuning, learner, true);
    if (!run_search(r, all))
        return false;
    if (r->exhausted)
        report_set(ctx, "converged", json_false());
    note(ctx, "tuning: %lld evaluations on %lld rows in %lld folds%s",
         (long long)tuning->evaluations, (long long)r->trial.rows->layout.total,
         (long long)r->trial.folds.count, r->exhausted ? "; --tune-steps allows more" : "");
    return true;
}

bool optimize_learner(model *m, const struct selection *selection, const struct dataset *rows,
                      const struct learner *learner) {
    struct dataset sample = {0};
    struct refitting r = {0};
    rows =
        selection_sample(rows, selection_rows(selection, rows->layout.total), "tune-rows", &sample);
    bool ok = rows && tuning_create(m, selection, &r.tuning) &&
              trial_create(&r.tuning.pool, selection, learner, rows, m, &r.trial) &&
              search_in_turn(&r);
    dataset_release(&sample);
    pool_release(&r.tuning.pool);
    return ok;
}
