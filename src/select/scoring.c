/* A step d takes an additive parameter p to p (1 + d), and any other to p exp(d). It minimises
 * g^T d + d^T I d / 2 in a box, and is shortened until the objective falls. */
#include "select/scoring.h"

#include "core/collective.h"
#include "core/progress.h"
#include "linalg/dense.h"
#include "select/box_quadratic.h"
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
static const double ROUNDING = 1e-13; /* of a step, relative to the value that it starts from */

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

/* Further below its start, a variance's information would underflow, and it could not rise again. A
 * bound that lies there has the same effect as this share. */
static const double LEAST_SHARE = 1e-100;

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

    struct box_quadratic model;
    double *scale;                  /* of each step in the model, which gives it a unit diagonal */
    double *moved, *change, *image; /* workspace for a secant */
};

static bool is_additive(const struct scoring *s, int64_t i) {
    return s->search.parameters[i].additive;
}

static double pace_of(const struct scoring *s, int64_t i) {
    return tunable_pace(&s->search.parameters[i]);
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
    return evaluation_check(s->ctx, count + 1, point->outcome) &&
           evaluation_check(s->ctx, count * count, s->search.information);
}

/* False if the point was of no use; the context keeps an error that ends the search. */
static bool score_point(struct scoring *s, const struct scored_point *point) {
    if (!evaluation_begin(s->ctx, &s->search, s->result))
        return false;
    if (!replay_recall(&s->replay, point->values, point->outcome)) {
        call_at(s, point);
        replay_record(&s->replay, point->values, point->outcome);
    }
    if (s->ctx->status != MERCER_OK) {
        evaluation_failed(s->ctx, s->result);
        return false;
    }
    memcpy(point->information, s->search.information,
           (size_t)(s->count * s->count) * sizeof(double));
    return true;
}

/* Sets `moved` to the step from one point to the other, and `change` to what that did to the
 * gradient. False if the step is too long to tell of the curvature. */
static bool find_secant(const struct scoring *s, const struct scored_point *at,
                        const struct scored_point *before) {
    for (int64_t i = 0; i < s->count; i++) {
        double ratio = before->values[i] / at->values[i];
        if (!(fabs(log(ratio)) < 1))
            return false;
        if (is_additive(s, i)) {
            s->moved[i] = 1 - ratio;
            s->change[i] = at->outcome[1 + i] - before->outcome[1 + i] / ratio;
        } else {
            s->moved[i] = -log(ratio);
            s->change[i] = at->outcome[1 + i] - before->outcome[1 + i];
        }
        if (at->information[i * (s->count + 1)] == 0) /* it has no effect, so this is rounding */
            s->change[i] = 0;
    }
    return true;
}

static double *secant_pair(const struct scoring *s, int64_t number) {
    const struct secants *secants = s->search.secants;
    return secants->pairs + number % secants->room * 2 * s->count;
}

/* Returns whether the step to the trial was kept. */
static bool remember_secant(struct scoring *s) {
    struct secants *secants = s->search.secants;
    if (!secants || !find_secant(s, &s->trial, &s->best))
        return false;
    size_t bytes = (size_t)s->count * sizeof(double);
    double *pair = secant_pair(s, secants->count);
    memcpy(pair, s->moved, bytes);
    memcpy(pair + s->count, s->change, bytes);
    secants->count++;
    return true;
}

/* The information is not the Hessian, which alone would leave the convergence linear. A BFGS update
 * makes it agree with how the gradient changed over a step. */
static void match_secant(struct scoring *s, const double *moved, const double *change) {
    int64_t count = s->count;
    double *curvature = s->model.curvature;
    double *image = s->image;
    dense_multiply("NN", count, 1, count, 1, curvature, count, moved, count, 0, image, count);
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
            curvature[i + j * count] +=
                change[i] * change[j] / seen - image[i] * image[j] / modelled;
}

/* In this and the following, `before` is the point whose step led to `at`, or NULL. */
static void estimate_curvature(struct scoring *s, const struct scored_point *at,
                               const struct scored_point *before) {
    memcpy(s->model.curvature, at->information, (size_t)(s->count * s->count) * sizeof(double));
    const struct secants *secants = s->search.secants;
    if (secants) {
        for (int64_t k = max64(secants->count - secants->room, 0); k < secants->count; k++) {
            const double *pair = secant_pair(s, k);
            match_secant(s, pair, pair + s->count);
        }
    } else if (before && before->gain < QUADRATIC_GAIN && find_secant(s, at, before)) {
        match_secant(s, s->moved, s->change);
    }
}

static void limit_step(const struct scoring *s, const struct scored_point *at,
                       const struct scored_point *before, int64_t i, double *least, double *most) {
    double value = at->values[i];
    if (!is_additive(s, i)) {
        *least = fmax(log(s->lower[i] / value), -MOST_PACES * pace_of(s, i));
        *most = fmin(log(s->upper[i] / value), MOST_PACES * pace_of(s, i));
        return;
    }
    bool is_falling = before && value < 1.01 * MOST_DECAY * before->values[i];
    double decay = is_falling ? 0 : MOST_DECAY;
    *least = fmax(s->lower[i] / value, decay) - 1;
    /* Far below its standard error, its own size says nothing of how far it may go. */
    double error = 1 / sqrt(at->information[i * (s->count + 1)]);
    *most = fmin(s->upper[i] / value - 1, MOST_GROWTH * fmax(1, error));
}

