/* The level-3 BLAS of dense.h. OpenMP's threads each take a part of the result and call the BLAS
 * alone, because a BLAS with a pool of its own would spin against them (threads.h). */
#include "linalg/blas/threads.h"
#include "linalg/dense.h"

#include <math.h>
#include <omp.h>

/* The two precisions differ only in what the pointers point to. Fortran takes a hidden length per
 * string. */
typedef void gemm_fn(const char *, const char *, const int *, const int *, const int *,
                     const void *, const void *, const int *, const void *, const int *,
                     const void *, void *, const int *, size_t, size_t);
typedef void syrk_fn(const char *, const char *, const int *, const int *, const void *,
                     const void *, const int *, const void *, void *, const int *, size_t, size_t);
typedef void triangular_fn(const char *, const char *, const char *, const char *, const int *,
                           const int *, const void *, const void *, const int *, void *,
                           const int *, size_t, size_t, size_t, size_t);
typedef void trsv_fn(const char *, const char *, const char *, const int *, const void *,
                     const int *, void *, const int *, size_t, size_t, size_t);
trsv_fn dtrsv_, strsv_;
gemm_fn dgemm_, sgemm_;
syrk_fn dsyrk_, ssyrk_;
triangular_fn dtrsm_, strsm_, dtrmm_;
void dgemv_(const char *, const int *, const int *, const double *, const double *, const int *,
            const double *, const int *, const double *, double *, const int *, size_t);

#define SIZE(value) (&(int){narrow(value)})
#define STRIDE(value) SIZE(max64(value, 1))
#define SCALAR(precision, value)                                                                   \
    ((precision) == SINGLE ? (void *)&(float){(float)(value)} : (void *)&(double){value})

/* Parts start on cache lines. A product with few columns takes as long as if it had THIN. */
enum { GRAIN = 16, THIN = 8 };

/* A thread gets at least so many flops, some tens of microseconds. */
static const double least_flops = 2e6;

static int team_for(double flops, int64_t most_parts) {
    if (flops < 2 * least_flops || omp_in_parallel())
        return 1;
    return (int)max64(
        1, min64(min64(omp_get_max_threads(), most_parts), (int64_t)(flops / least_flops)));
}

/* Where a part of a length starts, given the share of it that lies before. */
static int64_t cut_at(int64_t length, double share) {
    if (share >= 1)
        return length;
    return min64(length, llround(share * (double)length / GRAIN) * GRAIN);
}

/* A column-major array, or its transpose. */
struct blas_operand {
    const void *values;
    int64_t stride;
    char op;
};

static struct blas_operand from_entry(enum precision precision, struct blas_operand a, int64_t row,
                                      int64_t column) {
    int64_t index = a.op == 'N' ? row + column * a.stride : column + row * a.stride;
    a.values = (const char *)a.values + index * (int64_t)precision;
    return a;
}

static struct blas_operand transposed(struct blas_operand a) {
    a.op = a.op == 'N' ? 'T' : 'N';
    return a;
}

/* C = alpha A B + beta C, where A has k columns. */
struct blas_product {
    enum precision precision;
    int64_t k;
    double alpha, beta;
    struct blas_operand a, b, c;
};

/* The rows [top, bottom) and the columns [left, right) of C. */
static void multiply_part(const struct blas_product *p, int64_t top, int64_t bottom, int64_t left,
                          int64_t right) {
    int64_t m = bottom - top;
    int64_t n = right - left;
    if (m <= 0 || n <= 0)
        return;
    struct blas_operand a = from_entry(p->precision, p->a, top, 0);
    struct blas_operand b = from_entry(p->precision, p->b, 0, left);
    void *c = (void *)from_entry(p->precision, p->c, top, left).values;
    if (n == 1 && p->k > 0 && p->precision == DOUBLE) { /* GEMM would copy all of A first. */
        bool plain = a.op == 'N';
        dgemv_(&a.op, SIZE(plain ? m : p->k), SIZE(plain ? p->k : m), &p->alpha, a.values,
               STRIDE(a.stride), b.values, STRIDE(b.op == 'N' ? 1 : b.stride), &p->beta, c, SIZE(1),
               1);
        return;
    }
    gemm_fn *gemm = p->precision == SINGLE ? sgemm_ : dgemm_;
    gemm(&a.op, &b.op, SIZE(m), SIZE(n), SIZE(p->k), SCALAR(p->precision, p->alpha), a.values,
         STRIDE(a.stride), b.values, STRIDE(b.stride), SCALAR(p->precision, p->beta), c,
         STRIDE(p->c.stride), 1, 1);
}

/* Each thread packs its rows of A and its columns of B, so parts should be square. */
static int parts_across(int team, int64_t m, int64_t n) {
    int best = 1;
    for (int across = 2; across <= team; across++)
        if (team % across == 0 && m * across + n * (team / across) < m * best + n * (team / best))
            best = across;
    return best;
}

void dense_multiply_as(enum precision precision, const char *ops, int64_t m, int64_t n, int64_t k,
                       double alpha, const void *a, int64_t a_stride, const void *b,
                       int64_t b_stride, double beta, void *c, int64_t c_stride) {
    struct blas_product p = {.precision = precision,
                             .k = k,
                             .alpha = alpha,
                             .beta = beta,
                             .a = {.values = a, .stride = a_stride, .op = ops[0]},
                             .b = {.values = b, .stride = b_stride, .op = ops[1]},
                             .c = {.values = c, .stride = c_stride, .op = 'N'}};
    double flops = 2 * (double)m * (double)max64(n, THIN) * (double)k;
    int team = team_for(flops, max64(m / GRAIN, 1) * max64(n / GRAIN, 1));
    if (team == 1) {
        multiply_part(&p, 0, m, 0, n);
        return;
    }
    int across = parts_across(team, m, n);
    int down = team / across;
    int threads = blas_set_threads(1);
#pragma omp parallel for collapse(2) schedule(static)
    for (int i = 0; i < down; i++)
        for (int j = 0; j < across; j++)
            multiply_part(&p, cut_at(m, (double)i / down), cut_at(m, (i + 1.0) / down),
                          cut_at(n, (double)j / across), cut_at(n, (j + 1.0) / across));
    blas_set_threads(threads);
}

