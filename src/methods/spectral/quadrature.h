/* Gauss-Legendre quadrature. */
#ifndef MERCER_METHODS_SPECTRAL_QUADRATURE_H
#define MERCER_METHODS_SPECTRAL_QUADRATURE_H

#include "core/layout.h"

/* Not collective. This rank's run of the ascending nodes on [low, high], and their weights. */
void gauss_legendre(double low, double high, const struct layout *layout, double *nodes,
                    double *weights);

#endif
