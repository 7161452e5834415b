/* Applies a saved model to a file. */
#include "commands/commands.h"

#include "commands/files.h"
#include "commands/summary.h"
#include "core/collective.h"
#include "core/progress.h"
#include "methods/registry.h"
#include "model/gradient.h"
#include "model/output.h"

static const struct option own_options[] = {
    {"gradient", OPTION_FLAG, "", "", GROUP_METHOD,
     "add the prediction's derivative by each feature, in the input's units",
     .flags = OPTION_ADDS_COLUMNS},
    {0}};

static bool check_plot(const model *m) {
    return method_named(m->kind->name)->plot ||
           fail(m->ctx, MERCER_ERROR_USAGE, "--plot: %s draws no picture; leave it out",
                m->kind->name);
}

/* A class that training never saw is -1. */
static bool has_target(const model *m, const struct dataset *rows, int64_t row) {
    return rows->target_count > 0 && rows->targets[row] >= (m->schema.class_count ? 0 : -INFINITY);
}

/* The fit's picture with these rows in place of its own: those with a target, if any has one. */
static bool draw(const options *opts, model *m, const struct dataset *all,
                 const struct score *score) {
    struct fit fit = {.ctx = m->ctx,
                      .opts = opts,
                      .pool = {.ctx = m->ctx},
                      .model = m,
                      .loaded = true,
                      .score = *score};
    struct dataset rows = {0};
    bool *keep = NEW(&fit.pool, all->layout.count, bool);
    bool observed = false;
    for (int64_t i = 0; i < all->layout.count; i++)
        observed = observed || (all->usable[i] && has_target(m, all, i));
    observed = any_across(m->ctx, observed);
    for (int64_t i = 0; keep && i < all->layout.count; i++)
        keep[i] = all->usable[i] && (!observed || has_target(m, all, i));
    bool ok = agree(m->ctx) && (all->layout.total == 0 || dataset_select(all, keep, &rows)) &&
              (rows.layout.total > 0 ||
               fail(m->ctx, MERCER_ERROR_INPUT,
                    "--plot has nothing to draw, as no row could be predicted; leave it out"));
    if (!observed) {
        rows.target_count = 0;
        rows.targets = NULL;
    }
    fit.rows = &rows;
    model_drop_gradient(m);
    ok = ok && method_named(m->kind->name)->plot(&fit, option_text(opts, "plot"));
    dataset_release(&rows);
    pool_release(&fit.pool);
    return ok;
}

static bool run(const struct invocation *call) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    const char *targets = option_text(opts, "target-file");
    struct stream_request request = {.path = call->arguments[1],
                                     .target_path =
                                         targets ? targets : option_text(opts, "test-target-file")};
    struct stream stream = {0};
    struct dataset rows = {0};
    const char *out = option_text(opts, "out");
    bool plots = option_given(opts, "plot");
    enum phase outer = phase_enter(ctx, PHASE_READ);
    model *m = method_load_model(opts, call->arguments[0]);
    bool ok = m && check_model_files(call, m) && method_check_prediction(opts, m) &&
              (!plots || check_plot(m)) &&
              (!option_given(opts, "gradient") || model_add_gradient(m)) &&
              stream_open(opts, &m->schema, &request, &stream);
    phase_leave(ctx, outer);
    if (ok)
        summary_describe(m, grid_placement(ctx), m->layout.total);
    struct score score = {0};
    ok = ok && output_stream(m, &stream, out, plots ? &rows : NULL, &score) &&
         (!plots || draw(opts, m, &rows, &score));
    score_release(&score);
    dataset_release(&rows);
    stream_close(&stream);
    model_destroy(m);
    return ok;
}

const struct command predict_command = {
    "predict", run,
    .usage = {"apply a saved model to new rows",
              "mpirun -np 3 mercer predict m.h5 new.csv --out p.csv",
              TAKES_TABLES | TAKES_TEST_TARGETS | TAKES_STANDARD_OUT | TAKES_PLOT | TAKES_LAUNCH |
                  TAKES_SEED,
              .options = {own_options}, .arguments = "MODEL DATA"}};
