/* Chooses a Gaussian process's parameters: by one search for all the targets, or by one for each.
 */
#include "checkpoint/checkpoint.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "methods/gp/algebra/factors.h"
#include "methods/gp/fit.h"
#include "methods/gp/kernels.h"
#include "methods/gp/posteriors/posterior.h"
#include "methods/gp/search/rows.h"
#include "methods/gp/search/tune.h"
#include "methods/summary/chosen.h"
#include "solve/gp/missing.h"

#include <float.h>
#include <math.h>

static bool require_memory(const struct gp_tuning *t) {
    const struct fit *fit = t->f->fit;
    const struct dataset *rows = t->observations.rows;
    if (!t->likelihood->evaluation_bytes)
        return true;
    double bytes =
        t->likelihood->evaluation_bytes(fit->grid.place, rows->layout.total, rows->target_count);
    if (t->optimizes)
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
    if (t->observations.rows->layout.total == t->f->fit->rows->layout.total || !gp_moves_noise(t))
        return true;
    if (!gp_mean_prior_variance(t, &prior))
        return false;
    double least = 4 * DBL_EPSILON * (double)t->f->fit->rows->layout.total * prior *
                   t->observations.mean_weight;
    if (bounds_have_upper(t->f->settings.noise_bounds))
        least = fmin(least, t->f->settings.noise_bounds.upper);
    if (t->noise < least)
        remark_note(t->remarks,
                    "the noise is raised from %.3g to %.3g, to stay above rounding on all rows",
                    t->noise, least);
    t->noise = fmax(t->noise, least);
    return true;
}

/* Releases 1.0.0 and 1.1.0 found the noise and the amplitude by L-BFGS. Only that search ends at
 * the very values that the factor in their checkpoint belongs to. */
static bool resumes_old_search(const struct gp_tuning *t) {
    return !t->optimizes &&
           checkpoint_has_label(t->f->fit->ctx, "method 0, 2 parameters, records of 7");
}

static void find_likelihood(struct gp_tuning *t) {
    int row = gp_likelihood_for(&t->searches->problem, t->target);
    t->likelihood = gp_likelihoods[row];
    t->evaluator = &t->searches->evaluators[row];
    t->evaluator->target = t->target;
    t->scoring = t->likelihood->informs || gp_scores(&t->f->settings, t->kernel);
    if (resumes_old_search(t))
        t->scoring = false;
}

static bool search(struct gp_tuning *t, struct dataset *sample) {
    if (!gp_observe_searched_rows(t, sample) || !require_memory(t))
        return false;
    const char *reason = gp_reason_for_unit_amplitudes(t);
    if (reason) {
        remark_warning(t->remarks,
                       "%s gives no estimate of an amplitude, so it is taken as 1; write your own, "
                       "as in 2.5*rbf",
                       reason);
        return true;
    }
    if (!gp_check_variance(t) || !gp_check_free_amplitudes(&t->f->settings, t->kernel))
        return false;
    if (t->likelihood->begin && !t->likelihood->begin(t->evaluator))
        return false;
    return gp_list_parameters(t) && gp_search(t) && keep_noise_above_rounding(t);
}

/* Leaves the tuning's kernel and noise at their chosen values. */
static bool choose(struct gp_tuning *t, json_t **components) {
    const struct gp_fit *f = t->f;
    struct dataset sample = {0};
    find_likelihood(t);
    bool ok = tuning_create_for(f->fit->model, t->kernel, &f->settings.selection, &t->tuning);
    if (ok && gp_searched_rows(&t->searches->problem) > 0)
        ok = search(t, &sample);
    if (ok && !f->fit->nesting->seen)
        ok = gp_components(t, components);
    dataset_release(&sample);
    pool_release(&t->tuning.pool);
    return ok;
}

static struct gp_tuning tuning_of(struct gp_fit *f, struct gp_searches *searches,
                                  struct remarks *remarks, int64_t target) {
    return (struct gp_tuning){.tuning.pool.ctx = f->fit->ctx,
                              .f = f,
                              .searches = searches,
                              .remarks = remarks,
                              .kernel = &f->fit->model->kernel,
                              .target = target,
                              .observations = f->observations,
                              .optimizes = f->settings.selection.tunes,
                              .noise = f->settings.noise};
}

/* On a copy of the model's kernel, which lies in the pool. */
static bool choose_for_target(struct pool *pool, struct gp_tuning *t, json_t **components) {
    struct gp_fit *f = t->f;
    model *m = f->fit->model;
    struct dataset rows = gp_own_targets(t, f->fit->rows);
    t->kernel = kernel_copy(pool, &m->kernel);
    if (!agree(m->ctx) || !observations_create(pool, &rows, f->settings.mean, &t->observations))
        return false;
    const double *amplitude = gp_whole_amplitude(&f->settings, t->kernel);
    if (!choose(t, components))
        return false;
    struct gp_group *group = &f->gp->groups[t->target];
    gp_keep_kernel(m, t->target, t->kernel);
    group->noise = t->noise;
    group->scale = 1;
    if (amplitude && !f->gp->own_kernels)
        group->scale = *amplitude / *gp_whole_amplitude(&f->settings, &m->kernel);
    return true;
}

