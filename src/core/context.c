#include "core/context.h"

#include "core/report.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *mercer_version(void) {
    return MERCER_VERSION;
}

mercer_status mercer_context_create(MPI_Comm comm, mercer_context **created) {
    int initialised = 0;
    MPI_Initialized(&initialised);
    if (!created || !initialised || comm == MPI_COMM_NULL)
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
    int node_rank = 0;
    MPI_Comm_rank(ctx->node, &node_rank);
    ctx->nodes = node_rank == 0;
    MPI_Allreduce(MPI_IN_PLACE, &ctx->nodes, 1, MPI_INT, MPI_SUM, ctx->comm);
    ctx->threads = 1;
    report_reset(ctx);
    *created = ctx;
    return MERCER_OK;
}

void mercer_context_destroy(mercer_context *ctx) {
    if (!ctx)
        return;
    json_decref(ctx->report);
    MPI_Comm_free(&ctx->node);
    MPI_Comm_free(&ctx->comm);
    free(ctx);
}

const char *mercer_context_message(const mercer_context *ctx) {
    return ctx ? ctx->message : "no context; initialise MPI, then call mercer_context_create";
}

void mercer_context_set_log(mercer_context *ctx, mercer_log_fn log, void *user) {
    ctx->log = log;
    ctx->log_user = user;
}

void mercer_context_set_progress(mercer_context *ctx, mercer_progress_fn progress, void *user) {
    ctx->progress = progress;
    ctx->progress_user = user;
}

bool fail(context *ctx, mercer_status status, const char *format, ...) {
    if (ctx->status == MERCER_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(ctx->message, sizeof ctx->message, format, arguments);
        va_end(arguments);
        ctx->status = status;
    }
    return false;
}

bool agree(context *ctx) {
    int first = ctx->status == MERCER_OK ? ctx->ranks : ctx->rank;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, ctx->comm);
    if (first == ctx->ranks)
        return true;
    int status = (int)ctx->status;
    MPI_Bcast(&status, 1, MPI_INT, first, ctx->comm);
    MPI_Bcast(ctx->message, MESSAGE_SIZE, MPI_CHAR, first, ctx->comm);
    ctx->status = (mercer_status)status;
    return false;
}

void clear_error(context *ctx) {
    ctx->status = MERCER_OK;
    ctx->message[0] = '\0';
}

PRINTF_LIKE(3, 0)
static void say(context *ctx, mercer_log_kind kind, const char *format, va_list arguments) {
    char *line = NULL;
    if (ctx->rank != 0 || !ctx->log || ctx->phase == PHASE_TUNE ||
        vasprintf(&line, format, arguments) < 0)
        return;
    ctx->log(ctx->log_user, kind, line);
    free(line);
}

#define DEFINE_MESSAGE(name, kind)                                                                 \
    void name(context *ctx, const char *format, ...) {                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say(ctx, kind, format, arguments);                                                         \
        va_end(arguments);                                                                         \
    }

DEFINE_MESSAGE(answer, MERCER_LOG_ANSWER)
DEFINE_MESSAGE(note, MERCER_LOG_NOTE)
DEFINE_MESSAGE(warning, MERCER_LOG_WARNING)

int narrow(int64_t value) {
    if (value < INT_MIN || value > INT_MAX) {
        fprintf(stderr, "mercer: internal error: the size %lld does not fit 32 bits\n",
                (long long)value);
        abort();
    }
    return (int)value;
}
