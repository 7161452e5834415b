#include "data/read/input.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "data/read/blank_codes.h"
#include "data/read/dates.h"
#include "io/standard_streams.h"
#include "io/table.h"

#include <math.h>
#include <string.h>

/* A chunk of this many cells is large enough for huge pages, and small beside a large table. */
enum { CHUNK_CELLS = 1100000, SPARSE_CHUNK_ROWS = 4096 };

struct source_settings input_settings(const options *opts, bool companion) {
    return (struct source_settings){.format = companion ? NULL : option_text(opts, "format"),
                                    .delimiter = option_text(opts, "delimiter"),
                                    .decimal = option_text(opts, "decimal"),
                                    .header = option_text(opts, "header"),
                                    .encoding = option_text(opts, "encoding"),
                                    .codes_given = option_given(opts, "missing-code"),
                                    .transpose = option_given(opts, "transpose"),
                                    .companion = companion};
}

/* What the other ranks learn of rank 0's source. */
struct source_summary {
    int64_t access, rows, columns, named, row_labels, sparse, label_last, text_bytes;
    int64_t index_columns, literal_texts;
    struct plink_layout plink;
};

static struct source_summary summarize(const struct source *source) {
    bool named = source->names && !source->sparse;
    struct source_summary summary = {.access = source->access,
                                     .rows = source->rows,
                                     .columns = source->columns,
                                     .named = named,
                                     .row_labels = source->index_column,
                                     .sparse = source->sparse,
                                     .label_last = source->label_last,
                                     .text_bytes = (int64_t)strlen(source->name) + 1,
                                     .index_columns = source->index_columns,
                                     .literal_texts = source->literal_texts,
                                     .plink = source->plink};
    if (named)
        for (int64_t i = 0; i < source->columns; i++)
            summary.text_bytes += (int64_t)strlen(source->names[i]) + 1;
    return summary;
}

/* On rank 0. The source's name and then those of its columns, each with its NUL. */
static void pack_names(const struct source *source, bool named, char *text) {
    text = stpcpy(text, source->name) + 1;
    if (named)
        for (int64_t i = 0; i < source->columns; i++)
            text = stpcpy(text, source->names[i]) + 1;
}

static bool share_header(struct input *input) {
    context *ctx = input->pool.ctx;
    const struct source *source = ctx->rank == 0 ? input->source : NULL;
    struct source_summary summary = {0};
    if (source)
        summary = summarize(source);
    broadcast(ctx, &summary, sizeof summary, 0);
    char *text = NEW(&input->pool, summary.text_bytes, char);
    const char **names = NULL;
    if (summary.named)
        names = NEW(&input->pool, summary.columns, const char *);
    enum column_cells *cells = NEW(&input->pool, summary.columns, enum column_cells);
    input_reset_fields(input, summary.columns);
    if (!agree(ctx))
        return false;

    if (source)
        pack_names(source, summary.named, text);
    broadcast(ctx, text, summary.text_bytes, 0);
    texts_unpack(text + strlen(text) + 1, summary.columns, names);
    input->header = (struct header){.file = text,
                                    .count = summary.columns,
                                    .names = names,
                                    .row_labels = summary.row_labels != 0};

    if (source && source->cells && input->settings.companion)
        memcpy(cells, source->cells, (size_t)summary.columns * sizeof *cells);
    broadcast(ctx, cells, summary.columns * (int64_t)sizeof *cells, 0);
    for (int64_t i = 0; i < summary.columns; i++)
        input->fields[i].cells = cells[i];

    input->access = (enum source_access)summary.access;
    input->rows = input->source ? input->source->rows : summary.rows;
    input->label_last = summary.label_last != 0;
    input->plink = summary.plink;
    input->index_columns = summary.index_columns;
    input->literal_texts = summary.literal_texts != 0;
    input->chunks.sparse = summary.sparse != 0;
    return true;
}

