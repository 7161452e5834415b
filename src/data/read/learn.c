#include "data/read/learn.h"

#include "core/collective.h"
#include "data/read/moments.h"

#include <float.h>
#include <math.h>

struct column_learner {
    struct pool pool;
    struct schema *schema;
    struct input *input;
    const bool *fit;
    int64_t total;
};

static bool refuse_column(const struct column_learner *learner, const struct field *field,
                          const char *problem) {
    const struct schema_columns *columns = learner->schema->columns;
    return fail(learner->pool.ctx, MERCER_ERROR_INPUT, "%s: %s %s", learner->input->header.file,
                columns_show(columns, field->column - columns->items).text, problem);
}

static const char *const no_value = "has no value in any row to fit; leave it out with --drop";

static bool collect_levels(struct column_learner *learner, const struct field *field) {
    json_t *seen = json_object(); /* a hash set that keeps the order of appearance */
    struct cursor cursor = {.input = learner->input};
    bool ok = seen != NULL;
    for (int64_t row = 0; ok && row < learner->input->chunks.rows; row++) {
        cursor_advance(&cursor);
        if (!learner->fit[row])
            continue;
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

static bool count_shares(struct column_learner *learner, const struct field *field) {
    const struct levels *levels = &field->column->levels;
    double *shares = NEW(&learner->schema->pool, levels->count, double);
    field->column->shares = shares;
    if (!agree(learner->pool.ctx))
        return false;
    struct cursor cursor = {.input = learner->input};
    int64_t present = 0;
    for (int64_t row = 0; row < learner->input->chunks.rows; row++) {
        cursor_advance(&cursor);
        if (!learner->fit[row])
            continue;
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
    for (int64_t i = 0; i < classes->count; i++)
        if (classes->values && classes->values[i] != floor(classes->values[i]))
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
    bool all_differ = classes == rows && classes >= FEWEST_IF_ALL_DIFFER;
    bool most_differ = 2 * classes > rows && classes >= FEWEST_IF_MOST_DIFFER;
    if (!all_differ && !most_differ)
        return NULL;
    return pool_format(pool,
                       "has %lld classes in %lld rows, so it looks like an id or a quantity; name "
                       "another --target, use a regression such as krr, or give --exact-labels if "
                       "these are classes",
                       (long long)classes, (long long)rows);
}

/* Collective. Whoever hands over a table in memory has said what its labels are. */
static bool check_labels(struct column_learner *learner, const struct field *field) {
    struct pool *pool = &learner->pool;
    const struct column *column = field->column;
    bool is_class = column->role == ROLE_TARGET;
    bool doubted =
        learner->input->path && !learner->schema->columns->exact_labels && !column->unused;
    const char *problem = NULL;
    if (is_class)
        problem = class_problem(pool, &column->levels);
    if (!problem && doubted && is_class)
        problem = class_count_problem(pool, column->levels.count, learner->total);
    if (!problem && doubted)
        problem = spelling_problem(pool, &column->levels);
    if (problem)
        refuse_column(learner, field, problem);
    return agree(pool->ctx);
}

static bool learn_levels(struct column_learner *learner, const struct field *field) {
    struct column *column = field->column;
    if (!collect_levels(learner, field) || !check_labels(learner, field))
        return false;
    if (column->levels.count == 0 && column->unused) {
        column->role = ROLE_DROP;
        column->categorical = false;
        column->unused = false;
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
    if (column->levels.count > 1)
        return true;
    return refuse_column(learner, field,
                         "has only one value in the rows to fit, but --fold-column needs at least "
                         "two groups");
}

static bool find_spreads(const struct column_learner *learner, const struct moments *moments,
                         bool standardizes) {
    moments_sum_squares(moments);
    for (int64_t i = 0; i < learner->input->header.count; i++) {
        const struct field *field = &learner->input->fields[i];
        struct column *column = field->column;
        if (isnan(column->spread))
            continue;
        double range = moments_range(moments, field->slot);
        if (!isfinite(range))
            return refuse_column(learner, field, "has values too far apart to standardize");
        double deviation = moments_deviation(moments, field->slot);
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

static bool learn_numbers(const options *opts, struct column_learner *learner) {
    struct input *input = learner->input;
    struct moments moments;
    if (!moments_find(&learner->pool, input, learner->fit, learner->total, &moments))
        return false;
    for (int64_t i = 0; i < input->header.count; i++) {
        const struct field *field = &input->fields[i];
        if (field->text || field->slot < 0)
            continue;
        if (field->column->unused && !isfinite(moments_range(&moments, field->slot))) {
            field->column->mean = 0;
            field->column->spread = NAN;
            continue;
        }
        bool empty = moments.present[field->slot] == 0;
        if (empty && field->column->role == ROLE_TARGET)
            return refuse_column(learner, field,
                                 "has no value in any row to fit; leave it out of --target");
        if (empty)
            return refuse_column(learner, field, no_value);
        if (column_is_required(field->column))
            field->column->mean = moments.centre[field->slot];
    }
    if (!wants_spreads(input))
        return true;
    return find_spreads(learner, &moments, option_given(opts, "standardize"));
}

bool learn_columns(const options *opts, struct schema *schema, struct input *input, const bool *fit,
                   int64_t total) {
    struct column_learner learner = {.pool = {.ctx = schema->pool.ctx},
                                     .schema = schema,
                                     .input = input,
                                     .fit = fit,
                                     .total = total};
    if (input->header.count == 0)
        return true;
    bool ok = true;
    for (int64_t i = 0; ok && i < input->header.count; i++)
        if (input->fields[i].column->categorical)
            ok = learn_levels(&learner, &input->fields[i]);
    if (ok && input->number_count > 0)
        ok = learn_numbers(opts, &learner);
    pool_release(&learner.pool);
    return ok;
}
