/* What the methods built on a spectrum share. Everything that takes a fit is collective. */
#ifndef MERCER_METHODS_SPECTRAL_COMPONENTS_H
#define MERCER_METHODS_SPECTRAL_COMPONENTS_H

#include "methods/method.h"
#include "solve/eigen/solver.h"

/* With A = S K S and A v = value v, a component is f(x) = sum_i s_i v_i k(x_i, x) / value^p. At
 * the points themselves it is value^(1 - p) v_i / s_i. */
struct components {
    struct spectrum spectrum; /* without its vectors */
    double trace;             /* of A */
    double *coefficients;
    double *values; /* at the points */
};

/* `scale` is S, or NULL. Finds the pairs that --components asks for, reports them, and keeps them
 * in `fit->state`. Unit eigenfunctions have p = 1, and features p = 1/2. A component whose
 * eigenvalue is not clearly positive is zero. */
struct components *components_find(struct fit *fit, struct linear_operator *op, const double *scale,
                                   bool eigenfunctions);

/* An eigenvalue as its component carries it: 0 unless it is clearly positive. */
static inline double kept_value(const struct spectrum *spectrum, int64_t j) {
    if (j < spectrum->count && spectrum->values[j] > spectrum->rounding)
        return spectrum->values[j];
    return 0;
}

/* The share of the trace that the components keep; NaN where the trace is not positive. */
double components_share(const struct components *components);

void components_forecast(struct forecast *f);

/* For `struct model_kind`. */
bool components_describe(model *m, const options *opts);

/* Reports one or more values as "eigenvalues", and notes a few of them. */
void report_eigenvalues(struct fit *fit, const double *values, int64_t count);

/* The known eigenvalues on a log scale, negative ones by their magnitude. Those within `threshold`
 * of 0 are grey. */
bool plot_spectrum(struct fit *fit, const struct spectrum *spectrum, double threshold,
                   const char *path);

/* The first few outputs as curves; the spectrum unless they are functions of one variable. */
bool plot_eigenfunctions(struct fit *fit, const struct spectrum *spectrum, const char *path);

#endif
