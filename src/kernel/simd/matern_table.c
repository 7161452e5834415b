/* The Matern correlation is a mixture of Gaussians: f = E exp(-r^2 / 2G), where G has a gamma law
 * of shape nu and mean 1. In y = log G the integrand is log-concave and falls doubly exponentially,
 * so the trapezoidal rule gives f and its derivatives to rounding, alike for every nu. */
#include "kernel/simd/matern_table.h"

#include <math.h>

/* log f is analytic off the negative axis, so over an octave each node gains a factor of 5.8. */
enum { NODES = 20 };

static const double negligible = 1e-18;

/* e^y - 1 - y, given e^y. */
static double excess(double y, double power) {
    if (fabs(y) > 0.5)
        return power - 1 - y;
    double sum = 1;
    for (int k = 16; k > 2; k--)
        sum = 1 + y * (1.0 / k) * sum;
    return 0.5 * y * y * sum;
}

/* Of the density exp(-nu excess(y) - a e^-y). */
struct integrals {
    double depth, mass; /* its integral is mass * exp(-depth) */
    double inverse;     /* the mean of e^-y */
    double excess;      /* the mean of nu excess(y) */
};

static struct integrals integrate(double nu, double a) {
    double root = sqrt(1 + 4 * a / nu);
    double peak = log1p(2 * a / nu / (1 + root));
    double step = 1 / sqrt(20 + 2.2 * nu * root); /* nu root is the curvature at the peak */
    double depth = nu * excess(peak, exp(peak)) + a * exp(-peak);
    long double mass = 0;
    long double inverse = 0;
    long double excesses = 0;
    for (int side = -1; side <= 1; side += 2)
        for (int k = side > 0 ? 1 : 0;; k++) {
            double y = peak + side * k * step;
            double power = exp(y);
            double own = nu * excess(y, power);
            double density = exp(depth - own - a / power);
            mass += density;
            if (a > 0)
                inverse += density / power;
            excesses += density * own;
            if (!(density > negligible * mass || (a > 0 && density / power > negligible * inverse)))
                break;
        }
    return (struct integrals){.depth = depth,
                              .mass = (double)(mass * step),
                              .inverse = (double)(inverse / mass),
                              .excess = (double)(excesses / mass)};
}

/* With a = 0 the mass is Gamma(nu) (e / nu)^nu, and the excess is nu (log nu - digamma(nu)). Below
 * 1 the left tail is long, so both come from nu + 1. */
static struct integrals integrate_law(double nu) {
    if (nu >= 1)
        return integrate(nu, 0);
    struct integrals law = integrate(nu + 1, 0);
    law.mass *= (1 + 1 / nu) * exp(nu * log1p(1 / nu) - 1);
    law.excess = 1 + nu * (law.excess / (nu + 1) - log1p(1 / nu));
    return law;
}

static double digamma(double x) {
    return log(x) - integrate_law(x).excess / x;
}

static double chebyshev_node(int index, int count) {
    return cos(M_PI * (index + 0.5) / count);
}

/* Turns values at `nodes` into the coefficients of their polynomial (Bjorck and Pereyra). */
static void interpolate(const long double *nodes, long double *values) {
    for (int k = 1; k < MATERN_TERMS; k++)
        for (int i = MATERN_TERMS - 1; i >= k; i--)
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - k]);
    for (int k = MATERN_TERMS - 2; k >= 0; k--)
        for (int i = k; i < MATERN_TERMS - 1; i++)
            values[i] -= nodes[k] * values[i + 1];
}

/* The same for every octave: its nodes, and what the value at each adds to each piece. */
struct octave {
    double nodes[NODES];
    double shares[NODES][MATERN_PIECES][MATERN_TERMS];
};

static long double cardinal(const double *nodes, int node, long double t) {
    long double above = 1;
    long double below = 1;
    for (int other = 0; other < NODES; other++)
        if (other != node) {
            above *= t - nodes[other];
            below *= nodes[node] - nodes[other];
        }
    return above / below;
}

static void plan_octave(struct octave *octave) {
    long double places[MATERN_TERMS];
    for (int i = 0; i < MATERN_TERMS; i++)
        places[i] = chebyshev_node(i, MATERN_TERMS) / 2;
    for (int node = 0; node < NODES; node++)
        octave->nodes[node] = 1.5 + chebyshev_node(node, NODES) / 2;
    for (int node = 0; node < NODES; node++)
        for (int piece = 0; piece < MATERN_PIECES; piece++) {
            long double values[MATERN_TERMS];
            for (int i = 0; i < MATERN_TERMS; i++)
                values[i] =
                    cardinal(octave->nodes, node, 1 + (places[i] + piece + 0.5) / MATERN_PIECES);
            interpolate(places, values);
            for (int i = 0; i < MATERN_TERMS; i++)
                octave->shares[node][piece][i] = (double)values[i];
        }
}

/* The values are taken from a middle one, so that only their differences are rounded. */
static void fill_pieces(const struct octave *octave, const double *values,
                        double (*pieces)[MATERN_TERMS]) {
    double middle = values[NODES / 2];
    for (int piece = 0; piece < MATERN_PIECES; piece++)
        for (int i = 0; i < MATERN_TERMS; i++) {
            double sum = 0;
            for (int node = 0; node < NODES; node++)
                sum += octave->shares[node][piece][i] * (values[node] - middle);
            pieces[piece][i] = i == 0 ? middle + sum : sum;
        }
}

void matern_tabulate(double nu, struct matern_table *table) {
    if (table->nu == nu)
        return;
    table->nu = nu;
    if (nu < 0.5)
        table->log_ratio = lgamma(2 - nu) - lgamma(1 + nu);
    else if (nu < 1.9)
        table->log_ratio = lgamma(2 - nu) - (lgamma(nu) + log(nu));
    else
        table->log_ratio = -INFINITY;
    table->digammas = 0;
    if (nu < 0.95)
        table->digammas = digamma(1 - nu) + digamma(1 + nu);
    struct octave octave;
    plan_octave(&octave);
    struct integrals law = integrate_law(nu);
    double unit = 0.25 / fmin(nu, 1); /* r^2 / 2 for a t of 1 */
#pragma omp parallel for schedule(dynamic)
    for (long index = 0; index < MATERN_OCTAVES; index++) {
        double values[MATERN_PARTS][NODES];
        for (int node = 0; node < NODES; node++) {
            double t = ldexp(octave.nodes[node], MATERN_FIRST_OCTAVE + (int)index);
            struct integrals mixture = integrate(nu, unit * t);
            values[MATERN_EXPONENT][node] = mixture.depth - log(mixture.mass / law.mass);
            values[MATERN_RATE][node] = -unit * mixture.inverse;
            values[MATERN_BY_NU][node] = law.excess - mixture.excess;
        }
        for (int part = 0; part < MATERN_PARTS; part++)
            fill_pieces(&octave, values[part], table->pieces[part] + index * MATERN_PIECES);
    }
}
