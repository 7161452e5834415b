/* The kernel Fisher discriminant, by optimal scoring. Ridge regression on the class indicators Y,
 * scaled so that Y^T W Y = I, gives centred fits F. Each eigenvector t of Y^T W F makes a direction
 * F t, whose eigenvalue is between / (between + within + lambda |f|^2). */
#include "core/collective.h"
#include "core/memory.h"
#include "core/report.h"
#include "kernel/cross.h"
#include "methods/plot.h"
#include "methods/solving.h"
#include "solve/eigen/spectrum.h"
#include "solve/ridge/ridge.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A within-class deviation this small beside the total is rounding. No scale makes it 1, so the
 * total is made large enough for the component to decide. */
static const double vanishing = 1e-9, decisive_deviation = 1000;

static const struct option own_options[] = {
    {"components", OPTION_COUNT, "K", "", GROUP_METHOD,
     .help = "how many directions; left out, one fewer than the classes"},
    {0}};

static bool describe(model *m, const options *opts) {
    (void)opts;
    int64_t classes = m->schema.class_count;
    if (!model_require(m, m->width >= 1 && m->width < classes))
        return false;
    double *centroids = m->cache = NEW(&m->pool, classes * m->width, double);
    return centroids &&
           model_require(m, json_to_numbers(json_object_get(m->settings, "centroids"), centroids,
                                            classes * m->width) &&
                                all_finite(classes * m->width, centroids)) &&
           model_add_class_output(m) && model_add_components(m, m->width);
}

/* |z - p|^2 - |z - q|^2 = (q - p) . (2 z - p - q), which holds its digits far from both. */
static bool is_nearer(const model *m, const double *z, int64_t stride, int64_t p, int64_t q) {
    const double *centroids = m->cache;
    double excess = 0;
    for (int64_t j = 0; j < m->width; j++) {
        double a = centroids[p * m->width + j];
        double b = centroids[q * m->width + j];
        excess += (b - a) * (2 * z[j * stride] - a - b);
    }
    return excess < 0;
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    int64_t count = batch->layout.count;
    if (!model_evaluate(m, batch, count ? outputs + count : outputs))
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t best = 0;
        for (int64_t c = 1; c < m->schema.class_count; c++)
            best = is_nearer(m, outputs + count + i, count, c, best) ? c : best;
        outputs[i] = (double)best;
    }
    return true;
}

struct fisher {
    struct fit *fit;
    int64_t rows, classes, components;
    double lambda;
    double *weights;
    double *class_weights, total_weight, freedom;
    struct ridge_solution ridge;
    double *indicators, *fits;  /* Y and F */
    double *turns, *leading;    /* the eigenvectors; and those of the components, in their order */
    double *left;               /* -lambda Y^T a */
    double *explained, *missed; /* the eigenvalues, ascending; and 1 less each */
    double *lambdas, *means;    /* per class */
    double *oriented;           /* the scores in hand with their standard sign */

    double *coefficients, *scores, *offsets, *centroids, *ratios;
};

static int64_t class_of(const struct fisher *f, int64_t row) {
    return (int64_t)f->fit->rows->targets[row];
}

/* sums[class, column], over all ranks. `weights` may be NULL. */
static void sum_by_class(const struct fisher *f, int64_t columns, const double *values,
                         const double *weights, double *sums) {
    memset(sums, 0, (size_t)(columns * f->classes) * sizeof *sums);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < f->rows; i++)
            sums[class_of(f, i) + j * f->classes] +=
                values[i + j * f->rows] * (weights ? weights[i] : 1);
    sum_across(f->fit->ctx, sums, columns * f->classes);
}

static bool prepare(struct fisher *f) {
    struct pool *pool = &f->fit->pool;
    double classes = (double)f->classes;
    if (!memory_require(pool->ctx, classes * (7 * (double)f->rows + 7 * classes) * sizeof(double),
                        "a direction for each class", "raise --memory, or merge classes"))
        return false;
    double *sizes = NEW(pool, f->classes, double);
    pool_allocate_each(
        pool, f->classes,
        (double **[]){&f->class_weights, &f->explained, &f->missed, &f->lambdas, &f->means, NULL});
    f->weights = NEW(pool, f->rows, double);
    f->oriented = NEW(pool, f->rows, double);
    f->indicators = NEW(pool, f->rows * f->classes, double);
    f->fits = NEW(pool, f->rows * f->classes, double);
    f->turns = NEW(pool, f->classes * f->classes, double);
    f->left = NEW(pool, f->classes * f->classes, double);
    f->leading = NEW(pool, f->classes * f->components, double);
    f->coefficients = NEW(pool, f->rows * f->components, double);
    f->scores = NEW(pool, f->rows * f->components, double);
    f->offsets = NEW(pool, f->components, double);
    f->centroids = NEW(pool, f->classes * f->components, double);
    f->ratios = NEW(pool, f->components, double);
    if (!ridge_solution_create(pool, f->rows, f->classes, &f->ridge))
        return false;
    for (int64_t i = 0; i < f->rows; i++) {
        f->weights[i] = f->fit->rows->weights ? f->fit->rows->weights[i] : 1;
        sizes[class_of(f, i)]++;
    }
    sum_across(pool->ctx, sizes, f->classes);
    sum_by_class(f, 1, f->weights, NULL, f->class_weights);
    for (int64_t c = 0; c < f->classes; c++) { /* a class's mean uses up one row */
        f->total_weight += f->class_weights[c];
        f->freedom += f->class_weights[c] - fmin(1, f->class_weights[c] / sizes[c]);
    }
    return true;
}

