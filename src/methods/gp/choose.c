/* Which rows and targets each search for a Gaussian process's parameters sees. */
#include "checkpoint/checkpoint.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "data/copies.h"
#include "methods/chosen.h"
#include "methods/gp/engines/gaps.h"
#include "methods/gp/separate.h"
#include "methods/gp/steps.h"
#include "methods/gp/tune.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* This leaves room for amplitudes far from the variance, and for sums of squares. */
static const double MOST_VARIANCE = 1e202;

/* Copies stay in a search that would have fewer rows than this without them, beyond its trend. */
enum { FEWEST_DISTINCT_ROWS = 20 };

/* Leaves out the targets that the sample happens to hold no value of. */
static void keep_seen_targets(context *ctx, struct dataset *sample) {
    int64_t count = sample->layout.count;
    int64_t kept = 0;
    for (int64_t t = 0; t < sample->target_count; t++) {
        bool seen = false;
        for (int64_t i = 0; i < count; i++)
            seen = seen || !isnan(sample->targets[i + t * count]);
        if (any_across(ctx, seen))
            memmove(sample->targets + kept++ * count, sample->targets + t * count,
                    (size_t)count * sizeof(double));
    }
    sample->target_count = kept;
}

/* With --separate, a search sees its own target alone. */
static struct dataset with_own_targets(const struct gp_tuning *t, const struct dataset *rows) {
    struct dataset view = *rows;
    if (t->f->gp->separate) {
        view.targets += t->target * rows->layout.count;
        view.target_count = 1;
    }
    return view;
}

/* A target with its own search has no use for the rows that it is missing on. */
static bool draw_sample(const struct gp_tuning *t, int64_t size, struct dataset *sample) {
    const struct fit *fit = t->f->fit;
    struct dataset source = with_own_targets(t, t->f->searchable);
    if (!t->f->gp->separate || t->f->gp->pattern_count == 1 || size == source.layout.total)
        return dataset_sample(&source, size, "tuning", sample);
    struct pool pool = {.ctx = fit->ctx};
    struct dataset present = {0};
    bool *keep = NEW(&pool, source.layout.count, bool);
    bool ok = agree(fit->ctx);
    for (int64_t i = 0; ok && i < source.layout.count; i++)
        keep[i] = !isnan(source.targets[i]);
    ok = ok && dataset_select(&source, keep, &present) &&
         dataset_sample(&present, min64(size, present.layout.total), "tuning", sample);
    dataset_release(&present);
    pool_release(&pool);
    return ok;
}

static bool observe_sample(struct gp_tuning *t, int64_t size, struct dataset *sample) {
    struct fit *fit = t->f->fit;
    if (!draw_sample(t, size, sample))
        return false;
    keep_seen_targets(fit->ctx, sample);
    if (sample->target_count == 0)
        return fail(fit->ctx, MERCER_ERROR_INPUT,
                    "%s has no value on the %lld rows to tune on; tune on more, with --optimize "
                    "and a larger --tune-rows or none",
                    fit->model->schema.target_names[t->target], (long long)size);
    return gp_observe_sample(&t->tuning.pool, sample, t->observations.mean, &t->observations);
}

static bool choose_rows(struct gp_tuning *t, int64_t size, struct dataset *sample) {
    struct fit *fit = t->f->fit;
    if (size < fit->rows->layout.total && !observe_sample(t, size, sample))
        return false;
    const struct dataset *rows = t->observations.rows;
    double bytes =
        t->f->gp->engine
            ->likelihood_estimate(fit->grid.place, rows->layout.total, rows->target_count)
            .bytes;
    if (t->everything)
        return memory_require(fit->ctx, bytes, "tuning",
                              gp_memory_cure(t->f, "use more nodes, or --tune-rows N"));
    if (!t->f->settings.noise_fixed)
        return memory_require(fit->ctx, bytes, "estimating the noise",
                              "give --noise, and each term's amplitude, as in 1*rbf");
    if (t->f->settings.fit_amplitude)
        return memory_require(
            fit->ctx, bytes, "--fit-amplitude",
            gp_memory_cure(t->f, "use more nodes, or --optimize with --tune-rows N"));
    return memory_require(fit->ctx, bytes, "estimating the amplitudes",
                          "write each term's, as in 1*rbf");
}

