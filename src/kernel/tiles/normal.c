/* K W (K^T in + added) is a sum over strips S of K's columns, of S W_S (S^T in + added_S). A strip
 * is evaluated once and used twice, and is narrow enough to stay in cache between the two. */
#include "kernel/tile_product.h"
#include "kernel/tiles/rectangle.h"
#include "linalg/finite.h"

#include <omp.h>

enum { STRIP_COLUMNS = 32 };

struct strips {
    const struct packed *a, *b;
    const struct single_pair *single;
    const struct normal_product *product;
    enum precision precision;
};

/* A strip is held tile after tile. */
static void *tile_in_strip(const struct strips *s, double *strip, int64_t row) {
    return (char *)strip + row * STRIP_COLUMNS * (int64_t)s->precision;
}

static void add_strip(const struct strips *s, int64_t first, double *strip, double *middle,
                      double *sums) {
    const struct normal_product *p = s->product;
    const struct simd *simd = s->a->kernel->simd;
    int64_t rows = s->a->points.count;
    int64_t count = s->b->points.count;
    int64_t width = min64(STRIP_COLUMNS, count - first);
    struct tile_product transposed = {.vectors = p->columns,
                                      .row_stride = p->stride,
                                      .column_stride = STRIP_COLUMNS,
                                      .column_out = middle};
    struct tile_product plain = {.vectors = p->columns,
                                 .row_stride = p->stride,
                                 .column_stride = STRIP_COLUMNS,
                                 .column_in = middle};
    for (int64_t c = 0; c < p->columns; c++)
        for (int64_t j = 0; j < width; j++)
            middle[j + c * STRIP_COLUMNS] = p->added ? p->added[first + j + c * count] : 0;
    /* Each tile is evaluated in place; what it uses beyond itself is overwritten by the next. */
    for (int64_t i = 0; i < rows; i += TILE) {
        struct span span = span_at(i, rows, first, first + width);
        void *tile = tile_in_strip(s, strip, i);
        if (s->precision == SINGLE)
            single_tile(s->single, span, tile);
        else
            kernel_tile(s->a, s->b, span, tile);
        if (p->in) {
            transposed.row_in = p->in + i;
            tile_multiply(simd, span.rows, width, tile, s->precision, &transposed);
        }
    }
    for (int64_t c = 0; c < p->columns; c++)
        for (int64_t j = 0; j < width; j++)
            middle[j + c * STRIP_COLUMNS] *= p->weights[first + j];
    for (int64_t i = 0; i < rows; i += TILE) {
        plain.row_out = sums + i;
        tile_multiply(simd, min64(TILE, rows - i), width, tile_in_strip(s, strip, i), s->precision,
                      &plain);
    }
}

bool tiles_normal(context *ctx, const struct packed *a, const struct packed *b,
                  const struct single_pair *single, const struct normal_product *product) {
    int64_t threads = omp_get_max_threads();
    int64_t size = product->stride * product->columns;
    int64_t strip_size = padded(a->points.count) * STRIP_COLUMNS + kernel_tile_space(a->kernel);
    int64_t middle_size = product->columns * STRIP_COLUMNS;
    struct pool pool = {.ctx = ctx};
    double *later_sums = NEW(&pool, (threads - 1) * size, double); /* the first thread has `out` */
    double *middles = NEW(&pool, threads * middle_size, double);
    double *space = pool_reserve(&pool, threads * strip_size, sizeof(double));
    if (!later_sums || !middles || !space) {
        pool_release(&pool);
        return false;
    }
    struct strips strips = {.a = a,
                            .b = b,
                            .single = single,
                            .product = product,
                            .precision = single && single->a ? product->precision : DOUBLE};
#pragma omp parallel for schedule(static, 8)
    for (int64_t first = 0; first < b->points.count; first += STRIP_COLUMNS) {
        int64_t thread = omp_get_thread_num();
        double *sums = thread == 0 ? product->out : later_sums + (thread - 1) * size;
        add_strip(&strips, first, space + thread * strip_size, middles + thread * middle_size,
                  sums);
    }
    for (int64_t thread = 1; thread < threads; thread++)
        for (int64_t i = 0; i < size; i++)
            product->out[i] += later_sums[(thread - 1) * size + i];
    pool_release(&pool);
    return all_finite(size, product->out) || refuse_overflow(ctx, a->kernel);
}
