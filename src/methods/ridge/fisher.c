/* Kernel Fisher discriminant analysis: projections, and the class of the nearest centroid. */
#include "core/report.h"
#include "linalg/finite.h"
#include "methods/pictures/plot.h"
#include "methods/prepare/centering.h"
#include "methods/ridge/discriminant.h"
#include "methods/solving.h"
#include "methods/summary/chosen.h"

#include <math.h>

static const struct option own_options[] = {
    {"components", OPTION_COUNT, "K", "", GROUP_METHOD,
     .help = "how many directions; left out, one fewer than the classes"},
    {0}};

static bool describe(model *m, const options *opts) {
    (void)opts;
    int64_t classes = m->schema.class_count;
    if (!model_require(m, m->width >= 1 && m->width < classes))
        return false;
    int64_t count = classes * m->width;
    double *centroids = NEW(&m->pool, count, double);
    if (!centroids)
        return false;
    m->cache = centroids;
    bool read = json_to_numbers(json_object_get(m->settings, "centroids"), centroids, count);
    return model_require(m, read && all_finite(count, centroids)) && model_add_class_output(m) &&
           model_add_numbered(m, "component_", m->width);
}

struct centroids {
    const double *values;
    int64_t classes, components;
};

/* |z - p|^2 - |z - q|^2 = (q - p) . (2 z - p - q), which holds its digits far from both. */
static double excess_distance(struct centroids all, const double *z, int64_t stride, int64_t p,
                              int64_t q) {
    double excess = 0;
    for (int64_t j = 0; j < all.components; j++) {
        double a = all.values[p * all.components + j];
        double b = all.values[q * all.components + j];
        excess += (b - a) * (2 * z[j * stride] - a - b);
    }
    return excess;
}

static int64_t nearest(struct centroids all, const double *z, int64_t stride) {
    int64_t best = 0;
    for (int64_t c = 1; c < all.classes; c++)
        if (excess_distance(all, z, stride, c, best) < 0)
            best = c;
    return best;
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    int64_t count = batch->layout.count;
    struct centroids all = {
        .values = m->cache, .classes = m->schema.class_count, .components = m->width};
    if (!model_evaluate(m, batch, count ? outputs + count : outputs))
        return false;
    for (int64_t i = 0; i < count; i++)
        outputs[i] = (double)nearest(all, outputs + count + i, count);
    return true;
}

struct fisher_fit {
    struct fit *fit;
    int64_t classes, components;
    double lambda;
};

static bool bind(void *state, const struct dataset *rows) {
    return fit_gram_on(((const struct fisher_fit *)state)->fit, rows);
}

static struct discriminant_problem pose(const struct fisher_fit *f, const struct dataset *rows,
                                        const struct linear_settings *settings) {
    return (struct discriminant_problem){.kernel = f->fit->gram,
                                         .settings = settings,
                                         .targets = rows->targets,
                                         .weights = rows->weights,
                                         .lines = rows->lines,
                                         .classes = f->classes,
                                         .components = f->components,
                                         .lambda = f->lambda};
}

/* Its number among the classes that were fitted, or -1. */
static int64_t fitted_number(const struct fold_classes *fitted, int64_t original) {
    for (int64_t c = 0; c < fitted->count; c++)
        if (fitted->original[c] == original)
            return c;
    return -1;
}

/* How far z lies on its own class's side of the nearest boundary, which is 1 at that class's
 * centroid; and -1 for a class that was not fitted. */
static double margin_of(struct centroids all, const double *z, int64_t stride, int64_t own) {
    if (own < 0)
        return -1;
    double margin = 1;
    for (int64_t c = 0; c < all.classes; c++) {
        if (c == own)
            continue;
        double apart = excess_distance(all, all.values + own * all.components, 1, c, own);
        margin = fmin(margin, apart > 0 ? excess_distance(all, z, stride, c, own) / apart : 0);
    }
    return margin;
}

/* The outputs are the class, the components and the margin. A fold that leaves fewer classes has
 * fewer components, and none if it leaves one class. */
