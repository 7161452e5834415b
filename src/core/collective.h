/* Reductions and broadcasts of any length. All are collective and work in place. */
#ifndef MERCER_CORE_COLLECTIVE_H
#define MERCER_CORE_COLLECTIVE_H

#include "core/context.h"

void sum_across(context *ctx, double *values, int64_t count);
void sum_before(context *ctx, double *values, int64_t count); /* over the lower ranks */
void max_across(context *ctx, double *values, int64_t count);
/* Where each byte is the same on all ranks on which it is not zero, gives every rank all of them.
 */
void overlay_across(context *ctx, void *data, int64_t bytes);
void broadcast(context *ctx, void *data, int64_t bytes, int root);

/* Not collective. Counts a call of MPI on some communicator, in which this rank sends these bytes.
 */
void count_traffic(context *ctx, MPI_Comm comm, double bytes);

/* As MPI_Alltoallv(), but a rank talks only to those that it has items for or from. */
void exchange_across(context *ctx, MPI_Comm comm, MPI_Datatype item, const void *sent,
                     const int *sent_counts, const int *sent_offsets, void *received,
                     const int *received_counts, const int *received_offsets);

double total_across(context *ctx, double value);
double largest_across(context *ctx, double value);
int64_t count_across(context *ctx, int64_t count);
int64_t first_across(context *ctx, int64_t index); /* the smallest */
bool any_across(context *ctx, bool value);

#endif
