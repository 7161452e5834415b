/* A Matern table's parts for a t above 0 and below its first octave. The GPU compiles this too. */
#ifndef MERCER_KERNEL_SIMD_MATERN_SERIES_H
#define MERCER_KERNEL_SIMD_MATERN_SERIES_H

#include "kernel/simd/matern_table.h"

#if LANES > 1
#include <math.h>
#endif

/* With q = nu r^2 / 2 and e = 1 - nu, 1 - f = q (q^-e Gamma(2 - nu) / Gamma(1 + nu) - 1) / e. From
 * nu = 1.9 the power of q is lost in rounding, and from 0.95 so is the change with nu. */
static inline double matern_near_zero(const struct matern_table *table, enum matern_part part,
                                      double t) {
    const double euler = 0.57721566490153286;
    double nu = table->nu;
    double unit = 0.25 * fmax(nu, 1);
    double q = unit * fmax(t, 1e-300);
    double e = 1 - nu;
    double logarithm = table->log_ratio - e * log(q);
    double quotient;
    if (e == 0)
        quotient = 1 - 2 * euler - log(q);
    else
        quotient = expm1(logarithm) / e;
    double f = 1 - q * quotient;
    if (nu < 0.01) /* so little of f is left that the difference loses it */
        f = -expm1(table->log_ratio - log1p(-nu) + nu * log(q));
    if (part == MATERN_EXPONENT)
        return -log(f);
    if (part == MATERN_RATE && nu < 0.5)
        return unit * ((1 - nu * exp(logarithm)) / e) / f;
    if (part == MATERN_RATE)
        return unit * (exp(logarithm) - quotient) / f;
    if (nu < 0.95)
        return -nu * q * quotient * (log(q) + 1 - table->digammas) / f;
    return 0;
}

#endif
