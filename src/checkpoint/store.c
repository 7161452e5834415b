/* The manifest is the line "mercer checkpoint FORMAT CRC32" and then JSON. The checksum is of the
 * bytes as written, as JSON libraries differ in how they spell a number. */
#include "checkpoint/store.h"

#include "core/collective.h"
#include "io/atomic_file.h"
#include "io/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "mercer checkpoint "
#define MANIFEST "mercer-checkpoint.manifest"
#define LOCK "mercer-checkpoint.lock"

enum { FORMAT = 1, LOCK_ATTEMPTS = 100, LOCK_PAUSE_NS = 20000000, LONGEST_NAME = 64 };

void part_name(struct store *store, int64_t number, int64_t size, struct part *part) {
    *part = (struct part){.store = store, .number = number, .size = size, .descriptor = -1};
    snprintf(part->path, sizeof part->path, "%s/" DATA_PREFIX "%lld" DATA_SUFFIX, store->directory,
             (long long)number);
}

bool store_damaged(const struct store *store, const char *path, const char *reason) {
    return fail(store->pool.ctx, MERCER_ERROR_INPUT,
                "the checkpoint is damaged: %s %s; restore that file from a copy, or delete %s to "
                "start afresh",
                path, reason, store->manifest_path);
}

/* On NFS and Lustre only a regular file's lock reaches other nodes. Not every file system has
 * locks. */
static bool try_to_lock(struct store *store) {
    int lock = open(store->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return fail_to_write(store->pool.ctx, store->directory, errno);
    if (lock_file(lock, store->lock_path) == LOCK_BUSY) {
        close(lock);
        return false;
    }
    store->lock = lock;
    temporary_track(store->lock_path, store->lock_path);
    return true;
}

/* The ranks of a run that was killed may take a moment to go. */
static bool lock_directory(struct store *store) {
    context *ctx = store->pool.ctx;
    if (strlen(store->directory) > PATH_MAX - LONGEST_NAME)
        return fail_to_write(ctx, store->directory, ENAMETOOLONG);
    if (mkdir(store->directory, 0777) != 0 && errno != EEXIST)
        return fail_to_write(ctx, store->directory, errno);
    store->folder = open(store->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0)
        return fail_to_write(ctx, store->directory, errno);
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        if (try_to_lock(store))
            return true;
        if (ctx->status != MERCER_OK)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
    }
    return fail(ctx, MERCER_ERROR_USAGE,
                "another run is using the checkpoint in %s; give each run its own directory",
                store->directory);
}

/* Leaves `*length` at -1 if there is none. */
static char *read_manifest(struct store *store, int64_t *length) {
    struct stat status;
    FILE *file = fopen(store->manifest_path, "rbe");
    char *text = NULL;
    if (file && fstat(fileno(file), &status) == 0) {
        text = NEW(&store->pool, status.st_size + 1, char);
        if (text)
            *length = (int64_t)fread(text, 1, (size_t)status.st_size, file);
    } else if (errno != ENOENT) {
        fail(store->pool.ctx, MERCER_ERROR_INPUT, "cannot read the checkpoint %s: %s",
             store->manifest_path, strerror(errno));
    }
    if (file)
        fclose(file);
    return text;
}

static bool parse_manifest(struct store *store, char *text, int64_t length) {
    char *body = text;
    long format = 0;
    if (strncmp(text, MAGIC, strlen(MAGIC)) == 0)
        format = strtol(text + strlen(MAGIC), &body, 10);
    if (format > FORMAT)
        return fail(store->pool.ctx, MERCER_ERROR_INPUT,
                    "%s has format %ld, from a later release of mercer; resume with that release, "
                    "or delete the file to start afresh",
                    store->manifest_path, format);
    unsigned long expected = strtoul(body, &body, 16);
    size_t rest = (size_t)(text + length - body);
    if (format > 0 && rest > 0 && crc32_z(0, (const Bytef *)body + 1, rest - 1) == expected)
        store->manifest = json_loadb(body, rest, 0, NULL);
    return json_is_array(json_object_get(store->manifest, "stages")) ||
           store_damaged(store, store->manifest_path, "fails its checksum");
}

static bool share_manifest(struct store *store) {
    context *ctx = store->pool.ctx;
    int64_t length = -1;
    char *text = NULL;
    if (ctx->rank == 0)
        text = read_manifest(store, &length);
    broadcast(ctx, &length, sizeof length, 0);
    if (ctx->rank != 0)
        text = NEW(&store->pool, length + 1, char);
    if (!agree(ctx))
        return false;
    store->published = length >= 0;
    if (store->published && text) {
        broadcast(ctx, text, length, 0);
        parse_manifest(store, text, length);
    } else {
        store->manifest = json_pack("{s:[]}", "stages");
    }
    store->stages = json_object_get(store->manifest, "stages");
    pool_free(&store->pool, text);
    return agree(ctx);
}

