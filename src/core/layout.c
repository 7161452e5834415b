#include "core/layout.h"

#include "core/collective.h"

bool layout_from_count(struct pool *pool, int64_t count, struct layout *layout) {
    context *ctx = pool->ctx;
    int64_t *starts = NEW(pool, ctx->ranks + 1, int64_t);
    if (!agree(ctx))
        return false;
    count_traffic(ctx, ctx->comm, (double)ctx->ranks * sizeof count);
    MPI_Allgather(&count, 1, MPI_INT64_T, starts + 1, 1, MPI_INT64_T, ctx->comm);
    for (int rank = 0; rank < ctx->ranks; rank++)
        starts[rank + 1] += starts[rank];
    *layout = (struct layout){
        .total = starts[ctx->ranks], .first = starts[ctx->rank], .count = count, .starts = starts};
    return true;
}

bool layout_even(struct pool *pool, int64_t total, struct layout *layout) {
    const context *ctx = pool->ctx;
    return layout_from_count(pool, total / ctx->ranks + (ctx->rank < total % ctx->ranks), layout);
}

int layout_owner(const struct layout *layout, int ranks, int64_t row) {
    int low = 0;
    int high = ranks - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (layout->starts[middle + 1] <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
