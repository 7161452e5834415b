/* Cards, contexts, modules and failures. */
#include "device/mock/mock.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CARDS = 16, INVALID_VALUE = 1, LAUNCH_FAILED = 719 };

static char contexts[MOST_CARDS]; /* their addresses are the handles */
static _Thread_local char *current;
static bool started;
static int lasting_error;

void mock_abort(const char *function, const char *condition) {
    fprintf(stderr, "mock CUDA: %s requires %s\n", function, condition);
    abort();
}

long mock_setting(const char *name, long usual) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

void mock_log(const char *name) {
    const char *path = getenv("MOCK_CUDA_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log)
        return;
    fprintf(log, "%d %s\n", (int)(current - contexts), name);
    fclose(log);
}

static bool is_due_to_fail(const char *function, long card) {
    static long calls;
    const char *wish = getenv("MOCK_CUDA_FAIL");
    size_t length = strlen(function);
    if (!wish || strncmp(wish, function, length) != 0 || wish[length] != ' ')
        return false;
    return mock_setting("MOCK_CUDA_FAIL_CARD", card) == card &&
           ++calls >= strtol(wish + length, NULL, 10);
}

int mock_enter(const char *function) {
    REQUIRE(current != NULL);
    if (!is_due_to_fail(function, current - contexts))
        return lasting_error;
    if (getenv("MOCK_CUDA_SIGNAL"))
        return raise((int)mock_setting("MOCK_CUDA_SIGNAL", 0));
    if (strcmp(function, "cuMemAlloc_v2") == 0)
        return ERROR_OUT_OF_MEMORY;
    lasting_error = LAUNCH_FAILED;
    return lasting_error;
}

int cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    started = mock_setting("MOCK_CUDA_CARDS", 1) > 0;
    return started ? 0 : ERROR_NO_DEVICE;
}

int cuDriverGetVersion(int *version) {
    *version = (int)mock_setting("MOCK_CUDA_DRIVER", 13000);
    return 0;
}

int cuGetErrorString(int status, const char **words) {
    *words = status == LAUNCH_FAILED ? "unspecified launch failure" : "another error";
    return 0;
}

int cuDeviceGetCount(int *count) {
    REQUIRE(started);
    *count = (int)mock_setting("MOCK_CUDA_CARDS", 1);
    return 0;
}

int cuDeviceGet(int *card, int ordinal) {
    REQUIRE(ordinal >= 0 && ordinal < mock_setting("MOCK_CUDA_CARDS", 1) && ordinal < MOST_CARDS);
    *card = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int card) {
    snprintf(name, (size_t)size, "Mock GPU %d", card);
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int card) {
    memset(uuid, card, UUID_BYTES);
    return 0;
}

/* An H100's. */
int cuDeviceGetAttribute(int *value, int attribute, int card) {
    (void)card;
    int architecture = (int)mock_setting("MOCK_CUDA_ARCHITECTURE", 90);
    const int known[][2] = {{ATTRIBUTE_CLOCK_RATE, 1980000},
                            {ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
                            {ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
                            {ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
                            {ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture / 10},
                            {ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture % 10},
                            {ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
                             (int)mock_setting("MOCK_CUDA_DOUBLE_RATIO", 2)}};
    for (size_t k = 0; k < sizeof known / sizeof *known; k++)
        if (known[k][0] == attribute) {
            *value = known[k][1];
            return 0;
        }
    return INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void **context, int card) {
    if (is_due_to_fail(__func__, card))
        return ERROR_OUT_OF_MEMORY;
    *context = &contexts[card];
    return 0;
}

int cuCtxPushCurrent_v2(void *context) {
    REQUIRE(context != NULL && current == NULL);
    current = context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context) {
    REQUIRE(current != NULL);
    *context = current;
    current = NULL;
    return 0;
}

int cuCtxSynchronize(void) {
    return mock_enter(__func__);
}

/* An image is the path of a shared library. */
int cuModuleLoadData(void **module, const void *image) {
    ENTER();
    *module = dlopen(image, RTLD_NOW);
    REQUIRE(*module != NULL);
    return 0;
}

int cuModuleUnload(void *module) {
    ENTER();
    return dlclose(module);
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    ENTER();
    char symbol[128];
    snprintf(symbol, sizeof symbol, "run_%s", name);
    *function = dlsym(module, symbol);
    REQUIRE(*function != NULL);
    mock_log(name);
    return 0;
}

/* As on a card, a launch that fails says so only to the calls after it. */
int cuLaunchKernel(void *function, unsigned down, unsigned across, unsigned deep, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared, void *stream,
                   void **arguments, void **extra) {
    int earlier = lasting_error;
    if (mock_enter(__func__) != 0)
        return earlier;
    REQUIRE(down > 0 && across > 0 && across <= 65535 && deep == 1);
    REQUIRE(threads_y == 1 && threads_z == 1 && shared == 0 && !stream && !extra);
    mock_kernel *kernel = NULL;
    memcpy((void *)&kernel, (const void *)&function, sizeof function);
    mock_run(kernel, arguments, down, across, threads);
    return 0;
}
