#include "methods/rounds.h"

#include "core/collective.h"
#include "core/progress.h"
#include "data/standardize.h"
#include "methods/prepare/defaults.h"
#include "operator/gram.h"
#include "select/refit/trial.h"

#include <stdio.h>
#include <string.h>

static const char PHASE_NAME[] = "tuning without each fold";

/* Leave-one-out is hardly flattered by a lambda or a noise alone, so only a kernel's search nests
 * it. */
static bool is_nested(const struct method *method, const options *opts, const struct kernel *kernel,
                      const struct point_kind *kind) {
    struct selection selection = selection_from(opts);
    if (option_given(opts, "tune-once") || !(selection.has_folds || selection.writes))
        return false;
    if (method->chooses && !selection.has_folds)
        return selection.tunes || defaults_search_kernel(method, opts, kernel, kind);
    return method_searches(method, opts, kernel) || defaults_run_pilot(method, opts, kernel, kind);
}

/* The rows are the outer fit's, so a round that standardises does so on copies of their points. */
static bool standardize_round(struct fit *fit) {
    const struct schema *schema = &fit->model->schema;
    struct dataset *rows = NEW(&fit->pool, 1, struct dataset);
    struct dataset *seen = NEW(&fit->pool, 1, struct dataset);
    struct nesting *nesting = NEW(&fit->pool, 1, struct nesting);
    if (rows && seen && nesting && standardize_view(&fit->pool, schema, fit->rows, rows) &&
        standardize_view(&fit->pool, schema, fit->nesting->seen, seen)) {
        *nesting = *fit->nesting;
        nesting->seen = seen;
        fit->rows = rows;
        fit->nesting = nesting;
        fit->centered = false;
    }
    return agree(fit->ctx);
}

static bool bind_to_seen_rows(struct fit *fit) {
    const struct dataset *seen = fit->nesting->seen;
    return kernel_bind(&fit->model->kernel, &fit->model->schema, &seen->layout, &seen->points);
}

static bool settle_round(const struct method *method, struct fit *fit) {
    const model *m = fit->model;
    bool standardizes = false;
    if (!bind_to_seen_rows(fit))
        return false;
    if (!defaults_run_pilot(method, fit->opts, &m->kernel, m->schema.kind))
        return true;
    return defaults_search(method, fit, fit->nesting->seen, &standardizes) &&
           (!standardizes || standardize_round(fit)) && bind_to_seen_rows(fit);
}

/* A fit of the same rows, with the kernel as written. It borrows the schema and the data. */
static bool fit_afresh(const struct method *method, const struct fit *outer,
                       const struct nesting *nesting) {
    struct fit fit = {.ctx = outer->ctx,
                      .opts = outer->opts,
                      .pool = {.ctx = outer->ctx},
                      .grid = outer->grid,
                      .training = outer->training,
                      .rows = outer->rows,
                      .centered = outer->centered,
                      .nesting = nesting,
                      .model = model_create(outer->ctx, &method->kind)};
    model *m = fit.model;
    if (!m)
        return false;
    m->schema = outer->model->schema;
    kernel_parse(fit.ctx, option_text(fit.opts, "kernel"), &m->kernel);
    m->kernel.matrix = outer->model->kernel.matrix;
    bool ok = agree(fit.ctx) && settle_round(method, &fit) && method->fit(&fit);
    gram_release(&fit.gram);
    m->schema = (struct schema){0};
    model_destroy(m);
    pool_release(&fit.pool);
    return ok;
}

static void blame_round(context *ctx, int64_t round) {
    mercer_status status = ctx->status;
    if (status != MERCER_ERROR_INPUT && status != MERCER_ERROR_NUMERICAL)
        return;
    char cause[MESSAGE_SIZE];
    memcpy(cause, ctx->message, sizeof cause);
    clear_error(ctx);
    fail(ctx, status,
         "while tuning without fold %lld: %s. Or else say --tune-once, to tune on all rows alone",
         (long long)round + 1, cause);
}

/* The rows outside the round. Where they have only one value of --fold-column left, they are split
 * as if there were no such column. */
static bool select_seen(const struct dataset *rows, const bool *keep, const struct folds *folds,
                        struct dataset *seen) {
    if (!dataset_select(rows, keep, seen))
        return false;
    if (seen->layout.total == 1)
        return fail(rows->pool.ctx, MERCER_ERROR_INPUT,
                    "only one row is left to choose parameters by; give more rows");
    seen->is_sample = true;
    if (folds->count == 2)
        seen->folds = NULL;
    return true;
}

