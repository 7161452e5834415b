/* H = Q R by Gram-Schmidt, done twice. Solving A x = b for x orthogonal to Q, with multipliers for
 * that constraint, gives x = M b - M Q (Q^T M Q)^-1 Q^T M b, where M is the inverse of A. */
#include "operator/basis.h"

#include "core/collective.h"

#include <string.h>

enum { COLUMN_BATCH = 512 };

void basis_project(const struct basis *basis, int passes, int64_t columns, double *vectors,
                   double *along) {
    int64_t q = basis->count;
    int64_t n = basis->rows;
    if (q == 0)
        return;
    if (along)
        memset(along, 0, (size_t)(q * columns) * sizeof *along);
    for (int64_t first = 0; first < columns; first += COLUMN_BATCH) {
        int64_t width = min64(COLUMN_BATCH, columns - first);
        for (int pass = 0; pass < passes; pass++) {
            inner_products(basis->ctx, n, q, basis->vectors, width, vectors + first * n,
                           basis->scratch);
            dense_multiply("NN", n, width, q, -1, basis->vectors, n, basis->scratch, q, 1,
                           vectors + first * n, n);
            if (!along)
                continue;
            for (int64_t i = 0; i < q * width; i++)
                along[first * q + i] += basis->scratch[i];
        }
    }
}

/* With `kept`, dependent columns are marked there and passed over; without, they are an error. */
static bool orthonormalise(struct pool *pool, int64_t rows, int64_t count, const double *columns,
                           bool *kept, struct basis *basis) {
    *basis = (struct basis){.ctx = pool->ctx,
                            .rows = rows,
                            .vectors = NEW(pool, rows * count, double),
                            .triangle = NEW(pool, count * count, double),
                            .scratch = NEW(pool, count * COLUMN_BATCH, double)};
    double *along = NEW(pool, count, double);
    if (!agree(pool->ctx))
        return false;
    for (int64_t given = 0; given < count; given++) {
        int64_t j = basis->count;
        double *column = basis->vectors + j * rows;
        double before = 0;
        for (int64_t i = 0; i < rows; i++)
            column[i] = columns ? columns[i + given * rows] : 1;
        column_norms(pool->ctx, rows, 1, column, &before);
        basis_project(basis, 2, 1, column, along);
        column_norms(pool->ctx, rows, 1, column, &along[j]);
        bool independent = along[j] > 1e-13 * before;
        if (!independent && !kept)
            return fail_for(pool->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_DEPENDENT_BASIS));
        if (kept)
            kept[given] = independent;
        if (!independent)
            continue;
        for (int64_t i = 0; i < rows; i++)
            column[i] /= along[j];
        for (int64_t k = 0; k <= j; k++)
            basis->triangle[j + k * count] = along[k];
        basis->count++;
    }
    return true;
}

bool basis_create(struct pool *pool, int64_t rows, int64_t count, const double *columns,
                  struct basis *basis) {
    return orthonormalise(pool, rows, count, columns, NULL, basis);
}

bool basis_find_independent(context *ctx, int64_t rows, int64_t count, const double *columns,
                            bool *independent) {
    struct pool pool = {.ctx = ctx};
    bool ok = orthonormalise(&pool, rows, count, columns, independent, &(struct basis){0});
    pool_release(&pool);
    return ok;
}

struct constrained {
    struct linear_operator *inverse;
    const struct basis *basis;
    double *inverted, *schur; /* M Q, and the Cholesky factor of Q^T M Q */
};

/* The correction comes from Q^T M in and not from U^T in, so that it removes M's errors along Q
 * too. */
static bool apply_constrained(void *state, enum accuracy accuracy, int64_t columns,
                              const double *in, double *out) {
    const struct constrained *c = state;
    const struct basis *basis = c->basis;
    int64_t q = basis->count;
    int64_t n = basis->rows;
    if (!operator_apply(c->inverse, accuracy, columns, in, out))
        return false;
    for (int64_t first = 0; first < columns; first += COLUMN_BATCH) {
        int64_t width = min64(COLUMN_BATCH, columns - first);
        inner_products(basis->ctx, n, q, basis->vectors, width, out + first * n, basis->scratch);
        dense_cholesky_solve(q, width, c->schur, q, basis->scratch, q);
        dense_multiply("NN", n, width, q, -1, c->inverted, n, basis->scratch, q, 1, out + first * n,
                       n);
    }
    /* An approximate M leaves Q^T M Q symmetric only to its own rounding. */
    if (q > 1)
        basis_project(basis, 1, columns, out, NULL);
    return true;
}

struct linear_operator *operator_constrained(struct pool *pool, struct linear_operator *inverse,
                                             const struct basis *basis, double *correction,
                                             bool *definite) {
    int64_t q = basis->count;
    int64_t n = basis->rows;
    *definite = true;
    if (q == 0)
        return inverse;
    struct constrained *c = NEW(pool, 1, struct constrained);
    struct constrained made = {.inverse = inverse,
                               .basis = basis,
                               .inverted = NEW(pool, n * q, double),
                               .schur = NEW(pool, q * q, double)};
    if (!agree(pool->ctx) || !operator_apply(inverse, EXACT, q, basis->vectors, made.inverted))
        return NULL;
    *c = made;
    inner_products(pool->ctx, n, q, basis->vectors, q, c->inverted, c->schur);
    *definite = !any_across(pool->ctx, !dense_cholesky(q, c->schur, q));
    if (correction) {
        memcpy(correction, c->inverted, (size_t)(n * q) * sizeof *correction);
        dense_solve_triangular('R', 'T', n, q, c->schur, q, correction, n);
    }
    return operator_from_product(pool, operator_layout(inverse), apply_constrained, c);
}
