/* A Gaussian process's outputs on a batch of rows: the means and their terms, the deviations, and
 * what is drawn from the joint posterior. */
#include "kernel/summands.h"
#include "methods/gp/algebra/spread.h"
#include "methods/gp/kernels.h"
#include "methods/gp/model.h"
#include "methods/gp/posteriors/posterior.h"
#include "methods/prepare/centering.h"

#include <math.h>

static void add_trend(const model *m, const struct dataset *batch, double *means) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    int64_t trends = m->schema.trend_count;
    if (trends > 0)
        dense_multiply("NN", count, m->width, trends, 1, batch->trend, count, gp->slopes, trends, 1,
                       means, count);
}

/* Each target has a run of columns for its terms. */
static bool find_terms(model *m, const struct kernel *kernel, struct model_part part,
                       const struct dataset *batch, double *outputs) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    struct pool pool = {.ctx = m->ctx};
    int64_t term_count = 0;
    const struct summand *terms = kernel_summands(&pool, kernel, &term_count);
    double *values = NEW(&pool, count * part.width, double);
    bool ok = agree(m->ctx);
    part.with_offsets = false;
    for (int64_t k = 0; ok && k < term_count; k++) {
        part.kernel = terms[k].whole;
        ok = model_evaluate_part(m, part, batch, values);
        for (int64_t j = 0; ok && j < part.width; j++) {
            double moved = centering_took_from(m, kernel, &terms[k], part.first + j);
            int64_t column = gp->columns.terms + (part.first + j) * term_count + k;
            for (int64_t i = 0; i < count; i++)
                outputs[i + column * count] =
                    values[i + j * count] + moved * point_constant(&batch->points, i);
        }
    }
    pool_release(&pool);
    return ok;
}

/* Of so many targets that have one kernel. */
static bool evaluate_targets(model *m, int64_t first, int64_t width, const struct dataset *batch,
                             double *outputs) {
    const struct gp *gp = m->cache;
    struct pool pool = {.ctx = m->ctx};
    const struct kernel *kernel = &m->kernel;
    if (gp->own_kernels)
        kernel = gp_kernel(&pool, m, first);
    struct model_part part = {.centers = gp_centres(&pool, m, kernel),
                              .first = first,
                              .width = width,
                              .with_offsets = true};
    bool ok =
        agree(m->ctx) && model_evaluate_part(m, part, batch, outputs + first * batch->layout.count);
    if (ok && gp->term_count > 0)
        ok = find_terms(m, kernel, part, batch, outputs);
    pool_release(&pool);
    return ok;
}

static bool evaluate_expansion(model *m, const struct dataset *batch, double *outputs) {
    const struct gp *gp = m->cache;
    if (!gp->own_kernels)
        return evaluate_targets(m, 0, m->width, batch, outputs);
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = evaluate_targets(m, t, 1, batch, outputs);
    return ok;
}

/* The whole means; and the variances, unless they are NULL. */
static bool find_marginals(model *m, const struct dataset *batch, double *outputs,
                           double *variances) {
    const struct gp *gp = m->cache;
    if (gp->posterior->predict) {
        if (!gp->posterior->predict(m, batch, outputs, variances))
            return false;
    } else {
        if (!evaluate_expansion(m, batch, outputs))
            return false;
        if (variances && !gp_posterior_for_variances(m)->variances(m, batch, variances))
            return false;
    }
    add_trend(m, batch, outputs);
    return true;
}

static bool find_jointly(model *m, const struct dataset *batch, struct gp_joint joint,
                         double *outputs, double *variances) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    joint.means = outputs;
    joint.draws = outputs + gp->columns.samples * count;
    bool ok = gp_require_joint(m) && find_marginals(m, batch, outputs, NULL);
    for (int64_t g = 0; ok && g < gp->group_count; g++)
        ok = gp->posterior->joint(m, g, batch, &joint, variances + g * count);
    return ok;
}

static void write_deviations(const model *m, const struct dataset *batch, const double *variances,
                             double *outputs) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    int64_t columns = gp_deviation_columns(m);
    for (int64_t t = 0; t < columns; t++)
        for (int64_t i = 0; i < count; i++) {
            double variance = variances[i + gp->group_of[t] * count];
            double noise = gp->groups[gp->group_of[t]].noise + row_own_noise(batch, i);
            outputs[i + (gp->columns.std + t) * count] = sqrt(variance);
            outputs[i + (gp->columns.std_noisy + t) * count] = sqrt(variance + noise);
        }
}

static bool predict(model *m, const struct dataset *batch, struct gp_joint joint, double *outputs) {
    const struct gp *gp = m->cache;
    if (!gp->deviations || batch->layout.total == 0)
        return find_marginals(m, batch, outputs, NULL);
    struct pool pool = {.ctx = m->ctx};
    double *variances = NEW(&pool, batch->layout.count * gp->group_count, double);
    bool ok = agree(m->ctx);
    if (ok && (joint.covariance || joint.samples > 0))
        ok = find_jointly(m, batch, joint, outputs, variances);
    else if (ok)
        ok = find_marginals(m, batch, outputs, variances);
    if (ok)
        write_deviations(m, batch, variances, outputs);
    pool_release(&pool);
    return ok;
}

bool gp_predict(model *m, const struct dataset *batch, double *outputs) {
    return predict(m, batch, (struct gp_joint){0}, outputs);
}

bool gp_predict_jointly(model *m, const struct dataset *batch, bool is_output, double *outputs) {
    const struct gp *gp = m->cache;
    struct gp_joint joint = {.samples = gp->samples};
    if (is_output)
        joint.covariance = gp->covariance;
    if (batch->layout.total > 0)
        return predict(m, batch, joint, outputs);
    if (joint.covariance)
        return fail(m->ctx, MERCER_ERROR_INPUT,
                    "there are no rows to predict, so --covariance has nothing to write; leave it "
                    "out");
    return true;
}

bool gp_covariance(model *m, const struct dataset *batch, double *covariance) {
    const struct gp *gp = m->cache;
    if (!gp->deviations)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "the covariance goes with the deviations, which --mean-only and a precomputed "
                    "kernel rule out");
    if (gp->group_count > 1)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "the targets have a covariance each; fit them apart%s",
                    gp->separate ? ", or with --shared" : "");
    struct pool pool = {.ctx = m->ctx};
    struct gp_joint joint = {0};
    joint.rows = covariance;
    double *variances = NEW(&pool, batch->layout.count, double);
    bool ok = agree(m->ctx) && gp_require_joint(m) &&
              gp->posterior->joint(m, 0, batch, &joint, variances);
    pool_release(&pool);
    return ok;
}
