/* For A = L L^T, the inverse is A^-1 = L^-T L^-1. Both steps work in place, and loop over panels,
 * because pdtrtri and pdpotri fail past 2^31 local elements. */
#include "linalg/factor/inverse.h"

#include "core/progress.h"
#include "device/dense.h"
#include "linalg/blas/threads.h"
#include "linalg/device/residence.h"
#include "linalg/local.h"
#include "linalg/pblas.h"
#include "linalg/subnormal.h"

#include <math.h>

void pdtrtri_(const char *, const char *, const int *, OPERAND, int *, size_t, size_t);
void pdlauum_(const char *, const int *, OPERAND, size_t);
void pdtrmm_(const char *, const char *, const char *, const char *, const int *, const int *,
             const double *, OPERAND, OPERAND);

enum { PANEL_WIDTH = 256 };

/* The lower triangle, cut around one block of the diagonal:
 *     .
 *     left     diagonal
 *     corner   below      .  */
struct cut {
    struct matrix left, diagonal, corner, below;
};

static struct cut cut_at(const struct matrix *a, int64_t first, int64_t width) {
    int64_t rest = a->rows - first - width;
    int64_t next = rest > 0 ? first + width : 0;
    return (struct cut){.left = matrix_view(a, first, 0, width, first),
                        .diagonal = matrix_view(a, first, first, width, width),
                        .corner = matrix_view(a, next, 0, rest, first),
                        .below = matrix_view(a, next, first, rest, width)};
}

/* B = alpha op(L) B for side 'L', or alpha B op(L) for side 'R'. */
static void multiply_triangular(char side, char op, double alpha, const struct matrix *l,
                                const struct matrix *b) {
    if (b->rows == 0 || b->columns == 0)
        return;
    if (matrix_is_local(b))
        dense_multiply_triangular(side, op, b->rows, b->columns, alpha, l->data, l->stride, b->data,
                                  b->stride);
    else
        pdtrmm_(&side, "L", &op, "N", SIZE(b->rows), SIZE(b->columns), &alpha, WHOLE(l), WHOLE(b));
}

/* A Cholesky factor has no zero on its diagonal, so pdtrtri cannot fail. It and pdlauum make
 * a call of the BLAS for each column or small block. */
static void invert_panel(const struct cut *cut) {
    int info = 0;
    struct paused_threads paused = threads_pause();
    if (matrix_is_local(&cut->diagonal))
        dense_invert_factor(cut->diagonal.rows, cut->diagonal.data, cut->diagonal.stride);
    else
        pdtrtri_("L", "N", SIZE(cut->diagonal.rows), WHOLE(&cut->diagonal), &info, 1, 1);
    threads_resume(paused);
    multiply_triangular('R', 'N', -1, &cut->diagonal, &cut->below);
    matrix_multiply("NN", 1, &cut->below, &cut->left, 1, &cut->corner);
    multiply_triangular('L', 'N', 1, &cut->diagonal, &cut->left);
}

static void square_panel(const struct cut *cut) {
    multiply_triangular('L', 'T', 1, &cut->diagonal, &cut->left);
    struct paused_threads paused = threads_pause();
    if (matrix_is_local(&cut->diagonal))
        dense_square_triangle(cut->diagonal.rows, cut->diagonal.data, cut->diagonal.stride);
    else
        pdlauum_("L", SIZE(cut->diagonal.rows), WHOLE(&cut->diagonal), 1);
    threads_resume(paused);
    if (cut->below.rows > 0) {
        matrix_multiply("TN", 1, &cut->below, &cut->corner, 1, &cut->left);
        matrix_square('T', 1, &cut->below, 1, &cut->diagonal);
    }
}

static bool for_each_panel(const struct matrix *a, void (*step)(const struct cut *)) {
    context *ctx = a->grid->ctx;
    int64_t block = a->row_cycle.block;
    int64_t width = block * max64(1, PANEL_WIDTH / block);
    bool flushed = subnormals_flush(true);
    int threads = 0;
    if (!matrix_is_local(a))
        threads = blas_threads_for(pow((double)a->rows, 3) / 3 / ctx->ranks);
    bool ok = true;
    for (int64_t first = 0; ok && first < a->rows; first += width) {
        double share = (double)first / (double)a->rows;
        ok = progress_step(ctx, "inverting", share * share * (3 - 2 * share));
        struct cut cut = cut_at(a, first, min64(width, a->rows - first));
        if (ok)
            step(&cut);
    }
    blas_set_threads(threads);
    subnormals_flush(flushed);
    return ok;
}

/* By panels on the CPU, and whole on a GPU. */
static bool transform(const struct matrix *a, void (*step)(const struct cut *),
                      void (*on_device)(context *, struct device_array)) {
    context *ctx = a->grid->ctx;
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = false;
    if (matrix_place_for(pow((double)a->rows, 3) / 3, a, "the inverse")) {
        on_device(ctx, matrix_array(a));
        ok = matrix_finish(a) && progress_step(ctx, "inverting", 1);
    } else {
        ok = for_each_panel(a, step);
    }
    phase_leave(ctx, outer);
    return ok;
}

bool inverse_of_factor(const struct matrix *factor) {
    return transform(factor, invert_panel, device_invert_triangle);
}

bool inverse_from_inverted_factor(const struct matrix *inverted) {
    return transform(inverted, square_panel, device_square_triangle);
}