/* The listings of all stages' parts, in a new list. */
static json_t *list_parts(const struct store *store) {
    json_t *parts = json_array();
    for (size_t i = 0; i < json_array_size(store->stages); i++)
        json_array_extend(parts, json_object_get(json_array_get(store->stages, i), "parts"));
    return parts;
}

/* A file that is missing or cut short is found now, and not hours into the run. */
static bool check_part_files(struct store *store) {
    json_t *parts = list_parts(store);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *listing = json_array_get(parts, i);
        struct part part;
        struct stat status;
        part_name(store, json_field(listing, "file"), 0, &part);
        store->next_file = max64(store->next_file, part.number + 1);
        if (store->pool.ctx->rank != 0)
            continue;
        if (stat(part.path, &status) != 0)
            store_damaged(store, part.path, "is missing");
        else if (status.st_size != json_field(listing, "bytes"))
            store_damaged(store, part.path, "has the wrong size");
    }
    json_decref(parts);
    return agree(store->pool.ctx);
}

bool store_open(context *ctx, const char *directory, struct store *store) {
    *store = (struct store){.pool = {.ctx = ctx}, .directory = directory, .folder = -1, .lock = -1};
    store->manifest_path = pool_format(&store->pool, "%s/" MANIFEST, directory);
    store->lock_path = pool_format(&store->pool, "%s/" LOCK, directory);
    if (ctx->rank == 0 && store->lock_path)
        lock_directory(store);
    if (!agree(ctx))
        return false;
    if (access(directory, W_OK | X_OK) != 0)
        fail_because(
            ctx, MERCER_REASON_FILE,
            "rank %d cannot write in %s: %s; --checkpoint needs a directory that all nodes share",
            ctx->rank, directory, strerror(errno));
    return share_manifest(store) && check_part_files(store);
}

void store_close(struct store *store) {
    temporary_forget(store);
    if (store->lock >= 0) {
        temporary_forget(store->lock_path);
        unlink(store->lock_path);
        close(store->lock);
    }
    if (store->folder >= 0)
        close(store->folder);
    json_decref(store->manifest);
    pool_release(&store->pool);
}

/* A data file that is not listed, or the temporary of a manifest whose writer was killed. */
static bool is_leftover(const char *name, const json_t *parts) {
    if (strncmp(name, "." MANIFEST ".", strlen(MANIFEST) + 2) == 0)
        return strcmp(strrchr(name, '.'), ".tmp") == 0;
    if (strncmp(name, DATA_PREFIX, strlen(DATA_PREFIX)) != 0)
        return false;
    const char *digits = name + strlen(DATA_PREFIX);
    size_t count = strspn(digits, "0123456789");
    if (count == 0 || strcmp(digits + count, DATA_SUFFIX) != 0)
        return false;
    long long number = strtoll(digits, NULL, 10);
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (json_field(json_array_get(parts, i), "file") == number)
            return false;
    return true;
}

static void remove_leftovers(const struct store *store, const json_t *parts) {
    DIR *directory = opendir(store->directory);
    if (!directory)
        return;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        if (is_leftover(entry->d_name, parts))
            unlinkat(store->folder, entry->d_name, 0);
    closedir(directory);
}

/* The new data files stop being temporary as the manifest lists them, with no signal in between. */
static void commit_manifest(const struct store *store, struct atomic_file *file,
                            const json_t *parts) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (atomic_file_commit(file)) {
        temporary_forget(store);
        remove_leftovers(store, parts);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void write_manifest(const struct store *store) {
    context *ctx = store->pool.ctx;
    char *body = json_dumps(store->manifest, JSON_COMPACT);
    json_t *parts = list_parts(store);
    struct atomic_file file = {0};
    fsync(store->folder); /* the data files' names must last if the manifest does */
    if (!body || !parts) {
        fail_to_write(ctx, store->manifest_path, ENOMEM);
    } else if (atomic_file_open(ctx, store->manifest_path, &file)) {
        fprintf(file.stream, MAGIC "%d %08lx\n%s", FORMAT,
                crc32_z(0, (const Bytef *)body, strlen(body)), body);
        commit_manifest(store, &file, parts);
    }
    json_decref(parts);
    free(body);
}

bool store_publish(struct store *store) {
    if (store->pool.ctx->rank == 0)
        write_manifest(store);
    bool ok = agree(store->pool.ctx);
    store->published = store->published || ok;
    return ok;
}

void store_clear(struct store *store) {
    if (store->pool.ctx->rank != 0)
        return;
    if (unlink(store->manifest_path) == 0 || errno == ENOENT)
        remove_leftovers(store, NULL);
    else
        warning(store->pool.ctx, "cannot remove %s: %s", store->manifest_path, strerror(errno));
}
