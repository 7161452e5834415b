#include "io/matrix/spool.h"

#include "core/collective.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { PIECE_BYTES = 4 << 20 };

struct spool spool_start(context *ctx, const char *name) {
    return (struct spool){
        .name = name, .pending = {.ctx = ctx}, .descriptor = -1, .held = {.ctx = ctx}};
}

static const char *scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        return "/tmp";
    return folder;
}

static int create_scratch(int64_t expected, char path[PATH_MAX]) {
    struct statvfs disk;
    if (statvfs(scratch_folder(), &disk) != 0 ||
        (double)disk.f_bavail * (double)disk.f_frsize < (double)expected)
        return -1;
    snprintf(path, PATH_MAX, "%s/mercer-matrix-XXXXXX", scratch_folder());
    return mkostemp(path, O_CLOEXEC);
}

/* Collective. The file loses its name as soon as the node's ranks have it open, so that it goes
 * with them however they end. */
static void place(struct spool *spool) {
    context *ctx = spool->held.ctx;
    char path[PATH_MAX] = "";
    int node_rank = 0;
    if (ctx->node_ranks > 1)
        MPI_Comm_rank(ctx->node, &node_rank);
    spool->placed = true;
    spool->writer = node_rank == 0;
    if (spool->writer)
        spool->descriptor = create_scratch(spool->expected, path);
    if (ctx->node_ranks > 1)
        MPI_Bcast(path, PATH_MAX, MPI_CHAR, 0, ctx->node);
    if (!spool->writer)
        spool->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool lacking = any_across(ctx, spool->descriptor < 0);
    if (spool->writer && spool->descriptor >= 0)
        unlink(path);
    if (lacking)
        warning(ctx,
                "ranks hold all of %s in memory, as %s cannot take a copy of it on every node; set "
                "TMPDIR to a folder with room, or save the matrix as .npy",
                spool->name, scratch_folder());
}

static bool write_all(const struct spool *spool, const char *bytes, size_t count) {
    while (count > 0) {
        ssize_t written = write(spool->descriptor, bytes, count);
        if (written < 0 && errno != EINTR)
            return fail_because(
                spool->held.ctx, MERCER_REASON_FILE,
                "cannot keep a copy of %s in %s: %s; set TMPDIR to a folder with room, or "
                "save the matrix as .npy",
                spool->name, scratch_folder(), strerror(errno));
        bytes += max64(written, 0);
        count -= (size_t)max64(written, 0);
    }
    return true;
}

/* Collective, with rank 0's `last`. A failure to store a piece comes to light with the next. */
static bool move_piece(struct spool *spool, bool last) {
    context *ctx = spool->held.ctx;
    struct buffer *piece = &spool->pending;
    struct {
        int64_t size, expected, last;
    } heading = {.size = (int64_t)piece->size, .expected = spool->expected, .last = last};
    broadcast(ctx, &heading, sizeof heading, 0);
    spool->expected = heading.expected;
    if (ctx->rank > 0)
        buffer_extend(piece, (size_t)heading.size);
    bool ok = agree(ctx);
    spool->finished = !ok || heading.last;
    if (!ok)
        return false;
    broadcast(ctx, piece->data, heading.size, 0);
    if (!spool->placed && !spool->finished)
        place(spool);
    if (spool->descriptor < 0 && piece->size > 0)
        buffer_append(&spool->held, piece->data, piece->size);
    else if (spool->writer)
        write_all(spool, piece->data, piece->size);
    piece->size = 0;
    return ctx->status == MERCER_OK;
}

bool spool_pass_on(struct spool *spool) {
    return spool->pending.size <= PIECE_BYTES || move_piece(spool, false);
}

bool spool_finish(struct spool *spool) {
    while (!spool->finished)
        move_piece(spool, true);
    buffer_release(&spool->pending);
    return agree(spool->held.ctx);
}
