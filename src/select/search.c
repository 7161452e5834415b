/* NLopt minimises over a box in u, where parameter i is start_i exp(pace_i u_i). So the origin is
 * the start exactly. It sees the objective less its value at the start, in a unit that suits the
 * first step. */
#include "select/search.h"

#include "core/collective.h"
#include "core/progress.h"
#include "select/replay.h"
#include "select/scoring.h"

#include <math.h>
#include <nlopt.h>
#include <string.h>

enum { MAX_RESTARTS = 8, REMEMBERED_STEPS = 30 };
static const double DEFAULT_RESOLUTION = 0.01;

/* In paces: within the first, a point counts as on a bound; within the second, it is. */
static const double BOUND_MARGIN = 1e-3;
static const double BOUND_ROUNDING = 1e-12;

/* A gain per pace, in tolerances, that no minimum has. */
static const double STEEP = 1e4;

/* A point is a u. An outcome is the objective's value, and then its gradient. */
struct walk {
    context *ctx;
    const struct search *search;
    struct search_result *result;
    size_t point_bytes;
    double *start, *lower, *upper;
    double *point, *outcome;
    double *best_point, *best_outcome;
    double worst;
    struct replay replay;

    /* Rank 0 only. */
    double *trial;
    double unit; /* of the objective, as NLopt sees it */
    nlopt_opt optimiser;
};

/* Rounding neither passes a bound that the user wrote, nor stops short of it. */
static double value_at(const struct walk *walk, int64_t i, double coordinate) {
    const struct tunable *parameter = &walk->search->parameters[i];
    struct bounds bounds = parameter->bounds;
    if (bounds_have_lower(bounds) && coordinate < walk->lower[i] + BOUND_ROUNDING)
        return bounds.lower;
    if (bounds_have_upper(bounds) && coordinate > walk->upper[i] - BOUND_ROUNDING)
        return bounds.upper;
    return walk->start[i] * exp(tunable_pace(parameter) * coordinate);
}

static void move_to(const struct walk *walk, const double *point) {
    for (int64_t i = 0; i < walk->search->count; i++)
        *walk->search->parameters[i].value = value_at(walk, i, point[i]);
}

/* Collective. The one place where the objective is called. */
static bool call_objective(struct walk *walk) {
    const struct search *search = walk->search;
    double *gradient = NULL;
    if (search->kind == SEARCH_GRADIENT)
        gradient = walk->outcome + 1;
    move_to(walk, walk->point);
    if (!search->objective(search->state, walk->outcome, gradient))
        return false;
    if (gradient)
        for (int64_t i = 0; i < search->count; i++)
            gradient[i] *= tunable_pace(&search->parameters[i]);
    broadcast(walk->ctx, walk->outcome, (int64_t)(walk->point_bytes + sizeof(double)), 0);
    return evaluation_check(walk->ctx, search->count + 1, walk->outcome);
}

static bool recall_or_call(struct walk *walk) {
    if (replay_recall(&walk->replay, walk->point, walk->outcome))
        return walk->ctx->status == MERCER_OK;
    bool ok = call_objective(walk);
    replay_record(&walk->replay, walk->point, walk->outcome);
    return ok;
}

/* Collective. False if the point was of no use; the context keeps an error that ends the search. */
static bool evaluate(struct walk *walk) {
    struct search_result *result = walk->result;
    if (!evaluation_begin(walk->ctx, walk->search, result))
        return false;
    if (!recall_or_call(walk)) {
        evaluation_failed(walk->ctx, result);
        return false;
    }
    bool first = result->evaluations == 1;
    double value = walk->outcome[0];
    if (first || value > walk->worst)
        walk->worst = value;
    if (first || value < result->best) {
        result->best = value;
        memcpy(walk->best_point, walk->point, walk->point_bytes);
        memcpy(walk->best_outcome, walk->outcome, walk->point_bytes + sizeof(double));
    }
    return true;
}

/* Collective. Rank 0 says whether there is another point, and which. */
static bool next_point(struct walk *walk, bool more) {
    broadcast(walk->ctx, &more, sizeof more, 0);
    if (more)
        broadcast(walk->ctx, walk->point, (int64_t)walk->point_bytes, 0);
    return more;
}

/* Stands in for a failed point with a cone that rises from the best one. Infinity would spoil the
 * optimisers' interpolation. */
