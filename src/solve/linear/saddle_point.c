/* With H = Q R and P = I - Q Q^T, the system is P A x = P y on the x with Q^T x = 0, and then
 * b = R^-1 Q^T (y - A x). */
#include "solve/linear/saddle_point.h"

#include "core/collective.h"
#include "operator/wrappers.h"

#include <math.h>
#include <string.h>

enum { DIRECT_BLOCK = 512 };

struct solving {
    const struct linear_system *system;
    const struct attempt *attempt;
    context *ctx;
    int64_t rows, q;
    struct basis basis;
    struct linear_operator *scaled, *projected, *inverse; /* S K S, P A, and the constrained one */
    double *y, *y_along, *r;  /* the block's P y with norm 1, its Q^T y, and the residual */
    double *norms, *energies; /* of P y; and x^T S K S x */
    double *fitted_along;     /* Q^T A x */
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
    const struct solving *s = state;
    bool checking = accuracy == RECOMPUTED;
    if (!operator_apply(s->scaled, checking ? accuracy : s->attempt->accuracy, columns, x, out))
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

static void normalise(struct solving *s, int64_t columns, const double *y) {
    memcpy(s->y, y, (size_t)(s->rows * columns) * sizeof *y);
    column_norms(s->ctx, s->rows, columns, s->y, s->energies);
    basis_project(&s->basis, 2, columns, s->y, s->y_along);
    column_norms(s->ctx, s->rows, columns, s->y, s->norms);
    for (int64_t c = 0; c < columns; c++) {
        bool rounding = s->norms[c] <= 4e-16 * s->energies[c]; /* such as a constant's remainder */
        for (int64_t i = c * s->rows; i < (c + 1) * s->rows; i++)
            s->y[i] = rounding ? 0 : s->y[i] / s->norms[c];
    }
}

static void deliver(struct solving *s, int64_t first, int64_t columns,
                    struct linear_solution *solution) {
    double residuals[DIRECT_BLOCK];
    column_norms(s->ctx, s->rows, columns, s->r, residuals);
    for (int64_t c = 0; c < columns; c++) {
        double norm = s->norms[c];
        for (int64_t i = 0; i < s->rows; i++)
            solution->x[i + (first + c) * s->rows] *= norm;
        for (int64_t k = 0; solution->b && k < s->q; k++)
            solution->b[k + (first + c) * s->q] =
                s->y_along[k + c * s->q] - norm * s->fitted_along[k + c * s->q];
        if (solution->energies)
            solution->energies[first + c] = fmax(s->energies[c], 0) * norm * norm;
        if (solution->residuals)
            solution->residuals[first + c] = residuals[c];
        solution->effort.residual =
            isnan(residuals[c]) ? INFINITY : fmax(solution->effort.residual, residuals[c]);
    }
    if (solution->b)
        dense_solve_triangular('L', 'T', s->q, columns, s->basis.triangle, s->q,
                               solution->b + first * s->q, s->q);
}

static bool solve_block(struct solving *s, int64_t columns, double *x, struct cg_outcome *outcome) {
    const struct attempt *attempt = s->attempt;
    for (int64_t c = 0; !attempt->inverse && c < columns; c++)
        for (int64_t i = c * s->rows; i < (c + 1) * s->rows; i++)
            x[i] = s->norms[c] > 0 ? x[i] / s->norms[c] : 0;
    if (attempt->exact) {
        bool ok = (!s->inverse || operator_apply(s->inverse, EXACT, columns, s->y, x)) &&
                  apply(s, RECOMPUTED, columns, x, s->r);
        for (int64_t i = 0; ok && i < s->rows * columns; i++)
            s->r[i] = s->y[i] - s->r[i];
        return ok;
    }

    struct cg_problem problem = {.a = s->projected,
                                 .preconditioner = s->inverse,
                                 .b = s->y,
                                 .tolerance = attempt->tolerance,
                                 .trust = fmax(attempt->trust, 1e-12),
                                 .most = attempt->most,
                                 .overtime = attempt->overtime,
                                 .give_up_early = attempt->give_up_early,
                                 .checkpointed = true};
    return cg_solve(&problem, columns, x, s->r, outcome);
}

static bool create_operators(struct pool *pool, struct solving *s, bool *definite) {
    const struct linear_system *system = s->system;
    if (!basis_create(pool, s->rows, s->q, system->basis, &s->basis))
        return false;
    s->scaled = operator_scaled(pool, system->kernel, system->scale, NULL);
    s->projected = operator_from_product(pool, operator_layout(system->kernel), apply, s);
    if (s->attempt->inverse)
        s->inverse = operator_constrained(pool, s->attempt->inverse, &s->basis, NULL, definite);
    return agree(pool->ctx);
}

bool saddle_point_solve(const struct linear_system *system, const struct attempt *attempt,
                        int64_t columns, const double *y, struct linear_solution *solution,
                        enum cg_end *end) {
    struct pool pool = {.ctx = operator_context(system->kernel)};
    int64_t rows = operator_layout(system->kernel)->count;
    int64_t q = system->basis_count;
    int64_t width = block_width(attempt->exact, columns);
    struct solving s = {.system = system,
                        .attempt = attempt,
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
    for (int64_t first = 0; ok && *end == CG_CONVERGED && first < columns; first += width) {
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
