#include "methods/gp/algebra/neighbors.h"

#include "core/progress.h"
#include "core/random.h"
#include "core/report.h"
#include "kernel/neighbors/groups.h"
#include "methods/gp/algebra/kriging.h"
#include "methods/gp/algebra/sets.h"
#include "methods/gp/kernels.h"
#include "solve/vecchia/held_out.h"
#include "solve/vecchia/kriging_query.h"
#include "solve/vecchia/likelihood.h"

/* The rows that are held out to judge the error bars. */
enum { JUDGED_ROWS = 512 };

/* An estimated mean is fitted again without each fold that has this share of the rows. */
static const double LARGE_FOLD = 1.0 / 64;

bool gp_neighbors_check(const struct gp_fit *f) {
    const struct fit *fit = f->fit;
    const struct kernel *kernel = &fit->model->kernel;
    if (fit->rows->points.kind->sparse)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--neighbors looks for the nearest rows among dense features, and these are "
                    "sparse; give them as a table, or leave out --neighbors");
    if (!kernel_has_nearness(kernel, fit->rows->points.kind))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--neighbors needs a kernel that falls with distance, such as matern or rbf, "
                    "but this one has no notion of which rows are near; leave out --neighbors");
    const struct lookup_request *unseen = kernel_unseen_lookup(kernel);
    if (unseen && unseen->file)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--neighbors conditions each row on those near it, and so would miss the rows "
                    "that precomputed(file=%s) relates to it; leave out --neighbors",
                    unseen->file);
    bool known_mean = f->settings.mean != MEAN_ESTIMATED;
    if (unseen)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--neighbors conditions each row on those near it, and so would miss most of "
                    "its group in same(cols=[%s]), which does not multiply the whole kernel; leave "
                    "out --neighbors, or replace that term with a fixed factor, by --trend %s "
                    "--one-hot %s%s",
                    unseen->cols, unseen->cols, unseen->cols,
                    known_mean ? " in place of --mean" : "");
    return true;
}

/* The sets are found once more, so that the kernel's text alone gives this fit again. The groups
 * take turns in the first one's. */
static bool condition_group(struct gp_fit *f, int64_t index) {
    model *m = f->fit->model;
    const struct gp_kriging *state = f->gp->state;
    const struct target_group *group = &f->observations.groups[index];
    struct pool pool = {.ctx = m->ctx};
    int64_t q = f->gp->basis_count;
    const struct kernel *kernel = gp_kernel(&pool, m, index);
    struct vecchia_mean mean = {.likelihoods = NEW(&pool, group->count, double),
                                .coefficients = NEW(&pool, q * group->count, double),
                                .mean_factor = state->mean_factors + index * q * q};
    bool ok =
        agree(m->ctx) &&
        vecchia_group_prepare(f->sets, kernel, &f->observations, index, state->neighbors, 1) &&
        vecchia_estimate_mean(f->sets, kernel, f->gp->groups[index].noise, &mean);
    for (int64_t k = 0; ok && k < group->count; k++) {
        int64_t t = group->targets[k];
        gp_set_mean(m, t, group->averages[k], &f->sets->process, mean.coefficients + k * q);
        f->likelihoods[t] = mean.likelihoods[k];
        process_mean_errors(&f->sets->process, mean.mean_factor, f->mean_errors + t * q);
        kriging_residuals(f->fit->rows, t, group->weights, m->offsets[t],
                          f->gp->slopes + t * m->schema.trend_count,
                          state->residuals + t * m->layout.count);
    }
    pool_release(&pool);
    return ok;
}

static void note_neighbors(const struct gp_fit *f, int64_t repeated) {
    context *ctx = f->fit->ctx;
    int64_t neighbors = f->settings.neighbors;
    if (repeated > 0)
        note(ctx,
             "rows at one point are pooled, and count as one neighbour; %lld %s an earlier one",
             (long long)repeated, repeated > 1 ? "rows repeat" : "row repeats");
    const char *kriged = f->settings.exact_mean ? "deviation" : "prediction";
    note(ctx, "each row is conditioned on %lld neighbours, and a %s on up to %lld",
         (long long)neighbors, kriged,
         (long long)kriging_size(neighbors, f->fit->rows->layout.total));
}

bool gp_neighbors_condition(struct gp_fit *f, double *residuals) {
    context *ctx = f->fit->ctx;
    struct gp_kriging *state = gp_kriging_create(f->fit->model, f->settings.neighbors, ctx->seed);
    if (!gp_need_sets(f))
        return false;
    state->residuals = residuals;
    f->has_likelihood = true;
    enum phase outer = phase_enter(ctx, PHASE_FACTOR);
    gp_release_sets(f, 1);
    int64_t repeated = 0;
    bool ok = true;
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        ok = condition_group(f, g);
        repeated = max64(repeated, f->sets->repeated);
    }
    gp_release_sets(f, 0);
    phase_leave(ctx, outer);
    report_text(ctx, "solver", "vecchia");
    report_integer(ctx, "neighbors", state->neighbors);
    if (ok)
        note_neighbors(f, repeated);
    return ok;
}