static bool compute_round(const struct method *method, const struct fit *fit,
                          const struct folds *folds, int64_t round) {
    const struct dataset *rows = fit->rows;
    struct pool pool = {.ctx = fit->ctx};
    struct dataset seen = {0};
    bool *unseen = NEW(&pool, rows->layout.count, bool);
    bool *keep = NEW(&pool, rows->layout.count, bool);
    struct nesting nesting = {.rounds = fit->nesting->rounds,
                              .kept = fit->nesting->kept,
                              .round = round,
                              .seen = &seen,
                              .unseen = unseen};
    bool ok = agree(fit->ctx);
    for (int64_t i = 0; ok && i < rows->layout.count; i++) {
        unseen[i] = nesting_round_has(&nesting, folds->of_row[i]);
        keep[i] = !unseen[i];
    }
    ok = ok && select_seen(rows, keep, folds, &seen) && fit_afresh(method, fit, &nesting);
    if (!ok)
        blame_round(fit->ctx, round);
    dataset_release(&seen);
    pool_release(&pool);
    return ok;
}

static bool load_round(struct stage *stage, const struct fit *fit) {
    struct kept_outputs *kept = fit->nesting->kept;
    const struct layout *layout = &fit->rows->layout;
    if (kept->width == 0) {
        kept->width = stage_saved_columns(stage);
        kept->values = NEW(kept->pool, layout->count * kept->width, double);
    }
    stage_resumed(stage, 0, "the tuning without some folds");
    return agree(fit->ctx) && stage_load(stage, layout, kept->width, kept->values);
}

/* A round is a stage of the checkpoint, which holds all that has been kept so far. */
static bool run_round(const struct method *method, const struct fit *fit, const struct folds *folds,
                      int64_t round) {
    const struct nesting *nesting = fit->nesting;
    char purpose[64];
    snprintf(purpose, sizeof purpose, "round %lld of %lld", (long long)round + 1,
             (long long)nesting->rounds);
    struct stage_key key = saved_key("round", purpose, fit->rows->layout.total);
    struct stage *stage = stage_begin(fit->ctx, &key);
    if (stage) {
        stage->encloses = true;
        stage->phase = PHASE_NAME;
    }
    if (stage_saved_columns(stage) > 0) {
        bool loaded = load_round(stage, fit);
        stage_end(stage);
        return loaded;
    }
    if (!progress_step(fit->ctx, PHASE_NAME, (double)round / (double)nesting->rounds) ||
        !compute_round(method, fit, folds, round)) {
        stage_end(stage);
        return false;
    }
    stage_finish(stage, &fit->rows->layout, nesting->kept->width, nesting->kept->values);
    return true;
}

bool rounds_run(const struct method *method, struct fit *fit) {
    context *ctx = fit->ctx;
    struct nesting *nesting = NEW(&fit->pool, 1, struct nesting);
    struct kept_outputs *kept = NEW(&fit->pool, 1, struct kept_outputs);
    fit->nesting = nesting;
    if (!agree(ctx))
        return false;
    if (!is_nested(method, fit->opts, &fit->model->kernel, fit->model->schema.kind))
        return true;
    struct selection selection = selection_from(fit->opts);
    struct folds folds;
    if (!folds_create(&fit->pool, &selection, fit->rows, fit->model->schema.class_count,
                      TRIAL_FOLDS, &folds))
        return false;
    kept->pool = &fit->pool;
    *nesting = (struct nesting){.rounds = min64(folds.count, MOST_ROUNDS), .kept = kept};

    /* This phase keeps the rounds' figures and messages out of the run's. */
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    bool ok = true;
    for (int64_t round = 0; ok && round < nesting->rounds; round++)
        ok = run_round(method, fit, &folds, round);
    phase_leave(ctx, outer);
    return ok;
}

void rounds_forecast(const struct method *method, struct forecast *f) {
    const struct workload *w = f->workload;
    defaults_forecast(method, f);
    if (!is_nested(method, f->opts, w->kernel, w->kind)) {
        method->forecast(f);
        return;
    }
    struct selection selection = selection_from(f->opts);
    int64_t rounds = min64(learner_tuning_fits(&selection), MOST_ROUNDS);
    double row_bytes = w->point_bytes + (double)(4 * w->columns + 6) * sizeof(double);
    forecast_hold(f, (double)grid_share(f->place, w->rows) * row_bytes);
    method->forecast(f);
    /* A round tunes on fewer rows, at a cost that goes at least as their square. */
    double share = (double)(rounds - 1) / (double)rounds;
    for (int s = 0; s < f->step_count; s++) {
        struct estimate *step = &f->steps[s].estimate;
        if (!f->steps[s].after_fit)
            step->work = work_times(1 + (double)rounds * share * share, step->work);
    }
}
