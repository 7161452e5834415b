/* Describes a model, or the build. */
#include "commands/commands.h"

#include "commands/files.h"
#include "commands/summary.h"
#include "core/report.h"
#include "core/text/text.h"
#include "linalg/blas/core.h"
#include "methods/registry.h"
#include "model/output.h"

#include <hdf5.h>
#include <nlopt.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { SHOWN_CHARACTERS = 400, SHOWN_OUTPUTS = 8 };

static void describe_build(context *ctx) {
    char mpi[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    unsigned hdf5[3] = {0};
    int nlopt[3] = {0};
    MPI_Get_library_version(mpi, &length);
    H5get_libversion(&hdf5[0], &hdf5[1], &hdf5[2]);
    nlopt_version(&nlopt[0], &nlopt[1], &nlopt[2]);
    answer(ctx, "mercer %s", MERCER_VERSION);
    answer(ctx, "compiler: %s", __VERSION__);
    answer(ctx, "MPI: %.*s", (int)strcspn(mpi, ",\n"), mpi);
    answer(ctx, "BLAS: %s", blas_description());
    answer(ctx, "kernel tiles: %s", simd_select()->name);
    answer(ctx, "libraries: HDF5 %u.%u.%u, Jansson %s, NLopt %d.%d.%d, zlib %s", hdf5[0], hdf5[1],
           hdf5[2], JANSSON_VERSION, nlopt[0], nlopt[1], nlopt[2], zlibVersion());
    answer(ctx, "nodes: %d, ranks: %d, threads per rank: %d", ctx->nodes, ctx->ranks, ctx->threads);
    answer(ctx, "memory per node: %s %s", ctx->memory_source, show_bytes(ctx->memory_budget).text);
    report_text(ctx, "blas", blas_description());
    report_text(ctx, "simd", simd_select()->name);
}

static void describe_settings(const model *m) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(m->settings, key, value) {
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
        if (text)
            answer(m->ctx, "%s: %.*s%s", key, SHOWN_CHARACTERS, text,
                   strlen(text) > SHOWN_CHARACTERS ? "..." : "");
        free(text);
        if (!report_get(m->ctx, key))
            report_set(m->ctx, key, json_incref(value));
    }
}

/* The first few names. NULL on failure. */
static const char *list_outputs(struct pool *pool, const model *m) {
    const char *list = "";
    for (int64_t j = 0; j < m->output_count; j++) {
        if (j == SHOWN_OUTPUTS)
            return pool_format(pool, "%s, ...", list);
        list = pool_format(pool, "%s%s%s", list, j > 0 ? ", " : "", m->outputs[j].name);
        if (!list)
            return NULL;
    }
    return list;
}

static bool describe_model(const model *m) {
    context *ctx = m->ctx;
    struct pool pool = {.ctx = ctx};
    const char *outputs = list_outputs(&pool, m);
    const char *kernel = kernel_text(&m->kernel, &pool, true);
    bool ok = agree(ctx);
    if (ok) {
        answer(ctx, "model: %s", m->kind->name);
        answer(ctx, "kernel: %s", kernel);
        answer(ctx, "centres: %lld", (long long)m->layout.total);
        schema_describe(&m->schema, answer);
        answer(ctx, "outputs: %s", outputs);
        describe_settings(m);
    }
    pool_release(&pool);
    return ok;
}

static bool run(const struct invocation *call) {
    context *ctx = call->opts->pool.ctx;
    const char *table = option_text(call->opts, "coefficients");
    if (call->count == 0) {
        if (table)
            return fail(ctx, MERCER_ERROR_USAGE, "--coefficients needs a model: mercer info MODEL");
        describe_build(ctx);
        return true;
    }
    model *m = method_load_model(call->opts, call->arguments[0]);
    if (!m || !check_model_files(call, m)) {
        model_destroy(m);
        return false;
    }
    summary_describe(m, grid_placement(ctx), m->layout.total);
    bool ok = true;
    if (!table || strcmp(table, "-") != 0)
        ok = describe_model(m);
    if (ok && table)
        ok = output_coefficients(m, table);
    model_destroy(m);
    return ok;
}

static const struct option own_options[] = {{"coefficients", OPTION_TEXT, "FILE", "", GROUP_FILES,
                                             "write the centres and coefficients as a table",
                                             .flags = OPTION_OUTPUT},
                                            {0}};

const struct command info_command = {
    .name = "info",
    .run = run,
    .usage = {.summary = "a model's contents; without one, the build and its libraries",
              .example = "mercer info m.h5 --coefficients alpha.csv",
              .options = {own_options},
              .arguments = "[MODEL]"}};
