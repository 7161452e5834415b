/* A step d takes an additive parameter p to p (1 + d), and any other to p exp(d). It minimises
 * g^T d + d^T I d / 2 in a box, and is shortened until the objective falls. */
#include "select/scoring.h"

#include "core/collective.h"
#include "core/progress.h"
#include "linalg/dense.h"
#include "select/replay.h"

#include <math.h>
#include <string.h>

/* The longest step: in paces of a logarithm; and the factors for an additive parameter. One that
 * has fallen that far, and would again, may go straight to its bound. */
static const double MOST_PACES = 1.5;
static const double MOST_GROWTH = 1e4;
static const double MOST_DECAY = 0.1;

static const double RIDGE = 1e-9;
static const double SHORTEST = 1e-4;
static const double UNCHECKED_STEP = 1e-3;

/* Gains, in the objective's units: one that its rounding may hide; and one small enough for the
 * objective to be nearly quadratic over the step. */
static const double HIDDEN_GAIN = 1e-3;
static const double QUADRATIC_GAIN = 1;

/* Where the objective is much flatter than the information says, steps are far too short. After so
 * many that went less than half way, each such step doubles the length of the next. */
enum { PATIENT_STEPS = 8 };

/* A search that is behind its rival gives up if the gap is more than OPTIMISM times the gain of its
 * next step; if that gain is below SETTLED_GAIN; or if the step leads to within NEAR_RIVAL paces of
 * the rival, in each of the terms' parameters. */
static const double OPTIMISM = 10;
static const double SETTLED_GAIN = 0.02;
static const double NEAR_RIVAL = 0.2;

struct scored_point {
    double *values;
    double *outcome; /* the objective, and its gradient */
    double *information;
    double *step; /* the one that it proposes, */
    double gain;  /* and what that should gain */
};

struct scoring {
    context *ctx;
    struct search search;
    struct search_result *result;
    struct replay replay;
    int64_t count;
    double *lower, *upper;
    struct scored_point best, trial;

    /* The quadratic problem, scaled to a unit diagonal; and room for solving it. */
    double *curvature, *slope, *scale, *least, *most;
    double *system, *target, *held;
};

static bool is_additive(const struct scoring *s, int64_t i) {
    return s->search.parameters[i].additive;
}

static double pace_of(const struct scoring *s, int64_t i) {
    return s->search.parameters[i].pace > 0 ? s->search.parameters[i].pace : 1;
}

static void adopt_values(const struct scoring *s, const double *values) {
    for (int64_t i = 0; i < s->count; i++)
        *s->search.parameters[i].value = values[i];
}

static bool call_at(struct scoring *s, const struct scored_point *point) {
    int64_t count = s->count;
    adopt_values(s, point->values);
    if (!s->search.objective(s->search.state, point->outcome, point->outcome + 1))
        return false;
    broadcast(s->ctx, point->outcome, (count + 1) * (int64_t)sizeof(double), 0);
    broadcast(s->ctx, s->search.information, count * count * (int64_t)sizeof(double), 0);
    bool finite = true;
    for (int64_t i = 0; i <= count; i++)
        finite = finite && isfinite(point->outcome[i]);
    for (int64_t i = 0; i < count * count; i++)
        finite = finite && isfinite(s->search.information[i]);
    return finite || fail(s->ctx, MERCER_ERROR_NUMERICAL,
                          "tuning cannot start, because its objective is not finite at the values "
                          "given; give others, or rescale the input");
}

/* False if the point was of no use; the context keeps an error that ends the search. */
static bool score_point(struct scoring *s, const struct scored_point *point) {
    struct search_result *result = s->result;
    if (!progress_step(s->ctx, "tuning",
                       (double)result->evaluations / (double)max64(s->search.max_evaluations, 1)))
        return false;
    bool first = result->evaluations++ == 0;
    if (!replay_recall(&s->replay, point->values, point->outcome)) {
        call_at(s, point);
        replay_record(&s->replay, point->values, point->outcome);
    }
    if (s->ctx->status == MERCER_OK) {
        memcpy(point->information, s->search.information,
               (size_t)(s->count * s->count) * sizeof(double));
        return true;
    }
    if (!first && s->ctx->status == MERCER_ERROR_NUMERICAL) {
        clear_error(s->ctx);
        result->failures++;
    }
    return false;
}

/* The step from one point to another, and the gradient's change. False if it is too long to tell of
 * the curvature. */
