/* What a GPU does to the cost of work on whole matrices, which it takes in a job of one rank if
 * they fit. Nothing here is collective. */
#ifndef MERCER_LINALG_COST_H
#define MERCER_LINALG_COST_H

#include "core/memory/estimate.h"
#include "linalg/grid.h"

/* The eigensolver takes so many squares of a GPU, with its matrix. */
enum { DEVICE_EIGEN_SQUARES = 5 };

/* What an estimate counts on having of a GPU's memory. */
static inline double device_usable_bytes(const struct device_rates *rates) {
    return 0.9 * rates->bytes;
}

static inline bool dense_fits_device(struct placement place, double bytes) {
    return place.device && grid_ranks(place) == 1 && bytes <= device_usable_bytes(place.device);
}

/* The time of flops at GEMM's rate on the GPU, over their time on the CPU. */
static inline double device_time_share(const struct device_rates *rates, enum precision precision) {
    return device_matrix_cost(rates, precision, (double)DOUBLE / (double)precision);
}

/* The same for matrices of so many bytes; 1 where they stay on the CPU. */
static inline double dense_time_share(struct placement place, enum precision precision,
                                      double bytes) {
    return dense_fits_device(place, bytes) ? device_time_share(place.device, precision) : 1;
}

static inline struct work dense_work(struct placement place, enum precision precision, double bytes,
                                     struct work work) {
    return work_times(dense_time_share(place, precision, bytes), work);
}

/* Forming a matrix of order n, and then `multiple` times n^3 flops on so many such squares. */
static inline struct work square_work(struct placement place, int64_t n, double squares,
                                      double multiple) {
    double bytes = squares * sizeof(double) * (double)n * (double)n;
    return dense_work(place, DOUBLE, bytes, cubic_work(n, multiple));
}

#endif
