/* Variance components: each summand's amplitude, and the noise. Their standard errors follow from
 * the information of the search's parameters, by the delta method. */
#include "core/report.h"
#include "methods/gp/shares.h"
#include "methods/gp/tune.h"

#include <math.h>
#include <string.h>

enum { SHOWN_COMPONENTS = 12, SHOWN_NAME = 60 };

/* An eigenvalue of the information, scaled to a unit diagonal, that says nothing; and the share of
 * a figure's gradient along such directions that makes it unknown. */
static const double NO_INFORMATION = 1e-9;
static const double UNKNOWN_SHARE = 1e-6;

struct component {
    const char *name;
    double variance;
    double *gradient;    /* of its logarithm, by the parameters' */
    double part;         /* of the variance among the rows, */
    double *part_slopes; /* and its derivatives by the parameters' logarithms */
    bool confounded;
};

/* The information's inverse. A parameter with a scale of 0 is taken as known. */
struct uncertainty {
    int64_t order;
    double *scales, *vectors, *values;
};

static bool invert(struct gp_tuning *t, bool with_bounds, struct uncertainty *u) {
    struct pool *pool = &t->tuning.pool;
    int64_t order = t->information ? t->tuning.count : 0;
    *u = (struct uncertainty){order, NEW(pool, order, double), NEW(pool, order * order, double),
                              NEW(pool, order, double)};
    if (!agree(pool->ctx))
        return false;
    for (int64_t p = 0; p < order; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        double diagonal = t->information[p * (order + 1)];
        bool counts = !parameter->on_bound || (with_bounds && parameter->additive);
        u->scales[p] = counts && diagonal > 0 ? 1 / sqrt(diagonal) : 0;
    }
    for (int64_t j = 0; j < order; j++)
        for (int64_t i = 0; i < order; i++)
            u->vectors[i + j * order] =
                i == j ? 1 : t->information[i + j * order] * u->scales[i] * u->scales[j];
    return order == 0 || shared_eigen(pool->ctx, order, u->vectors, u->values);
}

/* Of a figure with this gradient. 0 if no estimate enters it, and NaN if the rows do not tell it.
 */
static double standard_error(const struct uncertainty *u, const double *gradient) {
    double variance = 0;
    double whole = 0;
    double unknown = 0;
    for (int64_t k = 0; k < u->order; k++) {
        double along = 0;
        for (int64_t p = 0; p < u->order; p++)
            along += gradient[p] * u->scales[p] * u->vectors[p + k * u->order];
        whole += along * along;
        if (u->values[k] > NO_INFORMATION)
            variance += along * along / u->values[k];
        else
            unknown += along * along;
    }
    return unknown > UNKNOWN_SHARE * whole ? NAN : sqrt(variance);
}

/* A scored variance on its lower bound belongs at zero, and one without information has no effect.
 */
static void settle_zeros(struct gp_tuning *t) {
    for (int64_t p = 0; t->scoring && t->information && p < t->kernel_count; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        if (parameter->additive &&
            (parameter->on_bound < 0 || t->information[p * (t->tuning.count + 1)] == 0))
            *parameter->value = 0;
    }
}

static void describe_term(struct gp_tuning *t, const struct summand *summand, struct component *c) {
    struct kernel bare = kernel_view(t->kernel, summand->bare);
    c->name = bare.root ? kernel_text(&bare, &t->tuning.pool, false) : "1";
    c->variance = summand_amplitude(summand);
    for (int64_t p = 0; p < t->tuning.count; p++)
        c->gradient[p] = summand_is_scaled_by(summand, t->tuning.parameters[p].value);
}

static void describe_noise(const struct gp_tuning *t, double row_noise, struct component *c) {
    c->name = "noise";
    c->variance = t->noise;
    c->part = t->noise + row_noise;
    for (int64_t p = 0; p < t->tuning.count; p++) {
        c->gradient[p] = t->tuning.parameters[p].value == &t->noise;
        c->part_slopes[p] = c->gradient[p] * t->noise;
    }
}

static bool lacks_information(const struct gp_tuning *t, const struct component *c) {
    int64_t order = t->tuning.count;
    for (int64_t p = 0; t->information && p < order; p++)
        if (c->gradient[p] != 0 && t->information[p * (order + 1)] == 0)
            return true;
    return false;
}

/* The summands, and then the noise. */
static struct component *list_components(struct gp_tuning *t, int64_t *count) {
    struct pool *pool = &t->tuning.pool;
    int64_t order = t->tuning.count;
    int64_t terms = 0;
    const struct summand *summands = kernel_summands(pool, t->kernel, &terms);
    struct component *list = NEW(pool, terms + 1, struct component);
    *count = terms + 1;
    for (int64_t k = 0; list && k <= terms; k++) {
        list[k].gradient = NEW(pool, order, double);
        list[k].part_slopes = NEW(pool, order, double);
    }
    struct share_weights found;
    if (!agree(pool->ctx) || !gp_share_weights(t, terms, summands, &found))
        return NULL;
    for (int64_t k = 0; k < terms; k++) {
        struct component *c = &list[k];
        describe_term(t, &summands[k], c);
        c->part = c->variance * found.weights[k];
        for (int64_t p = 0; p < order; p++)
            c->part_slopes[p] =
                c->gradient[p] * c->part + c->variance * found.slopes[k + p * terms];
    }
    describe_noise(t, found.row_noise, &list[terms]);
    for (int64_t k = 0; k <= terms; k++)
        list[k].confounded = lacks_information(t, &list[k]);
    return agree(pool->ctx) ? list : NULL;
}

