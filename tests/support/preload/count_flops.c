/* Preloaded by scripts/bench/bench_cluster.py. Counts a rank's flops in the level-3 BLAS, which
 * shows the balance of work even where ranks share cores, and appends the count to
 * $MERCER_FLOPS_FILE. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static double flops;

static void count(double more) {
#pragma omp atomic
    flops += more;
}

#define MATRIX double *, const int *
typedef void gemm_fn(const char *, const char *, const int *, const int *, const int *,
                     const double *, MATRIX, MATRIX, const double *, MATRIX);
typedef void syrk_fn(const char *, const char *, const int *, const int *, const double *, MATRIX,
                     const double *, MATRIX);
typedef void trsm_fn(const char *, const char *, const char *, const char *, const int *,
                     const int *, const double *, MATRIX, MATRIX);

void dgemm_(const char *op_a, const char *op_b, const int *m, const int *n, const int *k,
            const double *alpha, double *a, const int *lda, double *b, const int *ldb,
            const double *beta, double *c, const int *ldc) {
    gemm_fn *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "dgemm_");
    count(2.0 * *m * *n * *k);
    real(op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

void dsyrk_(const char *half, const char *op, const int *n, const int *k, const double *alpha,
            double *a, const int *lda, const double *beta, double *c, const int *ldc) {
    syrk_fn *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "dsyrk_");
    count(1.0 * *n * *n * *k);
    real(half, op, n, k, alpha, a, lda, beta, c, ldc);
}

void dtrsm_(const char *side, const char *half, const char *op, const char *unit, const int *m,
            const int *n, const double *alpha, double *a, const int *lda, double *b,
            const int *ldb) {
    trsm_fn *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "dtrsm_");
    count(1.0 * *m * *n * (*side == 'L' ? *m : *n));
    real(side, half, op, unit, m, n, alpha, a, lda, b, ldb);
}

__attribute__((destructor)) static void write_count(void) {
    const char *path = getenv("MERCER_FLOPS_FILE");
    FILE *file = path && flops > 0 ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%.0f\n", flops);
        fclose(file);
    }
}
