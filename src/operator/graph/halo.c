#include "operator/graph/halo.h"

#include <stdlib.h>

/* Returns how many there are. */
static int64_t list_others(struct pool *pool, const struct layout *layout, int64_t count,
                           const int64_t *rows, int64_t **others) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t listed = 0;
    for (int64_t i = 0; i < count; i++)
        listed += !layout_owns(layout, rows[i]);
    int64_t *list = NEW(&scratch, listed, int64_t);
    if (!list)
        return 0;
    listed = 0;
    for (int64_t i = 0; i < count; i++)
        if (!layout_owns(layout, rows[i]))
            list[listed++] = rows[i];
    qsort(list, (size_t)listed, sizeof *list, compare_int64);
    int64_t distinct = 0;
    for (int64_t i = 0; i < listed; i++)
        if (distinct == 0 || list[distinct - 1] != list[i])
            list[distinct++] = list[i];
    *others = NEW(pool, distinct, int64_t);
    for (int64_t i = 0; *others && i < distinct; i++)
        (*others)[i] = list[i];
    pool_release(&scratch);
    return distinct;
}

bool halo_create(struct pool *pool, const struct layout *layout, int64_t count, const int64_t *rows,
                 int32_t *places, struct halo *halo) {
    *halo = (struct halo){.first = layout->first, .own = layout->count};
    int64_t others = list_others(pool, layout, count, rows, &halo->rows);
    halo->places = halo->own + others;
    if (halo->places > INT32_MAX)
        fail(pool->ctx, MERCER_ERROR_RESOURCE, "the graph is too large for a rank; use more ranks");
    if (!agree(pool->ctx) || !halo->rows)
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t place = rows[i] - layout->first;
        if (!layout_owns(layout, rows[i])) {
            const int64_t *found =
                bsearch(&rows[i], halo->rows, (size_t)others, sizeof *rows, compare_int64);
            place = halo->own + (found - halo->rows);
        }
        places[i] = (int32_t)place;
    }
    return route_create(pool, layout, others, halo->rows, &halo->route);
}

bool halo_fill(const struct halo *halo, size_t size, void *items) {
    return route_fetch(&halo->route, size, items, (char *)items + (size_t)halo->own * size);
}

bool halo_add_back(const struct halo *halo, struct bundle *items) {
    const struct route *route = &halo->route;
    struct pool pool = {.ctx = route->ctx};
    struct bundle *arrived = NEW(&pool, route->served, struct bundle);
    bool ok = agree(pool.ctx) && route_send(route, sizeof *items, items + halo->own, arrived);
    for (int64_t i = 0; ok && i < route->served; i++)
        for (int j = 0; j < BUNDLE; j++)
            items[route->served_rows[i]].values[j] += arrived[i].values[j];
    pool_release(&pool);
    return ok;
}

void bundles_pack(int64_t rows, int64_t columns, const double *array, struct bundle *bundles) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < BUNDLE; j++)
            bundles[i].values[j] = j < columns ? array[i + j * rows] : 0;
}

void bundles_unpack(int64_t rows, int64_t columns, const struct bundle *bundles, double *array) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < min64(columns, BUNDLE); j++)
            array[i + j * rows] = bundles[i].values[j];
}
