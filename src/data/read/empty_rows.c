#include "data/read/empty_rows.h"

#include "core/collective.h"

/* -1 on failure. */
static int64_t skip_all_rows(struct pool *pool, struct source *source) {
    enum { BLOCK_ROWS = 4096 };
    const enum cell_use *skip = NEW(pool, source->columns, enum cell_use);
    if (!skip)
        return -1;
    int64_t rows = 0;
    struct row_block block;
    do {
        if (!source_read(source, skip, BLOCK_ROWS, &block))
            return -1;
        rows += block.rows;
    } while (block.rows > 0);
    return rows;
}

/* The rows of a text file, or -1. Whatever is wrong with it is said when it is really read. */
static int64_t count_rows(const struct input *input, struct empty_rows *empty) {
    if (!input->path || !source_can_reopen(input->pool.ctx, input->path))
        return -1;
    context alone = context_alone(input->pool.ctx);
    struct source *source = source_open(&alone, input->path, &input->settings);
    if (!source)
        return -1;
    struct pool pool = {.ctx = &alone};
    int64_t rows = skip_all_rows(&pool, source);
    *empty = *source_empty_rows(source);
    source_close(source);
    pool_release(&pool);
    return rows;
}

static bool refuse_unlike_places(const struct input *targets, const struct input *data,
                                 struct empty_rows empty) {
    return fail(
        targets->pool.ctx, MERCER_ERROR_INPUT,
        "%s and %s pair by position, but have empty rows in different places (the first "
        "at lines %lld and %lld); write NA in those that are missing values, and remove the others",
        data->header.file, targets->header.file, (long long)data->empty_rows.first_line,
        (long long)empty.first_line);
}

static bool pair_on_rank_0(struct input *targets, const struct input *data, int64_t rows) {
    struct empty_rows *kept = source_empty_rows(targets->source);
    struct empty_rows empty = {0};
    struct empty_rows of_data = data->empty_rows;
    int64_t filled = count_rows(targets, &empty);
    if (filled >= 0 && empty.count == 0)
        return true;
    if (rows < 0)
        rows = count_rows(data, &of_data);
    if (filled < 0 || rows < 0) {
        kept->keep_amid_data = data->settings.test_rows;
        return true;
    }
    /* DATA's empty rows were skipped, so the targets' must be spacers in the same places. */
    if (of_data.amid_data > 0 && !data->settings.test_rows)
        return empty.amid_data == 0 || empty.places == of_data.places ||
               refuse_unlike_places(targets, data, empty);
    /* Padding at the end must not make up for a row that only the test file has. */
    if (of_data.amid_data > empty.amid_data && rows - of_data.amid_data == filled)
        return true;
    /* Those at the end may be padding, so only as many count as are needed. */
    if (rows >= filled + empty.amid_data && rows <= filled + empty.count)
        kept->to_keep = rows - filled;
    return true;
}

bool keep_empty_rows_to_pair(struct input *targets, const struct input *data, int64_t rows) {
    if (targets->source && targets->access == ACCESS_SEQUENTIAL)
        pair_on_rank_0(targets, data, rows);
    return agree(data->pool.ctx);
}
