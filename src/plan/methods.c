/* The steps of each command. Memory comes from the solvers; where only the fit itself can tell how
 * many steps it takes, the stage says what it guesses. */
#include "core/text.h"
#include "linalg/eigen.h"
#include "methods/gp/posterior.h"
#include "methods/gp/tune.h"
#include "methods/ridge/krr.h"
#include "plan/plan.h"
#include "solve/eigen/krylov.h"
#include "solve/eigen/spectrum.h"
#include "solve/gp/likelihood.h"
#include "solve/linear/direct.h"
#include "solve/newton/newton.h"
#include "solve/qp/qp.h"

#include <math.h>
#include <string.h>

enum { GUESSED_EVALUATIONS = 50, GUESSED_FOLDS = 5, NEWTON_STEPS = 10, KRYLOV_STEPS = 40 };
enum { DEVIATION_ROWS = 2048, BATCH_BYTES = 16 << 20 };

/* In n^3 flops of a GEMM: an eigendecomposition, and a factor with its inverse. */
static const double decomposition_cost = 8;
static const double inversion_cost = 1.1;

static bool given(const struct site *site, const char *option) {
    return option_given(site->problem->opts, option);
}

static int64_t integer_or(const struct site *site, const char *option, int64_t otherwise) {
    return given(site, option) ? option_integer(site->problem->opts, option) : otherwise;
}

static double cube_seconds(const struct site *site, int64_t n, double multiple) {
    return flop_seconds(site, multiple * pow((double)n, 3)) +
           entry_seconds(site, pow((double)n, 2));
}

/* The Gram operator keeps the points of its grid row and column, or chunks of them. */
static void cache_points(struct site *site) {
    const struct problem *problem = site->problem;
    double n = (double)problem->rows;
    double sides = n / site->grid.rows + n / site->grid.columns;
    double fetched = sides * (problem->point_bytes + problem->packed_bytes);
    if (site->launch->ranks == 1)
        fetched = n * problem->packed_bytes;
    else if (fetched > site->room / 3)
        fetched = fmax(site->room, 0) / 6;
    double bytes = fetched + 4 * sizeof(int64_t) * sides;
    site->forecast->held += bytes;
    site->room -= bytes;
}

/* The model's own copy of the centres, and a batch of rows. */
static struct forecast_step prediction_stage(const struct site *site, int64_t centers) {
    const struct problem *problem = site->problem;
    double entries = (double)centers * (double)problem->predicted;
    double rows = (double)ceil_div(centers, site->launch->ranks);
    double batch = fmin(BATCH_BYTES, 2 * (double)problem->predicted * problem->point_bytes);
    return (struct forecast_step){
        "predict", .bytes = batch + rows * (problem->point_bytes + problem->packed_bytes),
        .seconds = entry_seconds(site, entries) +
                   flop_seconds(site, 2 * entries * (double)problem->columns)};
}

static int64_t tuning_rows(const struct site *site, int64_t untuned) {
    return min64(site->problem->rows,
                 given(site, "tune") ? integer_or(site, "tune-rows", INT64_MAX) : untuned);
}

static void add_tuning(const struct site *site, struct forecast_step evaluation) {
    evaluation.name = "tune";
    evaluation.seconds *= (double)integer_or(site, "tune-steps", GUESSED_EVALUATIONS);
    evaluation.guess = given(site, "tune-steps") ? "all of --tune-steps" : "50 evaluations";
    add_step(site, evaluation);
}

static int64_t folds_asked(const struct site *site) {
    return integer_or(site, "folds", given(site, "fold-column") ? GUESSED_FOLDS : 0);
}

