#include "solve/gp/ordered_repeats.h"

#include <string.h>

/* A `struct pooled_rows` in the making. */
struct pooling {
    int64_t width;
    double common_noise;
    double *columns, *noises, *shares, *drifts, *drift_variances;
};

/* Before the average moves by `gain` times the contrast. `turn` is the gain's derivative. */
static void add_drift(const struct pooling *p, int64_t first, int64_t row, double gain,
                      double turn) {
    double *drift = p->drifts + first * p->width;
    for (int64_t k = 0; k < p->width; k++) {
        p->drifts[row * p->width + k] = -drift[k];
        drift[k] = (1 - gain) * drift[k] + turn * p->columns[row * p->width + k];
    }
    double before = p->drift_variances[first];
    p->drift_variances[row] = before;
    p->drift_variances[first] = (1 - gain) * (1 - gain) * before + turn * turn * p->noises[row];
}

/* Takes a row into the average that its point's first row holds, and leaves its contrast. */
static void add_row(const struct pooling *p, int64_t first, int64_t row) {
    double *average = p->columns + first * p->width;
    double *contrast = p->columns + row * p->width;
    double noise = p->noises[row];
    double share = p->shares[row];
    double sum = p->noises[first] + noise;
    p->noises[row] = sum;
    p->shares[row] = p->shares[first] + share;
    if (!(sum > 0)) /* the likelihood refuses such a contrast */
        return;
    double gain = p->noises[first] / sum;
    double rest = noise / sum;
    for (int64_t k = 0; k < p->width; k++) {
        contrast[k] -= average[k];
        average[k] += gain * contrast[k];
    }
    if (p->drifts)
        add_drift(p, first, row, gain,
                  p->common_noise * (rest * p->shares[first] - gain * share) / sum);
    p->noises[first] = gain * noise;
    p->shares[first] = rest * rest * p->shares[first] + gain * gain * share;
}

/* Fills the part of the reach that other ranks have pooled. */
static bool fetch_halo(const struct conditioning_sets *sets, int64_t width, double *values) {
    return route_fetch(&sets->halo, (size_t)width * sizeof *values, values,
                       values + sets->halo.owned * width);
}

static bool pool_repeats(struct pool *pool, const struct ordered *o, bool sloped,
                         struct pooling *p) {
    const struct conditioning_sets *sets = &o->sets;
    const struct repeats *repeats = &o->repeats;
    bool drifting = sloped && o->data->noise;
    p->columns = NEW(pool, sets->reach * p->width, double);
    p->shares = NEW(pool, sets->reach, double);
    if (drifting) {
        p->drifts = NEW(pool, sets->reach * p->width, double);
        p->drift_variances = NEW(pool, sets->reach, double);
    }
    if (!agree(pool->ctx))
        return false;
    memcpy(p->columns, o->columns, (size_t)(sets->reach * p->width) * sizeof(double));
    memcpy(p->shares, o->shares, (size_t)sets->reach * sizeof(double));
#pragma omp parallel for schedule(guided)
    for (int64_t point = 0; point < repeats->count; point++) {
        int64_t start = repeats->starts[point];
        for (int64_t at = start + 1; at < repeats->starts[point + 1]; at++)
            add_row(p, repeats->places[start], repeats->places[at]);
    }
    bool ok = fetch_halo(sets, p->width, p->columns) && fetch_halo(sets, 1, p->noises) &&
              fetch_halo(sets, 1, p->shares);
    if (ok && drifting)
        ok = fetch_halo(sets, p->width, p->drifts) && fetch_halo(sets, 1, p->drift_variances);
    return ok;
}

bool ordered_pool_rows(struct pool *pool, const struct ordered *o, double noise, bool sloped,
                       struct pooled_rows *pooled) {
    struct pooling p = {.width = o->process.system.basis_count + o->group->count,
                        .common_noise = noise,
                        .columns = o->columns,
                        .noises = NEW(pool, o->sets.reach, double),
                        .shares = o->shares};
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < o->sets.reach; i++)
        p.noises[i] = noise * o->shares[i] + o->own_noise[i];
    if (o->repeated > 0 && !pool_repeats(pool, o, sloped, &p))
        return false;
    *pooled = (struct pooled_rows){.columns = p.columns,
                                   .noises = p.noises,
                                   .shares = p.shares,
                                   .drifts = p.drifts,
                                   .drift_variances = p.drift_variances};
    return true;
}
