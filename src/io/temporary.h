/* Files that must not outlast the run. Not collective. */
#ifndef MERCER_IO_TEMPORARY_H
#define MERCER_IO_TEMPORARY_H

#include <sys/types.h>

/* Lists a file, which may be yet to be made, for temporaries_remove(). */
void temporary_track(const void *owner, const char *path);

/* Takes an owner's files off that list, and leaves them where they are. */
void temporary_forget(const void *owner);

/* Removes all that are listed. Safe in a signal handler on the thread that lists them. */
void temporaries_remove(void);

/* Creates a hidden file beside `target` and tracks it, with `*name` for its owner. It stays locked
 * while the descriptor or a duplicate is open, which tells it from those that killed runs left for
 * the same target; those are removed. Returns the descriptor, or -1 with errno. */
int temporary_create(const char *target, mode_t mode, char **name);

/* The length of a path's directory part, with its slash. */
int directory_length(const char *path);

/* That part, or "." if there is none. The caller frees it. NULL without memory. */
char *directory_of(const char *path);

enum lock_result {
    LOCK_TAKEN,
    LOCK_BUSY,       /* another has it, or has removed the file since */
    LOCK_UNSUPPORTED /* by the file system */
};

/* Locks a file that has been opened by this path, without waiting. */
enum lock_result lock_file(int descriptor, const char *path);

#endif