/* Held-out errors at so many lambdas; 0 is a search. */
static struct forecast_step path_stage(const struct site *site, int64_t n, int64_t lambdas) {
    int64_t folds = folds_asked(site);
    int64_t fold = folds > 0 ? ceil_div(n, folds) : 0;
    bool indexable =
        matrix_eigen_indexable(&site->grid, n, matrix_eigen_block(&site->grid, n), true);
    double factoring = (double)lambdas * inversion_cost;
    if (lambdas > 0 && (factoring <= decomposition_cost || !indexable ||
                        path_spectral_bytes(&site->fullest, n, fold) > site->room))
        return (struct forecast_step){"validate",
                                      .bytes = path_cholesky_bytes(&site->grid, n, fold),
                                      .seconds = cube_seconds(site, n, factoring)};
    site->forecast->unindexable |= !indexable;
    return (struct forecast_step){"validate", .bytes = path_spectral_bytes(&site->grid, n, fold),
                                  .seconds = cube_seconds(site, n, decomposition_cost)};
}

static struct forecast_step centers_stage(const struct site *site, int64_t n, int64_t centers) {
    double bytes = nystrom_bytes(&site->grid, site->problem->packed_bytes,
                                 ceil_div(n, site->launch->ranks), centers);
    double products = entry_seconds(site, 30 * (double)n * (double)centers);
    return (struct forecast_step){"solve", bytes, cube_seconds(site, centers, 6) + products,
                                  "30 iterations"};
}

static void forecast_centers(struct site *site, int64_t centers) {
    const struct option_value *lambda = option_value(site->problem->opts, "lambda");
    int64_t rows = tuning_rows(site, 0);
    if (given(site, "tune"))
        add_tuning(site, centers_stage(site, rows, min64(centers, rows)));
    struct forecast_step *stage = add_step(site, centers_stage(site, site->problem->rows, centers));
    if ((lambda->given && lambda->count != 1) || folds_asked(site) || given(site, "cv-out")) {
        int64_t fits = (lambda->count ? lambda->count : 10) * max64(1, folds_asked(site));
        stage->seconds *= (double)(1 + fits);
        stage->guess = "30 iterations for each lambda and fold";
    }
    site->forecast->solver = solver_names[SOLVER_CG];
    add_step(site, prediction_stage(site, centers));
}

static void forecast_krr(struct site *site) {
    const struct problem *problem = site->problem;
    const struct option_value *lambda = option_value(problem->opts, "lambda");
    if (integer_or(site, "centers", INT64_MAX) < problem->rows) {
        forecast_centers(site, option_integer(problem->opts, "centers"));
        return;
    }
    cache_points(site);
    int64_t sample = tuning_rows(site, KRR_SAMPLE_ROWS);
    bool path = lambda->given && lambda->count != 1;
    if (given(site, "tune"))
        add_tuning(site, path_stage(site, sample, 1));
    if (!lambda->given && !given(site, "tune"))
        add_step(site, path_stage(site, sample, 0))->name = "choose lambda";
    bool validates = path || folds_asked(site) || given(site, "cv-out");
    if (validates) {
        add_step(site, path_stage(site, problem->rows, path ? lambda->count : 1));
        site->forecast->solver = path && lambda->count == 0 ? "eigen" : "cholesky";
    }
    if (!validates || linear_settings_from(problem->opts).solver != SOLVER_AUTO)
        add_step(site, linear_stage(site, problem->columns));
    add_step(site, prediction_stage(site, problem->rows));
}

