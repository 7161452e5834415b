#include "core/collective.h"

/* MPI counts are int, and reductions may buffer a whole message. */
enum { CHUNK = 1 << 22 };

static void reduce(context *ctx, double *values, int64_t count, MPI_Op operation) {
    for (int64_t done = 0; done < count && ctx->ranks > 1; done += CHUNK)
        MPI_Allreduce(MPI_IN_PLACE, values + done, narrow(min64(CHUNK, count - done)), MPI_DOUBLE,
                      operation, ctx->comm);
}

void sum_across(context *ctx, double *values, int64_t count) {
    reduce(ctx, values, count, MPI_SUM);
}

void max_across(context *ctx, double *values, int64_t count) {
    reduce(ctx, values, count, MPI_MAX);
}

void broadcast(context *ctx, void *data, int64_t bytes, int root) {
    for (int64_t done = 0; done < bytes && ctx->ranks > 1; done += CHUNK)
        MPI_Bcast((char *)data + done, narrow(min64(CHUNK, bytes - done)), MPI_BYTE, root,
                  ctx->comm);
}

double total_across(context *ctx, double value) {
    sum_across(ctx, &value, 1);
    return value;
}

double largest_across(context *ctx, double value) {
    max_across(ctx, &value, 1);
    return value;
}

int64_t count_across(context *ctx, int64_t count) {
    if (ctx->ranks > 1)
        MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_SUM, ctx->comm);
    return count;
}

int64_t first_across(context *ctx, int64_t index) {
    if (ctx->ranks > 1)
        MPI_Allreduce(MPI_IN_PLACE, &index, 1, MPI_INT64_T, MPI_MIN, ctx->comm);
    return index;
}

bool any_across(context *ctx, bool value) {
    return count_across(ctx, value) > 0;
}
