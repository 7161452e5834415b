/* The engines of --neighbors: Vecchia's likelihood, with a local or an exact mean. */
#include "methods/gp/engines/nearby.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "kernel/summands.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/separate.h"
#include "methods/solving.h"
#include "solve/vecchia/held_out.h"
#include "solve/vecchia/kriging_query.h"
#include "solve/vecchia/likelihood.h"
#include "solve/vecchia/search.h"

#include <string.h>

/* The rows that are held out to judge the error bars. */
enum { JUDGED_ROWS = 512 };

/* An estimated mean is fitted again without each fold that has this share of the rows. */
static const double LARGE_FOLD = 1.0 / 64;

static bool check_kernel(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    if (kind_row(fit->rows->points.kind)->sparse)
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
    bool known_mean = option_given(fit->opts, "mean") && !option_is(fit->opts, "mean", "constant");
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

static bool prepare(struct gp_fit *f) {
    struct fit *fit = f->fit;
    if (!check_kernel(fit) || (gp_joint_option(&f->settings) && !nearby_refuse_joint(fit->ctx)))
        return false;
    nearby_create(fit->model, f->settings.neighbors, fit->ctx->seed);
    return agree(fit->ctx);
}

static bool approximate(struct gp_fit *f, const struct observations *observations,
                        struct gp_round *round) {
    const struct nearby *state = f->gp->state;
    struct vecchia_round asked = {.number = round->number,
                                  .moves_metric = f->settings.selection.tunes};
    enum phase outer = phase_enter(f->fit->ctx, PHASE_TUNE);
    bool ok = vecchia_prepare_round(state->prepared, &f->fit->model->kernel, observations,
                                    f->settings.neighbors, &asked);
    phase_leave(f->fit->ctx, outer);
    round->last = asked.last;
    round->tolerance = asked.tolerance;
    return ok;
}

static bool find_likelihood(struct gp_fit *f, int64_t target,
                            const struct likelihood_problem *problem,
                            struct likelihood *likelihood) {
    const struct nearby *state = f->gp->state;
    (void)target;
    return vecchia_likelihood(state->prepared, problem, likelihood);
}

/* approximate() asks for the memory, as it knows what is held already. */
static struct estimate asks_later(struct placement place, int64_t n, int64_t targets) {
    (void)place;
    (void)n;
    (void)targets;
    return (struct estimate){0};
}

/* The sets are found once more, so that the kernel's text alone gives this fit again. */
static bool condition_group(struct gp_fit *f, int64_t index, struct vecchia_group *slot) {
    model *m = f->fit->model;
    const struct nearby *state = f->gp->state;
    const struct target_group *group = &f->observations.groups[index];
    struct pool pool = {.ctx = m->ctx};
    int64_t q = f->gp->basis_count;
    struct vecchia_mean mean = {.likelihoods = NEW(&pool, group->count, double),
                                .coefficients = NEW(&pool, q * group->count, double),
                                .mean_factor = state->mean_factors + index * q * q};
    gp_select(m, index);
    bool ok = agree(m->ctx) &&
              vecchia_group_prepare(slot, &m->kernel, &f->observations, index,
                                    f->settings.neighbors, 1) &&
              vecchia_estimate_mean(slot, &m->kernel, f->gp->groups[index].noise, &mean);
    for (int64_t k = 0; ok && k < group->count; k++) {
        int64_t t = group->targets[k];
        gp_set_mean(f, t, group->averages[k], &slot->process, mean.coefficients + k * q);
        f->likelihoods[t] = mean.likelihoods[k];
        process_mean_errors(&slot->process, mean.mean_factor, f->mean_errors + t * q);
        kriging_residuals(f->fit->rows, t, group->weights, m->offsets[t],
                          f->gp->slopes + t * m->schema.trend_count,
                          m->coefficients + t * m->layout.count);
    }
    pool_release(&pool);
    return ok;
}

static bool condition_locally(struct gp_fit *f) {
    context *ctx = f->fit->ctx;
    const struct nearby *state = f->gp->state;
    enum phase outer = phase_enter(ctx, PHASE_FACTOR);
    f->has_likelihood = true;
    bool ok = true;
    int64_t repeated = 0;
    for (int64_t g = 1; g < f->gp->group_count; g++)
        vecchia_group_release(&state->prepared[g]);
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        ok = condition_group(f, g, state->prepared);
        repeated = max64(repeated, state->prepared->repeated);
    }
    vecchia_group_release(state->prepared);
    phase_leave(ctx, outer);
    report_text(ctx, "solver", "vecchia");
    report_integer(ctx, "neighbors", state->neighbors);
    if (ok && repeated > 0)
        note(ctx,
             "rows at one point are pooled, and count as one neighbour; %lld %s an earlier one",
             (long long)repeated, repeated > 1 ? "rows repeat" : "row repeats");
    if (ok)
        note(ctx, "each row is conditioned on %lld neighbours, and a %s on up to %lld",
             (long long)state->neighbors, f->settings.exact_mean ? "deviation" : "prediction",
             (long long)kriging_size(state->neighbors, f->fit->rows->layout.total));
    return ok;
}

