/* NVRTC turns a program's text into an image for the card, which the process keeps. Each context
 * loads the images that it needs as modules of its own. */
#include "device/program.h"

#include "core/memory/pool.h"
#include "core/progress.h"
#include "device/card.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS_ACROSS = 65535 };

struct image {
    struct image *next;
    int architecture;
    const char *text;
    _Alignas(16) char code[]; /* and then the text */
};

struct module {
    struct module *next;
    const struct image *image;
    void *handle;
};

/* Images are only ever added, at the front. */
static struct image *_Atomic images;

static void refuse_program(struct device *device, void *program, int status) {
    if (status == NVRTC_INVALID_OPTION) {
        card_fail(device,
                  "this NVRTC cannot compile for the GPU (%s, sm_%d); install a CUDA that knows it",
                  device->name, device->architecture);
        return;
    }
    struct pool pool = {.ctx = device->ctx};
    size_t size = 0;
    device->cuda.nvrtcGetProgramLogSize(program, &size);
    char *log = NEW(&pool, (int64_t)size + 1, char);
    if (log)
        device->cuda.nvrtcGetProgramLog(program, log);
    card_fail(device, "NVRTC could not compile for the GPU (%d): %.800s; reinstall it", status,
              log ? log : "");
    pool_release(&pool);
}

/* The options that drop precision apply only to floats, whose results are checked in double. */
static bool compile(struct device *device, void *program) {
    char architecture[32];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d", device->architecture);
    const char *options[] = {architecture,        "--std=c++17",      "-default-device",
                             "--prec-sqrt=false", "--prec-div=false", "--ftz=true"};
    int status = device->cuda.nvrtcCompileProgram(program, COUNT_OF(options), options);
    if (status != 0)
        refuse_program(device, program, status);
    return status == 0;
}

static struct image *read_image(struct device *device, void *program, const char *text) {
    size_t size = 0;
    if (!CARD_CALL(device, nvrtcGetCUBINSize, program, &size))
        return NULL;
    size_t text_size = strlen(text) + 1;
    struct image *image = malloc(sizeof *image + size + text_size);
    if (!image)
        card_fail(device, "out of memory while compiling for the GPU; free some");
    if (!image || !CARD_CALL(device, nvrtcGetCUBIN, program, image->code)) {
        free(image);
        return NULL;
    }
    image->architecture = device->architecture;
    image->text = memcpy(image->code + size, text, text_size);
    return image;
}

static const struct image *find_image(struct device *device, const char *text) {
    for (const struct image *known = images; known; known = known->next)
        if (known->architecture == device->architecture && strcmp(known->text, text) == 0)
            return known;
    void *program = NULL;
    if (!CARD_CALL(device, nvrtcCreateProgram, &program, text, "mercer.cu", embedded_count,
                   embedded_texts, embedded_names))
        return NULL;
    struct image *image = compile(device, program) ? read_image(device, program, text) : NULL;
    device->cuda.nvrtcDestroyProgram(&program);
    if (!image)
        return NULL;
    image->next = images;
    while (!atomic_compare_exchange_weak(&images, &image->next, image))
        ;
    return image;
}

static void *load_module(struct device *device, const char *text) {
    const struct image *image = find_image(device, text);
    void *handle = NULL;
    if (!image || !CARD_CALL(device, cuModuleLoadData, &handle, image->code))
        return NULL;
    struct module *module = malloc(sizeof *module);
    if (module) {
        *module = (struct module){.next = device->modules, .image = image, .handle = handle};
        device->modules = module;
    }
    return handle;
}

static void *find_module(struct device *device, const char *text) {
    for (const struct module *known = device->modules; known; known = known->next)
        if (strcmp(known->image->text, text) == 0)
            return known->handle;
    double began = wall_seconds();
    void *handle = load_module(device, text);
    double seconds = wall_seconds() - began;
    device->call.start_seconds += seconds;
    device->ctx->phase_started += seconds; /* so that the phase at hand is not charged too */
    return handle;
}

void program_load_common(context *ctx) {
    find_module(ctx->device, COMMON_PROGRAM);
}

void program_unload_all(context *ctx) {
    struct device *device = ctx->device;
    while (device->modules) {
        struct module *module = device->modules;
        if (!device->broken && !device->call.failed)
            (void)CARD_CALL(device, cuModuleUnload, module->handle);
        device->modules = module->next;
        free(module);
    }
}

void program_launch(context *ctx, const char *text, const char *kernel, struct launch_grid grid,
                    void **arguments) {
    struct device *device = ctx->device;
    if (grid.down == 0 || grid.across == 0)
        return;
    void *module = find_module(device, text);
    void *function = NULL;
    device->call.worked = true;
    if (module && CARD_CALL(device, cuModuleGetFunction, &function, module, kernel))
        (void)CARD_CALL(device, cuLaunchKernel, function, (unsigned)narrow(grid.down),
                        (unsigned)narrow(grid.across), 1, (unsigned)grid.threads, 1, 1, 0, NULL,
                        arguments, NULL);
}

struct launch_grid grid_over(int64_t rows, int64_t columns) {
    return (struct launch_grid){.down = ceil_div(rows, BLOCK_THREADS),
                                .across =
                                    min64(ceil_div(columns, COLUMN_GROUP), MOST_BLOCKS_ACROSS),
                                .threads = BLOCK_THREADS};
}