static bool find_secant(const struct scoring *s, const struct scored_point *at,
                        const struct scored_point *before, double *moved, double *change) {
    for (int64_t i = 0; i < s->count; i++) {
        double ratio = before->values[i] / at->values[i];
        if (!(fabs(log(ratio)) < 1))
            return false;
        moved[i] = is_additive(s, i) ? 1 - ratio : -log(ratio);
        change[i] = at->outcome[1 + i] - before->outcome[1 + i] / (is_additive(s, i) ? ratio : 1);
        if (at->information[i * (s->count + 1)] == 0) /* it has no effect, so this is rounding */
            change[i] = 0;
    }
    return true;
}

/* Returns whether the step to the trial was kept. */
static bool remember_secant(struct scoring *s) {
    struct secants *secants = s->search.secants;
    size_t bytes = (size_t)s->count * sizeof(double);
    if (!secants || !find_secant(s, &s->trial, &s->best, s->slope, s->target))
        return false;
    double *pair = secants->pairs + secants->count++ % secants->room * 2 * s->count;
    memcpy(pair, s->slope, bytes);
    memcpy(pair + s->count, s->target, bytes);
    return true;
}

/* The information is not the Hessian, which alone would leave the convergence linear. A BFGS update
 * makes it agree with how the gradient changed over a step. */
static void match_secant(struct scoring *s, const double *moved, const double *change) {
    int64_t count = s->count;
    double *image = s->scale;
    dense_multiply("NN", count, 1, count, 1, s->curvature, count, moved, count, 0, image, count);
    double modelled = 0;
    double seen = 0;
    for (int64_t i = 0; i < count; i++) {
        modelled += moved[i] * image[i];
        seen += moved[i] * change[i];
    }
    if (!(modelled > 0 && seen > 0.05 * modelled && seen < 20 * modelled))
        return;
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < count; i++)
            s->curvature[i + j * count] +=
                change[i] * change[j] / seen - image[i] * image[j] / modelled;
}

static void pose_problem(struct scoring *s, const struct scored_point *at,
                         const struct scored_point *before) {
    int64_t count = s->count;
    memcpy(s->curvature, at->information, (size_t)(count * count) * sizeof(double));
    const struct secants *secants = s->search.secants;
    for (int64_t k = secants ? max64(secants->count - secants->room, 0) : 0;
         secants && k < secants->count; k++) {
        const double *pair = secants->pairs + k % secants->room * 2 * count;
        match_secant(s, pair, pair + count);
    }
    if (!secants && before && before->gain < QUADRATIC_GAIN &&
        find_secant(s, at, before, s->slope, s->target))
        match_secant(s, s->slope, s->target);
    for (int64_t i = 0; i < count; i++) {
        double value = at->values[i];
        double pace = pace_of(s, i);
        bool falling = before && value < 1.01 * MOST_DECAY * before->values[i];
        double least = fmax(log(s->lower[i] / value), -MOST_PACES * pace);
        double most = fmin(log(s->upper[i] / value), MOST_PACES * pace);
        if (is_additive(s, i)) {
            least = fmax(s->lower[i] / value, falling ? 0 : MOST_DECAY) - 1;
            /* Far below its standard error, its own size says nothing of how far it may go. */
            double error = 1 / sqrt(at->information[i * (count + 1)]);
            most = fmin(s->upper[i] / value - 1, MOST_GROWTH * fmax(1, error));
        }
        double diagonal = s->curvature[i * (count + 1)];
        s->scale[i] = isnormal(diagonal) && diagonal > 0 ? 1 / sqrt(diagonal) : 0;
        s->least[i] = s->scale[i] > 0 ? least / s->scale[i] : 0;
        s->most[i] = s->scale[i] > 0 ? most / s->scale[i] : 0;
        s->slope[i] = at->outcome[1 + i] * s->scale[i];
    }
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < count; i++)
            s->curvature[i + j * count] =
                i == j ? 1 + RIDGE : s->curvature[i + j * count] * s->scale[i] * s->scale[j];
}

static double model_slope(const struct scoring *s, const double *step, int64_t i) {
    double slope = s->slope[i];
    for (int64_t j = 0; j < s->count; j++)
        slope += s->curvature[i + j * s->count] * step[j];
    return slope;
}

/* Moves towards the minimum over the parameters that are not held. Returns whether it got there;
 * otherwise it holds the one whose side of the box it met. */
