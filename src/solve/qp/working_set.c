/* Each rank keeps its best offers in two heaps, and a reduction merges the sorted lists. Half the
 * set comes from their heads, then the kept rows, and then more of the lists. */
#include "solve/qp/working_set.h"

#include "core/collective.h"
#include "solve/qp/block.h"

#include <string.h>

static const struct scored_row no_row = {.key = INT64_MIN, .row = -1};

/* Neighbouring rows are often alike, so ties are scattered over the input. */
static int64_t scatter(int64_t row) {
    return (int64_t)(((uint64_t)row * 0x9e3779b97f4a7c15U) >> (64 - TIE_BITS));
}

static bool better(struct scored_row a, struct scored_row b) {
    return a.key > b.key || (a.key == b.key && a.row > b.row);
}

bool working_set_create(struct pool *pool, int64_t capacity, struct working_set *set) {
    struct scored_row *items = NEW(pool, 2 * capacity, struct scored_row); /* reduced as one */
    if (!items)
        return false;
    *set = (struct working_set){.capacity = capacity,
                                .rows = NEW(pool, capacity, int64_t),
                                .rising = {.capacity = capacity, .items = items},
                                .falling = {.capacity = capacity, .items = items + capacity},
                                .kept = NEW(pool, capacity, int64_t),
                                .table_size = 4};
    while (set->table_size < 4 * capacity)
        set->table_size *= 2;
    set->table = NEW(pool, set->table_size, int64_t);
    return set->rows && set->kept && set->table;
}

/* Replaces the root of a heap that has its worst there. */
static void sift_down(struct scored_row *heap, int64_t count, struct scored_row item) {
    int64_t at = 0;
    for (int64_t child = 1; child < count; child = 2 * at + 1) {
        if (child + 1 < count && better(heap[child], heap[child + 1]))
            child++;
        if (!better(item, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = item;
}

void shortlist_offer(struct shortlist *list, double merit, int64_t row) {
    struct scored_row item = {.key = order_key(merit, scatter(row)), .row = row};
    struct scored_row *heap = list->items;
    if (list->count < list->capacity) {
        int64_t at = list->count++;
        while (at > 0 && better(heap[(at - 1) / 2], item)) {
            heap[at] = heap[(at - 1) / 2];
            at = (at - 1) / 2;
        }
        heap[at] = item;
    } else if (better(item, heap[0])) {
        sift_down(heap, list->count, item);
    }
}

/* Puts the best first and no_row in the places left over, ready for new offers. */
static void close_offers(struct shortlist *list) {
    for (int64_t i = list->count; i < list->capacity; i++)
        list->items[i] = no_row;
    while (list->count > 0) {
        struct scored_row worst = list->items[0];
        list->count--;
        sift_down(list->items, list->count, list->items[list->count]);
        list->items[list->count] = worst;
    }
}

/* Keeps the best `count` of two sorted lists in the second, merging from the back. */
static void merge(int64_t count, const struct scored_row *other, struct scored_row *own) {
    int64_t taken = 0;
    int64_t kept = 0;
    while (taken + kept < count) {
        if (better(other[taken], own[kept]))
            taken++;
        else
            kept++;
    }
    while (taken > 0) {
        int64_t at = taken + kept - 1;
        if (kept > 0 && better(other[taken - 1], own[kept - 1])) {
            kept--;
            own[at] = own[kept];
        } else {
            taken--;
            own[at] = other[taken];
        }
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's */
static void merge_lists(void *other, void *own, int *lists, MPI_Datatype *type) {
    int bytes = 0;
    MPI_Type_size(*type, &bytes);
    int64_t count = bytes / (int64_t)sizeof(struct scored_row);
    for (int64_t list = 0; list < *lists; list++)
        merge(count, (struct scored_row *)other + list * count,
              (struct scored_row *)own + list * count);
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
    for (int64_t i = 0; i < set->capacity; i++) {
        if (set->count >= until)
            return;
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
