/* What products with an operator take, from its traits alone, so that a run and its plan agree.
 * Costs are in flops of a double-precision GEMM, over all ranks. */
#ifndef MERCER_OPERATOR_COST_H
#define MERCER_OPERATOR_COST_H

#include "core/memory/estimate.h"
#include "operator/operator.h"

/* Of reading a byte, and of filling a fresh one. */
enum { READ_COST = 4, FILL_COST = 20 };

/* Of multiplying an entry by a vector both ways, and by each further one. */
enum { ENTRY_PRODUCT_COST = 8, ENTRY_FURTHER_COST = 5 };

/* Of one entry where it is quickest: on the GPU, if the operator is there. */
double entry_cost(const struct operator_traits *traits);

/* So many entries, evaluated there. A plan times the CPU's by a clock, so they are counted apart.
 */
struct work entries_work(const struct operator_traits *traits, double entries);

struct product_cost {
    double storing; /* once */
    double product; /* AS_STORED, with a few columns */
    double further; /* for each column past the first */
    double exact;   /* CHECKING, with a few columns */
};

/* After operator_store() with so many bytes on all ranks together, which may be 0. */
struct product_cost product_cost(const struct operator_traits *traits, enum precision precision,
                                 double bytes);

/* Is operator_store() worth its time, ahead of so many products? */
bool product_storing_pays(const struct operator_traits *traits, enum precision precision,
                          double products);

/* Of one product, where it is not yet known what will be stored. */
double product_usual_cost(const struct operator_traits *traits, int64_t columns);

/* Storing as much as fits in `room` on a rank, and then `products` with so many columns. */
struct estimate product_estimate(const struct operator_traits *traits, struct placement place,
                                 enum precision storage, double room, double products,
                                 int64_t columns);

#endif
