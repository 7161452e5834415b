/* Sends each group of targets along its path of lambdas, by the cheapest way that fits. */
#include "select/path/validation.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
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

/* A sample may miss every value of a rare target. */
static bool require_sampled_values(const struct validator *validator) {
    const struct validation_request *request = validator->request;
    int64_t rows = validator->layout->count;
    if (request->growth <= 1 || request->shared)
        return true;
    for (int64_t t = 0; t < request->problem->target_count; t++) {
        bool seen = false;
        for (int64_t i = 0; !seen && i < rows; i++)
            seen = !isnan(request->problem->targets[i + t * rows]);
        if (!any_across(validator->pool->ctx, seen))
            return refuse_sample(validator, request->names[t], "on no row");
    }
    return true;
}

/* Some row with a target must be held out, and some other must be left to predict it. */
static bool require_two_folds(const struct validator *validator, const struct path *path) {
    const struct folds *folds = validator->request->folds;
    double ends[2] = {-INFINITY, -INFINITY};
    for (int64_t i = 0; i < path->rows; i++) {
        double fold = (double)(folds ? folds->of_row[i] : validator->layout->first + i);
        ends[0] = path->scale[i] > 0 ? fmax(ends[0], -fold) : ends[0];
        ends[1] = path->scale[i] > 0 ? fmax(ends[1], fold) : ends[1];
    }
    max_across(path->ctx, ends, 2);
    if (-ends[0] < ends[1] && path->held_weight > 0)
        return true;
    const char *name =
        validator->request->names[validator->request->shared ? 0 : path->group->targets[0]];
    const char *where = path->held_weight == 0 ? "in none of the held-out rows"
                        : folds                ? "in only one fold"
                                               : "on only one row";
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
    double factoring = inversion_cost + (block ? 0.4 : 0);
    return lambdas == 0 ||
           ((double)lambdas * (factoring - (double)block / (double)n) > decomposition_cost &&
            matrix_eigen_indexable(place, n, grid_block(place, n), true) &&
            path_spectral_bytes(grid_first(place), n, sizes) <= room);
}

static struct fold_sizes even_folds(int64_t n, int64_t folds) {
    int64_t size = folds > 0 && folds < n ? ceil_div(n, folds) : 0;
    return size > FOLD_BATCH_ROWS ? (struct fold_sizes){.large = size}
                                  : (struct fold_sizes){.small = size};
}

struct estimate validation_estimate(struct placement place, double room, int64_t n, int64_t folds,
                                    int64_t lambdas, bool *decomposes) {
    struct fold_sizes sizes = even_folds(n, folds);
    *decomposes = prefers_spectrum(place, room, n, sizes, lambdas);
    if (!*decomposes)
        return (struct estimate){.bytes = path_cholesky_bytes(place, n, sizes),
                                 .saved = (double)min64(lambdas, 2) *
                                          cholesky_estimate(place, n, DOUBLE).saved,
                                 .work = cubic_work(n, 1.1 * (double)lambdas)};
    return (struct estimate){.bytes = path_spectral_bytes(place, n, sizes),
                             .work = cubic_work(n, decomposition_cost),
                             .unindexable =
                                 !matrix_eigen_indexable(place, n, grid_block(place, n), true)};
}

/* Leave-one-out squares G; folds multiply it by two vectors each, for each target. */
struct estimate validation_slopes_estimate(struct placement place, int64_t n, int64_t folds,
                                           int64_t targets) {
    bool singly = folds == 0 || folds >= n;
    int64_t columns = targets * (singly ? 1 : folds);
    return (struct estimate){.bytes = path_cholesky_bytes(place, n, even_folds(n, folds)) +
                                      path_slopes_bytes(place, n, columns),
                             .work = cubic_work(n, 1.1 + singly + 6 * (double)columns / (double)n)};
}

/* The refits save their own folds, so only an exact path is a stage. */
static bool resume(const struct validator *validator, struct path *path) {
    if (!checkpoint_active(path->ctx))
        return true;
    return operator_apply(validator->kernel, RECOMPUTED, path->targets, path->y, path->residuals) &&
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
    bool resumed = path->count > 0; /* amid its factors, with which it goes on */
    return !resumed && prefers_spectrum(place, room, n, path->sizes,
                                        candidates->automatic ? 0 : max64(candidates->count, 1))
               ? path_by_spectrum(path, validator->kernel)
               : path_by_cholesky(path, validator->kernel);
}

static bool walk(const struct validator *validator, struct path *path) {
    if (validator->basis)
        return path_by_refits(path, validator->basis);
    bool ok = resume(validator, path);
    if (ok && !path->finished) {
        path->finished = ok = walk_exactly(validator, path);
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
    for (int64_t i = 0, at = t * path->rows; i < path->rows; i++, at++) {
        double scaled = path->norms[t] * path->best_residuals[at];
        predictions[i] = validator->basis     ? path->best_x[at]
                         : path->scale[i] > 0 ? path->group->values[at] - scaled / path->scale[i]
                                              : NAN;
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
        result->curves[target] = (struct error_curve){path->count, lambdas, errors};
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
    bool ok = path_create(validator->pool->ctx, validator->layout->count, validator->request, group,
                          &path);
    path.shows_progress = validator->shows_progress;
    ok = ok && require_two_folds(validator, &path) && walk(validator, &path) &&
         collect(validator, &path) &&
         (!validator->solution || path_solution(&path, validator->kernel, validator->solution)) &&
         (validator->basis || !validator->request->predict_missing ||
          path_predict_missing(&path, validator->kernel, validator->result));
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
    return validate(&(struct validator){pool, operator_layout(kernel), kernel, NULL, request,
                                        result, solution, false});
}

bool validate_centers(struct pool *pool, struct nystrom *basis,
                      const struct validation_request *request, struct validation *result) {
    return validate(
        &(struct validator){pool, &basis->rows->layout, NULL, basis, request, result, NULL, false});
}