static bool condition_exactly(struct gp_fit *f) {
    const model *m = f->fit->model;
    struct nearby *state = f->gp->state;
    int64_t size = m->layout.count * m->width;
    state->residuals = NEW(&f->fit->pool, size, double);
    if (!agree(m->ctx) || !condition_locally(f))
        return false;
    memcpy(state->residuals, m->coefficients, (size_t)size * sizeof(double));
    return gp_solve_means(f);
}

static bool is_refitted(int64_t basis_count, int64_t fold_size, int64_t rows) {
    return basis_count > 0 && (double)fold_size >= LARGE_FOLD * (double)rows;
}

/* What is held out, and in which way; see solve/vecchia/held_out.h. */
struct holding_plan {
    bool *rows;
    bool *refitted; /* per fold */
};

/* Without `folds`, a sample of the rows. A round of nesting keeps only its unseen ones. */
static bool plan_holding(struct pool *pool, const struct gp_fit *f, const struct folds *folds,
                         struct holding_plan *plan) {
    const struct layout *layout = &f->fit->rows->layout;
    const struct nesting *nesting = f->fit->nesting;
    int64_t fold_count = folds ? folds->count : 0;
    *plan = (struct holding_plan){.rows = NEW(pool, layout->count, bool),
                                  .refitted = NEW(pool, fold_count, bool)};
    if (!agree(pool->ctx))
        return false;
    bool *large = plan->refitted;
    for (int64_t fold = 0; fold < fold_count; fold++)
        large[fold] = is_refitted(f->gp->basis_count, folds->sizes[fold], layout->total);
    uint64_t stream = random_stream(pool->ctx->seed, "judged rows");
    for (int64_t i = 0; i < layout->count; i++) {
        if (!folds)
            plan->rows[i] =
                random_uniform(stream, layout->first + i) * (double)layout->total < JUDGED_ROWS;
        else if (fold_count == 0 || !large[folds->of_row[i]])
            plan->rows[i] = !nesting->seen || nesting->unseen[i];
    }
    for (int64_t fold = 0; fold < fold_count; fold++)
        if (nesting->seen && !folds->one_each && !nesting_round_has(nesting, fold))
            plan->refitted[fold] = false;
    return true;
}

static bool hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances) {
    model *m = f->fit->model;
    const struct nearby *state = f->gp->state;
    const double *residuals = f->settings.exact_mean ? state->residuals : m->coefficients;
    struct pool pool = {.ctx = m->ctx};
    struct holding_plan plan;
    bool ok = plan_holding(&pool, f, folds, &plan);
    struct vecchia_held_out request = {.observations = &f->observations,
                                       .wanted = plan.rows,
                                       .refitted = plan.refitted,
                                       .averages_others = gp_averages_others(f, folds)};
    request.errors = errors;
    if (folds) {
        request.fold_count = folds->count;
        request.fold_of = folds->of_row;
    }
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        struct kriging_rows rows;
        nearby_rows(&pool, m, g, residuals, &rows);
        request.group = g;
        request.noise = f->gp->groups[g].noise;
        request.variances = variances + g * m->layout.count;
        ok = agree(m->ctx) && vecchia_hold_out(&rows, &request);
    }
    pool_release(&pool);
    return ok;
}

