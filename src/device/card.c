#include "device/card.h"

#include "core/collective.h"
#include "core/text/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_DRIVER = 12000, OLDEST_ARCHITECTURE = 60, OLDEST_OF_CUDA_13 = 75 };

/* Left free for what the libraries allocate themselves. */
static const double library_reserve = 512 << 20;

/* A card with less than this free, or with less than half a percent of itself, is full. */
static const double least_bytes = 1 << 20;

bool card_fail(struct device *device, const char *format, ...) {
    char cause[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    device->broken = true;
    device->call.failed = true;
    return fail_because(device->ctx, MERCER_REASON_DEVICE, "%s, or use --device cpu", cause);
}

bool card_fail_for_memory(struct device *device, double bytes) {
    device->call.failed = true;
    return fail_because(device->ctx, MERCER_REASON_DEVICE,
                        "the GPU (%s) has no room for %s more, beside the %s that this rank holds "
                        "there; use a card that is larger or less busy, or --device cpu",
                        device->name, show_bytes(bytes).text, show_bytes(device->held).text);
}

/* Only the driver puts its statuses into words. */
static bool check(struct device *device, const char *function, int status) {
    if (status == 0)
        return true;
    bool of_driver = function[2] >= 'A' && function[2] <= 'Z';
    const char *words = NULL;
    if (!of_driver || device->cuda.cuGetErrorString(status, &words) != 0)
        words = "an error";
    return card_fail(device, "the GPU failed: %s gave %s (%d); check the card with nvidia-smi",
                     function, words, status);
}

#define CHECK(device, function, ...) check(device, #function, (device)->cuda.function(__VA_ARGS__))

bool card_is_sound(struct device *device) {
    return !(device->broken || device->call.failed) ||
           fail_because(device->ctx, MERCER_REASON_DEVICE,
                        "the GPU failed earlier; start afresh, or use --device cpu");
}

bool card_begin(struct device *device) {
    return card_is_sound(device) && CHECK(device, cuCtxPushCurrent_v2, device->driver_context);
}

bool card_end(struct device *device, const char *function, int status) {
    void *ours = NULL;
    device->cuda.cuCtxPopCurrent_v2(&ours);
    return check(device, function, status);
}

static int attribute(struct device *device, int which) {
    int value = 0;
    CHECK(device, cuDeviceGetAttribute, &value, which, device->number);
    return value;
}

/* Clocks are in kilohertz. A lane does two flops a cycle, and memory moves twice a cycle. */
static void read_rates(struct device *device) {
    int major = device->architecture / 10;
    bool for_double = attribute(device, ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) <= 4;
    bool few_lanes = major == 7 || (major < 9 && for_double);
    double lanes = attribute(device, ATTRIBUTE_MULTIPROCESSOR_COUNT) * (few_lanes ? 64 : 128);
    double bus_bytes = attribute(device, ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8.0;
    size_t bytes = 0;
    CHECK(device, cuDeviceTotalMem_v2, &bytes, device->number);
    struct device_rates *own = &device->own;
    own->single_flops = 2e3 * lanes * attribute(device, ATTRIBUTE_CLOCK_RATE);
    own->double_flops =
        own->single_flops / attribute(device, ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
    own->matrix_flops = own->double_flops;
    if (for_double && major >= 8)
        own->matrix_flops *= 1.5; /* tensor cores */
    own->bandwidth = 2e3 * bus_bytes * attribute(device, ATTRIBUTE_MEMORY_CLOCK_RATE);
    own->bytes = (double)bytes;
}

static bool start_driver(struct device *device, int *count) {
    int version = 0;
    if (!cuda_load_driver(device->ctx, &device->cuda) ||
        !CHECK(device, cuDriverGetVersion, &version))
        return false;
    device->newest_cuda = version / 1000;
    if (version < OLDEST_DRIVER)
        return card_fail(device,
                         "NVIDIA's driver is too old, as it is for CUDA %d.%d; install one for "
                         "CUDA 12 or later",
                         version / 1000, version % 1000 / 10);
    int status = device->cuda.cuInit(0);
    if (status == ERROR_NO_DEVICE)
        return true;
    return check(device, "cuInit", status) && CHECK(device, cuDeviceGetCount, count);
}

/* The ranks of a node take its visible cards in turn. */
static bool describe_card(struct device *device, char uuid[UUID_BYTES]) {
    int count = 0;
    if (!start_driver(device, &count))
        return false;
    if (count <= 0)
        return card_fail(device, "no GPU is visible; ask for one (srun --gpus-per-task=1)"
                                 ", check CUDA_VISIBLE_DEVICES");
    if (!CHECK(device, cuDeviceGet, &device->number, device->ctx->node_rank % count) ||
        !CHECK(device, cuDeviceGetName, device->name, sizeof device->name, device->number) ||
        !CHECK(device, cuDeviceGetUuid_v2, uuid, device->number))
        return false;
    device->architecture = 10 * attribute(device, ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(device, ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (device->architecture < OLDEST_OF_CUDA_13)
        device->newest_cuda = 12;
    read_rates(device);
    return device->architecture >= OLDEST_ARCHITECTURE ||
           card_fail(device, "the GPU (%s) is too old; use one of compute capability 6.0 or later",
                     device->name);
}

/* Ranks may see one card under different numbers. */
static int count_sharers(context *ctx, const char uuid[UUID_BYTES]) {
    int sharers = 0;
    for (int rank = 0; rank < ctx->node_ranks; rank++) {
        char other[UUID_BYTES];
        memcpy(other, uuid, sizeof other);
        MPI_Bcast(other, UUID_BYTES, MPI_CHAR, rank, ctx->node);
        sharers += memcmp(other, uuid, sizeof other) == 0;
    }
    return sharers;
}

bool card_find(struct device *device) {
    char uuid[UUID_BYTES] = {0};
    if (device->found)
        return true;
    describe_card(device, uuid);
    device->found = agree(device->ctx);
    if (device->found)
        device->sharers = count_sharers(device->ctx, uuid);
    else
        device->broken = false; /* nothing lies on it, so a later call may try again */
    return device->found;
}

static double least_share(const struct device *device, double whole) {
    return -largest_across(device->ctx, -whole / device->sharers);
}

struct device_rates card_rates(const struct device *device) {
    const struct device_rates *own = &device->own;
    struct device_rates rates = {.insisted = device->call.wish == WISH_GPU};
    rates.host_flops = CORE_FLOPS * largest_across(device->ctx, device->ctx->threads);
    rates.single_flops = least_share(device, own->single_flops);
    rates.double_flops = least_share(device, own->double_flops);
    rates.matrix_flops = least_share(device, own->matrix_flops);
    rates.bandwidth = least_share(device, own->bandwidth);
    rates.bytes = least_share(device, own->bytes);
    return rates;
}

static bool refuse_full_card(const struct device *device) {
    return fail_because(
        device->ctx, MERCER_REASON_DEVICE,
        "the GPU (%s) is full; see what holds it with nvidia-smi, or use --device cpu",
        device->name);
}

/* The driver's context is never released: making it takes most of the start, and a program that
 * fits again would pay for it each time. */
static bool create_handles(struct device *device) {
    if (!cuda_load_toolkit(device->ctx, device->newest_cuda, &device->cuda))
        return false;
    int status = device->cuda.cuDevicePrimaryCtxRetain(&device->driver_context, device->number);
    if (status == ERROR_OUT_OF_MEMORY)
        return refuse_full_card(device);
    return check(device, "cuDevicePrimaryCtxRetain", status) &&
           CARD_CALL(device, cublasCreate_v2, &device->blas) &&
           CARD_CALL(device, cusolverDnCreate, &device->solver);
}

bool card_open(struct device *device) {
    context *ctx = device->ctx;
    size_t unused = 0;
    size_t total = 0;
    if (!device->solver)
        create_handles(device);
    /* So that the ranks that share a card have all taken their contexts before it is measured. */
    if (!agree(ctx))
        return false;
    if (CARD_CALL(device, cuMemGetInfo_v2, &unused, &total) &&
        (double)unused + device->held < fmax(least_bytes, (double)total / 200))
        refuse_full_card(device);
    if (!agree(ctx))
        return false;
    double room = (double)unused - fmin(library_reserve, (double)unused / 8);
    device->call.rates = card_rates(device);
    device->call.rates.bytes = least_share(device, room + device->held * device->sharers);
    return true;
}

void card_close(struct device *device) {
    void *ours = NULL;
    if (!device->blas || device->cuda.cuCtxPushCurrent_v2(device->driver_context) != 0)
        return;
    if (device->solver)
        device->cuda.cusolverDnDestroy(device->solver);
    device->cuda.cublasDestroy_v2(device->blas);
    device->cuda.cuCtxPopCurrent_v2(&ours);
}
