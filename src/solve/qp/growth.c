/* The working set's arrays. A small set is quickest until the free rows outnumber it: under an
 * ill-conditioned K, each round then undoes most of the last one's work. */
#include "solve/qp/sizes.h"
#include "solve/qp/smo.h"

#include <string.h>

/* A solve that has taken this many steps for each row crawls. Most need fewer than ten. */
enum { CRAWLING_STEPS_PER_ROW = 50 };

bool smo_create_set(struct smo *s, int64_t capacity) {
    s->steps = NEW(&s->pool, capacity, double);
    s->lasting = NEW(&s->pool, capacity, bool);
    return working_set_create(&s->pool, capacity, &s->set) &&
           qp_block_create(&s->pool, capacity, s->problem->epsilon, &s->block);
}

bool smo_grow_set(struct smo *s) {
    int64_t capacity = qp_grown_capacity(s->total, s->settings->cache_bytes);
    if (s->iterations < CRAWLING_STEPS_PER_ROW * s->total || s->set.capacity >= capacity)
        return true;
    struct working_set small = s->set;
    if (smo_create_set(s, capacity)) {
        s->set.kept_count = small.kept_count;
        memcpy(s->set.kept, small.kept, (size_t)small.kept_count * sizeof *small.kept);
    }
    return agree(s->ctx);
}
