#include "methods/svm/vote.h"

#include "core/collective.h"
#include "methods/class_pairs.h"

#include <math.h>
#include <string.h>

enum { BATCH_ROWS = 4096, BATCH_VALUES = 1 << 20 };

/* Has the row, whose coefficients are `count` apart, any that is not zero? */
static bool is_support_vector(int64_t count, int64_t width, const double *coefficients) {
    for (int64_t j = 0; j < width; j++)
        if (coefficients[j * count] != 0)
            return true;
    return false;
}

bool svm_voters_create(struct pool *pool, const struct kernel *kernel, const struct points *points,
                       const double *classes, int64_t class_count, const double *coefficients,
                       const double *offsets, struct svm_voters *voters) {
    int64_t width = class_count - 1;
    int64_t *rows = NEW(pool, points->count, int64_t);
    *voters = (struct svm_voters){.ctx = pool->ctx,
                                  .class_count = class_count,
                                  .offsets = offsets,
                                  .classes = NEW(pool, class_count, struct svm_class)};
    if (!rows || !voters->classes)
        return false;
    for (int64_t c = 0; c < class_count; c++) {
        struct svm_class *group = &voters->classes[c];
        int64_t count = 0;
        for (int64_t i = 0; i < points->count; i++)
            if (classes[i] == (double)c &&
                is_support_vector(points->count, width, coefficients + i))
                rows[count++] = i;
        group->coefficients = NEW(pool, width * count, double);
        if (!group->coefficients || !points_pick(pool, points, count, rows, &group->points))
            return false;
        for (int64_t j = 0; j < width; j++)
            for (int64_t i = 0; i < count; i++)
                group->coefficients[i + j * count] = coefficients[rows[i] + j * points->count];
        group->prepared = prepare_points(pool, kernel, &group->points);
        if (!group->prepared)
            return false;
    }
    pool_free(pool, rows);
    return true;
}

/* Not collective. Adds this rank's share of every pair's function, a column for each. */
static bool add_decisions(const struct svm_voters *voters, struct pool *pool,
                          const struct points *points, double *decisions) {
    int64_t count = points->count;
    int64_t classes = voters->class_count;
    double *sums = NEW(pool, (classes - 1) * count, double);
    struct prepared_points *rows = prepare_like(pool, voters->classes[0].prepared, points);
    if (!sums)
        return false;
    for (int64_t c = 0; c < classes; c++) {
        const struct svm_class *group = &voters->classes[c];
        memset(sums, 0, (size_t)((classes - 1) * count) * sizeof *sums);
        if (!cross_multiply(cross_create(pool, rows, group->prepared), classes - 1,
                            group->coefficients, sums))
            return false;
        for (int64_t j = 0; j < classes - 1; j++) {
            double *column = decisions + pair_of_coefficient(classes, c, j) * count;
            for (int64_t i = 0; i < count; i++)
                column[i] += sums[i + j * count];
        }
    }
    return true;
}

/* Collective. Every pair's function at rows [first, first + count), on every rank; NULL on
 * failure. */
static const double *decide_batch(const struct svm_voters *voters, struct pool *pool,
                                  const struct layout *layout, const struct points *points,
                                  int64_t first, int64_t count) {
    int64_t pairs = pair_count(voters->class_count);
    double *decisions = NEW(pool, pairs * count, double);
    struct points batch;
    if (!points_share_run(pool, layout, points, first, count, &batch))
        return NULL;
    add_decisions(voters, pool, &batch, decisions);
    if (!agree(voters->ctx))
        return NULL;
    sum_across(voters->ctx, decisions, pairs * count);
    for (int64_t k = 0; k < count; k++) {
        double constant = point_constant(&batch, k);
        for (int64_t pair = 0; pair < pairs; pair++)
            decisions[k + pair * count] += constant * voters->offsets[pair];
    }
    return decisions;
}

/* `decisions` has one row's, `stride` apart. `votes` is space for a count for each class. */
static int64_t most_voted(int64_t classes, const double *decisions, int64_t stride,
                          int64_t *votes) {
    memset(votes, 0, (size_t)classes * sizeof *votes);
    int64_t winner = 0;
    int64_t pair = 0;
    for (int64_t a = 0; a < classes; a++) {
        for (int64_t b = a + 1; b < classes; b++, pair++)
            votes[decisions[pair * stride] > 0 ? b : a]++;
        if (votes[a] > votes[winner])
            winner = a;
    }
    return winner;
}

/* The smallest decision in favour of the class `own`. */
static double margin_of(int64_t classes, const double *decisions, int64_t stride, int64_t own) {
    double margin = INFINITY;
    for (int64_t other = 0; other < classes; other++) {
        if (other == own)
            continue;
        double decision = decisions[pair_number(classes, own, other) * stride];
        margin = fmin(margin, own > other ? decision : -decision);
    }
    return margin;
}

/* Collective. Fills in this rank's rows among [first, first + count). */
static bool vote_on_batch(const struct svm_voters *voters, struct pool *pool,
                          const struct layout *layout, const struct points *points, int64_t first,
                          int64_t count, const struct svm_votes *out) {
    int64_t classes = voters->class_count;
    int64_t *votes = NEW(pool, classes, int64_t);
    double *space = voters->sigmoids ? NEW(pool, classes * (classes + 1), double) : NULL;
    const double *decisions = decide_batch(voters, pool, layout, points, first, count);
    if (!decisions)
        return false;
    for (int64_t k = 0; k < count; k++) {
        if (!layout_owns(layout, first + k))
            continue;
        int64_t i = first + k - layout->first;
        if (out->decisions) {
            for (int64_t pair = 0; pair < pair_count(classes); pair++)
                out->decisions[i + pair * layout->count] = decisions[k + pair * count];
            continue;
        }
        out->winners[i] = (double)most_voted(classes, decisions + k, count, votes);
        if (out->truth)
            out->margins[i] = margin_of(classes, decisions + k, count, (int64_t)out->truth[i]);
        if (voters->sigmoids)
            svm_couple(classes, voters->sigmoids, decisions + k, count, space,
                       out->probabilities + i, layout->count);
    }
    return true;
}

bool svm_vote(const struct svm_voters *voters, const struct layout *layout,
              const struct points *points, struct svm_votes out) {
    int64_t step = min64(BATCH_ROWS, ceil_div(BATCH_VALUES, pair_count(voters->class_count)));
    bool ok = true;
    for (int64_t first = 0; ok && first < layout->total; first += step) {
        struct pool pool = {.ctx = voters->ctx};
        ok = vote_on_batch(voters, &pool, layout, points, first, min64(step, layout->total - first),
                           &out);
        pool_release(&pool);
    }
    return ok;
}
