/* With L L^T the free rows' matrix and z = L^T d, the best move d is the projection of L^-1 r onto
 * the constraints. It is followed to the first bound, which becomes one more constraint, and so on;
 * each costs two triangular solves. */
#include "solve/qp/newton.h"

#include "linalg/dense.h"

#include <math.h>
#include <string.h>

/* Relative to the diagonal. It lets a singular matrix be factored, and only bends the direction. */
static const double damping = 1e-11;

/* The face of the box on which the free rows move. */
struct face {
    struct qp_block *block;
    int64_t count, constraints;
    int64_t *rows;  /* the free ones, in the block */
    bool *held;     /* at a bound that it has met */
    double *factor; /* L */
    double *basis;  /* of the constraints on z, orthonormal */
    double *z, *direction;
    double *values, *bottom, *top;
};

/* Twice, as once loses orthogonality. Overwrites the direction. */
static void project(struct face *face, double *vector) {
    int64_t n = face->count;
    int64_t m = face->constraints;
    if (m == 0)
        return;
    for (int pass = 0; pass < 2; pass++) {
        dense_multiply("TN", m, 1, n, 1, face->basis, n, vector, n, 0, face->direction, n);
        dense_multiply("NN", n, 1, m, -1, face->basis, n, face->direction, n, 1, vector, n);
    }
}

/* Keeps one coefficient where it is from now on; for -1, their sum. */
static void constrain(struct face *face, int64_t row) {
    int64_t n = face->count;
    double *normal = face->basis + face->constraints * n;
    for (int64_t i = 0; i < n; i++)
        normal[i] = row < 0 || i == row;
    dense_solve_triangular('L', 'N', n, 1, face->factor, n, normal, n);
    project(face, normal);
    double square = 0;
    dense_multiply("TN", 1, 1, n, 1, normal, n, normal, n, 0, &square, 1);
    double length = sqrt(square);
    for (int64_t i = 0; i < n; i++)
        normal[i] /= length;
    face->constraints++;
    project(face, face->z);
}

static bool factor(struct face *face) {
    const struct qp_block *block = face->block;
    int64_t n = face->count;
    double largest = 0;
    for (int64_t j = 0; j < n; j++)
        largest = fmax(largest, block->diagonal[face->rows[j]]);
    for (int64_t j = 0; j < n; j++) {
        int64_t row = face->rows[j];
        double value = block->values[row];
        face->values[j] = value;
        face->top[j] = rise_limit(value, block->upper[row], block->epsilon);
        face->bottom[j] = fall_limit(value, block->lower[row], block->epsilon);
        face->z[j] = block->residuals[row] + block->rise[row];
        for (int64_t i = j; i < n; i++)
            face->factor[i + j * n] = block->matrix[face->rows[i] + row * block->stride];
        face->factor[j + j * n] += damping * largest;
    }
    return dense_cholesky(n, face->factor, n);
}

static double limit_ahead(const struct face *face, int64_t i) {
    return face->direction[i] > 0 ? face->top[i] : face->bottom[i];
}

/* Returns the row whose bound ends the move, or -1 at the optimum. */
static int64_t advance(struct face *face) {
    int64_t n = face->count;
    double *direction = face->direction;
    memcpy(direction, face->z, (size_t)n * sizeof *direction);
    dense_solve_triangular('L', 'T', n, 1, face->factor, n, direction, n);
    double step = 1;
    int64_t blocking = -1;
    for (int64_t i = 0; i < n; i++) {
        double room = limit_ahead(face, i) - face->values[i];
        if (!face->held[i] && fabs(room) < step * fabs(direction[i])) {
            step = room / direction[i];
            blocking = i;
        }
    }
    for (int64_t i = 0; i < n; i++) {
        double moved = face->values[i] + step * direction[i];
        if (!face->held[i])
            face->values[i] = fmin(fmax(moved, face->bottom[i]), face->top[i]);
        face->z[i] *= 1 - step;
    }
    if (blocking >= 0) {
        face->values[blocking] = limit_ahead(face, blocking);
        face->held[blocking] = true;
    }
    return blocking;
}

/* Gives what rounding added to the sum to the coefficient with most room. */
static bool restore_sum(struct face *face) {
    double excess = 0;
    double most = 0;
    int64_t roomiest = 0;
    for (int64_t i = 0; i < face->count; i++) {
        double room = fmin(face->top[i] - face->values[i], face->values[i] - face->bottom[i]);
        excess += face->values[i] - face->block->values[face->rows[i]];
        if (room > most) {
            roomiest = i;
            most = room;
        }
    }
    face->values[roomiest] -= excess;
    return fabs(excess) <= most;
}

/* `change` is zeros, one for each row of the block. */
static void accept_if_better(const struct face *face, double *change) {
    struct qp_block *block = face->block;
    for (int64_t j = 0; j < face->count; j++) {
        const double *column = block->matrix + face->rows[j] * block->stride;
        double step = face->values[j] - block->values[face->rows[j]];
        for (int64_t i = 0; i < block->count; i++)
            change[i] += step * column[i];
    }
    double decrease = 0;
    for (int64_t j = 0; j < face->count; j++) {
        int64_t row = face->rows[j];
        decrease += (face->values[j] - block->values[row]) *
                    (block->residuals[row] + block->rise[row] - change[row] / 2);
    }
    if (!(decrease > 0))
        return;
    for (int64_t j = 0; j < face->count; j++)
        block->values[face->rows[j]] = face->values[j];
    for (int64_t i = 0; i < block->count; i++)
        block->residuals[i] -= change[i];
}

static void descend(struct face *face, double *change) {
    if (face->count < 3 || !factor(face))
        return;
    dense_solve_triangular('L', 'N', face->count, 1, face->factor, face->count, face->z,
                           face->count);
    int64_t blocking = -1;
    do {
        constrain(face, blocking);
        blocking = advance(face);
    } while (blocking >= 0 && face->constraints + 1 < face->count);
    if (restore_sum(face))
        accept_if_better(face, change);
}

bool qp_block_newton(context *ctx, struct qp_block *block) {
    struct pool pool = {.ctx = ctx};
    struct face face = {.block = block, .rows = NEW(&pool, block->count, int64_t)};
    if (!face.rows)
        return false;
    for (int64_t i = 0; i < block->count; i++)
        if (is_free(block->values[i], block->lower[i], block->upper[i], block->epsilon))
            face.rows[face.count++] = i;
    int64_t n = face.count;
    double *space = NEW(&pool, (2 * n + 5) * n + block->count, double);
    face.held = NEW(&pool, n, bool);
    bool ok = space && face.held;
    if (ok) {
        face.factor = space;
        face.basis = face.factor + n * n;
        face.z = face.basis + n * n;
        face.direction = face.z + n;
        face.values = face.direction + n;
        face.bottom = face.values + n;
        face.top = face.bottom + n;
        descend(&face, face.top + n);
    }
    pool_release(&pool);
    return ok;
}
