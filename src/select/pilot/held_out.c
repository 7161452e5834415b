#include "select/pilot/held_out.h"

#include "linalg/dense.h"
#include "select/pilot/outliers.h"

#include <stdlib.h>
#include <string.h>

/* Of the sample's unit. Below it, rounding decides the errors. */
static const double least_error = 1e-9;

/* Of the diagonal, so that the centres' matrix can be factored. */
static const double center_jitter = 1e-10;

struct grouped_row {
    int64_t key, row; /* the key orders by group, and then by row */
};

static bool has_several_groups(const struct pilot_sample *sample, int64_t count) {
    if (!sample->groups)
        return false;
    for (int64_t i = 1; i < count; i++)
        if (sample->groups[i] != sample->groups[0])
            return true;
    return false;
}

bool pilot_level_create(struct pool *pool, const struct pilot_sample *sample,
                        const struct pilot_problem *problem, int64_t count,
                        struct pilot_level *level) {
    *level = (struct pilot_level){.sample = sample,
                                  .problem = problem,
                                  .count = count,
                                  .centers = problem->centers < count ? problem->centers : 0,
                                  .members = NEW(pool, count, int64_t),
                                  .starts = NEW(pool, count + 1, int64_t)};
    struct grouped_row *sorted = NEW(pool, count, struct grouped_row);
    if (!level->members || !level->starts || !sorted)
        return false;
    bool several_groups = has_several_groups(sample, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t group = several_groups ? (int64_t)sample->groups[i] : i;
        sorted[i] = (struct grouped_row){.key = group * count + i, .row = i};
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_int64);
    for (int64_t k = 0; k < count; k++) {
        level->members[k] = sorted[k].row;
        if (k == 0 || sorted[k].key / count != sorted[k - 1].key / count)
            level->starts[level->group_count++] = k;
        int64_t size = k + 1 - level->starts[level->group_count - 1];
        level->largest_group = max64(level->largest_group, size);
    }
    level->starts[level->group_count] = count;
    return true;
}

/* The parts of the workspace. */
struct workspace {
    double *matrix;   /* K, then its factor L, and then the inverse of that */
    double *roots;    /* of the weights */
    double *diagonal; /* of G */
    double *solved;  /* G S y for each column, which becomes S e; and then the intercept's part v */
    double *panel;   /* some columns of the matrix */
    double *block;   /* G_FF */
    double *grouped; /* a group's rows of `solved` */
};

static int64_t panel_columns(const struct pilot_level *level) {
    return max64(level->centers, level->largest_group);
}

int64_t held_out_space(const struct pilot_level *level) {
    int64_t n = level->count;
    int64_t columns = level->sample->columns;
    int64_t group = level->largest_group;
    return n * (n + 3 + columns + panel_columns(level)) + group * (group + columns);
}

static struct workspace divide_space(const struct pilot_level *level, double *space) {
    int64_t n = level->count;
    struct workspace w = {.matrix = space};
    w.roots = w.matrix + n * n;
    w.diagonal = w.roots + n;
    w.solved = w.diagonal + n;
    w.panel = w.solved + n * (level->sample->columns + 1);
    w.block = w.panel + n * panel_columns(level);
    w.grouped = w.block + level->largest_group * level->largest_group;
    return w;
}

/* Nystrom's K_nm K_mm^-1 K_mn differs from K only among the rows that are no centres. */
static bool approximate_by_centers(const struct pilot_level *level, const struct workspace *w) {
    int64_t n = level->count;
    int64_t m = level->centers;
    for (int64_t j = 0; j < m; j++) {
        memcpy(w->panel + j + j * n, w->matrix + j + j * n, (size_t)(n - j) * sizeof(double));
        w->panel[j + j * n] += center_jitter * w->panel[j + j * n] + DBL_MIN;
    }
    if (!dense_cholesky(m, w->panel, n))
        return false;
    dense_solve_triangular('R', 'T', n - m, m, w->panel, n, w->panel + m, n);
    dense_square_as(DOUBLE, 'N', n - m, m, 1, w->panel + m, n, 0, w->matrix + m + m * n, n);
    return true;
}

static bool factor_system(const struct pilot_level *level, double lambda,
                          const struct workspace *w) {
    int64_t n = level->count;
    bool weighted = false;
    for (int64_t i = 0; i < n; i++) {
        w->roots[i] = sqrt(level->sample->weights[i]);
        weighted = weighted || w->roots[i] != 1;
    }
    for (int64_t j = 0; j < n; j++) {
        double *column = w->matrix + j * n;
        if (weighted)
            for (int64_t i = j; i < n; i++)
                column[i] *= w->roots[i] * w->roots[j];
        column[j] += lambda;
    }
    return dense_cholesky(n, w->matrix, n);
}

/* G = L^-T L^-1 - v v^T, where v = L^-T u, and u is the direction of L^-1 S 1. */
static void solve_targets(const struct pilot_level *level, const struct workspace *w) {
    const struct pilot_sample *sample = level->sample;
    int64_t n = level->count;
    double *u = w->solved + sample->columns * n;
    for (int64_t c = 0; c < sample->columns; c++)
        for (int64_t i = 0; i < n; i++)
            w->solved[i + c * n] = w->roots[i] * sample->targets[i + c * sample->count];
    memcpy(u, w->roots, (size_t)n * sizeof *u);
    dense_solve_triangular('L', 'N', n, sample->columns + 1, w->matrix, n, w->solved, n);
    double scale = level->problem->intercept ? 1 / sqrt(dense_dot(n, u, u)) : 0;
    for (int64_t i = 0; i < n; i++)
        u[i] *= scale;
    for (int64_t c = 0; c < sample->columns; c++) {
        double *column = w->solved + c * n;
        double along = dense_dot(n, u, column);
        for (int64_t i = 0; i < n; i++)
            column[i] -= along * u[i];
    }
    dense_solve_triangular('L', 'T', n, sample->columns + 1, w->matrix, n, w->solved, n);
}