static bool has_same_columns(const struct source *source, const struct header *header,
                             bool sparse) {
    if (source->columns != header->count || !source->names != !header->names ||
        source->sparse != sparse)
        return false;
    if (!source->names)
        return true;
    for (int64_t i = 0; i < header->count; i++)
        if (strcmp(source->names[i], header->names[i]) != 0)
            return false;
    return true;
}

bool input_open(context *ctx, const char *path, const mercer_table *table,
                struct source_settings settings, struct input *input) {
    *input = (struct input){
        .pool = {.ctx = ctx}, .settings = settings, .path = path, .chunks = {.ctx = ctx}};
    if (!path && table->features.count > 0 && !settings.companion)
        input->source = source_from_features(table);
    else if (!path)
        input->source = source_from_table(table);
    else if (ctx->rank == 0)
        input->source = source_open(ctx, path, &settings);
    else if (strcmp(path, "-") == 0)
        standard_input_decline();
    if (!agree(ctx) || !share_header(input))
        return false;
    /* Rows leave the rank that gave them, so messages speak of the table as a whole. */
    input->chunks.renumbered = !path;
    if (!path)
        input->header.file = "the table";
    if (!path && input->source &&
        !has_same_columns(input->source, &input->header, input->chunks.sparse))
        fail(ctx, MERCER_ERROR_USAGE,
             "the table's columns on rank %d differ from those on rank 0; add the same ones on "
             "every rank, even where it has no rows",
             ctx->rank);
    else if (input->header.count == 0)
        fail(ctx, MERCER_ERROR_INPUT, "%s has no columns", input->header.file);
    return agree(ctx);
}

bool input_adopt(context *ctx, struct source *source, struct input *input) {
    *input = (struct input){.pool = {.ctx = ctx}, .source = source, .chunks = {.ctx = ctx}};
    return agree(ctx) && share_header(input);
}

bool input_reset_fields(struct input *input, int64_t count) {
    input->header.count = count;
    input->fields = NEW(&input->pool, count, struct field);
    input->uses = NEW(&input->pool, count, enum cell_use);
    if (!input->fields || !input->uses)
        return false;
    for (int64_t i = 0; i < count; i++)
        input->fields[i] = (struct field){.id_position = -1, .slot = -1, .text_slot = -1};
    return true;
}

bool input_spread(struct input *input, int64_t width, int64_t first_index) {
    input->spread = width;
    input->first_index = first_index;
    input->spread_row = NEW(&input->pool, width + 1, double);
    return input->spread_row && input_reset_fields(input, width + 1);
}

const char **input_text_cures(struct input *input) {
    if (!input->source)
        return NULL;
    const char **cures = NEW(&input->pool, input->header.count, const char *);
    input->source->text_cures = cures;
    return cures;
}

static enum cell_use use_of(const struct field *field, bool row_labels) {
    const struct column *column = field->column;
    bool id =
        field->id_position >= 0 || field->compared || row_labels || (column && column->grouping);
    if (!column || column->role == ROLE_DROP)
        return id ? CELL_TEXT : CELL_SKIP;
    if (column->categorical || column->role == ROLE_FOLD)
        return CELL_TEXT;
    enum cell_use use = id ? CELL_BOTH : CELL_NUMBER;
    if (column->unused)
        use |= CELL_OPTIONAL;
    return use;
}

void input_plan(struct input *input) {
    struct chunk_list *chunks = &input->chunks;
    chunks->number_count = 0;
    chunks->text_count = 0;
    for (int64_t i = 0; i < input->header.count; i++) {
        struct field *field = &input->fields[i];
        enum cell_use use = use_of(field, i == 0 && input->header.row_labels);
        field->text = use == CELL_TEXT;
        if (i >= input->spread)
            input->uses[i - input->spread] = use;
        field->text_slot = -1;
        if (use & CELL_TEXT)
            field->text_slot = chunks->text_count++;
        if (use == CELL_SKIP)
            field->slot = -1;
        else if (i < input->spread)
            field->slot = i;
        else if (field->text)
            field->slot = field->text_slot;
        else
            field->slot = input->spread + chunks->number_count++;
    }
    input->number_count = input->spread + chunks->number_count;
}