static bool predict_fold(void *state, const struct learner_fold *fold, double *outputs) {
    const struct fisher_fit *f = state;
    const struct dataset *rows = fold->rows;
    struct pool pool = {.ctx = f->fit->ctx};
    int64_t count = rows->layout.count;
    struct linear_settings settings = linear_settings_from(f->fit->opts);
    settings.quiet = true;
    struct fold_classes fitted = {0};
    bool ok = fold_classes_create(&pool, fold, f->classes, &fitted);
    struct discriminant_problem problem = pose(f, rows, &settings);
    problem.targets = fitted.targets;
    problem.classes = fitted.count;
    problem.components = min64(f->components, fitted.count - 1);
    struct discriminant found = {0};
    if (fitted.count > 1)
        ok = ok && discriminant_solve(&pool, &problem, &found);

    struct centroids all = {
        .values = found.centroids, .classes = fitted.count, .components = problem.components};
    for (int64_t i = 0; ok && i < count; i++) {
        if (!fold->held_out[i])
            continue;
        double *z = outputs + count + i;
        for (int64_t j = 0; j < f->components; j++)
            z[j * count] = found.scores && j < all.components ? found.scores[i + j * count] : 0;
        outputs[i] = (double)fitted.original[nearest(all, z, count)];
        int64_t truth = (int64_t)rows->targets[i];
        double margin = 0;
        if (found.centroids)
            margin = margin_of(all, z, count, fitted_number(&fitted, truth));
        if (f->classes == 2 && truth == 0) /* the learner wants the later class's decision */
            margin = -margin;
        z[f->components * count] = margin;
    }
    pool_release(&pool);
    return ok;
}

/* The discriminant comes from a ridge regression on the classes, which is the pilot's own fit. */
static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct pilot_problem problem = learner_pilot_problem(opts, "lambda");
    problem.least_lambda = 1e-3;
    if (written_value_stays(opts, "lambda")) {
        problem.written = LAMBDA_GIVEN;
        problem.lambda = option_number(opts, "lambda");
    }
    return problem;
}

static bool choose(struct fisher_fit *f) {
    struct fit *fit = f->fit;
    struct learner learner = {
        .predict = predict_fold, .state = f, .bind = bind, .width = 2 + f->components};
    struct learner_parameter *lambda =
        learner_add_lambda(&learner, fit->opts, &f->lambda, fit->pilot.lambda);
    lambda->tunable.at_upper = "the classes' means decide alone, not their spread";
    if (!fit_select(fit, &learner))
        return false;
    chosen_numbers(fit, "lambda", &f->lambda, 1);
    return true;
}

static bool check_data(struct fit *fit) {
    int64_t classes = fit->model->schema.class_count;
    int64_t asked = option_integer(fit->opts, "components");
    if (asked >= classes)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--components %lld is too many: %lld classes give at most %lld; ask for fewer",
                    (long long)asked, (long long)classes, (long long)classes - 1);
    return true;
}

static bool fit_fisher(struct fit *fit) {
    int64_t classes = fit->model->schema.class_count;
    struct fisher_fit f = {.fit = fit, .classes = classes, .components = classes - 1};
    if (option_given(fit->opts, "components"))
        f.components = option_integer(fit->opts, "components");
    if (!check_data(fit) || !choose(&f) || !fit_gram(fit))
        return false;
    struct linear_settings settings = linear_settings_from(fit->opts);
    struct discriminant_problem problem = pose(&f, fit->rows, &settings);
    struct discriminant found;
    if (!discriminant_solve(&fit->pool, &problem, &found))
        return false;
    fit_record(fit, "lambda", "lambda", &f.lambda, 1);
    note(fit->ctx, "components: %lld", (long long)f.components);
    report_list(fit->ctx, "eigenvalues", found.ratios, f.components);
    report_number(fit->ctx, "residual", found.effort.residual);
    linear_report(fit->ctx, &found.effort);
    json_object_set_new(fit->model->settings, "centroids",
                        json_from_numbers(found.centroids, classes * f.components));
    if (!fit_set_expansion(fit, fit->rows, f.components, found.coefficients, found.offsets))
        return false;
    uncentered_offsets(fit, found.offsets, f.components);
    return true;
}

/* Decision regions where there are few enough features to draw them. */
static bool plot(struct fit *fit, const char *path) {
    const struct schema *schema = &fit->model->schema;
    if (schema->kind->named_columns && schema->feature_count <= 2 && schema->lookup_count == 0)
        return plot_predictions(fit, path);
    return plot_components(fit, path);
}

static struct estimate estimate_fit(struct forecast *f, int64_t rows) {
    (void)rows;
    return forecast_linear(f, linear_settings_from(f->opts), f->workload->columns);
}

static void forecast(struct forecast *f) {
    int64_t n = forecast_gram(f).order;
    forecast_hold(f, learner_bytes(f->opts, grid_share(f->place, n), 1 + f->workload->columns, 0));
    forecast_learner(f, estimate_fit);
    forecast_prediction(f, n);
}

DEFINE_METHOD(fisher, fit_fisher, forecast, .kind.describe = describe, .kind.predict = predict,
              .usage = {"kernel Fisher discriminant analysis",
                        "mercer fisher train.csv --out projections.csv --plot classes.svg",
                        TAKES_SUPERVISED,
                        .options = {learner_lambda_options, own_options, tuning_options,
                                    fold_options, linear_options}},
              .targets = TARGET_CLASS, .pilot_problem = pilot_problem,
              .check = check_linear_options, .check_data = check_data, .resumable = true,
              .has_free_constant = always_has_free_constant, .known_shift = shift_is_lambda,
              .plot = plot);
