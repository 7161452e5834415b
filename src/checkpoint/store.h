/* A checkpoint's directory: data files that are never changed once listed, and a manifest that
 * lists them with their checksums. Data is synced before the manifest is renamed into place, so a
 * kill at any moment leaves the last one whole. Collective unless marked. */
#ifndef MERCER_CHECKPOINT_STORE_H
#define MERCER_CHECKPOINT_STORE_H

#include "core/memory/pool.h"

#include <jansson.h>
#include <limits.h>

#define DATA_PREFIX "mercer-checkpoint-"
#define DATA_SUFFIX ".data"

struct store {
    struct pool pool;
    const char *directory, *manifest_path, *lock_path;
    int folder, lock;  /* descriptors of the directory and the lock file on rank 0; else -1 */
    json_t *manifest;  /* the same on all ranks */
    json_t *stages;    /* its list; each stage has a list "parts" */
    int64_t next_file; /* above every listed number */
    bool published;    /* there is a manifest on disk */
};

/* Makes the directory or reads its manifest, and locks it. Close it even after a failure. */
bool store_open(context *ctx, const char *directory, struct store *store);
void store_close(struct store *store);

/* Replaces the manifest on disk, then removes the data files that it does not list. */
bool store_publish(struct store *store);

/* Removes the manifest and the data files, and nothing else. */
void store_clear(struct store *store);

/* Not collective. Fails with MERCER_ERROR_INPUT, naming the file and the cure. */
bool store_damaged(const struct store *store, const char *path, const char *reason);

/* Not collective. A sum modulo 2^64 over the values, each hashed with its position, so that any
 * division among ranks adds up to the same. `size` is 4 or 8. Part of the file format. */
uint64_t checksum_values(int64_t position, const void *values, int64_t count, int64_t size);
uint64_t checksum_across(context *ctx, uint64_t checksum);
json_t *checksum_to_json(uint64_t checksum);

/* One data file: an array of values, of which each is written, or read, by exactly one rank. */
struct part {
    struct store *store;
    char path[PATH_MAX];
    int64_t number, size;
    int descriptor;
    int error;    /* this rank's first errno value; -1 for the end of the file */
    bool locking; /* each write locks its range, as other ranks write too */
    uint64_t checksum;
};

/* Not collective. Gives it its path, and opens nothing. */
void part_name(struct store *store, int64_t number, int64_t size, struct part *part);

bool part_create(struct store *store, int64_t size, struct part *part);
bool part_open(struct store *store, const json_t *listing, int64_t size, struct part *part);

/* Not collective. Errors come to light at the end. */
void part_write(struct part *part, int64_t position, const void *values, int64_t count);
void part_read(struct part *part, int64_t position, void *values, int64_t count);

/* Syncs and closes a file of `count` values, and returns its listing; NULL on failure. */
json_t *part_finish(struct part *part, int64_t count);

/* Closes a file that has been read in full, and compares its checksum. */
bool part_verify(struct part *part, const json_t *listing);

/* Not collective. */
static inline int64_t json_field(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* Not collective. */
static inline bool same_field(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

#endif
