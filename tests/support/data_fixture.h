/* What the tests of src/data share: files written on the fly, and a load from a line of options. */
#ifndef MERCER_TESTS_DATA_FIXTURE_H
#define MERCER_TESTS_DATA_FIXTURE_H

#include "support/support.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "data/stream.h"
#include "data/training.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct fixture {
    context *ctx;
    char folder[1024];
    char warnings[4096]; /* on rank 0 */
    options *opts;
    struct schema schema;
    struct training training;
    struct stream stream;
    struct dataset batch;
    struct dataset whole; /* see gathered() */
};

static inline void keep_warning(void *user, mercer_log_kind kind, const char *line) {
    struct fixture *f = user;
    size_t used = strlen(f->warnings);
    if (kind == MERCER_LOG_WARNING)
        snprintf(f->warnings + used, sizeof f->warnings - used, "%s\n", line);
}

/* Moves all ranks into a new folder. */
static inline void fixture_start(struct fixture *f, context *ctx) {
    const char *temporary = getenv("TMPDIR");
    *f = (struct fixture){.ctx = ctx};
    snprintf(f->folder, sizeof f->folder, "%s/mercer-XXXXXX", temporary ? temporary : "/tmp");
    assert_true(ctx->rank != 0 || mkdtemp(f->folder));
    broadcast(ctx, f->folder, sizeof f->folder, 0);
    assert_int_equal(chdir(f->folder), 0);
    memory_set_budget(ctx, 0);
    mercer_context_set_log(ctx, keep_warning, f);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline void fixture_unload(struct fixture *f) {
    dataset_release(&f->whole);
    dataset_release(&f->batch);
    stream_close(&f->stream);
    training_release(&f->training);
    schema_release(&f->schema);
}

static inline void fixture_end(struct fixture *f) {
    fixture_unload(f);
    mercer_options_destroy(f->opts);
    mercer_context_set_log(f->ctx, NULL, NULL);
    assert_int_equal(chdir("/"), 0);
    MPI_Barrier(f->ctx->comm);
    if (f->ctx->rank == 0)
        nftw(f->folder, remove_entry, 4, FTW_DEPTH);
}

static inline void put_file(struct fixture *f, const char *name, const char *text) {
    MPI_Barrier(f->ctx->comm);
    if (f->ctx->rank == 0) {
        FILE *file = fopen(name, "w");
        assert_non_null(file);
        fputs(text, file);
        fclose(file);
    }
    MPI_Barrier(f->ctx->comm);
}

/* `words` are such as "target=y standardize". */
static inline void set_options(struct fixture *f, const char *command, const char *words) {
    char copy[512];
    char *rest = copy;
    snprintf(copy, sizeof copy, "%s", words);
    mercer_options_destroy(f->opts);
    mercer_options_create(f->ctx, command, &f->opts);
    for (char *word = strsep(&rest, " "); word && *word; word = strsep(&rest, " ")) {
        const char *name = strsep(&word, "=");
        assert_succeeds(f->ctx, mercer_options_set(f->opts, name, word) == MERCER_OK);
    }
}

static inline bool load_request(struct fixture *f, const char *command, const char *words,
                                struct training_request request) {
    fixture_unload(f);
    f->warnings[0] = '\0';
    set_options(f, command, words);
    return training_load(f->opts, &request, &f->schema, &f->training);
}

/* Loads `text` as train.csv with the targets that the command takes. */
static inline bool load(struct fixture *f, const char *command, const char *words,
                        const char *text) {
    struct training_request request = {.path = "train.csv", .targets = TARGET_NUMBERS};
    if (strcmp(command, "svc") == 0)
        request.targets = TARGET_CLASS;
    if (strcmp(command, "svr") == 0)
        request.targets = TARGET_NUMBER;
    if (strcmp(command, "kpca") == 0)
        request.targets = TARGET_NONE;
    request.precomputed = strstr(words, "kernel=precomputed") != NULL;
    if (text)
        put_file(f, request.path, text);
    return load_request(f, command, words, request);
}

/* All the rows on every rank, until the next call. */
static inline const struct dataset *gathered(struct fixture *f, const struct dataset *data) {
    struct pool pool = {.ctx = f->ctx};
    int64_t *rows = NEW(&pool, data->layout.total, int64_t);
    for (int64_t i = 0; i < data->layout.total; i++)
        rows[i] = i;
    dataset_release(&f->whole);
    assert_succeeds(f->ctx, dataset_gather(data, data->layout.total, rows, &f->whole));
    pool_release(&pool);
    return &f->whole;
}

static inline void check_values(const double *actual, int64_t actual_count, const double *expected,
                                int64_t count, const char *file, int line) {
    check_close((double)actual_count, (double)count, 0, file, line);
    for (int64_t i = 0; i < count; i++)
        if (!isnan(expected[i]) || !isnan(actual[i]))
            check_close(actual[i], expected[i], 1e-15 * fabs(expected[i]), file, line);
}

#define assert_values(actual, count, ...)                                                          \
    check_values(actual, count, (const double[]){__VA_ARGS__},                                     \
                 COUNT_OF(((const double[]){__VA_ARGS__})), __FILE__, __LINE__)
#define assert_points(data, ...)                                                                   \
    assert_values((const double *)point_record(&(data)->points, 0),                                \
                  (data)->points.count *(data)->points.width, __VA_ARGS__)
#define assert_targets(data, ...)                                                                  \
    assert_values((data)->targets, (data)->points.count *(data)->target_count, __VA_ARGS__)

/* How many warnings since the load hold `words`. */
static inline int64_t warnings_with(const struct fixture *f, const char *words) {
    int64_t count = 0;
    for (const char *at = strstr(f->warnings, words); at; at = strstr(at + 1, words))
        count++;
    return count_across(f->ctx, count);
}

#endif
