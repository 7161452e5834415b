#include "solve/eigen/krylov_resume.h"

#include "checkpoint/checkpoint.h"
#include "core/collective.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/report.h"

#include <math.h>
#include <stdio.h>

/* The pairs' recomputed residuals have the last word. */
static const double KEY_TOLERANCE = 1e-9;

/* Its product with a random vector stands for the operator in the key. */
static bool make_key(struct linear_operator *op, const struct krylov_request *request,
                     int64_t block, struct stage_key *key) {
    context *ctx = operator_context(op);
    const struct layout *layout = operator_layout(op);
    struct pool pool = {.ctx = ctx};
    double *probe = NEW(&pool, layout->count, double);
    double *product = NEW(&pool, layout->count, double);
    uint64_t stream = random_stream(0, "checkpoint probe");
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i < layout->count; i++)
        probe[i] = random_uniform(stream, layout->first + i) - 0.5;
    ok = ok && operator_apply(op, EXACT, 1, probe, product);
    if (ok)
        key_add_array(ctx, key, layout, 1, product, KEY_TOLERANCE);
    snprintf(key->label, sizeof key->label, "%lld %s of %lld, block %lld",
             (long long)request->count, request->smallest ? "smallest" : "largest",
             (long long)layout->total, (long long)block);
    pool_release(&pool);
    return ok;
}

static void put_figures(json_t *entry, const struct krylov_result *result) {
    json_object_set_new(entry, "iterations", json_integer(result->iterations));
    json_object_set_new(entry, "extremes",
                        json_from_numbers((double[]){result->norm, result->innermost}, 2));
}

static void take_figures(const json_t *entry, struct krylov_result *result) {
    double extremes[] = {0, NAN};
    json_to_numbers(json_object_get(entry, "extremes"), extremes, 2);
    result->iterations = json_field(entry, "iterations");
    result->norm = extremes[0];
    result->innermost = extremes[1];
}

static bool recall_pairs(struct krylov_resume *resume) {
    struct stage *stage = resume->pairs;
    struct krylov_result *result = resume->result;
    if (stage_saved_columns(stage) != resume->count ||
        !json_to_numbers(json_object_get(stage->entry, "values"), result->values, resume->count))
        return true;
    if (!stage_load(stage, resume->layout, resume->count, result->vectors))
        return false;
    take_figures(stage->entry, result);
    resume->finished = true;
    result->converged = true;
    resume->needs_wider_block = json_is_true(json_object_get(stage->entry, "doubtful"));
    stage_resumed(stage, 0, "eigenpairs that were found before");
    return true;
}

/* T is rank 0's, and lies in its file by columns, each from its diagonal down. */
static int64_t triangle_before(int64_t size, int64_t column) {
    return column * size - column * (column - 1) / 2;
}

static json_t *write_projection(context *ctx, const struct krylov_state *state) {
    struct part part;
    if (!part_create(checkpoint_store(ctx), sizeof(double), &part))
        return NULL;
    if (ctx->rank == 0)
        for (int64_t j = 0; j < state->size; j++)
            part_write(&part, triangle_before(state->size, j),
                       state->projected + j * (state->capacity + 1), state->size - j);
    return part_finish(&part, triangle_before(state->size, state->size));
}

static bool read_projection(context *ctx, const json_t *listing, const struct krylov_state *state) {
    struct part part;
    if (!part_open(checkpoint_store(ctx), listing, sizeof(double), &part))
        return false;
    if (ctx->rank == 0)
        for (int64_t j = 0; j < state->size; j++)
            part_read(&part, triangle_before(state->size, j),
                      state->projected + j * (state->capacity + 1), state->size - j);
    broadcast(ctx, state->projected, state->size * state->capacity * (int64_t)sizeof(double), 0);
    return part_verify(&part, listing);
}

