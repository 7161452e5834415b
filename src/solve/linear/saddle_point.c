/* With H = Q R and P = I - Q Q^T, the system is P A x = P y on the x with Q^T x = 0, and then
 * b = R^-1 Q^T (y - A x). An inverse M of A becomes one of that system as
 * M - M Q (Q^T M Q)^-1 (M Q)^T. */
#include "solve/linear/saddle_point.h"

#include "core/collective.h"
#include "linalg/dense.h"

#include <math.h>
#include <string.h>

enum { DIRECT_BLOCK = 512 };

struct solving {
    const struct linear_system *system;
    const struct attempt *attempt;
    context *ctx;
    int64_t rows, q;
    double *basis, *triangle; /* Q, and R^T */
    double *inverted, *schur; /* M Q, and the Cholesky factor of Q^T M Q */
    double *small;            /* q x a block of columns */
    double *y, *y_along, *r;  /* the block's P y with norm 1, its Q^T y, and the residual */
    double *norms, *energies; /* of P y; and x^T S K S x */
    double *fitted_along;     /* Q^T A x */
};

static int64_t block_width(bool exact, int64_t columns) {
    return min64(columns, exact ? DIRECT_BLOCK : CG_BLOCK);
}

double saddle_point_bytes(const struct gram *gram, int64_t columns) {
    double sides = (double)(gram->rows.count + gram->columns.count);
    return cg_workspace_bytes(gram->layout->count, columns) +
           (double)block_width(true, columns) * (2 * (double)gram->layout->count + 3 * sides) *
               sizeof(double);
}

/* Removes the part along the first `count` columns of Q, and leaves its coefficients in `along`. */
static void project(const struct solving *s, int64_t count, int64_t columns, double *vectors,
                    double *along) {
    if (count == 0)
        return;
    inner_products(s->ctx, s->rows, count, s->basis, columns, vectors, along);
    dense_multiply("NN", s->rows, columns, count, -1, s->basis, s->rows, along, count, 1, vectors,
                   s->rows);
}

/* Twice, so that what is left is orthogonal even where it is a tiny part of the whole. */
static void project_twice(const struct solving *s, int64_t count, int64_t columns, double *vectors,
                          double *along) {
    project(s, count, columns, vectors, along);
    project(s, count, columns, vectors, s->small);
    for (int64_t i = 0; i < count * columns; i++)
        along[i] += s->small[i];
}

static bool orthonormalise_basis(struct solving *s) {
    for (int64_t j = 0; j < s->q; j++) {
        double *column = s->basis + j * s->rows;
        double before = 0;
        double after = 0;
        memcpy(column, s->system->basis + j * s->rows, (size_t)s->rows * sizeof *column);
        column_norms(s->ctx, s->rows, 1, column, &before);
        project_twice(s, j, 1, column, s->schur);
        column_norms(s->ctx, s->rows, 1, column, &after);
        if (!(after > 1e-13 * before))
            return fail(s->ctx, MERCER_ERROR_NUMERICAL,
                        "the constant and the trend's columns are linearly dependent on these "
                        "rows; leave one out");
        for (int64_t i = 0; i < s->rows; i++)
            column[i] /= after;
        for (int64_t k = 0; k <= j; k++)
            s->triangle[j + k * s->q] = k < j ? s->schur[k] : after;
    }
    return true;
}

static bool invert_basis(struct solving *s, enum cg_end *end) {
    if (s->q == 0 || !s->attempt->inverse)
        return true;
    if (!s->attempt->inverse(s->attempt->state, s->q, s->basis, s->inverted))
        return false;
    inner_products(s->ctx, s->rows, s->q, s->basis, s->q, s->inverted, s->schur);
    if (any_across(s->ctx, !dense_cholesky(s->q, s->schur, s->q)))
        *end = CG_INDEFINITE;
    return true;
}

static bool precondition(void *state, int64_t columns, const double *in, double *out) {
    const struct solving *s = state;
    if (!s->attempt->inverse(s->attempt->state, columns, in, out))
        return false;
    if (s->q > 0) {
        inner_products(s->ctx, s->rows, s->q, s->basis, columns, out, s->small);
        dense_cholesky_solve(s->q, columns, s->schur, s->q, s->small, s->q);
        dense_multiply("NN", s->rows, columns, s->q, -1, s->inverted, s->rows, s->small, s->q, 1,
                       out, s->rows);
    }
    return true;
}

static bool apply(void *state, int64_t columns, const double *in, double *out) {
    const struct solving *s = state;
    if (!gram_apply(s->system->gram, s->system->form, s->attempt->accuracy, columns, in, out))
        return false;
    project(s, s->q, columns, out, s->small);
    return true;
}

