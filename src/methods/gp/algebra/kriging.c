#include "methods/gp/algebra/kriging.h"

#include "core/memory/memory.h"
#include "core/report.h"
#include "kernel/neighbors/groups.h"
#include "linalg/finite.h"
#include "methods/gp/algebra/sets.h"
#include "methods/gp/algebra/spread.h"
#include "methods/gp/kernels.h"

static int64_t count_mean_factors(const struct gp *gp) {
    return gp->group_count * gp->basis_count * gp->basis_count;
}

struct gp_kriging *gp_kriging_create(model *m, int64_t neighbors, uint64_t seed) {
    struct gp *gp = m->cache;
    struct gp_kriging *state = NEW(&m->pool, 1, struct gp_kriging);
    double *mean_factors = NEW(&m->pool, count_mean_factors(gp), double);
    struct group_kriging *groups = NEW(&m->pool, gp->group_count, struct group_kriging);
    if (!state || !mean_factors || !groups)
        return NULL;
    *state = (struct gp_kriging){
        .neighbors = neighbors, .seed = seed, .mean_factors = mean_factors, .groups = groups};
    for (int64_t g = 0; g < gp->group_count; g++)
        groups[g].pool.ctx = m->ctx;
    gp->state = state;
    return state;
}

void gp_kriging_release(model *m) {
    const struct gp *gp = m->cache;
    const struct gp_kriging *state = gp->state;
    if (!state)
        return;
    for (int64_t g = 0; g < gp->group_count; g++) {
        kriging_release(&state->groups[g].kriging);
        pool_release(&state->groups[g].pool);
    }
}

json_t *gp_kriging_save(const struct gp_fit *f) {
    const struct gp_kriging *state = f->gp->state;
    return json_pack("{s:I, s:I, s:o}", "count", (json_int_t)state->neighbors, "seed",
                     (json_int_t)state->seed, "mean_factor",
                     json_from_numbers(state->mean_factors, count_mean_factors(f->gp)));
}

bool gp_kriging_load(model *m, const json_t *value) {
    int64_t count = count_mean_factors(m->cache);
    json_int_t neighbors = json_integer_value(json_object_get(value, "count"));
    const json_t *seed = json_object_get(value, "seed");
    const json_t *factor = json_object_get(value, "mean_factor");
    if (!model_require(m, neighbors >= 1 && neighbors < m->layout.total && json_is_integer(seed) &&
                              json_array_size(factor) == (size_t)count &&
                              kernel_has_nearness(&m->kernel, m->centers.kind)))
        return false;
    const struct gp_kriging *state =
        gp_kriging_create(m, neighbors, (uint64_t)json_integer_value(seed));
    return state && model_require(m, json_to_numbers(factor, state->mean_factors, count) &&
                                         all_finite(count, state->mean_factors));
}

bool gp_kriging_rows(struct pool *pool, const model *m, int64_t group, const double *residuals,
                     struct kriging_rows *rows) {
    const struct gp *gp = m->cache;
    const struct gp_kriging *state = gp->state;
    struct mean_columns mean = gp_mean_columns(m);
    const double **columns = NEW(pool, gp_count_targets(m, group), const double *);
    *rows =
        (struct kriging_rows){.kernel = gp_kernel(pool, m, group),
                              .layout = &m->layout,
                              .points = &m->centers,
                              .noise = gp_row_noise(m, group),
                              .q = mean.count,
                              .trend = mean.trend,
                              .mean_factor = state->mean_factors + group * mean.count * mean.count,
                              .residuals = columns,
                              .neighbors = state->neighbors,
                              .seed = state->seed};
    if (!columns || !rows->kernel)
        return false;
    if (!residuals)
        return true;
    for (int64_t t = 0; t < m->width; t++) {
        if (gp->group_of[t] != group)
            continue;
        columns[rows->targets] = residuals + t * m->layout.count;
        rows->targets++;
    }
    return true;
}

/* Frees the other groups' where there is little room beside them. */
static bool make_room(model *m, int64_t group) {
    struct pool pool = {.ctx = m->ctx};
    struct kriging_rows rows;
    gp_kriging_rows(&pool, m, group, m->residuals, &rows);
    bool ok = agree(m->ctx);
    if (ok) {
        struct vecchia_size size = vecchia_size_of_rows(&rows);
        if (!memory_fits(m->ctx, 2 * vecchia_kriging_bytes(&size)))
            gp_kriging_release(m);
    }
    pool_release(&pool);
    return ok;
}

/* NULL on failure. */
static const struct kriging *kriging_of(model *m, int64_t group) {
    const struct gp *gp = m->cache;
    const struct gp_kriging *state = gp->state;
    struct group_kriging *own = &state->groups[group];
    if (own->kriging.records)
        return &own->kriging;
    if (!make_room(m, group))
        return NULL;
    struct kriging_rows rows;
    gp_kriging_rows(&own->pool, m, group, m->residuals, &rows);
    if (agree(m->ctx) && kriging_create(&rows, NULL, NULL, &own->kriging))
        return &own->kriging;
    gp_kriging_release(m);
    return NULL;
}

static bool check_features(const model *m, const struct points *points) {
    for (int64_t i = 0; i < points->count; i++)
        if (point_exceeds(points, i, m->centers.width))
            return fail(m->ctx, MERCER_ERROR_INPUT,
                        "a row has an index that training never saw, where a model with "
                        "--neighbors cannot look for neighbours; remove the entry");
    return true;
}

static bool krige_group(model *m, int64_t group, const struct dataset *batch, double *means,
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
        results.residuals = columns;
        for (int64_t t = 0; t < m->width; t++)
            if (gp->group_of[t] == group)
                *columns++ = means + t * count;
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
    struct gp_kriging *state = gp->state;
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

bool gp_krige(model *m, const struct dataset *batch, double *means, double *variances) {
    const struct gp *gp = m->cache;
    warn_of_unseen_lookup(m);
    if (batch->layout.total == 0)
        return true;
    for (int64_t g = 0; g < gp->group_count; g++)
        if (!krige_group(m, g, batch, means, variances))
            return false;
    if (means)
        add_offsets(m, batch, means);
    return true;
}

void gp_forecast_kriging(const struct forecast *f, const struct gp_problem *problem,
                         struct estimate *predicting) {
    int64_t predicted = f->workload->predicted;
    if (predicted == 0)
        return;
    int64_t groups = gp_group_count(problem);
    struct vecchia_size size = gp_vecchia_size(f, problem, problem->rows);
    struct estimate kriging =
        vecchia_prediction_estimate(&size, groups, predicted, f->workload->batch_rows);
    predicting->bytes += kriging.bytes;
    predicting->work = work_plus(predicting->work, (double)groups, kriging.work);
}