static bool write_state(struct stage *stage, double most_bytes) {
    (void)most_bytes; /* a part of it is of no use */
    context *ctx = stage->pool.ctx;
    const struct krylov_resume *resume = stage->state;
    const struct krylov_state *state = &resume->offered;
    json_t *basis = array_write(ctx, resume->layout, state->size + state->next, state->basis);
    json_t *projection = basis ? write_projection(ctx, state) : NULL;
    if (!projection) {
        json_decref(basis);
        return false;
    }
    json_array_clear(stage->parts);
    json_array_append_new(stage->parts, basis);
    json_array_append_new(stage->parts, projection);
    json_object_set_new(stage->entry, "size", json_integer(state->size));
    json_object_set_new(stage->entry, "draws", json_integer(state->draws));
    put_figures(stage->entry, resume->result);
    stage->unsaved = 0;
    return true;
}

bool krylov_resume_begin(struct linear_operator *op, const struct krylov_request *request,
                         int64_t block, struct krylov_result *result,
                         struct krylov_resume *resume) {
    context *ctx = operator_context(op);
    *resume = (struct krylov_resume){
        .layout = operator_layout(op), .count = request->count, .result = result};
    if (!checkpoint_active(ctx))
        return true;
    struct stage_key key = {.kind = "eigenpairs"};
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    bool ok = make_key(op, request, block, &key);
    if (ok)
        resume->pairs = stage_begin(ctx, &key);
    ok = ok && recall_pairs(resume);
    key.kind = "krylov basis";
    if (ok && !resume->finished)
        resume->steps = stage_begin(ctx, &key);
    if (resume->steps) {
        resume->steps->phase = KRYLOV_PHASE;
        resume->steps->write = write_state;
        resume->steps->state = resume;
    }
    phase_leave(ctx, outer);
    return ok;
}

bool krylov_resume_recall(struct krylov_resume *resume, struct krylov_state *state) {
    struct stage *stage = resume->steps;
    int64_t columns = stage_saved_columns(stage);
    if (columns == 0)
        return true;
    context *ctx = stage->pool.ctx;
    int64_t size = json_field(stage->entry, "size");
    if (columns > state->capacity || size < 0 ||
        columns - size != min64(state->next, resume->layout->total - size)) {
        note(ctx, "checkpoint: the saved Krylov basis is longer than this launch has memory for, "
                  "so it is built anew");
        return true;
    }
    state->size = size;
    state->next = columns - size;
    state->draws = json_field(stage->entry, "draws");
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    bool ok = stage_load(stage, resume->layout, columns, state->basis) &&
              read_projection(ctx, json_array_get(stage->parts, 1), state);
    phase_leave(ctx, outer);
    if (!ok)
        return false;
    take_figures(stage->entry, resume->result);
    char what[64];
    snprintf(what, sizeof what, "%lld step%s of the Krylov solver",
             (long long)resume->result->iterations, resume->result->iterations == 1 ? "" : "s");
    stage_resumed(stage, 0, what);
    return true;
}

void krylov_resume_offer(struct krylov_resume *resume, struct krylov_state state) {
    struct stage *stage = resume->steps;
    if (!stage || state.size == 0 ||
        json_field(stage->entry, "iterations") == resume->result->iterations)
        return;
    resume->offered = state;
    stage->unsaved =
        sizeof(double) * ((double)resume->layout->total * (double)(state.size + state.next) +
                          (double)triangle_before(state.size, state.size));
}

void krylov_resume_end(struct krylov_resume *resume, bool ok, bool needs_wider_block) {
    const struct krylov_result *result = resume->result;
    struct stage *stage = resume->pairs;
    stage_end(resume->steps);
    if (!stage || !ok || resume->finished || !result->converged) {
        stage_end(stage);
        return;
    }
    put_figures(stage->entry, result);
    json_object_set_new(stage->entry, "values", json_from_numbers(result->values, resume->count));
    json_object_set_new(stage->entry, "doubtful", json_boolean(needs_wider_block));
    stage_finish(stage, resume->layout, resume->count, result->vectors);
}