static bool residual(void *state, int64_t columns, const double *x, double *r) {
    const struct solving *s = state;
    struct gram_form form = s->system->form;
    if (!gram_apply(s->system->gram, (struct gram_form){.scale = form.scale}, RECOMPUTED, columns,
                    x, r))
        return false;
    for (int64_t c = 0; c < columns; c++) {
        s->energies[c] = 0;
        for (int64_t i = 0, at = c * s->rows; i < s->rows; i++, at++) {
            s->energies[c] += x[at] * r[at];
            r[at] += form.shift ? form.shift[i] * x[at] : 0;
        }
    }
    sum_across(s->ctx, s->energies, columns);
    project_twice(s, s->q, columns, r, s->fitted_along);
    for (int64_t i = 0; i < s->rows * columns; i++)
        r[i] = s->y[i] - r[i];
    return true;
}

static void normalise(struct solving *s, int64_t columns, const double *y) {
    memcpy(s->y, y, (size_t)(s->rows * columns) * sizeof *y);
    column_norms(s->ctx, s->rows, columns, s->y, s->energies);
    project_twice(s, s->q, columns, s->y, s->y_along);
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
        solution->residual = fmax(solution->residual, residuals[c]);
    }
    if (solution->b)
        dense_solve_triangular('L', 'T', s->q, columns, s->triangle, s->q,
                               solution->b + first * s->q, s->q);
}

static bool solve_block(struct solving *s, int64_t columns, double *x, struct cg_outcome *outcome) {
    const struct attempt *attempt = s->attempt;
    for (int64_t c = 0; !attempt->inverse && c < columns; c++)
        for (int64_t i = c * s->rows; i < (c + 1) * s->rows; i++)
            x[i] = s->norms[c] > 0 ? x[i] / s->norms[c] : 0;
    if (attempt->exact)
        return (!attempt->inverse || precondition(s, columns, s->y, x)) &&
               residual(s, columns, x, s->r);
    memset(x, 0, (size_t)(s->rows * columns) * sizeof *x);
    memcpy(s->r, s->y, (size_t)(s->rows * columns) * sizeof *x);
    const struct gram *gram = s->system->gram;
    bool rounded = attempt->accuracy == AS_STORED && gram->store_precision == SINGLE;
    struct cg_problem problem = {.ctx = s->ctx,
                                 .rows = s->rows,
                                 .layout = gram->layout,
                                 .state = s,
                                 .apply = apply,
                                 .precondition = precondition,
                                 .residual = residual,
                                 .tolerance = attempt->tolerance,
                                 .trust = rounded ? 1e-4 : 1e-12,
                                 .most = attempt->most,
                                 .give_up_early = attempt->give_up_early};
    return cg_solve(&problem, columns, x, s->r, outcome);
}

bool saddle_point_solve(const struct linear_system *system, const struct attempt *attempt,
                        int64_t columns, const double *y, struct linear_solution *solution,
                        enum cg_end *end) {
    struct pool pool = {.ctx = system->gram->ctx};
    int64_t rows = system->gram->layout->count;
    int64_t q = system->basis_count;
    int64_t width = block_width(attempt->exact, columns);
    struct solving s = {.system = system,
                        .attempt = attempt,
                        .ctx = pool.ctx,
                        .rows = rows,
                        .q = q,
                        .basis = NEW(&pool, q * rows, double),
                        .triangle = NEW(&pool, q * q, double),
                        .inverted = NEW(&pool, q * rows, double),
                        .schur = NEW(&pool, q * q, double),
                        .small = NEW(&pool, q * width, double),
                        .y = NEW(&pool, width * rows, double),
                        .y_along = NEW(&pool, q * width, double),
                        .r = NEW(&pool, width * rows, double),
                        .norms = NEW(&pool, width, double),
                        .energies = NEW(&pool, width, double),
                        .fitted_along = NEW(&pool, q * width, double)};
    *end = CG_CONVERGED;
    solution->iterations = 0;
    solution->residual = 0;
    bool ok = agree(pool.ctx) && orthonormalise_basis(&s) && invert_basis(&s, end);
    for (int64_t first = 0; ok && *end == CG_CONVERGED && first < columns; first += width) {
        int64_t count = min64(width, columns - first);
        struct cg_outcome outcome = {0};
        normalise(&s, count, y + first * rows);
        ok = solve_block(&s, count, solution->x + first * rows, &outcome);
        if (ok)
            deliver(&s, first, count, solution);
        *end = outcome.end;
        solution->iterations = max64(solution->iterations, outcome.iterations);
    }
    pool_release(&pool);
    return ok;
}
