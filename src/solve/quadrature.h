/* Gauss-Legendre quadrature. */
#ifndef MERCER_SOLVE_QUADRATURE_H
#define MERCER_SOLVE_QUADRATURE_H

#include "core/layout.h"

/* Not collective. This rank's run of the ascending nodes on [low, high], and their weights. */
void gauss_legendre(double low, double high, const struct layout *layout, double *nodes,
                    double *weights);

#endif
