/* Platt's scaling: a pair's later class has the probability 1 / (1 + exp(-(a d + b))) at the
 * decision d, where a and b minimise the cross-entropy on held-out decisions. The pairs'
 * probabilities are then coupled into one for each class. */
#include "methods/svm/probability.h"

#include "core/collective.h"
#include "linalg/dense.h"
#include "methods/method.h"
#include "solve/qp/sizes.h"
#include "solve/qp/start.h"
#include "solve/qp/store.h"

#include <math.h>

enum { NEWTON_STEPS = 100, HALVINGS = 40 };

/* No pair is taken to be surer than this, which keeps every class's probability above zero. */
static const double least_probability = 1e-7;

/* Held-out decisions, as deviations from their mean in units of their spread. */
struct held_out_decisions {
    context *ctx;
    int64_t count;
    const double *signs;
    double *decisions;
    double *weights;  /* they sum to 1, and are 0 for a row that takes no part */
    double labels[2]; /* of each class, drawn in from 0 and 1 as by Laplace's rule */
};

struct cross_entropy {
    double loss;
    double gradient[2]; /* by the slope and by the offset */
    double hessian[3];  /* its lower triangle */
};

static struct cross_entropy measure(const struct held_out_decisions *sample, struct sigmoid at) {
    double sums[6] = {0};
    for (int64_t i = 0; i < sample->count; i++) {
        double x = sample->decisions[i];
        double z = at.slope * x + at.offset;
        double label = sample->labels[sample->signs[i] > 0];
        double odds = exp(-fabs(z)); /* of the less likely class */
        double error = (z > 0 ? 1 : odds) / (1 + odds) - label;
        double variance = odds / ((1 + odds) * (1 + odds));
        double terms[] = {fmax(z, 0) + log1p(odds) - label * z,
                          error * x,
                          error,
                          variance * x * x,
                          variance * x,
                          variance};
        for (int64_t k = 0; k < COUNT_OF(terms); k++)
            sums[k] += sample->weights[i] * terms[k];
    }
    sum_across(sample->ctx, sums, COUNT_OF(sums));
    return (struct cross_entropy){
        .loss = sums[0], .gradient = {sums[1], sums[2]}, .hessian = {sums[3], sums[4], sums[5]}};
}

static struct sigmoid newton_step(const struct cross_entropy *here) {
    const double damping = 1e-12;
    const double *g = here->gradient;
    double a = here->hessian[0] + damping;
    double b = here->hessian[1];
    double c = here->hessian[2] + damping;
    double determinant = a * c - b * b;
    return (struct sigmoid){.slope = (b * g[1] - c * g[0]) / determinant,
                            .offset = (b * g[0] - a * g[1]) / determinant};
}

static struct sigmoid moved(struct sigmoid at, double length, struct sigmoid step) {
    return (struct sigmoid){.slope = at.slope + length * step.slope,
                            .offset = at.offset + length * step.offset};
}

/* Newton's method with halved steps. The loss is convex, and the labels keep its minimum finite. */
static struct sigmoid minimise(const struct held_out_decisions *sample) {
    struct sigmoid at = {0};
    struct cross_entropy here = measure(sample, at);
    for (int iteration = 0; iteration < NEWTON_STEPS; iteration++) {
        struct sigmoid step = newton_step(&here);
        double decrement = -(step.slope * here.gradient[0] + step.offset * here.gradient[1]);
        if (!(decrement > 1e-12 * here.loss))
            return moved(at, 1, step);
        for (int halvings = 0;; halvings++) {
            double length = ldexp(1, -halvings);
            struct sigmoid next = moved(at, length, step);
            struct cross_entropy there = measure(sample, next);
            if (there.loss <= here.loss - 1e-4 * length * decrement) {
                at = next;
                here = there;
                break;
            }
            if (halvings == HALVINGS)
                return at;
        }
    }
    return at;
}

/* The one that gives every row the later class's share. */
static struct sigmoid flat_sigmoid(const struct held_out_decisions *sample) {
    double share = 0;
    for (int64_t i = 0; i < sample->count; i++)
        share += sample->weights[i] * sample->labels[sample->signs[i] > 0];
    share = total_across(sample->ctx, share);
    return (struct sigmoid){.slope = 0, .offset = log(share / (1 - share))};
}

static struct sigmoid fit_sigmoid(struct held_out_decisions *sample) {
    enum { EARLIER_ROWS, LATER_ROWS, WEIGHTS, DECISIONS, SUM_COUNT };
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < sample->count; i++) {
        if (sample->weights[i] > 0)
            sums[sample->signs[i] > 0 ? LATER_ROWS : EARLIER_ROWS]++;
        sums[WEIGHTS] += sample->weights[i];
        sums[DECISIONS] += sample->weights[i] * sample->decisions[i];
    }
    sum_across(sample->ctx, sums, COUNT_OF(sums));
    if (sums[WEIGHTS] == 0)
        return (struct sigmoid){0};
    sample->labels[0] = 1 / (sums[EARLIER_ROWS] + 2);
    sample->labels[1] = (sums[LATER_ROWS] + 1) / (sums[LATER_ROWS] + 2);
    double mean = sums[DECISIONS] / sums[WEIGHTS];
    double variance = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        sample->weights[i] /= sums[WEIGHTS];
        variance += sample->weights[i] * pow(sample->decisions[i] - mean, 2);
    }
    double spread = sqrt(total_across(sample->ctx, variance));
    double scale = spread > 1e-12 * fabs(mean) ? 1 / spread : 0; /* rounding tells no class */
    for (int64_t i = 0; i < sample->count; i++)
        sample->decisions[i] = (sample->decisions[i] - mean) * scale;
    struct sigmoid best = minimise(sample);
    /* A falling sigmoid would contradict the decisions. The loss is convex, so the best of the
     * others is flat. */
    if (best.slope < 0)
        return flat_sigmoid(sample);
    return (struct sigmoid){.slope = best.slope * scale,
                            .offset = best.offset - best.slope * scale * mean};
}