static void name_causes(struct gp_tuning *t, int64_t count, const struct component *list,
                        const struct uncertainty *all) {
    struct pool *pool = &t->tuning.pool;
    const char *aliased = NULL;
    for (int64_t k = 0; k < count; k++) {
        const char *title = k == count - 1 ? "the noise"
                                           : pool_format(pool, "term %lld (%.*s)", (long long)k + 1,
                                                         SHOWN_NAME, list[k].name);
        if (title && list[k].confounded && t->f->gp->basis_count > 0)
            warning(pool->ctx,
                    "%s is confounded with the %s, so its variance cannot be estimated; leave it "
                    "out of the kernel",
                    title, t->f->gp->basis_count > 1 ? "constant and --trend" : "constant");
        if (title && isnan(standard_error(all, list[k].gradient)))
            aliased = aliased ? pool_format(pool, "%s and %s", aliased, title) : title;
    }
    if (aliased && (t->everything || t->scoring))
        warning(pool->ctx,
                "%s cannot be told apart on these rows, from each other or from another parameter: "
                "other values fit as well, and there is no standard error; leave a term out, or "
                "write a value fixed(V)",
                aliased);
}

static bool moves_alike(const struct gp_tuning *t, const struct component *a,
                        const struct component *b) {
    bool moves = false;
    for (int64_t p = 0; p < t->tuning.count; p++) {
        if (a->gradient[p] != b->gradient[p])
            return false;
        moves = moves || a->gradient[p] != 0;
    }
    return moves;
}

/* What the figures alone would not tell. The noise is the last of the list. */
static void qualify(const struct gp_tuning *t, int64_t count, const struct component *list) {
    context *ctx = t->tuning.pool.ctx;
    bool tied = false;
    bool silent = true;
    for (int64_t k = 0; k < count - 1; k++) {
        silent = silent && list[k].variance == 0;
        for (int64_t j = 0; !tied && j < k; j++)
            tied = moves_alike(t, &list[j], &list[k]);
    }
    if (tied)
        note(ctx, "terms of the sum share one amplitude, so their ratio stays as written; to "
                  "estimate each, write 1* before it and say --optimize");
    if (silent && t->tuning.count > 0)
        warning(ctx, "the kernel's variance is estimated as 0, so the predictions are the prior "
                     "mean alone; check that the targets belong to these rows");
}

static json_t *figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static const char *with_error(struct pool *pool, double value, double error) {
    const char *text = isnan(error) ? pool_format(pool, "%.6g", value)
                                    : pool_format(pool, "%.6g (se %.3g)", value, error);
    return text ? text : "";
}

bool gp_components(struct gp_tuning *t, bool aloud, json_t **components) {
    struct pool *pool = &t->tuning.pool;
    struct uncertainty all;
    struct uncertainty inside;
    int64_t order = t->tuning.count;
    int64_t count = 0;
    double *gradient = NEW(pool, order, double);
    settle_zeros(t);
    const struct component *list = list_components(t, &count);
    if (!list || !invert(t, true, &all) || !invert(t, false, &inside))
        return false;
    name_causes(t, count, list, &all);
    qualify(t, count, list);
    double total = 0;
    for (int64_t k = 0; k < count; k++)
        total += list[k].part;
    *components = json_array();
    for (int64_t k = 0; k < count; k++) {
        const struct component *c = &list[k];
        double share = c->part / total;
        for (int64_t p = 0; p < order; p++) {
            gradient[p] = c->part_slopes[p] / total;
            for (int64_t j = 0; j < count; j++)
                gradient[p] -= share * list[j].part_slopes[p] / total;
        }
        bool known = !c->confounded && !isnan(standard_error(&all, c->gradient));
        double errors[2] = {c->variance * standard_error(&inside, c->gradient),
                            standard_error(&inside, gradient)};
        for (int i = 0; i < 2; i++)
            errors[i] = known && errors[i] > 0 ? errors[i] : NAN;
        json_array_append_new(
            *components, json_pack("{s:o, s:o, s:o, s:o, s:o}", "term", json_from_text(c->name),
                                   "variance", figure(c->variance), "se", figure(errors[0]),
                                   "share", figure(share), "share_se", figure(errors[1])));
        if (aloud && (k < SHOWN_COMPONENTS || k == count - 1))
            note(pool->ctx, "variance of %.*s%s: %s, share %s", SHOWN_NAME, c->name,
                 strlen(c->name) > SHOWN_NAME ? "..." : "",
                 with_error(pool, c->variance, errors[0]), with_error(pool, share, errors[1]));
    }
    return agree(pool->ctx);
}
