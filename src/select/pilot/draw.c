#include "select/pilot/draw.h"

#include "core/collective.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>

/* A feature with more values than this is no category. */
enum { MOST_LEVELS = 8 };

/* A rarer class is drawn as if it had this share of the rows, or half an even share if that is
 * less. Otherwise the first rows might show nothing of it. */
static const double least_class_share = 0.05;

/* Categories whose combinations are at most this many times the points seen are well covered. */
static const double cells_per_point = 10;

/* Collective. For each class, its rows over the rows that it is drawn as. NULL on failure. */
static double *find_class_factors(struct pool *pool, const struct dataset *rows, int64_t classes) {
    double *factors = NEW(pool, classes, double);
    if (!agree(pool->ctx))
        return NULL;
    for (int64_t i = 0; i < rows->layout.count; i++)
        factors[(int64_t)rows->targets[i]]++;
    sum_across(pool->ctx, factors, classes);
    double fewest = fmin(least_class_share, 0.5 / (double)classes) * (double)rows->layout.total;
    for (int64_t c = 0; c < classes; c++)
        factors[c] = fmin(1, factors[c] / fewest);
    return factors;
}

struct keyed_row {
    double key; /* the row's place in a shuffle, times its class's factor */
    int64_t row;
};

static int compare_keyed_rows(const void *left, const void *right) {
    const struct keyed_row *a = left;
    const struct keyed_row *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return compare_int64(&a->row, &b->row);
}

/* Counts this rank's rows whose key is below `end`, and writes them unless `keyed` is NULL.
 */
static int64_t list_keyed_rows(const struct dataset *rows, const double *factors, int64_t end,
                               struct keyed_row *keyed) {
    uint64_t stream = random_stream(rows->pool.ctx->seed, "pilot");
    int64_t listed = 0;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        int64_t row = rows->layout.first + i;
        double place = (double)shuffle_position(stream, rows->layout.total, row);
        double key = place * factors[(int64_t)rows->targets[i]];
        if (key >= (double)end)
            continue;
        if (keyed)
            keyed[listed] = (struct keyed_row){.key = key, .row = row};
        listed++;
    }
    return listed;
}

/* No factor is above 1, so at least `count` keys lie below `count`. */
static bool order_by_class(struct pool *pool, const struct pilot_request *request, int64_t count,
                           int64_t *order) {
    const double *factors = find_class_factors(pool, request->rows, request->schema->class_count);
    struct layout layout;
    if (!factors ||
        !layout_from_count(pool, list_keyed_rows(request->rows, factors, count, NULL), &layout))
        return false;
    struct keyed_row *keyed = NEW(pool, layout.total, struct keyed_row);
    if (!agree(pool->ctx))
        return false;
    list_keyed_rows(request->rows, factors, count, keyed + layout.first);
    overlay_across(pool->ctx, keyed, layout.total * (int64_t)sizeof *keyed);
    qsort(keyed, (size_t)layout.total, sizeof *keyed, compare_keyed_rows);
    for (int64_t k = 0; k < count; k++)
        order[k] = keyed[k].row;
    return true;
}

bool draw_rows(const struct pilot_request *request, int64_t count, struct dataset *drawn) {
    const struct dataset *rows = request->rows;
    struct pool pool = {.ctx = rows->pool.ctx};
    int64_t *order = NEW(&pool, count, int64_t);
    bool ok = agree(pool.ctx);
    if (request->schema->class_count > 0) {
        ok = ok && order_by_class(&pool, request, count, order);
    } else {
        uint64_t stream = random_stream(pool.ctx->seed, "pilot");
        for (int64_t k = 0; ok && k < count; k++)
            order[k] = shuffle_row(stream, rows->layout.total, k);
    }
    ok = ok && dataset_gather(rows, count, order, drawn);
    pool_release(&pool);
    return ok;
}

/* Of a feature's values; infinite if it is no category. */
static double entropy_of(const struct points *points, int64_t feature) {
    double levels[MOST_LEVELS];
    double shares[MOST_LEVELS] = {0};
    int found = 0;
    for (int64_t i = 0; i < points->count; i++) {
        double value = point_value(points, i, feature);
        int level = 0;
        while (level < found && levels[level] != value)
            level++;
        if (level == MOST_LEVELS)
            return INFINITY;
        if (level == found)
            levels[found++] = value;
        shares[level] += 1 / (double)points->count;
    }
    double entropy = 0;
    for (int level = 0; level < found; level++)
        entropy -= shares[level] * log(shares[level]);
    return entropy;
}

/* In a table of a few categories, rows share their points by chance, and so will new rows. */
static bool covers_its_cells(const struct schema *schema, const struct points *points,
                             int64_t distinct) {
    if (!points->kind->coordinates)
        return false;
    double entropy = 0;
    for (int64_t k = 0; k < schema->feature_count; k++)
        entropy += entropy_of(points, k);
    return entropy <= log(cells_per_point * (double)distinct);
}

/* Copies and replicates at one point would make a fit look good that only recalls them. */
const double *draw_groups(const struct schema *schema, struct dataset *drawn) {
    if (drawn->folds || !drawn->fingerprints)
        return drawn->folds;
    double *groups = NEW(&drawn->pool, drawn->layout.count, double);
    if (!groups)
        return NULL;
    int64_t distinct = 0;
    for (int64_t i = 0; i < drawn->layout.count; i++) {
        int64_t first = 0;
        while (drawn->fingerprints[first].point != drawn->fingerprints[i].point)
            first++;
        if (first < i)
            groups[i] = groups[first];
        else
            groups[i] = (double)distinct++;
    }
    return covers_its_cells(schema, &drawn->points, distinct) ? NULL : groups;
}
