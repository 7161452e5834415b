/* Each point is sent, as a hash, to a rank that the hash picks, so that repeats meet there. */
#include "kernel/neighbors/repeats.h"

#include "core/collective.h"
#include "core/random.h"

#include <stdlib.h>
#include <string.h>

struct hashed_row {
    uint64_t hash[2]; /* too many bits for two points ever to share them */
    int64_t row;
    bool present;
};

static void hash_value(double value, struct hashed_row *hashed) {
    int64_t bits = 0;
    value += 0; /* -0 is 0 */
    memcpy(&bits, &value, sizeof bits);
    hashed->hash[0] = random_bits(hashed->hash[0], bits);
    hashed->hash[1] = random_bits(hashed->hash[1], bits);
}

static void hash_point(const struct kernel *kernel, const struct points *points, int64_t i,
                       struct hashed_row *hashed) {
    hashed->hash[0] = 0;
    hashed->hash[1] = 1;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->family->metric == METRIC_LOOKUP)
            continue;
        for (int64_t k = 0; k < term->feature_count; k++)
            hash_value(point_value(points, i, term_feature(term, k)), hashed);
    }
    for (int64_t lookup = 0; lookup < kernel->lookup_count; lookup++)
        hash_value(point_code(points, i, lookup), hashed);
}

/* The rows arrive in their order, so the first of each point is the one that enters the table. */
static void match_arrivals(struct pool *pool, int64_t count, const struct hashed_row *arrived,
                           int64_t *firsts) {
    uint64_t slots = 2;
    while (slots < 2 * (uint64_t)count)
        slots *= 2;
    int64_t *table = NEW(pool, (int64_t)slots, int64_t); /* arrivals, from 1 */
    if (!table)
        return;
    for (int64_t i = 0; i < count; i++) {
        const struct hashed_row *next = &arrived[i];
        firsts[i] = next->row;
        if (!next->present)
            continue;
        uint64_t slot = next->hash[1] & (slots - 1);
        while (table[slot] &&
               memcmp(arrived[table[slot] - 1].hash, next->hash, sizeof next->hash) != 0)
            slot = (slot + 1) & (slots - 1);
        if (table[slot])
            firsts[i] = arrived[table[slot] - 1].row;
        else
            table[slot] = i + 1;
    }
}

bool repeats_find(const struct kernel *kernel, const struct layout *layout,
                  const struct points *points, const double *noise, int64_t *firsts,
                  int64_t *repeated) {
    context *ctx = kernel->pool.ctx;
    struct pool pool = {.ctx = ctx};
    struct hashed_row *hashed = NEW(&pool, layout->count, struct hashed_row);
    int64_t *ranks = NEW(&pool, layout->count, int64_t);
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i < layout->count; i++) {
        hash_point(kernel, points, i, &hashed[i]);
        hashed[i].row = layout->first + i;
        hashed[i].present = !noise || noise[i] >= 0;
        ranks[i] = (int64_t)(hashed[i].hash[0] % (uint64_t)ctx->ranks);
    }
    struct route route = {0};
    ok = ok && route_create_to_ranks(&pool, layout->count, ranks, &route);
    struct hashed_row *arrived = NEW(&pool, route.served, struct hashed_row);
    int64_t *answers = NEW(&pool, route.served, int64_t);
    ok = ok && route_send(&route, sizeof *hashed, hashed, arrived);
    if (ok)
        match_arrivals(&pool, route.served, arrived, answers);
    ok = ok && route_fetch(&route, sizeof *answers, answers, firsts);
    int64_t own = 0;
    for (int64_t i = 0; ok && i < layout->count; i++)
        own += firsts[i] != layout->first + i;
    *repeated = count_across(ctx, own);
    pool_release(&pool);
    return ok;
}

bool repeats_count(const struct kernel *kernel, const struct layout *layout,
                   const struct points *points, int64_t *repeated) {
    struct pool pool = {.ctx = kernel->pool.ctx};
    int64_t *firsts = NEW(&pool, layout->count, int64_t);
    bool ok = repeats_find(kernel, layout, points, NULL, firsts, repeated);
    pool_release(&pool);
    return ok;
}

int compare_labelled_rows(const void *a, const void *b) {
    const struct labelled_row *x = a;
    const struct labelled_row *y = b;
    if (x->label != y->label)
        return compare_int64(&x->label, &y->label);
    return compare_int64(&x->row, &y->row);
}

/* Each row's label is the first row at its point. */
static void list_sorted(int64_t count, const struct labelled_row *sorted, struct repeats *repeats) {
    int64_t listed = 0;
    for (int64_t i = 0; i < count; i++) {
        bool opens = i == 0 || sorted[i - 1].label != sorted[i].label;
        bool closes = i + 1 == count || sorted[i + 1].label != sorted[i].label;
        if (opens && closes) {
            repeats->point_of[sorted[i].place] = -1;
            continue;
        }
        repeats->point_of[sorted[i].place] = repeats->count;
        repeats->places[listed++] = sorted[i].place;
        if (closes)
            repeats->starts[++repeats->count] = listed;
    }
}

bool repeats_list(struct pool *pool, const struct neighbor_index *index,
                  const struct layout *layout, const int64_t *firsts, struct repeats *repeats) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t own = index->layout.count;
    int64_t *placed_firsts = NEW(&scratch, own, int64_t);
    struct labelled_row *sorted = NEW(&scratch, own, struct labelled_row);
    *repeats = (struct repeats){.starts = NEW(pool, own / 2 + 1, int64_t),
                                .places = NEW(pool, own, int64_t),
                                .point_of = NEW(pool, own, int64_t)};
    bool ok = neighbor_index_fetch(index, layout, sizeof *firsts, firsts, placed_firsts);
    if (ok) {
        for (int64_t i = 0; i < own; i++)
            sorted[i] =
                (struct labelled_row){.label = placed_firsts[i], .row = index->rows[i], .place = i};
        qsort(sorted, (size_t)own, sizeof *sorted, compare_labelled_rows);
        list_sorted(own, sorted, repeats);
    }
    pool_release(&scratch);
    return ok;
}
