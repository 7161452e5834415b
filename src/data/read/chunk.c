#include "data/read/chunk.h"

#include "core/collective.h"
#include "core/text/text.h"

#include <string.h>

struct extent {
    int64_t rows, entries, text_bytes;
};

/* A chunk's one buffer. All before `texts` is what travels; the pointers are made on arrival. */
struct chunk_arrays {
    struct chunk *chunk;
    char *start;
    int64_t *lines, *entry_starts;
    double *numbers;
    struct sparse_entry *entries;
    char *text;
    int64_t bytes;
    const char **texts;
};

static struct extent measure(const struct chunk_list *list, const struct row_block *block) {
    struct extent extent = {.rows = block->rows};
    if (list->sparse && block->entry_starts)
        extent.entries = block->entry_starts[block->rows] - block->entry_starts[0];
    for (int64_t i = 0; i < block->rows * list->text_count; i++)
        extent.text_bytes += (int64_t)strlen(block->texts[i]) + 1;
    return extent;
}

static bool allocate(const struct chunk_list *list, struct extent extent,
                     struct chunk_arrays *storage) {
    struct pool pool = {.ctx = list->ctx};
    int64_t starts = list->sparse ? extent.rows + 1 : 0;
    int64_t numbers = extent.rows * list->number_count;
    int64_t bytes = (extent.rows + starts + numbers) * (int64_t)sizeof(double) +
                    extent.entries * (int64_t)sizeof(struct sparse_entry) + extent.text_bytes;
    struct chunk *chunk = NEW(&pool, 1, struct chunk);
    void *start = pool_allocate(&pool, bytes, 1);
    const char **texts = NEW(&pool, extent.rows * list->text_count, const char *);
    if (!chunk || !start || !texts) {
        pool_release(&pool);
        return false;
    }
    *storage = (struct chunk_arrays){
        .chunk = chunk, .start = start, .lines = start, .bytes = bytes, .texts = texts};
    storage->entry_starts = storage->lines + extent.rows;
    storage->numbers = (double *)(storage->entry_starts + starts);
    storage->entries = (struct sparse_entry *)(storage->numbers + numbers);
    storage->text = (char *)(storage->entries + extent.entries);
    *chunk = (struct chunk){.pool = pool,
                            .block = {.rows = extent.rows,
                                      .lines = storage->lines,
                                      .numbers = storage->numbers,
                                      .texts = texts,
                                      .entry_starts = storage->entry_starts,
                                      .entries = storage->entries}};
    return true;
}

static void fill(const struct chunk_list *list, const struct row_block *block,
                 const struct chunk_arrays *storage) {
    size_t rows = (size_t)block->rows;
    if (rows == 0)
        return;
    memcpy(storage->lines, block->lines, rows * sizeof *block->lines);
    if (list->number_count > 0)
        memcpy(storage->numbers, block->numbers,
               rows * (size_t)list->number_count * sizeof *block->numbers);
    char *text = storage->text;
    for (int64_t i = 0; i < block->rows * list->text_count; i++)
        text = stpcpy(text, block->texts[i]) + 1;
    if (!list->sparse)
        return;
    for (size_t i = 0; i <= rows; i++)
        storage->entry_starts[i] = block->entry_starts[i] - block->entry_starts[0];
    if (storage->entry_starts[rows] > 0)
        memcpy(storage->entries, block->entries + block->entry_starts[0],
               (size_t)storage->entry_starts[rows] * sizeof *block->entries);
}

static void link_chunk(struct chunk_list *list, const struct chunk_arrays *storage, int64_t first) {
    struct chunk *chunk = storage->chunk;
    texts_unpack(storage->text, chunk->block.rows * list->text_count, storage->texts);
    if (list->renumbered)
        for (int64_t i = 0; i < chunk->block.rows; i++)
            storage->lines[i] = first + i + 1;
    chunk->first = first;
    if (list->head)
        list->tail->next = chunk;
    else
        list->head = chunk;
    list->tail = chunk;
    list->rows += chunk->block.rows;
    list->bytes += (double)storage->bytes;
}

