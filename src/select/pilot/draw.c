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
static double *find_paces(struct pool *pool, const struct dataset *rows, int64_t classes) {
    double *paces = NEW(pool, classes, double);
    if (!agree(pool->ctx))
        return NULL;
    for (int64_t i = 0; i < rows->layout.count; i++)
        paces[(int64_t)rows->targets[i]]++;
    sum_across(pool->ctx, paces, classes);
    double fewest = fmin(least_class_share, 0.5 / (double)classes) * (double)rows->layout.total;
    for (int64_t c = 0; c < classes; c++)
        paces[c] = fmin(1, paces[c] / fewest);
    return paces;
}

struct ticket {
    double turn; /* the row's place in a shuffle, times its class's pace */
    int64_t row;
};

static int compare_tickets(const void *left, const void *right) {
    const struct ticket *a = left;
    const struct ticket *b = right;
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    return compare_int64(&a->row, &b->row);
}

/* Counts this rank's tickets whose turn is below `end`, and writes them unless `tickets` is NULL.
 */
static int64_t issue_tickets(const struct dataset *rows, const double *paces, int64_t end,
                             struct ticket *tickets) {
    uint64_t stream = random_stream(rows->pool.ctx->seed, "pilot");
    int64_t issued = 0;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        int64_t row = rows->layout.first + i;
        double place = (double)shuffle_position(stream, rows->layout.total, row);
        double turn = place * paces[(int64_t)rows->targets[i]];
        if (turn >= (double)end)
            continue;
        if (tickets)
            tickets[issued] = (struct ticket){.turn = turn, .row = row};
        issued++;
    }
    return issued;
}

/* No pace is above 1, so at least `count` turns lie below `count`. */
static bool order_by_class(struct pool *pool, const struct pilot_request *request, int64_t count,
                           int64_t *order) {
    const double *paces = find_paces(pool, request->rows, request->schema->class_count);
    struct layout layout;
    if (!paces ||
        !layout_from_count(pool, issue_tickets(request->rows, paces, count, NULL), &layout))
        return false;
    struct ticket *tickets = NEW(pool, layout.total, struct ticket);
    if (!agree(pool->ctx))
        return false;
    issue_tickets(request->rows, paces, count, tickets + layout.first);
    overlay_across(pool->ctx, tickets, layout.total * (int64_t)sizeof *tickets);
    qsort(tickets, (size_t)layout.total, sizeof *tickets, compare_tickets);
    for (int64_t k = 0; k < count; k++)
        order[k] = tickets[k].row;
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
        double value = points->values[i * points->width + feature];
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
    if (points->kind != POINTS_DENSE)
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
    int64_t distinct = 0;
    for (int64_t i = 0; groups && i < drawn->layout.count; i++) {
        int64_t first = 0;
        while (drawn->fingerprints[first].point != drawn->fingerprints[i].point)
            first++;
        groups[i] = first < i ? groups[first] : (double)distinct++;
    }
    return covers_its_cells(schema, &drawn->points, distinct) ? NULL : groups;
}