/* A noise that let a sample be factored may be lost in the rounding of all the rows. */
static bool keep_noise_above_rounding(struct gp_tuning *t) {
    double prior = 0;
    if (t->observations.rows->layout.total == t->f->fit->rows->layout.total ||
        t->tuning.count == t->kernel_count)
        return true;
    if (!gp_mean_prior_variance(t, &prior))
        return false;
    double least = 4 * DBL_EPSILON * (double)t->f->fit->rows->layout.total * prior *
                   t->observations.mean_weight;
    if (t->noise < least)
        note(t->f->fit->ctx,
             "the noise is raised from %.3g to %.3g, to stay above rounding on all rows", t->noise,
             least);
    t->noise = fmax(t->noise, least);
    return true;
}

static bool is_constant(const struct observations *observations) {
    const struct dataset *rows = observations->rows;
    bool varies = false;
    for (int64_t g = 0; g < observations->group_count; g++) {
        const struct target_group *group = &observations->groups[g];
        for (int64_t i = 0; i < group->count * rows->layout.count; i++)
            varies =
                varies || (group->weights[i % rows->layout.count] > 0 && group->values[i] != 0);
    }
    return !any_across(rows->pool.ctx, varies);
}

/* The most rows that any target has a value on. */
static long long count_observed_rows(const struct observations *observations) {
    double most = 0;
    for (int64_t g = 0; g < observations->group_count; g++) {
        double count = 0;
        for (int64_t i = 0; i < observations->rows->layout.count; i++)
            count += observations->groups[g].weights[i] > 0;
        most = fmax(most, total_across(observations->rows->pool.ctx, count));
    }
    return (long long)most;
}

/* A noise option alone asks for no estimate that the rows cannot give. One row says nothing beside
 * its own mean, and the likelihood of a constant without noise has no maximum. */
static bool keeps_unit_amplitudes(const struct gp_tuning *t) {
    const struct gp_settings *settings = &t->f->settings;
    if (t->everything || settings->fit_amplitude || !settings->noise_fixed ||
        !is_constant(&t->observations))
        return false;
    bool is_single = count_observed_rows(&t->observations) == 1;
    if (!is_single && t->noise + gp_mean_row_noise(t) > 0)
        return false;
    warning(t->f->fit->ctx,
            "%s gives no estimate of an amplitude, so it is taken as 1; write your own, as in "
            "2.5*rbf",
            is_single ? "a single row" : "a constant target without noise");
    return true;
}

/* The targets' variance is the unit of the search's starts and bounds. A constant's likelihood
 * grows without end as the amplitude and the noise shrink, unless some noise is known. */
static bool check_variance(struct gp_tuning *t) {
    context *ctx = t->f->fit->ctx;
    const char *name = t->f->fit->model->schema.target_names[t->target];
    if (is_constant(&t->observations)) {
        long long rows = count_observed_rows(&t->observations);
        t->observations.variance =
            gp_mean_row_noise(t) + (t->f->settings.noise_fixed ? t->noise : 0);
        if (t->observations.variance == 0)
            return fail(ctx, MERCER_ERROR_INPUT,
                        "%s is constant on the %lld row%s in use, so its noise and amplitude "
                        "cannot be estimated; check --target, %sor state the noise with --noise "
                        "'fixed(V)'",
                        name, rows, rows == 1 ? "" : "s",
                        t->f->gp->separate ? "say --shared, " : "");
    }
    double variance = t->observations.variance;
    return (variance >= 1 / MOST_VARIANCE && variance <= MOST_VARIANCE) ||
           fail(ctx, MERCER_ERROR_INPUT,
                "the values of %s are too %s for their variance to be estimated in double "
                "precision; rescale them to lie between 1e-100 and 1e100",
                name, variance > 1 ? "large" : "small");
}

