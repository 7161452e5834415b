#include "data/ids.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "core/route.h"
#include "core/text/text.h"

#include <string.h>

/* An id of up to 15 bytes is its own key, and a longer one has a 127-bit hash. Keys have one size,
 * so they travel and compare without their texts. */
struct id_key {
    uint64_t words[2];
};

struct id_slot {
    struct id_key key; /* zeros where it is free */
    int64_t row;
};

/* Slots are fetched this many ids ahead, as nearly every one misses the cache. */
enum { LOOKAHEAD = 16 };

static struct id_key key_of(const char *id) {
    struct id_key key = {0};
    size_t length = strlen(id);
    if (length < sizeof key) {
        memcpy(&key, id, length);
        return key;
    }
    key = (struct id_key){.words = {length, ~length}};
    for (size_t done = 0; done < length; done += sizeof(int64_t)) {
        int64_t word = 0;
        memcpy(&word, id + done, (size_t)min64((int64_t)(length - done), sizeof word));
        key.words[0] = random_bits(key.words[0], word);
        key.words[1] = random_bits(key.words[1] + key.words[0], word);
    }
    ((unsigned char *)&key)[sizeof key - 1] |= 1; /* where a short id has its NUL */
    return key;
}

static bool is_blank(struct id_key key) {
    return (key.words[0] | key.words[1]) == 0;
}

/* The low half chooses the rank, and the high half the slot. */
static uint64_t hash_of(struct id_key key) {
    return random_bits(key.words[1], (int64_t)key.words[0]);
}

static int64_t scale_down(uint32_t bits, int64_t count) {
    return (int64_t)(bits * (uint64_t)count >> 32);
}

static int64_t home_of(const struct id_index *index, struct id_key key) {
    return scale_down((uint32_t)(hash_of(key) >> 32), index->capacity);
}

/* The slot that holds keys[i], or else the free one where it belongs. */
static int64_t probe(const struct id_index *index, const struct id_key *keys, int64_t i,
                     int64_t count) {
    if (i + LOOKAHEAD < count)
        __builtin_prefetch(&index->slots[home_of(index, keys[i + LOOKAHEAD])]);
    int64_t at = home_of(index, keys[i]);
    while (!is_blank(index->slots[at].key) &&
           memcmp(&index->slots[at].key, &keys[i], sizeof *keys) != 0)
        at = at + 1 < index->capacity ? at + 1 : 0;
    return at;
}

/* Ids at the ranks that hold their slots, in the order of their rows. */
struct delivery {
    struct route route;
    struct id_key *keys;
    int64_t *rows; /* room for the answers */
};

static bool deliver(struct pool *pool, int64_t count, const char *const *ids,
                    struct delivery *delivery) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    struct id_key *keys = NEW(&scratch, count, struct id_key);
    int64_t *holders = NEW(&scratch, count, int64_t);
    struct layout ranks;
    bool ok = layout_even(&scratch, ctx->ranks, &ranks);
    for (int64_t i = 0; ok && i < count; i++) {
        keys[i] = key_of(ids[i]);
        holders[i] = scale_down((uint32_t)hash_of(keys[i]), ctx->ranks);
    }
    ok = ok && route_create(pool, &ranks, count, holders, &delivery->route);
    if (ok) {
        delivery->keys = NEW(pool, delivery->route.served, struct id_key);
        delivery->rows = NEW(pool, delivery->route.served, int64_t);
        ok = agree(ctx) && route_send(&delivery->route, sizeof *keys, keys, delivery->keys);
    }
    pool_release(&scratch);
    return ok;
}

static void insert(struct id_index *index, const struct delivery *delivery) {
    for (int64_t i = 0; i < delivery->route.served; i++) {
        struct id_key key = delivery->keys[i];
        struct id_slot *slot =
            &index->slots[probe(index, delivery->keys, i, delivery->route.served)];
        if (is_blank(slot->key) && !is_blank(key)) {
            *slot = (struct id_slot){.key = key, .row = delivery->rows[i]};
            index->distinct++;
        }
        delivery->rows[i] = is_blank(key) ? -1 : slot->row;
    }
    index->distinct = count_across(index->ctx, index->distinct);
}

bool id_index_create(struct pool *pool, const struct layout *layout, const char *const *ids,
                     int64_t *firsts, struct id_index *index) {
    enum { BYTES_PER_ID = 128, NOTABLE_IDS = 1 << 17 };
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    struct delivery delivery;
    *index = (struct id_index){.ctx = ctx};
    for (int64_t i = 0; i < layout->count; i++)
        firsts[i] = layout->first + i;
    if (layout->total >= NOTABLE_IDS &&
        !memory_require(ctx, BYTES_PER_ID * (double)layout->count, "matching ids",
                        "use more nodes, or fewer rows"))
        return false;
    bool ok = deliver(&scratch, layout->count, ids, &delivery) &&
              route_send(&delivery.route, sizeof *firsts, firsts, delivery.rows);
    if (ok) {
        index->capacity = delivery.route.served + delivery.route.served / 2 + 1;
        index->slots = NEW(pool, index->capacity, struct id_slot);
        ok = agree(ctx);
    }
    if (ok)
        insert(index, &delivery);
    ok = ok && route_reply(&delivery.route, sizeof *firsts, delivery.rows, firsts);
    pool_release(&scratch);
    return ok;
}

bool id_index_find(const struct id_index *index, int64_t count, const char *const *ids,
                   int64_t *rows, int64_t *distinct) {
    struct pool pool = {.ctx = index->ctx};
    struct delivery delivery;
    bool *seen = NEW(&pool, index->capacity, bool);
    bool ok = deliver(&pool, count, ids, &delivery);
    int64_t own = 0;
    for (int64_t i = 0; ok && i < delivery.route.served; i++) {
        int64_t at = probe(index, delivery.keys, i, delivery.route.served);
        bool found = !is_blank(index->slots[at].key);
        delivery.rows[i] = found ? index->slots[at].row : -1;
        if (found && !seen[at])
            own++;
        seen[at] = true;
    }
    *distinct = count_across(index->ctx, own);
    ok = ok && route_reply(&delivery.route, sizeof *rows, delivery.rows, rows);
    pool_release(&pool);
    return ok;
}

bool ids_gather(struct pool *pool, int64_t count, const char *const *ids, const bool *keep,
                int64_t *total, const char ***all) {
    context *ctx = pool->ctx;
    int64_t kept = 0;
    int64_t size = 0;
    for (int64_t i = 0; i < count; i++)
        if (!keep || keep[i]) {
            kept++;
            size += (int64_t)strlen(ids[i]) + 1;
        }
    *total = count_across(ctx, kept);
    struct layout bytes;
    if (!layout_from_count(pool, size, &bytes))
        return false;
    char *text = NEW(pool, bytes.total, char);
    *all = NEW(pool, *total, const char *);
    if (!agree(ctx))
        return false;
    char *next = text + bytes.first;
    for (int64_t i = 0; i < count; i++)
        if (!keep || keep[i])
            next = stpcpy(next, ids[i]) + 1;
    overlay_across(ctx, text, bytes.total);
    texts_unpack(text, *total, *all);
    return true;
}
