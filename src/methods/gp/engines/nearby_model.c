/* Predicting from neighbours, and what the model keeps for that. */
#include "methods/gp/engines/nearby.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "kernel/cross.h"
#include "methods/gp/separate.h"

#include <string.h>

struct nearby *nearby_create(model *m, int64_t neighbors, uint64_t seed) {
    struct gp *gp = m->cache;
    struct nearby *state = NEW(&m->pool, 1, struct nearby);
    if (state)
        *state = (struct nearby){
            .neighbors = neighbors,
            .seed = seed,
            .whiteners = NEW(&m->pool, gp->group_count * gp->basis_count * gp->basis_count, double),
            .ordered = NEW(&m->pool, gp->group_count, struct ordered),
            .locals = NEW(&m->pool, gp->group_count, struct local)};
    return gp->state = m->ctx->status == MERCER_OK ? state : NULL;
}

static void release_locals(const struct gp *gp) {
    const struct nearby *state = gp->state;
    for (int64_t g = 0; g < gp->group_count; g++) {
        pool_release(&state->locals[g].pool);
        state->locals[g] = (struct local){0};
    }
}

void nearby_release(model *m) {
    const struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    if (!state)
        return;
    release_locals(gp);
    for (int64_t g = 0; g < gp->group_count; g++)
        ordered_release(&state->ordered[g]);
}

json_t *nearby_save(const struct gp_fit *f) {
    const struct gp *gp = f->gp;
    const struct nearby *state = gp->state;
    return json_pack(
        "{s:I, s:I, s:o}", "count", (json_int_t)state->neighbors, "seed", (json_int_t)state->seed,
        "mean_factor",
        json_from_numbers(state->whiteners, gp->group_count * gp->basis_count * gp->basis_count));
}

bool nearby_load(model *m, const json_t *value) {
    const struct gp *gp = m->cache;
    int64_t count = gp->group_count * gp->basis_count * gp->basis_count;
    json_int_t neighbors = json_integer_value(json_object_get(value, "count"));
    const json_t *seed = json_object_get(value, "seed");
    const json_t *factor = json_object_get(value, "mean_factor");
    if (!model_require(m, neighbors >= 1 && neighbors < m->layout.total && json_is_integer(seed) &&
                              json_array_size(factor) == (size_t)count &&
                              kernel_has_nearness(&m->kernel, m->centers.kind)))
        return false;
    const struct nearby *state = nearby_create(m, neighbors, (uint64_t)json_integer_value(seed));
    return state && model_require(m, json_to_numbers(factor, state->whiteners, count) &&
                                         all_finite(count, state->whiteners));
}

bool nearby_rows(model *m, int64_t group, struct local_rows *rows) {
    struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    int64_t count = m->layout.count;
    int64_t q = gp->basis_count;
    gp_select(m, group);
    process_release(&gp->processes[group]);
    *rows = (struct local_rows){&m->kernel,
                                &m->layout,
                                &m->centers,
                                m->extras + group * count,
                                &gp->processes[group],
                                state->whiteners + group * q * q,
                                .neighbors = state->neighbors,
                                .seed = state->seed};
    return process_describe(m->ctx, count, rows->noise, q, m->extras + gp->group_count * count,
                            &gp->processes[group]);
}

/* Each group's index stays for as long as there is room. */
static const struct local *local_of(model *m, int64_t group) {
    const struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    struct local *local = &state->locals[group];
    gp_select(m, group);
    if (local->records)
        return local;
    struct pool pool = {.ctx = m->ctx};
    int64_t count = m->layout.count;
    int64_t targets = 0;
    for (int64_t t = 0; gp->engine->no_expansion && t < m->width; t++)
        targets += gp->group_of[t] == group;
    double *residuals = NEW(&pool, count * targets, double);
    for (int64_t t = 0, k = 0; residuals && k < targets; t++)
        if (gp->group_of[t] == group)
            memcpy(residuals + k++ * count, m->coefficients + t * count,
                   (size_t)count * sizeof *residuals);
    if (!memory_fits(m->ctx, 2 * local_bytes(&m->kernel, m->centers.width, count,
                                             local_size(state->neighbors, m->layout.total),
                                             gp->basis_count + targets)))
        release_locals(gp);
    struct local_rows rows;
    bool ok = agree(m->ctx) && nearby_rows(m, group, &rows);
    rows.targets = targets;
    rows.residuals = residuals;
    ok = ok && local_create(&rows, NULL, NULL, local);
    if (!ok)
        release_locals(gp);
    pool_release(&pool);
    return ok ? local : NULL;
}

