#include "solve/qp/sizes.h"

#include "solve/qp/smo.h"

#include <math.h>

enum { ROW_VECTORS = 9 };

/* The cache's share of the room; and the most that a grown working set may take of the rest, as a
 * share of the cache. */
static const double cache_share = 0.7;
static const double grown_share = 0.25;

int64_t qp_set_capacity(int64_t total) {
    if (total <= SMALL_SET)
        return max64(2, total);
    if (total >= 4 * LARGE_SET)
        return LARGE_SET;
    /* Filling the set's block must stay a small part of a round. */
    int64_t capacity = SMALL_SET;
    while (capacity > LEAST_SET && 8 * capacity > total)
        capacity /= 2;
    return capacity;
}

/* A working set takes its matrix, and its Newton step two more of that size. */
static double matrix_bytes_of(int64_t capacity) {
    return (double)(capacity * capacity) * sizeof(double);
}

/* The points that a check brings to every rank at a time. */
static double shared_bytes(int64_t total, double point_bytes) {
    return (double)min64(total, CHECK_ROWS) * point_bytes;
}

/* The second share is for the points picked from those, which are seldom many. */
double qp_bytes(int64_t total, int64_t rows, double point_bytes) {
    return (double)rows * (point_bytes + ROW_VECTORS * sizeof(double)) +
           2 * shared_bytes(total, point_bytes) + 3 * matrix_bytes_of(qp_set_capacity(total));
}

double qp_cache_bytes(double room) {
    return cache_share * room;
}

int64_t qp_grown_capacity(int64_t total, double cache_bytes) {
    int64_t large = min64(total, LARGE_SET);
    if (3 * matrix_bytes_of(large) <= grown_share * cache_bytes)
        return large;
    return qp_set_capacity(total);
}

/* The working set is solved on the first rank alone, and a Newton step on all of it is rare. So is
 * a solve that crawls, but its set grows only where a job has left the room for that. */
struct estimate qp_estimate(const struct kernel *kernel, const struct point_kind *kind,
                            struct placement place, int64_t total, double point_bytes,
                            double room) {
    int64_t rows = grid_share(place, total);
    int64_t capacity = qp_set_capacity(total);
    bool first = place.row == 0 && place.column == 0;
    double least = qp_bytes(total, rows, point_bytes);
    double cache = qp_cache_bytes(fmax(room - least, 0));
    struct estimate estimate = {.spare = (first ? 2 : 3) * matrix_bytes_of(capacity),
                                .saved = SMO_COLUMNS * (double)total * sizeof(double),
                                .work.entries = 5 * (double)total * (double)total,
                                .assumes = "5 passes over K"};
    estimate.spare += shared_bytes(total, point_bytes);
    estimate.bytes = least - estimate.spare;
    double cached = 0;
    if (qp_caches(kernel, kind))
        cached = fmin((double)total * (double)rows * sizeof(double), cache);
    estimate.bytes += cached;
    estimate.bound = qp_caches(kernel, kind);
    int64_t grown = qp_grown_capacity(total, cache);
    if (grown > capacity) {
        double room_to_grow = 3 * matrix_bytes_of(grown) / grown_share / cache_share;
        estimate.spare += fmax(room_to_grow - cached, 0);
    }
    return estimate;
}

double qp_point_bytes(const struct kernel *kernel, const struct points *points) {
    if (points->count == 0)
        return 0;
    return (points_bytes(points) + prepared_bytes(kernel, points)) / (double)points->count;
}
