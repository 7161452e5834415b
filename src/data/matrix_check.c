/* One pass over a kernel matrix, tile by tile. It must be finite and symmetric, and a kernel also
 * has K(i, i) >= 0 and |K(i, j)| <= sqrt(K(i, i) K(j, j)): its 1 x 1 and 2 x 2 minors are not
 * negative. */
#include "data/matrix_check.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/text/text.h"

#include <math.h>

enum { TILE = 1024, PATCH = 32, SAMPLE = 128 };

/* A relationship matrix divides each entry by its own count of markers, so that twins and
 * duplicates pass the bound on an entry by a few percent. */
static const double BOUND_MARGIN = 1.1;

/* What a file with few digits may have lost, as a share of the largest entry on the diagonal. */
static const double ROUNDING = 1e-4;

/* A share of that entry, well below any asymmetry that is refused. */
static const double HARMLESS_GAP = 1e-9;

bool matrix_refuse_unreadable(context *ctx, const char *name) {
    return fail(ctx, MERCER_ERROR_INPUT, "cannot read all of %s; is it truncated or damaged?",
                name);
}

/* Entries are known by row * size + column, and ties go to the first, on any number of ranks. */
struct symmetry_scan {
    const struct matrix_file *matrix;
    int64_t size;
    int64_t *indices;
    double *tile, *mirror;
    double *means; /* K(i, j) - means[i] - means[j] is judged: zeros, or what centres K */
    double *diagonal, *roots; /* of that matrix; the roots allow for rounding */
    double widest, slack; /* the largest magnitude on that diagonal, and what is mere rounding */
    double *twins;
    double twin_rounding;
    bool bounds; /* must the entries keep within those roots? */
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

/* A square of entries on or below the diagonal, and the one that mirrors it, both with (0, 0) at
 * their own corner. */
struct patch {
    int64_t top, left, rows, columns;
    struct matrix_entries lower, upper;
};

static double entry_of(struct matrix_entries entries, int64_t i, int64_t j) {
    return entries.values[i * entries.row_stride + j * entries.column_stride];
}

static struct matrix_entries from_entry(struct matrix_entries entries, int64_t i, int64_t j) {
    entries.values += i * entries.row_stride + j * entries.column_stride;
    return entries;
}

/* How far an entry passes the bound that its two diagonal entries set. */
static inline double excess_of(const struct symmetry_scan *scan, int64_t row, int64_t column,
                               double value) {
    return fabs(value - scan->means[row] - scan->means[column]) -
           BOUND_MARGIN * scan->roots[column] * scan->roots[row];
}

/* Rows are one point if their squared distance K(i, i) + K(j, j) - 2 K(i, j) is only rounding. Then
 * this is positive. */
static inline double likeness_of(const struct symmetry_scan *scan, int64_t row, int64_t column,
                                 double value) {
    double sum = scan->diagonal[row] + scan->diagonal[column];
    return scan->twin_rounding * sum - fabs(sum - 2 * value);
}

static void record_entry(struct symmetry_scan *scan, int64_t row, int64_t column, double value) {
    double excess = excess_of(scan, row, column, value);
    int64_t entry = column * scan->size + row;
    if (excess > scan->excess || (excess == scan->excess && entry < scan->excess_entry)) {
        scan->excess = excess;
        scan->excess_entry = entry;
    }
    if (likeness_of(scan, row, column, value) > 0)
        scan->twins[row] = fmin(scan->twins[row], (double)column);
}

static void record_patch(struct symmetry_scan *scan, const struct patch *p) {
    for (int64_t j = 0; j < p->columns; j++)
        for (int64_t i = 0; i < p->rows; i++) {
            double value = entry_of(p->lower, i, j);
            double mirrored = entry_of(p->upper, j, i);
            if (value - mirrored != 0)
                record_mismatch(scan, p->top + i, p->left + j, value, mirrored);
            if (p->top + i > p->left + j)
                record_entry(scan, p->top + i, p->left + j, value);
        }
}

static inline double larger(double a, double b) {
    return b > a ? b : a;
}

/* Most patches have nothing to record, which vectors can tell. Raises `*largest` to the patch's. */
static bool is_remarkable(const struct symmetry_scan *scan, const struct patch *p,
                          double *largest) {
    double most = *largest;
    double gaps = 0; /* a sum, so that it keeps a NaN */
    double excess = -1;
    double likeness = -1;
    for (int64_t j = 0; j < p->columns; j++)
#pragma omp simd reduction(+ : gaps) reduction(max : most, excess, likeness)
        for (int64_t i = 0; i < p->rows; i++) {
            double value = entry_of(p->lower, i, j);
            gaps += fabs(value - entry_of(p->upper, j, i));
            most = larger(most, fabs(value));
            excess = larger(excess, excess_of(scan, p->top + i, p->left + j, value));
            likeness = larger(likeness, likeness_of(scan, p->top + i, p->left + j, value));
        }
    *largest = most;
    return !(gaps <= HARMLESS_GAP * scan->widest) || likeness > 0 || (scan->bounds && excess > 0);
}

/* Collective. */
static void share_twins(context *ctx, int64_t size, double *twins) {
    for (int64_t i = 0; i < size; i++)
        twins[i] = -twins[i];
    max_across(ctx, twins, size);
    for (int64_t i = 0; i < size; i++)
        twins[i] = -twins[i];
}

/* Finds the entries of a tile and of its mirror where they lie, or else reads them. */
static bool read_tile(struct symmetry_scan *scan, struct patch *tile) {
    struct matrix_entries whole = matrix_file_in_memory(scan->matrix);
    if (whole.values) {
        tile->lower = from_entry(whole, tile->top, tile->left);
        tile->upper = from_entry(whole, tile->left, tile->top);
        return true;
    }
    const int64_t *rows = scan->indices + tile->top;
    const int64_t *columns = scan->indices + tile->left;
    tile->lower =
        (struct matrix_entries){.values = scan->tile, .row_stride = 1, .column_stride = tile->rows};
    tile->upper = tile->lower;
    if (!matrix_file_read(scan->matrix, tile->rows, rows, tile->columns, columns, scan->tile,
                          tile->rows))
        return false;
    if (tile->top == tile->left)
        return true;
    tile->upper = (struct matrix_entries){
        .values = scan->mirror, .row_stride = 1, .column_stride = tile->columns};
    return matrix_file_read(scan->matrix, tile->columns, columns, tile->rows, rows, scan->mirror,
                            tile->columns);
}

static bool scan_tile(struct symmetry_scan *scan, int64_t top, int64_t left) {
    struct patch tile = {.top = top,
                         .left = left,
                         .rows = min64(TILE, scan->size - top),
                         .columns = min64(TILE, scan->size - left)};
    if (!read_tile(scan, &tile))
        return false;
    double largest = scan->largest;
#pragma omp parallel for schedule(dynamic) reduction(max : largest) if (tile.rows > SAMPLE)
    for (int64_t i = 0; i < tile.rows; i += PATCH)
        for (int64_t j = 0; j < tile.columns && left + j <= top + i; j += PATCH) {
            struct patch patch = {.top = top + i,
                                  .left = left + j,
                                  .rows = min64(PATCH, tile.rows - i),
                                  .columns = min64(PATCH, tile.columns - j),
                                  .lower = from_entry(tile.lower, i, j),
                                  .upper = from_entry(tile.upper, j, i)};
            if (!is_remarkable(scan, &patch, &largest))
                continue;
#pragma omp critical
            record_patch(scan, &patch);
        }
    scan->largest = largest;
    return true;
}

static bool scan_own_tiles(context *ctx, struct symmetry_scan *scan) {
    int64_t side = ceil_div(scan->size, TILE);
    int64_t count = side * (side + 1) / 2;
    int64_t turn = 0;
    for (int64_t top = 0; top < scan->size; top += TILE)
        for (int64_t left = 0; left <= top; left += TILE) {
            bool own = turn % ctx->ranks == ctx->rank;
            turn++;
            if (!own)
                continue;
            if (!scan_tile(scan, top, left))
                return false;
            progress(ctx, "reading", (double)turn / (double)count);
        }
    return true;
}

/* Takes the diagonal from a band of rows and, for `centered`, their means. */
static bool read_band(struct symmetry_scan *scan, int64_t top, bool centered) {
    int64_t rows = min64(SAMPLE, scan->size - top);
    double share = 1 / (double)scan->size;
    int64_t start = centered ? 0 : top;
    int64_t end = centered ? scan->size : top + rows;
    for (int64_t left = start; left < end; left += TILE) {
        int64_t columns = min64(TILE, end - left);
        if (!matrix_file_read_symmetric(scan->matrix, rows, scan->indices + top, columns,
                                        scan->indices + left, scan->tile, rows))
            return false;
        for (int64_t i = max64(top, left); i < min64(top + rows, left + columns); i++)
            scan->diagonal[i] = scan->tile[i - top + (i - left) * rows];
        if (!centered)
            continue;
        for (int64_t j = 0; j < columns; j++)
#pragma omp simd
            for (int64_t i = 0; i < rows; i++)
                scan->means[top + i] += scan->tile[i + j * rows] * share;
    }
    return true;
}

/* Collective. Centring takes both rows' means from an entry and adds the grand mean, so each row's
 * share of that is its mean less half the grand mean. */
static bool read_diagonal(context *ctx, struct symmetry_scan *scan, bool centered) {
    bool ok = true;
    for (int64_t top = (int64_t)ctx->rank * SAMPLE; ok && top < scan->size;
         top += (int64_t)ctx->ranks * SAMPLE)
        ok = read_band(scan, top, centered);
    sum_across(ctx, scan->diagonal, scan->size);
    sum_across(ctx, scan->means, scan->size);
    double grand = 0;
    for (int64_t i = 0; i < scan->size; i++)
        grand += scan->means[i] / (double)scan->size;
    for (int64_t i = 0; i < scan->size; i++) {
        scan->means[i] -= grand / 2;
        scan->diagonal[i] -= 2 * scan->means[i];
        scan->widest = fmax(scan->widest, fabs(scan->diagonal[i]));
    }
    scan->slack =
        fmax(ROUNDING * scan->widest, 16 * matrix_file_roundoff(scan->matrix) * fabs(grand));
    for (int64_t i = 0; i < scan->size; i++)
        scan->roots[i] = sqrt(fmax(scan->diagonal[i], 0) + scan->slack);
    return ok;
}

/* Collective. The diagonal comes first, as it bounds all other entries. */
static bool scan_matrix(context *ctx, struct symmetry_scan *scan, const char *name, bool centered) {
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < scan->size; i++) {
        scan->indices[i] = i;
        scan->twins[i] = (double)i;
    }
    if (!read_diagonal(ctx, scan, centered) || !scan_own_tiles(ctx, scan))
        matrix_refuse_unreadable(ctx, name);
    share_twins(ctx, scan->size, scan->twins);
    return agree(ctx);
}

