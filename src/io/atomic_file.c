#include "io/atomic_file.h"

#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* Unlike realpath(), also follows a link to a file that is yet to be made. */
static char *follow_links(const char *path) {
    char *current = strdup(path);
    if (!current)
        return NULL;
    for (int depth = 0; depth < MOST_LINKS; depth++) {
        char link[PATH_MAX];
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length <= 0)
            return current;
        link[length] = '\0';
        char *next = NULL;
        int kept = link[0] == '/' ? 0 : directory_length(current);
        bool joined = asprintf(&next, "%.*s%s", kept, current, link) >= 0;
        free(current);
        if (!joined) {
            errno = ENOMEM;
            return NULL;
        }
        current = next;
    }
    free(current);
    errno = ELOOP;
    return NULL;
}

static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* A descriptor that the shell redirected to a regular file must not be replaced either. */
bool is_written_directly(const char *path) {
    struct stat status;
    return is_standard_output(path) || strcmp(path, "/dev/stderr") == 0 ||
           strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/self/fd/", 14) == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* The lock must outlast the stream, until the file has its name. */
static int create_temporary(struct atomic_file *file, mode_t mode) {
    file->lock = temporary_create(file->target, mode, &file->temporary);
    if (file->lock < 0)
        return -1;
    return fcntl(file->lock, F_DUPFD_CLOEXEC, 0);
}

static void release_temporary(struct atomic_file *file) {
    temporary_forget(file->temporary);
    close(file->lock);
    free(file->temporary);
    file->temporary = NULL;
}

void atomic_file_unlock(const struct atomic_file *file) {
    flock(file->lock, LOCK_UN);
}

static int open_replacement(struct atomic_file *file) {
    file->target = follow_links(file->path);
    if (!file->target)
        return -1;
    struct stat old;
    if (stat(file->target, &old) != 0) {
        if (errno != ENOENT || !file->target[0])
            return -1;
        return create_temporary(file, 0666);
    }
    if (S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return -1;
    }
    if (access(file->target, W_OK) != 0)
        return -1;
    int descriptor = create_temporary(file, 0600);
    if (descriptor >= 0) {
        /* The old group's rights must not pass to another group. */
        bool same_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                          fchown(descriptor, (uid_t)-1, old.st_gid) == 0;
        fchmod(descriptor, old.st_mode & (same_group ? 0777 : 0707));
    }
    return descriptor;
}

bool atomic_file_open(context *ctx, const char *path, struct atomic_file *file) {
    *file = (struct atomic_file){.ctx = ctx, .path = strdup(path)};
    if (!file->path)
        return fail_to_write(ctx, path, ENOMEM);
    if (is_standard_output(path)) {
        file->stream = stdout;
        return true;
    }
    int descriptor;
    if (is_written_directly(path))
        descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    else
        descriptor = open_replacement(file);
    if (descriptor >= 0)
        file->stream = fdopen(descriptor, "w");
    if (file->stream)
        return true;
    fail_to_write(ctx, path, errno);
    if (descriptor >= 0)
        close(descriptor);
    atomic_file_discard(file);
    return false;
}

bool atomic_file_check(context *ctx, const char *path) {
    /* Opening a named pipe would wait for its reader, and closing it would send that one away. */
    if (is_written_directly(path))
        return is_standard_output(path) || access(path, W_OK) == 0 ||
               fail_to_write(ctx, path, errno);
    struct atomic_file file;
    bool ok = atomic_file_open(ctx, path, &file);
    atomic_file_discard(&file);
    return ok;
}

/* Makes the new name survive a crash, where the file system allows. */
static void sync_directory(const char *path) {
    char *directory = directory_of(path);
    if (!directory)
        return;
    int descriptor = open(directory, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
    free(directory);
}

bool atomic_file_commit(struct atomic_file *file) {
    /* After an earlier write failed, the flush may have nothing to do, and errno is that write's.
     */
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream);
    if (ok && file->temporary)
        ok = fsync(fileno(file->stream)) == 0 || errno == EINVAL;
    if (ok && file->stream != stdout) {
        ok = fclose(file->stream) == 0;
        file->stream = NULL;
    }
    if (ok && file->temporary)
        ok = rename(file->temporary, file->target) == 0;
    if (!ok) {
        fail_to_write(file->ctx, file->path, errno);
    } else if (file->temporary) {
        sync_directory(file->target);
        release_temporary(file);
    }
    atomic_file_discard(file);
    return ok;
}

void atomic_file_discard(struct atomic_file *file) {
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary) {
        unlink(file->temporary);
        release_temporary(file);
    }
    free(file->target);
    free(file->path);
    *file = (struct atomic_file){0};
}

bool same_inode(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool stat_directory(const char *path, struct stat *status) {
    char *directory = directory_of(path);
    bool ok = directory && stat(directory, status) == 0;
    free(directory);
    return ok;
}

bool same_file(const char *a, const char *b) {
    if (strcmp(a, "-") == 0 || strcmp(b, "-") == 0)
        return false;
    struct stat first, second;
    bool a_exists = stat(a, &first) == 0, b_exists = stat(b, &second) == 0;
    if (a_exists || b_exists)
        return a_exists && b_exists && S_ISREG(first.st_mode) && same_inode(&first, &second);
    char *x = follow_links(a), *y = follow_links(b);
    bool same = x && y && strcmp(x + directory_length(x), y + directory_length(y)) == 0 &&
                stat_directory(x, &first) && stat_directory(y, &second) &&
                same_inode(&first, &second);
    free(x);
    free(y);
    return same;
}
