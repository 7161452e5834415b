#include "select/pilot/sample.h"

#include "core/collective.h"
#include "linalg/dense.h"
#include "select/pilot/draw.h"

#include <stdlib.h>

/* Classes get columns in the order in which they appear, which favours the frequent ones. Two
 * classes need only one. */
static void take_classes(struct pilot_sample *sample, int64_t class_count) {
    const double *classes = sample->rows.targets;
    double taken[MOST_CLASS_COLUMNS];
    int64_t found = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        if (found == min64(class_count, MOST_CLASS_COLUMNS))
            break;
        int64_t c = 0;
        while (c < found && taken[c] != classes[i])
            c++;
        if (c == found)
            taken[found++] = classes[i];
    }
    sample->columns = found <= 2 ? found - 1 : found;
    for (int64_t c = 0; c < sample->columns; c++)
        for (int64_t i = 0; i < sample->count; i++)
            sample->targets[i + c * sample->count] = classes[i] == taken[c] ? 1 : -1;
}

/* Among the rows that still have a weight; 0 if all those values are the same. */
static int64_t count_values(const struct pilot_sample *sample, int64_t target) {
    const double *values = sample->rows.targets + target * sample->count;
    int64_t count = 0;
    double least = INFINITY;
    double largest = -INFINITY;
    for (int64_t i = 0; i < sample->count; i++) {
        if (sample->weights[i] == 0 || isnan(values[i]))
            continue;
        count++;
        least = fmin(least, values[i]);
        largest = fmax(largest, values[i]);
    }
    return least < largest ? count : 0;
}

static void take_target(struct pilot_sample *sample, int64_t target) {
    const double *values = sample->rows.targets + target * sample->count;
    sample->numeric[sample->columns] = (struct pilot_column){.target = target, .unit = 1};
    double *column = sample->targets + sample->columns * sample->count;
    sample->columns++;
    for (int64_t i = 0; i < sample->count; i++) {
        if (isnan(values[i]))
            sample->weights[i] = 0;
        else
            column[i] = values[i];
    }
}

/* One factorisation serves targets that are known on the same rows. So the one with the most values
 * is taken, and then others, as long as half its rows are left. */
static void take_numbers(struct pilot_sample *sample) {
    int64_t fullest = 0;
    int64_t most = 0;
    for (int64_t t = 0; t < sample->rows.target_count; t++) {
        int64_t count = count_values(sample, t);
        if (count > most) {
            fullest = t;
            most = count;
        }
    }
    if (most == 0)
        return;
    take_target(sample, fullest);
    for (int64_t t = 0; t < sample->rows.target_count; t++)
        if (t != fullest && sample->columns < MOST_NUMERIC_COLUMNS &&
            2 * count_values(sample, t) > most)
            take_target(sample, t);
}

/* Over the rows with a weight; the others become 0. Returns what the column was divided by. */
static double normalize(const struct pilot_sample *sample, bool centers, double *column) {
    double sum = 0;
    double count = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        if (sample->weights[i] > 0) {
            sum += column[i];
            count++;
        }
    }
    double mean = centers ? sum / count : 0;
    double squares = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        column[i] = sample->weights[i] > 0 ? column[i] - mean : 0;
        squares += column[i] * column[i];
    }
    double size = isnormal(squares) ? sqrt(squares / count) : 1;
    for (int64_t i = 0; i < sample->count; i++)
        column[i] /= size;
    return size;
}

/* By least squares. A faint ridge lets the trend's columns be dependent on the sample. */
static void remove_trend(struct pilot_sample *sample) {
    int64_t n = sample->count;
    int64_t width = sample->rows.trend_count;
    double *trend = sample->rows.trend;
    struct pool pool = {.ctx = sample->rows.pool.ctx};
    double *normal = NEW(&pool, width * width, double);
    double *slopes = NEW(&pool, width * sample->columns, double);
    if (normal && slopes) {
        for (int64_t k = 0; k < width; k++)
            normalize(sample, true, trend + k * n);
        dense_square_as(DOUBLE, 'T', width, n, 1, trend, n, 0, normal, width);
        for (int64_t k = 0; k < width; k++)
            normal[k + k * width] += 1e-8 * (double)n;
        dense_multiply("TN", width, sample->columns, n, 1, trend, n, sample->targets, n, 0, slopes,
                       width);
    }
    if (normal && slopes && dense_cholesky(width, normal, width)) {
        dense_cholesky_solve(width, sample->columns, normal, width, slopes, width);
        dense_multiply("NN", n, sample->columns, width, -1, trend, n, slopes, width, 1,
                       sample->targets, n);
    }
    pool_release(&pool);
}