static void forecast_gp(struct site *site) {
    const struct problem *problem = site->problem;
    int64_t n = problem->rows;
    int64_t sample = tuning_rows(site, GP_SAMPLE_ROWS);
    cache_points(site);
    if (given(site, "tune") ||
        !(given(site, "noise") || given(site, "noise-column") || given(site, "noise-std-column")))
        add_tuning(site, (struct forecast_step){
                             .bytes = likelihood_bytes(&site->grid, sample, problem->columns),
                             .seconds = cube_seconds(site, sample, inversion_cost)});
    bool mean_only = given(site, "mean-only");
    double factor =
        add_step(site, (mean_only ? linear_stage : cholesky_stage)(site, problem->columns))->bytes;
    struct forecast_step *predicting = add_step(site, prediction_stage(site, n));
    int64_t rows = problem->predicted;
    if (mean_only || rows == 0)
        return;
    int64_t step = min64(rows, DEVIATION_ROWS);
    while (step > PANEL && factor + gp_deviation_bytes(&site->fullest, n, step) > 0.9 * site->room)
        step /= 2;
    predicting->bytes +=
        factor + (given(site, "samples") || given(site, "covariance")
                      ? gp_joint_bytes(&site->grid, n, rows, integer_or(site, "samples", 0))
                      : gp_deviation_bytes(&site->grid, n, step));
    predicting->seconds += flop_seconds(site, (double)n * (double)n * (double)rows);
}

static struct forecast_step dual_stage(const struct site *site, int64_t n) {
    const struct problem *problem = site->problem;
    int64_t rows = ceil_div(n, site->launch->ranks);
    double bytes = qp_bytes(n, rows, problem->point_bytes + problem->packed_bytes);
    double columns =
        qp_caches(problem->kernel, problem->kind) ? (double)n * (double)rows * sizeof(double) : 0;
    site->forecast->bounding = columns > 0;
    if (columns > 0)
        site->forecast->remark = "with a full cache of columns, which few fits reach";
    double spare = qp_spare_bytes(n, site->grid.ctx->rank == 0);
    site->forecast->spare = fmax(site->forecast->spare, qp_spare_bytes(n, false));
    return (struct forecast_step){
        "solve", bytes - spare + fmin(columns, 0.7 * fmax(site->room - bytes, 0)),
        entry_seconds(site, 5 * (double)n * (double)n), "5 passes over K"};
}

static void forecast_dual(struct site *site) {
    int64_t n = site->problem->rows;
    int64_t folds = folds_asked(site);
    if (given(site, "tune")) {
        struct forecast_step evaluation = dual_stage(site, tuning_rows(site, 0));
        evaluation.seconds *= (double)(folds ? folds : GUESSED_FOLDS);
        add_tuning(site, evaluation);
    }
    add_step(site, dual_stage(site, n))->seconds *= (double)(1 + folds);
    site->forecast->solver = "smo";
    add_step(site, prediction_stage(site, n));
}

/* One Newton step: K in double precision, and a preconditioner whose core couples the classes. */
static struct forecast_step softmax_stage(const struct site *site) {
    const struct problem *problem = site->problem;
    double rank =
        (double)softmax_rank(problem->rows, site_rows(site), problem->columns, site->room);
    double order = rank * (double)problem->columns;
    double core = (order * order + (double)site_rows(site) * rank) * sizeof(double);
    double stored = stored_bytes(site, DOUBLE, core);
    double share = stored / tile_bytes(site, DOUBLE);
    struct forecast_step step = (struct forecast_step){
        "solve", .bytes = core + stored,
        .seconds = 20 * product_seconds(site, DOUBLE, share, problem->columns)};
    site->forecast->solver = solver_names[SOLVER_CG];
    site->forecast->cramped |= share < 1;
    return step;
}

static void forecast_newton(struct site *site) {
    const struct problem *problem = site->problem;
    bool softmax = problem->columns > 2 && strcmp(problem->opts->command, "logistic") == 0;
    double arrays = newton_bytes(site_rows(site), softmax ? problem->columns : 1);
    cache_points(site);
    site->room -= arrays;
    struct forecast_step step = softmax ? softmax_stage(site) : linear_stage(site, 1);
    add_step(site, (struct forecast_step){"solve", step.bytes + arrays, NEWTON_STEPS * step.seconds,
                                          "10 Newton steps"});
    add_step(site, prediction_stage(site, problem->rows));
}

static void forecast_fisher(struct site *site) {
    cache_points(site);
    add_step(site, linear_stage(site, site->problem->columns));
    add_step(site, prediction_stage(site, site->problem->rows));
}

