/* The gradient of f is the sum of coefficients[i] times that of k(centers[i], x), in the input's
 * units, plus the trend's slopes. For a model of log f, that is divided by f. */
#include "model/gradient.h"

#include "core/collective.h"

#include <math.h>

enum { MOST_COLUMNS = 1000000, STEP_ROWS = 8192, STEP_VALUES = 1 << 20 };

/* Below this, a sum of positive terms may have lost some of them to underflow. */
static const double safe_sum = 1e-250;

/* A function's columns are the features, and then the trend's columns that are no feature. */
static int64_t variable_count(const struct schema *schema) {
    int64_t count = schema->feature_count;
    for (int64_t k = 0; k < schema->trend_count; k++)
        if (schema_trend_feature(schema, k) < 0)
            count++;
    return count;
}

static bool refuse_sparse(context *ctx) {
    return fail(ctx, MERCER_ERROR_USAGE,
                "--gradient has a column for each feature, and so needs dense points, not wide "
                "LIBSVM rows or indices that training never saw; leave it out");
}

/* A lookup is constant in the features, if there are any. A laplacian's corners get a slope of 0.
 */
static bool check_term(const model *m, const struct term *term) {
    bool lookup = term->family->metric == METRIC_LOOKUP;
    if (lookup && kernel_sees_features(&m->kernel, false))
        return true;
    if (term->family->metric == METRIC_MANHATTAN || term_is_smooth(term))
        return true;
    return fail(m->ctx, MERCER_ERROR_USAGE,
                "--gradient: the %s kernel of %s has no gradient%s; fit a smooth one, such as rbf "
                "or matern with nu above 0.5",
                term->family->name, m->name, lookup ? "" : " at the training points");
}

static bool check_model(const model *m) {
    if (m->classed)
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--gradient: %s predicts by votes among pairs of classes, which have no "
                    "gradient; fit two classes, or use logistic or krr --classify",
                    m->name);
    if (model_why_no_expansion(m))
        return fail(m->ctx, MERCER_ERROR_USAGE, "--gradient needs one expansion, but %s %s",
                    m->name, model_why_no_expansion(m));
    if (!model_require(m, m->width > 0 && (m->trend_slopes || m->schema.trend_count == 0)))
        return false;
    for (int64_t t = 0; t < m->kernel.term_count; t++)
        if (!check_term(m, &m->kernel.terms[t]))
            return false;
    if (!m->schema.kind->coordinates)
        return refuse_sparse(m->ctx);
    return variable_count(&m->schema) <= MOST_COLUMNS / m->width ||
           fail(m->ctx, MERCER_ERROR_USAGE,
                "--gradient makes more than %d columns; fit fewer targets or components at once",
                MOST_COLUMNS);
}

static const char *function_prefix(model *m, int64_t function) {
    const struct schema *schema = &m->schema;
    if (m->width == 1)
        return "";
    if (m->width == schema->class_count)
        return pool_format(&m->pool, "%s_", schema->class_labels[function]);
    if (m->width == schema->target_count)
        return pool_format(&m->pool, "%s_", schema->target_names[function]);
    return pool_format(&m->pool, "component_%lld_", (long long)function + 1);
}

/* Each rank adds its own centres' share for all the rows, as for f itself. */
static bool differentiate_rows(model *m, const struct dataset *batch, int64_t first, int64_t count,
                               double *outputs) {
    const struct layout *layout = &batch->layout;
    int64_t features = m->schema.feature_count;
    int64_t variables = m->gradient_count / m->width;
    struct pool pool = {.ctx = m->ctx};
    double *sums = NEW(&pool, count * features * m->width, double);
    struct cross *cross = model_cross(m, &pool, batch, first, count);
    cross_gradient(cross, m->width, m->coefficients, sums);
    bool ok = cross && agree(m->ctx);
    if (ok)
        sum_across(m->ctx, sums, count * features * m->width);
    int64_t start = max64(first, layout->first);
    int64_t end = min64(first + count, layout->first + layout->count);
    for (int64_t j = 0; ok && j < features * m->width; j++) {
        double unit = schema_feature_unit(&m->schema, j % features);
        double *column = outputs + (j / features * variables + j % features) * layout->count;
        for (int64_t row = start; row < end; row++)
            column[row - layout->first] = sums[row - first + j * count] / unit;
    }
    pool_release(&pool);
    return ok;
}

static void add_trend(const model *m, int64_t count, double *outputs) {
    const struct schema *schema = &m->schema;
    int64_t variables = m->gradient_count / m->width;
    for (int64_t k = 0, next = schema->feature_count; k < schema->trend_count; k++) {
        int64_t feature = schema_trend_feature(schema, k);
        int64_t variable = feature;
        if (feature < 0)
            variable = next++;
        for (int64_t function = 0; function < m->width; function++) {
            double *column = outputs + (function * variables + variable) * count;
            double slope = m->trend_slopes[k + function * schema->trend_count];
            for (int64_t i = 0; i < count; i++)
                column[i] = feature >= 0 ? column[i] + slope : slope;
        }
    }
}

/* The gradient of log f is that of f, over f. */
static bool take_logarithm(model *m, const struct dataset *batch, double *outputs) {
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    double *values = NEW(&pool, count * m->width, double);
    bool ok = agree(m->ctx) && model_evaluate(m, batch, values);
    for (int64_t j = 0; ok && j < m->gradient_count; j++)
        for (int64_t i = 0; i < count; i++)
            if (values[i] < safe_sum)
                outputs[i + j * count] = NAN;
            else
                outputs[i + j * count] /= values[i];
    pool_release(&pool);
    return ok;
}

static bool differentiate(model *m, const struct dataset *batch, double *all) {
    int64_t count = batch->layout.count;
    double *outputs = all; /* which may be NULL on a rank without rows */
    if (count > 0)
        outputs += model_plain_output_count(m) * count;
    if (!batch->points.kind->coordinates)
        return refuse_sparse(m->ctx);
    int64_t step = min64(STEP_ROWS, max64(PANEL, STEP_VALUES / m->gradient_count));
    bool ok = true;
    for (int64_t first = 0; ok && first < batch->layout.total; first += step)
        ok = differentiate_rows(m, batch, first, min64(step, batch->layout.total - first), outputs);
    if (ok)
        add_trend(m, count, outputs);
    return ok && (!m->kind->logarithmic || take_logarithm(m, batch, outputs));
}

bool model_add_gradient(model *m) {
    const struct schema *schema = &m->schema;
    int64_t before = m->output_count;
    bool ok = check_model(m);
    for (int64_t function = 0; ok && function < m->width; function++) {
        const char *prefix = function_prefix(m, function);
        ok = prefix != NULL;
        for (int64_t k = 0; ok && k < schema->feature_count; k++)
            ok = model_add_output(m, "gradient_%s%s", prefix, schema->feature_names[k]);
        for (int64_t k = 0; ok && k < schema->trend_count; k++)
            if (schema_trend_feature(schema, k) < 0)
                ok = model_add_output(m, "gradient_%s%s", prefix, schema->trend_names[k]);
    }
    m->gradient_count = m->output_count - before;
    m->differentiate = differentiate;
    ok = agree(m->ctx);
    if (ok && schema->class_count > 0)
        note(m->ctx, "the gradient is that of the expansion that the class is read from, not of a "
                     "probability");
    return ok;
}

void model_drop_gradient(model *m) {
    for (; m->gradient_count > 0; m->gradient_count--)
        model_drop_output(m);
}
