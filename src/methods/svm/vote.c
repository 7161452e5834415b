/* Predicts among more than two classes: each pair's function gives one of its classes a vote. */
#include "core/collective.h"
#include "kernel/cross.h"
#include "methods/svm/svm.h"

#include <math.h>
#include <string.h>

enum { BATCH_ROWS = 4096, BATCH_VALUES = 1 << 20 };

static bool supports(int64_t count, int64_t width, const double *coefficients) {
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
    *voters = (struct svm_voters){
        kernel, class_count, offsets, NULL, NEW(pool, class_count, struct svm_class), pool};
    if (!rows || !voters->classes)
        return false;
    for (int64_t c = 0; c < class_count; c++) {
        struct svm_class *group = &voters->classes[c];
        int64_t count = 0;
        for (int64_t i = 0; i < points->count; i++)
            if (classes[i] == (double)c && supports(points->count, width, coefficients + i))
                rows[count++] = i;
        group->coefficients = NEW(pool, width * count, double);
        if (!group->coefficients || !points_pick(pool, points, count, rows, &group->points))
            return false;
        for (int64_t j = 0; j < width; j++)
            for (int64_t i = 0; i < count; i++)
                group->coefficients[i + j * count] = coefficients[rows[i] + j * points->count];
    }
    pool_free(pool, rows);
    return true;
}

/* Adds this rank's share of every pair's function, a column for each. */
static bool add_decisions(struct svm_voters *voters, struct pool *pool, const struct points *points,
                          double *decisions) {
    int64_t count = points->count;
    int64_t classes = voters->class_count;
    double *sums = NEW(pool, (classes - 1) * count, double);
    struct packed rows;
    if (!sums || !kernel_pack(pool, voters->kernel, points, voters->classes->points.kind, &rows))
        return false;
    for (int64_t c = 0; c < classes; c++) {
        struct svm_class *group = &voters->classes[c];
        struct packed *packed = &group->packed[points->kind == POINTS_SPARSE];
        if (!packed->kernel &&
            !kernel_pack(voters->pool, voters->kernel, &group->points, points->kind, packed)) {
            *packed = (struct packed){0};
            return false;
        }
        memset(sums, 0, (size_t)((classes - 1) * count) * sizeof *sums);
        if (!cross_multiply(pool->ctx, &rows, packed, classes - 1, group->coefficients, sums))
            return false;
        for (int64_t j = 0; j < classes - 1; j++) {
            double *column = decisions + pair_number(classes, c, j + (j >= c)) * count;
            for (int64_t i = 0; i < count; i++)
                column[i] += sums[i + j * count];
        }
    }
    return true;
}

/* `decisions` has one row's, `stride` apart. Leaves the margin of the class `truth`. */
static double elect(const struct svm_voters *voters, const double *decisions, int64_t stride,
                    int64_t *votes, int64_t truth, double *margin) {
    int64_t classes = voters->class_count;
    int64_t winner = 0;
    memset(votes, 0, (size_t)classes * sizeof *votes);
    *margin = INFINITY;
    for (int64_t a = 0, pair = 0; a < classes; a++) {
        for (int64_t b = a + 1; b < classes; b++, pair++) {
            double decision = decisions[pair * stride];
            votes[decision > 0 ? b : a]++;
            if (a == truth || b == truth)
                *margin = fmin(*margin, b == truth ? decision : -decision);
        }
        winner = votes[a] > votes[winner] ? a : winner;
    }
    return (double)winner;
}

bool svm_vote(struct svm_voters *voters, const struct layout *layout, const struct points *points,
              struct svm_poll poll) {
    context *ctx = voters->pool->ctx;
    int64_t classes = voters->class_count;
    int64_t pairs = pair_count(classes);
    int64_t step = min64(BATCH_ROWS, ceil_div(BATCH_VALUES, pairs));
    bool ok = true;
    for (int64_t first = 0; ok && first < layout->total; first += step) {
        struct pool pool = {.ctx = ctx};
        int64_t count = min64(step, layout->total - first);
        double *decisions = NEW(&pool, pairs * count, double);
        int64_t *votes = NEW(&pool, classes, int64_t);
        double *space = NEW(&pool, voters->sigmoids ? classes * (classes + 1) : 0, double);
        struct points batch;
        if (points_share_run(&pool, layout, points, first, count, &batch))
            add_decisions(voters, &pool, &batch, decisions);
        ok = agree(ctx);
        if (ok)
            sum_across(ctx, decisions, pairs * count);
        for (int64_t pair = 0; ok && pair < pairs; pair++)
            for (int64_t k = 0; k < count; k++)
                decisions[k + pair * count] += voters->offsets[pair];
        for (int64_t k = 0; ok && k < count; k++) {
            int64_t i = first + k - layout->first;
            double unused = 0;
            if (!layout_owns(layout, first + k))
                continue;
            for (int64_t pair = 0; poll.decisions && pair < pairs; pair++)
                poll.decisions[i + pair * layout->count] = decisions[k + pair * count];
            if (poll.decisions)
                continue;
            poll.winners[i] =
                elect(voters, decisions + k, count, votes, poll.truth ? (int64_t)poll.truth[i] : -1,
                      poll.truth ? &poll.margins[i] : &unused);
            if (voters->sigmoids)
                svm_couple(classes, voters->sigmoids, decisions + k, count, space,
                           poll.probabilities + i, layout->count);
        }
        pool_release(&pool);
    }
    return ok;
}
