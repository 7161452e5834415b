/* For a combination x = V g of the eigenvectors, V^T x - g shows their loss of orthogonality, and
 * A x - V diag(values) g their residual. A unit vector g measures one pair. */
#include "solve/eigen/spectrum_check.h"

#include "core/random.h"

#include <math.h>
#include <string.h>

enum { BATCH = 64, PROBES = 4 };

/* A batch of such combinations. */
struct trial {
    int64_t width;
    double *weights; /* g */
    double *products;
    double *x, *image;
};

/* Unlike fmax(), lets a NaN through. */
static double worse(double a, double b) {
    return a >= b || isnan(a) ? a : b;
}

static bool measure(struct linear_operator *op, const struct trial *t, struct spectrum *s) {
    context *ctx = operator_context(op);
    int64_t rows = operator_layout(op)->count;
    int64_t count = s->count;
    double norms[BATCH];
    dense_multiply("NN", rows, t->width, count, 1, s->vectors, rows, t->weights, count, 0, t->x,
                   rows);
    inner_products(ctx, rows, count, s->vectors, t->width, t->x, t->products);
    for (int64_t j = 0; j < t->width; j++) {
        double squares = 0;
        for (int64_t i = 0; i < count; i++) {
            squares += pow(t->products[i + j * count] - t->weights[i + j * count], 2);
            t->weights[i + j * count] *= s->values[i];
        }
        s->orthogonality = worse(s->orthogonality, sqrt(squares));
    }
    if (!operator_apply(op, CHECKING, t->width, t->x, t->image))
        return false;
    dense_multiply("NN", rows, t->width, count, -1, s->vectors, rows, t->weights, count, 1,
                   t->image, rows);
    column_norms(ctx, rows, t->width, t->image, norms);
    double unit = fmax(s->norm, s->rounding);
    for (int64_t j = 0; j < t->width; j++)
        s->residual = worse(s->residual, unit > 0 ? norms[j] / unit : norms[j]);
    return true;
}

double spectrum_check_bytes(struct placement place, int64_t n, int64_t count) {
    double rows = (double)grid_share(place, n);
    double sides = grid_sides(place, n);
    return 8 * (double)min64(count, BATCH) * (3 * rows + 3 * sides + 2 * (double)count);
}

bool spectrum_check_pairs(struct linear_operator *op, bool probe, struct spectrum *spectrum) {
    struct pool pool = {.ctx = operator_context(op)};
    int64_t rows = operator_layout(op)->count;
    int64_t count = spectrum->count;
    int64_t total = probe ? PROBES : count;
    int64_t widest = min64(total, BATCH);
    uint64_t stream = random_stream(pool.ctx->seed, "eigenpair check");
    struct trial t = {.weights = NEW(&pool, count * widest, double),
                      .products = NEW(&pool, count * widest, double),
                      .x = NEW(&pool, rows * widest, double),
                      .image = NEW(&pool, rows * widest, double)};
    spectrum->residual = 0;
    spectrum->orthogonality = 0;
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < total; first += BATCH) {
        t.width = min64(BATCH, total - first);
        if (probe) {
            for (int64_t at = 0; at < count * t.width; at++)
                t.weights[at] = copysign(1, random_uniform(stream, at) - 0.5);
        } else {
            memset(t.weights, 0, (size_t)(count * t.width) * sizeof *t.weights);
            for (int64_t j = 0; j < t.width; j++)
                t.weights[first + j + j * count] = 1;
        }
        ok = measure(op, &t, spectrum);
    }
    pool_release(&pool);
    return ok;
}

bool spectrum_check_values(struct linear_operator *op, struct spectrum *spectrum) {
    double unit = spectrum->norm > 0 ? spectrum->norm : 1;
    double trace = 0;
    double squares = 0;
    if (!operator_trace(op, &trace) || !operator_squares(op, unit, &squares))
        return false;
    long double sum = 0;
    long double magnitudes = 0;
    long double value_squares = 0;
    for (int64_t j = 0; j < spectrum->known; j++) {
        double value = spectrum->values[j] / unit;
        sum += value;
        magnitudes += fabs(value);
        value_squares += value * value;
    }
    double trace_error = fabs((double)sum - trace / unit) / fmax((double)magnitudes, 1);
    double norm_error = fabs(sqrt((double)value_squares) - sqrt(squares)) / fmax(sqrt(squares), 1);
    spectrum->residual = worse(trace_error, norm_error);
    return true;
}
