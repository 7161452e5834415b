/* The likelihood and its derivatives, by least squares on the Z of whitening.h. */
#include "solve/vecchia/likelihood.h"

#include "core/collective.h"
#include "solve/vecchia/whitening.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

/* Generalised least squares on Q. */
struct regression {
    double *inverse_r;    /* R^-1, where R^T R = Z_Q^T Z_Q */
    double *coefficients; /* a column per target */
    double *likelihoods;
};

/* Leaves the residuals in place of Z_y. */
static bool regress(struct whitening *w, struct regression *r) {
    context *ctx = w->pool.ctx;
    const struct vecchia_group *group = w->group;
    int64_t q = w->q;
    int64_t rows = w->rows;
    int64_t targets = w->width - q;
    double *residuals = w->whitened + rows * q;
    double *projections = NEW(&w->pool, q * targets, double);
    *r = (struct regression){.inverse_r = NEW(&w->pool, q * q, double),
                             .coefficients = NEW(&w->pool, q * targets, double),
                             .likelihoods = NEW(&w->pool, targets, double)};
    double log_determinant = group->log_determinant;
    if (!agree(ctx) ||
        !process_orthonormalise(&group->process, rows, w->whitened, r->inverse_r, &log_determinant))
        return false;
    if (q > 0) {
        inner_products(ctx, rows, q, w->whitened, targets, residuals, projections);
        dense_multiply("NN", rows, targets, q, -1, w->whitened, rows, projections, q, 1, residuals,
                       rows);
        dense_multiply("NN", q, targets, q, 1, r->inverse_r, q, projections, q, 0, r->coefficients,
                       q);
    }
    long double logarithms = 0;
    for (int64_t i = 0; i < rows; i++)
        if (w->variances[i] > 0)
            logarithms += group->sampling_weights[i] * log(w->variances[i]);
    log_determinant += total_across(ctx, (double)logarithms);
    for (int64_t t = 0; t < targets; t++) {
        double misfit = accurate_total(ctx, rows, residuals + t * rows, residuals + t * rows);
        r->likelihoods[t] =
            -0.5 * (misfit + log_determinant + (group->process.rows - (double)q) * log(2 * M_PI));
    }
    return true;
}

/* With e = Z_y - Z_Q b, each target has d log p = -d log det A / 2 - e^T (dZ_y - dZ_Q b)
 * - tr((Z_Q^T Z_Q)^-1 Z_Q^T dZ_Q). `moments` sums (Z_Q^T Z_Q)^-1 + b b^T over the targets. */
static double derivative_by(const struct whitening *w, const struct regression *r,
                            const double *moments, int64_t parameter) {
    int64_t q = w->q;
    int64_t targets = w->width - q;
    const double *sums = w->sums + parameter;
    const double *basis = sums + w->starts[SUM_BASIS];
    double slope =
        -0.5 * (double)targets * sums[w->starts[SUM_LOG_VARIANCE]] - sums[w->starts[SUM_OWN]];
    for (int64_t k = 0; k < q; k++) {
        for (int64_t t = 0; t < targets; t++)
            slope += r->coefficients[k + t * q] *
                     (basis[(k * w->width + q + t) * w->sides] +
                      sums[w->starts[SUM_TARGETS] + (t * q + k) * w->sides]);
        for (int64_t j = 0; j < q; j++)
            slope -= moments[j + k * q] * basis[(k * w->width + j) * w->sides];
    }
    return slope;
}

static bool add_derivatives(struct whitening *w, const struct regression *r,
                            struct likelihood *likelihood) {
    int64_t q = w->q;
    int64_t targets = w->width - q;
    int64_t size = w->starts[SUM_END];
    double *moments = NEW(&w->pool, q * q, double);
    if (!agree(w->pool.ctx))
        return false;
    for (int64_t thread = 1; thread < omp_get_max_threads(); thread++)
        add_multiple(size, 1, w->sums + thread * size, w->sums);
    sum_across(w->pool.ctx, w->sums, size);
    dense_multiply("NT", q, q, q, (double)targets, r->inverse_r, q, r->inverse_r, q, 0, moments, q);
    dense_multiply("NT", q, q, targets, 1, r->coefficients, q, r->coefficients, q, 1, moments, q);
    const double *information = w->sums + w->starts[SUM_INFORMATION];
    for (int64_t j = 0; j < w->derivatives; j++) {
        if (likelihood->gradient)
            likelihood->gradient[j] += derivative_by(w, r, moments, j);
        if (likelihood->information)
            for (int64_t i = 0; i < w->derivatives; i++)
                likelihood->information[i + j * w->derivatives] +=
                    (double)targets * information[j * w->sides + i];
    }
    return true;
}

