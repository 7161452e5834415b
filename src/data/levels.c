#include "data/levels.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "data/ids.h"
#include "data/names.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool label_value(const char *label, bool decimal_comma, double *value) {
    char plain[64];
    size_t length = strspn(label, decimal_comma ? "+-0123456789.eEdD," : "+-0123456789.eEdD");
    if (length == 0 || length >= sizeof plain || label[length])
        return false;
    memcpy(plain, label, length + 1);
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    /* Fortran always signs its exponent; "1D2" is more likely a name. */
    char *exponent = strpbrk(plain, "dD");
    if (exponent && (exponent[1] == '+' || exponent[1] == '-'))
        *exponent = 'e';
    const char *end = NULL;
    *value = read_number(plain, &end);
    return !*end && fabs(*value) < 0x1p53;
}

struct level {
    const char *label;
    double value; /* NaN to compare by bytes */
};

static int compare_levels(const struct level *a, const struct level *b) {
    if (isnan(a->value))
        return strcmp(a->label, b->label);
    return (a->value > b->value) - (a->value < b->value);
}

/* The labels lie in one buffer in order of appearance, so the first spelling sorts first. */
static int compare_spellings(const void *left, const void *right) {
    const struct level *a = left;
    const struct level *b = right;
    int order = compare_levels(a, b);
    if (order != 0)
        return order;
    return (a->label > b->label) - (a->label < b->label);
}

static struct level level_at(const struct levels *levels, int64_t index) {
    return (struct level){.label = levels->labels[index],
                          .value = levels->values ? levels->values[index] : NAN};
}

/* Collective. Every rank's keys, in order. */
static bool gather_keys(struct pool *pool, json_t *seen, int64_t *total, const char ***all) {
    const char **keys = NEW(pool, (int64_t)json_object_size(seen), const char *);
    if (!agree(pool->ctx))
        return false;
    int64_t count = 0;
    int64_t bytes = 0;
    for (void *at = json_object_iter(seen); at; at = json_object_iter_next(seen, at)) {
        keys[count] = json_object_iter_key(at);
        bytes += (int64_t)strlen(keys[count]) + 1;
        count++;
    }
    if (count_across(pool->ctx, bytes) > INT_MAX)
        return fail(pool->ctx, MERCER_ERROR_RESOURCE,
                    "a column of categories has over 2 GiB of distinct labels; is it an id?");
    bool ok = ids_gather(pool, count, keys, NULL, total, all);
    pool_free(pool, keys);
    return ok;
}

/* Reorders `labels`. */
static void keep_distinct(struct pool *pool, struct pool *scratch, int64_t count,
                          const char **labels, bool decimal_comma, struct levels *levels) {
    struct level *all = NEW(scratch, count, struct level);
    if (!all)
        return;
    bool numeric = true;
    for (int64_t i = 0; i < count; i++) {
        all[i].label = labels[i];
        numeric = numeric && label_value(labels[i], decimal_comma, &all[i].value);
    }
    if (!numeric)
        for (int64_t i = 0; i < count; i++)
            all[i].value = NAN;
    qsort(all, (size_t)count, sizeof *all, compare_spellings);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (kept == 0 || compare_levels(&all[kept - 1], &all[i]) != 0) {
            labels[kept] = all[i].label;
            all[kept++] = all[i];
        }
    *levels = (struct levels){.count = kept, .labels = texts_copy(pool, kept, labels)};
    if (numeric)
        levels->values = NEW(pool, kept, double);
    if (levels->values)
        for (int64_t i = 0; i < kept; i++)
            levels->values[i] = all[i].value;
}

bool levels_merge(struct pool *pool, json_t *seen, bool decimal_comma, struct levels *levels) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t count = 0;
    const char **labels = NULL;
    if (gather_keys(&scratch, seen, &count, &labels))
        keep_distinct(pool, &scratch, count, labels, decimal_comma, levels);
    pool_release(&scratch);
    return agree(pool->ctx);
}

int64_t levels_find(const struct levels *levels, const char *label, bool decimal_comma) {
    struct level key = {.label = label, .value = NAN};
    if (levels->values && !label_value(label, decimal_comma, &key.value))
        return -1;
    int64_t low = 0;
    int64_t high = levels->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        struct level level = level_at(levels, middle);
        int order = compare_levels(&key, &level);
        if (order == 0)
            return middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return -1;
}

const char *levels_twin(const struct levels *levels, const char *label) {
    for (int64_t i = 0; i < levels->count; i++)
        if (names_alike(levels->labels[i], label) && strcmp(levels->labels[i], label) != 0)
            return levels->labels[i];
    return NULL;
}

bool levels_sorted(const struct levels *levels) {
    for (int64_t i = 0; i < levels->count; i++) {
        struct level level = level_at(levels, i);
        if (levels->values && isnan(level.value))
            return false;
        if (i == 0)
            continue;
        struct level before = level_at(levels, i - 1);
        if (compare_levels(&before, &level) >= 0)
            return false;
    }
    return true;
}
