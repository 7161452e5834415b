#include "core/context.h"

#include "core/text/escape.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

context context_alone(const context *ctx) {
    return (context){.comm = MPI_COMM_NULL,
                     .node = MPI_COMM_NULL,
                     .ranks = 1,
                     .threads = 1,
                     .seed = ctx->seed,
                     .node_rank = ctx->node_rank,
                     .node_ranks = ctx->node_ranks,
                     .node_counts = ctx->node_counts,
                     .memory_budget = ctx->memory_budget,
                     .memory_source = ctx->memory_source,
                     .host_bytes = ctx->host_bytes,
                     .whole_need = ctx->whole_need,
                     .need_is_guessed = ctx->need_is_guessed,
                     .size_limit = ctx->size_limit,
                     .data_limit = ctx->data_limit,
                     .adviser = ctx->adviser};
}

bool fail(context *ctx, mercer_status status, const char *format, ...) {
    if (ctx->status == MERCER_OK) {
        va_list arguments;
        va_start(arguments, format);
        char text[MESSAGE_SIZE];
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
        bool lines = strchr(format, '\n') != NULL;
        escape_text(text, strlen(text), lines, ctx->message, sizeof ctx->message);
        ctx->status = status;
    }
    return false;
}

bool fail_for(context *ctx, mercer_status status, struct reason reason) {
    char text[MESSAGE_SIZE];
    ctx->adviser.explain(ctx, &reason, text);
    return fail(ctx, status, "%s", text);
}

bool agree(context *ctx) {
    if (ctx->ranks == 1)
        return ctx->status == MERCER_OK;
    if (ctx->repeating)
        return true;
    ctx->traffic.collectives++;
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
    size_t length = strlen(line), size = ESCAPE_GROWTH * length + 1;
    char *shown = malloc(size);
    if (shown) {
        escape_text(line, length, false, shown, size);
        ctx->log(ctx->log_user, kind, shown);
    }
    free(shown);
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
