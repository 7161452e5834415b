#include "data/read/learn.h"

#include "core/collective.h"

#include <float.h>
#include <math.h>
#include <string.h>

struct column_statistics {
    struct pool pool;
    struct schema *schema;
    struct input *input;
    const bool *fit;
    int64_t total;
};

/* Moves the cursor to the next row to fit; `*row` starts at 0. */
static bool next_row(const struct column_statistics *learner, struct cursor *cursor, int64_t *row) {
    while (*row < learner->input->chunks.rows) {
        cursor_advance(cursor);
        if (learner->fit[(*row)++])
            return true;
    }
    return false;
}

static bool refuse_column(const struct column_statistics *learner, const struct field *field,
                          const char *problem) {
    const struct schema_columns *columns = learner->schema->columns;
    return problem &&
           fail(learner->pool.ctx, MERCER_ERROR_INPUT, "%s: %s %s", learner->input->header.file,
                columns_show(columns, field->column - columns->items).text, problem);
}

static const char *const no_value = "has no value in any row to fit; leave it out with --drop";

static bool collect_levels(struct column_statistics *learner, const struct field *field) {
    json_t *seen = json_object(); /* a hash set that keeps the order of appearance */
    struct cursor cursor = {.input = learner->input};
    bool ok = seen != NULL;
    for (int64_t row = 0; ok && next_row(learner, &cursor, &row);) {
        const char *label = cursor.texts[field->slot];
        if (!json_object_get(seen, label) && !input_text_is_missing(learner->input, label))
            ok = json_object_set_new_nocheck(seen, label, json_null()) == 0;
    }
    if (!ok)
        fail(learner->pool.ctx, MERCER_ERROR_RESOURCE, "out of memory for the labels in %s",
             learner->input->header.file);
    ok = levels_merge(&learner->schema->pool, seen, learner->input->decimal_comma,
                      &field->column->levels);
    json_decref(seen);
    return ok;
}

static bool count_shares(struct column_statistics *learner, const struct field *field) {
    const struct levels *levels = &field->column->levels;
    double *shares = field->column->shares = NEW(&learner->schema->pool, levels->count, double);
    if (!agree(learner->pool.ctx))
        return false;
    struct cursor cursor = {.input = learner->input};
    int64_t present = 0;
    for (int64_t row = 0; next_row(learner, &cursor, &row);) {
        int64_t level =
            levels_find(levels, cursor.texts[field->slot], learner->input->decimal_comma);
        if (level >= 0) {
            shares[level]++;
            present++;
        }
    }
    sum_across(learner->pool.ctx, shares, levels->count);
    present = count_across(learner->pool.ctx, present);
    for (int64_t i = 0; i < levels->count; i++)
        shares[i] /= (double)present;
    return true;
}

static const char *class_problem(struct pool *pool, const struct levels *classes) {
    for (int64_t i = 0; classes->values && i < classes->count; i++)
        if (classes->values[i] != floor(classes->values[i]))
            return pool_format(pool,
                               "holds fractional numbers such as %s, but a classifier needs class "
                               "labels; name another --target, or use a regression such as krr",
                               classes->labels[i]);
    if (classes->count == 1)
        return pool_format(pool,
                           "has only one class, '%s', in the rows to fit; a classifier needs at "
                           "least two",
                           classes->labels[0]);
    return NULL;
}

static const char *spelling_problem(struct pool *pool, const struct levels *levels) {
    struct header labels = {.count = levels->count, .names = levels->labels};
    struct name_index index;
    if (!name_index_create(pool, &labels, &index))
        return NULL;
    for (int64_t i = 0; i < levels->count; i++)
        if (name_find(&index, levels->labels[i], false) == NAME_REPEATED)
            return pool_format(pool,
                               "has '%.200s' and '%.200s', which differ only in case or padding; "
                               "spell them alike, or give --exact-labels if they are different",
                               levels->labels[i], levels_twin(levels, levels->labels[i]));
    return NULL;
}

static const char *class_count_problem(struct pool *pool, int64_t classes, int64_t rows) {
    enum { FEWEST_IF_ALL_DIFFER = 10, FEWEST_IF_MOST_DIFFER = 30 };
    if (classes < (classes == rows ? FEWEST_IF_ALL_DIFFER : FEWEST_IF_MOST_DIFFER) ||
        2 * classes <= rows)
        return NULL;
    return pool_format(pool,
                       "has %lld classes in %lld rows, so it looks like an id or a quantity; name "
                       "another --target, use a regression such as krr, or give --exact-labels if "
                       "these are classes",
                       (long long)classes, (long long)rows);
}