static double read_entry(const struct symmetry_scan *scan, int64_t row, int64_t column) {
    double value = NAN;
    matrix_file_read(scan->matrix, 1, &row, 1, &column, &value, 1);
    return value;
}

static struct short_text show_entry(const struct symmetry_scan *scan, int64_t row, int64_t column) {
    return show_number(read_entry(scan, row, column));
}

static bool check_scan(context *ctx, const struct symmetry_scan *scan, const char *name) {
    int64_t bad = first_across(ctx, scan->bad_entry);
    double gap = largest_across(ctx, scan->gap);
    int64_t worst = first_across(ctx, scan->gap == gap ? scan->gap_entry : INT64_MAX);
    double allowed =
        fmax(1e-8, 16 * matrix_file_roundoff(scan->matrix)) * largest_across(ctx, scan->largest);
    if (bad == INT64_MAX && gap <= allowed)
        return true;
    int64_t entry = bad < INT64_MAX ? bad : worst;
    long long row = entry / scan->size;
    long long column = entry % scan->size;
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

/* Fills the diagonal of an m x m matrix with the mean of the other entries, and centres it. */
static void center_without_diagonal(int64_t m, double *a) {
    double means[SAMPLE] = {0};
    double grand = 0;
    for (int64_t k = 0; k < m * m; k++)
        grand += a[k] / (double)(m * (m - 1));
    for (int64_t j = 0; j < m; j++) {
        a[j + j * m] = grand;
        for (int64_t i = 0; i < m; i++)
            means[j] += a[i + j * m] / (double)m;
    }
    for (int64_t j = 0; j < m; j++)
        for (int64_t i = 0; i < m; i++)
            a[i + j * m] += grand - means[i] - means[j];
}

/* For a matrix with a zero diagonal, by a sample of m rows. Nearly all distances are positive, and
 * once centred their large eigenvalues are negative, whereas clusters in a graph give positive
 * ones. The sum of the cubes is tr A^3. For a matrix of noise, tr A^3 / (tr A^2)^1.5 has a
 * deviation of about 2.5 / m^1.5. */
static bool holds_distances(struct symmetry_scan *scan, double largest) {
    int64_t m = min64(SAMPLE, scan->size);
    int64_t rows[SAMPLE];
    double *a = scan->tile;
    for (int64_t i = 0; i < m; i++)
        rows[i] = i * scan->size / m;
    matrix_file_read(scan->matrix, m, rows, m, rows, a, m);
    int64_t positive = 0;
    for (int64_t k = 0; k < m * m; k++) {
        positive += a[k] > 0;
        a[k] /= largest;
    }
    if (m < 3 || 10 * positive < 9 * m * (m - 1))
        return false;
    center_without_diagonal(m, a);
    double squares = 0;
    double cubes = 0;
    for (int64_t j = 0; j < m; j++)
        for (int64_t i = 0; i < m; i++) {
            squares += a[i + j * m] * a[i + j * m];
            for (int64_t k = 0; k < m; k++)
                cubes += a[i + j * m] * a[k + i * m] * a[k + j * m];
        }
    return squares > ROUNDING && cubes < -5 * pow(squares / (double)m, 1.5);
}

#define SIMILARITIES "give similarities such as exp(-(D/l)^2), with l a typical distance"

static const char *const CURE_OF_KERNEL =
    "if it holds distances D, " SIMILARITIES "; if it is a kinship whose diagonal was left out, "
    "fill that in, as with 1 for a relationship or 0.5 for a kinship coefficient";

static const char *const CURE_OF_CENTERED =
    "if it holds distances D, give -D^2/2 for principal coordinates, or " SIMILARITIES
    "; if it is a kinship whose diagonal was left out, fill that in; if it is -D^2/2 of distances "
    "that are not Euclidean, add the size of its most negative eigenvalue to its diagonal";

/* Collective. */
static bool check_demand(context *ctx, struct symmetry_scan *scan, const char *name,
                         enum matrix_demand demand) {
    double largest = largest_across(ctx, scan->largest);
    double excess = largest_across(ctx, scan->excess);
    int64_t worst = first_across(ctx, scan->excess == excess ? scan->excess_entry : INT64_MAX);
    long long lowest = 0;
    for (int64_t i = 0; i < scan->size; i++)
        if (scan->diagonal[i] < scan->diagonal[lowest])
            lowest = i;
    bool centered = demand == MATRIX_KERNEL_ONCE_CENTERED;
    bool hollow = !centered && scan->widest <= ROUNDING * largest;
    const char *when = centered ? " even once it is centred" : "";
    if (largest == 0)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s holds only zeros, so it tells no rows apart; check how it was saved", name);
    if (hollow && demand != MATRIX_AFFINITY)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has a zero diagonal, so it is no kernel matrix; %s", name, CURE_OF_KERNEL);
    if (hollow && any_across(ctx, ctx->rank == 0 && holds_distances(scan, largest)))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has a zero diagonal, and its entries are small between rows that are "
                    "alike, as distances D are; " SIMILARITIES,
                    name);
    if (!hollow && scan->diagonal[lowest] < -scan->slack)
        return fail(
            ctx, MERCER_ERROR_INPUT,
            "%s is no kernel matrix%s: the diagonal entry (%lld, %lld) is %.6g, below 0; %s", name,
            when, lowest + 1, lowest + 1, scan->diagonal[lowest],
            centered ? CURE_OF_CENTERED : "check how it was made");
    if (excess <= 0 || demand == MATRIX_AFFINITY)
        return true;
    int64_t row = worst / scan->size;
    int64_t column = worst % scan->size;
    double entry = read_entry(scan, row, column);
    return fail(
        ctx, MERCER_ERROR_INPUT,
        "%s is no kernel matrix%s: entry (%lld, %lld) is %.6g, beyond the geometric mean of "
        "the diagonal entries %.6g and %.6g; %s",
        name, when, (long long)row + 1, (long long)column + 1,
        entry - scan->means[row] - scan->means[column], scan->diagonal[row], scan->diagonal[column],
        centered ? CURE_OF_CENTERED : CURE_OF_KERNEL);
}

