/* Support vector classification: min |f|^2 / 2 + cost sum w max(1 - y (f(x) + b), 0), for each pair
 * of classes. */
#include "core/report.h"
#include "core/text.h"
#include "kernel/cross.h"
#include "methods/plot.h"
#include "methods/svm/svm.h"
#include "select/selection.h"

#include <math.h>
#include <string.h>

static const struct option own_options[] = {{"class-weight", OPTION_TEXT, "LABEL=W,...", "",
                                             GROUP_METHOD,
                                             .help = "multiply the cost of these classes"},
                                            {0}};

static bool known_classes(const model *m) {
    for (int64_t i = 0; i < m->layout.count; i++) {
        double c = m->extras[i];
        if (!(c >= 0 && c < (double)m->schema.class_count && c == floor(c)))
            return false;
    }
    return true;
}

static bool prepare_voters(model *m) {
    int64_t classes = m->schema.class_count;
    int64_t pairs = pair_count(classes);
    const json_t *listed = json_object_get(m->settings, "intercept");
    if (!model_require(m, m->extra_count == 1 && (int64_t)json_array_size(listed) == pairs &&
                              known_classes(m)))
        return false;
    double *offsets = NEW(&m->pool, pairs, double);
    m->cache = NEW(&m->pool, 1, struct svm_voters);
    return offsets && m->cache &&
           model_require(m,
                         json_to_numbers(listed, offsets, pairs) && all_finite(pairs, offsets)) &&
           svm_voters_create(&m->pool, &m->kernel, &m->centers, m->extras, classes, m->coefficients,
                             offsets, m->cache);
}

static bool describe(model *m, const options *opts) {
    (void)opts;
    int64_t classes = m->schema.class_count;
    m->classed = classes > 2;
    return model_require(m, classes >= 2 && m->width == classes - 1) && model_add_class_output(m) &&
           (classes == 2 ? model_add_output(m, "decision") : prepare_voters(m));
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    if (m->schema.class_count > 2)
        return svm_vote(m->cache, &batch->layout, &batch->points, outputs, NULL, NULL);
    bool ok = model_evaluate(m, batch, outputs);
    for (int64_t i = 0; ok && i < batch->layout.count; i++) {
        outputs[batch->layout.count + i] = outputs[i];
        outputs[i] = outputs[i] > 0;
    }
    return ok;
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
                "--class-weight takes LABEL=W,..., such as 'spam=5,ham=1', not '%s'",
                option_text(fit->opts, "class-weight"));
}

static bool fit_svc(struct fit *fit) {
    struct svm_task task = svm_task_from(fit);
    if (option_given(fit->opts, "class-weight")) {
        double *weights = NEW(&fit->pool, task.class_count, double);
        char *text = pool_format(&fit->pool, "%s", option_text(fit->opts, "class-weight"));
        if (weights && text)
            read_class_weights(fit, text, weights);
        if (!agree(fit->ctx) || !weights)
            return false;
        for (int64_t c = 0; c < task.class_count; c++)
            weights[c] = weights[c] > 0 ? weights[c] : 1;
        task.class_weights = weights;
        model_record(fit->model, "class_weights", weights, task.class_count);
    }
    return svm_fit(fit, &task);
}

DEFINE_METHOD(svc, fit_svc, svm_forecast, .kind.describe = describe, .kind.predict = predict,
              .usage = {"support vector classification",
                        "mercer svc train.csv --standardize --cost 10 --holdout 0.2 --model m.h5",
                        TAKES_SUPERVISED,
                        .options = {svm_options, own_options, tuning_options, fold_options}},
              .targets = TARGET_CLASS, .penalty = "--cost", .stronger = "smaller",
              .plot = plot_predictions);
