#include "core/collective.h"

/* MPI counts are int, and reductions may buffer a whole message. */
enum { CHUNK = 1 << 22 };

void count_traffic(context *ctx, MPI_Comm comm, double bytes) {
    if (ctx->ranks == 1)
        return;
    if (comm == ctx->comm)
        ctx->traffic.collectives++;
    ctx->traffic.bytes += bytes;
}

/* Each rank sends to the one `shift` ahead and hears from the one as far behind, a window of shifts
 * at a time. */
void exchange_across(context *ctx, MPI_Comm comm, MPI_Datatype item, const void *sent,
                     const int *sent_counts, const int *sent_offsets, void *received,
                     const int *received_counts, const int *received_offsets) {
    enum { WINDOW = 64, TAG = 1 };
    int rank = 0;
    int ranks = 0;
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    MPI_Type_get_extent(item, &lower, &extent);
    if (ranks > 1)
        ctx->traffic.exchanges++;
    for (int first = 0; first < ranks; first += WINDOW) {
        MPI_Request requests[2 * WINDOW];
        int pending = 0;
        for (int shift = first; shift < min64(ranks, first + WINDOW); shift++) {
            int from = (rank + ranks - shift) % ranks;
            int to = (rank + shift) % ranks;
            if (received_counts[from] > 0)
                MPI_Irecv((char *)received + received_offsets[from] * extent, received_counts[from],
                          item, from, TAG, comm, &requests[pending++]);
            if (sent_counts[to] > 0)
                MPI_Isend((const char *)sent + sent_offsets[to] * extent, sent_counts[to], item, to,
                          TAG, comm, &requests[pending++]);
            if (to != rank)
                ctx->traffic.bytes += (double)sent_counts[to] * (double)extent;
        }
        for (int k = 0; k < pending; k++)
            MPI_Wait(&requests[k], MPI_STATUS_IGNORE);
    }
}

static void reduce(context *ctx, double *values, int64_t count, MPI_Op operation) {
    if (ctx->ranks == 1)
        return;
    count_traffic(ctx, ctx->comm, (double)count * sizeof *values);
    for (int64_t done = 0; done < count; done += CHUNK)
        MPI_Allreduce(MPI_IN_PLACE, values + done, narrow(min64(CHUNK, count - done)), MPI_DOUBLE,
                      operation, ctx->comm);
}

void sum_across(context *ctx, double *values, int64_t count) {
    reduce(ctx, values, count, MPI_SUM);
}

void sum_before(context *ctx, double *values, int64_t count) {
    count_traffic(ctx, ctx->comm, (double)count * sizeof *values);
    if (ctx->ranks > 1)
        for (int64_t done = 0; done < count; done += CHUNK)
            MPI_Exscan(MPI_IN_PLACE, values + done, narrow(min64(CHUNK, count - done)), MPI_DOUBLE,
                       MPI_SUM, ctx->comm);
    if (ctx->rank == 0) /* MPI leaves its values undefined */
        for (int64_t i = 0; i < count; i++)
            values[i] = 0;
}

void max_across(context *ctx, double *values, int64_t count) {
    reduce(ctx, values, count, MPI_MAX);
}

void overlay_across(context *ctx, void *data, int64_t bytes) {
    if (ctx->ranks == 1)
        return;
    count_traffic(ctx, ctx->comm, (double)bytes);
    for (int64_t done = 0; done < bytes; done += CHUNK)
        MPI_Allreduce(MPI_IN_PLACE, (char *)data + done, narrow(min64(CHUNK, bytes - done)),
                      MPI_UNSIGNED_CHAR, MPI_BOR, ctx->comm);
}

void broadcast(context *ctx, void *data, int64_t bytes, int root) {
    if (ctx->ranks == 1)
        return;
    count_traffic(ctx, ctx->comm, (double)bytes);
    for (int64_t done = 0; done < bytes; done += CHUNK)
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
    count_traffic(ctx, ctx->comm, sizeof count);
    if (ctx->ranks > 1)
        MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_SUM, ctx->comm);
    return count;
}

int64_t first_across(context *ctx, int64_t index) {
    count_traffic(ctx, ctx->comm, sizeof index);
    if (ctx->ranks > 1)
        MPI_Allreduce(MPI_IN_PLACE, &index, 1, MPI_INT64_T, MPI_MIN, ctx->comm);
    return index;
}

bool any_across(context *ctx, bool value) {
    return count_across(ctx, value) > 0;
}
