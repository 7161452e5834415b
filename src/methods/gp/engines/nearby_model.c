/* Predicting from neighbours, and what the model keeps for that. */
#include "methods/gp/engines/nearby.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "linalg/finite.h"
#include "methods/gp/separate.h"
#include "solve/vecchia/estimate.h"

struct nearby *nearby_create(model *m, int64_t neighbors, uint64_t seed) {
    struct gp *gp = m->cache;
    struct nearby *state = NEW(&m->pool, 1, struct nearby);
    if (state)
        *state = (struct nearby){
            .neighbors = neighbors,
            .seed = seed,
            .mean_factors =
                NEW(&m->pool, gp->group_count * gp->basis_count * gp->basis_count, double),
            .prepared = NEW(&m->pool, gp->group_count, struct vecchia_group),
            .krigings = NEW(&m->pool, gp->group_count, struct kriging)};
    gp->state = m->ctx->status == MERCER_OK ? state : NULL;
    return gp->state;
}

static void release_krigings(const struct gp *gp) {
    const struct nearby *state = gp->state;
    for (int64_t g = 0; g < gp->group_count; g++)
        kriging_release(&state->krigings[g]);
}

void nearby_release(model *m) {
    const struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    if (!state)
        return;
    release_krigings(gp);
    for (int64_t g = 0; g < gp->group_count; g++)
        vecchia_group_release(&state->prepared[g]);
}

json_t *nearby_save(const struct gp_fit *f) {
    const struct gp *gp = f->gp;
    const struct nearby *state = gp->state;
    return json_pack("{s:I, s:I, s:o}", "count", (json_int_t)state->neighbors, "seed",
                     (json_int_t)state->seed, "mean_factor",
                     json_from_numbers(state->mean_factors,
                                       gp->group_count * gp->basis_count * gp->basis_count));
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
    return state && model_require(m, json_to_numbers(factor, state->mean_factors, count) &&
                                         all_finite(count, state->mean_factors));
}

bool nearby_rows(struct pool *pool, model *m, int64_t group, const double *residuals,
                 struct kriging_rows *rows) {
    const struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    int64_t count = m->layout.count;
    int64_t q = gp->basis_count;
    const double **columns = NEW(pool, m->width, const double *);
    gp_select(m, group);
    *rows = (struct kriging_rows){.kernel = &m->kernel,
                                  .layout = &m->layout,
                                  .points = &m->centers,
                                  .noise = m->extras + group * count,
                                  .q = q,
                                  .trend = m->extras + gp->group_count * count,
                                  .mean_factor = state->mean_factors + group * q * q,
                                  .residuals = columns,
                                  .neighbors = state->neighbors,
                                  .seed = state->seed};
    if (columns && residuals)
        for (int64_t t = 0; t < m->width; t++)
            if (gp->group_of[t] == group)
                columns[rows->targets++] = residuals + t * count;
    return columns != NULL;
}

/* Each group's kriging stays for as long as there is room. NULL on failure. */
static const struct kriging *kriging_of(model *m, int64_t group) {
    const struct gp *gp = m->cache;
    const struct nearby *state = gp->state;
    struct kriging *kriging = &state->krigings[group];
    gp_select(m, group);
    if (kriging->records)
        return kriging;
    struct pool pool = {.ctx = m->ctx};
    struct kriging_rows rows;
    nearby_rows(&pool, m, group, gp->engine->no_expansion ? m->coefficients : NULL, &rows);
    struct vecchia_size size = vecchia_size_of_rows(&rows);
    if (!memory_fits(m->ctx, 2 * vecchia_kriging_bytes(&size)))
        release_krigings(gp);
    bool ok = agree(m->ctx) && kriging_create(&rows, NULL, NULL, kriging);
    if (!ok)
        release_krigings(gp);
    pool_release(&pool);
    return ok ? kriging : NULL;
}

static bool check_features(const model *m, const struct points *points) {
    for (int64_t i = 0; i < points->count; i++)
        if (point_exceeds(points, i, m->centers.width))
            return fail(m->ctx, MERCER_ERROR_INPUT,
                        "a row has an index that training never saw, where a model with "
                        "--neighbors cannot look for neighbours; remove the entry");
    return true;
}

static bool predict_group(model *m, int64_t group, const struct dataset *batch, double *means,
                          double *variances) {
    const struct gp *gp = m->cache;
    const struct kriging *kriging = kriging_of(m, group);
    if (!kriging)
        return false;
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    double **columns = NEW(&pool, m->width, double *);
    struct kriging_results results = {.priors = NEW(&pool, count, double)};
    check_features(m, &batch->points);
    bool ok = agree(m->ctx);
    if (ok && means) {
        int64_t targets = 0;
        for (int64_t t = 0; t < m->width; t++)
            if (gp->group_of[t] == group)
                columns[targets++] = means + t * count;
        results.residuals = columns;
    }
    if (variances)
        results.variances = variances + group * count;
    ok = ok && kriging_predict(kriging, batch, &results);
    if (ok && variances)
        ok = gp_clamp_variances(m, batch, 1, results.priors, results.variances);
    pool_release(&pool);
    return ok;
}

static void add_offsets(const model *m, const struct dataset *batch, double *means) {
    int64_t count = batch->layout.count;
    for (int64_t t = 0; t < m->width; t++)
        for (int64_t i = 0; i < count; i++)
            means[i + t * count] += m->offsets[t] * point_constant(&batch->points, i);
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
    if (batch->layout.total == 0)
        return true;
    for (int64_t g = 0; g < gp->group_count; g++)
        if (!predict_group(m, g, batch, means, variances))
            return false;
    if (means)
        add_offsets(m, batch, means);
    return true;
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