static struct vecchia_size size_of(const struct forecast *f, const struct gp_settings *settings,
                                   int64_t rows, int64_t groups) {
    const struct workload *w = f->workload;
    return (struct vecchia_size){.kernel = w->kernel,
                                 .point_width = w->features,
                                 .total = rows,
                                 .rows = grid_share(f->place, rows),
                                 .neighbors = settings->neighbors,
                                 .q = settings->mean == MEAN_ESTIMATED ? 1 + w->trend_count : 0,
                                 .targets = w->columns / groups,
                                 .own_noise = option_given(f->opts, "noise-column") ||
                                              option_given(f->opts, "noise-std-column")};
}

static void forecast_tuning(struct forecast *f, const struct gp_settings *settings,
                            int64_t groups) {
    const struct workload *w = f->workload;
    int64_t n = gp_likelihood_rows(settings, w->rows, w->columns);
    if (n == 0)
        return;
    int64_t parameters = gp_count_moving_amplitudes(settings, w->kernel);
    if (settings->selection.tunes)
        parameters = kernel_tunables(w->kernel, NULL) + node_count_bare_terms(w->kernel->root);
    struct vecchia_size size = size_of(f, settings, n, groups);
    struct estimate *step = forecast_add(f, "tune", vecchia_search_estimate(&size, parameters, 1));
    step->work = work_times((double)groups, step->work);
}

static void forecast_validation(struct forecast *f, const struct gp_settings *settings,
                                const struct vecchia_size *size, int64_t groups) {
    const struct workload *w = f->workload;
    int64_t held = gp_cross_validates(settings) ? w->rows : min64(w->rows, JUDGED_ROWS);
    int64_t refitted = 0;
    if (is_refitted(size->q, w->largest_fold, w->rows))
        refitted = min64(w->fold_count, (int64_t)(1 / LARGE_FOLD));
    struct estimate *step = forecast_add(
        f, "validate",
        vecchia_held_out_estimate(size, held, settings->selection.has_folds, refitted));
    step->work = work_times((double)groups, step->work);
}

static void forecast(struct forecast *f, struct gp_settings settings) {
    const struct workload *w = f->workload;
    int64_t groups = gp_separates(&settings, w->columns) ? w->columns : 1;
    struct vecchia_size size = size_of(f, &settings, w->rows, groups);
    forecast_tuning(f, &settings, groups);
    forecast_add(f, "condition",
                 (struct estimate){
                     .bytes = vecchia_likelihood_bytes(&size),
                     .work = work_times((double)groups, vecchia_likelihood_work(&size, 0, 1))});
    f->solver = "vecchia";
    if (settings.exact_mean) {
        struct estimate *solving =
            forecast_add(f, "solve", forecast_linear(f, settings.linear, w->columns / groups));
        solving->work = work_times((double)groups, solving->work);
    }
    if (gp_cross_validates(&settings))
        forecast_validation(f, &settings, &size, groups);
    struct estimate *predicting = forecast_prediction(f, settings.exact_mean ? w->rows : 0);
    if (w->predicted == 0 || (settings.exact_mean && settings.mean_only))
        return;
    struct estimate kriging =
        vecchia_prediction_estimate(&size, groups, w->predicted, w->predicted);
    predicting->bytes += kriging.bytes;
    predicting->work = work_plus(predicting->work, (double)groups, kriging.work);
}

#define NEARBY_ENGINE                                                                              \
    .informs = true, .prepare = prepare, .approximate = approximate,                               \
    .likelihood = find_likelihood, .likelihood_estimate = asks_later, .hold_out = hold_out,        \
    .variances = nearby_variances, .joint = nearby_joint, .save = nearby_save,                     \
    .load = nearby_load, .release = nearby_release, .forecast = forecast

const struct gp_engine local_mean_engine = {
    NEARBY_ENGINE, .condition = condition_locally, .predict = nearby_predict,
    .no_expansion = "predicts each row from its neighbours; fit it with --exact-mean",
    .setting = "neighbors"};

const struct gp_engine exact_mean_engine = {NEARBY_ENGINE, .condition = condition_exactly,
                                            .setting = "deviation_neighbors"};
