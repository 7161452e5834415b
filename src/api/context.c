/* The public calls on a context. */
#include "api/environment.h"
#include "core/collective.h"
#include "core/memory/ledger.h"
#include "core/report.h"
#include "device/device.h"
#include "io/temporary.h"
#include "linalg/blas/core.h"
#include "linalg/grid.h"
#include "methods/advice.h"

#include <stdlib.h>

const char *mercer_version(void) {
    return MERCER_VERSION;
}

const char *mercer_blas_coretype(void) {
    return blas_better_core();
}

void mercer_remove_temporaries(void) {
    temporaries_remove();
}

static bool mpi_is_usable(void) {
    int initialised = 0, finalised = 0;
    MPI_Initialized(&initialised);
    MPI_Finalized(&finalised);
    return initialised && !finalised && environment_admits_thread(NULL);
}

mercer_status mercer_context_create(MPI_Comm comm, mercer_context **created) {
    if (!created || !mpi_is_usable() || comm == MPI_COMM_NULL)
        return MERCER_ERROR_USAGE;
    *created = NULL;
    context *ctx = calloc(1, sizeof *ctx);
    int missing = !ctx;
    MPI_Allreduce(MPI_IN_PLACE, &missing, 1, MPI_INT, MPI_MAX, comm);
    if (missing || !ctx) {
        free(ctx);
        return MERCER_ERROR_RESOURCE;
    }

    MPI_Comm_dup(comm, &ctx->comm);
    MPI_Comm_set_errhandler(ctx->comm, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(ctx->comm, &ctx->rank);
    MPI_Comm_size(ctx->comm, &ctx->ranks);
    MPI_Comm_split_type(ctx->comm, MPI_COMM_TYPE_SHARED, ctx->rank, MPI_INFO_NULL, &ctx->node);
    MPI_Comm_size(ctx->node, &ctx->node_ranks);
    MPI_Comm_rank(ctx->node, &ctx->node_rank);
    ctx->nodes = narrow(count_across(ctx, ctx->node_rank == 0));
    ctx->threads = 1;
    advise_for(ctx, NULL);
    report_reset(ctx);
    *created = ctx;
    return MERCER_OK;
}

mercer_status mercer_context_create_fortran(MPI_Fint comm, mercer_context **created) {
    if (!mpi_is_usable())
        return MERCER_ERROR_USAGE;
    return mercer_context_create(MPI_Comm_f2c(comm), created);
}

void mercer_context_own_process(mercer_context *ctx) {
    if (ctx)
        ctx->owns_process = true;
}

void mercer_context_destroy(mercer_context *ctx) {
    if (!ctx)
        return;
    device_close(ctx);
    grid_close(ctx);
    ledger_close(ctx);
    json_decref(ctx->report);
    json_decref(ctx->tuning_report);
    free(ctx->report_text);
    MPI_Comm_free(&ctx->node);
    MPI_Comm_free(&ctx->comm);
    free(ctx);
}

const char *mercer_context_message(const mercer_context *ctx) {
    if (!ctx)
        return "no context; initialise MPI, then call mercer_context_create from the same thread";
    return ctx->message;
}

mercer_reason mercer_context_reason(const mercer_context *ctx) {
    if (!ctx)
        return MERCER_REASON_NONE;
    return ctx->reason;
}

void mercer_context_set_log(mercer_context *ctx, mercer_log_fn log, void *user) {
    ctx->log = log;
    ctx->log_user = user;
}

void mercer_context_set_progress(mercer_context *ctx, mercer_progress_fn progress, void *user) {
    ctx->progress = progress;
    ctx->progress_user = user;
}

mercer_status mercer_context_number(mercer_context *ctx, const char *key, int64_t index,
                                    double *value) {
    if (!ctx || !key || !value)
        return MERCER_ERROR_USAGE;
    clear_error(ctx);
    if (!json_item_number(report_get(ctx, key), index, value))
        fail(ctx, MERCER_ERROR_USAGE, "the report has no number '%s' at index %lld", key,
             (long long)index);
    return ctx->status;
}

const char *mercer_context_text(const mercer_context *ctx, const char *key) {
    if (!ctx || !key)
        return NULL;
    return json_string_value(report_get(ctx, key));
}

const char *mercer_context_report(mercer_context *ctx) {
    if (!ctx)
        return NULL;
    free(ctx->report_text);
    ctx->report_text = json_dumps(ctx->report, JSON_COMPACT);
    return ctx->report_text;
}
