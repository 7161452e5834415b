#include "core/route.h"

#include "core/collective.h"

#include <limits.h>
#include <string.h>

/* Wide arrays travel a few columns at a time, so that the buffers stay small. */
enum { COLUMN_BATCH = 16 };

static bool fits(context *ctx, int64_t count) {
    return count <= INT_MAX ||
           fail(ctx, MERCER_ERROR_RESOURCE,
                "one rank would exchange %lld items at once, more than MPI counts; use more ranks",
                (long long)count);
}

static int64_t fill_offsets(context *ctx, const int *counts, int *offsets) {
    int64_t total = 0;
    for (int rank = 0; rank < ctx->ranks; rank++) {
        if (!fits(ctx, total + counts[rank]))
            break;
        offsets[rank] = (int)total;
        total += counts[rank];
    }
    return total;
}

static bool allocate_counts(struct pool *pool, struct route *route) {
    int ranks = pool->ctx->ranks;
    route->wanted_counts = NEW(pool, ranks, int);
    route->wanted_offsets = NEW(pool, ranks, int);
    route->served_counts = NEW(pool, ranks, int);
    route->served_offsets = NEW(pool, ranks, int);
    return agree(pool->ctx);
}

static void exchange(const struct route *route, bool to_owners, size_t size, const void *sent,
                     void *received) {
    if (route->ctx->ranks == 1) {
        if (route->wanted > 0 && size > 0)
            memcpy(received, sent, (size_t)route->wanted * size);
        return;
    }
    MPI_Datatype item;
    MPI_Type_contiguous(narrow((int64_t)size), MPI_BYTE, &item);
    MPI_Type_commit(&item);
    if (to_owners)
        exchange_across(route->ctx, route->ctx->comm, item, sent, route->wanted_counts,
                        route->wanted_offsets, received, route->served_counts,
                        route->served_offsets);
    else
        exchange_across(route->ctx, route->ctx->comm, item, sent, route->served_counts,
                        route->served_offsets, received, route->wanted_counts,
                        route->wanted_offsets);
    MPI_Type_free(&item);
}

bool route_create(struct pool *pool, const struct layout *owners, int64_t count,
                  const int64_t *rows, struct route *route) {
    context *ctx = pool->ctx;
    *route = (struct route){.ctx = ctx, .owned = owners->count, .wanted = count};
    struct pool scratch = {.ctx = ctx};
    int64_t *requests = NEW(&scratch, count, int64_t);
    int *placed = NEW(&scratch, ctx->ranks, int);
    route->wanted_slots = NEW(pool, count, int64_t);
    fits(ctx, count);
    bool ok = allocate_counts(pool, route);
    if (ok) {
        for (int64_t i = 0; i < count; i++)
            route->wanted_counts[layout_owner(owners, ctx->ranks, rows[i])]++;
        fill_offsets(ctx, route->wanted_counts, route->wanted_offsets);
        for (int64_t i = 0; i < count; i++) {
            int owner = layout_owner(owners, ctx->ranks, rows[i]);
            int64_t position = route->wanted_offsets[owner] + placed[owner]++;
            route->wanted_slots[position] = i;
            requests[position] = rows[i] - owners->starts[owner];
        }
        count_traffic(ctx, ctx->comm, (double)ctx->ranks * sizeof(int));
        MPI_Alltoall(route->wanted_counts, 1, MPI_INT, route->served_counts, 1, MPI_INT, ctx->comm);
        route->served = fill_offsets(ctx, route->served_counts, route->served_offsets);
        route->served_rows = NEW(pool, route->served, int64_t);
        ok = agree(ctx);
    }
    if (ok)
        exchange(route, true, sizeof *requests, requests, route->served_rows);
    pool_release(&scratch);
    return ok;
}

bool route_create_run(struct pool *pool, const struct layout *owners, int64_t first, int64_t count,
                      struct route *route) {
    int64_t *rows = NEW(pool, count, int64_t);
    bool ok = agree(pool->ctx);
    for (int64_t i = 0; ok && i < count; i++)
        rows[i] = first + i;
    ok = ok && route_create(pool, owners, count, rows, route);
    pool_free(pool, rows);
    return ok;
}

bool route_create_to_ranks(struct pool *pool, int64_t count, const int64_t *ranks,
                           struct route *route) {
    struct layout one_each;
    if (!layout_from_count(pool, 1, &one_each) ||
        !route_create(pool, &one_each, count, ranks, route))
        return false;
    route->owned = route->served;
    for (int64_t i = 0; i < route->served; i++)
        route->served_rows[i] = i;
    return true;
}

