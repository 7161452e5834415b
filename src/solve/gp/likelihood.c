#include "solve/gp/likelihood.h"

#include <string.h>

void likelihood_clear(struct likelihood *likelihood, int64_t count) {
    double *gradient = likelihood->gradient;
    double *information = likelihood->information;
    size_t order = (size_t)count + 1;
    *likelihood = (struct likelihood){.gradient = gradient, .information = information};
    if (gradient)
        memset(gradient, 0, order * sizeof *gradient);
    if (information)
        memset(information, 0, order * order * sizeof *information);
}
