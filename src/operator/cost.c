#include "operator/cost.h"

#include "operator/gram.h"

#include <math.h>

enum { PRODUCT_COST = 8, FURTHER_COST = 5, USUAL_ENTRY_COST = 40 };

static double tiled_entries(const struct operator_traits *traits) {
    return (double)traits->order * (double)traits->order / 2;
}

static double entry_cost(const struct operator_traits *traits, enum precision precision) {
    return precision == SINGLE ? traits->single_entry_cost : traits->entry_cost;
}

struct product_cost product_cost(const struct operator_traits *traits, enum precision precision,
                                 double bytes) {
    double entries = tiled_entries(traits);
    double size = precision;
    double stored = bytes > 0 ? fmin(1, bytes / (entries * size)) : 0;
    double reading =
        stored * READ_COST * size + (1 - stored) * (entry_cost(traits, precision) + PRODUCT_COST);
    return (struct product_cost){.storing =
                                     entries * stored * (traits->entry_cost + FILL_COST * size / 2),
                                 .product = entries * reading,
                                 .further = entries * FURTHER_COST,
                                 .exact = entries * traits->entry_cost};
}

bool product_storing_pays(const struct operator_traits *traits, enum precision precision,
                          double products) {
    double size = precision;
    double saved = entry_cost(traits, precision) + PRODUCT_COST - READ_COST * size;
    return products * saved > traits->entry_cost + FILL_COST * size;
}

double product_usual_cost(const struct operator_traits *traits, int64_t columns) {
    return tiled_entries(traits) * (USUAL_ENTRY_COST + FURTHER_COST * (double)columns);
}

struct estimate product_estimate(const struct operator_traits *traits, struct placement place,
                                 enum precision storage, double room, double products,
                                 int64_t columns) {
    return gram_estimate(place, traits->order, storage, room, products, columns);
}
