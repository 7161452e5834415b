#include "methods/gp/search/climb.h"

#include "core/collective.h"
#include "solve/residual.h"

#include <math.h>
#include <string.h>

enum { KEPT_SECANTS = 8 };

/* Without --tune-steps, each search may take far more evaluations than one that converges does. */
enum { BASE_STEPS = 200, STEPS_PER_PARAMETER = 50 };

/* Near a singular matrix the dense information of a length is mostly rounding, and scoring crawls.
 * So there it gets only this many evaluations, and L-BFGS goes on from where it ends. */
enum { BASE_SCORING_STEPS = 30, SCORING_STEPS_PER_PARAMETER = 5 };

/* Beside a fixed noise, a start that cannot be factored has its amplitudes shrunk so often. */
enum { MOST_SHRINKINGS = 6 };
static const double SHRINKING = 0.01;

/* A gain in the log likelihood too small for scoring to pursue, which leaves about 1e-4 of a
 * standard error. */
static const double SCORING_TOLERANCE = 1e-8;

/* A residual that passes whatever the targets are. */
static const double LEAST_RESIDUAL_LIMIT = 1e-8;

/* The leave-one-out squared error of a fit that has collapsed, as a share of the prior mean's. */
static const double COLLAPSED = 0.98;

bool climb_has_steps_left(const struct climb *c) {
    return c->most_evaluations == 0 || c->t->tuning.evaluations < c->most_evaluations;
}

bool climb_has_collapsed(const struct climb *c) {
    return c->best.unexplained > COLLAPSED;
}

/* The fit that follows must pass its own check. That is relative to the targets' spread, and the
 * residual grows with the rows. */
static double worst_residual(const struct gp_tuning *t, const struct observations *observations) {
    double share_of_rows =
        (double)observations->rows->layout.total / (double)t->f->fit->rows->layout.total;
    double limit = ROUNDING_LIMIT / 2 * share_of_rows * observations_varying_share(observations);
    return fmax(limit, LEAST_RESIDUAL_LIMIT);
}

bool climb_create(struct gp_tuning *t, const struct observations *observations, struct climb *c) {
    struct pool *pool = &t->tuning.pool;
    int64_t count = t->tuning.count;
    int64_t order = t->kernel_count + 1;
    *c = (struct climb){.t = t,
                        .observations = observations,
                        .number = 2 * t->target,
                        .most_evaluations = t->f->settings.selection.tune_steps,
                        .worst_residual = worst_residual(t, observations),
                        .gradient = NEW(pool, order, double),
                        .best = {.value = -INFINITY},
                        .best_values = NEW(pool, count, double),
                        .best_on_bound = NEW(pool, count, int)};
    if (t->information) {
        c->information = NEW(pool, order * order, double);
        c->best_information = NEW(pool, count * count, double);
    }
    if (t->likelihood->approximate && !gp_scores(&t->f->settings, t->kernel))
        c->secants = (struct secants){.room = KEPT_SECANTS,
                                      .pairs = NEW(pool, count * 2 * KEPT_SECANTS, double)};
    return agree(pool->ctx);
}

static bool objective(void *state, double *value, double *gradient) {
    struct climb *c = state;
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    int64_t count = t->tuning.count;
    struct likelihood_problem problem = {.grid = &t->f->fit->grid,
                                         .kernel = t->kernel,
                                         .observations = c->observations,
                                         .noise = t->noise,
                                         .count = t->kernel_count,
                                         .parameters = t->kernel_values};
    struct likelihood found = {0};
    if (!c->measuring)
        found.gradient = c->gradient;
    if (c->kind == SEARCH_SCORING)
        found.information = c->information;
    if (!t->likelihood->evaluate(t->evaluator, &problem, &found))
        return false;
    *value = -found.value;
    for (int64_t j = 0; j < count; j++) {
        gradient[j] = found.gradient ? -found.gradient[j] : 0;
        if (found.information)
            memcpy(t->information + j * count, found.information + j * (t->kernel_count + 1),
                   (size_t)count * sizeof(double));
    }
    broadcast(ctx, &found, sizeof found, 0);
    if (c->measuring || !(found.value > c->best.value))
        return true;
    if (found.residual > c->worst_residual && isfinite(c->best.value))
        return fail(ctx, MERCER_ERROR_NUMERICAL, "the likelihood is lost in rounding");
    c->best = found;
    return true;
}

