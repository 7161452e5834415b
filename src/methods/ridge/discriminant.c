/* The kernel Fisher discriminant, by optimal scoring. Ridge regression on the class indicators Y,
 * scaled so that Y^T W Y = I, gives centred fits F. Each eigenvector t of Y^T W F makes a direction
 * F t, whose eigenvalue is between / (between + within + lambda |f|^2). */
#include "methods/ridge/discriminant.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "linalg/finite.h"
#include "methods/advice.h"
#include "methods/method.h"
#include "solve/eigen/spectrum.h"
#include "solve/ridge/ridge.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A within-class deviation this small beside the total is rounding. No scale makes it 1, so the
 * total is made large enough for the component to decide. */
static const double vanishing = 1e-9;
static const double decisive_deviation = 1000;

struct fisher {
    const struct discriminant_problem *problem;
    struct pool *pool;
    context *ctx;
    int64_t rows, classes, components;
    double lambda;
    double *weights;
    double *class_weights;
    double total_weight;
    double freedom; /* the degrees of freedom within the classes */
    struct ridge_solution ridge;
    double *indicators; /* Y */
    double *fits;       /* F */
    double *eigenvectors;
    double *leading;         /* those of the components, in their order */
    double *explained;       /* the eigenvalues, ascending */
    double *missed;          /* 1 minus each */
    double *lambdas, *means; /* per class */
    double *oriented;        /* space for one component's scores with their standard sign */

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
    f->eigenvectors = NEW(pool, f->classes * f->classes, double);
    f->leading = NEW(pool, f->classes * f->components, double);
    f->coefficients = NEW(pool, f->rows * f->components, double);
    f->scores = NEW(pool, f->rows * f->components, double);
    f->offsets = NEW(pool, f->components, double);
    f->centroids = NEW(pool, f->classes * f->components, double);
    f->ratios = NEW(pool, f->components, double);
    if (!ridge_solution_create(pool, f->rows, f->classes, &f->ridge))
        return false;
    for (int64_t i = 0; i < f->rows; i++) {
        if (isnan(problem->targets[i]))
            continue;
        f->weights[i] = weight_at(problem->weights, i);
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
    struct linear_operator *kernel = f->problem->kernel;
    for (int64_t c = 0; c < f->classes; c++)
        f->lambdas[c] = f->lambda;
    for (int64_t i = 0; i < f->rows; i++)
        f->indicators[i + class_of(f, i) * f->rows] = 1 / sqrt(f->class_weights[class_of(f, i)]);
    struct ridge_problem problem = {.target_count = f->classes,
                                    .targets = f->indicators,
                                    .weights = f->weights,
                                    .lambdas = f->lambdas,
                                    .intercept = true,
                                    .lines = f->problem->lines};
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

static double absolute_trace(int64_t n, const double *matrix) {
    double trace = 0;
    for (int64_t i = 0; i < n; i++)
        trace += fabs(matrix[i + i * n]);
    return trace;
}

/* Gives the eigenproblem the matrix's symmetric part, with the constant's eigenvalue moved below
 * all the others. */
static void pose_eigenproblem(struct fisher *f, const double *matrix) {
    int64_t n = f->classes;
    double trace = absolute_trace(n, matrix);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++)
            f->eigenvectors[i + j * n] = (matrix[i + j * n] + matrix[j + i * n]) / 2 -
                                         2 * trace * sqrt(f->class_weights[i] / f->total_weight) *
                                             sqrt(f->class_weights[j] / f->total_weight);
}

/* Away from the constant, the fitted part Y^T W F and the residual part -lambda Y^T a differ by the
 * identity. The smaller of the two holds the digits that tell the eigenvalues apart. */
static bool decompose(struct fisher *f) {
    int64_t n = f->classes;
    double *fitted = NEW(f->pool, n * n, double);
    double *residual = NEW(f->pool, n * n, double);
    if (!agree(f->ctx))
        return false;
    sum_by_class(f, n, f->fits, f->weights, fitted);
    sum_by_class(f, n, f->ridge.coefficients, NULL, residual);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++) {
            fitted[i + j * n] /= sqrt(f->class_weights[i]);
            residual[i + j * n] *= -f->lambda / sqrt(f->class_weights[i]);
        }
    bool by_residual = any_across(f->ctx, absolute_trace(n, residual) < absolute_trace(n, fitted));
    pose_eigenproblem(f, by_residual ? residual : fitted);
    pool_free(f->pool, fitted);
    pool_free(f->pool, residual);