bool matrix_check(struct pool *results, const struct matrix_file *matrix, const char *name,
                  enum matrix_demand demand, const double **twins) {
    context *ctx = results->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t size = matrix_file_size(matrix);
    int64_t side = min64(size, TILE);
    bool in_memory = matrix_file_in_memory(matrix).values != NULL;
    struct symmetry_scan scan = {
        .matrix = matrix,
        .size = size,
        .indices = NEW(&pool, size, int64_t),
        .tile = NEW(&pool, (in_memory ? min64(side, SAMPLE) : side) * side, double),
        .mirror = NEW(&pool, in_memory ? 0 : side * side, double),
        .twin_rounding = fmax(1e-13, 2 * matrix_file_roundoff(matrix)),
        .bounds = demand == MATRIX_KERNEL || demand == MATRIX_KERNEL_ONCE_CENTERED,
        .means = NEW(&pool, size, double),
        .diagonal = NEW(&pool, size, double),
        .roots = NEW(&pool, size, double),
        .twins = NEW(results, size, double),
        .excess_entry = INT64_MAX,
        .gap_entry = INT64_MAX,
        .bad_entry = INT64_MAX};
    bool ok = scan_matrix(ctx, &scan, name, demand == MATRIX_KERNEL_ONCE_CENTERED) &&
              check_scan(ctx, &scan, name) &&
              (demand == MATRIX_ANY || check_demand(ctx, &scan, name, demand));
    *twins = scan.twins;
    pool_release(&pool);
    return ok;
}