static void record_unit(struct pilot_sample *sample, int64_t c, double size) {
    sample->numeric[c].unit *= size;
    sample->unit *= pow(size, 1 / (double)sample->columns);
}

static void normalize_targets(struct pilot_sample *sample, bool centers) {
    for (int64_t c = 0; c < sample->columns; c++)
        record_unit(sample, c, normalize(sample, centers, sample->targets + c * sample->count));
}

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a;
    double y = *(const double *)b;
    return (x > y) - (x < y);
}

double pilot_sample_quantile(const struct pilot_sample *sample, const double *values,
                             double share) {
    double sorted[PILOT_ROWS];
    int64_t kept = 0;
    for (int64_t i = 0; i < sample->count; i++)
        if (sample->weights[i] > 0 && !isnan(values[i]))
            sorted[kept++] = values[i];
    qsort(sorted, (size_t)kept, sizeof *sorted, compare_doubles);
    if (kept == 0)
        return 0;
    return sorted[(int64_t)(share * (double)(kept - 1))];
}

/* A row with a noise of its own counts by its precision. The median noise stands for the error that
 * all rows share, and keeps the few exact ones from taking all the weight. */
static void weigh_by_noise(struct pilot_sample *sample) {
    const double *noise = sample->rows.noise;
    double median = pilot_sample_quantile(sample, noise, 0.5);
    if (!(median > 0))
        return;
    for (int64_t i = 0; i < sample->count; i++)
        sample->weights[i] *= 2 * median / (noise[i] + median);
}

/* Outliers would inflate the root mean square, so a robust fit goes by the middle of the values. */
static void normalize_robustly(struct pilot_sample *sample, int64_t c) {
    double *column = sample->targets + c * sample->count;
    double median = pilot_sample_quantile(sample, column, 0.5);
    double size = (pilot_sample_quantile(sample, column, 0.84) -
                   pilot_sample_quantile(sample, column, 0.16)) /
                  2;
    if (!isnormal(size * size))
        size = normalize(sample, true, column);
    else
        for (int64_t i = 0; i < sample->count; i++)
            column[i] = sample->weights[i] > 0 ? (column[i] - median) / size : 0;
    record_unit(sample, c, size);
}

/* Where the mean is flat, a far quantile still follows the spread. */
static void add_spread(struct pilot_sample *sample) {
    const double *target = sample->targets;
    double *spread = sample->targets + sample->count;
    double median = pilot_sample_quantile(sample, target, 0.5);
    for (int64_t i = 0; i < sample->count; i++)
        spread[i] = fabs(target[i] - median);
    sample->numeric[sample->columns++] = (struct pilot_column){.is_spread = true, .unit = 1};
}

static void prepare_numbers(const struct pilot_problem *problem, struct pilot_sample *sample) {
    take_numbers(sample);
    if (problem->follows_spread && sample->columns == 1)
        add_spread(sample);
    if (sample->rows.noise)
        weigh_by_noise(sample);
    if (problem->robust) {
        for (int64_t c = 0; c < sample->columns; c++)
            normalize_robustly(sample, c);
    } else {
        normalize_targets(sample, problem->intercept);
    }
    int64_t trend_count = sample->rows.trend_count;
    if (trend_count > 0 && trend_count < sample->count / 2) {
        remove_trend(sample);
        normalize_targets(sample, true);
    }
}

bool pilot_sample_create(const struct pilot_request *request, int64_t count,
                         struct pilot_sample *sample) {
    context *ctx = request->rows->pool.ctx;
    int64_t class_count = request->schema->class_count;
    *sample = (struct pilot_sample){.count = count, .unit = 1, .classes = class_count > 0};
    if (!draw_rows(request, count, &sample->rows))
        return false;
    struct dataset *rows = &sample->rows;
    int64_t most = min64(max64(class_count, rows->target_count + 1), MOST_CLASS_COLUMNS);
    sample->targets = NEW(&rows->pool, count * most, double);
    sample->weights = NEW(&rows->pool, count, double);
    sample->outlier_sizes = NEW(&rows->pool, count * most, double);
    sample->groups = draw_groups(request->schema, rows);
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        sample->weights[i] = rows->weights ? rows->weights[i] : 1;
    if (sample->classes)
        take_classes(sample, class_count);
    else
        prepare_numbers(&request->problem, sample);

    /* Ranks on different processors may round differently. */
    broadcast(ctx, sample->targets, count * sample->columns * (int64_t)sizeof(double), 0);
    broadcast(ctx, sample->numeric, sizeof sample->numeric, 0);
    broadcast(ctx, &sample->unit, sizeof sample->unit, 0);
    return agree(ctx);
}

void pilot_sample_release(struct pilot_sample *sample) {
    dataset_release(&sample->rows);
}
