/* The likelihood and its derivatives, by least squares on the Z of ordered_pass.h. */
#include "core/collective.h"
#include "solve/gp/ordered_pass.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

/* Generalised least squares on Q. */
struct regression {
    double *whitener;     /* R^-1, where R^T R = Z_Q^T Z_Q */
    double *coefficients; /* a column per target */
    double *likelihoods;
};

/* Leaves the residuals in place of Z_y. */
static bool regress(struct likelihood_pass *p, struct regression *r) {
    const struct ordered *o = p->o;
    int64_t q = p->q;
    int64_t rows = p->rows;
    int64_t targets = p->width - q;
    double *residuals = p->whitened + rows * q;
    double *along = NEW(&p->pool, q * targets, double);
    *r = (struct regression){NEW(&p->pool, q * q, double), NEW(&p->pool, q * targets, double),
                             NEW(&p->pool, targets, double)};
    double log_determinant = o->log_determinant;
    if (!agree(p->ctx) ||
        !process_orthonormalise(&o->process, rows, p->whitened, r->whitener, &log_determinant))
        return false;
    if (q > 0) {
        inner_products(p->ctx, rows, q, p->whitened, targets, residuals, along);
        dense_multiply("NN", rows, targets, q, -1, p->whitened, rows, along, q, 1, residuals, rows);
        dense_multiply("NN", q, targets, q, 1, r->whitener, q, along, q, 0, r->coefficients, q);
    }
    long double logarithms = 0;
    for (int64_t i = 0; i < rows; i++)
        logarithms += p->variances[i] > 0 ? o->emphases[i] * log(p->variances[i]) : 0;
    log_determinant += total_across(p->ctx, (double)logarithms);
    for (int64_t t = 0; t < targets; t++) {
        double misfit = accurate_total(p->ctx, rows, residuals + t * rows, residuals + t * rows);
        r->likelihoods[t] =
            -0.5 * (misfit + log_determinant + (o->process.rows - (double)q) * log(2 * M_PI));
    }
    return true;
}

/* With e = Z_y - Z_Q b, each target has d log p = -d log det A / 2 - e^T (dZ_y - dZ_Q b)
 * - tr((Z_Q^T Z_Q)^-1 Z_Q^T dZ_Q). */
static double gradient_of(const struct likelihood_pass *p, const struct regression *r,
                          const double *weights, int64_t parameter) {
    int64_t q = p->q;
    int64_t targets = p->width - q;
    const double *sums = p->sums + parameter;
    const double *basis = sums + p->starts[SUM_BASIS];
    double slope = -0.5 * (double)targets * sums[p->starts[SUM_GROWTH]] - sums[p->starts[SUM_OWN]];
    for (int64_t k = 0; k < q; k++) {
        for (int64_t t = 0; t < targets; t++)
            slope += r->coefficients[k + t * q] *
                     (basis[(k * p->width + q + t) * p->sides] +
                      sums[p->starts[SUM_TARGETS] + (t * q + k) * p->sides]);
        for (int64_t j = 0; j < q; j++)
            slope -= weights[j + k * q] * basis[(k * p->width + j) * p->sides];
    }
    return slope;
}

static bool add_derivatives(struct likelihood_pass *p, const struct regression *r,
                            struct likelihood *likelihood) {
    int64_t q = p->q;
    int64_t targets = p->width - q;
    int64_t size = p->starts[SUM_END];
    double *weights = NEW(&p->pool, q * q, double);
    if (!agree(p->ctx))
        return false;
    for (int64_t thread = 1; thread < omp_get_max_threads(); thread++)
        add_multiple(size, 1, p->sums + thread * size, p->sums);
    sum_across(p->ctx, p->sums, size);
    dense_multiply("NT", q, q, q, (double)targets, r->whitener, q, r->whitener, q, 0, weights, q);
    dense_multiply("NT", q, q, targets, 1, r->coefficients, q, r->coefficients, q, 1, weights, q);
    for (int64_t j = 0; j < p->order; j++) {
        if (likelihood->gradient)
            likelihood->gradient[j] += gradient_of(p, r, weights, j);
        for (int64_t i = 0; likelihood->information && i < p->order; i++)
            likelihood->information[i + j * p->order] +=
                (double)targets * p->sums[p->starts[SUM_INFORMATION] + j * p->sides + i];
    }
    return true;
}

