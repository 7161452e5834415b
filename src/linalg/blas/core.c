#include "linalg/blas/core.h"

#include <dlfcn.h>
#include <string.h>

/* A few tenths of a second of one core. */
static const double noticeable_flops = 1e10;

static const char *ask_openblas(const char *function) {
    const char *(*ask)(void) = NULL;
    *(void **)&ask = dlsym(RTLD_DEFAULT, function);
    return ask ? ask() : "";
}

const char *blas_description(void) {
    const char *configuration = ask_openblas("openblas_get_config");
    if (*configuration)
        return configuration;
    Dl_info library;
    void *symbol = dlsym(RTLD_DEFAULT, "dgemm_");
    if (!symbol || !dladdr(symbol, &library))
        return "unknown";
    return library.dli_fname;
}

/* The oldest core that has this processor's widest vectors, so that every OpenBLAS knows it. */
static const char *core_of_processor(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return "SkylakeX";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "Haswell";
#endif
    return NULL;
}

/* Some versions give the Prescott's routines the name of a still older core. */
const char *blas_better_core(void) {
    const char *core = ask_openblas("openblas_get_corename");
    if (strcmp(core, "Prescott") != 0 && strcmp(core, "Katmai") != 0)
        return NULL;
    bool has_other_cores = strstr(ask_openblas("openblas_get_config"), "DYNAMIC_ARCH") != NULL;
    return has_other_cores ? core_of_processor() : NULL;
}

/* Warnings are muted while tuning. */
void blas_warn_of_core(context *ctx, double flops) {
    if (flops < noticeable_flops || ctx->has_judged_blas || ctx->phase == PHASE_TUNE)
        return;
    ctx->has_judged_blas = true;
    const char *core = blas_better_core();
    if (core)
        warning(ctx,
                "OpenBLAS takes this processor for a Prescott, which makes it several times "
                "slower; set OPENBLAS_CORETYPE=%s before the program starts",
                core);
}