static bool calibrate(context *ctx, const struct qp_problem *problem,
                      const struct qp_settings *settings, const double *solution,
                      struct calibration_rows rows, struct sigmoid *sigmoid) {
    struct pool pool = {.ctx = ctx};
    int64_t count = problem->layout->count;
    struct held_out_decisions sample = {.ctx = ctx, .count = count, .signs = problem->targets};
    struct qp_solution without = {0};
    double *lower = NULL;
    double *upper = NULL;
    double *start = NULL;
    double **arrays[] = {&sample.decisions,
                         &sample.weights,
                         &without.coefficients,
                         &without.fitted,
                         &lower,
                         &upper,
                         &start,
                         NULL};
    pool_allocate_each(&pool, count, arrays);
    struct qp_problem part = *problem;
    part.lower = lower;
    part.upper = upper;
    part.start = start;
    part.rescales = false;
    bool ok = agree(ctx);
    for (int fold = 0; ok && fold < CALIBRATION_FOLDS; fold++) {
        for (int64_t i = 0; i < count; i++) {
            bool held_out = rows.folds[i] == fold;
            lower[i] = held_out ? 0 : problem->lower[i];
            upper[i] = held_out ? 0 : problem->upper[i];
        }
        qp_start_narrowed(ctx, &part, solution, start);
        ok = qp_solve(ctx, &part, settings, &without);
        for (int64_t i = 0; ok && i < count; i++)
            if (rows.folds[i] == fold && problem->lower[i] < problem->upper[i]) {
                sample.decisions[i] = without.fitted[i];
                sample.weights[i] = weight_at(rows.weights, i);
            }
    }
    if (ok)
        *sigmoid = fit_sigmoid(&sample);
    pool_release(&pool);
    return ok;
}

bool svm_solve(context *ctx, const struct qp_problem *problem, const struct qp_settings *settings,
               struct calibration_rows rows, struct qp_solution *solution,
               struct sigmoid *sigmoid) {
    struct pool pool = {.ctx = ctx};
    struct qp_problem stored = *problem;
    bool one_block = problem->layout->total <= qp_set_capacity(problem->layout->total);
    if (ctx->ranks == 1 && !stored.store && (rows.folds || !one_block))
        stored.store = qp_store_create(&pool, problem->kernel, problem->points, rows.folds != NULL,
                                       settings->cache_bytes);
    bool ok = agree(ctx) && qp_solve(ctx, &stored, settings, solution);
    if (rows.folds)
        ok = ok && calibrate(ctx, &stored, settings, solution->coefficients, rows, sigmoid);
    pool_release(&pool);
    return ok;
}

static double later_probability(struct sigmoid sigmoid, double decision) {
    double later = 1 / (1 + exp(-(sigmoid.slope * decision + sigmoid.offset)));
    return fmin(fmax(later, least_probability), 1 - least_probability);
}

void svm_two_class_outputs(const struct sigmoid *sigmoid, double decision, double *outputs,
                           int64_t stride) {
    outputs[0] = decision > 0;
    outputs[stride] = decision;
    if (!sigmoid)
        return;
    double later = later_probability(*sigmoid, decision);
    outputs[2 * stride] = 1 - later;
    outputs[3 * stride] = later;
}

/* With r[a][b] the probability of a against b, p minimises the sum of (r[b][a] p[a] - r[a][b]
 * p[b])^2 among vectors that sum to 1 (Wu, Lin and Weng, 2004). For that form Q, p is in proportion
 * to (Q + 1 1^T)^-1 1, and this matrix is positive definite even where Q is singular. */
void svm_couple(int64_t classes, const struct sigmoid *sigmoids, const double *decisions,
                int64_t stride, double *space, double *probabilities, int64_t out_stride) {
    double *matrix = space;
    double *p = space + classes * classes;
    for (int64_t a = 0; a < classes; a++) {
        p[a] = 1;
        matrix[a + a * classes] = 1;
    }
    for (int64_t a = 0, pair = 0; a < classes; a++)
        for (int64_t b = a + 1; b < classes; b++, pair++) {
            double later = later_probability(sigmoids[pair], decisions[pair * stride]);
            double earlier = 1 - later;
            matrix[a + a * classes] += later * later;
            matrix[b + b * classes] += earlier * earlier;
            matrix[b + a * classes] = 1 - earlier * later;
        }
    bool solved = dense_cholesky(classes, matrix, classes);
    dense_cholesky_solve(classes, 1, matrix, classes, p, classes);
    double sum = 0;
    for (int64_t a = 0; a < classes; a++) {
        p[a] = fmax(p[a], 0);
        sum += p[a];
    }
    for (int64_t a = 0; a < classes; a++)
        probabilities[a * out_stride] = solved ? p[a] / sum : NAN;
}
