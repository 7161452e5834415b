#include "solve/vecchia/contrasts.h"

#include <string.h>

/* Before the average moves by `gain` times the row's contrast. */
static void update_slopes(const struct pooled_rows *p, int64_t width, int64_t first, int64_t row,
                          double gain, double gain_slope) {
    double *slopes = p->column_slopes + first * width;
    for (int64_t k = 0; k < width; k++) {
        p->column_slopes[row * width + k] = -slopes[k];
        slopes[k] = (1 - gain) * slopes[k] + gain_slope * p->columns[row * width + k];
    }
    double before = p->slope_variances[first];
    p->slope_variances[row] = before;
    p->slope_variances[first] =
        (1 - gain) * (1 - gain) * before + gain_slope * gain_slope * p->noises[row];
}

/* Takes a row into the average that its point's first row holds, and leaves its contrast. */
static void add_row(const struct pooled_rows *p, int64_t width, double common_noise, int64_t first,
                    int64_t row) {
    double *average = p->columns + first * width;
    double *contrast = p->columns + row * width;
    double noise = p->noises[row];
    double share = p->noise_shares[row];
    double sum = p->noises[first] + noise;
    p->noises[row] = sum;
    p->noise_shares[row] = p->noise_shares[first] + share;
    if (!(sum > 0)) /* the likelihood refuses such a contrast */
        return;
    double gain = p->noises[first] / sum;
    double rest = noise / sum;
    for (int64_t k = 0; k < width; k++) {
        contrast[k] -= average[k];
        average[k] += gain * contrast[k];
    }
    if (p->column_slopes)
        update_slopes(p, width, first, row, gain,
                      common_noise * (rest * p->noise_shares[first] - gain * share) / sum);
    p->noises[first] = gain * noise;
    p->noise_shares[first] = rest * rest * p->noise_shares[first] + gain * gain * share;
}

static bool fetch_halo(const struct conditioning_sets *sets, int64_t width, double *values) {
    return route_fetch(&sets->halo, (size_t)width * sizeof *values, values,
                       values + sets->halo.owned * width);
}

static bool pool_repeats(struct pool *pool, const struct vecchia_group *v, double noise,
                         bool with_slopes, struct pooled_rows *p) {
    const struct conditioning_sets *sets = &v->sets;
    const struct repeats *repeats = &v->repeats;
    p->columns = NEW(pool, sets->places * v->width, double);
    p->noise_shares = NEW(pool, sets->places, double);
    if (with_slopes) {
        p->column_slopes = NEW(pool, sets->places * v->width, double);
        p->slope_variances = NEW(pool, sets->places, double);
    }
    if (!agree(pool->ctx))
        return false;
    memcpy(p->columns, v->columns, (size_t)(sets->places * v->width) * sizeof(double));
    memcpy(p->noise_shares, v->noise_shares, (size_t)sets->places * sizeof(double));
#pragma omp parallel for schedule(guided)
    for (int64_t point = 0; point < repeats->count; point++) {
        int64_t start = repeats->starts[point];
        for (int64_t at = start + 1; at < repeats->starts[point + 1]; at++)
            add_row(p, v->width, noise, repeats->places[start], repeats->places[at]);
    }
    bool ok = fetch_halo(sets, v->width, p->columns) && fetch_halo(sets, 1, p->noises) &&
              fetch_halo(sets, 1, p->noise_shares);
    if (ok && with_slopes)
        ok =
            fetch_halo(sets, v->width, p->column_slopes) && fetch_halo(sets, 1, p->slope_variances);
    return ok;
}

bool vecchia_pool_rows(struct pool *pool, const struct vecchia_group *v, double noise,
                       bool with_derivatives, struct pooled_rows *pooled) {
    *pooled = (struct pooled_rows){.columns = v->columns,
                                   .noises = NEW(pool, v->sets.places, double),
                                   .noise_shares = v->noise_shares};
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < v->sets.places; i++)
        pooled->noises[i] = noise * v->noise_shares[i] + v->own_noise[i];
    if (v->repeated == 0)
        return true;
    return pool_repeats(pool, v, noise, with_derivatives && v->data->noise, pooled);
}
