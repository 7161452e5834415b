/* The distinct values of a column of classes, groups or categories. */
#ifndef MERCER_DATA_LEVELS_H
#define MERCER_DATA_LEVELS_H

#include "core/memory/pool.h"

#include <jansson.h>

/* Compared and sorted by value if all are numeric, otherwise by bytes. */
struct levels {
    int64_t count;
    const char **labels; /* as first spelt */
    double *values;      /* NULL unless all are numeric */
};

/* Is the label a number? From 2^53 on, different whole numbers could round to one value, so such
 * labels stay text. */
bool label_value(const char *label, bool decimal_comma, double *value);

/* Collective. From the keys of each rank's `seen`, in order of appearance. */
bool levels_merge(struct pool *pool, json_t *seen, bool decimal_comma, struct levels *levels);

/* The label's index, or -1. */
int64_t levels_find(const struct levels *levels, const char *label, bool decimal_comma);

/* Another level that differs from the label only in letter case or padding, or NULL. */
const char *levels_twin(const struct levels *levels, const char *label);

/* Are they distinct and in order, as levels_find() needs? */
bool levels_sorted(const struct levels *levels);

#endif
