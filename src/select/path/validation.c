/* Sends each group of targets along its path of lambdas, by the cheapest way that fits. */
#include "select/path/validation.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "linalg/cost.h"
#include "linalg/eigen.h"
#include "linalg/factor/cholesky.h"
#include "select/path/path.h"

#include <math.h>
#include <string.h>

/* In n^3 flops of a GEMM: a decomposition, and a factor with its inverse. */
static const double decomposition_cost = 8, inversion_cost = 0.85;

enum { TABLES = 10 }; /* arrays of all targets that are held at once */

struct validator {
    struct pool *pool;
    const struct layout *layout;
    const struct points *points;
    struct linear_operator *kernel; /* or else */
    struct nystrom *basis;
    const struct validation_request *request;
    struct validation *result;
    struct ridge_solution *solution;
    bool shows_progress;
};

static bool refuse_sample(const struct validator *validator, const char *name, const char *where) {
    return fail(validator->pool->ctx, MERCER_ERROR_INPUT,
                "in the sample of %lld rows on which parameters are chosen, the target %s has "
                "values %s, which is too few to fit some and hold out others; choose on all "
                "rows with --lambda auto and no --optimize, or fit that target apart",
                (long long)validator->layout->total, name, where);
}

static bool has_a_value(int64_t count, const double *values) {
    for (int64_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            return true;
    return false;
}

/* A sample may miss every value of a rare target. */
static bool require_sampled_values(const struct validator *validator) {
    const struct validation_request *request = validator->request;
    int64_t rows = validator->layout->count;
    if (request->growth <= 1 || request->shared)
        return true;
    for (int64_t t = 0; t < request->problem->target_count; t++) {
        bool seen = has_a_value(rows, request->problem->targets + t * rows);
        if (!any_across(validator->pool->ctx, seen))
            return refuse_sample(validator, request->names[t], "on no row");
    }
    return true;
}

/* Some row with a target must be held out, and some other must be left to predict it. */
static bool require_two_folds(const struct validator *validator, const struct path *path) {
    const struct folds *folds = validator->request->folds;
    int64_t least = INT64_MAX;
    int64_t greatest = -1;
    for (int64_t i = 0; i < path->rows; i++) {
        if (!(path->scale[i] > 0))
            continue;
        int64_t fold = folds ? folds->of_row[i] : validator->layout->first + i;
        least = min64(least, fold);
        greatest = max64(greatest, fold);
    }
    least = first_across(path->ctx, least);
    if (any_across(path->ctx, greatest > least) && path->held_weight > 0)
        return true;
    int64_t target = validator->request->shared ? 0 : path->group->targets[0];
    const char *name = validator->request->names[target];
    const char *where = "on only one row";
    if (path->held_weight == 0)
        where = "in none of the held-out rows";
    else if (folds)
        where = "in only one fold";
    if (validator->request->growth > 1)
        return refuse_sample(validator, name, where);
    return fail(path->ctx, MERCER_ERROR_INPUT,
                "the target %s has values %s, which is too few to fit some and hold out others; "
                "give it more rows, or one --lambda and no cross-validation",
                name, where);
}

/* The one decision, for a fit and for its plan. Folds need the whole inverse, at 0.4 more; and the
 * decomposition needs a product for each fold's block. */
static bool prefers_spectrum(struct placement place, double room, int64_t n,
                             struct fold_sizes sizes, int64_t lambdas) {
    int64_t block = max64(sizes.large, sizes.small);
    if (lambdas == 0)
        return true;
    double factoring = inversion_cost;
    if (block > 0)
        factoring += 0.4;
    return (double)lambdas * (factoring - (double)block / (double)n) > decomposition_cost &&
           matrix_eigen_indexable(place, n, grid_block(place, n), true) &&
           path_spectral_bytes(grid_first(place), n, sizes) <= room;
}

static struct fold_sizes even_folds(int64_t n, int64_t folds) {
    if (folds <= 0 || folds >= n)
        return (struct fold_sizes){0};
    int64_t size = ceil_div(n, folds);
    if (size > FOLD_BATCH_ROWS)
        return (struct fold_sizes){.large = size};
    return (struct fold_sizes){.small = size};
}

struct estimate validation_estimate(struct placement place, double room, int64_t n, int64_t folds,
                                    int64_t lambdas, bool *decomposes) {
    struct fold_sizes sizes = even_folds(n, folds);
    *decomposes = prefers_spectrum(place, room, n, sizes, lambdas);
    if (!*decomposes)
        return (struct estimate){.bytes = path_cholesky_bytes(place, n, sizes),
                                 .saved = (double)min64(lambdas, 2) *
                                          cholesky_estimate(place, n, DOUBLE).saved,
                                 .work = square_work(place, n, 1, 1.1 * (double)lambdas)};
    return (struct estimate){
        .bytes = path_spectral_bytes(place, n, sizes),
        .work = square_work(place, n, DEVICE_EIGEN_SQUARES, decomposition_cost),
        .unindexable = !matrix_eigen_indexable(place, n, grid_block(place, n), true)};
}

/* Leave-one-out squares G; folds multiply it by two vectors each, for each target. */
struct estimate validation_slopes_estimate(struct placement place, int64_t n, int64_t folds,
                                           int64_t targets) {
    int64_t columns = targets;
    double cubes = 1.1;
    if (folds == 0 || folds >= n)
        cubes += 1;
    else
        columns *= folds;
    struct work work = square_work(place, n, 2, cubes + 6 * (double)columns / (double)n);
    if (place.device) /* the steps between the products run on the host */
        work.filled += 3 * sizeof(double) * (double)n * (double)n;
    return (struct estimate){.bytes = path_cholesky_bytes(place, n, even_folds(n, folds)) +
                                      path_slopes_bytes(place, n, columns),
                             .work = work};
}

/* The refits save their own folds, so only an exact path is a stage. */
static bool resume(const struct validator *validator, struct path *path) {
    if (!checkpoint_active(path->ctx))
        return true;
    return operator_apply(validator->kernel, CHECKING, path->targets, path->y, path->residuals) &&
           path_resume(path, validator->layout, path->residuals);
}

static bool walk_exactly(const struct validator *validator, struct path *path) {
    const struct folds *folds = validator->request->folds;
    if (folds && folds->count < validator->layout->total &&
        !path_plan_rounds(path, validator->layout))
        return false;
    const struct candidates *candidates = &validator->request->candidates;
    struct placement place = operator_placement(validator->kernel);
    int64_t n = validator->layout->total;
    double room = memory_room_for(path->ctx, path_spectral_bytes(place, n, path->sizes));
    bool resumed = path->count > 0; /* only the way by Cholesky saves an unfinished path */
    int64_t lambdas = candidates->automatic ? 0 : max64(candidates->count, 1);
    if (!resumed && prefers_spectrum(place, room, n, path->sizes, lambdas))
        return path_by_spectrum(path, validator->kernel);
    return path_by_cholesky(path, validator->kernel);
}

static bool walk(const struct validator *validator, struct path *path) {
    if (validator->basis)
        return path_by_refits(path, validator->basis);
    bool ok = resume(validator, path);
    if (ok && !path->finished) {
        ok = walk_exactly(validator, path);
        path->finished = ok;
        if (ok)
            path_offer(path);
    }
    saved_end(&path->saved, ok);
    validator->result->decomposed = validator->result->decomposed || path->decomposed;
    return ok;
}

static void collect_predictions(const struct validator *validator, const struct path *path,
                                int64_t t) {
    double *predictions = validator->result->predictions + path->group->targets[t] * path->rows;
    for (int64_t i = 0; i < path->rows; i++) {
        int64_t at = i + t * path->rows;
        if (validator->basis)
            predictions[i] = path->best_x[at];
        else if (path->scale[i] > 0)
            predictions[i] = path->group->values[at] -
                             path->norms[t] * path->best_residuals[at] / path->scale[i];
        else
            predictions[i] = NAN;
    }
}

static bool collect(const struct validator *validator, const struct path *path) {
    struct validation *result = validator->result;
    double *lambdas = NEW(validator->pool, path->count, double);
    double *errors = NEW(validator->pool, path->count * path->targets, double);
    if (!agree(path->ctx))
        return false;
    memcpy(lambdas, path->lambdas, (size_t)path->count * sizeof *lambdas);
    memcpy(errors, path->errors, (size_t)(path->count * path->targets) * sizeof *errors);
    result->skipped = fmax(result->skipped, path->skipped);
    for (int64_t t = 0; t < path->targets; t++) {
        int64_t target = path->group->targets[t];
        if (path->best[t] < 0)
            return fail(path->ctx, MERCER_ERROR_NUMERICAL,
                        "no lambda up to %g gives a finite held-out error; use a larger --lambda",
                        lambdas[0]);
        result->curves[target] =
            (struct error_curve){.count = path->count, .lambdas = lambdas, .errors = errors};
        result->lambdas[target] = lambdas[path->best[t]];
        result->rmse[target] = errors[path->best[t]];
        collect_predictions(validator, path, t);
        errors += path->count;
    }
    return true;
}

static bool validate_group(const struct ridge_group *group, void *state) {
    const struct validator *validator = state;
    struct path path;
    bool ok =
        path_create(validator->pool->ctx, validator->points, validator->request, group, &path);
    path.shows_progress = validator->shows_progress;
    ok = ok && require_two_folds(validator, &path) && walk(validator, &path) &&
         collect(validator, &path);
    if (ok && validator->solution)
        ok = path_solution(&path, validator->kernel, validator->solution);
    if (ok && !validator->basis && validator->request->predict_missing)
        ok = path_predict_missing(&path, validator->kernel, validator->result);
    pool_release(&path.pool);
    return ok;
}

static bool validate(struct validator *validator) {
    struct pool *pool = validator->pool;
    const struct candidates *candidates = &validator->request->candidates;
    struct ridge_problem problem = *validator->request->problem;
    int64_t targets = problem.target_count;
    int64_t size = targets * validator->layout->count;
    if (!memory_require(pool->ctx, (double)size * TABLES * sizeof(double),
                        "cross-validating all the targets", "use more nodes, or fewer targets"))
        return false;
    *validator->result = (struct validation){.lambdas = NEW(pool, targets, double),
                                             .rmse = NEW(pool, targets, double),
                                             .curves = NEW(pool, targets, struct error_curve),
                                             .predictions = NEW(pool, size, double),
                                             .skipped = -1};
    if (candidates->automatic || candidates->count > 0)
        problem.lambdas = NEW(pool, targets, double); /* so that only missing rows part targets */
    enum phase outer = phase_enter(pool->ctx, PHASE_TUNE);
    validator->shows_progress = outer != PHASE_TUNE;
    bool ok =
        agree(pool->ctx) && require_sampled_values(validator) &&
        ridge_for_groups(pool->ctx, validator->layout->count, &problem, validate_group, validator);
    phase_leave(pool->ctx, outer);
    return ok;
}

bool validate_exactly(struct pool *pool, struct linear_operator *kernel,
                      const struct validation_request *request, struct validation *result,
                      struct ridge_solution *solution) {
    struct validator validator = {.pool = pool,
                                  .layout = operator_layout(kernel),
                                  .points = system_points(kernel),
                                  .kernel = kernel,
                                  .request = request,
                                  .result = result,
                                  .solution = solution};
    return validate(&validator);
}

bool validate_centers(struct pool *pool, struct nystrom *basis,
                      const struct validation_request *request, struct validation *result) {
    struct validator validator = {.pool = pool,
                                  .layout = &basis->rows->layout,
                                  .points = &basis->rows->points,
                                  .basis = basis,
                                  .request = request,
                                  .result = result};
    return validate(&validator);
}
