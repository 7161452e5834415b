/* The engines of --neighbors: Vecchia's likelihood, with a local or an exact mean. */
#include "methods/gp/engines/nearby.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "kernel/summands.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/separate.h"
#include "methods/solving.h"
#include "solve/gp/local_refit.h"
#include "solve/linear/conditional.h"

#include <math.h>
#include <string.h>

/* The search has ROUNDS, each on sets in the metric that the one before has left. All but the last
 * count about ROUGH_ROWS of the rows, or LEAST_ROUGH_SHARE if that is more, and stop at a gain of
 * ROUGH_GAIN. The last stops at a gain of FINE_GAIN a point. */
enum { ROUNDS = 3, ROUGH_ROWS = 8192 };
static const double LEAST_ROUGH_SHARE = 1.0 / 32;
static const double ROUGH_GAIN = 0.1;
static const double FINE_GAIN = 1e-7;

/* The rows that are held out to judge the error bars. */
enum { JUDGED_ROWS = 512 };

/* An estimated mean is fitted again without each fold that has this share of the rows. */
static const double LARGE_FOLD = 1.0 / 64;

static bool check_kernel(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    if (fit->rows->points.kind == POINTS_SPARSE)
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

/* A slot that is in use has the memory already. */
static bool prepare_group(struct gp_fit *f, struct ordered *slot,
                          const struct observations *observations, int64_t group, double share) {
    const struct kernel *kernel = &f->fit->model->kernel;
    const struct dataset *rows = observations->rows;
    double bytes = ordered_bytes(kernel, rows->points.width, rows->layout.count,
                                 min64(f->settings.neighbors, rows->layout.total),
                                 f->gp->basis_count + observations->groups[group].count);
    return (slot->data ||
            memory_require_for(f->fit->ctx, bytes, BECAUSE(REASON_MEMORY_NEIGHBORS))) &&
           ordered_prepare(slot, kernel, observations, group, f->settings.neighbors, share);
}

/* Below twice the rough rows, counting them all costs little more. */
static double rough_share(double rows) {
    return rows > 2 * ROUGH_ROWS ? fmax(ROUGH_ROWS / rows, LEAST_ROUGH_SHARE) : 1;
}

static bool approximate(struct gp_fit *f, const struct observations *observations,
                        struct gp_round *round) {
    const struct nearby *state = f->gp->state;
    int64_t n = observations->rows->layout.total;
    bool ok = true;
    round->last =
        round->number == ROUNDS - 1 ||
        (!f->settings.selection.tunes && (round->number > 0 || rough_share((double)n) == 1));
    int64_t points = 0;
    enum phase outer = phase_enter(f->fit->ctx, PHASE_TUNE);
    for (int64_t g = 0; ok && g < observations->group_count; g++) {
        double present = 0;
        for (int64_t i = 0; i < observations->rows->layout.count; i++)
            present += observations->groups[g].weights[i] > 0;
        ok = prepare_group(f, &state->ordered[g], observations, g,
                           round->last ? 1 : rough_share(total_across(f->fit->ctx, present)));
        points = max64(points, n - state->ordered[g].repeated);
    }
    if (!round->last)
        round->tolerance = ROUGH_GAIN;
    else if (f->settings.neighbors >= points - 1)
        round->tolerance = 0;
    else
        round->tolerance = FINE_GAIN * (double)points;
    phase_leave(f->fit->ctx, outer);
    return ok;
}

static bool find_likelihood(struct gp_fit *f, int64_t target,
                            const struct likelihood_problem *problem,
                            struct likelihood *likelihood) {
    const struct nearby *state = f->gp->state;
    (void)target;
    return ordered_likelihood(state->ordered, problem, likelihood);
}

/* approximate() asks for the memory, as it knows what is held already. */
static struct estimate asks_later(struct placement place, int64_t n, int64_t targets) {
    (void)place;
    (void)n;
    (void)targets;
    return (struct estimate){0};
}

/* Of a target about its mean as the model has it, and 0 where it is missing. */
static void find_residuals(const struct gp_fit *f, int64_t target, double *residuals) {
    const model *m = f->fit->model;
    const struct dataset *data = f->fit->rows;
    const double *weights = f->observations.groups[f->gp->group_of[target]].weights;
    int64_t rows = m->layout.count;
    int64_t trends = m->schema.trend_count;
    for (int64_t i = 0; i < rows; i++) {
        double residual = data->targets[i + target * rows] - m->offsets[target];
        for (int64_t k = 0; k < trends; k++)
            residual -= data->trend[i + k * rows] * f->gp->slopes[k + target * trends];
        residuals[i] = weights[i] > 0 ? residual : 0;
    }
}

/* The sets are found once more, so that the kernel's text alone gives this fit again. */
static bool condition_group(struct gp_fit *f, int64_t index, struct ordered *slot) {
    model *m = f->fit->model;
    const struct nearby *state = f->gp->state;
    const struct target_group *group = &f->observations.groups[index];
    struct pool pool = {.ctx = m->ctx};
    int64_t q = f->gp->basis_count;
    struct ordered_mean mean = {NEW(&pool, group->count, double),
                                NEW(&pool, q * group->count, double),
                                state->whiteners + index * q * q};
    gp_select(m, index);
    bool ok = agree(m->ctx) && prepare_group(f, slot, &f->observations, index, 1) &&
              ordered_fit(slot, &m->kernel, f->gp->groups[index].noise, &mean);
    for (int64_t k = 0; ok && k < group->count; k++) {
        int64_t t = group->targets[k];
        gp_set_mean(f, t, group->averages[k], &slot->process, mean.coefficients + k * q);
        f->likelihoods[t] = mean.likelihoods[k];
        process_mean_errors(&slot->process, mean.whitener, f->mean_errors + t * q);
        find_residuals(f, t, m->coefficients + t * m->layout.count);
    }
    pool_release(&pool);
    return ok;
}

static bool condition_locally(struct gp_fit *f) {
    context *ctx = f->fit->ctx;
    const struct nearby *state = f->gp->state;
    enum phase outer = phase_enter(ctx, PHASE_FACTOR);
    bool ok = f->has_likelihood = true;
    int64_t repeated = 0;
    for (int64_t g = 1; g < f->gp->group_count; g++)
        ordered_release(&state->ordered[g]);
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        ok = condition_group(f, g, state->ordered);
        repeated = max64(repeated, state->ordered->repeated);
    }
    ordered_release(state->ordered);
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
             (long long)local_size(state->neighbors, f->fit->rows->layout.total));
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

