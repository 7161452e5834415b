/* The pictures of a Gaussian process. */
#ifndef MERCER_METHODS_GP_PLOT_H
#define MERCER_METHODS_GP_PLOT_H

#include "methods/method.h"

/* Collective. A curve with its band; or maps of the mean and the deviation, and a variogram; and
 * the scores. */
bool gp_plot(struct fit *fit, const char *path);

#endif