void dense_multiply(const char *ops, int64_t m, int64_t n, int64_t k, double alpha, const double *a,
                    int64_t a_stride, const double *b, int64_t b_stride, double beta, double *c,
                    int64_t c_stride) {
    dense_multiply_as(DOUBLE, ops, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
}

/* The columns [left, right) of the lower triangle of C, which has n rows. */
static void square_part(const struct blas_product *p, int64_t n, int64_t left, int64_t right) {
    if (right <= left)
        return;
    syrk_fn *syrk = p->precision == SINGLE ? ssyrk_ : dsyrk_;
    syrk("L", &p->a.op, SIZE(right - left), SIZE(p->k), SCALAR(p->precision, p->alpha),
         from_entry(p->precision, p->a, left, 0).values, STRIDE(p->a.stride),
         SCALAR(p->precision, p->beta), (void *)from_entry(p->precision, p->c, left, left).values,
         STRIDE(p->c.stride), 1, 1);
    multiply_part(p, right, n, left, right);
}

/* The strips have equal areas. */
void dense_square_as(enum precision precision, char op, int64_t n, int64_t k, double alpha,
                     const void *a, int64_t a_stride, double beta, void *c, int64_t c_stride) {
    struct blas_product p = {.precision = precision,
                             .k = k,
                             .alpha = alpha,
                             .beta = beta,
                             .a = {.values = a, .stride = a_stride, .op = op},
                             .c = {.values = c, .stride = c_stride, .op = 'N'}};
    p.b = transposed(p.a);
    int team = team_for((double)n * (double)n * (double)k, n / GRAIN);
    if (team == 1) {
        square_part(&p, n, 0, n);
        return;
    }
    int threads = blas_set_threads(1);
#pragma omp parallel for schedule(static)
    for (int t = 0; t < team; t++)
        square_part(&p, n, cut_at(n, 1 - sqrt(1 - (double)t / team)),
                    cut_at(n, 1 - sqrt(1 - (t + 1.0) / team)));
    blas_set_threads(threads);
}

/* The m x n B meets the triangle L on one side. Its columns are then independent, or its rows. */
struct triangular {
    triangular_fn *routine;
    enum precision precision;
    char side;
    int64_t m, n;
    double alpha;
    struct blas_operand l, b;
};

static void triangular_part(const struct triangular *t, int64_t first, int64_t end) {
    bool left = t->side == 'L';
    if (end <= first)
        return;
    struct blas_operand b = from_entry(t->precision, t->b, left ? 0 : first, left ? first : 0);
    t->routine(&t->side, "L", &t->l.op, "N", SIZE(left ? t->m : end - first),
               SIZE(left ? end - first : t->n), SCALAR(t->precision, t->alpha), t->l.values,
               STRIDE(t->l.stride), (void *)b.values, STRIDE(b.stride), 1, 1, 1, 1);
}

static void apply_triangular(const struct triangular *t) {
    int64_t order = t->side == 'L' ? t->m : t->n;
    int64_t count = t->side == 'L' ? t->n : t->m;
    int team = team_for((double)order * (double)order * (double)count, count / GRAIN);
    if (order == 0)
        return;
    if (team == 1) {
        triangular_part(t, 0, count);
        return;
    }
    int threads = blas_set_threads(1);
#pragma omp parallel for schedule(static)
    for (int k = 0; k < team; k++)
        triangular_part(t, cut_at(count, (double)k / team), cut_at(count, (k + 1.0) / team));
    blas_set_threads(threads);
}

void dense_solve_triangular_as(enum precision precision, char side, char op, int64_t m, int64_t n,
                               const void *l, int64_t l_stride, void *b, int64_t b_stride) {
    if (m > 0 && n == 1 && side == 'L') {
        trsv_fn *trsv = precision == SINGLE ? strsv_ : dtrsv_;
        trsv("L", &op, "N", SIZE(m), l, STRIDE(l_stride), b, SIZE(1), 1, 1, 1);
        return;
    }
    apply_triangular(&(struct triangular){.routine = precision == SINGLE ? strsm_ : dtrsm_,
                                          .precision = precision,
                                          .side = side,
                                          .m = m,
                                          .n = n,
                                          .alpha = 1,
                                          .l = {.values = l, .stride = l_stride, .op = op},
                                          .b = {.values = b, .stride = b_stride, .op = 'N'}});
}

void dense_solve_triangular(char side, char op, int64_t m, int64_t n, const double *l,
                            int64_t l_stride, double *b, int64_t b_stride) {
    dense_solve_triangular_as(DOUBLE, side, op, m, n, l, l_stride, b, b_stride);
}

void dense_multiply_triangular(char side, char op, int64_t m, int64_t n, double alpha,
                               const double *l, int64_t l_stride, double *b, int64_t b_stride) {
    apply_triangular(&(struct triangular){.routine = dtrmm_,
                                          .precision = DOUBLE,
                                          .side = side,
                                          .m = m,
                                          .n = n,
                                          .alpha = alpha,
                                          .l = {.values = l, .stride = l_stride, .op = op},
                                          .b = {.values = b, .stride = b_stride, .op = 'N'}});
}
