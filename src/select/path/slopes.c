/* Derivatives of the held-out error. A change dA of the system changes G by -G dA G. With the
 * residuals r_F = (G_FF)^-1 x_F and z_F = (G_FF)^-1 r_F, each zero outside its fold,
 *
 *     d |r|^2 / 2 = sum over F of (G z_F)^T dA (G r_F - x).
 *
 * That is a sum of dA's entries with symmetric weights, so one sweep serves all the parameters.
 * Under leave-one-out the terms in G r_F add up to G diag(z r) G. */
#include "core/collective.h"
#include "linalg/entries.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"
#include "linalg/symmetric.h"
#include "operator/wrappers.h"
#include "select/path/path.h"

#include <math.h>

/* Pairs of a fold and a target that are taken at once. */
enum { PAIRS = 256 };

struct slope_work {
    struct pool pool;
    const struct path *path;
    const struct layout *layout;
    const struct tiling *tiling;
    struct matrix *g;
    const struct matrix *weights;
    const double *x, *z;
};

/* Scales z so that the sum is the slope of the mean log RMSE, or of the pooled one. */
static void scale_targets(const struct path *path, double *z) {
    const struct validation_request *request = path->request;
    double *errors = path->sums;
    double pooled = 0;
    column_norms(path->ctx, path->rows, path->targets, path->residuals, errors);
    for (int64_t t = 0; t < path->targets; t++)
        pooled = hypot(pooled, path->norms[t] * errors[t]);
    for (int64_t t = 0; t < path->targets; t++) {
        double factor = 0;
        if (request->shared)
            factor = pow(path->norms[t] / pooled, 2);
        else
            factor = pow(errors[t], -2) / (double)request->problem->target_count;
        if (!isfinite(factor))
            factor = 0;
        for (int64_t i = 0; i < path->rows; i++)
            z[i + t * path->rows] *= factor;
    }
}

/* G times the values of each pair's target in its fold. Leave-one-out has all rows in one. */
static bool multiply_pairs(const struct slope_work *w, int64_t first, int64_t count,
                           const double *values, double *masked, double *out) {
    const struct path *path = w->path;
    for (int64_t c = 0; c < count; c++) {
        const double *column = values + (first + c) % path->targets * path->rows;
        int64_t fold = (first + c) / path->targets;
        for (int64_t i = 0; i < path->rows; i++) {
            bool in_fold = path->round_count == 0 || path->request->folds->of_row[i] == fold;
            masked[i + c * path->rows] = in_fold ? column[i] : 0;
        }
    }
    return matrix_times(w->g, w->tiling, w->layout, 'N', count, masked, out);
}

static bool add_pairs(const struct slope_work *w, int64_t first, int64_t count) {
    const struct path *path = w->path;
    struct pool pool = {.ctx = path->ctx};
    int64_t n = w->layout->total;
    double *masked = NEW(&pool, count * path->rows, double);
    double *left = NEW(&pool, count * path->rows, double);
    double *right = NEW(&pool, count * path->rows, double);
    struct matrix *a = matrix_create_full(&pool, w->tiling->grid, n, n, count);
    struct matrix *b = NULL;
    if (a)
        b = matrix_create_full(&pool, w->tiling->grid, n, n, count);
    bool ok = b && multiply_pairs(w, first, count, w->z, masked, left);
    if (ok && path->round_count > 0)
        ok = multiply_pairs(w, first, count, path->residuals, masked, right);
    for (int64_t c = 0; ok && c < count; c++)
        for (int64_t i = 0; i < path->rows; i++)
            right[i + c * path->rows] -= w->x[i + (first + c) % path->targets * path->rows];
    ok = ok && matrix_from_rows(a, w->layout, left) && matrix_from_rows(b, w->layout, right);
    if (ok)
        symmetric_update(a, b, first > 0, w->weights);
    pool_release(&pool);
    return ok;
}

/* Adds G diag(z r) G to the weights, and overwrites G. */
static bool add_square(struct slope_work *w) {
    const struct path *path = w->path;
    double *roots = NEW(&w->pool, w->layout->total, double);
    if (!agree(path->ctx))
        return false;
    for (int64_t i = 0; i < path->rows; i++) {
        double sum = 0;
        for (int64_t at = i; at < path->rows * path->targets; at += path->rows)
            sum += w->z[at] * path->residuals[at];
        roots[w->layout->first + i] = sqrt(fmax(sum, 0));
    }
    sum_across(path->ctx, roots, w->layout->total);
    matrix_scale_columns(w->g, roots, w->g);
    matrix_square('N', 1, w->g, 1, w->weights);
    return true;
}

static bool contract(struct slope_work *w, struct linear_operator *kernel, double lambda) {
    const struct path *path = w->path;
    struct error_slopes *slopes = path->request->slopes;
    double *sums = NEW(&w->pool, slopes->count, double);
    double *diagonal = NEW(&w->pool, path->rows, double);
    struct linear_operator *scaled = operator_scaled(&w->pool, kernel, path->scale, NULL);
    if (!scaled || !matrix_diagonal(w->weights, w->layout, diagonal) ||
        !operator_contract(scaled, w->weights, slopes->count, slopes->parameters, sums))
        return false;
    for (int64_t p = 0; p < slopes->count; p++)
        slopes->by_parameters[p] += sums[p];
    slopes->by_lambda += lambda * accurate_total(path->ctx, path->rows, diagonal, NULL);
    return true;
}

bool path_add_slopes(const struct path *path, struct linear_operator *kernel, double lambda,
                     const struct matrix *inverse, const double *u, const double *x,
                     double *twice) {
    struct slope_work w = {.pool = {.ctx = path->ctx},
                           .path = path,
                           .layout = operator_layout(kernel),
                           .tiling = operator_tiling(kernel),
                           .weights = inverse,
                           .x = x,
                           .z = twice};
    int64_t n = w.layout->total;
    int64_t pairs = path->targets;
    if (path->round_count > 0)
        pairs *= path->request->folds->count;
    scale_targets(path, twice);
    w.g = matrix_create_full(&w.pool, w.tiling->grid, n, n, n);
    bool ok = w.g != NULL;
    if (ok)
        symmetric_expand(inverse, w.g);
    if (ok && path->basis.count > 0)
        ok = matrix_subtract_outer(w.g, w.tiling, u, u);
    for (int64_t first = 0; ok && first < pairs; first += PAIRS)
        ok = add_pairs(&w, first, min64(PAIRS, pairs - first));
    if (ok && path->round_count == 0)
        ok = add_square(&w);
    ok = ok && contract(&w, kernel, lambda);
    pool_release(&w.pool);
    return ok;
}

double path_slopes_bytes(struct placement place, int64_t n, int64_t columns) {
    columns = min64(columns, PAIRS);
    double vectors = 3 * (double)grid_share(place, n) + grid_sides(place, n);
    return matrix_full_bytes(place, n, n, n) + 2 * matrix_full_bytes(place, n, n, columns) +
           vectors * (double)columns * sizeof(double);
}
