/* The cost model: time from rates, the steps of linear systems, and the sum over ranks. */
#include "core/memory.h"
#include "plan/plan.h"
#include "solve/linear/saddle_point.h"
#include "solve/linear/strategy.h"

#include <math.h>

enum { MIB = 1 << 20, SAMPLED_PLACES = 8, MANY_COLUMNS = 50000, HOPELESS_COLUMNS = 2000000 };
enum { GUESSED_ITERATIONS = 100, REFINEMENTS = 4 };

/* The share of GEMM's rate that the Cholesky loop reaches, apart from imbalance and messages. */
static const double factor_efficiency = 0.82;

/* In a factorisation, a rank sends this many n^2 bytes, over P, to the rest of its grid row; and
 * likewise along its column. Fitted to counts on 4 to 64 ranks. */
static const double factor_traffic = 8.75;

static const double network_rate = 10e9; /* bytes a second from a node; assumed */

/* Ranks choose alike, although their parts differ by this much. */
static const double choice_margin = 0.97;

static double cores(const struct site *site) {
    return (double)site->launch->ranks * site->launch->threads;
}

int64_t site_rows(const struct site *site) {
    return ceil_div(site->problem->rows, site->launch->ranks);
}

double flop_seconds(const struct site *site, double flops) {
    return flops / (factor_efficiency * site->problem->rates.flops * cores(site));
}

double entry_seconds(const struct site *site, double entries) {
    return entries / (site->problem->rates.entries * cores(site));
}

/* For so many bytes from every rank. Each is copied in and out. Half go along grid rows, which stay
 * inside a node where they fit. */
static double send_seconds(const struct site *site, double bytes) {
    const struct launch *launch = site->launch;
    double along_rows = fmax(0, 1 - (double)launch->node_ranks / site->grid.columns);
    double leaving = (along_rows + 1 - 1.0 / launch->nodes) / 2;
    return 2 * bytes / site->problem->rates.copied +
           leaving * bytes * launch->node_ranks / network_rate;
}

double factor_seconds(const struct site *site, int64_t n, enum precision precision) {
    double p = site->grid.rows;
    double q = site->grid.columns;
    double square = (double)n * (double)n;
    double width = (double)precision / DOUBLE;
    double imbalance = 1 + 2 * (double)grid_block(&site->grid, n) * (p + q - 2) / (double)n;
    double sent = factor_traffic * square * width * (p + q - 2) / (p * q);
    double filling = square / 2 * (double)precision / (site->problem->rates.filled * cores(site));
    return imbalance * (flop_seconds(site, width * square * (double)n / 3) +
                        entry_seconds(site, square / 2) + filling) +
           send_seconds(site, sent);
}

double product_seconds(const struct site *site, enum precision storage, double stored_share,
                       int64_t columns) {
    double n = (double)site->problem->rows;
    double reading = n * n / 2 * (double)storage / (site->problem->rates.copied * cores(site));
    double sent =
        2 * sizeof(double) * (double)columns * (n / site->grid.rows + n / site->grid.columns);
    return stored_share * reading + entry_seconds(site, (1 - stored_share) * n * n / 2) +
           flop_seconds(site, 2 * n * n * (double)columns) + send_seconds(site, sent);
}

double tile_bytes(const struct site *site, enum precision precision) {
    double n = (double)site->problem->rows;
    double ragged = (double)TILE * site->grid.rows; /* whole tiles cover the diagonal */
    return n * fmin(n, (n + ragged) / 2) * (double)precision / site->launch->ranks;
}

double stored_bytes(const struct site *site, enum precision precision, double others) {
    return fmin(tile_bytes(site, precision), fmax(0, choice_margin * site->room - others));
}

static double workspace_bytes(const struct site *site, int64_t columns) {
    int64_t n = site->problem->rows;
    struct layout layout = {.total = n, .count = site_rows(site)};
    struct gram gram = {.layout = &layout,
                        .rows.count = ceil_div(n, site->grid.rows),
                        .columns.count = ceil_div(n, site->grid.columns)};
    return saddle_point_bytes(&gram, columns);
}

