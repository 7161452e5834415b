/* Support vector classification: min |f|^2 / 2 + cost sum w max(1 - y (f(x) + b), 0), for each pair
 * of classes. */
#include "core/collective.h"
#include "core/report.h"
#include "core/text/text.h"
#include "linalg/finite.h"
#include "methods/pictures/plot.h"
#include "methods/svm/svm.h"
#include "methods/svm/vote.h"

#include <math.h>
#include <string.h>

static const struct option own_options[] = {
    {"class-weight", OPTION_TEXT, "LABEL=W,...", "", GROUP_METHOD,
     .help = "multiply the cost of these classes; 'balanced' gives each class the same total"},
    {"probability", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "add each class's probability, which takes five more fits"},
    {"tolerance", OPTION_POSITIVE, "V", "0.001", GROUP_RUNNING,
     .help = "the largest violation of optimality, as LIBSVM's -e"},
    {0}};

/* A setting that model_record() wrote for each pair of classes; NULL on failure. */
static const double *read_per_pair(model *m, const char *key) {
    int64_t pairs = pair_count(m->schema.class_count);
    const json_t *item = json_object_get(m->settings, key);
    if (!model_require(m, pairs == 1 || (int64_t)json_array_size(item) == pairs))
        return NULL;
    double *values = NEW(&m->pool, pairs, double);
    if (!values)
        return NULL;
    bool read = pairs == 1 ? json_to_number(item, values) : json_to_numbers(item, values, pairs);
    return model_require(m, read && all_finite(pairs, values)) ? values : NULL;
}

static bool known_classes(const model *m) {
    for (int64_t i = 0; i < m->layout.count; i++) {
        double c = m->extras[i];
        if (!(c >= 0 && c < (double)m->schema.class_count && c == floor(c)))
            return false;
    }
    return true;
}

static bool prepare_voters(model *m, struct svm_voters *voters) {
    const double *offsets = read_per_pair(m, "intercept");
    return offsets && model_require(m, m->extra_count == 1 && known_classes(m)) &&
           svm_voters_create(&m->pool, &m->kernel, &m->centers, m->extras, m->schema.class_count,
                             m->coefficients, offsets, voters);
}

static bool prepare_probabilities(model *m, struct svm_voters *voters) {
    int64_t pairs = pair_count(m->schema.class_count);
    const double *slopes = read_per_pair(m, "platt_slope");
    const double *offsets = read_per_pair(m, "platt_offset");
    struct sigmoid *sigmoids = NEW(&m->pool, pairs, struct sigmoid);
    if (!slopes || !offsets || !sigmoids)
        return false;
    for (int64_t p = 0; p < pairs; p++)
        sigmoids[p] = (struct sigmoid){.slope = slopes[p], .offset = offsets[p]};
    voters->sigmoids = sigmoids;
    return describe_probabilities(m);
}

/* The model's cache is its voters. With two classes they hold only the sigmoid, if there is one. */
static bool describe(model *m, const options *opts) {
    (void)opts;
    int64_t classes = m->schema.class_count;
    struct svm_voters *voters = NEW(&m->pool, 1, struct svm_voters);
    m->cache = voters;
    m->classed = classes > 2;
    if (!voters || !model_require(m, classes >= 2 && m->width == classes - 1) ||
        !model_add_class_output(m))
        return false;
    if (m->classed && !prepare_voters(m, voters))
        return false;
    if (!m->classed && !model_add_output(m, "decision"))
        return false;
    return !json_object_get(m->settings, "platt_slope") || prepare_probabilities(m, voters);
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    const struct svm_voters *voters = m->cache;
    int64_t count = batch->layout.count;
    if (m->classed) {
        struct svm_votes votes = {.winners = outputs};
        if (count > 0)
            votes.probabilities = outputs + count;
        return svm_vote(voters, &batch->layout, &batch->points, votes);
    }
    if (!model_evaluate(m, batch, outputs))
        return false;
    for (int64_t i = 0; i < count; i++)
        svm_two_class_outputs(voters->sigmoids, outputs[i], outputs + i, count);
    return true;
}

static bool decide(model *m, const struct dataset *batch, double *decisions) {
    if (!m->classed)
        return model_evaluate(m, batch, decisions);
    return svm_vote(m->cache, &batch->layout, &batch->points,
                    (struct svm_votes){.decisions = decisions});
}

static bool refuse_label(struct fit *fit, const char *label) {
    const struct schema *schema = &fit->model->schema;
    struct suggestion suggestion = {.word = label, .best = NULL};
    for (int64_t c = 0; c < schema->class_count; c++)
        suggestion_consider(&suggestion, schema->class_labels[c]);
    if (suggestion.best)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--class-weight: there is no class '%s'; did you mean %s?", label,
                    suggestion.best);
    return fail(fit->ctx, MERCER_ERROR_USAGE,
                "--class-weight: there is no class '%s'; the %lld classes run from %s to %s", label,
                (long long)schema->class_count, schema->class_labels[0],
                schema->class_labels[schema->class_count - 1]);
}