static void pose_model(struct scoring *s, const struct scored_point *at,
                       const struct scored_point *before) {
    int64_t count = s->count;
    struct box_quadratic *model = &s->model;
    estimate_curvature(s, at, before);
    for (int64_t i = 0; i < count; i++) {
        double diagonal = model->curvature[i * (count + 1)];
        s->scale[i] = 0;
        model->least[i] = 0;
        model->most[i] = 0;
        if (isnormal(diagonal) && diagonal > 0) {
            s->scale[i] = 1 / sqrt(diagonal);
            limit_step(s, at, before, i, &model->least[i], &model->most[i]);
            model->least[i] /= s->scale[i];
            model->most[i] /= s->scale[i];
        }
        model->slope[i] = at->outcome[1 + i] * s->scale[i];
    }
    for (int64_t j = 0; j < count; j++) {
        double *column = model->curvature + j * count;
        for (int64_t i = 0; i < count; i++)
            column[i] = column[i] * s->scale[i] * s->scale[j];
        column[j] = 1 + RIDGE;
    }
}

/* Rank 0's answer holds for all. */
static void propose(struct scoring *s, struct scored_point *at, const struct scored_point *before) {
    pose_model(s, at, before);
    at->gain = box_quadratic_solve(&s->model, at->step);
    for (int64_t i = 0; i < s->count; i++)
        at->step[i] *= s->scale[i];
    broadcast(s->ctx, at->step, s->count * (int64_t)sizeof(double), 0);
    broadcast(s->ctx, &at->gain, sizeof at->gain, 0);
}

/* Rounding never passes a bound. Nor does it stop short of a lower one, or of the user's. */
static double value_after(const struct scoring *s, int64_t i, double step) {
    double from = s->best.values[i];
    double value = 0;
    if (!is_additive(s, i))
        value = from * exp(step);
    else if (1 + step > ROUNDING)
        value = from * (1 + step);
    if (step < 0 && value < s->lower[i] + ROUNDING * from)
        return s->lower[i];
    if (bounds_have_upper(s->search.parameters[i].bounds) && value > (1 - ROUNDING) * s->upper[i])
        return s->upper[i];
    return fmin(value, s->upper[i]);
}

static void place_trial(const struct scoring *s, double length) {
    for (int64_t i = 0; i < s->count; i++)
        s->trial.values[i] = value_after(s, i, length * s->best.step[i]);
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
            if (was_short)
                short_steps++;
            struct scored_point former = s->best;
            s->best = s->trial;
            s->trial = former;
            if (was_short && short_steps > PATIENT_STEPS)
                length *= 2;
            else
                length = fmin(1, 4 * length);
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
    if (!(s->best.gain <= s->search.tolerance) || s->result->failures > 0)
        return;
    for (int64_t i = 0; i < s->count; i++)
        if (!(fabs(s->best.step[i]) < UNCHECKED_STEP))
            return;
    place_trial(s, 1);
    memcpy(s->best.values, s->trial.values, (size_t)s->count * sizeof(double));
}

static struct scored_point new_point(struct pool *pool, int64_t count) {
    return (struct scored_point){.values = NEW(pool, count, double),
                                 .outcome = NEW(pool, count + 1, double),
                                 .information = NEW(pool, count * count, double),
                                 .step = NEW(pool, count, double)};
}

static bool prepare(struct pool *pool, struct scoring *s) {
    double **vectors[] = {&s->lower, &s->upper, &s->scale, &s->moved, &s->change, &s->image, NULL};
    pool_allocate_each(pool, s->count, vectors);
    s->best = new_point(pool, s->count);
    s->trial = new_point(pool, s->count);
    box_quadratic_create(pool, s->count, &s->model);
    if (!agree(s->ctx))
        return false;
    for (int64_t i = 0; i < s->count; i++) {
        const struct tunable *parameter = &s->search.parameters[i];
        double start = bounds_clamp(parameter->bounds, *parameter->value);
        s->best.values[i] = start;
        s->lower[i] = start / SEARCH_RANGE;
        s->upper[i] = start * SEARCH_RANGE;
        if (tunable_lower(parameter) > 0)
            s->lower[i] = fmin(start, tunable_lower(parameter));
        if (parameter->additive && bounds_have_lower(parameter->bounds))
            s->lower[i] = fmax(s->lower[i], LEAST_SHARE * start);
        if (tunable_upper(parameter) > 0)
            s->upper[i] = fmax(start, tunable_upper(parameter));
    }
    return true;
}

static void conclude(const struct scoring *s) {
    s->result->best = s->best.outcome[0];
    adopt_values(s, s->best.values);
    memcpy(s->search.information, s->best.information,
           (size_t)(s->count * s->count) * sizeof(double));
    for (int64_t i = 0; i < s->count; i++) {
        struct tunable *parameter = &s->search.parameters[i];
        double value = s->best.values[i];
        if (value == s->lower[i] && bounds_have_lower(parameter->bounds))
            *parameter->value = parameter->bounds.lower;
        bool near_lower = value < 1.001 * s->lower[i];
        bool near_upper = value > 0.999 * s->upper[i];
        tunable_mark_ending(parameter, near_lower, near_upper);
    }
}

bool scoring_minimise(context *ctx, const struct search *search, struct search_result *result) {
    struct pool pool = {.ctx = ctx};
    struct scoring s = {.ctx = ctx, .search = *search, .result = result, .count = search->count};
    s.search.kept[COUNT_OF(s.search.kept) - 1].values = search->information;
    s.search.kept[COUNT_OF(s.search.kept) - 1].count = s.count * s.count;
    *result = (struct search_result){0};
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    bool ok = prepare(&pool, &s) &&
              replay_begin(ctx, &s.search, s.best.values, s.lower, s.upper, &s.replay) &&
              score_point(&s, &s.best);
    if (ok) {
        result->start = s.best.outcome[0];
        score_until_settled(&s);
        polish(&s);
        conclude(&s);
        ok = agree(ctx);
    }
    replay_end(&s.replay, ok);
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}
