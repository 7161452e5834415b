/* What follows from the chosen lambdas: the fit itself, and predictions where a target is missing.
 */
#include "core/collective.h"
#include "operator/wrappers.h"
#include "select/path/path.h"
#include "solve/linear/linear.h"

#include <math.h>

enum { COLUMNS = 512 };

/* Turns `image`, which is S K S x, into the residual. Writes one target's part of the solution. */
static void write_target(const struct path *path, int64_t t, double offset, double squared_norm,
                         double *image, struct ridge_solution *solution) {
    int64_t target = path->group->targets[t];
    const double *x = path->best_x + t * path->rows;
    double lambda = path->lambdas[path->best[t]];
    for (int64_t i = 0; i < path->rows; i++) {
        double fitted = image[i] + lambda * x[i] + offset * path->intercept[i];
        image[i] = path->scale[i] > 0 ? path->y[i + t * path->rows] - fitted : 0;
        solution->coefficients[i + target * path->rows] = path->scale[i] * x[i] * path->norms[t];
    }
    solution->offsets[target] = path->means[t] + offset * path->norms[t];
    solution->norms[target] = sqrt(fmax(squared_norm, 0)) * path->norms[t];
}

static bool check_columns(const struct path *path, struct linear_operator *scaled, int64_t first,
                          int64_t count, double *images, struct ridge_solution *solution) {
    int64_t rows = path->rows;
    const double *x = path->best_x + first * rows;
    const double *y = path->y + first * rows;
    if (!operator_apply(scaled, CHECKING, count, x, images))
        return false;
    double sums[2 * COLUMNS] = {
        0}; /* for each column: what the intercept must fit, and x^T S K S x */
    for (int64_t c = 0; c < count; c++)
        for (int64_t i = 0; i < rows; i++) {
            int64_t at = i + c * rows;
            if (path->basis.count > 0)
                sums[2 * c] += path->intercept[i] * (y[at] - images[at]);
            sums[2 * c + 1] += x[at] * images[at];
        }
    sum_across(path->ctx, sums, 2 * count);
    for (int64_t c = 0; c < count; c++)
        write_target(path, first + c, sums[2 * c] / path->intercept_weight, sums[2 * c + 1],
                     images + c * rows, solution);
    column_norms(path->ctx, rows, count, images, sums);
    for (int64_t c = 0; c < count; c++)
        solution->residuals[path->group->targets[first + c]] = sums[c];
    return true;
}

bool path_solution(const struct path *path, struct linear_operator *kernel,
                   struct ridge_solution *solution) {
    struct pool pool = {.ctx = path->ctx};
    double *images = NEW(&pool, path->rows * min64(path->targets, COLUMNS), double);
    struct linear_operator *scaled = operator_scaled(&pool, kernel, path->scale, NULL);
    bool ok = scaled != NULL;
    for (int64_t first = 0; ok && first < path->targets; first += COLUMNS)
        ok = check_columns(path, scaled, first, min64(COLUMNS, path->targets - first), images,
                           solution);
    pool_release(&pool);
    return ok;
}

/* The fit without a fold is the fit to all rows, with that fold's targets replaced by their
 * held-out predictions. So all the folds of a target are columns of one system. Under
 * leave-one-out, a row without a target is held out of the plain fit already. */
static bool predict_folds(const struct path *path, struct linear_operator *kernel, int64_t t,
                          int64_t first, int64_t count, double *predictions) {
    const struct validation_request *request = path->request;
    const int64_t *of_row = request->folds ? request->folds->of_row : NULL;
    struct pool pool = {.ctx = path->ctx};
    int64_t rows = path->rows;
    double *values = NEW(&pool, count * path->rows, double);
    double lambdas[COLUMNS];
    struct ridge_solution solution;
    bool ok = ridge_solution_create(&pool, rows, count, &solution);
    for (int64_t c = 0; ok && c < count; c++) {
        lambdas[c] = path->lambdas[path->best[t]];
        double *column = values + c * rows;
        for (int64_t i = 0; i < rows; i++) {
            if (path->scale[i] == 0)
                column[i] = NAN;
            else if (of_row && of_row[i] == first + c)
                column[i] = predictions[i];
            else
                column[i] = path->group->values[i + t * rows];
        }
    }
    struct linear_settings settings = {
        .solver = &cholesky_solver, .tolerance = request->settings->tolerance, .quiet = true};
    struct ridge_problem problem = *request->problem;
    problem.target_count = count;
    problem.targets = values;
    problem.lambdas = lambdas;
    ok = ok && ridge_solve(kernel, &settings, &problem, &solution) &&
         operator_apply(kernel, CHECKING, count, solution.coefficients, values);
    for (int64_t i = 0; ok && i < rows; i++) {
        int64_t c = of_row ? of_row[i] - first : 0;
        if (path->scale[i] == 0 && c >= 0 && c < count)
            predictions[i] =
                values[i + c * rows] + solution.offsets[c] * point_constant(path->points, i);
    }
    pool_release(&pool);
    return ok;
}

bool path_predict_missing(const struct path *path, struct linear_operator *kernel,
                          struct validation *result) {
    bool missing = false;
    for (int64_t i = 0; i < path->rows; i++)
        missing = missing || path->scale[i] == 0;
    if (!any_across(path->ctx, missing))
        return true;
    int64_t folds = path->request->folds ? path->request->folds->count : 1;
    bool ok = true;
    for (int64_t t = 0; t < path->targets; t++)
        for (int64_t first = 0; ok && first < folds; first += COLUMNS)
            ok = predict_folds(path, kernel, t, first, min64(COLUMNS, folds - first),
                               result->predictions + path->group->targets[t] * path->rows);
    return ok;
}
