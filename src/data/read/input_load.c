/* Reading a whole input so that no rank ever holds much more than its share. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "data/read/input.h"

#include <math.h>
#include <stdio.h>

enum { NOTABLE_BYTES = 16 << 20 };

/* Until a method can forecast it: the rows as read, as points, as packed, and in the model. */
static void guess_whole_need(context *ctx, double held, double all) {
    enum { USUAL_COPIES = 4 };
    ctx->need_is_guessed = true;
    ctx->whole_need =
        fmax(ctx->whole_need, largest_across(ctx, memory_need(ctx, USUAL_COPIES * all - held)));
}

bool input_require_memory(const struct input *input, double bytes) {
    context *ctx = input->pool.ctx;
    char what[MESSAGE_SIZE / 2];
    snprintf(what, sizeof what, "reading %s", input->header.file);
    if (largest_across(ctx, bytes) < NOTABLE_BYTES)
        return true;
    return memory_require(ctx, bytes, what, "use more nodes, or fewer rows or columns");
}

/* Rank 0 reads, and the ranks take its blocks in turn. The size is unknown until the end, so the
 * budget is checked on the way. */
static bool scatter_round_robin(struct input *input, int64_t *total) {
    context *ctx = input->pool.ctx;
    double checked = 0;
    for (int turn = 0;; turn = (turn + 1) % ctx->ranks) {
        struct row_block block = {0};
        struct {
            int64_t rows;
            double fraction;
        } step = {0};
        if (ctx->rank == 0 && input_read(input, INT64_MAX, &block)) {
            step.rows = block.rows;
            step.fraction = source_fraction(input->source);
        }
        if (!agree(ctx))
            return false;
        broadcast(ctx, &step, sizeof step, 0);
        if (step.rows == 0)
            return true;
        if (!chunks_send(&input->chunks, &block, *total, 0, turn))
            return false;
        *total += step.rows;
        progress(ctx, "reading", step.fraction);
        double held = largest_across(ctx, input->chunks.bytes);
        if (held >= checked + NOTABLE_BYTES) {
            checked = held;
            guess_whole_need(ctx, held, step.fraction > 0 ? held / step.fraction : held);
            if (!input_require_memory(input, NOTABLE_BYTES))
                return false;
        }
    }
}

static bool rebalance(struct chunk_list *list, const struct layout *layout) {
    bool misplaced = false;
    for (const struct chunk *chunk = list->head; chunk; chunk = chunk->next)
        misplaced = misplaced || !layout_owns(layout, chunk->first) ||
                    !layout_owns(layout, chunk->first + chunk->block.rows - 1);
    if (!any_across(list->ctx, misplaced))
        return true;
    struct chunk_list held = chunks_take_all(list);
    bool ok = true;
    int64_t row = 0;
    for (int to = 0; ok && to < list->ctx->ranks; to++)
        ok = chunks_move(&held, list, &row, layout->starts[to + 1], to);
    chunks_clear(&held);
    return ok;
}

/* Each rank reads the run of rows that the layout gives it. */
static bool read_run(struct input *input, const struct layout *layout) {
    enum { STEPS = 16, FEWEST_CELLS = 1 << 22 };
    context *ctx = input->pool.ctx;
    const struct chunk_list *chunks = &input->chunks;
    int64_t cells = 1 + chunks->number_count + 3 * chunks->text_count;
    double bytes = (double)layout->count * (double)cells * sizeof(double);
    guess_whole_need(ctx, 0, bytes);
    if (!input_require_memory(input, bytes))
        return false;
    bool ok = true;
    if (input->access == ACCESS_SLICES && layout->count > 0) {
        if (!input->source)
            input->source = source_open(ctx, input->path, &input->settings);
        ok = input->source && source_seek(input->source, layout->first);
    }
    int64_t step = max64(ceil_div(layout->count, STEPS), ceil_div(FEWEST_CELLS, cells));
    for (int64_t done = 0; ok && done < layout->count; done += step) {
        ok = input_take(input, layout->first + done, min64(step, layout->count - done));
        progress(ctx, "reading", (double)chunks->rows / (double)layout->count);
    }
    if (ok && chunks->rows != layout->count)
        fail(ctx, MERCER_ERROR_INPUT, "%s ends before its last row", input->header.file);
    return agree(ctx);
}

bool input_load(struct input *input, struct pool *pool, struct layout *layout) {
    context *ctx = pool->ctx;
    struct layout own;
    int64_t total = 0;
    bool ok = false;
    if (input->access == ACCESS_SEQUENTIAL)
        ok = scatter_round_robin(input, &total) && layout_even(pool, total, layout);
    else if (input->access == ACCESS_SLICES)
        ok = layout_even(pool, input->rows, layout) && read_run(input, layout);
    else
        ok = layout_from_count(&input->pool, input->rows, &own) && read_run(input, &own) &&
             layout_even(pool, own.total, layout);
    source_close(input->source);
    input->source = NULL;
    input->decimal_comma = any_across(ctx, input->decimal_comma);
    return ok && rebalance(&input->chunks, layout);
}
