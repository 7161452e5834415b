#include "data/read/empty_rows.h"

#include "io/reader.h"

/* The rows of a text file, or -1. Whatever is wrong with it is said when it is really read. */
static int64_t count_rows(const struct input *input, struct empty_rows *empty) {
    enum { BLOCK_ROWS = 4096 };
    if (!input->path || !source_can_reopen(input->pool.ctx, input->path))
        return -1;
    context quiet = context_alone(input->pool.ctx);
    struct pool pool = {.ctx = &quiet};
    struct source *source = source_open(&quiet, input->path, &input->settings);
    const enum cell_use *skip = source ? NEW(&pool, source->columns, enum cell_use) : NULL;
    struct row_block block = {.rows = 1};
    int64_t rows = skip ? 0 : -1;
    while (rows >= 0 && block.rows > 0)
        rows = source_read(source, skip, BLOCK_ROWS, &block) ? rows + block.rows : -1;
    if (source && empty)
        *empty = *source_empty_rows(source);
    source_close(source);
    pool_release(&pool);
    return rows;
}

void keep_empty_rows_to_pair(struct input *targets, const struct input *data, int64_t rows) {
    if (!targets->source || targets->access != ACCESS_SEQUENTIAL)
        return;
    struct empty_rows empty = {0};
    int64_t filled = count_rows(targets, &empty);
    if (filled < 0 || empty.skipped == 0)
        return;
    if (rows < 0)
        rows = count_rows(data, NULL);
    /* Those at the end may be padding, so only as many count as are needed. */
    if (rows >= filled + empty.amid_data && rows <= filled + empty.skipped)
        source_empty_rows(targets->source)->to_keep = rows - filled;
}
