#include "solve/vecchia/search.h"

#include "core/collective.h"

#include <math.h>

/* A rough round counts about ROUGH_ROWS of the rows, or LEAST_ROUGH_SHARE if that is more, and
 * stops at a gain of ROUGH_GAIN. The last round stops at a gain of FINE_GAIN a point. */
enum { ROUNDS = 3, ROUGH_ROWS = 8192 };
static const double LEAST_ROUGH_SHARE = 1.0 / 32;
static const double ROUGH_GAIN = 0.1;
static const double FINE_GAIN = 1e-7;

/* Below twice the rough rows, counting them all costs little more. */
static double rough_share(double rows) {
    if (rows <= 2 * ROUGH_ROWS)
        return 1;
    return fmax(ROUGH_ROWS / rows, LEAST_ROUGH_SHARE);
}

static bool is_last(const struct vecchia_round *round, int64_t rows) {
    if (round->moves_metric)
        return round->number == ROUNDS - 1;
    return round->number > 0 || rough_share((double)rows) == 1;
}

static double count_present(context *ctx, const struct observations *observations, int64_t group) {
    double present = 0;
    for (int64_t i = 0; i < observations->rows->layout.count; i++)
        present += observations->groups[group].weights[i] > 0;
    return total_across(ctx, present);
}

bool vecchia_prepare_round(struct vecchia_group *groups, const struct kernel *kernel,
                           const struct observations *observations, int64_t neighbors,
                           struct vecchia_round *round) {
    int64_t n = observations->rows->layout.total;
    int64_t points = 0;
    round->last = is_last(round, n);
    for (int64_t g = 0; g < observations->group_count; g++) {
        double share = 1;
        if (!round->last)
            share = rough_share(count_present(kernel->pool.ctx, observations, g));
        if (!vecchia_group_prepare(&groups[g], kernel, observations, g, neighbors, share))
            return false;
        points = max64(points, n - groups[g].repeated);
    }
    if (!round->last)
        round->tolerance = ROUGH_GAIN;
    else if (neighbors >= points - 1) /* the likelihood is exact */
        round->tolerance = 0;
    else
        round->tolerance = FINE_GAIN * (double)points;
    return true;
}

struct estimate vecchia_search_estimate(const struct vecchia_size *size, int64_t parameters,
                                        int64_t groups) {
    enum { ROUGH_PASSES = 8, FINE_PASSES = 6 };
    struct work fine = vecchia_likelihood_work(size, parameters, FINE_PASSES);
    struct work rough = vecchia_likelihood_work(size, parameters, ROUGH_PASSES);
    double rough_rounds = (ROUNDS - 1) * rough_share((double)size->total);
    return (struct estimate){.bytes = vecchia_search_bytes(size, parameters, groups),
                             .work = work_plus(fine, rough_rounds, rough),
                             .assumes = "6 evaluations on all rows"};
}
