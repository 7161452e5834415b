/* How fast a rank's GPU is beside its CPU. The figures come from the card's data and the number of
 * threads, and never from a clock, so that a run makes the same choices every time. */
#ifndef MERCER_DEVICE_RATES_H
#define MERCER_DEVICE_RATES_H

#include "core/precision.h"

/* What a core is taken to reach in a double-precision GEMM. */
#define CORE_FLOPS 40e9

/* The same on all ranks. Ranks that share a card each have their part of it. */
struct device_rates {
    double host_flops;                 /* a second, of the rank's threads */
    double single_flops, double_flops; /* a second, of the GPU's plain arithmetic */
    double matrix_flops;               /* in a double-precision GEMM, which may use tensor cores */
    double bandwidth;                  /* bytes a second */
    double bytes;                      /* that the rank may use */
    bool insisted;                     /* the user asked for the GPU, whatever the estimates say */
};

/* Each is the time that some work takes on the GPU, as flops of the CPU's double-precision GEMM. */

static inline double device_arithmetic_cost(const struct device_rates *rates,
                                            enum precision precision, double flops) {
    double rate = precision == SINGLE ? rates->single_flops : rates->double_flops;
    return flops * rates->host_flops / rate;
}

static inline double device_matrix_cost(const struct device_rates *rates, enum precision precision,
                                        double flops) {
    double rate = precision == SINGLE ? rates->single_flops : rates->matrix_flops;
    return flops * rates->host_flops / rate;
}

static inline double device_memory_cost(const struct device_rates *rates, double bytes) {
    return bytes * rates->host_flops / rates->bandwidth;
}

#endif
