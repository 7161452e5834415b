/* For a few probe rows, the variance left given their 128 nearest neighbours is the last pivot of a
 * small Cholesky factor. Its fall from 16 neighbours to 128 is extrapolated to many more. */
#include "solve/linear/preconditioner/conditional_variance.h"

#include "core/collective.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>

enum { PROBES = 16, FEW_NEIGHBORS = 16, NEIGHBORS = 128 };

struct near_row {
    double closeness;
    int row; /* as MPI_DOUBLE_INT has it */
};

/* This rank's closest rows to a probe, by 2 k(x, z) - k(x, x): best first, and then a sentinel. */
static void find_nearest(const struct layout *layout, int64_t probe, const double *column,
                         const double *selves, struct near_row *best) {
    for (int k = 0; k <= NEIGHBORS; k++)
        best[k] = (struct near_row){.closeness = -INFINITY};
    for (int64_t i = 0; i < layout->count; i++) {
        struct near_row next = {.closeness = 2 * column[i] - selves[i],
                                .row = narrow(layout->first + i)};
        if (next.row == probe || !(next.closeness > best[NEIGHBORS - 1].closeness))
            continue;
        int k = NEIGHBORS - 1;
        while (k > 0 && next.closeness > best[k - 1].closeness) {
            best[k] = best[k - 1];
            k--;
        }
        best[k] = next;
    }
}

/* Each probe's group is its neighbours, nearest first, and then itself. */
static bool find_groups(struct pool *pool, struct linear_operator *kernel,
                        int64_t groups[][NEIGHBORS + 1]) {
    const struct layout *layout = operator_layout(kernel);
    int64_t probes[PROBES];
    const struct near_row *heads[PROBES];
    double *columns = NEW(pool, PROBES * layout->count, double);
    double *selves = NEW(pool, layout->count, double);
    struct near_row *lists = NEW(pool, (NEIGHBORS + 1) * PROBES, struct near_row);
    for (int p = 0; p < PROBES; p++) {
        probes[p] = shuffle_row(random_stream(pool->ctx->seed, "roughness"), layout->total, p);
        groups[p][NEIGHBORS] = probes[p];
    }
    if (!agree(pool->ctx) || !operator_columns(kernel, PROBES, probes, columns) ||
        !operator_diagonal(kernel, selves))
        return false;
    for (int64_t p = 0; p < PROBES; p++) {
        heads[p] = lists + p * (NEIGHBORS + 1);
        find_nearest(layout, probes[p], columns + p * layout->count, selves,
                     lists + p * (NEIGHBORS + 1));
    }
    for (int k = 0; k < NEIGHBORS; k++) {
        struct near_row winners[PROBES];
        for (int p = 0; p < PROBES; p++)
            winners[p] = *heads[p];
        count_traffic(pool->ctx, pool->ctx->comm, sizeof winners);
        MPI_Allreduce(MPI_IN_PLACE, winners, PROBES, MPI_DOUBLE_INT, MPI_MAXLOC, pool->ctx->comm);
        for (int p = 0; p < PROBES; p++) {
            groups[p][k] = winners[p].row;
            if (layout_owns(layout, winners[p].row))
                heads[p]++;
        }
    }
    return true;
}

/* The last row of the group's Cholesky factor holds what each further neighbour explains. What
 * eight times as many did to the rest is taken to happen twice more. */
static double extrapolated_share(double *block) {
    enum { ORDER = NEIGHBORS + 1 };
    double variance = block[ORDER * ORDER - 1];
    for (int64_t i = 0; i < NEIGHBORS; i++)
        block[i * (ORDER + 1)] *= 1 + 1e-10; /* neighbours may repeat */
    if (!dense_cholesky(ORDER, block, ORDER))
        return 0;
    double after_all = pow(block[ORDER * ORDER - 1], 2);
    double after_few = after_all;
    for (int64_t k = FEW_NEIGHBORS; k < NEIGHBORS; k++)
        after_few += pow(block[NEIGHBORS + k * ORDER], 2);
    return after_all / variance * pow(after_all / after_few, 2);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a;
    double y = *(const double *)b;
    return (x > y) - (x < y);
}

bool conditional_variance_share(struct linear_operator *kernel, double *share) {
    context *ctx = operator_context(kernel);
    int64_t n = operator_traits(kernel).order;
    *share = 0;
    if (n <= NEIGHBORS || n > INT32_MAX)
        return true;
    struct pool pool = {.ctx = ctx};
    int64_t groups[PROBES][NEIGHBORS + 1];
    double shares[PROBES] = {0};
    double *block = NEW(&pool, (NEIGHBORS + 1) * (NEIGHBORS + 1), double);
    bool ok = find_groups(&pool, kernel, groups);
    for (int first = 0; ok && first < PROBES; first += ctx->ranks) {
        int p = first + ctx->rank;
        ok = operator_block(kernel, p < PROBES ? NEIGHBORS + 1 : 0, groups[p % PROBES], block);
        if (ok && p < PROBES)
            shares[p] = extrapolated_share(block);
    }
    sum_across(ctx, shares, PROBES);
    qsort(shares, PROBES, sizeof *shares, ascending);
    *share = shares[PROBES / 4];
    pool_release(&pool);
    return ok;
}
