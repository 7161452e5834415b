/* NVRTC, by the host's C++ compiler. A program's files and its library are kept in the cache, in a
 * folder that is named after their hash. */
#include "device/mock/mock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMPILATION_FAILED = 6, NEWEST_ARCHITECTURE = 121 };

struct mock_program {
    const char *text;
    int count;
    const char *const *headers, *const *names;
    char folder[PATH_MAX / 2], library[PATH_MAX];
};

static uint64_t add_to_hash(uint64_t hash, const char *text) {
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    return hash;
}

int nvrtcCreateProgram(void **created, const char *text, const char *name, int count,
                       const char *const *headers, const char *const *names) {
    struct mock_program *program = calloc(1, sizeof *program);
    REQUIRE(program != NULL && name != NULL);
    *program =
        (struct mock_program){.text = text, .count = count, .headers = headers, .names = names};
    *created = program;
    return 0;
}

static FILE *create_file(const struct mock_program *program, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", program->folder, name);
    for (char *slash = path + strlen(program->folder); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    REQUIRE(file != NULL);
    return file;
}

/* A kernel's name starts the line after its KERNEL(). */
static void export_kernels(FILE *out, const char *text) {
    for (const char *at = strstr(text, "\nKERNEL("); at; at = strstr(at + 1, "\nKERNEL(")) {
        const char *name = strchr(at + 1, '\n') + 1;
        fprintf(out, "EXPORT(%.*s)\n", (int)strcspn(name, "("), name);
    }
}

static void write_sources(const struct mock_program *program) {
    FILE *whole = create_file(program, "program.cc");
    fprintf(whole, "#include \"%s/language.hh\"\n%s", MOCK_SOURCES, program->text);
    for (int k = 0; k < program->count; k++) {
        FILE *header = create_file(program, program->names[k]);
        fputs(program->headers[k], header);
        fclose(header);
        if (strstr(program->text, program->names[k]))
            export_kernels(whole, program->headers[k]);
    }
    fclose(whole);
}

static bool run_compiler(const struct mock_program *program) {
    char source[PATH_MAX];
    char unfinished[PATH_MAX];
    snprintf(source, sizeof source, "%s/program.cc", program->folder);
    snprintf(unfinished, sizeof unfinished, "%s/unfinished.so", program->folder);
    const char *words[] = {"c++", "-std=c++17",    "-O1", "-w",       "-shared", "-fPIC",
                           "-I",  program->folder, "-o",  unfinished, source,    NULL};
    pid_t child = 0;
    int status = 1;
    if (posix_spawnp(&child, words[0], NULL, NULL, (char **)words, environ) == 0)
        waitpid(child, &status, 0);
    return status == 0 && rename(unfinished, program->library) == 0;
}

static bool real_nvrtc_accepts(const struct mock_program *program, const char *path, int count,
                               const char *const *options) {
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library != NULL);
#define REAL(name) ((__typeof__(&(name)))dlsym(library, #name))
    void *real = NULL;
    size_t size = 0;
    REQUIRE(REAL(nvrtcCreateProgram)(&real, program->text, "mercer.cu", program->count,
                                     program->headers, program->names) == 0);
    bool ok = REAL(nvrtcCompileProgram)(real, count, options) == 0 &&
              REAL(nvrtcGetCUBINSize)(real, &size) == 0 && size > 0;
    REAL(nvrtcGetProgramLogSize)(real, &size);
    char *log = calloc(size + 1, 1);
    if (!ok && log && REAL(nvrtcGetProgramLog)(real, log) == 0)
        fprintf(stderr, "mock CUDA: the real NVRTC says:\n%s\n", log);
    free(log);
    REAL(nvrtcDestroyProgram)(&real);
    return ok;
}

int nvrtcCompileProgram(void *handle, int count, const char *const *options) {
    struct mock_program *program = handle;
    const char *cache = getenv("MOCK_CUDA_CACHE");
    const char *real = getenv("MOCK_CUDA_NVRTC");
    REQUIRE(cache != NULL);
    if (mock_setting("MOCK_CUDA_ARCHITECTURE", 90) > NEWEST_ARCHITECTURE)
        return NVRTC_INVALID_OPTION;
    uint64_t hash = add_to_hash(add_to_hash(0xcbf29ce484222325U, program->text), real);
    for (int k = 0; k < program->count; k++)
        hash = add_to_hash(hash, program->headers[k]);
    for (int k = 0; real && k < count; k++)
        hash = add_to_hash(hash, options[k]);
    snprintf(program->folder, sizeof program->folder, "%s/%016llx", cache,
             (unsigned long long)add_to_hash(hash, MOCK_LANGUAGE_HASH));
    snprintf(program->library, sizeof program->library, "%s/program.so", program->folder);
    mkdir(cache, 0777);
    mkdir(program->folder, 0777);
    int lock = open(program->folder, O_RDONLY | O_CLOEXEC); /* one rank compiles for all */
    REQUIRE(lock >= 0 && flock(lock, LOCK_EX) == 0);
    bool ok = access(program->library, R_OK) == 0;
    if (!ok) {
        write_sources(program);
        ok = (!real || real_nvrtc_accepts(program, real, count, options)) && run_compiler(program);
    }
    close(lock);
    return ok ? 0 : COMPILATION_FAILED;
}

int nvrtcGetProgramLogSize(void *program, size_t *size) {
    (void)program;
    *size = 1;
    return 0;
}

int nvrtcGetProgramLog(void *program, char *log) {
    (void)program;
    *log = '\0';
    return 0;
}

int nvrtcGetCUBINSize(void *program, size_t *size) {
    *size = strlen(((struct mock_program *)program)->library) + 1;
    return 0;
}

int nvrtcGetCUBIN(void *program, char *image) {
    const char *library = ((struct mock_program *)program)->library;
    memcpy(image, library, strlen(library) + 1);
    return 0;
}

int nvrtcDestroyProgram(void **program) {
    free(*program);
    *program = NULL;
    return 0;
}
