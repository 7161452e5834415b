#include "solve/linear/preconditioner/conditional_variance.h"

#include "core/collective.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>

enum { PROBES = 16, FEW_NEIGHBOURS = 16, NEIGHBOURS = 128 };

struct neighbour {
    double closeness;
    int row; /* as MPI_DOUBLE_INT has it */
};

/* This rank's closest rows to a probe, best first, by 2 k(x, z) - k(x, x). One more ends the list.
 */
static void rank_neighbours(const struct layout *layout, int64_t probe, const double *column,
                            const double *selves, struct neighbour *best) {
    for (int k = 0; k <= NEIGHBOURS; k++)
        best[k] = (struct neighbour){-INFINITY, 0};
    for (int64_t i = 0; i < layout->count; i++) {
        struct neighbour next = {2 * column[i] - selves[i], narrow(layout->first + i)};
        if (next.row == probe || !(next.closeness > best[NEIGHBOURS - 1].closeness))
            continue;
        int k = NEIGHBOURS - 1;
        for (; k > 0 && next.closeness > best[k - 1].closeness; k--)
            best[k] = best[k - 1];
        best[k] = next;
    }
}

/* Each probe's group is its neighbours, nearest first, and then itself. */
static bool find_groups(struct pool *pool, struct linear_operator *kernel,
                        int64_t groups[][NEIGHBOURS + 1]) {
    const struct layout *layout = operator_layout(kernel);
    int64_t probes[PROBES];
    const struct neighbour *heads[PROBES];
    double *columns = NEW(pool, PROBES * layout->count, double);
    double *selves = NEW(pool, layout->count, double);
    struct neighbour *lists = NEW(pool, (NEIGHBOURS + 1) * PROBES, struct neighbour);
    for (int p = 0; p < PROBES; p++)
        groups[p][NEIGHBOURS] = probes[p] =
            shuffle_row(random_stream(pool->ctx->seed, "roughness"), layout->total, p);
    if (!agree(pool->ctx) || !operator_columns(kernel, PROBES, probes, columns) ||
        !operator_diagonal(kernel, selves))
        return false;
    for (int64_t p = 0; p < PROBES; p++) {
        heads[p] = lists + p * (NEIGHBOURS + 1);
        rank_neighbours(layout, probes[p], columns + p * layout->count, selves,
                        lists + p * (NEIGHBOURS + 1));
    }
    for (int k = 0; k < NEIGHBOURS; k++) {
        struct neighbour winners[PROBES];
        for (int p = 0; p < PROBES; p++)
            winners[p] = *heads[p];
        count_traffic(pool->ctx, pool->ctx->comm, sizeof winners);
        MPI_Allreduce(MPI_IN_PLACE, winners, PROBES, MPI_DOUBLE_INT, MPI_MAXLOC, pool->ctx->comm);
        for (int p = 0; p < PROBES; p++) {
            groups[p][k] = winners[p].row;
            heads[p] += layout_owns(layout, winners[p].row);
        }
    }
    return true;
}

/* The last row of the group's Cholesky factor holds what each further neighbour explains. What
 * eight times as many did to the rest is taken to happen twice more. */
static double extrapolated_share(double *block) {
    enum { ORDER = NEIGHBOURS + 1 };
    double variance = block[ORDER * ORDER - 1];
    for (int64_t i = 0; i < NEIGHBOURS; i++)
        block[i * (ORDER + 1)] *= 1 + 1e-10; /* neighbours may repeat */
    if (!dense_cholesky(ORDER, block, ORDER))
        return 0;
    double after_all = pow(block[ORDER * ORDER - 1], 2);
    double after_few = after_all;
    for (int64_t k = FEW_NEIGHBOURS; k < NEIGHBOURS; k++)
        after_few += pow(block[NEIGHBOURS + k * ORDER], 2);
    return after_all / variance * pow(after_all / after_few, 2);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

bool conditional_variance_share(struct linear_operator *kernel, double *share) {
    context *ctx = operator_context(kernel);
    int64_t n = operator_traits(kernel).order;
    *share = 0;
    if (n <= NEIGHBOURS || n > INT32_MAX)
        return true;
    struct pool pool = {.ctx = ctx};
    int64_t groups[PROBES][NEIGHBOURS + 1];
    double shares[PROBES] = {0};
    double *block = NEW(&pool, (NEIGHBOURS + 1) * (NEIGHBOURS + 1), double);
    bool ok = find_groups(&pool, kernel, groups);
    for (int first = 0; ok && first < PROBES; first += ctx->ranks) {
        int p = first + ctx->rank;
        ok = operator_block(kernel, p < PROBES ? NEIGHBOURS + 1 : 0, groups[p % PROBES], block);
        if (ok && p < PROBES)
            shares[p] = extrapolated_share(block);
    }
    sum_across(ctx, shares, PROBES);
    qsort(shares, PROBES, sizeof *shares, ascending);
    *share = shares[PROBES / 4];
    pool_release(&pool);
    return ok;
}
