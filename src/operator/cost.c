/* A product is that of the tiles, which evaluates or reads the n^2 / 2 entries of a triangle, plus
 * those of any other forms, at their own prices. */
#include "operator/cost.h"

#include "kernel/simd/simd.h"

#include <math.h>

/* Of reading or recomputing an entry, whichever it will be. */
enum { USUAL_ENTRY_COST = 40 };

static double tiled_entries(const struct operator_traits *traits) {
    return traits->product.has_tiles ? (double)traits->order * (double)traits->order / 2 : 0;
}

/* Of evaluating an entry, and multiplying by it. */
static double recomputing_cost(const struct product_traits *product, enum precision precision) {
    return (precision == SINGLE ? product->single_entry_cost : product->entry_cost) +
           ENTRY_PRODUCT_COST;
}

double entry_cost(const struct operator_traits *traits) {
    double on_device = traits->product.others.entry;
    return on_device > 0 ? on_device : traits->entry_cost;
}

struct work entries_work(const struct operator_traits *traits, double entries) {
    if (traits->product.others.entry > 0)
        return (struct work){.flops = entries * entry_cost(traits)};
    return (struct work){.entries = entries};
}

static double others_as_stored(const struct product_traits *product, enum precision precision) {
    return precision == SINGLE ? product->others.in_single : product->others.product;
}

struct product_cost product_cost(const struct operator_traits *traits, enum precision precision,
                                 double bytes) {
    const struct product_traits *product = &traits->product;
    double entries = tiled_entries(traits);
    double size = precision;
    double stored = 0;
    if (bytes > 0 && entries > 0)
        stored = fmin(1, bytes / (entries * size));
    double reading =
        stored * READ_COST * size + (1 - stored) * recomputing_cost(product, precision);
    return (struct product_cost){
        .storing = entries * stored * (product->entry_cost + FILL_COST * size / 2),
        .product = entries * reading + others_as_stored(product, precision),
        .further = entries * ENTRY_FURTHER_COST + product->others.further,
        .exact = entries * product->entry_cost + product->others.product};
}

bool product_storing_pays(const struct operator_traits *traits, enum precision precision,
                          double products) {
    const struct product_traits *product = &traits->product;
    double size = precision;
    double saved = recomputing_cost(product, precision) - READ_COST * size;
    return product->has_tiles && products * saved > product->entry_cost + FILL_COST * size;
}

/* What the other forms take for so many columns. */
static double others_cost(const struct operator_traits *traits, enum precision precision,
                          int64_t columns) {
    return others_as_stored(&traits->product, precision) +
           (double)(columns - 1) * traits->product.others.further;
}

double product_usual_cost(const struct operator_traits *traits, int64_t columns) {
    return tiled_entries(traits) * (USUAL_ENTRY_COST + ENTRY_FURTHER_COST * (double)columns) +
           others_cost(traits, DOUBLE, columns);
}

static struct estimate tiles_estimate(const struct operator_traits *traits, struct placement place,
                                      enum precision storage, double room, double products,
                                      int64_t columns) {
    int64_t n = traits->order;
    double triangle = tiled_entries(traits);
    /* Whole tiles cover the diagonal. */
    double ragged = (double)n * (double)min64(n, TILE * (int64_t)place.rows) / 2;
    double all = (triangle + ragged) * (double)storage / grid_ranks(place);
    double share = fmin(1, fmax(room, 0) / all);
    /* Work counts entries of the whole kernel, of which the tiles may have only some terms. */
    double entries = triangle;
    if (traits->product.entry_cost < traits->entry_cost)
        entries *= traits->product.entry_cost / traits->entry_cost;
    struct work storing = {.entries = share * entries,
                           .filled = share * triangle * (double)storage};
    struct work product = {.flops = 4 * triangle * (double)columns,
                           .entries = (1 - share) * entries,
                           .read = storing.filled,
                           .sent = 2 * sizeof(double) * (double)columns * grid_sides(place, n)};
    return (struct estimate){.bytes = share * all,
                             .work = work_plus(storing, products, product),
                             .short_of_memory = share < 1};
}

struct estimate product_estimate(const struct operator_traits *traits, struct placement place,
                                 enum precision storage, double room, double products,
                                 int64_t columns) {
    double others_bytes = traits->product.others.bytes / grid_ranks(place);
    struct estimate estimate = {0};
    if (traits->product.has_tiles)
        estimate = tiles_estimate(traits, place, storage, room - others_bytes, products, columns);
    estimate.bytes += others_bytes;
    estimate.work.flops += products * others_cost(traits, storage, columns);
    return estimate;
}
