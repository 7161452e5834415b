#include "solve/eigen/eigen_operator.h"

#include "core/collective.h"

#include <math.h>
#include <string.h>

static double column_sum(context *ctx, int64_t count, const double *values) {
    long double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return total_across(ctx, (double)sum);
}

void centre_columns(context *ctx, const struct layout *layout, int64_t columns, double *values) {
    for (int64_t j = 0; j < columns; j++, values += layout->count) {
        double mean = column_sum(ctx, layout->count, values) / (double)layout->total;
        for (int64_t i = 0; i < layout->count; i++)
            values[i] -= mean;
    }
}

bool eigen_operator_centre(struct pool *pool, struct eigen_operator *op) {
    struct gram *gram = op->gram;
    int64_t count = gram->layout->count;
    double n = (double)gram->size;
    double *shares = NEW(pool, count, double);
    op->means = NEW(pool, count, double);
    if (!agree(gram->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        shares[i] = 1 / n;
    if (!gram_apply(gram, op->form, EXACT, 1, shares, op->means))
        return false;
    op->mean = column_sum(gram->ctx, count, op->means) / n;
    column_norms(gram->ctx, count, 1, op->means, &op->removed);
    op->removed *= sqrt(n);
    pool_free(pool, shares);
    return true;
}

bool eigen_operator_apply(const struct eigen_operator *op, enum accuracy accuracy, int64_t columns,
                          const double *in, double *out) {
    struct gram *gram = op->gram;
    if (!op->means)
        return gram_apply(gram, op->form, accuracy, columns, in, out);
    struct pool pool = {.ctx = gram->ctx};
    int64_t size = gram->layout->count * columns;
    double *centred = NEW(&pool, size, double);
    bool ok = agree(gram->ctx);
    if (ok) {
        memcpy(centred, in, (size_t)size * sizeof *in);
        centre_columns(gram->ctx, gram->layout, columns, centred);
        ok = gram_apply(gram, op->form, accuracy, columns, centred, out);
    }
    if (ok)
        centre_columns(gram->ctx, gram->layout, columns, out);
    pool_release(&pool);
    return ok;
}

/* A vector over the Gram's local rows and columns. */
struct sides {
    double *rows, *columns;
};

/* NULL stands for ones. */
static bool spread(struct pool *pool, const struct gram *gram, const double *vector,
                   struct sides *sides) {
    sides->rows = NEW(pool, gram->rows.count, double);
    sides->columns = NEW(pool, gram->columns.count, double);
    if (!agree(gram->ctx))
        return false;
    if (vector)
        return route_fetch_columns(&gram->rows.route, 1, vector, sides->rows) &&
               route_fetch_columns(&gram->columns.route, 1, vector, sides->columns);
    for (int64_t i = 0; i < gram->rows.count; i++)
        sides->rows[i] = 1;
    for (int64_t j = 0; j < gram->columns.count; j++)
        sides->columns[j] = 1;
    return true;
}

bool eigen_operator_assemble(const struct eigen_operator *op, const struct matrix *matrix) {
    struct gram *gram = op->gram;
    struct pool pool = {.ctx = gram->ctx};
    struct sides means = {0};
    bool ok = gram_assemble(gram, op->form, 1, STORE_LOWER, matrix) &&
              (!op->means || spread(&pool, gram, op->means, &means));
    for (int64_t j = 0; ok && op->means && j < gram->columns.count; j++) {
        double *column = matrix_at(matrix, 0, j);
        for (int64_t i = gram->first_rows[j]; i < gram->rows.count; i++)
            column[i] = (column[i] - means.rows[i]) - (means.columns[j] - op->mean);
    }
    pool_release(&pool);
    return ok;
}

bool eigen_operator_trace(const struct eigen_operator *op, double *trace) {
    struct gram *gram = op->gram;
    struct pool pool = {.ctx = gram->ctx};
    int64_t count = gram->layout->count;
    double *diagonal = NEW(&pool, count, double);
    bool ok = agree(gram->ctx) && gram_diagonal(gram, diagonal);
    for (int64_t i = 0; ok && i < count; i++) {
        double scale = op->form.scale ? op->form.scale[i] : 1;
        diagonal[i] = scale * diagonal[i] * scale + (op->form.shift ? op->form.shift[i] : 0) -
                      (op->means ? op->means[i] : 0);
    }
    if (ok)
        *trace = column_sum(gram->ctx, count, diagonal);
    pool_release(&pool);
    return ok;
}

struct squaring {
    struct sides scale;
    double unit;
    double *sums; /* per local column */
};

static bool square_tile(const struct gram_tile *tile, void *state) {
    const struct squaring *s = state;
    const struct gram *gram = tile->gram;
    const double *row_scale = s->scale.rows + tile->row;
    kernel_tile(tile->a, tile->b, tile->span, tile->space);
    for (int64_t j = 0; j < tile->span.columns; j++) {
        int64_t column = tile->column + j;
        int64_t first = max64(gram->first_rows[column] - tile->row, 0);
        const double *values = tile->space + j * padded(tile->span.rows);
        double scale = s->scale.columns[column] / s->unit;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = first; i < tile->span.rows; i++) {
            double entry = values[i] * row_scale[i] * scale;
            sum += 2 * entry * entry;
        }
        if (first < tile->span.rows &&
            gram->rows.globals[tile->row + first] == gram->columns.globals[column])
            sum -= pow(values[first] * row_scale[first] * scale, 2);
        s->sums[column] += sum;
    }
    return true;
}

bool eigen_operator_squares(const struct eigen_operator *op, double unit, double *squares) {
    struct gram *gram = op->gram;
    struct pool pool = {.ctx = gram->ctx};
    struct squaring s = {.unit = unit, .sums = NEW(&pool, gram->columns.count, double)};
    bool ok = spread(&pool, gram, op->form.scale, &s.scale) &&
              gram_sweep(gram, STORE_LOWER, "measuring the Gram matrix", square_tile, &s);
    if (ok)
        *squares = column_sum(gram->ctx, gram->columns.count, s.sums);
    pool_release(&pool);
    return ok;
}
