/* The inverse of a triangle and its square, in place. Each cuts the triangle in two, so that nearly
 * all the work is in large products and solves:
 *
 *     first
 *     corner   second  */
#include "device/arrays.h"
#include "device/dense.h"

enum { UNCUT_ORDER = 256 };

struct quarters {
    struct device_array first, corner, second;
};

static struct quarters cut_in_two(struct device_array l) {
    int64_t cut = ceil_div(l.rows, 2 * (int64_t)UNCUT_ORDER) * UNCUT_ORDER;
    int64_t rest = l.rows - cut;
    return (struct quarters){.first = device_part(l, 0, 0, cut, cut),
                             .corner = device_part(l, cut, 0, rest, cut),
                             .second = device_part(l, cut, cut, rest, rest)};
}

static struct device_array copy_of(struct pool *pool, enum triangle part, struct device_array a) {
    struct device_array copy = device_array_create(pool, a.rows, a.columns, DOUBLE);
    device_copy(pool->ctx, part, 1, a, copy);
    return copy;
}

void device_invert_triangle(context *ctx, struct device_array l) {
    if (l.rows <= UNCUT_ORDER) {
        struct pool pool = {.ctx = ctx};
        struct device_array inverse = device_zeros(&pool, l.rows, l.rows, DOUBLE);
        device_fill(ctx, 1, device_diagonal(inverse));
        device_solve_triangular(ctx, 'L', 'N', l, inverse);
        device_copy(ctx, LOWER_ONLY, 1, inverse, l);
        pool_release(&pool);
        return;
    }
    struct quarters q = cut_in_two(l);
    device_solve_triangular(ctx, 'L', 'N', q.second, q.corner);
    device_solve_triangular(ctx, 'R', 'N', q.first, q.corner);
    device_copy(ctx, BOTH_TRIANGLES, -1, q.corner, q.corner);
    device_invert_triangle(ctx, q.first);
    device_invert_triangle(ctx, q.second);
}

/* B = L^T B. */
static void multiply_transposed(context *ctx, struct device_array l, struct device_array b) {
    if (l.rows <= UNCUT_ORDER) {
        struct pool pool = {.ctx = ctx};
        struct device_array triangle = copy_of(&pool, LOWER_AND_ZEROS, l);
        device_multiply(ctx, "TN", 1, triangle, copy_of(&pool, BOTH_TRIANGLES, b), 0, b);
        pool_release(&pool);
        return;
    }
    struct quarters q = cut_in_two(l);
    struct device_array top = device_rows(b, 0, q.first.rows);
    struct device_array bottom = device_rows(b, q.first.rows, q.second.rows);
    multiply_transposed(ctx, q.first, top);
    device_multiply(ctx, "TN", 1, q.corner, bottom, 1, top);
    multiply_transposed(ctx, q.second, bottom);
}

void device_square_triangle(context *ctx, struct device_array l) {
    if (l.rows <= UNCUT_ORDER) {
        struct pool pool = {.ctx = ctx};
        device_square(ctx, 'T', 1, copy_of(&pool, LOWER_AND_ZEROS, l), 0, l);
        pool_release(&pool);
        return;
    }
    struct quarters q = cut_in_two(l);
    device_square_triangle(ctx, q.first);
    device_square(ctx, 'T', 1, q.corner, 1, q.first);
    multiply_transposed(ctx, q.second, q.corner);
    device_square_triangle(ctx, q.second);
}
