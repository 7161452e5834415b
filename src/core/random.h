/* Seeded random numbers as pure functions of an index, so that no result depends on which rank or
 * thread draws them. */
#ifndef MERCER_CORE_RANDOM_H
#define MERCER_CORE_RANDOM_H

#include <stdint.h>

/* An independent stream for one purpose, such as "holdout". */
uint64_t random_stream(uint64_t seed, const char *purpose);

/* Also serves to derive a stream per column or restart. */
uint64_t random_bits(uint64_t stream, int64_t index);
double random_uniform(uint64_t stream, int64_t index); /* in (0, 1) */
double random_normal(uint64_t stream, int64_t index);

/* A shuffle of [0, n) and its inverse. The rows at positions below m are a nested sample. */
int64_t shuffle_position(uint64_t stream, int64_t n, int64_t row);
int64_t shuffle_row(uint64_t stream, int64_t n, int64_t position);

#endif
