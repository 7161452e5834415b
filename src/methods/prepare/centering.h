/* Centring the features of a linear kernel, where their means would take its digits.
 *
 * A linear term gives functions w.x. Moving x by m changes them by the constant w.m, so a method
 * with a free constant finds the same fit and the same coefficients. Terms that depend on x - z
 * alone do not notice. */
#ifndef MERCER_METHODS_PREPARE_CENTERING_H
#define MERCER_METHODS_PREPARE_CENTERING_H

#include "kernel/summands.h"
#include "methods/method.h"

/* Collective. Call once the kernel is bound. Sets `fit->centered` if it moves any feature.
 * Where features that cannot move leave too few digits to search for a penalty, it standardises
 * them if that is left open, and otherwise refuses. */
bool center_features(const struct method *method, struct fit *fit);

/* Collective. Call once the model has its expansion. Given the offsets of its functions, or of its
 * pairs of classes, returns those that go with the features as they were read. If they differ, the
 * model's settings keep them too. A failure is left in the context. */
const double *uncentered_offsets(struct fit *fit, const double *offsets, int64_t count);

/* Collective. Records and notes those as the `intercept`. */
void record_intercept(struct fit *fit, const double *offsets, int64_t count);

/* Collective. The same for one function that has a kernel of its own, without keeping it. */
double uncentered_offset(struct fit *fit, const struct kernel *kernel, int64_t column);

/* Collective. The constant w.m that centring moved from a summand's part of a function to its
 * offset. It is 0 unless the model is centred and the summand is linear. */
double centering_took_from(const model *m, const struct kernel *kernel,
                           const struct summand *summand, int64_t column);

#endif