/* Releases 1.0.0 and 1.1.0 found the noise and the amplitude by L-BFGS. Only that search ends at
 * the very values that the factor in their checkpoint belongs to. */
static bool resumes_old_search(const struct gp_tuning *t) {
    return !t->everything &&
           checkpoint_has_label(t->f->fit->ctx, "method 0, 2 parameters, records of 7");
}

/* Leaves the kernel at its chosen values. */
static bool choose(struct gp_tuning *t, json_t **components) {
    struct gp_fit *f = t->f;
    model *m = f->fit->model;
    struct dataset sample = {0};
    const struct nesting *nesting = f->fit->nesting;
    int64_t rows = gp_likelihood_rows(&f->settings, f->searchable->layout.total, m->width);
    t->kernel = &m->kernel;
    t->everything = f->settings.selection.tunes;
    t->scoring = f->gp->engine->informs || gp_scores(&f->settings, t->kernel);
    if (resumes_old_search(t))
        t->scoring = false;
    t->noise = f->settings.noise;
    bool ok = tuning_create(m, &f->settings.selection, &t->tuning) &&
              (rows == 0 || choose_rows(t, rows, &sample));
    if (ok && rows > 0 && !keeps_unit_amplitudes(t))
        ok = check_variance(t) && gp_list_parameters(t) && gp_search(t) &&
             keep_noise_above_rounding(t);
    if (ok && !nesting->seen)
        ok = gp_components(t, components);
    dataset_release(&sample);
    pool_release(&t->tuning.pool);
    return ok;
}

/* Puts a target's name before its lines, and keeps their number down. */
struct target_log {
    mercer_log_fn log;
    void *user;
    const char *name;
    bool notes;
    int64_t warnings;
};

static void log_for_target(void *user, mercer_log_kind kind, const char *line) {
    struct target_log *state = user;
    char text[MESSAGE_SIZE];
    snprintf(text, sizeof text, "%.100s: %s", state->name, line);
    if (kind == MERCER_LOG_WARNING ? state->warnings++ < GP_SHOWN_TARGETS : state->notes)
        state->log(state->user, kind, text);
}

static bool choose_for_target(struct gp_tuning *t, json_t *lists) {
    struct gp_fit *f = t->f;
    model *m = f->fit->model;
    struct pool pool = {.ctx = m->ctx};
    struct dataset rows = with_own_targets(t, f->fit->rows);
    json_t *components = NULL;
    gp_select(m, GP_BASE);
    bool ok = observations_create(&pool, &rows, f->settings.mean, &t->observations) &&
              choose(t, &components);
    json_array_append_new(lists, components);
    gp_keep_kernel(m, t->target);
    f->gp->groups[t->target].noise = t->noise;
    f->gp->groups[t->target].scale = f->amplitude ? *f->amplitude / f->base_amplitude : 1;
    pool_release(&pool);
    return ok;
}

static bool choose_separately(struct gp_fit *f, struct gp_start *start, json_t *lists) {
    model *m = f->fit->model;
    context *ctx = m->ctx;
    struct target_log log = {ctx->log, ctx->log_user, .name = ""};
    ctx->log = ctx->log ? log_for_target : NULL;
    ctx->log_user = &log;
    int64_t evaluations = 0;
    bool ok = true;
    for (int64_t target = 0; ok && target < m->width; target++) {
        struct gp_tuning t = {.f = f, .start = start, .target = target};
        log.name = m->schema.target_names[target];
        log.notes = target < GP_SHOWN_TARGETS;
        ok = choose_for_target(&t, lists);
        evaluations = max64(evaluations, t.tuning.evaluations);
    }
    ctx->log = log.log;
    ctx->log_user = log.user;
    report_integer(ctx, "evaluations", evaluations);
    if (ok && m->width > GP_SHOWN_TARGETS)
        note(ctx, "--report has the parameters of all %lld targets", (long long)m->width);
    if (log.warnings > GP_SHOWN_TARGETS)
        warning(ctx, "%lld more warnings about single targets are left out",
                (long long)log.warnings - GP_SHOWN_TARGETS);
    if (f->gp->own_kernels) { /* the first target's stands for them where one kernel is shown */
        gp_select(m, 0);
        gp_keep_kernel(m, GP_BASE);
    }
    return ok;
}