/* Is the function at this row far less certain, given its set, than the targets vary? Under a large
 * amplitude that holds for the first rows in the order, which have few others to go by. */
static bool is_uninformed(const struct whitening *w, int64_t place, double importance) {
    const struct vecchia_group *group = w->group;
    double usual_square =
        group->residual_squares / (group->process.rows * (double)group->targets->count);
    double variance = w->variances[place] - w->pooled.noises[place];
    return group->sets.roles[place] == ROW_CONDITIONED && importance * variance > 2 * usual_square;
}

/* The weighted squares of the errors in predicting each row from its set. An average or a contrast
 * stands for one row, and so is scaled to have that row's noise in place of its own. An
 * uninformed row errs by no more than the mean does, or a few such would outweigh all the rest. */
static double squared_errors(const struct whitening *w) {
    const struct vecchia_group *group = w->group;
    double sum = 0;
    for (int64_t k = w->q; k < w->width; k++)
        for (int64_t i = 0; i < w->rows; i++) {
            if (!(w->variances[i] > 0))
                continue;
            double z = w->whitened[i + k * w->rows];
            double share = group->noise_shares[i];
            double noise = w->request.noise * share + group->own_noise[i];
            double importance =
                row_importance(group->own_noise[i] / share, group->usual_noise) / share;
            double square = z * z * (w->variances[i] + (noise - w->pooled.noises[i]));
            double from_mean = group->columns[i * w->width + k];
            if (is_uninformed(w, i, importance))
                square = fmin(square, group->sampling_weights[i] * from_mean * from_mean);
            sum += importance * square;
        }
    return total_across(w->pool.ctx, sum);
}

static bool add_group(const struct vecchia_group *group, struct whitening_request request,
                      struct likelihood *likelihood, double *errors) {
    struct whitening w;
    struct regression r;
    bool ok = vecchia_whiten(group, request, &w) && regress(&w, &r);
    if (ok && request.with_derivatives)
        ok = add_derivatives(&w, &r, likelihood);
    if (ok) {
        for (int64_t t = 0; t < group->targets->count; t++)
            likelihood->value += r.likelihoods[t];
        *errors += squared_errors(&w);
    }
    likelihood->residual = fmax(likelihood->residual, DBL_EPSILON * w.amplification);
    pool_release(&w.pool);
    return ok;
}

bool vecchia_likelihood(const struct vecchia_group *groups,
                        const struct likelihood_problem *problem, struct likelihood *likelihood) {
    likelihood_clear(likelihood, problem->count);
    struct whitening_request request = {.kernel = problem->kernel, .noise = problem->noise};
    if (likelihood->gradient || likelihood->information) {
        request.with_derivatives = true;
        request.count = problem->count;
        request.parameters = problem->parameters;
    }
    double errors = 0;
    double squares = 0;
    bool ok = true;
    for (int64_t g = 0; ok && g < problem->observations->group_count; g++) {
        ok = add_group(&groups[g], request, likelihood, &errors);
        squares += groups[g].residual_squares;
    }
    if (squares > 0)
        likelihood->unexplained = errors / squares;
    return ok;
}

bool vecchia_estimate_mean(const struct vecchia_group *group, const struct kernel *kernel,
                           double noise, const struct vecchia_mean *mean) {
    struct whitening w;
    struct regression r;
    struct whitening_request request = {.kernel = kernel, .noise = noise};
    bool ok = vecchia_whiten(group, request, &w) && regress(&w, &r);
    if (ok) {
        int64_t q = group->q;
        int64_t targets = group->targets->count;
        memcpy(mean->likelihoods, r.likelihoods, (size_t)targets * sizeof(double));
        add_multiple(q * targets, 1, group->projections, r.coefficients);
        dense_multiply("NN", q, targets, q, 1, group->inverse_r, q, r.coefficients, q, 0,
                       mean->coefficients, q);
        dense_multiply("NN", q, q, q, 1, group->inverse_r, q, r.inverse_r, q, 0, mean->mean_factor,
                       q);
    }
    pool_release(&w.pool);
    return ok;
}