static bool advance(const struct scoring *s, double *step) {
    int64_t count = s->count;
    for (int64_t j = 0; j < count; j++) {
        s->target[j] = s->held[j] != 0 ? 0 : -model_slope(s, step, j);
        for (int64_t i = 0; i < count; i++)
            s->system[i + j * count] =
                s->held[i] != 0 || s->held[j] != 0 ? i == j : s->curvature[i + j * count];
    }
    if (dense_cholesky(count, s->system, count))
        dense_cholesky_solve(count, 1, s->system, count, s->target, count);
    else /* down the slope, by a length that a unit diagonal makes safe */
        for (int64_t i = 0; i < count; i++)
            s->target[i] /= (double)count;
    double share = 1;
    int64_t met = -1;
    for (int64_t i = 0; i < count; i++) {
        double room = (s->target[i] > 0 ? s->most[i] : s->least[i]) - step[i];
        if (s->target[i] != 0 && room / s->target[i] < share) {
            share = room / s->target[i];
            met = i;
        }
    }
    for (int64_t i = 0; i < count; i++)
        step[i] += share * s->target[i];
    if (met >= 0) {
        s->held[met] = s->target[met] > 0 ? 1 : -1;
        step[met] = s->held[met] > 0 ? s->most[met] : s->least[met];
    }
    return met < 0;
}

/* Frees the held parameter that pulls hardest into the box, if any does. */
static bool release_one(const struct scoring *s, const double *step) {
    int64_t chosen = -1;
    double hardest = 0;
    for (int64_t i = 0; i < s->count; i++) {
        double pull = s->held[i] * model_slope(s, step, i);
        if (pull > hardest && s->least[i] < s->most[i]) {
            hardest = pull;
            chosen = i;
        }
    }
    if (chosen >= 0)
        s->held[chosen] = 0;
    return chosen >= 0;
}

/* By an active set. Rank 0's answer holds for all. */
static void propose(struct scoring *s, struct scored_point *at, const struct scored_point *before) {
    pose_problem(s, at, before);
    for (int64_t i = 0; i < s->count; i++)
        at->step[i] = s->held[i] = 0;
    for (int64_t round = 0; round < 10 * s->count; round++)
        if (advance(s, at->step) && !release_one(s, at->step))
            break;
    at->gain = 0;
    for (int64_t i = 0; i < s->count; i++)
        at->gain -= at->step[i] * (s->slope[i] + model_slope(s, at->step, i)) / 2;
    for (int64_t i = 0; i < s->count; i++)
        at->step[i] *= s->scale[i];
    broadcast(s->ctx, at->step, s->count * (int64_t)sizeof(double), 0);
    broadcast(s->ctx, &at->gain, sizeof at->gain, 0);
}

static void place_trial(const struct scoring *s, double length) {
    for (int64_t i = 0; i < s->count; i++) {
        double step = length * s->best.step[i];
        double factor = !is_additive(s, i) ? exp(step) : 1 + step > 1e-13 ? 1 + step : 0;
        double value = s->best.values[i] * factor;
        bool floored = step < 0 && value < s->lower[i] + 1e-13 * s->best.values[i];
        s->trial.values[i] = floored ? s->lower[i] : fmin(value, s->upper[i]);
    }
    broadcast(s->ctx, s->trial.values, s->count * (int64_t)sizeof(double), 0);
}

/* Where rounding may hide the gain, the gradient still tells which point is the nearer. */
static bool is_better(const struct scoring *s) {
    double rise = s->trial.outcome[0] - s->best.outcome[0];
    return rise < 0 ||
           (rise < HIDDEN_GAIN && s->best.gain < HIDDEN_GAIN && s->trial.gain < s->best.gain / 2);
}

/* A straight line falls by twice the gain at full length. A parabola falls by three quarters as
 * much as its tangent, half way to its minimum. */
static bool fell_short(const struct scoring *s, double length) {
    double fall = s->best.outcome[0] - s->trial.outcome[0];
    return length >= 1 && fall > 0.75 * 2 * s->best.gain * length;
}

static bool heads_for_rival(const struct scoring *s) {
    for (int64_t i = 0; i < s->count; i++) {
        double gap = log(s->search.rival.values[i] / s->best.values[i]) - s->best.step[i];
        if (s->search.parameters[i].term && fabs(gap) > NEAR_RIVAL * pace_of(s, i))
            return false;
    }
    return true;
}