static double tolerance_of(const struct climb *c, enum search_kind kind) {
    if (kind == SEARCH_SCORING)
        return fmax(SCORING_TOLERANCE, c->round.tolerance);
    const struct dataset *rows = c->observations->rows;
    double values = (double)(rows->layout.total * rows->target_count);
    return fmax(1e-5, 1e-6 * values);
}

/* Makes it the search under way. */
static struct search begin_search(struct climb *c, enum search_kind kind) {
    c->kind = kind;
    return (struct search){.kind = kind,
                           .objective = objective,
                           .state = c,
                           .tolerance = tolerance_of(c, kind),
                           .information = c->t->information,
                           .secants = c->secants.pairs ? &c->secants : NULL,
                           .number = c->number + c->measuring,
                           .kept = {{&c->best.value, 1}, {&c->best.unexplained, 1}}};
}

static void return_to_best(const struct climb *c) {
    for (int64_t p = 0; p < c->t->tuning.count; p++) {
        *c->t->tuning.parameters[p].value = c->best_values[p];
        c->t->tuning.parameters[p].on_bound = c->best_on_bound[p];
    }
    kernel_refresh(c->t->kernel);
}

static size_t information_bytes(const struct climb *c) {
    return (size_t)(c->t->tuning.count * c->t->tuning.count) * sizeof(double);
}

static void keep_as_best(struct climb *c) {
    const struct tuning *tuning = &c->t->tuning;
    c->result = c->latest;
    for (int64_t p = 0; p < tuning->count; p++) {
        c->best_values[p] = *tuning->parameters[p].value;
        c->best_on_bound[p] = tuning->parameters[p].on_bound;
    }
    c->is_measured = c->kind == SEARCH_SCORING;
    if (c->is_measured)
        memcpy(c->best_information, c->t->information, information_bytes(c));
}

static bool scores_dense_lengths(const struct climb *c) {
    return c->kind == SEARCH_SCORING && gp_tries_scales(c->t) && !c->t->likelihood->approximate;
}

/* With the evaluations so far. */
static int64_t limit_of_search(const struct climb *c) {
    const struct tuning *tuning = &c->t->tuning;
    int64_t limit = c->most_evaluations;
    if (limit == 0)
        limit = tuning->evaluations + BASE_STEPS + STEPS_PER_PARAMETER * tuning->count;
    if (!scores_dense_lengths(c))
        return limit;
    int64_t steps = BASE_SCORING_STEPS + SCORING_STEPS_PER_PARAMETER * tuning->count;
    return min64(limit, tuning->evaluations + steps);
}

/* Its end stands if it beats the best so far by the margin. */
static bool run(struct climb *c, struct search search, double margin) {
    struct tuning *tuning = &c->t->tuning;
    struct likelihood before = c->best;
    tuning->steps = limit_of_search(c);
    if (!tuning_search(tuning, search, tuning->steps, &c->latest))
        return false;
    if (c->best.value > before.value + margin)
        keep_as_best(c);
    else
        c->best = before;
    return true;
}

static bool clear_numerical_error(context *ctx) {
    if (ctx->status != MERCER_ERROR_NUMERICAL)
        return false;
    clear_error(ctx);
    return true;
}

static bool run_again(struct climb *c, struct search search, double margin) {
    bool searched = run(c, search, margin);
    if (!searched)
        c->latest.stalled = true;
    return_to_best(c);
    return searched || clear_numerical_error(c->t->f->fit->ctx);
}

