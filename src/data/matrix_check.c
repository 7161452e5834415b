#include "data/matrix_check.h"

#include "checkpoint/store.h"
#include "core/collective.h"
#include "core/progress.h"
#include "core/text/text.h"

#include <math.h>

enum { TILE = 1024, PATCH = 16 };

static bool refuse_unreadable(context *ctx, const char *name) {
    return fail(ctx, MERCER_ERROR_INPUT, "cannot read all of %s; is it truncated or damaged?",
                name);
}

/* Entries are known by row * size + column, and ties go to the first, on any number of ranks. */
struct symmetry_scan {
    const struct matrix_file *matrix;
    int64_t size;
    int64_t *indices;
    double *tile, *mirror;
    double *roots; /* of the diagonal's magnitudes, with its signs */
    double largest, gap;
    double excess; /* of an entry over the bound that its two diagonal entries set */
    int64_t gap_entry, bad_entry, excess_entry;
};

static void record_mismatch(struct symmetry_scan *scan, int64_t row, int64_t column, double value,
                            double mirrored) {
    int64_t entry = row * scan->size + column;
    int64_t opposite = column * scan->size + row;
    if (!isfinite(value))
        scan->bad_entry = min64(scan->bad_entry, entry);
    if (!isfinite(mirrored))
        scan->bad_entry = min64(scan->bad_entry, opposite);
    double gap = fabs(value - mirrored);
    if (gap > scan->gap || (gap == scan->gap && min64(entry, opposite) < scan->gap_entry)) {
        scan->gap = gap;
        scan->gap_entry = min64(entry, opposite);
    }
}

/* A kernel has |K(i, j)| <= sqrt(K(i, i) K(j, j)). The margin is for files with few digits. */
static void bound_tile(struct symmetry_scan *scan, int64_t top, int64_t rows, int64_t left,
                       int64_t columns) {
    for (int64_t i = 0; top == left && i < rows; i++) {
        double value = scan->tile[i + i * rows];
        scan->roots[top + i] = copysign(sqrt(fabs(value)), value);
    }
    const double *roots = scan->roots + top;
    for (int64_t j = 0; j < columns; j++) {
        double root = 1.01 * scan->roots[left + j];
        for (int64_t i = top == left ? j + 1 : 0; i < rows; i++) {
            double excess = fabs(scan->tile[i + j * rows]) - fabs(root * roots[i]);
            if (!(excess >= scan->excess))
                continue;
            int64_t entry = (left + j) * scan->size + top + i;
            if (excess > scan->excess || entry < scan->excess_entry)
                scan->excess_entry = entry;
            scan->excess = excess;
        }
    }
}

static bool scan_tile(struct symmetry_scan *scan, int64_t top, int64_t left) {
    int64_t rows = min64(TILE, scan->size - top);
    int64_t columns = min64(TILE, scan->size - left);
    const int64_t *indices = scan->indices;
    const double *mirror = top == left ? scan->tile : scan->mirror;
    if (!matrix_file_read(scan->matrix, rows, indices + top, columns, indices + left, scan->tile,
                          rows) ||
        (top != left && !matrix_file_read(scan->matrix, columns, indices + left, rows,
                                          indices + top, scan->mirror, columns)))
        return false;
    double largest = scan->largest;
    for (int64_t patch = 0; patch < rows; patch += PATCH)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = patch; i < min64(patch + PATCH, rows); i++) {
                double value = scan->tile[i + j * rows];
                double mirrored = mirror[j + i * columns];
                largest = fabs(value) > largest ? fabs(value) : largest;
                if (value - mirrored != 0)
                    record_mismatch(scan, top + i, left + j, value, mirrored);
            }
    scan->largest = largest;
    bound_tile(scan, top, rows, left, columns);
    return true;
}

/* The tiles on the diagonal, or those below it. */
static bool scan_own_tiles(context *ctx, struct symmetry_scan *scan, bool diagonal) {
    int64_t side = ceil_div(scan->size, TILE);
    int64_t count = side * (side + 1) / 2;
    int64_t turn = diagonal ? 0 : side;
    for (int64_t top = 0; top < scan->size; top += TILE)
        for (int64_t left = diagonal ? top : 0; left < top + diagonal; left += TILE) {
            if (turn++ % ctx->ranks != ctx->rank)
                continue;
            if (!scan_tile(scan, top, left))
                return false;
            progress(ctx, "reading", (double)turn / (double)count);
        }
    return true;
}

/* Collective. The diagonal comes first, as it bounds all other entries. */
static bool scan_matrix(context *ctx, struct symmetry_scan *scan, const char *name) {
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < scan->size; i++)
        scan->indices[i] = i;
    bool read = scan_own_tiles(ctx, scan, true);
    sum_across(ctx, scan->roots, scan->size);
    if (!read || !scan_own_tiles(ctx, scan, false))
        refuse_unreadable(ctx, name);
    return agree(ctx);
}

static struct short_text show_entry(const struct symmetry_scan *scan, int64_t row, int64_t column) {
    double value = NAN;
    matrix_file_read(scan->matrix, 1, &row, 1, &column, &value, 1);
    return show_number(value);
}

