#include "methods/gp/model.h"

#include "core/report.h"
#include "core/text/text.h"
#include "kernel/cross.h"
#include "kernel/summands.h"
#include "methods/centering.h"
#include "methods/gp/engines/engine.h"
#include "methods/gp/separate.h"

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
    json_t *noise = NULL;
    if (!gp ||
        !model_require(m, json_unpack(m->settings, "{s:o, s:s, s?o, s?o}", "noise", &noise, "mean",
                                      &mean, "trend", &slopes, "groups", &groups) == 0))
        return false;
    gp->basis_count = strcmp(mean, "constant") == 0 ? 1 + trends : 0;
    bool whole = list_contains("average|zero|constant", '|', mean) &&
                 (trends == 0 ||
                  (gp->basis_count > 0 && json_to_numbers(slopes, gp->slopes, trends * m->width) &&
                   all_finite(trends * m->width, gp->slopes)));
    for (int64_t t = 0; whole && group_count > 1 && t < m->width; t++) {
        gp->group_of[t] = json_integer_value(json_array_get(groups, (size_t)t)) - 1;
        whole = gp->group_of[t] >= 0 && gp->group_of[t] < group_count;
    }
    gp->named = json_is_true(json_object_get(m->settings, "separate"));
    if (json_object_get(m->settings, "kernels"))
        return model_require(m, whole) && gp_read_kernels(m) && gp_load_engine(m);
    for (int64_t g = 0; g < group_count; g++)
        gp->groups[g].noise = json_number_value(noise);
    return model_require(m, whole && json_is_number(noise) && json_number_value(noise) >= 0) &&
           gp_load_engine(m);
}

static bool add_deviation_outputs(model *m, const char *name) {
    if (gp_deviation_columns(m) == 1)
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

/* A fit has refused these before it began; a saved model has not. */
static bool check_joint(const model *m, const struct gp *gp, const struct gp_settings *settings) {
    const char *joint = gp_joint_option(settings);
    if (joint && settings->new_rows && kernel_is_precomputed(&m->kernel))
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--%s needs the kernel among the new rows, which a precomputed K(test, train) "
                    "lacks; leave it out",
                    joint);
    if (joint && !gp->deviations)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--%s is for the posterior's spread, which %s; leave it out", joint,
                    settings->mean_only ? "--mean-only skips"
                                        : "a model fitted with --mean-only lacks");
    return !settings->covariance || gp->group_count == 1 ||
           fail(m->ctx, MERCER_ERROR_USAGE,
                "--covariance writes one matrix, but the targets have one each; fit them apart%s",
                gp->separate ? ", or with --shared" : "");
}

static bool add_term_outputs(model *m, struct gp *gp) {
    gp->terms = kernel_summands(&m->pool, &m->kernel, &gp->term_count);
    bool ok = gp->terms != NULL;
    for (int64_t t = 0; ok && t < m->width; t++)
        for (long long k = 1; ok && k <= gp->term_count; k++)
            ok = m->width == 1 ? model_add_output(m, "term_%lld", k)
                               : model_add_output(m, "term_%s_%lld", m->schema.target_names[t], k);
    return ok;
}

/* The one place that lays the columns out. */
static bool add_outputs(model *m, struct gp *gp, bool terms) {
    if (!model_add_target_outputs(m))
        return false;
    gp->columns.std = m->output_count;
    if (gp->deviations && !add_deviation_outputs(m, "std"))
        return false;
    gp->columns.std_noisy = m->output_count;
    if (gp->deviations && !add_deviation_outputs(m, "std_noisy"))
        return false;
    gp->columns.samples = m->output_count;
    if (!add_sample_outputs(m, gp))
        return false;
    gp->columns.terms = m->output_count;
    return !terms || add_term_outputs(m, gp);
}

