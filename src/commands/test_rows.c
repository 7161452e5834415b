#include "commands/test_rows.h"

#include "core/collective.h"
#include "core/progress.h"

#include <math.h>

enum { ALWAYS_CHECKED_CELLS = 1 << 21 };

static bool open_stream(const struct fit *fit, bool quiet, struct stream *stream) {
    struct stream_request request = {.path = option_text(fit->opts, "test"),
                                     .target_path = option_text(fit->opts, "test-target-file"),
                                     .quiet = quiet};
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool ok = stream_open(fit->opts, &fit->model->schema, &request, stream);
    phase_leave(fit->ctx, outer);
    return ok;
}

/* To the end, or until there are `most`. */
static bool read_rows(const struct fit *fit, struct stream *stream, double most, int64_t *count) {
    enum phase outer = phase_enter(fit->ctx, PHASE_READ);
    bool ok = true;
    int64_t rows = 0;
    do {
        struct dataset batch = {0};
        ok = stream_next(stream, model_batch_rows(fit->model), &batch);
        rows = batch.layout.total;
        *count += rows;
        progress(fit->ctx, "checking the test rows", stream_fraction(stream));
        dataset_release(&batch);
    } while (ok && rows > 0 && (double)*count < most);
    phase_leave(fit->ctx, outer);
    return ok;
}

static bool can_read_twice(const struct fit *fit) {
    static const char *const inputs[] = {"test", "test-target-file", "test-diagonal"};
    for (int64_t i = 0; i < COUNT_OF(inputs); i++) {
        const char *path = option_text(fit->opts, inputs[i]);
        bool once = path && fit->ctx->rank == 0 && !source_can_reopen(fit->ctx, path);
        if (any_across(fit->ctx, once))
            return false;
    }
    return true;
}

/* Rank 0 reads alone, so it stops after a cell for each entry of its share of K. */
bool test_rows_check(const struct fit *fit, int64_t *count) {
    if (!option_given(fit->opts, "test") || !can_read_twice(fit))
        return true;
    double n = (double)fit->rows->layout.total;
    double cells = fmax(ALWAYS_CHECKED_CELLS, n * n / 2 / fit->ctx->ranks);
    double most = cells / (double)(1 + schema_batch_width(&fit->model->schema));
    struct stream stream = {0};
    bool ok = open_stream(fit, true, &stream) && read_rows(fit, &stream, most, count);
    stream_close(&stream);
    return ok;
}

bool test_rows_open(const struct fit *fit, struct stream *stream) {
    const options *opts = fit->opts;
    if (!option_given(opts, "test"))
        return true;
    if (!open_stream(fit, false, stream))
        return false;
    if (!stream->has_targets && !option_text(opts, "out") &&
        !option_flagged(opts, OPTION_PREDICTIONS))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "%s has no targets to score, and its output goes nowhere; add --out FILE",
                    option_text(opts, "test"));
    return true;
}

bool test_rows_count(const struct fit *fit, struct stream *stream, int64_t *count) {
    return !option_given(fit->opts, "test") || read_rows(fit, stream, INFINITY, count);
}