/* A start says too little, as its variances are only guesses. */
static bool loses_to_rival(const struct scoring *s) {
    double gap = s->best.outcome[0] - s->search.rival.objective;
    if (!s->search.rival.values || gap < 0 || s->result->evaluations < 2)
        return false;
    return gap > OPTIMISM * s->best.gain || s->best.gain < SETTLED_GAIN || heads_for_rival(s);
}

static void score_until_settled(struct scoring *s) {
    struct search_result *result = s->result;
    double length = 1;
    int64_t short_steps = 0;
    propose(s, &s->best, NULL);
    while (s->ctx->status == MERCER_OK && length > SHORTEST &&
           length * s->best.gain > s->search.tolerance) {
        if (loses_to_rival(s))
            return;
        result->exhausted = result->evaluations >= s->search.max_evaluations;
        if (result->exhausted)
            return;
        place_trial(s, length);
        bool scored = score_point(s, &s->trial);
        bool learnt = scored && remember_secant(s);
        if (scored)
            propose(s, &s->trial, &s->best);
        if (scored && is_better(s)) {
            bool was_short = fell_short(s, length);
            short_steps += was_short;
            struct scored_point former = s->best;
            s->best = s->trial;
            s->trial = former;
            length = was_short && short_steps > PATIENT_STEPS ? 2 * length : fmin(1, 4 * length);
        } else if (length < 1 && s->best.gain < HIDDEN_GAIN) {
            return;
        } else if (learnt && length == 1) {
            propose(s, &s->best, NULL);
            length = 0.9;
        } else {
            length *= 0.3;
        }
    }
    result->stalled = s->best.gain > fmax(100 * HIDDEN_GAIN, s->search.tolerance);
}

/* A last step that is too short to need checking still adds digits. */
static void polish(struct scoring *s) {
    bool short_step = s->best.gain <= s->search.tolerance && s->result->failures == 0;
    for (int64_t i = 0; i < s->count; i++)
        short_step = short_step && fabs(s->best.step[i]) < UNCHECKED_STEP;
    if (!short_step)
        return;
    place_trial(s, 1);
    memcpy(s->best.values, s->trial.values, (size_t)s->count * sizeof(double));
}

static bool make_arrays(struct pool *pool, struct scoring *s) {
    double **vectors[] = {
        &s->lower,        &s->upper,      &s->best.values, &s->best.outcome, &s->best.step,
        &s->trial.values, &s->trial.step, &s->slope,       &s->scale,        &s->trial.outcome,
        &s->least,        &s->most,       &s->target,      &s->held,         NULL};
    double **matrices[] = {&s->best.information, &s->trial.information, &s->curvature, &s->system,
                           NULL};
    pool_allocate_each(pool, s->count + 1, vectors);
    pool_allocate_each(pool, s->count * s->count, matrices);
    if (!agree(s->ctx))
        return false;
    for (int64_t i = 0; i < s->count; i++) {
        const struct tunable *p = &s->search.parameters[i];
        double start = s->best.values[i] = *p->value;
        s->lower[i] = fmin(start, p->lower > 0 ? p->lower : start / SEARCH_RANGE);
        s->upper[i] = fmax(start, p->upper > 0 ? p->upper : start * SEARCH_RANGE);
    }
    return true;
}

bool scoring_minimise(context *ctx, const struct search *search, struct search_result *result) {
    struct pool pool = {.ctx = ctx};
    struct scoring s = {.ctx = ctx, .search = *search, .result = result, .count = search->count};
    s.search.kept[COUNT_OF(s.search.kept) - 1].values = search->information;
    s.search.kept[COUNT_OF(s.search.kept) - 1].count = s.count * s.count;
    *result = (struct search_result){0};
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    bool ok = make_arrays(&pool, &s) &&
              replay_begin(ctx, &s.search, s.best.values, s.lower, s.upper, &s.replay) &&
              score_point(&s, &s.best);
    if (ok) {
        result->start = s.best.outcome[0];
        score_until_settled(&s);
        polish(&s);
        result->best = s.best.outcome[0];
        adopt_values(&s, s.best.values);
        memcpy(search->information, s.best.information,
               (size_t)(s.count * s.count) * sizeof(double));
        for (int64_t i = 0; i < s.count; i++)
            search->parameters[i].on_bound =
                (s.best.values[i] > 0.999 * s.upper[i]) - (s.best.values[i] < 1.001 * s.lower[i]);
        ok = agree(ctx);
    }
    replay_end(&s.replay, ok);
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}