/* The estimated mean adds the square of what the neighbours leave of H R^-1. */
static void add_mean_variance(const model *m, int64_t group, const struct dataset *batch,
                              const struct local_job *job) {
    const struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    int64_t q = gp->basis_count;
    int64_t count = batch->layout.count;
    const double *whitener = state->whiteners + group * q * q;
    const double *centres = gp->processes[group].centres;
    for (int64_t j = 0; j < q; j++)
        for (int64_t i = 0; i < count; i++) {
            double left = whitener[j * q] - job->predictions[i + j * count];
            for (int64_t k = 1; k <= j; k++)
                left += (batch->trend[i + (k - 1) * count] - centres[k - 1]) * whitener[k + j * q];
            job->variances[i] += left * left;
        }
}

/* Sparse rows for a model of dense ones. What lies past its features has no place in it. */
static bool make_dense(struct pool *pool, const struct points *rows, int64_t width,
                       struct points *dense) {
    *dense = *rows;
    if (rows->kind != POINTS_SPARSE)
        return true;
    *dense = (struct points){POINTS_DENSE, rows->count, width,
                             .values = NEW(pool, rows->count * width, double)};
    for (int64_t i = 0; dense->values && i < rows->count; i++)
        for (int64_t at = rows->starts[i]; at < rows->starts[i + 1]; at++) {
            if (rows->entries[at].index >= width)
                return fail(pool->ctx, MERCER_ERROR_INPUT,
                            "a row has an index that training never saw, where a model with "
                            "--neighbors cannot look for neighbours; remove the entry");
            dense->values[i * width + rows->entries[at].index] = rows->entries[at].value;
        }
    return dense->values != NULL;
}

static bool predict_group(model *m, int64_t group, const struct dataset *batch, double *means,
                          double *variances) {
    const struct gp *gp = m->cache;
    const struct local *local = local_of(m, group);
    if (!local)
        return false;
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    struct points points;
    make_dense(&pool, &batch->points, m->centers.width, &points);
    struct local_job job = {&points, .predictions = NEW(&pool, count * local->columns, double),
                            variances ? variances + group * count : NEW(&pool, count, double),
                            NEW(&pool, count, double)};
    bool ok = agree(m->ctx) && local_predict(local, &job);
    for (int64_t t = 0, k = gp->basis_count; ok && means && t < m->width; t++) {
        for (int64_t i = 0; gp->group_of[t] == group && i < count; i++)
            means[i + t * count] = m->offsets[t] + job.predictions[i + k * count];
        k += gp->group_of[t] == group;
    }
    if (ok && variances) {
        add_mean_variance(m, group, batch, &job);
        ok = gp_clamp_variances(m, batch, 1, job.priors, job.variances);
    }
    pool_release(&pool);
    return ok;
}

/* Only a model of release 1.1.0 can have such a term, as a fit refuses it. */
static void warn_of_unseen_lookup(const model *m) {
    const struct gp *gp = m->cache;
    struct nearby *state = gp->state;
    const struct lookup_request *unseen = kernel_unseen_lookup(&m->kernel);
    if (!unseen || state->warned)
        return;
    state->warned = true;
    warning(m->ctx,
            "this model was fitted with --neighbors, which leaves out most of the rows that its "
            "%s() term relates, so it is less certain than it need be; fit it again "
            "without --neighbors",
            unseen->file ? "precomputed" : "same");
}

bool nearby_predict(model *m, const struct dataset *batch, double *means, double *variances) {
    const struct gp *gp = m->cache;
    warn_of_unseen_lookup(m);
    bool ok = true;
    for (int64_t g = 0; ok && batch->layout.total > 0 && g < gp->group_count; g++)
        ok = predict_group(m, g, batch, means, variances);
    return ok;
}

bool nearby_variances(model *m, const struct dataset *batch, double *variances) {
    return nearby_predict(m, batch, NULL, variances);
}

bool nearby_refuse_joint(context *ctx) {
    return fail(ctx, MERCER_ERROR_USAGE,
                "--samples and --covariance need the joint posterior, but a fit with --neighbors "
                "predicts each row on its own; leave them out, or fit the rows near the region "
                "without --neighbors");
}

bool nearby_joint(model *m, int64_t group, const struct dataset *batch,
                  const struct gp_joint *joint, double *variances) {
    (void)group;
    (void)batch;
    (void)joint;
    (void)variances;
    return nearby_refuse_joint(m->ctx);
}
