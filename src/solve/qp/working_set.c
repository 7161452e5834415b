#include "solve/qp/working_set.h"

#include "core/collective.h"
#include "solve/qp/block.h"

#include <string.h>

static const struct candidate nobody = {INT64_MIN, -1};

/* Neighbouring rows are often alike, so ties are scattered over the input. */
static int64_t scatter(int64_t row) {
    return (int64_t)(((uint64_t)row * 0x9e3779b97f4a7c15U) >> (64 - TIE_BITS));
}

static bool better(struct candidate a, struct candidate b) {
    return a.key > b.key || (a.key == b.key && a.row > b.row);
}

bool working_set_create(struct pool *pool, int64_t capacity, struct working_set *set) {
    struct candidate *items = NEW(pool, 2 * capacity, struct candidate);
    *set = (struct working_set){.capacity = capacity,
                                .rows = NEW(pool, capacity, int64_t),
                                .rising = {0, capacity, items},
                                .falling = {0, capacity, items ? items + capacity : NULL},
                                .kept = NEW(pool, capacity, int64_t),
                                .table_size = 4};
    while (set->table_size < 4 * capacity)
        set->table_size *= 2;
    set->table = NEW(pool, set->table_size, int64_t);
    return items && set->rows && set->kept && set->table;
}

/* Replaces the root of a heap that has its worst there. */
static void sift_down(struct candidate *heap, int64_t count, struct candidate item) {
    int64_t at = 0;
    for (int64_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && better(heap[child], heap[child + 1]);
        if (!better(item, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = item;
}

void shortlist_offer(struct shortlist *list, double merit, int64_t row) {
    struct candidate item = {order_key(merit, scatter(row)), row};
    struct candidate *heap = list->items;
    if (list->count < list->capacity) {
        int64_t at = list->count++;
        for (; at > 0 && better(heap[(at - 1) / 2], item); at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
        heap[at] = item;
    } else if (better(item, heap[0])) {
        sift_down(heap, list->count, item);
    }
}

/* Puts the best first and nobody in the places left over, ready for new offers. */
static void close_offers(struct shortlist *list) {
    for (int64_t i = list->count; i < list->capacity; i++)
        list->items[i] = nobody;
    while (list->count > 0) {
        struct candidate worst = list->items[0];
        list->count--;
        sift_down(list->items, list->count, list->items[list->count]);
        list->items[list->count] = worst;
    }
}

/* Keeps the best `count` of two sorted lists in the second, merging from the back. */
static void merge(int64_t count, const struct candidate *other, struct candidate *own) {
    int64_t taken = 0;
    int64_t kept = 0;
    while (taken + kept < count)
        *(better(other[taken], own[kept]) ? &taken : &kept) += 1;
    while (taken > 0) {
        int64_t at = taken + kept - 1;
        own[at] =
            kept > 0 && better(other[taken - 1], own[kept - 1]) ? own[--kept] : other[--taken];
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's */
static void merge_lists(void *other, void *own, int *lists, MPI_Datatype *type) {
    int bytes = 0;
    MPI_Type_size(*type, &bytes);
    int64_t count = bytes / (int64_t)sizeof(struct candidate);
    for (int64_t list = 0; list < *lists; list++)
        merge(count, (struct candidate *)other + list * count,
              (struct candidate *)own + list * count);
}

static void merge_across(context *ctx, struct working_set *set) {
    MPI_Datatype list;
    MPI_Op operation;
    MPI_Type_contiguous(narrow(2 * set->capacity), MPI_INT64_T, &list);
    MPI_Type_commit(&list);
    MPI_Op_create(merge_lists, 1, &operation);
    count_traffic(ctx, ctx->comm, 4.0 * (double)set->capacity * sizeof(int64_t));
    MPI_Allreduce(MPI_IN_PLACE, set->rising.items, 2, list, operation, ctx->comm);
    MPI_Op_free(&operation);
    MPI_Type_free(&list);
}

static int64_t *table_entry(const struct working_set *set, int64_t row) {
    int64_t at = scatter(row) * set->table_size >> TIE_BITS;
    while (set->table[at] && set->rows[set->table[at] - 1] != row)
        at = (at + 1) & (set->table_size - 1);
    return &set->table[at];
}

int64_t working_set_find(const struct working_set *set, int64_t row) {
    return *table_entry(set, row) - 1;
}

static void admit(struct working_set *set, int64_t row) {
    if (row < 0 || set->count == set->capacity)
        return;
    int64_t *entry = table_entry(set, row);
    if (!*entry) {
        set->rows[set->count++] = row;
        *entry = set->count;
    }
}

static void admit_offers(struct working_set *set, int64_t until) {
    for (int64_t i = 0; i < set->capacity && set->count < until; i++) {
        admit(set, set->rising.items[i].row);
        admit(set, set->falling.items[i].row);
    }
}

void working_set_choose(context *ctx, struct working_set *set) {
    close_offers(&set->rising);
    close_offers(&set->falling);
    if (ctx->ranks > 1)
        merge_across(ctx, set);
    memset(set->table, 0, (size_t)set->table_size * sizeof *set->table);
    set->count = 0;
    admit_offers(set, max64(2, set->capacity / 2));
    /* A set of violators alone would undo much of the last one's work. */
    for (int64_t i = 0; i < set->kept_count; i++)
        admit(set, set->kept[i]);
    admit_offers(set, set->capacity);
}
