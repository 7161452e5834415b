/* The n nodes on [-1, 1] are the roots cos t of the Legendre polynomial P_n, found by Newton's
 * method in t. Their weights are 2 / (dP_n / dt)^2. */
#include "methods/spectral/quadrature.h"

#include <math.h>

enum { MOST_STEPS = 20 };

/* P_n(cos t) and its derivative in t. The recurrence runs on differences and on 1 - cos t, which
 * keeps the nodes and weights near the ends accurate. */
static double legendre(int64_t n, double t, double *slope) {
    double gap = 2 * pow(sin(t / 2), 2);
    double value = 1;
    double difference = 0; /* P_k - P_(k-1) */
    for (int64_t k = 0; k < n; k++) {
        difference = ((double)k * difference - (double)(2 * k + 1) * gap * value) / (double)(k + 1);
        value += difference;
    }
    *slope = (double)n * (difference - gap * value) / sin(t);
    return value;
}

void gauss_legendre(double low, double high, const struct layout *layout, double *nodes,
                    double *weights) {
    int64_t n = layout->total;
#pragma omp parallel for
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t index = layout->first + i;
        int64_t from_end = min64(index, n - 1 - index);
        double t = M_PI * ((double)from_end + 0.75) / ((double)n + 0.5);
        double slope = 0;
        for (int step = 0; step < MOST_STEPS; step++) {
            double value = legendre(n, t, &slope);
            t -= value / slope;
            if (fabs(value / slope) < 1e-14 * t)
                break;
        }
        double inset = (high - low) * pow(sin(t / 2), 2);
        nodes[i] = index == from_end ? low + inset : high - inset;
        weights[i] = (high - low) / (slope * slope);
    }
}
