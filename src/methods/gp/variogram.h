/* The empirical variogram of a plot's sample, beside the fitted one. */
#ifndef MERCER_METHODS_GP_VARIOGRAM_H
#define MERCER_METHODS_GP_VARIOGRAM_H

#include "methods/pictures/plot.h"

/* Collective. Adds the panel, unless there are too few rows. Distances are between the plot's two
 * features, which may be degrees on the sphere. */
bool variogram_add(struct plot *plot, bool on_sphere);

#endif
