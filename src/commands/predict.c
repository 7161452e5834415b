/* Applies a saved model to a file. */
#include "commands/commands.h"

#include "commands/files.h"
#include "commands/summary.h"
#include "core/collective.h"
#include "core/progress.h"
#include "methods/registry.h"
#include "model/gradient.h"
#include "model/output.h"

#include <math.h>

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
    if (rows->target_count == 0)
        return false;
    if (m->schema.class_count > 0)
        return rows->targets[row] >= 0;
    return !isnan(rows->targets[row]);
}

/* Those with a target, if any has one; otherwise all that could be predicted. */
static bool select_drawn_rows(struct pool *pool, const model *m, const struct dataset *all,
                              struct dataset *rows) {
    bool *keep = NEW(pool, all->layout.count, bool);
    if (!agree(m->ctx))
        return false;
    bool observed = false;
    for (int64_t i = 0; i < all->layout.count; i++)
        if (all->usable[i] && has_target(m, all, i))
            observed = true;
    observed = any_across(m->ctx, observed);
    for (int64_t i = 0; i < all->layout.count; i++)
        keep[i] = all->usable[i] && (!observed || has_target(m, all, i));
    if (all->layout.total > 0 && !dataset_select(all, keep, rows))
        return false;
    if (rows->layout.total == 0)
        return fail(m->ctx, MERCER_ERROR_INPUT,
                    "--plot has nothing to draw, as no row could be predicted; leave it out");
    if (!observed) {
        rows->target_count = 0;
        rows->targets = NULL;
    }
    return true;
}

/* The fit's picture, with the new rows in place of its own. */
static bool draw(const options *opts, model *m, const struct dataset *all,
                 const struct score *score) {
    struct dataset rows = {0};
    struct fit fit = {.ctx = m->ctx,
                      .opts = opts,
                      .pool = {.ctx = m->ctx},
                      .rows = &rows,
                      .model = m,
                      .loaded = true,
                      .score = *score};
    bool ok = select_drawn_rows(&fit.pool, m, all, &rows) &&
              method_named(m->kind->name)->plot(&fit, option_text(opts, "plot"));
    dataset_release(&rows);
    pool_release(&fit.pool);
    return ok;
}

static bool open_rows(const struct invocation *call, model *m, struct stream *stream) {
    const options *opts = call->opts;
    if (!check_model_files(call, m) || !method_check_prediction(opts, m))
        return false;
    if (option_given(opts, "plot") && !check_plot(m))
        return false;
    if (option_given(opts, "gradient") && !model_add_gradient(m))
        return false;
    struct stream_request request = {.path = call->arguments[1],
                                     .target_path = option_text(opts, "target-file")};
    if (!request.target_path)
        request.target_path = option_text(opts, "test-target-file");
    return stream_open(opts, &m->schema, &request, stream);
}

static bool predict(const options *opts, model *m, struct stream *stream) {
    const char *out = option_text(opts, "out");
    struct score score = {0};
    struct dataset rows = {0};
    bool ok = false;
    summary_describe(m, grid_placement(m->ctx), m->layout.total);
    if (option_given(opts, "plot"))
        ok = output_stream(m, stream, out, &rows, &score) && draw(opts, m, &rows, &score);
    else
        ok = output_stream(m, stream, out, NULL, &score);
    score_release(&score);
    dataset_release(&rows);
    return ok;
}

static bool run(const struct invocation *call) {
    context *ctx = call->opts->pool.ctx;
    struct stream stream = {0};
    enum phase outer = phase_enter(ctx, PHASE_READ);
    model *m = method_load_model(call->opts, call->arguments[0]);
    bool ok = m && open_rows(call, m, &stream);
    phase_leave(ctx, outer);
    ok = ok && predict(call->opts, m, &stream);
    stream_close(&stream);
    model_destroy(m);
    return ok;
}

const struct command predict_command = {
    .name = "predict",
    .run = run,
    .usage = {.summary = "apply a saved model to new rows",
              .example = "mpirun -np 3 mercer predict m.h5 new.csv --out p.csv",
              .takes = TAKES_TABLES | TAKES_TEST_TARGETS | TAKES_STANDARD_OUT | TAKES_PLOT |
                       TAKES_LAUNCH | TAKES_SEED,
              .options = {own_options},
              .arguments = "MODEL DATA"}};