enum { BUFFER_BYTES = 16 << 20 };

double route_buffer_bytes(int ranks, double bytes) {
    if (ranks == 1)
        return 0;
    return bytes < BUFFER_BYTES ? bytes : BUFFER_BYTES;
}

/* Long rows travel in slices, so that the buffers stay a small part of the data. */
static size_t slice_bytes(const struct route *route, size_t size) {
    enum { SHORTEST_SLICE = 64 };
    if (size <= SHORTEST_SLICE)
        return size;
    int64_t own = max64(1, max64(route->served, route->wanted));
    int64_t most = -first_across(route->ctx, -own); /* the largest on any rank */
    return (size_t)min64((int64_t)size, max64(SHORTEST_SLICE, BUFFER_BYTES / most));
}

static bool fetch_locally(const struct route *route, size_t size, const void *owned, void *wanted) {
    if (!agree(route->ctx))
        return false;
    for (size_t i = 0; size > 0 && i < (size_t)route->wanted; i++)
        memcpy((char *)wanted + (size_t)route->wanted_slots[i] * size,
               (const char *)owned + (size_t)route->served_rows[i] * size, size);
    return true;
}

bool route_fetch(const struct route *route, size_t size, const void *owned, void *wanted) {
    if (route->ctx->ranks == 1)
        return fetch_locally(route, size, owned, wanted);
    size_t slice = slice_bytes(route, size);
    struct pool pool = {.ctx = route->ctx};
    char *sent = pool_allocate(&pool, route->served, slice);
    char *received = pool_allocate(&pool, route->wanted, slice);
    bool ok = agree(route->ctx);
    for (size_t done = 0; ok && done < size; done += slice) {
        size_t part = size - done < slice ? size - done : slice;
        for (size_t i = 0; i < (size_t)route->served; i++)
            memcpy(sent + i * part,
                   (const char *)owned + (size_t)route->served_rows[i] * size + done, part);
        exchange(route, false, part, sent, received);
        for (size_t i = 0; i < (size_t)route->wanted; i++)
            memcpy((char *)wanted + (size_t)route->wanted_slots[i] * size + done,
                   received + i * part, part);
    }
    pool_release(&pool);
    return ok;
}

bool route_send(const struct route *route, size_t size, const void *wanted, void *served) {
    struct pool pool = {.ctx = route->ctx};
    char *sent = pool_allocate(&pool, route->wanted, size);
    bool ok = agree(route->ctx);
    for (size_t i = 0; ok && i < (size_t)route->wanted; i++)
        memcpy(sent + i * size, (const char *)wanted + (size_t)route->wanted_slots[i] * size, size);
    if (ok)
        exchange(route, true, size, sent, served);
    pool_release(&pool);
    return ok;
}

bool route_reply(const struct route *route, size_t size, const void *served, void *wanted) {
    struct pool pool = {.ctx = route->ctx};
    char *received = pool_allocate(&pool, route->wanted, size);
    bool ok = agree(route->ctx);
    if (ok)
        exchange(route, false, size, served, received);
    for (size_t i = 0; ok && i < (size_t)route->wanted; i++)
        memcpy((char *)wanted + (size_t)route->wanted_slots[i] * size, received + i * size, size);
    pool_release(&pool);
    return ok;
}

bool route_spread_kept(struct pool *pool, const struct layout *owners, const bool *keep,
                       int64_t *count, int64_t **rows) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t *kept = NEW(&scratch, owners->count, int64_t);
    int64_t own = 0;
    if (kept)
        for (int64_t i = 0; i < owners->count; i++)
            if (!keep || keep[i])
                kept[own++] = owners->first + i;
    struct layout held;
    struct layout even = {0};
    struct route route;
    bool ok = layout_from_count(&scratch, own, &held) && layout_even(&scratch, held.total, &even);
    *count = even.count;
    *rows = NEW(pool, even.count, int64_t);
    ok = ok && route_create_run(&scratch, &held, even.first, even.count, &route) &&
         route_fetch(&route, sizeof *kept, kept, *rows);
    pool_release(&scratch);
    return ok;
}