static bool choose_separately(struct gp_fit *f, struct gp_searches *searches, json_t *lists) {
    model *m = f->fit->model;
    context *ctx = m->ctx;
    struct remarks remarks = {.ctx = ctx, .most_warnings = GP_SHOWN_TARGETS};
    int64_t evaluations = 0;
    bool ok = true;
    for (int64_t target = 0; ok && target < m->width; target++) {
        struct pool pool = {.ctx = ctx};
        struct gp_tuning t = tuning_of(f, searches, &remarks, target);
        json_t *components = NULL;
        remarks.subject = m->schema.target_names[target];
        remarks.without_notes = target >= GP_SHOWN_TARGETS;
        ok = choose_for_target(&pool, &t, &components);
        json_array_append_new(lists, components);
        pool_release(&pool);
        evaluations = max64(evaluations, t.tuning.evaluations);
    }
    report_integer(ctx, "evaluations", evaluations);
    if (ok && m->width > GP_SHOWN_TARGETS)
        note(ctx, "--report has the parameters of all %lld targets", (long long)m->width);
    if (remarks.warnings > GP_SHOWN_TARGETS)
        warning(ctx, "%lld more warnings about single targets are left out",
                (long long)remarks.warnings - GP_SHOWN_TARGETS);
    if (ok && f->gp->own_kernels)
        gp_adopt_kernel(m, 0);
    return ok;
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

/* A command that it is pasted into still has --fit-amplitude, which must keep to the bounds. */
static const char *text_to_paste(const struct gp_fit *f) {
    struct fit *fit = f->fit;
    if (f->settings.fit_amplitude)
        return kernel_text_with_amplitude_bounds(&fit->model->kernel, &fit->pool);
    return kernel_text(&fit->model->kernel, &fit->pool, true);
}

/* No command line holds each target's own values. The kernel that their searches start from leads
 * to them again. Under --optimize, only lengths that are left out are tried on several scales. */
static void note_common_start(const struct gp_fit *f) {
    struct fit *fit = f->fit;
    if (f->settings.selection.tunes)
        chosen_kernel(fit, with_open_lengths(fit));
    else if (fit->pilot.lambda > 0)
        chosen_kernel(fit, text_to_paste(f));
}

static bool choose_together(struct gp_fit *f, struct gp_searches *searches, json_t **components) {
    struct fit *fit = f->fit;
    struct remarks remarks = {.ctx = fit->ctx};
    struct gp_tuning t = tuning_of(f, searches, &remarks, 0);
    if (!choose(&t, components))
        return false;
    for (int64_t g = 0; g < f->gp->group_count; g++)
        f->gp->groups[g].noise = t.noise;
    if (!f->settings.noise_fixed)
        chosen_numbers(fit, "noise", &t.noise, 1);
    if (t.kernel_count > 0)
        chosen_kernel(fit, text_to_paste(f));
    return true;
}

/* With the memory that the posterior has left. */
static bool pose_problem(struct gp_fit *f, struct gp_searches *searches) {
    struct missing_cells missing = {0};
    if (f->gp->pattern_count > 1 && !missing_count(&f->fit->pool, searches->searchable, &missing))
        return false;
    searches->problem = gp_problem_of_fit(f);
    searches->problem.searchable = searches->searchable->layout.total;
    searches->problem.missing = missing.of_target;
    searches->problem.has_spectra = f->gp->posterior->keeps_spectra;
    for (int row = 0; row < GP_LIKELIHOOD_COUNT; row++)
        searches->evaluators[row] = (struct gp_evaluator){
            .f = f, .problem = &searches->problem, .searchable = searches->searchable};
    return true;
}

static void release_evaluators(struct gp_searches *searches) {
    for (int row = 0; row < GP_LIKELIHOOD_COUNT; row++)
        if (searches->evaluators[row].state && gp_likelihoods[row]->release)
            gp_likelihoods[row]->release(searches->evaluators[row].state);
}

static bool prepare_kernel(struct gp_fit *f) {
    model *m = f->fit->model;
    if (f->gp->separate)
        note_common_start(f);
    if (gp_add_amplitudes(&m->kernel) && f->gp->separate) {
        f->gp->own_kernels = !gp_only_scales(&f->settings, &m->kernel);
        gp_allocate_kernels(m);
    }
    return agree(m->ctx);
}

bool gp_choose_parameters(struct gp_fit *f) {
    model *m = f->fit->model;
    struct dataset distinct = {0};
    struct gp_searches searches = {0};
    bool separate = f->gp->separate;
    json_t *components = separate ? json_array() : NULL;
    bool ok = prepare_kernel(f) && gp_find_searchable_rows(f, &distinct, &searches) &&
              gp_prepare_posterior(f) && pose_problem(f, &searches);
    if (ok && separate)
        ok = choose_separately(f, &searches, components);
    else if (ok)
        ok = choose_together(f, &searches, &components);
    release_evaluators(&searches);
    dataset_release(&distinct);
    if (ok)
        model_refresh_kernel(m);
    if (components)
        report_set(m->ctx, "variance_components", components);
    return ok && agree(m->ctx);
}

static bool check_search(struct gp_tuning *t) {
    struct dataset rows = gp_own_targets(t, t->f->fit->rows);
    struct dataset sample = {0};
    bool ok = observations_create(&t->tuning.pool, &rows, t->f->settings.mean, &t->observations) &&
              gp_observe_searched_rows(t, &sample);
    if (ok && !gp_reason_for_unit_amplitudes(t))
        ok = gp_check_variance(t) && gp_check_free_amplitudes(&t->f->settings, t->kernel);
    dataset_release(&sample);
    pool_release(&t->tuning.pool);
    return ok;
}

bool gp_check_searches(struct gp_fit *f) {
    struct gp_searches searches = {.problem = gp_problem_of_fit(f), .searchable = f->fit->rows};
    bool ok = gp_check_room_for_amplitudes(&f->fit->model->kernel);
    if (gp_searched_rows(&searches.problem) == 0)
        return ok;
    for (int64_t target = 0; ok && target < gp_search_count(&searches.problem); target++) {
        struct gp_tuning t = tuning_of(f, &searches, NULL, target);
        ok = check_search(&t);
    }
    return ok;
}