static bool is_refitted(int64_t basis_count, int64_t fold_size, int64_t rows) {
    return basis_count > 0 && (double)fold_size >= LARGE_FOLD * (double)rows;
}

static void want_sample(const struct gp_fit *f, bool *wanted) {
    const struct layout *layout = &f->fit->rows->layout;
    uint64_t stream = random_stream(f->fit->ctx->seed, "judged rows");
    for (int64_t i = 0; i < layout->count; i++)
        wanted[i] = random_uniform(stream, layout->first + i) * (double)layout->total < JUDGED_ROWS;
}

/* A round of nesting holds out only its unseen rows. */
static void want_folds(const struct gp_fit *f, const struct folds *folds, bool *wanted,
                       bool *refitted) {
    const struct layout *layout = &f->fit->rows->layout;
    const struct nesting *nesting = f->fit->nesting;
    for (int64_t fold = 0; fold < folds->count; fold++)
        refitted[fold] = is_refitted(f->gp->basis_count, folds->sizes[fold], layout->total);
    for (int64_t i = 0; i < layout->count; i++)
        if (folds->count == 0 || !refitted[folds->of_row[i]])
            wanted[i] = !nesting->seen || nesting->unseen[i];
    if (!nesting->seen || folds->one_each)
        return;
    for (int64_t fold = 0; fold < folds->count; fold++)
        if (!nesting_round_has(nesting, fold))
            refitted[fold] = false;
}

static bool hold_group_out(const struct gp_fit *f, const struct vecchia_held_out *request) {
    const model *m = f->fit->model;
    const struct gp_kriging *state = f->gp->state;
    struct pool pool = {.ctx = m->ctx};
    struct kriging_rows rows;
    gp_kriging_rows(&pool, m, request->group, state->residuals, &rows);
    bool ok = agree(m->ctx) && vecchia_hold_out(&rows, request);
    pool_release(&pool);
    return ok;
}

bool gp_neighbors_hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                           double *variances) {
    int64_t rows = f->fit->rows->layout.count;
    struct pool pool = {.ctx = f->fit->ctx};
    struct vecchia_held_out request = {.observations = &f->observations,
                                       .averages_others = gp_averages_others(f, folds)};
    if (folds) {
        request.fold_count = folds->count;
        request.fold_of = folds->of_row;
    }
    bool *wanted = NEW(&pool, rows, bool);
    bool *refitted = NEW(&pool, request.fold_count, bool);
    request.wanted = wanted;
    request.refitted = refitted;
    request.errors = errors;
    bool ok = agree(pool.ctx);
    if (ok && folds)
        want_folds(f, folds, wanted, refitted);
    else if (ok)
        want_sample(f, wanted);
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        request.group = g;
        request.noise = f->gp->groups[g].noise;
        request.variances = variances + g * rows;
        ok = hold_group_out(f, &request);
    }
    pool_release(&pool);
    return ok;
}

void gp_forecast_conditioning(struct forecast *f, const struct gp_problem *problem) {
    struct vecchia_size size = gp_vecchia_size(f, problem, problem->rows);
    struct work one = vecchia_likelihood_work(&size, 0, 1);
    forecast_add(f, "condition",
                 (struct estimate){.bytes = vecchia_likelihood_bytes(&size),
                                   .work = work_times((double)gp_group_count(problem), one)});
    f->solver = "vecchia";
}

void gp_forecast_local_held_out(struct forecast *f, const struct gp_problem *problem) {
    const struct workload *w = f->workload;
    const struct gp_settings *settings = problem->settings;
    int64_t held = w->rows;
    if (!gp_cross_validates(settings)) {
        if (!gp_doubts_error_bars(settings))
            return;
        held = min64(w->rows, JUDGED_ROWS);
    }
    struct vecchia_size size = gp_vecchia_size(f, problem, problem->rows);
    int64_t refitted = 0;
    if (is_refitted(size.q, w->largest_fold, w->rows))
        refitted = min64(w->fold_count, (int64_t)(1 / LARGE_FOLD));
    struct estimate step =
        vecchia_held_out_estimate(&size, held, settings->selection.has_folds, refitted);
    step.bytes += gp_validation_bytes(problem);
    step.work = work_times((double)gp_group_count(problem), step.work);
    forecast_add(f, "validate", step);
}
