/* Private to device/: a context's hold on its card. */
#ifndef MERCER_DEVICE_CARD_H
#define MERCER_DEVICE_CARD_H

#include "device/cuda/libraries.h"
#include "device/device.h"

enum { SPARE_BLOCKS = 24, MOST_PASSED_ON = 8 };

/* Memory on the card. */
struct card_block {
    void *data;
    size_t bytes;
};

struct device {
    context *ctx;
    struct cuda cuda;

    /* Set by card_find(). */
    bool found;
    int number;       /* the driver's */
    int architecture; /* 90 for sm_90 */
    int newest_cuda;
    int sharers; /* the ranks of this node that use it */
    char name[128];
    struct device_rates own; /* of the whole card */

    /* Set by card_open(). */
    void *driver_context, *blas, *solver;
    struct module *modules;

    double held;                            /* bytes, with the spares */
    struct card_block spares[SPARE_BLOCKS]; /* released, but kept as cuMemFree() is slow */
    bool broken;                            /* by a failure that lasts */

    /* Of the present public call. */
    struct device_call {
        enum device_wish wish;
        bool in_use, failed, worked;
        struct device_rates rates;
        double peak, start_seconds;
        double forgone; /* flops that the CPU has done, for device_consider_step() */
        struct passed_work {
            const char *what, *why;
        } passed_on[MOST_PASSED_ON];
    } call;
};

/* Collective. The first asks the driver about this rank's card, which takes no memory on it. The
 * second loads the libraries, and sets the call's memory budget. */
bool card_find(struct device *device);
bool card_open(struct device *device);

void card_close(struct device *device);

/* Collective. A rank's part of the slowest of the cards that were found. */
struct device_rates card_rates(const struct device *device);

/* False, and fails the context again, after a failure. */
bool card_is_sound(struct device *device);

/* The calling thread may have a CUDA context of its program's, so ours is current only between
 * these two. The first is false after a failure, and the second takes the call's status. */
bool card_begin(struct device *device);
bool card_end(struct device *device, const char *function, int status);

#define CARD_CALL(device, function, ...)                                                           \
    (card_begin(device) && card_end(device, #function, (device)->cuda.function(__VA_ARGS__)))

/* Fails the context, and with it all later calls. A shortage of memory lasts only for this call. */
bool card_fail(struct device *device, const char *format, ...) PRINTF_LIKE(2, 3);
bool card_fail_for_memory(struct device *device, double bytes);

#endif