/* Collective. Whoever hands over a table in memory has said what its labels are. */
static bool check_labels(struct column_statistics *learner, const struct field *field) {
    struct pool *pool = &learner->pool;
    const struct column *column = field->column;
    bool is_class = column->role == ROLE_TARGET;
    bool doubted =
        learner->input->path && !learner->schema->columns->exact_labels && !column->unused;
    const char *problem = is_class ? class_problem(pool, &column->levels) : NULL;
    if (!problem && doubted && is_class)
        problem = class_count_problem(pool, column->levels.count, learner->total);
    if (!problem && doubted)
        problem = spelling_problem(pool, &column->levels);
    refuse_column(learner, field, problem);
    return agree(pool->ctx);
}

static bool learn_levels(struct column_statistics *learner, const struct field *field) {
    struct column *column = field->column;
    if (!collect_levels(learner, field) || !check_labels(learner, field))
        return false;
    if (column->levels.count == 0 && column->unused) {
        column->role = ROLE_DROP;
        column->categorical = column->unused = false;
        return true;
    }
    if (column->levels.count == 0)
        return refuse_column(learner, field, no_value);
    if (column_is_in_trend(column) && column->levels.count == 1)
        return refuse_column(learner, field,
                             "has only one level in the rows to fit, so it is confounded with the "
                             "constant; leave it out of --trend");
    if (column->role == ROLE_ONE_HOT || column->role == ROLE_TREND)
        return count_shares(learner, field);
    if (column->role == ROLE_TARGET)
        return true;
    learner->schema->fold_count = column->levels.count;
    return column->levels.count > 1 ||
           refuse_column(learner, field,
                         "has only one value in the rows to fit, but --fold-column needs at least "
                         "two groups");
}

/* One entry per number in a row. */
struct moments {
    int64_t width;
    double *present, *highest, *negated_lowest;
    double *centre, *inverse_unit;
    double *sums; /* three per entry, one array after another */
};

static void find_ranges(const struct column_statistics *learner, const struct moments *moments) {
    double *present = moments->present;
    double *highest = moments->highest;
    double *negated = moments->negated_lowest;
    for (int64_t j = 0; j < moments->width; j++)
        highest[j] = negated[j] = -INFINITY;
    struct cursor cursor = {.input = learner->input};
    for (int64_t row = 0; next_row(learner, &cursor, &row);) {
        const double *numbers = cursor.numbers;
#pragma omp simd
        for (int64_t j = 0; j < moments->width; j++) {
            double value = numbers[j];
            double high = highest[j];
            double low = negated[j];
            present[j] += isnan(value) ? 0.0 : 1.0;
            highest[j] = value > high ? value : high;
            negated[j] = -value > low ? -value : low;
        }
    }
    sum_across(learner->pool.ctx, present, moments->width);
    max_across(learner->pool.ctx, highest, moments->width);
    max_across(learner->pool.ctx, negated, moments->width);
}

/* Sums t or t^2 for t = (x - centre) / unit in [-1, 1], into the first array of sums. Each term is
 * split over three fixed grids so coarse that no addition rounds (Demmel and Nguyen's
 * pre-rounding), which makes the sum independent of the order of the rows, and so of the ranks. */
static void sum_exactly(const struct column_statistics *learner, const struct moments *moments,
                        bool squares) {
    int64_t width = moments->width;
    int bits = DBL_MANT_DIG - 4 - ilogb((double)learner->total);
    double coarse = ldexp(1.5, DBL_MANT_DIG - 1 - bits);
    double middle = ldexp(coarse, -bits);
    double fine = ldexp(middle, -bits);
    double quadratic = squares; /* a factor, so that the loop has no branch */
    const double *centre = moments->centre;
    const double *inverse = moments->inverse_unit;
    double *sums = moments->sums;
    memset(sums, 0, 3 * (size_t)width * sizeof *sums);
    struct cursor cursor = {.input = learner->input};
    for (int64_t row = 0; next_row(learner, &cursor, &row);) {
        const double *numbers = cursor.numbers;
#pragma omp simd
        for (int64_t j = 0; j < width; j++) {
            double scaled = (numbers[j] - centre[j]) * inverse[j];
            double power = scaled * (scaled * quadratic + (1 - quadratic));
            double term = isnan(power) ? 0.0 : power;
            double first = (term + coarse) - coarse;
            double second = ((term - first) + middle) - middle;
            sums[j] += first;
            sums[j + width] += second;
            sums[j + 2 * width] += ((term - first - second) + fine) - fine;
        }
    }
    sum_across(learner->pool.ctx, sums, 3 * width);
    for (int64_t j = 0; j < width; j++)
        sums[j] += sums[j + width] + sums[j + 2 * width];
}