bool input_read(struct input *input, int64_t most, struct row_block *block) {
    const struct chunk_list *chunks = &input->chunks;
    int64_t rows = SPARSE_CHUNK_ROWS;
    if (!chunks->sparse)
        rows = ceil_div(CHUNK_CELLS, 1 + chunks->number_count + 4 * chunks->text_count);
    if (!source_read(input->source, input->uses, min64(most, rows), block))
        return false;
    input->empty_rows = *source_empty_rows(input->source);
    blank_codes(input, block);
    double half = 0;
    input->decimal_comma = source_cell_number(input->source, "0,5", &half) && half == 0.5;
    return dates_check_block(input, block);
}

bool input_take(struct input *input, int64_t first, int64_t most) {
    int64_t done = 0;
    while (done < most) {
        struct row_block block;
        if (!input_read(input, most - done, &block))
            return false;
        if (block.rows == 0)
            break;
        if (!chunks_append(&input->chunks, &block, first + done))
            return false;
        done += block.rows;
    }
    return true;
}

const char **input_texts(struct pool *pool, const struct input *input, int64_t column) {
    const struct chunk_list *list = &input->chunks;
    const char **texts = NEW(pool, list->rows, const char *);
    if (!texts)
        return NULL;
    const char **next = texts;
    for (const struct chunk *chunk = list->head; chunk; chunk = chunk->next)
        for (int64_t i = 0; i < chunk->block.rows; i++)
            *next++ = chunk->block.texts[i * list->text_count + input->fields[column].text_slot];
    return texts;
}

void input_close(struct input *input) {
    source_close(input->source);
    chunks_clear(&input->chunks);
    pool_release(&input->pool);
    *input = (struct input){0};
}

static void spread_entries(struct cursor *cursor) {
    const struct input *input = cursor->input;
    double *row = input->spread_row;
    memset(row, 0, (size_t)input->spread * sizeof *row);
    for (int64_t i = 0; i < cursor->entry_count; i++)
        if (!input_is_beyond(input, cursor->entries[i].index))
            row[cursor->entries[i].index - input->first_index] = cursor->entries[i].value;
    if (input->chunks.number_count > 0)
        row[input->spread] = cursor->numbers[0];
    cursor->numbers = row;
}

void cursor_advance(struct cursor *cursor) {
    struct chunk_list *chunks = &cursor->input->chunks;
    if (!cursor->chunk) {
        cursor->chunk = chunks->head;
    } else if (cursor->index + 1 < cursor->chunk->block.rows) {
        cursor->index++;
    } else {
        cursor->chunk = cursor->chunk->next;
        cursor->index = 0;
        if (cursor->consume)
            pool_release(&chunks_pop(chunks)->pool);
    }
    const struct row_block *block = &cursor->chunk->block;
    int64_t i = cursor->index;
    cursor->line = block->lines[i];
    cursor->numbers = block->numbers + i * chunks->number_count;
    cursor->texts = block->texts + i * chunks->text_count;
    if (!chunks->sparse)
        return;
    cursor->entries = block->entries + block->entry_starts[i];
    cursor->entry_count = block->entry_starts[i + 1] - block->entry_starts[i];
    if (cursor->input->spread > 0)
        spread_entries(cursor);
}

bool cursor_at_empty_row(const struct cursor *cursor) {
    const struct input *input = cursor->input;
    if (!input->settings.test_rows || input->access != ACCESS_SEQUENTIAL || input->chunks.sparse)
        return false;
    if (input->number_count > 0)
        return isnan(cursor->numbers[0]) && signbit(cursor->numbers[0]);
    for (int64_t i = 0; i < input->chunks.text_count; i++)
        if (cursor->texts[i][0])
            return false;
    return input->chunks.text_count > 0;
}
