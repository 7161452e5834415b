/* One file or table being read: its header on every rank, what each of its columns is for, and
 * this rank's rows until they are encoded. */
#ifndef MERCER_DATA_READ_INPUT_H
#define MERCER_DATA_READ_INPUT_H

#include "data/columns.h"
#include "data/read/chunk.h"
#include "io/reader.h"

struct field {
    struct column *column; /* NULL if the schema has no use for it */
    int64_t id_position;   /* -1 unless it is copied to the output */
    bool text;
    bool was_fold;     /* it has no column only because new rows need no --fold-column */
    int64_t slot;      /* in a row's texts or numbers; -1 if it is not read */
    bool compared;     /* with the other file's ids, and so read as text, whatever else it is for */
    int64_t text_slot; /* in a row's texts, where ids and compared columns are too; or -1 */
    enum column_cells cells;
    int64_t date_line, plain_line; /* of its first date and plain number, on rank 0; or 0 */
    double plain_value;
};

struct input {
    struct pool pool;
    struct header header; /* its count is 0 where there is no such input */
    struct source_settings settings;
    const char *path;
    struct source *source; /* on the ranks that read */
    enum source_access access;
    int64_t rows;             /* as struct source has them */
    const char *given_labels; /* the file that lists the rows' ids, if they have one of their own */
    bool decimal_comma;
    bool label_last;              /* as struct source has it */
    struct plink_layout plink;    /* as struct source has it */
    int64_t index_columns;        /* likewise */
    bool literal_texts;           /* likewise */
    struct empty_rows empty_rows; /* of the rows read so far, on rank 0 */
    struct missing_codes codes;   /* read as missing; set them before the first row is read */

    struct field *fields; /* one per column of the header */
    enum cell_use *uses;
    int64_t number_count; /* in a row that a cursor gives */
    struct chunk_list chunks;

    /* LIBSVM: a cursor spreads the indices from `first_index` over `spread` dense columns. */
    int64_t spread, first_index;
    double *spread_row;
};

/* --format is for DATA and the test rows; a `companion`, which goes with them, shows its own. */
struct source_settings input_settings(const options *opts, bool companion);

/* Collective. Opens the file on rank 0, or else the table on all. Close it even after a failure. */
bool input_open(context *ctx, const char *path, const mercer_table *table,
                struct source_settings settings, struct input *input);

/* Collective. The same for a sequential source that rank 0 has opened, or failed to. */
bool input_adopt(context *ctx, struct source *source, struct input *input);

/* Gives the header `count` columns, none of them used. */
bool input_reset_fields(struct input *input, int64_t count);

/* Makes a LIBSVM input look like `width` dense columns and then its label, none of them used. */
bool input_spread(struct input *input, int64_t width, int64_t first_index);

/* Room for what to advise where each column has text for a number. NULL on a rank that does not
 * read. */
const char **input_text_cures(struct input *input);

/* Settles how each column is read, once the fields have their columns. */
void input_plan(struct input *input);

/* The source's next block: at most `most` rows, and no more than suits a chunk. */
bool input_read(struct input *input, int64_t most, struct row_block *block);

/* Appends up to `most` rows to this rank's chunks, the first of which is global row `first`. */
bool input_take(struct input *input, int64_t first, int64_t most);

/* Collective. Reads all rows, and leaves each rank with its share of an even layout. */
bool input_load(struct input *input, struct pool *pool, struct layout *layout);

/* Collective. memory_require() for rows, where `bytes` are enough to matter. */
bool input_require_memory(const struct input *input, double bytes);

/* This rank's cells of a column that was read as text. NULL on failure. */
const char **input_texts(struct pool *pool, const struct input *input, int64_t column);

void input_close(struct input *input);

/* A walk over this rank's rows. Start with `{.input = input}`; with `.consume`, chunks are
 * released as they are passed. */
struct cursor {
    struct input *input;
    bool consume;
    const struct chunk *chunk;
    int64_t index;

    int64_t line;
    const double *numbers;
    const char *const *texts;
    const struct sparse_entry *entries;
    int64_t entry_count;
};

/* Moves to the next row, which must exist. */
void cursor_advance(struct cursor *cursor);

/* Is the cursor at an empty row that has kept its place among the test rows? */
bool cursor_at_empty_row(const struct cursor *cursor);

/* What messages call a place in it. */
static inline const char *input_unit(const struct input *input) {
    return input->access == ACCESS_SEQUENTIAL ? "line" : "row";
}

/* Is a cell that was read as text a missing value? */
static inline bool input_text_is_missing(const struct input *input, const char *text) {
    if (input->literal_texts)
        return !text[0];
    return cell_is_missing(text);
}

/* Has the cursor's row cells of its own? Not if it is empty, or a join found no record for it. */
static inline bool cursor_has_record(const struct cursor *cursor) {
    return cursor->line > 0 && !cursor_at_empty_row(cursor);
}

/* Is a LIBSVM index outside the dense columns? */
static inline bool input_is_beyond(const struct input *input, int64_t index) {
    return index < input->first_index || index - input->first_index >= input->spread;
}

#endif