static void invent_outcome(struct walk *walk) {
    int64_t count = walk->search->count;
    double distance = 0;
    for (int64_t i = 0; i < count; i++)
        distance = hypot(distance, walk->point[i] - walk->best_point[i]);
    double slope = walk->unit;
    walk->outcome[0] = walk->worst + slope * distance;
    for (int64_t i = 0; i < count; i++) {
        walk->outcome[1 + i] = 0;
        if (distance > 0)
            walk->outcome[1 + i] = slope * (walk->point[i] - walk->best_point[i]) / distance;
    }
}

static bool must_stop(const struct walk *walk) {
    return walk->ctx->status != MERCER_OK || walk->result->exhausted;
}

static double answer_nlopt(unsigned count, const double *point, double *gradient, void *state) {
    struct walk *walk = state;
    const double *outcome = walk->best_outcome;
    if (memcmp(point, walk->best_point, walk->point_bytes) != 0) {
        walk->result->exhausted = walk->result->evaluations >= walk->search->max_evaluations;
        memcpy(walk->point, point, walk->point_bytes);
        bool evaluated = !must_stop(walk) && next_point(walk, true) && evaluate(walk);
        if (!evaluated)
            invent_outcome(walk);
        outcome = walk->outcome;
    }
    if (must_stop(walk))
        nlopt_force_stop(walk->optimiser);
    if (gradient)
        for (unsigned i = 0; i < count; i++)
            gradient[i] = outcome[1 + i] / walk->unit;
    return (outcome[0] - walk->result->start) / walk->unit;
}

/* L-BFGS first steps by the gradient itself; in this unit that is one pace at most. */
static double choose_unit(const struct walk *walk) {
    double unit = 0;
    if (walk->search->kind == SEARCH_GRADIENT) {
        for (int64_t i = 0; i < walk->search->count; i++)
            unit = fmax(unit, fabs(walk->best_outcome[1 + i]));
    } else if (walk->search->unit > 0) {
        unit = walk->search->unit;
    } else {
        unit = fabs(walk->result->best);
    }
    return unit > 0 ? unit : 1;
}

static bool is_on_a_slope(const struct walk *walk) {
    for (int64_t i = 0; i < walk->search->count; i++) {
        double slope = walk->best_outcome[1 + i];
        const double *downhill = slope > 0 ? walk->lower : walk->upper;
        double room = downhill[i] - walk->best_point[i];
        if (fabs(room) > BOUND_MARGIN && fabs(slope) > STEEP * walk->search->tolerance)
            return true;
    }
    return false;
}

/* L-BFGS also reports a failure when its line search meets rounding at a minimum. */
static void judge_ending(struct walk *walk, nlopt_result code) {
    bool sloped = walk->search->kind == SEARCH_GRADIENT;
    const char *words = nlopt_get_errmsg(walk->optimiser);
    if (!words)
        words = nlopt_result_to_string(code);
    if (code == NLOPT_OUT_OF_MEMORY)
        fail(walk->ctx, MERCER_ERROR_RESOURCE, "out of memory while tuning");
    else if (code == NLOPT_INVALID_ARGS || (code == NLOPT_FAILURE && !sloped))
        fail(walk->ctx, MERCER_ERROR_NUMERICAL,
             "the optimiser failed (NLopt: %s); start from other values, or write some fixed(V)",
             words);
    walk->result->stalled = sloped && code < 0 && code != NLOPT_FORCED_STOP && is_on_a_slope(walk);
}

/* For a search without a gradient. The first step is a pace, or a quarter of a narrow range. */
static bool set_step_sizes(struct walk *walk) {
    double *steps = walk->trial;
    for (int64_t i = 0; i < walk->search->count; i++) {
        double width = walk->upper[i] - walk->lower[i];
        steps[i] = 1;
        if (width > 0)
            steps[i] = fmin(1, width / 4);
    }
    double resolution = DEFAULT_RESOLUTION;
    if (walk->search->resolution > 0)
        resolution = walk->search->resolution;
    return nlopt_set_initial_step(walk->optimiser, steps) > 0 &&
           nlopt_set_xtol_abs1(walk->optimiser, resolution) > 0;
}

