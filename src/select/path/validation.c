/* Sends each group of targets along its path of lambdas, by the cheapest way that fits. */
#include "select/path/validation.h"

#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"
#include "linalg/eigen.h"
#include "select/path/path.h"

#include <math.h>
#include <string.h>

/* A decomposition takes as long as this many n^3 flops of GEMM. */
#define DECOMPOSITION_COST 8.0

enum { TABLES = 10 }; /* arrays of all targets that are held at once */

struct validator {
    struct pool *pool;
    const struct layout *layout;
    struct gram *gram; /* or else */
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
                "rows with --lambda auto and no --tune, or fit that target apart",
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

/* In units of n^3. A factor and its inverse cost 1/3 each and the whole inverse another, where the
 * decomposition needs a product for each fold's block. */
static bool prefers_spectrum(const struct path *path, const struct gram *gram) {
    const struct candidates *candidates = &path->request->candidates;
    if (candidates->automatic)
        return true;
    double factoring = path->batch_count ? 1.25 : 0.85;
    double blocks = (double)path->largest_batch / (double)gram->size;
    return (double)candidates->count * (factoring - blocks) > DECOMPOSITION_COST &&
           matrix_eigen_indexable(gram->grid, gram->size, gram->block, true) &&
           memory_fits(path->ctx, path_spectral_bytes(gram->grid, gram->size, path->largest_batch));
}

static bool walk(const struct validator *validator, struct path *path) {
    const struct folds *folds = validator->request->folds;
    if (validator->basis)
        return path_by_refits(path, validator->basis);
    if (folds && folds->count < validator->layout->total &&
        !path_batch_folds(path, validator->layout))
        return false;
    if (!prefers_spectrum(path, validator->gram))
        return path_by_cholesky(path, validator->gram);
    validator->result->decomposed = true;
    return path_by_spectrum(path, validator->gram);
}

/* Returns this rank's part of the mean absolute error. */
static double collect_predictions(const struct validator *validator, const struct path *path,
                                  int64_t t) {
    double *predictions = validator->result->predictions + path->group->targets[t] * path->rows;
    double sum = 0;
    for (int64_t i = 0, at = t * path->rows; i < path->rows; i++, at++) {
        double scaled = path->norms[t] * path->best_residuals[at];
        sum += path->scale[i] * fabs(scaled) / path->held_weight;
        predictions[i] = validator->basis     ? path->best_x[at]
                         : path->scale[i] > 0 ? path->group->values[at] - scaled / path->scale[i]
                                              : NAN;
    }
    return sum;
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
        result->mae[target] = collect_predictions(validator, path, t);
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
         (!validator->solution || path_solution(&path, validator->gram, validator->solution)) &&
         (validator->basis || !validator->request->predict_missing ||
          path_predict_missing(&path, validator->gram, validator->result));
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
                                             .mae = NEW(pool, targets, double),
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
    if (ok)
        sum_across(pool->ctx, validator->result->mae, targets);
    return ok;
}

bool validate_exactly(struct pool *pool, struct gram *gram,
                      const struct validation_request *request, struct validation *result,
                      struct ridge_solution *solution) {
    return validate(
        &(struct validator){pool, gram->layout, gram, NULL, request, result, solution, false});
}

bool validate_centers(struct pool *pool, struct nystrom *basis,
                      const struct validation_request *request, struct validation *result) {
    return validate(
        &(struct validator){pool, &basis->rows->layout, NULL, basis, request, result, NULL, false});
}
