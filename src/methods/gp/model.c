#include "methods/gp/model.h"

#include "core/report.h"
#include "core/text.h"
#include "kernel/cross.h"
#include "methods/gp/factors.h"
#include "methods/gp/posterior.h"
#include "methods/gp/settings.h"

#include <math.h>
#include <string.h>

enum { DEVIATION_VALUES = 1 << 23, MOST_SAMPLE_COLUMNS = 1000000 };
static const int64_t all_rows = INT64_C(1) << 40;

static bool read_settings(model *m) {
    int64_t trends = m->schema.trend_count;
    int64_t group_count = m->extra_count - trends;
    if (!model_require(m, m->width == m->schema.target_count && group_count >= 1 &&
                              group_count <= m->width && m->layout.total > 0))
        return false;
    struct gp *gp = gp_allocate(m, group_count, m->width);
    const char *mean = "";
    json_t *slopes = NULL;
    json_t *groups = NULL;
    if (!gp ||
        !model_require(m, json_unpack(m->settings, "{s:F, s:s, s?o, s?o}", "noise", &gp->noise,
                                      "mean", &mean, "trend", &slopes, "groups", &groups) == 0))
        return false;
    gp->basis_count = strcmp(mean, "constant") == 0 ? 1 + trends : 0;
    bool whole = gp->noise >= 0 && list_contains("average|zero|constant", '|', mean) &&
                 (trends == 0 ||
                  (gp->basis_count > 0 && json_to_numbers(slopes, gp->slopes, trends * m->width) &&
                   all_finite(trends * m->width, gp->slopes)));
    for (int64_t t = 0; whole && group_count > 1 && t < m->width; t++) {
        gp->group_of[t] = json_integer_value(json_array_get(groups, (size_t)t)) - 1;
        whole = gp->group_of[t] >= 0 && gp->group_of[t] < group_count;
    }
    return model_require(m, whole);
}

static bool add_deviation_outputs(model *m, const struct gp *gp, const char *name) {
    if (gp->group_count == 1)
        return model_add_output(m, "%s", name);
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = model_add_output(m, "%s_%s", name, m->schema.target_names[t]);
    return ok;
}

static bool add_sample_outputs(model *m, const struct gp *gp) {
    bool ok = gp->samples <= MOST_SAMPLE_COLUMNS / m->width ||
              fail(m->ctx, MERCER_ERROR_USAGE,
                   "--samples makes more than %d columns; draw fewer, and run again with another "
                   "--seed",
                   MOST_SAMPLE_COLUMNS);
    for (int64_t t = 0; ok && t < m->width; t++)
        for (long long k = 1; ok && k <= gp->samples; k++)
            ok = m->width == 1
                     ? model_add_output(m, "sample_%lld", k)
                     : model_add_output(m, "sample_%s_%lld", m->schema.target_names[t], k);
    return ok;
}

bool gp_describe(model *m, const options *opts) {
    if (!m->cache && !read_settings(m))
        return false;
    struct gp *gp = m->cache;
    struct gp_settings settings = gp_settings_from(opts);
    gp->deviations =
        !settings.mean_only && !json_is_true(json_object_get(m->settings, "mean_only"));
    if (!gp->deviations && settings.test_diagonal)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--test-diagonal is for the deviations, which %s; leave it out",
                    settings.mean_only ? "--mean-only skips"
                                       : "a model fitted with --mean-only lacks");
    if (gp->deviations && settings.new_rows && kernel_is_precomputed(&m->kernel) &&
        !settings.test_diagonal) {
        gp->deviations = false;
        warning(m->ctx, "there are no deviations, as they need k(x, x) of each new row; give it "
                        "with --test-diagonal FILE, or say --mean-only");
    }
    gp->samples = settings.samples;
    if (settings.new_rows && settings.covariance)
        gp->covariance = pool_format(&m->pool, "%s", settings.covariance);
    bool ok = model_add_target_outputs(m) &&
              (!gp->deviations || (add_deviation_outputs(m, gp, "std") &&
                                   add_deviation_outputs(m, gp, "std_noisy"))) &&
              add_sample_outputs(m, gp);
    int64_t features = m->schema.kind == POINTS_SPARSE ? 1 : m->schema.feature_count;
    if (gp->samples > 0 || gp->covariance)
        m->batch_rows = all_rows;
    else if (gp->deviations) /* each batch reads the whole factor */
        m->batch_rows = max64(model_batch_rows(m),
                              min64(DEVIATION_ROWS, DEVIATION_VALUES / (1 + features + m->width)));
    return ok;
}

static void add_trend(const model *m, const struct dataset *batch, double *means) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    int64_t trends = m->schema.trend_count;
    if (trends > 0)
        dense_multiply("NN", count, m->width, trends, 1, batch->trend, count, gp->slopes, trends, 1,
                       means, count);
}

static void write_deviations(const model *m, const struct dataset *batch, int64_t group,
                             const double *variances, double *outputs) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    int64_t columns = gp->group_count == 1 ? 1 : m->width;
    for (int64_t t = 0; t < columns; t++)
        for (int64_t i = 0; gp->group_of[t] == group && i < count; i++) {
            double noise = gp->noise + (batch->noise ? batch->noise[i] : 0);
            outputs[i + (m->width + t) * count] = sqrt(variances[i]);
            outputs[i + (m->width + columns + t) * count] = sqrt(variances[i] + noise);
        }
}

bool gp_predict(model *m, const struct dataset *batch, double *outputs) {
    struct gp *gp = m->cache;
    if (!model_evaluate(m, batch, outputs))
        return false;
    add_trend(m, batch, outputs);
    int64_t count = batch->layout.count;
    struct pool pool = {.ctx = m->ctx};
    double *variances = NEW(&pool, count, double);
    struct gp_joint joint = {.covariance = gp->covariance,
                             .samples = gp->drawing ? 0 : gp->samples,
                             .means = outputs,
                             .draws = outputs + (m->output_count - gp->samples * m->width) * count};
    gp->covariance = NULL;
    bool ok = agree(m->ctx);
    for (int64_t g = 0; ok && gp->deviations && batch->layout.total > 0 && g < gp->group_count;
         g++) {
        ok = joint.covariance || joint.samples ? gp_joint(m, g, batch, &joint, variances)
                                               : gp_variances(m, g, batch, variances);
        if (ok)
            write_deviations(m, batch, g, variances, outputs);
    }
    pool_release(&pool);
    return ok;
}
