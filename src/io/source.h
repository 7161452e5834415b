/* A table as a stream of row blocks, whatever its format. Nothing here is collective. */
#ifndef MERCER_IO_SOURCE_H
#define MERCER_IO_SOURCE_H

#include "core/memory/pool.h"

/* What the rows are known to be, which decides how LIBSVM's format is read. */
enum source_content { CONTENT_POINTS, CONTENT_KERNEL, CONTENT_TEST_KERNEL };

/* The values of --format, --delimiter, --decimal, --header and --encoding, or NULL. */
struct source_settings {
    const char *format, *delimiter, *decimal, *header, *encoding;
    bool codes_given; /* --missing-code */
    bool transpose;   /* --transpose */
    bool companion;   /* the file goes with DATA or the test rows, as a file of targets does */
    bool test_rows;   /* a model reads the file, so an empty row amid the data keeps its place */
    bool several_columns; /* one could not serve, so that 1,5 is no number with a decimal comma */
    bool quiet;           /* the file will be read again, and any notes on it come then */
    enum source_content content;
};

enum source_access {
    ACCESS_SEQUENTIAL, /* text: one rank reads from start to end; may be a pipe */
    ACCESS_SLICES,     /* arrays: any rank may open it and seek */
    ACCESS_OWN_ROWS    /* memory: each rank reads its own rows */
};

/* What a column's first rows hold. Truth values count as whole numbers. */
enum column_cells { CELLS_WHOLE, CELLS_FRACTIONS, CELLS_DATES, CELLS_TEXT };

/* The columns that start a table of PLINK's or GCTA's. Both are 0 for any other table. */
struct plink_layout {
    int64_t ids;         /* 2 for FID and IID, or 1 for IID alone */
    int64_t first_trait; /* past the ids and any parents and sex: 5 in a .fam */
};

struct source {
    context *ctx;
    const char *name; /* for messages */
    enum source_access access;
    int64_t rows; /* -1 for a sequential source; this rank's for ACCESS_OWN_ROWS */
    int64_t columns;
    const char *const *names; /* UTF-8 and trimmed; NULL without a header */
    bool index_column;        /* column 0 holds the unnamed row labels of pandas or R */
    int64_t index_columns;    /* that one, and any copies of it that follow, as `Unnamed: 0` does */
    bool literal_texts;       /* ARFF: a text is missing only if it is empty, so NA is a word */
    bool sparse;              /* LIBSVM: the one column is the label, and features are entries */
    bool label_last;          /* LIBSVM's precomputed form: the kernel's values, then the label */
    struct plink_layout plink;
    const enum column_cells *cells; /* per column of delimited text; else NULL */
    int64_t *date_lines; /* per column of delimited text, that of its first date, or 0; else NULL */
    /* The caller may set these, per column: what to advise for text where a number should be. */
    const char *const *text_cures;
    const struct source_methods *methods;
};

enum cell_use {
    CELL_SKIP = 0,
    CELL_NUMBER = 1,
    CELL_TEXT = 2,
    CELL_BOTH = CELL_NUMBER | CELL_TEXT,
    CELL_OPTIONAL = 4 /* with CELL_NUMBER: a cell that is no finite number is NaN, and no error */
};

struct sparse_entry {
    int64_t index; /* as the file has it; ascending within a row */
    double value;
};

/* Owned by the source, and valid until its next call. */
struct row_block {
    int64_t rows;
    const int64_t *lines;        /* the file's own line numbers; 1-based row numbers for an array */
    const double *numbers;       /* row-major over the CELL_NUMBER columns; NaN where missing */
    const char *const *texts;    /* row-major over the CELL_TEXT columns; UTF-8 */
    const int64_t *entry_starts; /* sparse only: row i has [entry_starts[i], entry_starts[i + 1]) */
    const struct sparse_entry *entries;
};

/* `path` may be "-" or FILE.h5:/dataset. NULL on failure. */
struct source *source_open(context *ctx, const char *path, const struct source_settings *settings);

/* A source of this rank's rows in memory. NULL on failure. */
struct source *source_from_table(const mercer_table *table);

/* Reads up to `most` rows, with one use per column; `block->rows` is 0 at the end. A ragged row,
 * or a CELL_NUMBER cell that is infinite or not a number, fails naming file, line and column. */
bool source_read(struct source *source, const enum cell_use *uses, int64_t most,
                 struct row_block *block);

/* ACCESS_SLICES only: the next read starts at this 0-based row. */
bool source_seek(struct source *source, int64_t row);

/* The share read so far, or -1 where it is unknown. */
double source_fraction(const struct source *source);

void source_close(struct source *source);

/* Is a CELL_TEXT cell one of the spellings of a missing value (empty, NA, NaN, ...)? */
bool cell_is_missing(const char *text);

/* Reads a CELL_TEXT cell as a finite number in the source's own notation, if it is one. */
bool source_cell_number(const struct source *source, const char *text, double *value);

/* Can the path be read again from its start, as a pipe cannot? */
bool source_can_reopen(context *ctx, const char *path);

/* Is it a NumPy or HDF5 array, to which no option for text applies? */
bool source_is_array(const char *path);

/* False if it is a file in another format. A pipe cannot be looked into beforehand. */
bool source_may_be_libsvm(context *ctx, const char *path);

/* The .id file that goes with a matrix of PLINK's or GCTA's, such as a.grm.id for a.grm.bin and
 * a.rel.id for a.rel; NULL for any other name. The file need not exist. */
const char *source_id_path(struct pool *pool, const char *path);

/* The file behind a source's path: the path without any ":/dataset". */
const char *source_file_path(struct pool *pool, const char *path);

#endif
