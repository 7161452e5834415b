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

PRINTF_LIKE(4, 0)
static void record_error(context *ctx, mercer_status status, mercer_reason reason,
                         const char *format, va_list arguments) {
    if (ctx->status != MERCER_OK)
        return;
    char text[MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    bool keep_lines = strchr(format, '\n') != NULL;
    escape_text(text, strlen(text), keep_lines, ctx->message, sizeof ctx->message);
    ctx->status = status;
    ctx->reason = reason;
}

bool fail(context *ctx, mercer_status status, const char *format, ...) {
    mercer_reason reason = MERCER_REASON_NONE;
    if (status == MERCER_ERROR_RESOURCE)
        reason = MERCER_REASON_MEMORY;
    else if (status == MERCER_STOPPED)
        reason = MERCER_REASON_STOP_REQUEST;
    va_list arguments;
    va_start(arguments, format);
    record_error(ctx, status, reason, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_because(context *ctx, mercer_reason reason, const char *format, ...) {
    mercer_status status = MERCER_ERROR_RESOURCE;
    if (reason == MERCER_REASON_TIME_LIMIT || reason == MERCER_REASON_STOP_REQUEST)
        status = MERCER_STOPPED;
    va_list arguments;
    va_start(arguments, format);
    record_error(ctx, status, reason, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_for(context *ctx, mercer_status status, struct reason reason) {
    char text[MESSAGE_SIZE];
    ctx->adviser.explain(ctx, &reason, text);
    return fail(ctx, status, "%s", text);
}

bool adopt_error(context *ctx, const context *other) {
    if (other->status == MERCER_OK)
        return true;
    if (ctx->status == MERCER_OK) {
        ctx->status = other->status;
        ctx->reason = other->reason;
        memcpy(ctx->message, other->message, sizeof ctx->message);
    }
    return false;
}

bool agree(context *ctx) {
    if (ctx->ranks == 1)
        return ctx->status == MERCER_OK;
    if (ctx->repeating)
        return true;
    ctx->traffic.collectives++;
    int first = ctx->status == MERCER_OK ? ctx->ranks : ctx->rank;
    if (ctx->reason == MERCER_REASON_DEVICE) /* its NaNs may have failed the other ranks */
        first -= ctx->ranks;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, ctx->comm);
    if (first == ctx->ranks)
        return true;
    if (first < 0)
        first += ctx->ranks;
    int codes[] = {(int)ctx->status, (int)ctx->reason};
    MPI_Bcast(codes, COUNT_OF(codes), MPI_INT, first, ctx->comm);
    MPI_Bcast(ctx->message, MESSAGE_SIZE, MPI_CHAR, first, ctx->comm);
    ctx->status = (mercer_status)codes[0];
    ctx->reason = (mercer_reason)codes[1];
    return false;
}

void clear_error(context *ctx) {
    if (ctx->keeps_device_error && ctx->reason == MERCER_REASON_DEVICE)
        return;
    ctx->status = MERCER_OK;
    ctx->reason = MERCER_REASON_NONE;
    ctx->message[0] = '\0';
}

static bool is_heard(const context *ctx) {
    return ctx->rank == 0 && ctx->log && ctx->phase != PHASE_TUNE;
}

PRINTF_LIKE(4, 0)
static void say(context *ctx, mercer_log_kind kind, const char *subject, const char *format,
                va_list arguments) {
    enum { SHOWN_SUBJECT = 100 };
    char *line = NULL;
    if (!is_heard(ctx) || vasprintf(&line, format, arguments) < 0)
        return;
    char prefix[SHOWN_SUBJECT + sizeof ": "] = "";
    if (subject)
        snprintf(prefix, sizeof prefix, "%.*s: ", SHOWN_SUBJECT, subject);
    size_t size = ESCAPE_GROWTH * (strlen(prefix) + strlen(line)) + 1;
    char *shown = malloc(size);
    if (shown) {
        escape_text(prefix, strlen(prefix), false, shown, size);
        size_t used = strlen(shown);
        escape_text(line, strlen(line), false, shown + used, size - used);
        ctx->log(ctx->log_user, kind, shown);
    }
    free(shown);
    free(line);
}

void answer(context *ctx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(ctx, MERCER_LOG_ANSWER, NULL, format, arguments);
    va_end(arguments);
}

void note(context *ctx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(ctx, MERCER_LOG_NOTE, NULL, format, arguments);
    va_end(arguments);
}

void warning(context *ctx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(ctx, MERCER_LOG_WARNING, NULL, format, arguments);
    va_end(arguments);
}

void remark_note(const struct remarks *remarks, const char *format, ...) {
    if (remarks->without_notes)
        return;
    va_list arguments;
    va_start(arguments, format);
    say(remarks->ctx, MERCER_LOG_NOTE, remarks->subject, format, arguments);
    va_end(arguments);
}

void remark_warning(struct remarks *remarks, const char *format, ...) {
    if (!is_heard(remarks->ctx))
        return;
    remarks->warnings++;
    if (remarks->most_warnings > 0 && remarks->warnings > remarks->most_warnings)
        return;
    va_list arguments;
    va_start(arguments, format);
    say(remarks->ctx, MERCER_LOG_WARNING, remarks->subject, format, arguments);
    va_end(arguments);
}

int narrow(int64_t value) {
    if (value < INT_MIN || value > INT_MAX) {
        fprintf(stderr, "mercer: internal error: the size %lld does not fit 32 bits\n",
                (long long)value);
        abort();
    }
    return (int)value;
}