/* One run of NLopt from the best point so far. */
static void descend(struct walk *walk) {
    static const nlopt_algorithm algorithms[] = {[SEARCH_GRADIENT] = NLOPT_LD_LBFGS,
                                                 [SEARCH_SMOOTH] = NLOPT_LN_BOBYQA,
                                                 [SEARCH_ROUGH] = NLOPT_LN_NELDERMEAD};
    const struct search *search = walk->search;
    nlopt_opt optimiser = nlopt_create(algorithms[search->kind], (unsigned)search->count);
    if (!optimiser) {
        fail(walk->ctx, MERCER_ERROR_RESOURCE, "out of memory while tuning");
        return;
    }
    walk->optimiser = optimiser;
    walk->unit = choose_unit(walk);
    bool ready = nlopt_set_min_objective(optimiser, answer_nlopt, walk) > 0 &&
                 nlopt_set_lower_bounds(optimiser, walk->lower) > 0 &&
                 nlopt_set_upper_bounds(optimiser, walk->upper) > 0 &&
                 nlopt_set_ftol_abs(optimiser, search->tolerance / walk->unit) > 0 &&
                 nlopt_set_vector_storage(optimiser, REMEMBERED_STEPS) > 0;
    if (ready && search->kind != SEARCH_GRADIENT)
        ready = set_step_sizes(walk);
    memcpy(walk->trial, walk->best_point, walk->point_bytes);
    double value = 0;
    nlopt_result code = NLOPT_INVALID_ARGS;
    if (ready)
        code = nlopt_optimize(optimiser, walk->trial, &value);
    judge_ending(walk, code);
    nlopt_destroy(optimiser);
}

/* L-BFGS gives up when a line search fails or one step gains little, so it starts afresh until a
 * whole run gains little. */
static void steer(struct walk *walk) {
    int runs = walk->search->kind == SEARCH_GRADIENT ? 1 + MAX_RESTARTS : 1;
    for (int run = 0; run < runs; run++) {
        double before = walk->result->best;
        descend(walk);
        double gain = before - walk->result->best;
        if (must_stop(walk) || !(gain > 10 * walk->search->tolerance))
            break;
    }
    next_point(walk, false);
}

static bool prepare(struct pool *pool, struct walk *walk) {
    const struct search *search = walk->search;
    double **arrays[] = {&walk->start,        &walk->lower,   &walk->upper,
                         &walk->point,        &walk->outcome, &walk->best_point,
                         &walk->best_outcome, &walk->trial,   NULL};
    pool_allocate_each(pool, search->count + 1, arrays);
    if (!agree(walk->ctx))
        return false;
    walk->point_bytes = (size_t)search->count * sizeof(double);
    for (int64_t i = 0; i < search->count; i++) {
        const struct tunable *parameter = &search->parameters[i];
        double start = bounds_clamp(parameter->bounds, *parameter->value);
        double least = 1 / SEARCH_RANGE;
        double most = SEARCH_RANGE;
        if (tunable_lower(parameter) > 0)
            least = tunable_lower(parameter) / start;
        if (tunable_upper(parameter) > 0)
            most = tunable_upper(parameter) / start;
        walk->start[i] = start;
        walk->lower[i] = fmin(0, log(least)) / tunable_pace(parameter);
        walk->upper[i] = fmax(0, log(most)) / tunable_pace(parameter);
    }
    return true;
}

static void conclude(const struct walk *walk) {
    move_to(walk, walk->best_point);
    for (int64_t i = 0; i < walk->search->count; i++) {
        bool near_lower = walk->best_point[i] < walk->lower[i] + BOUND_MARGIN;
        bool near_upper = walk->best_point[i] > walk->upper[i] - BOUND_MARGIN;
        tunable_mark_ending(&walk->search->parameters[i], near_lower, near_upper);
    }
}

bool search_minimise(context *ctx, const struct search *search, struct search_result *result) {
    if (search->kind == SEARCH_SCORING)
        return scoring_minimise(ctx, search, result);
    struct pool pool = {.ctx = ctx};
    struct walk walk = {.ctx = ctx, .search = search, .result = result};
    *result = (struct search_result){0};
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    bool ok = prepare(&pool, &walk) &&
              replay_begin(ctx, search, walk.start, walk.lower, walk.upper, &walk.replay) &&
              evaluate(&walk);
    result->start = result->best;
    if (ok && search->count > 0) {
        if (ctx->rank == 0)
            steer(&walk);
        else
            while (next_point(&walk, false))
                evaluate(&walk);
        result->exhausted = any_across(ctx, result->exhausted);
        result->stalled = any_across(ctx, result->stalled);
        conclude(&walk);
        ok = agree(ctx);
    }
    replay_end(&walk.replay, ok);
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}
