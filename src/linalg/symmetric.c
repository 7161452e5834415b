#include "linalg/symmetric.h"

#include "core/route.h"
#include "linalg/entries.h"
#include "linalg/local.h"

/* The PBLAS get views no wider than about this, which their 32-bit offsets can span. */
enum { VIEW_COLUMNS = 1024 };

void pdtran_(const int *, const int *, const double *, OPERAND, const double *, OPERAND);
void pdsyr2k_(const char *, const char *, const int *, const int *, const double *, OPERAND,
              OPERAND, const double *, OPERAND);

static int64_t view_columns(const struct matrix *matrix) {
    return ceil_div(VIEW_COLUMNS, matrix->column_cycle.block) * matrix->column_cycle.block;
}

/* The columns [first, end) of the lower triangle of a local array become those rows. */
static void mirror_columns(int64_t n, double *a, int64_t stride, int64_t first, int64_t end) {
    for (int64_t i = first + 1; i < n; i++)
        for (int64_t j = first; j < min64(end, i); j++)
            a[j + i * stride] = a[i + j * stride];
}

void symmetric_mirror(const struct matrix *a) {
    enum { STRIP = 32 };
    matrix_to_host(a);
    int64_t n = a->rows;
    int64_t block = a->column_cycle.block;
    if (matrix_is_local(a)) {
#pragma omp parallel for schedule(dynamic) if (n > 8 * STRIP)
        for (int64_t j = 0; j < n; j += STRIP)
            mirror_columns(n, a->data, a->stride, j, j + STRIP);
        return;
    }
    for (int64_t j = 0; j < n; j += block) {
        int64_t width = min64(block, n - j);
        struct matrix diagonal = matrix_view(a, j, j, width, width);
        if (diagonal.local_rows > 0 && diagonal.local_columns > 0)
            mirror_columns(width, diagonal.data, a->stride, 0, width);
        for (int64_t i = j + width; i < n; i += view_columns(a)) {
            struct matrix from = matrix_view(a, i, j, min64(view_columns(a), n - i), width);
            struct matrix to = matrix_view(a, j, i, width, from.rows);
            pdtran_(SIZE(to.rows), SIZE(to.columns), &(double){1}, WHOLE(&from), &(double){0},
                    WHOLE(&to));
        }
    }
}

void symmetric_expand(const struct matrix *lower, const struct matrix *full) {
    matrix_to_host(lower);
    matrix_will_fill(full);
    int64_t n = lower->rows;
    int64_t step = view_columns(lower);
    for (int64_t j = 0; j < n; j += step)
        for (int64_t i = j; i < n; i += step) {
            struct matrix from = matrix_view(lower, i, j, min64(step, n - i), min64(step, n - j));
            struct matrix to = matrix_view(full, j, i, from.columns, from.rows);
            pdtran_(SIZE(to.rows), SIZE(to.columns), &(double){1}, WHOLE(&from), &(double){0},
                    WHOLE(&to));
        }
    matrix_shift(lower, 0, full);
}

void symmetric_update(const struct matrix *a, const struct matrix *b, double beta,
                      const struct matrix *c) {
    matrix_to_host(a);
    matrix_to_host(b);
    matrix_to_host(c);
    pdsyr2k_("L", "N", SIZE(c->rows), SIZE(a->columns), &(double){0.5}, WHOLE(a), WHOLE(b), &beta,
             WHOLE(c));
}

/* An entry's place once the ranks' arrays are laid end to end. Each has a stride of its own. */
static int64_t place_of(const struct matrix *matrix, const struct layout *entries, int64_t row,
                        int64_t column) {
    struct cycle rows = matrix->row_cycle;
    struct cycle columns = matrix->column_cycle;
    rows.place = cycle_owner(rows, row);
    columns.place = cycle_owner(columns, column);
    const int64_t *start = entries->starts + (int64_t)rows.place * columns.places + columns.place;
    int64_t stride = (start[1] - start[0]) / cycle_count(columns, matrix->columns);
    return start[0] + cycle_count(rows, row) + cycle_count(columns, column) * stride;
}

bool symmetric_gather(const struct matrix *lower, int64_t count, const int64_t *rows, double *out) {
    struct pool pool = {.ctx = lower->grid->ctx};
    matrix_to_host(lower);
    struct layout entries;
    struct route route;
    int64_t wanted = count * (count + 1) / 2;
    int64_t *places = NEW(&pool, wanted, int64_t);
    double *values = NEW(&pool, wanted, double);
    bool ok =
        agree(pool.ctx) && layout_from_count(&pool, lower->stride * lower->local_columns, &entries);
    for (int64_t j = 0, k = 0; ok && j < count; j++)
        for (int64_t i = j; i < count; i++)
            places[k++] =
                place_of(lower, &entries, max64(rows[i], rows[j]), min64(rows[i], rows[j]));
    ok = ok && route_create(&pool, &entries, wanted, places, &route) &&
         route_fetch(&route, sizeof *values, lower->data, values);
    for (int64_t j = 0, k = 0; ok && j < count; j++)
        for (int64_t i = j; i < count; i++)
            out[i + j * count] = values[k++];
    pool_release(&pool);
    return ok;
}