/* What is held out, and in which way. */
struct holding_plan {
    bool *rows;     /* for local_hold_out() */
    bool *refitted; /* per fold, for local_refit_folds() */
    bool refits;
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
    for (int64_t fold = 0; f->gp->basis_count > 0 && fold < fold_count; fold++)
        large[fold] = (double)folds->sizes[fold] >= LARGE_FOLD * (double)layout->total;
    uint64_t stream = random_stream(pool->ctx->seed, "judged rows");
    for (int64_t i = 0; i < layout->count; i++) {
        if (!folds)
            plan->rows[i] =
                random_uniform(stream, layout->first + i) * (double)layout->total < JUDGED_ROWS;
        else if (fold_count == 0 || !large[folds->of_row[i]])
            plan->rows[i] = !nesting->seen || nesting->unseen[i];
    }
    for (int64_t fold = 0; fold < fold_count; fold++) {
        if (nesting->seen && !folds->one_each && !nesting_round_has(nesting, fold))
            plan->refitted[fold] = false;
        plan->refits = plan->refits || plan->refitted[fold];
    }
    return true;
}

static bool hold_group_out(struct gp_fit *f, int64_t index, const struct folds *folds,
                           const struct holding_plan *plan, double *errors, double *variances) {
    model *m = f->fit->model;
    const struct target_group *group = &f->observations.groups[index];
    const struct nearby *state = f->gp->state;
    const double *known = f->settings.exact_mean ? state->residuals : m->coefficients;
    struct pool pool = {.ctx = m->ctx};
    int64_t count = m->layout.count;
    bool averages = gp_averages_others(f, folds);
    int64_t columns = averages ? group->count + 1 : group->count;
    double *residuals = NEW(&pool, count * columns, double);
    struct held_out job = {.fold_count = folds ? folds->count : 0,
                           .fold_of = folds ? folds->of_row : NULL,
                           .columns = columns,
                           .errors = NEW(&pool, count * columns, double)};
    job.variances = variances + index * count;
    for (int64_t k = 0; residuals && k < group->count; k++)
        memcpy(residuals + k * count, known + group->targets[k] * count,
               (size_t)count * sizeof *residuals);
    if (residuals && averages) /* a target of ones */
        for (int64_t i = 0; i < count; i++)
            residuals[i + group->count * count] = group->weights[i] > 0;
    struct local_rows rows;
    bool ok = agree(m->ctx) && nearby_rows(m, index, &rows);
    rows.targets = columns;
    rows.residuals = residuals;
    struct local_refit refit = {.rows = &rows,
                                .observations = &f->observations,
                                .group = index,
                                .noise = f->gp->groups[index].noise};
    ok = ok && local_hold_out(&rows, plan->rows, &job) &&
         (!plan->refits || local_refit_folds(&refit, plan->refitted, &job)) &&
         (!averages || held_out_average_others(m->ctx, count, group, &job));
    for (int64_t k = 0; ok && k < group->count; k++)
        memcpy(errors + group->targets[k] * count, job.errors + k * count,
               (size_t)count * sizeof *errors);
    pool_release(&pool);
    return ok;
}

