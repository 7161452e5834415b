/* What a fit keeps in the model's settings and says in the report, and its fixed effects. */
#include "core/report.h"
#include "methods/gp/kernels.h"
#include "methods/gp/posteriors/posterior.h"
#include "methods/prepare/centering.h"

#include <math.h>

enum { SHOWN_SLOPES = 12 };

/* The constant's is known only at the origin of the features as the kernel sees them. */
static double standard_error(const struct gp_fit *f, int64_t target, int64_t effect) {
    int64_t q = f->gp->basis_count;
    if (!f->has_likelihood || q == 0 || (effect == 0 && f->fit->centered))
        return NAN;
    return f->mean_errors[effect + target * q];
}

static json_t *effects_of(const struct gp_fit *f, const double *intercepts, int64_t target) {
    const model *m = f->fit->model;
    int64_t q = f->gp->basis_count;
    json_t *list = json_array();
    for (int64_t k = 0; k < q; k++) {
        const char *name = "intercept";
        double estimate = intercepts[target];
        if (k > 0) {
            name = m->schema.trend_names[k - 1];
            estimate = f->gp->slopes[k - 1 + target * (q - 1)];
        }
        double error = standard_error(f, target, k);
        json_array_append_new(list, json_pack("{s:o, s:f, s:o}", "name", json_from_text(name),
                                              "estimate", estimate, "se",
                                              isfinite(error) ? json_real(error) : json_null()));
    }
    return list;
}

static const char *error_text(const struct gp_fit *f, int64_t target, int64_t effect) {
    double error = standard_error(f, target, effect);
    if (isnan(error))
        return "";
    const char *text = pool_format(&f->fit->pool, " (se %.3g)", error);
    return text ? text : "";
}

static void note_slopes(const struct gp_fit *f) {
    const model *m = f->fit->model;
    int64_t trends = m->schema.trend_count;
    int64_t count = trends * m->width;
    for (int64_t at = 0; at < min64(count, SHOWN_SLOPES); at++) {
        int64_t target = at / trends;
        int64_t column = at % trends;
        struct remarks remarks = {.ctx = m->ctx};
        if (m->width > 1)
            remarks.subject = m->schema.target_names[target];
        remark_note(&remarks, "slope for %s: %.6g%s", m->schema.trend_names[column],
                    f->gp->slopes[at], error_text(f, target, column + 1));
    }
    if (count > SHOWN_SLOPES)
        note(m->ctx, "--report has all %lld slopes, under fixed_effects", (long long)count);
}

/* At the features' own origin. What centring took depends on each target's kernel. */
static const double *find_intercepts(const struct gp_fit *f) {
    model *m = f->fit->model;
    if (!f->fit->centered || !f->gp->separate)
        return uncentered_offsets(f->fit, m->offsets, m->width);
    double *intercepts = NEW(&f->fit->pool, m->width, double);
    if (!agree(m->ctx))
        return m->offsets;
    for (int64_t t = 0; t < m->width; t++) {
        struct pool pool = {.ctx = m->ctx};
        const struct kernel *kernel = gp_kernel(&pool, m, t);
        if (agree(m->ctx))
            intercepts[t] = uncentered_offset(f->fit, kernel, t);
        pool_release(&pool);
    }
    json_object_set_new(m->settings, "uncentered_offsets", json_from_numbers(intercepts, m->width));
    return intercepts;
}

static void record_mean(const struct gp_fit *f) {
    static const char *const mean_names[] = {"zero", "average", "constant"};
    model *m = f->fit->model;
    const char *mean = mean_names[f->observations.mean];
    int64_t trends = m->schema.trend_count;
    json_object_set_new(m->settings, "mean", json_string(mean));
    const double *intercepts = find_intercepts(f);
    if (f->observations.mean != MEAN_ZERO)
        note(m->ctx, "mean (%s): %s%s", mean, model_record(m, "intercept", intercepts, m->width),
             m->width == 1 ? error_text(f, 0, 0) : "");
    if (trends > 0) {
        report_list(m->ctx, "trend", f->gp->slopes, trends * m->width);
        json_object_set(m->settings, "trend", report_get(m->ctx, "trend"));
    }
    note_slopes(f);
    if (f->gp->basis_count == 0)
        return;
    if (m->width == 1) {
        report_set(m->ctx, "fixed_effects", effects_of(f, intercepts, 0));
        return;
    }
    json_t *effects = json_array();
    for (int64_t t = 0; t < m->width; t++)
        json_array_append_new(effects, effects_of(f, intercepts, t));
    report_set(m->ctx, "fixed_effects", effects);
}

bool gp_record(const struct gp_fit *f) {
    struct fit *fit = f->fit;
    const struct gp *gp = f->gp;
    model *m = fit->model;
    double *noises = NEW(&fit->pool, gp->group_count, double);
    if (!agree(fit->ctx))
        return false;
    if (f->settings.mean_only)
        json_object_set_new(m->settings, "mean_only", json_true());
    if (gp->named)
        json_object_set_new(m->settings, "separate", json_true());
    if (gp->group_count > 1) {
        json_t *groups = json_array();
        for (int64_t t = 0; t < m->width; t++)
            json_array_append_new(groups, json_integer(gp->group_of[t] + 1));
        json_object_set_new(m->settings, "groups", groups);
    }
    if (gp->separate)
        gp_record_kernels(m);
    if (gp->posterior->save)
        json_object_set_new(m->settings, gp->posterior->setting, gp->posterior->save(f));
    for (int64_t g = 0; g < gp->group_count; g++)
        noises[g] = gp->groups[g].noise;
    int64_t noise_count = gp->separate ? gp->group_count : 1;
    note(fit->ctx, "noise: %s%s", model_record(m, "noise", noises, noise_count),
         fit->rows->noise ? ", plus each row's own" : "");
    record_mean(f);
    if (f->has_likelihood)
        fit_record(fit, "log_marginal_likelihood", "log marginal likelihood", f->likelihoods,
                   m->width);
    if (m->form != MODEL_NEIGHBORS) {
        model_record(m, "rkhs_norm", f->norms, m->width);
        model_record(m, "residual", f->residuals, m->width);
    }
    return agree(fit->ctx);
}
