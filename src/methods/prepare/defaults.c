#include "methods/prepare/defaults.h"

#include "data/standardize.h"
#include "methods/summary/chosen.h"

#include <math.h>

/* Without targets to judge by, features are standardised where their spreads differ this much. */
static const double wide_ratio = 100;

/* A distance hardly changes when features whose spreads are this close are standardised. */
static const double narrow_ratio = 1.2;

/* Beyond this factor of 1, raw features leave a kernel too little of double precision's range. */
static const double extreme_spread = 1e50;

bool defaults_may_standardize(const struct method *method, const options *opts,
                              const struct kernel *kernel) {
    if (option_given(opts, "standardize") || option_given(opts, "no-standardize") ||
        option_flagged(opts, OPTION_REPLACES_DATA))
        return false;
    if (!option_given(opts, "kernel"))
        return method->pilot_problem || method->standardizes_by_spreads;
    return method->pilot_problem && !method->pilot_problem(opts, kernel).has_penalty &&
           kernel_leaves_scaling_open(kernel);
}

bool defaults_search_kernel(const struct method *method, const options *opts,
                            const struct kernel *kernel, const struct point_kind *kind) {
    if (!method->pilot_problem)
        return false;
    return kernel_has_open_length(kernel) ||
           (kind->named_columns && defaults_may_standardize(method, opts, kernel));
}

bool defaults_run_pilot(const struct method *method, const options *opts,
                        const struct kernel *kernel, const struct point_kind *kind) {
    return defaults_search_kernel(method, opts, kernel, kind) ||
           (method->pilot_problem && method->pilot_problem(opts, kernel).needs_estimate);
}

/* The rows are not read yet, so they are taken to be of a kind that can be standardised. */
bool defaults_hold_rows_out(const struct method *method, const options *opts,
                            const struct kernel *kernel) {
    struct selection selection = selection_from(opts);
    if (selection.has_folds || selection.writes || option_given(opts, "holdout"))
        return true;
    if (method->holds_rows_out && method->holds_rows_out(opts))
        return true;
    return method_searches(method, opts, kernel) ||
           defaults_run_pilot(method, opts, kernel, &dense_points);
}

static bool has_indicators(const struct schema *schema) {
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (schema_is_indicator(schema, k))
            return true;
    return false;
}

bool defaults_scaling_is_open(const struct fit *fit) {
    return standardize_range(&fit->model->schema).largest > 0;
}

static void standardize(struct fit *fit) {
    standardize_training(&fit->model->schema, &fit->training);
    fit->centered = false; /* the intercept goes with the standardised features */
    chosen_flag(fit, "standardize");
}

bool defaults_standardize(struct fit *fit) {
    standardize(fit);
    return model_bind_kernel(fit->model, &fit->rows->layout, &fit->rows->points);
}

void defaults_tame_features(struct fit *fit) {
    double largest = standardize_range(&fit->model->schema).largest;
    if (largest > extreme_spread || (largest > 0 && largest < 1 / extreme_spread))
        standardize(fit);
}

/* An indicator is never scaled, and has a deviation of up to a half. */
static bool spreads_differ_widely(const struct schema *schema) {
    struct deviation_range range = standardize_range(schema);
    if (range.largest == 0)
        return false;
    if (has_indicators(schema)) {
        range.least = fmin(range.least, 0.5);
        range.largest = fmax(range.largest, 0.5);
    }
    return range.largest >= wide_ratio * range.least;
}

/* Could standardising change the fit? It hardly changes distances among features of one spread. */
static bool scaling_matters(const model *m) {
    struct deviation_range range = standardize_range(&m->schema);
    if (range.largest == 0)
        return false;
    for (int64_t t = 0; t < m->kernel.term_count; t++)
        if (m->kernel.terms[t].family->metric == METRIC_DOT)
            return true;
    return has_indicators(&m->schema) || range.largest >= narrow_ratio * range.least;
}

bool defaults_search(const struct method *method, struct fit *fit, const struct dataset *rows,
                     bool *standardizes) {
    model *m = fit->model;
    const options *opts = fit->opts;
    struct pilot_request request = {
        .problem = method->pilot_problem(opts, &m->kernel),
        .rows = rows,
        .schema = &m->schema,
        .most_rows = selection_from(opts).tune_rows,
        .kernel = &m->kernel,
        .tries_standardized = scaling_matters(m),
        .expression = option_given(opts, "kernel") ? option_text(opts, "kernel") : NULL};
    struct pilot_choice choice;
    if (!pilot_search(&fit->pool, &request, &choice)) {
        kernel_release(&choice.kernel);
        return false;
    }
    kernel_release(&m->kernel);
    m->kernel = choice.kernel;
    fit->pilot = choice.estimate;
    *standardizes = choice.standardized;
    return true;
}

static bool choose_scaling_and_kernel(const struct method *method, struct fit *fit,
                                      bool *standardizes) {
    model *m = fit->model;
    if (method->pilot_problem)
        return defaults_search(method, fit, fit->rows, standardizes);
    *standardizes = spreads_differ_widely(&m->schema);
    if (!*standardizes)
        return true;
    kernel_release(&m->kernel); /* its length was taken from the raw features */
    kernel_parse(fit->ctx, option_text(fit->opts, "kernel"), &m->kernel);
    return agree(fit->ctx);
}

bool defaults_settle(const struct method *method, struct fit *fit) {
    model *m = fit->model;
    bool open = defaults_scaling_is_open(fit);
    if (!open && !defaults_run_pilot(method, fit->opts, &m->kernel, m->schema.kind))
        return true;
    bool standardizes = false;
    if (!choose_scaling_and_kernel(method, fit, &standardizes))
        return false;
    if (standardizes)
        return defaults_standardize(fit);
    if (open)
        chosen_flag(fit, "no-standardize");
    return model_bind_kernel(m, &fit->rows->layout, &fit->rows->points);
}

void defaults_forecast(const struct method *method, struct forecast *f) {
    const struct workload *w = f->workload;
    if (!defaults_run_pilot(method, f->opts, w->kernel, w->kind))
        return;
    struct selection selection = selection_from(f->opts);
    f->piloted = true;
    forecast_add(f, "pilot",
                 pilot_search_estimate(w->kernel, w->kind, selection_rows(&selection, w->rows),
                                       w->point_bytes, f->threads, f->room));
}
