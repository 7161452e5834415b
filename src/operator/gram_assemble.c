/* Fills a block-cyclic matrix with the Gram operator's tiles. */
#include "core/progress.h"
#include "operator/gram.h"

#include <string.h>

struct assembly {
    const struct matrix *matrix;
    enum storage storage;
    double factor;
    double *row_scale, *column_scale, *column_shift; /* over the local rows and columns */
};

static bool assemble_tile(const struct gram_tile *tile, void *state) {
    const struct assembly *assembly = state;
    const struct gram *gram = tile->gram;
    int64_t rows = tile->span.rows;
    const double *row_scale = assembly->row_scale + tile->row;
    bool finite = true;
    kernel_tile(tile->a, tile->b, tile->span, tile->space);
    for (int64_t j = 0; j < tile->span.columns; j++) {
        int64_t column = tile->column + j;
        int64_t diagonal = gram->first_rows[column] - tile->row;
        int64_t first = assembly->storage == STORE_FULL ? 0 : min64(max64(diagonal, 0), rows);
        double *values = tile->space + j * padded(rows);
        double scale = assembly->factor * assembly->column_scale[column];
        for (int64_t i = first; i < rows; i++)
            values[i] *= scale * row_scale[i];
        if (diagonal >= 0 && diagonal < rows &&
            gram->rows.globals[tile->row + diagonal] == gram->columns.globals[column])
            values[diagonal] += assembly->factor * assembly->column_shift[column];
        finite = finite && all_finite(rows - first, values + first); /* pdpotrf accepts NaN */
        void *target = matrix_at(assembly->matrix, tile->row, column);
        if (assembly->matrix->precision == DOUBLE)
            memcpy((double *)target + first, values + first,
                   (size_t)(rows - first) * sizeof *values);
        else
            for (int64_t i = first; i < rows; i++)
                ((float *)target)[i] = (float)values[i];
    }
    return finite;
}

/* A vector over one side; `absent` everywhere if there is none. */
static bool spread(struct pool *pool, const struct gram_side *side, const double *vector,
                   double absent, double **out) {
    *out = NEW(pool, side->count, double);
    for (int64_t i = 0; *out && i < side->count; i++)
        (*out)[i] = absent;
    return agree(pool->ctx) && (!vector || route_fetch_columns(&side->route, 1, vector, *out));
}

bool gram_assemble(struct gram *gram, struct gram_form form, double factor, enum storage storage,
                   const struct matrix *matrix) {
    struct pool pool = {.ctx = gram->ctx};
    struct assembly assembly = {.matrix = matrix, .storage = storage, .factor = factor};
    enum phase outer = phase_enter(gram->ctx, PHASE_GRAM);
    bool ok = spread(&pool, &gram->rows, form.scale, 1, &assembly.row_scale) &&
              spread(&pool, &gram->columns, form.scale, 1, &assembly.column_scale) &&
              spread(&pool, &gram->columns, form.shift, 0, &assembly.column_shift) &&
              gram_sweep(gram, storage, "computing the Gram matrix", assemble_tile, &assembly);
    phase_leave(gram->ctx, outer);
    pool_release(&pool);
    return ok;
}
