#include "core/memory/ledger.h"

#include "core/progress.h"
#include "core/text/text.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Small allocations are looked at once they add up to a STEP. What the libraries take between two
 * looks has a MARGIN. */
enum { MIB = 1 << 20, STEP = MIB, MARGIN = 6 * MIB, NAME_SIZE = 64 };

/* Addresses that are mapped on first use, and whose lack is a hang or an abort: a thread's stack,
 * its arena in malloc and its buffer in OpenBLAS; and what MPI and the PBLAS take. */
enum { THREAD_ADDRESSES = 208 * MIB, OTHER_ADDRESSES = 32 * MIB };

/* A look takes longer than a small step does. In so little time, a core can hardly touch a MARGIN.
 */
static const double look_seconds = 1e-3;

/* In the pools of all contexts. */
static _Atomic int64_t pooled, pooled_addresses, pooled_at_last_look;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    double unpooled, resident;           /* at the last look */
    double looked;                       /* its time */
    double host;                         /* of the context that `count` belongs to */
    _Atomic int64_t *count;              /* this rank's, in the latest shared page */
    double largest_claim;                /* since the ledger was last opened */
    double unpooled_size, unpooled_data; /* addresses, when the first context was opened */
} process;

struct process_size {
    double size, resident, data;
};

static struct process_size read_size(void) {
    char line[256];
    double pages[6] = {0};
    const char *at = read_line_after("/proc/self/statm", "", line, sizeof line);
    for (int64_t i = 0; i < COUNT_OF(pages); i++)
        pages[i] = read_number(at, &at) * (double)sysconf(_SC_PAGESIZE);
    return (struct process_size){.size = pages[0], .resident = pages[1], .data = pages[5]};
}

/* The caller holds the lock. */
static bool look_is_due(void) {
    return llabs(pooled - pooled_at_last_look) >= STEP ||
           wall_seconds() > process.looked + look_seconds;
}

static void record_look(double resident, double in_pools) {
    process.resident = resident;
    process.looked = wall_seconds();
    pooled_at_last_look = (int64_t)in_pools;
}

/* The bytes held beyond `host`: the pools', and the rest. The rest is at least the resident size
 * less the pools, and is more if pool memory is untouched. So it is taken to have fallen only as
 * far as the resident size has. The caller holds the lock. */
static double look(double host) {
    double now = (double)pooled;
    if (look_is_due()) {
        double resident = read_size().resident;
        process.unpooled =
            fmax(resident - now, process.unpooled - fmax(0, process.resident - resident));
        record_look(resident, now);
    }
    return fmax(0, fmax(process.unpooled, 0) + now - host);
}

static void publish(void) {
    if (process.count)
        *process.count = (int64_t)look(process.host);
}

double ledger_held(const context *ctx) {
    pthread_mutex_lock(&lock);
    publish();
    double held = look(ctx->host_bytes);
    pthread_mutex_unlock(&lock);
    return held;
}

double ledger_claim(const context *ctx, double more) {
    double claim = ledger_held(ctx) + more;
    pthread_mutex_lock(&lock);
    process.largest_claim = fmax(process.largest_claim, claim);
    pthread_mutex_unlock(&lock);
    return claim;
}

double ledger_largest_claim(void) {
    pthread_mutex_lock(&lock);
    double claim = process.largest_claim;
    pthread_mutex_unlock(&lock);
    return claim;
}

/* NULL on all of a node's ranks if one of them cannot map it. */
static _Atomic int64_t *share_page(context *ctx) {
    static _Atomic int pages;
    size_t bytes = (size_t)ctx->node_ranks * sizeof(int64_t);
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "/mercer-%ld-%ld-%d", (long)getuid(), (long)getpid(), pages++);
    int file = -1;
    if (ctx->node_rank == 0) {
        file = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (file < 0 || posix_fallocate(file, 0, (off_t)bytes) != 0)
            name[0] = '\0'; /* tells the others */
    }
    MPI_Bcast(name, NAME_SIZE, MPI_CHAR, 0, ctx->node);
    if (ctx->node_rank > 0)
        file = shm_open(name, O_RDWR, 0);
    void *page = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int failed = page == MAP_FAILED || !name[0];
    MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, ctx->node);
    if (file >= 0)
        close(file);
    if (ctx->node_rank == 0 && file >= 0) {
        name[0] = '/';
        shm_unlink(name);
    }
    if (failed && page != MAP_FAILED)
        munmap(page, bytes);
    return failed ? NULL : page;
}

/* Forgets what earlier calls have left untouched. The caller holds the lock. */
static void look_afresh(void) {
    struct process_size usage = read_size();
    if (process.unpooled_size == 0) {
        process.unpooled_size = usage.size - (double)pooled_addresses;
        process.unpooled_data = usage.data - (double)pooled_addresses;
    }
    process.unpooled = usage.resident - (double)pooled;
    record_look(usage.resident, (double)pooled);
}

