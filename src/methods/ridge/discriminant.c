/* The kernel Fisher discriminant, by optimal scoring. Ridge regression on the class indicators Y,
 * scaled so that Y^T W Y = I, gives centred fits F. Each eigenvector t of Y^T W F makes a direction
 * F t, whose eigenvalue is between / (between + within + lambda |f|^2). */
#include "methods/ridge/discriminant.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "kernel/cross.h"
#include "methods/advice.h"
#include "methods/method.h"
#include "solve/eigen/spectrum.h"
#include "solve/ridge/ridge.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A within-class deviation this small beside the total is rounding. No scale makes it 1, so the
 * total is made large enough for the component to decide. */
static const double vanishing = 1e-9, decisive_deviation = 1000;

struct fisher {
    const struct discriminant_problem *problem;
    struct pool *pool;
    context *ctx;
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

/* A row that is left out has no weight and no coefficients, so any class will do. */
static int64_t class_of(const struct fisher *f, int64_t row) {
    return isnan(f->problem->targets[row]) ? 0 : (int64_t)f->problem->targets[row];
}

/* sums[class, column], over all ranks. `weights` may be NULL. */
static void sum_by_class(const struct fisher *f, int64_t columns, const double *values,
                         const double *weights, double *sums) {
    memset(sums, 0, (size_t)(columns * f->classes) * sizeof *sums);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < f->rows; i++)
            sums[class_of(f, i) + j * f->classes] +=
                values[i + j * f->rows] * weight_at(weights, i);
    sum_across(f->ctx, sums, columns * f->classes);
}

static bool prepare(struct fisher *f) {
    struct pool *pool = f->pool;
    const struct discriminant_problem *problem = f->problem;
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
        bool fitted = !isnan(problem->targets[i]);
        f->weights[i] = !fitted ? 0 : problem->weights ? problem->weights[i] : 1;
        sizes[class_of(f, i)] += fitted;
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
    struct linear_operator *kernel = f->problem->kernel;
    for (int64_t c = 0; c < f->classes; c++)
        f->lambdas[c] = f->lambda;
    for (int64_t i = 0; i < f->rows; i++)
        f->indicators[i + class_of(f, i) * f->rows] = 1 / sqrt(f->class_weights[class_of(f, i)]);
    struct ridge_problem problem = {f->classes, f->indicators, f->weights,
                                    f->lambdas, true,          f->problem->lines};
    if (!ridge_solve(kernel, f->problem->settings, &problem, &f->ridge) ||
        !operator_apply(kernel, EXACT, f->classes, f->ridge.coefficients, f->fits))
        return false;
    inner_products(f->ctx, f->rows, 1, f->weights, f->classes, f->fits, f->ridge.offsets);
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
    context *ctx = f->ctx;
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
        square += f->weights[i] > 0 ? coefficients[i] * coefficients[i] / f->weights[i] : 0;
    return 4 * DBL_EPSILON * trace * sqrt(total_across(f->ctx, square)) +
           (4 * f->ridge.effort.residual + 4 * (double)f->classes * DBL_EPSILON) *
               fabs(f->explained[f->classes - 1]);
}

/* The factor that gives the scores a pooled within-class variance of 1, and their sign. */
static double standard_scale(struct fisher *f, int64_t component, const double *means) {
    context *ctx = f->ctx;
    const double *scores = f->scores + component * f->rows;
    double *oriented = f->oriented;
    for (int64_t i = 0; i < f->rows; i++)
        oriented[i] = f->weights[i] > 0 ? scores[i] : 0;
    orient_columns(ctx, operator_layout(f->problem->kernel), 1, oriented);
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
    if (!f->problem->settings->quiet)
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
    bool real = any_across(f->ctx, f->explained[place] > eigenvalue_noise(f, trace, coefficients));
    sum_by_class(f, 1, f->scores + j * f->rows, f->weights, means);
    for (int64_t c = 0; c < f->classes; c++)
        means[c] /= f->class_weights[c];
    double scale = real ? standard_scale(f, j, means) : 0;
    if (!real && !f->problem->settings->quiet)
        warning(f->ctx,
                "component %lld does not separate the classes under this kernel, and is written as "
                "zeros",
                (long long)j + 1);
    f->ratios[j] = real ? f->explained[place] / f->missed[place] : 0;
    f->offsets[j] = real ? scale * f->offsets[j] : 0;
    for (int64_t i = 0, at = j * f->rows; i < f->rows; i++, at++) {
        coefficients[i] = real ? scale * coefficients[i] : 0;
        f->scores[at] = real ? scale * f->scores[at] : 0;
    }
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
    if (!ridge_system(f->pool, f->problem->kernel, f->weights, f->lambda, &system) ||
        !conditioning_create(f->pool, &system, &conditioning))
        return false;
    for (int64_t j = 0; j < k; j++)
        finish_component(f, j, conditioning.trace);
    return all_finite(n * k, f->centroids) ||
           fail(f->ctx, MERCER_ERROR_NUMERICAL,
                "the components are beyond double precision; use %s, or a --lambda "
                "nearer the kernel's values",
                advice_scaling(f->ctx));
}

bool discriminant_solve(struct pool *pool, const struct discriminant_problem *problem,
                        struct discriminant *result) {
    struct fisher f = {.problem = problem,
                       .pool = pool,
                       .ctx = pool->ctx,
                       .rows = operator_layout(problem->kernel)->count,
                       .classes = problem->classes,
                       .components = problem->components,
                       .lambda = problem->lambda};
    if (!prepare(&f) || !regress(&f) || !decompose(&f) || !project(&f))
        return false;
    *result = (struct discriminant){f.coefficients, f.scores,    f.offsets,
                                    f.ratios,       f.centroids, f.ridge.effort};
    return true;
}
