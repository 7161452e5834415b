#include "solve/qp/sizes.h"

#include "solve/qp/columns.h"

#include <math.h>

enum { ROW_VECTORS = 9 };

int64_t qp_set_capacity(int64_t total) {
    return max64(2, min64(total, total / 4 < LARGE_SET ? SMALL_SET : LARGE_SET));
}

/* The working set's matrix. Its Newton step takes two more. */
static double block_bytes(int64_t total) {
    return pow((double)qp_set_capacity(total), 2) * sizeof(double);
}

double qp_bytes(int64_t total, int64_t rows, double point_bytes) {
    double shared = (double)min64(total, CHECK_ROWS);
    return (double)rows * (point_bytes + ROW_VECTORS * sizeof(double)) + 2 * shared * point_bytes +
           3 * block_bytes(total);
}

double qp_cache_bytes(double room) {
    return 0.7 * room;
}

/* The cache leaves over 40% of its own size free. The set's matrix and its Newton step take three
 * squares of that. */
int64_t qp_grown_capacity(int64_t total, double cache_bytes) {
    int64_t large = min64(total, LARGE_SET);
    double bytes = 3 * (double)(large * large) * sizeof(double);
    return bytes <= cache_bytes / 4 ? large : qp_set_capacity(total);
}

/* The working set is solved on the first rank alone, and a Newton step on all of it is rare. */
struct estimate qp_estimate(const struct kernel *kernel, enum points_kind kind,
                            struct placement place, int64_t total, double point_bytes,
                            double room) {
    int64_t rows = grid_share(place, total);
    double bytes = qp_bytes(total, rows, point_bytes);
    double spare = (place.row == 0 && place.column == 0 ? 2 : 3) * block_bytes(total);
    double columns = qp_caches(kernel, kind) ? (double)total * (double)rows * sizeof(double) : 0;
    return (struct estimate){.bytes = bytes - spare +
                                      fmin(columns, qp_cache_bytes(fmax(room - bytes, 0))),
                             .spare = spare,
                             .saved = 5 * (double)total * sizeof(double),
                             .work.entries = 5 * (double)total * (double)total,
                             .assumes = "5 passes over K",
                             .bound = columns > 0};
}

double qp_point_bytes(const struct kernel *kernel, const struct points *points) {
    enum { PACKED_ENTRY = 3 }; /* a sparse entry is packed in three times its size */
    double stored = points_bytes(points) / (double)max64(1, points->count);
    if (points->kind == POINTS_SPARSE)
        return stored * (double)(1 + PACKED_ENTRY * kernel->term_count);
    return stored + kernel_packed_bytes(kernel);
}