static double factor_bytes(const struct site *site, const struct grid *grid,
                           enum precision precision, int64_t columns) {
    int64_t n = site->problem->rows;
    return workspace_bytes(site, columns) + (n / grid->columns > HOPELESS_COLUMNS
                                                 ? tile_bytes(site, precision)
                                                 : direct_bytes(grid, n, precision));
}

static struct forecast_step direct_stage(const struct site *site, enum precision precision,
                                         int64_t columns) {
    double step = product_seconds(site, precision, 0, columns) +
                  2 * product_seconds(site, precision, 1, columns);
    site->forecast->solver = solver_names[precision == DOUBLE ? SOLVER_CHOLESKY : SOLVER_MIXED];
    return (struct forecast_step){.name = "solve",
                                  .bytes = factor_bytes(site, &site->grid, precision, columns),
                                  .seconds = factor_seconds(site, site->problem->rows, precision) +
                                             (precision == DOUBLE ? 1 : REFINEMENTS) * step};
}

struct forecast_step cholesky_stage(const struct site *site, int64_t columns) {
    return direct_stage(site, DOUBLE, columns);
}

/* Without a look at the spectrum: the most that conjugate gradients may take. */
static struct linear_choice dearest_iteration(const struct site *site) {
    int64_t rank = min64(LARGEST_RANK, site->problem->rows / 4);
    while (rank > 0 && low_rank_bytes(site_rows(site), rank, DOUBLE) > 0.8 * site->room)
        rank -= max64(1, rank / 32);
    return (struct linear_choice){SOLVER_CG, DOUBLE, DOUBLE, rank, GUESSED_ITERATIONS};
}

static struct forecast_step cg_stage(const struct site *site, int64_t columns) {
    bool seen = site->problem->choice.solver == SOLVER_CG;
    struct linear_choice choice = seen ? site->problem->choice : dearest_iteration(site);
    double n = (double)site->problem->rows;
    double rank = (double)choice.rank;
    double others = workspace_bytes(site, columns) +
                    low_rank_bytes(site_rows(site), choice.rank, choice.factor_precision);
    double stored = stored_bytes(site, choice.storage, others);
    double share = stored / tile_bytes(site, choice.storage);
    double building =
        flop_seconds(site, 2 * n * rank * rank * (double)choice.factor_precision / DOUBLE) +
        entry_seconds(site, n * rank + 1.5 * n * n) +
        stored / (site->problem->rates.filled * site->launch->threads);
    site->forecast->solver = solver_names[SOLVER_CG];
    site->forecast->cramped |= share < 1;
    site->forecast->bounding |= !seen;
    if (!seen && !site->forecast->remark)
        site->forecast->remark = "at its largest; a smooth kernel may need half the memory";
    return (struct forecast_step){
        "solve", others + stored,
        building + choice.iterations * product_seconds(site, choice.storage, share, columns),
        seen ? "the iterations that the spectrum suggests" : "100 iterations"};
}

struct forecast_step linear_stage(const struct site *site, int64_t columns) {
    enum solver solver = linear_settings_from(site->problem->opts).solver;
    if (solver == SOLVER_AUTO && site->problem->choice.solver != SOLVER_AUTO) {
        solver = site->problem->choice.solver;
        site->forecast->remark = "as auto chooses on this data";
    } else if (solver == SOLVER_AUTO) {
        double room = choice_margin * site->room;
        solver = factor_bytes(site, &site->fullest, DOUBLE, columns) <= room   ? SOLVER_CHOLESKY
                 : factor_bytes(site, &site->fullest, SINGLE, columns) <= room ? SOLVER_MIXED
                                                                               : SOLVER_CG;
        site->forecast->cramped |= solver != SOLVER_CHOLESKY;
        site->forecast->bounding = site->problem->rows > SMALL_ORDER;
        if (site->forecast->bounding)
            site->forecast->remark = solver == SOLVER_CG ? "as no factor fits"
                                     : solver == SOLVER_MIXED
                                         ? "the dearest that fits; auto may choose cg"
                                         : "the dearest that fits; auto may choose mixed or cg";
    }
    return solver == SOLVER_CG
               ? cg_stage(site, columns)
               : direct_stage(site, solver == SOLVER_MIXED ? SINGLE : DOUBLE, columns);
}

