#include "methods/svm/probability.h"

#include "core/collective.h"
#include "linalg/dense.h"
#include "methods/method.h"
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
    double loss, slope[2], curvature[3];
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
    return (struct cross_entropy){sums[0], {sums[1], sums[2]}, {sums[3], sums[4], sums[5]}};
}

/* Newton's method with halved steps. The loss is convex, and the labels keep its minimum finite. */
static struct sigmoid minimise(const struct held_out_decisions *sample) {
    const double damping = 1e-12;
    struct sigmoid at = {0, 0};
    struct cross_entropy here = measure(sample, at);
    for (int step = 0; step < NEWTON_STEPS; step++) {
        double a = here.curvature[0] + damping;
        double b = here.curvature[1];
        double c = here.curvature[2] + damping;
        struct sigmoid move = {(b * here.slope[1] - c * here.slope[0]) / (a * c - b * b),
                               (b * here.slope[0] - a * here.slope[1]) / (a * c - b * b)};
        double decrement = -(move.slope * here.slope[0] + move.offset * here.slope[1]);
        if (!(decrement > 1e-12 * here.loss))
            return (struct sigmoid){at.slope + move.slope, at.offset + move.offset};
        for (int halvings = 0;; halvings++) {
            double length = ldexp(1, -halvings);
            struct sigmoid next = {at.slope + length * move.slope,
                                   at.offset + length * move.offset};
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
    double sums[4] = {0}; /* the rows of each class, the weights, and the weighted decisions */
    for (int64_t i = 0; i < sample->count; i++) {
        sums[sample->signs[i] > 0] += sample->weights[i] > 0;
        sums[2] += sample->weights[i];
        sums[3] += sample->weights[i] * sample->decisions[i];
    }
    sum_across(sample->ctx, sums, COUNT_OF(sums));
    if (sums[2] == 0)
        return (struct sigmoid){0, 0};
    sample->labels[0] = 1 / (sums[0] + 2);
    sample->labels[1] = (sums[1] + 1) / (sums[1] + 2);
    double mean = sums[3] / sums[2];
    double variance = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        sample->weights[i] /= sums[2];
        variance += sample->weights[i] * pow(sample->decisions[i] - mean, 2);
    }
    double spread = sqrt(total_across(sample->ctx, variance));
    double scale = spread > 1e-12 * fabs(mean) ? 1 / spread : 0; /* rounding tells no class */
    for (int64_t i = 0; i < sample->count; i++)
        sample->decisions[i] = (sample->decisions[i] - mean) * scale;
    struct sigmoid best = minimise(sample);
    /* A falling sigmoid would contradict the decisions. The loss is convex, so the best of the
       others is flat. */
    if (best.slope < 0)
        return flat_sigmoid(sample);
    return (struct sigmoid){best.slope * scale, best.offset - best.slope * scale * mean};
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
            lower[i] = rows.folds[i] == fold ? 0 : problem->lower[i];
            upper[i] = rows.folds[i] == fold ? 0 : problem->upper[i];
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
    if (!rows.folds)
        return qp_solve(ctx, problem, settings, solution);
    struct pool pool = {.ctx = ctx};
    struct qp_problem stored = *problem;
    if (ctx->ranks == 1)
        stored.store =
            qp_store_create(&pool, problem->kernel, problem->points, settings->cache_bytes);
    bool ok = agree(ctx) && qp_solve(ctx, &stored, settings, solution) &&
              calibrate(ctx, &stored, settings, solution->coefficients, rows, sigmoid);
    pool_release(&pool);
    return ok;
}

void svm_couple_two(struct sigmoid sigmoid, double decision, double *probabilities,
                    int64_t stride) {
    double later = 1 / (1 + exp(-(sigmoid.slope * decision + sigmoid.offset)));
    probabilities[stride] = fmin(fmax(later, least_probability), 1 - least_probability);
    probabilities[0] = 1 - probabilities[stride];
}

/* With r[a][b] the probability of a against b, p minimises the sum of (r[b][a] p[a] - r[a][b]
 * p[b])^2 among vectors that sum to 1 (Wu, Lin and Weng, 2004). For that form Q, p is in proportion
 * to (Q + 1 1^T)^-1 1, and this matrix is positive definite even where Q is singular. */
void svm_couple(int64_t classes, const struct sigmoid *sigmoids, const double *decisions,
                int64_t stride, double *space, double *probabilities, int64_t out_stride) {
    double *matrix = space;
    double *p = space + classes * classes;
    for (int64_t a = 0; a < classes; a++)
        p[a] = matrix[a + a * classes] = 1;
    for (int64_t a = 0, pair = 0; a < classes; a++)
        for (int64_t b = a + 1; b < classes; b++, pair++) {
            double r[2];
            svm_couple_two(sigmoids[pair], decisions[pair * stride], r, 1);
            matrix[a + a * classes] += r[1] * r[1];
            matrix[b + b * classes] += r[0] * r[0];
            matrix[b + a * classes] = 1 - r[0] * r[1];
        }
    bool solved = dense_cholesky(classes, matrix, classes);
    dense_cholesky_solve(classes, 1, matrix, classes, p, classes);
    double sum = 0;
    for (int64_t a = 0; a < classes; a++)
        sum += p[a] = fmax(p[a], 0);
    for (int64_t a = 0; a < classes; a++)
        probabilities[a * out_stride] = solved ? p[a] / sum : NAN;
}