    double *values = NEW(f->pool, n, double);
    if (!agree(f->ctx) || !shared_eigen(f->ctx, n, f->eigenvectors, values))
        return false;
    for (int64_t j = 0; j < n; j++) {
        if (by_residual) {
            f->explained[j] = values[j] + 1;
            f->missed[j] = 0 - values[j];
        } else {
            f->explained[j] = values[j];
            f->missed[j] = 1 - values[j];
        }
    }
    return true;
}

/* What the solver's residual and the rounding of K a may have put into an eigenvalue. */
static double eigenvalue_noise(const struct fisher *f, double trace, const double *coefficients) {
    double square = 0;
    for (int64_t i = 0; i < f->rows; i++)
        if (f->weights[i] > 0)
            square += coefficients[i] * coefficients[i] / f->weights[i];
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

/* Its ratio and its centroids are zeros already. */
static void clear_component(struct fisher *f, int64_t j) {
    if (!f->problem->settings->quiet)
        warning(f->ctx,
                "component %lld does not separate the classes under this kernel, and is written as "
                "zeros",
                (long long)j + 1);
    f->offsets[j] = 0;
    memset(f->coefficients + j * f->rows, 0, (size_t)f->rows * sizeof(double));
    memset(f->scores + j * f->rows, 0, (size_t)f->rows * sizeof(double));
}

static void finish_component(struct fisher *f, int64_t j, double trace) {
    int64_t place = f->classes - 1 - j;
    double *coefficients = f->coefficients + j * f->rows;
    double *scores = f->scores + j * f->rows;
    if (!any_across(f->ctx, f->explained[place] > eigenvalue_noise(f, trace, coefficients))) {
        clear_component(f, j);
        return;
    }
    sum_by_class(f, 1, scores, f->weights, f->means);
    for (int64_t c = 0; c < f->classes; c++)
        f->means[c] /= f->class_weights[c];
    double scale = standard_scale(f, j, f->means);
    f->ratios[j] = f->explained[place] / f->missed[place];
    f->offsets[j] *= scale;
    for (int64_t i = 0; i < f->rows; i++) {
        coefficients[i] *= scale;
        scores[i] *= scale;
    }
    for (int64_t c = 0; c < f->classes; c++)
        f->centroids[c * f->components + j] = scale * f->means[c];
}

static bool project(struct fisher *f) {
    int64_t n = f->classes;
    int64_t k = f->components;
    double *leading = f->leading;
    for (int64_t j = 0; j < k; j++)
        memcpy(leading + j * n, f->eigenvectors + (n - 1 - j) * n, (size_t)n * sizeof *leading);
    dense_multiply("NN", f->rows, k, n, 1, f->ridge.coefficients, f->rows, leading, n, 0,
                   f->coefficients, f->rows);
    dense_multiply("NN", f->rows, k, n, 1, f->fits, f->rows, leading, n, 0, f->scores, f->rows);
    dense_multiply("NN", 1, k, n, 1, f->ridge.offsets, 1, leading, n, 0, f->offsets, 1);
    struct linear_system system;
    struct system_diagonal system_diagonal;
    if (!ridge_system(f->pool, f->problem->kernel, f->weights, f->lambda, &system) ||
        !system_diagonal_create(f->pool, &system, &system_diagonal))
        return false;
    for (int64_t j = 0; j < k; j++)
        finish_component(f, j, system_diagonal.trace);
    if (all_finite(n * k, f->centroids))
        return true;
    return fail(f->ctx, MERCER_ERROR_NUMERICAL,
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
    *result = (struct discriminant){.coefficients = f.coefficients,
                                    .scores = f.scores,
                                    .offsets = f.offsets,
                                    .ratios = f.ratios,
                                    .centroids = f.centroids,
                                    .effort = f.ridge.effort};
    return true;
}