/* A label may hold commas and equals signs: an item ends at the first "=NUMBER" before a comma. */
static bool read_class_weights(struct fit *fit, char *text, double *weights) {
    char *label = text;
    for (char *sign = strchr(label, '='); sign; sign = strchr(sign + 1, '=')) {
        const char *end = NULL;
        double weight = read_number(sign + 1, &end);
        if (end == sign + 1 || (*end && *end != ','))
            continue;
        *sign = '\0';
        int64_t c = schema_class(&fit->model->schema, label);
        if (c < 0)
            return refuse_label(fit, label);
        if (!(weight > 0 && isfinite(weight)) || weights[c] > 0)
            return fail(fit->ctx, MERCER_ERROR_USAGE,
                        "--class-weight: give the class %s one weight, above 0", label);
        weights[c] = weight;
        if (!*end)
            return true;
        label = text + (end - text) + 1;
    }
    return fail(fit->ctx, MERCER_ERROR_USAGE,
                "--class-weight takes LABEL=W,..., such as 'spam=5,ham=1', or 'balanced', "
                "not '%s'",
                option_text(fit->opts, "class-weight"));
}

/* The cost of a row, times its loss, stands where ridge has its squared error over 2 lambda. */
static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct pilot_problem problem = learner_pilot_problem(opts, "cost");
    problem.least_lambda = 1e-3;
    if (written_value_stays(opts, "cost")) {
        problem.written = LAMBDA_GIVEN;
        problem.lambda = 1 / option_number(opts, "cost");
    }
    return problem;
}

/* Collective. Over the rows that choose the parameters. It is 1 for balanced classes. */
static double mean_class_weight(const struct fit *fit, const struct svm_task *task) {
    if (!task->class_weights)
        return 1;
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    double sum = 0;
    for (int64_t i = 0; i < rows->layout.count; i++)
        sum += task->class_weights[(int64_t)rows->targets[i]];
    return total_across(fit->ctx, sum) / (double)rows->layout.total;
}

/* Collective. The pilot knows nothing of the classes' weights, so only their ratios may count. */
static double suggest_cost(const struct fit *fit, const struct svm_task *task) {
    if (fit->pilot.lambda == 0)
        return 0;
    return 1 / (fit->pilot.lambda * mean_class_weight(fit, task));
}

static bool calibrates(const options *opts) {
    return option_given(opts, "probability");
}

/* Collective. Gives the task the weights of --class-weight. A class that is not named has 1. */
static bool set_class_weights(struct fit *fit, struct svm_task *task) {
    task->balanced = option_is(fit->opts, "class-weight", "balanced");
    if (task->balanced || !option_given(fit->opts, "class-weight"))
        return true;
    double *weights = NEW(&fit->pool, task->class_count, double);
    char *text = pool_format(&fit->pool, "%s", option_text(fit->opts, "class-weight"));
    if (weights && text)
        read_class_weights(fit, text, weights);
    if (!agree(fit->ctx) || !weights)
        return false;
    for (int64_t c = 0; c < task->class_count; c++)
        if (weights[c] == 0)
            weights[c] = 1;
    task->class_weights = weights;
    return true;
}

static bool check_data(struct fit *fit) {
    struct svm_task task = svm_task_from(fit);
    return set_class_weights(fit, &task) &&
           (!calibrates(fit->opts) || svm_check_calibration_rows(&task));
}

static bool fit_svc(struct fit *fit) {
    struct svm_task task = svm_task_from(fit);
    if (!set_class_weights(fit, &task))
        return false;
    task.calibrates = calibrates(fit->opts);
    task.calibrates_folds = task.calibrates && option_given(fit->opts, "cv-out");
    struct learner learner = svm_learner(&task);
    svm_add_cost(&learner, fit->opts, &task, suggest_cost(fit, &task));
    return svm_fit(fit, &task, &learner);
}

DEFINE_METHOD(svc, fit_svc, svm_forecast, .kind.describe = describe, .kind.predict = predict,
              .kind.decide = decide,
              .usage = {"support vector classification",
                        "mercer svc train.csv --holdout 0.2 --model m.h5", TAKES_SUPERVISED,
                        .options = {svm_options, own_options, tuning_options, fold_options}},
              .targets = TARGET_CLASS, .pilot_problem = pilot_problem, .resumable = true,
              .has_free_constant = always_has_free_constant, .check_data = check_data,
              .holds_rows_out = calibrates, .penalty = "--cost", .stronger = "smaller",
              .plot = plot_predictions);
