#include "methods/gp/tune.h"

#include "core/collective.h"
#include "solve/residual.h"

#include <math.h>
#include <string.h>

/* The dense information costs two products for each parameter that is no variance. */
enum { MOST_INFORMED = 32, KEPT_SECANTS = 8 };

/* Without --tune-steps, each search may take far more evaluations than one that converges does. */
enum { BASE_STEPS = 200, STEPS_PER_PARAMETER = 50 };

/* A gain in the log likelihood too small for scoring to pursue, which leaves about 1e-4 of a
 * standard error; and one that makes a second search the better. */
static const double SCORING_TOLERANCE = 1e-8;
static const double CLEAR_GAIN = 0.01;

/* A residual that passes whatever the targets are. */
static const double LEAST_RESIDUAL_LIMIT = 1e-8;

static const double UNLIKE_SCALES = 100;

/* A fit has collapsed if leaving one out errs by this share of what the prior mean does. The search
 * then starts again, from the lengths times each of these in turn. */
static const double COLLAPSED = 0.98;
static const double stretches[] = {0.1, 100, 0.01, 1e4};

/* A length that ends below this share of its start may relate no two points. */
static const double VANISHED = 0.02;

struct climb {
    struct gp_tuning *t;
    enum search_kind kind;
    int searches;
    double worst_residual; /* a likelihood whose solve errs by more is mostly rounding */
    struct gp_round round;
    struct secants secants;         /* from round to round */
    bool measuring;                 /* only the information is wanted */
    double *gradient, *information; /* with the noise, whether or not it moves */

    struct likelihood best;
    double *best_values;
    int *best_on_bound;
    struct search_result result; /* of the search that found those */
    struct search_result latest;
};