static bool check_scan(context *ctx, const struct symmetry_scan *scan, const char *name) {
    int64_t bad = first_across(ctx, scan->bad_entry);
    double gap = largest_across(ctx, scan->gap);
    int64_t worst = first_across(ctx, scan->gap == gap ? scan->gap_entry : INT64_MAX);
    double allowed =
        fmax(1e-8, 16 * matrix_file_roundoff(scan->matrix)) * largest_across(ctx, scan->largest);
    if (bad == INT64_MAX && gap <= allowed)
        return true;
    long long row = (bad < INT64_MAX ? bad : worst) / scan->size;
    long long column = (bad < INT64_MAX ? bad : worst) % scan->size;
    if (bad < INT64_MAX)
        return fail(
            ctx, MERCER_ERROR_INPUT,
            "%s, row %lld, column %lld: the entry is %s, but a kernel matrix must be finite", name,
            row + 1, column + 1, show_entry(scan, row, column).text);
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s is not symmetric: entry (%lld, %lld) is %s but (%lld, %lld) is %s; if that is "
                "only rounding, save (K + K')/2",
                name, row + 1, column + 1, show_entry(scan, row, column).text, column + 1, row + 1,
                show_entry(scan, column, row).text);
}

/* Collective. What the diagonal and the 2 x 2 minors show; only eigenvalues would show the rest. */
static void warn_of_no_kernel(context *ctx, const struct symmetry_scan *scan, const char *name) {
    double largest = largest_across(ctx, scan->largest);
    double excess = largest_across(ctx, scan->excess);
    int64_t worst = first_across(ctx, scan->excess == excess ? scan->excess_entry : INT64_MAX);
    double slack = 1e-4 * largest;
    double widest = 0;
    long long lowest = 0;
    for (int64_t i = 0; i < scan->size; i++) {
        widest = fmax(widest, fabs(scan->roots[i]));
        lowest = scan->roots[i] < scan->roots[lowest] ? i : lowest;
    }
    long long row = worst / scan->size;
    long long column = worst % scan->size;
    if (largest == 0)
        warning(ctx, "%s holds only zeros, so it tells no rows apart; check how it was saved",
                name);
    else if (widest <= sqrt(slack))
        warning(ctx,
                "%s has a zero diagonal, so it is no kernel matrix; if it holds distances D, give "
                "similarities such as exp(-(D/l)^2), with l a typical distance",
                name);
    else if (scan->roots[lowest] < -sqrt(slack))
        warning(ctx,
                "%s is no kernel matrix: the diagonal entry (%lld, %lld) is %s, below 0; check how "
                "it was made",
                name, lowest + 1, lowest + 1, show_entry(scan, lowest, lowest).text);
    else if (excess > slack)
        warning(ctx,
                "%s is no kernel matrix: entry (%lld, %lld) is %s, beyond the geometric mean of "
                "the diagonal entries %s and %s; check that it holds similarities",
                name, row + 1, column + 1, show_entry(scan, row, column).text,
                show_entry(scan, row, row).text, show_entry(scan, column, column).text);
}

bool matrix_check(context *ctx, const struct matrix_file *matrix, const char *name) {
    struct pool pool = {.ctx = ctx};
    int64_t size = matrix_file_size(matrix);
    int64_t side = min64(size, TILE);
    struct symmetry_scan scan = {.matrix = matrix,
                                 .size = size,
                                 .indices = NEW(&pool, size, int64_t),
                                 .tile = NEW(&pool, side * side, double),
                                 .mirror = NEW(&pool, side * side, double),
                                 .roots = NEW(&pool, size, double),
                                 .excess_entry = INT64_MAX,
                                 .gap_entry = INT64_MAX,
                                 .bad_entry = INT64_MAX};
    bool ok = scan_matrix(ctx, &scan, name) && check_scan(ctx, &scan, name);
    if (ok)
        warn_of_no_kernel(ctx, &scan, name);
    pool_release(&pool);
    return ok;
}

bool matrix_checksum(context *ctx, const struct matrix_file *matrix, const char *name,
                     uint64_t *checksum) {
    enum { SIDE = 512 };
    struct pool pool = {.ctx = ctx};
    int64_t size = matrix_file_size(matrix);
    int64_t *indices = NEW(&pool, size, int64_t);
    double *tile = NEW(&pool, (int64_t)SIDE * SIDE, double);
    bool ok = indices && tile;
    for (int64_t i = 0; ok && i < size; i++)
        indices[i] = i;
    uint64_t sum = 0;
    for (int64_t top = 0, turn = 0; ok && top < size; top += SIDE)
        for (int64_t left = 0; ok && left <= top; left += SIDE) {
            if (turn++ % ctx->ranks != ctx->rank)
                continue;
            int64_t rows = min64(SIDE, size - top);
            int64_t columns = min64(SIDE, size - left);
            ok = matrix_file_read(matrix, rows, indices + top, columns, indices + left, tile,
                                  rows) ||
                 refuse_unreadable(ctx, name);
            for (int64_t j = 0; j < columns; j++) {
                int64_t first = top == left ? j : 0;
                sum += checksum_values((left + j) * size + top + first, tile + first + j * rows,
                                       rows - first, sizeof *tile);
            }
        }
    pool_release(&pool);
    *checksum = checksum_across(ctx, sum);
    return agree(ctx);
}
