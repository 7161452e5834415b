#include "methods/gp/algebra/spectra.h"

#include "methods/gp/gram.h"
#include "operator/gram.h"

#include <string.h>

struct gp_spectra {
    struct eigenbasis *bases; /* per pattern */
    double *rotated_targets;  /* during a fit */
};

static int64_t first_target_of(const struct gp *gp, int64_t pattern) {
    int64_t t = 0;
    while (gp->groups[t].pattern != pattern)
        t++;
    return t;
}

void gp_spectra_release(model *m) {
    struct gp *gp = m->cache;
    if (!gp->spectra)
        return;
    for (int64_t p = 0; p < gp->pattern_count; p++)
        process_release(&gp->spectra->bases[p].process);
    gp->spectra = NULL;
}

/* Each row's noise where the shared one is 1. A model without its observations has that only
 * multiplied by the target's shared noise. */
static void find_unit_noise(const model *m, const struct observations *observations, int64_t target,
                            double *noise) {
    const struct gp *gp = m->cache;
    if (observations) {
        observations_noise(observations, target, 1, noise);
        return;
    }
    for (int64_t i = 0; i < m->layout.count; i++)
        noise[i] = gp_row_noise(m, target)[i] / gp->groups[target].noise;
}

static bool decompose(model *m, const struct observations *observations) {
    struct gp *gp = m->cache;
    struct pool pool = {.ctx = m->ctx};
    struct gp_spectra *spectra = NEW(&m->pool, 1, struct gp_spectra);
    struct eigenbasis *bases = NEW(&m->pool, gp->pattern_count, struct eigenbasis);
    double *noise = NEW(&pool, m->layout.count, double);
    struct linear_operator *gram = NULL;
    if (agree(m->ctx)) {
        spectra->bases = bases;
        gp->spectra = spectra;
        gram = gp_base_gram(m);
    }
    bool ok = gram != NULL;
    for (int64_t p = 0; ok && p < gp->pattern_count; p++) {
        find_unit_noise(m, observations, first_target_of(gp, p), noise);
        ok = eigenbasis_create(gram, noise, gp_mean_columns(m), &bases[p]);
    }
    gram_release(&gram);
    pool_release(&pool);
    if (!ok)
        gp_spectra_release(m);
    return ok;
}

bool gp_spectra_create(struct gp_fit *f) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    double *values = NEW(&f->fit->pool, rows * m->width, double);
    if (!decompose(m, &f->observations))
        return false;
    for (int64_t t = 0; t < m->width; t++)
        memcpy(values + t * rows, f->observations.groups[t].values, (size_t)rows * sizeof *values);
    f->gp->spectra->rotated_targets = values;
    return gp_rotate_targets(m, INTO_EIGENBASIS, values);
}

bool gp_spectra_restore(model *m) {
    const struct gp *gp = m->cache;
    return gp->spectra || decompose(m, NULL);
}

const struct eigenbasis *gp_spectrum_of(const model *m, int64_t target) {
    const struct gp *gp = m->cache;
    return &gp->spectra->bases[gp->groups[target].pattern];
}

const double *gp_rotated_target(const model *m, int64_t target) {
    const struct gp *gp = m->cache;
    return gp->spectra->rotated_targets + target * m->layout.count;
}

bool gp_targets_of_pattern(struct pool *pool, const model *m, int64_t pattern,
                           struct spectral_targets *targets) {
    const struct gp *gp = m->cache;
    struct spectral_target *list = NEW(pool, m->width, struct spectral_target);
    if (!agree(m->ctx))
        return false;
    *targets = (struct spectral_targets){.eigenbasis = &gp->spectra->bases[pattern], .list = list};
    for (int64_t t = 0; t < m->width; t++) {
        const struct gp_group *group = &gp->groups[t];
        if (group->pattern != pattern)
            continue;
        list[targets->count] =
            (struct spectral_target){.column = t, .scale = group->scale, .noise = group->noise};
        targets->count++;
    }
    return true;
}

bool gp_rotate_targets(const model *m, enum rotation rotation, double *values) {
    const struct gp *gp = m->cache;
    bool ok = true;
    for (int64_t p = 0; ok && p < gp->pattern_count; p++) {
        struct pool pool = {.ctx = m->ctx};
        struct spectral_targets targets;
        ok = gp_targets_of_pattern(&pool, m, p, &targets) &&
             spectral_rotate(&targets, rotation, values);
        pool_release(&pool);
    }
    return ok;
}
