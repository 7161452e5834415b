/* Variance components: each summand's amplitude, and the noise. By the delta method, a figure with
 * the gradient g by the search's parameters has the variance g^T I^-1 g, where I is their
 * information. */
#include "core/report.h"
#include "methods/gp/search/shares.h"
#include "methods/gp/search/tune.h"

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
    *u = (struct uncertainty){.order = order,
                              .scales = NEW(pool, order, double),
                              .vectors = NEW(pool, order * order, double),
                              .values = NEW(pool, order, double)};
    if (!agree(pool->ctx))
        return false;
    for (int64_t p = 0; p < order; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        double diagonal = t->information[p * (order + 1)];
        bool counts = !parameter->on_bound || (with_bounds && parameter->additive);
        if (counts && diagonal > 0)
            u->scales[p] = 1 / sqrt(diagonal);
    }
    for (int64_t j = 0; j < order; j++) {
        for (int64_t i = 0; i < order; i++)
            u->vectors[i + j * order] = t->information[i + j * order] * u->scales[i] * u->scales[j];
        u->vectors[j + j * order] = 1;
    }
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
    if (!t->scoring || !t->information)
        return;
    for (int64_t p = 0; p < t->kernel_count; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        bool idle = parameter->additive && t->information[p * (t->tuning.count + 1)] == 0;
        if (idle || gp_ends_at_zero(t, p))
            *parameter->value = bounds_clamp(parameter->bounds, 0);
    }
}

