/* Reductions and broadcasts of any length. All are collective and work in place. */
#ifndef MERCER_CORE_COLLECTIVE_H
#define MERCER_CORE_COLLECTIVE_H

#include "core/context.h"

void sum_across(context *ctx, double *values, int64_t count);
void max_across(context *ctx, double *values, int64_t count);
void broadcast(context *ctx, void *data, int64_t bytes, int root);

double total_across(context *ctx, double value);
double largest_across(context *ctx, double value);
int64_t count_across(context *ctx, int64_t count);
int64_t first_across(context *ctx, int64_t index); /* the smallest */
bool any_across(context *ctx, bool value);

#endif