void ledger_open(context *ctx) {
    if (ctx->node_ranks > 1 && !ctx->node_counts)
        ctx->node_counts = share_page(ctx);
    pthread_mutex_lock(&lock);
    bool has_excess = process.unpooled + (double)pooled > process.resident + STEP;
    if (look_is_due() || has_excess || ctx->host_bytes > 0)
        look_afresh();
    process.largest_claim = 0;
    if (ctx->node_counts) {
        process.count = ctx->node_counts + ctx->node_rank;
        process.host = ctx->host_bytes;
        publish();
    }
    pthread_mutex_unlock(&lock);
    if (ctx->node_counts) /* so that nobody reads a count from an earlier call */
        MPI_Barrier(ctx->node);
}

void ledger_close(context *ctx) {
    if (!ctx->node_counts)
        return;
    pthread_mutex_lock(&lock);
    if (process.count == ctx->node_counts + ctx->node_rank)
        process.count = NULL;
    pthread_mutex_unlock(&lock);
    munmap((void *)ctx->node_counts, (size_t)ctx->node_ranks * sizeof(int64_t));
    ctx->node_counts = NULL;
}

/* With `more` on this rank. Without a shared page, the others are taken to hold as much. */
static double node_need(const context *ctx, double more) {
    double own = ledger_claim(ctx, more);
    double others = 0;
    for (int rank = 0; rank < ctx->node_ranks; rank++)
        if (rank != ctx->node_rank)
            others += ctx->node_counts ? (double)ctx->node_counts[rank] : own;
    return own + others + (double)MARGIN * ctx->node_ranks;
}

static bool within_budget(context *ctx, double more, bool required) {
    double need = node_need(ctx, more);
    if (need <= ctx->memory_budget || ctx->memory_budget == 0)
        return true;
    if (required)
        fail_for(ctx, MERCER_ERROR_RESOURCE, BECAUSE(REASON_MEMORY_STEP, .bytes = need));
    return false;
}

static double addresses_taken(const context *ctx, double now, double unpooled_at_first) {
    double to_come = (double)THREAD_ADDRESSES * ctx->threads;
    return fmax(now, (double)pooled_addresses + unpooled_at_first + to_come) + OTHER_ADDRESSES;
}

static double address_room(const context *ctx, const struct address_limit **tightest) {
    *tightest = &ctx->size_limit;
    if (ctx->size_limit.bytes == 0 && ctx->data_limit.bytes == 0)
        return INFINITY;
    struct process_size usage = read_size();
    double by_size =
        ctx->size_limit.bytes - addresses_taken(ctx, usage.size, process.unpooled_size);
    double by_data =
        ctx->data_limit.bytes - addresses_taken(ctx, usage.data, process.unpooled_data);
    if (ctx->data_limit.bytes == 0 || (ctx->size_limit.bytes > 0 && by_size < by_data))
        return by_size;
    *tightest = &ctx->data_limit;
    return by_data;
}

double ledger_address_room(const context *ctx) {
    const struct address_limit *limit = NULL;
    return address_room(ctx, &limit);
}

bool ledger_require_addresses(context *ctx, double bytes) {
    const struct address_limit *limit = NULL;
    double room = address_room(ctx, &limit);
    return bytes <= room ||
           fail(ctx, MERCER_ERROR_RESOURCE,
                "this job needs at least %s of address space in each process, but %s allows %s; "
                "raise that limit, or use more ranks with fewer threads",
                show_bytes(limit->bytes - room + bytes).text, limit->source,
                show_bytes(limit->bytes).text);
}

static bool has_room(context *ctx, double mapped, bool required) {
    if (!within_budget(ctx, 0, required))
        return false;
    if (required)
        return ledger_require_addresses(ctx, mapped);
    return mapped <= ledger_address_room(ctx);
}

bool ledger_add(context *ctx, struct charge charge, bool required) {
    int64_t now = atomic_fetch_add(&pooled, charge.resident) + charge.resident;
    bool due = now > pooled_at_last_look + STEP || charge.mapped >= STEP;
    bool ok = !due || ctx->repeating || has_room(ctx, (double)charge.mapped, required);
    pooled_addresses += charge.mapped;
    if (!ok)
        ledger_remove(charge);
    return ok;
}

void ledger_remove(struct charge charge) {
    pooled_addresses -= charge.mapped;
    int64_t now = atomic_fetch_sub(&pooled, charge.resident) - charge.resident;
    if (now > pooled_at_last_look - STEP && charge.mapped < STEP)
        return;
    pthread_mutex_lock(&lock);
    process.resident -= (double)(pooled_at_last_look - now); /* a fall that is the pools' */
    pooled_at_last_look = now;
    process.looked = 0;
    publish();
    pthread_mutex_unlock(&lock);
}

bool ledger_allows(context *ctx, double bytes) {
    return bytes < STEP ||
           (within_budget(ctx, bytes, true) && ledger_require_addresses(ctx, bytes));
}
