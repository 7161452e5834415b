/* An output written under a temporary name and renamed when whole, so that a failure leaves an
 * existing file as it was. "-", pipes and devices are written directly. Not collective. */
#ifndef MERCER_IO_ATOMIC_FILE_H
#define MERCER_IO_ATOMIC_FILE_H

#include "io/file_error.h"

#include <stdio.h>
#include <sys/stat.h>

struct atomic_file {
    context *ctx;
    char *path;
    char *target;    /* the path with its links followed */
    char *temporary; /* NULL when written directly; a library that wants a name may write to it */
    int lock;        /* a descriptor of the temporary, which shows other runs that it is in use */
    FILE *stream;
};

/* Is it a stream, where what was written cannot be taken back? */
bool is_written_directly(const char *path);

/* Could the file be written? Leaves nothing behind. Fails with MERCER_ERROR_RESOURCE. */
bool atomic_file_check(context *ctx, const char *path);

bool atomic_file_open(context *ctx, const char *path, struct atomic_file *file);

/* For a library that takes that lock itself as it writes to the temporary. */
void atomic_file_unlock(const struct atomic_file *file);

/* Flushes, syncs and renames, reporting any write error on the stream. Closes in every case. */
bool atomic_file_commit(struct atomic_file *file);

/* Closes and removes the temporary. Harmless on a zeroed or committed file. */
void atomic_file_discard(struct atomic_file *file);

bool same_inode(const struct stat *a, const struct stat *b);

/* Do two paths name one regular file, existing or yet to be made? */
bool same_file(const char *a, const char *b);

#endif
