/* A row's W is the Laplacian of a graph on the classes, whose edges weigh w p_c p_d. So the block
 * of M^T W M between two classes is minus the sum of that weight times m m^T over the rows, and a
 * class's own block is minus the sum of its others, without the cancellation in p - p^2.
 *
 * Once the classes part, most edges weigh next to nothing. For those, m m^T with m = (1, l) gives
 * way to its bound 2 diag(1, |l|^2 I), which costs nothing and keeps the preconditioner definite.
 */
#include "solve/newton/softmax_core.h"

#include <float.h>
#include <omp.h>
#include <string.h>

bool softmax_basis_create(struct newton *s, const struct tall *l, double unit,
                          struct softmax_basis *basis) {
    int64_t rank = 1 + tall_columns(l);
    basis->rank = rank;
    basis->rows = NEW(&s->pool, s->rows * rank, double);
    basis->lengths = NEW(&s->pool, s->rows, double);
    basis->chunks = NEW(&s->pool, s->width * rank * CORE_CHUNK_ROWS, double);
    if (!agree(s->ctx))
        return false;
    tall_copy_by_rows(l, basis->rows + 1, rank);
    for (int64_t i = 0; i < s->rows; i++) {
        double *row = basis->rows + i * rank;
        row[0] = 1;
        for (int64_t j = 1; j < rank; j++) {
            row[j] *= unit;
            basis->lengths[i] += row[j] * row[j];
        }
    }
    return true;
}

struct core_job {
    const struct newton *s;
    const struct softmax_basis *basis;
    int64_t rank, order;
    double negligible; /* an edge's weight times k(x, x), below which it is bounded */
    double *core;
};

static double *block_of(const struct core_job *job, int64_t c, int64_t d) {
    return job->core + (c + d * job->order) * job->rank;
}

/* The lower triangle of this rank's part of the block between the classes c > d. */
static void form_pair(const struct core_job *job, int64_t c, int64_t d) {
    const struct newton *s = job->s;
    const struct softmax_basis *basis = job->basis;
    int64_t rank = job->rank;
    double *block = block_of(job, c, d);
    double *chunk = basis->chunks + c * basis->rank * CORE_CHUNK_ROWS;
    double constant_bound = 0; /* what the bounded edges add to the first diagonal entry, */
    double factor_bound = 0;   /* and to the others */
    int64_t count = 0;         /* of rows in the chunk */
    for (int64_t i = 0; i < s->rows; i++) {
        double weight =
            s->weights[i] * s->curvatures[i + c * s->rows] * s->curvatures[i + d * s->rows];
        if (rank == 1) {
            constant_bound += weight;
        } else if (weight * fmax(basis->lengths[i], s->diagonal[i]) <= job->negligible) {
            constant_bound += weight * (basis->lengths[i] > 0 ? 2 : 1);
            factor_bound += 2 * weight * basis->lengths[i];
        } else {
            double root = sqrt(weight);
#pragma omp simd
            for (int64_t j = 0; j < rank; j++)
                chunk[j + count * rank] = root * basis->rows[j + i * basis->rank];
            count++;
        }
        if (count == CORE_CHUNK_ROWS || (count > 0 && i == s->rows - 1)) {
            dense_square_as(DOUBLE, 'N', rank, count, -1, chunk, rank, 1, block, job->order);
            count = 0;
        }
    }
    block[0] -= constant_bound;
    for (int64_t j = 1; j < rank; j++)
        block[j * (job->order + 1)] -= factor_bound;
}

/* Mirrors a block between two classes, and takes it from each one's own. */
static void complete_pair(const struct core_job *job, int64_t c, int64_t d) {
    int64_t order = job->order;
    double *block = block_of(job, c, d);
    for (int64_t j = 0; j < job->rank; j++)
        for (int64_t i = j; i < job->rank; i++) {
            double entry = block[i + j * order];
            block[j + i * order] = entry;
            block_of(job, c, c)[i + j * order] -= entry;
            block_of(job, d, d)[i + j * order] -= entry;
        }
}

/* A few classes leave the threads to the BLAS. */
static void form_core(const struct core_job *job) {
    int64_t classes = job->s->width;
    memset(job->core, 0, (size_t)(job->order * job->order) * sizeof *job->core);
#pragma omp parallel for schedule(dynamic) if (classes > 2 * omp_get_max_threads())
    for (int64_t c = classes - 1; c > 0; c--)
        for (int64_t d = 0; d < c; d++)
            form_pair(job, c, d);
    sum_across(job->s->ctx, job->core, job->order * job->order);
    for (int64_t c = 1; c < classes; c++)
        for (int64_t d = 0; d < c; d++)
            complete_pair(job, c, d);
}

/* The same constant for every class changes nothing, so the heaviest class's is held still. */
bool softmax_core_factor(const struct newton *s, const struct softmax_basis *basis, int64_t rank,
                         double ridge, double *core) {
    int64_t order = rank * s->width;
    double edges = (double)operator_traits(s->problem->kernel).order * (double)s->width;
    struct core_job job = {.s = s,
                           .basis = basis,
                           .rank = rank,
                           .order = order,
                           .negligible = ridge / edges,
                           .core = core};
    form_core(&job);
    double *heaviest = core; /* among the constants' diagonal entries */
    for (int64_t j = 0; j < order; j++) {
        double *entry = core + j * (order + 1);
        *entry *= 1 + 16 * DBL_EPSILON * (double)order;
        if (j % rank > 0)
            *entry += ridge;
        else if (*entry > *heaviest)
            heaviest = entry;
    }
    *heaviest *= 2;
    if (any_across(s->ctx, !dense_cholesky(order, core, order)))
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_SOFTMAX_SINGULAR));
    return true;
}
