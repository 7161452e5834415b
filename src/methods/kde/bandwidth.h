/* Rules of thumb for a Gaussian's bandwidth. Each is a spread times n^(-1 / (d + 4)), for d
 * features and n effective rows. `shares` are the weights of the fit's rows over their sum. */
#ifndef MERCER_METHODS_KDE_BANDWIDTH_H
#define MERCER_METHODS_KDE_BANDWIDTH_H

#include "methods/method.h"

/* Collective. Scott's rule: one bandwidth, from the features' root mean variance. */
bool bandwidth_by_scott(struct fit *fit, const double *shares, double *bandwidth);

/* Collective. One for each coordinate, from its deviation, or from its quartiles where they
 * suggest less. A constant feature gets 1, and does not count in d. */
bool bandwidths_by_quartiles(struct fit *fit, const double *shares, double *bandwidths);

#endif