bool chunks_append(struct chunk_list *list, const struct row_block *block, int64_t first) {
    struct chunk_arrays storage;
    if (!allocate(list, measure(list, block), &storage))
        return false;
    fill(list, block, &storage);
    link_chunk(list, &storage, first);
    return true;
}

static void transfer(context *ctx, const struct chunk_arrays *storage, int from, int to) {
    enum { PIECE = 1 << 30 };
    for (int64_t done = 0; done < storage->bytes; done += PIECE) {
        int bytes = narrow(min64(PIECE, storage->bytes - done));
        count_traffic(ctx, MPI_COMM_NULL, ctx->rank == from ? bytes : 0);
        if (ctx->rank == from)
            MPI_Send(storage->start + done, bytes, MPI_BYTE, to, 0, ctx->comm);
        else
            MPI_Recv(storage->start + done, bytes, MPI_BYTE, from, 0, ctx->comm, MPI_STATUS_IGNORE);
    }
}

bool chunks_send(struct chunk_list *list, const struct row_block *block, int64_t first, int from,
                 int to) {
    context *ctx = list->ctx;
    if (from == to) {
        if (ctx->rank == from)
            chunks_append(list, block, first);
        return agree(ctx);
    }
    struct extent extent = {0};
    if (ctx->rank == from)
        extent = measure(list, block);
    broadcast(ctx, &extent, sizeof extent, from);
    struct chunk_arrays storage;
    bool involved = (ctx->rank == from || ctx->rank == to) && allocate(list, extent, &storage);
    bool ok = agree(ctx);
    if (!involved)
        return ok;
    if (ok && ctx->rank == from)
        fill(list, block, &storage);
    if (ok)
        transfer(ctx, &storage, from, to);
    if (ok && ctx->rank == to)
        link_chunk(list, &storage, first);
    else
        pool_release(&storage.chunk->pool);
    return ok;
}

static struct row_block slice(const struct chunk_list *list, const struct row_block *block,
                              int64_t first, int64_t count) {
    struct row_block part = {.rows = count,
                             .lines = block->lines + first,
                             .numbers = block->numbers + first * list->number_count,
                             .texts = block->texts + first * list->text_count,
                             .entries = block->entries};
    if (list->sparse)
        part.entry_starts = block->entry_starts + first;
    return part;
}

bool chunks_move(struct chunk_list *held, struct chunk_list *list, int64_t *row, int64_t end,
                 int to) {
    context *ctx = list->ctx;
    bool ok = true;
    while (ok && *row < end) {
        const struct chunk *chunk = NULL; /* on the one rank that holds the row */
        if (held->head && held->head->first <= *row)
            chunk = held->head;
        int from = narrow(count_across(ctx, chunk ? ctx->rank : 0));
        int64_t chunk_end = count_across(ctx, chunk ? chunk->first + chunk->block.rows : 0);
        int64_t count = min64(end, chunk_end) - *row;
        struct row_block part = {0};
        if (chunk)
            part = slice(held, &chunk->block, *row - chunk->first, count);
        ok = chunks_send(list, &part, *row, from, to);
        *row += count;
        if (chunk && *row == chunk_end)
            pool_release(&chunks_pop(held)->pool);
    }
    return ok;
}

struct chunk_list chunks_take_all(struct chunk_list *list) {
    struct chunk_list taken = *list;
    list->head = NULL;
    list->rows = 0;
    list->bytes = 0;
    return taken;
}

struct chunk *chunks_pop(struct chunk_list *list) {
    struct chunk *chunk = list->head;
    list->head = chunk->next;
    list->rows -= chunk->block.rows;
    return chunk;
}

void chunks_clear(struct chunk_list *list) {
    while (list->head)
        pool_release(&chunks_pop(list)->pool);
}
