/* The primal active-set method. From 0, take Newton's step in the free variables, and hold the
 * first that meets a side. At the minimum over the free ones, release the held one whose multiplier
 * has the wrong sign, until none has. */
#include "select/box_quadratic.h"

#include "linalg/dense.h"

enum { ROUNDS_PER_VARIABLE = 10 };

void box_quadratic_create(struct pool *pool, int64_t count, struct box_quadratic *problem) {
    *problem = (struct box_quadratic){.count = count,
                                      .curvature = NEW(pool, count * count, double),
                                      .slope = NEW(pool, count, double),
                                      .least = NEW(pool, count, double),
                                      .most = NEW(pool, count, double),
                                      .system = NEW(pool, count * count, double),
                                      .direction = NEW(pool, count, double),
                                      .held = NEW(pool, count, int)};
}

static double slope_at(const struct box_quadratic *q, const double *x, int64_t i) {
    double slope = q->slope[i];
    for (int64_t j = 0; j < q->count; j++)
        slope += q->curvature[i + j * q->count] * x[j];
    return slope;
}

/* A held variable gets a row of the identity, and so stays. */
static void find_direction(const struct box_quadratic *q, const double *x) {
    int64_t count = q->count;
    for (int64_t j = 0; j < count; j++) {
        q->direction[j] = 0;
        if (!q->held[j])
            q->direction[j] = -slope_at(q, x, j);
        for (int64_t i = 0; i < count; i++) {
            double entry = q->curvature[i + j * count];
            if (q->held[i] || q->held[j])
                entry = i == j ? 1 : 0;
            q->system[i + j * count] = entry;
        }
    }
    if (dense_cholesky(count, q->system, count)) {
        dense_cholesky_solve(count, 1, q->system, count, q->direction, count);
        return;
    }
    /* Down the slope, by a length that a unit diagonal makes safe. */
    for (int64_t i = 0; i < count; i++)
        q->direction[i] /= (double)count;
}

static double side_ahead(const struct box_quadratic *q, int64_t i) {
    if (q->direction[i] > 0)
        return q->most[i];
    return q->least[i];
}

/* Moves towards the minimum over the free variables. Returns whether it got there; otherwise it
 * holds the one whose side it met. */
static bool advance(const struct box_quadratic *q, double *x) {
    find_direction(q, x);
    double share = 1;
    int64_t met = -1;
    for (int64_t i = 0; i < q->count; i++) {
        double room = side_ahead(q, i) - x[i];
        if (q->direction[i] != 0 && room / q->direction[i] < share) {
            share = room / q->direction[i];
            met = i;
        }
    }
    for (int64_t i = 0; i < q->count; i++)
        x[i] += share * q->direction[i];
    if (met < 0)
        return true;
    q->held[met] = q->direction[met] > 0 ? 1 : -1;
    x[met] = side_ahead(q, met);
    return false;
}

/* Frees the held variable along which the objective falls fastest into the box, if it does at all.
 */
static bool release_one(const struct box_quadratic *q, const double *x) {
    int64_t chosen = -1;
    double steepest = 0;
    for (int64_t i = 0; i < q->count; i++) {
        double fall = q->held[i] * slope_at(q, x, i);
        if (fall > steepest && q->least[i] < q->most[i]) {
            steepest = fall;
            chosen = i;
        }
    }
    if (chosen < 0)
        return false;
    q->held[chosen] = 0;
    return true;
}

double box_quadratic_solve(const struct box_quadratic *problem, double *x) {
    for (int64_t i = 0; i < problem->count; i++) {
        x[i] = 0;
        problem->held[i] = 0;
    }
    for (int64_t round = 0; round < ROUNDS_PER_VARIABLE * problem->count; round++)
        if (advance(problem, x) && !release_one(problem, x))
            break;
    double gain = 0;
    for (int64_t i = 0; i < problem->count; i++)
        gain -= x[i] * (problem->slope[i] + slope_at(problem, x, i)) / 2;
    return gain;
}