static struct forecast_step krylov_stage(const struct site *site, int64_t count) {
    const struct problem *problem = site->problem;
    double basis = krylov_spectrum_bytes(&site->grid, problem->rows, count, site->room);
    double stored =
        krylov_stores(problem->kernel, problem->kind) ? stored_bytes(site, DOUBLE, basis) : 0;
    double step = product_seconds(site, DOUBLE, stored / tile_bytes(site, DOUBLE),
                                  krylov_block(problem->rows, count));
    site->forecast->solver = "krylov";
    return (struct forecast_step){"solve", basis + stored, KRYLOV_STEPS * step, "40 iterations"};
}

/* `count` is 0 for the extreme eigenvalues alone, which `auto` finds densely where it can. */
static void forecast_spectrum(struct site *site, int64_t count) {
    int64_t n = site->problem->rows;
    enum eigen_solver asked = spectrum_settings_from(site->problem->opts).solver;
    cache_points(site);
    site->forecast->block = matrix_eigen_block(&site->grid, n);
    bool indexable = matrix_eigen_indexable(&site->grid, n, site->forecast->block, count > 0);
    bool fits = indexable && spectrum_bytes(&site->fullest, n, count, EIGEN_DENSE) <= site->room;
    bool automatic = asked == EIGEN_AUTO;
    if (asked == EIGEN_DENSE || (automatic && count > n / 2) ||
        (automatic && fits && (count == 0 || n <= max64(1000, 16 * count)))) {
        double cost = 6 + 2 * (double)count / (double)n;
        add_step(site, (struct forecast_step){
                           "solve", .seconds = cube_seconds(site, n, cost),
                           .bytes = spectrum_bytes(&site->grid, n, count, EIGEN_DENSE)});
        site->forecast->solver = "dense";
        site->forecast->unindexable |= !indexable;
    } else {
        add_step(site, krylov_stage(site, count));
        site->forecast->cramped |= automatic && count == 0;
        if (automatic && fits)
            site->forecast->remark = "auto goes dense, with more memory, if that does not converge";
    }
    struct forecast_step *outputs = add_step(site, prediction_stage(site, n));
    outputs->bytes += 4 * sizeof(double) * (double)site_rows(site) * (double)count;
}

static void forecast_components(struct site *site) {
    forecast_spectrum(
        site, min64(site->problem->rows, option_integer(site->problem->opts, "components")));
}

static void forecast_clusters(struct site *site) {
    forecast_spectrum(site,
                      min64(site->problem->rows, option_integer(site->problem->opts, "clusters")));
}

static void forecast_psd(struct site *site) {
    forecast_spectrum(site, 0);
}

static void forecast_density(struct site *site) {
    add_step(site, prediction_stage(site, site->problem->rows));
}

static void forecast_gram(struct site *site) {
    double entries = (double)site->problem->rows * (double)site->problem->predicted;
    struct forecast_step *stage = add_step(site, prediction_stage(site, site->problem->rows));
    stage->bytes += fmin(entries * sizeof(double), BATCH_BYTES);
    stage->seconds += entries / 20e6;
    stage->guess = "20 million values written a second";
}

void forecast_method(const struct site *site) {
    static const struct {
        const char *commands;
        void (*forecast)(struct site *site);
    } table[] = {{"krr", forecast_krr},
                 {"gp", forecast_gp},
                 {"svc svr quantile", forecast_dual},
                 {"logistic huber", forecast_newton},
                 {"fisher", forecast_fisher},
                 {"eigen kpca", forecast_components},
                 {"spectral", forecast_clusters},
                 {"psd", forecast_psd},
                 {"kde", forecast_density},
                 {"gram", forecast_gram}};
    struct site own = *site;
    for (int64_t i = 0; i < COUNT_OF(table); i++)
        if (list_contains(table[i].commands, ' ', site->problem->opts->command))
            table[i].forecast(&own);
}