/* Turns counts of rows per rank into counts of items, and returns their total. */
static int64_t count_items(context *ctx, const int *row_counts, const int64_t *rows,
                           const int64_t *starts, int *counts, int *offsets) {
    for (int rank = 0; rank < ctx->ranks; rank++) {
        int64_t items = 0;
        for (int i = 0; i < row_counts[rank]; i++, rows++)
            items += starts[*rows + 1] - starts[*rows];
        counts[rank] = fits(ctx, items) ? (int)items : 0;
    }
    return fill_offsets(ctx, counts, offsets);
}

bool route_fetch_ragged(const struct route *route, struct pool *pool, size_t size,
                        const int64_t *starts, const void *items, int64_t **wanted_starts,
                        void **wanted_items) {
    context *ctx = route->ctx;
    struct pool scratch = {.ctx = ctx};
    struct route flat = {.ctx = ctx};
    int64_t *lengths = NEW(&scratch, route->owned, int64_t);
    int64_t *ends = *wanted_starts = NEW(pool, route->wanted + 1, int64_t);
    if (lengths)
        for (int64_t i = 0; i < route->owned; i++)
            lengths[i] = starts[i + 1] - starts[i];
    bool ok =
        allocate_counts(&scratch, &flat) && route_fetch(route, sizeof *lengths, lengths, ends + 1);
    char *sent = NULL;
    char *received = NULL;
    if (ok) {
        for (int64_t i = 0; i < route->wanted; i++)
            ends[i + 1] += ends[i];
        flat.served = count_items(ctx, route->served_counts, route->served_rows, starts,
                                  flat.served_counts, flat.served_offsets);
        flat.wanted = count_items(ctx, route->wanted_counts, route->wanted_slots, ends,
                                  flat.wanted_counts, flat.wanted_offsets);
        sent = pool_allocate(&scratch, flat.served, size);
        received = pool_allocate(&scratch, flat.wanted, size);
        *wanted_items = pool_allocate(pool, flat.wanted, size);
        ok = agree(ctx);
    }
    if (ok) {
        char *next = sent;
        for (int64_t i = 0; i < route->served; i++) {
            int64_t row = route->served_rows[i];
            if (lengths[row] > 0)
                next = mempcpy(next, (const char *)items + (size_t)starts[row] * size,
                               (size_t)lengths[row] * size);
        }
        exchange(&flat, false, size, sent, received);
        for (int64_t i = 0; i < route->wanted; i++) {
            int64_t slot = route->wanted_slots[i];
            size_t bytes = (size_t)(ends[slot + 1] - ends[slot]) * size;
            memcpy((char *)*wanted_items + (size_t)ends[slot] * size, received, bytes);
            received += bytes;
        }
    }
    pool_release(&scratch);
    return ok;
}

/* The rows that travel, in an array with `stride` rows to a column. */
struct route_end {
    int64_t count, stride;
    const int64_t *rows;
};

static bool move_columns(const struct route *route, bool to_owners, int64_t columns,
                         const double *from, double *to) {
    struct route_end owner = {
        .count = route->served, .stride = route->owned, .rows = route->served_rows};
    struct route_end asker = {
        .count = route->wanted, .stride = route->wanted, .rows = route->wanted_slots};
    struct route_end sender = to_owners ? asker : owner;
    struct route_end receiver = to_owners ? owner : asker;
    struct pool pool = {.ctx = route->ctx};
    double *sent = NEW(&pool, min64(columns, COLUMN_BATCH) * sender.count, double);
    double *received = NEW(&pool, min64(columns, COLUMN_BATCH) * receiver.count, double);
    bool ok = agree(route->ctx);
    for (int64_t first = 0; ok && first < columns; first += COLUMN_BATCH) {
        int64_t width = min64(COLUMN_BATCH, columns - first);
        for (int64_t i = 0; i < sender.count; i++)
            for (int64_t j = 0; j < width; j++)
                sent[i * width + j] = from[sender.rows[i] + (first + j) * sender.stride];
        exchange(route, to_owners, (size_t)width * sizeof(double), sent, received);
        for (int64_t i = 0; i < receiver.count; i++)
            for (int64_t j = 0; j < width; j++) {
                double *target = &to[receiver.rows[i] + (first + j) * receiver.stride];
                if (to_owners)
                    *target += received[i * width + j];
                else
                    *target = received[i * width + j];
            }
    }
    pool_release(&pool);
    return ok;
}

bool route_fetch_columns(const struct route *route, int64_t columns, const double *owned,
                         double *wanted) {
    return move_columns(route, false, columns, owned, wanted);
}

bool route_add_back(const struct route *route, int64_t columns, const double *wanted,
                    double *owned) {
    return move_columns(route, true, columns, wanted, owned);
}
