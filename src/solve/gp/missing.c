#include "solve/gp/missing.h"

#include "core/collective.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>

/* A pattern's hash is the sum of its rows'. With so few bits each, doubles add them exactly. */
enum { HASH_BITS = 24 };

bool missing_has_value(const struct dataset *rows, int64_t target, int64_t row) {
    bool weighted = !rows->weights || rows->weights[row] > 0;
    return weighted && !isnan(rows->targets[row + target * rows->layout.count]);
}

bool missing_has_any_cell(const struct dataset *rows, int64_t target) {
    bool any = false;
    for (int64_t i = 0; i < rows->layout.count; i++)
        any = any || !isnan(rows->targets[i + target * rows->layout.count]);
    return any_across(rows->pool.ctx, any);
}

static void add_row(const struct dataset *rows, int64_t row, double *counts, double *hashes) {
    bool any = false;
    for (int64_t t = 0; t < rows->target_count; t++)
        any = any || missing_has_value(rows, t, row);
    uint64_t bits = random_bits(random_stream(0, "patterns"), rows->layout.first + row);
    for (int64_t t = 0; t < rows->target_count; t++) {
        if (missing_has_value(rows, t, row) || !any)
            continue;
        counts[t]++;
        hashes[t] += 1 + (double)(bits >> (64 - HASH_BITS));
    }
}

/* Sorts the values. */
static int64_t count_distinct(int64_t count, int64_t *values) {
    qsort(values, (size_t)count, sizeof *values, compare_int64);
    int64_t distinct = 0;
    for (int64_t k = 0; k < count; k++)
        if (k == 0 || values[k] != values[k - 1])
            distinct++;
    return distinct;
}

bool missing_count(struct pool *pool, const struct dataset *rows, struct missing_cells *found) {
    int64_t targets = rows->target_count;
    struct pool scratch = {.ctx = pool->ctx};
    double *sums = NEW(&scratch, 2 * targets, double); /* the counts, and then the hashes */
    int64_t *hashes = NEW(&scratch, targets, int64_t);
    found->of_target = NEW(pool, targets, int64_t);
    bool ok = agree(pool->ctx);
    if (ok) {
        for (int64_t i = 0; i < rows->layout.count; i++)
            add_row(rows, i, sums, sums + targets);
        sum_across(pool->ctx, sums, 2 * targets);
        for (int64_t t = 0; t < targets; t++) {
            found->of_target[t] = (int64_t)sums[t];
            hashes[t] = (int64_t)sums[targets + t];
        }
        found->patterns = count_distinct(targets, hashes);
    }
    pool_release(&scratch);
    return ok;
}