/* Leaves K a in `fits`, centred, and the offsets that centre it. */
static bool regress(struct fisher *f) {
    struct fit *fit = f->fit;

    for (int64_t c = 0; c < f->classes; c++)
        f->lambdas[c] = f->lambda;
    for (int64_t i = 0; i < f->rows; i++)
        f->indicators[i + class_of(f, i) * f->rows] = 1 / sqrt(f->class_weights[class_of(f, i)]);
    struct linear_settings settings = linear_settings_from(fit->opts);
    struct ridge_problem problem = {f->classes, f->indicators, fit->rows->weights,
                                    f->lambdas, true,          fit->rows->lines};
    if (!fit_gram(fit) || !ridge_solve(fit->gram, &settings, &problem, &f->ridge) ||
        !operator_apply(fit->gram, EXACT, f->classes, f->ridge.coefficients, f->fits))
        return false;
    inner_products(fit->ctx, f->rows, 1, f->weights, f->classes, f->fits, f->ridge.offsets);
    for (int64_t c = 0; c < f->classes; c++) {
        f->ridge.offsets[c] /= -f->total_weight;
        for (int64_t i = 0; i < f->rows; i++)
            f->fits[i + c * f->rows] += f->ridge.offsets[c];
    }
    return true;
}

/* Y^T W F and lambda Y^T a add up to the identity, away from the constant. The smaller of the two
 * holds the digits that tell the eigenvalues apart. */
static bool decompose(struct fisher *f) {
    context *ctx = f->fit->ctx;
    int64_t n = f->classes;
    double *fitted = f->turns;
    double *left = f->left;
    sum_by_class(f, n, f->fits, f->weights, fitted);
    sum_by_class(f, n, f->ridge.coefficients, NULL, left);
    double traces[2] = {0};
    for (int64_t i = 0; i < n * n; i++) {
        fitted[i] /= sqrt(f->class_weights[i % n]);
        left[i] *= -f->lambda / sqrt(f->class_weights[i % n]);
        traces[0] += i % n == i / n ? fabs(fitted[i]) : 0;
        traces[1] += i % n == i / n ? fabs(left[i]) : 0;
    }
    bool by_left = any_across(ctx, traces[1] < traces[0]);
    const double *chosen = by_left ? left : fitted;
    for (int64_t j = 0; j < n; j++) /* the constant goes below all the others */
        for (int64_t i = j; i < n; i++)
            f->turns[i + j * n] = (chosen[i + j * n] + chosen[j + i * n]) / 2 -
                                  2 * traces[by_left] *
                                      sqrt(f->class_weights[i] / f->total_weight) *
                                      sqrt(f->class_weights[j] / f->total_weight);
    bool ok = shared_eigen(ctx, n, f->turns, f->explained);
    for (int64_t j = 0; j < n; j++) {
        f->missed[j] = !by_left - f->explained[j];
        f->explained[j] += by_left;
    }
    return ok;
}

/* What the solver's residual and the rounding of K a may have put into an eigenvalue. */
static double eigenvalue_noise(const struct fisher *f, double trace, const double *coefficients) {
    double square = 0;
    for (int64_t i = 0; i < f->rows; i++)
        square += coefficients[i] * coefficients[i] / f->weights[i];
    return 4 * DBL_EPSILON * trace * sqrt(total_across(f->fit->ctx, square)) +
           (4 * f->ridge.effort.residual + 4 * (double)f->classes * DBL_EPSILON) *
               fabs(f->explained[f->classes - 1]);
}

/* The factor that gives the scores a pooled within-class variance of 1, and their sign. */
static double standard_scale(struct fisher *f, int64_t component, const double *means) {
    context *ctx = f->fit->ctx;
    const double *scores = f->scores + component * f->rows;
    double *oriented = f->oriented;
    memcpy(oriented, scores, (size_t)f->rows * sizeof *scores);
    orient_columns(ctx, &f->fit->rows->layout, 1, oriented);
    double within = 0;
    double signed_total = 0;
    for (int64_t i = 0; i < f->rows; i++) {
        within += f->weights[i] * pow(scores[i] - means[class_of(f, i)], 2);
        signed_total += f->weights[i] * scores[i] * oriented[i];
    }
    within = total_across(ctx, within);
    signed_total = total_across(ctx, signed_total);
    if (f->freedom > 0 && within > vanishing * vanishing * fabs(signed_total))
        return copysign(sqrt(f->freedom / within), signed_total);
    warning(ctx,
            "component %lld does not vary within the classes, so it is scaled to an overall "
            "deviation of %g",
            (long long)component + 1, decisive_deviation);
    return copysign(decisive_deviation * sqrt(f->total_weight / fabs(signed_total)), signed_total);
}