/* A power of two that scales `bound` to at most 1. */
static double inverse_unit(double bound) {
    return bound >= DBL_MIN && bound <= DBL_MAX ? ldexp(0.5, -ilogb(bound)) : 1;
}

static void find_means(const struct column_statistics *learner, const struct moments *moments) {
    for (int64_t j = 0; j < moments->width; j++)
        moments->inverse_unit[j] =
            inverse_unit(fmax(moments->highest[j], moments->negated_lowest[j]));
    sum_exactly(learner, moments, false);
    for (int64_t j = 0; j < moments->width; j++) {
        double mean = moments->sums[j] / moments->present[j] / moments->inverse_unit[j];
        moments->centre[j] = fmin(fmax(mean, -moments->negated_lowest[j]), moments->highest[j]);
    }
}

static double range_of(const struct moments *moments, int64_t slot) {
    return moments->highest[slot] + moments->negated_lowest[slot];
}

/* A cell that takes the mean counts as a row with no deviation. */
static bool find_spreads(const struct column_statistics *learner, const struct moments *moments,
                         bool standardizes) {
    for (int64_t j = 0; j < moments->width; j++)
        moments->inverse_unit[j] = inverse_unit(range_of(moments, j));
    sum_exactly(learner, moments, true);
    for (int64_t i = 0; i < learner->input->header.count; i++) {
        const struct field *field = &learner->input->fields[i];
        struct column *column = field->column;
        if (isnan(column->spread))
            continue;
        double range = range_of(moments, field->slot);
        if (!isfinite(range))
            return refuse_column(learner, field, "has values too far apart to standardize");
        double deviation = sqrt(moments->sums[field->slot] / (double)learner->total) /
                           moments->inverse_unit[field->slot];
        bool constant = range <= 8 * DBL_EPSILON * fabs(column->mean) || deviation < DBL_MIN;
        column->spread = constant ? 0 : deviation;
        if (standardizes)
            column_standardize(column);
    }
    return true;
}

static bool wants_spreads(const struct input *input) {
    for (int64_t i = 0; i < input->header.count; i++)
        if (!isnan(input->fields[i].column->spread))
            return true;
    return false;
}

static bool learn_numbers(const options *opts, struct column_statistics *learner) {
    const struct input *input = learner->input;
    int64_t width = input->number_count;
    double *all = NEW(&learner->pool, 8 * width, double);
    if (!agree(learner->pool.ctx))
        return false;
    struct moments moments = {
        width,          all, all + width, all + 2 * width, all + 3 * width, all + 4 * width,
        all + 5 * width};
    find_ranges(learner, &moments);
    find_means(learner, &moments);
    for (int64_t i = 0; i < input->header.count; i++) {
        const struct field *field = &input->fields[i];
        if (field->text || field->slot < 0)
            continue;
        if (field->column->unused && !isfinite(range_of(&moments, field->slot))) {
            field->column->mean = 0;
            field->column->spread = NAN;
            continue;
        }
        if (moments.present[field->slot] == 0)
            return refuse_column(learner, field,
                                 field->column->role == ROLE_TARGET
                                     ? "has no value in any row to fit; leave it out of --target"
                                     : no_value);
        if (column_is_required(field->column))
            field->column->mean = moments.centre[field->slot];
    }
    return !wants_spreads(input) ||
           find_spreads(learner, &moments, option_given(opts, "standardize"));
}

bool learn_columns(const options *opts, struct schema *schema, struct input *input, const bool *fit,
                   int64_t total) {
    struct column_statistics learner = {{.ctx = schema->pool.ctx}, schema, input, fit, total};
    if (input->header.count == 0)
        return true;
    bool ok = true;
    for (int64_t i = 0; ok && i < input->header.count; i++)
        if (input->fields[i].column->categorical)
            ok = learn_levels(&learner, &input->fields[i]);
    ok = ok && (input->number_count == 0 || learn_numbers(opts, &learner));
    pool_release(&learner.pool);
    return ok;
}
