#include "data/lookup/matrices.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *absolute_path(struct pool *pool, const char *path) {
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (!folder)
        return pool_format(pool, "%s", path);
    const char *whole = pool_format(pool, "%s/%s", folder, path);
    free(folder);
    return whole;
}

static const char *copy_or_null(struct pool *pool, const char *text) {
    return text ? pool_format(pool, "%s", text) : NULL;
}

static bool open_one(struct pool *pool, const char *file, struct source_settings settings,
                     enum matrix_demand demand, struct lookup *lookup) {
    lookup->name = copy_or_null(pool, file);
    lookup->path = absolute_path(pool, file);
    lookup->settings = (struct source_settings){.delimiter = copy_or_null(pool, settings.delimiter),
                                                .decimal = copy_or_null(pool, settings.decimal),
                                                .header = copy_or_null(pool, settings.header),
                                                .encoding = copy_or_null(pool, settings.encoding)};
    if (agree(pool->ctx))
        lookup->matrix = matrix_file_open(pool->ctx, lookup->name, &lookup->settings);
    if (!lookup->matrix)
        return false;
    lookup->size = matrix_file_size(lookup->matrix);
    return matrix_check(pool, lookup->matrix, file, demand, &lookup->twins) &&
           matrix_checksum(pool->ctx, lookup->matrix, file, &lookup->checksum);
}

bool lookups_open(struct schema *schema, const struct lookup_request *requests,
                  struct source_settings settings, enum matrix_demand demand) {
    for (int64_t k = 0; k < schema->lookup_count; k++)
        if (requests[k].file &&
            !open_one(&schema->pool, requests[k].file, settings, demand, &schema->lookups[k]))
            return false;
    return true;
}

/* The length of a path's folder with its slash. A dataset's slashes do not count. */
static int folder_length(struct pool *pool, const char *path) {
    const char *file = source_file_path(pool, path);
    if (!file)
        return 0;
    const char *slash = strrchr(file, '/');
    return slash ? narrow(slash + 1 - file) : 0;
}

bool lookups_locate(struct schema *schema, const char *model_path) {
    struct pool *pool = &schema->pool;
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        struct lookup *lookup = &schema->lookups[k];
        if (!lookup->path || source_can_reopen(pool->ctx, lookup->path))
            continue;
        const char *beside =
            pool_format(pool, "%.*s%s", folder_length(pool, model_path), model_path,
                        lookup->path + folder_length(pool, lookup->path));
        if (beside && source_can_reopen(pool->ctx, beside))
            lookup->name = beside;
    }
    return pool->ctx->status == MERCER_OK;
}

static bool reopen_one(context *ctx, const char *model_path, struct lookup *lookup) {
    if (!source_can_reopen(ctx, lookup->name))
        fail(ctx, MERCER_ERROR_INPUT,
             "%s needs the kernel matrix %s, which is not there; put it back, or in the model's "
             "folder",
             model_path, lookup->path);
    /* The model has the ids, so only the numbers matter, and Latin-1 takes any byte in a label. */
    struct source_settings settings = lookup->settings;
    if (!settings.encoding)
        settings.encoding = "latin1";
    if (agree(ctx))
        lookup->matrix = matrix_file_open(ctx, lookup->name, &settings);
    if (!lookup->matrix)
        return false;
    long long size = matrix_file_size(lookup->matrix);
    if (size != lookup->size)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has %lld rows, but had %lld when %s was fitted; put that matrix back, or "
                    "fit again",
                    lookup->name, size, (long long)lookup->size, model_path);
    uint64_t checksum = 0;
    if (!matrix_checksum(ctx, lookup->matrix, lookup->name, &checksum))
        return false;
    if (checksum != lookup->checksum)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has changed since %s was fitted; put that matrix back, or fit again",
                    lookup->name, model_path);
    return true;
}

bool lookups_reopen(struct schema *schema, const char *model_path) {
    for (int64_t k = 0; k < schema->lookup_count; k++)
        if (schema->lookups[k].path &&
            !reopen_one(schema->pool.ctx, model_path, &schema->lookups[k]))
            return false;
    return true;
}
