/* Bytes that rank 0 makes in order, and that every rank then reads at will. A few megabytes are
 * kept by each rank. More go to one nameless file on each node, in TMPDIR. */
#ifndef MERCER_IO_MATRIX_SPOOL_H
#define MERCER_IO_MATRIX_SPOOL_H

#include "io/buffer.h"

struct spool {
    const char *name;      /* of what it holds, for messages */
    struct buffer pending; /* rank 0 appends here */
    int64_t expected;      /* and may say how many bytes there will be */

    /* The result, which the caller takes over: the file, or else the bytes. */
    int descriptor;
    struct buffer held;

    bool placed, writer, finished;
};

struct spool spool_start(context *ctx, const char *name);

/* Rank 0 alone, between its appends, while the others wait in spool_finish(). */
bool spool_pass_on(struct spool *spool);

/* Collective, also after a failure on rank 0. */
bool spool_finish(struct spool *spool);

#endif