static bool hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances) {
    struct pool pool = {.ctx = f->fit->ctx};
    struct holding_plan plan;
    bool ok = plan_holding(&pool, f, folds, &plan);
    for (int64_t g = 0; ok && g < f->gp->group_count; g++)
        ok = hold_group_out(f, g, folds, &plan, errors, variances);
    pool_release(&pool);
    return ok;
}

/* Finding the sets of so many rows, and then so many passes over them. */
static struct work ordered_work(double rows, int64_t neighbors, int64_t parameters, double passes) {
    struct work search = {.flops = neighbor_flops(neighbors)};
    return work_times(rows, work_plus(search, passes, conditional_work(neighbors + 1, parameters)));
}

static struct estimate ordered_estimate(const struct forecast *f, int64_t n, int64_t neighbors,
                                        int64_t columns, int64_t parameters) {
    const struct workload *w = f->workload;
    return (struct estimate){
        .bytes =
            ordered_bytes(w->kernel, w->features, grid_share(f->place, n), neighbors, columns) +
            conditionals_bytes(w->kernel, w->features, neighbors + 1, parameters)};
}

static void forecast_tuning(struct forecast *f, const struct gp_settings *settings, int64_t groups,
                            int64_t columns) {
    enum { ROUGH_PASSES = 8, FINE_PASSES = 6 };
    const struct workload *w = f->workload;
    int64_t n = gp_likelihood_rows(settings, w->rows, w->columns);
    int64_t neighbors = min64(settings->neighbors, n);
    int64_t parameters = gp_count_moving_amplitudes(settings, w->kernel);
    if (settings->selection.tunes)
        parameters = kernel_tunables(w->kernel, NULL) + node_count_bare_terms(w->kernel->root);
    if (n == 0)
        return;
    struct estimate *step =
        forecast_add(f, "tune", ordered_estimate(f, n, neighbors, columns, parameters));
    struct work rough =
        ordered_work(rough_share((double)n) * (double)n, neighbors, parameters, ROUGH_PASSES);
    step->work = work_times(
        (double)groups,
        work_plus(ordered_work((double)n, neighbors, parameters, FINE_PASSES), ROUNDS - 1, rough));
    step->assumes = "6 evaluations on all rows";
}

/* A range or a factor in --trend makes more columns than this. */
static int64_t guess_basis(const struct forecast *f, const struct gp_settings *settings) {
    const char *trend = option_text(f->opts, "trend");
    int64_t count = (settings->mean == MEAN_ESTIMATED) + (trend != NULL);
    for (; trend && *trend; trend++)
        count += *trend == ',';
    return count;
}

static void forecast(struct forecast *f, struct gp_settings settings) {
    const struct workload *w = f->workload;
    int64_t n = w->rows;
    int64_t groups = gp_separates(&settings, w->columns) ? w->columns : 1;
    int64_t columns = w->columns / groups + guess_basis(f, &settings);
    int64_t size = local_size(settings.neighbors, n);
    double held = local_bytes(w->kernel, w->features, grid_share(f->place, n), size, columns);
    struct work each = work_times((double)groups, local_work(size));
    forecast_tuning(f, &settings, groups, columns);
    forecast_add(f, "condition", ordered_estimate(f, n, settings.neighbors, columns, 0))->work =
        ordered_work((double)groups * (double)n, settings.neighbors, 0, 1);
    f->solver = "vecchia";
    if (settings.exact_mean) {
        struct estimate *solving =
            forecast_add(f, "solve", forecast_linear(f, settings.linear, w->columns / groups));
        solving->work = work_times((double)groups, solving->work);
    }
    bool twice = settings.selection.has_folds && settings.mean == MEAN_ESTIMATED;
    if (gp_cross_validates(&settings))
        forecast_add(f, "validate",
                     (struct estimate){.bytes = held + 3 *
                                                           (double)(grid_share(f->place, n) *
                                                                    (columns + w->features + 2)) *
                                                           sizeof(double),
                                       .work = work_times((double)((1 + twice) * n), each)});
    struct estimate *predicting = forecast_prediction(f, settings.exact_mean ? n : 0);
    if (w->predicted == 0 || (settings.exact_mean && settings.mean_only))
        return;
    predicting->bytes += held;
    predicting->work = work_plus(predicting->work, (double)w->predicted, each);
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