/* Is the function at this row far less certain, given its set, than the targets vary? Under a large
 * amplitude that holds for the first rows in the order, which have few others to go by. */
static bool is_uninformed(const struct likelihood_pass *p, int64_t place, double importance) {
    const struct ordered *o = p->o;
    double usual_square = o->spread / (o->process.rows * (double)o->group->count);
    double variance = p->variances[place] - p->pooled.noises[place];
    return o->sets.parts[place] == ROW_CONDITIONED && importance * variance > 2 * usual_square;
}

/* The weighted squares of the errors in predicting each row from its set. An average or a contrast
 * stands for one row, and so is scaled to have that row's noise in place of its own. An
 * uninformed row errs by no more than the mean does, or a few such would outweigh all the rest. */
static double squared_errors(const struct likelihood_pass *p) {
    const struct ordered *o = p->o;
    double sum = 0;
    for (int64_t k = p->q; k < p->width; k++)
        for (int64_t i = 0; i < p->rows; i++) {
            if (!(p->variances[i] > 0))
                continue;
            double z = p->whitened[i + k * p->rows];
            double noise = p->noise * o->shares[i] + o->own_noise[i];
            double importance =
                row_importance(o->own_noise[i] / o->shares[i], o->usual_noise) / o->shares[i];
            double square = z * z * (p->variances[i] + (noise - p->pooled.noises[i]));
            double from_mean = o->columns[i * p->width + k];
            if (is_uninformed(p, i, importance))
                square = fmin(square, o->emphases[i] * from_mean * from_mean);
            sum += importance * square;
        }
    return total_across(p->ctx, sum);
}

bool ordered_likelihood(const struct ordered *groups, const struct likelihood_problem *problem,
                        struct likelihood *likelihood) {
    int64_t order = problem->count + 1;
    double *gradient = likelihood->gradient;
    double *information = likelihood->information;
    *likelihood = (struct likelihood){.gradient = gradient, .information = information};
    if (gradient)
        memset(gradient, 0, (size_t)order * sizeof *gradient);
    if (information)
        memset(information, 0, (size_t)(order * order) * sizeof *information);
    double errors = 0;
    double spread = 0;
    bool ok = true;
    for (int64_t g = 0; ok && g < problem->observations->group_count; g++) {
        struct likelihood_pass p;
        struct regression r;
        ok = ordered_pass(&groups[g], problem->kernel, problem->noise, gradient || information,
                          problem->count, problem->parameters, &p) &&
             regress(&p, &r) && (!p.sloped || add_derivatives(&p, &r, likelihood));
        for (int64_t t = 0; ok && t < groups[g].group->count; t++)
            likelihood->value += r.likelihoods[t];
        errors += ok ? squared_errors(&p) : 0;
        spread += groups[g].spread;
        likelihood->residual = fmax(likelihood->residual, DBL_EPSILON * p.amplification);
        pool_release(&p.pool);
    }
    likelihood->unexplained = spread > 0 ? errors / spread : 0;
    return ok;
}

bool ordered_fit(const struct ordered *o, const struct kernel *kernel, double noise,
                 struct ordered_mean *mean) {
    struct likelihood_pass p;
    struct regression r;
    bool ok = ordered_pass(o, kernel, noise, false, 0, NULL, &p) && regress(&p, &r);
    if (ok) {
        int64_t q = p.q;
        int64_t targets = o->group->count;
        memcpy(mean->likelihoods, r.likelihoods, (size_t)targets * sizeof(double));
        add_multiple(q * targets, 1, o->along, r.coefficients);
        dense_multiply("NN", q, targets, q, 1, o->whitener, q, r.coefficients, q, 0,
                       mean->coefficients, q);
        dense_multiply("NN", q, q, q, 1, o->whitener, q, r.whitener, q, 0, mean->whitener, q);
    }
    pool_release(&p.pool);
    return ok;
}
