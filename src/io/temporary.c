#include "io/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TRACKED = 64, MOST_ATTEMPTS = 1000 };

/* A file that finds no place here is left for the next run to remove. */
static struct {
    _Atomic(const void *) owner;
    _Atomic(char *) path;
} tracked[MOST_TRACKED];

void temporary_track(const void *owner, const char *path) {
    for (int i = 0; i < MOST_TRACKED; i++) {
        const void *none = NULL;
        if (atomic_compare_exchange_strong(&tracked[i].owner, &none, owner)) {
            tracked[i].path = strdup(path);
            return;
        }
    }
}

void temporary_forget(const void *owner) {
    if (!owner)
        return;
    for (int i = 0; i < MOST_TRACKED; i++)
        if (tracked[i].owner == owner) {
            free(atomic_exchange(&tracked[i].path, NULL));
            tracked[i].owner = NULL;
        }
}

void temporaries_remove(void) {
    for (int i = 0; i < MOST_TRACKED; i++) {
        const char *path = tracked[i].path;
        if (path)
            unlink(path);
    }
}

int directory_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

char *directory_of(const char *path) {
    int length = directory_length(path);
    if (length == 0)
        return strdup(".");
    return strndup(path, (size_t)length);
}

enum lock_result lock_file(int descriptor, const char *path) {
    struct stat opened, named;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? LOCK_BUSY : LOCK_UNSUPPORTED;
    bool still_named =
        fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
    return still_named ? LOCK_TAKEN : LOCK_BUSY;
}

/* What follows the stem in a temporary's name: "PID-ATTEMPT.tmp". */
static bool is_ending(const char *text) {
    size_t process_digits = strspn(text, "0123456789");
    if (process_digits == 0 || text[process_digits] != '-')
        return false;
    const char *attempt = text + process_digits + 1;
    size_t attempt_digits = strspn(attempt, "0123456789");
    return attempt_digits > 0 && strcmp(attempt + attempt_digits, ".tmp") == 0;
}

/* NFS locks only what is open for writing. */
static void remove_if_abandoned(const char *stem, const char *ending) {
    char *path = NULL;
    if (asprintf(&path, "%s%s", stem, ending) < 0)
        return;
    int descriptor = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) {
        if (lock_file(descriptor, path) == LOCK_TAKEN)
            unlink(path);
        close(descriptor);
    }
    free(path);
}

static void remove_abandoned(const char *stem) {
    const char *start = stem + directory_length(stem);
    size_t length = strlen(start);
    char *folder = directory_of(stem);
    if (!folder)
        return;
    DIR *listing = opendir(folder);
    free(folder);
    if (!listing)
        return;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (strncmp(entry->d_name, start, length) == 0 && is_ending(entry->d_name + length))
            remove_if_abandoned(stem, entry->d_name + length);
    closedir(listing);
}

/* mkstemp() would ignore the umask, which a threaded program cannot safely read. */
static int create_locked(const char *name, mode_t mode) {
    temporary_track(name, name);
    int descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0 && lock_file(descriptor, name) != LOCK_BUSY)
        return descriptor;
    int error = errno;
    if (descriptor >= 0) {
        close(descriptor);
        error = EEXIST; /* another run has taken it for abandoned */
    }
    temporary_forget(name);
    errno = error;
    return -1;
}

int temporary_create(const char *target, mode_t mode, char **name) {
    int kept = directory_length(target);
    char *stem = NULL;
    if (asprintf(&stem, "%.*s.%.100s.", kept, target, target + kept) < 0)
        return -1;
    remove_abandoned(stem);
    int descriptor = -1;
    int error = EEXIST;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        char *candidate = NULL;
        if (asprintf(&candidate, "%s%ld-%d.tmp", stem, (long)getpid(), attempt) < 0) {
            error = ENOMEM;
            break;
        }
        descriptor = create_locked(candidate, mode);
        error = errno;
        if (descriptor >= 0) {
            *name = candidate;
            break;
        }
        free(candidate);
        if (error != EEXIST)
            break;
    }
    free(stem);
    errno = error;
    return descriptor;
}