bool gp_describe(model *m, const options *opts) {
    if (!m->cache && !read_settings(m))
        return false;
    struct gp *gp = m->cache;
    struct gp_settings settings = gp_settings_from(opts);
    gp->deviations =
        !settings.mean_only && !json_is_true(json_object_get(m->settings, "mean_only"));
    m->trend_slopes = gp->slopes;
    if (!check_joint(m, gp, &settings))
        return false;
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
    gp->term_count = 0;
    m->no_expansion = gp->own_kernels
                          ? "has a kernel for each target; fit them apart, or with --shared"
                          : gp->engine->no_expansion;
    if (settings.terms && gp->engine->no_expansion)
        return fail(m->ctx, MERCER_ERROR_USAGE, "--terms splits an expansion, but the model %s",
                    gp->engine->no_expansion);
    if (settings.new_rows && settings.covariance)
        gp->covariance = pool_format(&m->pool, "%s", settings.covariance);
    bool ok = add_outputs(m, gp, settings.terms);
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

/* Each target has a run of columns for its terms. */
static bool find_terms(model *m, struct model_part part, const struct dataset *batch,
                       double *outputs) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    struct pool pool = {.ctx = m->ctx};
    double *values = NEW(&pool, count * part.width, double);
    bool ok = agree(m->ctx);
    part.with_offsets = false;
    for (int64_t k = 0; ok && k < gp->term_count; k++) {
        part.kernel = gp->terms[k].whole;
        ok = model_evaluate_part(m, part, batch, values);
        for (int64_t j = 0; ok && j < part.width; j++) {
            double constant = centering_took_from(m, &m->kernel, &gp->terms[k], part.first + j);
            int64_t column = gp->columns.terms + (part.first + j) * gp->term_count + k;
            for (int64_t i = 0; i < count; i++)
                outputs[i + column * count] = values[i + j * count] + constant;
        }
    }
    pool_release(&pool);
    return ok;
}

/* Targets with kernels of their own are taken one at a time, and others all at once. */
static bool find_means(model *m, const struct dataset *batch, double *outputs) {
    const struct gp *gp = m->cache;
    int64_t width = gp->own_kernels ? 1 : m->width;
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t += width) {
        struct model_part part = {
            .kernel = m->kernel.root, .first = t, .width = width, .with_offsets = true};
        gp_select(m, gp->own_kernels ? t : GP_BASE);
        ok = model_evaluate_part(m, part, batch, outputs + t * batch->layout.count) &&
             (gp->term_count == 0 || find_terms(m, part, batch, outputs));
    }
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
            double noise = gp->groups[gp->group_of[t]].noise + (batch->noise ? batch->noise[i] : 0);
            outputs[i + (gp->columns.std + t) * count] = sqrt(variance);
            outputs[i + (gp->columns.std_noisy + t) * count] = sqrt(variance + noise);
        }
}

/* The draws are about the whole mean. */
static bool find_jointly(model *m, const struct dataset *batch, struct gp_joint joint,
                         double *outputs, double *variances) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    joint.means = outputs;
    joint.draws = outputs + gp->columns.samples * count;
    bool ok = true;
    for (int64_t g = 0; ok && g < gp->group_count; g++)
        ok = gp->engine->joint(m, g, batch, &joint, variances + g * count);
    return ok;
}

static bool predict(model *m, const struct dataset *batch, struct gp_joint joint, double *outputs) {
    const struct gp *gp = m->cache;
    const struct gp_engine *engine = gp->engine;
    bool spread = gp->deviations && batch->layout.total > 0;
    bool jointly = spread && (joint.covariance || joint.samples);
    struct pool pool = {.ctx = m->ctx};
    double *variances = NEW(&pool, spread ? batch->layout.count * gp->group_count : 0, double);
    bool ok = agree(m->ctx) && (engine->no_expansion || find_means(m, batch, outputs));
    if (ok && engine->no_expansion)
        ok = engine->predict(m, batch, outputs, spread && !jointly ? variances : NULL);
    else if (ok && spread && !jointly)
        ok = engine->variances(m, batch, variances);
    if (ok)
        add_trend(m, batch, outputs);
    ok = ok && (!jointly || find_jointly(m, batch, joint, outputs, variances));
    if (ok && spread)
        write_deviations(m, batch, variances, outputs);
    pool_release(&pool);
    gp_select(m, GP_BASE);
    return ok;
}

bool gp_predict(model *m, const struct dataset *batch, double *outputs) {
    return predict(m, batch, (struct gp_joint){0}, outputs);
}

bool gp_predict_jointly(model *m, const struct dataset *batch, bool is_output, double *outputs) {
    const struct gp *gp = m->cache;
    struct gp_joint joint = {.covariance = is_output ? gp->covariance : NULL,
                             .samples = gp->samples};
    if (batch->layout.total == 0)
        return !joint.covariance ||
               fail(m->ctx, MERCER_ERROR_INPUT,
                    "there are no rows to predict, so --covariance has nothing to write; leave it "
                    "out");
    return predict(m, batch, joint, outputs);
}

void gp_destroy(model *m) {
    const struct gp *gp = m->cache;
    if (gp && gp->engine && gp->engine->release)
        gp->engine->release(m);
    gp_release(m);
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
    double *variances = NEW(&pool, batch->layout.count, double);
    bool ok = agree(m->ctx) &&
              gp->engine->joint(m, 0, batch, &(struct gp_joint){.rows = covariance}, variances);
    pool_release(&pool);
    return ok;
}
