/* What `logistic` and `huber` share: a Newton fit for each target, and its report. */
#ifndef MERCER_METHODS_LOSS_SMOOTH_LOSS_H
#define MERCER_METHODS_LOSS_SMOOTH_LOSS_H

#include "methods/method.h"
#include "solve/newton/newton.h"

/* Collective. `problem` need only say what the loss is. */
bool fit_smooth_loss(struct fit *fit, struct newton_problem problem);

/* For so many classes under a softmax, or else 0. */
void forecast_smooth_loss(struct forecast *f, int64_t class_count);

#endif
