/* The marginal likelihood of process.h, and its gradient. */
#ifndef MERCER_SOLVE_GP_LIKELIHOOD_H
#define MERCER_SOLVE_GP_LIKELIHOOD_H

#include "core/estimate.h"
#include "operator/operator.h"
#include "solve/gp/observations.h"

struct likelihood {
    double value;          /* log p, summed over the targets */
    double noise_gradient; /* with respect to the logarithm of the shared noise */
    double unexplained;    /* the leave-one-out squared error, over that of the prior mean */
};

/* Collective. Also writes the gradient with respect to the logarithms of the kernel's tunable
 * parameters. */
bool likelihood_evaluate(struct linear_operator *kernel, const struct observations *observations,
                         double noise, int64_t count, double *const *parameters, double *gradient,
                         struct likelihood *likelihood);

/* Of one evaluation on n rows. */
struct estimate likelihood_estimate(struct placement place, int64_t n, int64_t targets);

#endif