static bool separate_kernels(struct gp_fit *f) {
    model *m = f->fit->model;
    f->gp->own_kernels = !gp_only_scales(&f->settings, &m->kernel);
    if (!f->gp->own_kernels)
        f->amplitude = gp_whole_amplitude(&f->settings, &m->kernel);
    if (f->amplitude)
        f->base_amplitude = *f->amplitude;
    gp_separate(m);
    return agree(m->ctx);
}

/* The kernel as written, or else the default's one term without its length. */
static const char *with_open_lengths(struct fit *fit) {
    if (option_given(fit->opts, "kernel"))
        return option_text(fit->opts, "kernel");
    struct kernel view = fit->model->kernel;
    struct term family = view.terms[0];
    family.length_count = 0;
    view.terms = &family;
    return kernel_text(&view, &fit->pool, true);
}

/* No command line holds each target's own values. The kernel that their searches start from leads
 * to them again. Under --optimize, only lengths that are left out are tried on several scales. */
static void note_common_start(const struct gp_fit *f) {
    struct fit *fit = f->fit;
    if (f->settings.selection.tunes)
        chosen_kernel(fit, with_open_lengths(fit));
    else if (fit->pilot.lambda > 0)
        chosen_kernel(fit, kernel_text(&fit->model->kernel, &fit->pool, true));
}

static void note_choice(const struct gp_tuning *t) {
    struct fit *fit = t->f->fit;
    if (!t->f->settings.noise_fixed)
        chosen_numbers(fit, "noise", &t->noise, 1);
    if (t->kernel_count > 0)
        chosen_kernel(fit, kernel_text(&fit->model->kernel, &fit->pool, true));
}

/* A row that is in the table twice looks like two observations that agree exactly, so the
 * likelihood rises without end as the noise falls. A written kernel is a model of the rows as they
 * are, and keeps them all. */
static bool find_searchable_rows(struct gp_fit *f, struct dataset *distinct) {
    struct fit *fit = f->fit;
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    f->searchable = rows;
    if (option_given(fit->opts, "kernel") || f->settings.noise_fixed)
        return true;
    struct pool pool = {.ctx = fit->ctx};
    bool *keep = NEW(&pool, rows->layout.count, bool);
    int64_t kept = 0;
    bool ok = agree(fit->ctx) && copies_mark_originals(rows, keep, &kept);
    if (ok && kept < rows->layout.total && kept >= FEWEST_DISTINCT_ROWS + rows->trend_count) {
        note(fit->ctx,
             "the estimates count identical rows once, which leaves %lld of %lld; --split rows "
             "counts each",
             (long long)kept, (long long)rows->layout.total);
        ok = dataset_select(rows, keep, distinct);
        f->searchable = distinct;
    }
    pool_release(&pool);
    return ok;
}

bool gp_choose_parameters(struct gp_fit *f) {
    struct dataset distinct = {0};
    struct gp_start start = {0};
    struct gp_tuning t = {.f = f, .start = &start, .observations = f->observations};
    bool separate = gp_separates(&f->settings, f->fit->model->width);
    json_t *components = separate ? json_array() : NULL;
    if (separate)
        note_common_start(f);
    gp_add_amplitudes(&f->fit->model->kernel);
    bool ok = agree(f->fit->ctx) && find_searchable_rows(f, &distinct) &&
              (!separate || separate_kernels(f)) && f->gp->engine->prepare(f) &&
              (separate ? choose_separately(f, &start, components) : choose(&t, &components));
    if (ok && !separate)
        note_choice(&t);
    gp_gaps_release(f);
    f->searchable = NULL;
    dataset_release(&distinct);
    for (int64_t g = 0; !separate && g < f->gp->group_count; g++)
        f->gp->groups[g].noise = t.noise;
    if (ok)
        model_refresh_kernel(f->fit->model);
    if (components)
        report_set(f->fit->ctx, "variance_components", components);
    return ok && agree(f->fit->ctx);
}