static void find_diagonal(const struct pilot_level *level, const struct workspace *w) {
    int64_t n = level->count;
    const double *v = w->solved + level->sample->columns * n;
    for (int64_t i = 0; i < n; i++) {
        const double *column = w->matrix + i + i * n;
        w->diagonal[i] = dense_dot(n - i, column, column) - v[i] * v[i];
    }
}

static bool hold_out_row(const struct pilot_level *level, const struct workspace *w, int64_t row) {
    for (int64_t c = 0; c < level->sample->columns; c++)
        w->solved[row + c * level->count] /= w->diagonal[row];
    return w->diagonal[row] > 0;
}

static bool hold_out_group(const struct pilot_level *level, const struct workspace *w,
                           const int64_t *rows, int64_t size) {
    int64_t n = level->count;
    int64_t columns = level->sample->columns;
    const double *v = w->solved + columns * n;
    for (int64_t k = 0; k < size; k++) {
        int64_t row = rows[k];
        memset(w->panel + k * n, 0, (size_t)row * sizeof(double));
        memcpy(w->panel + row + k * n, w->matrix + row + row * n,
               (size_t)(n - row) * sizeof(double));
        for (int64_t i = k; i < size; i++)
            w->block[i + k * size] = -v[rows[i]] * v[row];
        for (int64_t c = 0; c < columns; c++)
            w->grouped[k + c * size] = w->solved[row + c * n];
    }
    dense_square_as(DOUBLE, 'T', size, n, 1, w->panel, n, 1, w->block, size);
    if (!dense_cholesky(size, w->block, size))
        return false;
    dense_cholesky_solve(size, columns, w->block, size, w->grouped, size);
    for (int64_t c = 0; c < columns; c++)
        for (int64_t k = 0; k < size; k++)
            w->solved[rows[k] + c * n] = w->grouped[k + c * size];
    return true;
}

static bool hold_out_each(const struct pilot_level *level, const struct workspace *w) {
    for (int64_t g = 0; g < level->group_count; g++) {
        const int64_t *rows = level->members + level->starts[g];
        int64_t size = level->starts[g + 1] - level->starts[g];
        if (size == 1 && !hold_out_row(level, w, *rows))
            return false;
        if (size > 1 && !hold_out_group(level, w, rows, size))
            return false;
    }
    return true;
}

/* By weight. */
static double mean_squared_error(const struct pilot_level *level, const struct workspace *w,
                                 int64_t column) {
    const double *scaled = w->solved + column * level->count;
    return dense_dot(level->count, scaled, scaled) / dense_dot(level->count, w->roots, w->roots);
}

static double mean_diagonal(const struct pilot_level *level, const struct workspace *w) {
    double sum = 0;
    double count = 0;
    for (int64_t i = 0; i < level->count; i++) {
        if (w->roots[i] > 0) {
            sum += w->diagonal[i];
            count++;
        }
    }
    return sum / count;
}

/* The geometric mean of the targets' errors, so that none outweighs the others. */
static struct held_out_errors summarize_numbers(const struct pilot_level *level,
                                                const struct workspace *w) {
    double columns = (double)level->sample->columns;
    struct held_out_errors errors = {.error = 1};
    for (int64_t c = 0; c < level->sample->columns; c++) {
        double error = sqrt(mean_squared_error(level, w, c)) + least_error;
        errors.loss += log(error) / columns;
        errors.error *= pow(error, 1 / columns);
        errors.column_errors[c] = error;
    }
    return errors;
}

static struct held_out_errors summarize_classes(const struct pilot_level *level,
                                                const struct workspace *w) {
    double squared = 0;
    for (int64_t c = 0; c < level->sample->columns; c++)
        squared += mean_squared_error(level, w, c) / (double)level->sample->columns;
    double error = sqrt(squared) + least_error;
    return (struct held_out_errors){.loss = log(error), .error = error};
}

static struct held_out_errors summarize(const struct pilot_level *level,
                                        const struct workspace *w) {
    if (level->sample->classes)
        return summarize_classes(level, w);
    return summarize_numbers(level, w);
}

static void write_residuals(const struct pilot_level *level, const struct workspace *w,
                            double *residuals) {
    int64_t n = level->count;
    for (int64_t c = 0; c < level->sample->columns; c++)
        for (int64_t i = 0; i < n; i++)
            residuals[i + c * n] = w->roots[i] > 0 ? w->solved[i + c * n] / w->roots[i] : 0;
}

struct held_out_errors held_out_measure(const struct pilot_level *level, double lambda,
                                        double *space, double *residuals) {
    const struct held_out_errors failed = {.loss = INFINITY};
    int64_t n = level->count;
    struct workspace w = divide_space(level, space);
    if (level->centers > 0 && !approximate_by_centers(level, &w))
        return failed;
    if (!factor_system(level, lambda, &w))
        return failed;
    solve_targets(level, &w);
    dense_invert_factor(n, w.matrix, n);
    find_diagonal(level, &w);
    if (!hold_out_each(level, &w))
        return failed;
    if (residuals)
        write_residuals(level, &w, residuals);
    struct held_out_errors errors = summarize(level, &w);
    errors.slack = fmin(1, lambda * mean_diagonal(level, &w));
    int64_t columns = level->sample->columns;
    if (level->problem->robust)
        for (int64_t c = 0; c < columns; c++)
            errors.loss +=
                outliers_damage(level->sample, n, c, errors.column_errors[c], errors.slack) /
                (double)columns;
    if (!isfinite(errors.loss) || !(errors.slack > 0))
        return failed;
    return errors;
}
