#include "methods/gp/search/rows.h"

#include "core/collective.h"
#include "data/copies.h"
#include "solve/gp/missing.h"

#include <math.h>
#include <string.h>

/* This leaves room for amplitudes far from the variance, and for sums of squares. */
static const double MOST_VARIANCE = 1e202;

/* Copies stay in a search that would have fewer rows than this without them, beyond its trend. */
enum { FEWEST_DISTINCT_ROWS = 20 };

/* A row that is in the table twice looks like two observations that agree exactly, so the
 * likelihood rises without end as the noise falls. A written kernel is a model of the rows as they
 * are, and keeps them all. */
bool gp_find_searchable_rows(const struct gp_fit *f, struct dataset *distinct,
                             struct gp_searches *searches) {
    struct fit *fit = f->fit;
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    searches->searchable = rows;
    if (option_given(fit->opts, "kernel") || f->settings.noise_fixed)
        return true;
    struct pool pool = {.ctx = fit->ctx};
    bool *keep = NEW(&pool, rows->layout.count, bool);
    int64_t kept = 0;
    bool ok = agree(fit->ctx) && copies_mark_originals(rows, keep, &kept);
    if (ok && kept < rows->layout.total && kept >= FEWEST_DISTINCT_ROWS + rows->trend_count) {
        note(fit->ctx,
             "the estimates count identical rows once, which leaves %lld of %lld; --split rows "
             "counts each",
             (long long)kept, (long long)rows->layout.total);
        ok = dataset_select(rows, keep, distinct);
        searches->searchable = distinct;
    }
    pool_release(&pool);
    return ok;
}

/* Leaves out the targets that the sample happens to hold no value of. */
static void keep_seen_targets(struct dataset *sample) {
    int64_t count = sample->layout.count;
    int64_t kept = 0;
    for (int64_t t = 0; t < sample->target_count; t++) {
        if (!missing_has_any_cell(sample, t))
            continue;
        memmove(sample->targets + kept * count, sample->targets + t * count,
                (size_t)count * sizeof(double));
        kept++;
    }
    sample->target_count = kept;
}

/* The search of a separate target sees that target alone. */
struct dataset gp_own_targets(const struct gp_tuning *t, const struct dataset *rows) {
    struct dataset view = *rows;
    if (t->f->gp->separate) {
        view.targets += t->target * rows->layout.count;
        view.target_count = 1;
    }
    return view;
}

/* A target with its own search has no use for the rows that it is missing on. */
static bool draw_sample(const struct gp_tuning *t, int64_t size, struct dataset *sample) {
    const struct fit *fit = t->f->fit;
    struct dataset source = gp_own_targets(t, t->searches->searchable);
    if (!t->f->gp->separate || t->f->gp->pattern_count == 1 || size == source.layout.total)
        return dataset_sample(&source, size, "tuning", sample);
    struct pool pool = {.ctx = fit->ctx};
    struct dataset present = {0};
    bool *keep = NEW(&pool, source.layout.count, bool);
    bool ok = agree(fit->ctx);
    for (int64_t i = 0; ok && i < source.layout.count; i++)
        keep[i] = !isnan(source.targets[i]);
    ok = ok && dataset_select(&source, keep, &present) &&
         dataset_sample(&present, min64(size, present.layout.total), "tuning", sample);
    dataset_release(&present);
    pool_release(&pool);
    return ok;
}

bool gp_observe_searched_rows(struct gp_tuning *t, struct dataset *sample) {
    struct fit *fit = t->f->fit;
    int64_t size = gp_searched_rows(&t->searches->problem);
    if (size == fit->rows->layout.total)
        return true;
    if (!draw_sample(t, size, sample))
        return false;
    keep_seen_targets(sample);
    if (sample->target_count == 0)
        return fail(fit->ctx, MERCER_ERROR_INPUT,
                    "%s has no value on the %lld rows to tune on; tune on more, with --optimize "
                    "and a larger --tune-rows or none",
                    fit->model->schema.target_names[t->target], (long long)size);
    return gp_observe_sample(&t->tuning.pool, sample, t->observations.mean, &t->observations);
}

static bool is_constant(const struct observations *observations) {
    const struct dataset *rows = observations->rows;
    bool varies = false;
    for (int64_t g = 0; g < observations->group_count; g++) {
        const struct target_group *group = &observations->groups[g];
        for (int64_t i = 0; i < group->count * rows->layout.count; i++)
            varies =
                varies || (group->weights[i % rows->layout.count] > 0 && group->values[i] != 0);
    }
    return !any_across(rows->pool.ctx, varies);
}

/* The most rows that any target has a value on. */
static long long count_observed_rows(const struct observations *observations) {
    double most = 0;
    for (int64_t g = 0; g < observations->group_count; g++) {
        double count = 0;
        for (int64_t i = 0; i < observations->rows->layout.count; i++)
            if (observations->groups[g].weights[i] > 0)
                count++;
        most = fmax(most, total_across(observations->rows->pool.ctx, count));
    }
    return (long long)most;
}

/* A noise option alone asks for no estimate that the rows cannot give. One row says nothing beside
 * its own mean, and the likelihood of a constant without noise has no maximum. */
const char *gp_reason_for_unit_amplitudes(const struct gp_tuning *t) {
    const struct gp_settings *settings = &t->f->settings;
    if (t->optimizes || settings->fit_amplitude || !settings->noise_fixed ||
        !is_constant(&t->observations))
        return NULL;
    if (count_observed_rows(&t->observations) == 1)
        return "a single row";
    if (t->noise + gp_mean_row_noise(t) > 0)
        return NULL;
    return "a constant target without noise";
}

/* The targets' variance is the unit of the search's starts and bounds. A constant's likelihood
 * grows without end as the amplitude and the noise shrink, unless some noise is known. */
bool gp_check_variance(struct gp_tuning *t) {
    context *ctx = t->f->fit->ctx;
    const char *name = t->f->fit->model->schema.target_names[t->target];
    if (is_constant(&t->observations)) {
        long long rows = count_observed_rows(&t->observations);
        const char *sharing = t->f->gp->separate ? "say --shared, " : "";
        t->observations.variance = gp_mean_row_noise(t);
        if (t->f->settings.noise_fixed)
            t->observations.variance += t->noise;
        if (t->observations.variance == 0)
            return fail(ctx, MERCER_ERROR_INPUT,
                        "%s is constant on the %lld row%s in use, so its noise and amplitude "
                        "cannot be estimated; check --target, %sor state the noise with --noise "
                        "'fixed(V)'",
                        name, rows, rows == 1 ? "" : "s", sharing);
    }
    double variance = t->observations.variance;
    if (variance >= 1 / MOST_VARIANCE && variance <= MOST_VARIANCE)
        return true;
    return fail(ctx, MERCER_ERROR_INPUT,
                "the values of %s are too %s for their variance to be estimated in double "
                "precision; rescale them to lie between 1e-100 and 1e100",
                name, variance > 1 ? "large" : "small");
}
