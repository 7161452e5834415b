#include "plan/costs.h"

#include "core/memory/memory.h"
#include "methods/rounds.h"

#include <math.h>

enum { MIB = 1 << 20, SAMPLED_PLACES = 8 };

/* The share of GEMM's rate that the Cholesky loop reaches, apart from imbalance and messages. */
static const double factor_efficiency = 0.82;

/* Assumed: bytes a second from a node, and values a second into a text file. */
static const double network_rate = 10e9, writing_rate = 20e6;

/* What is sent is copied in and out. Half goes along grid rows, which stay inside a node where they
 * fit. */
static double seconds_of(struct work work, const struct rates *rates, const struct launch *launch) {
    double cores = (double)launch->ranks * launch->threads;
    double along_rows = fmax(0, 1 - (double)launch->node_ranks * launch->grid_rows / launch->ranks);
    double leaving = (along_rows + 1 - 1.0 / launch->nodes) / 2;
    double computing = work.flops / (factor_efficiency * rates->flops) +
                       work.entries / rates->entries + work.filled / rates->filled +
                       work.read / rates->copied;
    return computing / cores + work.written / writing_rate +
           work.sent * (2 / rates->copied + leaving * launch->node_ranks / network_rate);
}

/* Its rows with their targets and line numbers, once more where only some are fitted. */
static double data_bytes(const struct workload *w, int ranks) {
    int64_t rows = w->all_rows + (w->rows < w->all_rows ? w->rows : 0);
    return (double)ceil_div(rows, ranks) *
           (w->point_bytes + (double)(w->columns + 3) * sizeof(double));
}

static struct forecast forecast_rank(const struct planned_fit *fit, const struct launch *launch,
                                     struct placement place) {
    double data = data_bytes(&fit->workload, launch->ranks);
    double buffers = (4.0 + 2.0 * launch->threads) * MIB; /* of the BLAS and MPI, as measured */
    struct forecast f = {fit->opts,
                         &fit->workload,
                         place,
                         launch->threads,
                         .room =
                             launch->budget / launch->node_ranks - memory_reserve(launch->threads),
                         .solver = "none"};
    forecast_hold(&f, fit->process_bytes + buffers + data);
    forecast_add(&f, "read", (struct estimate){.bytes = data});
    rounds_forecast(fit->method, &f);
    return f;
}

/* Returns the rank's peak. */
static double add_rank(struct plan *plan, const struct forecast *f) {
    double peak = 0;
    for (int s = 0; s < f->step_count; s++) {
        struct estimate *kept = &plan->forecast.steps[s].estimate;
        kept->bytes = fmax(kept->bytes, f->steps[s].estimate.bytes);
        kept->spare = fmax(kept->spare, f->steps[s].estimate.spare);
        peak = fmax(peak, f->held + f->steps[s].estimate.bytes);
    }
    plan->rank_bytes = fmax(plan->rank_bytes, peak);
    return peak;
}

/* A large grid is sampled evenly, as neighbouring ranks hardly differ. */
void plan_launch(const struct planned_fit *fit, const struct launch *launch, struct plan *plan) {
    struct placement place = {launch->grid_rows, launch->ranks / launch->grid_rows,
                              .block = fit->opts->pool.ctx->block};
    int down = (int)min64(place.rows, SAMPLED_PLACES);
    int across = (int)min64(place.columns, SAMPLED_PLACES);
    *plan = (struct plan){
        .launch = *launch, .forecast = forecast_rank(fit, launch, place), .fits = true};
    for (int k = 0; k < down * across; k++) {
        place.row = narrow((int64_t)(k / across) * (place.rows - 1) / max64(down - 1, 1));
        place.column = narrow((int64_t)(k % across) * (place.columns - 1) / max64(across - 1, 1));
        struct forecast f = forecast_rank(fit, launch, place);
        plan->total_bytes += add_rank(plan, &f) / (down * across) * launch->ranks;
    }

    double spare = 0;
    double most_bytes = 0;
    for (int s = 0; s < plan->forecast.step_count; s++) {
        const struct estimate *step = &plan->forecast.steps[s].estimate;
        plan->seconds[s] = s == 0 ? fit->read_seconds : seconds_of(step->work, &fit->rates, launch);
        plan->total_seconds += plan->seconds[s];
        plan->guessed |= step->assumes != NULL;
        if (step->bytes >= most_bytes)
            plan->bound = step->bound;
        most_bytes = fmax(most_bytes, step->bytes);
        plan->cramped |= step->cramped;
        plan->fits &= !step->unindexable;
        plan->saved_bytes = fmax(plan->saved_bytes, step->saved);
        spare = fmax(spare, step->spare);
    }
    plan->node_bytes =
        launch->nodes == 1 ? plan->total_bytes : plan->rank_bytes * launch->node_ranks;
    plan->asked_bytes =
        plan->node_bytes + launch->node_ranks * (memory_reserve(launch->threads) + spare);
    plan->fits &= plan->asked_bytes <= launch->budget;
}
