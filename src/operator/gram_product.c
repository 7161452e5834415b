/* The Gram operator times vectors, from stored and recomputed tiles. Each tile of the lower
 * triangle is read once and serves both triangles. */
#include "core/progress.h"
#include "linalg/dense.h"
#include "operator/gram.h"

#include <string.h>

enum { VECTOR_BATCH = 256, BATCH_ENTRIES = 1 << 21 };

/* A strip of tile columns is stored tile after tile, from the first that reaches the diagonal. */
static int64_t strip_top(const struct gram *gram, int64_t column) {
    return gram->first_rows[column] / TILE * TILE;
}

static int64_t strip_entries(const struct gram *gram, int64_t column) {
    return (padded(gram->rows.count) - strip_top(gram, column)) *
           min64(TILE, gram->columns.count - column);
}

static void *stored_tile(const struct gram_tile *tile) {
    const struct gram *gram = tile->gram;
    if (tile->column / TILE >= gram->stored_strips)
        return NULL;
    int64_t offset = gram->strip_offsets[tile->column / TILE] +
                     (tile->row - strip_top(gram, tile->column)) * tile->span.columns;
    return (char *)gram->store + offset * (int64_t)gram->store_precision;
}

static double leading_entries(const struct gram *gram, int64_t columns) {
    double entries = 0;
    for (int64_t j = 0; j < min64(columns, gram->columns.count); j += TILE)
        entries += (double)strip_entries(gram, j);
    return entries;
}

double gram_store_bytes(const struct gram *gram, enum precision precision) {
    return leading_entries(gram, gram->size) * (double)precision;
}

double gram_stored_share(const struct gram *gram) {
    double all = leading_entries(gram, gram->size);
    return all > 0 ? leading_entries(gram, gram->stored_strips * TILE) / all : 1;
}

static bool store_tile(const struct gram_tile *tile, void *state) {
    (void)state;
    void *target = stored_tile(tile);
    int64_t count = padded(tile->span.rows) * tile->span.columns;
    if (!target)
        return true;
    kernel_tile(tile->a, tile->b, tile->span, tile->space);
    gram_halve(tile, tile->space);
    if (tile->gram->store_precision == DOUBLE)
        memcpy(target, tile->space, (size_t)count * sizeof(double));
    else
        for (int64_t i = 0; i < count; i++)
            ((float *)target)[i] = (float)tile->space[i];
    return true;
}

void gram_forget(struct gram *gram) {
    pool_free(&gram->pool, gram->store);
    pool_free(&gram->pool, gram->strip_offsets);
    gram->store = gram->strip_offsets = NULL;
    gram->store_precision = 0;
    gram->stored_strips = 0;
}

bool gram_store(struct gram *gram, enum precision precision, double bytes) {
    gram_forget(gram);
    gram->store_precision = precision;
    gram->strip_offsets = NEW(&gram->pool, ceil_div(gram->columns.count, TILE), int64_t);
    int64_t entries = 0;
    for (int64_t j = 0; gram->strip_offsets && j < gram->columns.count; j += TILE) {
        if ((double)(entries + strip_entries(gram, j)) * (double)precision > bytes)
            break;
        gram->strip_offsets[gram->stored_strips++] = entries;
        entries += strip_entries(gram, j);
    }
    gram->store = pool_allocate(&gram->pool, entries, precision);
    enum phase outer = phase_enter(gram->ctx, PHASE_GRAM);
    bool ok = agree(gram->ctx) &&
              gram_sweep(gram, STORE_LOWER, "computing the Gram matrix", store_tile, NULL);
    phase_leave(gram->ctx, outer);
    return ok;
}

/* Vectors over the local rows and columns. */
struct product {
    int64_t vectors;
    bool use_store;
    double *row_in, *row_out, *column_in, *column_out;
};

static void multiply_few(const struct gram_tile *tile, const struct product *product,
                         const void *values, bool single) {
    const struct gram *gram = tile->gram;
    size_t bytes = (size_t)tile->span.rows * sizeof(double);
    double in[TILE] = {0};
    double out[TILE] = {0};
    for (int64_t v = 0; v < product->vectors; v++) {
        int64_t row = tile->row + v * gram->rows.count;
        int64_t column = tile->column + v * gram->columns.count;
        memcpy(in, product->row_in + row, bytes);
        memcpy(out, product->row_out + row, bytes);
        gram->kernel->simd->product(padded(tile->span.rows), tile->span.columns, values, single,
                                    product->column_in + column, out, in,
                                    product->column_out + column);
        memcpy(product->row_out + row, out, bytes);
    }
}

