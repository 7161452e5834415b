#include "data/lookup/lookup.h"

#include "core/text/text.h"

bool lookup_set_ids(struct pool *pool, const char *const *ids, struct lookup *lookup) {
    lookup->ids = texts_copy(pool, lookup->size, ids);
    struct header header = {lookup->name, lookup->size, lookup->ids, false};
    return lookup->ids && name_index_create(pool, &header, &lookup->index);
}
