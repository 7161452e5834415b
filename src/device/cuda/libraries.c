/* The loader's own search comes first, and then the folders where toolkits, conda and pip put these
 * libraries. All three libraries are taken from one major version of CUDA. */
#include "device/cuda/libraries.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_CUDA = 12, NEWEST_CUDA = 13 };

struct symbol {
    const char *name;
    size_t offset;
};

#define SYMBOL(name, ...) {#name, offsetof(struct cuda, name)},
static const struct symbol driver_symbols[] = {DRIVER_FUNCTIONS(SYMBOL){0}};
static const struct symbol nvrtc_symbols[] = {NVRTC_FUNCTIONS(SYMBOL){0}};
static const struct symbol blas_symbols[] = {BLAS_FUNCTIONS(SYMBOL){0}};
static const struct symbol solver_symbols[] = {SOLVER_FUNCTIONS(SYMBOL){0}};

struct library {
    const char *stem;
    int lag; /* of the version in its name, behind CUDA's */
    const struct symbol *symbols;
    const char *helper; /* which it opens by name alone, and so would not find beside itself */
};

static const struct library toolkit[] = {
    {.stem = "libnvrtc", .symbols = nvrtc_symbols, .helper = "libnvrtc-builtins.so.*"},
    {.stem = "libcublas", .symbols = blas_symbols},
    {.stem = "libcusolver", .lag = 1, .symbols = solver_symbols}};

/* Folders, as patterns below the one that a variable names. */
static const struct {
    const char *variable, *folder;
} places[] = {{"CUDA_HOME", "lib64"},
              {"CUDA_PATH", "lib64"},
              {"VIRTUAL_ENV", "lib/python3*/site-packages/nvidia/*/lib"},
              {"CONDA_PREFIX", "lib"},
              {"CONDA_PREFIX", "lib/python3*/site-packages/nvidia/*/lib"}};

/* The same below the folder of this very code: in Python's package, in a prefix's lib/ or bin/. */
static const char *const nearby_places[] = {"../nvidia/*/lib", "../../..", "../lib",
                                            "../lib/python3*/site-packages/nvidia/*/lib"};

/* The loader's words for the last library that was there, and yet did not load. */
static _Thread_local char complaint[256];

static void *open_file(const char *path) {
    void *handle = dlopen(path, RTLD_NOW);
    const char *words = handle ? NULL : dlerror();
    if (words && (strchr(path, '/') || strncmp(words, path, strlen(path)) != 0))
        snprintf(complaint, sizeof complaint, " (%s)", words);
    return handle;
}

static void *open_match(const char *root, const char *folder, const char *name) {
    char pattern[PATH_MAX];
    glob_t matches;
    void *handle = NULL;
    if (!root || snprintf(pattern, sizeof pattern, "%s/%s/%s", root, folder, name) >= PATH_MAX)
        return NULL;
    if (glob(pattern, 0, NULL, &matches) == 0)
        handle = open_file(matches.gl_pathv[0]);
    globfree(&matches);
    return handle;
}

/* The folder of the file that holds this address. */
static bool folder_of(const void *address, char folder[PATH_MAX]) {
    Dl_info info;
    if (!dladdr(address, &info) || !strchr(info.dli_fname, '/') ||
        !realpath(info.dli_fname, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static void *open_anywhere(const char *name) {
    void *handle = open_file(name);
    for (int64_t i = 0; !handle && i < COUNT_OF(places); i++)
        handle = open_match(getenv(places[i].variable), places[i].folder, name);
    char own[PATH_MAX];
    if (folder_of(toolkit, own))
        for (int64_t i = 0; !handle && i < COUNT_OF(nearby_places); i++)
            handle = open_match(own, nearby_places[i], name);
    if (!handle)
        handle = open_match("/usr/local", "cuda/lib64", name);
    return handle;
}

/* Returns the first function that is missing, or NULL. */
static const char *bind_symbols(void *handle, const struct symbol *symbols, struct cuda *cuda) {
    for (; symbols->name; symbols++) {
        void *function = dlsym(handle, symbols->name);
        if (!function)
            return symbols->name;
        memcpy((char *)cuda + symbols->offset, (const void *)&function, sizeof function);
    }
    return NULL;
}

bool cuda_load_driver(context *ctx, struct cuda *cuda) {
    void *handle = dlopen("libcuda.so.1", RTLD_NOW);
    if (!handle)
        return fail_because(ctx, MERCER_REASON_DEVICE,
                            "there is no GPU here, as NVIDIA's driver (libcuda.so.1) is not "
                            "installed; run on a GPU node, or use --device cpu");
    const char *missing = bind_symbols(handle, driver_symbols, cuda);
    return !missing ||
           fail_because(ctx, MERCER_REASON_DEVICE,
                        "NVIDIA's driver is too old, and lacks %s; install one for CUDA %d or "
                        "later, or use --device cpu",
                        missing, OLDEST_CUDA);
}

static bool load_library(const struct library *library, int version, struct cuda *cuda) {
    char name[64];
    snprintf(name, sizeof name, "%s.so.%d", library->stem, version - library->lag);
    void *handle = open_anywhere(name);
    if (!handle || bind_symbols(handle, library->symbols, cuda))
        return false;
    char folder[PATH_MAX];
    if (library->helper && folder_of(dlsym(handle, library->symbols->name), folder))
        open_match(folder, ".", library->helper);
    return true;
}

bool cuda_load_toolkit(context *ctx, int newest, struct cuda *cuda) {
    newest = (int)min64(newest, NEWEST_CUDA);
    int nearest = newest; /* the version of which most was found */
    int64_t most_found = 0;
    complaint[0] = '\0';
    for (int version = newest; version >= OLDEST_CUDA; version--) {
        int64_t found = 0;
        while (found < COUNT_OF(toolkit) && load_library(&toolkit[found], version, cuda))
            found++;
        if (found == COUNT_OF(toolkit))
            return true;
        if (found > most_found) {
            most_found = found;
            nearest = version;
        }
    }
    const struct library *missing = &toolkit[most_found];
    return fail_because(ctx, MERCER_REASON_DEVICE,
                        "the GPU needs NVRTC, cuBLAS and cuSOLVER of CUDA %s, but %s.so.%d could "
                        "not be loaded%s; load a CUDA module, set CUDA_HOME, install them with pip "
                        "or conda, or use --device cpu",
                        newest > OLDEST_CUDA ? "12 or 13" : "12", missing->stem,
                        nearest - missing->lag, complaint);
}
