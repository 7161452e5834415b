/* The context: ranks, errors agreed across them, and messages.
 *
 * Internal functions return true on success and leave the cause of a failure in the context. A
 * function marked "Collective" returns the same on every rank, so `a() && b()` skips b everywhere
 * or nowhere. Any other function may fail on one rank alone: call agree() before the next
 * collective step. The first error sticks until clear_error(). */
#ifndef MERCER_CORE_CONTEXT_H
#define MERCER_CORE_CONTEXT_H

#include "core/reason.h"

#include <mercer.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

enum phase {
    PHASE_NONE,
    PHASE_READ,
    PHASE_GRAM,
    PHASE_FACTOR,
    PHASE_SOLVE,
    PHASE_TUNE,
    PHASE_PREDICT,
    PHASE_CHECKPOINT,
    PHASE_COUNT
};

enum { MESSAGE_SIZE = 2048 };

typedef struct mercer_context context;

/* Puts reasons into words, for the method at work. */
struct adviser {
    void (*explain)(const context *ctx, const struct reason *reason, char text[MESSAGE_SIZE]);
    const char *penalty, *stronger; /* the option that regularises, and "larger" or "smaller" */
    bool can_standardize;           /* the fit could take --standardize, and has not */
    bool dot_products;              /* its kernel grows with the features' units */
    bool searches;                  /* a written penalty is only a start, unless it is fixed() */
};

/* A limit on the addresses of one process; 0 bytes for none. */
struct address_limit {
    double bytes;
    const char *source;
};

/* What /proc and /sys have said of the machine. Reading them takes longer than a small call does,
 * so calls in quick succession share one survey. Each part is 0 until a call needs it. */
struct survey {
    double began;         /* by wall_seconds() */
    double core_share;    /* cores, with each one divided among the node's ranks that may use it */
    int hardware_threads; /* that this rank may run on; 0 if the system does not say */
    double free_bytes;    /* the budget without --memory */
    const char *free_source;
    bool knows_cores, knows_overcommit, strict_overcommit;
};

/* What this rank has asked of MPI itself, apart from ScaLAPACK; and its largest allocation. */
struct traffic {
    int64_t collectives, exchanges; /* over all ranks; and with those that it has business with */
    double bytes, largest_buffer;
};

struct mercer_context {
    MPI_Comm comm;
    MPI_Comm node; /* the ranks that share this one's memory */
    int rank, ranks, node_rank, node_ranks, nodes;

    struct survey survey;
    int threads;
    int grid_rows, block; /* as requested; 0 leaves the choice to the grid */
    uint64_t seed;
    double memory_budget;      /* bytes for this node */
    const char *memory_source; /* who set that budget, for messages */
    double host_bytes;         /* what this rank's program held already, outside that budget */
    bool owns_process;         /* then all its memory and its age count */
    double whole_need;         /* the least that the job at hand was forecast to need; or 0 */
    bool need_is_guessed;      /* from the size of the data alone */
    struct address_limit size_limit, data_limit;
    _Atomic int64_t *node_counts; /* the ledger's, one for each of the node's ranks; or NULL */
    struct traffic traffic;
    bool repeating; /* see agree() */

    mercer_status status;
    mercer_reason reason;
    char message[MESSAGE_SIZE];
    struct adviser adviser;

    mercer_log_fn log;
    void *log_user;
    mercer_progress_fn progress;
    void *progress_user;
    bool stop_requested;

    enum phase phase;
    double started, phase_started, seconds[PHASE_COUNT];
    struct json_t *report;
    struct json_t *tuning_report;  /* takes the figures in PHASE_TUNE, and is never shown */
    char *report_text;             /* the last that the caller asked for */
    struct checkpoint *checkpoint; /* NULL without --checkpoint */
    struct device *device;         /* see device/device.h */
    int lone_grid;                 /* 1 + the BLACS' handle that one rank keeps; or 0 */
    bool has_judged_blas;          /* see blas_warn_of_core() */
    bool keeps_device_error;       /* see clear_error() */
};

/* A context of one rank and no messages, for a thread's own errors. It never calls MPI. */
context context_alone(const context *ctx);

/* Records an error on this rank and returns false. Name the cause, then the cure. The reason of
 * MERCER_ERROR_RESOURCE is memory, and that of MERCER_STOPPED is a request. */
bool fail(context *ctx, mercer_status status, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same for any reason but MERCER_REASON_NONE. The status follows from it. */
bool fail_because(context *ctx, mercer_reason reason, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same as fail(), in the adviser's words. */
bool fail_for(context *ctx, mercer_status status, struct reason reason);

/* Takes over the error of `other`, such as a context_alone(). True if that has none. */
bool adopt_error(context *ctx, const context *other);

/* Collective. True if no rank has failed; otherwise all take the lowest failed rank's error, or
 * first that of a GPU.
 *
 * A loop may set `repeating` around a step that has succeeded once, with allocations of the same
 * sizes. Then this is true without asking, and the loop agrees on errors itself. */
bool agree(context *ctx);

/* Clears the error, to try something else. Within a public call, the GPU's failure stays: a search
 * must not take it for a bad point. */
void clear_error(context *ctx);

/* One line each, heard from rank 0 only. Notes and warnings are muted while tuning. */
void answer(context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);
void note(context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);
void warning(context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);

/* For a step that may run once for each of many subjects, such as targets. With only `ctx` set,
 * its remarks are plain notes and warnings. */
struct remarks {
    context *ctx;
    const char *subject; /* starts each line; or NULL */
    bool without_notes;
    int64_t most_warnings; /* 0 for no limit */
    int64_t warnings;      /* on rank 0: those so far, with those past the limit */
};

void remark_note(const struct remarks *remarks, const char *format, ...) PRINTF_LIKE(2, 3);
void remark_warning(struct remarks *remarks, const char *format, ...) PRINTF_LIKE(2, 3);

/* A size as BLAS and MPI take it. Sizes that users control are refused earlier with a message, so
 * an overflow here is a bug and aborts. */
int narrow(int64_t value);

/* For qsort() and bsearch(), of such numbers or of records that start with one. */
static inline int compare_int64(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a;
    int64_t y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static inline int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

#endif