static void describe_term(struct gp_tuning *t, const struct summand *summand, struct component *c) {
    struct kernel bare = kernel_view(t->kernel, summand->bare);
    c->name = "1";
    if (bare.root)
        c->name = kernel_text(&bare, &t->tuning.pool, false);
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
    if (!t->information)
        return false;
    for (int64_t p = 0; p < order; p++)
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
    if (!agree(pool->ctx))
        return NULL;
    for (int64_t k = 0; k <= terms; k++) {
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
    for (int64_t k = 0; k <= terms; k++) {
        list[k].confounded = lacks_information(t, &list[k]);
        if (list[k].confounded) { /* the mean has taken up its part */
            list[k].part = 0;
            memset(list[k].part_slopes, 0, (size_t)order * sizeof(double));
        }
    }
    return agree(pool->ctx) ? list : NULL;
}

/* A fit that estimates a noise or one amplitude only because none was given lists its components in
 * the report alone. */
static bool is_asked_for(const struct gp_tuning *t) {
    const struct gp_fit *f = t->f;
    if (t->tuning.count == 0)
        return false;
    return t->optimizes || t->kernel_count > 1 || f->settings.fit_amplitude ||
           (f->settings.separate && f->gp->separate) || t->likelihood->informs;
}

/* NULL on failure. */
static const char *title_of(struct pool *pool, int64_t count, const struct component *list,
                            int64_t k) {
    if (k == count - 1)
        return "the noise";
    return pool_format(pool, "term %lld (%.*s)", (long long)k + 1, SHOWN_NAME, list[k].name);
}

static void warn_of_undetermined(struct gp_tuning *t, int64_t count, const struct component *list,
                                 const struct uncertainty *all) {
    struct pool *pool = &t->tuning.pool;
    int64_t basis_count = t->f->gp->basis_count;
    const char *aliased = NULL;
    for (int64_t k = 0; k < count; k++) {
        const char *title = title_of(pool, count, list, k);
        if (!title)
            return;
        if (list[k].confounded && basis_count > 0)
            remark_warning(
                t->remarks,
                "%s is confounded with the %s, so its variance cannot be estimated; leave it "
                "out of the kernel",
                title, basis_count > 1 ? "constant and --trend" : "constant");
        if (!isnan(standard_error(all, list[k].gradient)))
            continue;
        if (aliased)
            aliased = pool_format(pool, "%s and %s", aliased, title);
        else
            aliased = title;
    }
    if (aliased && is_asked_for(t) && !t->collapsed)
        remark_warning(
            t->remarks,
            "%s cannot be told apart on these rows, from each other or from another parameter: "
            "other values fit as well, and there is no share or standard error; leave a term "
            "out, or write a value fixed(V)",
            aliased);
}

static bool moves(const struct gp_tuning *t, const struct component *c) {
    for (int64_t p = 0; p < t->tuning.count; p++)
        if (c->gradient[p] != 0)
            return true;
    return false;
}

/* The noise is the last of the list. */
static void warn_of_no_signal(const struct gp_tuning *t, int64_t count,
                              const struct component *list) {
    bool silent = true;
    for (int64_t k = 0; k < count - 1; k++)
        silent = silent && list[k].variance == 0;
    if (silent && t->tuning.count > 0 && !t->collapsed)
        remark_warning(t->remarks,
                       "the kernel's variance is estimated as 0, so the predictions are the prior "
                       "mean alone; check that the targets belong to these rows%s",
                       t->f->settings.noise_fixed ? ", and that the noise is not too large" : "");
}

static json_t *figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static const char *with_error(struct pool *pool, double value, double error) {
    const char *text = NULL;
    if (isnan(error))
        text = pool_format(pool, "%.6g", value);
    else
        text = pool_format(pool, "%.6g (se %.3g)", value, error);
    return text ? text : "";
}

/* What the rows tell of a component. The rest is NaN. */
struct estimates {
    bool determined; /* the variance is given, or the rows tell it */
    double variance_se, share, share_se;
};

struct component_job {
    const struct gp_tuning *t;
    int64_t count;
    const struct component *list;
    struct uncertainty all;    /* with the variances that lie on a bound */
    struct uncertainty inside; /* without them */
    double *gradient;          /* room for that of a share */
};

static double positive_or_nan(double value) {
    return value > 0 ? value : NAN;
}

static struct estimates estimates_of(const struct component_job *job, const struct component *c) {
    struct estimates found = {.variance_se = NAN, .share = NAN, .share_se = NAN};
    if (job->t->unconverged) {
        found.determined = !moves(job->t, c);
        return found;
    }
    found.determined = !c->confounded && !isnan(standard_error(&job->all, c->gradient));
    if (!found.determined)
        return found;
    found.variance_se = positive_or_nan(c->variance * standard_error(&job->inside, c->gradient));
    double total = 0;
    for (int64_t k = 0; k < job->count; k++)
        total += job->list[k].part;
    found.share = c->part / total;
    for (int64_t p = 0; p < job->t->tuning.count; p++) {
        job->gradient[p] = c->part_slopes[p] / total;
        for (int64_t k = 0; k < job->count; k++)
            job->gradient[p] -= found.share * job->list[k].part_slopes[p] / total;
    }
    found.share_se = positive_or_nan(standard_error(&job->inside, job->gradient));
    return found;
}

static void note_component(struct gp_tuning *t, const struct component *c, struct estimates found) {
    struct pool *pool = &t->tuning.pool;
    const char *more = strlen(c->name) > SHOWN_NAME ? "..." : "";
    if (!found.determined)
        remark_note(t->remarks, "variance of %.*s%s: not determined", SHOWN_NAME, c->name, more);
    else if (isnan(found.share))
        remark_note(t->remarks, "variance of %.*s%s: %.6g", SHOWN_NAME, c->name, more, c->variance);
    else
        remark_note(t->remarks, "variance of %.*s%s: %s, share %s", SHOWN_NAME, c->name, more,
                    with_error(pool, c->variance, found.variance_se),
                    with_error(pool, found.share, found.share_se));
}

bool gp_components(struct gp_tuning *t, json_t **components) {
    struct pool *pool = &t->tuning.pool;
    struct component_job job = {.t = t, .gradient = NEW(pool, t->tuning.count, double)};
    settle_zeros(t);
    job.list = list_components(t, &job.count);
    if (!job.list || !invert(t, true, &job.all) || !invert(t, false, &job.inside))
        return false;
    warn_of_undetermined(t, job.count, job.list, &job.all);
    warn_of_no_signal(t, job.count, job.list);
    *components = json_array();
    for (int64_t k = 0; k < job.count; k++) {
        const struct component *c = &job.list[k];
        struct estimates found = estimates_of(&job, c);
        json_array_append_new(*components,
                              json_pack("{s:o, s:o, s:o, s:o, s:o}", "term",
                                        json_from_text(c->name), "variance", figure(c->variance),
                                        "se", figure(found.variance_se), "share",
                                        figure(found.share), "share_se", figure(found.share_se)));
        if (is_asked_for(t) && (k < SHOWN_COMPONENTS || k == job.count - 1))
            note_component(t, c, found);
    }
    return agree(pool->ctx);
}
