/* With H = Q R and P = I - Q Q^T, the system is P A x = P y on the x with Q^T x = 0, and then
 * b = R^-1 Q^T (y - A x). */
#include "solve/linear/saddle_point.h"

#include "core/collective.h"
#include "operator/wrappers.h"

#include <math.h>
#include <string.h>

enum { DIRECT_BLOCK = 512 };

struct saddle_point {
    const struct linear_system *system;
    const struct saddle_point_method *method;
    context *ctx;
    int64_t rows, q;
    struct basis basis;
    struct linear_operator *scaled;    /* S K S */
    struct linear_operator *projected; /* P A */
    struct linear_operator *inverse;   /* the method's, on the x with Q^T x = 0 */

    /* For a block of columns. */
    double *y, *norms;    /* P y divided by its norm, and that norm */
    double *y_along;      /* Q^T y */
    double *r;            /* the residual */
    double *energies;     /* x^T S K S x */
    double *fitted_along; /* Q^T A x */
};

static int64_t block_width(bool exact, int64_t columns) {
    return min64(columns, exact ? DIRECT_BLOCK : CG_BLOCK);
}

double saddle_point_bytes(struct placement place, int64_t n, int64_t columns) {
    int64_t rows = grid_share(place, n);
    return cg_workspace_bytes(rows, columns) + (double)block_width(true, columns) *
                                                   (2 * (double)rows + 3 * grid_sides(place, n)) *
                                                   sizeof(double);
}

/* A true product also leaves the energies and Q^T A x. */
static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *x,
                  double *out) {
    const struct saddle_point *s = state;
    bool checking = accuracy == CHECKING;
    if (!operator_apply(s->scaled, checking ? accuracy : s->method->accuracy, columns, x, out))
        return false;
    for (int64_t c = 0; c < columns; c++) {
        s->energies[c] = 0;
        for (int64_t i = 0, at = c * s->rows; i < s->rows; i++, at++) {
            s->energies[c] += x[at] * out[at];
            out[at] += system_shift(s->system, i) * x[at];
        }
    }
    if (checking)
        sum_across(s->ctx, s->energies, columns);
    basis_project(&s->basis, checking ? 2 : 1, columns, out, s->fitted_along);
    return true;
}

static void normalise(struct saddle_point *s, int64_t columns, const double *y) {
    memcpy(s->y, y, (size_t)(s->rows * columns) * sizeof *y);
    double whole[DIRECT_BLOCK];
    column_norms(s->ctx, s->rows, columns, s->y, whole);
    basis_project(&s->basis, 2, columns, s->y, s->y_along);
    column_norms(s->ctx, s->rows, columns, s->y, s->norms);
    for (int64_t c = 0; c < columns; c++) {
        bool rounding = s->norms[c] <= 4e-16 * whole[c]; /* such as a constant's remainder */
        for (int64_t i = c * s->rows; i < (c + 1) * s->rows; i++)
            s->y[i] = rounding ? 0 : s->y[i] / s->norms[c];
    }
}

static void deliver(struct saddle_point *s, int64_t first, int64_t columns,
                    struct linear_solution *solution) {
    double residuals[DIRECT_BLOCK];
    column_norms(s->ctx, s->rows, columns, s->r, residuals);
    for (int64_t c = 0; c < columns; c++) {
        double norm = s->norms[c];
        for (int64_t i = 0; i < s->rows; i++)
            solution->x[i + (first + c) * s->rows] *= norm;
        if (solution->energies)
            solution->energies[first + c] = fmax(s->energies[c], 0) * norm * norm;
        if (solution->residuals)
            solution->residuals[first + c] = residuals[c];
        double residual = isnan(residuals[c]) ? INFINITY : residuals[c];
        solution->effort.residual = fmax(solution->effort.residual, residual);
    }
    if (!solution->b)
        return;
    double *b = solution->b + first * s->q;
    for (int64_t c = 0; c < columns; c++)
        for (int64_t k = c * s->q; k < (c + 1) * s->q; k++)
            b[k] = s->y_along[k] - s->norms[c] * s->fitted_along[k];
    dense_solve_triangular('L', 'T', s->q, columns, s->basis.triangle, s->q, b, s->q);
}

/* Scales a given x as its targets were. */
static void normalise_given(const struct saddle_point *s, int64_t columns, double *x) {
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = c * s->rows; i < (c + 1) * s->rows; i++)
            x[i] = s->norms[c] > 0 ? x[i] / s->norms[c] : 0;
}

static bool solve_directly(struct saddle_point *s, int64_t columns, double *x) {
    if (!s->inverse)
        normalise_given(s, columns, x);
    else if (!operator_apply(s->inverse, EXACT, columns, s->y, x))
        return false;
    if (!apply(s, CHECKING, columns, x, s->r))
        return false;
    for (int64_t i = 0; i < s->rows * columns; i++)
        s->r[i] = s->y[i] - s->r[i];
    return true;
}

static bool solve_block(struct saddle_point *s, int64_t columns, double *x,
                        struct cg_outcome *outcome) {
    if (s->method->exact)
        return solve_directly(s, columns, x);
    struct cg_problem problem = {.a = s->projected,
                                 .preconditioner = s->inverse,
                                 .b = s->y,
                                 .stopping = s->method->stopping,
                                 .checkpointed = true};
    problem.stopping.check_factor = fmax(problem.stopping.check_factor, 1e-12);
    return cg_solve(&problem, columns, x, s->r, outcome);
}

static bool create_operators(struct pool *pool, struct saddle_point *s, bool *definite) {
    const struct linear_system *system = s->system;
    if (!basis_create(pool, s->rows, s->q, system->basis, &s->basis))
        return false;
    s->scaled = operator_scaled(pool, system->kernel, system->scale, NULL);
    s->projected = operator_from_product(pool, operator_layout(system->kernel), apply, s);
    if (s->method->inverse)
        s->inverse = operator_constrained(pool, s->method->inverse, &s->basis, NULL, definite);
    return agree(pool->ctx);
}

bool saddle_point_solve(const struct linear_system *system,
                        const struct saddle_point_method *method, int64_t columns, const double *y,
                        struct linear_solution *solution, enum cg_end *end) {
    struct pool pool = {.ctx = operator_context(system->kernel)};
    int64_t rows = operator_layout(system->kernel)->count;
    int64_t q = system->basis_count;
    int64_t width = block_width(method->exact, columns);
    struct saddle_point s = {.system = system,
                             .method = method,
                             .ctx = pool.ctx,
                             .rows = rows,
                             .q = q,
                             .y = NEW(&pool, width * rows, double),
                             .y_along = NEW(&pool, q * width, double),
                             .r = NEW(&pool, width * rows, double),
                             .norms = NEW(&pool, width, double),
                             .energies = NEW(&pool, width, double),
                             .fitted_along = NEW(&pool, q * width, double)};
    bool definite = true;
    solution->effort.iterations = 0;
    solution->effort.residual = 0;
    bool ok = create_operators(&pool, &s, &definite);
    *end = definite ? CG_CONVERGED : CG_INDEFINITE;
    for (int64_t first = 0; ok && first < columns; first += width) {
        if (*end != CG_CONVERGED)
            break;
        int64_t count = min64(width, columns - first);
        struct cg_outcome outcome = {0};
        normalise(&s, count, y + first * rows);
        ok = solve_block(&s, count, solution->x + first * rows, &outcome);
        if (ok)
            deliver(&s, first, count, solution);
        *end = outcome.end;
        solution->effort.iterations = max64(solution->effort.iterations, outcome.iterations);
    }
    pool_release(&pool);
    return ok;
}
