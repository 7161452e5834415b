/* The data files, and their checksums. */
#include "checkpoint/store.h"

#include "core/collective.h"
#include "io/file_error.h"
#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Beside errno's values: a call that moved no bytes, as at the end of the file. */
enum { PART_ENDED = -1 };

static inline uint64_t hash_value(uint64_t bits, int64_t position) {
    bits += (uint64_t)(position + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return bits ^ bits >> 32;
}

static uint64_t checksum_doubles(int64_t position, const char *values, int64_t count) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, values + 8 * i, sizeof bits);
        sum += hash_value(bits, position + i);
    }
    return sum;
}

static uint64_t checksum_floats(int64_t position, const char *values, int64_t count) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, values + 4 * i, sizeof bits);
        sum += hash_value(bits, position + i);
    }
    return sum;
}

uint64_t checksum_values(int64_t position, const void *values, int64_t count, int64_t size) {
    if (size == sizeof(float))
        return checksum_floats(position, values, count);
    return checksum_doubles(position, values, count);
}

uint64_t checksum_across(context *ctx, uint64_t checksum) {
    MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UINT64_T, MPI_SUM, ctx->comm);
    return checksum;
}

json_t *checksum_to_json(uint64_t checksum) {
    return json_sprintf("%016" PRIx64, checksum);
}

static void discard_part(struct part *part) {
    if (part->descriptor >= 0)
        close(part->descriptor);
    if (part->store->pool.ctx->rank == 0)
        unlink(part->path);
}

bool part_create(struct store *store, int64_t size, struct part *part) {
    context *ctx = store->pool.ctx;
    part_name(store, store->next_file++, size, part);
    part->locking = ctx->ranks > 1;
    if (ctx->rank == 0) {
        temporary_track(store, part->path);
        unlink(part->path); /* a killed run's, whose last ranks may still be writing to it */
        part->descriptor = open(part->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (part->descriptor < 0)
            fail_to_write(ctx, part->path, errno);
    }
    if (!agree(ctx))
        return false;
    if (ctx->rank != 0)
        part->descriptor = open(part->path, O_WRONLY | O_CLOEXEC);
    if (part->descriptor < 0)
        fail_because(
            ctx, MERCER_REASON_FILE,
            "rank %d cannot open %s: %s; --checkpoint needs a directory that all nodes share",
            ctx->rank, part->path, strerror(errno));
    if (agree(ctx))
        return true;
    discard_part(part);
    return false;
}

bool part_open(struct store *store, const json_t *listing, int64_t size, struct part *part) {
    context *ctx = store->pool.ctx;
    part_name(store, json_field(listing, "file"), size, part);
    part->descriptor = open(part->path, O_RDONLY | O_CLOEXEC);
    if (part->descriptor < 0)
        fail(ctx, MERCER_ERROR_INPUT,
             "rank %d cannot read the checkpoint's file %s: %s; all nodes must share its directory",
             ctx->rank, part->path, strerror(errno));
    if (agree(ctx))
        return true;
    if (part->descriptor >= 0)
        close(part->descriptor);
    return false;
}

/* The bytes that a call moved. Notes its error, if it had one. */
static int64_t bytes_moved(struct part *part, ssize_t result) {
    if (result == 0)
        part->error = PART_ENDED;
    else if (result < 0 && errno != EINTR)
        part->error = errno;
    return max64(result, 0);
}

static bool lock_range(const struct part *part, short type, int64_t position, int64_t count) {
    struct flock range = {.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = position * part->size,
                          .l_len = count * part->size};
    return fcntl(part->descriptor, F_SETLK, &range) == 0;
}

/* An NFS client widens a write to whole pages, over what other nodes have put there, unless it
 * holds a lock on just that range or writes synchronously. The second is slower, and serves where
 * locks are refused. No two ranks want the same range. */
static void begin_write(struct part *part, int64_t position, int64_t count) {
    if (!part->locking || lock_range(part, F_WRLCK, position, count))
        return;
    int synchronous = open(part->path, O_WRONLY | O_DSYNC | O_CLOEXEC);
    if (synchronous < 0) {
        part->error = errno;
        return;
    }
    if (close(part->descriptor) != 0)
        part->error = errno;
    part->descriptor = synchronous;
    part->locking = false;
}

void part_write(struct part *part, int64_t position, const void *values, int64_t count) {
    if (count == 0 || part->error) /* a lock of no length would reach to the end of the file */
        return;
    begin_write(part, position, count);
    int64_t bytes = count * part->size;
    int64_t done = 0;
    while (done < bytes && !part->error) {
        ssize_t result = pwrite(part->descriptor, (const char *)values + done,
                                (size_t)(bytes - done), position * part->size + done);
        done += bytes_moved(part, result);
    }
    if (part->locking)
        lock_range(part, F_UNLCK, position, count);
    part->checksum += checksum_values(position, values, count, part->size);
}

void part_read(struct part *part, int64_t position, void *values, int64_t count) {
    int64_t bytes = count * part->size;
    int64_t done = 0;
    while (done < bytes && !part->error) {
        ssize_t result = pread(part->descriptor, (char *)values + done, (size_t)(bytes - done),
                               position * part->size + done);
        done += bytes_moved(part, result);
    }
    part->checksum += checksum_values(position, values, count, part->size);
}

json_t *part_finish(struct part *part, int64_t count) {
    context *ctx = part->store->pool.ctx;
    if (!part->error && fsync(part->descriptor) != 0 && errno != EINVAL)
        part->error = errno;
    /* Cached pages count against a job's memory. */
    posix_fadvise(part->descriptor, 0, 0, POSIX_FADV_DONTNEED);
    if (close(part->descriptor) != 0 && !part->error)
        part->error = errno;
    part->descriptor = -1;
    if (part->error)
        fail_to_write(ctx, part->path, part->error == PART_ENDED ? ENOSPC : part->error);
    if (!agree(ctx)) {
        discard_part(part);
        return NULL;
    }
    return json_pack("{s:I, s:I, s:o}", "file", (json_int_t)part->number, "bytes",
                     (json_int_t)count * part->size, "checksum",
                     checksum_to_json(checksum_across(ctx, part->checksum)));
}

bool part_verify(struct part *part, const json_t *listing) {
    context *ctx = part->store->pool.ctx;
    close(part->descriptor);
    if (part->error > 0)
        fail(ctx, MERCER_ERROR_INPUT, "cannot read the checkpoint's file %s: %s", part->path,
             strerror(part->error));
    if (!agree(ctx))
        return false;
    json_t *found = checksum_to_json(checksum_across(ctx, part->checksum));
    if (part->error || !json_equal(found, json_object_get(listing, "checksum")))
        store_damaged(part->store, part->path, "fails its checksum");
    json_decref(found);
    return agree(ctx);
}
