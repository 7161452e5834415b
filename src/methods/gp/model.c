#include "methods/gp/model.h"

#include "core/report.h"
#include "core/text/text.h"
#include "kernel/summands.h"
#include "linalg/finite.h"
#include "methods/gp/algebra/factors.h"
#include "methods/gp/algebra/spectra.h"
#include "methods/gp/kernels.h"
#include "methods/gp/posteriors/posterior.h"

#include <string.h>

enum { MOST_SAMPLE_COLUMNS = 1000000 };
static const int64_t all_rows = INT64_C(1) << 40;

static bool read_mean(model *m) {
    struct gp *gp = m->cache;
    const char *mean = json_string_value(json_object_get(m->settings, "mean"));
    int64_t slopes = m->schema.trend_count * m->width;
    if (!mean || !list_contains("average|zero|constant", '|', mean))
        return false;
    if (strcmp(mean, "constant") == 0)
        gp->basis_count = 1 + m->schema.trend_count;
    if (slopes == 0)
        return true;
    return gp->basis_count > 0 &&
           json_to_numbers(json_object_get(m->settings, "trend"), gp->slopes, slopes) &&
           all_finite(slopes, gp->slopes);
}

static bool read_groups(model *m) {
    struct gp *gp = m->cache;
    const json_t *groups = json_object_get(m->settings, "groups");
    if (gp->group_count == 1)
        return true;
    for (int64_t t = 0; t < m->width; t++) {
        gp->group_of[t] = json_integer_value(json_array_get(groups, (size_t)t)) - 1;
        if (gp->group_of[t] < 0 || gp->group_of[t] >= gp->group_count)
            return false;
    }
    return true;
}

static bool read_shared_noise(model *m) {
    struct gp *gp = m->cache;
    const json_t *noise = json_object_get(m->settings, "noise");
    for (int64_t g = 0; g < gp->group_count; g++)
        gp->groups[g].noise = json_number_value(noise);
    return json_is_number(noise) && json_number_value(noise) >= 0;
}

static bool read_settings(model *m) {
    int64_t group_count = m->extra_count - m->schema.trend_count;
    if (!model_require(m, m->width == m->schema.target_count && group_count >= 1 &&
                              group_count <= m->width && m->layout.total > 0))
        return false;
    struct gp *gp = gp_allocate(m, group_count, m->width);
    if (!gp || !model_require(m, read_mean(m) && read_groups(m)))
        return false;
    gp->named = json_is_true(json_object_get(m->settings, "separate"));
    if (json_object_get(m->settings, "kernels"))
        return gp_read_kernels(m) && gp_load_posterior(m);
    return model_require(m, read_shared_noise(m)) && gp_load_posterior(m);
}

static bool add_deviation_outputs(model *m, const char *name) {
    if (gp_deviation_columns(m) == 1)
        return model_add_output(m, "%s", name);
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = model_add_output(m, "%s_%s", name, m->schema.target_names[t]);
    return ok;
}

/* So many columns for each target: "stem_1", or "stem_<target>_1" where there are several. */
static bool add_numbered_outputs(model *m, const char *stem, int64_t count) {
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t++)
        for (long long k = 1; ok && k <= count; k++) {
            if (m->width == 1)
                ok = model_add_output(m, "%s_%lld", stem, k);
            else
                ok = model_add_output(m, "%s_%s_%lld", stem, m->schema.target_names[t], k);
        }
    return ok;
}

static bool add_sample_outputs(model *m, const struct gp *gp) {
    if (gp->samples > MOST_SAMPLE_COLUMNS / m->width)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--samples makes more than %d columns; draw fewer, and run again with another "
                    "--seed",
                    MOST_SAMPLE_COLUMNS);
    return add_numbered_outputs(m, "sample", gp->samples);
}

static bool add_term_outputs(model *m, struct gp *gp) {
    struct pool pool = {.ctx = m->ctx};
    bool ok = kernel_summands(&pool, &m->kernel, &gp->term_count) != NULL;
    pool_release(&pool);
    return ok && add_numbered_outputs(m, "term", gp->term_count);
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

/* Completes "... the deviations, which". */
static const char *why_no_spread(const struct gp_settings *settings) {
    if (settings->mean_only)
        return "--mean-only skips";
    return "a model fitted with --mean-only lacks";
}

/* A fit has refused these before it began; a saved model has not. */
static bool check_spread(const model *m, const struct gp *gp, const struct gp_settings *settings) {
    const char *joint = gp_joint_option(settings);
    if (joint && settings->new_rows && kernel_is_precomputed(&m->kernel))
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--%s needs the kernel among the new rows, which a precomputed K(test, train) "
                    "lacks; leave it out",
                    joint);
    if (joint && !gp->deviations)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--%s is for the posterior's spread, which %s; leave it out", joint,
                    why_no_spread(settings));
    if (settings->covariance && gp->group_count > 1)
        return fail(
            m->ctx, MERCER_ERROR_USAGE,
            "--covariance writes one matrix, but the targets have one each; fit them apart%s",
            gp->separate ? ", or with --shared" : "");
    if (settings->test_diagonal && !gp->deviations)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--test-diagonal is for the deviations, which %s; leave it out",
                    why_no_spread(settings));
    return true;
}

static bool choose_deviations(const model *m, struct gp *gp, const struct gp_settings *settings) {
    bool has_variances = gp->posterior->variances || gp->posterior->predict;
    gp->deviations = has_variances && !settings->mean_only &&
                     !json_is_true(json_object_get(m->settings, "mean_only"));
    if (!check_spread(m, gp, settings))
        return false;
    if (gp->deviations && settings->new_rows && kernel_is_precomputed(&m->kernel) &&
        !settings->test_diagonal) {
        gp->deviations = false;
        warning(m->ctx, "there are no deviations, as they need k(x, x) of each new row; give it "
                        "with --test-diagonal FILE, or say --mean-only");
    }
    return true;
}

static void size_batches(model *m, const struct gp *gp) {
    int64_t rows = gp_deviation_rows(schema_batch_width(&m->schema), m->width);
    if (gp->samples > 0 || gp->covariance)
        m->batch_rows = all_rows;
    else if (gp->deviations)
        m->batch_rows = max64(model_batch_rows(m), rows);
}

bool gp_describe(model *m, const options *opts) {
    if (!m->cache && !read_settings(m))
        return false;
    struct gp *gp = m->cache;
    struct gp_settings settings = gp_settings_from(opts);
    m->trend_slopes = gp->slopes;
    if (gp->own_kernels && m->form == MODEL_EXPANSION)
        m->form = MODEL_KERNEL_PER_TARGET;
    if (!choose_deviations(m, gp, &settings))
        return false;
    gp->samples = settings.samples;
    gp->term_count = 0;
    if (settings.terms && m->form == MODEL_NEIGHBORS)
        return fail(m->ctx, MERCER_ERROR_USAGE, "--terms splits an expansion, but the model %s",
                    model_why_no_expansion(m));
    if (settings.new_rows && settings.covariance)
        gp->covariance = pool_format(&m->pool, "%s", settings.covariance);
    if (!add_outputs(m, gp, settings.terms))
        return false;
    size_batches(m, gp);
    return true;
}

void gp_forget(model *m) {
    gp_release_processes(m->cache);
    gp_spectra_release(m);
}

void gp_destroy(model *m) {
    struct gp *gp = m->cache;
    if (!gp)
        return;
    if (gp->posterior && gp->posterior->release)
        gp->posterior->release(m);
    gp_release(gp);
}
