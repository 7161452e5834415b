#include "methods/gp/engines/engine.h"

#include "methods/gp/amplitudes.h"
#include "solve/gp/eigenbasis.h"

/* How many targets a pattern needs for its decomposition to pay. That takes 4 n^3 flops, which is
 * about one search on all the rows, or twelve factors. An iteration takes about 1000 n^2. */
static int64_t targets_to_pay(const struct gp_settings *settings, int64_t n, int64_t targets) {
    if (gp_likelihood_rows(settings, n, targets) == n)
        return 2;
    return settings->mean_only ? max64(12, n / 250) : 12;
}

const struct gp_engine *gp_engine_for(const struct gp_settings *settings,
                                      const struct kernel *kernel, int64_t n, int64_t targets,
                                      int64_t patterns, struct placement place, double room) {
    if (gp_approximates(settings, n))
        return settings->exact_mean ? &exact_mean_engine : &local_mean_engine;
    if (settings->linear.solver || !gp_shares_spectrum(settings, kernel, targets) ||
        targets < patterns * targets_to_pay(settings, n, targets))
        return &dense_engine;
    struct estimate estimate = eigenbasis_estimate(grid_first(place), n, patterns);
    return estimate.bytes <= room && !estimate.unindexable ? &shared_engine : &dense_engine;
}

bool gp_load_engine(model *m) {
    static const struct gp_engine *const marked[] = {&shared_engine, &local_mean_engine,
                                                     &exact_mean_engine};
    struct gp *gp = m->cache;
    for (int64_t k = 0; k < COUNT_OF(marked); k++) {
        const json_t *value = json_object_get(m->settings, marked[k]->setting);
        if (value) {
            gp->engine = marked[k];
            return gp->engine->load(m, value);
        }
    }
    gp->engine = &dense_engine;
    return true;
}