/* Bounds may hold a model so far from its data that the information is nothing like the Hessian. */
static bool scores_against_bounds(const struct climb *c) {
    const struct tuning *tuning = &c->t->tuning;
    for (int64_t p = 0; p < tuning->count; p++)
        if (tunable_is_on_written_bound(&tuning->parameters[p]))
            return c->kind == SEARCH_SCORING;
    return false;
}

/* A stall stands unless L-BFGS settles without meeting a matrix that it cannot solve. */
static bool finish_by_gradient(struct climb *c) {
    bool was_stalled = c->result.stalled;
    bool is_unfinished = was_stalled || c->result.exhausted;
    bool scores_badly = scores_dense_lengths(c) || scores_against_bounds(c);
    if (!is_unfinished || !scores_badly || !climb_has_steps_left(c))
        return true;
    if (!run_again(c, begin_search(c, SEARCH_GRADIENT), 0))
        return false;
    c->result.exhausted = c->latest.exhausted;
    c->result.stalled = c->latest.stalled || (was_stalled && c->latest.failures > 0);
    return true;
}

/* Makes the matrix easier to factor: by more noise, or beside a fixed one by less of the kernel.
 * Returns whether it could. */
static bool ease_start(struct gp_tuning *t, int attempt) {
    if (gp_moves_noise(t)) {
        double most = tunable_upper(&t->tuning.parameters[t->kernel_count]);
        if (t->noise >= most)
            return false;
        t->noise = fmin(fmax(10 * t->noise, 1e-6 * gp_noise_unit(t)), most);
        return true;
    }
    bool has_noise = t->noise > 0 || t->f->settings.row_noise;
    if (!has_noise || attempt >= MOST_SHRINKINGS)
        return false;
    gp_scale_amplitudes(&t->f->settings, t->kernel, SHRINKING);
    return true;
}

/* If no start helps, the first error stands. */
bool climb_first(struct climb *c) {
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;

    context first_error = context_alone(ctx);
    for (int attempt = 0;; attempt++) {
        if (run(c, begin_search(c, gp_search_kind(t)), 0))
            break;
        if (ctx->status != MERCER_ERROR_NUMERICAL || isfinite(c->best.value))
            return false;
        if (attempt == 0)
            adopt_error(&first_error, ctx);
        clear_error(ctx);
        if (!ease_start(t, attempt))
            return adopt_error(ctx, &first_error);
    }
    return_to_best(c);
    return finish_by_gradient(c);
}

/* A search that has not moved the best point leaves nothing to finish. */
static bool run_and_finish(struct climb *c, struct search search, double margin) {
    double before = c->best.value;
    if (!run_again(c, search, margin))
        return false;
    return c->best.value == before || finish_by_gradient(c);
}

bool climb_again(struct climb *c, enum search_kind kind, double margin) {
    return run_and_finish(c, begin_search(c, kind), margin);
}

/* The secants of one peak say nothing of another. */
bool climb_to_beat_best(struct climb *c) {
    struct search search = begin_search(c, SEARCH_SCORING);
    search.rival = (struct rival){.values = c->best_values, .objective = -c->best.value};
    c->secants.count = 0;
    bool ok = run_and_finish(c, search, fmax(CLEAR_GAIN, c->round.tolerance));
    c->secants.count = 0;
    return ok;
}

/* As a search of one evaluation, which a checkpoint can replay. */
bool climb_measure(struct climb *c) {
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    if (c->result.exhausted || c->result.stalled || t->f->fit->nesting->seen)
        t->information = NULL;
    if (!t->information)
        return true;
    if (c->is_measured) {
        memcpy(t->information, c->best_information, information_bytes(c));
        return true;
    }
    c->measuring = true;
    struct search search = begin_search(c, SEARCH_SCORING);
    search.count = t->tuning.count;
    search.parameters = t->tuning.parameters;
    search.replayable = true;
    struct search_result result;
    bool measured = search_minimise(ctx, &search, &result);
    return_to_best(c);
    if (!measured)
        t->information = NULL;
    return measured || clear_numerical_error(ctx);
}