static bool objective(void *state, double *value, double *gradient) {
    struct climb *c = state;
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    int64_t count = t->tuning.count;
    struct likelihood_problem problem = {&t->f->fit->grid, t->kernel,       &t->observations,
                                         t->noise,         t->kernel_count, t->kernel_values};
    struct likelihood found = {.gradient = c->measuring ? NULL : c->gradient,
                               .information = c->kind == SEARCH_SCORING ? c->information : NULL};
    if (!t->f->gp->engine->likelihood(t->f, t->target, &problem, &found))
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

static struct search search_of(struct climb *c, enum search_kind kind) {
    const struct dataset *rows = c->t->observations.rows;
    double values = (double)(rows->layout.total * rows->target_count);
    c->kind = kind;
    return (struct search){.kind = kind,
                           .objective = objective,
                           .state = c,
                           .tolerance = kind == SEARCH_SCORING
                                            ? fmax(SCORING_TOLERANCE, c->round.tolerance)
                                            : fmax(1e-5, 1e-6 * values),
                           .information = c->t->information,
                           .secants = c->secants.pairs ? &c->secants : NULL,
                           .number = 2 * c->t->target + c->measuring,
                           .kept = {{&c->best.value, 1}, {&c->best.unexplained, 1}}};
}

static void return_to_best(const struct climb *c) {
    for (int64_t p = 0; p < c->t->tuning.count; p++) {
        *c->t->tuning.parameters[p].value = c->best_values[p];
        c->t->tuning.parameters[p].on_bound = c->best_on_bound[p];
    }
    kernel_refresh(c->t->kernel);
}

/* Its end stands if it beats the best so far by the margin. */
static bool search_from_here(struct climb *c, enum search_kind kind, double margin) {
    struct tuning *tuning = &c->t->tuning;
    struct likelihood before = c->best;
    if (!c->t->f->settings.selection.tune_steps)
        tuning->steps = tuning->evaluations + BASE_STEPS + STEPS_PER_PARAMETER * tuning->count;
    if (!tuning_search(tuning, search_of(c, kind), tuning->steps, &c->latest))
        return false;
    c->searches++;
    if (!(c->best.value > before.value + margin)) {
        c->best = before;
        return true;
    }
    c->result = c->latest;
    for (int64_t p = 0; p < tuning->count; p++) {
        c->best_values[p] = *tuning->parameters[p].value;
        c->best_on_bound[p] = tuning->parameters[p].on_bound;
    }
    return true;
}

/* A further search that cannot start is no loss. */
static bool forgive(context *ctx) {
    if (ctx->status != MERCER_ERROR_NUMERICAL)
        return false;
    clear_error(ctx);
    return true;
}

/* A start that cannot be factored is given more noise. If none helps, the first error stands. */
static bool search_first(struct climb *c) {
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    enum search_kind kind = t->scoring ? SEARCH_SCORING : SEARCH_GRADIENT;
    if (search_from_here(c, kind, 0))
        return true;
    char message[MESSAGE_SIZE];
    memcpy(message, ctx->message, sizeof message);
    double most =
        t->tuning.count > t->kernel_count ? t->tuning.parameters[t->kernel_count].upper : 0;
    double noise = t->noise;
    while (!isfinite(c->best.value) && noise < most && forgive(ctx)) {
        t->noise = noise = fmin(fmax(10 * noise, 1e-6 * gp_noise_unit(t)), most);
        if (search_from_here(c, kind, 0))
            return true;
    }
    if (ctx->status == MERCER_ERROR_NUMERICAL && !isfinite(c->best.value))
        memcpy(ctx->message, message, sizeof message);
    return false;
}

/* The power of a length that the parameter is; 0 for one that is no length. */
static double length_power(const struct tunable *parameter) {
    if (parameter->slot == SLOT_GAMMA)
        return parameter->term->family->gamma_power;
    return parameter->length >= 0 ? 1 : 0;
}

/* Returns whether there was any length to stretch. */
static bool stretch_lengths(struct gp_tuning *t, const double *start, double stretch) {
    bool any = false;
    for (int64_t p = 0; p < t->tuning.count; p++) {
        double power = length_power(&t->tuning.parameters[p]);
        *t->tuning.parameters[p].value =
            power == 0 ? start[p] : fmin(fmax(start[p] * pow(stretch, power), 1e-99), 1e99);
        any = any || power != 0;
    }
    if (t->tuning.count > t->kernel_count)
        t->noise = NOISE_START * gp_noise_unit(t);
    return any;
}

static bool has_steps_left(const struct gp_tuning *t) {
    int64_t limit = t->f->settings.selection.tune_steps;
    return limit == 0 || t->tuning.evaluations < limit;
}

static bool search_until_informative(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    bool ok = search_first(c);
    for (int64_t k = 0; ok && k < COUNT_OF(stretches) && c->best.unexplained > COLLAPSED &&
                        has_steps_left(t) && stretch_lengths(t, start, stretches[k]);
         k++) {
        ok = gp_match_variance(t);
        gp_set_bounds(t);
        ok = (ok && search_from_here(c, c->kind, 0)) || forgive(ctx);
    }
    if (ok)
        return_to_best(c);
    return ok;
}

/* L-BFGS may leap to where the matrix is lost in rounding, and not find its way back. Scoring takes
 * bounded steps, and goes on from its best point. */
static bool rescue(struct climb *c) {
    struct gp_tuning *t = c->t;
    bool lost = c->result.stalled || c->result.failures > 0;
    for (int64_t p = 0; p < t->kernel_count; p++)
        lost = lost || (t->tuning.parameters[p].additive && t->tuning.parameters[p].on_bound > 0);
    if (t->scoring || !lost || !t->information || !has_steps_left(t))
        return true;
    bool searched = search_from_here(c, SEARCH_SCORING, CLEAR_GAIN);
    if (searched && !c->latest.stalled && !c->latest.exhausted) /* it vouches for the maximum */
        c->result.stalled = false;
    return_to_best(c);
    return searched || forgive(t->f->fit->ctx);
}

/* Repeated rows draw the noise to zero so hard that L-BFGS may leap past the best length, to where
 * each point relates to its copies alone. The likelihood is flat there, and the copies hide the
 * collapse from leave-one-out. So such lengths start again, with the noise that was found. */
static bool restore_vanished_lengths(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    bool moves_noise = t->tuning.count > t->kernel_count;
    if (!moves_noise || t->tuning.parameters[t->kernel_count].on_bound >= 0 || !t->information ||
        !has_steps_left(t))
        return true;
    bool any = false;
    for (int64_t p = 0; p < t->kernel_count; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        double power = length_power(parameter);
        if (power == 0 || pow(*parameter->value / start[p], 1 / power) > VANISHED)
            continue;
        *parameter->value = start[p] * pow(stretches[0], power);
        any = true;
    }
    if (!any)
        return true;
    bool ok = search_from_here(c, SEARCH_SCORING, CLEAR_GAIN) || forgive(t->f->fit->ctx);
    return_to_best(c);
    return ok;
}

/* In a dot product of features on unlike scales, the likelihood has a peak for each scale, and the
 * start lies by that of the widest. This one lies by that of the narrowest. */
static bool try_narrow_features(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    double ratio = 1;
    if (!t->information || !has_steps_left(t) || !gp_feature_spread(t, &ratio) ||
        ratio < UNLIKE_SCALES)
        return t->f->fit->ctx->status == MERCER_OK;
    for (int64_t p = 0; p < t->tuning.count; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        bool amplitude = p < t->kernel_count && parameter->additive;
        *parameter->value = start[p] * (amplitude ? fmin(ratio * ratio, 1e10) : 1);
    }
    bool ok = search_from_here(c, SEARCH_SCORING, CLEAR_GAIN) || forgive(t->f->fit->ctx);
    return_to_best(c);
    return ok;
}

static bool begin_round(struct climb *c) {
    const struct gp_engine *engine = c->t->f->gp->engine;
    c->round.last = true;
    kernel_refresh(c->t->kernel);
    return !engine->approximate || engine->approximate(c->t->f, &c->t->observations, &c->round);
}

/* Each round has a likelihood of its own, so no value from before counts in it. */
static bool finish_rounds(struct climb *c) {
    while (!c->round.last && has_steps_left(c->t)) {
        c->round.number++;
        c->best.value = -INFINITY;
        c->searches = 0;
        if (!begin_round(c) || !search_first(c))
            return false;
        return_to_best(c);
    }
    c->result.exhausted = c->result.exhausted || !c->round.last;
    return true;
}

/* The information at the end, as a search of one evaluation, which a checkpoint can replay. */
static bool measure(struct climb *c) {
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    if (c->result.exhausted || c->result.stalled || t->f->fit->nesting->seen)
        t->information = NULL;
    if (!t->information || (t->scoring && c->searches == 1))
        return true;
    c->measuring = true;
    struct search search = search_of(c, SEARCH_SCORING);
    search.count = t->tuning.count;
    search.parameters = t->tuning.parameters;
    search.replayable = true;
    struct search_result result;
    bool measured = search_minimise(ctx, &search, &result);
    return_to_best(c);
    t->information = measured ? t->information : NULL;
    return measured || forgive(ctx);
}

/* The fit that follows must pass its own check. That is relative to the targets' spread, and the
 * residual grows with the rows. */
static double worst_residual(const struct gp_tuning *t) {
    double share_of_rows =
        (double)t->observations.rows->layout.total / (double)t->f->fit->rows->layout.total;
    double limit =
        ROUNDING_LIMIT / 2 * share_of_rows * observations_varying_share(&t->observations);
    return fmax(limit, LEAST_RESIDUAL_LIMIT);
}

bool gp_search(struct gp_tuning *t) {
    struct pool *pool = &t->tuning.pool;
    int64_t count = t->tuning.count;
    int64_t order = t->kernel_count + 1;
    bool informed = t->scoring || count <= MOST_INFORMED;
    struct climb c = {.t = t,
                      .worst_residual = worst_residual(t),
                      .gradient = NEW(pool, order, double),
                      .information = informed ? NEW(pool, order * order, double) : NULL,
                      .best = {.value = -INFINITY},
                      .best_values = NEW(pool, count, double),
                      .best_on_bound = NEW(pool, count, int)};
    t->information = informed ? NEW(pool, count * count, double) : NULL;
    if (t->f->gp->engine->approximate && !gp_scores(&t->f->settings, t->kernel))
        c.secants = (struct secants){KEPT_SECANTS, 0, NEW(pool, count * 2 * KEPT_SECANTS, double)};
    double *start = NEW(pool, count, double);
    for (int64_t p = 0; start && p < count; p++)
        start[p] = *t->tuning.parameters[p].value;
    return agree(pool->ctx) && begin_round(&c) && search_until_informative(&c, start) &&
           rescue(&c) && restore_vanished_lengths(&c, start) && try_narrow_features(&c, start) &&
           finish_rounds(&c) && measure(&c) &&
           gp_judge_search(t, &c.result, c.best.unexplained > COLLAPSED);
}