static bool multiply_tile(const struct gram_tile *tile, void *state) {
    const struct product *product = state;
    const struct gram *gram = tile->gram;
    const void *values = product->use_store ? stored_tile(tile) : NULL;
    bool single = values && gram->store_precision == SINGLE;
    int64_t stride = padded(tile->span.rows);
    if (!values) {
        kernel_tile(tile->a, tile->b, tile->span, tile->space);
        gram_halve(tile, tile->space);
        values = tile->space;
    }
    if (product->vectors <= FEW_VECTORS) {
        multiply_few(tile, product, values, single);
        return true;
    }
    for (int64_t i = 0; single && i < stride * tile->span.columns; i++)
        tile->space[i] = ((const float *)values)[i];
    const double *doubles = single ? tile->space : values;
    dense_multiply("NN", tile->span.rows, product->vectors, tile->span.columns, 1, doubles, stride,
                   product->column_in + tile->column, gram->columns.count, 1,
                   product->row_out + tile->row, gram->rows.count);
    dense_multiply("TN", tile->span.columns, product->vectors, tile->span.rows, 1, doubles, stride,
                   product->row_in + tile->row, gram->rows.count, 1,
                   product->column_out + tile->column, gram->columns.count);
    return true;
}

static bool apply_batch(struct gram *gram, struct gram_form form, struct product *product,
                        const double *in, double *out) {
    int64_t count = gram->layout->count;
    int64_t vectors = product->vectors;
    for (int64_t v = 0; v < vectors; v++)
        for (int64_t i = 0; i < count; i++)
            out[i + v * count] = in[i + v * count] * (form.scale ? form.scale[i] : 1);
    if (!route_fetch_columns(&gram->rows.route, vectors, out, product->row_in) ||
        !route_fetch_columns(&gram->columns.route, vectors, out, product->column_in))
        return false;
    memset(out, 0, (size_t)(count * vectors) * sizeof *out);
    memset(product->row_out, 0, (size_t)(gram->rows.count * vectors) * sizeof *out);
    memset(product->column_out, 0, (size_t)(gram->columns.count * vectors) * sizeof *out);
    if (!gram_sweep(gram, STORE_LOWER, NULL, multiply_tile, product) ||
        !route_add_back(&gram->rows.route, vectors, product->row_out, out) ||
        !route_add_back(&gram->columns.route, vectors, product->column_out, out))
        return false;
    for (int64_t v = 0; v < vectors; v++)
        for (int64_t i = 0; i < count; i++)
            out[i + v * count] = out[i + v * count] * (form.scale ? form.scale[i] : 1) +
                                 (form.shift ? form.shift[i] * in[i + v * count] : 0);
    if (!all_finite(count * vectors, out))
        refuse_overflow(gram->ctx, gram->kernel);
    return agree(gram->ctx);
}

bool gram_apply(struct gram *gram, struct gram_form form, enum accuracy accuracy, int64_t columns,
                const double *in, double *out) {
    int64_t longest = max64(1, gram->size / min64(gram->grid->rows, gram->grid->columns));
    int64_t batch = min64(columns, min64(VECTOR_BATCH, max64(32, BATCH_ENTRIES / longest)));
    struct pool pool = {.ctx = gram->ctx};
    struct product product = {.use_store = accuracy == AS_STORED ||
                                           (accuracy == EXACT && gram->store_precision == DOUBLE),
                              .row_in = NEW(&pool, batch * gram->rows.count, double),
                              .row_out = NEW(&pool, batch * gram->rows.count, double),
                              .column_in = NEW(&pool, batch * gram->columns.count, double),
                              .column_out = NEW(&pool, batch * gram->columns.count, double)};
    bool ok = agree(gram->ctx);
    for (int64_t first = 0; ok && first < columns; first += batch) {
        int64_t offset = first * gram->layout->count;
        product.vectors = min64(batch, columns - first);
        ok = apply_batch(gram, form, &product, in + offset, out + offset);
    }
    pool_release(&pool);
    return ok;
}