static void finish_component(struct fisher *f, int64_t j, double trace) {
    int64_t place = f->classes - 1 - j;
    double *coefficients = f->coefficients + j * f->rows;
    double *means = f->means;
    bool real =
        any_across(f->fit->ctx, f->explained[place] > eigenvalue_noise(f, trace, coefficients));
    sum_by_class(f, 1, f->scores + j * f->rows, f->weights, means);
    for (int64_t c = 0; c < f->classes; c++)
        means[c] /= f->class_weights[c];
    double scale = real ? standard_scale(f, j, means) : 0;
    if (!real)
        warning(f->fit->ctx,
                "component %lld does not separate the classes under this kernel, and is written as "
                "zeros",
                (long long)j + 1);
    f->ratios[j] = real ? f->explained[place] / f->missed[place] : 0;
    f->offsets[j] = real ? scale * f->offsets[j] : 0;
    for (int64_t i = 0; i < f->rows; i++)
        coefficients[i] = real ? scale * coefficients[i] : 0;
    for (int64_t c = 0; c < f->classes; c++)
        f->centroids[c * f->components + j] = real ? scale * means[c] : 0;
}

static bool project(struct fisher *f) {
    int64_t n = f->classes;
    int64_t k = f->components;
    double *leading = f->leading;
    for (int64_t j = 0; j < k; j++)
        memcpy(leading + j * n, f->turns + (n - 1 - j) * n, (size_t)n * sizeof *leading);
    dense_multiply("NN", f->rows, k, n, 1, f->ridge.coefficients, f->rows, leading, n, 0,
                   f->coefficients, f->rows);
    dense_multiply("NN", f->rows, k, n, 1, f->fits, f->rows, leading, n, 0, f->scores, f->rows);
    dense_multiply("NN", 1, k, n, 1, f->ridge.offsets, 1, leading, n, 0, f->offsets, 1);
    struct linear_system system;
    struct conditioning conditioning;
    if (!ridge_system(&f->fit->pool, f->fit->gram, f->weights, f->lambda, &system) ||
        !conditioning_create(&f->fit->pool, &system, &conditioning))
        return false;
    for (int64_t j = 0; j < k; j++)
        finish_component(f, j, conditioning.trace);
    return all_finite(n * k, f->centroids) ||
           fail(f->fit->ctx, MERCER_ERROR_NUMERICAL,
                "the components are beyond double precision; use --standardize, or a --lambda "
                "nearer the kernel's values");
}

static bool fit_fisher(struct fit *fit) {
    int64_t classes = fit->model->schema.class_count;
    int64_t asked = option_integer(fit->opts, "components");
    if (asked >= classes)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--components %lld is too many: %lld classes give at most %lld; ask for fewer",
                    (long long)asked, (long long)classes, (long long)classes - 1);
    struct fisher f = {.fit = fit,
                       .rows = fit->rows->layout.count,
                       .classes = classes,
                       .components = asked ? asked : classes - 1,
                       .lambda = option_number(fit->opts, "lambda")};
    if (!prepare(&f) || !regress(&f) || !decompose(&f) || !project(&f))
        return false;
    note(fit->ctx, "lambda: %s", model_record(fit->model, "lambda", &f.lambda, 1));
    note(fit->ctx, "components: %lld", (long long)f.components);
    report_list(fit->ctx, "eigenvalues", f.ratios, f.components);
    report_number(fit->ctx, "residual", f.ridge.effort.residual);
    linear_report(fit->ctx, &f.ridge.effort);
    json_object_set_new(fit->model->settings, "centroids",
                        json_from_numbers(f.centroids, classes * f.components));
    return fit_set_expansion(fit, NULL, f.components, f.coefficients, f.offsets);
}

/* Decision regions where there are few enough features to draw them. */
static bool plot(struct fit *fit, const char *path) {
    const struct schema *schema = &fit->model->schema;
    bool flat = schema->kind == POINTS_DENSE && schema->feature_count <= 2;
    return (flat ? plot_predictions : plot_components)(fit, path);
}

static void forecast(struct forecast *f) {
    int64_t n = forecast_gram(f).order;
    forecast_add(f, "solve",
                 forecast_linear(f, linear_settings_from(f->opts), f->workload->columns));
    forecast_prediction(f, n);
}

DEFINE_METHOD(
    fisher, fit_fisher, forecast, .kind.describe = describe, .kind.predict = predict,
    .usage = {"kernel Fisher discriminant analysis",
              "mercer fisher train.csv --standardize --out projections.csv --plot classes.svg",
              TAKES_SUPERVISED, .options = {lambda_options, own_options, linear_options}},
    .targets = TARGET_CLASS, .resumable = true, .known_shift = shift_is_lambda, .plot = plot);