struct forecast_step *add_step(const struct site *site, struct forecast_step stage) {
    struct forecast_step *added = &site->forecast->steps[site->forecast->step_count++];
    *added = stage;
    return added;
}

/* Its rows with their targets and line numbers, once more where only some are fitted. */
static double data_bytes(const struct problem *problem, int ranks) {
    int64_t rows = problem->all_rows + (problem->rows < problem->all_rows ? problem->rows : 0);
    return (double)ceil_div(rows, ranks) *
           (problem->point_bytes + (double)(problem->columns + 3) * sizeof(double));
}

void forecast_rank(const struct problem *problem, const struct launch *launch, int rank,
                   struct forecast *forecast) {
    context imagined = {.rank = rank,
                        .ranks = launch->ranks,
                        .threads = launch->threads,
                        .block = problem->opts->pool.ctx->block};
    int rows = launch->grid_rows;
    int columns = launch->ranks / rows;
    struct grid grid = {.ctx = &imagined, .rows = rows, .columns = columns, .row = rows - 1};
    struct site site = {problem, launch, grid, grid, .forecast = forecast};
    site.grid.row = rank / columns;
    site.grid.column = rank % columns;
    double data = data_bytes(problem, launch->ranks);
    double buffers = (4.0 + 2.0 * launch->threads) * MIB; /* of the BLAS and MPI, as measured */
    *forecast = (struct forecast){.solver = "none",
                                  .block = grid_block(&grid, problem->rows),
                                  .held = problem->process_bytes + buffers + data};
    site.room =
        launch->budget / launch->node_ranks - forecast->held - memory_reserve(launch->threads);
    add_step(&site,
             (struct forecast_step){"read", .bytes = data, .seconds = problem->read_seconds});
    forecast_method(&site);
    for (int s = 0; s < forecast->step_count; s++) {
        forecast->peak = fmax(forecast->peak, forecast->held + forecast->steps[s].bytes);
        forecast->seconds += forecast->steps[s].seconds;
        forecast->guessed |= forecast->steps[s].guess != NULL;
    }
}

static void keep_larger(struct forecast *kept, const struct forecast *other) {
    kept->peak = fmax(kept->peak, other->peak);
    for (int s = 0; s < kept->step_count; s++)
        kept->steps[s].bytes = fmax(kept->steps[s].bytes, other->steps[s].bytes);
}

/* A large grid is sampled evenly, as neighbouring ranks hardly differ. */
void plan_launch(const struct problem *problem, const struct launch *launch, struct plan *plan) {
    int rows = launch->grid_rows;
    int columns = launch->ranks / rows;
    int64_t most = problem->rows / columns > MANY_COLUMNS ? 2 : SAMPLED_PLACES;
    int64_t down = min64(rows, most);
    int64_t across = min64(columns, most);
    double sum = 0;
    *plan = (struct plan){.launch = *launch};
    for (int64_t k = 0; k < down * across; k++) {
        int64_t row = k / across * (rows - 1) / max64(down - 1, 1);
        int64_t column = k % across * (columns - 1) / max64(across - 1, 1);
        struct forecast forecast;
        forecast_rank(problem, launch, narrow(row * columns + column), &forecast);
        if (k == 0)
            plan->forecast = forecast;
        keep_larger(&plan->forecast, &forecast);
        sum += forecast.peak;
    }
    plan->total_bytes = sum / (double)(down * across) * launch->ranks;
    plan->node_bytes =
        launch->nodes == 1 ? plan->total_bytes : plan->forecast.peak * launch->node_ranks;
    plan->asked_bytes = plan->node_bytes + launch->node_ranks * (memory_reserve(launch->threads) +
                                                                 plan->forecast.spare);
    plan->fits = plan->asked_bytes <= launch->budget && !plan->forecast.unindexable;
}
