#include "methods/gp/posteriors/posterior.h"

#define ADDRESS(name) &gp_##name##_posterior,
static const struct gp_posterior *const posteriors[] = {GP_POSTERIORS(ADDRESS)};
enum { LAST = COUNT_OF(posteriors) - 1 };

const struct gp_posterior *gp_posterior_for(const struct gp_problem *problem) {
    int row = 0;
    while (!posteriors[row]->serves(problem))
        row++;
    return posteriors[row];
}

bool gp_check_posterior(const struct gp_fit *f) {
    const struct gp_posterior *posterior = f->gp->posterior;
    if (posterior->check && !posterior->check(f))
        return false;
    return !gp_joint_option(&f->settings) || gp_require_joint(f->fit->model);
}

bool gp_prepare_posterior(struct gp_fit *f) {
    const struct gp_posterior *posterior = f->gp->posterior;
    if (f->settings.neighbors >= f->fit->rows->layout.total)
        note(f->fit->ctx, "--neighbors covers all the rows, so the fit is the exact one");
    return gp_check_posterior(f) && (!posterior->prepare || posterior->prepare(f));
}

bool gp_load_posterior(model *m) {
    struct gp *gp = m->cache;
    for (int row = 0; row < LAST; row++) {
        const json_t *value = json_object_get(m->settings, posteriors[row]->setting);
        if (!value || json_is_false(value))
            continue;
        gp->posterior = posteriors[row];
        return !gp->posterior->load || gp->posterior->load(m, value);
    }
    gp->posterior = posteriors[LAST];
    return true;
}

const struct gp_posterior *gp_posterior_for_variances(model *m) {
    struct gp *gp = m->cache;
    if (gp->of_variances)
        return gp->of_variances;
    if (gp->posterior->has_room && !gp->posterior->has_room(m))
        gp->of_variances = posteriors[LAST];
    else
        gp->of_variances = gp->posterior;
    return gp->of_variances;
}

bool gp_require_joint(const model *m) {
    const struct gp *gp = m->cache;
    if (gp->posterior->joint)
        return true;
    return fail(m->ctx, MERCER_ERROR_USAGE,
                "--samples and --covariance need the joint posterior, but %s",
                gp->posterior->without_joint);
}
